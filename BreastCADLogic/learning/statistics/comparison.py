"""Tests of decisions and of single features, the correction for many tests, and readers' agreement."""

from collections.abc import Sequence

import numpy as np
from scipy.special import bdtr, stdtr


def mcnemar_p(first_right: np.ndarray, second_right: np.ndarray, patients: np.ndarray) -> float:
    """McNemar's exact test. A patient counts once, for whichever got more of her lesions right."""
    lead = np.bincount(patients, first_right.astype(int) - second_right)
    discordant = int((lead > 0).sum()), int((lead < 0).sum())
    return float(min(1.0, 2 * bdtr(min(discordant), sum(discordant), 0.5)))


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()


def welch_p_values(x: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Two-sided, by column; 1 for a constant one. SciPy's test warns on those, and is ten times slower."""
    classes = [x[labels == label] for label in (0, 1)]
    if min(map(len, classes)) < 2:
        return np.ones(x.shape[1])
    errors = [rows.var(0, ddof=1) / len(rows) for rows in classes]
    error = np.maximum(errors[0] + errors[1], 1e-300)
    shares = sum((part / error) ** 2 / (len(rows) - 1) for part, rows in zip(errors, classes, strict=True))
    t = np.abs(classes[1].mean(0) - classes[0].mean(0)) / np.sqrt(error)
    return np.where(np.ptp(x, axis=0) > 0, 2 * stdtr(1 / np.maximum(shares, 1 / len(x)), -t), 1.0)


def icc_2_1(ratings: np.ndarray) -> float:
    """Shrout and Fleiss's ICC(2,1) of a (lesions, readers) table's full rows; NaN if they tell nothing."""
    ratings = ratings[~np.isnan(ratings).any(1)]
    if len(ratings) < 3:
        return np.nan
    lesions, readers = ratings.shape
    by_lesion, by_reader = ratings.mean(1, keepdims=True), ratings.mean(0)
    between_lesions, between_readers = readers * by_lesion.var(ddof=1), lesions * by_reader.var(ddof=1)
    error = ((ratings - by_lesion - by_reader + ratings.mean()) ** 2).sum() / ((lesions - 1) * (readers - 1))
    total = between_lesions + (readers - 1) * error + readers * (between_readers - error) / lesions
    return float((between_lesions - error) / total) if np.ptp(ratings) and total else np.nan
