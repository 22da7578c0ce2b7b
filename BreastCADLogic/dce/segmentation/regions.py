"""Tidying a thresholded region into one lesion. Regions are booleans that fill a block of the exam."""

import numpy as np
from scipy import ndimage

from ...imaging.coarse import dilated
from ...imaging.grid import Grid
from ...imaging.mask import Mask, indices_of
from ...imaging.windows import start_of

BODY_RADII_MM = (2.0, 1.4, 1.0)
"""A ball of the first radius fits in a mass, but not in a vessel or the skin. The others are for foci."""
SHORT_MM = 3.0
"""How far any thin branch may reach from a lesion's body."""
TAPER = 0.42
"""A branch tapers if its centroid lies within this share of its length: 1/4 for a cone, 1/2 for a tube."""
SPRAWL = 3.0
"""A vessel is this many times longer than it is thick; the skin or the chest wall as many times wider."""
THIN_MM = 5.0
NECK_SHARE = 0.7
"""Of a mass's thickness. Where it is narrower than this, it is parted from what it touches."""
SHALLOW_MM = 25.0
"""Along an axis on which the image is no deeper than this, anything looks thin."""
FACES = ndimage.generate_binary_structure(3, 1)
EVERY_NEIGHBOUR = np.ones((3, 3, 3), bool)


def nearest_component(region: np.ndarray, index: np.ndarray, grid: Grid) -> np.ndarray:
    """The 26-connected part of a region, which is not empty, at or nearest to a voxel."""
    labels, _ = ndimage.label(region, EVERY_NEIGHBOUR)
    return labels == labels[tuple(_nearest_voxel(region, index, grid))]


def _nearest_voxel(region: np.ndarray, index: np.ndarray, grid: Grid) -> np.ndarray:
    if (index >= 0).all() and (index < region.shape).all() and region[tuple(index)]:
        return index
    voxels = indices_of(region)
    return voxels[np.linalg.norm((voxels - index) * grid.spacing_mm, axis=1).argmin()]


