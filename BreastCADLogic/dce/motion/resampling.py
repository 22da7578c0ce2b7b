"""Moving a frame by a known translation or field."""

from itertools import product

import numpy as np
from scipy import ndimage

from ...imaging.coarse import nearest_on
from ...imaging.grid import Grid, Window, relative_to
from ...imaging.image import Image
from ...imaging.mask import indices_of
from ..dynamics import finite_or_nan
from .field import Field, along_axes

SHIFT_ERROR_MM = 0.1
TILE = (24, 40, 64)


def shifted(frame: Image, window: Window, shift_mm: np.ndarray) -> Image:
    """Within `window`, what `frame` shows `shift_mm` further on; NaN where that lies outside it.

    Cubic interpolation along one axis at a time is many times quicker than SimpleITK's spline.
    """
    grid = frame.grid
    around = grid.grow(window, np.linalg.norm(shift_mm) + 2 * grid.spacing_mm)
    voxels = finite_or_nan(frame.voxels[around])
    steps = np.round(in_voxels(shift_mm, grid), 3).tolist()
    for axis, (span, step) in enumerate(zip(relative_to(window, around), steps, strict=True)):
        positions, fraction = np.arange(span.start, span.stop) + step, step % 1
        outside = (positions < -0.5) | (positions > voxels.shape[axis] - 0.5)
        before, below, above, after = (
            voxels.take(np.floor(positions).astype(int) + tap, axis, mode="clip") for tap in (-1, 0, 1, 2)
        )
        voxels = below
        if fraction:
            bend = (1 - fraction) * (before - 2 * below + above) + fraction * (below - 2 * above + after)
            voxels = below + fraction * (above - below) - fraction * (1 - fraction) / 2 * np.nan_to_num(bend)
            # A cubic overshoots beside an edge. Held between its neighbours, a flat lesion stays flat.
            voxels = np.clip(voxels, np.minimum(below, above), np.maximum(below, above))
        np.moveaxis(voxels, axis, 0)[outside] = np.nan
    return Image(voxels, grid.crop(window))


def in_voxels(shift_mm: np.ndarray, grid: Grid) -> np.ndarray:
    return np.linalg.solve(grid.index_to_lps[:3, :3], shift_mm)


def resampling_error(signal: np.ndarray, grid: Grid, shift_mm: np.ndarray) -> np.ndarray:
    """From the signal's curvature, which interpolation misses, and its slope, as no shift is exact."""
    fractions = in_voxels(shift_mm, grid) % 1
    error = np.zeros_like(signal)
    for axis, (fraction, spacing_mm) in enumerate(zip(fractions, grid.spacing_mm, strict=True)):
        curvature, slope = (
            np.abs(ndimage.correlate1d(signal, weights, axis, mode="nearest"))
            for weights in ([1, -2, 1], [-0.5, 0, 0.5])
        )
        missed = fraction * (1 - fraction) / 2 * curvature
        error += np.nan_to_num(missed + SHIFT_ERROR_MM / spacing_mm * slope)
    return error


def warped(frame: Image, field: Field, wanted: Image) -> tuple[Image, np.ndarray]:
    """A copy of `frame`, of its type, with `field` undone in the tiles that touch the coarse mask `wanted`.

    Where the tissue has left the image the edge is repeated; the flat indices of those voxels come second.
    """
    grid, voxels, lost = frame.grid, frame.voxels.copy(), [np.zeros(0, int)]
    waves, amplitudes = field.factors(grid)
    bounds = (np.fmin.reduce(voxels, None), np.fmax.reduce(voxels, None))
    for corner in product(*(range(0, size, side) for size, side in zip(grid.shape, TILE, strict=True))):
        tile = tuple(map(slice, corner, np.minimum(np.add(corner, TILE), grid.shape).tolist()))
        if not nearest_on(wanted, grid.crop(tile), every=2).any():
            continue
        signal, outside = _warped_tile(frame.voxels, tile, waves, amplitudes)
        voxels[tile] = signal.clip(*bounds) if voxels.dtype.kind == "f" else np.rint(signal.clip(*bounds))
        lost.append(np.ravel_multi_index(tuple((indices_of(outside) + corner).T), grid.shape))
    return Image(voxels, grid), np.concatenate(lost)


def _warped_tile(
    voxels: np.ndarray, tile: Window, waves: list[np.ndarray], amplitudes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The tile's signal, and whether each voxel's tissue lies outside the image.

    Within a tile the shift varies by a voxel or two, so a few offset copies along one axis at a time will
    do. That is several times quicker than looking up each voxel's neighbours, as SciPy and SimpleITK must.
    """
    sample = along_axes([wave[span][::4] for wave, span in zip(waves, tile, strict=True)], amplitudes)
    lows = np.floor(sample.min(axis=(1, 2, 3))).astype(int).tolist()
    taps = (np.floor(sample.max(axis=(1, 2, 3))).astype(int) + 1 - lows).tolist()
    places = [
        np.arange(span.start - 1, span.stop + 1 + count) for span, count in zip(tile, taps, strict=True)
    ]
    sources = [(at + low).clip(0, size - 1) for at, low, size in zip(places, lows, voxels.shape, strict=True)]
    block = finite_or_nan(voxels[tuple(slice(at[0], at[-1] + 1) for at in sources)])
    for axis, at in enumerate(sources):
        if block.shape[axis] < len(at):
            block = block.take(at - at[0], axis)
    # The block is worked on flat, in place. What wraps round its edges falls in the margins.
    signal, inner = block.ravel(), tuple(slice(1, -1 - count) for count in taps)
    outside = np.zeros(block[inner].shape, bool)
    for axis, (low, count, stride) in enumerate(zip(lows, taps, np.array(block.strides) // 4, strict=True)):
        # Along the axes that are still to be moved, a voxel has the shift of the place that it goes to.
        targets = [at - (other > axis) * (taps[other] // 2) for other, at in enumerate(places)]
        shifts = along_axes(
            [wave.take(at, 0, mode="clip") for wave, at in zip(waves, targets, strict=True)], amplitudes[axis]
        )
        if places[axis][0] + low < 0 or places[axis][-1] + low >= voxels.shape[axis]:
            reached = shifts[inner] + np.ogrid[tile][axis]
            outside |= (reached < -0.5) | (reached > voxels.shape[axis] - 0.5)
        ahead, steps = shifts.ravel()[: -count * stride] - np.float32(low), signal[stride:] - signal[:-stride]
        moved = signal[: len(ahead)]
        for tap in range(count):
            moved += (ahead if count == 1 else (ahead - tap).clip(0, 1)) * steps[tap * stride :][: len(ahead)]
        # Linear interpolation blurs, and so shrinks a small lesion. This takes the blur out again.
        fractions, steps = (ahead - np.floor(ahead))[stride:-stride], moved[stride:] - moved[:-stride]
        moved[stride:-stride] += (steps[:-stride] - steps[stride:]) * fractions * (0.5 - 0.5 * fractions)
    return block[inner], outside
