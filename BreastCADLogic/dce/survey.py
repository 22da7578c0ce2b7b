"""Whole-breast maps and projections, made in slabs so that only the maps themselves take memory."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np

from ..case.exam import Lesion
from ..case.measurement import Measurement
from ..core.errors import NotMeasurableError
from ..imaging.grid import Grid, Window
from ..imaging.image import Image
from ..imaging.parameter_map import ParameterMap
from ..imaging.windows import overlap
from .dynamics import Dynamics, baseline_floor, noise_sd
from .exam import DceExam
from .maps import add_enhancement_maps, enhancement_maps, frames_used
from .motion import breast_motion, corrected_lesion
from .settings import DceSettings
from .timeline import SUBTRACTION_S

PROJECTIONS = {"mip_axial": 2, "mip_coronal": 1, "mip_sagittal": 0}
"""The patient axis that each looks along."""
MAP_NAMES = ("subtraction", "pe_early", "ser", "curve_type", *PROJECTIONS)
SAMPLED_SLICES = 3
AIR_NOISES = 3.0
"""S₀ below this many SDs of the subtraction's noise is air."""


def survey_exam(exam: DceExam, lesions: Sequence[Lesion], settings: DceSettings) -> Measurement:
    """The subtraction of the whole exam, and the colour maps and projections of its breasts."""
    result = Measurement()
    try:
        _add_maps(result, exam, lesions, settings)
    except NotMeasurableError as reason:
        made = {part.name for part in result.maps}
        result.omit([f"maps.{name}" for name in MAP_NAMES if name not in made], str(reason))
    return result


def _add_maps(result: Measurement, exam: DceExam, lesions: Sequence[Lesion], settings: DceSettings) -> None:
    own = [corrected_lesion(exam, lesion.mask, settings) for lesion in lesions]
    motion = breast_motion(exam, settings)
    # Outlines that were all drawn on a frame that moved would lie beside their lesions in the maps.
    drawn_on = [at for at in range(len(exam.frames)) if not any(each.distances_mm[at] for _, each in own)]
    if drawn_on and motion.acquired.timeline.backdrop not in drawn_on:
        motion = motion.onto(drawn_on[-1])
    is_corrected = settings.motion == "deformable"
    result.facts["Motion of the breasts"] = motion.describe() if is_corrected else "Not corrected"
    if motion.unmatched and motion.anatomy.skin:
        result.warnings.append(
            "A frame could not be matched with the others, as after a very large move. "
            "The maps may show motion as enhancement."
        )

    dynamics, unseen = motion.corrected
    grid, timeline = dynamics.grid, dynamics.timeline
    breasts = motion.anatomy.breast_mask(grid)
    breasts.flat[unseen] = False
    maps = _breast_maps(dynamics, breasts, motion.anatomy.window, settings.enhancement_threshold)
    maps["subtraction"].flat[unseen] = np.nan
    # Within a lesion, even one behind the chest wall, the maps hold the values behind its features.
    for lesion, _ in own:
        block, inside, window = lesion.block, lesion.inside, grid.window_of(lesion.block.grid)
        breasts[window] |= inside
        with suppress(NotMeasurableError):
            parts = enhancement_maps(block, lesion.usable, settings.enhancement_threshold)
            parts["subtraction"] = block.subtraction(timeline.nearest(SUBTRACTION_S))
            for name, part in parts.items():
                maps[name][window][inside] = part[inside]

    subtraction = Image(maps.pop("subtraction"), grid)
    projections = _projections(subtraction, breasts)
    display_range = (0.0, float(np.percentile(projections["mip_axial"].voxels, 99.8)) or 1.0)
    result.facts |= frames_used(timeline)
    result.maps.append(ParameterMap("subtraction", "Subtraction", "", subtraction, display_range, "grey"))
    for name, image in projections.items():
        title = f"Maximum intensity projection, {name.removeprefix('mip_')}"
        result.maps.append(ParameterMap(name, title, "", image, display_range, "grey", projection=True))
    add_enhancement_maps(result, maps, grid, timeline)


def _breast_maps(
    dynamics: Dynamics, breasts: np.ndarray, box: Window, threshold_percent: float
) -> dict[str, np.ndarray]:
    """The subtraction, and the colour maps where `breasts`, which lie in `box`, are not air."""
    grid, subtracted = dynamics.grid, dynamics.timeline.nearest(SUBTRACTION_S)
    floor, noise = _floor_and_noise(dynamics, subtracted)

    def colour_maps(window: Window) -> dict[str, np.ndarray]:
        block = dynamics.crop(window)
        tissue = breasts[window] & (block.baseline > max(floor, AIR_NOISES * noise))
        return enhancement_maps(block, tissue, threshold_percent, noise)

    def fill(slab: Window) -> None:
        maps["subtraction"][slab] = dynamics.crop(slab).subtraction(subtracted)
        for name, part in colour_maps(window := overlap(slab, box)).items():
            maps[name][slab] = np.nan if part.dtype.kind == "f" else 0
            maps[name][window] = part

    # One voxel shows which maps the frames allow.
    types = {name: part.dtype for name, part in colour_maps(grid.about((0, 0, 0))).items()}
    maps = {name: np.empty(grid.shape, kind) for name, kind in [("subtraction", np.float32), *types.items()]}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(fill, grid.slabs()))
    return maps


def _floor_and_noise(dynamics: Dynamics, frame: int) -> tuple[float, float]:
    """From a few slices, spread evenly about the middle one."""
    grid, axis = dynamics.grid, dynamics.grid.slice_axis
    places = np.linspace(0, grid.shape[axis] - 1, 2 * SAMPLED_SLICES + 1)[1::2].round().astype(int)
    slices = [dynamics.crop(_slice_of(grid, axis, at)) for at in places]
    # Some scanners set air to 0, which says nothing about noise.
    baseline = np.concatenate([each.baseline[each.baseline > 0] for each in slices])
    noise = np.median([noise_sd(each.subtraction(frame), each.baseline > 0, axis) for each in slices])
    return (baseline_floor(baseline) if baseline.size else 0.0), float(noise)


def _projections(image: Image, inside: np.ndarray) -> dict[str, Image]:
    """The maximum, not below 0, along the array axis nearest to each of the patient's, as a middle slice."""

    def project(lps_axis: int) -> Image:
        grid, axis = image.grid, image.grid.axis_along(lps_axis)
        maximum = np.fmax.reduce(image.voxels, axis, keepdims=True, initial=0, where=inside)
        return Image(maximum, grid.crop(_slice_of(grid, axis, grid.shape[axis] // 2)))

    with ThreadPoolExecutor() as pool:
        return dict(zip(PROJECTIONS, pool.map(project, PROJECTIONS.values()), strict=True))


def _slice_of(grid: Grid, axis: int, at: int) -> Window:
    return (*grid.whole[:axis], slice(at, at + 1), *grid.whole[axis + 1 :])
