"""Resamples part of a picture, anti-aliased, and carries results back to its pixels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from PIL.Image import Resampling, fromarray

from .grid import Window
from .windows import grown, size_of, start_of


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

    @property
    def window(self) -> Window:
        """From the pixel of the first sample to that of the last."""
        first, last = np.rint([self.first, self.to_frame(np.subtract(self.shape, 1))]).astype(int)
        return tuple(map(slice, first.tolist(), (last + 1).tolist()))

    def to_frame(self, points: np.ndarray) -> np.ndarray:
        return self.first + points * self.step

    def span_within(self, window: Window) -> Window:
        """The samples that fall inside `window` of the frame."""
        low = (start_of(window) - 0.5 - self.first) / self.step
        high = low + size_of(window) / self.step
        starts, stops = (np.clip(np.ceil(edge), 0, self.shape).astype(int).tolist() for edge in (low, high))
        return tuple(map(slice, starts, stops))

    def sample(
        self, pixels: np.ndarray, window: Window, kernel: Resampling = Resampling.BILINEAR
    ) -> np.ndarray:
        """`pixels`, which fill `window`, interpolated or averaged at the samples. Their edge carries on."""
        span = self.span_within(window)
        corners = (
            self.to_frame(start_of(span) + np.outer([0, 1], size_of(span)) - 0.5) + 0.5 - start_of(window)
        )
        # Pillow takes a box inside the picture, and a sample at the edge may reach half a step past it.
        overhang = np.ceil(np.maximum([-corners[0], corners[1] - pixels.shape], 0) - 1e-4).astype(int)
        pixels = pixels.astype(np.float32, copy=False)
        padded = np.pad(pixels, overhang.T, mode="edge") if overhang.any() else pixels
        top, left, bottom, right = np.clip(corners + overhang[0], 0, padded.shape).ravel().tolist()
        inner = fromarray(padded).resize(size_of(span)[::-1].tolist(), kernel, (left, top, right, bottom))
        beyond = [(part.start, size - part.stop) for part, size in zip(span, self.shape, strict=True)]
        return np.pad(np.asarray(inner), beyond, mode="edge")

    def sample_mask(self, inside: np.ndarray, window: Window) -> np.ndarray:
        """The share of each sample that lies in a mask."""
        return self.sample(np.pad(inside, 1), grown(window, 1)) * self.within(grown(window, 1))

    def within(self, window: Window) -> np.ndarray:
        inside = np.zeros(self.shape, bool)
        inside[self.span_within(window)] = True
        return inside

    def spread(self, values: np.ndarray, window: Window) -> np.ndarray:
        """The way back: for each pixel of `window`, the value of the nearest sample."""
        rows, columns = (
            np.rint((np.arange(span.start, span.stop) - first) / step).astype(int)
            for span, first, step in zip(window, self.first, self.step, strict=True)
        )
        return values.take(columns, 1, mode="clip").take(rows, 0, mode="clip")
