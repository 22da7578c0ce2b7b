"""The Compare tab's controls."""

import json

from BreastCADLogic.core.formatting import format_measurement
from BreastCADLogic.jobs import run_case
from Testing.phantoms import phantom


def test_a_case_is_compared_with_a_folder_once_the_reader_vouches_for_the_patient(user, tmp_path):
    earlier = run_case(phantom("ultrasound", tmp_path / "exam", 2), tmp_path / "earlier", report=False)
    case = user.open_phantom("Ultrasound")
    user.click("analyzeButton")
    user.open_tab("Compare")
    user.click("earlierFolderButton", tmp_path / "exam")
    assert "not a readable BreastCAD result" in user.read("compareMessage")
    user.click("earlierFolderButton", tmp_path / "earlier")
    user.choose("laterBox", case.name)
    user.click("compareButton")
    assert "may be of different patients" in user.read("compareMessage")
    assert (user.ui.caseMessage.text, user.ui.cohortMessage.text) == ("", ""), (
        "A message stays on its own tab"
    )

    user.click(user.field("same_patient"))
    user.click("compareButton")
    sizes = [earlier.lesions[0].features, case.results["lesions"][0]["features"]]
    before, after = (each["shape.max_diameter_mm"] for each in sizes)
    assert format_measurement(before, "mm") + format_measurement(after, "mm") in user.read("comparisonLabel")
    user.click("comparisonReportButton")
    assert user.opened[0].read_text("utf-8").count("<svg") == 2
    user.click("saveComparisonButton", tmp_path)
    (lesion,) = json.loads((tmp_path / "BreastCAD-comparison-1" / "comparison.json").read_bytes())["lesions"]
    assert lesion["changes"][0]["percent"] == 100 * (after / before - 1)

    # Neither the figures nor the reader's word may pass to another pair.
    user.choose("earlierBox", case.name)
    assert (user.read("comparisonLabel"), user.field("same_patient").checked) == ("", False)
