"""Grey-level co-occurrence: symmetric matrices at distance 1, and their features by pyradiomics' names.

grey = GreyLevels(Lattice(inside), equal_width_levels(voxels[inside], 32))
glcm_features(grey, in_plane_directions(grid.slice_axis), pooled=True)["Contrast"]
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import NotMeasurableError
from .lattice import ALL_DIRECTIONS, Direction, GreyLevels
from .tallies import distributions, entropy_bits, entropy_terms, mean_and_variance, tally

CELLS_AT_ONCE = 100_000


@dataclass(frozen=True)
class _Matrices:
    """The occupied cells of several symmetric matrices, on and above the diagonal, ordered by matrix."""

    count: int
    matrix: np.ndarray
    low_rank: np.ndarray
    high_rank: np.ndarray
    share: np.ndarray
    """Of the cell and its mirror image together."""


def glcm_features(
    grey: GreyLevels,
    directions: Sequence[Direction] = ALL_DIRECTIONS,
    *,
    pooled: bool = False,
    level_count: int | None = None,
    log_base: float = 2,
    mcc: bool = False,
) -> dict[str, float]:
    """The mean of `glcm_features_by_direction` over the directions."""
    by_direction = glcm_features_by_direction(
        grey, directions, pooled=pooled, level_count=level_count, log_base=log_base, mcc=mcc
    )
    return {name: float(values.mean()) for name, values in by_direction.items()}


def glcm_features_by_direction(
    grey: GreyLevels,
    directions: Sequence[Direction] = ALL_DIRECTIONS,
    *,
    pooled: bool = False,
    level_count: int | None = None,
    log_base: float = 2,
    mcc: bool = False,
) -> dict[str, np.ndarray]:
    """Each feature for each direction that holds a pair of voxels, or for one `pooled` matrix.

    Correlation, Imc1 and MCC are NaN for a matrix of one level. `level_count` scales Idn and Idmn, and is
    by default the highest level. `log_base` is that of the entropies, also inside Imc2. MCC is given only
    if asked for, as it takes the cube of the number of levels.
    """
    parts = [
        _features(matrices, grey.occupied, level_count or int(grey.occupied[-1]), log_base)
        | ({"MCC": _maximum_correlation(matrices)} if mcc else {})
        for matrices in _co_occurrences(grey, directions, pooled)
    ]
    if not parts:
        raise NotMeasurableError("No two voxels of the lesion are neighbours, so it has no texture.")
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _co_occurrences(grey: GreyLevels, directions: Sequence[Direction], pooled: bool) -> Iterator[_Matrices]:
    """Matrices in batches: many at once saves calls, one at a time saves memory when they are large."""
    lattice, side = grey.lattice, grey.occupied.size + 1
    code_type = np.min_scalar_type(side * side)
    own = grey.ranks.astype(grey.flat.dtype)
    cells: list[np.ndarray] = []
    counts: list[np.ndarray] = []
    for direction in lattice.spanned(directions):
        other = grey.flat[lattice.step(direction) :].take(lattice.positions)
        # Pairs that leave the region get the highest codes, where one cut removes them.
        codes = np.maximum(own, other).astype(code_type) * side + np.minimum(own, other)
        occupied, pairs = tally(codes.astype(np.intp), side * side)
        if inside := np.searchsorted(occupied, side * (side - 1)):
            cells.append(occupied[:inside])
            counts.append(pairs[:inside])
        if not pooled and sum(map(len, cells)) > CELLS_AT_ONCE:
            yield _normalised(cells, counts, side)
            cells, counts = [], []
    if cells and pooled:
        merged, cell_of = np.unique(np.concatenate(cells), return_inverse=True)
        cells, counts = [merged], [np.bincount(cell_of, np.concatenate(counts))]
    if cells:
        yield _normalised(cells, counts, side)


def _normalised(cells: list[np.ndarray], counts: list[np.ndarray], side: int) -> _Matrices:
    matrix = np.repeat(np.arange(len(cells)), [len(part) for part in cells])
    codes, pairs = np.concatenate(cells), np.concatenate(counts)
    high_rank = codes // side
    share = pairs / np.bincount(matrix, pairs).take(matrix)
    return _Matrices(len(cells), matrix, codes - high_rank * side, high_rank, share)


def _features(
    matrices: _Matrices, levels: np.ndarray, level_count: int, log_base: float
) -> dict[str, np.ndarray]:
    matrix, share, count = matrices.matrix, matrices.share, matrices.count
    low, high = levels.take(matrices.low_rank), levels.take(matrices.high_rank)
    sums, sum_shares = distributions(matrix, low + high, share, count)
    differences, difference_shares = distributions(matrix, high - low, share, count)
    level_shares = _level_shares(matrices, levels.size)

    starts = np.searchsorted(matrix, np.arange(count))
    probability = np.where(low == high, share, share / 2)
    per_bit = 1 / math.log2(log_base)
    off_diagonal = difference_shares @ (differences > 0)
    joint_entropy = (np.add.reduceat(entropy_terms(share), starts) + off_diagonal) * per_bit
    level_entropy = entropy_bits(level_shares) * per_bit
    information = np.maximum(2 * level_entropy - joint_entropy, 0)

    mean, variance = mean_and_variance(levels.astype(float), level_shares)
    difference_mean, difference_variance = mean_and_variance(differences, difference_shares)
    contrast = difference_shares @ differences**2
    spread = sums - 2 * mean[:, None]
    weighted_squares = sum_shares * spread * spread
    tendency = weighted_squares.sum(axis=1)
    covariance = (tendency - contrast) / 4
    one_level = np.count_nonzero(level_shares, axis=1) == 1
    return {
        "Autocorrelation": covariance + mean**2,
        "ClusterProminence": np.einsum("ij,ij,ij->i", weighted_squares, spread, spread),
        "ClusterShade": np.einsum("ij,ij->i", weighted_squares, spread),
        "ClusterTendency": tendency,
        "Contrast": contrast,
        "Correlation": covariance / np.where(one_level, np.nan, variance),
        "DifferenceAverage": difference_mean,
        "DifferenceEntropy": entropy_bits(difference_shares) * per_bit,
        "DifferenceVariance": difference_variance,
        "Id": difference_shares @ (1 / (1 + differences)),
        "Idm": difference_shares @ (1 / (1 + differences**2)),
        "Idmn": difference_shares @ (1 / (1 + (differences / level_count) ** 2)),
        "Idn": difference_shares @ (1 / (1 + differences / level_count)),
        "Imc1": -information / np.where(one_level, np.nan, level_entropy),
        "Imc2": np.sqrt(-np.expm1(-2 * information)),
        "InverseVariance": difference_shares @ ((differences > 0) / np.maximum(differences, 1) ** 2),
        "JointAverage": mean,
        "JointEnergy": np.add.reduceat(share * probability, starts),
        "JointEntropy": joint_entropy,
        "MaximumProbability": np.maximum.reduceat(probability, starts),
        "SumAverage": 2 * mean,
        "SumEntropy": entropy_bits(sum_shares) * per_bit,
        "SumSquares": variance,
    }


def _level_shares(matrices: _Matrices, rank_count: int) -> np.ndarray:
    """The marginal distributions, of shape (matrix, rank)."""
    first_cells, size = matrices.matrix * rank_count, matrices.count * rank_count
    low = np.bincount(first_cells + matrices.low_rank, matrices.share, size)
    high = np.bincount(first_cells + matrices.high_rank, matrices.share, size)
    return (low + high).reshape(matrices.count, rank_count) / 2


def _maximum_correlation(matrices: _Matrices) -> np.ndarray:
    """Q is similar to the square of the symmetric p(i,j)/√(pₓ(i)pₓ(j)), whose eigenvalues are stable."""
    side = int(matrices.high_rank.max()) + 1
    joint = np.zeros((matrices.count, side, side))
    joint[matrices.matrix, matrices.low_rank, matrices.high_rank] = matrices.share / 2
    joint = joint + joint.transpose(0, 2, 1)
    level_shares = joint.sum(axis=2)
    scale = 1 / np.sqrt(np.where(level_shares > 0, level_shares, 1))
    magnitudes = np.sort(np.abs(np.linalg.eigvalsh(joint * scale[:, :, None] * scale[:, None, :])))
    return np.where(np.count_nonzero(level_shares, axis=1) > 1, magnitudes[:, max(side - 2, 0)], np.nan)
