"""The engine is honest: noise scores 0.5, a known AUC is recovered, and no held-out label is ever used."""

import dataclasses

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from BreastCADLogic.learning.classifiers import StepwiseLda
from BreastCADLogic.learning.dataset import labelled_rows
from BreastCADLogic.learning.protocols import PROTOCOLS
from BreastCADLogic.learning.statistics.roc import empirical_auc
from BreastCADLogic.learning.validation import fitting
from BreastCADLogic.learning.validation.engine import Arm, Engine
from BreastCADLogic.learning.validation.plans import Plan
from Testing.learning import studies
from Testing.learning.simulated import binormal, table_of, twin_noise


def headline(name, table, **plan):
    """The protocol's model and plan, with one repeat and a fifth of the trees to save time."""
    protocol, (arm, data) = PROTOCOLS[name], studies.headline_arm(name, table)
    if name in ("default", "sun"):
        arm.estimator.trees = 18
    plan = dataclasses.replace(protocol.plan, repeats=1, **plan)
    return Engine(plan, 0, protocol.average_posteriors), arm, data


def held_out_scores(name, table):
    return studies.held_out_scores(*headline(name, table))


@pytest.mark.parametrize("name", PROTOCOLS)
def test_noise_with_near_copies_of_each_patient_averages_one_half(name):
    tables = (twin_noise(np.random.default_rng(seed), 60, 100, copies=2) for seed in range(6))
    scored = [held_out_scores(name, table) for table in tables]
    aucs = [empirical_auc(each.rankings[0], each.data.lesion_labels) for each in scored]
    # One cohort's AUC varies by up to 0.15, so the mean of six by 0.06.
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.15)


def test_the_same_noise_scores_far_higher_once_the_copies_pass_as_different_patients():
    table = twin_noise(np.random.default_rng(0), 60, 100, copies=2)
    scored = held_out_scores("whitney", table_of(table.features.to_numpy(), table.labels))
    assert empirical_auc(scored.rankings[0], scored.data.lesion_labels) > 0.8


@pytest.mark.parametrize("name", PROTOCOLS)
def test_a_known_auc_is_recovered_within_its_interval(name):
    rows = 500 if PROTOCOLS[name].plan.half_split else 150
    tables = (table_of(*binormal(np.random.default_rng(seed), rows, 2, 0.85)) for seed in range(3))
    aucs, low, high = np.transpose(
        [studies.auc_and_interval(held_out_scores(name, table)) for table in tables]
    )
    assert aucs.mean() == pytest.approx(0.85, abs=0.05)
    assert ((low < 0.85) & (high > 0.85)).sum() >= 2


def test_intervals_cover_where_selection_among_many_features_varies_with_the_training_set():
    tables = (table_of(*binormal(np.random.default_rng(seed), 60, 30, 0.5)) for seed in range(40))
    scored = [held_out_scores("buchbinder", table) for table in tables]
    for each in scored:
        Engine(Plan(None)).widen_by_halves(each)

    def coverage():
        _, low, high = np.transpose([studies.auc_and_interval(each) for each in scored])
        return np.mean((low <= 0.5) & (high >= 0.5))

    assert coverage() >= 0.9
    for each in scored:
        each.variance_factor = 1
    assert coverage() < 0.85


@pytest.mark.parametrize("name", ["lo", "buchbinder"])
def test_leaving_one_out_does_not_rank_lesions_by_the_prevalence_left_behind(name):
    # With an intercept, leaving out a cancer lowers its score, and a useless feature gets an AUC of 0.
    scored = held_out_scores(name, table_of(np.ones((20, 1)), np.arange(20) < 8))
    assert scored.scores == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("name", PROTOCOLS)
def test_nothing_about_a_held_out_patient_reaches_the_fit_that_scores_her(name, monkeypatch):
    x, labels = binormal(np.random.default_rng(0), 24, 3, 0.9)
    x[::5, 0] = np.nan
    engine, arm, data = headline(name, table_of(x, labels), inner_folds=2)
    splits = engine.plan.splits(data, 0)
    split = splits[-1]
    monkeypatch.setattr(Plan, "splits", lambda *_: [split])
    witness, others = split.scored[0], np.setdiff1d(split.held_out, split.scored[0])
    changed_x, changed_labels = x.copy(), labels.copy()
    changed_x[others] = 100
    changed_labels[split.held_out] ^= 1
    changed = labelled_rows(table_of(changed_x, changed_labels))
    before, after = (engine.cross_validate(arm, each, with_rules=True) for each in (data, changed))
    assert np.isfinite(before.log_ratios[0, witness])
    for figure in ("rankings", "log_ratios", "groups", "point_calls"):
        assert getattr(after, figure)[..., witness] == pytest.approx(getattr(before, figure)[..., witness])


@pytest.mark.parametrize("plan", [Plan(None), Plan(4, repeats=2), Plan(3, repeats=2, half_split=True)])
def test_each_repeat_scores_every_row_once_without_its_patient(plan):
    data = labelled_rows(twin_noise(np.random.default_rng(0), 24, 1))
    times_scored = np.zeros((plan.repeats, 72))
    for split in plan.splits(data, 0):
        times_scored[split.repeat, split.scored] += 1
        for unseen in (split.held_out, split.calibration_block):
            assert not set(np.delete(data.patients, unseen)) & set(data.patients[split.scored])
    assert (times_scored == 1).all()


@pytest.mark.parametrize("average_posteriors", [False, True])
def test_views_are_combined_by_mean_features_or_mean_posteriors(average_posteriors):
    x, labels = binormal(np.random.default_rng(0), 30, 1, 0.9)
    lesions = np.tile(np.arange(30), 2)
    data = labelled_rows(table_of(np.vstack([x, x + 2]), labels[lesions], patient_id=lesions, lesion="a"))
    scored = Engine(Plan(3), 0, average_posteriors).cross_validate(Arm("", "", ["x0"], StepwiseLda()), data)
    views = scored.row_scores.reshape(2, 30)
    posteriors = (1 / (1 + np.exp(-views))).mean(0)
    expected = np.log(posteriors / (1 - posteriors)) if average_posteriors else views.mean(0)
    assert scored.scores[0] == pytest.approx(expected)


def test_several_processes_give_the_same_scores(monkeypatch):
    monkeypatch.setattr(fitting, "_SERIAL_SECONDS", 0)
    engine, arm, data = headline("default", table_of(*binormal(np.random.default_rng(0), 40, 3, 0.9)))
    parallel = dataclasses.replace(engine, fitter=fitting.Fitter(2))
    # One thread, as in training: sums come out in another order with more.
    with threadpool_limits(1):
        assert (parallel.cross_validate(arm, data).scores == engine.cross_validate(arm, data).scores).all()
