"""Small exams, written with pydicom, SimpleITK and plain bytes: no code of BreastCAD's has a part in them."""

import gzip
import struct
import zipfile

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import uid

SHAPE = (8, 20, 24)
SPACING_MM = np.array([0.8, 0.9, 2.0])
"""Along a row, down a column, across slices."""
ORIGIN_LPS = np.array([-30.0, 12.0, 45.0])
AXES_LPS = np.array([[0.96, -0.28, 0.0], [0.28, 0.96, 0.0], [0.0, 0.0, 1.0]])
STARTS_S = (0, 60, 120, 180, 240)
TIMES_S = "-30,30,90,150,210"
ENHANCEMENT = (0, 1.0, 1.5, 1.4, 1.25)
B_VALUES = (0, 500, 1000)
ADC = 1e-3


def ball(centre=(4, 10, 11), radius_mm=5.0):
    offsets_mm = (np.moveaxis(np.indices(SHAPE), 0, -1) - centre) * SPACING_MM[::-1]
    return np.linalg.norm(offsets_mm, axis=-1) <= radius_mm


LESION = ball()


def dynamic_frames():
    """In multiples of 4, so that rescaling them is exact."""
    noise = np.random.default_rng(0).normal(0, 1, (len(STARTS_S), *SHAPE))
    signal = 100 * (1 + np.multiply.outer(ENHANCEMENT, np.where(LESION, 1, 0.1)))
    return 4 * np.rint(signal + noise).astype(np.int16)


def diffusion_frame(b, adc=ADC):
    tissue = np.random.default_rng(0).uniform(20_000, 24_000, SHAPE)
    return np.rint(tissue * np.exp(-b * np.where(LESION, adc, 2 * ADC))).astype(np.int16)


def clock(seconds):
    minutes, second = divmod(seconds % 86_400, 60)
    return f"{minutes // 60:02.0f}{minutes % 60:02.0f}{second:05.2f}"


def dataset_of(sop_class, **attributes):
    dataset = pydicom.Dataset()
    dataset.file_meta = pydicom.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.SOPClassUID = sop_class
    dataset.SOPInstanceUID = uid.generate_uid()
    dataset.update(attributes)
    return dataset


def image_dataset(sop_class, pixels, photometric="MONOCHROME2", bits=None, **attributes):
    dataset = dataset_of(sop_class, **attributes)
    dataset.set_pixel_data(np.ascontiguousarray(pixels), photometric, bits or 8 * pixels.itemsize)
    return dataset


def position_of(index):
    return (ORIGIN_LPS + index * SPACING_MM[2] * AXES_LPS[:, 2]).tolist()


def slices(voxels, series, **attributes):
    """One volume, with hardly more attributes than place it."""
    geometry = {
        "ImageOrientationPatient": AXES_LPS.T[:2].ravel().tolist(),
        "PixelSpacing": SPACING_MM[1::-1].tolist(),
        "SliceThickness": SPACING_MM[2],
    }
    identity = {"Modality": "MR", "SeriesNumber": series, "SeriesInstanceUID": f"1.2.3.{series}"}
    return [
        image_dataset(
            uid.MRImageStorage,
            plane,
            ImagePositionPatient=position_of(index),
            **geometry | identity | attributes,
        )
        for index, plane in enumerate(voxels)
    ]


def phases(stamp=lambda start_s: {"AcquisitionTime": clock(36_000 + start_s)}, frames=None, one_series=False):
    frames = dynamic_frames() if frames is None else frames
    return [
        slices(voxels, 5 if one_series else 5 + number, **stamp(start_s))
        for number, (voxels, start_s) in enumerate(zip(frames, STARTS_S, strict=True))
    ]


