"""The report of a comparison, with each lesion's two pictures side by side at one scale."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ..case.visit import Visit
from ..imaging.grid import enclosing
from ..imaging.image import Image
from ..imaging.mask import Mask
from ..imaging.windows import centre_of
from ..modalities import load_modality
from ..report.page import render_page
from ..report.slices import Plane, Tile, draw_tile, grey_window, values_in, widest_cut
from .changes import Comparison, LesionChange

_FIELD_SHARE = 2.0
_LEAST_FIELD_MM = 60.0


def write_comparison_report(
    comparison: Comparison, earlier: Visit, later: Visit, shift_lps_mm: np.ndarray | None, path: Path
) -> None:
    modality = load_modality(comparison.modality)
    is_volume = modality.frame_axis is not None
    tiles = [list(_tiles(lesion, earlier, later, shift_lps_mm, is_volume)) for lesion in comparison.lesions]
    render_page("comparison.html", path, comparison=comparison, modality=modality, tiles=tiles)


def _tiles(
    lesion: LesionChange, earlier: Visit, later: Visit, shift_lps_mm: np.ndarray | None, is_volume: bool
) -> Iterator[list[Tile | None]]:
    """A pair for each view. Where the lesion was not outlined, its place is shown, if that is known."""
    visits = {"Earlier": (earlier, lesion.earlier_names, -1), "Later": (later, lesion.later_names, 1)}
    views = sorted({*earlier.pictures, *later.pictures})
    for view in views:
        masks = {title: _union(visit, view, names) for title, (visit, names, _) in visits.items()}
        if not (drawn := [mask for mask in masks.values() if mask]):
            continue
        longest_mm = max(mask.size_mm[np.array(mask.grid.shape) > 1].max() for mask in drawn)
        field_mm = max(_FIELD_SHARE * longest_mm, _LEAST_FIELD_MM * is_volume)
        pair: list[Tile | None] = []
        for title, (visit, _, direction) in visits.items():
            caption = f"{title} visit" + f", view {view + 1}" * (len(views) > 1)
            if mask := masks[title]:
                centre_lps = mask.grid.to_lps(centre_of(mask.window))
            elif shift_lps_mm is not None and visit.shows_whole_exam:
                centre_lps = drawn[0].centre_lps + direction * shift_lps_mm
                caption += ", the same place"
            else:
                pair.append(None)
                continue
            pair.append(_tile(caption, visit.pictures[view], mask, centre_lps, field_mm, is_volume))
        yield pair


def _union(visit: Visit, view: int, names: Sequence[str]) -> Mask | None:
    masks = [mask for name, mask in visit.masks.get(view, {}).items() if name in names]
    if not masks:
        return None
    window = enclosing(mask.window for mask in masks)
    return Mask(masks[0].grid, window, np.any([mask.within(window) for mask in masks], axis=0))


def _tile(
    caption: str, image: Image, mask: Mask | None, centre_lps: np.ndarray, field_mm: float, is_volume: bool
) -> Tile | None:
    """A square of side `field_mm`, black where the picture ends, so that both visits have one scale."""
    grid = image.grid
    if not grid.holds(centre_lps):
        return None
    plane = Plane.anatomical(grid, grid.slice_axis) if is_volume else Plane(across=0)
    centre = np.rint(grid.to_index(centre_lps)).astype(int)
    reach = np.ceil(field_mm / 2 / grid.spacing_mm).astype(int) * (np.arange(3) != plane.across)
    cut, seen = tuple(map(slice, centre - reach, centre + reach + 1)), grid.about(centre, field_mm / 2)
    if mask:
        cut = widest_cut(mask, cut, plane.across)
        low, high = grey_window(image, seen, mask)
    else:
        # Noise must not be stretched to look like a lesion.
        low, high = np.nanpercentile(image.voxels[seen], (0.2, 100))
        high = max(high, np.nanpercentile(image.voxels[::2, ::4, ::4], 99.8))
    padded = Image(np.nan_to_num(values_in(image.voxels, grid.whole, cut), nan=low), grid.crop(cut))
    outline = mask and Mask.from_voxels(values_in(mask.voxels, mask.window, cut) == 1, padded.grid)
    return draw_tile(caption, padded, padded.grid.whole, plane, grey_range=(low, high), outline=outline)
