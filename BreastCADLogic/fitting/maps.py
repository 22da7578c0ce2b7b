"""Fitted values put back where their voxels came from."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..imaging.grid import Grid
from ..imaging.image import Image
from ..imaging.parameter_map import MapClass, Palette, ParameterMap
from .voxels import Status

STATUS_CLASSES = (
    MapClass(Status.FITTED.value, "Fitted", "#009e73"),
    MapClass(Status.AT_BOUND.value, "A parameter is at its bound", "#f0e442"),
    MapClass(Status.UNDETERMINED.value, "Rate not determined", "#d55e00"),
    MapClass(Status.NO_SIGNAL.value, "No signal to fit", "#0072b2"),
    MapClass(Status.TOO_FEW_POINTS.value, "Too few usable points", "#56b4e9"),
    MapClass(Status.NOT_CONVERGED.value, "Not converged", "#cc79a7"),
    MapClass(Status.NOT_FINITE.value, "Missing values", "#999999"),
)


class MapStyle(NamedTuple):
    title: str
    unit: str
    display_range: tuple[float, float] | None = None
    """None runs from 0 to just above most of the values, so that the lesion's structure shows."""
    palette: Palette = "inferno"
    headline: bool = False


def parameter_maps(
    styles: Mapping[str, MapStyle],
    values: Mapping[str, np.ndarray],
    inside: np.ndarray,
    grid: Grid,
    prefix: str = "",
) -> list[ParameterMap]:
    """A map for each of `values`, which hold one number per True voxel of `inside`; NaN elsewhere."""
    maps = []
    for name, fitted in values.items():
        voxels = np.full(inside.shape, np.nan, np.float32)
        voxels[inside] = fitted
        title, unit, display_range, palette, headline = styles[name]
        shown = display_range or fitting_range(fitted)
        maps.append(
            ParameterMap(prefix + name, title, unit, Image(voxels, grid), shown, palette, headline=headline)
        )
    return maps


def fitting_range(values: np.ndarray) -> tuple[float, float]:
    """From 0 to a round number at or just above the 98th percentile of the positive values."""
    positive = values[values > 0]
    high = float(np.percentile(positive, 98)) if positive.size else 1.0
    tops = 10 ** np.floor(np.log10(high)) * np.array([1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10])
    return 0.0, round(float(tops[tops >= 0.999 * high][0]), 12)


def status_map(name: str, title: str, status: np.ndarray, inside: np.ndarray, grid: Grid) -> ParameterMap:
    voxels = np.zeros(inside.shape, np.uint8)
    voxels[inside] = status
    return ParameterMap(
        name, title, "", Image(voxels, grid), (0, len(STATUS_CLASSES)), "classes", STATUS_CLASSES
    )
