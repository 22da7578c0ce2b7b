"""The percent-enhancement Tofts fit as features, a plotted curve and maps."""

from functools import lru_cache

import numpy as np

from ...case.measurement import Measurement, Plot, PlotLine
from ...core.feature import Feature
from ...fitting.maps import MapStyle, parameter_maps, status_map
from ...fitting.voxels import Status
from ...imaging.grid import Grid
from ..dynamics import LesionDynamics
from ..timeline import TIME_LABEL
from .hot_spot import find_hot_spot, frames_to_fit
from .model import ToftsModel
from .settings import ToftsSettings

REGIONS = {"hotspot": ("Hot-spot", "hot spot"), "lesion": ("Whole-lesion", "whole lesion")}
PLOTTED_POINTS = 121
MAP_STYLES = {
    "ktrans": MapStyle("Ktrans of percent enhancement", "%/min"),
    "kep": MapStyle("kep of percent enhancement", "1/min"),
    "ktrans_capped": MapStyle("Ktrans of percent enhancement, kep capped", "%/min"),
    "tofts_r_squared": MapStyle("Tofts R²", "", (0.0, 1.0), "viridis"),
}
STATUS_MAP = "tofts_status"

_DEFINITIONS = {
    "ktrans": (
        "Ktrans of percent enhancement",
        "%/min",
        "Initial slope of the Tofts fit to the percent enhancement of the {}.",
    ),
    "kep": (
        "kep of percent enhancement",
        "1/min",
        "Washout rate of the Tofts fit to the percent enhancement of the {}.",
    ),
    "kep_lower_limit": (
        "kep, lower limit",
        "1/min",
        "Lower end of the 95% profile interval of the {}'s kep. Given even where kep is not determined.",
    ),
    "ktrans_capped": ("Ktrans, capped", "%/min", "Ktrans of the {}, fitted with kep at most the kep cap."),
    "kep_capped": ("kep, capped", "1/min", "kep of the {}, fitted with the kep cap as its upper bound."),
    "r_squared": ("Tofts R²", "", "1 − SSres/SStot of the Tofts fit to the {}, over all frames."),
}

FEATURES = [
    Feature(
        f"dce.{region}.{name}",
        f"{adjective} {title}",
        unit,
        definition.format(noun),
        "kinetics",
        systems=("newell",) if name.endswith("_capped") else (),
        own_definition=True,
        trainable=name.endswith("_capped"),
    )
    for region, (adjective, noun) in REGIONS.items()
    for name, (title, unit, definition) in _DEFINITIONS.items()
]


def tofts_keys(region: str) -> list[str]:
    return [f"dce.{region}.{name}" for name in _DEFINITIONS]


def add_tofts(result: Measurement, lesion: LesionDynamics, settings: ToftsSettings) -> None:
    """Record the fits to the hot spot and the whole lesion, with their plot, and the maps."""
    timeline, hot_spot, lines = lesion.timeline, find_hot_spot(result, lesion), []
    for region, voxels, kept in (
        ("hotspot", hot_spot, frames_to_fit(result, lesion, hot_spot)),
        ("lesion", lesion.usable, slice(None)),
    ):
        curve = lesion.mean_curve_percent(voxels)
        lines.append(timeline.line(REGIONS[region][1].capitalize(), curve))
        lines += filter(
            None, [add_tofts_features(result, region, timeline.times_s[kept], curve[kept], settings)]
        )
    result.plots.append(Plot("Enhancement", TIME_LABEL, "Enhancement (%)", lines))
    add_tofts_maps(
        result, timeline.times_s, 100 * lesion.enhancement, lesion.usable, lesion.block.grid, settings
    )


