"""The strain features of Lo 2015: the stiffest of three fuzzy clusters, measured against the lesion."""

import numpy as np
from scipy import ndimage

from ...case.measurement import Measurement
from ...core.errors import NotMeasurableError
from ...features.contour import EIGHT_NEIGHBOURS
from ...imaging.clustering import fuzzy_c_means
from ...imaging.parameter_map import MapClass, ParameterMap
from ...imaging.windows import grown, overlap, size_of
from ..catalogue import STRAIN_PREFIX
from ..elastogram import Elastogram
from ..lesion import LesionInPane
from ..tissue import WHITE
from .published import mean_of

RIM_MM = 3.0
MIN_COVERED_SHARE = 0.8
MAX_CLUSTERED_PIXELS = 50_000
CLASSES = (MapClass(1, "Stiff", "#d7301f"), MapClass(2, "Between", "#fee08b"), MapClass(3, "Soft", "#4575b4"))


def add_strain(measured: Measurement, lesion: LesionInPane, elastogram: Elastogram) -> None:
    """The six features and two maps, from the lesion's bounding box enlarged by half on each side."""
    lesion.require_resolved()
    window = overlap(grown(lesion.window, size_of(lesion.window) / 2), lesion.pane)
    strain, inside = elastogram.strain_over(window), lesion.inside_of(window)
    classes = _stiffness_classes(strain, inside)
    known, stiff = classes > 0, classes == 1
    pieces, _ = ndimage.label(stiff, EIGHT_NEIGHBOURS)
    zone = np.isin(pieces, np.unique(pieces[stiff & inside]))
    rim = ~inside & (ndimage.distance_transform_edt(~inside, lesion.pixel_mm) <= RIM_MM)
    lesion_strain = mean_of(strain[inside & known])
    features = {
        "length_ratio": _width(zone) / _width(inside),
        "area_ratio": zone.sum() / (inside & known).sum(),
        "inner_stiff_share": mean_of(stiff[inside & known]),
        "rim_stiff_share": mean_of(stiff[rim & known]),
        "stiffness_contrast": mean_of(strain[known & ~inside & ~zone]) / (lesion_strain or np.nan),
        "stiff_darkness": mean_of(strain[zone]) / WHITE,
    }
    undefined = "Its region of the elastogram is empty, or the lesion's strain is zero."
    measured.add(features, prefix=STRAIN_PREFIX, undefined=undefined)
    stiffness, clusters = (lesion.on_picture(window, each) for each in (1 - strain / WHITE, classes))
    measured.maps[:0] = [
        ParameterMap("stiffness", "Relative stiffness", "", stiffness, headline=True),
        ParameterMap("stiffness_class", "Stiffness cluster", "", clusters, (1, 3), "classes", CLASSES),
    ]


def _stiffness_classes(strain: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """The values of `CLASSES`, and 0 where `strain` is NaN."""
    known = np.isfinite(strain)
    if (covered := known[inside].mean()) < MIN_COVERED_SHARE:
        raise NotMeasurableError(f"The elastogram covers only {covered:.0%} of the lesion.")
    values = strain[known]
    if np.ptp(values) < 1:
        raise NotMeasurableError("The elastogram is uniform around the lesion.")
    centres = fuzzy_c_means(values[:: len(values) // MAX_CLUSTERED_PIXELS + 1], 3)[:, 0]
    # In one dimension the nearest centre changes halfway; the nudge keeps coinciding centres from splitting.
    limits = (centres[:-1] + centres[1:]) / 2 + 1e-3
    return np.where(known, np.digitize(strain, limits) + 1, 0).astype(np.uint8)


def _width(region: np.ndarray) -> int:
    columns = np.flatnonzero(region.any(axis=0))
    return int(columns[-1] - columns[0] + 1) if columns.size else 0
