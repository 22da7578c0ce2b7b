"""Which series are read, and when their frames were acquired."""

import csv
import re

import numpy as np
import pytest
import scipy.io
from pydicom import uid

from BreastCADLogic.core.errors import InputError
from BreastCADLogic.dce.reading import read_dce
from BreastCADLogic.dce.settings import DceSettings
from BreastCADLogic.dce.timing.arrival import find_arrival
from BreastCADLogic.dce.timing.attributes import times_metadata
from BreastCADLogic.files.marks.masks import read_masks
from BreastCADLogic.files.volumes.images import write_frames, write_image
from BreastCADLogic.imaging.grid import Grid
from BreastCADLogic.imaging.image import Image
from Testing.files import builders as build

FRAMES = build.enhancing_frames([0, 1, 1.5, 1.3])
STARTS_S = [0, 90, 180, 270]
TIMES_S = [-45, 45, 135, 225]
GRID = build.oblique_grid()


def read(*paths, **options):
    return read_dce(paths, DceSettings(**options))


def voxels_of(exam):
    return np.array([frame.voxels for frame in exam.frames])


def labels(name, unit, values):
    prefix = "MultiVolume.FrameIdentifyingDICOMTag"
    return {
        f"{prefix}Name": name,
        f"{prefix}Units": unit,
        "MultiVolume.FrameLabels": ",".join(map(str, values)),
    }


@pytest.fixture(scope="module")
def pacs_export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    subtractions = [frame - FRAMES[0] for frame in FRAMES[1:]]
    ultrafast = build.enhancing_frames([0, 0, 0.2, 0.5, 0.8, 1], (4, 6, 6))
    other = [frame + 500 for frame in FRAMES]
    build.save(
        folder,
        build.dce_datasets(
            other, STARTS_S, series=1, one_series=True, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]
        ),
        build.dce_datasets(other[:2], [-300, -200], series=2, RepetitionTime=4000, EchoTime=90),
        build.dce_datasets(other[:1], [-100], series=4, FlipAngle=25),
        build.dce_datasets(FRAMES, STARTS_S, series=5),
        build.dce_datasets(ultrafast, range(0, 30, 5), series=9, one_series=True),
        build.dce_datasets(subtractions, STARTS_S[1:], series=10, ImageType=["DERIVED", "SECONDARY"]),
        build.dce_datasets(subtractions, STARTS_S[1:], series=13, SeriesDescription="dyn_SUB"),
        build.dce_datasets(
            other, STARTS_S, series=16, one_series=True, ImageType=["DERIVED", "PRIMARY", "MIP"]
        ),
        build.dwi_datasets(build.decaying_frames([0, 400, 800]), [0, 400, 800]),
        build.instance(uid.BasicTextSRStorage, "SR", series=99),
        build.instance(uid.SecondaryCaptureImageStorage, "MR", FRAMES[0][0], series=98),
    )
    build.instance(uid.MediaStorageDirectoryStorage, None).save_as(
        folder / "DICOMDIR", enforce_file_format=True
    )
    (folder / "viewer.exe").write_bytes(b"MZ" + bytes(range(256)))
    (folder / "README").write_text("Open with any viewer")
    (folder / "lock").touch()
    write_image(Image(build.lesion_of(), GRID), folder / "mask.nrrd")
    return folder


def test_the_dynamic_series_is_found_in_a_whole_export(pacs_export):
    exam = read(pacs_export)
    assert np.array_equal(voxels_of(exam), FRAMES)
    assert exam.times_s.tolist() == TIMES_S
    assert exam.notes[0].startswith("Read DICOM series 5, 6, 7, 8:")
    assert exam.notes[1].startswith("Not used: series 1, 2, 3, 4, 9, 10,")
    shown = str([exam.notes, exam.warnings, exam.found, exam.acquisition])
    assert not any(private in shown for private in ("Secret", build.PATIENT_ID, "2020", pacs_export.name))


def test_the_choice_can_be_overridden(pacs_export):
    assert read(pacs_export, series="9").times_s.tolist() == [-7.5, -2.5, 2.5, 7.5, 12.5, 17.5]
    assert np.array_equal(voxels_of(read(pacs_export, series="7,5,6")), FRAMES[:3])


