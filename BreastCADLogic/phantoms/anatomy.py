"""A simulated chest with two breasts, and lesion shapes, defined in patient space and sampled on any grid.

The breasts point to the front and span about L -120 to 120, P -65 to 30 and S -60 to 60 mm.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import product
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ..imaging.grid import Grid, Window
from ..imaging.mask import Mask

LesionKind = Literal["smooth", "lobulated", "spiculated", "non-mass"]

BREAST_OFFSET_MM = 62.0
"""From the midline to the axis of each breast."""
BREAST_SEMI_AXES_MM = ((50, 80, 56), (56, 90, 64))
"""The least and the most, to the left, front and head."""
SKIN_MM = 1.8
CHEST_WALL_DEPTHS_MM = (7.0, 21.0)


class TissueKind(Enum):
    """Air and lung give no signal and have no entry."""

    SKIN = "skin"
    VESSEL = "vessel"
    HEART = "heart"
    MUSCLE = "muscle"
    GLAND = "gland"
    FAT = "fat"


def centred_grid(shape: Sequence[int], spacing_mm: ArrayLike, centre_lps: ArrayLike = (0, -4, 0)) -> Grid:
    """An axial grid about a point; the default frames both breasts in a field 135 mm deep."""
    half_extent_mm = (np.asarray(shape) - 1) / 2 * np.asarray(spacing_mm)
    return Grid.axial(shape, spacing_mm, np.asarray(centre_lps) - half_extent_mm[::-1])


def smooth_field(grid: Grid, seed: int, wavelength_mm: float, n_waves: int = 24) -> np.ndarray:
    """A random pattern of mean 0 and variance 1 that is fixed in patient space."""
    random = np.random.default_rng(seed)
    wave_vectors = _directions(random, n_waves) * random.uniform(0.4, 1.6, (n_waves, 1))
    per_index = 2 * np.pi / wavelength_mm * wave_vectors @ grid.index_to_lps[:3]
    # A plane wave is a product of one factor per array axis, so the sum of waves is a matrix product.
    slices, rows, columns = (
        np.exp(1j * np.outer(np.arange(size), per_index[:, axis])).astype(np.complex64)
        for axis, size in enumerate(grid.shape)
    )
    phases = per_index[:, 3] + random.uniform(0, 2 * np.pi, n_waves)
    columns *= np.sqrt(2 / n_waves) * np.exp(1j * phases)
    return (slices[:, None] * rows).view(np.float32) @ columns.conj().view(np.float32).T


@dataclass(frozen=True)
class Body:
    seed: int = 0
    density: float = 0.5
    """From 0, a fatty breast, to 1, a dense one."""
    vessels_through_lps: tuple[tuple[float, float, float], ...] = ()
    """Points that get a vessel of their own, such as a lesion that it feeds."""
    nipple_mm: float = 4.0
    """The radius of the half ball at the tip of each breast; 0 for flat nipples."""

    def nipple_lps(self, side: Literal["left", "right"]) -> np.ndarray:
        """Half-way between the nipple's base and its tip."""
        _, length, _ = np.random.default_rng(self.seed).uniform(*BREAST_SEMI_AXES_MM)
        left_mm = BREAST_OFFSET_MM if side == "left" else -BREAST_OFFSET_MM
        return np.array([left_mm, 26 - length - self.nipple_mm / 2, 0])

    def paint(self, grid: Grid, signals: Mapping[TissueKind, ArrayLike]) -> np.ndarray:
        """float32 frames of shape (frame, *grid.shape) from each tissue's signal in each frame.

        Tissues mix at their borders, as they do within a real voxel.
        """
        table = np.array([np.atleast_1d(signals[tissue]) for tissue in TissueKind], np.float32).T
        frames = np.empty((len(table), *grid.shape), np.float32)
        for slab in grid.slabs():
            shares = self.shares(grid.crop(slab))
            frames[:, slab[0]] = np.tensordot(table, np.stack([shares[tissue] for tissue in TissueKind]), 1)
        return frames

    def shares(self, grid: Grid) -> dict[TissueKind, np.ndarray]:
        """The part of each voxel that each tissue fills."""
        random = np.random.default_rng(self.seed)
        width, length, height = (float(size) for size in random.uniform(*BREAST_SEMI_AXES_MM))
        left, back, up = _coordinates(grid)
        across = np.abs(left) - BREAST_OFFSET_MM
        trunk_mm = _ellipsoid_depth_mm((left, back - 118), (150, 98))
        breast_mm = _ellipsoid_depth_mm((across, back - 26, up), (width, length, height))
        # A smooth maximum rounds the fold between breast and chest.
        body_mm = (trunk_mm + breast_mm + np.sqrt((trunk_mm - breast_mm) ** 2 + 16)) / 2
        if self.nipple_mm:
            nipple_mm = self.nipple_mm - np.sqrt(across**2 + (back - 26 + length) ** 2 + up**2)
            body_mm = np.maximum(body_mm, nipple_mm)
        heart_mm = _ellipsoid_depth_mm((left - 14, back - 78, up + 8), (46, 35, 52))
        gland_mm = _ellipsoid_depth_mm(
            (across, back + 0.2 * length, up), (0.62 * width, 0.46 * length, 0.6 * height)
        )
        gland_mm = np.minimum(0.45 * gland_mm, 3) + 5 * (self.density - 0.75)
        gland_mm += 1.6 * smooth_field(grid, self.seed, 16.0) + smooth_field(grid, self.seed + 1, 6.0)

        front_to_back: list[tuple[TissueKind | None, np.ndarray]] = [
            (None, -body_mm),
            (TissueKind.SKIN, SKIN_MM - body_mm),
            (TissueKind.HEART, heart_mm),
            (None, trunk_mm - CHEST_WALL_DEPTHS_MM[1]),
            (TissueKind.MUSCLE, trunk_mm - CHEST_WALL_DEPTHS_MM[0]),
            (TissueKind.VESSEL, self._vessel_depth_mm(random, left, back, up)),
            (TissueKind.GLAND, np.minimum(gland_mm, body_mm - 5)),
        ]
        shares = {}
        remaining = np.ones(grid.shape, np.float32)
        for tissue, depth_mm in front_to_back:
            share = remaining * _coverage(depth_mm, grid)
            remaining -= share
            if tissue:
                shares[tissue] = share
        return shares | {TissueKind.FAT: remaining}

    def _vessel_depth_mm(
        self, random: np.random.Generator, left: np.ndarray, back: np.ndarray, up: np.ndarray
    ) -> np.ndarray:
        """Vessels wind from the chest wall towards the nipples."""
        courses = [
            (side * BREAST_OFFSET_MM + offset, 0.0, random.uniform(-18, 18), 0.4 * offset / 38)
            for side, offset in product((-1, 1), (-38, 38))
        ]
        courses += [(*point, random.uniform(-0.5, 0.5)) for point in self.vessels_through_lps]
        nearest_mm2 = np.array(np.inf, np.float32)
        for through_left, through_back, through_up, slope in courses:
            along = back - float(through_back)
            period_left, period_up = random.uniform(7, 14, 2).tolist()
            off_left = left - (float(through_left) + slope * along + 3 * np.sin(along / period_left))
            off_up = up - (float(through_up) + 4 * np.sin(along / period_up))
            nearest_mm2 = np.minimum(nearest_mm2, off_left**2 + off_up**2)
        return 1.1 - np.sqrt(nearest_mm2)


