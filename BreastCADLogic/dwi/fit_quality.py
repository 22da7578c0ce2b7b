"""How well the models explain a lesion's signal, and so whether it may be scored."""

import math
from collections.abc import Mapping

import numpy as np

from ..case.measurement import LesionMeasurement
from ..errors import NotMeasurableError
from .keys import FIT_TITLES, r_squared_key
from .maps import Protocol
from .models.decay import DecayFit
from .preprocessing import Curves

LEAST_R_SQUARED = 0.8
LEAST_SHARE_WITH_SIGNAL = 0.5


def add_fit_quality(
    measured: LesionMeasurement, protocol: Protocol, fits: Mapping[str, DecayFit], curves: Curves
) -> None:
    means = {}
    for name in FIT_TITLES:
        with measured.attempt([r_squared_key(name)]):
            protocol.require(name)
            means[name] = _mean_r_squared(fits[name])
            measured.add({r_squared_key(name): means[name]})
    poor = {
        name: f"{FIT_TITLES[name]} fit: mean R² {math.floor(mean * 100) / 100} is below {LEAST_R_SQUARED}."
        for name, mean in means.items()
        if mean < LEAST_R_SQUARED
    }
    measured.warnings += poor.values()
    if len(means) > 1:
        # Over a wide range of b, sound tissue is not mono-exponential either: the other models decide.
        poor.pop("adc", None)
    if poor:
        measured.unscorable = f"{next(iter(poor.values()))} Check for motion, low signal or a misplaced mask."

    # R² cannot judge two b-values, nor voxels that were not fitted.
    with_signal = curves.is_tissue.mean()
    if with_signal < LEAST_SHARE_WITH_SIGNAL:
        fault = (
            f"Only {with_signal:.0%} of the lesion's voxels have a decaying signal above the noise. "
            "Check that the mask lies on the lesion."
        )
        measured.warnings.append(fault)
        measured.unscorable = measured.unscorable or fault


def _mean_r_squared(fit: DecayFit) -> float:
    if fit.model.used.sum() == 2:
        raise NotMeasurableError("A line through two b-values always fits, so R² says nothing.")
    fitted = fit.r_squared[np.isfinite(fit.r_squared)]
    if not fitted.size:
        raise NotMeasurableError("No voxel of the lesion could be fitted.")
    return float(fitted.mean())
