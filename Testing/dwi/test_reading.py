"""Which series are read, and at which b-values."""

import struct

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import Dataset

from BreastCADLogic.core.errors import InputError
from BreastCADLogic.dce.reading import read_dce
from BreastCADLogic.dce.settings import DceSettings
from BreastCADLogic.dwi.b_values import b_values_metadata
from BreastCADLogic.dwi.reading import NoDiffusionError, read_dwi
from BreastCADLogic.dwi.settings import DwiSettings
from BreastCADLogic.files.volumes.images import write_frames, write_image
from BreastCADLogic.imaging.image import Image
from BreastCADLogic.imaging.sitk import to_sitk
from Testing.files import builders as build

B_VALUES = [0, 50, 400, 1000]
FRAMES = build.decaying_frames(B_VALUES)
GRID = build.oblique_grid()


def read(*paths, **options):
    return read_dwi(paths, DwiSettings(**options))


def assert_is_the_exam(exam):
    assert exam.b_values.tolist() == exam.found["b_values"] == B_VALUES
    np.testing.assert_allclose([frame.voxels for frame in exam.frames], FRAMES, rtol=1e-5)
    assert exam.frames[0].grid.matches(GRID)


def write_nifti(path, frames=FRAMES):
    sitk.WriteImage(sitk.JoinSeries([to_sitk(Image(frame, GRID)) for frame in frames]), path)
    return path


@pytest.mark.parametrize("vendor", ["standard", "GE", "Siemens", "Philips", "UIH", "TOSHIBA_MEC", "Canon"])
@pytest.mark.parametrize("is_implicit", [False, True])
def test_each_vendors_b_values(tmp_path, vendor, is_implicit):
    datasets = build.flattened(build.dwi_datasets(FRAMES[::-1], B_VALUES[::-1], vendor=vendor))
    if is_implicit:
        for dataset in datasets:
            dataset.file_meta.TransferSyntaxUID = "1.2.840.10008.1.2"
    build.save(tmp_path, datasets)
    assert_is_the_exam(read(tmp_path))


def test_what_anonymisers_leave(tmp_path):
    siemens, ge = (build.dwi_datasets(FRAMES, B_VALUES, vendor=None) for _ in range(2))
    for b, siemens_volume, ge_volume in zip(B_VALUES, siemens, ge, strict=True):
        for dataset in siemens_volume:
            dataset.SequenceName = f"*ep_b{b}t"
        for dataset in ge_volume:
            build.changed(dataset, Manufacturer="GE MEDICAL SYSTEMS", DiffusionBValue=float(b) or None)
    assert_is_the_exam(read(*build.save(tmp_path / "siemens", siemens)))
    assert_is_the_exam(read(*build.save(tmp_path / "ge", ge)))


def test_united_imagings_grid(tmp_path):
    grids = [np.block([[[a, b], [c, d]]]) for a, b, c, d in (frame[::-1] for frame in FRAMES)]
    volumes = build.dwi_datasets(grids, B_VALUES, vendor="UIH", ImageType=["ORIGINAL", "PRIMARY", "VFRAME"])
    with pytest.raises(InputError, match="without the scanner's private header"):
        read(*build.save(tmp_path, volumes))
    positions = [build.decimal_strings(GRID.to_lps((plane, 0, 0))) for plane in (3, 2, 1, 0)]
    for (dataset,) in volumes:
        tiles = [build.changed(Dataset(), ImagePositionPatient=position) for position in positions]
        build.set_private(dataset, 0x65, "Image Private Header", 0x51, "SQ", tiles)
    assert_is_the_exam(read(*build.save(tmp_path, volumes)))


def test_the_headers_that_the_dynamic_exam_read_serve_again(tmp_path):
    build.write_dce(tmp_path / "dce", build.enhancing_frames([0, 1, 2]), [0, 90, 180])
    with pytest.raises(NoDiffusionError):
        read_dwi(read_dce([tmp_path], DceSettings()).inventory, DwiSettings())
    build.write_dwi(tmp_path / "dwi", FRAMES, B_VALUES)
    assert_is_the_exam(read_dwi(read_dce([tmp_path], DceSettings()).inventory, DwiSettings()))


def test_enhanced_multi_frame(tmp_path):
    build.save(tmp_path, build.enhanced(build.flattened(build.dwi_datasets(FRAMES, B_VALUES))))
    assert_is_the_exam(read(tmp_path))


