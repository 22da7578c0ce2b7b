"""The background enhancement of the breast that a lesion is not in."""

from weakref import WeakKeyDictionary

import numpy as np
from scipy import ndimage

from ...core.errors import NotMeasurableError
from ...imaging.blocks import block_sums
from ...imaging.clustering import fuzzy_c_means
from ...imaging.coarse import dilated
from ...imaging.mask import Mask
from ..exam import DceExam
from ..motion.breast import BreastMotion, breast_motion
from ..settings import DceSettings

SLICE_GAP_MM = 6.0
SKIN_MM, SUBCUTANEOUS_MM = 6.5, 5.0
"""The layer that is left out, and the one under it that is taken for fat."""
COIL_SHADING_MM = 12.0
LEAST_GLAND_CONTRAST = 1.4
LEAST_GLAND_SAMPLES = 50
ENHANCING_PERCENT = 20

_measured: WeakKeyDictionary[DceExam, dict[tuple[str, bool], np.ndarray]] = WeakKeyDictionary()


def background_features(exam: DceExam, mask: Mask, settings: DceSettings) -> dict[str, float]:
    """The median early enhancement of the other breast's gland, and the share of it that enhances, in %."""
    motion = breast_motion(exam, settings)
    if motion.anatomy.midline is None:
        raise NotMeasurableError(
            "The exam does not show two breasts, so there is no other breast to measure."
        )
    in_left = motion.anatomy.breast_at(mask.centre_lps).side == "left"
    known, key = _measured.setdefault(exam, {}), (settings.motion, in_left)
    if key not in known:
        columns = slice(motion.anatomy.midline) if in_left else slice(motion.anatomy.midline, None)
        known[key] = _gland_percent(motion, columns)
    percent = known[key]
    if len(percent) < LEAST_GLAND_SAMPLES:
        raise NotMeasurableError("Too little fibroglandular tissue was found in the other breast.")
    return {
        "median_percent": float(np.median(percent)),
        "enhancing_percent": 100 * float(np.mean(percent > ENHANCING_PERCENT + 1e-3)),
    }


def _gland_percent(motion: BreastMotion, columns: slice) -> np.ndarray:
    """The early enhancement of the tissue that differs, before contrast, from the fat under the skin."""
    anatomy, timeline = motion.anatomy, motion.acquired.timeline
    timeline.require_pre()
    grid, inside = anatomy.grid, anatomy.inside
    # Only in front of the sternum, which keeps out muscle even where the chest wall was not found.
    rows = slice(int(np.median(inside[:, :, anatomy.midline].argmax(axis=1))) or None)
    step = max(min(round(SLICE_GAP_MM / grid.spacing_mm[0]), grid.shape[0] // 12), 1)
    outer = dilated(~inside[:, rows, columns], grid, SKIN_MM)
    baseline, early = (motion.coarse(at)[::step, rows, columns] for at in (0, timeline.pe_early_frame))
    breast = ~outer[::step] & (baseline > 0)
    fat = breast & dilated(outer, grid, SUBCUTANEOUS_MM)[::step]
    if np.count_nonzero(fat) < LEAST_GLAND_SAMPLES:
        return np.zeros(0)
    signal = np.where(breast, baseline / np.median(baseline[fat]), 0)
    for _ in range(2):
        # Fat's own level, smoothed, follows the coil's shading and uneven fat suppression.
        total, weight = (
            ndimage.gaussian_filter(part, COIL_SHADING_MM / grid.spacing_mm / (step, 1, 1), truncate=2.5)
            for part in (signal * fat, fat.astype(np.float32))
        )
        ratio = (signal * (weight + 0.01) / (total + 0.01))[breast]
        contrast = ratio if anatomy.fat_suppressed else 1 / ratio
        centres = fuzzy_c_means(np.clip(contrast, 1, 4), 2, tolerance=1e-3)
        gland = np.zeros_like(breast)
        limit = max(centres.mean(), LEAST_GLAND_CONTRAST)
        gland[breast] = contrast > limit
        fat = breast & ~gland
    if anatomy.fat_suppressed:
        # Gland only gets brighter. What was bright before contrast alone has moved, or was noise.
        gland[breast] &= ratio * early[breast] / baseline[breast] > limit
    # Lone samples are noise or vessels, and those at the gland's edge hold fat too.
    gland[gland] = block_sums(gland, gland, (1, 3, 3)) >= 7
    return 100 * (early[gland].astype(float) / baseline[gland] - 1)
