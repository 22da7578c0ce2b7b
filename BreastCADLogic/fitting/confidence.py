"""Profile-likelihood intervals: the parameters whose residual the data cannot tell from the best one."""

import numpy as np
from scipy.special import fdtri

CONFIDENCE = 0.95
CHI_SQUARED = 3.841
"""At that confidence, for one parameter."""
LEAST_NOISE = 0.01
"""As a share of the curve's RMS. A few points can fit closely by chance, which is no certainty."""


class UptakeConfidence:
    """For curves of contrast uptake, whose pre-contrast mean has been subtracted."""

    def __init__(self, times_s: np.ndarray, n_parameters: int) -> None:
        freedom = len(times_s) - n_parameters - int(times_s.min() <= 0)
        self._of_residual = fdtri(1, freedom, CONFIDENCE) / freedom
        self._of_energy = CHI_SQUARED * LEAST_NOISE**2 / np.count_nonzero(times_s > 0)

    def residual_limit(self, residual: np.ndarray, energy: np.ndarray) -> np.ndarray:
        """The largest residual within the interval, from the least one and the curve's sum of squares."""
        return residual + np.maximum(self._of_residual * residual, self._of_energy * energy)


def shows_no_uptake(residual: np.ndarray, energy: np.ndarray) -> np.ndarray:
    """Where the fit explains at most half of the curve. Such noise must not pass for very fast uptake."""
    return residual >= 0.5 * energy