@dataclass(frozen=True, eq=False)
class LesionShape:
    """A union of balls and tapering rods, stretched a little along random axes."""

    kind: LesionKind
    centre_lps: np.ndarray
    radius_mm: float
    """Of a mass without its spicules; a non-mass lesion reaches about twice as far along its duct."""
    seed: int = 0

    def window(self, grid: Grid) -> Window:
        """A part of the grid that holds all of the lesion."""
        centre = np.clip(np.rint(grid.to_index(self.centre_lps)), 0, np.array(grid.shape) - 1)
        reach = {"smooth": 1.25, "lobulated": 1.5, "spiculated": 2.2, "non-mass": 2.7}[self.kind]
        return grid.about(centre, reach * self.radius_mm + 3)

    def depth_mm(self, grid: Grid) -> np.ndarray:
        """Roughly how far each voxel lies inside the surface; negative outside."""
        random = np.random.default_rng(self.seed)
        rotation = np.linalg.qr(random.normal(size=(3, 3)))[0]
        stretch = random.uniform(1.0, 1.22)
        to_shape = rotation * (stretch, 1, 1 / stretch)
        offsets = np.stack(np.broadcast_arrays(*_coordinates(grid)), axis=-1) - self.centre_lps
        points = (offsets @ to_shape / self.radius_mm).astype(np.float32)
        squared_norms = np.einsum("...i,...i", points, points)
        depth = np.full(grid.shape, -np.inf, np.float32)
        for start, step, first_radius, last_radius in self._rods(random):
            squared_from_start = squared_norms - points @ np.float32(2 * start) + float(start @ start)
            along = points @ np.float32(step) - float(start @ step)
            length2 = max(float(step @ step), 1e-9)
            share = np.clip(along / length2, 0, 1)
            distance = np.sqrt(np.abs(squared_from_start + share * (share * length2 - 2 * along)))
            np.maximum(depth, first_radius + share * (last_radius - first_radius) - distance, out=depth)
        return depth * self.radius_mm

    def coverage(self, grid: Grid) -> np.ndarray:
        """The part of each voxel that the lesion fills. Sample it on `grid.crop(shape.window(grid))`."""
        return _coverage(self.depth_mm(grid), grid)

    def mask(self, grid: Grid) -> Mask:
        window = self.window(grid)
        return Mask.from_voxels(self.depth_mm(grid.crop(window)) > 0, grid, window)

    def _rods(self, random: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray, float, float]]:
        """Start, step to the end, and the radius at both, in lesion radii. A ball has no step."""
        origin = np.zeros(3)
        if self.kind == "non-mass":
            duct = _directions(random, 1)[0]
            yield origin, origin, 0.5, 0.5
            for direction in _directions(random, 9):
                tip = random.uniform(-1.3, 1.3) * duct + 0.55 * direction
                clump_radius = random.uniform(0.3, 0.45)
                yield origin, tip, 0.3, 0.22
                yield tip, origin, clump_radius, clump_radius
            return
        core_radius = 1.0 if self.kind == "smooth" else 0.88
        yield origin, origin, core_radius, core_radius
        if self.kind != "smooth":
            for direction in _directions(random, 7):
                lobe_radius = random.uniform(0.42, 0.58)
                yield 0.62 * direction, origin, lobe_radius, lobe_radius
        if self.kind == "spiculated":
            for direction in _directions(random, 14):
                yield 0.6 * direction, random.uniform(0.7, 1.15) * direction, 0.3, 0.05


