"""Writes small DICOM exams for tests and benchmarks.

    frames = enhancing_frames([0, 1.0, 1.5])              # int16 volumes with a lesion in the middle
    write_dce(tmp_path, frames, [0, 90, 180])             # one series per phase
    write_dwi(tmp_path, decaying_frames(b_values), b_values, vendor="GE")
    write_picture(tmp_path / "us.dcm", pixels, modality="US")

To change files before they are saved, use `mr_slices`, `dce_datasets` or `dwi_datasets`, then `save`.
"""

import zipfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.valuerep import format_number_as_ds
from scipy.spatial.transform import Rotation

from BreastCADLogic.imaging.grid import Grid
from BreastCADLogic.imaging.image import Image
from BreastCADLogic.imaging.sitk import grid_of

SHAPE = (4, 10, 12)
PATIENT_NAME = "Secret^Sue"
PATIENT_ID = "ID4711"
DESCRIPTION = "dyn for Secret"
STUDY_UID = uid.generate_uid(entropy_srcs=["study"])
TEN_O_CLOCK_S = 36_000


def oblique_grid(shape=SHAPE, spacing_mm=(2.5, 0.7, 0.9), degrees=(10, -20, 30), origin_lps=(-30, 12, 45)):
    """Unequal spacing and oblique axes, with slices along the plane's normal as DICOM stacks them."""
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    index_to_lps = turn @ Grid.axial(shape, spacing_mm).index_to_lps
    index_to_lps[:3, 3] = origin_lps
    return Grid(tuple(shape), index_to_lps)


