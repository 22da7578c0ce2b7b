import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage

from BreastCADLogic.case.analysis import measure_exam
from BreastCADLogic.case.marks import Outline
from BreastCADLogic.case.request import CaseRequest
from BreastCADLogic.core.errors import NotMeasurableError
from BreastCADLogic.dce import DcePhantom, DceSettings, read_dce
from BreastCADLogic.dce.dynamics import Dynamics
from BreastCADLogic.dce.motion import breast_motion, exam_dynamics
from BreastCADLogic.dce.motion.field import Field
from BreastCADLogic.dce.motion.resampling import warped
from BreastCADLogic.imaging.image import Image
from BreastCADLogic.scoring.method import check_method, method_conflict
from Testing.dce.builders import close_up, exam_of, maps_of, measured, surveyed
from Testing.dce.deformations import deformed, enhancing_volume, errors_mm, random_shifts_mm
from Testing.dce.scenes import random_scene
from Testing.features.builders import restacked

SETTINGS = DceSettings()


def one_breast(seed, **fields):
    phantom = close_up(
        DcePhantom.random(seed, True, "smooth"), (2.2, 1.4, 1.4), 110, necrosis=0, heterogeneity=0
    )
    return dataclasses.replace(phantom, times_s=(-45, 60, 300), **fields)


@pytest.mark.parametrize("fat_suppressed", [True, False])
def test_a_known_deformation_is_found(fat_suppressed):
    still = one_breast(1, fat_suppressed=fat_suppressed).exam()
    shifts_mm = random_shifts_mm(still.frames[0].grid, 1)
    assert np.linalg.norm(shifts_mm, axis=0).mean() > 2
    motion = breast_motion(deformed(still, 1, shifts_mm), SETTINGS)
    for frame in (0, 2):
        assert errors_mm(motion, frame, shifts_mm).mean() < 0.4


@pytest.mark.parametrize("seed", [2, 3])
def test_the_corrected_lesion_keeps_its_volume(seed):
    phantom = one_breast(seed)
    still, (mask,) = phantom.exam(), phantom.masks()
    corrected = exam_dynamics(deformed(still, 2, random_shifts_mm(mask.grid, seed)), SETTINGS)
    assert corrected.frames[2].voxels.dtype == still.frames[2].voxels.dtype
    assert enhancing_volume(corrected, 2, mask) == pytest.approx(
        enhancing_volume(Dynamics.of(still), 2, mask), rel=0.03
    )


def test_a_still_exam_keeps_its_very_frames():
    # In these scenes enhancement reshapes the few edges that there are.
    exams = [random_scene(seed).exam() for seed in (16, 34, 70)]
    for exam in [*exams, one_breast(4, noise_sd=25, gland_ktrans=60).exam()]:
        assert list(exam_dynamics(exam, SETTINGS).frames) == exam.frames


def test_a_move_of_one_millimetre_is_not_taken_for_stillness():
    motion = breast_motion(one_breast(1, shifts_lps_mm={0: (1, 0, 0)}).exam(), SETTINGS)
    assert motion.shifts_mm == pytest.approx({0: 1}, abs=0.3)


def test_warping_agrees_with_scipy_however_the_frame_is_stored():
    frame = one_breast(0).exam().frames[1]
    frame = Image(ndimage.gaussian_filter(frame.voxels.astype(np.float32), 1), frame.grid)
    field = Field.still(frame.grid)
    field.amplitudes_mm[:, :2, :2, :2] = np.random.default_rng(0).normal(0, 1.5, (3, 2, 2, 2))
    stored = restacked(frame, (2, 0, 1), (True, False, True))
    grid = stored.grid
    places = grid.to_index(
        grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1)) + field.shifts_lps_mm(grid)
    )
    expected = ndimage.map_coordinates(stored.voxels, np.moveaxis(places, -1, 0), mode="nearest")
    found, unseen = warped(stored, field, Image(np.ones(grid.shape, bool), grid))
    assert np.abs(found.voxels - expected).mean() < 0.04 * np.abs(stored.voxels - expected).mean()
    outside = ((places < -0.5) | (places > np.subtract(grid.shape, 0.5))).any(axis=-1)
    assert len(set(unseen) ^ set(np.flatnonzero(outside))) < 0.05 * len(unseen)


