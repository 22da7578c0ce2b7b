"""The last training or evaluation, as a ROC chart and tables in the scene."""

import json
from pathlib import Path
from typing import Any

from BreastCADLogic.case.measurement import Plot, PlotLine
from BreastCADLogic.files.tables.csv_writing import unquote_formula

from . import layouts, tables
from .folders import rowsOf
from .nodes import Node, referenced, setFolder
from .state import parameters

_RATES = ("Sensitivity", "Specificity", "PPV", "NPV", "Accuracy")
_FIGURES = ("auc", "auc_ci", "roc", "size_roc", "prevalence")
_FACTS = ("model", "synthetic", "scheme", "cohort", "warnings")


def load(out: Path, **details: Any) -> None:
    """Keep what the panel shows of a study's folder, and show it in place of the study before."""
    validation = json.loads((out / "validation.json").read_bytes())
    training = {name: validation[name] for name in _FIGURES + _FACTS} | details
    training["file"] = str(out / "model.json") if (out / "model.json").exists() else ""
    training["report"], training["tables"] = str(out / "report.html"), _tablesOf(validation, out)
    parameters().training, marking = training, " (synthetic)" * training["synthetic"]
    nodes = tables.addChart(_rocPlot(training), f"ROC curve{marking}")
    nodes += [tables.addTable(f"Validation: {title}{marking}") for title in training["tables"]]
    setFolder(parameters().node, "training", nodes, "BreastCAD validation")
    refill()
    show(tableNodes()[0])


def refill() -> None:
    """Also after loading a scene, since Save skips the hidden table behind the ROC curve."""
    training = parameters().training
    for chart in referenced(parameters().node, "training", tables.CHART):
        tables.fillChart(chart, _rocPlot(training))
        chart.SetYAxisRange(-0.03, 1.16)  # Just enough room for the legend.
    for table in tableNodes():
        for title, rows in training["tables"].items():
            if table.GetName().startswith(f"Validation: {title}"):
                tables.fillTable(table, [{name: _text(cell) for name, cell in row.items()} for row in rows])


def show(table: Node) -> None:
    """The ROC curve, beside one of the tables."""
    layouts.setLayout(0, withResults=True)
    layouts.showChart(next(iter(referenced(parameters().node, "training", tables.CHART)), None))
    layouts.showTable(table)


def tableNodes() -> list[Node]:
    nodes = referenced(parameters().node, "training", "vtkMRMLTableNode")
    return [node for node in nodes if not node.GetHideFromEditors()]


def misjudged(training: dict[str, Any]) -> list[tuple[str, str, float]]:
    """The case, pathology and score where that is on the wrong side of the prevalence, the worst first."""

    def error(row: tuple[str, str, float]) -> float:
        return (row[2] - training["prevalence"]) * (1 if row[1] == "benign" else -1)

    rows = [tuple(row.values()) for row in training["tables"]["Cases"]] if training else []
    return sorted((row for row in rows if error(row) > 0), key=error, reverse=True)


def _tablesOf(validation: dict[str, Any], out: Path) -> dict[str, list[dict[str, Any]]]:
    arms = [
        {"Model": arm["title"], "AUC": arm["auc"], "95% from": arm["auc_ci"][0], "to": arm["auc_ci"][1]}
        | {"Lesions": arm["lesions"], "Malignant": arm["cancers"]}
        for arm in validation["arms"]
    ]
    points = [
        {"Operating point": name.replace("_", " ")} | {title: rates[title.lower()] for title in _RATES}
        for name, rates in validation["operating_points"].items()
    ]
    score, name = ("Out-of-fold score", "out_of_fold") if "protocol" in validation else ("Score", "scores")
    scored = [
        {
            "Case": unquote_formula(row["case_id"]),
            "Pathology": row["label"],
            score: float(row["lesion_probability"]),
        }
        for row in rowsOf(out / f"{name}.csv")
    ]
    return {"AUC": arms, "Operating points": points, "Cases": scored}


def _rocPlot(training: dict[str, Any]) -> Plot:
    curves = {training["model"]: training["roc"], "Size alone": training["size_roc"]}
    lines = [
        PlotLine(title, [0, *roc["false_positive_rate"]], [0, *roc["sensitivity"]])
        for title, roc in curves.items()
        if roc
    ]
    return Plot("", "1 − specificity", "Sensitivity", [*lines, PlotLine("Chance", [0, 1], [0, 1])])


def _text(cell: object) -> str:
    return f"{cell:.3f}" if isinstance(cell, float) else "" if cell is None else str(cell)
