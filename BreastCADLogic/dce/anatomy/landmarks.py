"""The breasts of an exam, with their skin, nipples and chest wall."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from ...core.errors import InputError
from ...imaging.coarse import binned, dilated, nearest_on, upright
from ...imaging.grid import Grid, Window
from ...imaging.image import Image
from ...imaging.mask import Mask, indices_of
from ...imaging.neighbours import nearest_distances
from ..exam import DceExam
from ..settings import DceSettings
from ..timeline import Timeline
from .chest_wall import find_chest_wall
from .outline import find_body, find_midline, find_nipple, front_rows, trunk_rows

Side = Literal["left", "right"]
NEAR_MIDLINE_MM = 10.0
LEAST_CHEST_SEEN = 0.02
"""Of all rays: those that meet the skin of the chest, beside the breasts."""
LEAST_WALL_SEEN = 0.6
"""Of the rays through the breasts. Gland alone gives less."""
UNCLEAR_WALL_MM = 20.0
"""How far behind the trunk's front an unclear wall is put, at least, to leave out the heart."""
WALL_MARGINS_MM = (3.0, 10.0)
"""How far behind the wall the breast is taken to reach, where the wall is seen and where it is not."""
RIM_MM = 6.0
NIPPLE_FROM_SKIN_MM = 30.0
NIPPLE_FROM_VIEW_MM = 100.0
COARSE_MM = 2.0

_found: "WeakKeyDictionary[DceExam, Anatomy]" = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Breast:
    side: Side | None = None
    nipple_lps: np.ndarray | None = None
    """None if it is out of view."""
    nipple_source: Literal["found", "tip", "given"] = "found"
    """The tip is taken where no nipple stands out."""


