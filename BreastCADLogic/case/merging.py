"""Joins what was measured apart: the views of one lesion, and the maps of several lesions."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import fmean

import numpy as np

from ..core.formatting import format_measurement
from ..features.catalogue import MAX_DIAMETER
from ..imaging.grid import enclosing, relative_to
from ..imaging.image import Image
from ..imaging.parameter_map import ParameterMap
from .exam import Exam
from .finding import LOCATION
from .measurement import LesionMeasurement


def merge_views(by_view: Mapping[int, LesionMeasurement]) -> LesionMeasurement:
    """Each feature's mean over the views in which it was measured, but the largest of their diameters."""
    if len(by_view) == 1:
        return next(iter(by_view.values()))
    merged = LesionMeasurement()
    values: dict[str, list[float]] = defaultdict(list)
    for view, measured in by_view.items():
        label = f"view {view + 1}"
        for key, value in measured.features.items():
            values[key] += [] if value is None else [value]
        merged.omitted |= measured.omitted
        for title, fact in measured.facts.items():
            agreed = all(other.facts.get(title, fact) == fact for other in by_view.values())
            merged.facts[title if agreed else f"{title} ({label})"] = fact
            if title == LOCATION and not agreed:
                merged.unscorable = "The views show different breasts, so they cannot show one lesion."
        if (diameter_mm := measured.features.get(MAX_DIAMETER.key)) is not None:
            merged.facts[f"Diameter ({label})"] = format_measurement(diameter_mm, "mm")
        merged.plots += [
            dataclasses.replace(plot, title=f"{plot.title} ({label})") for plot in measured.plots
        ]
        merged.warnings += [f"In {label}: {warning}" for warning in measured.warnings]
        if measured.unscorable:
            merged.unscorable = f"In {label}: {measured.unscorable}"
        if measured.doubt:
            merged.doubt = f"In {label}: {measured.doubt}"
    merged.features = {key: fmean(found) if found else None for key, found in values.items()}
    if diameters_mm := values.get(MAX_DIAMETER.key):
        merged.features[MAX_DIAMETER.key] = max(diameters_mm)
    merged.omitted = {key: reason for key, reason in merged.omitted.items() if not values.get(key)}
    return merged


def merge_maps(
    whole: Iterable[ParameterMap], of_lesions: Iterable[ParameterMap], exam: Exam
) -> list[ParameterMap]:
    """One map per name and view: the whole exam's, or else the smallest crop that holds every lesion's."""
    parts: dict[tuple[str, int], list[ParameterMap]] = defaultdict(list)
    for part in of_lesions:
        parts[part.name, part.view].append(part)
    maps = []
    for part in whole:
        # The colours that suit the lesions serve the whole exam.
        ranges = [own.display_range for own in parts.pop((part.name, part.view), [part])]
        maps.append(dataclasses.replace(part, display_range=max(ranges)))
    return maps + [same[0] if len(same) == 1 else _pasted(same, exam) for same in parts.values()]


def _pasted(parts: list[ParameterMap], exam: Exam) -> ParameterMap:
    first = parts[0]
    exam_grid = exam.frames[first.view].grid
    windows = [exam_grid.window_of(part.image.grid) for part in parts]
    outer = enclosing(windows)
    grid = exam_grid.crop(outer)
    continuous = first.image.voxels.dtype.kind == "f"
    voxels = np.full(grid.shape, np.nan if continuous else 0, first.image.voxels.dtype)
    for part, window in zip(parts, windows, strict=True):
        values = part.image.voxels
        np.copyto(
            voxels[relative_to(window, outer)], values, where=~np.isnan(values) if continuous else values != 0
        )
    lows, highs = zip(*(part.display_range for part in parts), strict=True)
    return dataclasses.replace(first, image=Image(voxels, grid), display_range=(min(lows), max(highs)))
