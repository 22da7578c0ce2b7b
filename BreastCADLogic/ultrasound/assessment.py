"""Whether a mark shows a lesion, and its BI-RADS descriptors."""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from ..case.measurement import Descriptor
from ..case.terms import TermReader
from .catalogue import PREFIX

FUSED_MODEL, EMBEDDED_MODEL = "ultrasound-fused", "ultrasound"
TERMS = TermReader(
    EMBEDDED_MODEL,
    FUSED_MODEL,
    "breast sonograms",
    "No lesion stands out at this mark: it looks like normal tissue.",
)
MOST_SIDE_SHARPNESS = 5.0
"""Twice the most that was seen in training pictures."""
ENOUGH_PIXELS, BAND_ROWS = 200_000, 64
"""To judge that by. A much larger window is sampled in evenly spread bands."""


def has_sharp_sides(grey: np.ndarray) -> bool:
    """Whether some edges are upright and sharp, as in a photograph. A beam's width blurs all such."""
    bands = grey[np.newaxis]
    if (every := grey.size // ENOUGH_PIXELS) > 1 and len(grey) > BAND_ROWS:
        tops = range(0, len(grey) - BAND_ROWS, every * BAND_ROWS)
        bands = np.stack([grey[top : top + BAND_ROWS] for top in tops])
    smooth = ndimage.gaussian_filter(bands, (0, 1, 1))
    shown = (ndimage.minimum_filter(smooth, (1, 5, 5)) > 15) & (smooth < 245)
    if shown.sum() < 100:
        return False
    down, across = (np.abs(slope[shown]) + 0.05 for slope in np.gradient(smooth, axis=(1, 2)))
    usual, steep = np.percentile(across, (50, 97))
    return bool(steep / usual * across.mean() / down.mean() > MOST_SIDE_SHARPNESS)


def suggest_descriptors(features: Mapping[str, float | None]) -> list[Descriptor]:
    suggested = TERMS.suggest(features)
    if (features.get(TERMS.feature.key) or 0) > 0 and (ratio := features.get(PREFIX + "depth_to_width")):
        evidence = (
            f"The outline is {ratio:.2f} times as tall as it is wide. No readers' labels test this rule."
        )
        suggested.append(
            Descriptor("orientation", "parallel" if ratio < 1 else "not parallel", evidence=evidence)
        )
    return suggested
