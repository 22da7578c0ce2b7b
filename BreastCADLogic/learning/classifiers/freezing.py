"""Fitted estimators, ours and scikit-learn's, as steps that numpy alone can run."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectorMixin
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter

from ...scoring.steps import Affine, Select, Standardise, Step, linear
from .base import StepClassifier


def fit_and_freeze(
    estimator: BaseEstimator, x: np.ndarray, labels: np.ndarray, patients: np.ndarray
) -> tuple[list[Step], list[Any]]:
    """The steps and the stages of a fitted copy. A classifier that takes `groups` is given the patients."""
    estimator = clone(estimator)
    stages = estimator.steps if isinstance(estimator, Pipeline) else [("", estimator)]
    name, classifier = stages[-1]
    keyword = f"{name}__groups" if name else "groups"
    groups = {keyword: patients} if has_fit_parameter(classifier, "groups") else {}
    return freeze(estimator.fit(x, labels, **groups)), [stage for _, stage in stages]


def freeze(estimator: BaseEstimator) -> list[Step]:
    """The steps of a fitted estimator or pipeline. Those of a classifier end in its decision function."""
    match estimator:
        case Pipeline():
            return [step for _, stage in estimator.steps for step in freeze(stage)]
        case StepClassifier():
            return list(estimator.steps_)
        case SelectorMixin():
            return [Select(estimator.get_support(indices=True))]
        case StandardScaler(with_mean=True, with_std=True):
            return [Standardise(estimator.mean_, estimator.scale_)]
        case PCA(whiten=False):
            return [Affine(estimator.components_, -estimator.components_ @ estimator.mean_)]
        case LogisticRegression() | LinearDiscriminantAnalysis():
            return [linear(estimator.coef_[0], estimator.intercept_[0])]
    raise TypeError(f"{estimator!r} has no form in the model file.")
