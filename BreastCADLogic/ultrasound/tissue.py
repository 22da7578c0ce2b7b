"""The B-mode pixels around one lesion, cleared of overlays, and patches resampled from them."""

from dataclasses import dataclass

import numpy as np

from ..imaging.grid import Window
from ..imaging.pictures import Picture
from ..imaging.sampling import Sampling
from ..imaging.windows import overlap
from .overlays import burnt_in_pixels, coloured_pixels, filled_in, tint_of, with_fringe

WHITE = 255.0
BLANK = 3.0
"""Grey levels up to this are the frame's background, unless there is tissue on both sides of them."""


@dataclass(frozen=True, eq=False)
class Patch:
    grey: np.ndarray
    """From 0 to 255."""
    scanned: np.ndarray
    """False outside the pane, and outside the fan of a curved probe."""


@dataclass(frozen=True, eq=False)
class Tissue:
    window: Window
    grey: np.ndarray
    """Fills the window, from 0 to 255, with overlays filled in."""
    coloured: np.ndarray
    burnt_in: np.ndarray

    @classmethod
    def cut(cls, picture: Picture, pane: Window, wanted: Window) -> "Tissue":
        window = overlap(wanted, pane)
        grey = grey_levels(picture, window)
        coloured = np.zeros(grey.shape, bool)
        if picture.rgb is not None:
            coloured = coloured_pixels(picture.rgb[window], tint_of(picture.rgb[pane]))
        burnt_in = burnt_in_pixels(grey) & ~coloured
        return cls(window, filled_in(grey, with_fringe(coloured | burnt_in)), coloured, burnt_in)

    def patch(self, sampling: Sampling) -> Patch:
        grey = sampling.sample(self.grey, self.window)
        in_window = sampling.within(self.window)
        echoes = (grey > BLANK) & in_window
        # A cyst or a shadow can be as black as the background, but it has echoes to its left and right.
        from_left = np.logical_or.accumulate(echoes, axis=1)
        from_right = np.logical_or.accumulate(echoes[:, ::-1], axis=1)[:, ::-1]
        return Patch(grey, from_left & from_right)


def grey_levels(picture: Picture, window: Window) -> np.ndarray:
    """From 0 to 255, whatever the file's depth."""
    return picture.image.voxels[0][window].astype(np.float32) / np.float32(picture.full_scale / WHITE)
