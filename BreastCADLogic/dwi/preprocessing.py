"""From an exam's frames to the decay curves that are fitted: bias correction, then smoothing."""

import math
from typing import NamedTuple

import numpy as np

from ..imaging.grid import Window, relative_to
from ..imaging.mask import Mask
from .exam import DwiExam
from .scanner import LEAST_TISSUE_SHARE, weighted_sums
from .settings import DwiSettings

FWHM_PER_SIGMA = math.sqrt(8 * math.log(2))
KERNEL_SIGMAS = 4


class DecaySignals(NamedTuple):
    signal: np.ndarray
    """Of shape (voxel, b-value); NaN for a voxel that lacks a value in any frame."""
    background: np.ndarray
    """Each voxel's noise floor, on the same scale."""
    unit: float = 1.0
    """The exam's bright signal, which is 1 here, so that the scanner's scale cannot change a digit."""

    @property
    def is_tissue(self) -> np.ndarray:
        """Which voxels are brighter than air, and decay."""
        first, last = self.signal[:, 0], self.signal[:, -1]
        return (first > np.maximum(2 * self.background, LEAST_TISSUE_SHARE)) & (first > last)


def lesion_curves(exam: DwiExam, mask: Mask, settings: DwiSettings) -> DecaySignals:
    return decay_curves(exam, mask.window, mask.voxels, settings, alone=not settings.smooth_across_edge)


def decay_curves(
    exam: DwiExam, window: Window, inside: np.ndarray, settings: DwiSettings, *, alone: bool = False
) -> DecaySignals:
    """The curves of the voxels `inside`, which fills `window`. With `alone`, no others are smoothed in."""
    grid = exam.frames[0].grid
    sigmas = settings.smoothing_fwhm_mm / FWHM_PER_SIGMA / grid.spacing_mm
    outer = window if alone else grid.grow(window, np.rint(KERNEL_SIGMAS * sigmas) * grid.spacing_mm)
    inner = relative_to(window, outer)
    frames = [frame.voxels[outer] for frame in exam.frames]
    gain = exam.bias_field.gain(outer) if settings.bias_correction else np.ones(frames[0].shape)
    kernels = list(map(_gaussian, gain.shape, inner, sigmas))
    # Missing voxels and those past the edge get no weight, in every frame alike, which keeps the decay true.
    complete = inside.copy() if alone else np.ones(gain.shape, bool)
    for frame in frames:
        complete &= np.isfinite(frame)
    weight = np.where(complete[inner], weighted_sums(complete, kernels), np.nan)[inside]
    unit = exam.levels.bright or 1.0
    signal = np.empty((len(frames), weight.size), np.float32)
    for row, frame in zip(signal, frames, strict=True):
        row[:] = weighted_sums(np.where(complete, frame, 0) / gain, kernels)[inside] / weight / unit
    return DecaySignals(signal.T, exam.levels.background / gain[inner][inside] / unit, unit)


def _gaussian(size: int, wanted: slice, sigma: float) -> np.ndarray:
    """The weight of each of `size` voxels in each `wanted` one. SciPy's filter takes longer to import."""
    distances = np.abs(np.arange(size)[:, np.newaxis] - np.arange(size)[wanted])
    return np.exp(-0.5 * (distances / (sigma or 1)) ** 2) * (distances <= np.rint(KERNEL_SIGMAS * sigma))
