"""What a file of marks holds, and how outlines become voxels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...core import limits
from ...core.errors import InputError
from ...imaging.grid import Grid
from ...imaging.mask import Mask
from ..dicom.inventory import levels_of

_TURN = 0.1 + np.arange(8) * np.pi / 4
NUDGES_PIXELS = 0.02 * np.c_[np.cos(_TURN), np.sin(_TURN)]
"""Tools that trace a mask run their lines through the centres of its outer pixels, which these catch."""
THICKEST_SLICE_MM = 8


@dataclass(frozen=True, eq=False)
class Pointer:
    """A mark that says where a lesion is, and leaves its outline to be found."""

    kind: Literal["point", "box", "oval"]
    points_lps: np.ndarray
    """Shape (point, 3): the point, the corners of the box, or the rim of the oval."""


@dataclass(frozen=True, eq=False)
class Drawing:
    """One lesion in a file."""

    name: str
    shape: Mask | Pointer
    is_named: bool
    """False where the file gives no name, so that `name` is made up."""

    @classmethod
    def numbered(cls, number: float, shape: Mask | Pointer, name: str = "") -> "Drawing":
        return cls(name or f"Lesion {int(number)}", shape, bool(name))


def fill_outlines(
    outlines: Sequence[np.ndarray], grid: Grid, title: str, *, holes: bool = False
) -> Mask | None:
    """The voxels whose centres lie within closed outlines, or on them.

    Parameters
    ----------
    outlines
        Each of shape (point, 3), in LPS mm. They lie in parallel planes, each of which stands for a slice.
    grid
        The image's. The mask has a grid of its own, with the image's pixels if they lie in those planes.
    holes
        Whether an outline within another cuts a hole in it.
    """
    longest = max(outlines, key=lambda points: np.ptp(points, axis=0).sum())
    if np.ptp(np.concatenate(outlines), axis=0).max() > 10 * np.ptp(grid.corners_lps(), axis=0).max():
        raise InputError(f"An outline of {title} is far larger than the image. Check where it was drawn.")
    _, spreads, directions = np.linalg.svd(longest - longest.mean(axis=0), full_matrices=False)
    if spreads[1] <= 1e-6 * spreads[0]:
        return None
    across = int(np.abs(directions[2] @ grid.axes_lps).argmax())
    order = [across, *(axis for axis in range(3) if axis != across)]
    axes, spacing_mm = grid.axes_lps[:, order], grid.spacing_mm[order]
    if np.ptp(longest @ axes[:, 0]) > spacing_mm[0] / 10:
        axes, spacing_mm[1:] = directions[::-1].T, spacing_mm.min() / 2
    offsets_mm = [(points - grid.index_to_lps[:3, 3]) @ axes for points in outlines]
    if max(np.ptp(own[:, 0]) for own in offsets_mm) > spacing_mm[0] / 2:
        raise InputError(f"The outlines of {title} do not lie in parallel planes. Save it as a mask.")
    depths_mm = np.array([own[:, 0].mean() for own in offsets_mm])
    _, firsts = np.unique(levels_of(depths_mm, spacing_mm[0] / 10), return_index=True)
    # The outlines may come from a series of other slices. Two far apart are more likely two lesions.
    step_mm = min(np.diff(depths_mm[firsts]), default=np.inf)
    if step_mm <= (THICKEST_SLICE_MM if len(firsts) > 2 else 1.5 * spacing_mm[0]):
        spacing_mm[0] = np.ptp(depths_mm) / round(np.ptp(depths_mm) / step_mm)

    in_plane = np.concatenate(offsets_mm)[:, 1:] / spacing_mm[1:]
    start = np.r_[depths_mm.min() / spacing_mm[0], np.floor(in_plane.min(axis=0))]
    sizes = np.ceil(np.r_[depths_mm.max() / spacing_mm[0], in_plane.max(axis=0)] - start) + 1
    limits.LESION_BOX_VOXELS.check(sizes.prod(), title)
    index_to_lps = np.eye(4)
    index_to_lps[:3, :3] = axes * spacing_mm
    index_to_lps[:3, 3] = grid.index_to_lps[:3, 3] + index_to_lps[:3, :3] @ start
    own_grid = Grid(tuple(sizes.astype(int).tolist()), index_to_lps, grid.calibrated)
    inside, join = np.zeros(own_grid.shape, bool), np.logical_xor if holes else np.logical_or
    for nudge in NUDGES_PIXELS:
        filled = np.zeros_like(inside)
        for indices in map(own_grid.to_index, {points.tobytes(): points for points in outlines}.values()):
            plane = filled[round(indices[:, 0].mean())]
            join(plane, _polygon(indices[:, 1:] + nudge, plane.shape), out=plane)
        inside |= filled
    return Mask.from_voxels(inside, own_grid) if inside.any() else None


def _polygon(corners: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A pixel is inside if an odd number of edges cross its row before it. Pillow's polygons are too wide."""
    (rows, columns), (next_rows, next_columns) = corners.T, np.roll(corners, -1, axis=0).T
    all_rows = np.arange(shape[0])[:, None]
    row, edge = np.nonzero((rows < all_rows) != (next_rows < all_rows))
    share = (row - rows[edge]) / (next_rows - rows)[edge]
    crossed = np.ceil(columns[edge] + share * (next_columns - columns)[edge]).astype(int).clip(0, shape[1])
    crossings = np.zeros((shape[0], shape[1] + 1), bool)
    np.logical_xor.at(crossings, (row, crossed), True)
    return np.logical_xor.accumulate(crossings, axis=1)[:, :-1]
