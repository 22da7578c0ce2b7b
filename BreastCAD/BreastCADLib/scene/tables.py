"""Table nodes, and charts with the table and series that each needs."""

import math
from collections.abc import Mapping, Sequence
from itertools import chain, repeat
from typing import Any

import numpy as np
import slicer
import vtk
from vtkmodules.util.numpy_support import numpy_to_vtk

from BreastCADLogic.case.measurement import Plot
from BreastCADLogic.files.tables.csv_writing import safe_cell as safe_text

from . import layouts
from .nodes import Node, addNode

CHART = "vtkMRMLPlotChartNode"
CURVE_COLOURS = (
    (0.12, 0.44, 0.7),
    (0.78, 0.26, 0.11),
    (0.1, 0.54, 0.39),
    (0.54, 0.34, 0.66),
    (0.72, 0.53, 0.04),
)
MOST_MARKERS = 40
"""A longer series is a line alone."""
MARGIN = 0.03
LEGEND_WIDTH, LEGEND_LINE_HEIGHT = 0.5, 0.085
"""As shares of a small plot view's axes."""


def addTable(name: str, *, hidden: bool = False) -> Node:
    table = addNode("vtkMRMLTableNode", name, hidden=hidden)
    table.SetUseColumnTitleAsColumnHeader(True)
    table.SetLocked(True)
    return table


def fillTable(table: Node, rows: Sequence[Mapping[str, Any]]) -> None:
    """A column of numbers and None is numeric; any other is text, which spreadsheets will not run."""
    content = vtk.vtkTable()
    for name in dict.fromkeys(name for row in rows for name in row):
        cells = [row.get(name) for row in rows]
        if any(isinstance(cell, str) for cell in cells):
            column = vtk.vtkStringArray()
            for cell in cells:
                column.InsertNextValue(safe_text(" ".join(str(cell or "").split())))
        else:
            column = numpy_to_vtk(np.array(cells, float), deep=True)
        column.SetName(safe_text(name))
        content.AddColumn(column)
    with slicer.util.NodeModify(table):
        table.GetTable().ShallowCopy(content)
        table.GetTable().Modified()
    if layouts.shownTable() is table:
        layouts.showTable(table)


def addChart(plot: Plot, name: str) -> list[Node]:
    """The chart, then the nodes behind it."""
    chart, table = addNode(CHART, name), addTable(f"{name} values", hidden=True)
    chart.SetTitle(name)
    chart.SetTitleFontSize(14)
    chart.SetAxisTitleFontSize(13)
    chart.SetLegendFontSize(12)
    chart.SetEnablePointMoveAlongX(False)
    chart.SetEnablePointMoveAlongY(False)
    chart.SetNodeReferenceID("values", table.GetID())
    fillChart(chart, plot)
    nodes, colourIndex = [chart, table], -1
    for index, series in enumerate(plot.series):
        colourIndex += not series.fitted
        hasFit = any(following.fitted for following in plot.series[index + 1 : index + 2])
        node = addNode("vtkMRMLPlotSeriesNode", series.title, hidden=True)
        node.SetAndObserveTableNodeID(table.GetID())
        node.SetXColumnName(f"x{index}")
        node.SetYColumnName(f"y{index}")
        node.SetPlotType(node.PlotTypeScatter)
        node.SetColor(CURVE_COLOURS[colourIndex % len(CURVE_COLOURS)])
        node.SetLineStyle(node.LineStyleNone if hasFit and not series.fitted else node.LineStyleSolid)
        isLine = series.fitted or len(series.x) > MOST_MARKERS
        node.SetMarkerStyle(node.MarkerStyleNone if isLine else node.MarkerStyleCircle)
        chart.AddAndObservePlotSeriesNodeID(node.GetID())
        nodes.append(node)
    return nodes


def fillChart(chart: Node, plot: Plot) -> None:
    rows: list[dict[str, float]] = [{} for _ in range(max((len(each.x) for each in plot.series), default=0))]
    for index, series in enumerate(plot.series):
        points = list(zip(series.x, series.y, strict=True)) or [(math.nan, math.nan)]
        # A table's columns are equally long; repeating the last point draws nothing more.
        for row, (x, y) in zip(rows, chain(points, repeat(points[-1])), strict=False):
            row |= {f"x{index}": x, f"y{index}": y}
    if table := chart.GetNodeReference("values"):
        fillTable(table, rows)
    with slicer.util.NodeModify(chart):
        chart.SetXAxisTitle(plot.x_label)
        chart.SetYAxisTitle(plot.y_label)
        _fitAxes(chart, plot)


def _fitAxes(chart: Node, plot: Plot) -> None:
    """Slicer's view fits its axes only to new series, and its legend would cover a curve's washout."""
    points = [point for series in plot.series for point in zip(series.x, series.y, strict=True)]
    pairs = np.array(points, float).reshape(-1, 2)
    x, y = pairs[np.isfinite(pairs).all(axis=1)].T
    if not x.size:
        return
    top = y.max()
    if chart.GetLegendVisibility():
        covered = y[x >= x.max() - LEGEND_WIDTH * np.ptp(x)].max()
        free = max(1 - LEGEND_LINE_HEIGHT * len(plot.series), 0.5)
        top = max(top, y.min() + (covered - y.min()) / free)
    chart.SetXAxisRangeAuto(False)
    chart.SetYAxisRangeAuto(False)
    chart.SetXAxisRange(_padded(x.min(), x.max()))
    chart.SetYAxisRange(_padded(y.min(), top))


def _padded(low: float, high: float) -> tuple[float, float]:
    margin = MARGIN * (high - low) or 1
    return low - margin, high + margin
