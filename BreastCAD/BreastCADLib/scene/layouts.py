"""View layouts: a row of slices, with a plot and a table beneath once there is something to show in them."""

import slicer

from .nodes import Node

FIRST_LAYOUT_ID = 7340
USUAL_VIEW_COUNT = 4
_STANDARD_SLICES = (
    ("Red", "Axial", "#F34A33"),
    ("Yellow", "Sagittal", "#EDD54C"),
    ("Green", "Coronal", "#6EB04B"),
)
_PLOT = ("PlotView1", "vtkMRMLPlotViewNode")
_TABLE = ("TableView1", "vtkMRMLTableViewNode")


def sliceName(index: int) -> str:
    return _slice(index)[0]


def registerLayouts() -> None:
    """At start-up, so that a saved scene finds its layout."""
    for sliceCount in range(USUAL_VIEW_COUNT + 1):
        for withResults in (False, True):
            _register(sliceCount, withResults)


def setLayout(sliceCount: int, withResults: bool) -> None:
    if layout := _layoutNode():
        layout.SetViewArrangement(_register(sliceCount, withResults))


def lacksSlices() -> bool:
    layout = _layoutNode()
    return layout is not None and layout.GetViewArrangement() in (FIRST_LAYOUT_ID, FIRST_LAYOUT_ID + 1)


def restoreSlices(*event: object) -> None:
    """After a validation, or the next image would have nowhere to appear."""
    if (layout := _layoutNode()) and lacksSlices():
        layout.SetViewArrangement(layout.SlicerLayoutFourUpView)


def showChart(chart: Node | None) -> None:
    if view := slicer.mrmlScene.GetSingletonNode(*_PLOT):
        view.SetPlotChartNodeID(chart and chart.GetID())


def shownChart() -> Node | None:
    view = slicer.mrmlScene.GetSingletonNode(*_PLOT)
    return view and view.GetPlotChartNode()


def showTable(table: Node | None) -> None:
    if view := slicer.mrmlScene.GetSingletonNode(*_TABLE):
        view.SetTableNodeID(None)  # The view fits its columns only when it is given another table.
        view.SetTableNodeID(table and table.GetID())


def shownTable() -> Node | None:
    view = slicer.mrmlScene.GetSingletonNode(*_TABLE)
    return view and view.GetTableNode()


def _layoutNode() -> Node | None:
    """None where Slicer has no main window."""
    return slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")


def _slice(index: int) -> tuple[str, str, str]:
    further = f"Slice{index + 1}", "Axial", "#8C8C8C"
    return _STANDARD_SLICES[index] if index < len(_STANDARD_SLICES) else further


def _register(sliceCount: int, withResults: bool) -> int:
    layoutId, layout = FIRST_LAYOUT_ID + 2 * sliceCount + withResults, _layoutNode()
    if layout and not layout.IsLayoutDescription(layoutId):
        slices = [
            _view(name, "vtkMRMLSliceNode", orientation=orientation, viewlabel=name[0], viewcolor=colour)
            for name, orientation, colour in map(_slice, range(sliceCount))
        ]
        if isThreePlanes := sliceCount == len(_STANDARD_SLICES):
            slices[1:] = [_split("vertical", slices[1:])]
        rows = [_split("horizontal", slices, 800 if isThreePlanes else 500)] if slices else []
        if withResults or not slices:
            rows.append(_split("horizontal", [_view(*_PLOT, viewlabel="P"), _view(*_TABLE, viewlabel="T")]))
        layout.AddLayoutDescription(layoutId, _split("vertical", rows, firstSize=750))
    return layoutId


def _split(direction: str, parts: list[str], firstSize: int = 500) -> str:
    items = "".join(
        f'<item splitSize="{500 if index else firstSize}">{part}</item>' for index, part in enumerate(parts)
    )
    return f'<layout type="{direction}" split="true">{items}</layout>'


def _view(tag: str, className: str, **properties: str) -> str:
    defaults = "".join(
        f'<property name="{name}" action="default">{value}</property>' for name, value in properties.items()
    )
    return f'<view class="{className}" singletontag="{tag}">{defaults}</view>'
