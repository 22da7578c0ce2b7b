"""Segments as masks on an exam's grid, one at a time so that overlaps survive, and back."""

import hashlib

import numpy as np
import slicer
import vtk
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from BreastCADLogic.core.errors import InputError
from BreastCADLogic.files.marks.masks import SEGMENT_COLOURS
from BreastCADLogic.imaging.alignment import align_mask
from BreastCADLogic.imaging.grid import Grid
from BreastCADLogic.imaging.mask import Mask

from .nodes import Node, addNode, fileBeside, singleton
from .volumes import gridOfImage, ijkToRas, moved, toWorld

LABELMAP = slicer.vtkSegmentationConverter.GetBinaryLabelmapRepresentationName()
_lastMasks: dict[tuple[str, str], tuple[object, Mask | None]] = {}
"""The panel asks at every refresh, and only the segment that is being painted has changed."""


def addSegmentation(volume: Node, name: str) -> Node:
    segmentation = addNode("vtkMRMLSegmentationNode", name)
    segmentation.CreateDefaultDisplayNodes()
    segmentation.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    ensureGeometry(segmentation, volume)
    fileBeside(segmentation, volume)
    # A fill would tint the maps under it.
    segmentation.GetDisplayNode().SetOpacity2DFill(0.1)
    segmentation.GetDisplayNode().SetSliceIntersectionThickness(2)
    return segmentation


def ensureGeometry(segmentation: Node, volume: Node) -> None:
    """Without one, Slicer would turn a surface into voxels on a grid of its own, however fine."""
    name = slicer.vtkSegmentationConverter.GetReferenceImageGeometryParameterName()
    if not segmentation.GetSegmentation().GetConversionParameter(name):
        segmentation.SetReferenceImageGeometryParameterFromVolumeNode(volume)


def pointEditorAt(segmentation: Node, volume: Node) -> Node:
    """Set what Segment Editor opens on, and return its settings."""
    settings = singleton("vtkMRMLSegmentEditorNode", "SegmentEditor")
    with slicer.util.NodeModify(settings):
        if settings.GetSegmentationNode() is not segmentation:
            settings.SetSelectedSegmentID(None)
            # By default, painting one lesion would erase part of another.
            settings.SetOverwriteMode(settings.OverwriteNone)
        settings.SetAndObserveSegmentationNode(segmentation)
        settings.SetAndObserveSourceVolumeNode(volume)
    return settings


def segmentOf(segmentation: Node, segmentId: str) -> Node:
    return segmentation.GetSegmentation().GetSegment(segmentId)


def maskOf(segmentation: Node, segmentId: str, grid: Grid) -> Mask | None:
    """The segment on `grid`, through any parent transform; None if it is empty."""
    key = segmentation.GetID(), segmentId
    state = _changedAt(segmentation, segmentId), grid.shape, grid.index_to_lps.tobytes()
    if key not in _lastMasks or _lastMasks[key][0] != state:
        _lastMasks[key] = state, _exportMask(segmentation, segmentId, grid)
    return _lastMasks[key][1]


def _exportMask(segmentation: Node, segmentId: str, grid: Grid) -> Mask | None:
    segmentation.CreateBinaryLabelmapRepresentation()
    labelmap = slicer.vtkOrientedImageData()
    # The node's method, since the logic's returns every segment that shares this one's layer.
    if not segmentation.GetBinaryLabelmapRepresentation(segmentId, labelmap) or labelmap.IsEmpty():
        return None
    slicer.vtkSlicerSegmentationsModuleLogic.ApplyParentTransformToOrientedImageData(segmentation, labelmap)
    matrix = vtk.vtkMatrix4x4()
    labelmap.GetImageToWorldMatrix(matrix)
    drawnGrid = gridOfImage(labelmap, matrix)
    inside = vtk_to_numpy(labelmap.GetPointData().GetScalars()).reshape(drawnGrid.shape)
    if not inside.any():
        return None
    return align_mask(Mask.from_voxels(inside, drawnGrid), grid, segmentOf(segmentation, segmentId).GetName())


def _changedAt(segmentation: Node, segmentId: str) -> tuple[int, ...]:
    segments = segmentation.GetSegmentation()
    segment, parent = segments.GetSegment(segmentId), segmentation.GetParentTransformNode()
    source = segment.GetRepresentation(segments.GetSourceRepresentationName())
    return segment.GetMTime(), source and source.GetMTime(), parent and parent.GetTransformToWorldMTime()


def maskDigest(mask: Mask | None) -> str:
    if mask is None:
        return ""
    return hashlib.sha256(str(mask.window).encode() + np.packbits(mask.voxels).tobytes()).hexdigest()[:16]


def nextColour(segments: Node) -> tuple[float, float, float]:
    return SEGMENT_COLOURS[segments.GetNumberOfSegments() % len(SEGMENT_COLOURS)]


def takesVoxels(segmentation: Node) -> bool:
    segments = segmentation.GetSegmentation()
    return segments.GetSourceRepresentationName() == LABELMAP or not segments.GetNumberOfSegments()


def setSegment(segmentation: Node, segmentId: str, name: str, mask: Mask) -> str:
    """Replace a segment's voxels, or add a segment if the ID is empty. Returns its ID."""
    segments = segmentation.GetSegmentation()
    labelmap = slicer.vtkOrientedImageData()
    # The whole grid's matrix with the mask's extent keeps all segments on one lattice.
    labelmap.SetImageToWorldMatrix(ijkToRas(moved(mask.grid, np.linalg.inv(toWorld(segmentation)))))
    labelmap.SetExtent([bound for axis in reversed(mask.window) for bound in (axis.start, axis.stop - 1)])
    labelmap.GetPointData().SetScalars(numpy_to_vtk(mask.voxels.astype(np.uint8).ravel(), deep=True))
    if not takesVoxels(segmentation):
        raise InputError("The segmentation is made of surfaces, which voxels would replace. Choose another.")
    segments.SetSourceRepresentationName(LABELMAP)
    if not segmentId:
        return segmentation.AddSegmentFromBinaryLabelmapRepresentation(labelmap, name, nextColour(segments))
    # Segments that share a layer would lose the voxels that this one takes.
    segments.SeparateSegmentLabelmap(segmentId)
    logic = slicer.vtkSlicerSegmentationsModuleLogic
    logic.SetBinaryLabelmapToSegment(labelmap, segmentation, segmentId, logic.MODE_REPLACE)
    return segmentId
