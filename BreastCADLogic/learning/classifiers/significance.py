"""Feature filtering by Welch's t-test."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data


class SignificanceFilter(SelectorMixin, BaseEstimator):
    """Keeps features whose P-value is below `alpha`: at least the best, and at most `most_features`."""

    def __init__(self, alpha: float = 0.05, most_features: int | None = None) -> None:
        self.alpha = alpha
        self.most_features = most_features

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
