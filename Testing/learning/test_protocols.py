import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from BreastCADLogic.core.scores import ScoringContext
from BreastCADLogic.learning import TrainingSettings, load_model, save_model, train_table
from BreastCADLogic.learning.design import design_study
from BreastCADLogic.learning.protocols import PROTOCOLS
from BreastCADLogic.modalities import catalogue_of
from Testing.learning.simulated import binormal, table_of


def measured(modality, signal, rows=80, keys=None, contexts=None, **text):
    """Noise under a modality's keys, with the classes shifted apart in `signal`."""
    keys = keys or list(catalogue_of(modality))
    labels = np.arange(rows) % 2
    x = np.random.default_rng(0).normal(size=(rows, len(keys)))
    x += np.outer(labels, [signal.get(key, 0) for key in keys])
    return table_of(x, labels, keys, contexts or ScoringContext(modality=modality), **text)


def study_of(protocol, table):
    return design_study(table, None, TrainingSettings(protocol=protocol))


def arms_of(validation):
    return {arm["name"]: arm for arm in validation["arms"]}


def by_type(masses, others):
    kinds = ["mass"] * masses + ["non-mass"] * others
    return [ScoringContext(modality="dce", lesion_type=kind) for kind in kinds]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_protocol_takes_a_small_ragged_table_from_elsewhere_and_saves_its_model(protocol, tmp_path):
    rows = 2 * PROTOCOLS[protocol].least_patients
    x, labels = binormal(np.random.default_rng(0), rows, 3, 0.99)
    x[2:, 1], x[1:, 2] = np.nan, 0
    settings = TrainingSettings(protocol=protocol, repeats=1, folds=2 if protocol == "sun" else None)
    training = train_table(table_of(x, labels), settings)
    assert training.out_of_fold["probability"].between(0, 1, inclusive="neither").all()
    assert "no size column" in training.validation["skipped_arms"]["Size alone"]
    save_model(training.model, tmp_path / "model.json")
    values = x[:, [int(key[1:]) for key in training.model.feature_keys]]
    assert (load_model(tmp_path).scores(values) == training.model.scores(values)).all()


@pytest.mark.parametrize(
    ("protocol", "modality", "count"),
    [("newell", "dce", 22), ("whitney", "dce", 38), ("sun", "dwi", 900), ("buchbinder", "mammography", 50)],
)
def test_a_protocol_uses_its_papers_features(protocol, modality, count):
    assert len(study_of(protocol, measured(modality, {})).keys) == count


def test_on_another_modality_a_protocol_uses_all_features():
    table = measured("ultrasound", {})
    assert study_of("whitney", table).keys == [
        key for key in study_of("default", table).keys if ".dinov2." not in key
    ]


def test_newell_has_five_arms_for_each_lesion_type_and_shape_for_masses_alone():
    study = study_of("newell", measured("dce", {}, contexts=by_type(50, 30)))
    counts = {arm.name: len(arm.keys) for arm in study.arms if not arm.baseline}
    kinds = ("combined", "morphology", "hot_spot", "whole_mask", "published_signature")
    expected = {"all": (14, 10, 2, 2, 4), "mass": (22, 18, 2, 2, 5), "non-mass": (14, 10, 2, 2, 5)}
    assert {group: tuple(counts[f"{group}.{kind}"] for kind in kinds) for group in expected} == expected
    assert study.arms[0].name == "all.combined"
    masses = study_of("newell", measured("dce", {}, contexts=by_type(80, 0)))
    assert len(masses.arms[0].keys) == 22
    assert list(masses.skipped) == ["Non-mass lesions alone"]


def test_newell_finds_a_signal_that_only_masses_have():
    keys = ["shape.volume_mm3", "shape.nrl_entropy", "dce.texture.energy"]
    table = measured("dce", {"shape.nrl_entropy": 4}, keys=keys, contexts=by_type(50, 30))
    validation = train_table(table, TrainingSettings(protocol="newell", folds=2, repeats=1)).validation
    arms = arms_of(validation)
    assert arms["mass.combined"]["auc"] > 0.95
    assert arms["mass.combined"]["lesions"] == 50
    assert validation["auc"] == arms["all.combined"]["auc"] < 0.7
    assert "dce.hotspot.ktrans_capped" in validation["skipped_arms"]["Mass: hot spot"]


