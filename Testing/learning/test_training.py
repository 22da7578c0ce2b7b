import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import roc_auc_score

from BreastCADLogic.core.errors import InputError
from BreastCADLogic.core.scores import ScoringContext
from BreastCADLogic.learning import TrainingSettings, load_model, train, train_table
from BreastCADLogic.learning.feature_table import read_feature_table
from BreastCADLogic.learning.table_scoring import score_rows
from BreastCADLogic.scoring.odds import at_prevalence
from Testing.learning.simulated import binormal, table_of


def cohort(rows=60, features=3, seed=0):
    return binormal(np.random.default_rng(seed), rows, features, 0.9)


def quick(table, test_table=None, **settings):
    return train_table(
        table, TrainingSettings(protocol="whitney", folds=3, **settings), test_table=test_table
    )


def test_default_reaches_0_99_on_the_wisconsin_set():
    x, benign = load_breast_cancer(return_X_y=True)
    assert train_table(table_of(x, 1 - benign), TrainingSettings(repeats=1)).validation["auc"] >= 0.99


def test_default_reaches_0_86_on_the_uci_masses_without_birads(data):
    table = read_feature_table(data / "uci-mammographic-mass" / "cases.csv")
    validation = train_table(table, TrainingSettings(repeats=1)).validation
    assert validation["features"] == ["age", "shape", "margin", "density"]
    assert validation["auc"] >= 0.86
    assert validation["calibration"]["slope"] == pytest.approx(1, abs=0.1)


