"""The B-mode features of Lo 2015, reconstructed from its abstract and from Shen 2007."""

import numpy as np
from scipy import ndimage

from ...features.contour import EIGHT_NEIGHBOURS
from ...features.glcm import glcm_features_by_direction
from ...features.levels import GreyLevels, equal_width_levels, in_plane_directions
from ...imaging.sampling import Sampling
from ...imaging.windows import grown, size_of
from ..lesion import LesionInPane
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


def size_features(lesion: LesionInPane) -> dict[str, float]:
    """Those that need a contour."""
    lesion.require_resolved()
    contour = lesion.contour
    return {
        "perimeter_mm": contour.perimeter_mm,
        "ellipse.semi_major_mm": contour.ellipse.semi_major_mm,
        "ellipse.semi_minor_mm": contour.ellipse.semi_minor_mm,
        "ellipse.distance_mm": contour.ellipse_distance_mm,
    }


def outline_features(lesion: LesionInPane) -> dict[str, float]:
    lesion.require_resolved()
    contour, (depth, width) = lesion.contour, size_of(lesion.window) * lesion.pixel_mm
    return {
        "circularity": contour.circularity,
        "depth_to_width": depth / width,
        "ellipse.axis_ratio": contour.ellipse.axis_ratio,
        "ellipse.perimeter_ratio": contour.ellipse.perimeter_mm / contour.perimeter_mm,
        "ellipse.overlap": contour.ellipse_overlap,
        "ellipse.angle_deg": contour.ellipse.angle_deg,
        **{f"nrl.{name}": contour.nrl[name] for name in ("mean", "sd", "entropy", "ratio", "roughness")},
    }


def grey_features(lesion: LesionInPane) -> dict[str, float]:
    """Lobes, boundary, echo and texture, on a patch that reaches one height below the lesion."""
    rows, columns = lesion.window
    with_behind = (slice(rows.start, rows.stop + len(lesion.inside)), columns)
    # A black shadow is told from the frame's background by the tissue beside it.
    margins = BAND_PIXELS + 3 + np.array([0, lesion.diameter_mm / 2 / SAMPLE_MM])
    patch, scanned, share = lesion.patch(Sampling.covering(with_behind, SAMPLE_MM / lesion.pixel_mm, margins))
    (box,) = ndimage.find_objects((share > 0.5).view(np.uint8))
    near = grown(box, BAND_PIXELS + 1)
    grey, inside = patch[near], share[near] > 0.5
    depth = ndimage.distance_transform_edt(inside)
    outer_band = (ndimage.distance_transform_edt(~inside) <= BAND_PIXELS) & ~inside & scanned[near]
    mean_grey = mean_of(grey[inside])

    rows, columns = box
    height, width = size_of(box)
    behind = np.s_[rows.stop : rows.stop + height, columns.start + width // 6 : columns.stop - width // 6]
    return {
        **_lobe_features(depth),
        "boundary_step": mean_of(grey[outer_band]) - mean_of(grey[inside & (depth <= BAND_PIXELS)]),
        "echo_mean": mean_grey,
        "echo_gradient": mean_of(np.hypot(ndimage.sobel(grey, 0), ndimage.sobel(grey, 1))[inside]),
        "posterior_difference": mean_of(patch[behind][scanned[behind]]) - mean_grey,
        **_texture_features(grey, inside),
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
