"""Variable projection: amplitudes enter a model linearly, so they are solved for and not searched for.

The inner products of curves that these functions take are named after their factors: shapes `a` and `b`,
the derivatives `p` and `q` of the fitted curve in its two parameters, and the residual `r`.
"""

import numpy as np

from .newton import TINY

RIDGE = 1e-6
"""Of a derivative's own length. It keeps the curvature positive when rounding cancels the rest."""


def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Per voxel, of curves of shape (frames, voxels)."""
    return np.einsum("fv,fv->v", first, second)


def best_row(scores: np.ndarray) -> np.ndarray:
    """`argmax(axis=0)` without its mispredicted branches, at twice the speed. NaN gives row 0."""
    rows = np.arange(len(scores), dtype=np.min_scalar_type(len(scores)))
    is_best = (scores == scores.max(axis=0)).view(np.uint8)
    return (is_best * rows[:, np.newaxis]).max(axis=0).astype(np.intp)


def curvature_of_one(
    aa: np.ndarray, ap: np.ndarray, aq: np.ndarray, pp: np.ndarray, pq: np.ndarray, qq: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Gauss-Newton's h11, h12 and h22, given that the amplitude of `a` follows the parameters."""
    along_p = ap / aa
    return _positive(pp, ap * along_p), pq - aq * along_p, _positive(qq, aq * aq / aa)


def curvature_of_two(
    gram: tuple[np.ndarray, np.ndarray, np.ndarray],
    free: tuple[np.ndarray, np.ndarray],
    with_a: tuple[np.ndarray, np.ndarray],
    with_b: tuple[np.ndarray, np.ndarray],
    derivatives: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The same for two amplitudes, of which only those that are `free` of their bounds follow.

    The other arguments are (aa, ab, bb), (ap, aq), (bp, bq) and (pp, pq, qq).
    """
    (aa, ab, bb), (ap, aq), (bp, bq), (pp, pq, qq) = gram, with_a, with_b, derivatives
    per_aa = free[0] / aa
    overlap = ab * per_aa
    per_bb = free[1] / _positive(bb, ab * overlap)
    bp, bq = bp - overlap * ap, bq - overlap * aq
    p_on_a, p_on_b = ap * per_aa, bp * per_bb
    return (
        _positive(pp, ap * p_on_a + bp * p_on_b),
        pq - aq * p_on_a - bq * p_on_b,
        _positive(qq, aq * aq * per_aa + bq * bq * per_bb),
    )


def _positive(whole: np.ndarray, projected: np.ndarray) -> np.ndarray:
    return np.maximum(whole - projected, RIDGE * whole + TINY)
