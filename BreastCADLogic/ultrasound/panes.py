"""Rectangles of a frame: the panes that show tissue, and windows cut from them."""

import numpy as np
from numpy.typing import ArrayLike

from ..imaging.grid import Window
from ..imaging.pictures import Picture, Region


def whole_frame(picture: Picture) -> Window:
    """Like every window in this folder, it holds rows and columns only."""
    return picture.image.grid.whole[1:]


def pane_at(picture: Picture, point: np.ndarray) -> Window:
    """The largest calibrated region that holds `point`, a row and a column, or else the whole frame."""
    holding = [region_window(region) for region in picture.regions if region.contains(point[1], point[0])]
    frame = whole_frame(picture)
    return overlap(max(holding, key=lambda pane: size_of(pane).prod(), default=frame), frame)


def region_window(region: Region) -> Window:
    return slice(region.y0, region.y1 + 1), slice(region.x0, region.x1 + 1)


def start_of(window: Window) -> np.ndarray:
    return np.array([span.start for span in window])


def size_of(window: Window) -> np.ndarray:
    return np.array([max(span.stop - span.start, 0) for span in window])


def centre_of(window: Window) -> np.ndarray:
    return start_of(window) + (size_of(window) - 1) / 2


def grown(window: Window, margin: ArrayLike) -> Window:
    """`window` with `margin` more pixels on each side, which may take it outside the frame."""
    margins = np.broadcast_to(np.ceil(margin).astype(int), 2).tolist()
    return tuple(slice(span.start - by, span.stop + by) for span, by in zip(window, margins, strict=True))


def overlap(first: Window, second: Window) -> Window:
    starts = np.maximum(start_of(first), start_of(second)).tolist()
    return tuple(
        slice(start, max(min(one.stop, other.stop), start))
        for start, one, other in zip(starts, first, second, strict=True)
    )
