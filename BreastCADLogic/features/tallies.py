"""Counting and entropy for texture, in memory that follows the data and not the range of its values."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

CELLS_AT_ONCE = 30_000

Tally = tuple[np.ndarray, np.ndarray]
"""Distinct codes in rising order, and how often each occurs."""


@dataclass(frozen=True)
class Matrices:
    """The occupied cells of several count matrices, none of them empty, ordered by matrix."""

    totals: np.ndarray
    starts: np.ndarray
    """The first cell of each matrix."""
    matrix: np.ndarray
    row: np.ndarray
    column: np.ndarray
    share: np.ndarray
    """A cell's count over its matrix's total."""

    @classmethod
    def of(cls, tallies: Sequence[Tally], column_count: int) -> "Matrices":
        """From one tally per matrix, whose codes are row x column_count + column."""
        sizes = np.array([codes.size for codes, _ in tallies])
        codes, counts = (np.concatenate(part) for part in zip(*tallies, strict=True))
        starts = sizes.cumsum() - sizes
        totals = np.add.reduceat(counts, starts)
        row = codes // column_count
        matrix = np.arange(sizes.size).repeat(sizes)
        return cls(totals, starts, matrix, row, codes - row * column_count, counts / totals.repeat(sizes))

    def summed(self, per_cell: np.ndarray) -> np.ndarray:
        """The sum over each matrix, along the last axis."""
        return np.add.reduceat(per_cell, self.starts, axis=-1)

    def marginal(self, keys: np.ndarray, key_count: int) -> np.ndarray:
        """The shares summed by a key in [0, key_count) for each cell, of shape (matrix, key)."""
        size = self.totals.size * key_count
        return np.bincount(self.matrix * key_count + keys, self.share, size).reshape(-1, key_count)

    def distribution(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values of a whole-number key of any range, as floats, and the marginal over them."""
        key_count = int(keys.max()) + 1
        if _fits_a_table(key_count * self.totals.size, keys.size):
            values = np.arange(key_count)
        else:
            values, keys = np.unique(keys, return_inverse=True)
        return values.astype(float), self.marginal(keys, values.size)


def in_batches(tallies: Iterable[Tally], column_count: int) -> Iterator[Matrices]:
    """Many small matrices at once, which saves calls, or large ones alone, which saves memory."""
    batch: list[Tally] = []
    cell_count = 0
    for one in tallies:
        batch.append(one)
        cell_count += one[0].size
        if cell_count > CELLS_AT_ONCE:
            yield Matrices.of(batch, column_count)
            batch, cell_count = [], 0
    if batch:
        yield Matrices.of(batch, column_count)


def tally(codes: np.ndarray, code_count: int) -> Tally:
    """The distinct values among `codes`, which lie in [0, code_count), and how often each occurs."""
    if not _fits_a_table(code_count, codes.size):
        return np.unique(codes, return_counts=True)
    counts = np.bincount(codes)
    distinct = (counts != 0).nonzero()[0]
    return distinct, counts.take(distinct)


def entropy_terms(shares: np.ndarray) -> np.ndarray:
    """−p·log₂p for each share, and 0 for an empty one."""
    return -shares * np.log2(np.maximum(shares, 1e-300))


def entropy_bits(shares: np.ndarray) -> np.ndarray:
    """The entropy of the distributions along the last axis."""
    return entropy_terms(shares).sum(axis=-1) + 0.0  # Adding zero turns -0.0 into 0.0.


def mean_and_variance(values: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of `values` under each row of `shares`."""
    mean = shares @ values
    return mean, np.einsum("ij,ij->i", shares, (values - mean[:, None]) ** 2)


def _fits_a_table(cell_count: int, item_count: int) -> bool:
    return cell_count <= 8 * item_count + 4096
