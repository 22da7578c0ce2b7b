"""The classifiers and the filter that are built on scikit-learn, and its face for those that are not."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.validation import check_is_fitted, validate_data

from ...scoring.steps import Forest, RadialBasis, Standardise, Step, linear
from ..folds import inner_folds
from ..statistics.comparison import welch_p_values
from ..statistics.roc import empirical_auc
from .base import StepClassifier
from .blend import BlendLearner
from .penalised import penalty_path
from .stepwise import StepwiseLearner


class Blend(BlendLearner, StepClassifier):
    """The default classifier: ridge, lasso, kernel and tree models, weighted by their held-out loss.

    Parameters
    ----------
    folds : int
        The inner folds, split by patient, in which the members are tuned and weighted.
    trees : int
        How many trees are grown.

    Attributes
    ----------
    weights_
        Each member's share of the score, after fitting.
    """


class StepwiseLda(StepwiseLearner, StepClassifier):
    """Linear discriminant analysis with stepwise selection by Wilks' lambda.

    Parameters
    ----------
    f_enter, f_remove : float
        The best feature is added while its F reaches `f_enter`; any whose F falls below `f_remove` leaves.
    most_features : int
        The most that are selected. If none enters, the best one is kept.
    """


@dataclass(eq=False, repr=False)
class TunedLasso(StepClassifier):
    """L1-penalised logistic regression on standardised inputs.

    Parameters
    ----------
    costs
        The values of C to try; a smaller one keeps fewer features.
    folds
        The inner folds, split by patient, in which C is chosen.
    """

    costs: tuple[float, ...] = (0.01, 0.1, 1, 10, 100)
    folds: int = 5
    random_state: int = 0

    def _fit_steps(self, x: np.ndarray, labels: np.ndarray, patients: np.ndarray) -> list[Step]:
        folds = inner_folds(patients, labels, self.folds, np.random.default_rng(self.random_state))
        standardise, l1 = Standardise.of(x), 1 / np.array(self.costs)
        line, self.held_out_scores_ = penalty_path(standardise(x), labels, *folds, l1=l1, most_steps=500)
        return [standardise, line]


@dataclass(eq=False, repr=False)
class RandomForest(StepClassifier):
    """Breiman's forest: each tree has a bootstrap of the rows, and each split tries √p features.

    On small tables, scikit-learn's own forest spends most of its time on checks.
    """

    trees: int = 100
    depth: int = 3
    random_state: int = 0

    def _fit_steps(self, x: np.ndarray, labels: np.ndarray, patients: np.ndarray) -> list[Step]:
        rng = np.random.default_rng(self.random_state)
        draws = rng.multinomial(len(x), np.full(len(x), 1 / len(x)), self.trees)
        single, random_state = np.asfortranarray(x, np.float32), np.random.RandomState(rng.integers(2**31))
        # On labels of 0 and 1 squared error is half of Gini's impurity, and a regressor checks less.
        tree = partial(DecisionTreeRegressor, max_depth=self.depth, max_features="sqrt")
        with config_context(assume_finite=True, skip_parameter_validation=True):
            trees = [
                tree(random_state=random_state).fit(single, labels, weights, check_input=False)
                for weights in draws.astype(float)
            ]
        decreases = sum(tree.tree_.compute_feature_importances() for tree in trees)
        self.feature_importances_ = decreases / max(np.sum(decreases), 1e-300)
        return [freeze_trees(trees)]


def freeze_trees(estimators: Sequence[Any]) -> Forest:
    trees = [estimator.tree_ for estimator in estimators]
    sizes = np.array([tree.node_count for tree in trees])
    roots = sizes.cumsum() - sizes
    features, thresholds, values, left, right = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("feature", "threshold", "value", "children_left", "children_right")
    )
    leaves, nodes, starts = left < 0, np.arange(sizes.sum()), np.repeat(roots, sizes)
    return Forest(
        roots=roots,
        features=np.where(leaves, 0, features),
        values=np.where(leaves, values[:, 0, -1], thresholds),
        left=np.where(leaves, nodes, left + starts),
        right=np.where(leaves, nodes, right + starts),
        depth=int(max(tree.max_depth for tree in trees)),
    )


@dataclass(eq=False, repr=False)
class TunedSvm(StepClassifier):
    """scikit-learn's SVC on standardised inputs.

    Its decision function is the margin, which needs calibrating before it is read as log-odds.

    Parameters
    ----------
    costs, gammas
        The values of C and γ to try.
    folds
        The inner folds, split by patient. The pair with the best AUC in them is kept.
    """

    costs: tuple[float, ...] = (0.01, 0.1, 1, 10, 100)
    gammas: tuple[float, ...] = (1e-4, 1e-3, 1e-2, 0.1, 1)
    folds: int = 3
    random_state: int = 0

    def _fit_steps(self, x: np.ndarray, labels: np.ndarray, patients: np.ndarray) -> list[Step]:
        standardise = Standardise.of(x)
        z = standardise(x)
        folds = inner_folds(patients, labels, self.folds, np.random.default_rng(self.random_state))
        # Hinge loss breaks ties in AUC, which are common and would otherwise go to a machine that
        # ranks well but calls every lesion the larger class.
        merits = {setting: np.zeros(2) for setting in product(self.costs, self.gammas)}
        for gamma in self.gammas:
            kernel = RadialBasis(z, gamma)(z)
            for trained, scored in zip(*folds, strict=True):
                inner, outer = kernel[np.ix_(trained, trained)], kernel[np.ix_(scored, trained)]
                for cost in self.costs:
                    support, weights, offset = _machine(inner, labels[trained], cost)
                    margins = outer[:, support] @ weights + offset
                    hinge = np.maximum(0, 1 - (2 * labels[scored] - 1) * margins).mean()
                    merits[cost, gamma] += empirical_auc(margins, labels[scored]), -hinge
        self.cost_, self.gamma_ = max(merits, key=lambda setting: tuple(merits[setting].round(6)))
        support, weights, offset = _machine(RadialBasis(z, self.gamma_)(z), labels, self.cost_)
        return [standardise, RadialBasis(z[support], float(self.gamma_)), linear(weights, offset)]


def _machine(kernel: np.ndarray, labels: np.ndarray, cost: float) -> tuple[np.ndarray, np.ndarray, float]:
    with config_context(assume_finite=True, skip_parameter_validation=True):
        machine = SVC(C=cost, kernel="precomputed").fit(kernel, labels)
    return machine.support_, machine.dual_coef_[0], machine.intercept_[0]


@dataclass(eq=False, repr=False)
class SignificanceFilter(SelectorMixin, BaseEstimator):
    """Keeps features whose P-value is below `alpha`: at least the best, and at most `most_features`."""

    alpha: float = 0.05
    most_features: int | None = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, classes = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2)
        self.p_values_ = welch_p_values(x, classes != classes[0])
        self.nothing_entered_ = not (self.p_values_ < self.alpha).any()
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        count = max(1, int((self.p_values_ < self.alpha).sum()))
        support = np.zeros(len(self.p_values_), dtype=bool)
        support[np.argsort(self.p_values_, kind="stable")[:count][: self.most_features]] = True
        return support

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
