"""The diffusion kurtosis model of Jensen et al., Magn Reson Med 53:1432 (2005)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ...fitting.newton import TINY, Bounds, Quadratic, box_status, curvature_of_one, in_blocks, refine
from ...fitting.voxels import Status, along_frames, dot
from .decay import B_UNIT, D_BOUNDS, LEAST_SIGNAL, DecayFit, DecayModel, explained, in_mm2_per_s, scale_to

K_BOUNDS = (0.0, 3.0)
MIN_B_VALUES = 4
_BOX = Bounds((D_BOUNDS[0], K_BOUNDS[0]), (D_BOUNDS[1], K_BOUNDS[1]), reach=(1.0, 1.5))
_WITHOUT_K = _BOX._replace(high=(_BOX.high[0], K_BOUNDS[0]))
_VANISHED_DECAY = 6.0
"""The b·D at which a curve with K = 0 has fallen far below any noise."""
_MAX_EXPONENT = 15.0
"""Keeps a curve that has turned far upward within float32."""


def kurtosis_signal(b_values: ArrayLike, d: ArrayLike, k: ArrayLike) -> np.ndarray:
    """S/S₀ = exp(−b·D + (b·D)²·K/6), of shape (..., frames). It turns upward beyond b = 3/(D·K).

    Parameters
    ----------
    b_values : (frames,) array
        In s/mm².
    d, k : (...) arrays
        D in mm²/s, and the kurtosis, which has no unit.
    """
    decay = np.asarray(b_values, float) * along_frames(d)
    return np.exp(decay * (decay * along_frames(k) / 6 - 1))


@dataclass(frozen=True, kw_only=True, eq=False)
class KurtosisFit(DecayFit):
    d: np.ndarray
    """mm²/s."""
    k: np.ndarray
    b_limit: np.ndarray
    """Points beyond this b-value were dropped: the first fit's turning point, or the highest b-value."""

    def _decay(self, b_values: ArrayLike) -> np.ndarray:
        return kurtosis_signal(b_values, self.d, self.k)


