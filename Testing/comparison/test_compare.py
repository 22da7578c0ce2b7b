import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from BreastCADLogic import Box, CaseRequest, InputError, Outline
from BreastCADLogic.cli.main import run
from BreastCADLogic.comparison import ComparisonSettings, compare
from BreastCADLogic.dce import DcePhantom, DceSettings
from BreastCADLogic.imaging.mask import Mask
from BreastCADLogic.jobs import run_case
from Testing.files import builders as build
from Testing.phantoms import phantom

CONFIRMED = ComparisonSettings(same_patient=True)
SCALE, MOVE_LPS_MM = 0.7, np.array([14.0, -22.0, 30.0])


def analysed(patient, names, out, move_mm=(0, 0, 0)):
    """The results of a phantom that lies elsewhere in the scanner by `move_mm`."""
    exam, index_to_lps = patient.exam(), patient.grid.index_to_lps.copy()
    index_to_lps[:3, 3] += move_mm
    grid = replace(patient.grid, index_to_lps=index_to_lps)
    exam.frames = [replace(frame, grid=grid) for frame in exam.frames]
    marks = [
        Outline(replace(mask, grid=grid), name=name)
        for name, mask in zip(names, patient.masks(), strict=True)
    ]
    run_case(CaseRequest("dce", [], marks), out, report=False, exam=exam)
    return out


@pytest.fixture(scope="module")
def visits(tmp_path_factory):
    """A lesion that shrinks, and one in the other breast that is outlined only at first."""
    folder, patient = tmp_path_factory.mktemp("visits"), DcePhantom.random(1, True)
    (mass,) = patient.lesions
    mass = replace(mass, necrosis=0, shape=replace(mass.shape, radius_mm=11))
    mirrored = tuple(np.multiply(mass.shape.centre_lps, (-1, 1, 1)))
    other = replace(mass, shape=replace(mass.shape, centre_lps=mirrored, radius_mm=6))
    shrunk = replace(mass, shape=replace(mass.shape, radius_mm=11 * SCALE))
    # Another frame before contrast gives every frame new noise.
    treated = replace(
        patient, lesions=(shrunk,), times_s=(-90, *patient.times_s), gland_ktrans=0.7 * patient.gland_ktrans
    )
    return (
        analysed(replace(patient, lesions=(other, mass)), ["Lesion 1", "<b>Mass"], folder / "earlier"),
        analysed(treated, ["Lesion 1"], folder / "later", MOVE_LPS_MM),
        analysed(DcePhantom.random(4, True), ["Lesion 1"], folder / "another"),
    )


def edited(folder, copy, edit):
    shutil.copytree(folder, copy)
    document = json.loads((copy / "results.json").read_bytes())
    edit(document)
    (copy / "results.json").write_text(json.dumps(document))
    return copy


def test_a_known_shrinkage_is_found_in_the_right_lesion(visits, tmp_path, capsys):
    assert run(["compare", *map(str, visits[:2]), "--out", str(tmp_path)]) == 0
    followed, gone = json.loads((tmp_path / "comparison.json").read_bytes())["lesions"]
    assert (followed["earlier_names"], followed["later_names"]) == (["<b>Mass"], ["Lesion 1"])
    percent = {change["key"]: change["percent"] for change in followed["changes"]}
    assert percent["shape.max_diameter_mm"] == pytest.approx(100 * (SCALE - 1), abs=5)
    assert [percent["shape.volume_mm3"], percent["dce.ftv_ml"]] == pytest.approx(
        [100 * (SCALE**3 - 1)] * 2, abs=5
    )
    assert (gone["later_names"], {change["percent"] for change in gone["changes"]}) == ([], {None})
    with (tmp_path / "changes.csv").open(encoding="utf-8") as file:
        assert {
            row["feature"]: float(row["change_percent"]) for row in csv.DictReader(file) if row["later"]
        } == percent
    page = (tmp_path / "report.html").read_text("utf-8")
    assert (page.count("<svg"), "<b>Mass" in page, "the same place" in page) == (4, False, True)
    assert "Not outlined at the later visit" in capsys.readouterr().out


def test_without_an_identifier_another_patients_anatomy_is_refused(visits, tmp_path, capsys):
    assert run(["compare", str(visits[0]), str(visits[2]), "--out", str(tmp_path / "out")]) == 2
    assert "--same-patient" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_patient_ids_decide_though_none_is_stored(tmp_path):
    shape = (6, 14, 15)
    mask = Outline(Mask.from_voxels(build.lesion_of(shape), build.oblique_grid(shape)))
    for name, identifier in {
        "a": "MRN-48213",
        "a again": "mrn-48213",
        "b": "MRN-48214",
        "nobody": "ANONYMOUS",
    }.items():
        frames = build.enhancing_frames([0, 1, 1.5], shape)
        paths = build.save(
            tmp_path / f"exam {name}", build.dce_datasets(frames, [0, 90, 180], PatientID=identifier)
        )
        run_case(CaseRequest("dce", paths, [mask]), tmp_path / name, report=False, survey=False)
    assert not any(b"48213" in path.read_bytes() for path in (tmp_path / "a" / "visit").iterdir())
    again = compare(tmp_path / "a", tmp_path / "a again", tmp_path / "out")
    assert again.lesions[0].changes[0].percent == 0
    assert "one exam analysed twice" in again.warnings[0]
    with pytest.raises(InputError, match="patient IDs differ"):
        compare(tmp_path / "a", tmp_path / "b", tmp_path / "out")
    with pytest.raises(InputError, match="may be of different patients"):
        compare(tmp_path / "a", tmp_path / "nobody", tmp_path / "out")
    assert "IDs differ" in compare(tmp_path / "a", tmp_path / "b", tmp_path / "out", CONFIRMED).notes[0]


