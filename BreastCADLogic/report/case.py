"""The report of one case, for any modality."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup

from ..case.analysis import CANDIDATES_FOUND, NONE_FOUND
from ..case.contract import Modality
from ..case.exam import Exam
from ..case.finding import finding_text, headline_facts, main_measurements, omissions, size_text
from ..case.measurement import Plot
from ..case.results import CaseResult, LesionResult
from ..core.options import options_of
from ..imaging.image import Image
from ..imaging.mask import Mask
from ..imaging.parameter_map import PALETTES, ParameterMap
from ..modalities import catalogue_of, load_modality
from .breast_diagram import breast_diagram
from .page import render_page
from .plots import SERIES_COLOURS, Chart, svg
from .slices import Plane, Tile, draw_tile, grey_window, values_in, widest_cut

_CONTEXT_SHARE = 0.45
_LEAST_CONTEXT_MM = 10


def write_case_report(result: CaseResult, exam: Exam, path: Path) -> None:
    modality = load_modality(result.modality)
    # The projection across the acquired slices has the most pixels.
    by_size = sorted(
        (part for part in result.maps if part.projection), key=lambda part: -part.image.voxels.size
    )
    projections = [_projection(part, result.lesions) for part in by_size[:1]]
    # What several lesions all lack for one reason is said once, with the exam.
    shared: dict[str, str] = {}
    if len(result.lesions) > 1:
        omitted = [lesion.omitted.items() for lesion in result.lesions]
        shared = dict(each for each in omitted[1] if all(each in other for other in omitted))
    sections = [
        {
            "lesion": lesion,
            "finding": finding_text(lesion),
            "size": size_text(lesion),
            "measurements": main_measurements(lesion),
            "tiles": sorted(
                _key_slices(modality, exam, lesion, result.maps, overview=not projections),
                # Two views open side by side.
                key=lambda tile: len(lesion.masks) > 1 and not tile.calipers,
            ),
            "plots": [(plot.title, _plot_svg(plot)) for plot in lesion.plots],
            "omissions": omissions(
                modality.name, {key: why for key, why in lesion.omitted.items() if key not in shared}
            ),
        }
        for lesion in result.lesions
    ]
    own_warnings = {f"{lesion.name}: {warning}" for lesion in result.lesions for warning in lesion.warnings}
    render_page(
        "case.html",
        path,
        modality=modality,
        result=result,
        sections=sections,
        catalogue=catalogue_of(modality.name),
        projections=projections,
        search_notes=[CANDIDATES_FOUND if result.lesions else NONE_FOUND] * result.searched,
        diagram=breast_diagram(result),
        main_facts=headline_facts(modality.name, result.facts),
        exam_warnings=[warning for warning in result.warnings if warning not in own_warnings],
        omissions=omissions(modality.name, shared | result.omitted),
        settings=[
            (declared.title, result.settings[name])
            for name, declared in options_of(modality.settings).items()
            if declared.role in ("exam", "method") and result.settings.get(name) is not None
        ],
        palettes=PALETTES,
    )


def _key_slices(
    modality: Modality[Any, Any],
    exam: Exam,
    lesion: LesionResult,
    maps: list[ParameterMap],
    *,
    overview: bool,
) -> Iterator[Tile]:
    """For each view: the measured lesion, its main maps, and the other planes that it has."""
    for view, mask in lesion.masks.items():
        image = modality.view_image(exam, view)
        grid = image.grid
        own_maps = [part for part in maps if part.view == view and not part.projection]
        extent_mm = np.array(mask.voxels.shape) * grid.spacing_mm
        longest_mm = extent_mm[np.array(grid.shape) > 1].max(initial=0)
        context_mm = max(_CONTEXT_SHARE * longest_mm, _LEAST_CONTEXT_MM)
        # Never a whole picture: its border often has the patient's name burned in.
        close = grid.grow(mask.window, context_mm + np.maximum(longest_mm - extent_mm, 0) / 2)
        mask = next((_found_in(mask, part) for part in own_maps if part.boundary), mask)
        # One grey scale for all close-ups, so that the planes can be compared.
        draw = partial(draw_tile, grey_range=grey_window(image, close, mask))
        prefix = f"View {view + 1}: " if modality.view_count(exam) > 1 else ""
        main, others, caption = Plane(across=0), [], "Lesion"
        if axis := modality.frame_axis:
            main = Plane.anatomical(grid, grid.slice_axis)
            others = [Plane.anatomical(grid, across) for across in range(3) if across != main.across]
            value = getattr(exam, axis.setting)[modality.backdrop(exam) if modality.backdrop else 0]
            caption = f"{main.name} slice; {axis.title[0].lower()}{axis.title[1:]} {value:.0f} {axis.unit}"
        cut = widest_cut(mask, close, main.across)
        yield draw(prefix + caption, image, cut, main, measured=mask)
        yield draw(prefix + "Outline", image, cut, main, outline=mask)
        for part in own_maps:
            if part.headline and not part.boundary:
                shown = _inside(part, mask) if axis else part
                yield draw(prefix + part.title, image, cut, main, outline=mask, overlay=shown)
        for plane in others if 1 not in grid.shape else []:
            yield draw(plane.name, image, widest_cut(mask, close, plane.across), plane, measured=mask)
        if axis and overview:
            yield draw("Whole slice", image, widest_cut(mask, grid.whole, main.across), main, outline=mask)


def _inside(part: ParameterMap, mask: Mask) -> ParameterMap:
    """A map without the noise about the lesion, which would hide the anatomy."""
    values = values_in(part.image.voxels, mask.grid.window_of(part.image.grid), mask.window)
    return replace(part, image=Image(np.where(mask.voxels, values, np.nan), mask.grid.crop(mask.window)))


def _found_in(mask: Mask, boundary: ParameterMap) -> Mask:
    """The piece of a map of all lesions' boundaries that lies most within `mask`."""
    from scipy.ndimage import label

    pieces, _ = label(boundary.image.voxels)
    window = mask.grid.window_of(boundary.image.grid)
    within = np.nan_to_num(values_in(pieces, window, mask.window)[mask.voxels]).astype(int)
    if not within.any():
        return mask
    return Mask.from_voxels(pieces == np.bincount(within[within > 0]).argmax(), mask.grid, window)