def phantom_patient(seed: int, malignant: bool, kind: LesionKind | None = None) -> tuple[Body, LesionShape]:
    """A body with one lesion, by default a mass. Cancers tend to be larger and rougher, but both overlap."""
    random = np.random.default_rng(seed)
    side = random.choice([-1, 1])
    centre = np.array([side * BREAST_OFFSET_MM, -16, 0]) + random.uniform((-14, -12, -3), (14, 12, 3))
    masses: tuple[LesionKind, ...] = ("smooth", "lobulated", "spiculated")
    mass = masses[random.choice(3, p=(0.12, 0.33, 0.55) if malignant else (0.55, 0.37, 0.08))]
    radius_mm = float(np.clip(random.lognormal(np.log(8.8 if malignant else 7.2), 0.22), 4.5, 12))
    # A vessel grazes most cancers, as a feeding vessel does.
    fed = random.random() < (0.7 if malignant else 0.2)
    vessels = ((centre[0] + side * radius_mm, centre[1], centre[2]),) if fed else ()
    return Body(seed, random.uniform(0.3, 0.8), vessels), LesionShape(kind or mass, centre, radius_mm, seed)


def _coordinates(grid: Grid) -> list[np.ndarray]:
    """L, P and S of every voxel, each broadcast along the array axes on which it does not depend."""
    indices, ones = np.indices(grid.shape, np.float32, sparse=True), np.ones((1, 1, 1), np.float32)
    return [
        sum((step * at for step, at in zip(steps, indices, strict=True) if step), origin * ones)
        for *steps, origin in grid.index_to_lps[:3].tolist()
    ]


def _ellipsoid_depth_mm(offsets_mm: Sequence[np.ndarray], semi_axes_mm: Sequence[float]) -> np.ndarray:
    squared = sum((offset / semi) ** 2 for offset, semi in zip(offsets_mm, semi_axes_mm, strict=True))
    return (1 - np.sqrt(squared)) * min(semi_axes_mm)


def _coverage(depth_mm: np.ndarray, grid: Grid) -> np.ndarray:
    return np.clip(0.5 + depth_mm / grid.voxel_volume_mm3 ** (1 / 3), 0, 1)


def _directions(random: np.random.Generator, count: int) -> np.ndarray:
    vectors = random.normal(size=(count, 3))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
