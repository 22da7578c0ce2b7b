"""The outline of a flat mask and the shape features measured on it.

Points are (row, column) times the pixel size, from the centre of the array's first pixel. Names say mm; with
the default spacing they are pixels.
"""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, special

from ..core.errors import NotMeasurableError
from ..imaging.mask import Mask
from .nrl import nrl_features

CONTOUR_POINTS = 256
EIGHT_NEIGHBOURS = np.ones((3, 3), bool)
# Without this much smoothing, the pixels' staircase adds 5% to a perimeter.
_SMOOTHING_PIXELS = 1.0
_PADDING = 4


class FittedEllipse:
    """The ellipse with the orientation and area of the pixels at `offsets_mm` from their centroid."""

    def __init__(self, offsets_mm: np.ndarray, spacing_mm: np.ndarray) -> None:
        # A pixel's own variance keeps a mask one pixel wide from having no width.
        moments = offsets_mm.T @ offsets_mm / len(offsets_mm) + np.diag(spacing_mm**2 / 12)
        (minor_variance, major_variance), axes = np.linalg.eigh(moments)
        self.axis_ratio = float(major_variance / minor_variance) ** 0.5
        self.semi_major_mm = float(len(offsets_mm) * spacing_mm.prod() / np.pi * self.axis_ratio) ** 0.5
        self.semi_minor_mm = self.semi_major_mm / self.axis_ratio
        self.perimeter_mm = float(4 * self.semi_major_mm * special.ellipe(1 - self.axis_ratio**-2))
        self.angle_deg = float(np.degrees(np.arctan2(*np.abs(axes[:, 1]))))
        """Between the major axis and the picture's top edge, from 0 to 90."""
        self.semi_axes_mm = (axes[:, ::-1] * (self.semi_major_mm, self.semi_minor_mm)).T
        """As rows, the major first: the matrix that turns the unit circle into the ellipse."""


class Contour:
    """The outer boundary of the largest piece of a 2D mask, traced between pixels.

    Properties that need the boundary raise `NotMeasurableError` if the piece is too thin to have one.
    """

    def __init__(self, inside: np.ndarray, spacing_mm: ArrayLike = (1.0, 1.0)) -> None:
        self.inside = largest_piece(inside)
        """That piece with its holes filled, in an array of the shape given."""
        self.spacing_mm = np.broadcast_to(np.asarray(spacing_mm, float), 2)
        pixels_mm = np.argwhere(self.inside) * self.spacing_mm
        self.area_mm2 = float(len(pixels_mm) * self.spacing_mm.prod())
        self.centroid_mm = pixels_mm.mean(axis=0)
        self._offsets_mm = pixels_mm - self.centroid_mm
        self.ellipse = FittedEllipse(self._offsets_mm, self.spacing_mm)

    @cached_property
    def _vertices_mm(self) -> np.ndarray:
        (window,) = ndimage.find_objects(self.inside.view(np.uint8))
        padded = np.pad(self.inside[window], _PADDING).astype(np.float32)
        loops = _level_loops(ndimage.gaussian_filter(padded, _SMOOTHING_PIXELS), 0.5)
        if not loops:
            raise NotMeasurableError("The lesion is too few pixels across to have a contour.")
        corner = np.array([span.start - _PADDING for span in window])
        return (max(loops, key=polygon_area) + corner) * self.spacing_mm

    @cached_property
    def points_mm(self) -> np.ndarray:
        """`CONTOUR_POINTS` equally spaced points, anticlockwise on the screen."""
        return evenly_spaced(self._vertices_mm, CONTOUR_POINTS)

    @cached_property
    def perimeter_mm(self) -> float:
        return polygon_length(self._vertices_mm)

    @cached_property
    def circularity(self) -> float:
        """4πA/L², with the area that the contour encloses so that it never exceeds 1."""
        return 4 * np.pi * polygon_area(self._vertices_mm) / self.perimeter_mm**2

    @cached_property
    def solidity(self) -> float:
        """Enclosed area over that of the convex hull."""
        return polygon_area(self._vertices_mm) / polygon_area(convex_hull(self._vertices_mm))

    @cached_property
    def ellipse_overlap(self) -> float:
        """Jaccard index of the mask and its ellipse, whose areas are equal."""
        on_unit_circle = self._offsets_mm @ np.linalg.inv(self.ellipse.semi_axes_mm)
        shared = float(np.mean(np.hypot(*on_unit_circle.T) <= 1))
        return shared / (2 - shared)

    @cached_property
    def ellipse_distance_mm(self) -> float:
        """Mean distance from the contour to the nearest point of the ellipse."""
        angles = np.linspace(0, 2 * np.pi, CONTOUR_POINTS, endpoint=False)
        # As complex numbers: a polygon on the ellipse, and the points as seen from each corner.
        corners = np.column_stack([np.cos(angles), np.sin(angles)]) @ self.ellipse.semi_axes_mm @ (1, 1j)
        sides = np.roll(corners, -1) - corners
        offsets = ((self.points_mm - self.centroid_mm) @ (1, 1j))[:, np.newaxis] - corners
        return float(np.abs(offsets - sides * np.clip((offsets / sides).real, 0, 1)).min(axis=1).mean())

    @cached_property
    def nrl(self) -> dict[str, float]:
        """Normalised radial length: mean, sd, sphericity, entropy, ratio and roughness."""
        return nrl_features(self.points_mm, self.centroid_mm)


