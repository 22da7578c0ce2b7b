"""Everything that is measured on one lesion of a diffusion exam."""

from collections.abc import Mapping

import numpy as np

from ..case.exam import Lesion
from ..case.measurement import LesionMeasurement, Plot, Series
from ..errors import NotMeasurableError
from ..features.radiomics_set import LesionRadiomics
from ..features.shape_catalogue import MAX_DIAMETER, VOLUME
from ..imaging.grid import Grid
from .adc_level import darkest_adc
from .exam import DwiExam
from .keys import CLINICAL, DARKEST_ADC, FIT_TITLES, MAP_FEATURES, MAPS, r_squared_key
from .maps import Protocol, as_maps, fit_model, voxel_values
from .models.decay import DecayFit
from .preprocessing import Curves, correction_of, decay_curves
from .settings import DwiSettings

LEAST_R_SQUARED = 0.8
LEAST_GREY_LEVELS = 8
LEAST_COVERAGE = 0.5


def measure(exam: DwiExam, lesion: Lesion, settings: DwiSettings) -> LesionMeasurement:
    mask, protocol = lesion.mask, Protocol(exam.b_values)
    curves = decay_curves(exam, mask.window, mask.voxels, settings)
    fits = protocol.fit(curves)
    values = voxel_values(fits)
    radiomics = LesionRadiomics(mask, _plane_axes(mask.grid))

    measured = LesionMeasurement(maps=as_maps(values, mask.voxels, mask.grid.crop(mask.window), settings))
    protocol.omit_unsupported_maps(measured)
    measured.add({VOLUME.key: radiomics.shape.volume_mm3, MAX_DIAMETER.key: radiomics.shape.max_diameter_mm})
    with measured.attempt([DARKEST_ADC]):
        if CLINICAL in protocol.unsupported:
            raise NotMeasurableError(protocol.unsupported[CLINICAL])
        low, high = np.flatnonzero(protocol.models[CLINICAL].used)
        measured.facts["Clinical ADC"] = f"From b = {exam.b_values[low]:g} and {exam.b_values[high]:g} s/mm²."
        measured.add(
            {DARKEST_ADC: darkest_adc(values[CLINICAL], curves.signal[:, high], curves.background, mask)}
        )
    _add_fit_quality(measured, protocol, fits, curves)
    _add_radiomics(measured, protocol, radiomics, values, settings)

    correction = correction_of(exam, settings)
    background = correction.levels.background
    measured.facts["b-values"] = ", ".join(f"{b:g}" for b in exam.b_values) + " s/mm²"
    measured.facts["Bias correction"] = correction.note
    measured.facts["Noise floor"] = (
        f"{background:.3g}" if background else "Unknown: the exam shows no air with noise."
    )
    measured.plots = _decay_plots(exam.b_values, protocol, curves)
    return measured


def _add_radiomics(
    measured: LesionMeasurement,
    protocol: Protocol,
    radiomics: LesionRadiomics,
    values: Mapping[str, np.ndarray],
    settings: DwiSettings,
) -> None:
    coarse = []
    for name, entry in MAPS.items():
        with measured.attempt(feature.key for feature in MAP_FEATURES[name]):
            if entry.fit in protocol.unsupported:
                raise NotMeasurableError(protocol.unsupported[entry.fit])
            coverage = np.isfinite(values[name]).mean()
            if not coverage:
                raise NotMeasurableError(
                    f"{entry.title} has no value in any voxel of the lesion{_why(name)}."
                )
            if coverage < LEAST_COVERAGE:
                measured.warnings.append(
                    f"{entry.title} and its features rest on {coverage:.0%} of the lesion's voxels{_why(name)}."
                )
            width = entry.bin_width(settings)
            features = radiomics.features(values[name], width)
            measured.add(features, prefix=f"dwi.{name}.", undefined="Too few adjacent voxels have a value.")
            if (
                features["firstorder.Maximum"] // width - features["firstorder.Minimum"] // width + 1
                < LEAST_GREY_LEVELS
            ):
                coarse.append(entry.title)
    if coarse:
        measured.warnings.append(
            f"Texture is coarse where the lesion spans fewer than {LEAST_GREY_LEVELS} grey levels: {', '.join(coarse)}."
        )