@pytest.mark.parametrize("direction", [1, -1])
def test_a_mosaic_whose_tiles_run_either_way(tmp_path, direction):
    normal = b"SliceNormalVector".ljust(76, b"\0") + struct.pack("<2L", 3, 77)
    for cosine in direction * GRID.axes_lps[:, 0]:
        normal += struct.pack("<4L", 12, 12, 77, 12) + f"{cosine:+.8f}\0".encode()
    mosaics = [np.block([[[a, b], [c, d]]]) for a, b, c, d in (frame[::direction] for frame in FRAMES)]
    corner = GRID.to_lps((0 if direction > 0 else 3, -5, -6))
    volumes = build.dwi_datasets(
        mosaics,
        B_VALUES,
        vendor="Siemens",
        ImageType=["ORIGINAL", "PRIMARY", "DIFFUSION", "MOSAIC"],
        ImagePositionPatient=build.decimal_strings(corner),
    )
    with pytest.raises(InputError, match="mosaic without the scanner's private header"):
        read(*build.save(tmp_path, volumes))
    for (dataset,) in volumes:
        build.set_private(dataset, 0x19, "SIEMENS MR HEADER", 0x0A, "US", 4)
        build.set_private(dataset, 0x29, "SIEMENS CSA HEADER", 0x10, "OB", b"SV10" + bytes(12) + normal)
    assert_is_the_exam(read(*build.save(tmp_path, volumes)))


def test_directions_combine_geometrically_without_the_scanners_trace(tmp_path):
    adcs = [0.5e-3, 1e-3, 2.1e-3]
    frames = [FRAMES[0]] * 2 + [build.decaying_frames([1000], adc=adc)[0] for adc in adcs] + [FRAMES[0] // 9]
    volumes = build.dwi_datasets(frames, [0, 0.001, 995, 1000, 1005, 1000], vendor="Philips")
    for dataset in volumes[-1]:
        build.set_private(dataset, 0x2001, "Philips Imaging DD 001", 0x04, "CS", "I")
    exam = read(*build.save(tmp_path, volumes))
    assert exam.b_values.tolist() == [0, 1000]
    np.testing.assert_allclose(np.log(exam.frames[0].voxels / exam.frames[1].voxels), 1.2, rtol=2e-3)


def test_the_scanners_maps_and_other_series_are_kept_out(tmp_path):
    def derived(kind, b_values, series, **attributes):
        image_type = ["DERIVED", "PRIMARY", "DIFFUSION", kind]
        frames = build.decaying_frames(b_values, adc=2e-3)
        return build.dwi_datasets(frames, b_values, series=series, ImageType=image_type, **attributes)

    build.save(
        tmp_path,
        build.dwi_datasets(FRAMES, B_VALUES, ImageType=["DERIVED", "PRIMARY", "DIFFUSION", "TRACEW"]),
        derived("ADC", [1000], 20),
        derived("CALC_BVALUE", [1500], 20),
        derived("ADC", [1000], 21),
        derived("NONE", [0, 100, 500, 1500, 2500], 22, SeriesDescription="Synthetic DWI"),
        build.dwi_datasets(FRAMES[::3], B_VALUES[::3], series=23),
        build.dce_datasets(build.enhancing_frames([0, 1, 2, 2, 2]), range(0, 450, 90), one_series=True),
    )
    assert_is_the_exam(read(tmp_path))
    assert read(tmp_path, series="23").b_values.tolist() == [0, 1000]
    with pytest.raises(InputError, match="Series 21 was computed"):
        read(tmp_path, series="21")


def test_one_series_per_b_value_joins_at_one_echo_time(tmp_path):
    for index, b in enumerate(B_VALUES):
        build.write_dwi(tmp_path / str(b), [FRAMES[index]], [b], series=index + 1)
    build.write_dwi(tmp_path / "late", build.decaying_frames([2000]), [2000], series=5, EchoTime=90)
    assert_is_the_exam(read(tmp_path))
    with pytest.raises(InputError, match="echo times run from 70 to 90"):
        read(tmp_path, series="1,5")


@pytest.mark.parametrize("vendor", [None, "Siemens"])
def test_typed_b_values_follow_the_stored_order_and_override(tmp_path, vendor):
    order = [0, 3, 1, 2]
    build.write_dwi(tmp_path, [FRAMES[index] for index in order], [0, 900, 60, 300], vendor=vendor)
    assert_is_the_exam(read(tmp_path, b_values=[B_VALUES[index] for index in order]))


def test_missing_b_values_are_asked_for(tmp_path):
    build.write_dwi(tmp_path / "dicom", FRAMES, B_VALUES, vendor=None)
    for path in (tmp_path / "dicom", write_nifti(tmp_path / "dwi.nii.gz")):
        with pytest.raises(InputError, match=r"no b-value.*“b-values”"):
            read(path)


def test_a_missing_slice_is_named(tmp_path):
    volumes = build.dwi_datasets(FRAMES, B_VALUES)
    del volumes[2][1]
    with pytest.raises(InputError, match=r"Slice 2 of 4 .* phase 3"):
        read(*build.save(tmp_path, volumes))


@pytest.mark.parametrize(
    "text",
    ["0 50 400 1000\n", "\ufeff0\r\n50\r\n400\r\n1000\r\n\r\n", "0,50,400,1000", "0.0\t5e1\t400.\t1.0E+03 "],
)
def test_bval_files(tmp_path, text):
    (tmp_path / "dwi.bval").write_bytes(text.encode())
    assert_is_the_exam(read(write_nifti(tmp_path / "dwi.nii.gz")))
    assert_is_the_exam(read(tmp_path))
    assert_is_the_exam(read(tmp_path / "dwi.nii.gz", tmp_path / "dwi.bval"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 50 400", "4 volumes but its .bval file has 3"),
        ("0 50 x 1000", "must be a number"),
        ("", "dwi.bval is empty"),
        ("0 0.05 0.4 1", "not those of a diffusion exam"),
        ("0 -50 400 1000", "not those of a diffusion exam"),
        ("800 800 800 800", "one b-value"),
        ("1000 400 50 0", "do not match the volumes"),
    ],
)
def test_unusable_b_values_are_refused(tmp_path, text, message):
    (tmp_path / "dwi.bval").write_text(text)
    with pytest.raises(InputError, match=message):
        read(write_nifti(tmp_path / "dwi.nii"))


def test_nrrd_gradients_scale_the_nominal_b_value(tmp_path):
    keys = {f"DWMRI_gradient_{index:04d}": f"0 {(b / 1000) ** 0.5:.6f} 0" for index, b in enumerate(B_VALUES)}
    write_frames(
        [Image(frame, GRID) for frame in FRAMES],
        tmp_path / "dwi.nrrd",
        metadata=keys | {"DWMRI_b-value": "1000"},
    )
    assert_is_the_exam(read(tmp_path / "dwi.nrrd"))


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        (b_values_metadata([0, 800]), [0, 800]),
        (
            {
                "MultiVolume.FrameIdentifyingDICOMTagName": "GE.B-value",
                "MultiVolume.FrameLabels": "0,1000000800",
            },
            [0, 800],
        ),
        (
            {"MultiVolume.FrameIdentifyingDICOMTagName": "TriggerTime", "MultiVolume.FrameLabels": "0,800"},
            None,
        ),
    ],
)
def test_b_values_in_attributes(tmp_path, attributes, expected):
    frames = [Image(frame, GRID) for frame in build.decaying_frames([0, 800])]
    write_frames(frames, tmp_path / "dwi.nrrd", metadata=attributes)
    if expected:
        assert read(tmp_path / "dwi.nrrd").b_values.tolist() == expected
    else:
        with pytest.raises(InputError, match="records no b-values"):
            read(tmp_path / "dwi.nrrd")


