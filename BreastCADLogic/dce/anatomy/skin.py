"""The body against the air in front of it. Images are upright: their axes run to the head, back and left."""

import numpy as np
from scipy import ndimage

from ...imaging.coarse import blurred, dilated
from ...imaging.grid import Grid
from ...imaging.image import Image

SKIN_REACH_MM = 4.5
SKIN_STEP = 1.3
"""How many times brighter than the air beside it even faint skin is."""
LEAST_BODY_MM = 80.0
"""Anything narrower is an object in a close-up, and has no skin."""
TRUNK_RADIUS_MM = 100.0
"""A ball of this radius fits in the chest, but not in a breast."""
TRUNK_STEP_MM = 10.0


def find_body(image: Image) -> np.ndarray | None:
    """Booleans for all that is not outside air, lungs included; None if the image shows no skin."""
    signal, grid = image.voxels, image.grid
    smooth = blurred(signal, 1)
    sample = smooth[::2, ::2, ::2]
    # The front of the image is air, but for the breasts. Its very edge is often filtered to 0.
    air, bright = np.percentile(sample[:, : sample.shape[1] // 4 + 1], 25), np.percentile(sample, 99)
    if bright < 3 * air:
        return None
    # Suppressed fat can be as dark as air, and the haze about a breast three times as bright. Haze rises
    # slowly and has a much brighter source; skin is a step.
    beside = np.maximum(-dilated(-smooth, grid, SKIN_REACH_MM), air)
    step = smooth > np.maximum(SKIN_STEP * beside, air + 0.015 * bright)
    step &= smooth - air > 0.06 * (dilated(smooth, grid, 3 * SKIN_REACH_MM) - air)
    tissue = _large_parts(step | (smooth > SKIN_STEP * air + 0.1 * bright))
    rows, front = np.arange(grid.shape[1])[:, None], ndimage.median_filter(front_rows(tissue), 5)
    # Air also lies behind a breast that overhangs its base.
    empty = ~dilated(tissue, grid, 0) & (smooth <= air + 0.04 * bright)
    labels, _ = ndimage.label(empty & (rows < trunk_rows(front, grid)[:, None]))
    outside = np.isin(labels, np.unique(labels[:, 0]), kind="table") & (labels > 0)
    outside |= (rows < front[:, None]) & ~tissue
    # Ghosts and blur are fainter than the skin. They are peeled off from outside, as fat is faint too.
    brightest = dilated(signal, grid, SKIN_REACH_MM)
    border = dilated(outside, grid, 0) & ~outside
    if not border.any():
        return None
    faint = signal - air < 0.25 * (np.minimum(brightest, np.median(brightest[border])) - air)
    outside = ndimage.binary_dilation(outside, iterations=4, mask=faint)
    # Closed, since the peeling gets under the skin wherever that is thin.
    body = _large_parts(~outside)
    body = ~dilated(~dilated(body, grid, 0), grid, 0)
    widths_mm = grid.spacing_mm[[0, 2]] * [body.any(axis=others).sum() for others in ((1, 2), (0, 1))]
    return body if widths_mm.max() >= LEAST_BODY_MM and body.mean() < 0.98 else None


def front_rows(body: np.ndarray) -> np.ndarray:
    """The first row of the body on each ray from the front; past the last row where there is none."""
    return np.where(body.any(axis=1), body.argmax(axis=1), body.shape[1])


def trunk_rows(front: np.ndarray, grid: Grid) -> np.ndarray:
    """Where the front of the body would be without breasts: as far as a large ball reaches from behind."""
    steps = np.ceil(TRUNK_STEP_MM / grid.spacing_mm[[0, 2]]).astype(int)
    depths_mm = ndimage.median_filter(front, 3)[:: steps[0], :: steps[1]] * grid.spacing_mm[1]
    up_mm, left_mm = (np.argwhere(np.ones(depths_mm.shape)) * steps * grid.spacing_mm[[0, 2]]).T
    squared = TRUNK_RADIUS_MM**2 - (up_mm[:, None] - up_mm) ** 2 - (left_mm[:, None] - left_mm) ** 2
    cap_mm = np.where(squared > 0, np.sqrt(np.abs(squared)), -np.inf)
    centres_mm = (depths_mm.ravel() + cap_mm).max(axis=1)
    trunk = (centres_mm - cap_mm).min(axis=1).reshape(depths_mm.shape) / grid.spacing_mm[1]
    return np.maximum(enlarged(trunk, steps, front.shape), front).astype(np.float32)


def enlarged(heights: np.ndarray, steps: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A map that was sampled every `steps`, at every place."""
    return ndimage.map_coordinates(heights, (np.indices(shape).T / steps).T, order=1, mode="nearest")


def _large_parts(region: np.ndarray) -> np.ndarray:
    labels, _ = ndimage.label(region)
    sizes = np.bincount(labels[region], minlength=1)
    return (sizes > 0.2 * sizes.max())[labels]