def _projection(part: ParameterMap, lesions: Sequence[LesionResult]) -> Tile:
    grid = part.image.grid
    shown = part.image.voxels > 0
    masks = {str(number): lesion.masks[part.view] for number, lesion in enumerate(lesions, 1)}
    return draw_tile(
        part.title,
        part.image,
        Mask.from_voxels(shown, grid).window if shown.any() else grid.whole,
        Plane.anatomical(grid, grid.slice_axis),
        grey_range=part.display_range,
        labels_lps={text: mask.centre_lps for text, mask in masks.items()},
    )


def _plot_svg(plot: Plot) -> Markup:
    def padded(values: list[float]) -> tuple[float, float]:
        low, high = np.nanmin(values), np.nanmax(values)
        margin = 0.05 * (high - low) or 1
        return low - margin, high + margin

    x_range = padded([x for line in plot.series for x in line.x])
    y_range = padded([y for line in plot.series for y in line.y])
    chart = Chart(x_range, y_range, plot.x_label, plot.y_label, width=380, height=230)
    measured_count = 0
    for line, following in zip(plot.series, [*plot.series[1:], None], strict=True):
        measured_count += not line.fitted
        colour = SERIES_COLOURS[(measured_count - 1) % len(SERIES_COLOURS)]
        if not line.fitted:
            chart.points(line.x, line.y, colour)
        if line.fitted or not (following and following.fitted):
            chart.line(line.x, line.y, colour, line.title, dashed=not line.fitted)
    return svg(chart)
