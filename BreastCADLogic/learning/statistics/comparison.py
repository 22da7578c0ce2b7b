"""Paired tests of two classifiers on the same lesions."""

from collections.abc import Sequence

import numpy as np
from scipy.special import bdtr, ndtr

from .roc import placements


def delong_variance(paired_placements: np.ndarray, labels: np.ndarray) -> float:
    """The variance of an AUC, or of a difference of two, from its placement values."""
    classes = (paired_placements[labels == label] for label in (0, 1))
    return float(sum(values.var(ddof=1) / len(values) for values in classes))


def delong_p(first: np.ndarray, second: np.ndarray, labels: np.ndarray) -> float:
    """DeLong's two-sided test of equal AUCs, for independent lesions. Scores are (repeats, lesions)."""
    first, second = (np.mean([placements(repeat, labels) for repeat in each], 0) for each in (first, second))
    difference = abs((first - second)[labels == 1].mean())
    error = np.sqrt(delong_variance(first - second, labels))
    return float(2 * ndtr(-difference / max(error, 1e-12))) if difference > 1e-12 else 1.0


def bootstrap_p(differences: np.ndarray) -> float:
    """Two-sided, from the share of draws on the lesser side of zero."""
    lesser = min((differences <= 0).sum(), (differences >= 0).sum())
    return float(min(1.0, 2 * (lesser + 1) / (len(differences) + 1)))


def mcnemar_p(first_right: np.ndarray, second_right: np.ndarray) -> float:
    """The exact binomial test on the lesions that only one of the two got right."""
    discordant = int((first_right & ~second_right).sum()), int((~first_right & second_right).sum())
    return float(min(1.0, 2 * bdtr(min(discordant), sum(discordant), 0.5)))


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()
