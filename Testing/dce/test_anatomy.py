import dataclasses
import re

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial import KDTree

from BreastCADLogic.case.analysis import analyze_exam
from BreastCADLogic.case.marks import Outline
from BreastCADLogic.case.measurement import Measurement
from BreastCADLogic.case.request import CaseRequest
from BreastCADLogic.core.errors import InputError
from BreastCADLogic.dce import DcePhantom, DceSettings, PhantomLesion, read_dce
from BreastCADLogic.dce.anatomy import exam_anatomy
from BreastCADLogic.dce.anatomy.location import add_location, describe_breasts
from BreastCADLogic.imaging.grid import Grid
from BreastCADLogic.imaging.sitk import to_sitk
from BreastCADLogic.phantoms.anatomy import LesionShape, TissueKind, centred_grid
from BreastCADLogic.report.breast_diagram import breast_diagram
from Testing.dce.builders import exam_of, maps_of, plain_exam, surveyed
from Testing.dce.landmarks import location_errors, placed_phantom

CENTRES_LPS = [(82, -20, 20), (47, 5, -15), (-82, -35, 12)]
PHANTOM = DcePhantom(
    lesions=tuple(
        PhantomLesion(LesionShape("smooth", np.array(centre, float), 5.0)) for centre in CENTRES_LPS
    ),
    grid=centred_grid((36, 100, 140), (2.5, 1.8, 1.8), (0, 12, 0)),
    times_s=(-45, 60, 300),
)


@pytest.fixture(scope="module")
def exam():
    return PHANTOM.exam()


def located(exam, mask, **settings):
    result = Measurement()
    add_location(result, exam_anatomy(exam, DceSettings(**settings)), mask)
    return result


def cropped(exam, window):
    frames = [frame.crop(window) for frame in exam.frames]
    return exam_of([frame.voxels for frame in frames], frames[0].grid, exam.times_s)


@pytest.mark.parametrize("seed", range(4))
def test_distances_are_within_3_mm_and_the_clock_within_half_an_hour(seed):
    phantom = placed_phantom(seed, sagittal=seed in (1, 2), fat_suppressed=seed < 2)
    errors = location_errors(phantom, located(phantom.exam(), phantom.masks()[0]))
    assert (np.abs(errors) <= (3, 3, 3, 0.5)).all(), errors


def test_a_case_says_where_its_lesions_are_and_draws_them(exam):
    marks = [Outline(mask, name=name) for name, mask in zip("ABC", PHANTOM.masks(), strict=True)]
    result = analyze_exam(exam, CaseRequest("dce", [], marks), survey=False)
    assert [lesion.facts["Location"].rpartition(",")[0] for lesion in result.lesions] == [
        "Left breast, upper outer quadrant, 1:30 o'clock, middle third",
        "Left breast, lower inner quadrant, 7:30 o'clock, posterior third",
        "Right breast, upper outer quadrant, 10 o'clock, anterior third",
    ]
    extent_mm = float(result.facts["Total extent, left breast"].split()[0])
    assert extent_mm == pytest.approx(np.linalg.norm(np.subtract(*CENTRES_LPS[:2])) + 10, abs=3)
    assert "Total extent, right breast" not in result.facts
    np.testing.assert_allclose(result.landmarks["Left nipple"], PHANTOM.body.nipple_lps("left"), atol=2.5)
    drawn = {
        n: np.sign([float(x), float(y)]).tolist()
        for x, y, n in re.findall(r'x="(\S+)" y="(\S+)" fill="#fff">(\d)', breast_diagram(result))
    }
    assert drawn == {"1": [1, -1], "2": [-1, 1], "3": [-1, -1]}


def test_maps_and_projections_leave_out_the_heart_and_keep_the_breast(exam):
    maps, shares = maps_of(surveyed(exam)), PHANTOM.body.shares(PHANTOM.grid)
    heart = shares[TissueKind.HEART] > 0.5
    assert np.isnan(maps["pe_early"].voxels[heart]).all()
    assert not maps["curve_type"].voxels[heart].any()
    assert not maps["mip_axial"].voxels[0][heart.any(axis=0)].any()
    assert maps["subtraction"].voxels[heart].min() > 50
    assert np.isfinite(maps["pe_early"].voxels[shares[TissueKind.GLAND] > 0.5]).all()


@pytest.mark.parametrize(
    ("window", "omitted", "facts"),
    [
        (np.s_[20:36, 0:100, 0:140], "nipple", {"Side", "Location"}),
        (np.s_[0:36, 16:100, 0:140], "nipple", {"Side", "Location"}),
        (np.s_[0:36, 0:50, 0:140], "chest_wall", {"Side", "Location", "Quadrant", "Clock position"}),
    ],
)
def test_a_landmark_out_of_view_is_omitted(exam, window, omitted, facts):
    part = cropped(exam, window)
    result = located(part, PHANTOM.lesions[0].shape.mask(part.frames[0].grid))
    assert list(result.omitted) == [f"dce.location.{omitted}_mm"]
    assert set(result.facts) == facts


