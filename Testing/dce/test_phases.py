"""Exports whose phases are hard to tell: each gives the plain exam, or a refusal that names the cause."""

import zipfile

import highdicom as hd
import numpy as np
import pytest
from pydicom import Dataset, uid
from pydicom.valuerep import DA, TM

from BreastCADLogic import CaseRequest, MaskFile, Seed, read_exam
from BreastCADLogic.core.errors import InputError
from BreastCADLogic.dce.reading import read_dce
from BreastCADLogic.dce.settings import DceSettings
from BreastCADLogic.files.volumes.images import write_image
from BreastCADLogic.imaging.grid import Grid
from BreastCADLogic.imaging.image import Image
from Testing.files import builders as build

SHAPE = (2, 16, 16)


def frames_of(*rises):
    frames = np.array([build.tissue_of(SHAPE)] * len(rises))
    frames[:, :, 6:10, 6:10] *= 1 + np.reshape(rises, (-1, 1, 1, 1))
    return frames.astype(np.int16)


FRAMES = frames_of(0, 1, 1.5, 1.3)
STARTS_S = np.array([0, 90, 180, 270])
TIMES_S = [-45, 45, 135, 225]
PLAIN = ["ORIGINAL", "PRIMARY", "M"]
FAT = np.full_like(FRAMES, 700)


def phases(part=slice(None), frames=FRAMES, starts_s=STARTS_S, **options):
    return build.dce_datasets(
        frames[part], list(starts_s[part]), **{"series": 5 + (part.start or 0)} | options
    )


def read(folder, *groups, **options):
    build.save(folder, *groups)
    return read_dce([folder], DceSettings(**options))


def assert_is_the_exam(exam):
    assert np.array_equal([frame.voxels for frame in exam.frames], FRAMES)
    assert exam.times_s.tolist() == TIMES_S


def privately(kind, groups):
    for dataset in build.flattened(groups):
        build.set_private(dataset, 0x21, "SIEMENS MR SDI 02", 0x75, "CS", [*PLAIN, kind])
    return groups


