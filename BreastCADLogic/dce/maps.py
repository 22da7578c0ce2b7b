"""The enhancement maps. One set of formulas serves a lesion and the whole exam, so the two agree."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from ..case.measurement import Measurement
from ..core.errors import NotMeasurableError
from ..fitting.maps import fitting_range
from ..imaging.grid import Grid
from ..imaging.image import Image
from ..imaging.parameter_map import MapClass, ParameterMap
from .dynamics import Dynamics
from .timeline import PLATEAU_PERCENT, SUBTRACTION_S, Timeline

SER_NOISES = 3.0
CURVE_TYPE_NOISES = 5.0
CURVE_CLASSES = (
    MapClass(1, "Persistent", "#2f6fed"),
    MapClass(2, "Plateau", "#2fb344"),
    MapClass(3, "Washout", "#e5342b"),
)


def enhancement_maps(
    block: Dynamics, tissue: np.ndarray, threshold_percent: float, noise_sd: float | None = None
) -> dict[str, np.ndarray]:
    """The maps that the exam's frames allow, where `tissue` is true.

    A voxel whose early rise is within a few `noise_sd` gets neither SER nor a curve type.
    """
    timeline, baseline = block.timeline, block.baseline
    early = block.subtraction(timeline.pe_early_frame)
    with np.errstate(divide="ignore", invalid="ignore"), suppress(NotMeasurableError):
        maps = {"pe_early": 100 * early / baseline + _nan_unless(tissue)}
        late = block.subtraction(timeline.ser_frames[1])
        rising = tissue if noise_sd is None else tissue & (early > SER_NOISES * noise_sd)
        maps["ser"] = early / late + _nan_unless(rising & (late != 0))
        initial, last = (block.signal(frame) for frame in timeline.curve_type_frames)
        rising = tissue if noise_sd is None else tissue & (initial > baseline + CURVE_TYPE_NOISES * noise_sd)
        maps["curve_type"] = classify_curves(baseline, initial, last, threshold_percent) * rising
    return maps


def classify_curves(
    baseline: np.ndarray, initial: np.ndarray, last: np.ndarray, threshold_percent: float
) -> np.ndarray:
    """From three signals: 1 persistent, 2 plateau, 3 washout, and 0 below the threshold or if undefined."""
    # Products in place of ratios keep whole-number signals that lie on a limit on one side of it.
    enhancing = (100 * initial >= (100 + threshold_percent) * baseline) & (baseline > 0) & np.isfinite(last)
    scaled_last = 100 * last
    classes = (scaled_last <= (100 + PLATEAU_PERCENT) * initial).astype(np.uint8)
    classes += scaled_last < (100 - PLATEAU_PERCENT) * initial
    classes += 1
    classes *= enhancing
    return classes


def add_enhancement_maps(
    result: Measurement,
    maps: Mapping[str, np.ndarray],
    grid: Grid,
    timeline: Timeline,
    *,
    of_lesion: bool = False,
) -> None:
    """Add the result of `enhancement_maps`. Raises `NotMeasurableError` after those that there are."""
    # A whole exam's map takes the colours of its lesions' maps, if it has any.
    percent_range = fitting_range(maps["pe_early"]) if of_lesion else (0, 300)
    early = f"Early enhancement ({timeline.times_s[timeline.pe_early_frame]:.0f} s)"
    styles: dict[str, tuple[Any, ...]] = {
        "curve_type": ("Curve type", "", (0, 3), "classes", CURVE_CLASSES),
        "pe_early": (early, "%", percent_range, "inferno", ()),
        "ser": ("Signal enhancement ratio", "", (0, 2), "viridis", ()),
    }
    for place, name in enumerate(name for name in styles if name in maps):
        title, unit, shown, palette, classes = styles[name]
        image = Image(maps[name], grid)
        result.maps.append(ParameterMap(name, title, unit, image, shown, palette, classes, place == 0))
    _ = timeline.curve_type_frames


def frames_used(timeline: Timeline) -> dict[str, str]:
    """Facts that name the frames behind each result."""
    name = timeline.name
    baseline = name(0) if timeline.first_post == 1 else f"the mean of frames 1 to {timeline.first_post}"
    facts = {
        "Frames for subtraction and hot spot": f"{name(timeline.nearest(SUBTRACTION_S))} minus {baseline}",
        "Frame for early enhancement": name(timeline.pe_early_frame),
    }
    with suppress(NotMeasurableError):
        facts["Frames for SER and FTV"] = " and ".join(map(name, timeline.ser_frames))
        facts["Frames for curve type"] = " and ".join(map(name, timeline.curve_type_frames))
    return facts


def _nan_unless(defined: np.ndarray) -> np.ndarray:
    # 0/1 is 0 and 0/0 is NaN; several times faster than `np.where` on a speckled mask.
    return np.float32(0) / defined.astype(np.float32)
