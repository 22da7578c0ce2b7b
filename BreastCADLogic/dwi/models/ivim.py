"""The intravoxel incoherent motion model of Le Bihan et al., Radiology 168:497 (1988)."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from ...fitting.newton import (
    Bounds,
    Quadratic,
    box_status,
    curvature_of_two,
    in_blocks,
    minimise_in_box,
    refine,
)
from ...fitting.voxels import Status, along_frames, best_row, dot
from .adc import adc_signal
from .decay import B_TOLERANCE, D_BOUNDS, LEAST_SIGNAL, DecayFit, DecayModel, explained, in_mm2_per_s

D_STAR_BOUNDS = (5.0, 200.0)
PERFUSION_B_LIMIT = 200.0
HIGHEST_B = 1000.0
LEAST_FRACTION = 0.01
"""Below this f there is too little perfusion signal for D* to mean anything."""
_LOG_D_STAR = np.log(D_STAR_BOUNDS).tolist()
_BOX = Bounds((D_BOUNDS[0], _LOG_D_STAR[0]), (D_BOUNDS[1], _LOG_D_STAR[1]), reach=(1.0, 1.0))
_START_LOG_D_STAR = np.linspace(_BOX.low[1], _BOX.high[1], 16, dtype=np.float32)
_MAX_AMPLITUDE = 1e4
_MAX_EXPONENT = 20.0
"""A decay past this is nothing, and its square would leave the normal range of float32, which is slow."""


def ivim_signal(b_values: ArrayLike, d: ArrayLike, d_star: ArrayLike, f: ArrayLike) -> np.ndarray:
    """S/S₀ = (1 − f)·exp(−b·D) + f·exp(−b·D*), of shape (..., frames).

    Parameters
    ----------
    b_values : (frames,) array
        In s/mm².
    d, d_star, f : (...) arrays
        D and D* in mm²/s, and the perfusion fraction from 0 to 1.
    """
    f = along_frames(f)
    return (1 - f) * adc_signal(b_values, d) + f * adc_signal(b_values, d_star)


@dataclass(frozen=True, kw_only=True, eq=False)
class IvimFit(DecayFit):
    d: np.ndarray
    """mm²/s."""
    d_star: np.ndarray
    """mm²/s; NaN where f < 0.01."""
    f: np.ndarray
    raw_d_star: np.ndarray = field(repr=False)
    """D* as fitted, however small f is. `predict` uses it."""

    def _decay(self, b_values: ArrayLike) -> np.ndarray:
        return ivim_signal(b_values, self.d, self.raw_d_star, self.f)


class IvimModel(DecayModel[IvimFit]):
    """Bounded least squares of S₀, `d` and `d_star` in mm²/s, and `f` together, on the b-values up to 1000.

    Parameters
    ----------
    b_values : (frames,) array
        In s/mm². At least three lie below 200, and two from there to 1000.
    """

    _fit_type = IvimFit

    def __init__(self, b_values: ArrayLike) -> None:
        super().__init__(b_values)
        self._tissue = (self.b_values[self.used, np.newaxis] >= PERFUSION_B_LIMIT).astype(np.float32)
        self._fast_atoms = np.ascontiguousarray(self._shapes(np.array([_START_LOG_D_STAR] * 2))[1].T)
        self._fast_energy = np.square(self._fast_atoms).sum(axis=1, keepdims=True)

    def _select(self) -> np.ndarray:
        used = self.b_values <= HIGHEST_B * (1 + B_TOLERANCE)
        low = np.unique(self.b_values[used]) < PERFUSION_B_LIMIT
        need = f"three b-values below {PERFUSION_B_LIMIT:g} and two from there to {HIGHEST_B:g}"
        self._require(low.sum() >= 3 and (~low).sum() >= 2, "IVIM", need)
        return used

    def _solve(self, curves: np.ndarray, noise_floor: np.ndarray | None) -> dict[str, np.ndarray]:
        parameters, unconverged = refine(self._linearise, in_blocks(self._start, curves), _BOX, curves)
        s0, f, r_squared = in_blocks(self._finish, parameters, curves)
        status = box_status(parameters, _BOX, unconverged)
        status[(f <= 0) | (f >= 1)] = Status.AT_BOUND
        d_star = in_mm2_per_s(np.exp(parameters[1]), D_STAR_BOUNDS)
        return {
            "s0": s0,
            "d": in_mm2_per_s(parameters[0]),
            "d_star": np.where(f.astype(float) < LEAST_FRACTION, np.nan, d_star),
            "raw_d_star": d_star,
            "f": f,
            "r_squared": r_squared,
            "status": status,
        }

    def _start(self, curves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Search all of D*, where the local minima lie, with the model linearised around a rough D."""
        positive = curves.clip(LEAST_SIGNAL, 1)
        d = self._log_line(positive, positive * positive * self._tissue)[1].clip(_BOX.low[0], _BOX.high[0])
        slow = np.exp(self._b[:, np.newaxis] * -d)
        m0, m1, m2 = self._powers[:3] @ (slow * slow)
        mean_b = m1 / m0
        slow_norm, tilt_norm = np.sqrt(m0), np.sqrt(m2 - m1 * mean_b)
        tilt = (self._b[:, np.newaxis] - mean_b) * slow
        slow /= slow_norm
        tilt /= tilt_norm
        on_slow, on_tilt = dot(slow, curves), dot(tilt, curves)
        fast_on_slow, fast_on_tilt = self._fast_atoms @ slow, self._fast_atoms @ tilt
        pull = self._fast_atoms @ (curves - slow * on_slow - tilt * on_tilt)
        room = (self._fast_energy - fast_on_slow**2 - fast_on_tilt**2).clip(1e-6, np.inf)
        node = best_row(pull / np.sqrt(room))
        chosen = node * len(d) + np.arange(len(d))
        fast = np.maximum(pull.take(chosen) / room.take(chosen), 0)
        tilting = (on_tilt - fast * fast_on_tilt.take(chosen)) / tilt_norm
        amplitude = (on_slow - fast * fast_on_slow.take(chosen)) / slow_norm
        return d - (tilting / np.maximum(amplitude, 1e-3)).clip(-1, 1), _START_LOG_D_STAR[node]

    def _shapes(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        minus_b = -self._b[:, np.newaxis]
        slow, fast = minus_b * parameters[0], minus_b * np.exp(parameters[1])
        fast.clip(-_MAX_EXPONENT, 0, out=fast)
        return np.exp(slow, out=slow), np.exp(fast, out=fast)

    def _linearise(self, parameters: np.ndarray, curves: np.ndarray) -> Quadratic:
        # The curve's derivatives are by_d·b·slow in D, and by_d_star·b·fast in ln D*.
        slow, fast = self._shapes(parameters)
        powers = self._powers[:3]
        ss, sf, ff = powers @ (slow * slow), powers @ (slow * fast), powers @ (fast * fast)
        tissue, blood, residuals = _mix(slow, fast, (ss[0], sf[0], ff[0]), curves)
        by_d, by_d_star = -tissue, -blood * np.exp(parameters[1])
        curvature = curvature_of_two(
            (ss[0], sf[0], ff[0]),
            (tissue > 0, blood > 0),
            (by_d * ss[1], by_d_star * sf[1]),
            (by_d * sf[1], by_d_star * ff[1]),
            (by_d * by_d * ss[2], by_d * by_d_star * sf[2], by_d_star * by_d_star * ff[2]),
        )
        return Quadratic(
            dot(residuals, residuals),
            by_d * (self._b @ np.multiply(slow, residuals, out=slow)),
            by_d_star * (self._b @ np.multiply(fast, residuals, out=fast)),
            *curvature,
        )

    def _finish(self, parameters: np.ndarray, curves: np.ndarray) -> tuple[np.ndarray, ...]:
        slow, fast = self._shapes(parameters)
        gram = dot(slow, slow), dot(slow, fast), dot(fast, fast)
        tissue, blood, residuals = _mix(slow, fast, gram, curves)
        return tissue + blood, blood / (tissue + blood), explained(residuals, curves)


def _mix(
    slow: np.ndarray, fast: np.ndarray, gram: tuple[np.ndarray, np.ndarray, np.ndarray], curves: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The best non-negative amplitudes of both decays, and the residual curves."""
    bounds = (0, 0), (_MAX_AMPLITUDE, _MAX_AMPLITUDE)
    tissue, blood = minimise_in_box(dot(slow, curves), dot(fast, curves), *gram, *bounds)
    residuals = curves - slow * tissue
    residuals -= fast * blood
    return tissue, blood, residuals