def test_whitney_shows_superiority_to_size_and_equivalence_without_it():
    irregularity = next(key for key in catalogue_of("dce") if "irregularity" in key)
    table = measured("dce", {irregularity: 2.5}, rows=400)
    validation = train_table(table, TrainingSettings(protocol="whitney")).validation
    arms = arms_of(validation)
    assert [len(arm["features"]) for arm in arms.values()] == [38, 34, 1]
    assert validation["size_feature"] == "shape.max_diameter_mm"
    assert arms["all"]["selection_counts"][irregularity] == 10
    assert {(pair["first"], pair["second"]): pair["verdict"] for pair in validation["comparisons"]} == {
        ("all", "without_size"): "equivalent",
        ("all", "size"): "superior",
        ("without_size", "size"): "superior",
    }


def test_sun_compares_four_classifiers_with_each_maps_mean_on_the_test_half():
    assert len(study_of("sun", measured("dwi", {})).arms) == 9 * 5 + 1
    keys = ["dwi.ivim_d.firstorder.Mean", "dwi.ivim_d.firstorder.Skewness"]
    table = measured("dwi", {keys[1]: 4}, keys=keys)
    training = train_table(table, TrainingSettings(protocol="sun", folds=2, repeats=1))
    validation, tested = training.validation, training.out_of_fold.query("fold_1 == 0")
    assert len(tested) == validation["judged_on"]["lesions"] == 40
    assert validation["auc"] == pytest.approx(roc_auc_score(tested["label"], tested["lesion_score_1"]))
    forest = validation["arms"][0]
    assert (forest["name"], next(iter(forest["importances"]))) == ("ivim_d.forest", keys[1])
    assert forest["training_half_auc"] > 0.9
    assert len(validation["comparisons"]) == 4
    for pair in validation["comparisons"]:
        assert pair["mcnemar_p_bonferroni"] == 4 * pair["mcnemar_p"] < 0.05


def test_lo_compares_strain_b_mode_and_both():
    strain = next(key for key, feature in catalogue_of("ultrasound").items() if feature.group == "strain")
    table = measured("ultrasound", {strain: 3}, rows=40)
    validation = train_table(table, TrainingSettings(protocol="lo", folds=4)).validation
    arms = arms_of(validation)
    assert list(arms) == ["combined", "strain", "b_mode", "size"]
    assert len(arms["strain"]["features"]) == 6
    assert arms["strain"]["auc"] > 0.9 > 0.75 > arms["b_mode"]["auc"]


def test_buchbinder_counts_upgrades_and_downgrades_against_the_readers():
    birads = np.array(["3", "3", "4a", "BI-RADS 5", "0", ""])[np.arange(600) % 6]
    table = measured("mammography", {"x": 2}, rows=600, keys=["x"], birads=birads)
    validation = train_table(table, TrainingSettings(protocol="buchbinder")).validation
    groups = validation["score_groups"]
    # The second limit is the 5th percentile of cancers: 2 − 1.645 on this scale, above 64% of benign lesions.
    assert groups["positive_from_4"]["sensitivity"] == pytest.approx(0.95, abs=0.02)
    assert groups["positive_from_4"]["specificity"] == pytest.approx(0.64, abs=0.08)
    assert list(groups["against_readers"]) == ["3", "4", "5"]
    assert groups["upgraded"] == pytest.approx({"malignant": 95, "benign": 36}, abs=12)
    assert groups["downgraded"] == pytest.approx({"malignant": 5, "benign": 64}, abs=12)


def test_readers_are_compared_by_icc_and_their_rows_make_one_lesion():
    rng = np.random.default_rng(0)
    x, labels = binormal(rng, 300, 2, 0.9)
    second = x[:200] + rng.normal(size=(200, 2)) * [0, np.sqrt(2)]
    lesions = np.r_[0:300, 0:200]
    table = table_of(
        np.vstack([x, second]),
        labels[lesions],
        patient_id=lesions,
        lesion="1",
        reader=["A"] * 300 + ["B"] * 200,
    )
    validation = train_table(table, TrainingSettings(protocol="whitney")).validation
    assert validation["cohort"] == {"patients": 300, "lesions": 300, "cancers": 150, "rows": 500}
    assert validation["agreement"]["lesions"] == 200
    assert validation["agreement"]["icc"] == pytest.approx({"x0": 1, "x1": 0.5}, abs=0.08)
    assert validation["per_row"]["by_reader"]["B"]["rows"] == 200
