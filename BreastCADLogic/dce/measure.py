"""Everything that is measured on one lesion."""

import numpy as np

from ..case.exam import Lesion
from ..case.measurement import LesionMeasurement
from ..core.feature import keys_of
from ..core.scores import ALSO_REDEFINED
from . import catalogue
from .anatomy import exam_anatomy
from .anatomy.location import add_location
from .assessment import EARLY_KEY, LATE_CHANGE_KEY
from .dynamics import LesionDynamics
from .exam import DceExam
from .features.background import background_features
from .features.kinetics import add_whitney_kinetics
from .features.morphology import add_morphology
from .features.texture import newell_texture, whitney_texture
from .features.tofts import add_tofts
from .features.uptake import add_uptake, functional_volumes_ml
from .features.worst_curve import worst_curve
from .maps import add_enhancement_maps, enhancement_maps, frames_used
from .motion import corrected_lesion
from .quantitative.measure import add_quantitative
from .settings import DceSettings
from .timeline import PLATEAU_PERCENT

ENHANCEMENT_MAPS = ("maps.curve_type", "maps.pe_early", "maps.ser")


def measure_lesion(exam: DceExam, lesion: Lesion, settings: DceSettings) -> LesionMeasurement:
    """Every feature, map and plot of a lesion whose mask is on the exam's grid, or why one is omitted."""
    result = LesionMeasurement()
    corrected, motion = corrected_lesion(exam, lesion.mask, settings)
    timeline, mask = corrected.timeline, lesion.mask
    add_location(result, exam_anatomy(exam, settings), mask, motion.shifts_lps_mm[timeline.backdrop])
    with result.attempt(keys_of(catalogue.BACKGROUND)):
        result.add(background_features(exam, mask, settings), prefix="dce.background.")
    result.facts["Motion"] = "Not checked" if settings.motion == "off" else motion.describe()
    if corrected.resampling_errors:
        # Release 0.1 moved the hot spot away from the edges of a frame that was resampled.
        result.method[ALSO_REDEFINED] = ["dce.hotspot.*"]
    if any(frame >= timeline.first_post for frame in motion.unmatched):
        result.warnings.append(
            "A post-contrast frame could not be matched with the others, as after a large move. "
            "Check that the lesion stays within its outline."
        )

    add_morphology(result, corrected, is_mass=settings.lesion_type != "non-mass")
    with result.attempt(keys_of(catalogue.SUBTRACTION_TEXTURE)):
        result.add(newell_texture(corrected), prefix="dce.texture.", undefined=catalogue.UNIFORM)
    with result.attempt(keys_of(catalogue.VOLUME_TEXTURE)):
        result.add(whitney_texture(corrected), prefix="dce.texture3d.", undefined=catalogue.UNIFORM)
    with result.attempt([*keys_of(catalogue.PERCENT_TOFTS), "maps.ktrans", "maps.kep"]):
        dropped = mask.count - np.count_nonzero(corrected.usable)
        result.facts |= frames_used(timeline)
        if dropped:
            result.facts["Voxels without a curve"] = f"{dropped} of {mask.count} (no or too little signal)"
        add_tofts(result, corrected, settings)
    with result.attempt([*keys_of(catalogue.WORST_CURVE + catalogue.SHARES), *ENHANCEMENT_MAPS]):
        _add_curve_types(result, corrected, settings.enhancement_threshold)
    if reason := result.omitted.get(LATE_CHANGE_KEY):
        result.warnings.append(f"No curve type: {reason}")
    add_quantitative(result, corrected, exam, settings)
    add_uptake(result, corrected)
    with result.attempt(keys_of(catalogue.CURVE + catalogue.VARIANCE)):
        add_whitney_kinetics(result, corrected)
    with result.attempt(keys_of(catalogue.FUNCTIONAL_VOLUME)):
        result.add(functional_volumes_ml(corrected), prefix="dce.")
    return result


def _add_curve_types(result: LesionMeasurement, lesion: LesionDynamics, threshold_percent: float) -> None:
    timeline = lesion.timeline
    maps = enhancement_maps(lesion.block, lesion.usable, threshold_percent)
    add_enhancement_maps(result, maps, lesion.block.grid, timeline, of_lesion=True)
    counts = np.bincount(maps["curve_type"].ravel(), minlength=4)[1:]
    shares = dict(zip(keys_of(catalogue.SHARES), 100 * counts / (counts.sum() or np.nan), strict=True))
    result.add(shares, undefined=f"No voxel reaches {threshold_percent:g}% initial enhancement.")
    worst = worst_curve(lesion, threshold_percent)
    result.add({EARLY_KEY: worst.initial_percent, LATE_CHANGE_KEY: worst.late_change_percent})
    is_resampled = worst.frame in lesion.resampling_errors or timeline.last in lesion.resampling_errors
    if is_resampled and worst.late_change_percent >= -PLATEAU_PERCENT:
        result.warnings.append("A frame was moved back for motion. Its blur can hide washout in a thin rim.")
    count = np.count_nonzero(worst.voxels)
    result.facts["Worst curve"] = f"{count} voxels, from {timeline.name(worst.frame)} to the last"
    result.plots[0].series.insert(0, timeline.line("Worst curve", lesion.mean_curve_percent(worst.voxels)))
