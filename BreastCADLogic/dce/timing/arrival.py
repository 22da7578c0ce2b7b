"""Finds from the images themselves where contrast arrives. Headers rarely say, and often say wrongly.

Two measures of each frame's rise over the first serve. The mean signal ignores motion, but misses a small
lesion in quiet tissue. The sum of the two tails of the voxels' changes sees that lesion: noise and small
motion brighten and darken alike, while contrast only brightens.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

SAMPLED_VALUES = 1_500_000
TAIL_SHARE = 0.001
FEWEST_TAIL_VOXELS = 4
LOPSIDED_RATIO = 3
LEAST_MEAN_RISE = 0.15
"""Of the mean signal. Contrast adds about 30%; from one later frame to another it may creep up by 10%."""
LEAST_MEAN_FALL = 0.4
"""A frame this much darker than the first is a subtraction, or of another sequence."""
LEAST_TAIL_CHANGE = 0.2
"""Of the signal in the voxels that change most."""
CLEAR_SHARE = 0.2
"""Of the largest rise: a frame beyond it has certainly enhanced."""
FAINT_SHARE = 0.03
"""Of the largest rise: enough for a frame that directly precedes an enhanced one."""
FAINT_SDS = 4
CLEAR_RISE = 0.8
"""From a true baseline, vessels and lesions rise by more than this share of their signal."""
BRIGHT_RATIO = 1.2
MOST_LIKE_GAIN = 1.5
"""Of the tissue's signal between scans of like contrast. Fat suppression changes it far more."""
LEAST_EXTRA_GAIN = 1.08
MOST_FADING_RATIO = 0.93
"""Of the signal, over half an exam: blood and lesions that wash out lose more."""


@dataclass(frozen=True)
class Arrival:
    first_enhanced: int | None
    """None if nothing enhances."""
    first_clearly_enhanced: int | None = None
    starts_enhanced: bool = False
    """The first frame is brighter than a later one, so it is not the scan before contrast."""
    is_widespread: bool = False
    """The mean signal shows the arrival, which motion cannot mimic."""
    rise: float = 0
    """Of the voxels that enhance most, as a share of their signal in the first frame."""
    starts_bright: bool = False
    """The first frame may follow contrast: those voxels are bright and rise little, or others fade."""
    restart: int | None = None
    """A later frame in which all enhancement is gone again."""


def find_arrival(frames: Sequence[np.ndarray]) -> Arrival:
    change = _sample(frames)
    baseline = change[0].copy()
    change -= baseline
    level, mean_rise = abs(baseline.mean()), change.mean(axis=1, dtype=float)
    highest, lowest = _tails(change)
    tail_rise = highest + lowest

    if -mean_rise.min() > LEAST_MEAN_FALL * level:
        return Arrival(None, starts_enhanced=True)
    has_risen = mean_rise.max() > LEAST_MEAN_RISE * level
    peak, trough = int(tail_rise.argmax()), int(tail_rise.argmin())
    if not has_risen and -tail_rise[trough] > tail_rise[peak]:
        fallen = change[trough] <= lowest[trough] / 2
        is_deep = -tail_rise[trough] > LEAST_TAIL_CHANGE * baseline[fallen].mean()
        # Motion moves signal elsewhere; here it must be gone.
        is_lost = change[trough].sum(dtype=float) < change[trough, fallen].sum(dtype=float) / 2
        return Arrival(None, starts_enhanced=bool(is_deep and is_lost))
    enhancing = change[peak] >= highest[peak] / 2
    start = abs(baseline[enhancing].mean()) if enhancing.any() else np.inf
    if not has_risen and tail_rise[peak] <= LEAST_TAIL_CHANGE * start:
        return Arrival(None)
    enhancement = change[:, enhancing].mean(axis=1)
    # Motion can pass for a rise in the tails, so a mean that has clearly risen still decides.
    if is_widespread := bool(mean_rise.max() > LEAST_MEAN_RISE / 3 * level):
        first, clear = _onset(mean_rise, tail_rise)
    else:
        first, clear = _onset(tail_rise, enhancement, mean_rise)
    rise = float(enhancement.max() / start) if start else np.inf
    is_tissue = baseline >= 0.999 * baseline.mean(dtype=float)
    is_bright = rise < CLEAR_RISE and start > BRIGHT_RATIO * np.median(baseline[is_tissue])
    is_gone = (enhancement < FAINT_SHARE * enhancement.max()) & (mean_rise <= CLEAR_SHARE * mean_rise.max())
    return Arrival(
        first,
        clear,
        is_widespread=is_widespread,
        rise=rise,
        starts_bright=bool(is_bright) or _washes_out(frames),
        restart=next((int(frame) for frame in np.flatnonzero(is_gone) if frame > clear), None),
    )


