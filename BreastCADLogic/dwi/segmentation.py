"""The outline of a lesion from one click: what is bright about it on the diffusion-weighted image."""

import numpy as np

from ..case.marks import Mark, Seed
from ..core.errors import InputError
from ..imaging.grid import Grid, enclosing
from ..imaging.mask import Mask
from .exam import DwiExam
from .settings import DwiSettings

REACHES_MM = (25.0, 50.0, 100.0)
CLICK_MM = 3.0
"""The lesion's brightness is first read within this distance of the click."""
LEAST_CONTRAST = 1.3
ROUNDS = 8
GLAND_ML, GLAND_ADC = 10.0, 1.6e-3
"""Anything both larger and less restricted than this is taken for gland, which is bright against fat."""


def segment_lesion(exam: DwiExam, mark: Mark, settings: DwiSettings) -> Mask:
    """The connected voxels at a click that are nearer in signal to the lesion than to what surrounds it.

    Raises `InputError` if nothing there stands out in the frame nearest b = 1000 s/mm².
    """
    assert isinstance(mark, Seed)
    image, b_value = exam.frames[exam.backdrop], exam.b_values[exam.backdrop]
    grid = image.grid
    click = np.rint(grid.to_index([mark.left_mm, mark.posterior_mm, mark.superior_mm]))
    where = f"The click at L {mark.left_mm:g}, P {mark.posterior_mm:g}, S {mark.superior_mm:g} mm"
    if (click < 0).any() or (click >= grid.shape).any():
        raise InputError(
            f"{where} is outside the exam ({grid.describe_extent()}). From RAS, change the first two signs."
        )
    for reach_mm in REACHES_MM:
        window = grid.grow(tuple(slice(at, at + 1) for at in click.astype(int).tolist()), reach_mm)
        signal = np.nan_to_num(image.voxels[window].astype(np.float32), posinf=0, neginf=0)
        region = _bright_part(signal, click - [span.start for span in window], grid)
        if region is None:
            break
        mask = Mask.from_voxels(region, grid, window)
        if enclosing([window, grid.grow(mask.window, grid.spacing_mm)]) != window:
            continue
        decay = signal[region].mean() / np.nanmean(exam.frames[0].voxels[window][region], dtype=float)
        is_free = decay < np.exp(-GLAND_ADC * (b_value - exam.b_values[0]))
        if is_free and mask.count * grid.voxel_volume_mm3 > 1000 * GLAND_ML:
            break
        return mask
    raise InputError(
        f"{where} finds nothing that stands out from gland at b = {b_value:g} s/mm². "
        "Click on the bright part of the lesion, or draw it."
    )


def _bright_part(signal: np.ndarray, click: np.ndarray, grid: Grid) -> np.ndarray | None:
    from scipy import ndimage

    away_mm = np.linalg.norm((np.indices(signal.shape).T - click) * grid.spacing_mm, axis=-1).T
    smooth = ndimage.gaussian_filter(signal, 1 / grid.spacing_mm)
    start = np.unravel_index(np.argmax(np.where(away_mm <= CLICK_MM, smooth, -np.inf)), signal.shape)
    threshold = 0.8 * smooth[start]
    for _ in range(ROUNDS):
        labels, _ = ndimage.label(np.maximum(signal, smooth * (away_mm <= CLICK_MM)) >= threshold)
        region = ndimage.binary_fill_holes(labels == labels[start])
        edge = ndimage.binary_dilation(region)
        ring = ndimage.binary_dilation(edge, iterations=2) & ~edge
        if not ring.any() or not labels[start]:
            return None
        # Where gland and fat both border the lesion, it is the gland that it must be told from.
        inner, outer = np.percentile(signal[region], 60), np.percentile(signal[ring], 80)
        threshold = (inner + outer) / 2
    return region if inner > LEAST_CONTRAST * max(outer, 0) and np.count_nonzero(region) > 3 else None
