"""Every feature and map of one lesion in one view."""

import numpy as np

from ..case.exam import Exam, Lesion
from ..case.measurement import LesionMeasurement
from ..errors import NotMeasurableError
from . import core, spiculation
from .ellipses import ellipse_of
from .keys import PREFIX
from .maps import core_map, lines_map
from .patch import cut_patch
from .scales import ScaleSpace
from .settings import MammographySettings

CORE_FEATURES = [*core.SHAPE_FEATURES, *core.MARGIN_FEATURES]
FEATURES = [*spiculation.FEATURES, *CORE_FEATURES]


def measure_lesion(exam: Exam, lesion: Lesion, settings: MammographySettings) -> LesionMeasurement:
    image, ellipse = exam.frames[lesion.view], ellipse_of(lesion)
    measurement = LesionMeasurement()
    try:
        patch = cut_patch(image, ellipse, settings.detail)
    except NotMeasurableError as reason:
        measurement.omit([*(feature.key for feature in FEATURES), "maps.radiating_lines"], str(reason))
        measurement.unscorable = str(reason)
        return measurement
    scales = ScaleSpace(patch)

    centre_mm = np.zeros(2)
    with measurement.attempt([feature.key for feature in CORE_FEATURES]):
        mass = core.find_core(patch, scales)
        centre_mm = mass.centre_mm
        measurement.maps.append(core_map(mass.contour.inside, patch, image, ellipse, lesion.view))
        measurement.add(core.shape_features(mass), prefix=PREFIX)
        measurement.add(core.margin_features(patch, scales, mass), prefix=PREFIX)

    measurement.add(
        spiculation.spiculation_features(patch, scales, centre_mm),
        prefix=PREFIX,
        undefined="The zone holds no bright line at this scale.",
    )
    lines = spiculation.radiating_lines(patch, scales, centre_mm)
    measurement.maps.insert(0, lines_map(lines, patch, image, ellipse, lesion.view))
    return measurement
