"""Whitney's kinetic features, from the characteristic curve and from the variance of enhancement."""

import numpy as np

from ...case.measurement import Measurement, Plot
from ...imaging.clustering import fuzzy_c_means
from ..dynamics import LesionDynamics
from ..timeline import TIME_LABEL

CURVES_PER_CLUSTER = 80
MOST_CLUSTERS = 100
MOST_CURVES_FITTED = 16_000
LEAST_BASELINE_SHARE = 0.6667
"""Of the lesion's median S₀. Darker voxels are part fat, and so small a divisor would always win."""


def add_whitney_kinetics(result: Measurement, lesion: LesionDynamics) -> None:
    """Record the `dce.curve.` and `dce.variance.` features, and the plot of the characteristic curve."""
    timeline = lesion.timeline
    timeline.require_post(2)
    enhancement = lesion.enhancement[:, timeline.first_post :]
    curve, count = characteristic_curve(enhancement, lesion.block.baseline[lesion.usable])
    values = curve_features(curve, timeline.post_times_s)
    values["most_enhancing_volume_mm3"] = count * lesion.mask.grid.voxel_volume_mm3
    result.add(values, prefix="dce.curve.", undefined="It divides by an enhancement that is not above 0.")
    result.add(variance_features(enhancement, timeline.post_times_s), prefix="dce.variance.")
    line = timeline.line("Characteristic curve", 100 * curve)
    result.plots.append(Plot("Characteristic curve", TIME_LABEL, "Enhancement (%)", [line]))


def characteristic_curve(enhancement: np.ndarray, baseline: np.ndarray) -> tuple[np.ndarray, int]:
    """Centre and size of the cluster that starts highest, of curves of shape (voxel, post-contrast frame)."""
    enhancement = enhancement[baseline >= LEAST_BASELINE_SHARE * np.median(baseline)]
    count = len(enhancement)
    n_clusters = min(max(2, count // CURVES_PER_CLUSTER), MOST_CLUSTERS, count)
    # An order that depends on the curves alone makes the result the same however the image is stored.
    weights = 1 + np.sqrt(np.arange(2, enhancement.shape[1] + 2)) / 1000
    order = np.argsort(enhancement @ weights)
    fitted = min(count, MOST_CURVES_FITTED)
    evenly_ranked = order[((np.arange(fitted) + 0.5) * count / fitted).astype(int)]
    centres = fuzzy_c_means(enhancement[evenly_ranked], n_clusters)
    curve, members = centres[centres[:, 0].argmax()], enhancement
    for other in centres:
        members = members[(members - (curve + other) / 2) @ (curve - other) >= 0]
    return curve, len(members)


def curve_features(enhancement: np.ndarray, times_s: np.ndarray) -> dict[str, float]:
    """Of one curve of two or more post-contrast frames. Ratios to an enhancement of 0 or less are NaN."""
    peak, peak_time_s, rise, fall = _peak(enhancement, times_s)
    first, last = float(enhancement[0]), float(enhancement[-1])
    from_injection_s = np.r_[0, times_s]
    rates = np.diff(np.r_[0, enhancement]) / np.diff(from_injection_s)
    variation = float(np.sum(np.abs(np.diff(rates)) / ((from_injection_s[2:] - from_injection_s[:-2]) / 2)))
    return {
        "max_enhancement": peak,
        "time_to_peak_s": peak_time_s,
        "uptake_rate": rise,
        "washout_rate": fall,
        "shape_index": _ratio(last - first, first),
        "first_enhancement": first,
        "ser": _ratio(first, last),
        "total_rate_variation": variation,
        "normalised_rate_variation": _ratio(variation, peak),
    }


def variance_features(enhancement: np.ndarray, times_s: np.ndarray) -> dict[str, float]:
    """Of the variance over the voxels of curves of shape (voxel, post-contrast frame)."""
    names = ("maximum", "time_to_peak_s", "increasing_rate", "decreasing_rate")
    return dict(zip(names, _peak(enhancement.var(axis=0), times_s), strict=True))


def _peak(values: np.ndarray, times_s: np.ndarray) -> tuple[float, float, float, float]:
    """The earliest maximum, its time, and the mean slopes up to it and down from it."""
    at = int(values.argmax())
    peak, peak_time_s = float(values[at]), float(times_s[at])
    fall = float((peak - values[-1]) / (times_s[-1] - peak_time_s)) if at < len(values) - 1 else 0.0
    return peak, peak_time_s, peak / peak_time_s, fall


def _ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator > 0 else float("nan")
