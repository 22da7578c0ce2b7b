"""The signal of the voxel under the mouse, through all frames, as a chart."""

import numpy as np

from BreastCADLogic.case.measurement import Plot, PlotLine

from . import frames, layouts, tables, views
from .nodes import Node, referenced, setReferenced
from .state import Case
from .volumes import flipRasLps

TITLE = "Curve under the cursor"


def cursorChart(case: Case, *, create: bool = False) -> Node | None:
    if create and not case.node.GetNodeReference("cursor"):
        nodes = tables.addChart(_plot(case, None), TITLE)
        nodes[0].SetLegendVisibility(False)
        setReferenced(case.node, "cursor", nodes)
    return next(iter(referenced(case.node, "cursor", tables.CHART)), None)


def followCursor(case: Case) -> None:
    """While its chart is shown. Off the exam, the last curve stays."""
    ras, cursor, chart = [0.0, 0.0, 0.0], views.crosshair(), layouts.shownChart()
    if not (chart and chart is cursorChart(case) and cursor and case.examNodes):
        return
    isInView, grid = cursor.GetCursorPositionRAS(ras), case.grid(0)
    index = np.rint(grid.to_index(flipRasLps(ras))).astype(int)
    if isInView and ((index >= 0) & (index < grid.shape)).all():
        tables.fillChart(chart, _plot(case, tuple(index)))


def _plot(case: Case, index: tuple[int, ...] | None) -> Plot:
    axis, description = case.modality.frame_axis, case.description
    assert axis
    shape = case.grid(0).shape
    signal = [
        float(voxels[index]) if index and voxels.shape == shape else np.nan
        for voxels in frames.seriesFrames(case.examNodes)
    ]
    positions, order = description.get("found", {}).get(axis.setting), description.get("order")
    if positions and order and len(order) == len(signal):
        series = PlotLine("Signal", positions, [signal[stored] for stored in order])
        return Plot(TITLE, f"{axis.title} ({axis.unit})", "Signal", [series])
    return Plot(TITLE, "Frame", "Signal", [PlotLine("Signal", list(range(1, len(signal) + 1)), signal)])
