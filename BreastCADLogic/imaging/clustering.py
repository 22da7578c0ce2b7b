"""Fuzzy c-means with fuzziness 2 (Bezdek 1981)."""

import numpy as np
from numpy.typing import ArrayLike

CACHED_DISTANCES = 131_072
"""Point-to-centre distances handled at once: few enough to stay in the processor's cache."""
ROUNDING_GUARD = 2e-6
"""Share of a centre's squared norm that keeps float32 squared distances above zero."""


def fuzzy_c_means(
    points: ArrayLike, n_clusters: int, *, tolerance: float = 1e-5, max_rounds: int = 300
) -> np.ndarray:
    """The centres of fuzzy clusters, starting from equal-count groups of the points sorted by mean value.

    Parameters
    ----------
    points : (point, dimension) or (point,) array
        Finite.
    tolerance : float
        It stops when no centre moves further than this times the points' standard deviation.

    Returns
    -------
    (cluster, dimension) array
        By rising mean value.
    """
    points = np.asarray(points)
    if not 1 <= n_clusters <= len(points):
        raise ValueError(f"{len(points)} points cannot form {n_clusters} clusters.")
    points = points.reshape(len(points), -1)

    # With rows (x, 1, |x|²) for points and (-2v, |v|², 1) for centres, one product gives every distance.
    rows = np.ones((points.shape[1] + 2, len(points)), np.float32)
    coordinates, origin = rows[:-2], np.ones(len(points)) @ points / len(points)
    np.subtract(points.T, origin[:, None], out=coordinates, casting="unsafe")
    np.einsum("dn,dn->n", coordinates, coordinates, out=rows[-1])
    spread = float(np.sqrt(rows[-1].mean(dtype=float))) or 1.0
    coordinates /= spread
    rows[-1] /= spread**2

    groups = np.array_split(np.argsort(coordinates.sum(axis=0)), n_clusters)
    centres = np.array([coordinates.take(group, axis=1).mean(axis=1, dtype=float) for group in groups])
    step = max(CACHED_DISTANCES // max(n_clusters, 8) // 16, 1) * 16
    blocks = [rows[:, start : start + step].copy() for start in range(0, len(points), step)]
    for _ in range(max_rounds):
        previous, centres = centres, _next_centres(centres, blocks)
        if np.abs(centres - previous).max() < tolerance:
            break
    centres = origin + spread * centres
    return centres[np.argsort(centres.mean(axis=1), kind="stable")]


def _next_centres(centres: np.ndarray, blocks: list[np.ndarray]) -> np.ndarray:
    ones = np.ones(len(centres), np.float32)
    guarded_norms = np.vecdot(centres, centres) * (1 + ROUNDING_GUARD) + 1e-12
    centre_rows = np.column_stack([-2 * centres, guarded_norms, ones]).astype(np.float32)
    sums = np.zeros((centres.shape[1] + 1, len(centres)))
    for block in blocks:
        weights = centre_rows @ block
        np.divide(1, weights, out=weights)
        scaled = block[:-1] / np.square(ones @ weights)
        np.square(weights, out=weights)
        # A matrix product first repacks the weights, which a few rows do not repay.
        sums += np.matvec(weights, scaled) if len(scaled) < 8 else scaled @ weights.T
    return (sums[:-1] / sums[-1]).T
