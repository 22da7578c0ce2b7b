"""A lesion's size, shape, margin and inner pattern."""

import math

import numpy as np
from scipy import ndimage

from ...case.measurement import Measurement
from ...core.errors import NotMeasurableError
from ...core.feature import keys_of
from ...features.nrl import nrl_features
from ...features.shape import Shape
from ...imaging.mask import indices_of
from .. import catalogue
from ..dynamics import LesionDynamics, noise_sd
from ..timeline import INITIAL_S

LEAST_SHAPE_VOXELS = 10
RADIAL_BINS = 20
LEAST_PATTERN_VOXELS = 100
FOCUS_MM = 5.0
"""Anything smaller is a focus, to which BI-RADS gives no shape, margin or inner pattern."""
BLUR_RADII = 0.25
"""The mask is blurred by this share of its radius: a smooth surface then lies at 0.45, a spicule near 0.1."""
SPICULE_LEVEL = 0.18
SIGNAL_BLUR_MM = 0.8


def add_morphology(result: Measurement, lesion: LesionDynamics, *, is_mass: bool) -> None:
    """Record the size and the pattern and, of a mass, the shape and margin; or why not."""
    mask, shape = lesion.mask, Shape(lesion.mask)
    result.add({"shape.volume_mm3": shape.volume_mm3, "shape.max_diameter_mm": shape.max_diameter_mm})
    result.add(diameters_mm(shape), prefix="dce.diameter.")
    if 1 in mask.grid.shape:
        result.warnings.append("The exam has one slice, so volumes and diameters are those of that slice.")
    elif any(span.start == 0 or span.stop == n for span, n in zip(mask.window, mask.grid.shape, strict=True)):
        result.warnings.append("The lesion reaches the edge of the image, so it may be larger than measured.")
    with result.attempt(keys_of(catalogue.PATTERN)):
        result.add(pattern_features(lesion, shape), prefix="dce.pattern.")
    with result.attempt(keys_of(catalogue.MASS_SHAPE + catalogue.MARGIN)):
        if not is_mass:
            raise NotMeasurableError("A non-mass lesion has no defined shape or margin.")
        if 1 in mask.grid.shape:
            raise NotMeasurableError("One slice does not show a lesion's shape or margin in 3D.")
        if mask.count < LEAST_SHAPE_VOXELS:
            raise NotMeasurableError(
                f"Shape and margin need {LEAST_SHAPE_VOXELS} voxels; the lesion has {mask.count}."
            )
        result.add(mass_shape_features(shape), prefix="shape.")
        result.add(margin_features(lesion, shape), prefix="dce.margin.", undefined=catalogue.UNIFORM)


def mass_shape_features(shape: Shape) -> dict[str, float]:
    volume, diameter = shape.volume_mm3, shape.effective_diameter_mm
    mesh_area, face_area = shape.mesh_area_mm2, shape.face_area_mm2
    from_centroid_mm = np.linalg.norm(shape.voxel_centres_mm - shape.centroid_mm, axis=1)
    radial_lengths = nrl_features(shape.mesh_vertices_mm, shape.centroid_mm)
    return {
        "surface_area_mm2": mesh_area,
        "compactness_mm": mesh_area**2 / volume,
        "compactness_ratio": mesh_area**3 / (36 * math.pi * volume**2),
        **{f"nrl_{name}": value for name, value in radial_lengths.items()},
        "effective_diameter_mm": diameter,
        "face_area_mm2": face_area,
        "overlap_sphericity": float(np.mean(from_centroid_mm <= diameter / 2)),
        "irregularity": 1 - math.pi * diameter**2 / face_area,
        "surface_to_volume": face_area / volume,
    }


def diameters_mm(shape: Shape) -> dict[str, float]:
    """The extent along each of the patient's axes, between the outer faces of the outermost voxels."""
    voxel_extents_mm = np.abs(shape.mask.grid.index_to_lps[:3, :3]).max(axis=1)
    extents_mm = np.ptp(shape.voxel_centres_mm, axis=0) + voxel_extents_mm
    return dict(zip(("left_right_mm", "front_back_mm", "head_foot_mm"), extents_mm.tolist(), strict=True))