def test_philips_series_on_unknown_scales_give_no_false_decay(tmp_path):
    for number, (frame, b) in enumerate(zip(build.decaying_frames([0, 800]), [0, 800], strict=True), 1):
        datasets = build.dwi_datasets([frame], [b], vendor="Philips", series=number, RescaleSlope=1 / number)
        build.save(tmp_path / str(number), datasets)
    with pytest.raises(InputError, match="Philips scaled each series"):
        read(tmp_path)
    assert "Philips scales each series" in read(tmp_path, series="1,2").warnings[0]


@pytest.mark.parametrize("typed", ["0,50,400,1000", "0,1000,400,50"])
def test_files_from_a_glob_match_b_values_typed_rising_or_as_listed(tmp_path, typed):
    for b, frame in zip(B_VALUES, FRAMES, strict=True):
        write_image(Image(frame, GRID), tmp_path / f"b{b}.nrrd")
    assert_is_the_exam(read(*sorted(tmp_path.iterdir()), b_values=typed))


@pytest.mark.parametrize(
    ("name", "b", "repeats", "slices"),
    [
        ("ge", 1000, "6 at b = 1000", 2),
        ("philips_classic", 1000, "5 at b = 0, 12 at b = 1000", 3),
        ("siemens_classic", 2000, "3 at b = 2000", 3),
        ("siemens_mosaic", 2000, "", 48),
        ("siemens_xa30_enhanced", 2500, "2 at b = 2500", 39),
    ],
)
def test_real_vendor_files(data, name, b, repeats, slices):
    exam = read(data / "vendor-dwi-dicom" / f"{name}.zip")
    assert exam.b_values.tolist() == [0, b]
    assert exam.frames[0].grid.shape[0] == slices
    assert repeats in exam.notes[-1]


def test_a_real_mosaic_lies_on_the_same_head_as_its_classic_twin(data):
    mosaic, classic = (
        read(data / "vendor-dwi-dicom" / f"siemens_{name}.zip").frames[0] for name in ("mosaic", "classic")
    )
    resampled = sitk.GetArrayFromImage(sitk.Resample(to_sitk(mosaic), to_sitk(classic)))
    assert np.corrcoef(resampled.ravel(), classic.voxels.ravel())[0, 1] > 0.88


def test_a_real_multivolume(data):
    exam = read(data / "slicerprostate-multib-samples" / "00943_SER18.nrrd")
    assert exam.b_values.tolist() == list(range(0, 3501, 250))
