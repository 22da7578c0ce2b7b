"""Least squares for curves of the form amplitude × shape(x), with amplitude ≥ 0 and x in a range.

The best amplitude for a shape is a projection, so one matrix product gives every voxel's residual at a row of
nodes in x. A polynomial through the nodes around the best one then places the optimum between them. The
search is global, and no shape is ever computed per voxel.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .voxels import best_row, even_slices

CHUNK_VOXELS = 65_536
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
_DERIVE = np.diag(np.arange(1.0, len(STENCIL)), 1)
_TO_FINE = (
    np.vander(np.linspace(-REACH, REACH, 2 * REACH * FINE_STEPS + 1), len(STENCIL), True) @ _TO_POLYNOMIAL
)
_TO_COEFFICIENTS = np.vstack(
    [_TO_POLYNOMIAL, (_DERIVE @ _TO_POLYNOMIAL)[:-1], (_DERIVE @ _DERIVE @ _TO_POLYNOMIAL)[:-2]]
).astype(np.float32)
"""From the values at the stencil to the coefficients of their polynomial, its slope and its curvature."""


class Optimum(NamedTuple):
    x: np.ndarray
    amplitude: np.ndarray
    at_low: np.ndarray
    at_high: np.ndarray
    energy: np.ndarray
    """The sum of squares of the curve, which is not finite if the curve is not."""
    total: np.ndarray
    """The sum of squares about the mean."""
    residual: np.ndarray
    residual_at_high: np.ndarray


class Profile:
    def __init__(self, shape: Callable[[np.ndarray], np.ndarray], low: float, high: float) -> None:
        """`shape` turns n values of x into curves of shape (n, frames)."""
        intervals = max(int(np.ceil((high - low) / NODE_SPACING)), 2 * len(STENCIL))
        self._shape, self._low, self._spacing = shape, float(low), float(high - low) / intervals
        self._atoms, norms = self._unit_shapes(low + self._spacing * np.arange(intervals + 1))
        norms = _between_nodes(norms)
        self._norms = np.array([norms, np.diff(norms, append=norms[-1])])
        self._centres = np.arange(intervals + 1).clip(REACH, intervals - REACH)

    def best(self, curves: np.ndarray) -> Optimum:
        """The optimum of each row of `curves`."""
        n_frames, n_nodes = self._atoms.shape
        # Maps are stored in single precision, which is faster and gives x to about 1e-4.
        real: type[np.floating] = np.float32 if len(curves) > FEW_VOXELS else np.float64
        atoms, ones = self._atoms.T.astype(real), np.ones(n_frames, real)
        node = np.empty(len(curves), np.intp)
        around = np.empty((len(STENCIL), len(curves)), real)
        energy, sums, at_highest = np.empty((3, len(curves)), real)
        for part in even_slices(len(curves), BLOCK_VOXELS):
            block = curves[part].astype(real)
            projections = atoms @ block.T
            np.matmul(block, ones, out=sums[part])
            np.matmul(np.square(block, out=block), ones, out=energy[part])
            node[part], at_highest[part] = best_row(projections), projections[-1]
            # Each view starts one node later, so one index gathers the whole stencil.
            first = (self._centres.take(node[part]) - REACH) * len(block) + np.arange(len(block))
            for shift, row in enumerate(around):
                projections[shift:].take(first, out=row[part], mode="clip")
        centre = self._centres.take(node)
        offset, projection = _peak(around, (node - centre).astype(np.float32))
        position = np.add(centre, offset, dtype=real)

        fine = position * FINE_STEPS
        below = np.floor(fine)
        norm, step = self._norms.astype(real).take(below.astype(np.intp), axis=1, mode="clip")
        norm += (fine - below) * step
        projection = projection.clip(0, np.inf)
        total = energy - sums**2 / n_frames
        total[total < 20 * np.finfo(real).eps * energy] = 0
        return Optimum(
            x=self._low + position * self._spacing,
            amplitude=projection / norm,
            at_low=position <= 0,
            at_high=position >= n_nodes - 1,
            energy=energy,
            total=total,
            residual=(energy - projection**2).clip(0, np.inf),
            residual_at_high=energy - at_highest.clip(0, np.inf) ** 2,
        )

    def lowest_within(self, curves: np.ndarray, optimum: Optimum, residual_limit: np.ndarray) -> np.ndarray:
        """The least x at which each curve can be fitted with a residual of at most `residual_limit`."""
        needed = np.sqrt(np.maximum(optimum.energy - residual_limit, 0))
        within = np.maximum(curves @ self._atoms, 0) >= needed[:, np.newaxis]
        first_node = np.where(within.any(axis=1), self._low + within.argmax(axis=1) * self._spacing, np.inf)
        inside = np.minimum(first_node, optimum.x)
        outside = np.maximum(inside - self._spacing, self._low)
        for _ in range(12):
            middle = (inside + outside) / 2
            fits = np.einsum("vf,fv->v", curves, self._unit_shapes(middle)[0]) >= needed
            inside, outside = np.where(fits, middle, inside), np.where(fits, outside, middle)
        return inside

    def _unit_shapes(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Shapes of length 1, one per column, and the lengths they had."""
        shapes = self._shape(x)
        norms = np.linalg.norm(shapes, axis=1)
        return np.ascontiguousarray(shapes.T / norms), norms


def _between_nodes(values: np.ndarray) -> np.ndarray:
    """At every fine step, from the polynomial through the stencil around it."""
    stencils = values[np.arange(REACH, len(values) - REACH)[:, np.newaxis] + STENCIL]
    middle = REACH * FINE_STEPS
    inner = stencils[:-1] @ _TO_FINE[middle : middle + FINE_STEPS].T
    return np.concatenate([_TO_FINE[:middle] @ stencils[0], inner.ravel(), _TO_FINE[middle:] @ stencils[-1]])


def _peak(around: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Place and height of the maximum, within one node of `start`, of the polynomial through `around`."""
    # Differences from the highest node are small, so float32 loses nothing that matters.
    highest = around.max(axis=0)
    around -= highest
    coefficients = _TO_COEFFICIENTS @ around.astype(np.float32, copy=False)
    polynomial, slope, curvature = np.split(coefficients, [len(STENCIL), 2 * len(STENCIL) - 1])
    low, high = (start - 1).clip(-REACH, REACH), (start + 1).clip(-REACH, REACH)
    offset = start
    for _ in range(2):
        # Where the polynomial bends upward, the step runs uphill to the end of the bracket.
        offset = offset - _horner(slope, offset) / _horner(curvature, offset).clip(-np.inf, -1e-37)
        offset = np.minimum(np.maximum(offset, low), high)
    rise = _horner(polynomial, offset)
    better = (rise > 0) & (offset != start)
    return np.where(better, offset, start), highest + rise * better


def _horner(coefficients: np.ndarray, x: np.ndarray) -> np.ndarray:
    value = coefficients[-1] * x
    for coefficient in coefficients[-2:0:-1]:
        value += coefficient
        value *= x
    return value + coefficients[0]
