"""The enhancing lesions of an unmarked exam: the brightest places are outlined as if clicked, and judged."""

from collections.abc import Iterator

import numpy as np

from ..core.errors import InputError, NotMeasurableError
from ..imaging.coarse import blurred, dilated
from ..imaging.mask import Mask, indices_of
from .exam import DceExam
from .segmentation.regions import sprawls, thickness_mm
from .segmentation.seed import growing_region
from .segmentation.tissue import PERSISTENT, EnhancingRegion, SearchedExam
from .settings import DceSettings

MOST_CANDIDATES = 6
MOST_PLACES = 24
FIRST_BOX_MM = 24.0
APART_MM = 2.0
"""What lies nearer to an outline is its edge."""
SKIN_MM = 4.0
VESSEL_MM = 3.0
"""Blood fills what is thinner than this, or long and under twice as thick, if it does not keep rising."""
NIPPLE_MM, NIPPLE_ML = 10.0, 1.5
"""A region this near to the nipple, and smaller than this, is the nipple itself."""
LEAST_RISE_SHARE = 0.2
"""Of the signal before contrast. A place that rises less is not tried."""
LEAST_EVIDENCE = -4.8
"""It gave just under two false candidates an exam on the lesions that `_evidence` was fitted to."""


def detect_lesions(exam: DceExam, settings: DceSettings) -> list[Mask]:
    """Find the enhancing lesions, apart from vessels, skin, nipples and background enhancement.

    Parameters
    ----------
    exam
        With a frame before contrast and one after it.
    settings
        The segmentation's threshold, the motion correction and any nipples given.

    Returns
    -------
    list of Mask
        Up to six that do not overlap, on the exam's grid, the most distinct first. None is no proof of a
        normal exam.
    """
    try:
        regions = [each for each in _bright_regions(SearchedExam(exam, settings)) if each.early_rise > 0]
    except NotMeasurableError as cause:
        raise InputError(f"No lesion is marked, and none can be sought. {cause} Give a mask.") from None
    evidence = {region: _evidence(region, regions) for region in regions}
    ranked = sorted(regions, key=evidence.__getitem__, reverse=True)
    likely = [each.mask for each in ranked if evidence[each] > LEAST_EVIDENCE and not _is_normal(each)]
    return likely[:MOST_CANDIDATES]


def _bright_places(exam: SearchedExam) -> np.ndarray:
    """The indices of the peaks of early enhancement under the skin, the brightest first: shape (peak, 3)."""
    from scipy.spatial import KDTree

    grid, baseline, rise, _ = exam.coarse
    # Capped by the mean about it, a thin bright vessel counts for less than a small lesion.
    response = blurred(np.minimum(rise, 1.5 * blurred(rise, 1)), 1)
    least = np.maximum(0.1 * response.max(), LEAST_RISE_SHARE * baseline)
    peaks = indices_of((response >= dilated(response, grid, 4)) & (response > least))
    points_lps = grid.to_lps(peaks[np.argsort(-response[tuple(peaks.T)], kind="stable")[:2000]])
    if skin := exam.anatomy.skin:
        tree = KDTree(skin.points_lps, 64, compact_nodes=False, balanced_tree=False)
        points_lps = points_lps[tree.query(points_lps, distance_upper_bound=SKIN_MM)[0] > SKIN_MM]
    return np.rint(exam.dynamics.grid.to_index(points_lps)).astype(int)


def _bright_regions(exam: SearchedExam) -> Iterator[EnhancingRegion]:
    """The region at each bright place in turn, unless it is part of an earlier one."""
    grid, tries = exam.dynamics.grid, 0
    taken = np.zeros(grid.shape, bool)
    for place in _bright_places(exam):
        if taken[tuple(place)]:
            continue
        if (tries := tries + 1) > MOST_PLACES:
            return
        is_new = False
        for region in growing_region(exam, place, FIRST_BOX_MM, mass=True):
            is_new = region is not None and taken[region.mask.window][region.mask.voxels].mean() < 0.3
            if not (region and is_new and region.share_in_breast > 0.5):
                break
        else:
            assert region
            mask = region.mask
            region.mask = Mask.from_voxels(mask.voxels & ~taken[mask.window], grid, mask.window)
            yield region
        if region and is_new:
            window = grid.grow(region.mask.window, APART_MM)
            taken[window] |= dilated(region.mask.within(window), grid, APART_MM)


def _is_normal(region: EnhancingRegion) -> bool:
    """Whether a region is gland, a vessel or a nipple."""
    mask, nipple_lps = region.mask, region.exam.anatomy.breast_at(region.mask.centre_lps).nipple_lps
    at_nipple = nipple_lps is not None and np.linalg.norm(mask.centre_lps - nipple_lps) < NIPPLE_MM
    is_thin = thickness_mm(mask) < VESSEL_MM * (2 if sprawls(mask) else 1)
    is_vessel = is_thin and region.late_over_early < PERSISTENT
    return bool(region.is_gland or is_vessel or (at_nipple and region.volume_ml < NIPPLE_ML))


def _evidence(region: EnhancingRegion, others: list[EnhancingRegion]) -> float:
    """The log odds of a lesion, against a piece of vessel or gland: thick, distinct, not slow, and rare.

    The weights are a logistic regression on real cancers' shapes and curves, placed in breasts.
    """
    alike = sum(
        np.linalg.norm(other.mask.centre_lps - region.mask.centre_lps) > 25
        and other.volume_ml > region.volume_ml / 4
        and abs(np.log(other.early_rise / region.early_rise)) < 0.25
        and abs(np.log(other.late_over_early / region.late_over_early)) < 0.2
        for other in others
    )
    return float(
        -10.4
        + 9.0 * np.log(min(thickness_mm(region.mask), 6))
        - 3.4 * min(region.surroundings_share, 1)
        - 3.4 * np.log(max(region.late_over_early, 1.5))
        - 1.8 * np.log(1 + alike)
    )
