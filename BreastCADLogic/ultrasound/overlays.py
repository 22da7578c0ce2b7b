"""Finds what a scanner draws over the tissue, and fills it in from the tissue around it."""

import numpy as np
from scipy import ndimage

from ..features.contour import EIGHT_NEIGHBOURS

COLOUR_THRESHOLD = 40
"""The difference between colour channels, of 255, above which a pixel is no tissue. JPEG noise stays below."""
CROSS_ARM_PIXELS = (3, 5, 8)
CROSS_BRIGHTNESS = 150
CROSS_CONTRAST = 50
"""Grey levels by which all four arms of a caliper outshine all four gaps between them."""
STROKE_CONTRAST = 45
MAX_CALIPERS = 12

_UPRIGHT = np.array([[0, 1], [1, 0], [0, -1], [-1, 0]])
_DIAGONAL = np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]])


def tint_of(rgb: np.ndarray) -> np.ndarray | None:
    """Each channel's share of the strongest, if the picture is shown through a sepia or blue map."""
    sample = rgb[:: rgb.shape[0] // 64 + 1, :: rgb.shape[1] // 64 + 1].reshape(-1, 3)
    sample = sample[sample.max(axis=1) > COLOUR_THRESHOLD]
    tint = np.median(sample / sample.max(axis=1, keepdims=True), axis=0) if len(sample) else np.ones(3)
    # Such maps are pale; a stronger cast is a colour overlay.
    return tint if 0.5 < tint.min() < 0.95 else None


def coloured_pixels(rgb: np.ndarray, tint: np.ndarray | None = None) -> np.ndarray:
    """Where `rgb` is neither grey nor of the picture's tint."""
    red, green, blue = np.moveaxis(rgb, -1, 0)
    spread = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    coloured = spread > COLOUR_THRESHOLD
    if tint is not None:
        coloured[coloured] = coloured_pixels(rgb[coloured] / tint)
    return coloured


def caliper_pixels(grey: np.ndarray) -> np.ndarray:
    """The + and × marks in `grey`, which runs from 0 to 255, and the dotted lines between them."""
    crosses = _find_crosses(grey)
    marked = np.zeros(grey.shape, bool)
    if not crosses.any():
        return marked
    labels, count = ndimage.label(ndimage.maximum_filter(crosses, 5))
    centres = np.array(ndimage.center_of_mass(crosses, labels, range(1, min(count, MAX_CALIPERS) + 1)))
    for index, start in enumerate(centres):
        for end in centres[:index]:
            line = np.linspace(start, end, int(np.abs(end - start).max()) + 1)
            marked[tuple(np.rint(line).astype(int).T)] = True
    nearby = ndimage.maximum_filter(marked, 5) | ndimage.maximum_filter(crosses, 3 * max(CROSS_ARM_PIXELS))
    return nearby & (grey - ndimage.grey_opening(grey, size=5) > STROKE_CONTRAST)


def _find_crosses(grey: np.ndarray) -> np.ndarray:
    reach = max(CROSS_ARM_PIXELS)
    padded = np.pad(grey, reach, mode="edge")
    pixels, strides = padded.ravel(), (padded.shape[1], 1)
    rows, columns = np.nonzero(grey >= CROSS_BRIGHTNESS)
    bright = (rows + reach) * strides[0] + columns + reach
    found = np.zeros(padded.shape, bool)
    for arms, gaps in ((_UPRIGHT @ strides, _DIAGONAL @ strides), (_DIAGONAL @ strides, _UPRIGHT @ strides)):
        for length in CROSS_ARM_PIXELS:
            # Most pixels fail on their first gap, so the candidates thin out fast.
            centres = bright
            for gap in gaps:
                centres = centres[pixels[centres] - pixels[centres + length * gap] > CROSS_CONTRAST]
            along_arms = np.outer(np.arange(length // 2 + 1, length + 1), arms).ravel()
            dimmest_arm = pixels[centres[:, None] + along_arms].min(axis=1)
            brightest_gap = pixels[centres[:, None] + length * gaps].max(axis=1)
            found.flat[centres[dimmest_arm - brightest_gap > CROSS_CONTRAST]] = True
    return found[reach:-reach, reach:-reach]


def with_fringe(marked: np.ndarray) -> np.ndarray:
    """Compression and anti-aliasing spread a mark into the pixels beside it."""
    return ndimage.binary_dilation(marked, EIGHT_NEIGHBOURS) if marked.any() else marked


def filled_in(grey: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """`grey` with each marked pixel taken from the nearest that is not."""
    if marked.all() or not marked.any():
        return grey
    filled = grey.copy()
    for tight in ndimage.find_objects(ndimage.label(marked, EIGHT_NEIGHBOURS)[0]):
        window = tuple(slice(max(span.start - 1, 0), span.stop + 1) for span in tight)
        nearest = ndimage.distance_transform_edt(marked[window], return_distances=False, return_indices=True)
        filled[window] = grey[window][tuple(nearest)]
    return filled
