import pytest

from BreastCADLogic import Box, CaseRequest, Ellipse, InputError, MaskFile, Seed
from BreastCADLogic.cohort.sheet import CohortCase, read_cases, write_cases


def read(tmp_path, modality, text, **options):
    (tmp_path / "cases.csv").write_text(text, encoding="utf-8")
    return read_cases(modality, tmp_path / "cases.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        "case_id,patient_id,image,label,x0,y0,x1,y1,pixel_mm\n007,P1,a b/é.png,malignant,1.5,2,30,40,0.08\n",
        "\ufeffStudy\r\n\r\nCase ID;Patient;Image;Label;X0;Y0;X1;Y1;Pixel mm\r\n"
        "007;P1;a b\\é.png; M ;1,5;2;30;40;0,08\r\n",
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(tmp_path, text):
    request = CaseRequest(
        "ultrasound", [tmp_path / "a b" / "é.png"], [Box(1.5, 2, 30, 40)], {"pixel_mm": (0.08,)}
    )
    assert read(tmp_path, "ultrasound", text) == [CohortCase("007", "P1", 1, request)]


def test_every_problem_is_listed_at_once(tmp_path):
    text = (
        "case_id,patient_id,image,mask,label,times,seed_l,lesion_id\n"
        "a,P1,x,m,0,,,\na,P1,x,m,0,,,\nb,P1,x,,1,,,\nc,P1,x,m,1,0;soon,,\n"
        "d,P1,x,,1,,5,\ne,P2,x,m,1,,,L\nf,P2,x,m,0,,,L\ng,P3,,m,0,,,\n"
    )
    with pytest.raises(InputError) as refusal:
        read(tmp_path, "dce", text)
    for problem in (
        "line 3: case_id a is also in line 2",
        "line 4: no lesion is marked",
        "line 5: Frame times (s) must be a number, not 'soon'",
        "line 6: the seed needs all of",
        "line 8: the same lesion has the other label in line 7",
        "line 9: image is blank",
    ):
        assert problem in str(refusal.value)


def test_a_row_overrides_the_shared_settings_and_only_kept_columns_go_along(tmp_path):
    text = "case_id,image,mask,lesion_type,age,weight\na,x,m,mass,50,70\nb,y,m,,60,80\n"
    announced = []
    cases = read(
        tmp_path, "dce", text, settings={"lesion_type": "non-mass"}, keep=["age"], announce=announced.append
    )
    assert announced == ["Columns that are not used: weight.", "No label, so training will leave out: a, b."]
    assert [case.request.settings["lesion_type"] for case in cases] == ["mass", "non-mass"]
    assert [(case.patient_id, case.carried) for case in cases] == [("a", {"age": 50}), ("b", {"age": 60})]


@pytest.mark.parametrize(
    ("modality", "marks", "settings"),
    [
        ("dce", [Seed(-1.25, 2, -3)], {"times_s": (-30.0, 60.125, 120.0), "oedema": False}),
        ("mammography", [Ellipse(1, 2, 3, 4), Ellipse(5.125, 6, 7, 8)], {"pixel_mm": (0.1, 0.2)}),
        ("dwi", None, {"b_values": (0.0, 800.0)}),
    ],
)
def test_written_cases_read_back(tmp_path, modality, marks, settings):
    marks = marks or [MaskFile(tmp_path / "m.nrrd", name="=Second")]
    request = CaseRequest(modality, [tmp_path / "one.nrrd", tmp_path.parent / "two.nrrd"], marks, settings)
    case = CohortCase("=1+1", "007", 0, request, "L1", {"reader": "A"})
    write_cases(tmp_path / "cases.csv", [case])
    assert read_cases(modality, tmp_path / "cases.csv") == [case]


@pytest.mark.parametrize(
    ("modality", "folder", "rows", "malignant"),
    [("ultrasound", "breast-lesions-usg", 252, 98), ("mammography", "cbis-ddsm-masses", 1304, 629)],
)
def test_the_public_sheets_work_as_they_are(data, modality, folder, rows, malignant):
    cases = read_cases(modality, data / folder / "cases.csv")
    assert (len(cases), sum(case.label for case in cases)) == (rows, malignant)
    assert all(case.request.inputs[0].is_file() and case.request.settings["pixel_mm"] for case in cases)
