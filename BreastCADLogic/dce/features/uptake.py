"""How much of a lesion enhances, and how fast.

The functional tumour volume follows UCSF's Breast DCE-MRI FTV extension. The size and speed that the shipped
models score are measured as in their training set, which gives the volume and the mean curve of the part that
enhances. A share of the curve's own peak does not depend on field strength, sequence or dose.
"""

import numpy as np
from numpy.typing import ArrayLike

from ...case.measurement import Measurement
from ...core.errors import NotMeasurableError
from ...imaging.blocks import block_sums
from ..dynamics import LesionDynamics, noise_sd
from ..timeline import LEAST_ENHANCEMENT_PERCENT, LEAST_LAST_FRAME_S

VOLUME_KEY = "dce.uptake.volume_ml"
SHARE_KEYS = ("dce.uptake.at_1_min_percent", "dce.uptake.at_2_5_min_percent")
TRAINING_TIMES_S = np.array([60.0, 146.0, 232.0, 318.0])
"""That set's frames are 86 s apart. Its injection time is unknown, which puts the first at 43 to 71 s."""
FRAMES_NEEDED_S = (
    ((25, 100), (100, 240), (LEAST_LAST_FRAME_S, 660)),
    ((55, 200), (LEAST_LAST_FRAME_S, 660)),
)
"""For each share, the spans that must each hold a frame."""
LEAST_NOISES = 2.5
ENHANCING_SHARE = 1 / 3
"""Of the 90th percentile of the rise: about where that set's outlines were cut."""

TISSUE_SHARE = 0.6
"""Of the 95th percentile of S₀ in the mask's bounding box; over a tight outline it would drop tumour."""
EARLY_PERCENT = 70
LEAST_NEIGHBOURS = 4
WASHOUT_SER = 0.9
BRIGHT_FAT = 1.3
"""What does not enhance and is this much brighter than the tumour before contrast is unsuppressed fat."""


def add_uptake(result: Measurement, lesion: LesionDynamics) -> None:
    """Record the volume of the lesion's enhancing part and the shares of its mean curve, or why not."""
    with result.attempt([VOLUME_KEY, *SHARE_KEYS]):
        block, timeline = lesion.block, lesion.timeline
        if not timeline.post_frames:
            raise NotMeasurableError("The exam has no frame after contrast.")
        rise = np.mean([block.subtraction(at) for at in timeline.post_frames], axis=0)
        high = np.percentile(rise[lesion.usable], 90)
        enhancing = lesion.usable & (rise >= min(ENHANCING_SHARE * high, high))
        percent = lesion.mean_curve_percent(enhancing)[timeline.first_post :]
        if percent.max() < LEAST_ENHANCEMENT_PERCENT:
            raise NotMeasurableError(f"The lesion enhances by less than {LEAST_ENHANCEMENT_PERCENT}%.")
        if high < LEAST_NOISES * noise_sd(rise, lesion.usable, lesion.slice_axis):
            raise NotMeasurableError("The lesion's enhancement is not clear of the noise.")
        if 1 in lesion.mask.grid.shape:
            result.omit([VOLUME_KEY], "One slice does not show a lesion's volume.")
        else:
            result.add({VOLUME_KEY: enhancing.sum() * lesion.mask.grid.voxel_volume_mm3 / 1000})
        for frame, key in enumerate(SHARE_KEYS):
            with result.attempt([key]):
                result.add({key: share_of_peak_percent(timeline.post_times_s, percent, frame)})


def share_of_peak_percent(times_s: ArrayLike, enhancement: ArrayLike, frame: int) -> float:
    """The enhancement at one of `TRAINING_TIMES_S`, as a share of the highest at that time or a later one.

    Parameters
    ----------
    times_s : (frames,) array
        Of the post-contrast frames, from injection.
    enhancement : (frames,) array
        In any unit.
    frame : int
        0 or 1: an index into `TRAINING_TIMES_S`.
    """
    times_s, enhancement = np.asarray(times_s, float), np.asarray(enhancement, float)
    for first_s, last_s in FRAMES_NEEDED_S[frame]:
        if not ((times_s > first_s) & (times_s <= last_s)).any():
            raise NotMeasurableError(f"It needs a frame from {first_s:g} to {last_s:g} s after injection.")
    # Uptake is close to a power of time, between two frames and a little beyond them.
    known, wanted = np.log(times_s), np.log(TRAINING_TIMES_S[frame:])
    logs = np.log(enhancement.clip(0.01 * enhancement.max()))
    before = np.searchsorted(known, wanted).clip(1, len(known) - 1) - 1
    logs = logs[before] + (wanted - known[before]) * (np.diff(logs) / np.diff(known))[before]
    return float(100 * np.exp(logs[0] - logs.max()))


def functional_volumes_ml(lesion: LesionDynamics) -> dict[str, float]:
    """The volume within the mask that passes the rule, and the part of it with plateau or washout."""
    box = lesion.block.crop(lesion.block.grid.window_of(lesion.mask.grid.crop(lesion.mask.window)))
    early, late = (box.subtraction(frame).astype(float) for frame in box.timeline.ser_frames)
    baseline = box.baseline.astype(float)
    if not (baseline[lesion.mask.voxels] > 0).any():
        raise NotMeasurableError("The lesion has no signal before contrast.")
    # Whole-number signals often lie exactly on a limit; rounding must not choose their side.
    slack = 1 - 1e-6
    passing = (baseline >= slack * TISSUE_SHARE * _tissue_level(baseline, early)) & (baseline > 0)
    passing &= 100 * early >= slack * EARLY_PERCENT * baseline
    counted = passing.copy()
    counted[passing] = block_sums(passing, passing, (3, 3, 3)) > LEAST_NEIGHBOURS
    counted &= lesion.mask.voxels & (late >= 0)
    voxel_ml = lesion.mask.grid.voxel_volume_mm3 / 1000
    return {
        "ftv_ml": np.count_nonzero(counted) * voxel_ml,
        "ftv_washout_ml": np.count_nonzero(counted & (early >= slack * WASHOUT_SER * late)) * voxel_ml,
    }


def _tissue_level(baseline: np.ndarray, rise: np.ndarray) -> float:
    """The box's 95th percentile of S₀, or the tumour's own median where bright fat would set that."""
    known = np.isfinite(baseline + rise)
    if not known.any():
        raise NotMeasurableError("The lesion has no signal in the early frame.")
    level = float(np.nanpercentile(baseline, 95))
    baseline, rise = baseline[known], rise[known]
    high = np.percentile(rise, 98)
    tumour = float(np.median(baseline[rise >= min(high / 2, high)]))
    brightest = baseline >= min(level, baseline.max())
    is_fat = 100 * np.median(rise[brightest]) < EARLY_PERCENT * level
    return tumour if is_fat and level > BRIGHT_FAT * tumour else level
