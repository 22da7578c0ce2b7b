"""One click to a lesion's mask."""

from collections.abc import Iterator

import numpy as np

from ...case.marks import Mark, Seed
from ...core.errors import InputError, NotMeasurableError
from ...imaging.grid import enclosing
from ...imaging.mask import Mask
from ..exam import DceExam
from ..settings import DceSettings
from .regions import sprawls, thickness_mm
from .threshold import RIM_MM, SearchBox
from .tissue import FOCUS_ML, EnhancingRegion, SearchedExam

SPECK_MM = 2.0
"""The thickness of a 3 mm ball. Noise and normal gland are full of thinner bright spots."""
NOTHING = "is on nothing that enhances more than normal tissue. Click inside the lesion"
GLAND = (
    "is on nothing that enhances more than gland: the region merges with the background enhancement, "
    "or has its like elsewhere in the breasts. Click on the lesion's brightest part"
)
CHEST = "is on an organ behind the chest wall, such as the heart. Click in the breast"
THIN = (
    "is on something long and thin, like a vessel or the skin. "
    "Click in the lesion's centre, mark it as non-mass"
)


def segment_lesion(exam: DceExam, seed: Mark, settings: DceSettings) -> Mask:
    """Outline the enhancing lesion at a point.

    Parameters
    ----------
    exam
        With a frame before contrast and one after it.
    seed
        A `Seed` in the lesion or in its necrotic centre, in LPS mm.
    settings
        The lesion's type, the segmentation's threshold and box, and the motion correction.

    Returns
    -------
    Mask
        On the exam's grid.

    Raises
    ------
    InputError
        If the point lies outside the exam, or on normal tissue: gland, a vessel, the skin, the heart.
    """
    assert isinstance(seed, Seed)
    grid, point = exam.frames[0].grid, (seed.left_mm, seed.posterior_mm, seed.superior_mm)
    where = "The seed at L {:.1f}, P {:.1f}, S {:.1f} mm".format(*point)
    if not grid.holds(point):
        raise InputError(
            f"{where} lies outside the exam ({grid.describe_extent()}). "
            "Give LPS coordinates: from Slicer's RAS, negate the first two."
        )
    index = np.rint(grid.to_index(point)).astype(int)
    try:
        searched, mass = SearchedExam(exam, settings), settings.lesion_type != "non-mass"
        # The click may be in a necrotic centre that is wider than the box.
        for box_mm in (settings.box_mm, 2 * settings.box_mm):
            *_, region = growing_region(searched, index, box_mm, mass=mass)
            if region:
                break
    except NotMeasurableError as cause:
        raise InputError(f"{where} gives no lesion. {cause} Give a mask.") from None
    if region is None or (region.volume_ml < FOCUS_ML and thickness_mm(region.mask) < SPECK_MM):
        reason = NOTHING
    elif region.is_in_chest:
        reason = CHEST
    elif region.is_gland:
        reason = GLAND
    elif mass and sprawls(region.mask):
        reason = THIN
    else:
        return region.mask
    raise InputError(f"{where} {reason}, or give a mask.")


def growing_region(
    exam: SearchedExam, click: np.ndarray, box_mm: float, *, mass: bool
) -> Iterator[EnhancingRegion | None]:
    """Segment in a box about a voxel, and again in a larger one while the region touches its sides.

    It yields the region in each box, and None if there is none. Normal tissue is not followed to its end.
    """
    grid = exam.dynamics.grid
    window = grid.about(click, box_mm / 2)
    while piece := (box := SearchBox(exam.dynamics, window, click)).lesion(exam.edge_share, mass=mass):
        mask = Mask.from_voxels(piece.within(box.grid.whole), grid, window)
        region = EnhancingRegion(exam, mask, box.viable(piece), box.surroundings_share(piece))
        yield region
        length_mm = mask.size_mm.max()
        if enclosing([window, grid.grow(mask.window, RIM_MM)]) == window:
            return
        # What the first box shows of a large cancer can look like gland or a vessel.
        runs_on = length_mm > 1.4 * box_mm
        if region.is_in_chest or ((runs_on or region.is_slow) and region.is_gland):
            return
        if mass and runs_on and sprawls(mask):
            return
        window = enclosing([window, grid.grow(mask.window, max(length_mm / 3, 2 * RIM_MM))])
    yield None
