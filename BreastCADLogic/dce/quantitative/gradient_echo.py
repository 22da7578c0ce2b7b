"""The spoiled gradient-echo signal, solved for concentration or for T1.

T2* decay is neglected, as usual at short echo times.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ...core.errors import InputError
from ...fitting.profile import Profile
from ...fitting.voxels import (
    Columns,
    Fit,
    ProtocolError,
    Status,
    along_frames,
    fit_voxels,
    frame_axis,
)

FITTED_T1_MS = (10.0, 20_000.0)


def gradient_echo_signal(
    t1_ms: ArrayLike, repetition_time_ms: float, flip_angle_deg: ArrayLike
) -> np.ndarray:
    """The steady-state signal for a magnetisation of 1."""
    flip = np.radians(flip_angle_deg)
    unrecovered = np.exp(-repetition_time_ms / np.asarray(t1_ms, float))
    return np.sin(flip) * (1 - unrecovered) / (1 - unrecovered * np.cos(flip))


def signal_to_concentration(
    signal: ArrayLike,
    baseline: ArrayLike,
    t1_ms: ArrayLike,
    *,
    repetition_time_ms: float,
    flip_angle_deg: float,
    relaxivity_per_mm_s: float,
) -> np.ndarray:
    """The concentration of contrast agent behind a spoiled gradient-echo signal.

    Parameters
    ----------
    signal : (..., frames) array
    baseline, t1_ms : (...) arrays
        Each curve's signal and T1 before contrast.
    relaxivity_per_mm_s
        The agent's r1, per mM per second.

    Returns
    -------
    (..., frames) array
        In mM. NaN where the signal is higher than any concentration could make it, or the baseline is not
        positive.
    """
    flip, t1_ms, baseline = np.radians(flip_angle_deg), along_frames(t1_ms), along_frames(baseline)
    with np.errstate(all="ignore"):
        at_baseline = gradient_echo_signal(t1_ms, repetition_time_ms, flip_angle_deg) / np.sin(flip)
        saturation = np.asarray(signal, float) * (at_baseline / baseline)
        r1_per_ms = -np.log((1 - saturation) / (1 - saturation * np.cos(flip))) / repetition_time_ms
        concentration = 1000 * (r1_per_ms - 1 / t1_ms) / relaxivity_per_mm_s
    return np.where((saturation < 1) & (baseline > 0), concentration, np.nan)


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
        return VariableFlipFit(model=self, **fit_voxels(self._solve, signal, len(self.flip_angles_deg)))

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
            "r_squared": optimum.r_squared,
            "status": status,
        }
