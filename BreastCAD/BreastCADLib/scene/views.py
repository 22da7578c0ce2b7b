"""What the slice views show of a case. Without views, as when Slicer runs headless, nothing happens."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice

import numpy as np
import slicer

from BreastCADLogic.imaging.grid import Grid
from BreastCADLogic.imaging.mask import Mask

from . import frames, layouts, lesions, maps, markups, results, segments
from .nodes import Node, isSamePatient, referenced, removeNodes
from .state import Case, cases
from .volumes import flipRasLps, pixelsOf

ORIENTATIONS = ("Axial", "Sagittal", "Coronal")
USUAL_OPACITY = 0.85
CLOSE_UP_SIZES = 3.5
"""A close-up spans this many lesion diameters."""
_LABELS = "BreastCAD labels"
_LAYER_ROLES = ("backgroundVolume", "foregroundVolume", "labelVolume")


def showCase(case: Case) -> None:
    """Lay out the views for the case, and put its exam, its marks and its main map in them."""
    volumes = case.views
    lesions.drawEllipses(case)
    # Segment Editor puts its last image into the views whenever it is opened or the layout changes.
    if slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
        showMarks(case)
        segments.pointEditorAt(lesions.ensureSegmentation(case, 0), volumes[0])
    layOut(case, withResults=bool(case.results))
    # In the views of other layouts too, where the case's marks would lie over the last patient.
    for layers in allLayers():
        _setOverlay(layers, None)
        if _isStranger(layers.GetNodeReference(_LAYER_ROLES[0]), case):
            layers.SetBackgroundVolumeID(None)
    if case.isSeries:
        frames.showFrame(case.viewNodes[0], case.backdropFrame)
    for index, (view, sliceNode, layers) in enumerate(_slices(case)):
        layers.SetLinkedControl(bool(layers.GetLinkedControl() and case.isSeries))
        layers.SetBackgroundVolumeID(volumes[view].GetID())
        sliceNode.SetOrientation(_orientations(case.grid(0))[index] if case.isSeries else "Axial")
        sliceNode.RotateToVolumePlane(volumes[view], not case.isSeries)
    showMarks(case)
    mainMaps = (each["name"] for each in case.maps if each["headline"] and not each["projection"])
    showOverlay(case, next(mainMaps, None))


def showLesion(case: Case, name: str) -> None:
    """Jump to the lesion, and plot its first curve."""
    frame(case, [lesion for lesion in lesions.allLesions(case) if lesion.name == name])
    showCharts(case, name)


def showCharts(case: Case, lesionName: str) -> None:
    layouts.showChart(next(iter(results.charts(case, lesionName)), None))
    layouts.showTable(results.table(case, "measurements"))


def withdraw(*, keepImages: bool) -> None:
    """Take every case's marks, maps, plot and table out of the views."""
    showMarks(None)
    _removeLabels()
    own = [node for case in cases() for node in case.resultNodes + referenced(case.node, "cursor")]
    if layouts.shownChart() in own:
        layouts.showChart(None)
    if layouts.shownTable() in own:
        layouts.showTable(None)
    for layers in allLayers():
        for role in _LAYER_ROLES:
            if layers.GetNodeReference(role) in own or (role == _LAYER_ROLES[0] and not keepImages):
                layers.SetNodeReferenceID(role, None)
    showLegends()


def showsStranger(case: Case) -> bool:
    """Whether any of the case's views shows an image that may be another patient's."""
    shown = (layers.GetNodeReference(role) for _, _, layers in _slices(case) for role in _LAYER_ROLES)
    return any(_isStranger(volume, case) for volume in shown)


def allLayers() -> list[Node]:
    """For each slice view, the node that says which volumes it shows."""
    return slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")


def layOut(case: Case, withResults: bool) -> None:
    layouts.setLayout(_sliceCount(case), withResults)


def isShown(case: Case) -> bool:
    return not (layouts.lacksSlices() or showsStranger(case)) and all(
        layers.GetBackgroundVolumeID() == case.views[view].GetID() for view, _, layers in _slices(case)
    )


def showMarks(case: Case | None) -> None:
    """Only this case's, and each only in its own view: all pictures lie in the same place."""
    slicesOf: dict[Node, list[str]] = {}
    for view in range(len(case.viewNodes)) if case else ():
        assert case
        sliceIds = [f"vtkMRMLSliceNode{layouts.sliceName(view)}"] if case.viewNodes[1:] else []
        slicesOf |= dict.fromkeys(case.drawings(view), sliceIds)
    for drawing in (drawing for each in cases() for drawing in each.drawings()):
        for node in (drawing, *referenced(drawing, "ellipse")):
            for display in referenced(node, "display"):
                display.SetVisibility(drawing in slicesOf)
                display.SetViewNodeIDs(slicesOf.get(drawing, ()))


