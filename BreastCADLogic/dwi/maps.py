"""The fits that an exam's b-values support, and the maps made from them."""

import dataclasses
from collections.abc import Callable, Mapping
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


class SupportedModels:
    """The models that a set of b-values supports, and why it does not support the others."""

    def __init__(self, b_values: np.ndarray) -> None:
        builders: dict[str, Callable[[np.ndarray], DecayModel]] = {
            CLINICAL: _clinical_model,
            "adc": AdcModel,
            "adc_0_1000": partial(AdcModel, pair=(0, 1000)),
            "ivim": IvimModel,
            "stretched": StretchedModel,
            "kurtosis": partial(KurtosisModel, drop_upturn=True),
        }
        self.models: dict[str, DecayModel] = {}
        self.unsupported: dict[str, str] = {}
        for fit, build in builders.items():
            try:
                self.models[fit] = build(b_values)
            except NotMeasurableError as reason:
                self.unsupported[fit] = str(reason)

    def require(self, fit: str) -> DecayModel:
        """That fit's model, or `NotMeasurableError` with the reason."""
        if fit in self.unsupported:
            raise NotMeasurableError(self.unsupported[fit])
        return self.models[fit]

    def fit(self, curves: DecaySignals) -> dict[str, np.ndarray]:
        """Each voxel's values by map name, as precise as the map files, which so give equal features."""
        values: dict[str, np.ndarray] = {}
        for name, model in self.models.items():
            fit = model.fit(curves.signal, background=curves.background)
            fitted = {key: getattr(fit, entry.parameter) for key, entry in MAPS.items() if entry.fit == name}
            values |= {key: array.astype(np.float32) for key, array in fitted.items()}
            if name in FIT_TITLES:
                values |= {
                    f"{name}_r_squared": fit.r_squared.astype(np.float32),
                    f"{name}_status": fit.status,
                }
        return values

    def fit_lesion(self, curves: DecaySignals) -> dict[str, np.ndarray]:
        """As `fit`, with the same last digits however the file orders the voxels."""
        # Rounding depends on a voxel's place in the batch, and can move it to another grey level.
        order = np.lexsort((curves.signal[:, -1], curves.signal[:, 0]))
        places = order.argsort()
        return {name: values[places] for name, values in self.fit(curves.of(order)).items()}

    def add_maps(
        self,
        to: Measurement,
        values: Mapping[str, np.ndarray],
        inside: np.ndarray,
        grid: Grid,
        settings: DwiSettings,
    ) -> None:
        """What `fit` gives, put back on a grid, and why each other map is absent."""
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
        for fit, title in titles.items():
            to.maps.append(
                status_map(f"{fit}_status", f"{title} fit status", values[f"{fit}_status"], inside, grid)
            )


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
