"""Grey levels: values as integers from 1, laid out so that every neighbour is a fixed step away."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from ..core.errors import NotMeasurableError
from .tallies import Tally, ranked, tally

Direction = tuple[int, ...]

ALL_DIRECTIONS = tuple(step for step in product((-1, 0, 1), repeat=3) if step > (0, 0, 0))
"""One of each opposite pair of the 26 neighbours, as (slice, row, column) steps."""
MOST_LEVELS = 1e15
"""Past this, neighbouring levels are no longer distinct in double precision."""


def in_plane_directions(across_axis: int) -> tuple[Direction, ...]:
    """The four directions that stay within a slice across an array axis."""
    return tuple(direction for direction in ALL_DIRECTIONS if direction[across_axis] == 0)


class GreyLevels:
    """A region's levels, and which of them are neighbours. Their range may be huge.

    Parameters
    ----------
    region : (slices, rows, columns) array of booleans
    levels : (voxels,) array
        An integer from 1 for each voxel, in the order of `values[region]`.
    directions
        Those in which voxels count as neighbours.
    """

    def __init__(
        self, region: np.ndarray, levels: np.ndarray, directions: Sequence[Direction] = ALL_DIRECTIONS
    ) -> None:
        self.region = region
        from_zero, self.ranks = ranked(levels - 1)
        self.levels = from_zero + 1
        """The level that each of the voxels' `ranks` stands for."""
        self.histogram = np.bincount(self.ranks)
        # One empty column, row and slice keep every step from wrapping into the region or off the array.
        outside = 2 * self.levels.size
        padded = np.full(np.add(region.shape, 1), outside, np.min_scalar_type(outside))
        own = padded[:-1, :-1, :-1][region] = self.ranks.astype(padded.dtype)
        self.flat = padded.ravel()
        """The ranks in one array, with twice their number outside the region."""
        self.inside = self.flat < outside
        self.positions = np.flatnonzero(self.inside)
        spanned = np.compress((np.abs(directions) < region.shape).all(axis=1), directions, axis=0)
        steps = spanned @ (padded[0].size, padded.shape[2], 1)
        self.directions = dict(zip(steps.tolist(), spanned, strict=True))
        """Those that fit into the region's box, by how far on the neighbour lies in `flat`."""
        self.pairs = {step: self._pairs(own, step) for step in self.directions}

    def _pairs(self, own: np.ndarray, step: int) -> Tally:
        """Coded as difference of ranks × number of levels + lower rank, for a cell and its mirror image."""
        other, side = self.flat[step:].take(self.positions), self.levels.size
        lower, code_count = np.minimum(own, other), side * (2 * side + 1)
        codes = (np.maximum(own, other) - lower).astype(np.min_scalar_type(code_count)) * side + lower
        cells, counts = tally(codes, code_count)
        within = cells.searchsorted(side * side)  # Pairs that leave the region come last.
        return cells[:within], counts[:within]


def equal_width_levels(
    values: np.ndarray, count: int, value_range: tuple[float, float] | None = None
) -> np.ndarray:
    """`count` equal bins over `value_range`, by default the values' own. The end bins take any beyond it."""
    values = np.asarray(values, float)
    low, high = value_range or (values.min(), values.max())
    if high <= low:
        return np.ones(values.shape, np.intp)
    # Whole-number signals fall exactly on edges, and must stay on one side when the image is rescaled.
    return np.clip((values - low) * (count / (high - low)) + 1e-9, 0, count - 1).astype(np.intp) + 1


def equal_count_levels(values: np.ndarray, count: int) -> np.ndarray:
    """`count` levels that hold equally many values. Equal values share the level of their middle rank."""
    _, ranks, ties = np.unique(values, return_inverse=True, return_counts=True)
    doubled_middle_ranks = 2 * np.cumsum(ties) - ties
    return (doubled_middle_ranks * count // (2 * values.size) + 1)[ranks].reshape(values.shape)


def fixed_width_levels(values: np.ndarray, width: float) -> np.ndarray:
    """⌊x/width⌋ − ⌊min/width⌋ + 1.

    Bin edges are rounded as pyradiomics rounds them, so a value on an edge gets the same level in both.
    """
    precise = values.astype(float, copy=False)
    low, high = float(precise.min()), float(precise.max())
    if max(-low, high) / width > MOST_LEVELS:
        raise NotMeasurableError(f"Values from {low:g} to {high:g} are too large for bins of {width:g}.")
    lowest = np.float32(low) if values.dtype == np.float32 else np.float64(low)
    edge = lowest - lowest % float(width)
    first_edge, step = float(edge), float(edge + float(width)) - float(edge)
    if abs(step / width - 1) > 1e-3:  # The values' own precision is too coarse to hold the edges.
        first_edge, step = low - low % width, width
    bins = np.floor((precise - first_edge) / step)
    bins -= precise < first_edge + bins * step
    bins += precise >= first_edge + (bins + 1) * step
    return bins.astype(np.intp) + 1