@pytest.mark.parametrize(
    ("series", "message"),
    [
        ("77", r"no MR series 77.* 9 \(6 x 4 slices of 6 x 6\)"),
        ("5", "one volume"),
        ("5,9", "differ in matrix"),
    ],
)
def test_a_wrong_choice_is_explained(pacs_export, series, message):
    with pytest.raises(InputError, match=message):
        read(pacs_export, series=series)


def test_water_is_taken_from_a_dixon_series(tmp_path):
    kinds = {"IN_PHASE": "ORIGINAL", "FAT": "DERIVED", "WATER": "DERIVED", "PHASE": "ORIGINAL"}
    for kind, origin in kinds.items():
        frames = [frame + 100 * (kind != "WATER") for frame in FRAMES]
        build.write_dce(
            tmp_path / kind, frames, STARTS_S, one_series=True, ImageType=[origin, "PRIMARY", kind]
        )
    assert np.array_equal(voxels_of(read(tmp_path)), FRAMES)
    assert np.array_equal(voxels_of(read(tmp_path, series="2")), FRAMES)


@pytest.mark.parametrize("one_series", [False, True])
@pytest.mark.parametrize("stamp", ["AcquisitionTime", "ContentTime", "TriggerTime"])
@pytest.mark.parametrize("first_start_s", [0, 86_400 - build.TEN_O_CLOCK_S - 100], ids=["noon", "midnight"])
def test_times_come_from_the_clock_that_is_there(tmp_path, one_series, stamp, first_start_s):
    starts_s = [first_start_s + start_s for start_s in STARTS_S]
    build.write_dce(tmp_path, FRAMES[::-1], starts_s[::-1], one_series=one_series, stamp=stamp)
    exam = read(tmp_path)
    assert np.array_equal(voxels_of(exam), FRAMES)
    assert exam.found["times_s"] == TIMES_S
    assert f"Frame times come from {stamp}." in exam.notes[1]
    assert "assumed at the start of frame 2" in exam.notes[2]
    assert exam.acquisition["injection_time"] == "assumed"


def test_a_series_counted_in_trigger_time_after_a_separate_baseline(tmp_path):
    later = {"one_series": True, "series": 3, "stamp": "TriggerTime", "AcquisitionTime": "100300"}
    build.save(
        tmp_path, build.dce_datasets(FRAMES[:1], [0]), build.dce_datasets(FRAMES[1:], [0, 90, 180], **later)
    )
    assert read(tmp_path).times_s.tolist() == [-135, 45, 135, 225]


def test_a_time_per_slice(tmp_path):
    phases = build.dce_datasets(FRAMES, STARTS_S, one_series=True)
    for start_s, phase in zip(STARTS_S, phases, strict=True):
        for offset_s, dataset in zip([0, 45, 22, 67], phase, strict=True):
            dataset.AcquisitionTime = build.clock(build.TEN_O_CLOCK_S + start_s + offset_s)
    build.save(tmp_path, phases)
    assert read(tmp_path).times_s.tolist() == TIMES_S


def test_a_baseline_long_before_injection_does_not_delay_the_rest(tmp_path):
    build.write_dce(tmp_path, FRAMES, [0, 1400, 1490, 1580])
    assert read(tmp_path).times_s.tolist() == [-1355, 45, 135, 225]


@pytest.mark.parametrize(("recorded_s", "expected_s"), [(60.0, [-60, 30, 120, 210]), (360.0, TIMES_S)])
def test_a_recorded_duration_counts_unless_it_spans_the_series(tmp_path, recorded_s, expected_s):
    build.write_dce(tmp_path, FRAMES, STARTS_S, AcquisitionDuration=recorded_s)
    assert read(tmp_path).times_s.tolist() == expected_s


