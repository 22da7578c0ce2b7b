"""The figures of the validation report, as SVG."""

from collections.abc import Iterator, Sequence
from textwrap import wrap

import numpy as np
import pandas as pd
from markupsafe import Markup

from ...report import plots
from ...report.plots import BENIGN_COLOUR, GUIDE_COLOUR, MALIGNANT_COLOUR, SERIES_COLOURS, Chart, element, svg
from ..dataset import Dataset
from ..statistics.binormal import Binormal
from ..validation.metrics import ROC_RATES, Metrics

MOST_BARS = 15
MOST_CURVES = 6
MOST_DISTRIBUTIONS = 9
MOST_SELECTING_ARMS = 3
MOST_SELECTION_COLUMNS = 60
MODEL_COLOUR = SERIES_COLOURS[2]
STRATEGIES = {
    "model": "Model",
    "readers": "Readers, from category 4",
    "model_and_readers": "Model and readers",
    "biopsy_all": "Biopsy all",
}
_COLOURS = {
    "readers": SERIES_COLOURS[1],
    "model_and_readers": SERIES_COLOURS[3],
    "size": SERIES_COLOURS[5],
    "biopsy_all": GUIDE_COLOUR,
}
_SPARE_COLOURS = (SERIES_COLOURS[0], SERIES_COLOURS[4], "#d46aa0", "#3aa6b9", "#7a4b22")
_BOX = {"rx": 3, "fill": "#f3f6f9", "stroke": "#555"}
_LONGEST_NAME = 40


def performance_figures(metrics: Metrics) -> Iterator[tuple[str, Markup]]:
    """By name, for the cross-validation, the test set or an evaluation."""
    yield "roc", _roc(metrics)
    yield "calibration", _calibration(metrics)
    yield "decision_curve", _decisions(metrics["decision_curve"])
    if groups := [row for row in metrics["subgroups"] if row["auc_ci"]]:
        yield "subgroups", _subgroups(metrics, groups)


def study_figures(validation: Metrics, data: Dataset) -> Iterator[tuple[str, Markup]]:
    """The flow of cases, and a training's features."""
    yield "flow", _flow(validation["flow"])
    if "feature_statistics" not in validation:
        return
    for number, arm in enumerate(validation["arms"][:MOST_SELECTING_ARMS], 1):
        if "selections" in arm:
            yield f"selections_{number}", _selections(arm["selection_counts"], arm["selections"])
    if importances := validation["arms"][0].get("importances"):
        yield "importances", _importances(dict(list(importances.items())[:MOST_BARS]))
    if len(validation["correlations"]["features"]) > 1:
        yield "correlations", _correlations(**validation["correlations"])
    used = set(validation["model_features"])
    strongest = sorted(validation["feature_statistics"], key=lambda row: -abs(row["auc"] - 0.5))
    if keys := [row["feature"] for row in strongest if row["feature"] in used][:MOST_DISTRIBUTIONS]:
        charts = (
            _distribution(data.lesion_features[key], data.lesion_labels, key == keys[-1]) for key in keys
        )
        yield "distributions", svg(*charts)


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else "…" + name[1 - _LONGEST_NAME :]


def _unit_square(x_label: str, y_label: str) -> Chart:
    chart = Chart((0, 1), (0, 1), x_label, y_label, width=260, height=260)
    chart.line([0, 1], [0, 1], GUIDE_COLOUR, dashed=True)
    return chart


def _rows(labels: Sequence[str], x_range: tuple[float, float], x_label: str, width: float = 420) -> Chart:
    """A chart with one row for each label: the first at y = 0, and the next at −1."""
    rows = {-float(row): label for row, label in enumerate(labels)}
    y_range = (0.5 - len(labels), 0.5)
    return Chart(x_range, y_range, x_label, width=width, height=20 * len(labels), y_ticks=rows)


