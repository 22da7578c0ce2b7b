"""Counting and entropy for texture, in memory that follows the data and not the range of its values."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

CELLS_AT_ONCE = 30_000

Tally = tuple[np.ndarray, np.ndarray]
"""Distinct codes in rising order, and how often each occurs."""


class Matrices:
    """The occupied cells of one count matrix per tally, whose codes are row × `column_count` + column."""

    def __init__(self, tallies: Sequence[Tally], column_count: int) -> None:
        sizes = np.array([codes.size for codes, _ in tallies])
        codes, counts = (np.concatenate(part) for part in zip(*tallies, strict=True))
        self.starts = sizes.cumsum() - sizes
        """The first cell of each matrix. None is empty."""
        self.totals = self.summed(counts)
        self.matrix = np.arange(sizes.size).repeat(sizes)
        self.row = codes // column_count
        self.column = codes - self.row * column_count
        self.share = counts / self.totals.repeat(sizes)

    def summed(self, per_cell: np.ndarray) -> np.ndarray:
        """The sum over each matrix, along the last axis."""
        return np.add.reduceat(per_cell, self.starts, axis=-1)

    def marginal(self, keys: np.ndarray, key_count: int) -> np.ndarray:
        """The shares summed by a key in [0, key_count) for each cell, of shape (matrix, key)."""
        size = self.totals.size * key_count
        return np.bincount(self.matrix * key_count + keys, self.share, size).reshape(-1, key_count)

    def distribution(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values of a whole-number key of any range, as floats, and the marginal over them."""
        values, ranks = ranked(keys)
        return values.astype(float), self.marginal(ranks, values.size)


def in_batches(tallies: Iterable[Tally], column_count: int) -> Iterator[Matrices]:
    """Many small matrices at once, which saves calls, or large ones alone, which saves memory."""
    batch: list[Tally] = []
    cell_count = 0
    for one in tallies:
        batch.append(one)
        cell_count += one[0].size
        if cell_count > CELLS_AT_ONCE:
            yield Matrices(batch, column_count)
            batch, cell_count = [], 0
    if batch:
        yield Matrices(batch, column_count)


def tally(codes: np.ndarray, code_count: int) -> Tally:
    """The distinct values among `codes`, which lie in [0, code_count), and how often each occurs."""
    if code_count > 8 * codes.size + 4096:
        distinct, counts = np.unique(codes, return_counts=True)
        return distinct.astype(np.intp), counts
    counts = np.zeros(code_count, np.intp)
    np.add.at(counts, codes.astype(np.intp, copy=False), 1)  # Faster than `bincount`, which seeks the range.
    distinct = (counts != 0).nonzero()[0]
    return distinct, counts.take(distinct)


def ranked(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rising values that include the whole numbers `keys` and are no more than they; each key's index."""
    if (highest := keys.max(initial=0)) < keys.size:
        return np.arange(highest + 1), keys
    return np.unique(keys, return_inverse=True)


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
