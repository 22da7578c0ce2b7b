"""Finds what a scanner draws over the tissue, and fills it in from the tissue around it."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy import ndimage

from ..features.contour import EIGHT_NEIGHBOURS
from ..files.pictures.picture import chroma
from .network import CALIPER_FILE, shipped_networks

COLOUR_THRESHOLD = 40
"""A pixel whose channels differ by more, of 255, is not tissue. JPEG noise stays below it."""
LEAST_TINT = 8
DIMMEST_MARK = 80
LEAST_MARK_CONTRAST = 40
WIDEST_MARK_PIXELS = 11
SURE_LOG_ODDS = 2.0
LEAST_EVIDENCE = 15
"""Of a mark: the sum of its pixels' log-odds beyond those."""
EVIDENCE_PER_FALSE_ALARM = 2500
"""More is asked where harsh speckle raises many weak alarms for each pixel."""
SKIN_ROWS = 5
"""The skin's echo along the top is as thin and bright as ink, so what lies only there is no mark."""

_REACH = 8
_RINGS = [(r * y, r * x) for r in (1, 2, 3, 5, _REACH) for y, x in product((-1, 0, 1), repeat=2) if y or x]
_BETWEEN = [(r * y, r * x) for r in (1, 2) for y, x in product((-2, -1, 1, 2), repeat=2) if abs(y * x) == 2]
_STENCIL = np.array(_RINGS + _BETWEEN)
_GRAIN_WIDTH = 31
_PIXELS_AT_ONCE = 512


def tint_of(rgb: np.ndarray) -> np.ndarray | None:
    """The colour of tissue at each brightness from 0 to 255, if it is shown through a sepia or blue map."""
    sample = rgb[:: rgb.shape[0] // 64 + 1, :: rgb.shape[1] // 64 + 1].reshape(-1, 3)
    sample = sample[sample.max(axis=1) > COLOUR_THRESHOLD]
    powers = np.vander(np.linspace(0, 1, 256), 3)
    terms, tinted = powers[_brightness(sample)], chroma(sample) > LEAST_TINT
    # Each round fits a curve through the colours and drops those off it, such as Doppler's.
    for tolerance in (2 * COLOUR_THRESHOLD, COLOUR_THRESHOLD, COLOUR_THRESHOLD / 2):
        curve = np.linalg.lstsq(terms[tinted], sample[tinted])[0]
        tinted &= chroma(sample - terms @ curve) < tolerance
    return powers @ curve if tinted.sum() > len(sample) / 2 else None


def coloured_pixels(rgb: np.ndarray, tint: np.ndarray | None = None) -> np.ndarray:
    """Where `rgb` is neither grey nor of the picture's tint."""
    coloured = chroma(rgb) > COLOUR_THRESHOLD
    if tint is not None:
        colours = rgb[coloured]
        coloured[coloured] = coloured_pixels(colours - tint[_brightness(colours)])
    return coloured


def _brightness(colours: np.ndarray) -> np.ndarray:
    return colours.sum(axis=1) // 3


def burnt_in_pixels(grey: np.ndarray) -> np.ndarray:
    """Calipers, their lines and text, white or grey, as a small network finds them. `grey` runs to 255."""
    (network,) = shipped_networks(CALIPER_FILE)
    levels = grey.astype(np.uint8)  # four times as quick to filter
    levels = levels if np.array_equal(levels, grey) else grey
    # The edge of a broad, level area is no mark, however sharp.
    broad = over_squares(np.maximum, over_squares(np.minimum, levels, WIDEST_MARK_PIXELS), WIDEST_MARK_PIXELS)
    candidates = np.flatnonzero(candidate_pixels(levels) & (levels - broad >= LEAST_MARK_CONTRAST))
    likely = np.zeros(grey.shape, bool)
    if not candidates.size:
        return likely
    log_odds = np.concatenate([*map(network.log_odds, pixel_features(levels, candidates))])
    if np.maximum(log_odds - SURE_LOG_ODDS, 0).sum() <= LEAST_EVIDENCE:
        return likely
    likely.flat[candidates] = log_odds > 0
    pieces = ndimage.label(likely, EIGHT_NEIGHBOURS)[0][likely]
    evidence = np.bincount(pieces, log_odds[log_odds > 0] - SURE_LOG_ODDS)
    false_alarms = np.count_nonzero(evidence[1:] < LEAST_EVIDENCE) / grey.size
    sure = np.zeros_like(likely)
    sure[likely] = (evidence > LEAST_EVIDENCE + EVIDENCE_PER_FALSE_ALARM * false_alarms)[pieces]
    sure[:SKIN_ROWS] = False
    if not sure.any():
        return sure
    # Dots and digits count where they lead to a mark. Alone, they may be calcifications.
    groups, _ = ndimage.label(over_squares(np.maximum, likely, 13))
    likely[likely] = np.isin(groups[likely], groups[sure])
    return likely


def candidate_pixels(levels: np.ndarray) -> np.ndarray:
    """Those that are bright, and much brighter than one nearby."""
    return (levels >= DIMMEST_MARK) & (levels - over_squares(np.minimum, levels, 7) >= LEAST_MARK_CONTRAST)


def pixel_features(levels: np.ndarray, pixels: np.ndarray) -> Iterator[np.ndarray]:
    """What the network sees of pixels, given by flat index, in parts of shape (feature, pixel).

    Ink is level and has steep edges, so each neighbour counts by its difference and by its likeness.
    """
    padded = np.pad(levels, _REACH, mode="reflect").astype(np.result_type(levels, np.int16))
    wider = np.pad(padded, 1, mode="reflect", reflect_type="odd")
    rises = wider[2:, 1:-1] - wider[:-2, 1:-1], wider[1:-1, 2:] - wider[1:-1, :-2]
    sum_type = np.result_type(levels, np.uint16)
    grain = [over_squares(np.add, np.abs(rise).clip(0, 40).astype(sum_type), _GRAIN_WIDTH) for rise in rises]
    strides = np.array([padded.shape[1], 1])
    for start in range(0, len(pixels), _PIXELS_AT_ONCE):
        places = strides @ np.add(np.divmod(pixels[start : start + _PIXELS_AT_ONCE], levels.shape[1]), _REACH)
        own = padded.take(places).astype(np.float32)
        steps = padded.take((_STENCIL @ strides)[:, None] + places) - own
        sizes = np.abs(steps)
        around = [np.log1p(sums.take(places) / np.float32(2 * _GRAIN_WIDTH**2)) - 1.5 for sums in grain]
        yield np.vstack([2 * steps / (sizes + 60), 6 / (sizes + 4) - 0.5, (own - 170) / 50, *around])


def over_squares(combine: np.ufunc, pixels: np.ndarray, width: int) -> np.ndarray:
    """The minimum, maximum or sum over the square of odd `width` round each pixel.

    Doubling the reach with each pass is ten times as fast as SciPy's filters, which work in float64.
    """
    pixels = np.pad(pixels, width // 2, mode="symmetric")
    for _ in range(2):
        combined, reach = pixels, 1
        for digit in f"{width:b}"[1:]:
            combined, reach = combine(combined[:-reach], combined[reach:]), 2 * reach
            if digit == "1":
                combined, reach = combine(combined[:-1], pixels[reach:]), reach + 1
        pixels = combined.T
    return pixels


def with_fringe(marked: np.ndarray) -> np.ndarray:
    """Compression and anti-aliasing spread a mark into the pixels beside it."""
    return over_squares(np.maximum, marked, 3)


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
