"""The report of a training or an evaluation, with each of its figures and tables as a file of its own."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from markupsafe import Markup

from ...core.formatting import format_percent
from ...report.page import render_page
from ..dataset import Dataset
from ..validation.methods import summary
from ..validation.metrics import Metrics
from . import figures
from .checklists import checklists
from .tables import Number, ReportTable, performance_tables, study_tables

SHOWN_DISTRIBUTIONS = 9
SHOWN_SELECTIONS = 3
SHOWN_ERRORS = 8


def write_report(validation: Metrics, scores: pd.DataFrame, data: Dataset, folder: Path) -> None:
    """Write report.html, figures/NAME.svg and tables/NAME.csv. Names for the test set start with test_."""
    tables = dict(study_tables(validation)) | checklists(validation) | dict(_worst_errors(scores, data))
    drawn = dict(_study_figures(validation, data))
    for prefix, metrics in (("", validation), ("test_", validation.get("test"))):
        if metrics:
            tables |= {prefix + name: table for name, table in performance_tables(metrics, validation)}
            drawn |= {prefix + name: figure for name, figure in _performance_figures(metrics)}
    tables = {name: table for name, table in tables.items() if table.rows}
    for kind in ("tables", "figures"):
        (folder / kind).mkdir(exist_ok=True)
    for name, table in tables.items():
        table.write(folder / "tables" / f"{name}.csv")
    for name, figure in drawn.items():
        (folder / "figures" / f"{name}.svg").write_text(figure, encoding="utf-8")
    left_out = defaultdict(list)
    for column, reason in validation.get("columns_left_out", {}).items():
        left_out[reason].append(column)
    values = {"tables": tables, "figures": drawn, "left_out": left_out, "summary": summary(validation)}
    render_page("validation.html", folder / "report.html", v=validation, **values)


def _performance_figures(metrics: Metrics) -> Iterator[tuple[str, Markup]]:
    calibrations = {"As the model gives them": metrics["calibration"]}
    if recalibration := metrics.get("recalibration"):
        calibrations["Recalibrated, out of fold"] = recalibration["calibration"]
    yield "roc", figures.roc_figure(metrics)
    yield "calibration", figures.calibration_figure(calibrations)
    yield "decision_curve", figures.decision_figure(metrics["decision_curve"])
    if any(row["auc_ci"] for row in metrics["subgroups"]):
        yield "subgroups", figures.subgroup_figure(metrics)


def _study_figures(validation: Metrics, data: Dataset) -> Iterator[tuple[str, Markup]]:
    yield "flow", figures.flow_figure(validation["flow"])
    if "feature_statistics" not in validation:
        return
    for number, arm in enumerate(validation["arms"][:SHOWN_SELECTIONS], 1):
        if "selections" in arm:
            yield f"selections_{number}", figures.selection_figure(arm)
    if "importances" in validation["arms"][0]:
        yield "importances", figures.importance_figure(validation["arms"][0])
    if len(validation["correlations"]["features"]) > 1:
        yield "correlations", figures.correlation_figure(validation["correlations"])
    used = set(validation["model_features"])
    strongest = sorted(validation["feature_statistics"], key=lambda row: -abs(row["auc"] - 0.5))
    if keys := [row["feature"] for row in strongest if row["feature"] in used][:SHOWN_DISTRIBUTIONS]:
        yield "distributions", figures.distribution_figure(data.lesion_features[keys], data.lesion_labels)


def _worst_errors(scores: pd.DataFrame, data: Dataset) -> Iterator[tuple[str, ReportTable]]:
    lesions = scores.iloc[data.first_rows].sort_values("lesion_probability", kind="stable")
    cancers, benign = (lesions[lesions["label"] == label] for label in ("malignant", "benign"))
    for name, title, worst in (
        ("lowest_cancers", "Cancers with the lowest probability", cancers),
        ("highest_benign", "Benign lesions with the highest", benign[::-1]),
    ):
        rows = [
            {"Case": " ".join(dict.fromkeys([row["case_id"], row["lesion"]]))}
            | ({"BI-RADS": row["birads"]} if lesions["birads"].any() else {})
            | {"Probability": Number(row["lesion_probability"], format_percent)}
            for row in worst.head(SHOWN_ERRORS).to_dict("records")
        ]
        yield name, ReportTable(title, rows)
