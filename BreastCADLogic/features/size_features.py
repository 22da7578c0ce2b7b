"""The run-length (glrlm), size-zone (glszm) and dependence (gldm) features, which share their formulas."""

import numpy as np

from .lattice import GreyLevels
from .radiomics_names import SIZE_FORMULAS, size_feature_names
from .size_matrices import size_tallies
from .tallies import Matrices, entropy_terms, in_batches, mean_and_variance


def size_features(grey: GreyLevels) -> dict[str, float]:
    """The 46 features as {"glrlm.RunEntropy": ...}. Run lengths are averaged over directions."""
    batches = in_batches(size_tallies(grey), grey.occupied.size)
    table = np.concatenate([_formulas(matrices, grey) for matrices in batches], axis=1)
    runs = table[:, :-2].mean(axis=1) if table.shape[1] > 2 else np.full(len(table), np.nan)
    return {
        f"{family}.{name}": value
        for family, values in (("gldm", table[:, -1]), ("glrlm", runs), ("glszm", table[:, -2]))
        for name, value in zip(size_feature_names(family), values.tolist(), strict=True)
        if name
    }


def _formulas(matrices: Matrices, grey: GreyLevels) -> np.ndarray:
    """Of shape (formula, matrix), in the order of `SIZE_FORMULAS`."""
    levels = grey.occupied.astype(float)
    level_shares = matrices.marginal(matrices.column, levels.size)
    sizes, size_shares = matrices.distribution(matrices.row)
    level_square, size_square = (levels**2).take(matrices.column), matrices.row.astype(float) ** 2
    small, large = matrices.share / size_square, matrices.share * size_square
    level_uniformity, size_uniformity = (level_shares**2).sum(axis=1), (size_shares**2).sum(axis=1)
    values = {
        "small": matrices.summed(small),
        "large": matrices.summed(large),
        "low": level_shares @ levels**-2,
        "high": level_shares @ levels**2,
        "small_low": matrices.summed(small / level_square),
        "small_high": matrices.summed(small * level_square),
        "large_low": matrices.summed(large / level_square),
        "large_high": matrices.summed(large * level_square),
        "level_non_uniformity": level_uniformity * matrices.totals,
        "level_non_uniformity_normalised": level_uniformity,
        "size_non_uniformity": size_uniformity * matrices.totals,
        "size_non_uniformity_normalised": size_uniformity,
        "percentage": matrices.totals / grey.ranks.size,
        "level_variance": mean_and_variance(levels, level_shares)[1],
        "size_variance": mean_and_variance(sizes, size_shares)[1],
        "entropy": matrices.summed(entropy_terms(matrices.share)),
    }
    return np.array([values[formula] for formula in SIZE_FORMULAS])
