"""A smooth field of displacements, and the registration that finds one.

Frames are compared in small patches, each with a brightness and contrast of its own, of either sign. So
enhancement is not taken for motion, and a patch that enhancement has reshaped counts for little.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...core.errors import NotMeasurableError
from ...imaging.coarse import binned, blurred, places_on
from ...imaging.grid import Grid
from ...imaging.image import Image

COARSER_MM = (4.4, 8.8)
PATCH_VOXELS = 5
MOST_PATCHES = 2500
MOST_STEPS = 8
SHORTEST_WAVE_MM = 50.0
BORDER_MM = 25.0
"""The waves level out at their ends, which therefore lie this far outside the image."""
USUAL_SHIFT_MM, USUAL_SPAN_MM = 3.0, 60.0
"""The motion that is expected, and the distance over which it changes. They hold where detail is lacking."""
PATCH_SAMPLES = 8.0
"""How many independent measurements the smoothed voxels of a patch are worth."""
LEAST_MISMATCH, MOST_MISMATCH = 0.03, 0.36
"""One less the squared correlation: of a patch that is as good as any, and of one that still matches."""
LEAST_MATCHED_PATCHES, LEAST_MATCHED_SHARE = 8, 0.15
LEAST_GAIN = 1.6
"""How many times better a tenth of the patches must fit, since some field always fits a little better."""
STILL_SHARE, STILL_GAIN = 0.75, 1.35
"""A frame is not searched if this share of its patches match as they lie, and one step gains less."""
LEAST_SHIFT_MM = 0.7
"""Resampling smooths a frame's noise and detail, which does more harm than a smaller shift."""


