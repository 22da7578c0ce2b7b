"""The classifier of the shipped ultrasound models."""

import numpy as np
from sklearn.svm import SVC

from ..learning.classifiers.base import StepClassifier
from ..learning.classifiers.blend import normal_scores
from ..learning.steps import RadialBasis, Step, linear

COST = 0.3


class RankedSvm(StepClassifier):
    """A support vector machine with a wide radial kernel, on rank-normalised features.

    Some benign lesions look just like cancers, and some cancers look benign. The hinge loss lets them pull
    no harder than any other mistake.
    """

    def _fit_steps(self, x: np.ndarray, labels: np.ndarray, patients: np.ndarray) -> list[Step]:
        normalise = normal_scores(x)
        # Rounded, the support vectors take a third of the room in the model file.
        ranked, gamma = normalise(x).round(2), 1 / (2 * x.shape[1])
        machine = SVC(C=COST, gamma=gamma).fit(ranked, labels)
        kernel = RadialBasis(machine.support_vectors_, gamma)
        return [normalise, kernel, linear(machine.dual_coef_[0], machine.intercept_[0])]
