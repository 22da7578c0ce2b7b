"""Small blocks of a lesion's voxels, over which curves are averaged."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage


def block_size(width: int, slices: int, slice_axis: int) -> list[int]:
    return [slices if axis == slice_axis else width for axis in range(3)]


def block_sums(values: np.ndarray, region: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """For each voxel of `region`, the sum of `values` over the region's voxels in the block about it."""
    sums = np.where(region, values, 0).astype(float)
    for axis, side in enumerate(size):
        if side > 1:
            sums = ndimage.correlate1d(sums, np.ones(side), axis, mode="constant")
    return sums[region]


def block_about(chosen: int, region: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """The voxels of `region` in the block about its `chosen`-th voxel."""
    centre = np.unravel_index(np.flatnonzero(region)[chosen], region.shape)
    window = tuple(
        slice(max(at - side // 2, 0), at + side // 2 + 1) for at, side in zip(centre, size, strict=True)
    )
    block = np.zeros_like(region)
    block[window] = region[window]
    return block
