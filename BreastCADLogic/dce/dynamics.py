"""The frames of an exam, or of a block of it, with the quantities that every measurement starts from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..core.errors import NotMeasurableError
from ..imaging.grid import Grid, Window
from ..imaging.image import Image
from ..imaging.mask import Mask
from .exam import DceExam
from .timeline import Timeline

BASELINE_FLOOR_SHARE = 0.05
"""Of a region's 95th percentile of S₀. Below it, dividing by S₀ only magnifies noise."""
SD_PER_MEDIAN_STEP = 1.4826 / 2**0.5


@dataclass(frozen=True, eq=False)
class Dynamics:
    frames: Sequence[Image]
    timeline: Timeline

    @classmethod
    def of(cls, exam: DceExam) -> "Dynamics":
        return cls(exam.frames, Timeline(np.asarray(exam.times_s, float)))

    @property
    def grid(self) -> Grid:
        return self.frames[0].grid

    def crop(self, window: Window) -> "Dynamics":
        grid = self.grid.crop(window)
        return Dynamics([Image(frame.voxels[window], grid) for frame in self.frames], self.timeline)

    def signal(self, frame: int) -> np.ndarray:
        return finite_or_nan(self.frames[frame].voxels)

    @cached_property
    def baseline(self) -> np.ndarray:
        """S₀: the mean of the pre-contrast frames."""
        self.timeline.require_pre()
        total = self.signal(0)
        for frame in range(1, self.timeline.first_post):
            total += self.signal(frame)
        total /= self.timeline.first_post
        return total

    def subtraction(self, frame: int) -> np.ndarray:
        difference = self.signal(frame)
        difference -= self.baseline
        return difference


@dataclass(frozen=True, eq=False)
class LesionDynamics:
    """A lesion with the block of motion-corrected frames about it."""

    block: Dynamics
    mask: Mask
    resampling_errors: Mapping[int, np.ndarray] = field(default_factory=dict)
    """For each frame that was moved back, how wrong the signal of each voxel of the block may be."""

    @property
    def timeline(self) -> Timeline:
        return self.block.timeline

    @property
    def slice_axis(self) -> int:
        """Of the exam: a thin crop would mistake a side of one voxel for it."""
        return self.mask.grid.slice_axis

    @cached_property
    def inside(self) -> np.ndarray:
        """The mask, filling the block."""
        return self.mask.within(self.mask.grid.window_of(self.block.grid))

    @cached_property
    def usable(self) -> np.ndarray:
        """The lesion's voxels that have an enhancement curve."""
        self.timeline.require_post(1)
        baseline = self.block.baseline
        usable = self.inside & (baseline > 0)
        for frame in self.block.frames:
            usable &= np.isfinite(frame.voxels)
        if not usable.any():
            raise NotMeasurableError("No voxel of the lesion has signal before contrast and in every frame.")
        return usable & (baseline >= baseline_floor(baseline[usable]))

    @cached_property
    def enhancement(self) -> np.ndarray:
        """E = (S − S₀)/S₀ of the usable voxels: shape (voxel, frame)."""
        baseline = self.block.baseline[self.usable]
        signals = np.array([frame.voxels[self.usable] for frame in self.block.frames], float)
        return ((signals - baseline) / baseline).T

    def mean_signal(self, region: np.ndarray) -> np.ndarray:
        """Of `region`, a set of usable voxels, in each frame."""
        return np.array([frame.voxels[region].mean(dtype=float) for frame in self.block.frames])

    def mean_curve_percent(self, region: np.ndarray) -> np.ndarray:
        """The percent enhancement of that mean signal."""
        signal = self.mean_signal(region)
        return 100 * (signal / signal[: self.timeline.first_post].mean() - 1)


def finite_or_nan(voxels: np.ndarray) -> np.ndarray:
    """A float32 copy, with NaN for any value that is not finite."""
    signal = voxels.astype(np.float32, order="C")
    if voxels.dtype.kind == "f":
        signal[np.isinf(signal)] = np.nan
    return signal


def baseline_floor(baseline: np.ndarray) -> float:
    return BASELINE_FLOOR_SHARE * float(np.percentile(baseline, 95))


def noise_sd(values: np.ndarray, region: np.ndarray, slice_axis: int, apart: int = 1) -> float:
    """The noise of an image, from the median step between voxels of `region` so far `apart` in a slice."""
    steps = []
    for axis in {0, 1, 2} - {slice_axis}:
        along, counted = np.moveaxis(values, axis, 0), np.moveaxis(region, axis, 0)
        steps.append((along[apart:] - along[:-apart])[counted[apart:] & counted[:-apart]])
    sizes = np.abs(np.concatenate(steps))
    sizes = sizes[np.isfinite(sizes)]
    return SD_PER_MEDIAN_STEP * float(np.median(sizes)) if sizes.size else 0.0
