"""Files, encodings, geometry and signal scale, through the DCE reader."""

import contextlib
import zipfile

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from hypothesis import HealthCheck, given, settings, strategies as st
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate, generate_frames

from BreastCADLogic.core import limits
from BreastCADLogic.core.errors import InputError
from BreastCADLogic.dce.reading import read_dce
from BreastCADLogic.dce.settings import DceSettings
from BreastCADLogic.files.dicom.pixels import decode_pixels, read_dataset
from Testing.files import builders as build

FRAMES = build.enhancing_frames([0, 1, 1.5])
STARTS_S = [0, 90, 180]


def read(*paths, **options):
    return read_dce(paths, DceSettings(**options))


def phases(**options):
    return build.dce_datasets(FRAMES, STARTS_S, **options)


def assert_is_the_exam(exam, tolerance=0):
    np.testing.assert_allclose([frame.voxels for frame in exam.frames], FRAMES, rtol=0, atol=tolerance)
    assert exam.frames[0].grid.matches(build.oblique_grid())
    assert exam.times_s.tolist() == [-45, 45, 135]


def test_geometry_and_voxels_equal_simpleitks(tmp_path):
    build.save(tmp_path, phases())
    names = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path), phases()[1][0].SeriesInstanceUID)
    expected, found = build.from_sitk(sitk.ReadImage(names)), read(tmp_path).frames[1]
    assert found.grid.matches(expected.grid)
    assert np.array_equal(found.voxels, expected.voxels)
    assert found.voxels.dtype == np.int16


def test_folders_zips_and_lists_of_files_agree(tmp_path):
    paths = build.save(tmp_path / "dossier é" / "deep", phases())
    (tmp_path / "zips").mkdir()
    archives = [build.zipped(tmp_path / "zips" / f"{index}.ZIP", paths[index::3]) for index in range(3)]
    whole = build.zipped(tmp_path / "all.zip", paths)
    for inputs in ([tmp_path / "dossier é"], paths[::-1], archives, [tmp_path / "zips"], [whole]):
        assert_is_the_exam(read(*inputs))


def test_archive_members_are_never_unpacked(tmp_path):
    (tmp_path / "in").mkdir()
    archive = build.zipped(
        tmp_path / "in" / "exam.zip", build.save(tmp_path / "source", phases()), folder=".."
    )
    before = sorted(tmp_path.rglob("*"))
    assert_is_the_exam(read(archive))
    assert sorted(tmp_path.rglob("*")) == before


def test_copies_are_read_once_even_with_new_uids(tmp_path):
    paths = build.save(tmp_path, phases(), phases()[1])
    build.zipped(tmp_path / "copy.zip", paths[:5])
    exam = read(tmp_path)
    assert_is_the_exam(exam)
    assert "9 images were present twice and were read once." in exam.notes


@given(st.permutations(range(12)))
@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_instance_numbers_and_file_names_do_not_matter(tmp_path, order):
    datasets = build.flattened(phases(one_series=True))
    build.save(
        tmp_path, [build.changed(datasets[index], InstanceNumber=n + 1) for n, index in enumerate(order)]
    )
    assert_is_the_exam(read(tmp_path))


@pytest.mark.parametrize("one_file", [True, False])
@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
@pytest.mark.parametrize("undefined_lengths", [True, False])
def test_enhanced_multi_frame(tmp_path, one_file, syntax, undefined_lengths):
    groups = phases(one_series=True)
    files = [build.enhanced(build.flattened(groups)[::-1])] if one_file else list(map(build.enhanced, groups))
    for dataset in files:
        dataset.file_meta.TransferSyntaxUID = syntax
        dataset.ReferencedImageSequence = [build.changed(Dataset(), Rows=999)]
        for element in dataset.iterall():
            if element.VR == "SQ":
                element.is_undefined_length = undefined_lengths
                for item in element.value:
                    item.is_undefined_length_sequence_item = undefined_lengths
    build.save(tmp_path, files)
    exam = read(tmp_path)
    assert_is_the_exam(exam)
    assert (exam.repetition_time_ms, exam.flip_angle_deg) == (5, 12)


def recode(dataset, syntax, scratch):
    if syntax in (uid.RLELossless, uid.JPEGLSLossless):
        dataset.compress(syntax)
        return
    if syntax in (uid.JPEGLosslessSV1, uid.JPEG2000Lossless):
        compressor = "JPEG" if syntax == uid.JPEGLosslessSV1 else "JPEG2000"
        sitk.WriteImage(sitk.GetImageFromArray(dataset.pixel_array), scratch, True, compressor=compressor)
        packed = pydicom.dcmread(scratch)
        assert packed.file_meta.TransferSyntaxUID == syntax
        dataset["PixelData"] = packed["PixelData"]
    elif syntax == uid.ExplicitVRBigEndian:
        dataset.PixelData = dataset.pixel_array.byteswap().tobytes()
    dataset.file_meta.TransferSyntaxUID = syntax


COMPRESSED = [uid.RLELossless, uid.JPEGLSLossless, uid.JPEGLosslessSV1, uid.JPEG2000Lossless]
PLAIN = [uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian, uid.DeflatedExplicitVRLittleEndian]


