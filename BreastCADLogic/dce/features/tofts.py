"""Newell's kinetics: the percent-enhancement Tofts fits to the hot spot, the whole lesion and each voxel."""

from functools import lru_cache

import numpy as np

from ...case.measurement import Measurement, Plot, PlotLine
from ...core.errors import NotMeasurableError
from ...core.feature import keys_of
from ...fitting.maps import MapStyle, parameter_maps, status_map
from ...fitting.voxels import Status
from ...imaging.blocks import block_about, block_size, block_sums
from ...imaging.grid import Grid
from ...imaging.mask import indices_of
from ..catalogue import TOFTS, TOFTS_REGIONS
from ..dynamics import LesionDynamics
from ..settings import DceSettings
from ..timeline import SUBTRACTION_S, TIME_LABEL
from ..tofts import ToftsModel

PLOTTED_POINTS = 121
SPOILT_SHARE = 0.015
"""Of the hot spot's rise. A larger error in one frame can move kep by a tenth."""
MAP_STYLES = {
    "ktrans": MapStyle("Ktrans of percent enhancement", "%/min"),
    "kep": MapStyle("kep of percent enhancement", "1/min"),
    "ktrans_capped": MapStyle("Ktrans of percent enhancement, kep capped", "%/min"),
    "tofts_r_squared": MapStyle("Tofts R²", "", (0.0, 1.0), "viridis"),
}
STATUS_MAP = "tofts_status"
UNDETERMINED = (
    "The frames do not determine the kep of the {}: it is at least {:.2f} /min, and any faster rate fits as "
    "well, as when the curve peaks before the first post-contrast frame. Models use the capped values."
)


def add_tofts(result: Measurement, lesion: LesionDynamics, settings: DceSettings) -> None:
    """Record the fits to the hot spot and the whole lesion, with their plot, and the maps."""
    timeline, hot_spot, lines = lesion.timeline, _hot_spot(result, lesion), []
    for region, voxels, kept in (
        ("hotspot", hot_spot, _frames_to_fit(result, lesion, hot_spot)),
        ("lesion", lesion.usable, slice(None)),
    ):
        curve = lesion.mean_curve_percent(voxels)
        lines.append(timeline.line(TOFTS_REGIONS[region][1].capitalize(), curve))
        if fitted := add_tofts_features(result, region, timeline.times_s[kept], curve[kept], settings):
            lines.append(fitted)
    result.plots.append(Plot("Enhancement", TIME_LABEL, "Enhancement (%)", lines))
    percent = 100 * lesion.enhancement
    add_tofts_maps(result, timeline.times_s, percent, lesion.usable, lesion.block.grid, settings)


def add_tofts_features(
    result: Measurement, region: str, times_s: np.ndarray, percent: np.ndarray, settings: DceSettings
) -> PlotLine | None:
    """Record the fit to one curve of `region`, "hotspot" or "lesion". Returns the fitted curve, if any."""
    keys, (adjective, noun) = keys_of(TOFTS[region]), TOFTS_REGIONS[region]
    ktrans_key, kep_key, limit_key, _, capped_kep_key, _ = keys
    with result.attempt(keys):
        model, capped_model = _models(tuple(times_s), settings.plasma_curve, settings.kep_cap_per_min)
        fit, capped = model.fit(percent), capped_model.fit(percent)
        if fit.status == Status.NOT_FINITE:
            raise NotMeasurableError(f"The {noun} has no enhancement value in some frames.")
        lower_limit = float(model.kep_lower_limit(percent))
        values = np.array([fit.ktrans, fit.kep, lower_limit, capped.ktrans, capped.kep, fit.r_squared])
        constant = f"The signal of the {noun} does not change."
        result.add(dict(zip(keys, values, strict=True)), undefined=constant)
        if fit.status == Status.NO_SIGNAL:
            reason = f"The {noun} shows no uptake of contrast, so it has no washout rate."
            result.omit([kep_key, limit_key, capped_kep_key], reason)
            return None
        if fit.status == Status.UNDETERMINED:
            result.omit([ktrans_key, kep_key], UNDETERMINED.format(noun, lower_limit))
            result.facts[f"{adjective} kep"] = f"at least {lower_limit:.2f} /min"
        elif fit.status == Status.AT_BOUND:
            result.facts[f"{adjective} kep"] = "at its lower bound, 0: the curve keeps rising"
        # Where any fast kep fits, the rise before the first frame is unknown and is not drawn.
        first_s = min(times_s[times_s > 0]) if fit.status == Status.UNDETERMINED else 0
        plotted_s = np.linspace(first_s, max(times_s), PLOTTED_POINTS)
        return PlotLine(f"{adjective} Tofts fit", plotted_s.tolist(), fit.predict(plotted_s).tolist(), True)
    return None


