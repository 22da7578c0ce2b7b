"""Stacks slices into volumes on one grid: grouped by position, then ordered within each position."""

from collections.abc import Callable, Sequence

import numpy as np

from ...core import limits
from ...core.errors import InputError
from ...imaging.grid import Grid
from .inventory import Inventory, Series, levels_of, series_title, why_unplaced
from .slices import Slice

POSITION_TOLERANCE = 0.1
"""In voxels along each axis: headers round positions, some to a tenth of a millimetre."""
CHOOSE_ONE_GEOMETRY = "Choose series of one geometry with “Series numbers”."

Volume = list[Slice]
"""In the order of the grid's slices."""
SortKeys = Callable[[list[Slice]], np.ndarray]
"""Shape (slice, key), the most significant key first: what orders the images at one position."""


def stack_series(
    chosen: Sequence[Series], inventory: Inventory, sort_keys: SortKeys
) -> tuple[Grid, list[Volume]]:
    """The one grid that `chosen` must fill, and their volumes, series by series. No pixels are read."""
    uids = {series.first.text("SeriesInstanceUID") for series in chosen} | {""}
    cut = [image for image in inventory.cut_short if image.text("SeriesInstanceUID") in uids]
    try:
        grid, volumes = _arrange(chosen, sort_keys)
    except InputError as error:
        if cut:
            raise InputError(f"{cut[0].file} is cut short or damaged. {error}") from error
        raise
    # Where one file holds a whole volume, its loss leaves no gap to notice.
    for image in cut:
        if volumes[0][0].file is volumes[0][-1].file or image.text("SeriesInstanceUID"):
            raise InputError(why_unplaced(image))
    return grid, volumes


def slice_grid(first: Slice, count: int, step_mm: float) -> Grid:
    """The grid of `count` slices that lie `step_mm` apart, from `first` along its normal."""
    axes = first.axes_lps
    if not np.allclose(axes.T @ axes, np.eye(3), atol=0.02):
        raise InputError(
            f"The orientation in {first.file} is not two perpendicular directions. Export it again."
        )
    index_to_lps = np.eye(4)
    index_to_lps[:3, :3] = axes / np.linalg.norm(axes, axis=0) * (step_mm, *first.numbers("PixelSpacing"))
    index_to_lps[:3, 3] = first.position_lps
    return Grid((count, *first.shape), index_to_lps)


def _arrange(chosen: Sequence[Series], sort_keys: SortKeys) -> tuple[Grid, list[Volume]]:
    title, plane = series_title(series.number for series in chosen), slice_grid(chosen[0].first, 1, 1)
    offsets_mm = [
        np.array([image.position_lps for image in series.slices]) @ plane.axes_lps for series in chosen
    ]
    all_offsets_mm = np.concatenate(offsets_mm)
    all_levels = levels_of(all_offsets_mm[:, 0])
    levels = np.split(all_levels, np.cumsum([len(series.slices) for series in chosen])[:-1])
    depths_mm = np.bincount(all_levels, all_offsets_mm[:, 0]) / np.bincount(all_levels)
    most_shift_mm = 5 * POSITION_TOLERANCE * plane.spacing_mm[1:]

    # Series that merely lack slices pass, so that those slices can be named.
    fullest = max(range(len(chosen)), key=lambda index: len(np.unique(levels[index])))
    for series, own_mm, own_levels in zip(chosen, offsets_mm, levels, strict=True):
        pair = f"Series {series.number} and {chosen[fullest].number}"
        if not series.shares_plane_with(chosen[fullest]):
            raise InputError(f"{pair} differ in matrix, pixel size or orientation. {CHOOSE_ONE_GEOMETRY}")
        shift_mm = np.abs(np.median(own_mm, axis=0) - np.median(offsets_mm[fullest], axis=0))[1:]
        if np.isin(own_levels, levels[fullest]).mean() < 0.5 or (shift_mm > most_shift_mm).any():
            raise InputError(f"{pair} cover different places. {CHOOSE_ONE_GEOMETRY}")

    volumes: list[Volume] = []
    for series, own_levels in zip(chosen, levels, strict=True):
        volumes += _volumes_of(series, own_levels, depths_mm, sort_keys(series.slices), len(volumes))
    grid = slice_grid(volumes[0][0], len(depths_mm), _step_mm(volumes[0], depths_mm, title))
    if ((drift_mm := np.ptp(all_offsets_mm[:, 1:], axis=0)) > most_shift_mm).any():
        raise InputError(
            f"The slices of {title} are tilted or shifted against each other, by {drift_mm.max():.1f} mm in "
            "their plane, which would distort shapes. Resample them to an upright grid and save it as NRRD."
        )
    limits.EXAM_VOXELS.check(len(volumes) * np.prod(grid.shape, dtype=float), title.capitalize())
    return grid, volumes


def _volumes_of(
    series: Series, levels: np.ndarray, depths_mm: np.ndarray, keys: np.ndarray, volumes_before: int
) -> list[Volume]:
    keys = np.nan_to_num(keys)
    order = np.lexsort([*keys.T[::-1], levels])
    counts = np.bincount(levels, minlength=len(depths_mm))
    if counts.min() == counts.max():
        by_volume = order.reshape(len(depths_mm), -1).T.tolist()
        return [[series.slices[index] for index in volume] for volume in by_volume]

    at_level = np.split(order, np.cumsum(counts)[:-1])
    level = int(counts.argmin())
    full = np.flatnonzero(counts == counts.max())
    if len(full) == 1 and len(counts) > 2 and counts.min() > 0:
        extra = series.slices[at_level[full[0]][-1]]
        raise InputError(
            f"Series {series.number} has {counts.max()} images of slice {full[0] + 1} but {counts.min()} of "
            f"others; one is {extra.file}. Remove the stray image, or export the series again."
        )
    # The missing image is the one at the nearest full position that has no counterpart here.
    theirs, ours = keys[at_level[full[np.abs(full - level).argmin()]]], keys[at_level[level]]
    matched = {int(np.lexsort(np.abs(theirs - key).T[::-1])[0]) for key in ours}
    volume = min(set(range(len(theirs))) - matched)
    raise InputError(
        f"Slice {level + 1} of {len(depths_mm)} (at {depths_mm[level]:.1f} mm) is missing from phase "
        f"{volumes_before + volume + 1}, in series {series.number}, which lacks "
        f"{(counts.max() - counts).sum()} in all. Export it again."
    )


def _step_mm(slices: Volume, depths_mm: np.ndarray, title: str) -> float:
    stated_mm, gaps_mm = abs(slices[0].number("SpacingBetweenSlices", 0)), np.diff(depths_mm)
    step_mm = float(gaps_mm.mean()) if len(slices) > 1 else stated_mm or slices[0].number("SliceThickness", 0)
    if step_mm <= 0:
        raise InputError(f"{title.capitalize()} has one slice and no slice thickness. Export the original.")
    if np.abs((depths_mm - depths_mm[0]) / step_mm - np.arange(len(slices))).max() > POSITION_TOLERANCE:
        widest, steps = int(gaps_mm.argmax()), gaps_mm / (stated_mm or gaps_mm.min())
        is_whole_slices = np.abs(steps - np.rint(steps)).max() < 2 * POSITION_TOLERANCE
        cause = f"Slice {widest + 2} is missing from every phase" if is_whole_slices else "Slices are uneven"
        raise InputError(
            f"{cause} of {title}: {slices[widest].file} and {slices[widest + 1].file} are "
            f"{gaps_mm[widest]:.2f} mm apart, and others {gaps_mm.min():.2f} mm. "
            "Export the series again, or resample it to an even grid."
        )
    return step_mm
