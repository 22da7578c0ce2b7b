"""One DICOM frame as a picture: its polarity, colour and pixel size."""

import re
from pathlib import Path

import numpy as np
import pydicom
from pydicom.dataset import Dataset
from pydicom.pixels import apply_color_lut

from ...core.errors import InputError
from ...core.limits import PICTURE_PIXELS
from ...imaging.image import Image
from ..damage import refusing_damage
from ..dicom.pixels import decode_pixels, is_padding, read_dataset
from ..dicom.source import DicomSource, StoredFile
from . import picture
from .picture import Picture, PixelSize, Region

REGION_IS_2D = 1
REGION_IN_CM = 3
PLACEHOLDERS_MM = (1, 10, 25.4 / 72, 25.4 / 96)
"""What converters write where they do not know the size: one unit, or a screen's dots per inch."""
MOST_CONTACT_MAGNIFICATION = 1.25
MOST_MAGNIFICATION = 3


def read_dicom_picture(path: Path, frame: int | None) -> Picture:
    with refusing_damage(path.name, picture.DAMAGED_PICTURE):
        return _read(path, frame)


def _read(path: Path, frame: int | None) -> Picture:
    header = read_dataset(path, stop_before_pixels=True)
    if not header.get("Rows") or not header.get("Columns"):
        raise InputError(f"{path.name} holds no picture that can be read. {picture.PICTURE_REMEDY}")
    PICTURE_PIXELS.check(header.Rows * header.Columns, path.name)
    frame_count = int(header.get("NumberOfFrames") or 1)
    index = picture.frame_index(frame, frame_count, path.name)
    pixels, full_scale = _as_shown(decode_pixels(read_dataset(path), path.name, index), header, path.name)
    grey, rgb = picture.split_colour(pixels, full_scale)

    notes: list[str] = []
    cautions: list[str] = []
    regions = _tissue_regions(header)
    stated_mm, at_detector_mm = _pixel_size(header, index, notes), _spacing(header, "ImagerPixelSpacing")
    # Scanners often count the far edge as a pixel, so one pixel of overhang is no sign of resizing.
    if any(region.x1 > header.Columns or region.y1 > header.Rows for region in regions):
        cautions.append(
            "The calibrated region is larger than the frame, so the picture was resized or cropped after "
            "scanning and its pixel size is unknown. State it with “Pixel size”."
        )
        regions, pixel_mm = [], None
    else:
        pixel_mm = picture.common_pixel_size(regions) if regions else stated_mm
    aspect = np.ravel(header.get("PixelAspectRatio") or 1).astype(float)
    return Picture(
        image=Image(grey[np.newaxis], picture.picture_grid(header.Rows, header.Columns, pixel_mm)),
        full_scale=full_scale,
        rgb=rgb,
        regions=tuple(regions),
        is_stretched=pixel_mm is None and not regions and not np.allclose(aspect, aspect[0], rtol=0.02),
        frame_count=frame_count,
        modality=str(header.get("Modality") or ""),
        for_processing=_is_for_processing(header),
        image_type=frozenset(str(word).upper() for word in np.ravel(header.get("ImageType") or ())),
        body_part=_text(header, "BodyPartExamined", "AnatomicRegionSequence"),
        has_contrast=_text(header, "ContrastBolusAgent", "ContrastBolusAgentSequence")
        not in ("", "NO", "NONE"),
        laterality=_text(header, "ImageLaterality", "Laterality"),
        # CBIS-DDSM adds the side and the view to each patient's identifier.
        patient=hash(re.sub(r"_(LEFT|RIGHT)_(CC|MLO).*", "", _text(header, "PatientID", "PatientName")))
        or None,
        study=hash(_text(header, "StudyInstanceUID")) or None,
        source=DicomSource(
            (StoredFile(path, path.stat().st_size, given=path),),
            (index,),
            has_two_pixel_sizes=at_detector_mm not in (None, stated_mm),
        ),
        notes=notes,
        warnings=cautions,
    )


