"""Finds from the images themselves where contrast arrives. Headers rarely say, and often say wrongly."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

SAMPLED_VOXELS = 300_000
TAIL_SHARE = 0.001
FEWEST_TAIL_VOXELS = 4
CLEAR_SHARE = 0.25
"""Of the largest rise: a frame beyond it has certainly enhanced."""
FAINT_SHARE = 0.03
"""Of the largest rise: enough for a frame that directly precedes an enhanced one."""
LEAST_CHANGE = 0.2
"""Of the signal in the voxels that change most: less is drift, not contrast."""


@dataclass(frozen=True)
class Arrival:
    first_enhanced: int | None
    """None if nothing enhances."""
    first_clearly_enhanced: int | None = None
    starts_enhanced: bool = False
    """The first frame is brighter than a later one, so it is not the scan before contrast."""


def find_arrival(frames: Sequence[np.ndarray]) -> Arrival:
    """Compare each frame with the first. Noise and motion brighten and darken alike; contrast only brightens."""
    signal = _sample(frames)
    change = signal - signal[0]
    tail = max(int(TAIL_SHARE * change.shape[1]), FEWEST_TAIL_VOXELS)
    if change.shape[1] < 2 * tail:
        highest, lowest = change.max(axis=1).clip(min=0), change.min(axis=1).clip(max=0)
    else:
        ranked = np.sort(change, axis=1)
        highest = ranked[:, -tail:].mean(axis=1).clip(min=0)
        lowest = ranked[:, :tail].mean(axis=1).clip(max=0)
    rise = highest + lowest

    peak, trough = int(rise.argmax()), int(rise.argmin())
    if -rise[trough] > rise[peak]:
        fallen = change[trough] <= lowest[trough] / 2
        return Arrival(None, starts_enhanced=bool(-rise[trough] > LEAST_CHANGE * signal[0, fallen].mean()))
    enhancing = change[peak] >= highest[peak] / 2
    if rise[peak] <= LEAST_CHANGE * abs(signal[0, enhancing].mean()):
        return Arrival(None)

    curve = change[:, enhancing].mean(axis=1)
    noise = change[:, enhancing].std(axis=1) / np.sqrt(np.count_nonzero(enhancing))
    faint = (rise > FAINT_SHARE * rise[peak]) & (curve > np.maximum(FAINT_SHARE * curve[peak], 4 * noise))
    first = clear = int(np.argmax(rise > CLEAR_SHARE * rise[peak]))
    # A step that the frame before shares is a shifted baseline, not the foot of the rise.
    while faint[first - 1] and curve[first - 1] - curve[first - 2] > FAINT_SHARE * curve[peak] / 2:
        first -= 1
    return Arrival(first, clear)


def _sample(frames: Sequence[np.ndarray]) -> np.ndarray:
    """Shape (frame, voxel), on a regular lattice."""
    long_axes = max(sum(size > 1 for size in frames[0].shape), 1)
    step = max(round((frames[0].size / SAMPLED_VOXELS) ** (1 / long_axes)), 1)
    lattice = (slice(None, None, step),) * frames[0].ndim
    signal = np.array([frame[lattice] for frame in frames], np.float32).reshape(len(frames), -1)
    finite = np.isfinite(signal).all(axis=0)
    return signal if finite.all() else np.where(finite, signal, np.float32(0))
