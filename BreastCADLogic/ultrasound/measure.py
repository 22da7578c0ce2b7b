"""Every feature, map and warning of one lesion."""

import numpy as np
from scipy import ndimage

from ..case.exam import Lesion
from ..case.measurement import LesionMeasurement
from ..errors import NotMeasurableError
from ..features.diameter import largest_distance
from ..features.shape_catalogue import MAX_DIAMETER
from ..imaging.windows import grown, overlap, size_of
from . import catalogue, published
from .catalogue import PREFIX, keys_of
from .elastogram import Elastogram
from .exam import UltrasoundExam
from .figures import margin_map, margin_plot, stiffness_maps
from .relative import relative_features
from .settings import UltrasoundSettings
from .site import Site
from .strain import stiffness_classes, strain_features

NO_TISSUE = "The tissue that it is measured on is uniform or lies outside the picture."


def measure_lesion(exam: UltrasoundExam, lesion: Lesion, settings: UltrasoundSettings) -> LesionMeasurement:
    panes = exam.elastogram.panes if exam.elastogram else None
    site = Site(exam.picture, lesion.mask, panes[0] if panes else None)
    measured = LesionMeasurement(warnings=list(site.warnings))
    measured.warnings += [
        f"{kind} cover {max(share, 0.001):.1%} of the lesion and its margin. "
        "Those pixels were not read as tissue."
        for kind, share in site.hidden_shares.items()
    ]
    if not site.unknown_size:
        measured.facts["Pixel size"] = "{1:.4g} x {0:.4g} mm".format(*site.pixel_mm)
    try:
        site.require_visible()
    except NotMeasurableError as reason:
        measured.unscorable = str(reason)

    with measured.attempt(keys_of(catalogue.SIZE)):
        _add_size(measured, site)
    with measured.attempt(keys_of(catalogue.OUTLINE)):
        site.require_resolved()
        measured.add(published.outline_features(site.contour), prefix=PREFIX)
    with measured.attempt(keys_of(catalogue.GREY)):
        measured.add(published.grey_features(*site.standard_patch()), prefix=PREFIX, undefined=NO_TISSUE)
    with measured.attempt([*keys_of(catalogue.RELATIVE), "maps.margin_sharpness"]):
        sampling, scaled = site.relative_lesion()
        measured.add(relative_features(scaled), prefix=catalogue.RELATIVE_PREFIX, undefined=NO_TISSUE)
        measured.maps.append(margin_map(site, sampling, scaled))
        measured.plots.append(margin_plot(scaled))
    if exam.elastogram:
        with measured.attempt([*keys_of(catalogue.STRAIN), "maps.stiffness", "maps.stiffness_class"]):
            _add_strain(measured, site, exam.elastogram)
    return measured


def _add_size(measured: LesionMeasurement, site: Site) -> None:
    if site.unknown_size:
        raise NotMeasurableError(site.unknown_size)
    edge_mm = np.argwhere(site.inside & ~ndimage.binary_erosion(site.inside)) * site.pixel_mm
    measured.add({MAX_DIAMETER.key: largest_distance(edge_mm.T)})
    measured.add({"area_mm2": site.contour.area_mm2, "log_diameter": np.log(site.diameter_mm)}, prefix=PREFIX)
    site.require_resolved()
    measured.add(published.length_features(site.contour), prefix=PREFIX)


def _add_strain(measured: LesionMeasurement, site: Site, elastogram: Elastogram) -> None:
    site.require_resolved()
    window = overlap(grown(site.window, size_of(site.window) / 2), site.pane)
    strain, inside = elastogram.strain_over(window), site.inside_of(window)
    classes = stiffness_classes(strain, inside)
    measured.add(
        strain_features(strain, classes, inside, site.pixel_mm),
        prefix=catalogue.STRAIN_PREFIX,
        undefined="Its region of the elastogram is empty, or the lesion's strain is zero.",
    )
    measured.maps[:0] = stiffness_maps(site, window, strain, classes)