def frame(case: Case, shown: Sequence[lesions.SceneLesion]) -> None:
    """Show each view close up on its part of a lesion, or whole if it has none."""
    for view, sliceNode, _ in _slices(case):
        grid = case.grid(view)
        centre, sizes = flipRasLps(grid.to_lps(np.array(grid.shape) // 2)), _sizesMm(grid, sliceNode)
        for lesion in shown:
            if lesion.view == view and lesion.outline:
                extents = np.multiply(lesion.outline.voxels.shape, grid.spacing_mm)
                diameter = extents[np.array(grid.shape) > 1].max(initial=1)
                sizes = np.minimum(sizes, max(CLOSE_UP_SIZES * diameter, sizes.max() / 5))
            if lesion.view == view and (position := lesion.centreRas()) is not None:
                centre = position
        _showField(sliceNode, centre, sizes)


def jumpTo(case: Case, ras: Sequence[float]) -> None:
    for _, sliceNode, _ in _slices(case):
        sliceNode.JumpSliceByCentering(*ras)


def showOverlay(case: Case, name: str | None) -> None:
    """Draw the map of this name over the exam, or none. A projection fills the view that faces it."""
    isFlat = _isProjection(case, name)
    if _removeLabels() or showsProjection(case):
        showMarks(case)
    for view, sliceNode, layers in _slices(case):
        volume = maps.mapNode(case, name, view)
        if volume and isFlat and _faces(sliceNode, volume):
            _frameProjection(case, sliceNode, volume)
        elif isFlat:
            volume = None
        _setOverlay(layers, volume)
    setOpacity(case, 1 if isFlat else USUAL_OPACITY)
    showLegends()


def followLayers(case: Case | None) -> None:
    """The user can also change a view's layers in its own toolbar."""
    if case and not showsProjection(case) and _removeLabels():
        showMarks(case)
    showLegends()


def showLegends() -> None:
    """Each map that is drawn gets its legend in the first view that shows it, and no other map has one."""
    shownIn = {layers.GetNodeReference(role): layers for layers in allLayers()[::-1] for role in _LAYER_ROLES}
    for volume in (node for case in cases() for node in case.resultNodes):
        if legend := maps.legendOf(volume):
            if sliceNode := volume in shownIn and _sliceNode(shownIn[volume].GetLayoutName()):
                legend.SetViewNodeIDs([sliceNode.GetID()])
                maps.fitLegend(legend, sliceNode.GetDimensions()[:2])
            legend.SetVisibility(bool(sliceNode))


def mainProjection(case: Case) -> str | None:
    """The name of the one that faces the large view."""
    for _, sliceNode, _ in islice(_slices(case), 1):
        for entry in case.maps:
            if entry["projection"] and _faces(sliceNode, maps.mapNode(case, entry["name"])):
                return entry["name"]
    return None


def showsProjection(case: Case) -> bool:
    return _isProjection(case, shownOverlay(case))


def shownOverlay(case: Case) -> str | None:
    shown = [layers.GetNodeReference(role) for _, _, layers in _slices(case) for role in _LAYER_ROLES[1:]]
    own = {node: node.GetAttribute(frames.RESULT_ATTRIBUTE) for node in case.resultNodes}
    return next(filter(None, map(own.get, shown)), None)


def opacity(case: Case) -> float:
    return next((layers.GetForegroundOpacity() for _, _, layers in _slices(case)), USUAL_OPACITY)


def setOpacity(case: Case, opacity: float) -> None:
    for _, _, layers in _slices(case):
        layers.SetForegroundOpacity(opacity)
        layers.SetLabelOpacity(opacity)


def crosshair() -> Node | None:
    return slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLCrosshairNode")


def viewUnderCursor(case: Case) -> int:
    cursor = crosshair()
    under = cursor and cursor.GetCursorPositionXYZ([0.0, 0.0, 0.0])
    return next((view for view, sliceNode, _ in _slices(case) if sliceNode is under), 0)


class _Fit:
    """Keeps a field in a slice view until the user zooms: a new layout gets its sizes only later."""

    def __init__(self, sliceNode: Node) -> None:
        self._node = sliceNode
        self._sizesMm: np.ndarray | None = None
        self._dimensions, self._field = sliceNode.GetDimensions(), sliceNode.GetFieldOfView()
        sliceNode.AddObserver("ModifiedEvent", self._onModified, -1.0)

    def show(self, sizesMm: np.ndarray) -> None:
        self._sizesMm, self._dimensions = sizesMm, self._node.GetDimensions()
        pixels = np.maximum(self._dimensions[:2], 1)
        self._field = (*(pixels * max(sizesMm / pixels)), self._node.GetFieldOfView()[2])
        self._node.SetFieldOfView(*self._field)

    def _onModified(self, *event: object) -> None:
        if self._node.GetDimensions() != self._dimensions:
            self._dimensions = self._node.GetDimensions()
            if self._sizesMm is not None:
                self.show(self._sizesMm)
            showLegends()
        elif not np.allclose(self._node.GetFieldOfView()[:2], self._field[:2]):
            self._sizesMm = None
        else:
            self._node.UpdateMatrices()  # It skips this when it is changed from within an update.


_fitOf = cache(_Fit)


def _showField(sliceNode: Node, centreRas: np.ndarray, sizesMm: np.ndarray) -> None:
    with slicer.util.NodeModify(sliceNode):
        _fitOf(sliceNode).show(sizesMm)
        sliceNode.SetSliceOrigin(0, 0, 0)
        sliceNode.JumpSliceByCentering(*centreRas)


def _toRas(sliceNode: Node) -> np.ndarray:
    """As columns: the view's two axes, its normal, and a point in it."""
    return slicer.util.arrayFromVTKMatrix(sliceNode.GetSliceToRAS())[:3]


def _sizesMm(grid: Grid, sliceNode: Node) -> np.ndarray:
    """The width and height of a grid as a view sees it."""
    return np.ptp(flipRasLps(grid.corners_lps()) @ _toRas(sliceNode)[:, :2], axis=0)


def _faces(sliceNode: Node, projection: Node) -> bool:
    grid = frames.worldGrid(projection)
    return bool(abs(flipRasLps(_toRas(sliceNode)[:, 2]) @ grid.axes_lps[:, grid.slice_axis]) > 0.9)


def _orientations(grid: Grid) -> list[str]:
    """The acquired plane first, for the large view."""
    acquired = ("Sagittal", "Coronal", "Axial")[np.abs(grid.axes_lps[:, grid.slice_axis]).argmax()]
    return sorted(ORIENTATIONS, key=lambda orientation: orientation != acquired)


def _isProjection(case: Case, name: str | None) -> bool:
    return any(each["name"] == name and each["projection"] for each in case.maps)


def _frameProjection(case: Case, sliceNode: Node, volume: Node) -> None:
    """Fill the view with it. Names take the place of the marks, which would show one slice's cut."""
    grid, filled = frames.worldGrid(volume), pixelsOf(volume) > 0
    part = grid.crop(Mask.from_voxels(filled, grid).window) if filled.any() else grid
    _showField(sliceNode, flipRasLps(part.corners_lps().mean(axis=0)), 1.1 * _sizesMm(part, sliceNode))
    others = [node.GetID() for _, node, _ in _slices(case) if node is not sliceNode]
    for display in (display for drawing in case.drawings() for display in referenced(drawing, "display")):
        display.SetViewNodeIDs(others)
    labels, (_, _, normal, origin) = markups.addLabels(_LABELS, sliceNode), _toRas(sliceNode).T
    for lesion in lesions.chosenLesions(case):
        if (centre := lesion.centreRas()) is not None:
            labels.AddControlPointWorld(centre - (centre - origin) @ normal * normal, f"      {lesion.name}")


def _removeLabels() -> bool:
    """Returns whether there were any."""
    points = slicer.util.getNodesByClass("vtkMRMLMarkupsFiducialNode")
    removeNodes(labels := [node for node in points if node.GetName() == _LABELS])
    return bool(labels)


def _isStranger(volume: Node | None, case: Case) -> bool:
    own = [*map(frames.shownVolume, case.images), *case.resultNodes]
    return not (volume is None or volume in own or isSamePatient(volume, own[0]))


def _setOverlay(layers: Node, volume: Node | None) -> None:
    isLabels = volume is not None and volume.IsA("vtkMRMLLabelMapVolumeNode")
    # A view that is newer than a legend takes it up only while these flags are set.
    layers.SetInteractionFlags(layers.ForegroundVolumeFlag | layers.LabelVolumeFlag)
    layers.SetForegroundVolumeID(volume.GetID() if volume and not isLabels else None)
    layers.SetLabelVolumeID(volume.GetID() if volume and isLabels else None)
    layers.Modified()
    layers.SetInteractionFlags(0)


def _sliceCount(case: Case) -> int:
    return len(ORIENTATIONS) if case.isSeries else len(case.viewNodes)


def _sliceNode(name: str) -> Node:
    return slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLSliceNode")


def _slices(case: Case) -> Iterator[tuple[int, Node, Node]]:
    """For each slice view in use: the case's view in it, its node, and the node that holds its layers."""
    for index in range(_sliceCount(case) if case.examNodes else 0):
        sliceNode = _sliceNode(layouts.sliceName(index))
        layers = slicer.mrmlScene.GetSingletonNode(layouts.sliceName(index), "vtkMRMLSliceCompositeNode")
        if sliceNode and layers:
            yield 0 if case.isSeries else index, sliceNode, layers
