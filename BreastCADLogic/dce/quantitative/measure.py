"""Quantitative Tofts parameters of one lesion, as features, maps and a plot."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import ndimage

from ...case.measurement import Measurement, Plot, PlotLine
from ...core.errors import NotMeasurableError
from ...fitting.maps import MapStyle, parameter_maps, status_map
from ...fitting.voxels import Status
from ...imaging.mask import Mask
from ..dynamics import LesionDynamics
from ..exam import DceExam
from ..settings import DceSettings
from ..timeline import TIME_LABEL, Timeline
from .input_function import InputFunction
from .model import QuantitativeToftsFit, QuantitativeToftsModel
from .sources import concentration_mm, input_function_of, lacking_sequence, lesion_t1_ms

PREFIX, MAP_PREFIX = "dce.quantitative.", "quantitative_"
LEAST_USABLE_SHARE, QUIET_USABLE_SHARE = 0.5, 0.9
FIRST_PASS_S, LONGEST_FIRST_PASS_STEP_S = 60.0, 18.0
"""vp rests on the first pass of the bolus, which frames further apart miss."""
RESOLVABLE_DECAYS = 3.1
"""Past this product of kep and the first frame's time, over 95% of the uptake precedes that frame."""
T1_DOUBT = {"assumed": 1.3, "given": 1.1}
"""The factor within which the true T1 lies 19 times in 20."""
ARRIVAL_DOUBT_S = 20.0
"""Likewise for the bolus's arrival, where no delay is fitted: the injection time and the circulation."""
REFITS = 400
FEW_FRAMES, MAP_BLUR_MM = 8, 0.6
"""With fewer post-contrast frames, one voxel's curve gives a map of little but noise."""
PLOTTED_POINTS = 241
TOO_HIGH = "higher than any concentration could make it. Check T1, the flip angle and TR."

STYLES = {
    "ktrans_per_min": MapStyle("Ktrans", "1/min", headline=True),
    "kep_per_min": MapStyle("kep", "1/min"),
    "ve": MapStyle("ve", "", palette="viridis", headline=True),
    "vp": MapStyle("vp", "", palette="viridis"),
    "delay_s": MapStyle("Bolus delay", "s", (-40.0, 40.0), "viridis"),
    "r_squared": MapStyle("Quantitative Tofts R²", "", (0.0, 1.0), "viridis"),
    "t1_ms": MapStyle("Pre-contrast T1", "ms", (0.0, 3000.0), "viridis"),
}
WITH_INTERVALS = ("ktrans_per_min", "ve")


