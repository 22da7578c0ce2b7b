import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, strategies as st
from scipy import optimize, stats
from sklearn.calibration import _sigmoid_calibration
from sklearn.metrics import brier_score_loss, roc_auc_score, roc_curve
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from BreastCADLogic.learning.statistics.auc import compare_aucs, estimate_auc
from BreastCADLogic.learning.statistics.binormal import Binormal, fit_binormal
from BreastCADLogic.learning.statistics.calibration import (
    calibration_metrics,
    fit_calibration,
    mean_interval,
    net_benefit,
)
from BreastCADLogic.learning.statistics.comparison import holm, icc_2_1, mcnemar_p
from BreastCADLogic.learning.statistics.roc import (
    empirical_auc,
    operating_thresholds,
    patient_draws,
    sensitivities,
)
from BreastCADLogic.scoring.odds import at_prevalence, logistic, logit
from BreastCADLogic.scoring.proportions import Z_95, proportion_interval, wilson_interval
from Testing.learning.simulated import binormal

seeds = st.integers(0, 10_000)

# The five-point CT ratings of Hanley and McNeil (1982), normal then abnormal.
RATING_COUNTS = np.array([[33, 6, 6, 11, 2], [3, 2, 2, 11, 33]])
RATINGS = np.concatenate([np.repeat(np.arange(5.0), counts) for counts in RATING_COUNTS])
TRUTH = np.repeat([0, 1], RATING_COUNTS.sum(1))


def scores_of(seed, rows=60, auc=0.8):
    x, labels = binormal(np.random.default_rng(seed), rows, 2, auc)
    return x[:, 0], labels, x[:, 0] + x[:, 1]


def standard_error(estimate):
    """On the AUC's own scale, from its interval on the logit scale."""
    return np.diff(logit(np.array(estimate.interval)))[0] / (2 * Z_95) * estimate.auc * (1 - estimate.auc)


@given(seeds)
def test_auc_with_ties_agrees_with_scikit_learn(seed):
    scores, labels, _ = scores_of(seed)
    expected = roc_auc_score(labels, scores.round())
    assert empirical_auc(scores.round(), labels) == pytest.approx(expected)
    assert estimate_auc(scores.round(), labels, np.arange(60)).auc == pytest.approx(expected)


def test_published_ratings_give_their_area_and_standard_error():
    estimate = estimate_auc(RATINGS, TRUTH, np.arange(len(TRUTH)))
    assert estimate.auc == pytest.approx(0.893, abs=5e-4)
    assert standard_error(estimate) == pytest.approx(0.0307, abs=5e-5)
    assert fit_binormal(RATINGS, TRUTH).az == pytest.approx(0.911, abs=5e-4)


def test_binormal_fit_agrees_with_a_direct_search_of_the_likelihood():
    def deviance(values):
        cuts = np.array([-np.inf, *values[2:], np.inf])
        shares = np.diff(stats.norm.cdf([cuts, values[1] * cuts - values[0]]))
        return -(RATING_COUNTS * np.log(shares.clip(1e-12))).sum()

    expected = optimize.minimize(deviance, [1, 1, 0, 0.5, 1, 2], method="BFGS").x
    fit = fit_binormal(RATINGS, TRUTH)
    assert (fit.a, fit.b) == pytest.approx(expected[:2], abs=1e-3)


def test_binormal_fit_recovers_its_parameters_whatever_the_scale():
    rng = np.random.default_rng(0)
    labels = np.arange(6000) % 2
    scores = np.where(labels, (rng.normal(size=6000) + 1.5) / 0.6, rng.normal(size=6000))
    fit = fit_binormal(scores, labels)
    assert (fit.a, fit.b) == pytest.approx((1.5, 0.6), abs=0.06)
    assert fit_binormal(np.exp(scores), labels) == fit
    assert Binormal(1.5, 1).az == pytest.approx(0.8556, abs=5e-5)


