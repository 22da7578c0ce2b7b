"""Arithmetic on windows, without their grid."""

import numpy as np
from numpy.typing import ArrayLike

from .grid import Window


def start_of(window: Window) -> np.ndarray:
    return np.array([span.start for span in window])


def size_of(window: Window) -> np.ndarray:
    return np.array([max(span.stop - span.start, 0) for span in window])


def centre_of(window: Window) -> np.ndarray:
    return start_of(window) + (size_of(window) - 1) / 2


def grown(window: Window, margin: ArrayLike) -> Window:
    """A picture's `window` with `margin` more pixels on each side, which may take it outside the frame."""
    margins = np.broadcast_to(np.ceil(margin).astype(int), 2).tolist()
    return tuple(slice(span.start - by, span.stop + by) for span, by in zip(window, margins, strict=True))


def overlap(first: Window, second: Window) -> Window:
    starts = np.maximum(start_of(first), start_of(second)).tolist()
    return tuple(
        slice(start, max(min(one.stop, other.stop), start))
        for start, one, other in zip(starts, first, second, strict=True)
    )
