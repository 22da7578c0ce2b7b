"""The ADC of a lesion's darkest part, and its level in the EUSOBI scheme (Baltzer et al., 2020)."""

from collections.abc import Mapping

import numpy as np

from ..case.measurement import Assessment
from ..core.errors import NotMeasurableError
from ..imaging.mask import Mask
from .catalogue import CLINICAL, DARKEST_ADC
from .maps import Fits
from .scanner import weighted_sums
from .settings import DwiSettings

LEAST_BLOCK_VOXELS = 3
LEVELS = {"Very low": 0.9e-3, "Low": 1.3e-3, "Intermediate": 1.7e-3, "High": 2.1e-3}
"""Each with its upper limit in mm²/s. Beyond them it is very high."""


def darkest_adc(fits: Fits, mask: Mask) -> float:
    """The lowest mean clinical ADC over an in-plane 3 × 3 block, among the blocks that the lesion fills best.

    Suppressed fat and noise also have a low ADC but, unlike restricted tissue, are dark in the
    diffusion-weighted image; such voxels are left out.
    """
    adc, curves = fits.values[CLINICAL], fits.curves
    weighted_signal = curves.signal[:, fits.models[CLINICAL].used][:, -1]
    usable = curves.is_tissue & (adc > 0) & (weighted_signal > 2 * curves.background)
    if usable.any():
        usable &= weighted_signal >= np.median(weighted_signal[usable]) / 2
    region, voxels = np.zeros_like(mask.voxels), np.zeros(mask.voxels.shape)
    region[mask.voxels], voxels[mask.voxels] = usable, np.where(usable, adc, 0)
    block = [np.eye(size, k=-1) + np.eye(size) + np.eye(size, k=1) for size in region.shape]
    block[mask.grid.slice_axis] = np.eye(region.shape[mask.grid.slice_axis])
    counts, sums = (weighted_sums(values, block)[region] for values in (region, voxels))
    if counts.max(initial=0) < LEAST_BLOCK_VOXELS:
        raise NotMeasurableError(
            f"No slice has {LEAST_BLOCK_VOXELS} adjacent voxels with a decaying signal above the noise."
        )
    return float(sums[counts == counts.max()].min() / counts.max())


def assess(features: Mapping[str, float | None], settings: DwiSettings) -> list[Assessment]:
    if (adc := features.get(DARKEST_ADC)) is None:
        return []
    shown = round(adc, 5)  # The level must agree with the figure that is printed.
    level = next((title for title, limit in LEVELS.items() if shown <= limit), "Very high")
    limits = ", ".join(f"{title.lower()} up to {limit * 1e3:g}" for title, limit in LEVELS.items())
    explanation = f"The darkest part has an ADC of {shown * 1e3:.2f} × 10⁻³ mm²/s. The levels are {limits}."
    return [Assessment("adc_level", "ADC level", level, explanation)]
