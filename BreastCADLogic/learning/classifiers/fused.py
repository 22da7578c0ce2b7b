"""Joins a classifier of our own features with ridge regression on the pretrained ones."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from ...scoring.odds import logit
from ...scoring.steps import Affine, Branches, Select, Step, linear
from ..folds import inner_folds
from ..statistics.calibration import fit_calibration

PENALTY = 0.7
"""For each column, beside a weight of 1 for each patient."""


@dataclass(eq=False)
class FusedLearner:
    """The mean of two log-odds. In one model, a thousand weak columns would drown a few strong ones."""

    own: Any
    """The learner for all other columns."""
    pretrained: Sequence[int]
    """The numbers of the pretrained columns."""
    random_state: int = 0

    def _fit_steps(self, x: np.ndarray, labels: np.ndarray, patients: np.ndarray) -> list[Step]:
        folds = inner_folds(patients, labels, 5, np.random.default_rng(self.random_state))
        ridge, scores = ridge_regression(x[:, self.pretrained], labels[:, None], patients, folds)
        line, prior = fit_calibration(scores[:, 0], labels), float(logit(labels.mean()))
        self.held_out_scores_: np.ndarray | None = line.log_ratio(scores[:, 0]) + prior
        steps: list[Step] = [
            Select(np.array(self.pretrained)),
            linear(line.slope * ridge.weights, line.log_ratio(ridge.offsets[0]) + prior),
        ]
        others = np.delete(np.arange(x.shape[1]), self.pretrained)
        if not others.size:
            return steps
        own = copy.copy(self.own)
        own_steps = own._fit_steps(x[:, others], labels, patients)
        held_out = getattr(own, "held_out_scores_", None)
        self.held_out_scores_ = None if held_out is None else (held_out + self.held_out_scores_) / 2
        # Branches do not nest, so the pretrained score travels as the last column beside each own step.
        fused, width = [Branches([[Select(others)], steps])], len(others)
        for step in own_steps:
            chains = step.chains if isinstance(step, Branches) else [[step]]
            own_chains: list[list[Step]] = [[Select(np.arange(width)), *each] for each in chains]
            fused.append(Branches([*own_chains, [Select(np.array([width]))]]))
            width = step.width(width)
        return [*fused, linear(np.full(2, 0.5), 0)]


def ridge_regression(
    x: np.ndarray, targets: np.ndarray, patients: np.ndarray, folds: tuple[np.ndarray, np.ndarray]
) -> tuple[Affine, np.ndarray]:
    """The fit to all (rows, targets) on standardised columns, and each row's held-out prediction."""
    spread = np.where(np.ptp(x, axis=0) > 0, x.std(0), np.inf)
    z = np.column_stack([(x - x.mean(0)) / spread, np.ones(len(x))]).astype(np.float32)
    weighted = z.T / np.bincount(patients)[patients].astype(np.float32)
    products, pulls = weighted @ z, weighted @ targets.astype(np.float32)
    products[np.diag_indices(x.shape[1])] += PENALTY * x.shape[1]
    held_out = np.empty(targets.shape)
    for seen, unseen in zip(*folds, strict=True):
        left_out = weighted[:, ~seen]
        factor = linalg.cho_factor(products - left_out @ z[~seen])
        # Less its own base rate, or pooling the folds would favour no signal.
        fit = linalg.cho_solve(factor, (pulls - left_out @ targets[~seen]).astype(np.float32))
        held_out[unseen] = z[unseen] @ fit + targets.mean(0) - targets[seen].mean(0)
    fit = linalg.cho_solve(linalg.cho_factor(products), pulls).astype(float)
    weights = fit[:-1].T / spread
    return Affine(weights, fit[-1] - weights @ x.mean(0)), held_out