def lesion_of(shape=SHAPE):
    inside = np.zeros(shape, bool)
    inside[tuple(slice(size // 4, size // 4 + max(size // 2, 1)) for size in shape)] = True
    return inside


def tissue_of(shape=SHAPE):
    return np.random.default_rng(0).integers(180, 220, shape).astype(np.float32)


def enhancing_frames(enhancements, shape=SHAPE):
    """One volume for each relative enhancement of the lesion; 0 is before contrast."""
    tissue, lesion = tissue_of(shape), lesion_of(shape)
    return [np.where(lesion, tissue * (1 + share), tissue).astype(np.int16) for share in enhancements]


def decaying_frames(b_values, shape=SHAPE, adc=1e-3):
    return [np.rint(10 * tissue_of(shape) * np.exp(-b * adc)).astype(np.int16) for b in b_values]


def clock(seconds):
    """A DICOM time, `seconds` after midnight."""
    minutes, seconds = divmod(seconds % 86_400, 60)
    return f"{int(minutes // 60):02d}{int(minutes % 60):02d}{seconds:09.6f}"


def instance(sop_class, modality, pixels=None, series=1, **attributes):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    defaults = {
        "SOPClassUID": sop_class,
        "SOPInstanceUID": uid.generate_uid(),
        "Modality": modality,
        "PatientName": PATIENT_NAME,
        "PatientID": PATIENT_ID,
        "StudyDate": "20200101",
        "StudyInstanceUID": STUDY_UID,
        "SeriesInstanceUID": f"{STUDY_UID[:50]}1.{series}",
        "SeriesNumber": series,
        "SeriesDescription": DESCRIPTION,
    }
    dataset.update(defaults)
    if pixels is not None:
        dataset.set_pixel_data(pixels, "MONOCHROME2", 8 * pixels.itemsize, generate_instance_uid=False)
    return changed(dataset, **attributes)


def changed(dataset, **attributes):
    """Set attributes by keyword; None removes one."""
    for keyword, value in attributes.items():
        if value is None:
            dataset.pop(keyword, None)
        else:
            setattr(dataset, keyword, value)
    return dataset


def set_private(dataset, group, creator, element, vr, value):
    dataset.private_block(group, creator, create=True).add_new(element, vr, value)


def decimal_strings(values):
    return [format_number_as_ds(float(value)) for value in values]


def mr_slices(voxels, grid=None, *, series=1, first_instance=1, **attributes):
    """One classic MR dataset for each slice of a volume."""
    grid = grid or oblique_grid(voxels.shape)
    shared = {
        "ImageType": ["ORIGINAL", "PRIMARY", "M"],
        "FrameOfReferenceUID": f"{STUDY_UID[:50]}2",
        "ImageOrientationPatient": decimal_strings([*grid.axes_lps[:, 2], *grid.axes_lps[:, 1]]),
        "PixelSpacing": decimal_strings(grid.spacing_mm[1:]),
        "SliceThickness": decimal_strings(grid.spacing_mm)[0],
        "ScanningSequence": "GR",
        "RepetitionTime": 5,
        "EchoTime": 2,
        "FlipAngle": 12,
        "MagneticFieldStrength": 1.5,
    }
    return [
        instance(
            uid.MRImageStorage,
            "MR",
            plane,
            series,
            **shared
            | {
                "InstanceNumber": first_instance + index,
                "ImagePositionPatient": decimal_strings(grid.to_lps((index, 0, 0))),
            }
            | attributes,
        )
        for index, plane in enumerate(voxels)
    ]


def dce_datasets(
    frames, starts_s, grid=None, *, one_series=False, series=2, stamp="AcquisitionTime", **attributes
):
    """A list of datasets for each phase. `starts_s` count from ten o'clock, and go into the tag `stamp`."""
    phases = []
    for index, (voxels, start_s) in enumerate(zip(frames, starts_s, strict=True)):
        time = 1000 * start_s if stamp == "TriggerTime" else clock(TEN_O_CLOCK_S + start_s)
        phases.append(
            mr_slices(
                voxels,
                grid,
                series=series if one_series else series + index,
                first_instance=1 + index * len(voxels) * one_series,
                **({stamp: time} if stamp else {}) | attributes,
            )
        )
    return phases


def dwi_datasets(frames, b_values, grid=None, *, vendor="standard", series=20, **attributes):
    """A list of datasets for each volume, with b-values where `vendor` keeps them, or nowhere if None."""
    protocol = {"RepetitionTime": 6000, "EchoTime": 70, "FlipAngle": 90, "ScanningSequence": "EP"}
    volumes = []
    for index, (voxels, b) in enumerate(zip(frames, b_values, strict=True)):
        first = 1 + index * len(voxels)
        volumes.append(mr_slices(voxels, grid, series=series, first_instance=first, **protocol | attributes))
        for dataset in volumes[-1]:
            dataset.Manufacturer = vendor
            if vendor == "standard":
                dataset.DiffusionBValue = float(b)
            elif vendor == "GE":
                set_private(dataset, 0x43, "GEMS_PARM_01", 0x39, "IS", [int(b + 1e9 * (b > 0)), 8, 0, 0])
            elif vendor == "Siemens":
                set_private(dataset, 0x19, "SIEMENS MR HEADER", 0x0C, "IS", int(b))
            elif vendor == "Philips":
                set_private(dataset, 0x2001, "Philips Imaging DD 001", 0x03, "FL", b)
            elif vendor == "UIH":
                set_private(dataset, 0x65, "Image Private Header", 0x09, "FD", b)
            elif vendor == "TOSHIBA_MEC" and b:
                dataset.DiffusionBValue = float(b)
            elif vendor == "Canon" and b:
                dataset.ImageComments = f"b={b}(0.445,0.000,0.895)"
    return volumes


def enhanced(datasets):
    """Classic slices of one series as a single enhanced multi-frame dataset."""

    def group(**attributes):
        return [changed(Dataset(), **attributes)]

    first = datasets[0]
    pixels = np.stack([dataset.pixel_array for dataset in datasets])
    merged = instance(uid.EnhancedMRImageStorage, "MR", pixels, first.SeriesNumber)
    merged.update({word: first.get(word) for word in ("ImageType", "FrameOfReferenceUID", "InstanceNumber")})
    merged.SharedFunctionalGroupsSequence = group(
        PlaneOrientationSequence=group(ImageOrientationPatient=first.ImageOrientationPatient),
        PixelMeasuresSequence=group(PixelSpacing=first.PixelSpacing, SliceThickness=first.SliceThickness),
        MRTimingAndRelatedParametersSequence=group(
            RepetitionTime=first.RepetitionTime, FlipAngle=first.FlipAngle
        ),
    )
    merged.PerFrameFunctionalGroupsSequence = [
        group(
            PlanePositionSequence=group(ImagePositionPatient=dataset.ImagePositionPatient),
            FrameContentSequence=group(
                FrameAcquisitionDateTime="20200101" + dataset.get("AcquisitionTime", "")
            ),
            MRDiffusionSequence=group(DiffusionBValue=dataset.get("DiffusionBValue")),
            PixelValueTransformationSequence=group(RescaleSlope=dataset.get("RescaleSlope")),
        )[0]
        for dataset in datasets
    ]
    return merged


def save(folder, *groups, prefix="im"):
    """Save datasets, or lists of them nested to any depth, as numbered files. Returns their paths."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for number, dataset in enumerate(flattened(groups)):
        paths.append(folder / f"{prefix}{number:04d}.dcm")
        dataset.save_as(paths[-1], enforce_file_format=True)
    return paths


def flattened(groups):
    return (
        [groups] if isinstance(groups, Dataset) else [item for group in groups for item in flattened(group)]
    )


def zipped(archive, paths, folder="export"):
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        for path in paths:
            packed.write(path, f"{folder}/{path.name}")
    return archive


def write_dce(folder, frames, starts_s, grid=None, **options):
    return save(folder, dce_datasets(frames, starts_s, grid, **options))


def write_dwi(folder, frames, b_values, grid=None, **options):
    return save(folder, dwi_datasets(frames, b_values, grid, **options))


def write_picture(path, pixels, *, modality="US", **attributes):
    """An ultrasound frame or cine loop ("US"), or a mammogram ("MG")."""
    sop_class = uid.UltrasoundMultiFrameImageStorage if pixels.ndim == 3 else uid.UltrasoundImageStorage
    if modality == "MG":
        sop_class = uid.DigitalMammographyXRayImageStorageForPresentation
    instance(sop_class, modality, pixels, **attributes).save_as(path, enforce_file_format=True)
    return path


def write_large_dce(folder, shape=(160, 448, 448)):
    """A whole five-phase exam with a 2 cm lesion, one series per phase. Returns the lesion's centre (LPS)."""
    grid = Grid.axial(shape, (1.1, 0.76, 0.76))
    z, y, x = np.ogrid[tuple(slice(0, 1, size * 1j) for size in shape)]
    breasts = (np.abs(x - 0.5) - 0.22) ** 2 / 0.19**2 + (y - 0.55) ** 2 / 0.42**2 + (z - 0.5) ** 2 / 0.42**2
    body = (breasts < 1) | (y > 0.55)
    glands = (breasts < 0.4) & (y < 0.5)
    centre = np.multiply(shape, (0.5, 0.35, 0.28)).round()
    offsets_mm = [
        (axis * (size - 1) - at) * step
        for axis, size, at, step in zip((z, y, x), shape, centre, grid.spacing_mm, strict=True)
    ]
    lesion = sum(offset**2 for offset in offsets_mm) < 10**2
    random = np.random.default_rng(0)
    for phase, share in enumerate([0, 1.6, 1.7, 1.55, 1.4]):
        signal = random.standard_normal(shape, np.float32) * 8
        signal[body] += 90
        signal[glands] += 110 + 12 * phase
        signal[lesion] += 200 * share
        datasets = dce_datasets([np.abs(signal).astype(np.int16)], [90 * phase], grid, series=2 + phase)
        save(Path(folder) / f"phase{phase}", datasets)
    return tuple(grid.to_lps(centre).tolist())


def from_sitk(image):
    grid = grid_of(image)
    return Image(sitk.GetArrayFromImage(image).reshape(grid.shape), grid)