@pytest.mark.parametrize("syntax", PLAIN + COMPRESSED, ids=lambda syntax: syntax.keyword)
def test_transfer_syntaxes_whole_and_cut_short(tmp_path, syntax):
    frames = build.enhancing_frames([0, 1, 1.5], (2, 40, 48))
    datasets = build.flattened(build.dce_datasets(frames, STARTS_S, RescaleSlope=2, RescaleIntercept=10))
    for dataset in datasets:
        recode(dataset, syntax, tmp_path / "scratch.dcm")
    paths = build.save(tmp_path / "exam", datasets)
    exam = read(build.zipped(tmp_path / "exam.zip", paths))
    assert np.array_equal([frame.voxels for frame in exam.frames], 2 * np.array(frames) + 10)
    paths[3].write_bytes(paths[3].read_bytes()[:-300])
    with pytest.raises(InputError, match=r"im0003\.dcm"):
        read(tmp_path / "exam")


@pytest.mark.parametrize("polarity", ["MONOCHROME1", "MONOCHROME2"])
def test_one_frame_of_lossless_jpeg_comes_as_stored(tmp_path, polarity):
    planes = build.mr_slices(FRAMES[1].astype(np.uint16), PhotometricInterpretation=polarity, RescaleSlope=3)
    for plane in planes:
        recode(plane, uid.JPEGLosslessSV1, tmp_path / "scratch.dcm")
    streams = [next(generate_frames(plane.PixelData, number_of_frames=1)) for plane in planes]
    (path,) = build.save(tmp_path, build.changed(planes[0], NumberOfFrames=4, PixelData=encapsulate(streams)))
    assert np.array_equal(decode_pixels(read_dataset(path), ""), FRAMES[1])
    assert np.array_equal(decode_pixels(read_dataset(path), "", 2), FRAMES[1][2])


def test_files_without_preamble_or_extension_and_with_a_long_header(tmp_path):
    for number, dataset in enumerate(build.flattened(phases())):
        del dataset.file_meta
        build.set_private(dataset, 0x11, "bulk", 1, "OB", bytes(100_000))
        dataset.save_as(tmp_path / f"IM{number}", implicit_vr=True)
    assert_is_the_exam(read(tmp_path))


@pytest.mark.parametrize("is_signed", [False, True])
def test_bits_above_the_stored_ones_are_ignored(tmp_path, is_signed):
    dirty = [frame | 0x5000 for frame in FRAMES]
    build.write_dce(tmp_path, dirty, STARTS_S, BitsStored=12, HighBit=11, PixelRepresentation=int(is_signed))
    assert_is_the_exam(read(tmp_path))


def test_phases_with_different_rescale_slopes_share_one_scale(tmp_path):
    for index, (slope, intercept) in enumerate([(1, 0), (0.25, -100), (0.5, 20)]):
        stored = ((FRAMES[index] - intercept) / slope).astype(np.int16)
        scale = {"RescaleSlope": slope, "RescaleIntercept": intercept}
        build.write_dce(tmp_path / str(index), [stored], [STARTS_S[index]], series=index + 1, **scale)
    assert_is_the_exam(read(tmp_path))


@pytest.mark.parametrize("is_moved", [False, True])
def test_philips_scale_slopes_give_no_false_enhancement(tmp_path, is_moved):
    """Philips' signal is the stored value over the scale slope, whatever the rescale slope shows."""
    gains = [2, 4, 1]
    groups = build.dce_datasets([frame * gain for frame, gain in zip(FRAMES, gains, strict=True)], STARTS_S)
    for group, gain, display_slope in zip(groups, gains, [0.5, 3, 1.25], strict=True):
        for dataset in group:
            dataset.RescaleSlope = display_slope
            if is_moved:
                build.set_private(dataset, 0x2005, "Someone else", 0x0E, "FL", 77)
            build.set_private(dataset, 0x2005, "Philips MR Imaging DD 001", 0x0E, "FL", 0.013 * gain)
    build.save(tmp_path, groups)
    assert_is_the_exam(read(tmp_path), tolerance=1e-3)
    for dataset in groups[1]:
        dataset.remove_private_tags()
    build.save(tmp_path, groups)
    with pytest.raises(InputError, match="Series 3 lacks the Philips scale slope"):
        read(tmp_path)


@pytest.mark.parametrize("one_series", [False, True])
def test_a_truncated_file_is_named_with_its_phase_and_slice(tmp_path, one_series):
    paths = build.save(tmp_path, phases(one_series=one_series))
    paths[6].write_bytes(paths[6].read_bytes()[:-10])
    with pytest.raises(InputError, match=r"Phase 2, slice 3 of 4, .*im0006\.dcm is cut short"):
        read(tmp_path)


@given(st.floats(0, 1, exclude_max=True))
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_a_phase_in_one_file_cannot_be_cut_short_unnoticed(tmp_path, kept_share):
    path = build.save(tmp_path, map(build.enhanced, phases(one_series=True)))[2]
    content = path.read_bytes()
    path.write_bytes(content[: int(kept_share * len(content))])
    with pytest.raises(InputError, match=r"im0002\.dcm"):
        read(tmp_path)