def test_files_agree_with_each_other_repeat_exactly_and_the_model_names_no_one(tmp_path):
    x, labels = cohort(40)
    names = [f"Doe-{row}" for row in range(40)]
    table = tmp_path / "Doe.csv"
    pd.DataFrame(x).add_prefix("x").assign(label=labels, patient_id=names).to_csv(table, index=False)
    settings = TrainingSettings(folds=2, repeats=2)
    training, _ = (train([table], tmp_path / out, settings) for out in "ab")
    for name in ("model.json", "validation.json", "out_of_fold.csv", "report.html"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    assert "Doe" not in (tmp_path / "a" / "model.json").read_text()
    assert (load_model(tmp_path / "a").scores(x) == training.model.scores(x)).all()
    scores = pd.read_csv(tmp_path / "a" / "out_of_fold.csv")
    aucs = [roc_auc_score(scores["label"] == "malignant", scores[f"lesion_score_{n}"]) for n in (1, 2)]
    assert json.loads((tmp_path / "a" / "validation.json").read_text())["auc"] == pytest.approx(np.mean(aucs))
    assert scores["patient_id"].tolist() == names
    assert (scores["fold_1"] != scores["fold_2"]).any()


def test_columns_that_must_not_count_are_left_out_with_their_reasons():
    x, labels = cohort(features=4)
    x = np.column_stack([x, labels, np.full(60, 0.1), np.full(60, np.nan)])
    keys = ["dce.hotspot.kep_capped", "dce.hotspot.kep", "age", "Tumour size (mm)", "biopsy", "flat", "blank"]
    table = table_of(x, labels, keys)
    validation = quick(table, exclude="tumour*, birads").validation
    assert validation["features"] == ["dce.hotspot.kep_capped", "age"]
    reasons = [reason.split(";")[0] for reason in validation["columns_left_out"].values()]
    assert reasons == ["not meant for models", "excluded", "a copy of the label", "constant", "empty"]
    assert validation["size_feature"] == "Tumour size (mm)"
    assert quick(table, include="dce.*").validation["features"] == keys[:1]
    assert quick(table, include="AGE,dce.hotspot.kep").validation["features"] == keys[1:3]


def test_unusable_rows_are_left_out_and_counted():
    x, labels = cohort()
    x[0], x[1, 0], labels = np.nan, np.inf, np.append(labels[:-3], [np.nan] * 3)
    table = table_of(x, labels)
    table.rows["meta.unscorable"] = np.where(np.arange(60) == 2, "Poor fit.", "")
    training = quick(table)
    assert list(training.validation["rows_left_out"].values()) == [1, 3, 1]
    assert training.validation["cohort"]["lesions"] == len(training.out_of_fold) == 55
    assert training.model.features[0].imputable


def contexts(**change):
    usual = ScoringContext(modality="dce", method={"plasma_curve": "slow"})
    return [usual] * 59 + [dataclasses.replace(usual, **change)]


X, LABELS = cohort()


@pytest.mark.parametrize(
    ("table", "settings", "cause"),
    [
        (table_of(X, np.ones(60)), {}, "one class only: every lesion is malignant"),
        (table_of(X, np.full(60, np.nan)), {}, "has a label"),
        (
            table_of(X, LABELS, patient_id=LABELS * 2 + np.arange(60) % 2),
            {},
            "too few patients: 2 with benign",
        ),
        (table_of(X * 0, LABELS), {}, r"no numeric feature.*x0 \(constant\)"),
        (table_of(X * 1e200, LABELS), {}, "no measurement"),
        (
            table_of(
                X, LABELS, ["dce.hotspot.kep_capped", "a", "b"], contexts(method={"plasma_curve": "fast"})
            ),
            {},
            "different settings: some with .* = slow, not fast",
        ),
        (table_of(X, LABELS, contexts=contexts(synthetic=True)), {}, "1 synthetic with 59 real"),
        (table_of(X, LABELS, contexts=contexts(modality="dwi")), {}, "mix modalities"),
        (table_of(X, LABELS, split="Test"), {}, "none of that plainly means training"),
        (table_of(X, LABELS), {"exclude": "x9"}, "No feature matches “Exclude” 'x9'"),
        (table_of(X, LABELS), {"size_feature": "width"}, "size feature 'width'"),
        (table_of(X, LABELS), {"lesion_type": "mass"}, "60 not of type mass"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_table_that_cannot_give_an_honest_model_is_refused(table, settings, cause):
    with pytest.raises(InputError, match=cause):
        quick(table, **settings)


def test_a_stated_prevalence_rescales_probabilities_and_nothing_else():
    table = table_of(X, LABELS)
    own, stated = quick(table), quick(table, prevalence=0.1)
    assert stated.validation["auc"] == own.validation["auc"]
    for scores_of in (
        lambda training: training.out_of_fold,
        lambda training: score_rows(table, training.model),
    ):
        expected = at_prevalence(scores_of(own)["probability"], 0.5, 0.1)
        assert scores_of(stated)["probability"].to_numpy() == pytest.approx(expected)


def test_a_model_of_phantoms_is_marked_and_has_no_bands():
    training = quick(table_of(X, LABELS, contexts=ScoringContext(modality="dce", synthetic=True)))
    assert training.model.synthetic
    assert training.model.bands == []
    assert "phantoms" in training.validation["warnings"][0]


def other_patients(x, labels, **text):
    return table_of(x, labels, patient_id=[f"other {row}" for row in range(len(x))], **text)


def test_a_test_table_is_scored_by_the_saved_model_and_changes_nothing_in_it():
    x, labels = cohort(seed=1)
    x[0, 0], x[1:, 0] = np.nan, x[1:, 0] + 3
    test = other_patients(x, labels)
    tested = quick(table_of(X, LABELS), test, size_feature="x1")
    probabilities = score_rows(test, quick(table_of(X, LABELS)).model)["probability"].to_numpy()[1:]
    assert tested.test_scores["probability"].to_numpy() == pytest.approx(probabilities)
    assert tested.validation["test"]["auc"] == pytest.approx(roc_auc_score(labels[1:], probabilities))
    assert tested.validation["test"]["comparisons"][1]["verdict"] == "superior"
    assert "Rows without a score: 1." in tested.validation["warnings"][0]
    assert "out-of-range" in tested.validation["warnings"][1]


@pytest.mark.parametrize(
    ("test", "cause"),
    [
        (table_of(*cohort(seed=1)), "60 patients are in both"),
        (other_patients(X, LABELS), "copies of training rows"),
        (other_patients(*cohort(features=2)), "lacks features of the training table: x2"),
        (other_patients(X + 1, np.zeros(60)), "test set has one class only"),
    ],
)
def test_a_test_table_that_cannot_give_an_honest_figure_is_refused(test, cause):
    with pytest.raises(InputError, match=cause):
        quick(table_of(X, LABELS), test)


def test_lesions_in_one_joined_table_only_and_test_rows_left_out_are_in_the_flow_and_the_methods():
    table = pd.DataFrame(X).add_prefix("x").assign(label=LABELS, patient_id=range(60), lesion="1")
    parts = [table.drop(columns="x0"), table.drop(columns=["x1", "x2"])[4:]]
    x, labels = cohort(seed=1)
    validation = quick(parts, other_patients(x, np.append(labels[1:], np.nan))).validation
    assert [(flow["rows"], flow["left_out"]) for flow in validation["flow"]] == [
        (60, {"not in every table": 4}),
        (60, {"no label": 1}),
    ]
    assert "left out: 4 not in every table; 1 no label (in the test table)." in validation["methods"]


def test_the_table_of_bands_names_only_the_categories_that_scores_do(tmp_path):
    x, labels = binormal(np.random.default_rng(0), 100, 1, 0.93)
    table = pd.DataFrame({"x0": x[:, 0], "label": labels})
    model = train(table, tmp_path, TrainingSettings(protocol="whitney", folds=3)).model
    given = set(score_rows(table_of(np.linspace(-4, 6, 200)[:, None], np.zeros(200)), model)["category"])
    bands = pd.read_csv(tmp_path / "tables" / "categories.csv")
    assert set(bands["Band"][bands["Named in scores"] == "yes"]) == given - {""} == {"4B", "4C"}
