import dataclasses

import numpy as np
import pytest
import SimpleITK as sitk

from BreastCADLogic.dwi import DwiExam, DwiPhantom, DwiSettings
from BreastCADLogic.dwi.preprocessing import decay_curves
from BreastCADLogic.imaging.grid import Grid
from BreastCADLogic.imaging.image import Image


def phantom(**changes):
    return dataclasses.replace(DwiPhantom.random(1, True), b_values=(0, 100, 800), **changes)


def curves_of(exam, **chosen):
    grid = exam.frames[0].grid
    curves = decay_curves(exam, grid.whole, np.ones(grid.shape, bool), DwiSettings(**chosen))
    return curves.signal.reshape(*grid.shape, -1) * curves.unit


def two_frames(voxels, grid):
    return DwiExam(frames=[Image(voxels, grid), Image(voxels / 2, grid)], b_values=np.array([0.0, 800]))


def test_n4_removes_most_of_the_bias_and_leaves_the_decay():
    biased = phantom(bias=0.4)
    exam = biased.exam()
    raw = np.stack([frame.voxels for frame in exam.frames], axis=-1)
    tissue = (raw[..., 0] > 100) & (raw > 0).all(axis=-1)
    gain = raw[tissue] / curves_of(exam, smoothing_fwhm_mm=0)[tissue]
    assert np.ptp(gain, axis=1).max() < 1e-5
    true_gain = biased.gain()[tissue]
    assert np.log(gain[:, 0] / true_gain).std() < 0.5 * np.log(true_gain).std()


def test_n4_keeps_the_contrast_of_a_large_bright_lesion():
    plain = phantom(bias=0)
    shape = dataclasses.replace(plain.shape, kind="smooth", radius_mm=18)
    large = dataclasses.replace(plain, shape=shape, lesion=plain.lesion._replace(s0=1000))
    exam = large.exam()
    depth_mm = shape.depth_mm(large.grid)
    gain = exam.bias_field.gain(large.grid.whole)
    around = (depth_mm < -2) & (depth_mm > -12)
    assert gain[depth_mm > 0].mean() / gain[around].mean() == pytest.approx(1, abs=0.03)


def test_n4_gives_the_same_digits_in_a_cohorts_worker_and_on_any_machine():
    exam, before, fields = phantom().exam(), sitk.ProcessObject.GetGlobalDefaultNumberOfThreads(), []
    for threads in (1, 3, before):
        sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(threads)
        fields.append(dataclasses.replace(exam).bias_field.log_gain)
        assert sitk.ProcessObject.GetGlobalDefaultNumberOfThreads() == threads
    assert not np.ptp(fields, axis=0).any()


def test_n4_on_one_slice_but_not_on_a_small_crop():
    exam = phantom().exam()
    for window, applied in ((np.s_[8:9, 0:66, 0:124], True), (np.s_[4:12, 15:35, 20:40], False)):
        part = dataclasses.replace(exam, frames=[frame.crop(window) for frame in exam.frames])
        assert part.bias_field.log_gain.any() == applied


def test_smoothing_has_a_full_width_of_3_mm_along_every_axis():
    grid = Grid.axial((15, 31, 41), (0.75, 0.5, 0.3))
    spike = np.zeros(grid.shape)
    spike[7, 15, 20] = 1
    smooth = curves_of(two_frames(spike, grid))[..., 0]
    assert np.array(
        [smooth[9, 15, 20], smooth[7, 18, 20], smooth[7, 15, 25]]
    ) / smooth.max() == pytest.approx(0.5, rel=1e-3)


def test_a_missing_voxel_does_not_spread_or_bend_its_neighbours():
    grid = Grid.axial((3, 6, 6))
    exam = two_frames(np.random.default_rng(0).uniform(100, 900, grid.shape), grid)
    exam.frames[1].voxels[1, 2, 3] = np.nan
    signal = curves_of(exam)
    assert np.argwhere(np.isnan(signal).any(axis=-1)).tolist() == [[1, 2, 3]]
    assert np.nanmax(np.abs(signal[..., 1] / signal[..., 0] - 0.5)) < 1e-6


@pytest.mark.parametrize(("adc", "noise_sd"), [(0.3e-3, 20), (0, 0)])
def test_dark_fat_is_not_taken_for_air(adc, noise_sd):
    grid, random = Grid.axial((8, 20, 20)), np.random.default_rng(0)
    frames = [random.normal(150 * np.exp(-b * adc), noise_sd, grid.shape) for b in (0, 1500)]
    frames[0][:2] = 1000
    exam = DwiExam(frames=[Image(frame, grid) for frame in frames], b_values=np.array([0.0, 1500]))
    assert exam.levels.background == 0


def test_the_noise_floor_is_that_of_air_and_never_of_tissue():
    exam = phantom(noise_sd=10).exam()
    assert exam.levels.background == pytest.approx(10 * np.sqrt(np.pi / 2), rel=0.05)
    within_breast = dataclasses.replace(
        exam, frames=[frame.crop(np.s_[4:12, 15:40, 18:44]) for frame in exam.frames]
    )
    assert within_breast.levels.background == 0
