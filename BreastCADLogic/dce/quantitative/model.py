"""The standard and extended Tofts models of concentration: Tofts et al., J Magn Reson Imaging 10:223 (1999).

C(t) = vp·Cp(t − delay) + Ktrans·∫ Cp(u − delay)·exp(−kep·(t − u)) du, with Ktrans = ve·kep.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ...core.errors import InputError
from ...fitting.newton import TINY, Bounds, Quadratic, box_status, curvature_of_two, minimise_in_box, refine
from ...fitting.voxels import Columns, Fit, ProtocolError, Status, fit_voxels, frame_axis, r_squared
from ..tofts import UNEXPLAINED_SHARE, residual_limit
from .input_function import InputFunction
from .tables import KEP_BOUNDS_PER_MIN, CurveTable, Response, StartGrid

DELAY_REACH_S = 5.0
LEAST_UPTAKE_MM = 1e-4
WIDEST_KTRANS_FACTOR = 3.0
"""Ktrans is undetermined if its interval reaches this far above or below the fitted value."""


@dataclass(frozen=True, kw_only=True, eq=False)
class QuantitativeToftsFit(Fit):
    """The bounded least-squares values. Where `status` is UNDETERMINED, another Ktrans fits as well."""

    model: "QuantitativeToftsModel"
    ktrans_per_min: np.ndarray
    kep_per_min: np.ndarray
    ve: np.ndarray
    vp: np.ndarray
    """0 in the standard model."""
    delay_s: np.ndarray
    """How much later than the input function the contrast reaches the tissue."""

    def predict(self, times_s: ArrayLike | None = None) -> np.ndarray:
        """Concentration in mM at `times_s`, by default the model's."""
        return self.model.concentration(self.kep_per_min, self.ve, self.vp, self.delay_s, times_s)


