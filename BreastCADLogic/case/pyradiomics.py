"""Further features and filters from a user's pyradiomics parameter file, where pyradiomics is installed."""

import copy
import logging
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import InputError, NotMeasurableError
from ..core.limits import Limit
from ..imaging.grid import enclosing, relative_to
from ..imaging.image import Image
from ..imaging.mask import Mask
from .contract import Modality
from .exam import Exam, Lesion
from .measurement import Measurement
from .settings import Settings

if TYPE_CHECKING:
    import SimpleITK as sitk

PARAMETER_FILE_BYTES = Limit(100_000, "bytes")
MOST_LEVELS = 1000
"""pyradiomics' matrices grow with the square of the number of levels, and MCC with the cube."""
FILTER_MARGIN_MM = 20.0
_UNBINNED_CLASSES = ("firstorder", "shape", "shape2D")
_RATIOS = ("Elongation", "Flatness", "Sphericity", "SphericalDisproportion", "Compactness1", "Compactness2")
_ADVICE = ("GLCM is symmetrical", "Fixed bin Count enabled")


def check_parameter_file(settings: Settings) -> None:
    if settings.radiomics_parameters:
        read_parameter_file(settings.radiomics_parameters)


def add_extra_features(
    measured: Measurement, modality: Modality[Any, Any], exam: Exam, lesion: Lesion, settings: Settings
) -> None:
    """Add the file's features as `MODALITY.pyradiomics.MAP.FILTER.CLASS.Name`."""
    if not settings.radiomics_parameters:
        return
    maps = [part for part in measured.maps if not part.classes and not part.projection]
    images = {"image": modality.view_image(exam, lesion.view)} | {part.name: part.image for part in maps}
    chosen = settings.radiomics_maps.replace(",", " ").split() or list(images)
    if unknown := [name for name in chosen if name not in images and f"maps.{name}" not in measured.omitted]:
        raise InputError(f"There is no map {unknown[0]!r} for pyradiomics. Choose from {', '.join(images)}.")
    parameters = read_parameter_file(settings.radiomics_parameters)
    bin_widths, warnings = {part.name: part.bin_width for part in maps}, []
    for name in (name for name in chosen if name in images):
        extra = extra_features(name, images[name], lesion.mask, parameters, bin_widths.get(name))
        prefix = f"{modality.name}.pyradiomics.{name}."
        measured.features |= {prefix + key: value for key, value in extra.features.items()}
        measured.omitted |= {prefix + key: reason for key, reason in extra.omitted.items()}
        warnings += extra.warnings
    measured.warnings += dict.fromkeys(warnings)


def read_parameter_file(path: Path) -> dict[str, Any]:
    """The content of a YAML or JSON parameter file, checked against pyradiomics' schema."""
    try:
        from radiomics.featureextractor import RadiomicsFeatureExtractor
        from ruamel.yaml import YAML, YAMLError
    except ImportError as error:
        raise InputError(
            f"A radiomics parameter file needs pyradiomics, which cannot be imported ({error}). "
            "Install it, or leave the parameter file out: the built-in features do not need it."
        ) from None
    try:
        PARAMETER_FILE_BYTES.check(path.stat().st_size, path.name)
        parameters = YAML(typ="safe", pure=True).load(path.read_bytes())
    except (OSError, YAMLError) as error:
        raise InputError(f"{path.name} cannot be read as YAML or JSON: {_one_line(error)}") from None
    if not isinstance(parameters, dict) or not parameters:
        raise InputError(f"{path.name} has no setting, imageType or featureClass section. Give at least one.")
    if isinstance(settings := parameters.get("setting"), dict):
        # The mask is already chosen and aligned, and a geometry tolerance would change all of SimpleITK.
        for ignored in ("label", "label_channel", "geometryTolerance"):
            settings.pop(ignored, None)
    try:
        with _messages():
            RadiomicsFeatureExtractor(copy.deepcopy(parameters))
    except Exception as error:  # The schema's checks raise whatever suits them.
        raise InputError(
            f"{path.name} is not a valid pyradiomics parameter file: {_one_line(error)}"
        ) from None
    return parameters


