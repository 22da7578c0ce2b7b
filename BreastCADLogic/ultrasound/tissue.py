"""The B-mode pixels around one lesion, cleared of overlays, and patches resampled from them."""

from dataclasses import dataclass

import numpy as np
import PIL.Image
from numpy.typing import ArrayLike

from ..imaging.grid import Window
from ..imaging.pictures import Picture
from .overlays import burnt_in_pixels, coloured_pixels, filled_in, tint_of, with_fringe
from .panes import grown, overlap, size_of, start_of

WHITE = 255.0
BLANK = 3.0
"""Grey levels up to this are the frame's background, unless there is tissue on both sides of them."""


@dataclass(frozen=True, eq=False)
class Sampling:
    """Evenly spaced sample points in a frame. Everything is in its pixels, as (row, column)."""

    first: np.ndarray
    step: np.ndarray
    shape: tuple[int, ...]

    @classmethod
    def covering(cls, window: Window, step: ArrayLike, margin: ArrayLike = 0) -> "Sampling":
        """Samples over `window` and `margin` more samples on each side, with the same centre."""
        step = np.broadcast_to(np.asarray(step, float), 2)
        counts = np.ceil(size_of(window) / step - 1e-6 + 2 * np.ceil(margin)).astype(int)
        first = start_of(window) + (size_of(window) - 1 - (counts - 1) * step) / 2
        return cls(first, step, tuple(counts.tolist()))

    def to_frame(self, points: np.ndarray) -> np.ndarray:
        return self.first + points * self.step

    def span_within(self, window: Window) -> Window:
        """The samples that fall inside `window` of the frame."""
        low = (start_of(window) - 0.5 - self.first) / self.step
        high = low + size_of(window) / self.step
        starts, stops = (np.clip(np.ceil(edge), 0, self.shape).astype(int).tolist() for edge in (low, high))
        return tuple(map(slice, starts, stops))

    def sample(self, pixels: np.ndarray, window: Window) -> np.ndarray:
        """`pixels`, which fill `window`, interpolated or averaged at the samples. Their edge carries on."""
        span = self.span_within(window)
        counts = size_of(span)
        # Pillow takes a box inside the picture, and a sample at the edge reaches half a step past it.
        reach = np.ceil(self.step / 2).astype(int)
        padded = np.pad(pixels.astype(np.float32, copy=False), np.repeat(reach, 2).reshape(2, 2), mode="edge")
        low = self.to_frame(start_of(span) - 0.5) + 0.5 - start_of(window) + reach
        top, left, bottom, right = np.clip([low, low + counts * self.step], 0, padded.shape).ravel().tolist()
        inner = PIL.Image.fromarray(padded).resize(
            counts[::-1].tolist(), PIL.Image.Resampling.BILINEAR, (left, top, right, bottom)
        )
        beyond = [(part.start, size - part.stop) for part, size in zip(span, self.shape, strict=True)]
        return np.pad(np.asarray(inner), beyond, mode="edge")

    def sample_mask(self, inside: np.ndarray, window: Window) -> np.ndarray:
        """The share of each sample that lies in a mask."""
        return self.sample(np.pad(inside, 1), grown(window, 1)) * self.within(grown(window, 1))

    def within(self, window: Window) -> np.ndarray:
        inside = np.zeros(self.shape, bool)
        inside[self.span_within(window)] = True
        return inside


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
