"""Normalised radial length (NRL): how the distance from the centroid varies along a boundary."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .tallies import entropy_bits

HISTOGRAM_BINS = 10
NAMES = ("mean", "sd", "sphericity", "entropy", "ratio", "roughness")


def nrl_features(boundary_points_mm: ArrayLike, centroid_mm: ArrayLike) -> dict[str, float]:
    """The features of Nie et al. (2008) for boundary points of shape (point, 2) or (point, 3).

    Sphericity, the mean over the SD, is NaN for a perfect circle or sphere.
    """
    distances_mm = np.linalg.norm(np.asarray(boundary_points_mm, float) - np.asarray(centroid_mm), axis=1)
    if not distances_mm.max(initial=0) > 0:
        return dict.fromkeys(NAMES, math.nan)
    lengths = distances_mm / distances_mm.max()
    mean, sd = float(lengths.mean()), float(lengths.std())
    deviations = lengths - mean
    # On a lattice some lengths fall exactly on a bin's edge, where rounding must not choose the side.
    bins = np.minimum((lengths * HISTOGRAM_BINS + 1e-7).astype(int), HISTOGRAM_BINS - 1)
    return {
        "mean": mean,
        "sd": sd,
        "sphericity": mean / sd if sd > 1e-9 else math.nan,
        "entropy": float(entropy_bits(np.bincount(bins) / bins.size)),
        "ratio": float(np.maximum(deviations, 0).mean()) / mean,
        "roughness": (float(np.mean((deviations**2) ** 2)) ** 0.25 - sd) / mean,
    }
