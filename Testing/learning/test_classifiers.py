import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from BreastCADLogic.learning.classifiers import (
    Blend,
    RandomForest,
    SignificanceFilter,
    SmallNetwork,
    StepwiseLda,
    TunedLasso,
    TunedSvm,
)
from BreastCADLogic.learning.classifiers.estimators import freeze_trees
from BreastCADLogic.learning.classifiers.freezing import freeze
from BreastCADLogic.learning.classifiers.networks import Networks, random_networks, train_networks
from BreastCADLogic.learning.classifiers.penalised import penalty_path
from BreastCADLogic.learning.folds import deal_folds, inner_folds
from BreastCADLogic.scoring.odds import logistic, logit
from BreastCADLogic.scoring.steps import chain_scores
from Testing.learning.simulated import binormal, shaped, twin_noise

seeds = st.integers(0, 10_000)


@pytest.mark.parametrize(
    "estimator",
    [
        StepwiseLda(),
        RandomForest(trees=5),
        SignificanceFilter(),
        TunedLasso(costs=(1,), folds=2),
        TunedSvm(costs=(1,), gammas=(0.1,), folds=2),
        SmallNetwork(epochs=60, most_features=2),
        Blend(folds=2, trees=6),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_estimators_pass_scikit_learns_checks(estimator):
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30


def textbook_stepwise(x, labels):
    """Wilks' lambda from determinants. Returns the selection and how many removals it took."""
    within = x - np.array([x[labels == label].mean(0) for label in (0, 1)])[labels]
    scatters = within.T @ within, np.cov(x.T) * (len(x) - 1)

    def wilks(columns):
        return np.divide(*(np.linalg.det(scatter[np.ix_(columns, columns)]) for scatter in scatters))

    def f_to_enter(column, others):
        return (len(x) - 2 - len(others)) * ((wilks(others) if others else 1) / wilks([*others, column]) - 1)

    chosen, removals = [], 0
    while True:
        stay = {column: f_to_enter(column, [c for c in chosen if c != column]) for column in chosen}
        enter = {column: f_to_enter(column, chosen) for column in range(x.shape[1]) if column not in chosen}
        if len(chosen) > 1 and min(stay.values()) < 2.71:
            chosen.remove(min(stay, key=stay.get))
            removals += 1
        elif enter and (not chosen or max(enter.values()) >= 3.84):
            chosen.append(max(enter, key=enter.get))
        else:
            return sorted(chosen), removals


def tangled(seed):
    """The last column is a noisy sum of the useful ones: it enters first and has to leave later."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(70, 8))
    labels = (x[:, :3].sum(1) + rng.normal(size=70) > 0.3).astype(int)
    x[:, -1] = x[:, :3].sum(1) + x[:, -1]
    return x * rng.uniform(0.01, 100, 8) + rng.normal(size=8) * 50, labels


def test_stepwise_lda_of_many_training_sets_matches_the_textbook_and_scikit_learn():
    removals = 0
    for seed in range(12):
        x, labels = tangled(seed)
        held_out = [np.array([0]), np.array([5]), np.arange(10, 25), np.arange(0, 70, 3)]
        for rows, steps in zip(held_out, StepwiseLda().fit_without(x, labels, held_out), strict=True):
            rest, rest_labels = np.delete(x, rows, axis=0), np.delete(labels, rows)
            columns, removed = textbook_stepwise(rest, rest_labels)
            removals += removed
            assert steps[0].columns.tolist() == columns
            lda = LinearDiscriminantAnalysis(solver="lsqr").fit(rest[:, columns], rest_labels)
            # Its covariance divides by n, and ours by n − 2.
            prior, shrink = logit(rest_labels.mean()), (len(rest) - 2) / len(rest)
            assert chain_scores(steps, x) == pytest.approx(
                (lda.decision_function(x[:, columns]) - prior) * shrink + prior
            )
    assert removals > 0


def test_wilks_lambda_of_two_small_groups():
    lda = StepwiseLda().fit(np.arange(1.0, 7)[:, None], [0, 0, 0, 1, 1, 1])
    assert lda.wilks_lambda_ == pytest.approx(0.2286, abs=5e-5)
    assert not lda.nothing_entered_
    assert StepwiseLda(f_enter=13.6).fit(np.arange(1.0, 7)[:, None], [0, 0, 0, 1, 1, 1]).nothing_entered_
    assert not StepwiseLda(f_enter=13.4).fit(np.arange(1.0, 7)[:, None], [0, 0, 0, 1, 1, 1]).nothing_entered_


def test_stepwise_lda_skips_copies_and_constants_and_survives_separation():
    x, labels = binormal(np.random.default_rng(0), 40, 1, 0.95)
    lda = StepwiseLda(0, 0).fit(np.hstack([np.full((40, 1), 0.1), x, 3 * x + 1]), labels)
    assert lda.steps_[0].columns.tolist() == [1]
    separable = np.column_stack([labels, x])
    assert (StepwiseLda().fit(separable, labels).predict(separable) == labels).all()


@given(seeds)
def test_significance_filter_agrees_with_scipy(seed):
    x, labels = binormal(np.random.default_rng(seed), 30, 6, 0.7, prevalence=0.3)
    expected = stats.ttest_ind(x[labels == 0], x[labels == 1], equal_var=False).pvalue
    selector = SignificanceFilter().fit(x, labels)
    assert selector.p_values_ == pytest.approx(expected)
    assert (selector.get_support() == ((expected < 0.05) | (expected == expected.min()))).all()


@pytest.mark.parametrize(("l1", "l2"), [(0.0, 2.0), (4.0, 0.0)])
def test_penalised_logistic_regression_reaches_the_optimum(l1, l2):
    x, labels = shaped("linear", np.random.default_rng(0), 150)
    z = x - x.mean(0)
    folds = inner_folds(np.arange(150), labels, 3, np.random.default_rng(0))
    line, _ = penalty_path(z, labels, *folds, l1=np.array([l1]), l2=l2)
    weights, errors = line.weights[0], logistic(line(z)[:, 0]) - labels
    slopes = errors @ z + l2 * weights
    assert errors.sum() == pytest.approx(0, abs=0.05)
    assert slopes[weights != 0] == pytest.approx(-l1 * np.sign(weights[weights != 0]), abs=0.1)
    assert (np.abs(slopes[weights == 0]) <= l1 + 0.1).all()
    assert (weights == 0).any() == bool(l1)


def test_a_network_descends_the_squared_error_of_its_own_rows_and_inputs():
    rng = np.random.default_rng(0)
    x, labels = binormal(rng, 30, 3, 0.9)
    rows = rng.random((2, 30)) < 0.7
    networks = random_networks(np.array([[1, 1, 1], [1, 0, 1]], bool), np.array([3, 2]), rng)
    start = [networks.hidden_weights.astype(float), networks.output_weights.astype(float)]

    def loss(weights):
        answers = logistic(chain_scores(Networks(*weights).steps(1, 3), x))
        return ((answers - labels)[rows[1]] ** 2).mean()

    train_networks(networks, x, labels, rows, 1, 0)
    for layer, trained in enumerate([networks.hidden_weights, networks.output_weights]):
        for place in np.ndindex(trained.shape[1:]):
            nudged = [weights.copy() for weights in start]
            nudged[layer][1][place] += 1e-6
            slope = (loss(nudged) - loss(start)) / 1e-6 if start[layer][1][place] else 0
            assert trained[1][place] - start[layer][1][place] == pytest.approx(-0.1 * slope, abs=1e-6)


def test_network_selects_by_category_with_at_most_four_morphology_features():
    rng = np.random.default_rng(0)
    labels = np.arange(240) % 2
    x = rng.normal(size=(240, 10)) + np.outer(labels, [0.9] * 8 + [1.5, 0])
    network = SmallNetwork(categories=["shape"] * 4 + ["texture"] * 4 + ["kinetics"] * 2).fit(x, labels)
    columns = network.steps_[0].columns
    assert 3 <= (columns < 8).sum() <= 4
    assert 8 in columns
    assert 2 <= network.hidden_size_ <= len(columns)


def test_svm_scores_as_scikit_learns_with_the_tuned_settings():
    x, labels = shaped("non-linear", np.random.default_rng(0), 120)
    ours = TunedSvm().fit(x, labels)
    theirs = make_pipeline(StandardScaler(), SVC(C=ours.cost_, gamma=ours.gamma_)).fit(x, labels)
    assert ours.decision_function(x + 0.1) == pytest.approx(theirs.decision_function(x + 0.1), abs=0.01)


@pytest.mark.parametrize(
    "estimator",
    [
        LinearDiscriminantAnalysis(),
        make_pipeline(SignificanceFilter(), StandardScaler(), PCA(2), LogisticRegression()),
    ],
)
def test_frozen_estimators_give_scikit_learns_probabilities(estimator):
    x, labels = shaped("linear", np.random.default_rng(0), 400)
    expected = estimator.fit(x[:100], labels[:100]).predict_proba(x)[:, 1]
    assert logistic(chain_scores(freeze(estimator), x)) == pytest.approx(expected)


def test_frozen_trees_vote_as_scikit_learns_forest_does():
    x, labels = shaped("linear", np.random.default_rng(0), 400)
    forest = RandomForestClassifier(10, max_depth=3, random_state=0).fit(x[:100], labels[:100])
    assert freeze_trees(forest.estimators_).votes(x).mean(1) == pytest.approx(forest.predict_proba(x)[:, 1])


def test_forest_agrees_with_scikit_learns_up_to_its_random_draws():
    x, labels = shaped("few", np.random.default_rng(0), 400)
    ours = RandomForest(300).fit(x[:100], labels[:100])
    theirs, reseeded = (
        RandomForestClassifier(300, max_depth=3, random_state=seed).fit(x[:100], labels[:100])
        for seed in (0, 1)
    )
    gap, chance = (
        np.abs(each.predict_proba(x) - theirs.predict_proba(x)).mean() for each in (ours, reseeded)
    )
    assert gap < 1.5 * chance
    assert ours.feature_importances_ == pytest.approx(theirs.feature_importances_, abs=0.05)


def test_the_default_stores_no_training_row_as_a_kernel_centre():
    x, labels = shaped("non-linear", np.random.default_rng(0), 200)
    normalise, members, _ = Blend().fit(x, labels).steps_
    (centres,) = (chain[0].centres for chain in members.chains if chain[0].kind == "radial_basis")
    assert np.linalg.norm(centres[:, None] - normalise(x), axis=2).min() > 0.5


@pytest.mark.parametrize("shape", ["skewed", "outliers", "non-linear", "steps", "sparse wide"])
def test_default_beats_plain_logistic_regression_on_awkward_tables(shape):
    x, labels = shaped(shape, np.random.default_rng(0), 1300)
    aucs = [
        roc_auc_score(labels[300:], estimator.fit(x[:300], labels[:300]).decision_function(x[300:]))
        for estimator in (Blend(), make_pipeline(StandardScaler(), LogisticRegression()))
    ]
    assert aucs[0] > aucs[1] + 0.03


@pytest.mark.parametrize("estimator", [Blend(), TunedLasso(), SmallNetwork(select=False)])
def test_inner_folds_keep_a_patients_rows_together(estimator):
    table = twin_noise(np.random.default_rng(1), 40, 40, copies=5)
    x, labels, patients = table.features.to_numpy(), table.labels, table.rows["patient_id"]
    assert roc_auc_score(labels, estimator.fit(x, labels).held_out_scores_) > 0.95
    assert roc_auc_score(labels, estimator.fit(x, labels, groups=patients).held_out_scores_) < 0.75


@given(seeds, st.integers(2, 6))
def test_folds_keep_patients_whole_and_classes_even(seed, count):
    rng = np.random.default_rng(seed)
    patients = rng.integers(0, 40, 120)
    labels = (patients % 3 == 0).astype(int)
    folds = deal_folds(patients, labels, count, rng)
    assert len(set(zip(patients, folds, strict=True))) == len(set(patients))
    for label in (0, 1):
        sizes = [len(set(patients[(folds == fold) & (labels == label)])) for fold in range(count)]
        assert max(sizes) - min(sizes) <= 1