def margin_features(lesion: LesionDynamics, shape: Shape) -> dict[str, float]:
    """Sharpness in a shell about the boundary and radial gradient inside, each at its highest frame."""
    block, inside = lesion.block, lesion.inside
    block.timeline.require_post(1)
    # Where the image ends the lesion has no margin.
    boundary = inside & ~ndimage.binary_erosion(inside, border_value=1)
    shell = ndimage.binary_dilation(boundary)
    outward_mm = np.ascontiguousarray((shape.voxel_centres_mm - shape.centroid_mm).T)
    distances_mm = np.linalg.norm(outward_mm, axis=0)
    to_lps = np.linalg.inv(block.grid.index_to_lps[:3, :3]).T
    sharpness, radial_variances = [], []
    for frame in block.timeline.post_frames:
        per_index = np.gradient(block.subtraction(frame))
        slopes = np.linalg.norm(to_lps @ [along[shell] for along in per_index], axis=0)
        signal = block.signal(frame)[shell]
        known = np.isfinite(slopes + signal)
        if known.any() and (mean_signal := signal[known].mean(dtype=float)) > 0:
            sharpness.append((slopes[known].mean() / mean_signal, slopes[known].var() / mean_signal**2))

        gradients = to_lps @ [along[inside] for along in per_index]
        slopes = np.linalg.norm(gradients, axis=0)
        if (counted := (slopes > 0) & (distances_mm > 1e-6)).any():
            cosines = np.abs((gradients * outward_mm).sum(axis=0))[counted] / (slopes * distances_mm)[counted]
            bins = np.minimum((cosines * RADIAL_BINS + 1e-6).astype(int), RADIAL_BINS - 1)
            radial_variances.append(np.var(np.bincount(bins, minlength=RADIAL_BINS) / bins.size))
    if not sharpness:
        raise NotMeasurableError("The image has no signal at the lesion's margin.")
    mean, variance = max(sharpness)
    radial_variance = max(radial_variances, default=math.nan)
    return {"sharpness": mean, "sharpness_variance": variance, "radial_gradient_variance": radial_variance}


def pattern_features(lesion: LesionDynamics, shape: Shape) -> dict[str, float]:
    """The `dce.pattern.` features of a lesion that is large enough, by the last part of their keys."""
    mask, inside, spacing_mm = lesion.mask, lesion.inside, lesion.block.grid.spacing_mm
    too_small = mask.count < LEAST_PATTERN_VOXELS or shape.effective_diameter_mm < FOCUS_MM
    if too_small or 1 in mask.grid.shape:
        raise NotMeasurableError(
            f"Form and pattern need several slices, {LEAST_PATTERN_VOXELS} voxels and {FOCUS_MM:g} mm."
        )
    radius_mm = shape.effective_diameter_mm / 2
    voxels = indices_of(inside)
    offsets_mm = (voxels - voxels.mean(axis=0)) * spacing_mm
    variances, axes = np.linalg.eigh(np.cov(offsets_mm.T, bias=True) + np.diag(spacing_mm**2 / 12))
    semi_axes_mm = radius_mm * np.sqrt(variances / variances.prod() ** (1 / 3))

    sigmas = np.maximum(BLUR_RADII * radius_mm / spacing_mm, 0.7)
    blurred = ndimage.gaussian_filter(inside.astype(np.float32), sigmas, mode="constant", truncate=3)
    surface = []
    for axis in range(3):
        along, levels = np.moveaxis(inside, axis, 0), np.moveaxis(blurred, axis, 0)
        faces = along[1:] != along[:-1]
        surface.append((levels[1:][faces] + levels[:-1][faces]) / 2)
    levels = np.concatenate(surface) if any(map(len, surface)) else np.array([math.nan])
    return {
        "ellipsoid_overlap": float(np.mean(np.linalg.norm(offsets_mm @ axes / semi_axes_mm, axis=1) <= 1)),
        "axis_ratio": semi_axes_mm[0] / semi_axes_mm[-1],
        "solidity": float(blurred.max()),
        "spicule_share": float(np.mean(levels < SPICULE_LEVEL)),
        "roughness": float(levels.std()),
        **_inner_pattern(lesion, blurred),
    }


def _inner_pattern(lesion: LesionDynamics, depth: np.ndarray) -> dict[str, float]:
    """Of the initial subtraction, away from the edge, whose voxels are only part lesion."""
    inner = ndimage.binary_erosion(lesion.inside, border_value=1) & lesion.usable
    if np.count_nonzero(inner) < LEAST_PATTERN_VOXELS / 10:
        inner = lesion.usable
    rise = np.where(inner, lesion.block.subtraction(lesion.timeline.nearest(INITIAL_S)), 0)
    sigmas = SIGNAL_BLUR_MM / lesion.block.grid.spacing_mm
    total, weight = (ndimage.gaussian_filter(part, sigmas)[inner] for part in (rise, 1.0 * inner))
    smooth, depth = total / weight, depth[inner]
    low, high = np.percentile(smooth, [10, 90])
    centre, outer = smooth[depth >= np.percentile(depth, 90) - 1e-5], smooth[depth <= np.median(depth) + 1e-5]
    # That span is 2.56 SDs of a normal, and smoothing leaves this much of the noise.
    noise = 2.56 * noise_sd(rise, inner, lesion.slice_axis) / np.maximum(3.54 * sigmas, 1).prod() ** 0.5
    if not np.median(outer) > 0:
        raise NotMeasurableError("The lesion does not enhance, so it has no pattern.")
    return {
        "centre_ratio": float(np.median(centre) / np.median(outer)),
        "heterogeneity": math.sqrt(max((high - low) ** 2 - noise**2, 0)) / high,
    }
