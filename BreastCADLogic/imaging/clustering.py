"""Fuzzy c-means with fuzziness 2 (Bezdek 1981)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

CACHED_DISTANCES = 65_536
"""Point-to-centre distances handled at once: few enough to stay in the processor's cache."""
ROUNDING_GUARD = 2e-6
"""Share of a centre's squared norm that keeps float32 squared distances above zero."""


@dataclass(frozen=True, eq=False)
class Clusters:
    centres: np.ndarray
    """Shape (cluster, dimension), by rising mean value."""
    points: np.ndarray
    """Shape (point, dimension). `Clusters(centres, other_points)` assigns points that were not fitted."""

    @cached_property
    def memberships(self) -> np.ndarray:
        """Shape (point, cluster); each row sums to 1. A point on a centre belongs to it alone."""
        parts = []
        for distances in self._squared_distances():
            # Dividing the least distance by each cannot overflow; 0/0 is a point on a centre.
            closeness = np.divide(
                distances.min(axis=0), distances, out=np.ones_like(distances), where=distances > 0
            )
            parts.append(closeness / closeness.sum(axis=0))
        return np.hstack(parts).T

    @cached_property
    def labels(self) -> np.ndarray:
        """Each point's cluster of highest membership."""
        return np.concatenate([distances.argmin(axis=0) for distances in self._squared_distances()])

    def _squared_distances(self) -> Iterator[np.ndarray]:
        from scipy.spatial.distance import cdist

        for chunk in _chunks(len(self.points), len(self.centres)):
            yield cdist(self.centres, self.points[chunk], "sqeuclidean")


def fuzzy_c_means(
    points: ArrayLike, n_clusters: int, *, tolerance: float = 1e-5, max_rounds: int = 300
) -> Clusters:
    """Cluster finite `points` of shape (point, dimension), or (point,). There is nothing random in it.

    It starts from the means of equal-count groups of the points sorted by mean value, and stops when no
    centre moves further than `tolerance` times the points' standard deviation.
    """
    points = np.asarray(points)
    if not 1 <= n_clusters <= len(points):
        raise ValueError(f"{len(points)} points cannot form {n_clusters} clusters.")
    points = points.reshape(len(points), -1)
    n_dimensions = points.shape[1]

    # With rows (x, 1, |x|²) for points and (-2v, |v|², 1) for centres, one product gives every distance.
    rows = np.ones((n_dimensions + 2, len(points)), np.float32)
    coordinates = rows[:n_dimensions]
    origin = np.ones(len(points)) @ points / len(points)
    np.subtract(points.T, origin[:, None], out=coordinates, casting="unsafe")
    np.einsum("dn,dn->n", coordinates, coordinates, out=rows[-1])
    spread = float(np.sqrt(rows[-1].mean(dtype=float))) or 1.0
    coordinates /= spread
    rows[-1] /= spread**2

    centres = _equal_count_means(coordinates, n_clusters)
    blocks = [np.ascontiguousarray(rows[:, chunk]) for chunk in _chunks(len(points), n_clusters)]
    for _ in range(max_rounds):
        previous, centres = centres, _next_centres(centres, blocks)
        if np.abs(centres - previous).max() < tolerance:
            break
    centres = origin + spread * centres
    return Clusters(centres[np.argsort(centres.mean(axis=1), kind="stable")], points)


def _chunks(n_points: int, n_clusters: int) -> list[slice]:
    step = max(CACHED_DISTANCES // max(n_clusters, 4), 1)
    return [slice(start, start + step) for start in range(0, n_points, step)]


def _equal_count_means(coordinates: np.ndarray, n_clusters: int) -> np.ndarray:
    groups = np.array_split(np.argsort(coordinates.sum(axis=0)), n_clusters)
    return np.array([coordinates.take(group, axis=1).mean(axis=1, dtype=float) for group in groups])


def _next_centres(centres: np.ndarray, blocks: list[np.ndarray]) -> np.ndarray:
    squared_norms = np.einsum("cd,cd->c", centres, centres)
    ones = np.ones(len(centres), np.float32)
    guarded_norms = squared_norms * (1 + ROUNDING_GUARD) + 1e-12
    centre_rows = np.column_stack([-2 * centres, guarded_norms, ones]).astype(np.float32)
    sums = np.zeros((len(centres), centres.shape[1] + 1))
    for block in blocks:
        weights = centre_rows @ block
        np.reciprocal(weights, out=weights)
        scales, summed = np.reciprocal(ones @ weights), block[:-1]
        # The memberships' divisor goes to whichever factor of the product has fewer rows.
        if len(centres) > len(summed):
            summed = summed * scales**2
        else:
            weights *= scales
        np.square(weights, out=weights)
        sums += weights @ summed.T
    return sums[:, :-1] / sums[:, -1:]
