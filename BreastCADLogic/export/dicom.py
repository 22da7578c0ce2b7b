"""Exports a case's masks as DICOM SEG and its measurements as a structured report, in the source's study."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import pydicom

from ..case.exam import Exam
from ..case.results import CaseResult
from ..core.errors import InputError
from ..files.damage import refusing_damage
from ..files.dicom.pixels import read_dataset
from ..files.dicom.source import StoredFile
from ..files.dicom.store import FileStore
from ..imaging.grid import Grid
from ..imaging.sitk import grid_of, header_reader
from ..modalities import load_modality
from .segmentation import build_segmentation
from .structured_report import build_report

_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"),
)
"""Attributes that must be present, and that anonymisers remove."""
_REFERENCES = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")
_UTF_8 = "ISO_IR 192"
_CENTIMETRES = 3


def export_dicom(result: CaseResult, exam: Exam, folder: Path) -> list[Path]:
    """Write a segmentation and a report for each view. They carry the source's patient and study.

    Parameters
    ----------
    result : CaseResult
        With at least one lesion.
    exam : Exam
        The exam that was analysed. Its DICOM files must still be in place.
    folder : Path
        Made if it is missing.

    Returns
    -------
    list of Path
        The segmentations, then the reports.
    """
    if not exam.sources:
        raise InputError(
            "DICOM export needs an exam that was read from DICOM, to refer to its study and images. "
            "Give the DICOM files, or leave the export out."
        )
    if not result.lesions:
        raise InputError("There is no lesion to export. Mark one first.")
    modality = load_modality(result.modality)
    tracking_uids = {lesion.name: pydicom.uid.generate_uid(None) for lesion in result.lesions}
    segmentations, reports = {}, {}
    # pydicom and highdicom warn about the source's values, and quote them.
    with warnings.catch_warnings(action="ignore"), FileStore() as store:
        for view in sorted({view for lesion in result.lesions for view in lesion.masks}):
            source = exam.sources[modality.backdrop(exam) if modality.backdrop else view]
            by_file = {file: _read_header(store, file) for file in dict.fromkeys(source.files)}
            sources = list(zip(map(by_file.__getitem__, source.files), source.frame_indices, strict=True))
            grid = exam.frames[view].grid
            if not modality.frame_axis:
                grid = _as_viewers_place(store.read(source.files[0]), *sources[0])
            lesions = [lesion for lesion in result.lesions if view in lesion.masks]
            built = build_segmentation(lesions, view, grid, sources)
            suffix = f"_view{view + 1}.dcm" if view else ".dcm"
            segmentations[Path(folder, f"segmentation{suffix}")] = built[0]
            reports[Path(folder, f"measurements{suffix}")] = build_report(result, view, *built, tracking_uids)
        Path(folder).mkdir(parents=True, exist_ok=True)
        for path, dataset in (segmentations | reports).items():
            dataset.SpecificCharacterSet = _UTF_8
            dataset.save_as(path, enforce_file_format=True)
    return [*segmentations, *reports]


def _read_header(store: FileStore, file: StoredFile) -> pydicom.Dataset:
    with refusing_damage(file, "The header of {} is damaged, so no export can refer to it."):
        header = read_dataset(store.read(file), stop_before_pixels=True)
        header.remove_private_tags()
        header.decode()
    if missing := [keyword for keyword in _REFERENCES if not header.get(keyword)]:
        raise InputError(f"{file.name} has no {missing[0]}, so no export can refer to it. Use the original.")
    for keyword in _MAY_BE_EMPTY:
        header.setdefault(keyword, "")
    return header


def _as_viewers_place(content: bytes, header: pydicom.Dataset, frame_index: int) -> Grid:
    """A picture has no patient coordinates, but dcmqi needs some: those at which Slicer shows the picture."""
    shape = (1, header.Rows, header.Columns)
    with TemporaryDirectory() as folder:
        (path := Path(folder, "picture.dcm")).write_bytes(content)
        try:
            reader = header_reader(path, "GDCMImageIO")
        except RuntimeError:  # Then Slicer does not show it at all.
            return Grid.axial(shape)
    spacing = reader.GetSpacing()
    if header.get("Modality") == "US":
        regions = header.get("SequenceOfUltrasoundRegions", ())
        if len(regions) == 1 and regions[0].get("PhysicalUnitsXDirection") == _CENTIMETRES:
            spacing = [10 * abs(regions[0].get(f"PhysicalDelta{axis}") or 0.1) for axis in "XY"]
        return Grid.axial(shape, (1, spacing[1], spacing[0]))
    frames = grid_of(reader)
    return frames.crop((slice(frame_index, frame_index + 1), *frames.whole[1:]))
