"""The body's outline against the air: its skin, the trunk behind the breasts, their midline and nipples.

Images are upright: their axes run to the head, back and left.
"""

import numpy as np
from scipy import ndimage

from ...imaging.coarse import blurred, dilated
from ...imaging.grid import Grid
from ...imaging.image import Image
from ...imaging.windows import start_of

SKIN_REACH_MM = 4.5
SKIN_STEP = 1.3
"""How many times brighter than the air beside it even faint skin is."""
LEAST_BODY_MM = 80.0
"""Anything narrower is an object in a close-up, and has no skin."""
TRUNK_RADIUS_MM = 100.0
"""A ball of this radius fits in the chest, but not in a breast."""
TRUNK_STEP_MM = 10.0
LEAST_CLEFT_MM = 8.0
"""How far both breasts must reach in front of the skin between them."""
BREAST_DISTANCES_MM = (70.0, 320.0)
MOST_CUT_OFF_MM2 = 150.0
"""More of a breast than this on the front of the image, and the nipple lies beyond it."""
SEARCH_MM = (50.0, 35.0, 50.0)
"""A nipple lies this near to the foremost point of its breast."""
NIPPLE_SCALES_MM = (2.5, 6.0)
LEAST_PROMINENCE = 0.06
LEAST_FALL_MM = 4.0
"""Without a nipple that stands out, the skin must be seen to fall away this far on every side of the tip."""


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


def find_midline(front: np.ndarray, grid: Grid) -> int | None:
    """The column of the deepest notch in the body's front outline, if it lies between two breasts."""
    _, row_mm, column_mm = grid.spacing_mm
    outline = ndimage.median_filter(np.percentile(front, 10, axis=0), 5, mode="nearest")
    depth = outline - np.maximum(np.minimum.accumulate(outline), np.minimum.accumulate(outline[::-1])[::-1])
    # The gap between the chest and an arm is deep too, but lies at the side.
    quarter = len(depth) // 4
    depth[:quarter] = depth[len(depth) - quarter :] = 0
    if depth.max() * row_mm < LEAST_CLEFT_MM:
        return None
    deepest = np.flatnonzero(depth >= depth.max() - 1)
    middle = int(deepest[len(deepest) // 2])
    apart_mm = (middle + outline[middle:].argmin() - outline[:middle].argmin()) * column_mm
    return middle if BREAST_DISTANCES_MM[0] <= apart_mm <= BREAST_DISTANCES_MM[1] else None


def find_nipple(body: np.ndarray, front: np.ndarray, grid: Grid) -> tuple[np.ndarray | None, bool]:
    """In one breast's part of the body, the nipple in patient coordinates, and whether it stands out.

    A flat nipple is taken to lie at the tip of the breast. It is None if that is not in view.
    """
    spacing_mm = grid.spacing_mm
    if np.count_nonzero(front == 0) * spacing_mm[0] * spacing_mm[2] > MOST_CUT_OFF_MM2:
        return None, False
    outline = ndimage.gaussian_filter(front.astype(float), 5 / spacing_mm[[0, 2]], mode="nearest")
    behind_mm = (outline - outline.min()) * spacing_mm[1]
    up, left = np.rint(_summit(-behind_mm, 0.3)).astype(int)
    tip = np.array([up, min(front[up, left], grid.shape[1] - 1), left])
    window = grid.about(tip, SEARCH_MM)
    start, part = start_of(window), body[window].astype(np.float32)
    fine, broad = (ndimage.gaussian_filter(part, mm / spacing_mm, mode="nearest") for mm in NIPPLE_SCALES_MM)
    # Their difference peaks under the skin, and higher where the skin bulges.
    bulges, near_mm = fine - broad, behind_mm[window[0], window[2]]
    prominence = bulges.max(axis=1) - np.median(bulges.max(axis=1)[near_mm < 25])
    summit = _summit(np.where(near_mm < 25, prominence - near_mm / 500, -1), 0.02)
    up, left = np.rint(summit).astype(int)
    stands_out = bool(prominence[up, left] > LEAST_PROMINENCE)
    if stands_out:
        inner = np.array([up, bulges[up, :, left].argmax(), left])
        # At the image's edge, it is the slope up to a nipple that lies beyond.
        if (np.minimum(start + inner, grid.shape - start - inner - 1)[[0, 2]] < 2).any():
            return None, False
        outward = -np.array([slope[*inner] for slope in np.gradient(broad, *spacing_mm)])
        inner = np.insert(summit, 1, inner[1])
    elif min(behind_mm[[0, -1]].min(), behind_mm[:, [0, -1]].min()) >= LEAST_FALL_MM:
        inner, outward = tip - start + [0, 2, 0], np.array([0, -1.0, 0])
    else:
        return None, False
    path = inner + np.outer(np.arange(0, 20, 0.5), outward / (np.linalg.norm(outward) + 1e-9) / spacing_mm)
    in_air = ndimage.map_coordinates(fine, path.T, order=1, mode="nearest") < 0.5
    in_air |= start[1] + path[:, 1] < 0
    return (grid.to_lps(start + path[in_air.argmax()]), stands_out) if in_air.any() else (None, False)


def enlarged(heights: np.ndarray, steps: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A map that was sampled every `steps`, at every place."""
    return ndimage.map_coordinates(heights, (np.indices(shape).T / steps).T, order=1, mode="nearest")


def _large_parts(region: np.ndarray) -> np.ndarray:
    labels, _ = ndimage.label(region)
    sizes = np.bincount(labels[region], minlength=1)
    return (sizes > 0.2 * sizes.max())[labels]


def _summit(heights: np.ndarray, tolerance: float) -> np.ndarray:
    """The fractional index of the middle of the highest hill's top."""
    tops, _ = ndimage.label(heights >= heights.max() - tolerance)
    return np.argwhere(tops == tops.flat[heights.argmax()]).mean(axis=0)
