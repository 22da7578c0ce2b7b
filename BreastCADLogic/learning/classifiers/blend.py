"""The default classifier: four simple models on rank-normalised features, weighted by their held-out loss.

No one family wins on tables of 50 to 2,000 lesions. Ridge regression is best on small and dense ones, the
lasso on wide and sparse ones, the kernel where features interact, and trees where they act by thresholds.
"""

from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, ndtri

from ...scoring.odds import logistic, logit
from ...scoring.steps import Absolute, Branches, Interpolate, RadialBasis, Step, linear
from ..folds import inner_folds
from ..statistics.calibration import fit_calibration, log_losses
from .penalised import penalty_path
from .trees import grow_extra_trees

_LEVELS = np.array([0, 0.01, 0.04, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.96, 0.99, 1])
_RIDGE_PENALTIES = np.geomspace(1000, 0.3, 8)
_LASSO_PENALTIES = np.array([1.2, 0.8, 0.5, 0.3, 0.12])
"""Times the root of the row count, which is how the gradient of a useless feature grows."""
_BEND_SCALE = 1.2
_KERNEL_PENALTIES = np.geomspace(1, 0.01, 4)
_KERNEL_CENTRES = 100
_KERNEL_MOST_FEATURES = 200
"""In more dimensions a radial kernel adds nothing to ridge regression, and fills the model file."""
_EQUAL_WEIGHT_PULL = 0.4
_LEAST_WEIGHT = 0.02

Folds = tuple[np.ndarray, np.ndarray]
Member = tuple[list[list[Step]], np.ndarray]
"""Chains whose outputs add up to one model's score, and its held-out scores."""


@dataclass(eq=False, repr=False)
class BlendLearner:
    """`Blend` without scikit-learn, which is slow to import."""

    folds: int = 5
    trees: int = 90
    random_state: int = 0

    def _fit_steps(self, x: np.ndarray, labels: np.ndarray, patients: np.ndarray) -> list[Step]:
        rng = np.random.default_rng(self.random_state)
        folds = inner_folds(patients, labels, self.folds, rng)
        normalise = normal_scores(x)
        z = normalise(x)
        ridge, ridge_scores = penalty_path(z, labels, *folds, l2=_RIDGE_PENALTIES)
        members: dict[str, Member] = {
            "ridge": ([[ridge]], ridge_scores),
            "lasso": _bent_lasso(z, labels, folds),
            "trees": _trees(z, labels, patients, self.trees, rng),
        }
        if z.shape[1] <= _KERNEL_MOST_FEATURES:
            members["kernel"] = _kernel(z, labels, folds, rng)

        chains, scores = zip(*members.values(), strict=True)
        lines, prior = [fit_calibration(each, labels) for each in scores], logit(labels.mean())
        slopes, intercepts = np.array([(line.slope, line.intercept + prior) for line in lines]).T
        held_out = np.array(scores).T * slopes + intercepts
        weights = _mixing_weights(held_out, labels)
        self.weights_ = dict(zip(members, weights.tolist(), strict=True))
        self.held_out_scores_ = held_out @ weights
        factors = np.repeat(weights * slopes, list(map(len, chains)))
        used = list(compress((chain for own in chains for chain in own), factors))
        return [normalise, Branches(used), linear(factors[factors != 0], weights @ intercepts)]


def normal_scores(x: np.ndarray) -> Interpolate:
    """Maps each column's quantiles to a centred normal's. Skew, outliers and shifts then have little say."""
    knots = np.maximum.accumulate(np.quantile(x, _LEVELS, axis=0)).T
    tied = knots[:, :, None] == knots[:, None, :]
    values = tied @ ndtri(_LEVELS.clip(0.005, 0.995)) / tied.sum(2)
    values -= Interpolate(knots, values)(x).mean(0)[:, None]
    return Interpolate(knots, values * ~tied.all(2))


def _bent_lasso(z: np.ndarray, labels: np.ndarray, folds: Folds) -> Member:
    """Sparse logistic regression in which each feature's slope may change at its middle."""
    bends = _BEND_SCALE * np.abs(z)
    table = np.hstack([z, bends - bends.mean(0)])
    line, scores = penalty_path(table, labels, *folds, l1=np.sqrt(len(z)) * _LASSO_PENALTIES, l2=1.0)
    straight, bent = np.split(line.weights[0], 2)
    bend = linear(_BEND_SCALE * bent, -bends.mean(0) @ bent)
    return [[linear(straight, line.offsets[0])], [Absolute(), bend]], scores


def _kernel(z: np.ndarray, labels: np.ndarray, folds: Folds, rng: np.random.Generator) -> Member:
    """Kernel logistic regression by Nyström's approximation.

    The centres are random points. Training rows would serve no better, and a shared model would hold them.
    """
    centres = (rng.normal(size=(_KERNEL_CENTRES, z.shape[1])) * z.std(0)).round(2)
    kernel = RadialBasis(centres, 1 / max(2 * float(z.var(0).sum()), 1e-6))
    strengths, directions = np.linalg.eigh(kernel(centres))
    kept = strengths > 1e-4 * strengths[-1]
    whiten = directions[:, kept] / np.sqrt(strengths[kept])
    table = kernel(z) @ whiten
    line, scores = penalty_path(table - table.mean(0), labels, *folds, l2=_KERNEL_PENALTIES)
    weights = line.weights[0]
    return [[kernel, linear(whiten @ weights, line.offsets[0] - table.mean(0) @ weights)]], scores


def _trees(
    z: np.ndarray, labels: np.ndarray, patients: np.ndarray, count: int, rng: np.random.Generator
) -> Member:
    """Extremely randomised trees. Each leaves out a third of the patients, whom it can then score fairly.

    scikit-learn's forests leave out rows, so another view of the same lesion would vote for itself.
    """
    rounds = [inner_folds(patients, labels, 3, rng) for _ in range(-(-count // 3))]
    training, held_out = (np.vstack(masks) for masks in zip(*rounds, strict=True))
    forest = grow_extra_trees(z, labels, training, rng)
    return [[forest]], forest.log_odds((forest.votes(z) * held_out.T).sum(1) / held_out.sum(0))


def _mixing_weights(log_odds: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Shares of least log loss for (rows, members) scores, pulled towards equal where rows are few."""

    def loss(free: np.ndarray) -> tuple[float, np.ndarray]:
        log_weights = log_softmax(free)
        weights = np.exp(log_weights)
        mixed = log_odds @ weights
        slopes = (logistic(mixed) - labels) @ log_odds
        gradient = weights * (slopes - weights @ slopes) - _EQUAL_WEIGHT_PULL * (1 - len(weights) * weights)
        return log_losses(mixed, labels).sum() - _EQUAL_WEIGHT_PULL * log_weights.sum(), gradient

    weights = np.exp(log_softmax(minimize(loss, np.zeros(log_odds.shape[1]), jac=True, method="L-BFGS-B").x))
    weights[weights < _LEAST_WEIGHT] = 0
    return weights / weights.sum()
