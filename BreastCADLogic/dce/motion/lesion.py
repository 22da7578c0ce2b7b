"""Motion at a lesion: one translation per frame, which can neither shrink nor reshape it.

Frames are compared by their edges, whatever their strength or sign, so enhancement is not taken for motion.
A quick search over whole voxels finds the frames that moved; only those are registered and resampled.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from scipy import fft, ndimage

from ...imaging.grid import Grid, Window
from ...imaging.image import Image
from ...imaging.mask import Mask
from ...imaging.matching import summit
from ..dynamics import Dynamics, LesionDynamics
from ..exam import DceExam
from ..settings import DceSettings
from .breast import breast_motion
from .field import LEAST_SHIFT_MM
from .resampling import in_voxels, resampling_error, shifted

CONTEXT_MM = 14.0
"""The tissue about the lesion that is matched with it."""
FARTHEST_MM = 10.0
LEAST_CORRELATION = 0.2
LEAST_CORRELATION_VOXELS = 12.0
"""Edges of pure noise correlate by up to about this over the root of the number of voxels."""
LEAST_GAIN = 0.01
"""A shift must raise the correlation by this share, and by more than noise would."""
LEAST_SLOPE_PER_MM = 1e-5
"""Of the brightest signal. Less is rounding, which in a uniform image would count as edges."""
SMOOTHED_BELOW_MM = 1.9
MOST_SAMPLES = 12_000
MOST_FRAMES_LISTED = 6
MOST_VOXELS_COMPARED = 20_000
LESION_MARGIN_VOXELS = 2
"""Enough for central differences in a shell one voxel outside the mask."""

_found: "WeakKeyDictionary[DceExam, WeakKeyDictionary[Mask, Motion]]" = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Motion:
    shifts_lps_mm: np.ndarray
    """Shape (frame, 3): where the tissue lies in each frame, less where it should. 0 for a still frame."""
    unmatched: tuple[int, ...] = ()
    """Frames that share too few edges with the others to tell."""

    @property
    def distances_mm(self) -> np.ndarray:
        return np.linalg.norm(self.shifts_lps_mm, axis=1)

    def corrected(self, dynamics: Dynamics, window: Window) -> Dynamics:
        """A block with the motion undone. Still frames keep their very values."""
        block = dynamics.crop(window)
        frames = [
            shifted(whole, window, shift_mm) if shift_mm.any() else still
            for whole, still, shift_mm in zip(dynamics.frames, block.frames, self.shifts_lps_mm, strict=True)
        ]
        return Dynamics(frames, dynamics.timeline)

    def describe(self) -> str:
        moved = [f"frame {at + 1} by {mm:.1f} mm" for at, mm in enumerate(self.distances_mm) if mm]
        if len(moved) > MOST_FRAMES_LISTED:
            moved = [f"{len(moved)} frames by up to {self.distances_mm.max():.1f} mm"]
        text = f"Corrected {', '.join(moved)}" if moved else f"None of {LEAST_SHIFT_MM:g} mm or more found"
        if self.unmatched:
            numbers = ", ".join(str(frame + 1) for frame in self.unmatched)
            text += f"; too little detail to check frame {numbers}"
        return text


def corrected_lesion(exam: DceExam, mask: Mask, settings: DceSettings) -> tuple[LesionDynamics, Motion]:
    """The lesion in the acquired frames, shifted onto the one which its outline fits best."""
    dynamics = Dynamics.of(exam)
    grid = dynamics.grid
    window = grid.grow(mask.window, LESION_MARGIN_VOXELS * grid.spacing_mm)
    motion = Motion(np.zeros((len(dynamics.frames), 3)))
    if settings.motion != "off":
        if mask not in (known := _found.setdefault(exam, WeakKeyDictionary())):
            found = _find_motion(dynamics, grid.grow(mask.window, CONTEXT_MM), _far_shifts(exam, mask))
            known[mask] = _anchored(found, dynamics, mask)
        motion = known[mask]
    block = motion.corrected(dynamics, window)
    errors = {
        frame: resampling_error(block.signal(frame), grid, shift_mm)
        for frame, shift_mm in enumerate(motion.shifts_lps_mm)
        if shift_mm.any()
    }
    return LesionDynamics(block, mask, errors), motion


def _far_shifts(exam: DceExam, mask: Mask) -> Motion:
    """The breast's own shift at the lesion, in whole voxels, where that is too far to search."""
    grid, shifts_mm = mask.grid, np.zeros((len(exam.frames), 3))
    centre = grid.crop(grid.about(mask.centroid_index))
    for frame, field in breast_motion(exam, DceSettings()).fields.items():
        shift_mm = field.shifts_lps_mm(centre).ravel()
        if np.linalg.norm(shift_mm) > 0.8 * FARTHEST_MM:
            shifts_mm[frame] = grid.index_to_lps[:3, :3] @ np.rint(in_voxels(shift_mm, grid))
    return Motion(shifts_mm)


