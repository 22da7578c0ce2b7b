"""A set of voxels, stored in its bounding box so that work grows with the lesion and not the exam."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.errors import InputError
from .grid import Grid, Window, relative_to


@dataclass(frozen=True, eq=False)
class Mask:
    """Never empty. Make one with `from_voxels`."""

    grid: Grid
    """The grid of the whole image."""
    window: Window
    """The tight bounding box in that grid."""
    voxels: np.ndarray
    """Booleans that fill the window."""

    @classmethod
    def from_voxels(cls, inside: np.ndarray, grid: Grid, window: Window | None = None) -> "Mask":
        """The non-zero voxels of `inside`, which fills `window` of the grid, or all of it."""
        tight: list[slice] = []
        for axis in range(3):
            occupied = np.flatnonzero(inside.any(axis=tuple({0, 1, 2} - {axis})))
            if occupied.size == 0:
                raise InputError("The mask is empty. Mark at least one voxel of the lesion.")
            first, stop = int(occupied[0]), int(occupied[-1]) + 1
            inside = inside[(slice(None),) * axis + (slice(first, stop),)]
            offset = window[axis].start if window else 0
            tight.append(slice(offset + first, offset + stop))
        return cls(grid, tuple(tight), inside.astype(bool))

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.voxels))

    @cached_property
    def centroid_index(self) -> np.ndarray:
        """Mean array index in the whole grid."""
        counts = (self.voxels.sum(axis=others) for others in ((1, 2), (0, 2), (0, 1)))
        return np.array([np.r_[span] @ n / self.count for span, n in zip(self.window, counts, strict=True)])

    @cached_property
    def centre_lps(self) -> np.ndarray:
        return self.grid.to_lps(self.centroid_index)

    @property
    def points_lps(self) -> np.ndarray:
        """The centre of each voxel: shape (voxel, 3)."""
        return self.grid.crop(self.window).to_lps(indices_of(self.voxels))

    @property
    def size_mm(self) -> np.ndarray:
        """The sides of the bounding box."""
        return self.grid.spacing_mm * self.voxels.shape

    def within(self, window: Window) -> np.ndarray:
        """Booleans that fill `window`, which must enclose the mask; `grid.whole` gives the full volume."""
        inside = np.zeros([axis.stop - axis.start for axis in window], bool)
        inside[relative_to(self.window, window)] = self.voxels
        return inside


def indices_of(region: np.ndarray) -> np.ndarray:
    """`np.argwhere`, several times as fast."""
    return np.column_stack(np.unravel_index(np.flatnonzero(region), region.shape))