def add_quantitative(
    result: Measurement, lesion: LesionDynamics, exam: DceExam, settings: DceSettings
) -> None:
    """Record the fit to the lesion's mean signal and the maps of its voxels, or why there are none."""
    wanted = [start + name for start in (PREFIX, f"maps.{MAP_PREFIX}") for name in WITH_INTERVALS]
    if lacking := lacking_sequence(exam, settings):
        # No feature is recorded, so that the tables of such exams have no empty columns.
        result.omitted |= dict.fromkeys(wanted[: len(WITH_INTERVALS)], lacking)
        return
    with result.attempt(wanted):
        mask, tissue = lesion.mask, lesion.usable[lesion.inside]
        t1_ms, t1_source = lesion_t1_ms(mask, exam, settings)
        tissue &= np.isfinite(t1_ms)
        to_mm = partial(concentration_mm, exam=exam, settings=settings)
        signal = np.column_stack([frame.voxels[lesion.inside] for frame in lesion.block.frames]).astype(float)
        concentration = to_mm(signal, np.where(tissue, t1_ms, np.nan))
        input_function, input_words = input_function_of(exam, settings)
        if (share := np.isfinite(concentration).all(axis=1).mean()) < QUIET_USABLE_SHARE:
            problem = (
                f"{1 - share:.0%} of the lesion has no concentration: T1 or the baseline is missing there, "
                f"or the signal is {TOO_HIGH}"
            )
            if share < LEAST_USABLE_SHARE:
                raise NotMeasurableError(problem)
            result.warnings.append(problem)

        # Signal is averaged first: one voxel near saturation or at a clip can have any concentration.
        mean_signal, median_t1_ms = signal[tissue].mean(axis=0), float(np.median(t1_ms[tissue]))
        curve = to_mm(mean_signal, median_t1_ms)
        for model in _models(exam.times_s, input_function, settings):
            if (fit := model.fit(curve)).status != Status.UNDETERMINED:
                break
        if fit.status == Status.NOT_FINITE:
            raise NotMeasurableError(f"The lesion's mean signal is {TOO_HIGH}")
        kind = "Extended" if model.extended else "Standard"
        result.facts |= {
            "Tofts model": f"{kind}, {'with a fitted' if model.max_delay_s else 'without'} delay",
            "Pre-contrast T1": f"{median_t1_ms:.0f} ms, {t1_source}",
            "Input function": input_words,
            "Relaxivity": f"{settings.relaxivity_per_mm_s:g} /(mM·s)",
        }
        values = {name: float(value) for name, value in _values(fit, median_t1_ms).items()}
        result.add(values, prefix=PREFIX, undefined=_why_unknown(fit))
        if fit.status != Status.NO_SIGNAL:
            doubt = T1_DOUBT[settings.t1_source]
            ends = _intervals(fit, curve, lambda power: to_mm(mean_signal, median_t1_ms * doubt**power))
            result.add(ends, prefix=PREFIX, undefined="The frames set no upper limit.")
        if fit.status == Status.NOT_CONVERGED or 0 < model.max_delay_s <= abs(fit.delay_s) + 0.01:
            result.warnings.append(
                f"The Tofts fit ended at the largest delay or did not converge (delay {fit.delay_s:.0f} s). "
                "Check the injection time and the input function."
            )
        result.plots.append(_plot(fit, curve))

        if len(exam.times_s[exam.times_s > 0]) < FEW_FRAMES:
            concentration = _smoothed(concentration, mask)
        voxel_fit, grid = model.fit(concentration), mask.grid.crop(mask.window)
        maps = _values(voxel_fit, t1_ms)
        if settings.t1_source == "assumed":
            del maps["t1_ms"]
        result.maps += parameter_maps(STYLES, maps, mask.voxels, grid, MAP_PREFIX)
        title = "Quantitative fit status"
        result.maps.append(status_map(f"{MAP_PREFIX}status", title, voxel_fit.status, mask.voxels, grid))


def _models(
    times_s: np.ndarray, input_function: InputFunction, settings: DceSettings
) -> Iterator[QuantitativeToftsModel]:
    """The model that the settings name, or else those that the frames could support, the richest first."""
    build = partial(QuantitativeToftsModel, times_s, input_function, max_delay_s=settings.max_delay_s)
    if settings.quantitative_model != "auto":
        yield build(extended=settings.quantitative_model == "extended")
        return
    post_s = times_s[times_s > 0]
    steps_s = np.diff(post_s, prepend=0)[: np.searchsorted(post_s, FIRST_PASS_S) + 1]
    if len(post_s) >= 8 and steps_s.max() <= LONGEST_FIRST_PASS_STEP_S:
        yield build(extended=True)
    # Exchange faster than the frames resolve gives the same curves as slower exchange, so it is left out.
    standard = partial(build, extended=False, kep_max=RESOLVABLE_DECAYS * 60 / np.clip(post_s[0], 45, 600))
    if len(post_s) >= 6 and post_s[1] <= FIRST_PASS_S + 10:  # Two frames catch the rise.
        yield standard()
    yield standard(max_delay_s=0)


