"""Least squares for curves of the form amplitude × shape(x), with amplitude ≥ 0 and x in a range.

The best amplitude for a shape is a projection, so one matrix product gives every voxel's residual at a row of
nodes in x. A polynomial through the nodes around the best one then places the optimum between them. The
search is global, and no shape is ever computed per voxel.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .voxels import best_row, even_slices, r_squared

FEW_VOXELS = 64
BLOCK_VOXELS = 4096
"""So many voxels' projections fit in the processor's cache."""
NODE_SPACING = 0.15
"""With x on a logarithmic scale, this places the optimum to about 1e-5."""
FINE_STEPS = 32
"""Per node, in the table of norms, which is interpolated linearly."""
REACH = 3
STENCIL = np.arange(-REACH, REACH + 1)
_TO_POLYNOMIAL = np.linalg.inv(np.vander(STENCIL, increasing=True))
_TO_FINE, _TO_BEYOND = (
    np.vander(places, len(STENCIL), increasing=True) @ _TO_POLYNOMIAL
    for places in (np.arange(FINE_STEPS) / FINE_STEPS, REACH + 1 + np.arange(REACH))
)
"""From the values at a stencil to those of their polynomial: just after its middle, and past its end."""


class Optimum(NamedTuple):
    x: np.ndarray
    amplitude: np.ndarray
    at_low: np.ndarray
    at_high: np.ndarray
    energy: np.ndarray
    """The sum of squares of the curve, which is not finite if the curve is not."""
    residual: np.ndarray
    residual_at_high: np.ndarray
    r_squared: np.ndarray


class Profile:
    def __init__(self, shape: Callable[[np.ndarray], np.ndarray], low: float, high: float) -> None:
        """`shape` turns n values of x into curves of shape (n, frames)."""
        self._last = max(int(np.ceil((high - low) / NODE_SPACING)), 2 * len(STENCIL))
        self._shape, self._low, self._spacing = shape, float(low), float(high - low) / self._last
        shapes = shape(np.linspace(low, high, self._last + 1))
        norms = np.linalg.norm(shapes, axis=1)
        self._atoms = shapes / norms[:, np.newaxis]
        stencils = _continued(norms)[np.arange(self._last + 1)[:, np.newaxis] + REACH + STENCIL]
        self._norms = (stencils @ _TO_FINE.T).ravel()

    def best(self, curves: np.ndarray) -> Optimum:
        """The optimum of each row of `curves`."""
        # Maps are stored in single precision, which is faster and gives x to about 1e-4.
        real: type[np.floating] = np.float32 if len(curves) > FEW_VOXELS else np.float64
        ones = np.ones(curves.shape[1], real)
        atoms = np.vstack([_continued(self._atoms), ones], dtype=real)
        node, energy, sums, at_highest = np.empty((4, len(curves)), real)
        around = np.empty((len(STENCIL), len(curves)), real)
        for part in even_slices(len(curves), BLOCK_VOXELS):
            block = curves[part].astype(real)
            projections = atoms @ block.T
            np.matmul(np.square(block, out=block), ones, out=energy[part])
            at_nodes, sums[part] = projections[REACH : -REACH - 1], projections[-1]
            best = best_row(at_nodes)
            node[part], at_highest[part] = best, at_nodes[-1]
            # Each view starts one node later, so one index gathers the whole stencil.
            first = best * len(block) + np.arange(len(block))
            for shift, row in enumerate(around):
                projections[shift:].take(first, out=row[part], mode="clip")
        offset, projection = _peak(around, (-node).clip(-1, 0), (self._last - node).clip(0, 1))
        position = node + offset

        fine = position * FINE_STEPS
        below = np.floor(fine)
        norms, index = self._norms.astype(real), below.astype(np.intp)
        norm = norms.take(index, mode="clip") + (fine - below) * np.diff(norms).take(index, mode="clip")
        residual = (energy - projection**2).clip(0, np.inf)
        total = energy - sums**2 / len(ones)
        total[total < 20 * np.finfo(real).eps * energy] = 0
        return Optimum(
            x=self._low + position * self._spacing,
            amplitude=projection / norm,
            at_low=position <= 0,
            at_high=position >= self._last,
            energy=energy,
            residual=residual,
            residual_at_high=energy - at_highest.clip(0, np.inf) ** 2,
            r_squared=r_squared(residual, total),
        )

    def lowest_within(self, curves: np.ndarray, optimum: Optimum, residual_limit: np.ndarray) -> np.ndarray:
        """The least x at which each curve can be fitted with a residual of at most `residual_limit`."""
        needed = np.sqrt(np.maximum(optimum.energy - residual_limit, 0))
        within = np.maximum(self._atoms @ curves.T, 0) >= needed
        first_node = np.where(within.any(axis=0), self._low + within.argmax(axis=0) * self._spacing, np.inf)
        inside = np.minimum(first_node, optimum.x)
        outside = np.maximum(inside - self._spacing, self._low)
        for _ in range(12):
            middle = (inside + outside) / 2
            shapes = self._shape(middle)
            fits = np.vecdot(curves, shapes) >= needed * np.linalg.norm(shapes, axis=1)
            inside, outside = np.where(fits, middle, inside), np.where(fits, outside, middle)
        return inside


def _continued(values: np.ndarray) -> np.ndarray:
    """With the polynomials at both ends carried on, so that every node is the middle of a stencil."""
    before, after = (_TO_BEYOND @ end[-len(STENCIL) :] for end in (values[::-1], values))
    return np.concatenate([before[::-1], values, after])


def _peak(around: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Place, from `low` to `high`, and height, at least 0, of the top of the polynomial through `around`."""
    # Differences from the middle node are small, so float32 loses nothing that matters.
    middle = around[REACH].copy()
    around -= middle
    powers = np.arange(1, len(STENCIL), dtype=around.dtype)[:, np.newaxis]
    rise = _TO_POLYNOMIAL[1:].astype(around.dtype) @ around
    slope = powers * rise
    curvature = powers[:-1] * slope[1:]

    def newton(offset: np.ndarray | float, slope: np.ndarray, curvature: np.ndarray) -> np.ndarray:
        # Where the polynomial bends upward, the step runs uphill to the end of the bracket.
        return np.minimum(np.maximum(offset - slope / curvature.clip(-np.inf, -1e-37), low), high)

    offset = newton(0, slope[0], curvature[0])
    offset = newton(offset, _horner(slope, offset), _horner(curvature, offset))
    gain = (offset * _horner(rise, offset)).clip(0, np.inf)
    return offset * (gain > 0), (middle + gain).clip(0, np.inf)


def _horner(coefficients: np.ndarray, x: np.ndarray) -> np.ndarray:
    value = coefficients[-1] * x
    for coefficient in coefficients[-2:0:-1]:
        value += coefficient
        value *= x
    return np.add(value, coefficients[0], out=value)
