"""A region's voxels and grey levels, laid out so that every neighbour is a fixed step away in one array."""

from collections.abc import Sequence
from functools import cached_property
from itertools import product

import numpy as np

from .tallies import tally

Direction = tuple[int, ...]

ALL_DIRECTIONS: tuple[Direction, ...] = tuple(
    sorted((step for step in product((-1, 0, 1), repeat=3) if step > (0, 0, 0)), key=np.count_nonzero)
)
"""One of each opposite pair of the 26 neighbours, as (slice, row, column) steps; the axes first."""


def in_plane_directions(across_axis: int) -> tuple[Direction, ...]:
    """The four directions that stay within a slice across an array axis."""
    return tuple(direction for direction in ALL_DIRECTIONS if direction[across_axis] == 0)


class Lattice:
    """The part of texture that depends on the region alone, and so serves all maps of a lesion."""

    def __init__(self, inside: np.ndarray) -> None:
        """`inside` is a 3D array of booleans, at least one of them true."""
        self.region = inside
        # One empty column, row and slice keep every step from wrapping into the region or off the array.
        slices, rows, columns = inside.shape
        padded = np.zeros((slices + 1, rows + 1, columns + 1), bool)
        padded[:-1, :-1, :-1] = inside
        self._slice_length, self._row_length = (rows + 1) * (columns + 1), columns + 1
        self.inside = padded.ravel()
        self.positions = np.flatnonzero(self.inside)
        """Where the region's voxels lie in the flat array, in the order of `values[inside]`."""

    def step(self, direction: Direction) -> int:
        """How far on the neighbour lies in the flat array."""
        return direction[0] * self._slice_length + direction[1] * self._row_length + direction[2]

    def spanned(self, directions: Sequence[Direction]) -> list[Direction]:
        """Those of `directions` along which the region's box is more than one voxel long."""
        flat_axes = [axis for axis, size in enumerate(self.region.shape) if size == 1]
        if not flat_axes:
            return list(directions)
        return [direction for direction in directions if not any(direction[axis] for axis in flat_axes)]

    def _meets_twice(self, direction: Direction) -> bool:
        """Whether some line in this direction meets the region twice, even with a gap between."""
        step = self.step(direction)
        if (self.inside[step:] & self.inside[:-step]).any():
            return True
        indices = np.argwhere(self.region)
        axis = int(np.flatnonzero(direction)[0])
        line_origins = indices - indices[:, [axis]] * np.array(direction)
        return len(np.unique(line_origins, axis=0)) < len(indices)

    @cached_property
    def run_directions(self) -> list[Direction]:
        """The directions over which pyradiomics averages run lengths."""
        return [direction for direction in self.spanned(ALL_DIRECTIONS) if self._meets_twice(direction)]


class GreyLevels:
    """One map's levels on a lattice. Only occupied levels take memory, so their range may be huge."""

    def __init__(self, lattice: Lattice, levels: np.ndarray) -> None:
        """`levels` holds an integer from 1 for each voxel, in the order of `values[inside]`."""
        self.lattice = lattice
        highest = int(levels.max())
        self.occupied, self.histogram = tally(levels, highest + 1)
        if highest <= levels.size:
            rank_of_level = np.zeros(highest + 1, np.intp)
            rank_of_level[self.occupied] = np.arange(self.occupied.size)
            self.ranks = rank_of_level.take(levels)
        else:
            self.ranks = np.searchsorted(self.occupied, levels)
        """Each voxel's index into `occupied`."""
        self.flat = np.full(lattice.inside.size, self.occupied.size, np.min_scalar_type(self.occupied.size))
        """The ranks on the flat lattice, with one more than the highest outside the region."""
        self.flat[lattice.positions] = self.ranks
