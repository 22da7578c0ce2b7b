"""Masks and textured lesions for the feature tests and benchmarks."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from BreastCADLogic.imaging.grid import Grid
from BreastCADLogic.imaging.image import Image
from BreastCADLogic.imaging.mask import Mask


def ellipsoid_mask(semi_axes_mm, spacing_mm=(1, 1, 1)):
    """Centred between voxels."""
    halves = np.ceil(np.divide(semi_axes_mm, spacing_mm)).astype(int) + 1
    offsets = np.ogrid[tuple(slice(0.5 - half, half) for half in halves)]
    squares = sum(
        (axis * step / semi) ** 2 for axis, step, semi in zip(offsets, spacing_mm, semi_axes_mm, strict=True)
    )
    return Mask.from_voxels(squares <= 1, Grid.axial(squares.shape, spacing_mm))


def lobulated_lesion(voxel_count, seed):
    """Textured values around 500, and a lobed region of `voxel_count` voxels with a smooth surface."""
    random = np.random.default_rng(seed)
    side = int(2.9 * (voxel_count / 4.19) ** (1 / 3)) + 4
    offsets = np.indices((side,) * 3) - (side - 1) / 2 + random.uniform(-0.4, 0.4, (3, 1, 1, 1))
    radii = np.linalg.norm(offsets, axis=0)
    waves = np.tensordot(random.normal(0, 2, (6, 3)), offsets / radii, 1) + random.uniform(0, 6, (6, 1, 1, 1))
    depth = radii / (1 + 0.06 * np.cos(waves).sum(axis=0))
    texture = ndimage.gaussian_filter(random.normal(size=radii.shape), 1.5)
    values = 500 + 100 * texture / texture.std() + random.normal(0, 20, radii.shape)
    return values, depth <= np.sort(depth, axis=None)[voxel_count - 1]


def ragged_region(shape, seed, share=0.6):
    region = np.random.default_rng(seed).random(shape) < share
    region.flat[0] = True
    return region


def restacked(image, order, flips):
    """The same voxels in the same places, stored with their axes reordered and reversed."""
    voxels, matrix = image.voxels, image.grid.index_to_lps.copy()
    for axis in np.flatnonzero(flips):
        voxels = np.flip(voxels, axis)
        matrix[:, 3] += matrix[:, axis] * (voxels.shape[axis] - 1)
        matrix[:, axis] *= -1
    voxels = np.ascontiguousarray(voxels.transpose(order))
    return Image(voxels, Grid(voxels.shape, matrix[:, [*order, 3]]))


def moved(image, seed):
    """The image, turned and shifted at random."""
    random = np.random.default_rng(seed)
    motion = np.eye(4)
    motion[:3, :3] = Rotation.from_quat(random.normal(size=4)).as_matrix()
    motion[:3, 3] = random.uniform(-200, 200, 3)
    return Image(image.voxels, Grid(image.grid.shape, motion @ image.grid.index_to_lps))
