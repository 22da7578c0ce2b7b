"""The nipples as points that the user can drag, place or delete."""

import json

import numpy as np
import slicer

from . import markups
from .nodes import Node, fileBeside, rename
from .state import Case
from .volumes import flipRasLps

SETTING = "nipple_lps"
_SEEN_ATTRIBUTE = "BreastCAD.Positions"
SAME_PLACE_MM = 0.05


def ensurePoints(case: Case) -> Node:
    if case.landmarks is None:
        node = slicer.modules.markups.logic().AddNewMarkupsNode("vtkMRMLMarkupsFiducialNode")
        rename(node, f"{case.name} nipples")
        fileBeside(node, case.views[0])
        node.SetAttribute(markups.KIND_ATTRIBUTE, "nipple")
        node.SetControlPointLabelFormat("Nipple")
        node.SetMaximumNumberOfControlPoints(2)
        node.GetDisplayNode().SetSelectedColor(1.0, 0.45, 0.75)
        node.GetDisplayNode().SetGlyphScale(2)
        node.GetDisplayNode().SetTextScale(2.2)
        case.setDrawn("landmarks", 0, node)
    return case.landmarks


def show(case: Case) -> None:
    """Put the points where the last analysis had the nipples."""
    found = case.results.get("landmarks", {})
    if node := ensurePoints(case) if found else case.landmarks:
        with slicer.util.NodeModify(node):
            node.RemoveAllControlPoints()
            for name, lps in found.items():
                node.AddControlPointWorld(flipRasLps(lps), name)
            node.SetAttribute(_SEEN_ATTRIBUTE, json.dumps(_positions(node)))


def follow(case: Case) -> None:
    """State the points that the user has moved or placed. The others stay the computer's."""
    if (node := case.landmarks) is None:
        return
    before, now = json.loads(node.GetAttribute(_SEEN_ATTRIBUTE) or "[]"), _positions(node)
    moved = [point for point in now if not _isAmong(point, before)]
    if moved or len(now) != len(before):
        stated = np.reshape(case.settings.get(SETTING, ()), (-1, 3)).tolist()
        numbers = [number for point in now if point in moved or _isAmong(point, stated) for number in point]
        others = {name: value for name, value in case.settings.items() if name != SETTING}
        case.settings = others | ({SETTING: numbers} if numbers else {})
        node.SetAttribute(_SEEN_ATTRIBUTE, json.dumps(now))


def _positions(node: Node) -> list[list[float]]:
    return [flipRasLps(position).round(2).tolist() for _, position in markups.placedPoints(node)]


def _isAmong(point: list[float], others: list[list[float]]) -> bool:
    return any(np.allclose(point, other, atol=SAME_PLACE_MM) for other in others)
