"""Everything that is measured on one lesion of a diffusion exam."""

import numpy as np

from ..case.exam import Lesion
from ..case.measurement import LesionMeasurement, Plot, PlotLine
from ..core.errors import NotMeasurableError
from ..features.catalogue import MAX_DIAMETER, VOLUME
from ..features.radiomics_set import LesionRadiomics
from ..imaging.grid import Grid
from ..imaging.mask import Mask
from .assessment import darkest_adc
from .catalogue import CLINICAL, DARKEST_ADC, FIT_TITLES, MAP_FEATURES, MAPS
from .exam import DwiExam
from .fit_quality import add_fit_quality, add_signal_to_noise, frame_out_of_line
from .maps import Fits
from .models.ivim import LEAST_FRACTION
from .preprocessing import lesion_curves
from .settings import DwiSettings

LEAST_GREY_LEVELS = 8
LEAST_COVERAGE = 0.5


def measure(exam: DwiExam, lesion: Lesion, settings: DwiSettings) -> LesionMeasurement:
    mask = lesion.mask
    fits = Fits(exam.b_values, lesion_curves(exam, mask, settings))
    radiomics = LesionRadiomics(mask, _as_scanners_store(mask))

    measured = LesionMeasurement()
    fits.add_maps(measured, mask.voxels, mask.grid.crop(mask.window), settings)
    measured.add({VOLUME.key: radiomics.shape.volume_mm3, MAX_DIAMETER.key: radiomics.shape.max_diameter_mm})
    if fault := add_fit_quality(measured, fits) or frame_out_of_line(exam, mask):
        measured.unscorable = fault
        measured.warnings.append(fault)
    with measured.attempt([DARKEST_ADC]):
        low, high = exam.b_values[fits.require(CLINICAL).used]
        measured.facts["Clinical ADC"] = f"From b = {low:g} and {high:g} s/mm²."
        if fault:
            raise NotMeasurableError(fault)
        measured.add({DARKEST_ADC: darkest_adc(fits, mask)})
    _add_radiomics(measured, fits, radiomics, settings)

    background = exam.levels.background
    measured.facts |= {
        "Bias correction": exam.bias_field.note if settings.bias_correction else "Off.",
        "Noise floor": f"{background:.3g}" if background else "Unknown: the exam shows no air with noise.",
    }
    add_signal_to_noise(measured, exam, mask)
    measured.plots = _decay_plots(fits)
    return measured


def _add_radiomics(
    measured: LesionMeasurement, fits: Fits, radiomics: LesionRadiomics, settings: DwiSettings
) -> None:
    coarse = []
    for name, entry in MAPS.items():
        with measured.attempt(feature.key for feature in MAP_FEATURES[name]):
            fits.require(entry.fit)
            coverage, width = np.isfinite(fits.values[name]).mean(), entry.bin_width(settings)
            need = f"f of at least {LEAST_FRACTION}" if name == "ivim_d_star" else "enough signal to fit"
            if not coverage:
                raise NotMeasurableError(f"{entry.title} has no value: no voxel of the lesion has {need}.")
            if coverage < LEAST_COVERAGE:
                measured.warnings.append(
                    f"{entry.title} covers only the {coverage:.0%} of voxels with {need}."
                )
            features = radiomics.features(fits.values[name], width)
            measured.add(features, prefix=f"dwi.{name}.", undefined="Too few adjacent voxels have a value.")
            lowest, highest = (features[f"firstorder.{end}"] // width for end in ("Minimum", "Maximum"))
            if highest - lowest + 1 < LEAST_GREY_LEVELS:
                coarse.append(entry.title)
    if coarse:
        measured.facts[f"Under {LEAST_GREY_LEVELS} grey levels"] = ", ".join(coarse)
    # The narrow ranges of f, α and D* often fill few bins; a warning is due when most maps do.
    if len(coarse) > sum(name in fits.values for name in MAPS) / 2:
        measured.warnings.append(
            f"Texture says little here: most maps span under {LEAST_GREY_LEVELS} grey levels."
        )


def _decay_plots(fits: Fits) -> list[Plot]:
    """One per model: the lesion's mean curve, and the model fitted to it over the b-values that it uses."""
    b_values, curves = fits.b_values, fits.curves
    complete = np.isfinite(curves.signal[:, 0])
    if not complete.any():
        return []
    mean = curves.signal[complete].mean(axis=0, dtype=float) * curves.unit
    points = PlotLine("Lesion mean", b_values.tolist(), mean.tolist())
    plots = []
    for name in [name for name in FIT_TITLES if name in fits.models and name != "adc"] or ["adc"]:
        fit = fits.models[name].fit(mean, background=curves.background[complete].mean() * curves.unit)
        if np.isfinite(fit.s0):
            last_b = min(b_values[fit.model.used].max(), float(getattr(fit, "b_limit", np.inf)))
            dense_b = b_values[0] + (last_b - b_values[0]) * np.linspace(0, 1, 60) ** 2
            line = PlotLine(
                f"{FIT_TITLES[name]} fit", dense_b.tolist(), fit.predict(dense_b).tolist(), fitted=True
            )
            plots.append(Plot(f"Signal decay: {FIT_TITLES[name]}", "b (s/mm²)", "Signal", [points, line]))
    return plots


def _as_scanners_store(mask: Mask) -> Mask:
    """With axes of slice, row and column that run toward left, back and head, whatever the file's order."""
    grid = mask.grid
    in_plane = [axis for axis in range(3) if axis != grid.slice_axis]
    # Columns count along left-right if that lies in the plane, else along front-back.
    in_plane.sort(key=lambda axis: float(np.abs(grid.axes_lps[:, axis]) @ (2, 1, 0)))
    order = [grid.slice_axis, *in_plane]
    steps = grid.index_to_lps[:3, order]
    signs = np.sign(steps[np.abs(steps).argmax(axis=0), range(3)])
    voxels = np.flip(mask.voxels.transpose(order), tuple(np.flatnonzero(signs < 0).tolist()))
    index_to_lps = np.eye(4)
    index_to_lps[:3, :3] = steps * signs
    return Mask.from_voxels(voxels, Grid(voxels.shape, index_to_lps))
