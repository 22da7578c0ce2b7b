"""Finds an outlined lesion in images of another contrast and grid, which may be shifted against it."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy import ndimage

from ..core.errors import NotMeasurableError
from .grid import Grid
from .image import Image
from .mask import Mask

FARTHEST_MM = 12.0
"""Echo-planar distortion and a move between sequences seldom add up to more."""
CONTEXT_MM = 8.0
LEAST_CORRELATION = 0.2
"""Of the outline with an image, once the anatomy is allowed for. Below it the lesion is not seen."""
LEAST_SHARE_IN_VIEW = 0.75
FULL_COVERAGE, LEAST_FULL_VOXELS = 0.75, 12
"""Voxels at the edge are part surroundings. They are left out if enough others remain."""


def carry_mask(mask: Mask, anatomy: Image, targets: Sequence[Image]) -> tuple[Mask, np.ndarray]:
    """Move a mask onto other images of the same patient, to where it and the tissue about it fit best.

    Parameters
    ----------
    mask : Mask
        A lesion, which is taken to be brighter than its surroundings in at least one target.
    anatomy : Image
        On the mask's grid, of any contrast.
    targets : sequence of Image
        On one grid.

    Returns
    -------
    Mask
        On the targets' grid. `NotMeasurableError` is raised if they do not show the lesion.
    (3,) array
        The shift in mm (L, P, S), from where the mask lies to where the targets show it.
    """
    whole = targets[0].grid
    centres, in_view = whole.to_index(mask.points_lps), whole.holds(mask.points_lps)
    if in_view.mean() < LEAST_SHARE_IN_VIEW:
        raise NotMeasurableError(f"{1 - in_view.mean():.0%} of the lesion lies outside its images.")
    ends = np.rint([centres[in_view].min(axis=0), centres[in_view].max(axis=0) + 1 - 1e-6]).astype(int)
    lesion = tuple(map(slice, *ends.tolist()))
    near = mask.grid.grow(mask.window, 2 * CONTEXT_MM + whole.spacing_mm.max())
    outline = Image(mask.within(near), mask.grid.crop(near))

    grid = whole.crop(whole.grow(lesion, CONTEXT_MM))
    shift_mm = _best_shift_mm(resampled(outline, grid), resampled(anatomy.crop(near), grid), grid, targets)
    window = whole.grow(lesion, np.linalg.norm(shift_mm) + whole.spacing_mm)
    coverage = resampled(outline, whole.crop(window), -shift_mm)
    is_large = np.count_nonzero(coverage >= FULL_COVERAGE) >= LEAST_FULL_VOXELS
    if coverage.max() < 0.5:
        raise NotMeasurableError("The lesion is smaller than its voxels.")
    return Mask.from_voxels(coverage >= (FULL_COVERAGE if is_large else 0.5), whole, window), shift_mm


def resampled(image: Image, grid: Grid, shift_mm: ArrayLike = 0.0) -> np.ndarray:
    """float32 values of `image` at the voxels of `grid` moved by `shift_mm`, blurred to their size."""
    to_image = np.linalg.solve(image.grid.index_to_lps, grid.index_to_lps)
    offset = image.grid.to_index(grid.index_to_lps[:3, 3] + shift_mm)
    # A box as wide as a voxel has this SD.
    sigmas = np.sqrt(np.maximum((to_image[:3, :3] ** 2).sum(axis=1) - 1, 0) / 12)
    blurred = ndimage.gaussian_filter(
        np.nan_to_num(image.voxels.astype(np.float32), posinf=0, neginf=0), sigmas
    )
    return ndimage.affine_transform(blurred, to_image[:3, :3], offset, grid.shape, order=1, mode="nearest")


def summit(heights: np.ndarray, peak: np.ndarray) -> tuple[np.ndarray, float]:
    """The fractional index and height of a peak, by a parabola along each axis. The indices wrap round."""
    before, after = (heights[*((peak + side * np.eye(3, dtype=int)) % heights.shape).T] for side in (-1, 1))
    curvature = 2 * float(heights[*peak]) - before - after
    offsets = np.divide(after - before, 2 * curvature, out=np.zeros(3), where=curvature > 0).clip(-0.5, 0.5)
    return peak + offsets, float(heights[*peak]) + float(offsets @ (after - before)) / 4


def _best_shift_mm(
    outline: np.ndarray, anatomy: np.ndarray, grid: Grid, targets: Sequence[Image]
) -> np.ndarray:
    """Where a mix of the two templates, which fill `grid`, explains most of the targets."""
    whole = targets[0].grid
    # Orthonormal, so that their shares add up. The anatomy may have either sign in a target.
    templates = np.column_stack([np.ones(outline.size), anatomy.ravel(), outline.ravel()]).astype(float)
    if np.ptp(anatomy) <= 1e-4 * np.abs(anatomy).max() or abs(np.corrcoef(templates[:, 1:].T)[0, 1]) > 0.5:
        templates[:, 1] = 0  # It shows nothing, or little but the lesion.
    basis, triangle = np.linalg.qr(templates[:, templates.any(axis=0)])
    kernels = (basis * np.sign(np.diag(triangle))).T.reshape(-1, *grid.shape).astype(np.float32)

    reach = np.minimum(FARTHEST_MM // whole.spacing_mm + 1, np.subtract(whole.shape, 1)).astype(int)
    places = [
        np.arange(span.start - more, span.stop + more).clip(0, size - 1)
        for span, more, size in zip(whole.window_of(grid), reach, whole.shape, strict=True)
    ]
    fit, seen = np.zeros((2, *(2 * reach + 1)))
    for target in targets:
        voxels = np.nan_to_num(target.voxels[np.ix_(*places)].astype(np.float32), posinf=0, neginf=0)
        voxels = (voxels - voxels.mean()) / (voxels.std() or 1)
        patches, squares = (sliding_window_view(values, grid.shape) for values in (voxels, voxels**2))
        mean, *others, lesion = (np.einsum("abcijk,ijk->abc", patches, kernel) for kernel in kernels)
        variation = np.maximum(squares.sum(axis=(3, 4, 5)) - mean**2, 1e-3 * outline.size)
        by_anatomy, by_lesion = sum(each**2 for each in others) / variation, lesion.clip(0) ** 2 / variation
        fit -= np.log1p(-np.minimum(by_anatomy + by_lesion, 0.99))
        seen = np.maximum(seen, by_lesion / np.maximum(1 - by_anatomy, 0.01))

    best = np.array(np.unravel_index(fit.argmax(), fit.shape))
    if seen[*best] < LEAST_CORRELATION**2 or ((np.abs(best - reach) == reach) & (reach > 1)).any():
        raise NotMeasurableError(f"The lesion cannot be seen within {FARTHEST_MM:g} mm of its outline.")
    return whole.index_to_lps[:3, :3] @ (summit(fit, best)[0] - reach)
