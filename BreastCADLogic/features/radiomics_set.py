"""The 100 radiomics features of Sun et al. (2021), with the names and values of pyradiomics."""

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..core.errors import InputError, NotMeasurableError
from ..core.limits import LESION_BOX_VOXELS
from ..imaging.mask import Mask
from .first_order import first_order_features
from .glcm import glcm_features_by_direction
from .levels import GreyLevels, fixed_width_levels
from .radiomics_names import GLCM
from .shape import Shape
from .size_features import size_features

if TYPE_CHECKING:
    import SimpleITK as sitk

ONE_LEVEL_VALUES = {"Correlation": 1.0, "Imc1": 0.0}
"""What pyradiomics gives where these formulas divide by zero."""


class LesionRadiomics:
    """One lesion, whose shape is worked out once for any number of maps."""

    def __init__(self, mask: Mask, shape_mask: Mask | None = None) -> None:
        """`shape_mask` is the same lesion in the order of axes that the shape features are to see."""
        LESION_BOX_VOXELS.check(mask.voxels.size, "The lesion")
        self.mask = mask
        self.shape = Shape(shape_mask or mask, closed_mesh=False)

    def features(self, values: np.ndarray, bin_width: float) -> dict[str, float]:
        """All 100, NaN where undefined, from one value per voxel in the order of `voxels[mask.voxels]`.

        Voxels without a finite value count as outside the lesion for everything but shape.
        """
        region, finite = self.mask.voxels, np.isfinite(values)
        if not finite.all():
            if not finite.any():
                raise NotMeasurableError("No voxel of the lesion has a value.")
            region = region.copy()
            region[self.mask.voxels] = finite
            values = values[finite]
        grey = GreyLevels(region, fixed_width_levels(values, bin_width))
        first_order = first_order_features(values, grey.histogram, self.mask.grid.voxel_volume_mm3)
        return (
            self.shape_features
            | {f"firstorder.{name}": value for name, value in first_order.items()}
            | {f"glcm.{name}": value for name, value in zip(GLCM, _glcm_means(grey), strict=True)}
            | size_features(grey)
        )

    @cached_property
    def shape_features(self) -> dict[str, float]:
        shape = self.shape
        major, minor, least = shape.axis_lengths_mm.tolist()
        in_slice, in_column, in_row, in_space = shape.mesh_diameters_mm
        area, volume = shape.mesh_area_mm2, shape.mesh_volume_mm3
        return {
            "shape.Elongation": minor / major if major else math.nan,
            "shape.Flatness": least / major if major else math.nan,
            "shape.LeastAxisLength": least,
            "shape.MajorAxisLength": major,
            "shape.Maximum2DDiameterColumn": in_column,
            "shape.Maximum2DDiameterRow": in_row,
            "shape.Maximum2DDiameterSlice": in_slice,
            "shape.Maximum3DDiameter": in_space,
            "shape.MeshVolume": volume,
            "shape.MinorAxisLength": minor,
            "shape.Sphericity": (36 * math.pi * volume**2) ** (1 / 3) / area,
            "shape.SurfaceArea": area,
            "shape.SurfaceVolumeRatio": area / volume if volume else math.nan,
            "shape.VoxelVolume": shape.volume_mm3,
        }


def radiomics(
    image: "sitk.Image", mask: "sitk.Image", bin_width: float = 25, *, label: int | None = None
) -> dict[str, float]:
    """The 100 shape, first-order and texture features of a lesion.

    Parameters
    ----------
    image, mask : SimpleITK images
        On one grid, with spacing in mm. The lesion is the mask's non-zero voxels.
    bin_width
        Of the grey levels, in the image's units.
    label
        The lesion's value, which a mask of several values needs.

    Returns
    -------
    dict
        Such as {"glcm.Contrast": 3.2}, with NaN where a feature is undefined.
    """
    from SimpleITK import GetArrayViewFromImage

    from ..imaging.sitk import grid_of

    if not 0 < bin_width < math.inf:
        raise InputError(f"The bin width must be a positive number, not {bin_width}.")
    for name, given in (("image", image), ("mask", mask)):
        if given.GetDimension() > 3 or given.GetNumberOfComponentsPerPixel() > 1:
            raise InputError(f"The {name} has several values per voxel. Pass one frame or channel of it.")
    grid = grid_of(image)
    if not image.IsSameImageGeometryAs(mask) and not grid.matches(grid_of(mask)):
        raise InputError(
            f"The mask ({grid_of(mask).describe_extent()}) is not on the grid of the image "
            f"({grid.describe_extent()}). Resample it onto the image first."
        )
    # Without a copy, since the lesion is often a small part of the image.
    voxels, labels = (GetArrayViewFromImage(given).reshape(grid.shape) for given in (image, mask))
    lesion = Mask.from_voxels(labels != 0 if label is None else labels == label, grid)
    found = labels[lesion.window][lesion.voxels]
    if found.min() != found.max():
        raise InputError(
            f"The mask holds values from {found.min():g} to {found.max():g}. Choose one with `label`."
        )
    try:
        return LesionRadiomics(lesion).features(voxels[lesion.window][lesion.voxels], bin_width)
    except NotMeasurableError as reason:
        raise InputError(f"{reason} Check the image, its units and the mask.") from None


def _glcm_means(grey: GreyLevels) -> list[float]:
    try:
        by_direction = glcm_features_by_direction(grey)
    except NotMeasurableError:
        return [math.nan] * len(GLCM)
    for name, value in ONE_LEVEL_VALUES.items():
        by_direction[name][np.isnan(by_direction[name])] = value
    return np.mean([by_direction[name] for name in GLCM], axis=1).tolist()
