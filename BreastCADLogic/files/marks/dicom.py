"""Lesions in DICOM: segmentations, RT structure sets, and masks kept as a series of images or a picture."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pydicom

from ...core import limits
from ...core.errors import InputError
from ...imaging.alignment import pixel_for_pixel
from ...imaging.grid import Grid
from ...imaging.mask import Mask
from ..damage import refusing_damage
from ..dicom.header import read_slices, slices_of
from ..dicom.inventory import levels_of, why_unplaced
from ..dicom.loading import load_volumes
from ..dicom.pixels import decode_pixels, read_dataset
from ..dicom.slices import Slice
from ..dicom.source import DicomSource, StoredFile
from ..dicom.stack import slice_grid
from ..dicom.store import FileStore
from ..pictures.dicom import read_dicom_picture
from .drawing import Drawing, Pointer, fill_outlines
from .labels import are_bit_flags, split_labels

LATTICE_TOLERANCE = 0.1
_SEGMENTATIONS = ("1.2.840.10008.5.1.4.1.1.66.4", "1.2.840.10008.5.1.4.1.1.66.7")
_IDENTIFIERS = ("PatientID", "PatientBirthDate", "AccessionNumber", "StudyDate", "StudyInstanceUID")


def read_dicom_marks(path: Path, grid: Grid, exam: DicomSource | None) -> list[Drawing]:
    """Each lesion, on a grid of its own. `path` may be a folder or zip."""
    with FileStore() as store:
        objects = [image for file in store.find([path]) for image in read_slices(store, file)]
        classes = (*_SEGMENTATIONS, pydicom.uid.RTStructureSetStorage)
        drawn = [each for each in objects if each.text("SOPClassUID") in classes and not each.frame_index]
        images = [each for each in objects if "Rows" in each.values or not each.text("SOPClassUID")]
        series_count = len({image.numbers("SeriesNumber") for image in images})
        if len(drawn) != 1 and (drawn or series_count != 1):
            found = f"{len(drawn)} DICOM segmentations" if drawn else f"{series_count or 'no'} DICOM series"
            raise InputError(
                f"{path.name} holds {found}. Give one label map, segmentation, RT structure set, mask "
                "picture, or file of markups or ROIs."
            )
        file = (first := (drawn or images)[0]).file
        if not drawn and path == file.path and not file.member and grid.shape[0] == 1:
            # Public sets give a picture's mask identifiers of its own, so they are not compared.
            values = read_dicom_picture(path, None).image.voxels
            return split_labels(
                values, pixel_for_pixel(values.shape, grid, path.name), path.name, numbered=False
            )
        for theirs in read_slices(store, exam.files[0])[:1] if exam else ():
            _check_same_exam(first, theirs)
        if not drawn:
            return _image_series(images, grid, path.name)
        limits.EXAM_VOXELS.check(file.size, file)
        with refusing_damage(file, "{} is an incomplete or damaged segmentation. Export it again."):
            read = _segments if first.text("SOPClassUID") in _SEGMENTATIONS else _structures
            return list(read(read_dataset(store.read(file)), grid, file))


def _check_same_exam(ours: Slice, theirs: Slice) -> None:
    """One sign of kinship will do, since anonymisers may replace one and keep the other."""
    for keyword, owner in (("PatientID", "patient"), ("FrameOfReferenceUID", "visit")):
        pairs = [(ours.values.get(word), theirs.values.get(word)) for word in (keyword, "StudyInstanceUID")]
        if all(own and other and own != other for own, other in pairs):
            raise InputError(f"{ours.file} belongs to another {owner} than the exam. Give this exam's mask.")


def _named(label: object, number: int, shape: Mask | Pointer, dataset: pydicom.Dataset) -> Drawing:
    """A label goes into every result, so one that repeats an identifier of the header is dropped."""
    name = str(label or "").strip()
    identifiers = [str(dataset.get(keyword) or "") for keyword in _IDENTIFIERS]
    identifiers += re.split(r"[\^=\s]", str(dataset.get("PatientName") or ""))
    for identifier in filter(lambda text: len(text) > 1, identifiers):
        if re.search(rf"(?<![^\W\d_]){re.escape(identifier)}(?![^\W\d_])", name, re.IGNORECASE):
            name = ""
    return Drawing.numbered(number, shape, name)


def _structures(dataset: pydicom.Dataset, grid: Grid, file: StoredFile) -> Iterator[Drawing]:
    names = {roi.ROINumber: roi.get("ROIName") for roi in dataset.StructureSetROISequence}
    limits.LESIONS.check(len(names), file.name)
    kinds = {
        each.get("ReferencedROINumber"): each.get("RTROIInterpretedType")
        for each in dataset.get("RTROIObservationsSequence", ())
    }
    for roi in dataset.ROIContourSequence:
        number = roi.ReferencedROINumber
        if kinds.get(number) == "EXTERNAL" or str(names.get(number)).casefold() in ("body", "external"):
            continue
        contours = [
            (each.ContourGeometricType, np.array(each.ContourData, float).reshape(-1, 3))
            for each in roi.get("ContourSequence", ())
        ]
        shape: Mask | Pointer | None = None
        if outlines := [points for kind, points in contours if kind.startswith("CLOSED") and len(points) > 2]:
            shape = fill_outlines(outlines, grid, file.name, holes=True)
        elif len(contours) == 1 and contours[0][0] == "POINT":
            shape = Pointer("point", contours[0][1])
        if shape:
            yield _named(names.get(number), number, shape, dataset)


def _segments(dataset: pydicom.Dataset, image_grid: Grid, file: StoredFile) -> Iterator[Drawing]:
    frames = slices_of(file, dataset)
    shape = (len(frames), dataset.Rows, dataset.Columns)
    limits.EXAM_VOXELS.check(np.prod(shape, dtype=float), file.name)
    limits.LESIONS.check(len(dataset.SegmentSequence) - 1, file.name)
    pixels = decode_pixels(dataset, file.name).reshape(shape)
    if dataset.SegmentationType == "FRACTIONAL":
        if are_bit_flags(pixels):
            pixels = pixels == 0
        elif pixels.max() > dataset.MaximumFractionalValue:
            raise InputError(f"{file} has values above its maximum, so they are not fractions. Give a mask.")
        elif pixels.max() > 1:  # Some writers store 0 and 1, whatever maximum they state.
            pixels = pixels >= dataset.MaximumFractionalValue / 2
    # The coordinates of a segment on a picture are only those at which viewers show that picture.
    sources = [item.ReferencedSOPClassUID.name for item in dataset.get("SourceImageSequence", ())]
    if len(sources) == 1 and "MR" not in sources[0] and image_grid.shape[0] == 1:
        frames[0].position_lps = ()
    planes, grid = _place(frames, image_grid, file.name)
    is_label_map = dataset.SegmentationType == "LABELMAP"
    for segment in dataset.SegmentSequence:
        number = segment.SegmentNumber
        inside = np.zeros(grid.shape, bool)
        for plane, frame, values in zip(planes, frames, pixels, strict=True):
            if number and (is_label_map or frame.numbers("ReferencedSegmentNumber")[0] == number):
                inside[plane] |= values == number if is_label_map else values != 0
        if inside.any():
            yield _named(segment.get("SegmentLabel"), number, Mask.from_voxels(inside, grid), dataset)


def _image_series(frames: list[Slice], image_grid: Grid, name: str) -> list[Drawing]:
    if cut := [frame for frame in frames if not frame.pixels]:
        raise InputError(why_unplaced(cut[0]))
    planes, grid = _place(frames, image_grid, name)
    limits.EXAM_VOXELS.check(len(frames) * np.prod(frames[0].shape, dtype=float), name)
    (pixels,) = load_volumes([frames])
    if are_bit_flags(pixels):
        pixels = (pixels == 0).astype(np.uint8)
    values = np.zeros(grid.shape, pixels.dtype)
    for plane, own in zip(planes, pixels, strict=True):
        np.copyto(values[plane], own, where=own != 0)
    return split_labels(values, grid, name, numbered=True)


def _place(frames: Sequence[Slice], image_grid: Grid, name: str) -> tuple[np.ndarray, Grid]:
    """The plane of each frame, and their grid. Empty planes are often left out."""
    first = frames[0]
    if not all(frame.position_lps for frame in frames):
        return np.zeros(len(frames), int), pixel_for_pixel((1, *first.shape), image_grid, name)
    offsets_mm = np.array([frame.position_lps for frame in frames]) @ first.axes_lps
    depths_mm, pixel_mm = offsets_mm[:, 0] - offsets_mm[:, 0].min(), np.array(first.numbers("PixelSpacing"))
    drift_mm = np.ptp(offsets_mm[:, 1:], axis=0).max()
    if drift_mm > pixel_mm.min() / 2 or len({frame.shape for frame in frames}) > 1:
        raise InputError(f"The frames of {name} do not form an upright stack. Save the mask as NRRD.")

    # Slices are often thinner or thicker than their spacing, so the image's own spacing is the better guess.
    across = int(np.abs(first.axes_lps[:, 0] @ image_grid.axes_lps).argmax())
    own_mm, own_pixel_mm = image_grid.spacing_mm[across], np.delete(image_grid.spacing_mm, across)
    _, first_of_level = np.unique(levels_of(depths_mm), return_index=True)
    guesses_mm = [
        abs(first.number("SpacingBetweenSlices", 0)),
        own_mm * np.allclose(np.sort(own_pixel_mm), np.sort(pixel_mm), rtol=0.01),
        first.number("SliceThickness", 0),
        min(np.diff(depths_mm[first_of_level]), default=own_mm),
    ]
    for step_mm in filter(None, guesses_mm):
        planes = np.rint(depths_mm / step_mm).astype(int)
        if np.abs(depths_mm / step_mm - planes).max() < LATTICE_TOLERANCE:
            limits.EXAM_VOXELS.check((planes.max() + 1) * np.prod(first.shape, dtype=float), name)
            return planes, slice_grid(frames[depths_mm.argmin()], int(planes.max()) + 1, step_mm)
    raise InputError(f"The frames of {name} are unevenly spaced. Save the mask as NRRD.")