@pytest.mark.parametrize(
    ("setting", "is_refused"),
    [({"motion": "off"}, True), ({"membership_threshold": 0.3}, True), ({"plasma_curve": "fast"}, False)],
)
def test_only_settings_that_change_the_sizes_are_refused(visits, tmp_path, setting, is_refused, capsys):
    def edit(document):
        document["settings"].update(setting)
        document["lesions"][0]["context"]["method"] = DceSettings(**setting).method()

    later = edited(visits[1], tmp_path / "later", edit)
    assert run(["compare", str(visits[0]), str(later), "--out", str(tmp_path / "out")]) == 2 * is_refused
    assert ("same settings" in capsys.readouterr().err) == is_refused


def test_the_parts_of_a_lesion_that_split_are_summed(visits, tmp_path):
    def split(document):
        (whole,) = document["lesions"]
        centre = np.add(whole["views"][0]["centre_lps"], (6, 0, 0)).tolist()
        document["lesions"].append(whole | {"name": "Part", "views": [{"view": 0, "centre_lps": centre}]})

    alone = compare(*visits[:2], tmp_path / "out").lesions[0]
    parts = compare(visits[0], edited(visits[1], tmp_path / "later", split), tmp_path / "out").lesions[0]
    assert (parts.later_names, parts.changes[0].later) == (["Lesion 1", "Part"], 2 * alone.changes[0].later)


def test_functional_volume_is_not_compared_across_other_frame_times(visits, tmp_path):
    def slower(document):
        document["settings"]["times_s"] = [2 * each for each in document["settings"]["times_s"]]

    lesion, _ = compare(visits[0], edited(visits[1], tmp_path / "later", slower), tmp_path / "out").lesions
    withheld = {each.key: each.withheld for each in lesion.changes if each.percent is None}
    assert withheld == {"dce.ftv_ml": "It depends on the frames, which differ: 45 and 90 s."}


def test_a_visit_without_lesions_shows_their_places_and_gives_no_percentage(visits, tmp_path):
    later = edited(
        visits[1], tmp_path / "later", lambda document: document.update(lesions=[], segmentations=[])
    )
    comparison = compare(visits[0], later, tmp_path / "out", CONFIRMED)
    assert {change.percent for lesion in comparison.lesions for change in lesion.changes} == {None}
    assert (tmp_path / "out" / "report.html").read_text("utf-8").count("the same place\n") == 2


def test_the_reader_can_pair_the_lesions(visits, tmp_path):
    paired, _ = compare(*visits[:2], tmp_path, ComparisonSettings(pairs="lesion 1=Lesion 1")).lesions
    assert paired.earlier_names == paired.later_names == ["Lesion 1"]
    with pytest.raises(InputError, match="The earlier lesions are Lesion 1, <b>Mass"):
        compare(*visits[:2], tmp_path, ComparisonSettings(pairs="Lesion 2 = Lesion 1"))


def test_results_of_format_1_are_compared_once_the_reader_confirms_the_patient(visits, tmp_path):
    stored = Path(__file__).parents[1] / "stored" / "case_format_1"
    later = run_case(phantom("ultrasound", tmp_path / "exam"), tmp_path / "later", report=False).lesions[0]
    with pytest.raises(InputError, match="may be of different patients"):
        compare(stored, tmp_path / "later", tmp_path / "out")
    with pytest.raises(InputError, match="like with like"):
        compare(stored, visits[1], tmp_path / "out", CONFIRMED)
    (lesion,) = compare(stored, tmp_path / "later", tmp_path / "out", CONFIRMED).lesions
    change = lesion.changes[0]
    before = json.loads((stored / "results.json").read_bytes())["lesions"][0]["features"][change.key]
    assert change.percent == pytest.approx(100 * (later.features[change.key] / before - 1))


def test_pictures_without_a_pixel_size_are_refused(tmp_path):
    disc = np.hypot(*np.ogrid[-50:51, -60:63]) < 20
    pixels = np.random.default_rng(0).integers(0, 20, disc.shape) + np.where(disc, 30, 150)
    PIL.Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / "scan.png")
    run_case(
        CaseRequest("ultrasound", [tmp_path / "scan.png"], [Box(30, 20, 90, 80)]),
        tmp_path / "a",
        report=False,
    )
    with pytest.raises(InputError, match="no size in millimetres"):
        compare(tmp_path / "a", shutil.copytree(tmp_path / "a", tmp_path / "b"), tmp_path / "out", CONFIRMED)