def _roc(metrics: Metrics) -> Markup:
    """The model, the readers and size, then the other arms that it is compared with."""
    chart, (model, *others) = _unit_square("1 − specificity", "Sensitivity"), metrics["arms"]
    chart.band(ROC_RATES, metrics["roc"]["low"], metrics["roc"]["high"], MODEL_COLOUR)
    rivals = {pair["second"] for pair in metrics["comparisons"] if pair["first"] == model["name"]}
    curves = [
        (model, MODEL_COLOUR),
        *((arm, _COLOURS[arm["name"]]) for arm in others if arm["name"] in _COLOURS),
    ]
    curves += zip(
        (arm for arm in others if arm["name"] in rivals - set(_COLOURS)), _SPARE_COLOURS, strict=False
    )
    for arm, colour in curves[:MOST_CURVES]:
        label = f"{_short(arm['title'])}, AUC {arm['auc']:.3f}"
        chart.line([0, *ROC_RATES], [0, *arm["sensitivities"]], colour, label)
    if fit := model["binormal"]:
        rates = np.linspace(0, 1, 100) ** 3
        heights = Binormal(fit["a"], fit["b"]).sensitivity(rates)
        chart.line(rates, heights, MODEL_COLOUR, f"Binormal fit, Az {fit['az']:.3f}", dashed=True)
    return svg(chart)


def _calibration(metrics: Metrics) -> Markup:
    chart, curves = _unit_square("Predicted probability", "Share found malignant"), {"": metrics}
    if refitted := metrics.get("recalibration"):
        curves = {"As the model gives them": metrics, "Recalibrated, out of fold": refitted}
    for (label, each), colour in zip(curves.items(), (MODEL_COLOUR, *_SPARE_COLOURS), strict=False):
        bins = pd.DataFrame(each["calibration"]["bins"])
        for predicted, (low, high) in zip(bins["predicted"], bins["observed_ci"], strict=True):
            chart.band([predicted - 0.002, predicted + 0.002], low, high, colour, 0.5)
        chart.line(bins["predicted"], bins["observed"], colour, label)
        chart.points(bins["predicted"], bins["observed"], colour)
    return svg(chart)


def _decisions(curve: Metrics) -> Markup:
    across, top = (0, curve["thresholds"][-1]), max(1.08 * max(map(max, curve["net_benefit"].values())), 0.01)
    labels = ("Probability at which one would biopsy", "Net benefit")
    chart = Chart(across, (-top / 8, top), *labels, width=260, height=260)
    for name, values in curve["net_benefit"].items():
        shown = np.where(np.array(values) >= -top / 8, values, np.nan)
        chart.line(curve["thresholds"], shown, _COLOURS.get(name, MODEL_COLOUR), STRATEGIES[name])
    chart.line(across, [0, 0], GUIDE_COLOUR, "Biopsy none", dashed=True)
    return svg(chart)


def _subgroups(metrics: Metrics, groups: Sequence[Metrics]) -> Markup:
    labels = ["All lesions", *(_short(f"{row['column']}: {row['group']}") for row in groups)]
    lowest = min(0.5, *(row["auc_ci"][0] for row in (metrics, *groups)))
    chart = _rows(labels, (np.floor(10 * lowest) / 10, 1), "AUC, with its 95% interval")
    chart.line([metrics["auc"]] * 2, chart.y_range, GUIDE_COLOUR, dashed=True)
    for position, row in enumerate([metrics, *groups]):
        chart.line(row["auc_ci"], -position, MODEL_COLOUR)
        chart.points(row["auc"], -position, MODEL_COLOUR)
    return svg(chart)