class KurtosisModel(DecayModel[KurtosisFit]):
    """Bounded least squares of S₀, `d` in mm²/s and `k`, without the signals in the noise.

    Parameters
    ----------
    b_values : (frames,) array
        In s/mm². At least four different ones, reaching 1500.
    drop_upturn
        Where the fitted curve turns upward before the highest b-value, drop the later points and fit the
        voxel once more.
    """

    _fit_type = KurtosisFit

    def __init__(self, b_values: ArrayLike, *, drop_upturn: bool = False) -> None:
        super().__init__(b_values)
        self.drop_upturn = drop_upturn

    def _select(self) -> np.ndarray:
        return self._all_reaching("The kurtosis model", MIN_B_VALUES, 1500)

    def _solve(self, curves: np.ndarray, noise_floor: np.ndarray | None) -> dict[str, np.ndarray]:
        kept = None if noise_floor is None else (~(curves < noise_floor)).astype(np.float32)
        fitted, status = self._fit_points(curves, kept)
        b_limit = np.full(len(status), self.b_values.max())
        if self.drop_upturn:
            turning_b = 3 / (fitted[0] * fitted[1])
            turned = np.flatnonzero((turning_b < self._b.max()) & (status != Status.TOO_FEW_POINTS))
            if len(turned):
                before = (self._b[:, np.newaxis] <= turning_b[turned]).astype(np.float32)
                if kept is not None:
                    before *= kept.take(turned, axis=1)
                fitted[:, turned], status[turned] = self._fit_points(curves.take(turned, axis=1), before)
                b_limit[turned] = turning_b[turned] * B_UNIT
        d, k, s0, r_squared = fitted
        return {
            "s0": s0,
            "d": in_mm2_per_s(d),
            "k": k,
            "b_limit": b_limit,
            "r_squared": r_squared,
            "status": status,
        }

    def _fit_points(self, curves: np.ndarray, kept: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """D, K, S₀ and R², and the status, from the points at which `kept` is 1, or from all."""
        data = (curves,) if kept is None else (curves * kept, kept)

        def descend(
            start: np.ndarray, box: Bounds, voxels: np.ndarray | None = None
        ) -> tuple[np.ndarray, ...]:
            own = data if voxels is None else [array.take(voxels, axis=1) for array in data]
            parameters, unconverged = refine(self._linearise, start, box, *own)
            values = np.vstack([parameters, in_blocks(self._finish, parameters, *own)])
            return values, box_status(parameters, box, unconverged)

        fitted, status = descend(in_blocks(self._start, data[0]), _BOX)
        # A tail that is all noise can be passed by with K = 0 or lifted by a larger K: two separate minima.
        top_b = self._b.max() if kept is None else (self._b[:, np.newaxis] * kept).max(axis=0)
        if len(doubtful := np.flatnonzero((fitted[0] * top_b > _VANISHED_DECAY) & (fitted[1] > 0))):
            plain, _ = descend(fitted[:2].take(doubtful, axis=1), _WITHOUT_K, doubtful)
            better = plain[-1] > fitted[-1][doubtful]
            if len(moved := doubtful[better]):
                fitted[:, moved], status[moved] = descend(plain[:2, better], _BOX, moved)
        if kept is not None:
            status[self._distinct_b_values(kept) < MIN_B_VALUES] = Status.TOO_FEW_POINTS
        return fitted, status

    def _start(self, curves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A parabola through the log signal. Weighting by signal² brings it close to the least squares."""
        weights = curves.clip(LEAST_SIGNAL, 1)
        logs = np.log(weights)
        np.square(weights, out=weights)
        m0, m1, m2, m3, m4 = self._powers @ weights
        l0, l1, l2 = self._powers[:3] @ np.multiply(logs, weights, out=logs)
        h11, h12, h22 = curvature_of_one(m0, m1, m2, m2, m3, m4)
        mean_log = l0 / m0
        g1, g2 = l1 - m1 * mean_log, l2 - m2 * mean_log
        bend = np.fmax((g2 * h11 - g1 * h12) / (h11 * h22 - h12 * h12), 0)
        d = (h12 * bend - g1) / h11
        # Where that K is out of bounds, D is found again for the bend that the bound allows.
        bend = np.fmin(bend, K_BOUNDS[1] / 6 * d * d)
        d = (h12 * bend - g1) / h11
        return d, 6 * bend / np.square(d)

    def _shape(self, parameters: np.ndarray, kept: np.ndarray | None) -> np.ndarray:
        d, k = parameters
        shape = self._powers[1:3].T @ np.array([-d, d * d * k / 6])
        np.exp(shape.clip(-np.inf, _MAX_EXPONENT, out=shape), out=shape)
        return shape if kept is None else np.multiply(shape, kept, out=shape)

    def _linearise(
        self, parameters: np.ndarray, curves: np.ndarray, kept: np.ndarray | None = None
    ) -> Quadratic:
        # The shape's derivatives are shape·(by_d·b² − b) in D, and shape·by_k·b² in K.
        d, k = parameters
        shape = self._shape(parameters, kept)
        s0, residuals, energy = scale_to(shape, curves)
        cost = dot(residuals, residuals)
        pull_1, pull_2 = self._powers[1:3] @ np.multiply(residuals, shape, out=residuals)
        m1, m2, m3, m4 = self._powers[1:] @ np.square(shape, out=shape)
        h11, h12, h22 = curvature_of_one(energy, m1, m2, m2, m3, m4)
        by_d, s0_by_k = d * k / 3, s0 * d * d / 6
        mixed = by_d * h22 - h12
        return Quadratic(
            cost,
            s0 * (by_d * pull_2 - pull_1),
            s0_by_k * pull_2,
            s0 * s0 * np.abs(h11 + by_d * (mixed - h12)) + TINY,
            s0 * s0_by_k * mixed,
            s0_by_k * s0_by_k * h22 + TINY,
        )

    def _finish(
        self, parameters: np.ndarray, curves: np.ndarray, kept: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        s0, residuals, _ = scale_to(self._shape(parameters, kept), curves)
        return s0, explained(residuals, curves, kept)
