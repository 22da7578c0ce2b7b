"""Where an array's voxels lie in the patient."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

Window = tuple[slice, ...]
"""Three slices with explicit start and stop that cut a block out of an array."""

POSITION_TOLERANCE_VOXELS = 0.01
SPACING_TOLERANCE = 1e-3
SLAB_VOXELS = 100_000


@dataclass(frozen=True, eq=False)
class Grid:
    """A lattice of voxel centres. Everything per axis is in array order: (slice, row, column).

    A 2D picture is a grid of one slice.
    """

    shape: tuple[int, ...]
    index_to_lps: np.ndarray
    """4 x 4 matrix from an array index to patient coordinates (LPS, mm)."""
    calibrated: bool = True
    """False for a picture without pixel size: distances are then in pixels, and none may be shown as mm."""

    @classmethod
    def axial(
        cls,
        shape: Iterable[int],
        spacing_mm: ArrayLike = (1.0, 1.0, 1.0),
        origin_lps: ArrayLike = (0.0, 0.0, 0.0),
        *,
        calibrated: bool = True,
    ) -> "Grid":
        """A grid whose columns run to the patient's left, rows to the back and slices to the head."""
        index_to_lps = np.eye(4)
        index_to_lps[:3, :3] = np.diag(np.asarray(spacing_mm, float))[::-1]
        index_to_lps[:3, 3] = np.asarray(origin_lps, float)
        return cls(tuple(int(size) for size in shape), index_to_lps, calibrated)

    @cached_property
    def spacing_mm(self) -> np.ndarray:
        return np.linalg.norm(self.index_to_lps[:3, :3], axis=0)

    @cached_property
    def axes_lps(self) -> np.ndarray:
        """Unit vectors of the three array axes, one per column."""
        return self.index_to_lps[:3, :3] / self.spacing_mm

    @cached_property
    def voxel_volume_mm3(self) -> float:
        return float(abs(np.linalg.det(self.index_to_lps[:3, :3])))

    @cached_property
    def slice_axis(self) -> int:
        """The array axis across the acquired slices.

        It is read from the geometry, so in-plane features survive a tool that reorders the axes: the axis
        of a lone slice, else the one whose spacing is unlike the other two, else the one nearest head-foot.
        """
        if 1 in self.shape:
            return self.shape.index(1)
        log_spacing = np.log(self.spacing_mm)
        in_plane_mismatch = np.abs(np.roll(log_spacing, 1) - np.roll(log_spacing, 2))
        if in_plane_mismatch.max() < SPACING_TOLERANCE:
            return self.axis_along(2)
        if in_plane_mismatch.min() < SPACING_TOLERANCE:
            return int(in_plane_mismatch.argmin())
        return int(log_spacing.argmax())

    @property
    def whole(self) -> Window:
        return tuple(slice(0, size) for size in self.shape)

    def axis_along(self, lps_axis: int) -> int:
        """The array axis nearest to left-right (0), front-back (1) or foot-head (2)."""
        return int(np.abs(self.axes_lps[lps_axis]).argmax())

    def to_lps(self, indices: ArrayLike) -> np.ndarray:
        """Patient coordinates of array indices of shape (..., 3), which may be fractional."""
        return np.asarray(indices, float) @ self.index_to_lps[:3, :3].T + self.index_to_lps[:3, 3]

    def to_index(self, points_lps: ArrayLike) -> np.ndarray:
        """Fractional array indices of patient coordinates of shape (..., 3)."""
        offsets_mm = np.asarray(points_lps, float) - self.index_to_lps[:3, 3]
        return offsets_mm @ np.linalg.inv(self.index_to_lps[:3, :3]).T

    def corners_lps(self) -> np.ndarray:
        """The eight outer corners of the outermost voxels."""
        return self.to_lps(list(product(*((-0.5, size - 0.5) for size in self.shape))))

    def crop(self, window: Window) -> "Grid":
        index_to_lps = self.index_to_lps.copy()
        index_to_lps[:3, 3] = self.to_lps([axis.start for axis in window])
        return Grid(tuple(axis.stop - axis.start for axis in window), index_to_lps, self.calibrated)

    def window_of(self, part: "Grid") -> Window:
        """The window that `part`, a crop of this grid, was cut from."""
        starts = np.rint(self.to_index(part.index_to_lps[:3, 3])).astype(int).tolist()
        return tuple(slice(start, start + size) for start, size in zip(starts, part.shape, strict=True))

    def grow(self, window: Window, margin_mm: ArrayLike) -> Window:
        """`window` with at least `margin_mm` more on every side, as far as the grid reaches."""
        margins = np.ceil(np.asarray(margin_mm) / self.spacing_mm - SPACING_TOLERANCE).astype(int).tolist()
        return tuple(
            slice(max(axis.start - margin, 0), min(axis.stop + margin, size))
            for axis, margin, size in zip(window, margins, self.shape, strict=True)
        )

    def about(self, index: ArrayLike, reach_mm: ArrayLike = 0) -> Window:
        """The window of one voxel, grown by `reach_mm`."""
        return self.grow(tuple(slice(at, at + 1) for at in np.asarray(index, int).tolist()), reach_mm)

    def holds(self, points_lps: ArrayLike, margin_voxels: float = 0) -> np.ndarray:
        """Whether each point, of shape (..., 3), lies in a voxel."""
        from_corner = self.to_index(points_lps) + 0.5
        return np.all((from_corner >= -margin_voxels) & (from_corner - margin_voxels < self.shape), axis=-1)

    def slabs(self) -> list[Window]:
        """Runs of slices that together make the grid, each small enough to work on in the cache."""
        count, step = self.shape[0], max(SLAB_VOXELS // (self.shape[1] * self.shape[2]), 1)
        return [(slice(at, min(at + step, count)), *self.whole[1:]) for at in range(0, count, step)]

    def matches(self, other: "Grid") -> bool:
        """Whether both grids put the same voxels in the same places."""
        tolerance_mm = POSITION_TOLERANCE_VOXELS * self.spacing_mm.min()
        return self.shape == other.shape and np.allclose(
            self.corners_lps(), other.corners_lps(), rtol=0, atol=tolerance_mm
        )

    def describe_extent(self) -> str:
        """Size and position, for messages."""
        size = " x ".join(str(size) for size in reversed(self.shape))
        if not self.calibrated:
            return f"{size} pixels"
        corners = self.corners_lps()
        ranges = zip("LPS", corners.min(axis=0), corners.max(axis=0), strict=True)
        spans = ", ".join(f"{axis} {low:.0f} to {high:.0f}" for axis, low, high in ranges)
        return f"{size} voxels, {spans} mm"


def enclosing(windows: Iterable[Window]) -> Window:
    """The smallest window that holds all of `windows`."""
    return tuple(
        slice(min(axis.start for axis in axes), max(axis.stop for axis in axes))
        for axes in zip(*windows, strict=True)
    )


def relative_to(window: Window, outer: Window) -> Window:
    """`window` as indices into the block that `outer` cuts out."""
    return tuple(
        slice(axis.start - base.start, axis.stop - base.start)
        for axis, base in zip(window, outer, strict=True)
    )
