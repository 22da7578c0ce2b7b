"""The panes of a frame that show tissue, and the B-mode pixels around one lesion, cleared of overlays."""

import numpy as np

from ..files.pictures.reading import Picture, Region
from ..imaging.grid import Window
from ..imaging.sampling import Sampling
from ..imaging.windows import centre_of, overlap, size_of
from .overlays import burnt_in_pixels, coloured_pixels, filled_in, tint_of, with_fringe

WHITE = 255.0
BLANK = 3.0
"""Grey levels up to this are the frame's background, unless there is tissue on both sides of them."""
BRIGHTEST_BACKGROUND = 64
BACKGROUND_SHARE = 0.25
"""A dark grey that fills this much of the pane's rim is background too, as in a video or a screenshot."""


class Tissue:
    """The part of `wanted` that lies in a pane, in grey from 0 to 255, with its overlays filled in."""

    def __init__(self, picture: Picture, pane: Window, wanted: Window) -> None:
        self.window = overlap(wanted, pane)
        self.background = background_of(picture, pane)
        grey = grey_levels(picture, self.window)
        self.coloured = np.zeros(grey.shape, bool)
        if picture.rgb is not None:
            self.coloured = coloured_pixels(picture.rgb[self.window], tint_of(picture.rgb[pane]))
        self.burnt_in = burnt_in_pixels(grey) & ~self.coloured
        self.grey = filled_in(grey, with_fringe(self.coloured | self.burnt_in))

    def patch(self, sampling: Sampling) -> tuple[np.ndarray, np.ndarray]:
        """Grey at the samples, and which were scanned: none outside the pane or a curved probe's fan."""
        grey = sampling.sample(self.grey, self.window)
        echoes = has_echo(grey, self.background) & sampling.within(self.window)
        # A cyst or a shadow can be as black as the background, but it has echoes to its left and right.
        from_left = np.logical_or.accumulate(echoes, axis=1)
        from_right = np.logical_or.accumulate(echoes[:, ::-1], axis=1)[:, ::-1]
        return grey, from_left & from_right


def whole_frame(picture: Picture) -> Window:
    """Like every window in this folder, it holds rows and columns only."""
    return picture.image.grid.whole[1:]


def pane_at(picture: Picture, point: np.ndarray) -> Window:
    """The largest calibrated region that holds `point`, a row and a column, or else the whole frame."""
    holding = [region_window(region) for region in picture.regions if region.contains(point[1], point[0])]
    frame = whole_frame(picture)
    return overlap(max(holding, key=lambda pane: size_of(pane).prod(), default=frame), frame)


def holds(window: Window, point: np.ndarray) -> bool:
    return bool((np.abs(point - centre_of(window)) < size_of(window) / 2).all())


def region_window(region: Region) -> Window:
    return slice(region.y0, region.y1 + 1), slice(region.x0, region.x1 + 1)


def has_echo(grey: np.ndarray, background: float) -> np.ndarray:
    return (grey > BLANK) & (np.abs(grey - background) > BLANK)


def background_of(picture: Picture, pane: Window) -> float:
    pixels = picture.image.voxels[0][pane]
    rim = np.r_[pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]] * (WHITE / picture.full_scale)
    levels, counts = np.unique(np.rint(rim), return_counts=True)
    level = float(levels[counts.argmax()])
    return level if level <= BRIGHTEST_BACKGROUND and counts.max() > BACKGROUND_SHARE * rim.size else 0.0


def grey_levels(picture: Picture, window: Window) -> np.ndarray:
    """From 0 to 255, whatever the file's depth."""
    return picture.image.voxels[0][window].astype(np.float32) / np.float32(picture.full_scale / WHITE)
