"""What an interval must add when the judged lesions also trained the classifier, as in cross-validation.

Each patient then moves the AUC twice: by her own score, and by her pull on the others' scores. Drawing
patients with their scores fixed sees the first alone. The second is as large as the part of the first that
comes from noise in the fitted weights: all of it where there is no signal, and little where there is much.
"""

import numpy as np
from scipy.special import ndtri


def widened(
    auc: float, interval: list[float], noise: float, features: int, benign: int, cancers: int
) -> list[float]:
    """A cross-validated AUC's interval, from one that holds the scores fixed.

    `noise` is the plan's `training_noise`, and the counts are of patients.
    """
    if not noise:
        return interval
    low, high = interval
    # The squared length of a linear discriminant, in its own standard errors, at the weakest likely signal.
    signal = 2 * ndtri(max(low, 0.5)) ** 2 * benign * cancers / (benign + cancers)
    factor = float(np.sqrt(1 + noise * features / (features + signal)))
    # Folds can turn noise into an AUC far below one half, but on new patients it would give one half.
    return [max(0.0, auc - factor * (auc - low)), float(np.clip(auc + factor * (high - auc), 0.5, 1))]