def add_tofts_maps(
    result: Measurement,
    times_s: np.ndarray,
    percent: np.ndarray,
    inside: np.ndarray,
    grid: Grid,
    settings: DceSettings,
) -> None:
    """Add the maps of curves of shape (voxels, frames), which belong to the True voxels of `inside`."""
    with result.attempt(f"maps.{name}" for name in (*MAP_STYLES, STATUS_MAP)):
        model, capped_model = _models(tuple(times_s), settings.plasma_curve, settings.kep_cap_per_min)
        fit = model.fit(percent)
        ktrans, kep, ktrans_capped = fit.ktrans, fit.kep, fit.ktrans.copy()
        past_cap = kep > settings.kep_cap_per_min
        ktrans_capped[past_cap] = capped_model.fit(percent[past_cap]).ktrans

        # Where any fast kep fits, the least-squares values are arbitrary. The status map shows these voxels.
        undetermined, no_uptake = fit.status == Status.UNDETERMINED, fit.status == Status.NO_SIGNAL
        ktrans[no_uptake] = ktrans_capped[no_uptake]
        ktrans[undetermined], kep[undetermined | no_uptake] = np.nan, np.nan

        values = dict(zip(MAP_STYLES, (ktrans, kep, ktrans_capped, fit.r_squared), strict=True))
        result.maps += parameter_maps(MAP_STYLES, values, inside, grid)
        result.maps.append(status_map(STATUS_MAP, "Tofts fit status", fit.status, inside, grid))


@lru_cache(maxsize=4)
def _models(times_s: tuple[float, ...], plasma_curve: str, kep_cap: float) -> tuple[ToftsModel, ToftsModel]:
    return ToftsModel(times_s, plasma_curve), ToftsModel(times_s, plasma_curve, kep_max=kep_cap)


def _hot_spot(result: Measurement, lesion: LesionDynamics) -> np.ndarray:
    """The voxels of the brightest of the fullest in-plane blocks. Its place is recorded."""
    region, grid, size = lesion.usable, lesion.block.grid, block_size(3, 1, lesion.slice_axis)
    counts = block_sums(region, region, size)
    brightness = block_sums(lesion.block.subtraction(lesion.timeline.nearest(SUBTRACTION_S)), region, size)
    brightness[counts < counts.max()] = -np.inf
    # Whole-number signals tie. The most central block wins, so the order of storage does not matter.
    tied = np.flatnonzero(np.isclose(brightness, brightness.max(), rtol=1e-6, atol=0))
    voxels = indices_of(region)
    off_centre_mm = np.linalg.norm((voxels[tied] - voxels.mean(axis=0)) * grid.spacing_mm, axis=1)
    hot_spot = block_about(int(tied[off_centre_mm.argmin()]), region, size)
    left, back, up = grid.to_lps(indices_of(hot_spot).mean(axis=0))
    result.facts["Hot spot"] = f"L {left:.1f}, P {back:.1f}, S {up:.1f} mm"
    if (count := np.count_nonzero(hot_spot)) < 9:
        result.warnings.append(f"No 3 x 3 block fits in the lesion; its hot spot has {count} of 9 voxels.")
    return hot_spot


def _frames_to_fit(result: Measurement, lesion: LesionDynamics, hot_spot: np.ndarray) -> np.ndarray:
    """True for each frame but those that resampling has spoilt at the hot spot, if they can be spared."""
    timeline, kept = lesion.timeline, np.ones(len(lesion.block.frames), bool)
    allowed = SPOILT_SHARE * np.ptp(lesion.mean_signal(hot_spot))
    spoilt = [frame for frame, error in lesion.resampling_errors.items() if error[hot_spot].mean() > allowed]
    kept[spoilt] = False
    if not kept[: timeline.first_post].any() or kept[timeline.first_post :].sum() < 3 * len(spoilt):
        result.warnings.append(
            "Correcting motion blurs fine detail at the hot spot, which may distort its curve."
        )
        kept[:] = True
    elif spoilt:
        result.facts["Left out of the hot-spot fit, for motion"] = ", ".join(map(timeline.name, spoilt))
    return kept
