"""pyradiomics itself, as the reference for the 100 features."""

import logging
from collections import defaultdict

import numpy as np
import SimpleITK as sitk

from BreastCADLogic.features.radiomics_names import radiomics_catalogue


def as_sitk(voxels, spacing_mm=(1, 1, 1)):
    image = sitk.GetImageFromArray(voxels.astype(np.uint8) if voxels.dtype == bool else voxels)
    image.SetSpacing([float(step) for step in spacing_mm[::-1]])
    return image


def extractor_for_the_100(extractor_type, **settings):
    """Also serves flash-radiomics, which has the same interface."""
    logging.getLogger(extractor_type.__module__.partition(".")[0]).setLevel(logging.WARNING)
    extractor = extractor_type(additionalInfo=False, minimumROIDimensions=1, **settings)
    extractor.disableAllFeatures()
    names = defaultdict(list)
    for entry in radiomics_catalogue("", "", "", ()):
        family, name = entry.key.split(".")
        names[family].append(name)
    extractor.enableFeaturesByName(**names)
    return extractor


def by_our_keys(results):
    return {key.removeprefix("original_").replace("_", "."): float(value) for key, value in results.items()}


def pyradiomics_features(image, mask, bin_width=25):
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    return by_our_keys(
        extractor_for_the_100(RadiomicsFeatureExtractor, binWidth=bin_width).execute(image, mask)
    )
