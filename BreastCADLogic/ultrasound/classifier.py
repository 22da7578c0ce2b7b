"""The classifier of the shipped ultrasound models."""

import numpy as np
from sklearn.svm import SVC

from ..learning.classifiers.base import StepClassifier
from ..learning.classifiers.blend import normal_scores
from ..learning.steps import Branches, RadialBasis, Step, linear

COST = 0.3
LINEAR_SHARE = 0.2
"""The linear kernel's weight, the radial one's being 1."""


class RankedSvm(StepClassifier):
    """A support vector machine on rank-normalised features, with the sum of a radial and a linear kernel.

    Some benign lesions look just like cancers, and some cancers look benign; the hinge loss lets them pull
    no harder than any other mistake. The radial kernel finds interactions, and the linear one keeps a lesion
    that is more extreme than any in training from drifting back to an average score.
    """

    def _fit_steps(self, x: np.ndarray, labels: np.ndarray, patients: np.ndarray) -> list[Step]:
        normalise = normal_scores(x)
        gamma, scale = 1 / (2 * x.shape[1]), LINEAR_SHARE / x.shape[1]
        # Rounded, the support vectors take a third of the room in the model file.
        ranked = normalise(x).round(2)
        kernel = RadialBasis(ranked, gamma)(ranked) + scale * ranked @ ranked.T
        machine = SVC(C=COST, kernel="precomputed").fit(kernel, labels)
        support, weights = ranked[machine.support_], machine.dual_coef_[0]
        parts = Branches(
            [[RadialBasis(support, gamma), linear(weights, 0)], [linear(scale * weights @ support, 0)]]
        )
        return [normalise, parts, linear(np.ones(2), machine.intercept_[0])]