@pytest.mark.parametrize(
    ("recorded", "expected_s", "kind"),
    [
        ("100110", [-25, 65, 155, 245], "recorded"),
        ("000000", TIMES_S, "assumed"),
        ("100400", TIMES_S, "assumed"),
    ],
)
def test_a_recorded_injection_counts_if_it_fits_the_images(tmp_path, recorded, expected_s, kind):
    build.write_dce(tmp_path, FRAMES, STARTS_S, ContrastBolusStartTime=recorded)
    exam = read(tmp_path)
    assert (exam.times_s.tolist(), exam.acquisition["injection_time"]) == (expected_s, kind)


def test_a_speck_in_a_large_quiet_volume_marks_the_arrival():
    frames = np.random.default_rng(0).normal(200, 8, (4, 40, 80, 80))
    frames[2:, 20:22, 40:43, 40:43] += 250
    assert find_arrival(list(frames)).first_enhanced == 2


def test_several_frames_before_contrast_are_found_from_the_signal(tmp_path):
    build.write_dce(tmp_path, build.enhancing_frames([0, 0, 0, 0, 0.1, 0.6, 1, 1.2]), range(0, 336, 42))
    assert read(tmp_path).times_s.tolist() == list(range(-147, 148, 42))


@pytest.mark.parametrize("baseline_count", [1, 2, 4])
@pytest.mark.parametrize("moved_frame", [None, 1, -1])
def test_a_small_lesion_marks_the_arrival_despite_noise_and_motion(baseline_count, moved_frame):
    shares = [0] * baseline_count + [0.6, 1.2, 1.1]
    frames = np.zeros((len(shares), 16, 48, 48))
    frames[:, 3:13, 8:40, 8:40] = 200
    frames[:, 6:10, 20:26, 20:26] *= 1 + np.reshape(shares, (-1, 1, 1, 1))
    if moved_frame:
        frames[moved_frame] = 0.7 * frames[moved_frame] + 0.3 * np.roll(frames[moved_frame], 1, axis=1)
    frames += np.random.default_rng(0).normal(0, 8, frames.shape)
    frames[0, 0, 0, 0] = np.nan
    assert find_arrival(list(frames)).first_enhanced == baseline_count


@pytest.mark.parametrize(
    ("enhancements", "starts_s", "stamp", "message"),
    [
        ([0, 1, 1.5], [0, 0, 0], None, "no times that tell"),
        ([0, 1, 1.5], [0, 0, 0], "AcquisitionTime", "no times that tell"),
        ([0, 1, 1.5], [0, 1, 2], "ContentTime", "cannot be their times"),
        ([0, 1], [0, 600], "AcquisitionTime", "how long each took"),
        ([1, 1.05, 1.1], [0, 90, 180], "AcquisitionTime", "scan before contrast is included"),
    ],
)
def test_times_are_never_invented(tmp_path, enhancements, starts_s, stamp, message):
    build.write_dce(tmp_path, build.enhancing_frames(enhancements), starts_s, stamp=stamp, one_series=True)
    with pytest.raises(InputError, match=f"{message}.*Frame times"):
        read(tmp_path)
    typed_s = TIMES_S[: len(starts_s)]
    assert read(tmp_path, times_s=typed_s).times_s.tolist() == typed_s


@pytest.mark.parametrize(
    ("times_s", "message"),
    [
        ("0,60", "4 frames but 2 times"),
        ("0,60,12,180", "must rise"),
        ("10,60,120,180", "no frame before"),
        ("0,1,2,3", "minutes"),
        ("-90,0,90,180", "Frame 2 has already enhanced"),
        ("0,60000,120000,180000", "milliseconds"),
    ],
)
def test_typed_times_are_checked(tmp_path, times_s, message):
    write_frames([Image(frame, GRID) for frame in FRAMES], tmp_path / "dce.nrrd")
    with pytest.raises(InputError, match=message):
        read(tmp_path / "dce.nrrd", times_s=times_s)


