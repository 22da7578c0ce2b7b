"""A sparse sample of an exam, for estimates that do not need every voxel."""

import numpy as np

from ..imaging.grid import Grid
from ..imaging.image import Image


def sample_indices(grid: Grid, most_voxels: int) -> list[np.ndarray]:
    """Per axis, indices about equally far apart in mm, which a flip of the axis maps onto themselves."""
    sizes = np.array(grid.shape)
    step_mm = grid.spacing_mm.min()
    # The offset keeps round sizes and spacings away from the step in the rounding.
    while (
        counts := np.minimum(2 * np.ceil(sizes * grid.spacing_mm / step_mm / 2 - 1e-3), sizes)
    ).prod() > most_voxels:
        step_mm *= 1.05
    indices = []
    for size, count in zip(grid.shape, counts.astype(int), strict=True):
        first_half = np.rint(np.linspace(0, size - 1, max(count, 2))[: (max(count, 2) + 1) // 2]).astype(int)
        indices.append(np.union1d(first_half, size - 1 - first_half))
    return indices


def sampled(image: Image, indices: list[np.ndarray]) -> np.ndarray:
    """With 0 for a voxel that has no value."""
    return np.nan_to_num(image.voxels[np.ix_(*indices)].astype(float), posinf=0, neginf=0)
