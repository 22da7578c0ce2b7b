"""Lays one visit's image over another's by the pattern of the tissue outside the lesions."""

import numpy as np
from scipy import fft, ndimage

from ..case.visit import Visit
from ..imaging.coarse import binned
from ..imaging.grid import Grid
from ..imaging.matching import resampled

SAMPLE_MM = 3.0
LESION_MARGIN_MM = 6.0


def register(earlier: Visit, later: Visit, coarse_mm: float) -> tuple[np.ndarray, float]:
    """The patient's shift in mm (LPS) that correlates best, and that correlation; 0 without whole exams.

    Half of the smaller image must be overlapped. Only detail finer than an SD of `coarse_mm` counts.
    """
    if not (earlier.shows_whole_exam and later.shows_whole_exam):
        return np.zeros(3), 0.0
    first, first_seen, first_grid = _pattern(earlier, coarse_mm)
    second, second_seen, second_grid = _pattern(later, coarse_mm)
    shape = [fft.next_fast_len(size, real=True) for size in np.add(first.shape, second.shape).tolist()]

    def summed(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return fft.irfftn(fft.rfftn(one, shape).conj() * fft.rfftn(other, shape), shape)

    energy = summed(first**2, second_seen) * summed(first_seen, second**2)
    overlaps = summed(first_seen, second_seen) > min(first_seen.sum(), second_seen.sum()) / 2
    # Where one image shows only air, there is nothing to correlate.
    least_energy = max(energy.max() / 10, np.finfo(np.float32).tiny)
    correlation = overlaps * summed(first, second) / np.sqrt(np.maximum(energy, least_energy))
    peak = np.array(np.unravel_index(correlation.argmax(), shape))
    steps = np.where(peak < second.shape, peak, peak - shape)
    return second_grid.to_lps(steps) - first_grid.to_lps((0, 0, 0)), float(correlation.max())


def _pattern(visit: Visit, coarse_mm: float) -> tuple[np.ndarray, np.ndarray, Grid]:
    """The band-passed image on a coarse axial grid, 1 where it counts and 0 elsewhere, and that grid."""
    image = visit.pictures[0]
    corners = image.grid.corners_lps()
    size_mm = np.ptp(corners, axis=0)
    origin_lps = corners.min(axis=0) + np.minimum(SAMPLE_MM, size_mm) / 2
    grid = Grid.axial(np.ceil(size_mm[::-1] / SAMPLE_MM), [SAMPLE_MM] * 3, origin_lps)
    points_lps = grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1))
    values, seen = resampled(binned(image, SAMPLE_MM / 1.5), grid), image.grid.holds(points_lps)
    for mask in visit.masks[0].values():
        seen &= ~mask.grid.crop(mask.grid.grow(mask.window, LESION_MARGIN_MM)).holds(points_lps)
    # Bright things over 15 mm thick are left out: the heart is much alike in everyone, and would dominate.
    bright = ndimage.uniform_filter(values, 3) > np.percentile(values, 99.5) / 3
    seen &= ~ndimage.maximum_filter(ndimage.minimum_filter(bright, 5), 11)
    weights = seen.astype(np.float32)
    values = np.minimum(values, np.percentile(values[seen], 98) if seen.any() else 0) * weights
    fine, coarse = (
        ndimage.gaussian_filter(values, sd) / np.maximum(ndimage.gaussian_filter(weights, sd), 1e-6)
        for sd in (1, coarse_mm / SAMPLE_MM)
    )
    return weights * (fine - coarse), weights, grid
