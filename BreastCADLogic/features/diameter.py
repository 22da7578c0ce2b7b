"""The largest distance within a set of points, exactly, without trying every pair."""

import math

import numpy as np

PAIRS_AT_ONCE = 100_000


def largest_distance(points: np.ndarray, groups: np.ndarray | None = None) -> float:
    """The diameter of points of shape (coordinate, point).

    With `groups`, one small non-negative integer per point, only pairs from one group count.
    """
    if groups is None:
        groups = np.zeros(points.shape[1], np.intp)
    offsets = points - (points.min(axis=1, keepdims=True) + points.max(axis=1, keepdims=True)) / 2
    radii = np.sqrt(np.einsum("ij,ij->j", offsets, offsets))
    longest, batch = 0.0, 1
    while radii.size > 1:
        # The outermost points are tried first.
        outer = radii.argpartition(-batch)[-batch:]
        squares = radii * radii
        chords = (-2 * offsets[:, outer].T) @ offsets + squares + squares[outer, np.newaxis]
        chords[np.arange(batch), outer] = 0  # Rounding leaves a point some way from itself.
        longest = max(longest, math.sqrt((chords * (groups[outer, np.newaxis] == groups)).max()))
        if batch == radii.size:
            break
        # By the triangle inequality, a longer chord needs two radii that add up to more.
        radii[outer] = -np.inf
        group_radii = np.zeros(groups.max() + 1)
        np.maximum.at(group_radii, groups, radii)
        left = np.flatnonzero(radii + group_radii.take(groups) > longest)
        offsets, radii, groups = offsets.take(left, axis=1), radii.take(left), groups.take(left)
        batch = min(left.size, PAIRS_AT_ONCE // max(left.size, 1) + 1)
    return longest
