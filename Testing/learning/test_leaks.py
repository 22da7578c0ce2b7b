"""Studies that cannot leak by accident."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageOps
from sklearn.datasets import load_breast_cancer

from BreastCADLogic.case.fingerprint import same_images
from BreastCADLogic.cohort.run import run_cohort
from BreastCADLogic.core.errors import InputError
from BreastCADLogic.learning import TrainingSettings, train_table
from BreastCADLogic.learning.design import design_study
from BreastCADLogic.learning.feature_table import read_feature_table
from Testing.learning.simulated import binormal, fingerprint_of, frame_of, twin_noise


def design(table, test=None, **settings):
    tables = (None if each is None else read_feature_table(each) for each in (table, test))
    return design_study(*tables, TrainingSettings(protocol="whitney", **settings))


def patients(table):
    return design(table).data.counts()["patients"]


def cohort(rows=60, features=3, seed=0, **columns):
    return frame_of(*binormal(np.random.default_rng(seed), rows, features, 0.8), **columns)


def sonogram(seed):
    """The same lesion in every one; only the speckle differs."""
    y, x = np.indices((160, 200))
    echo = np.where(np.hypot(x - 100, 1.5 * (y - 70)) < 30, 30, 90)
    return Image.fromarray(
        np.uint8((echo * np.random.default_rng(seed).rayleigh(0.8, echo.shape)).clip(0, 255))
    )


def as_jpeg(picture):
    picture.save(file := io.BytesIO(), "JPEG", quality=50)
    return Image.open(file)


def in_a_frame(picture):
    """Four fifths of it are the scanner's own markings."""
    framed = sonogram(99).resize((440, 360))
    framed.paste(picture, (120, 100))
    return framed


@pytest.mark.parametrize(
    "saved",
    [
        as_jpeg,
        ImageOps.mirror,
        lambda picture: picture.resize((100, 80)),
        lambda picture: picture.point(lambda grey: 255 * (grey / 255) ** 0.7),
        lambda picture: np.uint16(picture) * 200 + 5,
    ],
)
def test_a_picture_is_known_again_however_it_was_saved_and_alike_ones_are_not(saved):
    pictures = [sonogram(seed) for seed in range(20)]
    found = same_images([fingerprint_of(picture) for picture in (*pictures, saved(pictures[3]))])
    assert np.sort(found).tolist() == [[3, 20]]


def test_pictures_that_share_most_pixels_with_all_others_are_not_copies():
    pictures = [in_a_frame(sonogram(seed)) for seed in range(20)]
    found = same_images([*map(fingerprint_of, (*pictures, as_jpeg(pictures[3]))), "", "", "damaged text"])
    assert np.sort(found).tolist() == [[3, 20]]


def test_a_volume_is_known_again_with_other_axes_and_scale_but_not_with_other_noise():
    anatomy = np.random.default_rng(0).uniform(100, 300, (2, 12, 40, 48))
    exams = [
        (anatomy + np.random.default_rng(seed).normal(0, 2, anatomy.shape)).round() for seed in range(1, 9)
    ]
    exams.append(np.float32(0.37 * exams[2][:, ::-1].transpose(0, 3, 1, 2)))
    assert np.sort(same_images([fingerprint_of(*exam) for exam in exams])).tolist() == [[2, 8]]


def test_a_cohort_gives_one_patient_to_a_picture_saved_twice_and_marked_differently(tmp_path):
    lines = ["case_id,patient_id,image,x0,y0,x1,y1,label"]
    for number in range(11):
        picture, name = sonogram(number % 10), f"{number}.{'jpg' if number == 10 else 'png'}"
        picture.save(tmp_path / name)
        lines.append(f"c{number},p{number},{name},{50 + number},30,150,110,{number % 2}")
    (tmp_path / "cases.csv").write_text("\n".join(lines))
    study = design(run_cohort("ultrasound", tmp_path / "cases.csv", tmp_path / "out", workers=1).features)
    assert study.data.rows["patient_id"].tolist() == [f"p{number % 10}" for number in range(11)]
    assert "copies of another patient's image or values" in study.data.warnings[0]


