"""The B-mode features of Lo 2015, reconstructed from its abstract and from Shen 2007."""

import numpy as np
from scipy import ndimage

from ...features.contour import EIGHT_NEIGHBOURS, Contour
from ...features.glcm import glcm_features_by_direction
from ...features.levels import GreyLevels, equal_width_levels, in_plane_directions
from ...imaging.windows import size_of
from ..tissue import WHITE

SAMPLE_MM = 0.1
"""The pixel size at which the thresholds below hold."""
LOBE_DEPTH_PIXELS = 4
PEAK_MERGE_PIXELS = 10
BAND_PIXELS = 3
TEXTURE_LEVELS = 32
TEXTURE_NAMES = {
    "energy": "JointEnergy",
    "entropy": "JointEntropy",
    "correlation": "Correlation",
    "idm": "Idm",
    "contrast": "Contrast",
    "cluster_shade": "ClusterShade",
    "cluster_prominence": "ClusterProminence",
}


def length_features(contour: Contour) -> dict[str, float]:
    return {
        "perimeter_mm": contour.perimeter_mm,
        "ellipse.semi_major_mm": contour.ellipse.semi_major_mm,
        "ellipse.semi_minor_mm": contour.ellipse.semi_minor_mm,
        "ellipse.distance_mm": contour.ellipse_distance_mm,
    }


def outline_features(contour: Contour) -> dict[str, float]:
    (box,) = ndimage.find_objects(contour.inside.view(np.uint8))
    depth, width = size_of(box) * contour.spacing_mm
    return {
        "circularity": contour.circularity,
        "depth_to_width": depth / width,
        "ellipse.axis_ratio": contour.ellipse.axis_ratio,
        "ellipse.perimeter_ratio": contour.ellipse.perimeter_mm / contour.perimeter_mm,
        "ellipse.overlap": contour.ellipse_overlap,
        "ellipse.angle_deg": contour.ellipse.angle_deg,
        **{f"nrl.{name}": contour.nrl[name] for name in ("mean", "sd", "entropy", "ratio", "roughness")},
    }


def grey_features(patch: np.ndarray, scanned: np.ndarray, inside: np.ndarray) -> dict[str, float]:
    """Lobes, boundary, echo and texture. The patch must reach one lesion height below the lesion."""
    (box,) = ndimage.find_objects(inside.view(np.uint8))
    near = tuple(slice(span.start - BAND_PIXELS - 1, span.stop + BAND_PIXELS + 1) for span in box)
    grey, lesion = patch[near], inside[near]
    depth = ndimage.distance_transform_edt(lesion)
    outer_band = (ndimage.distance_transform_edt(~lesion) <= BAND_PIXELS) & ~lesion & scanned[near]
    mean_grey = mean_of(grey[lesion])

    rows, columns = box
    height, width = size_of(box)
    behind = np.s_[rows.stop : rows.stop + height, columns.start + width // 6 : columns.stop - width // 6]
    return {
        **_lobe_features(depth),
        "boundary_step": mean_of(grey[outer_band]) - mean_of(grey[lesion & (depth <= BAND_PIXELS)]),
        "echo_mean": mean_grey,
        "echo_gradient": mean_of(np.hypot(ndimage.sobel(grey, 0), ndimage.sobel(grey, 1))[lesion]),
        "posterior_difference": mean_of(patch[behind][scanned[behind]]) - mean_grey,
        **_texture_features(grey, lesion),
    }


def mean_of(values: np.ndarray) -> float:
    """NaN where there are none."""
    return float(values.mean(dtype=float)) if values.size else np.nan


def _lobe_features(depth: np.ndarray) -> dict[str, float]:
    centre = np.unravel_index(depth.argmax(), depth.shape)
    rows, columns = np.ogrid[: depth.shape[0], : depth.shape[1]]
    # One more pixel cuts the slivers that would join lobes where the circle touches the outline.
    beyond_circle = (depth > 0) & (np.hypot(rows - centre[0], columns - centre[1]) > depth.max() + 1)
    lobes, _ = ndimage.label(beyond_circle)
    lobe_depth = ndimage.distance_transform_edt(beyond_circle)
    deep = lobe_depth >= LOBE_DEPTH_PIXELS
    # Unsmoothed, a sloping ridge of the distance map is a string of false peaks.
    smooth = ndimage.gaussian_filter(lobe_depth, 1.5)
    peaks = deep & (smooth == ndimage.maximum_filter(smooth, 3))
    _, groups = ndimage.label(ndimage.maximum_filter(peaks, PEAK_MERGE_PIXELS), EIGHT_NEIGHBOURS)
    return {"undulation": len(np.unique(lobes[deep])), "angularity": groups}


def _texture_features(grey: np.ndarray, inside: np.ndarray) -> dict[str, float]:
    levels = equal_width_levels(grey[inside], TEXTURE_LEVELS, (0, WHITE))
    by_direction = glcm_features_by_direction(GreyLevels(inside[np.newaxis], levels, in_plane_directions(0)))
    return {
        f"texture.{name}_{suffix}": float(summary(by_direction[source]))
        for name, source in TEXTURE_NAMES.items()
        for suffix, summary in (("mean", np.mean), ("sd", np.std))
    }
