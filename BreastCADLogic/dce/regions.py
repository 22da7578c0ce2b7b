"""Tidying a thresholded region into one lesion."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ..imaging.grid import Grid
from ..imaging.mask import Mask

VESSEL_RADIUS_MM = 2.0
"""A ball of this radius fits in a mass, but not in a vessel or the skin."""
SHORT_SHARE = 0.25
"""Of a mass's radius: how far any thin branch may reach. One that tapers may reach a whole radius."""
TAPER = 0.42
"""A branch tapers if its centroid lies within this share of its length: 1/4 for a cone, 1/2 for a tube."""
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
    # Without the layer that coats the body, branches no longer touch each other.
    branches, count = ndimage.label(part & ~ndimage.binary_dilation(body, mask=part), EVERY_NEIGHBOUR)
    runs_on = np.r_[False, _runs_on(branches, count, body, grid, body_radius_mm, mass=mass)]
    cut_off = ndimage.maximum_filter(runs_on[branches], 3)
    kept = np.zeros_like(region)
    kept[window] = nearest_component(body | (part & ~cut_off), np.argwhere(body)[0], grid)
    return kept


def _runs_on(
    branches: np.ndarray, count: int, body: np.ndarray, grid: Grid, body_radius_mm: float, *, mass: bool
) -> np.ndarray:
    """For each labelled branch, whether it is neither short nor a tapering spicule."""
    surface = KDTree(np.argwhere(body & ~ndimage.binary_erosion(body)) * grid.spacing_mm)
    distances_mm = surface.query(np.argwhere(branches) * grid.spacing_mm)[0]
    labels = branches[branches > 0] - 1
    nearest_mm, farthest_mm = np.full(count, np.inf), np.zeros(count)
    np.minimum.at(nearest_mm, labels, distances_mm)
    np.maximum.at(farthest_mm, labels, distances_mm)
    mean_mm = np.bincount(labels, distances_mm) / np.bincount(labels)
    tapers = mean_mm - nearest_mm < TAPER * (farthest_mm - nearest_mm)
    short_mm = max(SHORT_SHARE * body_radius_mm, 3) if mass else max(body_radius_mm, 6)
    return farthest_mm > 1e-6 + np.where(tapers, max(body_radius_mm, short_mm), short_mm)


def filled(region: np.ndarray, grid: Grid, *, mass: bool) -> np.ndarray:
    """Without holes. A mass also keeps a centre whose wall has a gap, if some plane encloses it."""
    window = Mask.from_voxels(region, grid).window
    outside = ~np.pad(region[window], 1)
    solid = np.zeros_like(region)
    for across in range(3) if mass else [None]:
        neighbours = ndimage.generate_binary_structure(3, 1)
        if across is not None:
            np.moveaxis(neighbours, across, 0)[::2] = False
        labels, count = ndimage.label(outside, neighbours)
        enclosed = np.ones(count + 1, bool)
        enclosed[labels.take(0, axis=1 if across == 0 else 0)] = False
        solid[window] |= enclosed[labels[1:-1, 1:-1, 1:-1]]
    return solid


def _ball(radius_mm: float, grid: Grid) -> np.ndarray:
    reach = np.floor(radius_mm / grid.spacing_mm + 1e-6).astype(int)
    offsets_mm = (np.indices(2 * reach + 1).T - reach) * grid.spacing_mm
    return (np.linalg.norm(offsets_mm, axis=-1) <= radius_mm + 1e-6).T
