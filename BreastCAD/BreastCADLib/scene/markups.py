"""Clicks, boxes and ellipses as markups: a point, or a region that is dragged out."""

import json
from collections.abc import Sequence
from dataclasses import fields
from itertools import product
from pathlib import Path

import numpy as np
import slicer
import vtk

from BreastCADLogic.case.marks import MARK_TYPES, Box, Ellipse, Mark, Seed
from BreastCADLogic.imaging.grid import Grid

from .nodes import Node, addNode, referenced, removeNodes
from .volumes import RAS_LPS, flipRasLps

KIND_ATTRIBUTE = "BreastCAD.Mark"
COLOUR = (0.0, 0.6, 1.0)
"""Stands out on a white mass as on a black one."""
_POINTS, _REGION = "vtkMRMLMarkupsFiducialNode", "vtkMRMLMarkupsROINode"
DECIMALS = 2
"""Slicer keeps a region's centre in single precision; rounding gives back the numbers that were typed."""


def addMarkup(kind: str, name: str) -> Node:
    """A markup that has no position yet."""
    markup = slicer.modules.markups.logic().AddNewMarkupsNode(_POINTS if kind == Seed.kind else _REGION, name)
    markup.SetAttribute(KIND_ATTRIBUTE, kind)
    display = markup.GetDisplayNode()
    display.SetSelectedColor(COLOUR)
    display.SetGlyphScale(1.5)
    display.SetPointLabelsVisibility(False)
    display.SetPropertiesLabelVisibility(False)
    if kind == Seed.kind:
        markup.SetMaximumNumberOfControlPoints(1)
    else:
        display.SetFillVisibility(False)
        display.SetRotationHandleVisibility(False)
        display.SetTranslationHandleVisibility(False)
        display.SetInteractionHandleScale(2.2)
    return markup


def addLabels(name: str, sliceNode: Node) -> Node:
    """Points that only name things in one view. They are neither listed nor saved."""
    labels = addNode(_POINTS, name, hidden=True)
    labels.SetLocked(True)
    labels.SetSaveWithScene(False)
    labels.CreateDefaultDisplayNodes()
    display = labels.GetDisplayNode()
    display.SetSaveWithScene(False)
    display.SetViewNodeIDs([sliceNode.GetID()])
    display.SetSelectedColor(1.0, 0.55, 0.0)
    display.SetGlyphScale(1.2)
    display.SetTextScale(2.2)
    return labels


def removeMarkup(markup: Node) -> None:
    removeNodes([*referenced(markup, "ellipse"), markup])


def placedPoints(markup: Node) -> list[tuple[str, Sequence[float]]]:
    """The label and RAS position of each."""
    return [
        (markup.GetNthControlPointLabel(index), markup.GetNthControlPointPositionWorld(index))
        for index in range(markup.GetNumberOfControlPoints())
        if markup.GetNthControlPointPositionStatus(index) == markup.PositionDefined
    ]


def isPlaced(markup: Node) -> bool:
    placed = markup.GetNumberOfDefinedControlPoints()
    if markup.IsA(_REGION):
        return bool(0 < placed == markup.GetNumberOfControlPoints() and max(markup.GetSize()) > 0)
    return bool(placed)


def markOf(markup: Node, grid: Grid) -> Mark:
    """A seed in the scene's LPS coordinates, or a box or ellipse in the pixels of `grid`."""
    kind = markup.GetAttribute(KIND_ATTRIBUTE)
    if kind == Seed.kind:
        numbers = flipRasLps(markup.GetNthControlPointPositionWorld(0))
    else:
        corners = [[*np.multiply(signs, markup.GetSize()), 1] for signs in product((-0.5, 0.5), repeat=3)]
        cornersRas = corners @ slicer.util.arrayFromVTKMatrix(markup.GetObjectToWorldMatrix())[:3].T
        pixels = grid.to_index(flipRasLps(cornersRas))[:, :0:-1]
        low, high = pixels.min(axis=0), pixels.max(axis=0)
        numbers = np.append(low, high) if kind == Box.kind else np.append(high + low, high - low) / 2
    return MARK_TYPES[kind](*(numbers.round(DECIMALS) + 0.0).tolist())


def numbersOf(mark: Mark) -> dict[str, float]:
    return {field.name: getattr(mark, field.name) for field in fields(mark) if not field.kw_only}


