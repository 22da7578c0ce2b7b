"""Run lengths, size zones and dependences: counts of items by size (row) and grey level (column)."""

from collections.abc import Iterator

import numpy as np

from .lattice import Direction, GreyLevels
from .tallies import Tally, tally

ALONG_ROW = (0, 0, 1)
AXES = (ALONG_ROW, (0, 1, 0), (1, 0, 0))


def size_tallies(grey: GreyLevels) -> Iterator[Tally]:
    """The runs in each of the lattice's `run_directions`, then the zones, then the dependences.

    All three follow from which neighbours have equal levels, so each direction is compared once.
    """
    lattice, flat = grey.lattice, grey.flat
    dependence = np.ones(flat.size, np.uint8)
    zones = _Zones(grey)
    for direction in lattice.run_directions:
        step = lattice.step(direction)
        # Room for whole lines of `step` voxels, which `_runs` lays side by side.
        padded = np.zeros(-(-flat.size // step) * step + step, bool)
        linked = padded[step : step + flat.size]
        np.equal(flat[:-step], flat[step:], out=linked[:-step])
        linked &= lattice.inside
        dependence += linked.view(np.uint8)
        dependence += padded[: flat.size].view(np.uint8)
        zones.add(direction, linked)
        yield _runs(grey, padded, step)
    yield _by_size_and_rank(*zones.sizes_and_ranks(), grey)
    yield _by_size_and_rank(dependence.take(lattice.positions).astype(np.intp), grey.ranks, grey)


def _by_size_and_rank(sizes: np.ndarray, ranks: np.ndarray, grey: GreyLevels) -> Tally:
    return tally(sizes * grey.occupied.size + ranks, (int(sizes.max(initial=0)) + 1) * grey.occupied.size)


def _runs(grey: GreyLevels, padded_links: np.ndarray, step: int) -> Tally:
    """`padded_links` says, `step` places on, whether a voxel has the level of the one `step` after it."""
    line_length = padded_links.size // step
    along_lines = padded_links.reshape(line_length, step).T.ravel()
    changes = (along_lines[1:] != along_lines[:-1]).nonzero()[0]
    starts = changes[::2]
    lengths = changes[1::2] - starts + 1
    lines = starts // line_length
    ranks = grey.flat.take((starts - lines * line_length) * step + lines).astype(np.intp)
    codes, counts = _by_size_and_rank(lengths, ranks, grey)
    # Most runs are single voxels: they are what the longer runs leave of the histogram.
    rank_count = grey.occupied.size
    singles = grey.histogram - np.bincount(ranks, lengths, rank_count)
    occupied = singles.nonzero()[0]
    return np.concatenate([occupied + rank_count, codes]), np.concatenate([singles.take(occupied), counts])


class _Zones:
    """26-connected regions of one level, found by joining the runs that lie along rows."""

    def __init__(self, grey: GreyLevels) -> None:
        self._grey = grey
        self._links_along_axis: dict[int, np.ndarray] = {}
        self._sources: list[np.ndarray] = [np.empty(0, np.intp)]
        self._targets: list[np.ndarray] = [np.empty(0, np.intp)]
        flat = grey.flat
        self._continues_run = np.zeros(flat.size, bool)
        np.equal(flat[1:], flat[:-1], out=self._continues_run[1:])

    def add(self, direction: Direction, linked: np.ndarray) -> None:
        """Keep only the links that no others imply; in a flat region that leaves one for each run."""
        if direction == ALONG_ROW:
            return
        needed = linked.copy()
        needed[1:] &= ~(linked[:-1] & self._continues_run[1:])
        if direction in AXES:
            self._links_along_axis[direction.index(1)] = linked
        elif (detour := self._links_along_axis.get(direction.index(1))) is not None:
            # A diagonal link adds nothing where a step along its first axis reaches the same level.
            needed &= ~detour
        sources = needed.nonzero()[0]
        self._sources.append(sources)
        self._targets.append(sources + self._grey.lattice.step(direction))

    def sizes_and_ranks(self) -> tuple[np.ndarray, np.ndarray]:
        grey, positions = self._grey, self._grey.lattice.positions
        starts_run = ~self._continues_run.take(positions)
        run_of_voxel = starts_run.cumsum() - 1
        run_at = np.empty(grey.flat.size, np.int32)
        run_at[positions] = run_of_voxel
        sources, targets = (run_at.take(np.concatenate(ends)) for ends in (self._sources, self._targets))
        first_run = _lowest_connected(
            int(run_of_voxel[-1]) + 1, sources.astype(np.intp), targets.astype(np.intp)
        )
        sizes = np.bincount(first_run.take(run_of_voxel))
        zones = (sizes != 0).nonzero()[0]
        return sizes.take(zones), grey.ranks.take(starts_run.nonzero()[0].take(zones))


def _lowest_connected(node_count: int, lower: np.ndarray, higher: np.ndarray) -> np.ndarray:
    """For each node of a graph, the lowest node that it is connected to. Edges run from lower to higher.

    SciPy's `connected_components` takes three to six times as long here, and is slow to import.
    """
    roots = np.arange(node_count)
    while lower.size:
        np.minimum.at(roots, higher, lower)
        while ((shortcut := roots.take(roots)) != roots).any():
            roots = shortcut
        lower, higher = roots.take(lower), roots.take(higher)
        apart = (lower != higher).nonzero()[0]
        lower, higher = lower.take(apart), higher.take(apart)
        lower, higher = np.minimum(lower, higher), np.maximum(lower, higher)
    return roots
