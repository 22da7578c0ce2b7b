"""What our classifiers share: each fits straight to the steps that the model file stores."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ...scoring.odds import logistic
from ...scoring.steps import Step, chain_scores
from ..validation.fitting import column_medians


class StepClassifier(ClassifierMixin, BaseEstimator):
    """A two-class estimator whose decision function is the log-odds of the second class.

    Where a value is missing, the median of the training rows stands in.
    One that runs inner folds may keep their scores of the training rows in `held_out_scores_`.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """`groups` names each row's patient, whom inner folds keep together."""
        x, classes = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
        check_classification_targets(classes)
        self.classes_, labels = np.unique(classes, return_inverse=True)
        if len(self.classes_) != 2:
            raise ValueError(
                f"Only binary classification is supported. Found {len(self.classes_)} class(es)."
            )
        patients = np.arange(len(x)) if groups is None else np.unique(groups, return_inverse=True)[1]
        self.medians_ = column_medians(x)
        self.steps_ = self._fit_steps(np.where(np.isnan(x), self.medians_, x), labels, patients)
        return self

    def _fit_steps(self, x: np.ndarray, labels: np.ndarray, patients: np.ndarray) -> list[Step]:
        raise NotImplementedError

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        x = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False)
        return chain_scores(self.steps_, np.where(np.isnan(x), self.medians_, x))

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        return logistic(np.outer(self.decision_function(X), [-1, 1]))

    def predict(self, X: ArrayLike) -> np.ndarray:
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        return tags
