"""The part of a lesion whose signal falls most. Its curve gives the lesion its type.

The lowest of thousands of noisy blocks would turn any plateau into washout, and one large block dilutes a
thin rim. So parts of many sizes and shapes compete, each with the least fall that noise and motion leave
certain, and a part replaces the whole lesion only if that fall is still the greater.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage
from scipy.special import ndtri

from ...core.errors import NotMeasurableError
from ...imaging.blocks import block_about, block_size, block_sums
from ...imaging.mask import indices_of
from ..dynamics import LesionDynamics, noise_sd
from ..timeline import PLATEAU_PERCENT

OTHER_PEAKS_S = (50.0, 160.0)
"""Where a curve may peak, if not in the initial frame. A fall from there is washout too."""
AVERAGED_S = 35.0
"""Frames within a span this long are averaged."""
LATEST_PLATEAU_START_S = 150.0
CELLS_MM = (np.inf, 12.0, 6.0)
LEAST_VOXELS = 9
"""Fewer, at the edge, can be a vessel that the outline took in."""
LEAST_ENHANCING_SHARE = 0.1
FALSE_ALARM = 0.003
"""The chance that noise alone makes some part of one size in a uniform lesion win."""
MOTION_MARGIN = 2.0
"""Central differences halve the slope of a sharp edge."""
UNSEEN_MOTION_MM = 0.1
RESAMPLING_MARGIN = 2.0
"""Moving a frame back blurs it alone, which bends the curves at edges by up to so many estimated errors."""

Parts = tuple[np.ndarray, Callable[[int], np.ndarray]]
"""Sums of shape (quantity, part), and the voxels of the part with a given number."""


@dataclass(frozen=True, eq=False)
class WorstCurve:
    voxels: np.ndarray
    """True for the part's voxels, on the lesion's block."""
    frame: int
    """The frame that the late change is counted from."""
    initial_percent: float
    late_change_percent: float


def worst_curve(lesion: LesionDynamics, threshold_percent: float) -> WorstCurve:
    """The enhancing part whose signal falls most, or rises least, from the initial frame to the last.

    Parameters
    ----------
    lesion : LesionDynamics
        Its frames must be able to show washout, or `NotMeasurableError` is raised.
    threshold_percent : float
        The initial enhancement that a part needs. Half of the lesion's best is always enough.
    """
    timeline = lesion.timeline
    initial, last = timeline.curve_type_frames
    others = {timeline.nearest(time_s) for time_s in OTHER_PEAKS_S} - {initial, last}
    curves, noise = [], _noise_of_sums(lesion)
    for frame in (initial, *sorted(others)):
        curves.append(_worst_from(lesion, frame, threshold_percent, noise))
        if curves[-1].late_change_percent < -PLATEAU_PERCENT:
            return curves[-1]
    if curves[0].late_change_percent <= PLATEAU_PERCENT and timeline.post_times_s[0] > LATEST_PLATEAU_START_S:
        raise NotMeasurableError(
            f"The first post-contrast frame, at {timeline.post_times_s[0]:.0f} s, is too late to tell a "
            "plateau from washout after an earlier peak."
        )
    return curves[0]


def _worst_from(lesion: LesionDynamics, frame: int, threshold_percent: float, noise: float) -> WorstCurve:
    block, region, times_s = lesion.block, lesion.usable, lesion.timeline.times_s
    spans = np.abs(times_s - times_s[frame]) <= AVERAGED_S / 2, times_s >= times_s[-1] - AVERAGED_S
    early, late = (
        np.mean([block.signal(at) for at in np.flatnonzero(span).tolist()], axis=0) for span in spans
    )
    noise *= sum(1 / span.sum() for span in spans) ** 0.5
    # Chosen by the higher of both frames, so that the choice favours neither a rise nor a fall.
    enhancing = region & (100 * np.maximum(early, late) >= (100 + threshold_percent) * block.baseline)
    if np.count_nonzero(enhancing) >= max(LEAST_VOXELS, LEAST_ENHANCING_SHARE * np.count_nonzero(region)):
        region = enhancing
    doubt = _motion_error(lesion, early, late)
    for span in spans:
        errors = [error for at, error in lesion.resampling_errors.items() if span[at]]
        doubt += RESAMPLING_MARGIN * np.nan_to_num(sum(errors)) / span.sum()
    quantities = [region, block.baseline, early, late, doubt]
    sums, voxels_of = zip(*_parts(lesion, region, quantities, early + late - 2 * block.baseline), strict=True)

    count, baseline, early, late, motion = np.hstack(sums)
    with np.errstate(divide="ignore", invalid="ignore"):
        initial_percent, change_percent = 100 * (early / baseline - 1), 100 * (late / early - 1)
        # The smaller the parts, the more of them there are, and the further the lowest strays by chance.
        chance = -ndtri(FALSE_ALARM * count / count[0]) * noise * np.sqrt(count)
        at_most_percent = change_percent + 100 * (chance + motion) / np.abs(early)
    at_most_percent[0] = change_percent[0]
    competing = count >= min(LEAST_VOXELS, count[0])
    best_percent = initial_percent[competing].max()
    competing &= initial_percent >= min(threshold_percent, best_percent / 2, best_percent)
    ranks = np.where(competing, np.fmin(at_most_percent.round(3), 1e30), np.inf)
    # Of equal parts the largest wins.
    worst = np.argmax((ranks == ranks.min()) * count)

    starts = np.cumsum([0, *(family.shape[1] for family in sums)])
    family = int(np.searchsorted(starts, worst, "right")) - 1
    voxels = voxels_of[family](worst - starts[family])
    return WorstCurve(voxels, frame, float(initial_percent[worst]), float(change_percent[worst]))


def _parts(
    lesion: LesionDynamics, region: np.ndarray, quantities: list[np.ndarray], rise: np.ndarray
) -> Iterator[Parts]:
    """The whole lesion first; then pieces of it, of its two outer layers and of its brightest quarter."""
    in_plane = np.moveaxis(ndimage.generate_binary_structure(2, 1)[np.newaxis], 0, lesion.slice_axis)
    inner = ndimage.binary_erosion(region, in_plane)
    core = ndimage.binary_erosion(inner, in_plane)
    # The noise in a sum of two frames is independent of that in their difference, so this choice is fair.
    bright = region & (rise >= np.percentile(rise[region], 75))
    voxels = np.ascontiguousarray(indices_of(region).T)
    offsets_mm = ((voxels.T - voxels.mean(axis=1)) * lesion.block.grid.spacing_mm).T.round(4)
    signs = np.sign(offsets_mm)
    partitions = []
    for places in [*(offsets_mm / cell_mm for cell_mm in CELLS_MM), *signs[:, np.newaxis], signs]:
        cells = np.rint(places).astype(int)
        cells -= cells.min(axis=1, keepdims=True)
        partitions.append(np.ravel_multi_index(tuple(cells), tuple(cells.max(axis=1) + 1)))
    for layer in filter(np.any, (region, region & ~inner, inner & ~core, bright)):
        own = np.flatnonzero(layer[region])
        values = [quantity[layer].astype(float) for quantity in quantities]
        for labels in (partition.take(own) for partition in partitions):
            yield np.array([np.bincount(labels, each) for each in values]), partial(_cell, layer, labels)
    for slices in (1, 3):
        size = block_size(3, slices, lesion.slice_axis)
        sums = np.array([block_sums(quantity, region, size) for quantity in quantities])
        yield sums, partial(block_about, region=region, size=size)


def _cell(layer: np.ndarray, labels: np.ndarray, label: int) -> np.ndarray:
    voxels = layer.copy()
    voxels[layer] = labels == label
    return voxels


def _noise_of_sums(lesion: LesionDynamics) -> float:
    """One frame's noise, raised by as much as neighbours share it, as they do in interpolated images."""
    times_s = lesion.timeline.post_times_s[-3:]
    # These weights cancel any steady change, and so the lesion's own pattern of washout.
    weights = np.cross(times_s, np.ones(3)) if len(times_s) == 3 else np.array([-1.0, 1.0])
    weights /= np.linalg.norm(weights)
    noise = np.tensordot(weights, [lesion.block.signal(at) for at in range(-len(weights), 0)], 1)
    near, far = (noise_sd(noise, lesion.usable, lesion.slice_axis, step) for step in (1, 2))
    correlation = np.clip(1 - (near / far) ** 2, 0, 0.7) if far else 0
    return float(max(near, far) * (1 + 2 * correlation))