def add_tofts_features(
    measurement: Measurement,
    region: str,
    times_s: np.ndarray,
    percent_enhancement: np.ndarray,
    settings: ToftsSettings,
) -> PlotLine | None:
    """Record the fit to one curve of `region`, "hotspot" or "lesion". Returns the fitted curve, if any."""
    prefix, (adjective, noun) = f"dce.{region}.", REGIONS[region]
    with measurement.attempt(tofts_keys(region)):
        model, capped_model = _models(tuple(times_s), settings.plasma_curve, settings.kep_cap_per_min)
        fit, capped = model.fit(percent_enhancement), capped_model.fit(percent_enhancement)
        if fit.status == Status.NOT_FINITE:
            measurement.omit(tofts_keys(region), f"The {noun} has no enhancement value in some frames.")
            return None
        lower_limit = float(model.kep_lower_limit(percent_enhancement))
        values = (fit.ktrans, fit.kep, lower_limit, capped.ktrans, capped.kep, fit.r_squared)
        measurement.add(
            dict(zip(_DEFINITIONS, np.array(values).tolist(), strict=True)),
            prefix=prefix,
            undefined=f"The signal of the {noun} does not change.",
        )
        if fit.status == Status.NO_SIGNAL:
            rates = [prefix + name for name in ("kep", "kep_lower_limit", "kep_capped")]
            measurement.omit(rates, f"The {noun} shows no uptake of contrast, so it has no washout rate.")
            return None
        if fit.status == Status.UNDETERMINED:
            measurement.omit([prefix + "ktrans", prefix + "kep"], _why_undetermined(noun, lower_limit))
            measurement.facts[f"{adjective} kep"] = f"at least {lower_limit:.2f} /min"
        elif fit.status == Status.AT_BOUND:
            measurement.facts[f"{adjective} kep"] = "at its lower bound, 0: the curve keeps rising"
        # Where any fast kep fits, the rise before the first frame is unknown and is not drawn.
        first_s = min(times_s[times_s > 0]) if fit.status == Status.UNDETERMINED else 0
        plotted_s = np.linspace(first_s, max(times_s), PLOTTED_POINTS)
        return PlotLine(f"{adjective} Tofts fit", plotted_s.tolist(), fit.predict(plotted_s).tolist(), True)
    return None


def add_tofts_maps(
    measurement: Measurement,
    times_s: np.ndarray,
    percent_enhancement: np.ndarray,
    inside: np.ndarray,
    grid: Grid,
    settings: ToftsSettings,
) -> None:
    """Add the maps of curves of shape (voxels, frames), which belong to the True voxels of `inside`."""
    with measurement.attempt(f"maps.{name}" for name in (*MAP_STYLES, STATUS_MAP)):
        model, capped_model = _models(tuple(times_s), settings.plasma_curve, settings.kep_cap_per_min)
        fit = model.fit(percent_enhancement)
        ktrans, kep, ktrans_capped = fit.ktrans, fit.kep, fit.ktrans.copy()
        past_cap = kep > settings.kep_cap_per_min
        ktrans_capped[past_cap] = capped_model.fit(percent_enhancement[past_cap]).ktrans

        # Where any fast kep fits, the least-squares values are arbitrary. The status map shows these voxels.
        undetermined, no_uptake = fit.status == Status.UNDETERMINED, fit.status == Status.NO_SIGNAL
        ktrans[no_uptake] = ktrans_capped[no_uptake]
        ktrans[undetermined], kep[undetermined | no_uptake] = np.nan, np.nan

        values = dict(zip(MAP_STYLES, (ktrans, kep, ktrans_capped, fit.r_squared), strict=True))
        measurement.maps += parameter_maps(MAP_STYLES, values, inside, grid)
        measurement.maps.append(status_map(STATUS_MAP, "Tofts fit status", fit.status, inside, grid))


@lru_cache(maxsize=4)
def _models(times_s: tuple[float, ...], plasma_curve: str, kep_cap: float) -> tuple[ToftsModel, ToftsModel]:
    return ToftsModel(times_s, plasma_curve), ToftsModel(times_s, plasma_curve, kep_max=kep_cap)


def _why_undetermined(noun: str, lower_limit: float) -> str:
    return (
        f"The frames do not determine the kep of the {noun}: it is at least {lower_limit:.2f} /min, and any "
        "faster rate fits as well, as when the curve peaks before the first post-contrast frame. "
        "Models use the capped values."
    )
