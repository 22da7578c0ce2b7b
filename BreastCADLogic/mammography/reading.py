"""Mammogram files to an exam in which each image is one view."""

import re
from collections.abc import Sequence
from pathlib import Path

from ..case.pictures import PictureExam, read_views
from ..core.errors import InputError
from ..files.pictures.picture import chroma
from ..files.pictures.reading import Picture
from .settings import MammographySettings

PLAUSIBLE_PIXEL_MM = (0.01, 0.8)
COARSEST_TRAINING_PIXEL_MM = 0.41
# Scanned film is filed under several codes, and formats other than DICOM have none.
X_RAY_MODALITIES = ("", "MG", "RG", "CR", "DX", "OT", "SC")
COLOUR_CAST_LEVELS = 24
"""The slight cast that lossy compression may leave."""


def read_mammograms(paths: Sequence[Path], settings: MammographySettings) -> PictureExam:
    pictures = read_views(paths, settings.pixel_mm, settings.frame)
    for path, picture in zip(paths, pictures, strict=True):
        _check(picture, Path(path).name)
    exam = PictureExam.of(pictures)
    if (coarsest_mm := max(exam.found["pixel_mm"])) > COARSEST_TRAINING_PIXEL_MM:
        exam.warnings.append(
            f"Pixels of {coarsest_mm:.2f} mm are coarser than any the shipped models were trained on, and "
            "hide spicules and the margin. Use the image at its full size."
        )
    if any(picture.frame_count > 1 for picture in pictures):
        exam.warnings.append(
            "The shipped models were trained on 2D mammograms, not on slices of tomosynthesis."
        )
    if any(each.rgb is not None and chroma(each.rgb).max() > COLOUR_CAST_LEVELS for each in pictures):
        exam.warnings.append(
            "The image has colour, which is read as brightness. Marks drawn on the lesion count as tissue."
        )
    return exam


def _check(picture: Picture, name: str) -> None:
    if picture.modality not in X_RAY_MODALITIES:
        raise InputError(f"{name} is not a mammogram: its DICOM modality is {picture.modality}.")
    if picture.modality != "MG" and picture.body_part and not re.search("BREAST|MAMM", picture.body_part):
        raise InputError(f"{name} is not a mammogram: its DICOM body part is not the breast.")
    if picture.for_processing:
        raise InputError(
            f'{name} is a raw ("for processing") mammogram, whose grey scale is not the one that is read or '
            'that models know. Export the "for presentation" image of the same view.'
        )
    if picture.pixel_mm is None:
        raise InputError(
            f"{name} does not state its pixel size, and spicules and margins are measured in millimetres. "
            "Give it with “Pixel size”; full-size mammograms have 0.04 to 0.1 mm."
        )
    finest_mm, coarsest_mm = PLAUSIBLE_PIXEL_MM
    if min(picture.pixel_mm) < finest_mm or max(picture.pixel_mm) > coarsest_mm:
        raise InputError(
            f"The pixels of {name} would be {picture.pixel_mm[0]:g} x {picture.pixel_mm[1]:g} mm, but a "
            f"mammogram needs {finest_mm} to {coarsest_mm} mm. Give the “Pixel size” in millimetres."
        )
