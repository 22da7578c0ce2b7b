"""The Cohort tab's controls."""

import csv
import json
import re

import numpy as np
import pandas as pd
import slicer

from BreastCADLib.scene import layouts
from BreastCADLogic import analyze
from BreastCADLogic.cohort.sheet import read_cases
from BreastCADLogic.learning.dataset import Dataset
from BreastCADLogic.learning.leaks import telltale_warnings
from Testing.phantoms import phantom_sheet


def add_lesion(user, patient, pathology):
    user.open_tab("Case")
    user.click("analyzeButton")
    user.open_tab("Cohort")
    user.type("patientEdit", patient)
    user.choose("pathologyBox", pathology)
    user.click("addButton")


def test_lesions_added_from_the_scene_measure_the_same_in_the_cohort(user, tmp_path):
    sheet = tmp_path / "my study.csv"
    first = user.open_phantom("Ultrasound")
    user.open_tab("Cohort")
    user.click("newSheetButton", sheet.with_suffix(""))
    add_lesion(user, "=007", "Benign")
    add_lesion(user, "7", "Malignant")
    assert "already in the cohort under patient =007" in user.message
    with sheet.open(newline="") as file:
        rows = list(csv.reader(file))
    with sheet.open("w", newline="") as file:
        csv.writer(file).writerows([[*rows[0], "comment"], [*rows[1], "kept, as typed"]])
    add_lesion(user, "=007", "Malignant")
    assert "Lesions in the sheet: 1" in user.message

    user.open_tab("Case")
    user.click("phantomButton")
    assert (user.ui.patientEdit.text, user.ui.pathologyBox.currentData) == ("", "")
    second = user.case
    add_lesion(user, "P2", "Benign")
    user.widget.logic.worker.stop()  # The cohort must not lean on temporary files.
    entries = read_cases("ultrasound", sheet)
    assert [(entry.patient_id, entry.label) for entry in entries] == [("=007", 1), ("P2", 0)]
    for entry, case in zip(entries, (first, second), strict=True):
        (lesion,) = analyze(entry.request).lesions
        assert lesion.features == case.results["lesions"][0]["features"]
        assert lesion.context.synthetic
    assert "kept, as typed" in sheet.read_text()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["my study-cases", "my study.csv"]
    assert len(list((tmp_path / "my study-cases").iterdir())) == 2

    foreign = tmp_path / "theirs.csv"
    foreign.write_text("Study 4\ncase_id;image\n1;a.png\n")
    user.click("openSheetButton", foreign)
    user.click("addButton")
    assert "left as it is" in user.message
    assert foreign.read_text().startswith("Study 4")


def test_a_sheet_is_run_trained_reviewed_and_its_model_used(user, tmp_path):
    sheet = phantom_sheet("mammography", tmp_path, 25)
    text = sheet.read_text(encoding="utf-8").replace("c3,p3,malignant", "c3,p3,benign")
    sheet.write_text(text, encoding="utf-8")
    (tmp_path / "exam é 24" / "mammogram.nrrd").write_bytes(b"damaged")
    user.choose("modalityBox", "Mammography")
    user.open_tab("Cohort")
    user.click("openSheetButton", sheet)
    user.type(user.field("workers"), "1")
    user.click("runButton", wait=False)
    user.click("cohortCancelButton")
    assert (user.ui.cohortMessage.text, list(tmp_path.glob("cases-*"))) == ("Cancelled.", [])
    user.click("runButton")
    assert "Cases measured: 24. Failed: 1." in user.read("cohortLabel")

    user.choose(user.field("protocol"), "buchbinder")
    user.type(user.field("name"), "<i>Mine</i>")
    user.click("trainButton")
    validation = json.loads((tmp_path / "cases-model-1" / "validation.json").read_bytes())
    assert validation["protocol"] == "buchbinder"
    assert f"AUC {validation['auc']:.2f}" in user.read("cohortLabel")
    assert "Model <i>Mine</i>" in user.read("cohortLabel")
    assert "not clinical accuracy" in user.read("cohortLabel")
    if user.has_views:
        curve = layouts.shownChart().GetNthPlotSeriesNode(0).GetTableNode()
        assert slicer.util.arrayFromTableColumn(curve, "y0")[1:].tolist() == validation["roc"]["sensitivity"]
        user.choose("validationBox", "Cases")
        assert layouts.shownTable().GetNumberOfRows() == 24
    user.click("validationReportButton")
    assert user.opened[0].is_file()

    reviewed = [re.split("[:,]", row)[0] for row in user.rows("reviewList")]
    assert reviewed[0] == "c24 — failed"
    user.select("reviewList", 0)
    user.click("openCaseButton")
    assert "cannot be read" in user.read("foundLabel")
    user.open_tab("Cohort")
    user.select("reviewList", reviewed.index("c3 — benign"))
    rows = user.ui.reviewList
    rows.itemDoubleClicked(rows.currentItem())
    user.wait()
    assert user.rows("lesionList") == ["Lesion 1 — ellipse"]

    user.open_tab("Cohort")
    user.click("useModelButton")
    shown = user.read("scoreLabel")
    assert "synthetic score" in shown
    assert "BI-RADS band" not in shown
    with (tmp_path / "cases-results" / "features.csv").open(encoding="utf-8") as table:
        row = next(row for row in csv.DictReader(table) if row["case_id"] == "c3")
    for key, value in user.case.results["lesions"][0]["features"].items():
        assert row[key] == ("" if value is None else repr(value))
    user.click("phantomButton")
    assert user.case.model is None, "A model trained on phantoms is never a default"

    user.open_tab("Cohort")
    embedded = user.rows("evaluatedList").index("mammography")
    user.tick("evaluatedList", embedded)
    user.click("addModelButton", tmp_path / "cases-model-1" / "model.json")
    assert user.rows("evaluatedList")[embedded].endswith("(first)")
    user.click(user.field("recalibrate"))
    user.click("evaluateButton")
    evaluation = json.loads((tmp_path / "cases-evaluation-1" / "validation.json").read_bytes())
    assert evaluation["model"] != "<i>Mine</i>"
    assert f"AUC {evaluation['auc']:.2f}" in user.read("cohortLabel")
    assert "for <i>Mine</i>" in user.read("cohortLabel")
    user.click("validationReportButton")
    assert user.opened[-1] == tmp_path / "cases-evaluation-1" / "report.html"
    user.click("useModelButton")
    assert user.case.model == str(tmp_path / "cases-evaluation-1" / "model.json")


def test_a_warning_about_many_columns_is_short_and_names_a_field(user):
    from BreastCADLib.panel.wording import cohortText

    labels, keys = np.arange(40) % 2, [f"dce.texture.key{number}" for number in range(30)]
    rows = pd.DataFrame({"patient_id": [f"p{number}" for number in range(40)], "lesion": ""})
    warnings = telltale_warnings(Dataset(rows, pd.DataFrame(dict.fromkeys(keys, labels)), labels, []), keys)
    training = {"auc": 1, "auc_ci": (1, 1), "model": "m", "scheme": "s", "warnings": warnings}
    text = cohortText({}, training | {"cohort": {"lesions": 40, "cancers": 20, "patients": 40}})
    assert f": {keys[0]}, {keys[1]} and more (see the report). If they" in text
    assert "“Exclude”" in text


def test_each_modalitys_first_phantom_is_malignant(user):
    for modality, truth in (
        ("Ultrasound", "malignant"),
        ("Mammography", "malignant"),
        ("Mammography", "benign"),
    ):
        user.open_phantom(modality)
        assert f"simulated as {truth}" in user.message
