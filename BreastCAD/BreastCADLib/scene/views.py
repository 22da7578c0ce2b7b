"""What the slice views show of a case. Without views, as when Slicer runs headless, nothing happens."""

from collections.abc import Iterator

import numpy as np
import slicer

from BreastCADLogic.imaging.grid import Grid

from . import frames, layouts
from .geometry import flipRasLps
from .lesions import SceneLesion
from .maps import mapNode
from .nodes import Node, referenced
from .state import Case, cases

ORIENTATIONS = ("Axial", "Sagittal", "Coronal")
USUAL_OPACITY = 0.85
CLOSE_UP_SIZES = 3.5
"""A close-up spans this many lesion diameters."""


def showCase(case: Case, withResults: bool) -> None:
    """Lay out the views for the case and put its exam in them, whole."""
    if not case.examNodes:
        return
    layOut(case, withResults)
    volumes = case.views
    if case.modality.frame_axis:
        frames.showFrame(case.viewNodes[0], case.backdropFrame)
    for index, (view, sliceNode, layers) in enumerate(_slices(case)):
        layers.SetLinkedControl(bool(layers.GetLinkedControl() and case.modality.frame_axis))
        layers.SetBackgroundVolumeID(volumes[view].GetID())
        _setOverlay(layers, None)
        sliceNode.SetOrientation(ORIENTATIONS[index if case.modality.frame_axis else 0])
        sliceNode.RotateToVolumePlane(volumes[view], not case.modality.frame_axis)
    showMarks(case)
    frame(case)


def layOut(case: Case, withResults: bool) -> None:
    layouts.setLayout(_sliceCount(case), withResults)


def isShown(case: Case) -> bool:
    volumes = case.views
    return not layouts.lacksSlices() and all(
        layers.GetBackgroundVolumeID() == volumes[view].GetID() for view, _, layers in _slices(case)
    )


def showMarks(case: Case) -> None:
    """Only this case's, and each only in its own view: all pictures lie in the same place."""
    viewCount = len(case.viewNodes)
    slicesOf = {
        drawing: tuple(node.GetID() for own, node, _ in _slices(case) if own == view and viewCount > 1)
        for view in range(viewCount)
        for drawing in case.drawings(view)
    }
    for drawing in (drawing for each in cases() for drawing in each.drawings()):
        for node in (drawing, *referenced(drawing, "ellipse")):
            for display in referenced(node, "display"):
                display.SetVisibility(drawing in slicesOf)
                display.SetViewNodeIDs(slicesOf.get(drawing, ()))


def frame(case: Case, lesions: list[SceneLesion] | None = None) -> None:
    """Show each view whole, or close up on its part of `lesions`."""
    for view, sliceNode, _ in _slices(case):
        grid = case.grid(view)
        corners = flipRasLps(grid.corners_lps())
        centre = flipRasLps(grid.to_lps(np.array(grid.shape) // 2))
        sizes = np.ptp(corners @ slicer.util.arrayFromVTKMatrix(sliceNode.GetSliceToRAS())[:3, :2], axis=0)
        for lesion in lesions or ():
            if lesion.view == view and lesion.outline:
                extents = np.multiply(lesion.outline.voxels.shape, grid.spacing_mm)
                diameter = extents[np.array(grid.shape) > 1].max(initial=1)
                sizes = np.minimum(sizes, max(CLOSE_UP_SIZES * diameter, sizes.max() / 5))
            if lesion.view == view and (position := lesion.centreRas()) is not None:
                centre = position
        width, height = np.maximum(sliceNode.GetDimensions()[:2], 1)
        mmPerPixel = max(sizes[0] / width, sizes[1] / height)
        with slicer.util.NodeModify(sliceNode):
            sliceNode.SetFieldOfView(mmPerPixel * width, mmPerPixel * height, sliceNode.GetFieldOfView()[2])
            sliceNode.SetSliceOrigin(0, 0, 0)
            sliceNode.JumpSliceByCentering(*centre)


def showOverlay(case: Case, name: str | None) -> None:
    """Draw the map of this name over the exam, or none. Slicer shows the legend of whatever is drawn."""
    isFlat = isProjection(case, name)
    if isFlat:
        frame(case)
    for view, sliceNode, layers in _slices(case):
        volume = mapNode(case, name, view)
        if volume and isFlat:
            volume = volume if _faces(sliceNode, grid := frames.worldGrid(volume)) else None
            if volume:
                sliceNode.JumpSliceByOffsetting(*flipRasLps(grid.index_to_lps[:3, 3]))
        _setOverlay(layers, volume)
    setOpacity(case, 1 if isFlat else USUAL_OPACITY)


def isProjection(case: Case, name: str | None) -> bool:
    return any(each["name"] == name and each["projection"] for each in case.results.get("maps", ()))


def setOpacity(case: Case, opacity: float) -> None:
    for _, _, layers in _slices(case):
        layers.SetForegroundOpacity(opacity)
        layers.SetLabelOpacity(opacity)


def shownOverlay(case: Case) -> tuple[str | None, float]:
    """Its name and opacity."""
    names = {node.GetID(): node.GetAttribute(frames.RESULT_ATTRIBUTE) for node in case.resultNodes}
    for _, _, layers in _slices(case):
        if name := names.get(layers.GetForegroundVolumeID()) or names.get(layers.GetLabelVolumeID()):
            return name, layers.GetForegroundOpacity()
    return None, USUAL_OPACITY


def crosshair() -> Node | None:
    return slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLCrosshairNode")


def viewUnderCursor(case: Case) -> int:
    cursor = crosshair()
    under = cursor and cursor.GetCursorPositionXYZ([0.0, 0.0, 0.0])
    return next((view for view, sliceNode, _ in _slices(case) if sliceNode is under), 0)


def _setOverlay(layers: Node, volume: Node | None) -> None:
    isLabels = volume is not None and volume.IsA("vtkMRMLLabelMapVolumeNode")
    # Legends follow a change of layers only while these flags are up.
    layers.SetInteractionFlags(layers.ForegroundVolumeFlag | layers.LabelVolumeFlag)
    layers.SetForegroundVolumeID(volume.GetID() if volume and not isLabels else None)
    layers.SetLabelVolumeID(volume.GetID() if volume and isLabels else None)
    layers.Modified()
    layers.SetInteractionFlags(0)


def _sliceCount(case: Case) -> int:
    return len(ORIENTATIONS) if case.modality.frame_axis else len(case.viewNodes)


def _slices(case: Case) -> Iterator[tuple[int, Node, Node]]:
    """For each slice view in use: the case's view in it, its node, and the node that holds its layers."""
    for index in range(_sliceCount(case) if case.examNodes else 0):
        sliceNode, layers = (
            slicer.mrmlScene.GetSingletonNode(layouts.sliceName(index), className)
            for className in ("vtkMRMLSliceNode", "vtkMRMLSliceCompositeNode")
        )
        if sliceNode and layers:
            yield 0 if case.modality.frame_axis else index, sliceNode, layers


def _faces(sliceNode: Node, flat: Grid) -> bool:
    normal = slicer.util.arrayFromVTKMatrix(sliceNode.GetSliceToRAS())[:3, 2]
    return bool(abs(flipRasLps(normal) @ flat.axes_lps[:, flat.slice_axis]) > 0.9)
