"""Tidying a thresholded region into one lesion."""

import numpy as np
from scipy import ndimage

from ..imaging.grid import Grid
from ..imaging.mask import Mask

VESSEL_RADIUS_MM = 2.0
"""A ball of this radius fits in a mass, but not in a vessel or the skin."""
BRANCH_SHARE = 0.2
"""Of a mass's radius: a thin branch that reaches further from it is taken for a vessel."""
EVERY_NEIGHBOUR = np.ones((3, 3, 3), bool)


def nearest_component(region: np.ndarray, index: np.ndarray, grid: Grid) -> np.ndarray:
    """The 26-connected part of a region, which is not empty, at or nearest to a voxel."""
    labels, _ = ndimage.label(region, EVERY_NEIGHBOUR)
    if not ((index >= 0).all() and (index < region.shape).all() and region[tuple(index)]):
        voxels = np.argwhere(region)
        index = voxels[np.linalg.norm((voxels - index) * grid.spacing_mm, axis=1).argmin()]
    return labels == labels[tuple(index)]


def without_vessels(region: np.ndarray, index: np.ndarray, grid: Grid, *, mass: bool) -> np.ndarray:
    """The thick body of a connected region nearest to a voxel, with the thin parts that soon end.

    A spicule ends; a vessel or the skin runs on, and is cut off where it leaves the body.
    """
    window = grid.grow(Mask.from_voxels(region, grid).window, grid.spacing_mm)
    part, index = region[window], index - [span.start for span in window]
    for radius_mm in np.array([1, 0.7, 0.5] if mass else [0.7, 0.5]) * VESSEL_RADIUS_MM:
        ball = _ball(radius_mm, grid)
        centres = ndimage.binary_erosion(part, ball, border_value=1)
        if np.count_nonzero(centres) > 0.04 * np.count_nonzero(part) or np.count_nonzero(centres) > 100:
            break
    else:
        return region
    body = nearest_component(ndimage.binary_dilation(centres, ball, mask=part), index, grid)
    body_radius_mm = (np.count_nonzero(body) * grid.voxel_volume_mm3 * 3 / (4 * np.pi)) ** (1 / 3)
    reach_mm = max(BRANCH_SHARE * body_radius_mm, 2) if mass else max(body_radius_mm, 6)
    near = ndimage.maximum_filter(body, 2 * np.ceil(reach_mm / grid.spacing_mm - 1e-6).astype(int) + 1)
    # Without the layer that coats the body, branches no longer touch each other.
    coated = ndimage.binary_dilation(body, mask=part)
    branches, count = ndimage.label(part & ~coated, EVERY_NEIGHBOUR)
    runs_on = np.zeros(count + 1, bool)
    runs_on[branches[~near]] = True
    runs_on[0] = False
    cut_off = ndimage.maximum_filter(runs_on[branches], 3)
    kept = np.zeros_like(region)
    kept[window] = nearest_component(body | (part & ~cut_off), np.argwhere(body)[0], grid)
    return kept


def filled(region: np.ndarray, slice_axis: int | None) -> np.ndarray:
    """Without holes. Given a slice axis, also without those that are closed only within their slice."""
    neighbours = ndimage.generate_binary_structure(3, 1)
    padding = [(1, 1)] * 3
    if slice_axis is not None:
        np.moveaxis(neighbours, slice_axis, 0)[::2] = False
    outside, count = ndimage.label(~np.pad(region, padding), neighbours)
    reaches_side = np.zeros(count + 1, bool)
    for axis in {0, 1, 2} - {slice_axis}:
        reaches_side[outside.take(0, axis)] = True
    return ~reaches_side[outside[1:-1, 1:-1, 1:-1]]


def _ball(radius_mm: float, grid: Grid) -> np.ndarray:
    reach = np.floor(radius_mm / grid.spacing_mm + 1e-6).astype(int)
    offsets_mm = (np.indices(2 * reach + 1).T - reach) * grid.spacing_mm
    return (np.linalg.norm(offsets_mm, axis=-1) <= radius_mm + 1e-6).T
