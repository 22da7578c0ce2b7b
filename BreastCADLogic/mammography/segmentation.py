"""From an ellipse to its mask, and back."""

import math

import numpy as np

from ..case.exam import Exam, Lesion
from ..case.marks import Ellipse, Mark
from ..core.errors import InputError
from ..features.contour import in_one_piece
from ..imaging.grid import Grid
from ..imaging.mask import Mask
from ..imaging.windows import centre_of, size_of
from .settings import MammographySettings

LARGEST_DIAMETER_MM = 200


def ellipse_mask(exam: Exam, mark: Mark, settings: MammographySettings) -> Mask:
    """The pixels inside the ellipse. Features are measured around it, so nothing needs tracing."""
    assert isinstance(mark, Ellipse)
    grid = exam.frames[mark.view or 0].grid
    _, rows, columns = grid.shape
    if not (0 < mark.radius_x < math.inf and 0 < mark.radius_y < math.inf):
        raise InputError(
            f"The ellipse's radii must be positive, not {mark.radius_x:g} and {mark.radius_y:g}."
        )
    if not (-0.5 <= mark.centre_x <= columns - 0.5 and -0.5 <= mark.centre_y <= rows - 0.5):
        raise InputError(
            f"The ellipse's centre, x = {mark.centre_x:g} and y = {mark.centre_y:g}, is outside the image of "
            f"{columns} x {rows} pixels. Count x from the left and y from the top, in pixels."
        )
    _check_size(mark, grid)
    row_span, y = _span(mark.centre_y, mark.radius_y, rows)
    column_span, x = _span(mark.centre_x, mark.radius_x, columns)
    inside = x**2 <= (1 - y**2)[:, np.newaxis]
    # An ellipse that falls between pixel centres still marks the nearest one.
    inside[np.abs(y).argmin(), np.abs(x).argmin()] = True
    return Mask.from_voxels(inside[np.newaxis], grid, (slice(0, 1), row_span, column_span))


def ellipse_of(lesion: Lesion, warnings: list[str]) -> Ellipse:
    """The user's ellipse, or the one inscribed in a mask's bounding box, as the training ellipses were."""
    if isinstance(lesion.mark, Ellipse):
        return lesion.mark
    # One stray pixel far away would otherwise stretch the ellipse over half the breast.
    window = in_one_piece(lesion.mask, warnings).window[:0:-1]
    ellipse = Ellipse(*centre_of(window).tolist(), *(size_of(window) / 2).tolist())
    _check_size(ellipse, lesion.mask.grid)
    return ellipse


def _check_size(ellipse: Ellipse, grid: Grid) -> None:
    diameter_mm = 2 * max(grid.spacing_mm[1:] * (ellipse.radius_y, ellipse.radius_x))
    if diameter_mm > LARGEST_DIAMETER_MM:
        raise InputError(
            f"The lesion's mark is {diameter_mm:.0f} mm across; the limit is {LARGEST_DIAMETER_MM}. "
            "Check the mark, whose radii are in pixels, and the pixel size."
        )


def _span(centre: float, radius: float, size: int) -> tuple[slice, np.ndarray]:
    """The pixels along one axis that the ellipse may cover, and their offsets in radii."""
    start, stop = max(math.floor(centre - radius), 0), min(math.ceil(centre + radius) + 1, size)
    return slice(start, stop), (np.arange(start, stop) - centre) / radius
