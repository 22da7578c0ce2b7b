"""Turns the values of a label map or mask picture into one mask per lesion."""

from pathlib import Path
from typing import IO

import numpy as np

from ...core import limits
from ...core.errors import InputError
from ...imaging.grid import Grid
from ...imaging.mask import Mask
from .drawing import Drawing

WHITE = 255
EXCLUSION_BITS = 1 | 2 | 8 | 16 | 32 | 64
BACKGROUND_BIT = 16
FEWEST_SOFT_EDGE_LEVELS = 8
GREYSCALE_MIXING = 2.0
"""Levels times the share of touching pixels that differ: hundreds in an image, near 0 in a label map."""


def split_labels(values: np.ndarray, grid: Grid, file_name: str, *, numbered: bool) -> list[Drawing]:
    """A mask for each non-zero value, named by that value if the values are `numbered`, else in order."""
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, nan=0)
    if not values.any():
        return []
    if are_bit_flags(values):
        return split_labels((values == 0).view(np.uint8), grid, file_name, numbered=False)
    corners = values[np.ix_(*[[0, -1]] * 3)].ravel()
    if corners.all() and 0.5 < (values == corners[0]).mean() < 1:
        raise InputError(f"The background of {file_name} is not black, or 0. Save it as white on black.")
    window = Mask.from_voxels(values, grid).window
    values = values[window]
    levels, counts = np.unique(values[values != 0], return_counts=True)
    if len(levels) == 1 and levels[0] > 0:
        number = levels[0] if numbered and levels[0] in range(1, WHITE) else 1
        return [Drawing.numbered(number, Mask.from_voxels(values, grid, window))]
    if _has_soft_edge(levels, counts):
        return [Drawing.numbered(1, Mask.from_voxels(values > WHITE / 2, grid, window))]
    if (
        levels[0] < 0
        or (levels % 1).any()
        or len(levels) > limits.LESIONS.maximum
        or _is_grey(values, levels)
    ):
        raise InputError(
            f"{file_name} has {len(levels):,} values from {levels[0]:g} to {levels[-1]:g}, like an image "
            "or a probability map. Give a mask: 0 outside, and one whole number for each lesion."
        )
    return [
        Drawing.numbered(level if numbered else position, Mask.from_voxels(values == level, grid, window))
        for position, level in enumerate(levels, 1)
    ]


def are_bit_flags(values: np.ndarray) -> bool:
    """Whether this is an analysis mask of the I-SPY trials, in which 0 is tumour.

    Each bit is a reason to exclude a voxel: too little enhancement, too few neighbours, background, outside
    the reader's box, or omitted by hand.
    """
    if np.count_nonzero(values) < values.size / 2:
        return False
    levels = np.unique(values)
    are_flags = not (levels % 1).any() and not (levels.astype(int) & ~EXCLUSION_BITS).any()
    return bool(are_flags and len(levels) > 2 and levels[-1] >= BACKGROUND_BIT)


def read_picture_labels(file: Path | IO[bytes], name: str) -> np.ndarray:
    """Shape (page, row, column): 0 where black or transparent, else one value for each colour."""
    from PIL import ImageOps, ImageSequence

    from ..pictures.reading import opened_raster

    pages = []
    with opened_raster(file, name) as stored:
        limits.PICTURE_PIXELS.check(stored.width * stored.height * getattr(stored, "n_frames", 1), name)
        for picture in map(ImageOps.exif_transpose, ImageSequence.Iterator(stored)):
            is_plain_grey = picture.mode[0] in "1LIF" and not picture.has_transparency_data
            pixels = np.asarray(picture if is_plain_grey else picture.convert("RGBA"))
            pages.append(_colour_labels(pixels) if pixels.ndim == 3 else pixels + np.uint8(0))
        return np.array(pages)


def _colour_labels(rgba: np.ndarray) -> np.ndarray:
    red, green, blue, alpha = np.moveaxis(rgba, -1, 0)
    painted = alpha > alpha.max() // 2
    brightest = np.maximum(np.maximum(red, green), blue) * painted
    if not brightest.any():
        # Black paint on a transparent sheet, or a wholly black picture.
        return painted.astype(np.uint8) * (not painted.all())
    colours = (red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue) * painted
    # Many colours are shades of one paint, blended with the background.
    return colours if len(np.unique(colours[colours > 0])) < FEWEST_SOFT_EDGE_LEVELS else brightest


def _has_soft_edge(levels: np.ndarray, counts: np.ndarray) -> bool:
    """Whether this is a 0/255 mask whose edge was blurred by resizing or by JPEG."""
    if len(levels) < FEWEST_SOFT_EDGE_LEVELS or levels[-1] != WHITE or levels[0] < 0:
        return False
    return counts[levels > 0.9 * WHITE].sum() > 0.6 * counts[levels > 0.1 * WHITE].sum()


def _is_grey(values: np.ndarray, levels: np.ndarray) -> bool:
    left, right = values[..., :-1], values[..., 1:]
    touching = (left != 0) & (right != 0)
    differing = np.count_nonzero(touching & (left != right))
    return bool(len(levels) * differing > GREYSCALE_MIXING * np.count_nonzero(touching))