@pytest.mark.parametrize(
    ("times_s", "doubt"),
    [("0,90,180,270", "Nothing has enhanced by frame 2"), ("-90,-45,0,90", "Frame 3 has")],
)
def test_typed_times_are_compared_with_the_signal(tmp_path, times_s, doubt):
    frames = build.enhancing_frames([0, 0, 1, 1.5])
    write_frames([Image(frame, GRID) for frame in frames], tmp_path / "dce.nrrd")
    assert not read(tmp_path / "dce.nrrd", times_s="-90,0,45,135").warnings
    with pytest.raises(InputError, match=doubt):
        read(tmp_path / "dce.nrrd", times_s=times_s)
    # A few voxels could be motion, so they do not overrule the user.
    padded = [np.pad(frame, 6, constant_values=200) for frame in frames]
    write_frames([Image(frame, build.oblique_grid(frame.shape)) for frame in padded], tmp_path / "dce.nrrd")
    assert doubt in read(tmp_path / "dce.nrrd", times_s=times_s).warnings[0]


def test_one_file_per_frame_from_a_glob_or_a_folder(tmp_path):
    frames = build.enhancing_frames(np.linspace(0, 2, 12))
    for number, frame in enumerate(frames, 1):
        write_image(Image(frame, GRID), tmp_path / f"frame{number}.nrrd")
    for inputs in (sorted(tmp_path.iterdir()), [tmp_path]):
        assert np.array_equal(voxels_of(read(*inputs, times_s=range(0, 360, 30))), frames)
    with pytest.raises(InputError, match=r"not recorded.*Frame times"):
        read(tmp_path)


@pytest.mark.parametrize("last", [FRAMES[0], FRAMES[3] - FRAMES[0]], ids=["baseline", "subtraction"])
def test_a_baseline_or_subtraction_sorted_last_is_refused(tmp_path, last):
    for name, frame in {"post1": FRAMES[1], "post2": FRAMES[2], "pre": last}.items():
        write_image(Image(frame, GRID), tmp_path / f"{name}.nrrd")
    with pytest.raises(InputError, match="not the scan before contrast"):
        read(*sorted(tmp_path.iterdir()), times_s="0,60,120")


def test_a_voxel_size_that_is_absent_or_cannot_be_true_is_refused(tmp_path):
    def read_bare(width):
        frames = build.enhancing_frames([0, 1, 1.5], (2, 8, width))
        write_frames([Image(frame, Grid.axial(frame.shape)) for frame in frames], tmp_path / "dce.nrrd")
        return read(tmp_path / "dce.nrrd", times_s="0,60,120")

    with pytest.raises(InputError, match="512 mm wide"):
        read_bare(512)
    assert "1 mm at the origin" in read_bare(320).warnings[0]
    path = tmp_path / "dce.nrrd"
    path.write_bytes(re.sub(rb"space[ :].*\n", b"", path.read_bytes(), count=3))
    with pytest.raises(InputError, match=r"voxel size of dce\.nrrd is missing"):
        read(path, times_s="0,60,120")


def read_labelled(folder, attributes):
    write_frames([Image(frame, GRID) for frame in FRAMES], folder / "dce.nrrd", metadata=attributes)
    return read(folder / "dce.nrrd")


def test_a_phantom_carries_its_times(tmp_path):
    frames = [Image(frame, GRID) for frame in FRAMES]
    write_frames(frames, tmp_path / "dce.nrrd", synthetic=True, metadata=times_metadata(TIMES_S))
    exam = read(tmp_path / "dce.nrrd")
    assert (exam.times_s.tolist(), exam.synthetic) == (TIMES_S, True)


@pytest.mark.parametrize(
    "attributes",
    [
        labels("AcquisitionTime", "ms", [0, 90_000, 180_000, 270_000]),
        labels("TriggerTime", "ms", [5_000, 95_000, 185_000, 275_000]),
        labels("DeltaStartTime", "sec", [7, 97, 187, 277]),
    ],
)
def test_times_from_slicers_labels(tmp_path, attributes):
    assert read_labelled(tmp_path, attributes).times_s.tolist() == TIMES_S


