"""What the diffusion models share: their b-values, the scaling of signals and the status of a fit.

Solvers work in float32, on curves of shape (frames, voxels) that peak at 1, with b in 1000 s/mm² and so
diffusivities in 10⁻³ mm²/s.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ...core.errors import InputError
from ...fitting.voxels import (
    Columns,
    Fit,
    ProtocolError,
    Status,
    along_frames,
    dot,
    fit_voxels,
    frame_axis,
    r_squared,
)

B_UNIT = 1000.0
B_TOLERANCE = 0.02
"""Scanners report a nominal b-value of 1000 as anything from about 990 to 1010."""
D_BOUNDS = (0.01, 4.0)
CHUNK_VALUES = 400_000
LEAST_SIGNAL = 1e-4
"""Of the peak; stands in for smaller signals where a logarithm gives a starting point."""


@dataclass(frozen=True, kw_only=True, eq=False)
class DecayFit(Fit, ABC):
    model: "DecayModel"
    s0: np.ndarray
    """The fitted signal at b = 0."""

    def predict(self, b_values: ArrayLike | None = None) -> np.ndarray:
        """The signal at `b_values`, by default all of the model's."""
        return along_frames(self.s0) * self._decay(self.model.b_values if b_values is None else b_values)

    @abstractmethod
    def _decay(self, b_values: ArrayLike) -> np.ndarray: ...


FitT = TypeVar("FitT", bound=DecayFit)


class DecayModel(ABC, Generic[FitT]):
    _fit_type: type[FitT]

    def __init__(self, b_values: ArrayLike) -> None:
        self.b_values = frame_axis(b_values, "The b-values")
        if self.b_values.min() < 0:
            raise InputError(f"A b-value is {self.b_values.min():g}. Give them in s/mm², from 0 upward.")
        self.used = self._select()
        """Which of the b-values the model fits."""
        self._b = (self.b_values[self.used] / B_UNIT).astype(np.float32)
        self._powers = self._b ** np.arange(5, dtype=np.float32)[:, np.newaxis]
        self._shells = (np.unique(self._b)[:, np.newaxis] == self._b).astype(np.float32)

    def fit(self, signal: ArrayLike, *, background: ArrayLike | None = None) -> FitT:
        """Fit each voxel's decay.

        Parameters
        ----------
        signal : (..., frames) array
        background : float or (...) array
            The signal level of air. The ADC and kurtosis models drop signals below twice that level, as
            noise flattens the curve. The other two fit every point.

        Returns
        -------
        DecayFit
            The model's parameters, `s0`, `r_squared` and `status`, each of shape (...), and `predict()`.
        """
        n_frames = len(self.b_values)
        levels = {"background": background} if background is not None and np.any(background) else {}
        fitted = fit_voxels(self._solve_scaled, signal, n_frames, CHUNK_VALUES // n_frames + 1, **levels)
        return self._fit_type(model=self, **fitted)

    @abstractmethod
    def _select(self) -> np.ndarray:
        """Booleans for the b-values to fit. Raises `ProtocolError` if they cannot support the model."""

    @abstractmethod
    def _solve(self, curves: np.ndarray, noise_floor: np.ndarray | None) -> dict[str, np.ndarray]:
        """The parameters with `s0`, `r_squared` and `status`. The floor is scaled as the curves are."""

    def _solve_scaled(self, signal: np.ndarray, background: np.ndarray | None = None) -> Columns:
        curves = signal.T.astype(np.float32, order="C")[self.used]
        peak = curves.max(axis=0)
        finite = np.isfinite(peak - curves.min(axis=0))
        usable = finite & (peak > 0)
        if not usable.all():
            curves, peak = curves.compress(usable, axis=1), peak[usable]
        curves /= peak
        solved = self._solve(curves, None if background is None else 2 * (background[usable] / peak))
        status = np.where(finite, np.uint8(Status.NO_SIGNAL), np.uint8(Status.NOT_FINITE))
        too_few, fitted = solved["status"] == Status.TOO_FEW_POINTS, solved["s0"] > 0
        status[usable] = np.where(too_few | fitted, solved.pop("status"), Status.NO_SIGNAL)
        solved["s0"] = solved["s0"] * peak
        columns = {"status": status}
        for name, values in solved.items():
            values[too_few | ~fitted] = np.nan
            columns[name] = np.full(len(signal), np.nan, values.dtype)
            columns[name][usable] = values
        return columns

    def _require(self, supported: bool, model: str, need: str) -> None:
        if not supported:
            found = ", ".join(f"{b:g}" for b in np.unique(self.b_values))
            raise ProtocolError(f"{model} needs {need}; the exam has b = {found} s/mm².")

    def _all_reaching(self, model: str, count: int, b_value: float) -> np.ndarray:
        reached = self.b_values.max() >= b_value * (1 - B_TOLERANCE)
        need = f"at least {count} b-values, reaching {b_value:g}"
        self._require(reached and len(set(self.b_values)) >= count, model, need)
        return np.ones(len(self.b_values), bool)

    def _distinct_b_values(self, kept: np.ndarray) -> np.ndarray:
        """How many each voxel has left, where `kept` is 1 for a point in use and 0 for one dropped."""
        if len(self._shells) < len(self._b):
            kept = np.minimum(self._shells @ kept, 1)
        return kept.sum(axis=0)

    def _log_line(self, curves: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """ln S₀ and the diffusivity of the weighted straight line through the log signal."""
        count, sum_b = self._powers[:2] @ weights
        mean_b = sum_b / count
        centred = self._b[:, np.newaxis] - mean_b
        weighted_logs = weights * np.log(curves)
        diffusivity = -dot(centred, weighted_logs) / dot(centred * centred, weights)
        return weighted_logs.sum(axis=0) / count + diffusivity * mean_b, diffusivity


def scale_to(shape: np.ndarray, curves: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The best amplitude of `shape`, the residual curves, and the shape's sum of squares."""
    energy = dot(shape, shape)
    amplitude = (dot(shape, curves) / energy).clip(0, np.inf)
    residuals = shape * amplitude
    return amplitude, np.subtract(curves, residuals, out=residuals), energy


def explained(residuals: np.ndarray, curves: np.ndarray, kept: np.ndarray | None = None) -> np.ndarray:
    """R² over the points `kept`. The residuals and curves are 0 at the others."""
    if kept is None:
        centred = curves - curves.sum(axis=0) / len(curves)
    else:
        centred = curves - kept * (curves.sum(axis=0) / kept.sum(axis=0))
    return r_squared(dot(residuals, residuals), dot(centred, centred))


def in_mm2_per_s(diffusivity: np.ndarray, bounds: tuple[float, float] = D_BOUNDS) -> np.ndarray:
    """As float64, without the rounding that would leave a value just outside its bounds."""
    return (diffusivity / B_UNIT).astype(float).clip(*np.divide(bounds, B_UNIT))
