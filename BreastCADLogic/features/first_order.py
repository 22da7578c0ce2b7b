"""The 18 first-order features, which ignore where each value lies."""

import math

import numpy as np

from .tallies import entropy_bits


def first_order_features(
    values: np.ndarray, histogram: np.ndarray, voxel_volume_mm3: float
) -> dict[str, float]:
    """By pyradiomics' names. `histogram` counts the values in each grey level."""
    ordered = np.sort(values).astype(float, copy=False)
    count, lowest, highest = ordered.size, float(ordered[0]), float(ordered[-1])
    p10, p25, median, p75, p90 = (_quantile(ordered, share) for share in (0.1, 0.25, 0.5, 0.75, 0.9))
    # The rounded mean of equal values can differ from them, which would give noise a skewness.
    mean = float(ordered.sum()) / count if highest > lowest else lowest
    deviations = ordered - mean
    squares = deviations * deviations
    variance = float(squares.sum()) / count
    energy = float(ordered @ ordered)
    central = ordered[ordered.searchsorted(p10) : ordered.searchsorted(p90, "right")]
    shares = histogram / count
    return {
        "10Percentile": p10,
        "90Percentile": p90,
        "Energy": energy,
        "Entropy": float(entropy_bits(shares)),
        "InterquartileRange": p75 - p25,
        "Kurtosis": float(squares @ squares) / count / variance / variance if variance else 0.0,
        "Maximum": highest,
        "Mean": mean,
        "MeanAbsoluteDeviation": float(np.abs(deviations).sum()) / count,
        "Median": median,
        "Minimum": lowest,
        "Range": highest - lowest,
        "RobustMeanAbsoluteDeviation": (
            float(np.abs(central - central.sum() / central.size).sum()) / central.size
            if central.size
            else math.nan
        ),
        "RootMeanSquared": math.sqrt(energy / count),
        "Skewness": float(squares @ deviations) / count / variance / math.sqrt(variance) if variance else 0.0,
        "TotalEnergy": energy * voxel_volume_mm3,
        "Uniformity": float(shares @ shares),
        "Variance": variance,
    }


def _quantile(ordered: np.ndarray, share: float) -> float:
    """As `np.quantile`, which would partition the sorted values again and double the time."""
    index, fraction = divmod(share * (ordered.size - 1), 1)
    below, above = float(ordered[int(index)]), float(ordered[min(int(index) + 1, ordered.size - 1)])
    return below + (above - below) * fraction if fraction < 0.5 else above - (above - below) * (1 - fraction)