@pytest.mark.parametrize("drawn_on", [1, 2])
def test_the_maps_lie_where_the_mask_was_drawn(drawn_on):
    still = one_breast(5)
    exam = dataclasses.replace(still, shifts_lps_mm={2: (5, 0, 0)}).exam()
    there = dataclasses.replace(still, shifts_lps_mm=dict.fromkeys(range(3), (5 * (drawn_on - 1), 0, 0)))
    shape = still.lesions[0].shape
    mask = dataclasses.replace(shape, centre_lps=shape.centre_lps + there.shifts_lps_mm[0]).mask(still.grid)
    result, window = surveyed(exam, mask), still.grid.grow(mask.window, 8)
    expected = Dynamics.of(there.exam()).subtraction(1)[window]
    assert np.corrcoef(maps_of(result)["subtraction"].voxels[window].ravel(), expected.ravel())[0, 1] > 0.98
    assert result.facts["Motion of the breasts"].startswith("Corrected frame")
    found, true = (measured(each, mask).features["dce.location.skin_mm"] for each in (exam, there.exam()))
    assert found == pytest.approx(true, abs=1.5)


def test_a_move_beyond_the_lesions_own_search_is_followed():
    still = one_breast(7)
    moved, (mask,) = dataclasses.replace(still, shifts_lps_mm={0: (13, 4, 0)}).exam(), still.masks()
    found, true = (
        measured(exam, mask).features["dce.curve.max_enhancement"] for exam in (moved, still.exam())
    )
    assert found == pytest.approx(true, rel=0.05)


def test_a_frame_that_matches_nowhere_is_left_alone_with_a_warning():
    exam = one_breast(7).exam()
    frames = [frame.voxels for frame in exam.frames]
    result = surveyed(exam_of([*frames[:2], frames[2][:, ::-1]], exam.frames[0].grid, exam.times_s))
    assert result.facts["Motion of the breasts"] == "None found; frame 3 could not be matched"
    assert "could not be matched" in result.warnings[0]


def test_tissue_that_left_the_image_has_no_value():
    exam = one_breast(6, shifts_lps_mm={0: (0, 0, 4.4)}).exam()
    exam = exam_of(
        [frame.voxels[15:35] for frame in exam.frames],
        exam.frames[0].grid.crop(np.s_[15:35, 0:79, 0:79]),
        exam.times_s,
    )
    defined = np.isfinite(maps_of(surveyed(exam))["pe_early"].voxels).any(axis=(1, 2))
    assert defined.tolist() == [True] * 18 + [False] * 2


def test_a_model_is_refused_only_for_the_features_that_the_correction_changes():
    default, lesion, off = (DceSettings(motion=name).method() for name in ("deformable", "lesion", "off"))
    kep, background = ["dce.lesion.kep_capped"], ["dce.background.median_percent"]
    assert "Motion correction" in method_conflict("dce", default, off, kep)
    assert not method_conflict("dce", default, off, ["shape.volume_mm3", "dce.diameter.head_foot_mm"])
    for stored in (lesion, {}):
        assert not method_conflict("dce", stored, default, kep)
        assert method_conflict("dce", stored, default, background)


def test_a_released_model_of_the_hot_spot_is_refused_only_for_a_lesion_that_moved():
    phantom = close_up(DcePhantom.random(1, True))
    request = CaseRequest("dce", [], [Outline(phantom.masks()[0])])
    still, moved = (
        measure_exam(each.exam(), request, survey=False).lesions[0].context.method
        for each in (phantom, dataclasses.replace(phantom, shifts_lps_mm={0: (2, 0, 0)}))
    )
    model = SimpleNamespace(name="old", modality="dce", method={}, feature_keys=["dce.hotspot.kep_capped"])
    assert check_method(model, "dce", still) == []
    with pytest.raises(NotMeasurableError, match=r"dce\.hotspot\.kep_capped"):
        check_method(model, "dce", moved)
    model.method = still
    assert check_method(model, "dce", moved) == []
    assert not method_conflict("dce", still, moved, model.feature_keys)


def test_the_ghost_of_dukes_skin_is_gone(data):
    exam = read_dce([data / "duke-breast-dce"], SETTINGS)
    motion = breast_motion(exam, SETTINGS)
    assert list(motion.fields) == [0]
    # Tissue cannot lose signal to contrast, so a negative subtraction is a ghost of motion, or noise.
    before, after = (
        np.mean(each.subtraction(1)[4:-4, :220] < -60) for each in (motion.acquired, motion.corrected[0])
    )
    assert after < 0.25 * before