class QuantitativeToftsModel:
    """Bounded least squares of ve and vp in [0, 1], kep and the delay.

    Parameters
    ----------
    times_s : (frames,) array
        From injection to the middle of each frame.
    input_function : callable
        From such times to the plasma concentration in mM, such as `parker_input()`.
    extended : bool
        Whether to fit the plasma volume vp.
    max_delay_s : float
        How far the tissue may lag or lead the input function. 0 fixes the delay.
    kep_max : float
        The largest kep, per minute.
    """

    def __init__(
        self,
        times_s: ArrayLike,
        input_function: InputFunction,
        *,
        extended: bool = True,
        max_delay_s: float = 40.0,
        kep_max: float = KEP_BOUNDS_PER_MIN[1],
    ) -> None:
        self.times_s = frame_axis(times_s, "The frame times")
        self.input_function = input_function
        self.extended, self.max_delay_s, self.kep_max = extended, max_delay_s, kep_max
        self.n_parameters = 2 + extended + (max_delay_s > 0)
        if not 0 <= max_delay_s <= 600:
            raise InputError(f"max_delay_s must lie between 0 and 600, not {max_delay_s}.")
        if not 0.1 <= kep_max <= KEP_BOUNDS_PER_MIN[1]:
            raise InputError(f"kep_max must lie between 0.1 and 20 per minute, not {kep_max}.")
        if (n_post := len(set(self.times_s[self.times_s > 0]))) <= self.n_parameters:
            remedy = " The standard model with no delay needs 3." if self.n_parameters > 2 else ""
            raise ProtocolError(
                f"A quantitative Tofts fit of {self.n_parameters} parameters needs at least "
                f"{self.n_parameters + 1} post-contrast frames; the exam has {n_post}.{remedy}"
            )
        low, high = np.log([KEP_BOUNDS_PER_MIN[0], kep_max]).tolist()
        self._box = Bounds((low, -max_delay_s), (high, max_delay_s), (1.0, DELAY_REACH_S), 0.02)
        # A measured input function can rise before the time taken for the injection.
        self._first_s = min(max(self.times_s.min(), -120), 0) - max_delay_s
        self._last_s = self.times_s.max() + max(max_delay_s, 60)
        self._response = Response(input_function, self._first_s, self._last_s)
        if not (np.isfinite(self._response.plasma).all() and self._response.plasma.max() > 0):
            raise InputError(
                "The input function is not positive during the exam. Check its times and values."
            )
        self._start = StartGrid(self._response, self.times_s, self._box, extended=extended)
        self._table = CurveTable(self._response, self.times_s, self._box)

    def fit(self, concentration_mm: ArrayLike) -> QuantitativeToftsFit:
        """Fit concentrations in mM, of shape (..., frames).

        Returns
        -------
        QuantitativeToftsFit
            `ktrans_per_min`, `kep_per_min`, the fractions `ve` and `vp`, `delay_s`, `r_squared` and
            `status`, each of shape (...).
        """
        fitted = fit_voxels(self._solve, concentration_mm, len(self.times_s))
        return QuantitativeToftsFit(model=self, **fitted)

    def concentration(
        self,
        kep_per_min: ArrayLike,
        ve: ArrayLike,
        vp: ArrayLike = 0,
        delay_s: ArrayLike = 0,
        times_s: ArrayLike | None = None,
    ) -> np.ndarray:
        """The model's curves in mM, with `times_s` on a new last axis."""
        times = self.times_s if times_s is None else frame_axis(times_s, "The times")
        parameters = np.array(np.broadcast_arrays(kep_per_min, ve, vp, delay_s), float)
        kep, ve, vp, delay = parameters.reshape(4, -1)
        shifted_s = times[:, np.newaxis] - np.nan_to_num(delay)
        response, last_s = self._response, shifted_s.max(initial=0)
        if last_s > self._last_s:
            response = Response(self.input_function, self._first_s, last_s)
        tissue, plasma = response.at(shifted_s, np.log(np.nan_to_num(kep).clip(*KEP_BOUNDS_PER_MIN)))
        return (ve * tissue + vp * plasma).T.reshape(*parameters.shape[1:], len(times))

    def _solve(self, rows: np.ndarray) -> Columns:
        curves = rows.astype(np.float32)
        energy = np.einsum("vf,vf->v", curves, curves)
        finite = np.isfinite(energy)
        curves[~finite], energy[~finite] = 0, 0
        start, gains, grid_ktrans = self._start.search(curves)
        linearise = partial(self._linearise, curves, energy)
        voxels = np.arange(len(curves), dtype=np.float32)[np.newaxis]
        parameters, unconverged = refine(linearise, start, self._box, voxels)
        ve, vp, explained = self._mix(*self._table.products(parameters, curves))
        kep, residual = np.exp(parameters[0], dtype=float), np.maximum(energy - explained, 0)

        status = box_status(parameters, self._box, unconverged)
        status[(ve >= 1) | (vp >= 1)] = Status.AT_BOUND
        rivals = gains >= energy - residual_limit(self.times_s, self.n_parameters, residual, energy)
        ratios = grid_ktrans / np.float32(ve * kep)
        distant = (ratios > WIDEST_KTRANS_FACTOR) | (ratios < 1 / WIDEST_KTRANS_FACTOR)
        status[(rivals & distant).any(axis=0) | (kep > 0.9999 * self.kep_max)] = Status.UNDETERMINED
        faint = energy < curves.shape[1] * LEAST_UPTAKE_MM**2
        status[faint | (residual >= UNEXPLAINED_SHARE * energy)] = Status.NO_SIGNAL
        status[~finite] = Status.NOT_FINITE
        total = energy - (curves @ np.ones(curves.shape[1], np.float32)) ** 2 / curves.shape[1]
        parts = {"ktrans_per_min": ve * kep, "kep_per_min": kep, "ve": ve, "vp": vp, "delay_s": parameters[1]}
        fitted = {name: np.where(finite, values, np.nan) for name, values in parts.items()}
        return fitted | {"r_squared": r_squared(residual, total * (total > 1e-5 * energy)), "status": status}

    def _mix(self, with_voxel: np.ndarray, grams: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The best ve and vp, and the sum of squares that they explain."""
        (t, p), tt, tp, pp = with_voxel[:2], grams[0, 0] + TINY, grams[0, 1], grams[1, 1] + TINY
        ve, vp = minimise_in_box(t, p, tt, tp, pp, (0.0, 0.0), (1.0, float(self.extended)))
        return ve, vp, ve * (2 * (t - tp * vp) - tt * ve) + vp * (2 * p - pp * vp)

    def _linearise(
        self, curves: np.ndarray, energy: np.ndarray, parameters: np.ndarray, numbers: np.ndarray
    ) -> Quadratic:
        """For the voxels with these `numbers`, of shape (1, voxel)."""
        if numbers.size < len(curves):
            curves, energy = (values.take(numbers[0].astype(np.intp), axis=0) for values in (curves, energy))
        with_voxel, grams = self._table.products(parameters, curves)
        ve, vp, explained = self._mix(with_voxel, grams)
        with_residual = with_voxel[2:] - ve * grams[0, 2:] - vp * grams[1, 2:]
        by_kep, by_delay = ve * grams[:, 2], ve * grams[:, 3] + vp * grams[:, 4]
        curvature = curvature_of_two(
            (grams[0, 0] + TINY, grams[0, 1], grams[1, 1] + TINY),
            ((ve > 0) & (ve < 1), (vp > 0) & (vp < 1)),
            (by_kep[0], by_delay[0]),
            (by_kep[1], by_delay[1]),
            (ve * by_kep[2], ve * by_delay[2], ve * by_delay[3] + vp * by_delay[4]),
        )
        slopes = ve * with_residual[0], ve * with_residual[1] + vp * with_residual[2]
        return Quadratic(np.maximum(energy - explained, 1e-6 * energy), *slopes, *curvature)
