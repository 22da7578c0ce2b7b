"""Every feature and map of one lesion in one view."""

from collections.abc import Iterator

import numpy as np

from ..case.exam import Lesion
from ..case.measurement import LesionMeasurement, Plot, PlotLine
from ..case.pictures import PictureExam
from ..core.errors import NotMeasurableError
from ..features.catalogue import MAX_DIAMETER
from ..features.pretrained.weights import installed
from ..features.pretrained.zones import zone_catalogue, zone_features
from ..imaging.grid import Grid
from . import boundary
from .assessment import TERMS, doubt_about
from .catalogue import PREFIX
from .features import convergence, core, density, spiculation, strands
from .maps import outline_map, radiating_lines_map
from .neighbourhood import Neighbourhood, cut_patch
from .scales import ScaleSpace
from .segmentation import ellipse_of
from .settings import MammographySettings

CORE_FEATURES = [*core.SHAPE_FEATURES, *core.MARGIN_FEATURES]
ZONE_FEATURES = [*convergence.FEATURES, *strands.FEATURES, *density.FEATURES]
OWN_FEATURES = [
    MAX_DIAMETER,
    TERMS.feature,
    *boundary.FEATURES,
    *spiculation.FEATURES,
    *CORE_FEATURES,
    *ZONE_FEATURES,
]
BLOCKS = 6
"""Of the pretrained network."""
PRETRAINED = zone_catalogue(PREFIX, BLOCKS, ("Density", "Margin", "Surrounding tissue"))
FEATURES = [*OWN_FEATURES, *PRETRAINED]

LEAST_SHARE_SEEN = 0.75
TOO_LITTLE_AROUND = "The image shows too little tissue around the lesion. Use one that is cropped less."


def measure_lesion(exam: PictureExam, lesion: Lesion, settings: MammographySettings) -> LesionMeasurement:
    measurement = exam.new_measurement(lesion.view, settings)
    image, ellipse = exam.frames[lesion.view], ellipse_of(lesion, measurement.warnings)
    try:
        patch = cut_patch(image, ellipse, settings.detail)
    except NotMeasurableError as reason:
        measurement.omit([*(feature.key for feature in OWN_FEATURES), "maps.radiating_lines"], str(reason))
        measurement.unscorable = str(reason)
        return measurement
    scales = ScaleSpace(patch)
    _add_published(measurement, patch, scales)
    inside = _add_around_outline(measurement, patch, scales, image.grid)
    if settings.pretrained and installed():
        grey, inside, tissue = patch.square(inside, patch.tissue)
        measurement.add(zone_features(grey, inside, tissue > 0.5, BLOCKS, flips=(0, 1)), prefix=PREFIX)
    doubt = doubt_about(measurement, exam.pictures[lesion.view], settings.detail)
    measurement.doubt = doubt * settings.input_check
    return measurement


def _add_published(measurement: LesionMeasurement, patch: Neighbourhood, scales: ScaleSpace) -> None:
    """The fifty features after Buchbinder. Without a core, lines are judged from the ellipse's centre."""
    centre_mm = np.zeros(2)
    with measurement.attempt([feature.key for feature in CORE_FEATURES]):
        mass = core.find_core(patch, scales)
        centre_mm = mass.centre_mm
        measurement.add(core.shape_features(mass), prefix=PREFIX)
        measurement.add(core.margin_features(patch, scales, mass), prefix=PREFIX)
    measurement.add(
        spiculation.spiculation_features(patch, scales, centre_mm),
        prefix=PREFIX,
        undefined="The zone holds no bright line at this scale.",
    )


def _add_around_outline(
    measurement: LesionMeasurement, patch: Neighbourhood, scales: ScaleSpace, grid: Grid
) -> np.ndarray:
    """Returns the pixels of the patch that lie within the outline."""
    found = boundary.find_outline(patch, scales)
    zones = boundary.Zones(patch, found)
    outline = boundary.outline_features(found)
    measurement.add({MAX_DIAMETER.key: outline["outline.max_diameter_mm"]})
    measurement.add(outline, prefix=PREFIX)
    if "near" not in zones.pixels:
        measurement.omit(["maps.radiating_lines"], TOO_LITTLE_AROUND)
    else:
        contrast = density.lesion_contrast(patch, zones)
        profiles = density.radial_profiles(patch, scales, found, contrast)
        fields = strands.find_strands(patch, scales, zones)
        for values in (
            convergence.convergence_features(scales, zones),
            strands.strand_features(fields, zones),
            density.density_features(patch, scales, zones, contrast),
            density.profile_features(profiles),
            density.streak_features(patch, scales, found),
        ):
            measurement.add(values, prefix=PREFIX)
        lines = strands.radiating_lines(fields, scales, zones)
        measurement.maps.append(radiating_lines_map(lines, patch, grid))
        measurement.plots += [_profile_plot(profiles)] if len(profiles) else []
        measurement.warnings += _cautions(contrast, len(profiles) / boundary.RAYS)
    measurement.maps.append(outline_map(zones.inside, patch, grid))
    unmeasured = [feature.key for feature in ZONE_FEATURES if feature.key not in measurement.features]
    measurement.omit(unmeasured, TOO_LITTLE_AROUND)
    return zones.inside


def _cautions(contrast: float, margin_share_seen: float) -> Iterator[str]:
    if contrast < core.LEAST_CONTRAST:
        yield (
            "There is no distinct mass in the ellipse, so size, shape and margin say little. "
            "The shipped models were trained on masses."
        )
    if margin_share_seen < LEAST_SHARE_SEEN:
        yield f"{1 - margin_share_seen:.0%} of the margin is at the skin or the image's edge, and unused."


def _profile_plot(profiles: np.ndarray) -> Plot:
    mean = PlotLine(
        "Mean of all sectors", density.PROFILE_MM.round(1).tolist(), profiles.mean(axis=0).tolist()
    )
    return Plot("Density across the margin", "Distance outside the outline (mm)", "Relative density", [mean])
