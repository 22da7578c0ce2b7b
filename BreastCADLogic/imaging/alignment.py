"""Carries a mask from the grid that it was drawn on to the grid of an image, in patient space."""

import numpy as np

from ..core import limits
from ..core.errors import InputError
from .grid import SPACING_TOLERANCE, Grid
from .mask import Mask

MOST_SHARE_OUTSIDE = 0.01
"""More of a lesion than this outside the image, and its features would describe only a part of it."""
CORNER_TOLERANCE_VOXELS = 0.05


class OutsideImageError(InputError):
    """A mask lies outside the image."""


def fill_same_space(first: Grid, second: Grid) -> bool:
    """Whether two grids have the same outer corners, however their axes are flipped or ordered."""
    distances_mm = np.linalg.norm(first.corners_lps()[:, None] - second.corners_lps(), axis=-1)
    return bool(distances_mm.min(axis=1).max() <= CORNER_TOLERANCE_VOXELS * first.spacing_mm.min())


def has_default_place(grid: Grid) -> bool:
    """Whether a grid lies where writers put an array whose place they were not told."""
    is_upright = np.allclose(np.abs(grid.axes_lps), Grid.axial(grid.shape).axes_lps)
    return is_upright and not grid.index_to_lps[:3, 3].any()


def align_mask(mask: Mask, grid: Grid, title: str = "The mask") -> Mask:
    """`mask` on `grid`: exact where the lattices coincide, else the voxels that it covers by more than half.

    A lesion too small to half fill any voxel keeps those that it covers most.
    """
    if mask.grid.matches(grid):
        return Mask(grid, mask.window, mask.voxels)
    from scipy import ndimage

    source = mask.grid.crop(mask.window)
    limits.LESION_BOX_VOXELS.check(mask.voxels.size, title)
    _check_inside(mask, source, grid, title)
    corners = grid.to_index(source.corners_lps())
    starts = np.clip(np.floor(corners.min(axis=0)), 0, np.subtract(grid.shape, 1)).astype(int).tolist()
    stops = np.clip(np.ceil(corners.max(axis=0)) + 1, 1, grid.shape).astype(int).tolist()
    window = tuple(map(slice, starts, stops))
    target = grid.crop(window)

    to_source = np.linalg.inv(source.index_to_lps) @ target.index_to_lps
    source_voxels_per_step = np.linalg.norm(to_source[:3, :3], axis=0)
    # An odd number of samples per voxel cannot tie at one half.
    samples = np.where(
        source_voxels_per_step > 1 + SPACING_TOLERANCE, 2 * np.ceil(source_voxels_per_step / 2) + 1, 1
    ).astype(int)
    sampled_shape = np.multiply(target.shape, samples)
    limits.LESION_BOX_VOXELS.check(sampled_shape.prod(dtype=float) / 8, title)
    first_sample = (1 / samples - 1) / 2
    sampled = ndimage.affine_transform(
        mask.voxels.view(np.uint8),
        to_source[:3, :3] / samples,
        to_source[:3, :3] @ first_sample + to_source[:3, 3],
        tuple(sampled_shape),
        order=0,
        mode="grid-constant",
    )
    by_voxel = sampled.reshape(np.column_stack([target.shape, samples]).ravel())
    covered = by_voxel.sum(axis=(1, 3, 5), dtype=np.int32)
    least_covered = max(min(samples.prod() // 2 + 1, covered.max()), 1)
    return Mask.from_voxels(covered >= least_covered, grid, window)


def pixel_for_pixel(shape: tuple[int, ...], grid: Grid, file_name: str) -> Grid:
    """The grid of a mask that has no geometry of its own, and so must have the size of the image."""
    if [size for size in shape if size > 1] != [size for size in grid.shape if size > 1]:
        size = " x ".join(str(size) for size in reversed(shape[1:] if shape[0] == 1 else shape))
        raise InputError(
            f"The mask {file_name} is of size {size} and does not say where it lies; the image is "
            f"{grid.describe_extent()}. Give a mask of the image's size, or one saved with its geometry."
        )
    return grid


def _check_inside(mask: Mask, source: Grid, grid: Grid, title: str) -> None:
    if grid.holds(source.corners_lps(), CORNER_TOLERANCE_VOXELS).all():
        return
    # Plane by plane, since the mask may be huge.
    planes = (np.insert(np.argwhere(plane), 0, index, axis=1) for index, plane in enumerate(mask.voxels))
    count_outside = sum(np.sum(~grid.holds(source.to_lps(each), CORNER_TOLERANCE_VOXELS)) for each in planes)
    if count_outside > MOST_SHARE_OUTSIDE * mask.count:
        raise OutsideImageError(
            f"{title} lies {count_outside / mask.count:.0%} outside the image. It spans "
            f"{source.describe_extent()}; the image spans {grid.describe_extent()}. "
            "Check that it was drawn on this exam, or trim it to the image."
        )
