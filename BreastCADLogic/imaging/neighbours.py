"""Points that lie close together."""

import numpy as np

_NUMBERS_AT_ONCE = 4_000_000


def nearest_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """From each row of `points` to the nearest of `others`. It is quicker than importing SciPy's tree."""
    # With rows (x, 1) and (−2y, |y|²), one product gives all but |x|² of each squared distance.
    rows, columns = np.c_[points, np.ones(len(points))], np.c_[-2 * others, (others**2).sum(1)]
    parts = np.array_split(rows, len(points) * len(others) // 100_000 + 1)
    least = np.concatenate([(part @ columns.T).min(axis=1) for part in parts])
    return np.sqrt(np.abs(least + (points**2).sum(1)))


def close_pairs(points: np.ndarray, radius: float) -> np.ndarray:
    """(pairs, 2) numbers of the (points, dimensions) rows within `radius` of each other, the lower first."""
    order = np.argsort(points[:, 0], kind="stable")
    points = points[order] - points.mean(0)
    squares, pairs = (points**2).sum(1), [np.empty((0, 2), int)]
    at_once = max(1, _NUMBERS_AT_ONCE // len(points))
    for start in range(0, len(points), at_once):
        block = slice(start, start + at_once)
        # Points further on differ too much in the first dimension alone.
        later = slice(start, np.searchsorted(points[:, 0], points[block, 0].max() + radius, side="right"))
        distances = squares[block, None] - 2 * points[block] @ points[later].T + squares[later]
        pairs.append(start + np.argwhere(np.triu(distances <= radius**2, 1)))
    return np.sort(order[np.vstack(pairs)], axis=1)
