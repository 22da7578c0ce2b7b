"""Plasma concentration against time: population curves, and measured ones."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from ...core.errors import InputError
from ...fitting.voxels import frame_axis
from ..tofts import plasma_terms

InputFunction = Callable[[np.ndarray], np.ndarray]
"""From seconds since injection to plasma concentration in mM."""

PARKER_DOSE_MMOL_PER_KG = 0.1
_PARKER_PASSES = ((0.809, 0.17046, 0.0563), (0.330, 0.365, 0.132))
"""Area (mM·min), time and width (min) of the first pass and of the recirculation."""


def parker_blood(times_s: ArrayLike) -> np.ndarray:
    """Blood concentration in mM after 0.1 mmol/kg: Parker et al., Magn Reson Med 56:993 (2006)."""
    times_s = np.asarray(times_s, float)
    minutes = np.maximum(times_s, 0) / 60
    passes = sum(
        area / (width * np.sqrt(2 * np.pi)) * np.exp(-((minutes - centre) ** 2) / (2 * width**2))
        for area, centre, width in _PARKER_PASSES
    )
    washout = 1.050 * np.exp(-0.1685 * minutes) * expit(38.078 * (minutes - 0.483))
    return np.where(times_s >= 0, passes + washout, 0)


def parker_input(dose_mmol_per_kg: float = 0.1, haematocrit: float = 0.42) -> InputFunction:
    """Parker's population input function, scaled to a dose and from blood to plasma.

    Returns
    -------
    callable
        From seconds since injection to plasma concentration in mM.
    """
    scale = dose_mmol_per_kg / PARKER_DOSE_MMOL_PER_KG / (1 - haematocrit)
    return lambda times_s: scale * parker_blood(times_s)


def biexponential_input(plasma_curve: str = "slow", dose_mmol_per_kg: float = 0.1) -> InputFunction:
    """A population input function that starts at its peak and falls as two exponentials.

    Parameters
    ----------
    plasma_curve : {"slow", "medium", "fast"}

    Returns
    -------
    callable
        From seconds since injection to plasma concentration in mM.
    """
    terms = plasma_terms(plasma_curve)

    def plasma(times_s: np.ndarray) -> np.ndarray:
        decay = sum(amplitude * np.exp(-rate * np.maximum(times_s, 0) / 60) for amplitude, rate in terms)
        return np.where(np.greater_equal(times_s, 0), dose_mmol_per_kg * decay, 0)

    return plasma


def measured_input(times_s: ArrayLike, plasma_mm: ArrayLike) -> InputFunction:
    """An input function through measured points.

    Parameters
    ----------
    times_s, plasma_mm : (samples,) arrays
        Seconds since injection, and the concentration in plasma (not blood) in mM.

    Returns
    -------
    callable
        Straight lines between the samples; 0 before the first, and the last value after the last.
    """
    times = frame_axis(times_s, "The times of the input function")
    plasma = frame_axis(plasma_mm, "The concentrations of the input function")
    if len(times) != len(plasma):
        raise InputError(f"The input function has {len(times)} times but {len(plasma)} concentrations.")
    order = np.argsort(times)
    times, plasma = times[order], plasma[order]
    if (repeated := times[1:][np.diff(times) == 0]).size:
        raise InputError(f"The input function has two values at {repeated[0]:g} s. Give each time once.")
    return lambda wanted_s: np.interp(wanted_s, times, plasma, left=0)
