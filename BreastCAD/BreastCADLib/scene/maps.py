"""Parameter maps as volumes with their colours, units and legends."""

from pathlib import Path
from typing import Any

import numpy as np
import slicer

from BreastCADLogic.imaging.volume_files import read_volumes

from .frames import RESULT_ATTRIBUTE, addVolume
from .geometry import moved
from .nodes import Node, addNode

VIEW_ATTRIBUTE = "BreastCAD.View"
COLOUR_NODE_IDS = {
    "grey": "vtkMRMLColorTableNodeGrey",
    "inferno": "vtkMRMLColorTableNodeFileInferno.txt",
    "viridis": "vtkMRMLColorTableNodeFileViridis.txt",
}


def addMap(entry: dict[str, Any], folder: Path, examToScene: np.ndarray, name: str) -> list[Node]:
    """One of the `maps` of results.json: its volume, then its own colour table if it has classes."""
    (image,) = read_volumes([folder / entry["file"]]).frames
    className = "vtkMRMLLabelMapVolumeNode" if entry["classes"] else "vtkMRMLScalarVolumeNode"
    volume = addVolume(image.voxels, moved(image.grid, examToScene), name, className)
    volume.SetAttribute(RESULT_ATTRIBUTE, entry["name"])
    volume.SetAttribute(VIEW_ATTRIBUTE, str(entry["view"]))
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
    _addLegend(volume, entry)
    return [volume, *colours]


def _classColours(classes: list[dict[str, Any]], name: str) -> Node:
    table = addNode("vtkMRMLColorTableNode", f"{name} colours", hidden=True)
    table.SetTypeToUser()
    table.SetNumberOfColors(max(each["value"] for each in classes) + 1)
    table.SetColor(0, "none", 0, 0, 0, 0)
    table.SetColorDefined(0, False)  # Keeps it out of the legend.
    for each in classes:
        table.SetColor(
            each["value"], each["title"], *(part / 255 for part in bytes.fromhex(each["colour"][1:])), 1
        )
    return table


def _addLegend(volume: Node, entry: dict[str, Any]) -> None:
    legend = slicer.modules.colors.logic().AddDefaultColorLegendDisplayNode(volume)
    legend.SetTitleText(entry["unit"])
    longest = max((len(each["title"]) for each in entry["classes"]), default=0)
    legend.SetSize(min(max(0.2, 0.02 * longest), 0.5), 0.6)
    legend.SetPosition(0.98, 0.5)
    if entry["classes"]:
        legend.SetUseColorNamesForLabels(True)
    else:
        legend.SetLabelFormat("%7.3g")  # Padded, since the font grows to fill the width.