def test_damage_anywhere_gives_a_result_or_a_message(tmp_path):
    paths = build.save(tmp_path, build.dce_datasets([frame[1:3] for frame in FRAMES], STARTS_S))
    random = np.random.default_rng(0)
    refusals = 0
    for _ in range(300):
        path = paths[random.integers(len(paths))]
        content = path.read_bytes()
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[random.integers(128, len(content) - 240, 3)] = random.integers(256, size=3)
        path.write_bytes(damaged.tobytes())
        refusals += 1
        with contextlib.suppress(InputError):
            read(tmp_path)
            refusals -= 1
        path.write_bytes(content)
    assert 0 < refusals < 300


@pytest.mark.parametrize("one_series", [False, True])
@pytest.mark.parametrize(("phase", "index"), [(0, 0), (1, 2), (2, 3)])
def test_a_missing_slice_is_named_with_its_phase(tmp_path, one_series, phase, index):
    groups = phases(one_series=one_series)
    del groups[phase][index]
    build.save(tmp_path, groups)
    with pytest.raises(InputError, match=f"Slice {index + 1} of 4 .* missing from phase {phase + 1}"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("index_of_slice", "message"),
    [
        (lambda k: (k + (k > 1), 0, 0), "Slice 3 is missing from every phase"),
        (lambda k: (k + 0.4 * (k > 1), 0, 0), "Slices are uneven"),
        (lambda k: (k, 0.5 * k, 0), "tilted"),
    ],
)
def test_stacks_that_are_no_even_grid_are_refused(tmp_path, index_of_slice, message):
    groups = phases()
    for group in groups:
        for k, dataset in enumerate(group):
            dataset.ImagePositionPatient = build.decimal_strings(
                build.oblique_grid().to_lps(index_of_slice(k))
            )
    build.save(tmp_path, groups)
    with pytest.raises(InputError, match=message):
        read(tmp_path)


def test_a_phase_that_was_planned_elsewhere_is_not_dropped_in_silence(tmp_path):
    moved = build.dce_datasets(FRAMES[2:], [180], build.oblique_grid(origin_lps=(-27, 12, 46)), series=4)
    build.save(tmp_path, phases()[:2], moved)
    with pytest.raises(InputError, match="Series 4 and 2 cover different places"):
        read(tmp_path)


def test_a_single_slice_takes_its_thickness(tmp_path):
    build.write_dce(tmp_path, [frame[1:2] for frame in FRAMES], STARTS_S)
    assert read(tmp_path).frames[0].grid.spacing_mm == pytest.approx((2.5, 0.7, 0.9))


@pytest.mark.parametrize(
    ("other", "message"),
    [({"PatientID": "other"}, "2 patients"), ({"StudyInstanceUID": "1.2"}, "2 MR studies")],
)
def test_several_patients_or_studies_are_refused(tmp_path, other, message):
    build.save(tmp_path, phases(), phases(**other))
    with pytest.raises(InputError, match=message):
        read(tmp_path)


def test_inputs_without_mr_images_say_what_they_are(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "cut.zip").write_bytes(b"PK\3\4")
    build.zipped(tmp_path / "outer.zip", [tmp_path / "cut.zip"])
    build.write_picture(tmp_path / "us.dcm", np.zeros((4, 4), np.uint8))
    messages = {
        "empty": "no DICOM",
        "absent": "no file or folder absent",
        "cut.zip": "not a whole zip",
        "outer.zip": r"\*\.zip \(4 bytes\) in outer\.zip is not a whole zip",
        "us.dcm": "no MR images",
    }
    for name, message in messages.items():
        with pytest.raises(InputError, match=message):
            read(tmp_path / name)


def test_a_flipped_bit_in_an_archive_is_caught(tmp_path):
    frames = build.enhancing_frames([0, 1, 1.5], (1, 128, 128))
    with zipfile.ZipFile(tmp_path / "exam.zip", "w") as archive:
        for path in build.write_dce(tmp_path / "exam", frames, STARTS_S):
            archive.write(path, path.name)
    content = bytearray((tmp_path / "exam.zip").read_bytes())
    content[30_000] ^= 1
    (tmp_path / "exam.zip").write_bytes(content)
    with pytest.raises(InputError, match=r"im0000\.dcm in exam\.zip is cut short or damaged"):
        read(tmp_path / "exam.zip")


def test_headers_that_claim_too_many_voxels_are_refused(tmp_path):
    build.save(tmp_path, phases(Rows=60_000, Columns=60_000))
    with pytest.raises(InputError, match="43,200,000,000 voxels"):
        read(tmp_path)


@pytest.mark.parametrize("name", ["FILES", "ARCHIVE_BYTES"])
def test_archives_past_a_limit_are_refused(tmp_path, monkeypatch, name):
    archive = build.zipped(tmp_path / "exam.zip", build.save(tmp_path, phases()))
    monkeypatch.setattr(limits, name, limits.Limit(10, "things"))
    with pytest.raises(InputError, match="the limit is 10"):
        read(archive)
