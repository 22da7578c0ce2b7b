"""The largest distance within a set of points, exactly, without trying every pair."""

import math

import numpy as np

PAIRS_AT_ONCE = 250_000


def largest_distance(points: np.ndarray, groups: np.ndarray | None = None) -> float:
    """The diameter of points of shape (coordinate, point).

    With `groups`, one small non-negative integer per point, only pairs from one group count.
    """
    if groups is None:
        groups = np.zeros(points.shape[1], np.intp)
    offsets = points - (points.min(axis=1, keepdims=True) + points.max(axis=1, keepdims=True)) / 2
    radii = np.sqrt(np.einsum("ij,ij->j", offsets, offsets))
    group_radii = np.zeros(groups.max() + 1)
    np.maximum.at(group_radii, groups, radii)
    # By the triangle inequality, no chord from a point is longer than its reach.
    reaches = radii + group_radii.take(groups)

    longest = 0.0
    for group in np.argsort(-group_radii):
        if 2 * group_radii[group] <= longest:
            break
        members = np.flatnonzero((groups == group) & (reaches > longest))
        longest = _longest_chord(offsets.take(members, axis=1), radii.take(members), longest)
    return longest


def _longest_chord(offsets: np.ndarray, radii: np.ndarray, to_beat: float) -> float:
    """Try the outermost points first, dropping those that lie too far in to end a longer chord."""
    batch = 16
    while radii.size > 1:
        batch = max(min(4 * batch, PAIRS_AT_ONCE // radii.size), 1)
        order = np.argpartition(-radii, min(batch, radii.size - 1))
        outer, inner = order[:batch], order[batch:]
        squares = radii**2
        chords = (squares - 2 * offsets[:, outer].T @ offsets).max(axis=1) + squares[outer]
        to_beat = max(to_beat, math.sqrt(max(chords.max(), 0)))
        inner = inner[radii[inner] + radii[inner].max(initial=0) > to_beat]
        offsets, radii = offsets[:, inner], radii[inner]
    return to_beat