def _as_shown(stored: np.ndarray, header: Dataset, name: str) -> tuple[np.ndarray, float]:
    """Values from 0 (black) to the full scale, which is also returned. A display window is not applied."""
    if header.PhotometricInterpretation == "PALETTE COLOR":
        rgb = apply_color_lut(stored, header)[..., :3]
        # 16-bit entries hold 8-bit colours in their high byte, in their low byte, or in both.
        return ((rgb >> 8) if rgb.max() > 255 else rgb).astype(np.uint8), 255.0
    ends = [header.get(keyword) for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    padding = np.zeros((), bool)
    if isinstance(ends[0], int) and stored.ndim == 2:
        padding = is_padding(stored, [end for end in ends if isinstance(end, int)], header.BitsStored)
        stored = np.where(padding, 0, stored)
    if stored.dtype.kind == "u":
        pixels, full_scale = stored, 2.0**header.BitsStored - 1
    else:
        pixels, full_scale = picture.from_black(stored, name)
    # In radiography MONOCHROME1 comes with the shape INVERSE, and both say the same thing once.
    inverse = (
        header.PhotometricInterpretation == "MONOCHROME1" or header.get("PresentationLUTShape") == "INVERSE"
    )
    if inverse != (float(header.get("RescaleSlope") or 1) < 0):
        pixels = pixels.dtype.type(full_scale) - pixels if pixels.dtype.kind == "u" else full_scale - pixels
        pixels[padding] = 0
    return pixels, full_scale


def _tissue_regions(header: Dataset) -> list[Region]:
    """The panes that show anatomy, without traces, spectra and colour bars."""
    return [
        Region(
            item.RegionLocationMinX0,
            item.RegionLocationMinY0,
            item.RegionLocationMaxX1,
            item.RegionLocationMaxY1,
            (10 * abs(item.PhysicalDeltaX), 10 * abs(item.PhysicalDeltaY)),
        )
        for item in header.get("SequenceOfUltrasoundRegions") or ()
        if item.get("RegionSpatialFormat") == REGION_IS_2D
        and item.get("PhysicalUnitsXDirection") == item.get("PhysicalUnitsYDirection") == REGION_IN_CM
        and all(_is_real(10 * abs(item.get(f"PhysicalDelta{axis}") or 0)) for axis in "XY")
    ]


def _pixel_size(header: Dataset, frame: int, notes: list[str]) -> PixelSize | None:
    """The size in the patient. At the detector it is larger, by 1.5 to 2 in a magnification view."""
    own = header.get("PerFrameFunctionalGroupsSequence", ())[frame:][:1]
    groups = [*own, *header.get("SharedFunctionalGroupsSequence", ())]
    places = [*(measures for group in groups for measures in group.get("PixelMeasuresSequence", ())), header]
    stated = next(filter(None, (_spacing(place, "PixelSpacing") for place in places)), None)
    at_detector = _spacing(header, "ImagerPixelSpacing")
    magnification = float(header.get("EstimatedRadiographicMagnificationFactor") or 0)
    to_patient_mm = float(header.get("DistanceSourceToPatient") or np.inf)
    by_distances = float(header.get("DistanceSourceToDetector") or 0) / to_patient_mm
    # A factor of 1 may be a default, which the distances of a magnification view overrule.
    least = MOST_CONTACT_MAGNIFICATION if magnification else 1
    if magnification <= 1 and least < by_distances < MOST_MAGNIFICATION:
        magnification = by_distances
    # Tomosynthesis states its size in the functional groups, and that is already in the patient.
    if at_detector and stated in (None, at_detector) and magnification > 1 and len(places) == 1:
        notes.append(f"The detector's pixel size was divided by the magnification, {magnification:.4g}.")
        return at_detector[0] / magnification, at_detector[1] / magnification
    return stated or at_detector or _spacing(header, "NominalScannedPixelSpacing")


def _spacing(dataset: Dataset, keyword: str) -> PixelSize | None:
    """DICOM gives the distance between rows first."""
    sizes_mm = np.atleast_1d(np.asarray(dataset.get(keyword) or 0, float))
    return (float(sizes_mm[-1]), float(sizes_mm[0])) if all(map(_is_real, sizes_mm)) else None


def _is_real(size_mm: float) -> bool:
    return size_mm > 0 and not np.isclose(size_mm, PLACEHOLDERS_MM, rtol=2e-4).any()


def _text(header: Dataset, *keywords: str) -> str:
    """The first of these attributes that is filled in, in upper case. A code gives its meaning."""
    value = next(filter(None, map(header.get, keywords)), "")
    text = value[0].get("CodeMeaning", "") if isinstance(value, pydicom.Sequence) else value
    return str(text).strip().upper()


def _is_for_processing(header: Dataset) -> bool:
    return header.get("PresentationIntentType") == "FOR PROCESSING" or header.get("SOPClassUID") in (
        pydicom.uid.DigitalMammographyXRayImageStorageForProcessing,
        pydicom.uid.DigitalXRayImageStorageForProcessing,
    )