def extra_features(
    name: str, image: Image, mask: Mask, parameters: dict[str, Any], bin_width: float | None = None
) -> Measurement:
    """Features such as `original.ngtdm.Coarseness` of the image `name`, a crop of the mask's grid.

    `bin_width` applies where the parameters choose no bins.
    """
    from radiomics.featureextractor import RadiomicsFeatureExtractor
    from SimpleITK import GetArrayViewFromImage

    faults: dict[str, str] = {}

    def compute_checked(filtered: "sitk.Image", roi: "sitk.Image", image_type: str, **chosen: Any) -> Any:
        values = GetArrayViewFromImage(filtered)[GetArrayViewFromImage(roi) == 1]
        if fault := _binning_fault(values, chosen):
            faults[image_type] = fault
            chosen["binCount"] = 1  # Cheap, and still gives the features that need no bins.
        return RadiomicsFeatureExtractor.computeFeatures(extractor, filtered, roi, image_type, **chosen)

    try:
        with _messages() as records, np.errstate(all="ignore"):
            extractor = RadiomicsFeatureExtractor(copy.deepcopy(parameters), additionalInfo=False)
            extractor.computeFeatures, settings = compute_checked, extractor.settings
            settings.setdefault("binWidth", bin_width or 25)
            if (spacing := settings["resampledPixelSpacing"]) and not mask.grid.calibrated:
                raise NotMeasurableError("resampledPixelSpacing needs the pixel size, which is unknown.")
            filled, region = _as_sitk(image, mask)
            if filled.GetDimension() == 2:  # force2D would take away a second axis.
                settings.update(force2D=False, resampledPixelSpacing=spacing and spacing[:2])
            results = extractor.execute(filled, region)
    except (NotMeasurableError, ValueError) as error:  # Its way of refusing a mask, such as a single voxel.
        return Measurement(warnings=[f"The parameter file gives no features of {name}: {_one_line(error)}"])
    except Exception as error:
        raise InputError(
            f"pyradiomics cannot apply the parameter file to {name}: {_one_line(error)}"
        ) from None

    said = (record.getMessage().partition("\n")[0] for record in records)
    measurement = Measurement(
        warnings=[f"pyradiomics: {text}" for text in said if not text.startswith(_ADVICE)]
    )
    for full_name, value in results.items():
        image_type, family, feature = full_name.rsplit("_", 2)
        key = f"{image_type}.{family}.{feature}"
        if image_type in faults and (family not in _UNBINNED_CLASSES or feature in ("Entropy", "Uniformity")):
            measurement.omit([key], faults[image_type])
        elif not mask.grid.calibrated and _needs_pixel_size(image_type, family, feature):
            measurement.omit([key], "It needs the pixel size, which is unknown.")
        else:
            measurement.add({key: float(np.real(value))})
    return measurement


def _as_sitk(image: Image, mask: Mask) -> tuple["sitk.Image", "sitk.Image"]:
    """The image with room for filters, and the lesion's voxels that have a value. A picture becomes 2D.

    Filters would spread NaN over the lesion, so a voxel without a value takes the nearest one.
    """
    from scipy.ndimage import distance_transform_edt

    from ..imaging.sitk import to_sitk

    given = mask.grid.window_of(image.grid)
    window = enclosing([given, mask.grid.grow(mask.window, FILTER_MARGIN_MM)])
    grid = mask.grid.crop(window)
    voxels = np.full(grid.shape, np.nan, np.result_type(image.voxels, np.float32))
    voxels[relative_to(given, window)] = image.voxels
    missing = ~np.isfinite(voxels)
    region = mask.within(window) & ~missing
    if not region.any():
        raise NotMeasurableError("no voxel of the lesion has a value.")
    if missing.any():
        voxels = voxels[tuple(distance_transform_edt(missing, grid.spacing_mm, False, True))]
    filled, roi = to_sitk(Image(voxels, grid)), to_sitk(Image(region.view(np.uint8), grid))
    if 1 in grid.shape:
        plane = tuple(0 if axis == grid.slice_axis else slice(None) for axis in (2, 1, 0))
        return filled[plane], roi[plane]
    return filled, roi


def _binning_fault(values: np.ndarray, settings: Mapping[str, Any]) -> str:
    low, high, width = float(values.min()), float(values.max()), settings["binWidth"]
    count = settings.get("binCount") or (high - low) / width
    if not math.isfinite(count) or count > MOST_LEVELS:
        return (
            f"The bins give {count:,.0f} grey levels; the limit is {MOST_LEVELS}. Widen them or set binCount."
        )
    if 0 < count < 1:
        return f"Values from {low:g} to {high:g} do not fill one bin of {width:g}. Narrow it or set binCount."
    return ""


def _needs_pixel_size(image_type: str, family: str, feature: str) -> bool:
    in_mm = feature not in _RATIOS if family.startswith("shape") else feature == "TotalEnergy"
    return in_mm or image_type.startswith("log-sigma")


@contextmanager
def _messages() -> Iterator[list[logging.LogRecord]]:
    """Collect the warnings that pyradiomics, once imported, and its schema checker would print."""
    from logging.handlers import BufferingHandler

    collector = BufferingHandler(capacity=1_000_000)
    collector.setLevel(logging.WARNING)
    loggers = [logging.getLogger(name) for name in ("radiomics", "pykwalify.core")]
    before = [(logger.handlers, logger.propagate) for logger in loggers]
    for logger in loggers:
        logger.handlers, logger.propagate = [collector], False
    try:
        yield collector.buffer
    finally:
        for logger, (handlers, propagate) in zip(loggers, before, strict=True):
            logger.handlers, logger.propagate = handlers, propagate


def _one_line(error: Exception) -> str:
    text = error.strerror if isinstance(error, OSError) else getattr(error, "msg", None)
    return " ".join(str(text or error).split())