def swept(region: np.ndarray, probe: np.ndarray) -> np.ndarray:
    """`ndimage.binary_dilation` by a symmetric probe, ten times as fast."""
    padded = np.pad(region, [(size // 2, size // 2) for size in probe.shape])
    shifted = np.lib.stride_tricks.sliding_window_view(padded, region.shape)
    result = np.zeros_like(region)
    for offset in np.argwhere(probe).tolist():
        result |= shifted[*offset]
    return result


def ball(radius_mm: float, grid: Grid) -> np.ndarray:
    reach = np.floor(radius_mm / grid.spacing_mm + 1e-6).astype(int)
    offsets_mm = (np.indices(2 * reach + 1).T - reach) * grid.spacing_mm
    return (np.linalg.norm(offsets_mm, axis=-1) <= radius_mm + 1e-6).T


def filled(region: np.ndarray, *, mass: bool) -> np.ndarray:
    """Without holes. A mass also keeps a centre whose wall has a gap, if some plane encloses it."""
    outside, solid = ~np.pad(region, 1), np.zeros_like(region)
    for across in range(3) if mass else [None]:
        neighbours = FACES.copy()
        if across is not None:
            np.moveaxis(neighbours, across, 0)[::2] = False
        labels, count = ndimage.label(outside, neighbours)
        enclosed = np.ones(count + 1, bool)
        enclosed[labels.take(0, axis=1 if across == 0 else 0)] = False
        solid |= enclosed.take(labels[1:-1, 1:-1, 1:-1])
    return solid


def without_vessels(region: np.ndarray, index: np.ndarray, grid: Grid, *, mass: bool) -> np.ndarray:
    """The thick body of a connected region nearest to a voxel, with the thin parts that soon end.

    A spicule ends; a vessel or the skin runs on, and is cut off where it leaves the body.
    """
    for radius_mm in BODY_RADII_MM[0 if mass else 1 :]:
        probe = ball(radius_mm, grid)
        centres = ~swept(~region, probe)
        if np.count_nonzero(centres) > min(0.04 * np.count_nonzero(region), 100):
            break
    else:
        return region
    bodies = swept(centres, probe)
    body = nearest_component(bodies, index, grid)
    # Without the layer that coats the body, branches no longer touch each other.
    branches, count = ndimage.label(region & ~swept(body, FACES), EVERY_NEIGHBOUR)
    if not count or not (runs_on := _runs_on(branches, count, body, grid, mass=mass)).any():
        return region
    kept = body | (region & ~dilated(np.r_[False, runs_on].take(branches), grid, 0))
    index = _nearest_voxel(region, index, grid)
    if not kept[tuple(index)]:
        # The voxel lies in what was cut off: a vessel, or a lesion too small for the ball.
        cut_off = region & ~kept & ~dilated(bodies, grid, 0)
        kept = cut_off if cut_off[tuple(index)] else kept
    return nearest_component(kept, index, grid)


def _runs_on(branches: np.ndarray, count: int, body: np.ndarray, grid: Grid, *, mass: bool) -> np.ndarray:
    """For each labelled branch, whether it is neither short nor a spicule that tapers within one radius."""
    from scipy.spatial import KDTree

    surface_mm = indices_of(body & swept(~body, FACES)) * grid.spacing_mm
    voxels = indices_of(branches > 0)
    distances_mm = KDTree(surface_mm, 32, False, balanced_tree=False).query(voxels * grid.spacing_mm)[0]
    labels = branches[tuple(voxels.T)] - 1
    nearest_mm, farthest_mm = np.full(count, np.inf), np.zeros(count)
    np.minimum.at(nearest_mm, labels, distances_mm)
    np.maximum.at(farthest_mm, labels, distances_mm)
    mean_mm = np.bincount(labels, distances_mm) / np.bincount(labels)
    tapers = mean_mm - nearest_mm < TAPER * (farthest_mm - nearest_mm)
    radius_mm = (np.count_nonzero(body) * grid.voxel_volume_mm3 * 3 / (4 * np.pi)) ** (1 / 3)
    short_mm = max(radius_mm / 4, SHORT_MM) if mass else max(radius_mm, 2 * SHORT_MM)
    return farthest_mm > 1e-6 + np.where(tapers, max(radius_mm, short_mm), short_mm)


def parted_at_neck(mask: Mask, index: np.ndarray) -> Mask:
    """The round mass at a voxel, without a sheet or tube that it touches; `mask` if there is none."""
    grid = mask.grid
    window = grid.about(index, 20)
    inside, index = mask.within(grid.whole)[window], index - start_of(window)
    depth_mm, voxels = ndimage.distance_transform_edt(inside, grid.spacing_mm), indices_of(inside)
    # The largest ball that holds the voxel.
    away_mm = np.linalg.norm((voxels - index) * grid.spacing_mm, axis=1)
    radii_mm = depth_mm[inside] * (away_mm <= depth_mm[inside])
    if (radius_mm := radii_mm.max(initial=0)) < THIN_MM / 2:
        return mask
    core = nearest_component(depth_mm > NECK_SHARE * radius_mm, voxels[radii_mm.argmax()], grid)
    inside &= ndimage.distance_transform_edt(~core, grid.spacing_mm) <= radius_mm + 0.5
    body = Mask.from_voxels(inside, grid, window)
    return body if body.size_mm.max() <= 4 * radius_mm else mask


def _covariance_mm2(mask: Mask) -> np.ndarray:
    centres_mm = indices_of(mask.voxels) * mask.grid.spacing_mm
    return np.cov(centres_mm.T, bias=True) + np.diag(mask.grid.spacing_mm**2 / 12)


def thickness_mm(mask: Mask) -> float:
    """The side of a cube with a mask's ratio of volume to surface. It is small for a tangle of vessels."""
    padded = np.pad(mask.voxels, 1)
    faces = [np.count_nonzero(np.diff(padded, axis=axis)) for axis in range(3)]
    return float(6 * mask.count / np.sum(faces / mask.grid.spacing_mm))


def solidity(mask: Mask) -> float:
    """The share that a mask fills of the ellipsoid with its moments: 1 for an ellipsoid, less for a web."""
    ellipsoid_mm3 = 4 / 3 * np.pi * np.sqrt(np.linalg.det(5 * _covariance_mm2(mask)))
    return float(mask.count * mask.grid.voxel_volume_mm3 / ellipsoid_mm3)


def sprawls(mask: Mask) -> bool:
    """Whether a mask is long and thin like a vessel, or a sheet like the skin or the chest wall."""
    seen = np.subtract(mask.grid.shape, 1) * mask.grid.spacing_mm > SHALLOW_MM
    if not seen.any():
        return False
    spans_mm = np.sqrt(12 * np.linalg.eigvalsh(_covariance_mm2(mask)[np.ix_(seen, seen)]))
    if spans_mm[-1] <= SPRAWL * THIN_MM:
        return False
    # A vessel that winds or branches spans a thick space, but holds no ball.
    if spans_mm[0] < THIN_MM or swept(~np.pad(mask.voxels, 1), ball(BODY_RADII_MM[0], mask.grid)).all():
        return True
    return bool(len(spans_mm) == 3 and spans_mm[1] > SPRAWL * spans_mm[0])