def test_slicers_order_across_midnight_is_put_right(tmp_path):
    attributes = labels("AcquisitionTime", "ms", [0, 90_000, 86_220_000, 86_310_000])
    write_frames(
        [Image(FRAMES[index], GRID) for index in (2, 3, 0, 1)], tmp_path / "dce.nrrd", metadata=attributes
    )
    exam = read(tmp_path / "dce.nrrd")
    assert np.array_equal(voxels_of(exam), FRAMES)
    assert exam.times_s.tolist() == TIMES_S


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        (labels("Time", "ms", [0, 90_000, 180_000, 270_000]), "makes up"),
        (labels("TemporalPositionIdentifier", "count", [1, 2, 3, 4]), "not by time"),
        (labels("AcquisitionTime", "ms", [0, 90_000]), "not recorded"),
        ({}, "not recorded"),
    ],
)
def test_labels_that_are_no_times_ask_for_them(tmp_path, attributes, message):
    with pytest.raises(InputError, match=f"{message}.*Frame times"):
        read_labelled(tmp_path, attributes)


def test_a_sequence_saved_by_slicer(tmp_path):
    slicer = pytest.importorskip("slicer")
    scene = slicer.vtkMRMLScene()
    sequence = scene.AddNewNodeByClass("vtkMRMLSequenceNode")
    for index, frame in enumerate(FRAMES):
        write_image(Image(frame, GRID), tmp_path / "frame.nrrd")
        volume, storage = slicer.vtkMRMLScalarVolumeNode(), slicer.vtkMRMLVolumeArchetypeStorageNode()
        scene.AddNode(storage).SetFileName(str(tmp_path / "frame.nrrd"))
        assert storage.ReadData(scene.AddNode(volume))
        sequence.SetDataNodeAtValue(volume, str(index))
    for name, value in labels("AcquisitionTime", "ms", np.multiply(STARTS_S, 1000)).items():
        sequence.SetAttribute(name, value)
    storage = scene.AddNewNodeByClass("vtkMRMLVolumeSequenceStorageNode")
    storage.SetFileName(str(tmp_path / "dce.seq.nrrd"))
    assert storage.WriteData(sequence)
    exam = read(tmp_path / "dce.seq.nrrd")
    assert np.array_equal(voxels_of(exam), FRAMES)
    assert exam.frames[0].grid.matches(GRID)
    assert exam.times_s.tolist() == TIMES_S

    write_frames(exam.frames, tmp_path / "dce.seq.nrrd")
    reloaded = scene.AddNewNodeByClass("vtkMRMLSequenceNode")
    assert storage.ReadData(reloaded)
    assert reloaded.GetNumberOfDataNodes() == len(FRAMES)


def test_the_duke_exam(data):
    exam = read(data / "duke-breast-dce")
    assert exam.times_s == pytest.approx(np.add([-1371.1, 0, 121.4, 244.1, 365.6], 121.4 / 2), abs=0.06)
    assert (exam.repetition_time_ms, exam.flip_angle_deg, exam.field_strength_t) == (4.12, 12, 1.5)
    box = voxels_of(exam)[:, 107 - 100 : 107 - 83 + 1, 47:83, 90:125]
    enhanced = box[1] - box[0] > np.percentile(box[1] - box[0], 99) / 2
    assert box[:, enhanced].mean(axis=1) == pytest.approx([132, 394, 361, 338, 322], abs=1.5)
    with pytest.raises(InputError, match="before contrast"):
        read(data / "duke-breast-dce", series="4,7,12,17")


def test_the_nact_exam_beside_its_maps(data):
    folder = data / "nact-pilot-breast-dce"
    (reference,) = csv.DictReader((folder / "reference.csv").read_text().splitlines())
    exam = read(folder / "UCSF-BR-06")
    assert exam.times_s.tolist() == [float(reference[f"t{index}_s"]) for index in range(3)]
    assert exam.field_strength_t == 1.5
    (tumour,) = read_masks(folder / "UCSF-BR-06" / "ftv_mask.nrrd", exam.frames[0].grid).values()
    (tissue,) = read_masks(folder / "UCSF-BR-06" / "tissue_seg.zip", exam.frames[0].grid).values()
    assert tumour.count == int(reference["ftv_pe_voxels"])
    assert tissue.within(tissue.window)[tumour.within(tissue.window)].all()


def test_real_motion_just_before_the_arrival_is_not_taken_for_it(data):
    frames = scipy.io.loadmat(data / "dcemri-jl-breast-slice" / "invivo.mat")["DCEdata"]
    assert find_arrival(list(frames[:, None])).first_enhanced == 4
