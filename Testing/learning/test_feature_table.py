import csv

import numpy as np
import openpyxl
import pytest
from hypothesis import given, strategies as st

from BreastCADLogic.core import limits
from BreastCADLogic.core.errors import InputError
from BreastCADLogic.files.tables.cells import read_cells
from BreastCADLogic.files.tables.csv_writing import write_csv
from BreastCADLogic.learning.feature_table import read_feature_table

CLEAN = "case_id,patient_id,label,size,age\n007,P1,benign,1.5,40\n7,P10,malignant,1234.25,\n"


def read(tmp_path, text, name="table.csv", **options):
    (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return read_feature_table(tmp_path / name, **options)


def assert_is_the_clean_table(table):
    assert list(table.rows["case_id"]) == ["007", "7"]
    assert list(table.rows["patient_id"]) == ["P1", "P10"]
    assert list(table.labels) == [0, 1]
    np.testing.assert_array_equal(table.features, [[1.5, 40], [1234.25, np.nan]])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Patient list, 2020,,,\n\n" + CLEAN.replace("\n", "\n,,,,\n"),
        "Label\n" + CLEAN,
        CLEAN.replace(",", " , "),
        CLEAN.replace("case_id,patient_id,label", "Case ID,PatientID,LABEL"),
        CLEAN.replace("benign", "B").replace("malignant", "m"),
        CLEAN.replace("benign", "0.0").replace("malignant", "1"),
        CLEAN.replace("1234.25,", '"1,234.25",N/A'),
        CLEAN.replace(",", ";").replace("1.5", "1,5").replace("1234.25", "1.234,25"),
        CLEAN.replace("1234.25,", "1234.25"),
        CLEAN.replace("1.5", "１．５").replace("benign", "Ｂenign."),
        CLEAN.replace("\n7,", "\ncase_id,patient_id,label,size,age\n7,"),
    ],
)
def test_a_table_as_users_save_it_reads_as_the_clean_one(tmp_path, text):
    assert_is_the_clean_table(read(tmp_path, text))


def test_a_workbook_reads_as_the_clean_table(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes on this study"])
    sheet = workbook.create_sheet("Cases")
    for row in (
        ["Title"],
        [],
        CLEAN.split("\n")[0].split(","),
        [7, "P1", 0, 1.5, 40],
        [7, "P10", 1, 1234.25],
    ):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    workbook.save(tmp_path / "table.xlsx")
    assert_is_the_clean_table(read_feature_table(tmp_path / "table.xlsx"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('label,size\n0,"1,234"\n1,5\n', r"line 2: size is '1,234', which could be 1234 or 1\.234"),
        ("label,size\n0,1\n1,2\n0,<5\n", "line 4: size must be a number, not '<5'"),
        ("label,size\n0,1 mm\n1,2 mm\n", "must be a number"),
        ("label,size\n1,1\n2,2\n", "Positive label"),
        ("label,size\n0,1,5\n1,2\n", "line 2 has 3 cells"),
        ("label,size,size\n0,1,5\n", "two columns named size"),
        ("patient_id,label,size\nP1,0,1\n,0,2\n", "no patient_id in line 3"),
        ("patient_id,lesion,label,size\nP1,a,0,1\nP1,a,1,2\n", "benign in one row and malignant"),
        ('label,size\n0,"1\n1,2\n', "quotation mark"),
        ("label,meta.format_version,size\n0,2,1\n", "newer"),
        ("label,size\n", "no rows"),
        ("", "empty"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_other_labels_are_read_once_the_positive_one_is_named(tmp_path):
    assert list(read(tmp_path, "label,size\n1,1\n2,2\n", positive_label="2").labels) == [0, 1]


def test_identifiers_and_readers_categories_are_never_features(tmp_path):
    table = read(
        tmp_path, ",ID,Study No,BI-RADS,split,probability,label,size,note\n0,11,5,4,1,0.5,0,1,round\n"
    )
    assert list(table.features) == ["size"]
    assert list(table.rows.loc[0, ["patient_id", "birads"]]) == ["11", "4"]


def test_modalities_are_joined_by_lesion_whatever_their_order(tmp_path):
    head = "case_id,patient_id,lesion,label,meta.modality,shared,"
    (tmp_path / "a.csv").write_text(f"{head}a\n1,P1,x,0,dce,1,10\n2,P2,x,1,dce,2,20\n3,P3,x,1,dce,3,30\n")
    (tmp_path / "b.csv").write_text(f"{head}b\n5,P2,x,,dwi,9,200\n6,P1,x,0,dwi,9,90\n7,P1,x,0,dwi,9,110\n")
    table = read_feature_table([tmp_path / "b.csv", tmp_path / "a.csv"])
    assert table.features.to_dict("list") == {"shared": [1, 2], "a": [10, 20], "b": [100, 200]}
    assert list(table.labels) == [0, 1]
    assert table.contexts[0].modality == "dce+dwi"
    assert table.left_out == {"not in every table": 1}


def test_tables_of_one_kind_are_stacked_but_never_twice(tmp_path):
    read(tmp_path, CLEAN, "a.csv")
    read(tmp_path, CLEAN.replace("P1", "Q1"), "b.csv")
    assert len(read_feature_table([tmp_path / "a.csv", tmp_path / "b.csv"]).rows) == 4
    with pytest.raises(InputError, match="more than one table"):
        read_feature_table([tmp_path / "a.csv"] * 2)


@given(
    name=st.text(st.sampled_from("=+-@'\",;a1<é"), min_size=1),
    value=st.floats(allow_nan=False, allow_infinity=False),
)
def test_text_and_numbers_survive_writing_and_never_become_formulas(tmp_path_factory, name, value):
    path = tmp_path_factory.mktemp("table") / "table.csv"
    write_csv(path, ["case_id", "label", "size"], [(name, 1, value)])
    table = read_feature_table(path)
    assert (table.rows.loc[0, "case_id"], table.features.loc[0, "size"]) == (name, value)
    assert list(csv.reader(path.read_text("utf-8").splitlines()))[1][0][0] not in "=+-@"


@pytest.mark.parametrize("limit", ["TABLE_BYTES", "TABLE_CELLS"])
def test_a_table_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    (tmp_path / "table.csv").write_text(CLEAN)
    monkeypatch.setattr(limits, limit, limits.Limit(10, "units"))
    with pytest.raises(InputError, match="the limit is 10"):
        read_cells(tmp_path / "table.csv")
