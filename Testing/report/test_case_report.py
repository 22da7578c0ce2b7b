import dataclasses

import numpy as np
import pytest

from BreastCADLogic.case.finding import finding_text, main_measurements
from BreastCADLogic.core.formatting import format_measurement, format_percent
from BreastCADLogic.imaging.grid import Grid
from BreastCADLogic.jobs import run_case
from BreastCADLogic.modalities import modality_names
from BreastCADLogic.report.slices import Plane, calipers
from Testing.phantoms import phantom

HOSTILE_NAME = "<script>alert(1)</script> $x$"


@pytest.mark.parametrize("modality", modality_names())
def test_the_report_shows_the_result_on_screen_and_on_paper(modality, page, tmp_path):
    asked = phantom(modality, tmp_path / "exam")
    marks = [dataclasses.replace(mark, name=HOSTILE_NAME) for mark in asked.marks]
    (lesion,) = run_case(dataclasses.replace(asked, marks=marks), tmp_path / "out").lesions
    page.goto((tmp_path / "out" / "report.html").as_uri())

    assert page.locator(".lesion h2").inner_text() == HOSTILE_NAME
    assert page.locator("script").count() == 0
    text = page.inner_text("body")
    assert (text.lower().count("for research"), text.count("This exam is simulated")) == (1, 1)
    assert page.inner_text("main .finding") == finding_text(lesion)
    shown = page.inner_text(".measurements")
    assert main_measurements(lesion)
    assert all(f"{title}\t{value}" in shown for title, value in main_measurements(lesion).items())
    assert all(reason in page.text_content("details") for reason in lesion.omitted.values())
    for score in lesion.scores:
        assert format_percent(score.probability) in page.inner_text(".score .headline")
        assert page.locator(".drivers tbody tr").count()
    for drawn in (".outline", ".caliper"):
        box = page.locator(f".lesion .tile {drawn}").first.bounding_box()
        assert max(box["width"], box["height"]) > 100

    for media, width in (("screen", 1100), ("screen", 390), ("print", 690)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert 1 <= page.pdf(format="A4").count(b"/Type /Page\n") <= 4


def test_lesions_alike_share_one_explanation(page, tmp_path):
    asked = phantom("dce", tmp_path / "exam")
    twins = dataclasses.replace(asked, marks=[*asked.marks] * 2)
    first, _ = run_case(twins, tmp_path / "out", survey=False).lesions
    page.goto((tmp_path / "out" / "report.html").as_uri())
    assert page.locator(".summary tbody tr").count() == 2
    text = page.text_content("body")
    assert {text.count(said) for said in (first.scores[0].category_note, *first.omitted.values())} == {1}


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (1, 2, 0)])
@pytest.mark.parametrize("signs", [(1, 1, 1), (-1, 1, -1), (1, -1, 1)])
def test_axial_slices_have_the_front_on_top_and_the_patients_left_on_the_right(order, signs):
    index_to_lps = np.eye(4)
    index_to_lps[:3, :3] = np.eye(3)[:, order] * signs
    grid = Grid((3, 3, 3), index_to_lps)
    plane = Plane.anatomical(grid, grid.axis_along(2))
    positions = np.take(grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1)), [0], axis=plane.across)
    assert plane.name == "Axial"
    assert (np.diff(plane.turn(positions[..., 0]), axis=1) > 0).all()
    assert (np.diff(plane.turn(positions[..., 1]), axis=0) > 0).all()


@pytest.mark.parametrize(
    ("share", "shown"), [(0.9996, ">99.9%"), (0.0004, "<0.1%"), (0.024, "2.4%"), (0.5, "50%")]
)
def test_rounding_never_makes_a_probability_certain(share, shown):
    assert format_percent(share) == shown


@pytest.mark.parametrize("angle", [0, 0.5, 1.2, np.pi / 2])
def test_calipers_give_the_axes_of_an_ellipse(angle):
    y_mm, x_mm = np.indices((120, 200)) * np.array([0.25, 0.15])[:, None, None] - 15
    along, across = x_mm * np.cos(angle) + y_mm * np.sin(angle), y_mm * np.cos(angle) - x_mm * np.sin(angle)
    found = calipers(np.hypot(along / 12, across / 6) <= 1, np.array([0.15, 0.25]))
    assert [caliper.text for caliper in found] == ["24 mm", "12 mm"]


@pytest.mark.parametrize(
    ("value", "unit", "interval", "shown"),
    [
        (4213.7, "mm³", (), "4.2 mL"),
        (52.0, "mm³", (), "0.052 mL"),
        (23.64, "mm", (), "24 mm"),
        (6.04, "mm", (), "6.0 mm"),
        (1.0349e-3, "mm²/s", (), "1.03 × 10⁻³ mm²/s"),
        (-0.3, "%", (), "0%"),
        (0.2237, "1/min", (0.139, 0.4), "0.22/min (0.14 to 0.40)"),
    ],
)
def test_measurements_have_customary_units_and_no_false_digits(value, unit, interval, shown):
    assert format_measurement(value, unit, interval) == shown
