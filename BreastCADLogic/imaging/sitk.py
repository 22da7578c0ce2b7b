"""Conversion to and from SimpleITK, whose axes run (column, row, slice): the reverse of ours."""

import os
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from .grid import Grid
from .image import Image


def to_sitk(image: Image) -> sitk.Image:
    """A 3D copy with the same geometry. Booleans become 0 and 1."""
    voxels = image.voxels
    converted = sitk.GetImageFromArray(voxels.view(np.uint8) if voxels.dtype == bool else voxels, False)
    converted.SetSpacing(image.grid.spacing_mm[::-1].tolist())
    converted.SetOrigin(image.grid.index_to_lps[:3, 3].tolist())
    converted.SetDirection(image.grid.axes_lps[:, ::-1].ravel().tolist())
    return converted


def header_reader(path: Path, image_io: str) -> sitk.ImageFileReader:
    """A reader that has read the file's header and none of its voxels."""
    reader = sitk.ImageFileReader()
    reader.SetFileName(os.fspath(path))
    reader.SetImageIO(image_io)
    reader.ReadImageInformation()
    return reader


def grid_of(source: sitk.Image | sitk.ImageFileReader, *, calibrated: bool = True) -> Grid:
    """The grid of the first three axes of an image, or of a reader that has read its header."""
    dimension = source.GetDimension()
    spatial = min(dimension, 3)
    steps_mm = np.reshape(source.GetDirection(), (dimension, dimension)) * source.GetSpacing()
    index_to_lps = np.eye(4)
    index_to_lps[:spatial, :spatial] = steps_mm[:spatial, :spatial]
    index_to_lps[:spatial, 3] = source.GetOrigin()[:spatial]
    index_to_lps[:3, :3] = index_to_lps[:3, 2::-1].copy()
    return Grid((*source.GetSize(), 1, 1)[2::-1], index_to_lps, calibrated)
