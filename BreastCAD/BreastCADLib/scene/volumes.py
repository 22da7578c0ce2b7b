"""Between the library's images (array order, LPS) and Slicer's volumes (IJK, RAS)."""

import numpy as np
import slicer
import vtk
from numpy.typing import ArrayLike
from vtkmodules.util.numpy_support import create_vtk_array, get_vtk_array_type, vtk_to_numpy

from BreastCADLogic.core.errors import InputError
from BreastCADLogic.imaging.grid import Grid
from BreastCADLogic.imaging.mask import Mask

from .nodes import Node, addNode

RAS_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
_IJK_INDEX = [2, 1, 0, 3]
_STORED_AS = {"bool": "uint8", "int64": "float64", "uint64": "float64", "float16": "float32"}
"""Slicer's images cannot hold these types."""


def flipRasLps(points: ArrayLike) -> np.ndarray:
    return np.asarray(points, float) * RAS_LPS.diagonal()[:3]


def ijkToRas(grid: Grid) -> vtk.vtkMatrix4x4:
    return slicer.util.vtkMatrixFromArray(RAS_LPS @ grid.index_to_lps[:, _IJK_INDEX])


def gridOfImage(image: vtk.vtkImageData, matrix: vtk.vtkMatrix4x4) -> Grid:
    """The grid of an image's extent, which need not start at zero."""
    extent = np.reshape(image.GetExtent(), (3, 2))[::-1].tolist()
    unbounded = Grid((1, 1, 1), (RAS_LPS @ slicer.util.arrayFromVTKMatrix(matrix))[:, _IJK_INDEX])
    return unbounded.crop(tuple(slice(first, last + 1) for first, last in extent))


def localGrid(volume: Node) -> Grid:
    """The grid without any parent transform."""
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    return gridOfImage(_imageOf(volume), matrix)


def toWorld(node: Node) -> np.ndarray:
    """The node's parent transforms as one matrix on LPS coordinates."""
    matrix, parent = vtk.vtkMatrix4x4(), node.GetParentTransformNode()
    if parent is not None and not parent.IsTransformToWorldLinear():
        raise InputError(
            "The exam or its segmentation is under a warping transform. Harden it in the Data module first."
        )
    slicer.vtkMRMLTransformNode.GetMatrixTransformBetweenNodes(parent, None, matrix)
    return RAS_LPS @ slicer.util.arrayFromVTKMatrix(matrix) @ RAS_LPS


def moved(grid: Grid, matrix: np.ndarray) -> Grid:
    return Grid(grid.shape, matrix @ grid.index_to_lps, grid.calibrated)


def pixelsOf(volume: Node) -> np.ndarray:
    """A view of shape (slice, row, column), with a last axis if there are several components."""
    image = _imageOf(volume)
    flat = vtk_to_numpy(image.GetPointData().GetScalars())
    return flat.reshape(*reversed(image.GetDimensions()), *flat.shape[1:])


def addVolume(pixels: np.ndarray, grid: Grid, name: str, className: str = "vtkMRMLScalarVolumeNode") -> Node:
    """In colour if `pixels` have a fourth axis."""
    volume = addNode("vtkMRMLVectorVolumeNode" if pixels.ndim == 4 else className, name)
    if pixels.ndim == 4:
        volume.SetVoxelVectorType(volume.VoxelVectorTypeColorRGB)
    fillVolume(volume, pixels, grid)
    return volume


def fillVolume(volume: Node, pixels: np.ndarray, grid: Grid) -> None:
    """The volume takes over the array's memory, since a copy of a whole exam would keep the user waiting."""
    pixels = np.require(pixels, _STORED_AS.get(pixels.dtype.name, pixels.dtype.name), ["C", "W"])
    scalars, image = create_vtk_array(get_vtk_array_type(pixels.dtype)), vtk.vtkImageData()
    scalars.SetNumberOfComponents(pixels.shape[3] if pixels.ndim == 4 else 1)
    scalars.SetVoidArray(pixels, pixels.size, 1)
    scalars.AddObserver("UserEvent", lambda *event: pixels)  # Keeps the array for as long as VTK uses it.
    image.SetDimensions(pixels.shape[2::-1])
    image.GetPointData().SetScalars(scalars)
    volume.SetIJKToRASMatrix(ijkToRas(grid))
    volume.SetAndObserveImageData(image)


def fitWindow(volume: Node) -> None:
    """For the frame now shown: a window set on the first would turn an enhancing lesion white."""
    pixels, display = pixelsOf(volume), volume.GetDisplayNode()
    sample = pixels.reshape(-1)[:: pixels.size // 200_000 * 2 + 1]
    if display and pixels.ndim == 3 and np.isfinite(sample).any():
        display.SetAutoWindowLevel(False)
        display.SetWindowLevelMinMax(*np.percentile(sample[np.isfinite(sample)], (0.1, 99.95)))


def widenWindow(volume: Node, mask: Mask) -> None:
    """A cancer is too small to count in the exam's percentiles, and would be drawn plain white."""
    pixels, display = pixelsOf(volume), volume.GetDisplayNode()
    top = float(np.nanmax(pixels[mask.window][mask.voxels]))
    if display and pixels.ndim == 3 and top > display.GetWindowLevelMax():
        display.SetAutoWindowLevel(False)
        display.SetWindowLevelMinMax(display.GetWindowLevelMin(), top)


def _imageOf(volume: Node) -> vtk.vtkImageData:
    image = volume.GetImageData()
    if image is None or image.GetPointData().GetScalars() is None:
        raise InputError("One of the exam's volumes is empty. Load it again.")
    return image
