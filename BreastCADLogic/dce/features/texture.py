"""The two co-occurrence feature sets: Newell's on the subtraction, Whitney's on the first frame."""

import math

import numpy as np

from ...core.errors import NotMeasurableError
from ...features.glcm import pooled_glcm_features
from ...features.levels import GreyLevels, equal_count_levels, equal_width_levels, in_plane_directions
from ..catalogue import NEWELL_TEXTURE, WHITNEY_TEXTURE
from ..dynamics import LesionDynamics
from ..timeline import SUBTRACTION_S

LEVELS = 32


def newell_texture(lesion: LesionDynamics) -> dict[str, float]:
    subtraction = lesion.block.subtraction(lesion.timeline.nearest(SUBTRACTION_S))
    inside = _with_values(lesion.inside, subtraction)
    values = subtraction[inside].astype(float)
    low, high = values.min(), values.max()
    # The nudge keeps a value on a level's edge there, however float32 rounded a rescaled signal.
    levels = equal_width_levels(values + 1e-5 * (high - low), LEVELS, (low, high))
    grey = GreyLevels(inside, levels, in_plane_directions(lesion.slice_axis))
    features = pooled_glcm_features(grey)
    return {name: features[source] for name, (source, _) in NEWELL_TEXTURE.items()}


def whitney_texture(lesion: LesionDynamics) -> dict[str, float]:
    signal = lesion.block.signal(lesion.timeline.nearest(0))
    inside = _with_values(lesion.inside, signal)
    spacing_mm = lesion.block.grid.spacing_mm
    in_plane_mm = np.delete(spacing_mm, lesion.slice_axis).min()
    values, share_inside = signal.astype(float), inside.astype(np.float32)
    for axis in range(3):
        positions = _positions(inside, axis, in_plane_mm / spacing_mm[axis])
        values, share_inside = (_interpolated(array, axis, positions) for array in (values, share_inside))
    inside = _with_values(share_inside > 0.5 - 1e-6, values)
    # Interpolated values that are equal but for rounding must share a level.
    relative = np.round(values[inside] / (np.abs(values[inside]).max() or 1), 6)
    grey = GreyLevels(inside, equal_count_levels(relative, LEVELS))
    features = pooled_glcm_features(grey, log_base=math.e)
    return {name: features[source] for name, (source, _) in WHITNEY_TEXTURE.items()}


def _with_values(inside: np.ndarray, values: np.ndarray) -> np.ndarray:
    inside = inside & np.isfinite(values)
    if (count := np.count_nonzero(inside)) < LEVELS:
        raise NotMeasurableError(
            f"Texture needs {LEVELS} voxels, one per grey level; the lesion has {count}."
        )
    return inside


def _positions(inside: np.ndarray, axis: int, step: float) -> np.ndarray:
    """Fractional indices that span the lesion, laid out from its middle so that a flip changes nothing."""
    occupied = np.flatnonzero(inside.any(axis=tuple({0, 1, 2} - {axis})))
    count = round(float((occupied[-1] - occupied[0] + 1) / step) + 1e-6) if inside.shape[axis] > 1 else 1
    positions = (occupied[0] + occupied[-1]) / 2 + (np.arange(count) - (count - 1) / 2) * step
    return np.clip(np.round(positions, 5), 0, inside.shape[axis] - 1)


def _interpolated(values: np.ndarray, axis: int, positions: np.ndarray) -> np.ndarray:
    below, above = (
        values.take(index.astype(int), axis) for index in (np.floor(positions), np.ceil(positions))
    )
    return below + np.expand_dims(positions % 1, tuple({0, 1, 2} - {axis})) * (above - below)
