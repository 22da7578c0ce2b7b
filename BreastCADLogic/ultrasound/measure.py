"""Every feature, map, doubt and descriptor of one lesion in one view."""

import re
from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from ..case.exam import Lesion
from ..case.marks import Box
from ..case.measurement import Descriptor, LesionMeasurement
from ..case.terms import TermReader
from ..core.errors import NotMeasurableError
from ..core.feature import keys_of
from ..features.catalogue import MAX_DIAMETER
from ..features.diameter import largest_distance
from ..features.pretrained.weights import installed
from ..features.pretrained.zones import SIDE_PIXELS, square_sampling, zone_features
from ..imaging.windows import centre_of, grown, size_of
from . import catalogue
from .catalogue import PREFIX
from .features import published
from .features.relative import RelativeLesion
from .features.strain import add_strain
from .lesion import LesionInPane
from .reading import UltrasoundExam
from .segmentation import UnsureMask
from .settings import UltrasoundSettings

FUSED_MODEL, EMBEDDED_MODEL = "ultrasound-fused", "ultrasound"
NO_LESION = "No lesion stands out at this mark: it looks like normal tissue."
TERMS = TermReader(EMBEDDED_MODEL, FUSED_MODEL, "breast sonograms", NO_LESION)
NO_TISSUE = "The tissue that it is measured on is uniform or lies outside the picture."
SQUARE_SCALE = 1.6
"""What the pretrained network sees, over the lesion's box."""
BREAST_REGIONS = "BREAST|MAMM|AXILLA|CHEST|THORAX|SMALL"
"""Scanners also file a breast under these, the last for their "small parts" preset."""
MOST_SIDE_SHARPNESS = 5.0
"""Twice the most that was seen in training pictures."""
ENOUGH_PIXELS, BAND_ROWS = 200_000, 64
"""To judge that by. A much larger window is sampled in evenly spread bands."""


def measure_lesion(exam: UltrasoundExam, marked: Lesion, settings: UltrasoundSettings) -> LesionMeasurement:
    elastogram = exam.elastogram if marked.view == 0 else None
    pane = elastogram.panes[0] if elastogram and elastogram.panes else None
    measured = exam.new_measurement(marked.view, settings)
    lesion = LesionInPane(exam.pictures[marked.view], marked.mask, pane, measured.warnings)
    try:
        lesion.require_visible()
    except NotMeasurableError as reason:
        measured.unscorable = str(reason)

    with measured.attempt(keys_of(catalogue.SIZE)):
        if lesion.unknown_size:
            raise NotMeasurableError(lesion.unknown_size)
        measured.facts["Pixel size"] = "{1:.4g} x {0:.4g} mm".format(*lesion.pixel_mm)
        edge_mm = np.argwhere(lesion.inside & ~ndimage.binary_erosion(lesion.inside)) * lesion.pixel_mm
        measured.add({MAX_DIAMETER.key: largest_distance(edge_mm.T)})
        sizes = {"area_mm2": lesion.contour.area_mm2, "log_diameter": np.log(lesion.diameter_mm)}
        measured.add(sizes, prefix=PREFIX)
        measured.add(published.size_features(lesion), prefix=PREFIX)
    with measured.attempt(keys_of(catalogue.OUTLINE)):
        measured.add(published.outline_features(lesion), prefix=PREFIX)
    with measured.attempt(keys_of(catalogue.GREY)):
        measured.add(published.grey_features(lesion), prefix=PREFIX, undefined=NO_TISSUE)
    with measured.attempt([*keys_of(catalogue.RELATIVE), "maps.margin_sharpness"]):
        relative = RelativeLesion(lesion)
        measured.add(relative.features(), prefix=catalogue.RELATIVE_PREFIX, undefined=NO_TISSUE)
        measured.maps.append(relative.margin_map())
        measured.plots.append(relative.margin_plot())
        if settings.pretrained and installed():
            step = size_of(lesion.window) * SQUARE_SCALE / SIDE_PIXELS
            square = lesion.patch(square_sampling(centre_of(lesion.window), step))
            measured.add(zone_features(*square, catalogue.BLOCKS, (1,)), prefix=PREFIX)
    if elastogram:
        with measured.attempt([*keys_of(catalogue.STRAIN), "maps.stiffness", "maps.stiffness_class"]):
            add_strain(measured, lesion, elastogram)
    measured.doubt = _doubt(measured, lesion, marked) * settings.input_check
    return measured


def _doubt(measured: LesionMeasurement, lesion: LesionInPane, marked: Lesion) -> str:
    """Why the shipped models cannot judge this mark, if they cannot."""
    doubt = TERMS.check(measured, unfamiliar=not measured.unscorable and _has_sharp_sides(lesion.tissue.grey))
    if (part := lesion.picture.body_part) and not re.search(BREAST_REGIONS, part):
        return "The picture's DICOM body part is not the breast."
    rows, columns = grown(lesion.window, size_of(lesion.window) * (SQUARE_SCALE - 1) / 2)
    depth, width = lesion.pane
    if rows.stop > depth.stop and columns.start < width.start < width.stop < columns.stop:
        return "The picture is cropped too close to the lesion for a steady score."
    if not doubt and isinstance(marked.mark, Box) and isinstance(marked.mask, UnsureMask):
        return "The outline is unsure, since it changes with the box: draw it."
    return doubt


def _has_sharp_sides(grey: np.ndarray) -> bool:
    """Whether some edges are upright and sharp, as in a photograph. A beam's width blurs all such."""
    bands = grey[np.newaxis]
    if (every := grey.size // ENOUGH_PIXELS) > 1 and len(grey) > BAND_ROWS:
        tops = range(0, len(grey) - BAND_ROWS, every * BAND_ROWS)
        bands = np.stack([grey[top : top + BAND_ROWS] for top in tops])
    smooth = ndimage.gaussian_filter(bands, (0, 1, 1))
    shown = (ndimage.minimum_filter(smooth, (1, 5, 5)) > 15) & (smooth < 245)
    if shown.sum() < 100:
        return False
    down, across = (np.abs(slope[shown]) + 0.05 for slope in np.gradient(smooth, axis=(1, 2)))
    usual, steep = np.percentile(across, (50, 97))
    return bool(steep / usual * across.mean() / down.mean() > MOST_SIDE_SHARPNESS)


def suggest_descriptors(features: Mapping[str, float | None]) -> list[Descriptor]:
    suggested = TERMS.suggest(features)
    if (features.get(TERMS.feature.key) or 0) > 0 and (ratio := features.get(PREFIX + "depth_to_width")):
        term = "parallel" if ratio < 1 else "not parallel"
        why = f"The outline is {ratio:.2f} times as tall as it is wide. No readers' labels test this rule."
        suggested.append(Descriptor("orientation", term, evidence=why))
    return suggested