@pytest.mark.parametrize("saved", [lambda x: x, lambda x: x.round(3), lambda x: x.astype("float32")])
@pytest.mark.parametrize("features", [3, 30])
def test_copied_rows_are_one_patient_and_no_test_set(saved, features):
    table, others = cohort(features=features), cohort(features=features, seed=1, patient_id=range(100, 160))
    copies = saved(table.iloc[[40, 7]]).assign(patient_id=[200, 201])
    assert patients(pd.concat([table, copies])) == 60
    with pytest.raises(InputError, match="2 test rows are copies of training rows"):
        design(table, pd.concat([others, copies]))
    split = design(pd.concat([table.assign(split="train"), pd.concat([others, copies]).assign(split="test")]))
    assert len(split.data.rows) == 58


def test_a_table_of_codes_is_no_test_set_for_itself_but_may_share_rows_with_another():
    table, other = (
        cohort(seed=seed).round().assign(patient_id=range(60 * seed, 60 * seed + 60)) for seed in (0, 1)
    )
    assert len(design(table, other).test.rows) == 60
    with pytest.raises(InputError, match="copies of training rows"):
        design(table, table.sample(frac=1, random_state=0).assign(patient_id=other["patient_id"].to_numpy()))


def test_near_copies_are_one_patient_only_where_the_table_names_none():
    twins = twin_noise(np.random.default_rng(0), 40, 20)
    table = twins.features.assign(label=twins.labels, case_id=range(120))
    assert design(table.assign(lesion="1")).data.counts() == {
        "patients": 40,
        "lesions": 120,
        "cancers": 60,
        "rows": 120,
    }
    assert patients(table.assign(patient_id=range(120))) == 120


@pytest.mark.parametrize("named", [False, True])
def test_different_patients_with_correlated_or_coded_features_are_not_joined(named):
    x, benign = load_breast_cancer(return_X_y=True)
    voxels = np.random.default_rng(0).integers(50, 900, (len(x), 1))
    for features in (x, x[:, :3].round(1), 1.0 * (x > np.median(x, axis=0)), voxels ** (1 / np.arange(1, 6))):
        table = frame_of(features, 1 - benign)
        assert patients(table if named else table.drop(columns="patient_id")) == len(x)


@pytest.mark.parametrize("heading", ["PatID", "Patient No.", "Subject", "MRN", "pt_id", "Participant ID"])
def test_patients_are_found_under_their_usual_headings_and_in_any_letter_case(heading):
    table = (
        cohort()
        .drop(columns="patient_id")
        .assign(**{heading: [f"{'Pp'[row % 2]}{row // 2}" for row in range(60)]})
    )
    assert patients(table) == 30
    assert patients([table[::2], table[1::2].rename(columns={"x0": "X0"})]) == 30
    with pytest.raises(InputError, match="30 patients are in both"):
        design(table[::2], table[1::2])


def test_counters_and_identifiers_are_never_features_and_measurements_are():
    rng = np.random.default_rng(0)
    never = {
        "ExamID": rng.integers(50, size=100),
        "Study Date": rng.integers(43000, 44000, 100),
        "site_id": rng.integers(2, size=100),
        "lfd": rng.permutation(100),
        "gaps": np.roll(np.sort(rng.choice(5000, 100, replace=False)), 40),
        "pairs": np.arange(100) // 2,
        "by class": np.r_[0:60, 0:40],
        "Fallnummer": rng.integers(2_000_000, 3_000_000, 100),
    }
    always = {
        "original_glcm_Id": rng.random(100),
        "Id": rng.random(100),
        "resistive index": rng.random(100),
        "age": np.sort(rng.normal(55, 12, 100).round()),
        "voxels": rng.lognormal(7, 1, 100).round(),
        "number of foci": rng.integers(5, size=100),
        "fluid": rng.integers(2, size=100),
        "history_no": rng.integers(2, size=100),
    }
    table = cohort(100, 1, **never, **always)
    assert design(table).keys == ["x0", *always]
    assert design(table, include="x0, lfd").keys == ["x0", "lfd"]


