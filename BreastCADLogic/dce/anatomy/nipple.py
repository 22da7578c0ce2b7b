"""The two breasts and their nipples, from the body's outline on an upright grid."""

import numpy as np
from scipy import ndimage

from ...imaging.grid import Grid
from ...imaging.windows import start_of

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


def _summit(heights: np.ndarray, tolerance: float) -> np.ndarray:
    """The fractional index of the middle of the highest hill's top."""
    tops, _ = ndimage.label(heights >= heights.max() - tolerance)
    return np.argwhere(tops == tops.flat[heights.argmax()]).mean(axis=0)