def _why(name: str) -> str:
    return " (D* needs f of at least 0.01)" if name == "ivim_d_star" else " (too little signal elsewhere)"


def _add_fit_quality(
    measured: LesionMeasurement, protocol: Protocol, fits: Mapping[str, DecayFit], curves: Curves
) -> None:
    """Record each mean R², and withhold the score of a lesion whose signal the models do not explain."""
    means = {}
    for fit in FIT_TITLES:
        with measured.attempt([r_squared_key(fit)]):
            if fit in protocol.unsupported:
                raise NotMeasurableError(protocol.unsupported[fit])
            if fits[fit].model.used.sum() == 2:
                raise NotMeasurableError("A line through two b-values always fits, so R² says nothing.")
            if not (fitted := np.isfinite(fits[fit].r_squared)).any():
                raise NotMeasurableError("No voxel of the lesion could be fitted.")
            means[fit] = float(fits[fit].r_squared[fitted].mean())
            measured.add({r_squared_key(fit): means[fit]})
    poor = {
        fit: f"{FIT_TITLES[fit]} fit: the mean R² is {np.floor(mean * 100) / 100:.2f}, below {LEAST_R_SQUARED}."
        for fit, mean in means.items()
        if mean < LEAST_R_SQUARED
    }
    measured.warnings += poor.values()
    if len(means) > 1:
        # Over a wide range of b, sound tissue is not mono-exponential either: the other models decide.
        poor.pop("adc", None)
    with_signal = (curves.signal[:, 0] > 2 * curves.background) & (curves.signal[:, 0] > curves.signal[:, -1])
    if with_signal.mean() < LEAST_COVERAGE:
        measured.unscorable = (
            f"Only {with_signal.mean():.0%} of the lesion's voxels have a decaying signal above the noise. "
            "Check that the mask lies on the lesion."
        )
        measured.warnings.append(measured.unscorable)
    elif poor:
        measured.unscorable = f"{next(iter(poor.values()))} Check for motion, low signal or a misplaced mask."


def _decay_plots(b_values: np.ndarray, protocol: Protocol, curves: Curves) -> list[Plot]:
    """The lesion's mean curve, with each model fitted to it over the b-values that the model uses."""
    complete = np.isfinite(curves.signal[:, 0])
    if not complete.any():
        return []
    mean = Curves(curves.signal[complete].mean(axis=0, dtype=float), curves.background[complete].mean())
    series = [Series("Lesion mean", b_values.tolist(), mean.signal.tolist())]
    for name in [name for name in FIT_TITLES if name in protocol.models and name != "adc"] or ["adc"]:
        fit = fit_model(protocol.models[name], mean)
        if np.isfinite(fit.s0):
            last_b = min(b_values[fit.model.used].max(), float(getattr(fit, "b_limit", np.inf)))
            dense_b = b_values[0] + (last_b - b_values[0]) * np.linspace(0, 1, 60) ** 2
            series.append(
                Series(FIT_TITLES[name], dense_b.tolist(), fit.predict(dense_b).tolist(), fitted=True)
            )
    return [Plot("Signal decay", "b (s/mm²)", "Signal", series)]


def _plane_axes(grid: Grid) -> tuple[int, ...]:
    """Slice, row and column as scanners store them, however this file orders its axes."""
    in_plane = [axis for axis in range(3) if axis != grid.slice_axis]
    # Columns count along left-right if that lies in the plane, else along front-back.
    row_axis, column_axis = sorted(
        in_plane, key=lambda axis: float(np.abs(grid.axes_lps[:, axis]) @ (2, 1, 0))
    )
    return grid.slice_axis, row_axis, column_axis