def largest_piece(inside: np.ndarray) -> np.ndarray:
    """The largest 8-connected piece of a 2D mask, with its holes filled."""
    pieces, count = ndimage.label(inside, EIGHT_NEIGHBOURS)
    if count == 0:
        raise NotMeasurableError("The mask is empty.")
    piece = pieces == (1 if count == 1 else np.bincount(pieces.ravel())[1:].argmax() + 1)
    # One labelling, where binary_fill_holes dilates until nothing changes.
    outside, _ = ndimage.label(~np.pad(piece, 1))
    return outside[1:-1, 1:-1] != outside[0, 0]


def in_one_piece(mask: Mask, warnings: list[str]) -> Mask:
    """The `largest_piece` of a picture's mask. If that leaves pixels out, a warning is added."""
    piece = largest_piece(mask.voxels[0])[np.newaxis]
    if stray := np.count_nonzero(mask.voxels & ~piece):
        warnings.append(
            f"The mask is in several pieces. Only the largest was measured, without the other "
            f"{stray:,} of its {mask.count:,} pixels."
        )
    return Mask.from_voxels(piece, mask.grid, mask.window)


def polygon_area(points: np.ndarray) -> float:
    """Positive for points that run anticlockwise on the screen."""
    following = np.roll(points, -1, axis=0)
    return float(np.sum(points[:, 0] * following[:, 1] - points[:, 1] * following[:, 0]) / 2)


def polygon_length(points: np.ndarray) -> float:
    return float(np.linalg.norm(np.roll(points, -1, axis=0) - points, axis=1).sum())


def convex_hull(points: np.ndarray) -> np.ndarray:
    """The hull's corners, anticlockwise on the screen. Importing SciPy's would take longer than a case."""
    corners = np.unique(points @ (1, 1j))
    # Seen from the true centre of a symmetric shape, several points would lie at one angle.
    off_centre = np.average(corners, weights=np.sqrt(np.arange(len(corners)) + 1))
    corners = corners[np.angle(corners - off_centre).argsort()]
    # In this order, no point at which the path bends inward can be a corner.
    while (inward := ((np.roll(corners, -1) - corners) / (corners - np.roll(corners, 1))).imag < 0).any():
        corners = corners[~inward]
    return np.column_stack([corners.real, corners.imag])


def evenly_spaced(points: np.ndarray, count: int) -> np.ndarray:
    """`count` points at equal steps along a closed polygon."""
    closed = np.vstack([points, points[:1]])
    along = np.concatenate([[0], np.linalg.norm(np.diff(closed, axis=0), axis=1).cumsum()])
    steps = np.linspace(0, along[-1], count, endpoint=False)
    return np.stack([np.interp(steps, along, closed[:, axis]) for axis in range(2)], axis=1)


def outward_normals(points: np.ndarray) -> np.ndarray:
    """Unit normals of a closed polygon that runs anticlockwise on the screen."""
    tangents = np.roll(points, -1, axis=0) - np.roll(points, 1, axis=0)
    return tangents[:, ::-1] * (1, -1) / np.linalg.norm(tangents, axis=1, keepdims=True)


def _level_loops(field: np.ndarray, level: float) -> list[np.ndarray]:
    """Marching squares: the closed lines on which `field`, which is low along its border, crosses `level`."""
    high = field > level
    width = field.shape[1]
    # Corners of each cell as flat indices, clockwise; side k runs from corner k to corner k + 1.
    high_corners = high[:-1, :-1].astype(np.uint8) + high[:-1, 1:] + high[1:, 1:] + high[1:, :-1]
    rows, columns = np.nonzero(high_corners % 4)
    starts = (rows * width + columns)[:, None] + np.array([0, 1, width + 1, width])
    ends = np.roll(starts, -1, axis=1)
    leaves, enters = high.flat[starts] & ~high.flat[ends], ~high.flat[starts] & high.flat[ends]
    # The line comes into a cell through a side that enters the region and goes on to the next that leaves it.
    cell, side = np.nonzero(enters)
    later_sides = (side[:, None] + np.arange(1, 4)) % 4
    next_side = later_sides[np.arange(len(side)), leaves[cell[:, None], later_sides].argmax(axis=1)]

    low_end, high_end = starts[cell, side], ends[cell, side]
    share = (level - field.flat[low_end]) / (field.flat[high_end] - field.flat[low_end])
    low_point, high_point = (np.stack(np.divmod(end, width), axis=1) for end in (low_end, high_end))
    points = low_point + share[:, None] * (high_point - low_point)

    crossings = low_end * field.size + high_end
    order = crossings.argsort()
    next_crossings = ends[cell, next_side] * field.size + starts[cell, next_side]
    following = dict(enumerate(order[crossings[order].searchsorted(next_crossings)].tolist()))
    loops = []
    while following:
        first, index = following.popitem()
        loop = [first]
        while index != first:
            loop.append(index)
            index = following.pop(index)
        loops.append(points[loop])
    return loops
