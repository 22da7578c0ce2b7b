"""T1 from spoiled gradient-echo images at several flip angles."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ...core.errors import InputError
from ...fitting.profile import CHUNK_VOXELS, Profile
from ...fitting.voxels import (
    Columns,
    Fit,
    ProtocolError,
    Status,
    along_frames,
    fit_voxels,
    frame_axis,
    r_squared,
)
from .concentration import gradient_echo_signal

FITTED_T1_MS = (10.0, 20_000.0)


@dataclass(frozen=True, kw_only=True, eq=False)
class VariableFlipFit(Fit):
    model: "VariableFlipModel"
    t1_ms: np.ndarray
    m0: np.ndarray

    def predict(self) -> np.ndarray:
        """The signal at the model's flip angles."""
        return along_frames(self.m0) * self.model.signal(self.t1_ms)


class VariableFlipModel:
    """T1 mapping: least squares of M₀ and T1 on spoiled gradient-echo signals.

    Parameters
    ----------
    flip_angles_deg : (angles,) array
        At least two different ones, up to 90. They are taken as nominal: there is no B1 map.
    repetition_time_ms : float
        The same for all angles.
    """

    def __init__(self, flip_angles_deg: ArrayLike, repetition_time_ms: float) -> None:
        self.flip_angles_deg = angles = frame_axis(flip_angles_deg, "The flip angles")
        self.repetition_time_ms = repetition_time_ms
        if not (angles.min() > 0 and angles.max() <= 90 and 0 < repetition_time_ms < np.inf):
            raise InputError(
                f"The flip angles are {angles.tolist()} and TR is {repetition_time_ms}. "
                "Give angles above 0 and up to 90 degrees, and a positive TR in ms."
            )
        if len(set(angles)) < 2:
            raise ProtocolError(f"T1 mapping needs two different flip angles; all are {angles[0]:g}°.")
        self._profile = Profile(lambda log_t1: self.signal(np.exp(log_t1)), *np.log(FITTED_T1_MS))

    def signal(self, t1_ms: ArrayLike) -> np.ndarray:
        """For M₀ = 1, with the flip angles on a new last axis."""
        return gradient_echo_signal(along_frames(t1_ms), self.repetition_time_ms, self.flip_angles_deg)

    def fit(self, signal: ArrayLike) -> VariableFlipFit:
        """Fit signals of shape (..., angles).

        Returns
        -------
        VariableFlipFit
            `t1_ms`, `m0` in the signal's units, `r_squared` and `status`, each of shape (...).
        """
        fitted = fit_voxels(self._solve, signal, len(self.flip_angles_deg), CHUNK_VOXELS)
        return VariableFlipFit(model=self, **fitted)

    def _solve(self, curves: np.ndarray) -> Columns:
        optimum = self._profile.best(curves)
        status = np.select(
            [~np.isfinite(optimum.energy), optimum.amplitude == 0, optimum.at_low | optimum.at_high],
            [Status.NOT_FINITE, Status.NO_SIGNAL, Status.AT_BOUND],
            Status.FITTED,
        )
        fitted = status <= Status.AT_BOUND
        return {
            "t1_ms": np.where(fitted, np.exp(optimum.x), np.nan),
            "m0": np.where(fitted, optimum.amplitude, np.nan),
            "r_squared": r_squared(optimum.residual, optimum.total),
            "status": status,
        }
