"""Counting and entropy for texture, in memory that follows the data and not the range of its values."""

import numpy as np


def tally(codes: np.ndarray, code_count: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values among `codes`, which lie in [0, code_count), and how often each occurs."""
    if not _fits_a_table(code_count, codes.size):
        return np.unique(codes, return_counts=True)
    counts = np.bincount(codes)
    distinct = np.flatnonzero(counts != 0)
    return distinct, counts.take(distinct)


def distributions(
    rows: np.ndarray, keys: np.ndarray, shares: np.ndarray, row_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Sum `shares` by row and integer key. Gives the keys as floats, and a table of shape (row, key)."""
    key_count = int(keys.max()) + 1
    if _fits_a_table(key_count * row_count, keys.size):
        values = np.arange(key_count)
    else:
        values, keys = np.unique(keys, return_inverse=True)
    table = np.bincount(rows * values.size + keys, shares, row_count * values.size)
    return values.astype(float), table.reshape(row_count, -1)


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
