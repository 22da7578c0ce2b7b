"""Intervals from drawing patients, with all their lesions, with replacement."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import brentq

from ..folds import patient_strata
from .proportions import Z_95
from .roc import empirical_auc, sensitivities, weighted_auc

DRAWS = 2000
_DRAWS_AT_ONCE = 250


class PatientBootstrap:
    """One set of draws, so that all scores of these lesions are compared on the same ones.

    Patients are drawn within their class, so no draw lacks one. Scores are (repeats, lesions), and each
    figure is the mean over repeats.
    """

    def __init__(self, patients: np.ndarray, labels: np.ndarray, seed: int, draws: int = DRAWS) -> None:
        self.labels = labels
        self.patients = np.unique(patients, return_inverse=True)[1]
        strata = patient_strata(self.patients, labels)
        rng = np.random.default_rng(seed)
        self._counts = np.zeros((len(strata), draws), dtype=np.uint8)
        for stratum in np.unique(strata):
            members = np.flatnonzero(strata == stratum)
            for draw in range(draws):
                picks = rng.integers(len(members), size=len(members))
                self._counts[members, draw] = np.bincount(picks, minlength=len(members))

    def _weights(self) -> Iterator[np.ndarray]:
        for start in range(0, self._counts.shape[1], _DRAWS_AT_ONCE):
            yield self._counts[self.patients, start : start + _DRAWS_AT_ONCE].astype(float)

    def auc(self, scores: np.ndarray) -> float:
        return float(np.mean([empirical_auc(repeat, self.labels) for repeat in scores]))

    def auc_draws(self, scores: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [
                np.mean([weighted_auc(repeat, self.labels, weights) for repeat in scores], axis=0)
                for weights in self._weights()
            ]
        )

    def auc_interval(self, auc: float, draws: np.ndarray) -> list[float]:
        """The percentile interval, widened where needed to the score interval for these patients.

        Near an AUC of 1 few draws hold a wrongly ordered pair, so percentiles alone claim too much.
        """
        benign, cancers = (len(np.unique(self.patients[self.labels == label])) for label in (0, 1))
        low, high = percentile_interval(draws)
        return [min(low, _score_lower_limit(auc, benign, cancers)), high]

    def roc_band(self, scores: np.ndarray, false_positive_rates: np.ndarray) -> np.ndarray:
        """The curve's height at each rate, and its pointwise 95% limits: (3, rates)."""
        weights = np.column_stack([np.ones(len(self.labels)), next(self._weights())])
        heights = np.mean(
            [sensitivities(repeat, self.labels, false_positive_rates, weights) for repeat in scores], 0
        )
        return np.vstack([heights[0], np.quantile(heights[1:], [0.025, 0.975], axis=0)])


def percentile_interval(draws: np.ndarray) -> list[float]:
    return np.quantile(draws, [0.025, 0.975]).tolist()


def _score_lower_limit(auc: float, benign: int, cancers: int) -> float:
    """Newcombe's (2006) score limit, from Hanley and McNeil's variance made symmetric in the classes."""

    def excess(true: float) -> float:
        others = (benign + cancers) / 2 - 1
        variance = true * (1 - true) * (1 + others * ((1 - true) / (2 - true) + true / (1 + true)))
        return auc - true - Z_95 * np.sqrt(variance / (benign * cancers))

    return float(brentq(excess, 0, min(auc, 1 - 1e-9))) if auc > 0 else 0.0