@pytest.mark.parametrize(
    ("splits", "settings", "expected"),
    [
        (["Training set", "ｔｒａｉｎ", "hold-out"], {}, (40, 20)),
        (["", "", "External"], {}, (40, 20)),
        (["train", "val", "TEST"], {}, (20, 20)),
        (["train", "val", "test"], {"test_split": "val"}, (20, 20)),
        (["A", "B", "C"], {"test_split": "c"}, (40, 20)),
        (["train", "val", "test"], {"test_split": "none"}, (60, 0)),
        (["train", "train", "train"], {}, (60, 0)),
        (["train", "val", "external"], {}, "holds external, train, val, but not 'test'"),
        (["0", "0", "1"], {}, "holds 0, 1, but not 'test'"),
        (["dev", "dev", "test"], {}, "none of that plainly means training"),
        (["train", "train", ""], {}, "blank in 20 rows"),
        (["train", "train", "test"], {"test_split": "tset"}, "but not 'tset'"),
    ],
)
def test_only_what_plainly_means_training_trains(splits, settings, expected):
    table = cohort(split=splits * 20)
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            design(table, **settings)
    else:
        study = design(table, **settings)
        assert (len(study.data.rows), len(study.test.rows) if study.test else 0) == expected


def test_a_split_is_found_by_its_values_and_keeps_whole_patients():
    study = design(cohort(patient_id=np.arange(60) // 2, Set=["train"] * 41 + ["test"] * 19))
    assert (len(study.data.rows), len(study.test.rows)) == (40, 20)


def test_a_positive_label_must_match_a_row_of_some_table():
    table = cohort().replace({"label": {0: "no", 1: "yes"}})
    benign, cancers = (table[table["label"] == word] for word in ("no", "yes"))
    assert read_feature_table([benign, cancers], "Yes").labels.sum() == 30
    with pytest.raises(InputError, match="No row has the label 'yes'"):
        read_feature_table(benign, "yes")


def validate(table, **settings):
    return train_table(table, TrainingSettings(protocol="whitney", folds=3, **settings)).validation


def test_an_acquisition_that_predicts_the_label_is_named_and_becomes_a_subgroup():
    table, rng = cohort(120), np.random.default_rng(1)
    tied = np.where(rng.random(120) < 0.85, table["label"], 1 - table["label"])
    # The benign lesions have both the thinnest slices and the thickest.
    exams = [{"slice_mm": 2 if own else int(rng.choice([1, 3])), "pixel_mm": rng.random()} for own in tied]
    table = table.assign(
        **{"meta.acquisition": list(map(json.dumps, exams))},
        ScannerModel=np.where(tied, "A", "B"),
        coil=["a", "b"] * 60,
    )
    validation = validate(table)
    assert list(validation["confounding"]) == ["slice_mm", "ScannerModel"]
    assert "predicts the label: slice_mm" in validation["warnings"][-1]
    assert [row["group"] for row in validation["subgroups"]] == ["1", "2", "3", "a", "b"]


@pytest.mark.parametrize("name", ["patient_id", "surname"])
def test_no_name_enters_a_model_as_a_covariate(name):
    with pytest.raises(InputError, match=f"covariate {name}|{name} cannot"):
        design(cohort(16, surname=list("abcdefghijklmnop")), covariates=name)


def test_columns_that_give_away_the_label_are_named():
    table = cohort()
    cancers = table["label"] == 1
    table = table.assign(grade=cancers * (1 + np.arange(60) % 3), ki67=table["x2"].where(cancers))
    table["histology"] = np.where(cancers, ["ductal", "lobular"] * 30, ["cyst", "fibroadenoma"] * 30)
    warnings = design(table, covariates="histology").data.warnings
    assert any("one class only: grade, ki67, histology" in warning for warning in warnings)