@dataclass(frozen=True, eq=False)
class Surface:
    """The part of the skin or the chest wall that is in view."""

    points_lps: np.ndarray
    on_rim: np.ndarray
    """Whether each point lies where the surface goes out of view."""

    def gap_mm(self, points_lps: np.ndarray) -> float | None:
        """The shortest distance from any of the points; None if the surface nears them out of view."""
        near = np.ones(len(self.points_lps), bool)
        # A few of the points rule out most of the surface, and more of them most of the rest.
        for count in (1, 200):
            few = points_lps[:: len(points_lps) // count + 1]
            gaps_mm = nearest_distances(self.points_lps[near], few)
            near[near] = gaps_mm <= gaps_mm.min() + nearest_distances(points_lps, few).max() + 2
        gaps_mm = nearest_distances(self.points_lps[near], points_lps)
        inner_mm = gaps_mm[~self.on_rim[near]].min(initial=np.inf)
        return float(gaps_mm.min()) if inner_mm < gaps_mm.min() + 2 else None


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Where things lie in the frame that lesions are shown on. Make one with `exam_anatomy`."""

    exam_grid: Grid
    grid: Grid
    """Coarse and upright: its axes run to the head, back and left."""
    coarse_frames: dict[Image, Image]
    """The frames that the landmarks were found on, which motion correction reads again."""
    inside: np.ndarray
    """Booleans on `grid`: in front of the chest wall, skin included. All true if no skin is in view."""
    breasts: tuple[Breast, ...] = (Breast(),)
    """The right and the left one if there is a `midline`, else one."""
    midline: int | None = None
    """The column of `grid` between two breasts."""
    fat_suppressed: bool = True
    skin: Surface | None = None
    chest_wall: Surface | None = None
    wall_rows: np.ndarray | None = None
    """The wall's row on each ray of `grid` from the front; NaN where it is not seen."""
    is_oriented: bool = True
    """If not, the sides only tell the breasts apart, and are never reported."""

    @cached_property
    def window(self) -> Window:
        """The part of the exam's grid that holds the breasts."""
        box = self.grid.crop(Mask.from_voxels(self.inside, self.grid).window)
        corners = self.exam_grid.to_index(box.corners_lps())
        low, high = np.clip(np.rint([corners.min(axis=0), corners.max(axis=0)]), 0, None).astype(int).tolist()
        return self.exam_grid.grow(tuple(map(slice, low, high)), self.grid.spacing_mm.max())

    def coarse(self, frame: Image) -> Image:
        """A frame of the exam on `grid`."""
        return self.coarse_frames.get(frame) or _coarse(frame, self.grid)

    def breast_mask(self, grid: Grid) -> np.ndarray:
        """`inside` on a grid with the exam's axes, such as its own, a crop of it or a coarser copy."""
        return nearest_on(Image(self.inside, self.grid), grid)

    def chest_wall_mm(self, points_lps: ArrayLike) -> np.ndarray:
        """How far straight back from each point the wall lies: negative behind it, NaN where not seen."""
        if self.wall_rows is None:
            return np.full(np.shape(points_lps)[:-1], np.nan)
        up, row, left = np.moveaxis(self.grid.to_index(points_lps), -1, 0)
        ray = np.ravel_multi_index(tuple(np.rint([up, left]).astype(int)), self.wall_rows.shape, mode="clip")
        return (self.wall_rows.take(ray) - row) * self.grid.spacing_mm[1]

    def breast_at(self, point_lps: ArrayLike) -> Breast:
        """The breast that a point belongs to. With one in view, its side is read from the coordinates."""
        if self.midline is not None:
            return self.breasts[int(self.grid.to_index(point_lps)[2] > self.midline)]
        (breast,), side = self.breasts, _side_of(point_lps, self.exam_grid)
        # The other side of the chest may be in view without a breast, as after a mastectomy.
        if side and breast.side not in (side, None):
            return Breast(side)
        return replace(breast, side=side or breast.side)

    def with_nipples(self, coordinates_lps: tuple[float, ...]) -> "Anatomy":
        """With the nipples that the user gave, each in place of that of its own breast."""
        if (count := len(coordinates_lps)) not in (3, 6):
            raise InputError(f"“Nipple” takes L, P and S in mm for one nipple or two, not {count} numbers.")
        breasts, taken = list(self.breasts), set()
        for point in np.reshape(coordinates_lps, (-1, 3)):
            index = self.grid.to_index(point)
            # A nipple may be given that the exam does not reach.
            in_view = self.grid.to_lps(np.clip(index, 0, np.subtract(self.grid.shape, 1)))
            skin_mm = np.linalg.norm(self.skin.points_lps - in_view, axis=1).min() if self.skin else 0
            if skin_mm > NIPPLE_FROM_SKIN_MM or np.linalg.norm(point - in_view) > NIPPLE_FROM_VIEW_MM:
                raise InputError(
                    f"“Nipple” at L {point[0]:g}, P {point[1]:g}, S {point[2]:g} mm is off the skin. The "
                    f"exam spans {self.exam_grid.describe_extent()}. From RAS, change the first two signs."
                )
            which = int(self.midline is not None and index[2] > self.midline)
            if which in taken:
                raise InputError("“Nipple” gives two points in one breast. Give one for each breast in view.")
            taken.add(which)
            side = _side_of(point, self.exam_grid) if self.midline is None else breasts[which].side
            breasts[which] = Breast(side, point, "given")
        return replace(self, breasts=tuple(breasts))


def exam_anatomy(exam: DceExam, settings: DceSettings) -> Anatomy:
    """The landmarks of an exam, with any nipples in the settings. They are found once per exam."""
    if exam not in _found:
        _found[exam] = replace(_find(exam), is_oriented=exam.is_oriented)
    return _found[exam].with_nipples(settings.nipple_lps) if settings.nipple_lps else _found[exam]


def _find(exam: DceExam) -> Anatomy:
    exam_grid, backdrop = exam.frames[0].grid, exam.frames[Timeline(np.asarray(exam.times_s)).backdrop]
    shown = _coarse(backdrop)
    grid, ends = shown.grid, [exam.frames[0], exam.frames[-1]]
    with ThreadPoolExecutor(1) as thread:
        binning = thread.map(_coarse, ends, [grid, grid])
        body = find_body(shown)
    first, last = binning
    coarse_frames = {ends[0]: first, ends[1]: last, backdrop: shown}
    unknown = Anatomy(exam_grid, grid, coarse_frames, np.ones(grid.shape, bool))
    if body is None:
        return unknown
    front, rows = front_rows(body), np.arange(grid.shape[1])[:, None]
    trunk, midline = trunk_rows(front, grid), find_midline(front, grid)
    breasts = []
    halves: dict[Side | None, slice] = {"right": slice(0, midline), "left": slice(midline, grid.shape[2])}
    for side, columns in (halves if midline else {None: grid.whole[2]}).items():
        half = grid.crop((*grid.whole[:2], columns))
        nipple_lps, stands_out = find_nipple(body[..., columns], front[:, columns], half)
        own_side = side or (None if nipple_lps is None else _side_of(nipple_lps, exam_grid))
        breasts.append(Breast(own_side, nipple_lps, "found" if stands_out else "tip"))

    after = (shown.voxels + last.voxels) / 2
    wall, seen, fat_suppressed = find_chest_wall(first.voxels, after, body, trunk, grid)
    seen &= wall > front
    through_breast = trunk > front + 2
    # An image that ends within the breasts has no chest wall, whatever edges their gland has.
    has_chest = np.mean(~through_breast & (grid.shape[1] - front > 4)) >= LEAST_CHEST_SEEN
    is_unclear = has_chest and seen[through_breast].sum() <= LEAST_WALL_SEEN * through_breast.sum()
    # A converted file may have its directions wrong, and the breasts would then be cut off as the chest.
    if all(breast.nipple_lps is None for breast in breasts) and (is_unclear or not _is_placed(exam_grid)):
        return unknown
    if is_unclear or not has_chest:
        seen[:] = False
        wall = np.maximum(wall, trunk + UNCLEAR_WALL_MM / grid.spacing_mm[1] if has_chest else grid.shape[1])
    in_front = rows <= (wall + np.where(seen, *WALL_MARGINS_MM) / grid.spacing_mm[1])[:, None]

    wall_indices = np.insert(np.argwhere(seen).astype(float), 1, wall[seen], axis=1)
    unseen_near = dilated(~seen[:, None], grid, RIM_MM)[:, 0][seen]
    return replace(
        unknown,
        inside=dilated(body, grid, 0) & in_front,
        breasts=tuple(breasts),
        midline=midline,
        fat_suppressed=fat_suppressed,
        skin=_surface(faces_of(body, in_front), grid),
        chest_wall=_surface(wall_indices, grid, unseen_near),
        wall_rows=np.where(seen, wall, np.nan),
    )


def _coarse(frame: Image, grid: Grid | None = None) -> Image:
    """Block means, upright: on `grid`, or else without any border of zeros, which would pass for air."""
    image = upright(binned(frame, COARSE_MM))
    if grid:
        image = image.crop(image.grid.window_of(grid))
    elif image.voxels.any():
        up, rows, left = Mask.from_voxels(image.voxels != 0, image.grid).window
        # Some scanners set air itself to 0. That is kept in front.
        is_padded = np.mean(image.voxels[up, rows.start, left] != 0) > 0.5
        image = image.crop((up, rows if is_padded else slice(0, rows.stop), left))
    return Image(np.maximum(image.voxels, 0, order="C"), image.grid)


def faces_of(region: np.ndarray, counted: ArrayLike = True) -> np.ndarray:
    """The fractional indices of the faces between a region and the rest, where `counted`."""
    faces = []
    for axis, half in enumerate(np.eye(3) / 2):
        changes = np.logical_and(np.diff(region, axis=axis, append=region.take([-1], axis)), counted)
        faces.append(indices_of(changes) + half)
    return np.concatenate(faces)


def _surface(indices: np.ndarray, grid: Grid, on_rim: ArrayLike = False) -> Surface | None:
    from_edge_mm = np.minimum(indices + 0.5, np.subtract(grid.shape, 0.5) - indices) * grid.spacing_mm
    on_rim = np.logical_or(on_rim, from_edge_mm[:, [0, 2]].min(axis=1) < RIM_MM)
    return Surface(grid.to_lps(indices), on_rim) if len(indices) else None


def _side_of(point_lps: ArrayLike, grid: Grid) -> Side | None:
    """The scanner's L is 0 near the midline."""
    left_mm = np.asarray(point_lps)[0]
    if not _is_placed(grid) or abs(left_mm) < NEAR_MIDLINE_MM:
        return None
    return "left" if left_mm > 0 else "right"


def _is_placed(grid: Grid) -> bool:
    """A file that starts at the origin has lost its position."""
    return bool(np.linalg.norm(grid.corners_lps(), axis=1).min() > grid.spacing_mm.max())
