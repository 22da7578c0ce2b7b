"""Finding and applying a translation with SimpleITK."""

import numpy as np
import SimpleITK as sitk

from ..imaging.image import Image
from ..imaging.sitk import to_sitk

MOST_SAMPLES = 12_000


def refined_shift_mm(fixed: Image, moving: Image, start_mm: np.ndarray) -> np.ndarray:
    """The shift near `start_mm` at which `moving` correlates best with `fixed`, in patient coordinates."""
    # ITK's gradient filters need four voxels along every axis.
    if min(fixed.grid.shape) < 4:
        return start_mm
    method = sitk.ImageRegistrationMethod()
    method.SetNumberOfThreads(1)
    method.SetNumberOfWorkUnits(1)
    method.SetMetricAsCorrelation()
    if fixed.voxels.size > MOST_SAMPLES:
        method.SetMetricSamplingStrategy(method.RANDOM)
        method.SetMetricSamplingPercentage(MOST_SAMPLES / fixed.voxels.size, seed=1)
    method.SetMetricUseFixedImageGradientFilter(False)
    method.SetMetricUseMovingImageGradientFilter(False)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(
        learningRate=0.2, minStep=0.03, numberOfIterations=20, gradientMagnitudeTolerance=1e-8
    )
    method.SetInitialTransform(sitk.TranslationTransform(3, start_mm.tolist()))
    return np.array(method.Execute(to_sitk(fixed), to_sitk(moving)).GetParameters())


def translated(image: Image, shift_mm: np.ndarray) -> Image:
    """On the same grid, what `image` shows `shift_mm` further on; NaN where that lies outside it."""
    return resampled(image, sitk.TranslationTransform(3, shift_mm.tolist()))


def resampled(image: Image, transform: sitk.Transform) -> Image:
    voxels = image.voxels.astype(np.float32)
    # A spline keeps edges sharp, so enhancement is not diluted; but it would spread one NaN everywhere.
    interpolator = sitk.sitkBSpline if np.isfinite(voxels).all() else sitk.sitkLinear
    moved = sitk.Resample(to_sitk(Image(voxels, image.grid)), transform, interpolator, np.nan)
    return Image(sitk.GetArrayFromImage(moved), image.grid)