PRE, POST = slice(0, 1), slice(1, 4)
EXPORTS = {
    "baseline lacks a word": lambda: [phases(PRE), phases(POST, ImageType=[*PLAIN, "MOCO"])],
    "baseline is derived": lambda: [phases(PRE, ImageType=["DERIVED", "SECONDARY"]), phases(POST)],
    "later phases are derived": lambda: [phases(PRE), phases(POST, ImageType=["DERIVED", "PRIMARY", "MOCO"])],
    "baseline lacks its options": lambda: [phases(PRE, RepetitionTime=5.2), phases(POST, ScanOptions="FS")],
    "baseline's positions are rounded": lambda: [
        phases(PRE, grid=build.oblique_grid(SHAPE, origin_lps=(-30.05, 12.05, 45.08))),
        phases(POST),
    ],
    "mask kept as a series": lambda: [
        phases(),
        phases(PRE, 0 * FRAMES, stamp=None, series=1, ImageType=["DERIVED"]),
    ],
    "baseline states another thickness and sequence": lambda: [
        phases(PRE, SliceThickness=3, ScanningSequence=["GR", "RM"]),
        phases(POST),
    ],
    "last phase has another word": lambda: [
        phases(slice(0, 3)),
        phases(slice(3, 4), ImageType=[*PLAIN, "ND"]),
    ],
    "earlier scan of another contrast": lambda: [
        phases(PRE, FAT, STARTS_S - 200, series=2, ImageType=[*PLAIN, "ND"]),
        phases(),
    ],
    "later scan without the filter": lambda: [
        phases(),
        phases(PRE, FRAMES[3:] // 2, STARTS_S + 600, series=20, ImageType=[*PLAIN, "ND"]),
    ],
    "copy of each series": lambda: [phases(), phases(frames=FRAMES + 1, series=105)],
    "copy under the same number": lambda: [
        phases(one_series=True),
        phases(one_series=True, SeriesInstanceUID="1.2.3"),
    ],
    "copy of the later phases": lambda: [
        phases(one_series=True),
        phases(POST, FRAMES + 1, series=2, one_series=True),
    ],
    "filtered copy": lambda: [phases(), phases(frames=FRAMES * 2, series=15, ImageType=[*PLAIN, "NORM"])],
    "registered copy, numbered first and dated later": lambda: [
        phases(frames=FRAMES + 1, starts_s=STARTS_S + 900, series=1, SeriesDescription="Registered dyn"),
        phases(),
    ],
    "copy in trigger time": lambda: [
        phases(one_series=True, stamp="TriggerTime", AcquisitionTime="100000", series=number)
        for number in (5, 500)
    ],
    "copy dated a moment later": lambda: [
        phases(),
        phases(frames=FRAMES + 1, starts_s=STARTS_S + 2, series=105),
    ],
    "copy dated after the exam": lambda: [phases(), phases(starts_s=STARTS_S + 900, series=105)],
    "copy of the later phases, dated after the exam": lambda: [
        phases(),
        phases(POST, starts_s=STARTS_S + 900, series=105),
    ],
    "one phase is derived": lambda: [
        phases(slice(0, 3), SeriesDescription="dyn"),
        phases(slice(3, 4), SeriesDescription="dyn", ImageType=["DERIVED", "PRIMARY"]),
    ],
    "earlier scan without fat suppression": lambda: [
        phases(
            PRE,
            FRAMES * np.where(np.arange(16) < 5, 4, 1).astype(np.int16),
            STARTS_S - 100,
            series=2,
            ScanOptions="PFP",
        ),
        phases(ScanOptions="FS"),
    ],
    "earlier scan with another TR": lambda: [
        phases(PRE, FRAMES + 20, STARTS_S - 100, series=2, RepetitionTime=8),
        phases(),
    ],
    "later ultrafast run of the same matrix": lambda: [
        phases(),
        build.dce_datasets(frames_of(*[1.2] * 6), range(400, 436, 6), series=20, RepetitionTime=3),
    ],
    "map dated between the phases": lambda: [
        phases(),
        phases(PRE, FAT, STARTS_S + 140, series=30, ImageType=["DERIVED", "SECONDARY"]),
    ],
    "Dixon in a private attribute": lambda: [
        privately("FAT", phases(frames=FAT, series=1)),
        privately("WATER", phases()),
    ],
    **{
        f"Dixon as {other}": lambda other=other, water=water: [
            phases(frames=FAT, series=1, SeriesDescription=other),
            phases(SeriesDescription=water),
        ]
        for other, water in [
            ("vibe_dixon_F", "vibe_dixon_W"),
            ("vibe_dixon_opp", "vibe_dixon_W"),
            ("FAT: Ax LAVA-Flex", "WATER: Ax LAVA-Flex"),
            ("InPhase: Ax LAVA-Flex", "WATER: Ax LAVA-Flex"),
            ("dyn mDIXON IP", "dyn mDIXON W"),
            ("dixon_in_dyn", "dixon_W_dyn"),
            ("Ax FAT dyn", "Ax WATER dyn"),
        ]
    },
}


@pytest.mark.parametrize("name", EXPORTS)
def test_the_phases_are_found(tmp_path, name):
    assert_is_the_exam(read(tmp_path, EXPORTS[name]()))


SLOW = frames_of(0.8, 1.2, 1.5, 1.7)
FAINT = frames_of(0, 0.3, 0.4, 0.5)
LATE_S = np.array([0, 200, 290, 380])
DOUBTS = {
    "Dixon water and fat.*Series numbers": lambda: [phases(frames=FAT, series=1), phases()],
    "Frame 5 looks like the scan before contrast again": lambda: [
        phases(),
        phases(frames=FRAMES + 1, starts_s=STARTS_S + 900, series=105),
    ],
    "Philips scaled each series.*Series numbers": lambda: [
        phases(PRE, Manufacturer="Philips", RescaleSlope=1.1, RescaleIntercept=0),
        phases(POST, Manufacturer="Philips", RescaleSlope=1.2, RescaleIntercept=0),
    ],
    "series 6 has a scan with another header": lambda: [
        numbered([0, 180, 270, 360], SeriesNumber=[5, 7, 8, 9]),
        phases(slice(1, 2), RepetitionTime=7),
    ],
    "Series 5 and 6 differ in signal.*Series numbers": lambda: [
        phases(PRE, FRAMES // 2),
        phases(POST, ImageType=[*PLAIN, "NORM"]),
    ],
    "Series 6 and 7 differ in signal": lambda: [
        phases(slice(0, 2)),
        phases(slice(2, 4), (0.7 * FRAMES).astype(np.int16)),
    ],
    "already bright.*before contrast.*Frame times": lambda: phases(frames=SLOW),
    "of another protocol": lambda: [
        phases(PRE, FAINT, STARTS_S - 100, series=2, FlipAngle=25),
        phases(frames=FAINT),
    ],
    "in series 5, already follows": lambda: numbered(
        STARTS_S, SeriesDescription=["post1", "post2", "post3", "post4"]
    ),
    "5, already follows the": lambda: numbered(STARTS_S, InstanceNumber=[3, 5, 7, 9]),
    "series 5, already follows": lambda: phases(ContrastBolusStartTime="095900"),
    "scanner counted more phases": lambda: phases(
        starts_s=LATE_S, one_series=True, NumberOfTemporalPositions=5
    ),
    "series 50 has a subtraction": lambda: [
        phases(starts_s=LATE_S),
        phases(PRE, FRAMES, LATE_S + 110, series=50, ImageType=["DERIVED", "SUB"]),
    ],
    "already follows the injection": lambda: phases(frames=FAINT, SeriesDescription="dyn post"),
    "before contrast seems to be missing": lambda: phases(frames=FAINT, ContrastBolusAgent="Gadovist"),
}


@pytest.mark.parametrize("message", DOUBTS)
def test_doubtful_phases_are_refused(tmp_path, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, DOUBTS[message]())


@pytest.mark.parametrize("header", [{"RepetitionTime": 7}, {"FlipAngle": 14}, {"ScanOptions": "PFP"}])
def test_a_steep_rise_does_not_hide_a_baseline_of_another_protocol(tmp_path, header):
    steep = frames_of(0, 0.15, 1.6, 2)
    with pytest.raises(InputError, match=r"already enhanced since series 5.*Series numbers"):
        read(tmp_path, phases(PRE, steep, **header), phases(POST, steep, ScanOptions="FS"))
    assert np.array_equal([frame.voxels for frame in read(tmp_path, series="5,6,7,8").frames], steep)


def test_a_fading_heart_shows_that_a_steep_rise_has_no_baseline(tmp_path):
    def exam(*hearts):
        frames = np.array([build.tissue_of((6, 24, 24))] * 4)
        frames[:, :, 2:6, 2:6] *= np.reshape([1, 2.2, 2.8, 3], (-1, 1, 1, 1))
        frames[:, :, 14:22, 8:16] *= np.reshape(hearts, (-1, 1, 1, 1))
        return phases(frames=frames.astype(np.int16))

    assert read(tmp_path, exam(1, 4, 3.3, 2.8)).times_s.tolist() == TIMES_S
    with pytest.raises(InputError, match=r"fades.*before contrast.*Frame times"):
        read(tmp_path, exam(4, 3.3, 2.8, 2.4))
    assert read(tmp_path, times_s=TIMES_S).times_s.tolist() == TIMES_S


@pytest.mark.parametrize("gain", [0.85, 1, 1.2])
def test_noise_shows_a_small_change_of_scale_that_philips_left_unrecorded(tmp_path, gain):
    air = np.random.default_rng(0).rayleigh(10, (4, 8, 63, 63))
    air[:, :, 8:56, 8:56] += FRAMES.repeat(4, axis=1).repeat(3, axis=2).repeat(3, axis=3)
    air[1:] *= gain
    export = phases(frames=np.rint(air).astype(np.int16), Manufacturer="Philips")
    if gain == 1:
        assert "Philips scales each series" in read(tmp_path, export).warnings[0]
    else:
        with pytest.raises(InputError, match=r"5 and 6 differ in signal.*private attributes"):
            read(tmp_path, export)


def test_a_faint_lesion_after_a_plain_baseline_is_read(tmp_path):
    assert read(tmp_path, phases(frames=FAINT)).times_s.tolist() == TIMES_S


def numbered(starts_s, **counts):
    groups = phases(starts_s=np.array(starts_s), one_series="SeriesNumber" not in counts)
    for index, group in enumerate(groups):
        for dataset in group:
            build.changed(
                dataset, **{"InstanceNumber": None} | {key: own[index] for key, own in counts.items()}
            )
    return groups


@pytest.mark.parametrize(
    ("starts_s", "counts"),
    [
        ([0, 180, 270, 360], {"SeriesNumber": [5, 7, 8, 9]}),
        ([0, 400, 490, 580], {"SeriesNumber": [5, 7, 8, 9]}),
        ([0, 215, 305, 395], {"SeriesNumber": [301, 501, 601, 701]}),
        ([0, 200, 290, 380], {"SeriesNumber": [5, 8, 10, 12]}),
        ([0, 900, 990, 1080], {"AcquisitionNumber": [1, 3, 4, 5]}),
        ([0, 180, 270, 360], {"InstanceNumber": [1, 5, 7, 9]}),
        ([0, 900, 990, 1080], {"SeriesDescription": ["t1 pre", "t1 post2", "t1 post3", "t1 post4"]}),
        ([0, 180, 270, 360], {}),
    ],
)
def test_a_missing_first_phase_is_refused_until_times_are_given(tmp_path, starts_s, counts):
    with pytest.raises(InputError, match=r"first phase after contrast seems to be missing.*Frame times"):
        read(tmp_path, numbered(starts_s, **counts))
    assert read(tmp_path, times_s="-45,135,225,315").times_s[1] == 135


@pytest.mark.parametrize(
    ("starts_s", "numbers"),
    [
        ([0, 180, 270, 360], [5, 6, 7, 8]),
        ([0, 120, 210, 300], [5, 7, 8, 9]),
        ([0, 1400, 1490, 1580], [5, 7, 8, 9]),
        ([0, 180, 270, 360], [5, 601, 602, 603]),
    ],
)
def test_a_pause_for_the_injection_is_no_missing_phase(tmp_path, starts_s, numbers):
    assert read(tmp_path, numbered(starts_s, SeriesNumber=numbers)).times_s[1:].tolist() == TIMES_S[1:]


def test_a_skipped_series_number_may_have_another_cause(tmp_path):
    other = phases(PRE, FAT, STARTS_S + 100, series=6, RepetitionTime=4000)
    assert read(tmp_path / "a", numbered(LATE_S, SeriesNumber=[5, 7, 8, 9]), other).times_s[1] == 45
    names = ["pre", "1st pass", "2nd pass", "3rd pass"]
    assert (
        read(tmp_path / "b", numbered(LATE_S, SeriesNumber=[5, 7, 8, 9], SeriesDescription=names)).times_s[1]
        == 45
    )


def test_a_recorded_injection_times_phases_that_begin_late(tmp_path):
    groups = numbered([0, 300, 390, 480], SeriesNumber=[5, 7, 8, 9], ContrastBolusStartTime=["100200"] * 4)
    assert read(tmp_path, groups).times_s.tolist() == [-75, 225, 315, 405]


def test_the_real_exams_without_a_phase_are_refused(data, tmp_path):
    with pytest.raises(InputError, match="first phase after contrast seems to be missing"):
        read_dce([data / "duke-breast-dce"], DceSettings(series="2,7,12,17"))
    with zipfile.ZipFile(data / "nact-pilot-breast-dce" / "UCSF-BR-06" / "dce.zip") as archive:
        archive.extractall(tmp_path)
    whole = read_dce([tmp_path], DceSettings())
    for file in whole.sources[0].files:
        file.path.unlink()
    with pytest.raises(InputError, match="scan before contrast is included"):
        read_dce([tmp_path], DceSettings())


@pytest.mark.parametrize("one_series", [False, True])
def test_ultrafast_frames_between_the_phases_time_the_injection(tmp_path, one_series):
    def export(*rises):
        rapid = frames_of(*rises)[:, :, ::2, ::2]
        options = {"series": 10, "one_series": one_series, "RepetitionTime": 3}
        standard = numbered([0, 175, 265, 355], SeriesNumber=[5, 7, 8, 9])
        fat = build.dce_datasets(0 * rapid + 700, range(100, 136, 6), ImageType=["FAT"], **options)
        water, copy = (
            build.dce_datasets(rapid, range(100, 136, 6), **options | {"series": n}) for n in (20, 30)
        )
        return standard, fat, water, copy

    # Contrast shows at 118 s, a quarter of a minute after its injection.
    assert read(tmp_path, export(0, 0, 0, 0.4, 0.7, 0.9)).times_s.tolist() == [-58, 117, 207, 297]
    with pytest.raises(InputError, match=r"ultrafast frames.*Frame times"):
        read(tmp_path, export(*[0.9] * 6))


@pytest.mark.parametrize("number", ["", 1])
def test_blanked_numbers_leave_the_order_to_the_folders(tmp_path, number):
    groups = phases(starts_s=0 * STARTS_S - build.TEN_O_CLOCK_S, SeriesNumber=number)
    for names in (["8", "9", "10", "11"], ["pre", "early", "mid", "late"]):
        for name, group in zip(names, groups, strict=True):
            build.save(tmp_path / names[0] / name, group)
        folders = [tmp_path / names[0] / name for name in names]
        assert_is_the_exam(read_dce(folders, DceSettings(times_s=TIMES_S)))
    assert_is_the_exam(read_dce(sorted((tmp_path / "8").iterdir()), DceSettings(times_s=TIMES_S)))
    assert_is_the_exam(read(tmp_path / "8", times_s=TIMES_S))
    with pytest.raises(InputError, match="neither times nor numbers"):
        read(tmp_path / "pre", times_s=TIMES_S, series="1,2,3,4")


def test_numbers_that_only_some_series_keep_do_not_order_them(tmp_path):
    groups = numbered(0 * STARTS_S - build.TEN_O_CLOCK_S, SeriesNumber=["", 6, "", 8])
    folders = [tmp_path / name for name in ("pre", "early", "mid", "late")]
    for folder, group in zip(folders, groups, strict=True):
        build.save(folder, group)
    assert_is_the_exam(read_dce(folders, DceSettings(times_s=TIMES_S)))
    with pytest.raises(InputError, match="neither times nor numbers"):
        read(tmp_path, times_s=TIMES_S)


def test_blanked_numbers_with_times(tmp_path):
    assert_is_the_exam(read(tmp_path, phases(SeriesNumber="", InstanceNumber="")[::-1]))


def sagittal(left_mm):
    return Grid(SHAPE, np.array([[-2, 0, 0, left_mm], [0, 0, 1, -70], [0, -1, 0, 20], [0, 0, 0, 1]], float))


@pytest.mark.parametrize(("right_series", "right_mm"), [(5, -83.3), (6, -83.3), (5, 20)])
def test_the_marked_one_of_two_slabs_is_read(tmp_path, right_series, right_mm):
    left, right = sagittal(90), sagittal(right_mm)
    build.save(
        tmp_path / "exam",
        phases(frames=FRAMES + 7, grid=left, one_series=True),
        phases(grid=right, one_series=True, series=right_series),
    )
    write_image(Image(FRAMES[1] > FRAMES[0], right), tmp_path / "mask.nrrd")

    def exam(*marks, **settings):
        return read_exam(CaseRequest("dce", [tmp_path / "exam"], marks, settings))

    for found in (
        exam(MaskFile(tmp_path / "mask.nrrd")),
        exam(Seed(right_mm - 1, -62, 12)),
        exam(slab="right"),
    ):
        assert_is_the_exam(found)
        assert found.frames[0].grid.matches(right)
    assert exam(Seed(89, -62, 12)).frames[0].grid.matches(left)
    for marks in ((), (Seed(right_mm - 1, -62, 12), Seed(89, -62, 12))):
        with pytest.raises(InputError, match=r"slab for each breast.*Slab"):
            exam(*marks)


def test_legacy_converted_enhanced_files(tmp_path):
    blank = dict.fromkeys(
        ["PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "ReferringPhysicianName"], ""
    )
    classic = build.flattened(phases(one_series=True, StudyTime="090000", Manufacturer="GE", **blank))
    for dataset in classic:
        dataset.AcquisitionDate, dataset.AcquisitionTime = DA("20200101"), TM(dataset.AcquisitionTime)
    converted = hd.legacy.LegacyConvertedEnhancedMRImage(
        classic, uid.generate_uid(), 5, uid.generate_uid(), 1
    )
    exam = read(tmp_path, converted)
    assert_is_the_exam(exam)
    assert (exam.repetition_time_ms, exam.flip_angle_deg, exam.field_strength_t) == (5, 12, 1.5)


def test_dixon_kinds_in_the_private_group_of_each_frame(tmp_path):
    files = []
    for kind, groups in {
        "FAT": phases(frames=FAT, one_series=True, series=1),
        "WATER": phases(one_series=True),
    }.items():
        files.append(build.enhanced(build.flattened(groups)))
        for frame in files[-1].PerFrameFunctionalGroupsSequence:
            build.set_private(frame, 0x21, "SIEMENS MR SDI 02", 0xFE, "SQ", privately(kind, [Dataset()]))
        files[-1].file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    assert_is_the_exam(read(tmp_path, files))


def test_padding_is_no_signal(tmp_path):
    padded = FRAMES.copy()
    padded[..., 0] = -2000
    groups = phases(frames=padded)
    for dataset in build.flattened(groups):
        dataset.add_new("PixelPaddingValue", "SS", -2000)
    assert np.array_equal([frame.voxels for frame in read(tmp_path, groups).frames], padded.clip(min=0))
