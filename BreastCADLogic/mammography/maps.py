"""A patch's findings back on the mammogram's own pixels."""

import numpy as np

from ..case.marks import Ellipse
from ..case.measurement import MapClass, ParameterMap
from ..imaging.image import Image
from .patch import OUTER_ZONE, Patch


def lines_map(lines: np.ndarray, patch: Patch, image: Image, ellipse: Ellipse, view: int) -> ParameterMap:
    found = np.where(lines > 0, lines, np.float32(np.nan))
    brightest = float(np.nanpercentile(found, 98)) if (lines > 0).any() else 1.0
    return ParameterMap(
        "radiating_lines",
        "Radiating lines",
        "",
        _on_image(found, patch, image, ellipse),
        (0.0, brightest),
        headline=True,
        view=view,
    )


def core_map(inside: np.ndarray, patch: Patch, image: Image, ellipse: Ellipse, view: int) -> ParameterMap:
    return ParameterMap(
        "mass_core",
        "Core of the mass",
        "",
        _on_image(inside.astype(np.uint8), patch, image, ellipse),
        palette="classes",
        classes=(MapClass(1, "Core", "#56b4e9"),),
        view=view,
    )


def _on_image(field: np.ndarray, patch: Patch, image: Image, ellipse: Ellipse) -> Image:
    """The nearest patch pixel for each image pixel of the box around the outer zone."""
    window, nearest = [slice(0, 1)], []
    for axis, (centre, radius) in enumerate(
        ((ellipse.centre_y, ellipse.radius_y), (ellipse.centre_x, ellipse.radius_x))
    ):
        reach = OUTER_ZONE[1] * radius
        start, stop = max(int(centre - reach), 0), min(int(centre + reach) + 2, image.grid.shape[axis + 1])
        offsets_mm = (np.arange(start, stop) - centre) * image.grid.spacing_mm[axis + 1]
        window.append(slice(start, stop))
        nearest.append(np.rint((offsets_mm - patch.origin_mm[axis]) / patch.step_mm).astype(int))
    pixels = field.take(nearest[1], axis=1, mode="clip").take(nearest[0], axis=0, mode="clip")
    return Image(pixels[np.newaxis], image.grid.crop(tuple(window)))
