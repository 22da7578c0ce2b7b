"""Sheets as users save them, from the cohort to a trained model's folds."""

import numpy as np
import openpyxl
import pytest

from BreastCADLogic import InputError
from BreastCADLogic.cohort.sheet import read_cases

from . import rows_dce, rows_pictures
from .running import analyze_words, command, rows_of

HEADER = ["case_id", "patient_id", "image", "mask", "label", "pixel_mm"]
CASES = [("007", "P1", 0, 0.2), ("7", "P10", 1, 0.25), ("=1+1", "<script>", 1, 0.125)]
WORDS = ("benign", "malignant")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sheets")
    (folder / "é x").mkdir()
    rows_pictures.png(folder / "é x", rows_pictures.ECHO)
    return folder


def table(labels=WORDS, slash="/"):
    files = [f"é x{slash}image.png", f"é x{slash}mask.png"]
    return [HEADER] + [[case, patient, *files, labels[label], size] for case, patient, label, size in CASES]


def as_text(path, rows):
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows), "utf-8")
    return path


def from_german_excel(folder):
    lines = [
        ";".join(f" {cell} ".replace("0.", "0,") for cell in row) for row in table(("B", "m"), slash="\\")
    ]
    lines = ["Studie Mamma;;;;;", ";;;;;", lines[0].upper(), lines[1], "", *lines[2:], ";;;;;"]
    (folder / "german.csv").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    return folder / "german.csv"


def as_workbook(folder):
    book = openpyxl.Workbook()
    for row in [["Breast study"], [], *table((0, 1))]:
        book.active.append(row)
    book.active["A6"].data_type = "s"
    book.save(folder / "cases.xlsx")
    return folder / "cases.xlsx"


@pytest.fixture(scope="module")
def clean(folder):
    sheet = as_text(folder / "clean.csv", table())
    assert command("cohort", "ultrasound", sheet, "--workers", 1, "--out", folder / "out")[0] == 0
    return rows_of(folder / "out" / "features.csv")


def test_identifiers_stay_distinct_and_stay_text(clean):
    assert [(row["case_id"], row["label"]) for row in clean] == [
        ("007", "benign"),
        ("7", "malignant"),
        ("'=1+1", "malignant"),
    ]
    areas_mm2 = [rows_pictures.INSIDE.sum() * size**2 for *_, size in CASES]
    assert [float(row["ultrasound.area_mm2"]) for row in clean] == pytest.approx(areas_mm2)


@pytest.mark.parametrize("write", [from_german_excel, as_workbook])
def test_any_sheet_gives_the_clean_ones_table(folder, clean, write):
    printed = command("cohort", "ultrasound", write(folder), "--out", folder / "out")[1]
    assert "3 unchanged" in printed
    assert rows_of(folder / "out" / "features.csv") == clean


def test_the_scene_reads_the_same_sheet(folder, clean, logic):
    summary = logic.runCohort("ultrasound", from_german_excel(folder), workers=1).wait()
    assert rows_of(folder / summary["features"]) == clean


def test_other_labels_need_the_positive_one(folder, clean):
    words = ["cohort", "ultrasound", as_text(folder / "coded.csv", table((1, 2))), "--out", folder / "out"]
    code, printed = command(*words)
    assert code == 2
    assert "--positive-label" in printed
    assert command(*words, "--positive-label", 2)[0] == 0
    assert rows_of(folder / "out" / "features.csv") == clean


def test_duplicates_stop_the_run_and_missing_labels_are_named(folder, clean):
    rows = table(("", "M"))
    code, printed = command("cohort", "ultrasound", as_text(folder / "a.csv", rows), "--out", folder / "out")
    assert code == 0
    assert printed.startswith("No label, so training will leave out: 007.")
    sheet = as_text(folder / "a.csv", [*rows, rows[2]])
    assert "7 is also in line 3" in command("cohort", "ultrasound", sheet, "--out", folder / "twice")[1]
    assert not (folder / "twice").exists()


def test_lesions_in_one_image_are_one_patient_though_the_sheet_names_none(tmp_path):
    rows = [["case_id", "image", "mask"], *zip("abcd", ["x", "y", "x", "z"], "mnop", strict=True)]
    cases = read_cases("ultrasound", as_text(tmp_path / "cases.csv", rows))
    assert [case.patient_id for case in cases] == ["a", "b", "a", "d"]


def test_a_patients_lesions_share_every_fold(tmp_path):
    values = np.random.default_rng(0).normal(size=90)
    rows = [[f"c{n}", f"p{n % 30}", n % 2, value + n % 2] for n, value in enumerate(values)]
    features = as_text(tmp_path / "features.csv", [["case_id", "patient_id", "label", "x"], *rows])
    assert command("train", features, "--protocol", "whitney", "--include", "x", "--out", tmp_path)[0] == 0
    scored = rows_of(tmp_path / "out_of_fold.csv")
    folds = {(row["patient_id"], *(row[key] for key in row if key.startswith("fold"))) for row in scored}
    assert (len(scored), len(folds)) == (90, 30)
    assert len({fold[1:] for fold in folds}) > 1


def test_a_lesions_name_stays_text(tmp_path):
    assert command(*analyze_words("dce", rows_dce.overlapping_layers(tmp_path)), "--out", tmp_path)[0] == 0
    assert rows_of(tmp_path / "features.csv")[0]["lesion"] == "'=1+1"
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "&lt;script&gt;alert(1)" in page
    assert "<script>alert" not in page


def test_a_damaged_workbook_gets_a_message(folder, tmp_path):
    content = as_workbook(folder).read_bytes()
    refused = 0
    for start in range(0, len(content), 97):
        (tmp_path / "cases.xlsx").write_bytes(content[:start] + b"\xff" * 3 + content[start + 3 :])
        try:
            assert [case.case_id for case in read_cases("ultrasound", tmp_path / "cases.xlsx")][:2] == [
                "007",
                "7",
            ]
        except InputError:
            refused += 1
    assert refused
