"""Builds the DICOM segmentation of one view."""

import copy
from collections.abc import Sequence
from typing import Any

import highdicom as hd
import numpy as np
import pydicom
from pydicom import uid
from pydicom.sr.coding import Code
from pydicom.valuerep import format_number_as_ds

from .. import __version__
from ..case.results import LesionResult
from ..core.errors import InputError
from ..imaging.grid import Grid, enclosing
from . import codes

PRODUCT = "BreastCAD"
FIRST_SERIES_NUMBER = 9001
_LATERALITIES = ("Laterality", "ImageLaterality", "FrameLaterality")
_COPIED_GROUPS = (0x0008, 0x0010, 0x0012, 0x0032, 0x0038)
"""Patient, study and trial."""
_ALSO_COPIED = (
    *("StudyInstanceUID", "SeriesInstanceUID", "StudyID", "FrameOfReferenceUID", "LossyImageCompression"),
    *("PositionReferenceIndicator", "LossyImageCompressionRatio", "LossyImageCompressionMethod"),
)


def new_instance(series_number: int, description: str) -> dict[str, Any]:
    """The arguments that every exported object shares."""
    return {
        "series_instance_uid": hd.UID(),
        "series_number": series_number,
        "sop_instance_uid": hd.UID(),
        "instance_number": 1,
        "manufacturer": PRODUCT,
        "manufacturer_model_name": PRODUCT,
        "software_versions": __version__,
        "device_serial_number": "none",
        "series_description": f"{PRODUCT} {description} (research only)",
    }


def build_segmentation(
    lesions: Sequence[LesionResult], view: int, grid: Grid, sources: Sequence[tuple[pydicom.Dataset, int]]
) -> tuple[hd.seg.Segmentation, list[pydicom.Dataset]]:
    """It and the headers that it refers to. `sources` are the header and frame of each slice of `grid`."""
    masks, first = [lesion.masks[view] for lesion in lesions], sources[0][0]
    is_mosaic = "MOSAIC" in first.get("ImageType", ())
    if not is_mosaic and masks[0].grid.shape != (len(sources), first.Rows, first.Columns):
        raise InputError("The DICOM files have changed since they were read. Analyse them again.")
    span = enclosing(mask.window for mask in masks)[0]
    stand_ins = [_stand_in(sources[plane][0], grid, plane) for plane in range(span.start, span.stop)]
    dataset = hd.seg.Segmentation(
        stand_ins,
        np.stack([mask.within((span, *grid.whole[1:])) for mask in masks], axis=-1),
        hd.seg.SegmentationTypeValues.BINARY,
        [_description(number, lesion, side_of(lesion, first)) for number, lesion in enumerate(lesions, 1)],
        content_label="LESIONS",
        **new_instance(FIRST_SERIES_NUMBER + 1 + 2 * view, "lesions"),
    )
    originals = dict(zip((each.SOPInstanceUID for each in stand_ins), sources[span], strict=True))

    def to_originals(references: Sequence[pydicom.Dataset], to_frames: bool = False) -> list[pydicom.Dataset]:
        distinct = {}
        for reference in map(copy.deepcopy, references):
            header, frame_index = originals[reference.ReferencedSOPInstanceUID]
            reference.ReferencedSOPClassUID = header.SOPClassUID
            reference.ReferencedSOPInstanceUID = header.SOPInstanceUID
            if to_frames and int(header.get("NumberOfFrames") or 1) > 1:
                reference.ReferencedFrameNumber = frame_index + 1
            if to_frames and is_mosaic:
                reference.SpatialLocationsPreserved = "NO"
            distinct[header.SOPInstanceUID] = reference
        return list(distinct.values())

    dataset.SourceImageSequence = to_originals(dataset.SourceImageSequence)
    for series in dataset.ReferencedSeriesSequence:
        series.ReferencedInstanceSequence = to_originals(series.ReferencedInstanceSequence)
    for frame in dataset.PerFrameFunctionalGroupsSequence:
        for derivation in frame.DerivationImageSequence:
            derivation.SourceImageSequence = to_originals(derivation.SourceImageSequence, to_frames=True)
    return dataset, list({header.SOPInstanceUID: header for header, _ in sources[span]}.values())


def side_of(lesion: LesionResult, header: pydicom.Dataset) -> Code | None:
    """Where the lesion was found, or the side that the header gives for a picture of one breast."""
    if header.get("Modality") == "MR":
        found = lesion.facts.get("Side", "")
        return next((side for side in codes.SIDES.values() if found.startswith(side.meaning)), None)
    stated = (each.value for each in header.iterall() if each.keyword in _LATERALITIES)
    return next((codes.SIDES[side] for side in stated if side in ("L", "R")), None)


def _description(number: int, lesion: LesionResult, side: Code | None) -> hd.seg.SegmentDescription:
    description = hd.seg.SegmentDescription(
        number,
        codes.short_text(lesion.name),
        codes.ABNORMAL_STRUCTURE,
        codes.LESION,
        "AUTOMATIC" if lesion.candidate else "SEMIAUTOMATIC",
        hd.AlgorithmIdentificationSequence(PRODUCT, Code("123109", "DCM", "Manual Processing"), __version__),
        anatomic_regions=[codes.BREAST],
    )
    if side:
        description.AnatomicRegionSequence[0].AnatomicRegionModifierSequence = [hd.sr.CodedConcept(*side)]
    return description


def _stand_in(header: pydicom.Dataset, grid: Grid, plane: int) -> pydicom.Dataset:
    """A plain single-frame header for one slice.

    highdicom cannot segment a mosaic, one frame of a cine loop, or a volume spread over enhanced files.
    """
    stand_in = pydicom.Dataset()
    for element in header:
        if element.tag.group in _COPIED_GROUPS or element.keyword in _ALSO_COPIED:
            stand_in.add(copy.copy(element))
    stand_in.SOPClassUID, stand_in.SOPInstanceUID = uid.MRImageStorage, hd.UID()
    stand_in.setdefault("Modality", "OT")
    stand_in.Rows, stand_in.Columns = grid.shape[1:]
    if not header.get("FrameOfReferenceUID"):
        stand_in.FrameOfReferenceUID = uid.generate_uid(entropy_srcs=[header.SeriesInstanceUID])
    stand_in.ImagePositionPatient = _decimal_strings(grid.to_lps((plane, 0, 0)))
    stand_in.ImageOrientationPatient = _decimal_strings(grid.axes_lps[:, :0:-1].T.ravel())
    stand_in.SliceThickness = stand_in.SpacingBetweenSlices = _decimal_strings(grid.spacing_mm)[0]
    stand_in.PixelSpacing = _decimal_strings(grid.spacing_mm[1:])
    return stand_in


def _decimal_strings(values: np.ndarray) -> list[str]:
    return [format_number_as_ds(value) for value in values.tolist()]