def _find_motion(dynamics: Dynamics, window: Window, start: Motion) -> Motion:
    """Each frame's shift within `window` from the backdrop frame, searched for about `start`."""
    block, reference = start.corrected(dynamics, window), dynamics.timeline.backdrop
    matcher = _Matcher(block.grid, _edge_map(block.signal(reference), block.grid))

    def find(frame: int) -> np.ndarray | None:
        if frame == reference:
            return np.zeros(3)
        return matcher.shift_mm(_edge_map(block.signal(frame), block.grid))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        found = list(pool.map(find, range(len(block.frames))))
    # A frame that cannot be matched most likely lies where most of the others do.
    usual = np.median([shift for shift in found if shift is not None], axis=0)
    shifts = np.array([usual if shift is None else shift for shift in found])
    unmatched = tuple(at for at, shift in enumerate(found) if shift is None)
    return Motion(_without_slight(start.shifts_lps_mm + shifts), unmatched)


def _edge_map(signal: np.ndarray, grid: Grid) -> np.ndarray:
    """Near 1 on any edge that stands out from the image's usual slope, and near 0 in flat tissue."""
    missing = np.isnan(signal)
    if missing.any():
        signal = np.where(missing, np.float32(0 if missing.all() else np.nanmedian(signal)), signal)
    squared_slope = np.zeros(signal.shape, np.float32)
    smooth = signal / (np.abs(signal).max() or 1)
    for axis in np.flatnonzero(grid.spacing_mm < SMOOTHED_BELOW_MM).tolist():
        smooth = ndimage.correlate1d(smooth, [0.25, 0.5, 0.25], axis, mode="nearest")
    for axis, spacing_mm in enumerate(grid.spacing_mm.tolist()):
        if signal.shape[axis] > 1:
            squared_slope += np.gradient(smooth, spacing_mm, axis=axis) ** 2
    if missing.any():
        squared_slope[ndimage.maximum_filter(missing, 5)] = 0
    squared_slope *= squared_slope > LEAST_SLOPE_PER_MM**2
    knee = 4 * float(np.median(squared_slope)) + float(squared_slope.mean()) + 1e-20
    return squared_slope / (squared_slope + knee)


