"""The stretched-exponential model of Bennett et al., Magn Reson Med 50:727 (2003)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ...fitting.newton import Bounds, Quadratic, box_status, curvature_of_one, in_blocks, refine
from ...fitting.voxels import along_frames, best_row, dot
from .decay import D_BOUNDS, DecayFit, DecayModel, explained, in_mm2_per_s, scale_to

ALPHA_BOUNDS = (0.1, 1.0)
_LOG_DDC = np.log(D_BOUNDS).tolist()
_BOX = Bounds((_LOG_DDC[0], ALPHA_BOUNDS[0]), (_LOG_DDC[1], ALPHA_BOUNDS[1]), reach=(1.0, 0.5))
_START_DDC = np.r_[0.012, 0.04, 0.1, 0.2, np.geomspace(0.32, 3.6, 12)]
_START_ALPHA = np.array([0.28, 0.55, 0.75, 0.93])


def stretched_signal(b_values: ArrayLike, ddc: ArrayLike, alpha: ArrayLike) -> np.ndarray:
    """S/S₀ = exp(−(b·DDC)^α), of shape (..., frames).

    Parameters
    ----------
    b_values : (frames,) array
        In s/mm².
    ddc, alpha : (...) arrays
        The distributed diffusion coefficient in mm²/s, and the exponent, which has no unit.
    """
    return np.exp(-((np.asarray(b_values, float) * along_frames(ddc)) ** along_frames(alpha)))


@dataclass(frozen=True, kw_only=True, eq=False)
class StretchedFit(DecayFit):
    ddc: np.ndarray
    """The distributed diffusion coefficient, mm²/s."""
    alpha: np.ndarray

    def _decay(self, b_values: ArrayLike) -> np.ndarray:
        return stretched_signal(b_values, self.ddc, self.alpha)


class StretchedModel(DecayModel[StretchedFit]):
    """Bounded least squares of S₀, `ddc` in mm²/s and `alpha`, from 0.1 to 1, on all b-values.

    Parameters
    ----------
    b_values : (frames,) array
        In s/mm². At least four different ones, reaching 1000.
    """

    _fit_type = StretchedFit

    def __init__(self, b_values: ArrayLike) -> None:
        super().__init__(b_values)
        ddc, alpha = (axis.ravel() for axis in np.meshgrid(_START_DDC, _START_ALPHA))
        self._starts = np.array([np.log(ddc), alpha], np.float32)
        shapes = stretched_signal(self._b, ddc, alpha)
        self._atoms = (shapes / np.linalg.norm(shapes, axis=1, keepdims=True)).astype(np.float32)
        self._unweighted = np.flatnonzero(self._b == 0)
        log_b = np.log(np.where(self._b > 0, self._b, 1))
        self._log_powers = log_b ** np.arange(3, dtype=np.float32)[:, np.newaxis]

    def _select(self) -> np.ndarray:
        return self._all_reaching("The stretched-exponential model", 4, 1000)

    def _solve(self, curves: np.ndarray, noise_floor: np.ndarray | None) -> dict[str, np.ndarray]:
        start = in_blocks(lambda block: self._starts.take(best_row(self._atoms @ block), axis=1), curves)
        parameters, unconverged = refine(self._linearise, start, _BOX, curves)
        s0, r_squared = in_blocks(self._finish, parameters, curves)
        return {
            "s0": s0,
            "ddc": in_mm2_per_s(np.exp(parameters[0])),
            "alpha": parameters[1].astype(float).clip(*ALPHA_BOUNDS),
            "r_squared": r_squared,
            "status": box_status(parameters, _BOX, unconverged),
        }

    def _shape(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The decay, and its exponent (b·DDC)^α."""
        log_ddc, alpha = parameters
        exponent = self._log_powers[:2].T @ np.array([alpha * log_ddc, alpha])
        np.exp(exponent, out=exponent)
        exponent[self._unweighted] = 0
        shape = np.negative(exponent)
        return np.exp(shape, out=shape), exponent

    def _linearise(self, parameters: np.ndarray, curves: np.ndarray) -> Quadratic:
        # The shape's derivatives are −slope·α in ln DDC, and −slope·(ln b + ln DDC) in α.
        log_ddc, alpha = parameters
        shape, slope = self._shape(parameters)
        s0, residuals, energy = scale_to(shape, curves)
        cost = dot(residuals, residuals)
        slope *= shape
        pull, log_pull = self._log_powers[:2] @ np.multiply(residuals, slope, out=residuals)
        with_shape = self._log_powers[:2] @ np.multiply(shape, slope, out=shape)
        h11, h12, h22 = curvature_of_one(energy, *with_shape, *self._log_powers @ np.square(slope, out=slope))
        mixed = h12 + log_ddc * h11
        s0_alpha = s0 * alpha
        return Quadratic(
            cost,
            -s0_alpha * pull,
            -s0 * (log_pull + log_ddc * pull),
            s0_alpha * s0_alpha * h11,
            s0_alpha * s0 * mixed,
            s0 * s0 * np.abs(h22 + log_ddc * (h12 + mixed)),
        )

    def _finish(self, parameters: np.ndarray, curves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        s0, residuals, _ = scale_to(self._shape(parameters)[0], curves)
        return s0, explained(residuals, curves)