@pytest.mark.parametrize("scores", [np.arange(10.0), np.zeros(10)])
def test_no_binormal_curve_is_fitted_to_separated_or_equal_scores(scores):
    assert fit_binormal(scores, np.repeat([0, 1], 5)) is None


@given(seeds)
def test_delong_agrees_with_the_papers_pairwise_formula(seed):
    first, labels, second = scores_of(seed)
    second = second.round()
    kernels = np.array([np.sign(s[labels == 1][:, None] - s[labels == 0]) / 2 + 0.5 for s in (first, second)])
    covariance = np.cov(kernels.mean(2)) / 30 + np.cov(kernels.mean(1)) / 30
    contrast = np.array([1, -1])
    z = contrast @ kernels.mean((1, 2)) / np.sqrt(contrast @ covariance @ contrast)
    compared = compare_aucs(first, second, labels, np.arange(60))
    assert compared.p == pytest.approx(2 * stats.norm.sf(abs(z)))
    assert (compared.p < 0.05) == (np.prod(compared.interval) > 0)


def test_clustered_variance_matches_a_jackknife_of_patients_and_ignores_copies():
    rng = np.random.default_rng(0)
    patients = rng.integers(150, size=500)
    labels = (rng.random(150)[patients] + 0.3 * rng.normal(size=500) > 0.5).astype(int)
    scores = labels + rng.normal(size=150)[patients] + 0.3 * rng.normal(size=500)
    without = [roc_auc_score(labels[patients != one], scores[patients != one]) for one in set(patients)]
    error = standard_error(estimate_auc(scores, labels, patients))
    assert error == pytest.approx(np.sqrt((len(without) - 1) * np.var(without)), rel=0.02)
    assert error > 1.3 * standard_error(estimate_auc(scores, labels, np.arange(500)))
    copied = estimate_auc(*(values.repeat(4) for values in (scores, labels, patients)))
    assert standard_error(copied) == pytest.approx(error)


def test_a_perfect_auc_on_few_patients_is_not_called_certain():
    low, high = estimate_auc(np.arange(20.0), np.repeat([0, 1], 10), np.arange(20)).interval
    assert 0.75 < low < 0.9
    assert high == 1


