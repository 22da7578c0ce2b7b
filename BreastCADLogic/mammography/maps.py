"""A patch's findings back on the mammogram's own pixels."""

import numpy as np

from ..case.marks import Ellipse
from ..case.measurement import MapClass, ParameterMap
from ..imaging.image import Image
from .patch import Patch


class MapMaker:
    """Gives each image pixel in the patch the value of the nearest patch pixel."""

    def __init__(self, patch: Patch, image: Image, ellipse: Ellipse, view: int) -> None:
        self._view = view
        self._nearest = []
        window = [slice(0, 1)]
        for axis, centre in enumerate((ellipse.centre_y, ellipse.centre_x)):
            pixel_mm, size = image.grid.spacing_mm[axis + 1], image.grid.shape[axis + 1]
            first, last = centre + (patch.y_mm, patch.x_mm)[axis].flat[[0, -1]] / pixel_mm
            start, stop = max(round(first), 0), min(round(last) + 1, size)
            offsets_mm = (np.arange(start, stop) - centre) * pixel_mm
            self._nearest.append(np.rint((offsets_mm - patch.origin_mm[axis]) / patch.step_mm).astype(int))
            window.append(slice(start, stop))
        self._grid = image.grid.crop(tuple(window))

    def radiating_lines(self, strength: np.ndarray) -> ParameterMap:
        """NaN where there is no line, so that an overlay leaves the tissue visible."""
        found = strength > 0
        brightest = float(np.percentile(strength[found], 98)) if found.any() else 1.0
        image = self._on_image(np.where(found, strength, np.float32(np.nan)))
        return ParameterMap(
            "radiating_lines", "Radiating lines", "", image, (0.0, brightest), headline=True, view=self._view
        )

    def outline(self, inside: np.ndarray) -> ParameterMap:
        return ParameterMap(
            "mass_outline",
            "Mass found in the ellipse",
            "",
            self._on_image(inside.astype(np.uint8)),
            palette="classes",
            classes=(MapClass(1, "Mass", "#56b4e9"),),
            view=self._view,
        )

    def _on_image(self, field: np.ndarray) -> Image:
        rows, columns = self._nearest
        return Image(field.take(columns, 1, mode="clip").take(rows, 0, mode="clip")[np.newaxis], self._grid)
