"""The default classifier."""

import numpy as np
from scipy.special import ndtri

from ..folds import inner_folds
from ..steps import Interpolate, Step
from .base import StepClassifier
from .penalised import penalty_path


class Blend(StepClassifier):
    def __init__(self, folds: int = 5, random_state: int = 0) -> None:
        self.folds = folds
        self.random_state = random_state

    def _fit_steps(self, x: np.ndarray, labels: np.ndarray, patients: np.ndarray) -> list[Step]:
        folds = inner_folds(patients, labels, self.folds, np.random.default_rng(self.random_state))
        normalise = normal_scores(x)
        l2 = np.geomspace(3000, 0.3, 9)
        line, self.held_out_scores_ = penalty_path(normalise(x), labels, *folds, 0 * l2, l2).best()
        return [normalise, line]


def normal_scores(x: np.ndarray) -> Interpolate:
    levels = np.array([0.01, 0.04, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.96, 0.99])
    knots = np.quantile(x, levels, axis=0).T
    tied = knots[:, :, None] == knots[:, None, :]
    values = tied @ ndtri(levels) / tied.sum(2)
    z = Interpolate(knots, values)(x)
    return Interpolate(knots, values - z.mean(0)[:, None])
