"""The fits that an exam's b-values support, and the maps made from them."""

import dataclasses
from collections.abc import Callable
from functools import partial

import numpy as np

from ..case.measurement import Measurement
from ..core.errors import NotMeasurableError
from ..fitting.maps import MapStyle, parameter_maps, status_map
from ..imaging.grid import Grid
from .catalogue import CLINICAL, FIT_TITLES, MAPS
from .models import AdcModel, IvimModel, KurtosisModel, StretchedModel
from .models.decay import B_TOLERANCE, DecayModel
from .preprocessing import DecaySignals
from .settings import DwiSettings

CLINICAL_B = 800
CLINICAL_B_RANGE = (600, 1000)
VOXELS_AT_ONCE = 200_000


class Fits:
    """The `curves`, fitted by each model that the b-values support.

    With `any_order`, the last digits do not depend on the order of the voxels. Rounding depends on a voxel's
    place in the batch, and could move it to another grey level.
    """

    def __init__(self, b_values: np.ndarray, curves: DecaySignals, *, any_order: bool = True) -> None:
        builders: dict[str, Callable[[np.ndarray], DecayModel]] = {
            CLINICAL: _clinical_model,
            "adc": AdcModel,
            "adc_0_1000": partial(AdcModel, pair=(0, 1000)),
            "ivim": IvimModel,
            "stretched": StretchedModel,
            "kurtosis": partial(KurtosisModel, drop_upturn=True),
        }
        self.b_values, self.curves = b_values, curves
        self.models: dict[str, DecayModel] = {}
        self._unsupported: dict[str, str] = {}
        self.values: dict[str, np.ndarray] = {}
        """Each voxel's, by map name. They are as precise as the map files, which so give equal features."""
        for name, build in builders.items():
            try:
                self.models[name] = build(b_values)
            except NotMeasurableError as reason:
                self._unsupported[name] = str(reason)
        count = len(curves.signal)
        in_turn = [slice(start, start + VOXELS_AT_ONCE) for start in range(0, max(count, 1), VOXELS_AT_ONCE)]
        for voxels in [np.lexsort((curves.signal[:, -1], curves.signal[:, 0]))] if any_order else in_turn:
            signal, background = curves.signal[voxels], curves.background[voxels]
            for name, model in self.models.items():
                fit = model.fit(signal, background=background)
                fitted = {key: getattr(fit, each.parameter) for key, each in MAPS.items() if each.fit == name}
                if name in FIT_TITLES:
                    fitted |= {f"{name}_r_squared": fit.r_squared, f"{name}_status": fit.status}
                for key, values in fitted.items():
                    kind = np.uint8 if key.endswith("status") else np.float32
                    self.values.setdefault(key, np.empty(count, kind))[voxels] = values

    def require(self, fit: str) -> DecayModel:
        """That fit's model, or `NotMeasurableError` with the reason."""
        if fit in self._unsupported:
            raise NotMeasurableError(self._unsupported[fit])
        return self.models[fit]

    def add_maps(self, to: Measurement, inside: np.ndarray, grid: Grid, settings: DwiSettings) -> None:
        """The values, put back on the voxels `inside` a grid, and why each other map is absent."""
        values = self.values
        for name, entry in MAPS.items():
            with to.attempt([f"maps.{name}"]):
                self.require(entry.fit)
                headline = not to.maps or name in ("ivim_d", "dki_k")
                style = MapStyle(entry.title, entry.unit, entry.display_range, "viridis", headline)
                (made,) = parameter_maps({name: style}, {name: values[name]}, inside, grid)
                to.maps.append(dataclasses.replace(made, bin_width=entry.bin_width(settings)))
        titles = {fit: title for fit, title in FIT_TITLES.items() if fit in self.models}
        styles = {f"{fit}_r_squared": MapStyle(f"{title} R²", "", (0.8, 1)) for fit, title in titles.items()}
        to.maps += parameter_maps(styles, {name: values[name] for name in styles}, inside, grid)
        statuses = {f"{fit}_status": f"{title} fit status" for fit, title in titles.items()}
        to.maps += [status_map(name, title, values[name], inside, grid) for name, title in statuses.items()]


def _clinical_model(b_values: np.ndarray) -> AdcModel:
    """The lowest b-value and the one nearest 800; of two equally near, the higher."""
    low, high = CLINICAL_B_RANGE
    usable = [b for b in b_values[1:].tolist() if low * (1 - B_TOLERANCE) <= b <= high * (1 + B_TOLERANCE)]
    if not usable:
        raise NotMeasurableError(
            f"The clinical ADC needs a b-value from {low} to {high} and a lower one; "
            f"the exam has b = {', '.join(f'{b:g}' for b in b_values)} s/mm²."
        )
    return AdcModel(b_values, pair=(b_values[0], min(usable, key=lambda b: (abs(b - CLINICAL_B), -b))))
