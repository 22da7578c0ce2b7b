"""Whether files hold the very exam that the scene shows.

Only then may the worker read the files in place of the nodes. Files are preferred because they keep what a
node loses: true frame times, calibrated regions, the DICOM references and a phantom's marking.
"""

from collections.abc import Sequence

import numpy as np

from ..imaging.alignment import fill_same_space
from ..imaging.grid import Grid
from ..imaging.image import Image
from .handover import colour_or_grey

SAMPLE_COUNT = 500
DECODER_TOLERANCE = 0.02
"""The share of a picture's range by which two JPEG decoders may differ."""


def sample_indices(grid: Grid) -> np.ndarray:
    return np.random.default_rng(0).integers(grid.shape, size=(SAMPLE_COUNT, 3))


def fingerprint(voxels: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """The mean, which shows an edit anywhere, and some voxels, which show a rearrangement."""
    return np.append(voxels[tuple(indices.T)].astype(float), voxels.mean(dtype=float))


def scene_order(
    samples: Sequence[np.ndarray], grid: Grid | None, frames: Sequence[Image]
) -> list[int] | None:
    """For each of an exam's frames, which of the scene's it is; None if they are not the same images.

    `samples` are the fingerprints of the scene's frames on `grid`, or without a grid its whole pictures.
    """
    if len(samples) != len(frames):
        return None
    if grid is None:
        return list(range(len(frames))) if all(map(_is_same_picture, samples, frames)) else None
    own_grid = frames[0].grid
    if sorted(grid.shape) != sorted(own_grid.shape) or not fill_same_space(own_grid, grid):
        return None
    indices = np.rint(own_grid.to_index(grid.to_lps(sample_indices(grid)))).astype(int)
    indices = np.clip(indices, 0, np.subtract(own_grid.shape, 1))
    order: list[int] = []
    for frame in frames:
        close = np.isclose(samples, fingerprint(frame.voxels, indices), 1e-7, 0, equal_nan=True)
        matches = [int(index) for index in np.flatnonzero(close.all(axis=1)) if index not in order]
        if not matches:
            return None
        order.append(matches[0])
    return order


def _is_same_picture(pixels: np.ndarray, frame: Image) -> bool:
    """Up to a linear map, because Slicer does not invert or rescale grey values as the reader does."""
    if pixels.shape[:3] != frame.voxels.shape:
        return False
    channels = colour_or_grey(pixels)
    is_grey = (channels == channels[..., :1]).all(axis=-1)
    shown, read = channels[..., 0][is_grey].astype(np.float32), frame.voxels[is_grey].astype(np.float32)
    if not shown.size:
        return False
    for values in (shown, read):
        values -= values.min()
        values /= values.max() or 1
    return bool(min(np.abs(shown - read).max(), np.abs(shown + read - 1).max()) <= DECODER_TOLERANCE)