def _selections(counts: dict[str, int], fits: Sequence[Sequence[str]]) -> Markup:
    """Features by folds. Where there are too many folds to draw, neighbours share a shaded column."""
    keys = list(counts)[:MOST_BARS]
    labels = [f"{_short(key)} ({counts[key]}/{len(fits)})" for key in keys]
    chart = _rows(labels, (0.5, len(fits) + 0.5), "Training fold", 480)
    chart.x_ticks = {fold: str(fold) for fold in range(1, len(fits) + 1, len(fits) // 15 + 1)}
    chosen = np.array([[key in selected for key in keys] for selected in fits])
    for folds in np.array_split(np.arange(len(fits)), min(len(fits), MOST_SELECTION_COLUMNS)):
        across = (folds[0] + 0.54, folds[-1] + 1.46)
        for row, share in enumerate(chosen[folds].mean(0)):
            chart.band(across, -row - 0.46, 0.46 - row, MODEL_COLOUR, 0.06 + 0.94 * share)
    return svg(chart)


def _importances(importances: dict[str, float]) -> Markup:
    top = 1.05 * max(*importances.values(), 1e-6)
    chart = _rows(list(map(_short, importances)), (0, top), "Share of the decrease in impurity")
    for row, importance in enumerate(importances.values()):
        chart.band([0, importance], -row - 0.35, 0.35 - row, MODEL_COLOUR, 0.9)
    return svg(chart)


def _correlations(features: Sequence[str], pearson: Sequence[Sequence[float | None]]) -> Markup:
    labels = [f"{_short(key)}  {number}" for number, key in enumerate(features, 1)]
    chart = _rows(labels, (-0.5, len(labels) - 0.5), "", 40 * len(labels))
    chart.x_ticks = {column: str(column + 1) for column in range(len(labels))}
    for (row, column), value in np.ndenumerate(np.array(pearson, float)):
        if np.isfinite(value):
            colour = MALIGNANT_COLOUR if value > 0 else BENIGN_COLOUR
            chart.band([column - 0.48, column + 0.48], -row - 0.46, 0.46 - row, colour, 0.6 * abs(value))
            chart.text(column, -row, f"{value:.2f}".replace("-", "−"))
    return svg(chart)


def _distribution(feature: pd.Series, labels: np.ndarray, with_legend: bool) -> Chart:
    """Each class's histogram. Values beyond the outer percentiles count in the end bins."""
    values = feature.to_numpy()
    low, high = np.nanpercentile(values, [1, 99])
    if low == high:
        low, high = np.nanmin(values) - 0.5, np.nanmax(values) + 0.5
    edges = np.linspace(low, high, int(np.clip(np.sqrt(len(values)) * 1.2, 6, 24)) + 1)
    classes = (values[(labels == label) & ~np.isnan(values)].clip(low, high) for label in (0, 1))
    benign, malignant = (np.histogram(inside, edges)[0].repeat(2) / len(inside) for inside in classes)
    top = max(*benign, *malignant)
    chart = Chart((low, high), (0, top), title=_short(str(feature.name)), width=250, height=80, y_ticks={})
    chart.band(edges.repeat(2)[1:-1], 0, benign, BENIGN_COLOUR, 0.45, "Benign" * with_legend)
    chart.band(edges.repeat(2)[1:-1], 0, malignant, MALIGNANT_COLOUR, 0.45, "Malignant" * with_legend)
    return chart


def _flow(flows: Sequence[Metrics]) -> Markup:
    """For each table, its cases, those left out to one side, and the sets that remain."""
    parts, top = [], 4.0

    def box(left: float, top: float, width: float, lines: Sequence[str]) -> float:
        height = 12 + plots.LINE_HEIGHT * len(lines)
        parts.append(element("rect", "", x=left, y=top, width=width, height=height, **_BOX))
        for row, line in enumerate(lines):
            parts.append(element("text", line, x=left + 10, y=top + 18 + plots.LINE_HEIGHT * row))
        return top + height

    for flow in flows:
        start = bottom = box(4, top, 280, [f"{flow['rows']} cases"])
        links = ""
        reasons = [line for why, count in flow["left_out"].items() for line in wrap(f"{count} {why}", 72)]
        if reasons:
            bottom = box(184, start + 12, 460, [f"{sum(flow['left_out'].values())} left out:", *reasons])
            links = f"M144 {(start + 12 + bottom) / 2}H184"
        for column, (name, counts) in enumerate(flow["sets"].items()):
            lesions, cancers = counts["lesions"], counts["cancers"]
            cases = f"{name.capitalize()}: {counts['rows']} cases of {counts['patients']} patients"
            lines = [cases, f"{lesions} lesions: {lesions - cancers} benign, {cancers} malignant"]
            top = box(4 + 360 * column, bottom + 28, 280, lines) + 20
            links += f"M144 {start}V{bottom + 12}h{360 * column}v16l-4 -7m4 7l4 -7"
        parts.append(element("path", d=links, stroke="#555", fill="none"))
    return plots.drawing(648, top - 16, parts)
