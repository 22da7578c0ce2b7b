"""Parameter maps as volumes with their colours, units and legends."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer

from BreastCADLogic.imaging.image import Image

from .frames import RESULT_ATTRIBUTE
from .nodes import Node, addNode, referenced
from .state import Case
from .volumes import addVolume, moved, pixelsOf

VIEW_ATTRIBUTE = "BreastCAD.View"
_CHECKSUM_ATTRIBUTE = "BreastCAD.Checksum"
LEGEND_SIZE_PX = 84, 240
COLOUR_NODE_IDS = {
    "grey": "vtkMRMLColorTableNodeGrey",
    "inferno": "vtkMRMLColorTableNodeFileInferno.txt",
    "viridis": "vtkMRMLColorTableNodeFileViridis.txt",
}


def mapNode(case: Case, name: str | None, view: int = 0) -> Node | None:
    """The volume of the map that the case's results call `name`, such as "ktrans"."""
    for node in case.resultNodes if name else ():
        if (node.GetAttribute(RESULT_ATTRIBUTE), node.GetAttribute(VIEW_ATTRIBUTE)) == (name, str(view)):
            return node
    return None


def addMap(case: Case, entry: dict[str, Any], image: Image, marking: str) -> list[Node]:
    """One of the `maps` of results.json: its volume, then its own colour table if it has classes."""
    name = entry["title"] + (f", view {entry['view'] + 1}" if case.viewNodes[1:] else "") + marking
    className = "vtkMRMLLabelMapVolumeNode" if entry["classes"] else "vtkMRMLScalarVolumeNode"
    volume = addVolume(image.voxels, moved(image.grid, case.fromExam(entry["view"])), name, className)
    volume.SetAttribute(RESULT_ATTRIBUTE, entry["name"])
    volume.SetAttribute(VIEW_ATTRIBUTE, str(entry["view"]))
    volume.SetAttribute(_CHECKSUM_ATTRIBUTE, _checksum(volume))
    if entry["unit"]:
        volume.SetVoxelValueUnits(slicer.vtkCodedEntry())
        volume.GetVoxelValueUnits().SetValueSchemeMeaning(entry["unit"], "99BREASTCAD", entry["unit"])
    # Made by hand, because a default display would first build a histogram of the whole map.
    if entry["classes"]:
        display, colours = slicer.vtkMRMLLabelMapVolumeDisplayNode(), [_classColours(entry["classes"], name)]
    else:
        display, colours = slicer.vtkMRMLScalarVolumeDisplayNode(), []
        display.SetAutoWindowLevel(False)
        display.SetWindowLevelMinMax(*entry["display_range"])
        display.SetInterpolate(False)
        # NaN fails any threshold, so voxels without a value stay clear.
        display.SetThreshold(-1e30, 1e30)
        display.SetApplyThreshold(True)
    slicer.mrmlScene.AddNode(display)
    display.SetAndObserveColorNodeID(colours[0].GetID() if colours else COLOUR_NODE_IDS[entry["palette"]])
    volume.SetAndObserveDisplayNodeID(display.GetID())
    if not entry["projection"]:
        _addLegend(volume, entry)
    return [volume, *colours]


def isIntact(volume: Node) -> bool | None:
    """Whether a map holds the values that it was given; None for a map of release 0.1, which cannot tell."""
    if volume.GetImageData() is None:
        return False
    stated = volume.GetAttribute(_CHECKSUM_ATTRIBUTE)
    return stated == _checksum(volume) if stated else None


def legendOf(volume: Node) -> Node | None:
    return next(iter(referenced(volume, "display", "vtkMRMLColorLegendDisplayNode")), None)


def fitLegend(legend: Node, viewSize: Sequence[int]) -> None:
    """Its text grows to fill it, so it keeps one size in pixels whatever the view's."""
    size = LEGEND_SIZE_PX
    if legend.GetUseColorNamesForLabels():
        colours = legend.GetDisplayableNode().GetDisplayNode().GetColorNode()
        names = [colours.GetColorName(index) for index in range(1, colours.GetNumberOfColors())]
        size = 40 + 12 * max(map(len, names), default=0), 30 + 26 * len(names)
    legend.SetSize(*np.minimum(np.divide(size, viewSize), (0.5, 0.9)))


def _checksum(volume: Node) -> str:
    """Blind to the order of the slices, which Slicer may reverse on loading."""
    pixels = pixelsOf(volume)
    return f"{pixels.shape} {pixels.view(f'u{pixels.itemsize}').sum(dtype=f'u{max(pixels.itemsize, 4)}')}"


def _classColours(classes: list[dict[str, Any]], name: str) -> Node:
    table = addNode("vtkMRMLColorTableNode", f"{name} colours", hidden=True)
    table.SetTypeToUser()
    table.SetNumberOfColors(max(each["value"] for each in classes) + 1)
    table.SetColor(0, "none", 0, 0, 0, 0)
    table.SetColorDefined(0, False)  # Keeps it out of the legend.
    for each in classes:
        colour = [part / 255 for part in bytes.fromhex(each["colour"][1:])]
        table.SetColor(each["value"], each["title"], *colour, 1)
    return table


def _addLegend(volume: Node, entry: dict[str, Any]) -> None:
    legend = slicer.modules.colors.logic().AddDefaultColorLegendDisplayNode(volume)
    legend.SetVisibility(False)
    legend.SetTitleText(textwrap.fill(entry["title"], 18) + (f"\n({entry['unit']})" if entry["unit"] else ""))
    legend.SetPosition(0.98, 0.5)
    if entry["classes"]:
        legend.SetUseColorNamesForLabels(True)
    else:
        decimals = max(0, 2 - math.ceil(math.log10(np.ptp(entry["display_range"]) or 1)))
        legend.SetLabelFormat(f"%7.{decimals}f")  # Padded, since the font grows to fill the width.