def _smoothed(curves: np.ndarray, mask: Mask) -> np.ndarray:
    """Curves of shape (voxel, frame), blurred within each slice over the mask's voxels that have one."""
    known = np.isfinite(curves).all(axis=1)
    volumes = np.zeros((*mask.voxels.shape, curves.shape[1] + 1), np.float32)
    volumes[mask.voxels] = np.column_stack([np.where(known[:, np.newaxis], curves, 0), known])
    sigmas = MAP_BLUR_MM / mask.grid.spacing_mm * (np.arange(3) != mask.grid.slice_axis)
    sums = ndimage.gaussian_filter(volumes, (*sigmas, 0), mode="constant")[mask.voxels]
    return sums[:, :-1] / np.where(known, sums[:, -1], np.nan)[:, np.newaxis]


def _values(fit: QuantitativeToftsFit, t1_ms: np.ndarray | float) -> dict[str, np.ndarray]:
    """By name, with NaN for whatever the curve does not determine, so that no bound passes for a value."""
    flat, no_rate = fit.status == Status.NO_SIGNAL, fit.status == Status.UNDETERMINED
    unknown = {
        "ktrans_per_min": flat | no_rate,
        "kep_per_min": flat | no_rate | (fit.ve >= 1),
        # Without a plasma term, fast exchange leaves the height of the curve to ve alone.
        "ve": flat | (no_rate & fit.model.extended) | (fit.ve >= 1),
    }
    unknown |= {"vp": flat | no_rate} if fit.model.extended else {}
    unknown |= {"delay_s": flat | no_rate} if fit.model.max_delay_s else {}
    values = {name: np.where(lacking, np.nan, getattr(fit, name)) for name, lacking in unknown.items()}
    return values | {"r_squared": fit.r_squared, "t1_ms": np.asarray(t1_ms)}


def _why_unknown(fit: QuantitativeToftsFit) -> str:
    if fit.status == Status.NO_SIGNAL:
        return "The lesion shows no uptake of contrast that the Tofts model could describe."
    if fit.status == Status.UNDETERMINED:
        return "The frames do not determine the rate of exchange: very different rates fit them as well."
    return "The curve is still rising at the last frame, or is too high for this T1, so ve is not determined."


def _intervals(
    fit: QuantitativeToftsFit, curve: np.ndarray, with_t1: Callable[[np.ndarray], np.ndarray]
) -> dict[str, float]:
    """The middle 95% of refits, each with its own T1, arrival and noise.

    `with_t1` gives the curves for powers of the doubt in T1.
    """
    model, random = fit.model, np.random.default_rng(0)
    after, fitted = model.times_s > 0, fit.predict()
    curves = with_t1(random.normal(0, 1 / 1.96, REFITS))
    if not model.max_delay_s:
        delays_s = random.normal(0, ARRIVAL_DOUBT_S / 1.96, REFITS)
        curves += (model.concentration(fit.kep_per_min, fit.ve, fit.vp, delays_s) - fitted) * after
    noise = np.sqrt(np.sum((curve - fitted)[after] ** 2) / (after.sum() - model.n_parameters))
    curves += noise * random.standard_normal(curves.shape) * after
    refits = model.fit(curves[np.isfinite(curves).all(axis=1)])
    ktrans_low, ktrans_high = np.percentile(refits.ktrans_per_min, [2.5, 97.5])
    ve_low, ve_high = np.percentile(refits.ve, [2.5, 97.5])
    is_open = np.mean(refits.kep_per_min >= 0.999 * model.kep_max) > 0.025
    return {
        "ktrans_per_min_low": ktrans_low,
        "ktrans_per_min_high": np.nan if is_open else ktrans_high,
        "ve_low": ve_low,
        "ve_high": ve_high,
    }


def _plot(fit: QuantitativeToftsFit, curve: np.ndarray) -> Plot:
    times_s = fit.model.times_s
    plotted_s = np.linspace(0, times_s.max(), PLOTTED_POINTS)
    lines = [
        Timeline(times_s).line("Lesion mean", curve),
        PlotLine("Quantitative Tofts fit", plotted_s.tolist(), fit.predict(plotted_s).tolist(), fitted=True),
    ]
    return Plot("Concentration", TIME_LABEL, "Concentration (mM)", lines)