def place(markup: Node, mark: Mark, grid: Grid) -> None:
    """The inverse of `markOf`."""
    if isinstance(mark, Seed):
        markup.AddControlPointWorld(flipRasLps([mark.left_mm, mark.posterior_mm, mark.superior_mm]))
        return
    first, second = np.reshape(list(numbersOf(mark).values()), (2, 2))
    centre, size = ((first + second) / 2, second - first) if isinstance(mark, Box) else (first, 2 * second)
    objectToWorld = np.eye(4)
    objectToWorld[:3, :3] = flipRasLps(grid.axes_lps.T[::-1]).T
    objectToWorld[:3, 3] = flipRasLps(grid.to_lps([0, *centre[::-1]]))
    markup.SetAndObserveObjectToNodeMatrix(slicer.util.vtkMatrixFromArray(objectToWorld))
    markup.SetSize(np.abs([*size, 1]) * grid.spacing_mm[::-1])


def drawnByUser() -> list[Node]:
    """The scene's points, closed curves and regions that were placed in the Markups module."""
    kinds = _POINTS, "vtkMRMLMarkupsClosedCurveNode", _REGION
    placed = filter(isPlaced, (node for kind in kinds for node in slicer.util.getNodesByClass(kind)))
    return [node for node in placed if not (node.GetAttribute(KIND_ATTRIBUTE) or node.GetHideFromEditors())]


def write(markup: Node, fromExam: np.ndarray, path: Path) -> None:
    """As Slicer's own file, but through every transform, for the library's reader."""
    rasToExam = np.linalg.inv(fromExam) @ RAS_LPS
    points = [
        {"label": label, "position": (rasToExam @ [*ras, 1])[:3].tolist()}
        for label, ras in placedPoints(markup)
    ]
    stored = {"type": markup.GetMarkupType(), "name": markup.GetName(), "controlPoints": points}
    if markup.IsA(_REGION):
        matrix = rasToExam @ slicer.util.arrayFromVTKMatrix(markup.GetObjectToWorldMatrix())
        stored |= {"center": matrix[:3, 3].tolist(), "orientation": matrix[:3, :3].tolist()}
        stored["size"] = markup.GetSize()
    path.write_text(json.dumps({"markups": [stored | {"coordinateSystem": "LPS"}]}), encoding="utf-8")


def centreOf(markup: Node) -> np.ndarray:
    """In RAS."""
    return np.array(markup.GetCenterWorld() if markup.IsA(_REGION) else placedPoints(markup)[0][1])


def drawEllipse(markup: Node, mark: Ellipse, grid: Grid) -> None:
    """Show the ellipse that fits the region, since Slicer has no such markup."""
    model = markup.GetNodeReference("ellipse")
    if model is None:
        model = addNode("vtkMRMLModelNode", f"{markup.GetName()} ellipse", hidden=True)
        model.SetSelectable(False)
        model.CreateDefaultDisplayNodes()
        display = model.GetDisplayNode()
        display.SetColor(COLOUR)
        display.SetSliceIntersectionThickness(3)
        display.SetVisibility2D(True)
        display.SetVisibility3D(False)
        display.SetSliceDisplayModeToProjection()
        markup.SetNodeReferenceID("ellipse", model.GetID())
        model.SetNodeReferenceID(KIND_ATTRIBUTE, markup.GetID())
        model.SetAttribute(KIND_ATTRIBUTE, mark.kind)
    angles = np.linspace(0, 2 * np.pi, 73)
    rows = mark.centre_y + mark.radius_y * np.sin(angles)
    columns = mark.centre_x + mark.radius_x * np.cos(angles)
    line = vtk.vtkPolyLineSource()
    line.SetNumberOfPoints(len(angles))
    for index, point in enumerate(flipRasLps(grid.to_lps(np.column_stack([0 * angles, rows, columns])))):
        line.SetPoint(index, *point)
    line.Update()
    model.SetAndObservePolyData(line.GetOutput())


def removeOrphanEllipses() -> None:
    """Those whose region was deleted in the Data module."""
    for model in slicer.util.getNodesByClass("vtkMRMLModelNode"):
        if model.GetAttribute(KIND_ATTRIBUTE) and not model.GetNodeReference(KIND_ATTRIBUTE):
            removeNodes([model])


def startPlacing(markup: Node) -> None:
    """Make the next click, or drag, in a view position the markup."""
    selection = slicer.mrmlScene.GetNodeByID("vtkMRMLSelectionNodeSingleton")
    selection.SetReferenceActivePlaceNodeClassName(markup.GetClassName())
    selection.SetActivePlaceNodeID(markup.GetID())
    interaction = interactionNode()
    interaction.SetPlaceModePersistence(False)
    interaction.SetCurrentInteractionMode(interaction.Place)


def interactionNode() -> Node:
    return slicer.mrmlScene.GetNodeByID("vtkMRMLInteractionNodeSingleton")


def isPlacing() -> bool:
    interaction = interactionNode()
    return bool(interaction.GetCurrentInteractionMode() == interaction.Place)