def precedes_contrast(earlier: np.ndarray, frames: Sequence[np.ndarray]) -> bool:
    """Whether a scan looks like the first of `frames`, but is darker where they enhance."""
    before, first, *later = _sample([earlier, *frames])
    rise = np.max(later, axis=0) - first
    enhancing = rise >= _tails(rise[None])[0] / 2
    quiet = ~enhancing & (before + first >= (before + first).mean()) & (before > 0)
    gain = np.median(first[quiet] / before[quiet]) if quiet.any() else 0
    has_gained = first[enhancing].sum() > LEAST_EXTRA_GAIN * gain * before[enhancing].sum()
    return bool(has_gained and 1 / MOST_LIKE_GAIN < gain < MOST_LIKE_GAIN)


def coarse_sample(frames: Sequence[np.ndarray]) -> np.ndarray:
    """Shape (frame, slice, row, column), with at most 64 voxels along each axis."""
    lattice = tuple(slice(None, None, 1 + size // 64) for size in frames[0].shape)
    return np.array([frame[lattice] for frame in frames], np.float32)


def _washes_out(frames: Sequence[np.ndarray]) -> bool:
    """Whether a solid region, such as the heart, only fades. From a true baseline nothing does.

    Motion darkens thin rims, and a single move darkens them only once.
    """
    sample = coarse_sample([frames[index] for index in (0, 1, len(frames) // 2, -1)])
    first, second, middle, last = ndimage.uniform_filter(np.nan_to_num(sample), (1, 3, 3, 3))
    tissue = first > first.mean()
    fades = (second < first) & (middle < MOST_FADING_RATIO * first) & (last < MOST_FADING_RATIO * middle)
    stays_tissue = tissue & (last > (1 - LEAST_MEAN_FALL) * middle) & (middle > (1 - LEAST_MEAN_FALL) * first)
    solid = ndimage.binary_erosion(fades & stays_tissue, np.ones((3, 3, 3)))
    return bool(solid.sum() > TAIL_SHARE * tissue.sum())


def _tails(change: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's mean change in the voxels that brighten most, and in those that darken most."""
    ranked = np.sort(change, axis=1)
    fewest = max(min(FEWEST_TAIL_VOXELS, change.shape[1] // 8), 1)
    # A lesion of few voxels would drown in the broad tail, but the narrow one is trusted only if lopsided.
    is_lopsided = (
        ranked[:, -fewest:].mean(axis=1).max() > -LOPSIDED_RATIO * ranked[:, :fewest].mean(axis=1).min()
    )
    count = fewest if is_lopsided else max(int(TAIL_SHARE * change.shape[1]), fewest)
    return ranked[:, -count:].mean(axis=1).clip(min=0), ranked[:, :count].mean(axis=1).clip(max=0)


def _onset(rise: np.ndarray, *witnesses: np.ndarray) -> tuple[int, int]:
    """The first of the frames whose faint rise every measure shows, and the clear rise that follows them."""

    def has_risen(measure: np.ndarray, frame: int) -> bool:
        before = measure[:frame]
        scatter = np.median(np.abs(np.diff(before))) if frame > 2 else 0
        return measure[frame] - np.median(before) > max(FAINT_SHARE * measure.max(), FAINT_SDS * scatter)

    first = clear = int(np.argmax(rise > CLEAR_SHARE * rise.max()))
    while first > 1 and all(has_risen(measure, first - 1) for measure in (rise, *witnesses)):
        first -= 1
    return first, clear


def _sample(frames: Sequence[np.ndarray]) -> np.ndarray:
    """Shape (frame, voxel), on a regular lattice."""
    long_axes = max(sum(size > 1 for size in frames[0].shape), 1)
    step = max(round((len(frames) * frames[0].size / SAMPLED_VALUES) ** (1 / long_axes)), 1)
    lattice = (slice(None, None, step),) * frames[0].ndim
    signal = np.array([frame[lattice] for frame in frames], np.float32).reshape(len(frames), -1)
    if any(frame.dtype.kind == "f" for frame in frames):
        signal[:, ~np.isfinite(signal).all(axis=0)] = 0
    return signal