def _motion_error(lesion: LesionDynamics, early: np.ndarray, late: np.ndarray) -> np.ndarray:
    """How much of each voxel's change a shift too small for motion correction could explain."""
    mean = (early + late) / 2
    steps_mm = [(axis, mm) for axis, mm in enumerate(lesion.block.grid.spacing_mm) if mean.shape[axis] > 1]
    if not steps_mm:
        return np.zeros_like(mean)
    slopes = np.nan_to_num([np.gradient(mean, mm, axis=axis) for axis, mm in steps_mm])
    near = ndimage.binary_dilation(lesion.usable) & np.isfinite(mean)
    rising, falling = slopes[:, near].clip(min=0), slopes[:, near].clip(max=0)
    design = np.column_stack([*rising, *falling, mean[near], np.ones(np.count_nonzero(near))])
    # A shift shows alike at both edges of the lesion. Washout at one edge, or all round, does not.
    one, other = np.linalg.lstsq(design, (late - early)[near])[0][:-2].reshape(2, -1)
    shift_mm = np.median([one, other, 0 * one], axis=0)
    along_shift = np.abs(np.tensordot(shift_mm, slopes, 1))
    return MOTION_MARGIN * along_shift + UNSEEN_MOTION_MM * np.linalg.norm(slopes, axis=0)
