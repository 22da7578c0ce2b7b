"""The features of symmetric grey-level co-occurrence matrices at distance 1, by pyradiomics' names."""

import math

import numpy as np

from ..core.errors import NotMeasurableError
from .levels import GreyLevels
from .tallies import Matrices, Tally, entropy_bits, entropy_terms, in_batches, mean_and_variance


def glcm_features_by_direction(grey: GreyLevels) -> dict[str, np.ndarray]:
    """Each feature for each direction that holds a pair. Correlation and Imc1 are NaN for one level."""
    parts = [_features(matrices, grey.levels) for matrices in in_batches(_pairs(grey), grey.levels.size)]
    return dict(zip(parts[0], np.hstack([list(part.values()) for part in parts]), strict=True))


def pooled_glcm_features(grey: GreyLevels, *, log_base: float = 2) -> dict[str, float]:
    """The features, with MCC, of one matrix for all directions. Its time is the cube of the number of levels.

    `log_base` is that of the entropies, also inside Imc2.
    """
    cells, pairs = map(np.concatenate, zip(*_pairs(grey), strict=True))
    counts = np.bincount(cells, pairs, grey.levels.size**2)
    matrix = Matrices([(counts.nonzero()[0], counts[counts > 0])], grey.levels.size)
    features = {name: value.item() for name, value in _features(matrix, grey.levels, log_base).items()}
    return features | {"MCC": _maximum_correlation(matrix, grey.levels.size)}


def _pairs(grey: GreyLevels) -> list[Tally]:
    if pairs := [(cells, counts) for cells, counts in grey.pairs.values() if cells.size]:
        return pairs
    raise NotMeasurableError("No two voxels of the lesion are neighbours, so it has no texture.")


def _features(matrices: Matrices, levels: np.ndarray, log_base: float = 2) -> dict[str, np.ndarray]:
    share = matrices.share
    lower, higher = matrices.column, matrices.column + matrices.row
    low, high = levels.take(lower), levels.take(higher)
    sums, sum_shares = matrices.distribution(low + high)
    differences, difference_shares = matrices.distribution(high - low)
    level_shares = (matrices.marginal(lower, levels.size) + matrices.marginal(higher, levels.size)) / 2

    probability = np.where(low == high, share, share / 2)
    per_bit = 1 / math.log2(log_base)
    off_diagonal = difference_shares @ (differences > 0)
    joint_entropy = (matrices.summed(entropy_terms(share)) + off_diagonal) * per_bit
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
        "Idmn": difference_shares @ (1 / (1 + (differences / levels[-1]) ** 2)),
        "Idn": difference_shares @ (1 / (1 + differences / levels[-1])),
        "Imc1": -information / np.where(one_level, np.nan, level_entropy),
        "Imc2": np.sqrt(-np.expm1(-2 * information)),
        "InverseVariance": difference_shares @ ((differences > 0) / np.maximum(differences, 1) ** 2),
        "JointAverage": mean,
        "JointEnergy": matrices.summed(share * probability),
        "JointEntropy": joint_entropy,
        "MaximumProbability": np.maximum.reduceat(probability, matrices.starts),
        "SumAverage": 2 * mean,
        "SumEntropy": entropy_bits(sum_shares) * per_bit,
        "SumSquares": variance,
    }


def _maximum_correlation(matrix: Matrices, side: int) -> float:
    """Q is similar to the square of the symmetric p(i,j)/√(pₓ(i)pₓ(j)), whose eigenvalues are stable."""
    joint = np.zeros((side, side))
    joint[matrix.column, matrix.column + matrix.row] = matrix.share
    joint = joint + joint.T
    scale = np.sqrt(np.maximum(joint.sum(axis=1), 1e-30))
    magnitudes = np.sort(np.abs(np.linalg.eigvalsh(joint / np.outer(scale, scale))))
    return float(magnitudes[-2]) if np.count_nonzero(joint.any(axis=1)) > 1 else math.nan