def test_weighted_roc_curves_agree_with_scikit_learn_and_draws_keep_patients_whole():
    scores, labels, _ = (values.repeat(2) for values in scores_of(2, rows=200))
    rates, draws = np.array([0.055, 0.205, 0.505]), patient_draws(np.arange(400) // 2, labels, 3, 0)
    assert (draws[::2] == draws[1::2]).all()
    assert (labels @ draws == 200).all()
    for heights, weights in zip(sensitivities(scores, labels, rates, draws), draws.T, strict=True):
        assert heights == pytest.approx(
            np.interp(rates, *roc_curve(labels, scores, sample_weight=weights)[:2])
        )


def test_intervals_of_shares_and_means_use_statsmodels_clustered_variance():
    rng = np.random.default_rng(0)
    patients = rng.integers(35, size=277)
    hits = rng.random(277) < rng.beta(0.5, 0.5, 35)[patients]
    fit = sm.OLS(hits * 1.0, np.ones(277)).fit
    clustered = fit(cov_type="cluster", cov_kwds={"groups": patients}, use_t=True)
    assert mean_interval(hits * 1.0, patients) == pytest.approx(clustered.conf_int()[0])
    effective = 277 * (fit().bse[0] / clustered.bse[0]) ** 2
    effective *= (stats.t.ppf(0.975, 276) / stats.t.ppf(0.975, 34)) ** 2
    assert effective < 100
    expected = proportion_confint(hits.mean() * effective, effective, method="wilson")
    assert proportion_interval(hits, patients) == pytest.approx(expected, abs=1e-5)
    assert proportion_interval(hits, np.arange(277)) == pytest.approx(wilson_interval(hits.sum(), 277))
    assert proportion_interval(np.zeros(40), np.arange(40) // 4)[1] > wilson_interval(0, 10)[1]


def test_net_benefit_gives_the_worked_value_of_vickers_and_elkin():
    # 902 men, at a threshold of 10%: 65 true and 225 false positives.
    biopsied, labels = np.arange(902) < 290, np.repeat([1, 0, 1, 0], [65, 225, 22, 590])
    assert net_benefit(biopsied, labels, np.array([0.1])) == pytest.approx([0.0443], abs=5e-5)


@given(seeds)
def test_thresholds_reach_their_aims_on_the_scores_that_set_them(seed):
    scores, labels, _ = scores_of(seed, rows=90)
    calls = {name: scores >= cut for name, cut in operating_thresholds(scores, labels).items()}
    assert calls["sensitivity_95"][labels == 1].sum() == np.ceil(0.95 * 45)
    assert calls["sensitivity_90"][labels == 1].sum() == np.ceil(0.90 * 45)
    assert calls["specificity_90"][labels == 0].sum() == np.floor(0.10 * 45)
    false, true, _ = roc_curve(labels, scores)
    youden = calls["youden"][labels == 1].mean() - calls["youden"][labels == 0].mean()
    assert youden == pytest.approx((true - false).max())


def test_holm_agrees_with_statsmodels():
    p_values = np.random.default_rng(0).random(20).round(1) ** 4
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


@given(st.integers(0, 30), st.integers(0, 30))
def test_mcnemar_and_wilson_agree_with_statsmodels(first_only, second_only):
    first = np.repeat([True, False, True], [first_only, second_only, 5])
    second = np.repeat([False, True, True], [first_only, second_only, 5])
    assert mcnemar_p(first, second, np.arange(len(first))) == pytest.approx(
        mcnemar([[5, first_only], [second_only, 0]]).pvalue
    )
    count = first_only + second_only + 1
    expected = proportion_confint(first_only, count, method="wilson")
    assert wilson_interval(first_only, count) == pytest.approx(expected, abs=1e-12)


def test_worked_values():
    assert holm([0.01, 0.03, 0.04]) == pytest.approx([0.03, 0.06, 0.06])
    assert at_prevalence(0.8, 0.5, 0.1) == pytest.approx(0.3077, abs=5e-5)
    shrout_and_fleiss = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    assert icc_2_1(np.array(shrout_and_fleiss)) == pytest.approx(0.29, abs=0.005)


def test_calibration_agrees_with_scikit_learn():
    scores, labels = (values[:150] for values in scores_of(3, rows=200)[:2])
    slope, intercept = _sigmoid_calibration(scores, labels)
    ours = fit_calibration(scores, labels).log_ratio(scores) + logit(labels.mean())
    assert ours == pytest.approx(-(slope * scores + intercept), abs=0.005)


def test_calibration_intercept_and_slope_agree_with_statsmodels():
    scores, labels, _ = (values.repeat(2)[:300] for values in scores_of(3, rows=200))
    patients = np.arange(300) // 3
    ours = calibration_metrics(logistic(scores), labels, patients)
    designs = {"intercept": (np.ones(300), scores), "slope": (sm.add_constant(scores, prepend=False), None)}
    for name, (design, offset) in designs.items():
        model = sm.GLM(labels, design, sm.families.Binomial(), offset=offset)
        theirs = model.fit(cov_type="cluster", cov_kwds={"groups": patients}, use_t=True)
        assert ours[name] == pytest.approx(theirs.params[0])
        assert ours[f"{name}_ci"] == pytest.approx(theirs.conf_int()[0], abs=1e-3)
    assert ours["brier"] == pytest.approx(brier_score_loss(labels, logistic(scores)))
    assert sum(part["lesions"] for part in ours["bins"]) == 300


def test_calibration_never_reverses_a_score():
    scores, labels, _ = scores_of(4)
    assert 0 < fit_calibration(-scores, labels).slope < 0.01