def test_an_analyze_file_gives_no_side_clock_or_quadrant(exam, tmp_path):
    paths = [tmp_path / f"{number}.hdr" for number in range(len(exam.frames))]
    for frame, path in zip(exam.frames, paths, strict=True):
        sitk.WriteImage(to_sitk(frame), path)
        path.write_bytes(path.read_bytes()[:252].ljust(348, b"\0"))
    old = read_dce(paths, DceSettings(times_s=PHANTOM.times_s))
    result = located(old, dataclasses.replace(PHANTOM.masks()[0], grid=old.frames[0].grid))
    assert set(result.facts) <= {"Side", "Depth", "Location"}
    assert "which side is left" in result.facts["Side"]
    assert not re.search("(?i)left|right", " ".join(describe_breasts(old, [], DceSettings()).facts))


def test_a_border_of_zeros_is_not_air(exam):
    index_to_lps = PHANTOM.grid.index_to_lps.copy()
    index_to_lps[:3, 3] = PHANTOM.grid.to_lps((-12, -12, -12))
    grid = Grid(tuple(size + 24 for size in PHANTOM.grid.shape), index_to_lps)
    padded = exam_of([np.pad(frame.voxels, 12) for frame in exam.frames], grid, exam.times_s)
    found, expected = located(padded, PHANTOM.lesions[0].shape.mask(grid)), located(exam, PHANTOM.masks()[0])
    assert found.features == pytest.approx(expected.features, abs=0.01)


def test_a_file_that_lost_its_directions_is_mapped_whole(exam):
    grid = Grid.axial(PHANTOM.grid.shape, PHANTOM.grid.spacing_mm)
    turned = exam_of([frame.voxels[:, ::-1] for frame in exam.frames], grid, exam.times_s)
    assert exam_anatomy(turned, DceSettings()).inside.all()


def test_a_close_up_has_no_landmarks():
    assert set(located(*plain_exam(noise=5)).features.values()) == {None}


def test_a_given_nipple_replaces_that_of_its_own_breast(exam):
    left, _, right = PHANTOM.masks()
    moved = located(exam, left, nipple_lps="82, -55, 0")
    assert moved.facts["Clock position"] == "12:00"
    assert moved.features["dce.location.nipple_mm"] == pytest.approx(np.hypot(35, 20) - 5, abs=1.5)
    assert located(exam, right, nipple_lps="82, -55, 0").features == located(exam, right).features
    below = cropped(exam, np.s_[22:36, 0:100, 0:140])
    mask = PHANTOM.lesions[0].shape.mask(below.frames[0].grid)
    assert located(below, mask, nipple_lps=PHANTOM.body.nipple_lps("left")).facts["Clock position"] == "1:30"


@pytest.mark.parametrize(
    ("typed", "cause"),
    [("62, -60", "not 2 numbers"), ("-62, 60, 0", "From RAS"), ("62, -60, 0, 70, -58, 0", "in one breast")],
)
def test_a_nipple_that_cannot_be_is_refused(exam, typed, cause):
    with pytest.raises(InputError, match=cause):
        exam_anatomy(exam, DceSettings(nipple_lps=typed))


def test_a_lesion_in_the_muscle_is_at_the_chest_wall_and_keeps_its_maps():
    lesion = PhantomLesion(LesionShape("smooth", np.array([55.0, 30, 0]), 11.0))
    phantom = dataclasses.replace(PHANTOM, lesions=(lesion,))
    exam, (mask,) = phantom.exam(), phantom.masks()
    assert located(exam, mask).features["dce.location.chest_wall_mm"] == 0
    assert np.isfinite(maps_of(surveyed(exam, mask))["pe_early"].voxels[mask.window][mask.voxels]).all()


@pytest.mark.parametrize(
    ("path", "nipples_lps", "muscle_lps", "heart_lps"),
    [
        (
            "duke-breast-dce",
            {"right": (-76, -137, -28), "left": (101, -132, -31)},
            [(-50, 27, -31), (-90, 41, -31), (-120, 53, -31)],
            (10, 70, -30),
        ),
        (
            "nact-pilot-breast-dce/UCSF-BR-06/dce.zip",
            {"left": (90, -98, -15)},
            [(66, 22, 0), (66, 23, -50), (66, 37, 40)],
            (66, 58, -38),
        ),
    ],
)
def test_landmarks_of_real_exams(data, path, nipples_lps, muscle_lps, heart_lps):
    """The points are model-labelled, from pictures of the slices."""
    anatomy = exam_anatomy(read_dce([data / path], DceSettings()), DceSettings())
    assert anatomy.fat_suppressed
    assert [breast.side for breast in anatomy.breasts] == list(nipples_lps)
    for breast in anatomy.breasts:
        assert np.linalg.norm(breast.nipple_lps - nipples_lps[breast.side]) < 4
    assert KDTree(anatomy.chest_wall.points_lps).query(muscle_lps)[0].max() < 5
    assert not anatomy.inside[*np.rint(anatomy.grid.to_index(heart_lps)).astype(int)]


@pytest.mark.parametrize(
    ("path", "window"),
    [
        ("duke-breast-dce", np.s_[0:32, 0:448, 220:448]),
        ("duke-breast-dce", np.s_[0:32, 0:230, 0:448]),
        ("nact-pilot-breast-dce/UCSF-BR-06/dce.zip", np.s_[0:30, 0:256, 0:256]),
    ],
)
def test_fat_suppression_is_seen_in_a_part_of_a_real_exam(data, path, window):
    assert exam_anatomy(cropped(read_dce([data / path], DceSettings()), window), DceSettings()).fat_suppressed
