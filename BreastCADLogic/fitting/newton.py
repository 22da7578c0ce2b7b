"""Bounded least squares in two nonlinear parameters, for many voxels at once.

Amplitudes are projected out, so every model here is left with two parameters, and a step within their bounds
has a closed form. Curves have shape (frames, voxels) and parameters (2, voxels). Voxels leave the iteration
as they converge. Inner products of curves are named after their factors: shapes `a` and `b`, and the
derivatives `p` and `q` of the fitted curve in its two parameters.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .voxels import Status, even_slices

BLOCK_VALUES = 65_536
"""Frames × voxels that a model evaluates at once, so that its arrays stay in the processor's cache."""
MAX_ROUNDS = 60
CLOSE_GAIN = 0.02
"""A short step that promises less than this share of the residual is the last, and is taken unchecked."""
NEGLIGIBLE_GAIN = 1e-4
TINY = 1e-30
RIDGE = 1e-6
"""Of a derivative's own length. It keeps the curvature positive when rounding cancels the rest."""


class Quadratic(NamedTuple):
    """The residual near a point: `cost` − 2 g·step + step·H·step."""

    cost: np.ndarray
    g1: np.ndarray
    g2: np.ndarray
    h11: np.ndarray
    h12: np.ndarray
    h22: np.ndarray


class Bounds(NamedTuple):
    low: tuple[float, float]
    high: tuple[float, float]
    reach: tuple[float, float]
    """The longest step in each parameter: about as far as the model stays near its linearisation."""
    settled: float = 1e-4
    """A step shorter than this share of `reach` is the last."""


def minimise_in_box(
    g1: Any, g2: Any, h11: Any, h12: Any, h22: Any, low: Any, high: Any
) -> tuple[np.ndarray, np.ndarray]:
    """The exact minimum of x·H·x − 2 g·x for `low` ≤ x ≤ `high`, which each hold two bounds.

    Clipping x1 solves the problem without x2's bounds. The minimum over x1 is convex in x2, so clipping that
    x2 is right, and x1 follows from it.
    """
    x1 = _clip((g1 * h22 - g2 * h12) / np.maximum(h11 * h22 - h12 * h12, TINY), low[0], high[0])
    x2 = _clip((g2 - h12 * x1) / h22, low[1], high[1])
    return _clip((g1 - h12 * x2) / h11, low[0], high[0]), x2


def in_blocks(evaluate: Callable[..., Any], *arrays: np.ndarray) -> np.ndarray:
    """The rows that `evaluate` returns, stacked. Voxels are on the last axis, and curves come last."""
    n_frames, n_voxels = arrays[-1].shape
    result = None
    for block in even_slices(n_voxels, max(BLOCK_VALUES // n_frames, 1)):
        rows = evaluate(*(array[..., block] for array in arrays))
        if result is None:
            result = np.empty((len(rows), n_voxels), arrays[-1].dtype)
        for target, row in zip(result, rows, strict=True):
            target[block] = row
    assert result is not None
    return result


def refine(
    linearise: Callable[..., Quadratic], start: np.ndarray, box: Bounds, *data: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Descend from `start` by `linearise(parameters, *data)`.

    Returns the parameters, and the indices of the voxels that had not converged when the rounds ran out.
    """
    low, high, reach = (np.array(pair, start.dtype)[:, np.newaxis] for pair in box[:3])
    point = _clip(start, low, high)
    result = np.empty_like(point)
    voxels = np.arange(point.shape[1])
    radius = np.ones(len(voxels), start.dtype)
    local = in_blocks(linearise, point, *data)
    for _ in range(MAX_ROUNDS):
        cost, g1, g2, h11, h12, h22 = local
        limit = reach * radius
        step = np.array(
            minimise_in_box(
                g1, g2, h11, h12, h22, np.maximum(low - point, -limit), np.minimum(high - point, limit)
            )
        )
        gain = step[0] * (2 * (g1 - h12 * step[1]) - h11 * step[0]) + step[1] * (2 * g2 - h22 * step[1])
        length = np.maximum(*(np.abs(step) / reach))
        short = length < 0.1 * radius
        going = (
            (gain > NEGLIGIBLE_GAIN * cost) & (length > box.settled) & ~(short & (gain < CLOSE_GAIN * cost))
        )
        trial = point + step * (going | short)
        result[0][voxels], result[1][voxels] = trial
        kept = np.flatnonzero(going)
        voxels = voxels[kept]
        if not len(kept):
            break
        trial, gain, length, radius = (array.take(kept, axis=-1) for array in (trial, gain, length, radius))
        data = tuple(array.take(kept, axis=-1) for array in data)
        tried = in_blocks(linearise, trial, *data)
        achieved = (cost[kept] - tried[0]) / gain
        radius = np.minimum(2 * radius, 1)
        poor = np.flatnonzero(~(achieved > 0.25))
        radius[poor] = 0.4 * length[poor]
        worse = poor[~(achieved[poor] > 0)]
        trial[:, worse], tried[:, worse] = point[:, kept[worse]], local[:, kept[worse]]
        point, local = trial, tried
    else:
        result[:, voxels] = point
    return _clip(result, low, high), voxels


def box_status(parameters: np.ndarray, box: Bounds, unconverged: np.ndarray) -> np.ndarray:
    """The status of what `refine` returned. A parameter whose bounds are equal is fixed, not stuck."""
    status = np.full(parameters.shape[1], Status.FITTED, np.uint8)
    for values, low, high in zip(parameters, box.low, box.high, strict=True):
        if low < high:
            status[(values <= low + 1e-6) | (values >= high - 1e-6)] = Status.AT_BOUND
    status[unconverged] = Status.NOT_CONVERGED
    return status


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


def _clip(values: np.ndarray, low: Any, high: Any) -> np.ndarray:
    """Unlike `np.clip`, turns NaN into a bound, and costs little on short arrays."""
    return np.fmin(np.fmax(values, low), high)