def enhanced(volumes, times_s):
    """Classic volumes as one enhanced multi-frame file, slice by slice."""

    def item(**attributes):
        dataset = pydicom.Dataset()
        dataset.update(attributes)
        return [dataset]

    first = volumes[0][0]
    order = [
        (volume[index], time_s)
        for index in range(SHAPE[0])
        for volume, time_s in zip(volumes, times_s, strict=True)
    ]
    return image_dataset(
        uid.EnhancedMRImageStorage,
        np.array([image.pixel_array for image, _ in order]),
        SharedFunctionalGroupsSequence=item(
            PlaneOrientationSequence=item(ImageOrientationPatient=first.ImageOrientationPatient),
            PixelMeasuresSequence=item(PixelSpacing=first.PixelSpacing),
        ),
        PerFrameFunctionalGroupsSequence=[
            item(
                PlanePositionSequence=item(ImagePositionPatient=image.ImagePositionPatient),
                FrameContentSequence=item(FrameAcquisitionDateTime="20200101" + clock(36_000 + time_s)),
            )[0]
            for image, time_s in order
        ],
    )


def segmentation(sources, masks):
    """A DICOM SEG of `masks`, by label."""
    import highdicom as hd

    context = ("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID")
    for source in sources:
        for keyword in (*context, "StudyDate", "StudyTime"):
            source.setdefault(keyword, "")
        source.setdefault("StudyInstanceUID", "1.2.3")
        source.setdefault("FrameOfReferenceUID", "1.2.4")
    code = pydicom.sr.coding.Code("52988006", "SCT", "Lesion")
    segments = [hd.seg.SegmentDescription(n, label, code, code, "MANUAL") for n, label in enumerate(masks, 1)]
    pixels = np.stack(list(masks.values()), axis=-1)
    return hd.seg.Segmentation(sources, pixels, "BINARY", segments, hd.UID(), 99, hd.UID(), 1, *"abcd")


def save(folder, *groups, name="im{:04d}.dcm"):
    """Lists of datasets as numbered files in `folder`, which is returned."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, dataset in enumerate(dataset for group in groups for dataset in group):
        pydicom.dcmwrite(folder / name.format(number), dataset, enforce_file_format=True)
    return folder


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members:
            archive.writestr(name, content)
    return path


def contents(folder):
    return [(path.name, path.read_bytes()) for path in sorted(folder.iterdir())]


def volume(voxels, spacing_mm=SPACING_MM, origin_lps=ORIGIN_LPS, axes_lps=AXES_LPS):
    image = sitk.GetImageFromArray(voxels.astype(np.uint8) if voxels.dtype == bool else voxels, False)
    image.SetSpacing(list(spacing_mm))
    image.SetOrigin(list(origin_lps))
    image.SetDirection(np.ravel(axes_lps).tolist())
    return image


def written(path, image, **keys):
    """A 3D image, or a list of them as one 4D file."""
    if isinstance(image, list):
        image = sitk.JoinSeries(image) if ".nii" in path.name else sitk.Compose(image)
    for key, value in keys.items():
        image.SetMetaData(key, value)
    sitk.WriteImage(image, str(path))
    return path


def nifti(path, frames, *, order="<", slope=0.0, shape=None, axes_lps=AXES_LPS):
    """As nibabel writes from an affine: a matrix and no quaternion. Its `pixdim` is left at 1."""
    header, sizes = bytearray(352), (shape or frames.shape)[::-1]
    to_ras = np.column_stack([axes_lps * SPACING_MM, ORIGIN_LPS]) * [[-1], [-1], [1]]
    struct.pack_into(f"{order}i", header, 0, 348)
    struct.pack_into(f"{order}8h", header, 40, len(sizes), *sizes, *[1] * (7 - len(sizes)))
    struct.pack_into(f"{order}2h", header, 70, 16, 32)
    struct.pack_into(f"{order}11f", header, 76, *[1] * 8, 352, slope, 0)
    struct.pack_into(f"{order}2h", header, 252, 0, 2)
    struct.pack_into(f"{order}12f", header, 280, *to_ras.ravel())
    header[344:347] = b"n+1"
    content = bytes(header) + (frames / (slope or 1)).astype(f"{order}f4").tobytes()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path