@dataclass(frozen=True, eq=False)
class Field:
    """Where the tissue of each place lies in another frame, less that place: a sum of long cosine waves."""

    grid: Grid
    amplitudes_mm: np.ndarray
    """Shape (3, waves, waves, waves): along each axis of `grid`, for each number of half waves on each."""

    @classmethod
    def still(cls, grid: Grid) -> "Field":
        counts = (2 * _lengths_mm(grid) / SHORTEST_WAVE_MM).astype(int) + 1
        return cls(grid, np.zeros((3, *counts), np.float32))

    def waves_at(self, places: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Per axis, the value of each wave at some fractional indices: shape (place, wave)."""
        counts = self.amplitudes_mm.shape[1:]
        axes = zip(places, self.grid.spacing_mm, _lengths_mm(self.grid), counts, strict=True)
        return [
            np.cos(np.pi / length_mm * np.outer(at * step_mm + BORDER_MM, range(count))).astype(np.float32)
            for at, step_mm, length_mm, count in axes
        ]

    def factors(self, grid: Grid) -> tuple[list[np.ndarray], np.ndarray]:
        """What `along_axes` needs to give the displacements on a parallel grid, in its own voxels."""
        order, places = places_on(self.grid, grid)
        waves = self.waves_at([places[order.index(axis)] for axis in range(3)])
        to_voxels = np.linalg.solve(grid.index_to_lps[:3, :3], self.grid.axes_lps).astype(np.float32)
        amplitudes = np.tensordot(to_voxels, self.amplitudes_mm, 1).transpose(0, *np.add(order, 1))
        return [waves[axis] for axis in order], np.ascontiguousarray(amplitudes)

    def shifts_lps_mm(self, grid: Grid) -> np.ndarray:
        """The displacement of every voxel of a parallel grid: shape (*grid.shape, 3)."""
        return np.tensordot(along_axes(*self.factors(grid)), grid.index_to_lps[:3, :3], (0, 1))


def along_axes(matrices: Sequence[np.ndarray], values: np.ndarray) -> np.ndarray:
    """`values` with each of its last three axes multiplied by one matrix."""
    first, second, third = matrices
    *leading, count, _, _ = values.shape
    planes = second @ (first @ values.reshape(*leading, count, -1)).reshape(*leading, -1, *values.shape[-2:])
    return (planes.reshape(-1, third.shape[1]) @ third.T).reshape(*planes.shape[:-1], len(third))


class Registration:
    """Finds the fields from one coarse frame to others, where `counted` gives true on a grid."""

    def __init__(self, fixed: Image, counted: Callable[[Grid], np.ndarray]) -> None:
        self._finest = _Patches(fixed, counted(fixed.grid))
        self._coarser = [_Patches(level, counted(level.grid)) for level in _pyramid(fixed)]

    def motion_to(self, moving: Image) -> tuple[Field, float] | None:
        """The field, and the shift in mm that 5% of the patches exceed; None if the frame did not move.

        Raises `NotMeasurableError` if few patches fit at all.
        """
        finest, field, voxels = self._finest, Field.still(moving.grid), blurred(moving.voxels)
        before = finest.mismatch(voxels, np.zeros((3, 1)))
        if _are_enough(before < MOST_MISMATCH, STILL_SHARE):
            after = finest.mismatch(voxels, finest.fit(voxels, field, 1)[1])
            if _gain(before, np.minimum(before, after)) < STILL_GAIN:
                return None
        for patches, level in zip(self._coarser, _pyramid(moving), strict=True):
            field, _ = patches.fit(blurred(level.voxels), field)
        field, shifts_mm = finest.fit(voxels, field)
        after = finest.mismatch(voxels, shifts_mm)
        if not _are_enough(matched := after < MOST_MISMATCH, LEAST_MATCHED_SHARE):
            raise NotMeasurableError("The frames share too little detail.")
        shift_mm = float(np.percentile(np.linalg.norm(shifts_mm[:, matched], axis=0), 95))
        has_moved = _gain(before, after) >= LEAST_GAIN and shift_mm >= LEAST_SHIFT_MM
        return (field, shift_mm) if has_moved else None


def _are_enough(matched: np.ndarray, share: float) -> bool:
    return bool(np.count_nonzero(matched) >= max(LEAST_MATCHED_PATCHES, share * len(matched)))


def _gain(before: np.ndarray, after: np.ndarray) -> float:
    return float(np.percentile(((before + 0.02) / (after + 0.02))[after < MOST_MISMATCH], 90))


class _Patches:
    """The tiles of an image that have most detail."""

    def __init__(self, image: Image, counted: np.ndarray) -> None:
        self.grid, voxels = image.grid, blurred(image.voxels)
        self.size = np.minimum(PATCH_VOXELS, self.grid.shape)
        self.counts = np.array(self.grid.shape) // self.size
        self.first = self.grid.shape % self.size // 2

        def tiles(values: np.ndarray) -> np.ndarray:
            whole = values[tuple(map(slice, self.first, self.first + self.counts * self.size))]
            split = whole.reshape(np.column_stack([self.counts, self.size]).ravel())
            return split.transpose(0, 2, 4, 1, 3, 5).reshape(self.counts.prod(), -1)

        signals = tiles(voxels)
        means, variances = np.abs(signals.mean(axis=1)), signals.var(axis=1)
        # Less than this is rounding. The dim parts of the image get their share of patches too.
        usable = (variances > 1e-8 * means**2) & (tiles(counted).mean(axis=1) > 0.2)
        best = np.argsort(-variances * usable / (means + 0.2 * means.mean() + 1e-20))[:MOST_PATCHES]
        self.chosen = np.sort(best[usable[best]])
        self.corners = np.argwhere(np.ones(self.counts))[self.chosen] * self.size + self.first
        self.patterns, norms = _standardised(signals[self.chosen])
        slopes = np.stack([self._sample(voxels, step) - self._sample(voxels, -step) for step in np.eye(3)], 1)
        slopes /= (2 * self.grid.spacing_mm[:, None] * norms[:, None]).astype(np.float32)
        # The part of a slope that a change of brightness or contrast would also give says nothing of motion.
        slopes -= slopes.mean(axis=2, keepdims=True)
        self.slopes = slopes - (slopes @ self.patterns[:, :, None]) * self.patterns[:, None]
        self.curvatures = np.ascontiguousarray((self.slopes @ self.slopes.mT).transpose(1, 2, 0))

    def fit(self, moving: np.ndarray, field: Field, steps: int = MOST_STEPS) -> tuple[Field, np.ndarray]:
        """Gauss-Newton steps from `field`. Also gives each patch's shift in mm."""
        axes = zip(places_on(field.grid, self.grid)[1], self.first, self.counts, self.size, strict=True)
        centres = [at[first:][: n * size].reshape(n, size).mean(axis=1) for at, first, n, size in axes]
        waves, stiffness, amplitudes = field.waves_at(centres), _stiffness(field), field.amplitudes_mm

        def at_patches(values: np.ndarray) -> np.ndarray:
            return along_axes(waves, values.reshape(amplitudes.shape)).reshape(3, -1).take(self.chosen, 1)

        def to_waves(values: np.ndarray, power: int = 1) -> np.ndarray:
            lattice = np.zeros((3, *self.counts), np.float32)
            lattice.reshape(3, -1)[:, self.chosen] = values
            return along_axes([each.T**power for each in waves], lattice).ravel()

        def resisted(curvatures: np.ndarray, values: np.ndarray) -> np.ndarray:
            return to_waves((curvatures * at_patches(values)).sum(axis=1)) + stiffness * values

        for _ in range(steps):
            seen, correlations = self.match(moving, at_patches(amplitudes))
            weights = PATCH_SAMPLES / (1 - correlations**2 + LEAST_MISMATCH)
            pulls = -(self.slopes @ seen[:, :, None])[..., 0].T * weights * correlations
            curvatures = self.curvatures * weights * correlations**2
            diagonal = to_waves(curvatures[range(3), range(3)], 2) + stiffness
            force = to_waves(pulls) - stiffness * amplitudes.ravel()
            step = _conjugate_gradients(partial(resisted, curvatures), diagonal, force)
            amplitudes = amplitudes + step.reshape(amplitudes.shape)
            if np.sum(at_patches(step) ** 2) <= len(seen) * (0.02 * self.grid.spacing_mm.min()) ** 2:
                break
        return Field(field.grid, amplitudes), at_patches(amplitudes)

    def mismatch(self, moving: np.ndarray, shifts_mm: np.ndarray) -> np.ndarray:
        return 1 - self.match(moving, shifts_mm)[1] ** 2

    def match(self, moving: np.ndarray, shifts_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What `moving` shows at each shifted patch, and its correlation: 0 where that is out of view."""
        shifts = shifts_mm.T / self.grid.spacing_mm
        seen, _ = _standardised(self._sample(moving, shifts))
        starts = self.corners + shifts
        in_view = ((starts > -1) & (starts + self.size - 1 < self.grid.shape)).all(axis=1)
        return seen, np.vecdot(seen, self.patterns) * in_view

    def _sample(self, voxels: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """Each patch, moved by some voxels and interpolated linearly: shape (patch, voxel)."""
        fractions, starts = np.modf(self.corners + shifts + 1000)
        up, back, left = (
            np.clip(start.astype(int) - 1000 + np.arange(size + 1)[:, None], 0, length - 1)
            for start, size, length in zip(starts.T, self.size, voxels.shape, strict=True)
        )
        blocks = voxels.take((up[:, None, None] * voxels.shape[1] + back[:, None]) * voxels.shape[2] + left)
        for fraction in fractions.T.astype(np.float32):
            blocks = np.moveaxis(blocks[:-1] + fraction * (blocks[1:] - blocks[:-1]), 0, 2)
        return blocks.reshape(self.size.prod(), -1).T


def _conjugate_gradients(
    times: Callable[[np.ndarray], np.ndarray], diagonal: np.ndarray, target: np.ndarray
) -> np.ndarray:
    """What `times` takes to within 1% of `target`. SciPy's solver takes longer to import than to run."""
    solution, residual, direction, previous = np.zeros_like(target), target, 0 * target, 1.0
    for _ in range(30):
        if np.linalg.norm(residual) <= 0.01 * np.linalg.norm(target):
            break
        size = residual @ (residual / diagonal)
        direction, previous = residual / diagonal + size / previous * direction, size
        step = size / (direction @ (change := times(direction)))
        solution, residual = solution + step * direction, residual - step * change
    return solution


def _lengths_mm(grid: Grid) -> np.ndarray:
    return grid.spacing_mm * grid.shape + 2 * BORDER_MM


def _stiffness(field: Field) -> np.ndarray:
    """The inverse of each amplitude's expected variance, which falls steeply with the wave's frequency."""
    numbers = np.moveaxis(np.indices(field.amplitudes_mm.shape[1:]), 0, -1)
    variances = (1 + np.sum((np.pi * USUAL_SPAN_MM * numbers / _lengths_mm(field.grid)) ** 2, axis=-1)) ** -3
    return np.tile(variances.sum() / variances.ravel() / USUAL_SHIFT_MM**2, 3).astype(np.float32)


def _standardised(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centred = patches - patches.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(centred, axis=1, keepdims=True)
    # A patch that is uniform but for rounding matches nothing.
    norms[norms <= 1e-4 * np.abs(patches[:, :1])] = np.inf
    return centred / norms, norms


def _pyramid(image: Image) -> list[Image]:
    """Two smaller copies, the coarsest first."""
    middle = binned(image, COARSER_MM[0], least_size=4)
    return [binned(middle, COARSER_MM[1], least_size=4), middle]