class _Matcher:
    def __init__(self, grid: Grid, reference: np.ndarray) -> None:
        self.grid, self.reference = grid, reference
        self.padded_shape = [fft.next_fast_len(size, real=True) for size in grid.shape]
        self.taper = np.ones(grid.shape, np.float32)
        for index, size in zip(np.indices(grid.shape, sparse=True), grid.shape, strict=True):
            self.taper *= np.minimum(np.minimum(index + 0.5, size - 0.5 - index) / (0.2 * size), 1)
        self.spectrum = self._spectrum(reference).conj()
        reach = np.minimum(FARTHEST_MM // grid.spacing_mm, np.array(grid.shape) // 4).astype(int)
        self.lags = [np.arange(-most, most + 1) for most in reach]
        self.least_correlation = max(LEAST_CORRELATION, LEAST_CORRELATION_VOXELS / reference.size**0.5)

    def shift_mm(self, edges: np.ndarray) -> np.ndarray | None:
        """In patient coordinates; None if the edges match nowhere."""
        correlation = fft.irfftn(self._spectrum(edges) * self.spectrum, self.padded_shape)
        nearby = correlation[np.ix_(*self.lags)]
        if not nearby.max() >= self.least_correlation:
            return None
        best = np.unravel_index(nearby.argmax(), nearby.shape)
        lag = np.array([lags[at] for lags, at in zip(self.lags, best, strict=True)])
        voxels, height = summit(correlation, lag)
        shift_mm = self.grid.index_to_lps[:3, :3] @ voxels
        least_gain = LEAST_GAIN * height + 1.5 * (max(1 - height**2, 0) / edges.size) ** 0.5
        # The taper and the parabola both understate a shift, so borderline frames are registered too.
        if np.linalg.norm(shift_mm) < 0.7 * LEAST_SHIFT_MM or height - correlation[0, 0, 0] < least_gain:
            return np.zeros(3)
        return _refined_shift_mm(Image(self.reference, self.grid), Image(edges, self.grid), shift_mm)

    def _spectrum(self, edges: np.ndarray) -> np.ndarray:
        tapered = (edges - np.vdot(edges, self.taper) / self.taper.sum()) * self.taper
        return fft.rfftn(tapered / (np.linalg.norm(tapered) or 1), self.padded_shape)


def _refined_shift_mm(fixed: Image, moving: Image, start_mm: np.ndarray) -> np.ndarray:
    """The shift near `start_mm` at which `moving` correlates best with `fixed`, in patient coordinates."""
    # ITK's gradient filters need four voxels along every axis.
    if min(fixed.grid.shape) < 4:
        return start_mm
    import SimpleITK as sitk

    from ...imaging.sitk import to_sitk

    method = sitk.ImageRegistrationMethod()
    method.SetNumberOfThreads(1)
    method.SetNumberOfWorkUnits(1)
    method.SetMetricAsCorrelation()
    if fixed.voxels.size > MOST_SAMPLES:
        method.SetMetricSamplingStrategy(method.RANDOM)
        method.SetMetricSamplingPercentage(MOST_SAMPLES / fixed.voxels.size, seed=1)
    method.SetMetricUseFixedImageGradientFilter(False)
    method.SetMetricUseMovingImageGradientFilter(False)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(
        learningRate=0.2, minStep=0.03, numberOfIterations=20, gradientMagnitudeTolerance=1e-8
    )
    method.SetInitialTransform(sitk.TranslationTransform(3, start_mm.tolist()))
    return np.array(method.Execute(to_sitk(fixed), to_sitk(moving)).GetParameters())


def _anchored(motion: Motion, dynamics: Dynamics, mask: Mask) -> Motion:
    """The same motion, counted from the position in which the mask holds most enhancement.

    An outline may have been drawn on any frame, and correction must not move the lesion out of it.
    """
    timeline = dynamics.timeline
    # Nobody outlines a lesion before contrast, so only motion after it leaves a choice.
    if not timeline.first_post or not motion.shifts_lps_mm[timeline.first_post :].any():
        return motion
    shifts_mm, backdrop = motion.shifts_lps_mm, timeline.backdrop
    around = dynamics.grid.grow(mask.window, motion.distances_mm.max() + 2 * dynamics.grid.spacing_mm)
    block = Motion(shifts_mm * (timeline.times_s <= 0)[:, None]).corrected(dynamics, around)
    # Capped, a bright vessel beside the lesion cannot draw the outline towards it.
    rise, inside = np.nan_to_num(block.subtraction(backdrop)), mask.within(around)
    rise = ndimage.spline_filter(np.clip(rise, 0, max(np.median(rise[inside]), 0)), output=np.float32)
    voxels = np.argwhere(inside)[:: mask.count // MOST_VOXELS_COMPARED + 1]

    def fit(anchor_mm: np.ndarray) -> float:
        moved = (voxels - in_voxels(anchor_mm, block.grid)).T
        enhancement = ndimage.map_coordinates(rise, moved, prefilter=False, mode="nearest").mean()
        # Where the outline cannot tell, the fewest frames are resampled.
        still_share = np.mean(np.linalg.norm(shifts_mm - anchor_mm, axis=1) < LEAST_SHIFT_MM)
        return float(enhancement * (1 + 0.03 * still_share))

    anchor_mm = max([np.zeros(3), *np.unique(shifts_mm[shifts_mm.any(axis=1)], axis=0)], key=fit)
    return Motion(_without_slight(shifts_mm - anchor_mm), motion.unmatched)


def _without_slight(shifts_mm: np.ndarray) -> np.ndarray:
    return shifts_mm * (np.linalg.norm(shifts_mm, axis=1, keepdims=True) >= LEAST_SHIFT_MM)
