"""The bright core of a mass, and its ten shape and ten margin features."""

import numpy as np
from scipy import ndimage

from ...core.errors import NotMeasurableError
from ...features.contour import Contour
from ...imaging.windows import grown, overlap
from ..catalogue import MARGIN_SIGMAS_MM, keyed
from ..neighbourhood import OUTER_ZONE, Neighbourhood

SMOOTHING_MM = 0.5
BAND_MM = 1.0
# Below this many SDs of the patch, the margin features would divide by noise.
LEAST_CONTRAST = 0.25
# Of the ellipse. Anything smaller is one line of a distortion, or a calcification, and not its centre.
LEAST_CORE_SHARE = 0.08
NO_CORE = "The ellipse holds no mass that is brighter than the tissue around it, so there is no core."


class Core:
    """The largest filled part of the ellipse above Otsu's threshold."""

    def __init__(self, patch: Neighbourhood) -> None:
        within, smooth = patch.zone(0, 1), patch.at(SMOOTHING_MM).smooth
        bright = within & (smooth > otsu_threshold(smooth[within]))
        if not bright.any():
            raise NotMeasurableError(NO_CORE)
        self.patch, self.contour = patch, Contour(bright, patch.step_mm)
        inside = self.contour.inside
        self.contrast = float(patch.grey[inside].mean() - patch.grey[patch.zone(*OUTER_ZONE)].mean())
        if self.contrast < LEAST_CONTRAST or inside.sum() < LEAST_CORE_SHARE * within.sum():
            raise NotMeasurableError(NO_CORE)
        self.centre_mm = self.contour.centroid_mm + patch.origin_mm

    def shape_features(self) -> dict[str, float]:
        contour = self.contour
        return {
            "area_mm2": contour.area_mm2,
            "circularity": contour.circularity,
            "axis_ratio": contour.ellipse.axis_ratio,
            "ellipse_overlap": contour.ellipse_overlap,
            "solidity": contour.solidity,
            **{f"nrl_{name}": contour.nrl[name] for name in ("mean", "sd", "entropy", "ratio", "roughness")},
        }

    def margin_features(self) -> dict[str, float]:
        patch, inside = self.patch, self.contour.inside
        points_mm = self.contour.points_mm + patch.origin_mm
        inward = (self.centre_mm - points_mm) @ (1j, 1)
        width = BAND_MM / patch.step_mm
        (box,) = ndimage.find_objects(inside.view(np.uint8))
        near = overlap(grown(box, int(width) + 1), tuple(slice(0, size) for size in inside.shape))
        inner_band, outer_band = (
            side & (ndimage.distance_transform_edt(side) <= width + 1e-6)
            for side in (inside[near], ~inside[near])
        )
        values: dict[str, float] = {}
        for sigma_mm in MARGIN_SIGMAS_MM:
            gradient = patch.sample(patch.at(sigma_mm).gradient, points_mm)
            slope, smooth = np.abs(gradient), patch.at(sigma_mm).smooth[near]
            measures = {
                "sharpness": slope.mean() / self.contrast,
                "variation": slope.std() / slope.mean(),
                "radial_gradient": (gradient.conj() * inward / np.abs(inward)).real.sum() / slope.sum(),
                "defined_share": np.mean(slope > np.percentile(slope, 90) / 2),
                "band_contrast": (smooth[inner_band].mean() - smooth[outer_band].mean()) / self.contrast,
            }
            values |= keyed("margin", measures, sigma_mm)
        return values


def otsu_threshold(values: np.ndarray) -> float:
    """The cut that maximises the variance between the two classes, exactly and not on a histogram."""
    ordered = np.sort(values).astype(float)
    below = np.arange(1, ordered.size)
    between = np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (below * (ordered.size - below))
    best = between.argmax()
    return float(ordered[best : best + 2].mean())
