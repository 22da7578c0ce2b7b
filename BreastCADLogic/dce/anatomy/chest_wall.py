"""The chest wall: the first smooth sheet behind the breasts at which fat gives way to muscle.

Images are upright: their axes run to the head, back and left.
"""

import numpy as np
from scipy import ndimage

from ...imaging.coarse import blurred, dilated
from ...imaging.grid import Grid
from .outline import enlarged

BELOW_SKIN_MM = 6.0
FULL_EDGE = 0.15
"""A change of log signal over two voxels that is plainly an edge. A stronger one gains little."""
CLEAR_EDGE = 0.35
"""Of a full edge: the least mean strength at which the wall counts as seen."""
MUSCLE_ENHANCEMENT = 0.8
"""What enhances by more is a tumour, a vessel or the heart."""
BEND_COST = 0.2
MOST_STEP_ROWS = 4
FAT_SHARE = 0.8
"""Of the brightest signal within 12 mm. Fat under the skin is darker than this only if it is suppressed."""
STEPS = np.array([2, 2])


def find_chest_wall(
    before: np.ndarray, after: np.ndarray, body: np.ndarray, trunk: np.ndarray, grid: Grid
) -> tuple[np.ndarray, np.ndarray, bool]:
    """On each ray from the front, the wall's fractional row and whether it is seen; and if fat is suppressed.

    `before` and `after` are the signal about contrast, and `trunk` the rows that `trunk_rows` gives.
    """
    rays, row_mm = np.s_[:: STEPS[0], :, :: STEPS[1]], np.float32(grid.spacing_mm[1])
    behind_mm = (np.arange(grid.shape[1], dtype=np.float32)[:, None] - trunk[:, None][rays]) * row_mm
    deep = ~dilated(~body, grid, BELOW_SKIN_MM)[rays]
    after = blurred(after, 1)
    under_skin = ~dilated(~body, grid, 2)[rays] & ~deep & (behind_mm < 10) & (after[rays] > 0)
    fat_shares = after[rays][under_skin] / dilated(after, grid, 12)[rays][under_skin]
    edge = _muscle_edges(blurred(before, 1)[rays], after[rays], body[rays], deep)

    def passed(edges: np.ndarray) -> np.ndarray:
        return np.cumsum(np.maximum(edges - 0.3, 0) * (behind_mm > 0), axis=1) * row_mm / 24

    # Gland has such edges too, but they lie in front of the trunk.
    off_place = np.maximum(-behind_mm - 5, 0) / 20 + np.maximum(behind_mm - 30, 0) / 150
    # Muscle is brighter than fat if that is suppressed, and else darker. Both are tried.
    walls, merits, any_passed = {}, {}, passed(np.abs(edge))
    for sign in (1, -1):
        cost = off_place + passed(sign * edge) - sign * edge
        for axis in (0, 2):
            cost = _with_neighbours(cost, axis, BEND_COST * row_mm * 2 / grid.spacing_mm[axis]) / 4
        walls[sign] = ndimage.median_filter(cost.argmin(axis=1), 5, mode="nearest")[:, None]
        merits[sign] = np.take_along_axis(sign * edge - off_place - any_passed, walls[sign], 1).mean()
    # On real exams the two walls can fit about as well, and the brightness of the fat then decides.
    darkness = FAT_SHARE - np.median(fat_shares) if fat_shares.size else 0
    sign = 1 if merits[1] - merits[-1] + 4 * darkness >= 0 else -1

    rows, clear = _refined(walls[sign], np.maximum(sign * edge, 0), after[rays], grid)
    # Where gland or a tumour hides a part of the wall, the wall about it fixes that part.
    seen = ndimage.binary_fill_holes(enlarged(clear, STEPS, trunk.shape) > CLEAR_EDGE)
    return enlarged(rows, STEPS, trunk.shape), seen, sign > 0


def _muscle_edges(before: np.ndarray, after: np.ndarray, body: np.ndarray, deep: np.ndarray) -> np.ndarray:
    """From -1 to 1: how much brighter the signal gets at each row, if muscle may lie behind it."""
    edge = np.zeros_like(after)
    if not deep.any():
        return edge
    log_signal = np.log(np.maximum(after, 0.01 * after.max()))
    edge[:, 1:-1] = np.tanh((log_signal[:, 2:] - log_signal[:, :-2]) / FULL_EDGE)
    edge[:, :-2] *= (after <= (1 + MUSCLE_ENHANCEMENT) * before)[:, 2:]
    # What is nearly as dark as air is lung or suppressed fat.
    dark = after < 2.5 * np.median(after[~body]) + 0.05 * np.percentile(after[deep], 90)
    for behind in (2, 3):
        edge[:, :-behind] *= (edge[:, :-behind] > 0) | ~dark[:, behind:]
    return edge * deep


def _refined(
    rows: np.ndarray, edge: np.ndarray, signal: np.ndarray, grid: Grid
) -> tuple[np.ndarray, np.ndarray]:
    """The steepest place near each row, since an edge saturates over several; and the edge's strength."""
    near = np.clip(rows + np.arange(-4, 5)[:, None], 0, grid.shape[1] - 1)
    strength, signal = np.take_along_axis(edge, near, 1)[:, 1:-1], np.take_along_axis(signal, near, 1)
    slope = (signal[:, 2:] - signal[:, :-2]) / np.maximum(signal.mean(axis=1, keepdims=True), 1e-20)
    weights = strength * slope**2 + 1e-9
    sums = np.array([(weights * near[:, 1:-1]).sum(axis=1), weights.sum(axis=1)])
    # Where the edge is faint, the strong edges further off place the wall.
    close, far = (ndimage.gaussian_filter(sums, rays, mode="nearest", axes=(1, 2)) for rays in (0.7, 4))
    total, weight = close + 0.05 * far
    return total / weight, ndimage.gaussian_filter(strength[:, 2:-2].max(axis=1), 3 / grid.spacing_mm[[0, 2]])


def _with_neighbours(cost: np.ndarray, axis: int, bend_cost: float) -> np.ndarray:
    """For each ray and row, the cost of the cheapest smooth line through it along `axis`, above the best."""
    rays = np.ascontiguousarray(np.moveaxis(cost, (axis, 1), (0, 1)))
    total = rays.copy()
    for way in (1, -1):
        carried = np.zeros_like(rays[0])
        for own, result in zip(rays[::way], total[::way], strict=True):
            result += carried
            level = carried + own
            carried = level.copy()
            for step in range(1, MOST_STEP_ROWS + 1):
                bent = level + np.float32(bend_cost * step * (step + 1) / 2)
                np.minimum(carried[step:], bent[:-step], out=carried[step:])
                np.minimum(carried[:-step], bent[step:], out=carried[:-step])
            carried -= carried.min(axis=0)
    return np.moveaxis(total - total.min(axis=1, keepdims=True), (0, 1), (axis, 1))
