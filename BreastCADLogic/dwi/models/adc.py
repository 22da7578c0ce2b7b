"""The mono-exponential model, fitted as a straight line through the logarithm of the signal."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ...fitting.newton import in_blocks
from ...fitting.voxels import Status, along_frames
from .decay import B_TOLERANCE, B_UNIT, DecayFit, DecayModel, explained

ALWAYS_KEPT_B = 1000.0
NOMINAL_ZERO = 5.0
"""Imaging gradients add a little weighting, which some scanners report for b = 0."""


def adc_signal(b_values: ArrayLike, adc: ArrayLike) -> np.ndarray:
    """S/S₀ = exp(−b·ADC), of shape (..., frames).

    Parameters
    ----------
    b_values : (frames,) array
        In s/mm².
    adc : (...) array
        In mm²/s.
    """
    return np.exp(-np.asarray(b_values, float) * along_frames(adc))


@dataclass(frozen=True, kw_only=True, eq=False)
class AdcFit(DecayFit):
    adc: np.ndarray
    """mm²/s. It has no bounds, so noise can make it negative."""

    def _decay(self, b_values: ArrayLike) -> np.ndarray:
        return adc_signal(b_values, self.adc)


class AdcModel(DecayModel[AdcFit]):
    """A straight line through the log signal. Its fit has `adc` in mm²/s.

    Signals of 0 or less are left out, and so are those in the noise beyond b = 1000 and the second b-value.

    Parameters
    ----------
    b_values : (frames,) array
        In s/mm².
    pair
        Two b-values to fit alone; by default all are fitted.
    """

    _fit_type = AdcFit

    def __init__(self, b_values: ArrayLike, pair: tuple[float, float] | None = None) -> None:
        self.pair = pair
        super().__init__(b_values)

    def _select(self) -> np.ndarray:
        used = np.full(len(self.b_values), self.pair is None)
        for wanted in self.pair or ():
            distance = np.abs(self.b_values - wanted)
            present = distance.min() <= max(B_TOLERANCE * wanted, NOMINAL_ZERO)
            self._require(present, "This ADC", " and ".join(f"b = {b:g}" for b in self.pair or ()))
            used |= distance == distance.min()
        self._require(len(set(self.b_values[used])) >= 2, "ADC", "two different b-values")
        return used

    def _solve(self, curves: np.ndarray, noise_floor: np.ndarray | None) -> dict[str, np.ndarray]:
        if noise_floor is not None:
            always_kept = max(ALWAYS_KEPT_B * (1 + B_TOLERANCE) / B_UNIT, np.unique(self._b)[1])
            curves[(curves < noise_floor) & (self._b[:, np.newaxis] > always_kept)] = 0
        s0, adc, r_squared, points = in_blocks(self._line, curves)
        status = np.where(points < 2, Status.TOO_FEW_POINTS, Status.FITTED)
        return {"s0": s0, "adc": adc.astype(float) / B_UNIT, "r_squared": r_squared, "status": status}

    def _line(self, curves: np.ndarray) -> tuple[np.ndarray, ...]:
        kept = (curves > 0).astype(np.float32)
        curves = curves * kept
        log_s0, adc = self._log_line(curves + (1 - kept), kept)
        residuals = curves - np.exp((log_s0 - self._b[:, np.newaxis] * adc) * kept) * kept
        return np.exp(log_s0), adc, explained(residuals, curves, kept), self._distinct_b_values(kept)
