"""Every feature, map and warning of one lesion in one view."""

import re

import numpy as np
from scipy import ndimage

from ..case.exam import Lesion
from ..case.marks import Box
from ..case.measurement import LesionMeasurement
from ..core.errors import NotMeasurableError
from ..core.feature import keys_of
from ..features.catalogue import MAX_DIAMETER
from ..features.diameter import largest_distance
from ..features.pretrained.weights import installed
from ..features.pretrained.zones import zone_features
from ..imaging.windows import grown, overlap, size_of
from . import catalogue
from .assessment import TERMS, has_sharp_sides
from .catalogue import PREFIX
from .elastogram import Elastogram
from .features import published
from .features.relative import relative_features
from .features.strain import stiffness_classes, strain_features
from .lesion import LesionInPane
from .maps import margin_map, margin_plot, stiffness_maps
from .reading import UltrasoundExam
from .segmentation import UnsureMask
from .settings import UltrasoundSettings

BREAST_REGIONS = "BREAST|MAMM|AXILLA|CHEST|THORAX|SMALL"
"""Scanners also file a breast under these, the last for their "small parts" preset."""
NO_TISSUE = "The tissue that it is measured on is uniform or lies outside the picture."


def measure_lesion(exam: UltrasoundExam, marked: Lesion, settings: UltrasoundSettings) -> LesionMeasurement:
    elastogram = exam.elastogram if marked.view == 0 else None
    pane = elastogram.panes[0] if elastogram and elastogram.panes else None
    lesion = LesionInPane(exam.pictures[marked.view], marked.mask, pane)
    measured = exam.new_measurement(marked.view, settings)
    measured.warnings += lesion.warnings
    measured.warnings += [
        f"{kind} cover {max(share, 0.001):.1%} of the lesion and its margin. "
        "Those pixels were not read as tissue."
        for kind, share in lesion.hidden_shares.items()
    ]
    if not lesion.unknown_size:
        measured.facts["Pixel size"] = "{1:.4g} x {0:.4g} mm".format(*lesion.pixel_mm)
    try:
        lesion.require_visible()
    except NotMeasurableError as reason:
        measured.unscorable = str(reason)

    with measured.attempt(keys_of(catalogue.SIZE)):
        _add_size(measured, lesion)
    with measured.attempt(keys_of(catalogue.OUTLINE)):
        lesion.require_resolved()
        measured.add(published.outline_features(lesion.contour), prefix=PREFIX)
    with measured.attempt(keys_of(catalogue.GREY)):
        measured.add(published.grey_features(*lesion.standard_patch()), prefix=PREFIX, undefined=NO_TISSUE)
    with measured.attempt([*keys_of(catalogue.RELATIVE), "maps.margin_sharpness"]):
        sampling, scaled = lesion.relative_lesion()
        measured.add(relative_features(scaled), prefix=catalogue.RELATIVE_PREFIX, undefined=NO_TISSUE)
        measured.maps.append(margin_map(lesion, sampling, scaled))
        measured.plots.append(margin_plot(scaled))
        if settings.pretrained and installed():
            features = zone_features(*lesion.square_patch(), catalogue.BLOCKS, flips=(1,))
            measured.add(features, prefix=PREFIX)
    if elastogram:
        with measured.attempt([*keys_of(catalogue.STRAIN), "maps.stiffness", "maps.stiffness_class"]):
            _add_strain(measured, lesion, elastogram)
    doubt = TERMS.check(measured, unfamiliar=not measured.unscorable and has_sharp_sides(lesion.tissue.grey))
    if isinstance(marked.mark, Box) and isinstance(marked.mask, UnsureMask) and not doubt:
        doubt = "The outline is unsure, since it changes with the box: draw it."
    if lesion.is_cropped:
        doubt = "The picture is cropped too close to the lesion for a steady score."
    if (part := lesion.picture.body_part) and not re.search(BREAST_REGIONS, part):
        doubt = "The picture's DICOM body part is not the breast."
    measured.doubt = doubt * settings.input_check
    return measured


def _add_size(measured: LesionMeasurement, lesion: LesionInPane) -> None:
    if lesion.unknown_size:
        raise NotMeasurableError(lesion.unknown_size)
    edge_mm = np.argwhere(lesion.inside & ~ndimage.binary_erosion(lesion.inside)) * lesion.pixel_mm
    measured.add({MAX_DIAMETER.key: largest_distance(edge_mm.T)})
    sizes = {"area_mm2": lesion.contour.area_mm2, "log_diameter": np.log(lesion.diameter_mm)}
    measured.add(sizes, prefix=PREFIX)
    lesion.require_resolved()
    measured.add(published.length_features(lesion.contour), prefix=PREFIX)


def _add_strain(measured: LesionMeasurement, lesion: LesionInPane, elastogram: Elastogram) -> None:
    lesion.require_resolved()
    window = overlap(grown(lesion.window, size_of(lesion.window) / 2), lesion.pane)
    strain, inside = elastogram.strain_over(window), lesion.inside_of(window)
    classes = stiffness_classes(strain, inside)
    measured.add(
        strain_features(strain, classes, inside, lesion.pixel_mm),
        prefix=catalogue.STRAIN_PREFIX,
        undefined="Its region of the elastogram is empty, or the lesion's strain is zero.",
    )
    measured.maps[:0] = stiffness_maps(lesion, window, strain, classes)
