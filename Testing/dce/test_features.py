"""Known answers, from formulas worked by hand or from plain reimplementations."""

import dataclasses
import math

import numpy as np
import pytest
from skimage.feature import graycomatrix

from BreastCADLogic.dce import DcePhantom
from BreastCADLogic.dce.features.kinetics import characteristic_curve, curve_features, variance_features
from BreastCADLogic.dce.features.morphology import diameters_mm, mass_shape_features
from BreastCADLogic.dce.modality import MODALITY
from BreastCADLogic.dce.timeline import Timeline
from BreastCADLogic.features.shape import Shape
from BreastCADLogic.imaging.grid import Grid
from BreastCADLogic.imaging.mask import Mask
from Testing.dce.builders import close_up, exam_of, maps_of, measured, plain_exam
from Testing.dce.curve_types import CONDITIONS, washouts
from Testing.dce.suggestions import suggested
from Testing.features.builders import ellipsoid_mask

TIMES_S = np.array([60.0, 120, 180, 240])


def test_the_catalogue_holds_both_systems_whole():
    whitney = [feature.group for feature in MODALITY.features if "whitney" in feature.systems]
    assert {group: whitney.count(group) for group in whitney} == {
        "size": 4, "shape": 3, "margin": 3, "texture": 14, "kinetics": 14,
    }  # fmt: skip
    assert sum("newell" in feature.systems for feature in MODALITY.features) == 8 + 10 + 4
    assert len({feature.key for feature in MODALITY.features}) == len(MODALITY.features)


@pytest.mark.parametrize(
    ("semi_axes_mm", "diameter_mm", "face_area_mm2", "sphericity", "irregularity", "surface_to_volume"),
    [((10, 10, 10), 20, 1885, 1, 0.333, 0.45), ((20, 10, 10), 25.2, 3142, 0.740, 0.365, 0.375)],
)
def test_whitneys_shape(
    semi_axes_mm, diameter_mm, face_area_mm2, sphericity, irregularity, surface_to_volume
):
    shape = Shape(ellipsoid_mask(semi_axes_mm, (0.6, 0.5, 0.4)))
    expected = {
        "effective_diameter_mm": diameter_mm,
        "face_area_mm2": face_area_mm2,
        "overlap_sphericity": sphericity,
        "irregularity": irregularity,
        "surface_to_volume": surface_to_volume,
    }
    features = mass_shape_features(shape)
    assert {name: features[name] for name in expected} == pytest.approx(expected, rel=0.015)
    assert list(diameters_mm(shape).values()) == pytest.approx(2 * np.array(semi_axes_mm[::-1]), abs=0.61)


def test_newells_shape_of_a_sphere():
    features = mass_shape_features(Shape(ellipsoid_mask((10, 10, 10))))
    assert features["surface_area_mm2"] == pytest.approx(1365, rel=0.015)
    assert features["compactness_mm"] == pytest.approx(1365**2 / 4189, rel=0.02)
    assert features["compactness_ratio"] == pytest.approx((1365 / 1257) ** 3, rel=0.03)
    assert features["nrl_mean"] == pytest.approx(0.96, abs=0.01)


def test_kinetic_features():
    assert curve_features(np.array([1, 1.5, 1.35, 1.2]), TIMES_S) == pytest.approx(
        {
            "max_enhancement": 1.5,
            "time_to_peak_s": 120,
            "uptake_rate": 0.0125,
            "washout_rate": 0.0025,
            "shape_index": 0.2,
            "first_enhancement": 1,
            "ser": 0.8333,
            "total_rate_variation": 3.194e-4,
            "normalised_rate_variation": 2.130e-4,
        },
        rel=1e-3,
    )


def test_the_earliest_peak_counts_and_a_last_peak_has_no_washout():
    assert curve_features(np.array([1, 2, 2, 1.0]), TIMES_S)["time_to_peak_s"] == 120
    assert curve_features(np.array([1, 2, 3, 4.0]), TIMES_S)["washout_rate"] == 0


def test_variance_features():
    spread = np.array([0.1, 0.3, 0.2, 0.1])
    assert variance_features(np.array([1 - spread, 1 + spread]), TIMES_S) == pytest.approx(
        {"maximum": 0.09, "time_to_peak_s": 120, "increasing_rate": 0.09 / 120, "decreasing_rate": 0.08 / 120}
    )


def test_the_characteristic_curve_starts_highest_among_voxels_that_are_not_dark():
    curves = np.repeat([[9, 9, 9, 9], [1, 2, 3, 4], [2, 1.8, 1.6, 1.4]], [20, 110, 40], axis=0)
    baseline = np.repeat([20, 100], [20, 150])
    noise = np.random.default_rng(0).normal(0, 0.01, curves.shape)
    curve, voxel_count = characteristic_curve(curves + noise, baseline)
    np.testing.assert_allclose(curve, curves[-1], atol=0.01)
    assert voxel_count == 40


def test_margin_features_of_a_cone():
    grid = Grid.axial((41, 51, 51), (0.8, 0.6, 0.6))
    radius_mm = np.linalg.norm((np.indices(grid.shape).T - (20, 25, 25)) * grid.spacing_mm, axis=-1).T
    frames = [100 + height * (16 - radius_mm) for height in (0, 5, 10, 8, 6)]
    features = measured(exam_of(frames, grid), Mask.from_voxels(radius_mm <= 10, grid)).features
    # The shell is centred a third of a voxel inside the surface, where the signal is 163.
    assert features["dce.margin.sharpness"] == pytest.approx(10 / 163, rel=0.01)
    assert features["dce.margin.sharpness_variance"] == pytest.approx(0, abs=1e-7)
    assert features["dce.margin.radial_gradient_variance"] == pytest.approx(0.0475, rel=1e-3)


def test_newells_texture_is_that_of_the_subtraction_in_plane():
    random = np.random.default_rng(0)
    levels = random.integers(32, size=(3, 12, 14))
    baseline = random.integers(100, 200, levels.shape)
    grid = Grid.axial(levels.shape, (4, 1.4, 1.4))
    frames = [baseline, baseline + 100 + 3 * levels, *(baseline + 150 for _ in range(3))]
    features = measured(exam_of(frames, grid), Mask.from_voxels(baseline, grid), motion="off").features
    angles = np.arange(4) * np.pi / 4
    counts = sum(graycomatrix(part, [1], angles, 32, symmetric=True).sum(axis=(2, 3)) for part in levels)
    p, (i, j) = counts / counts.sum(), np.indices((32, 32)) + 1
    mean, difference = np.sum(i * p), np.sum(abs(i - j) * p)
    expected = {
        "energy": np.sum(p**2),
        "maximum_probability": p.max(),
        "contrast": np.sum((i - j) ** 2 * p),
        "homogeneity": np.sum(p / (1 + abs(i - j))),
        "entropy": -np.sum(p[p > 0] * np.log2(p[p > 0])),
        "correlation": (np.sum(i * j * p) - mean**2) / np.sum((i - mean) ** 2 * p),
        "sum_average": 2 * mean,
        "sum_variance": np.sum((i + j - 2 * mean) ** 2 * p),
        "difference_average": difference,
        "difference_variance": np.sum((abs(i - j) - difference) ** 2 * p),
    }
    assert {name: features[f"dce.texture.{name}"] for name in expected} == pytest.approx(expected)


def test_whitneys_texture_of_noise_is_that_of_32_independent_equal_levels():
    grid = Grid.axial((24, 24, 24))
    frames = [np.full(grid.shape, 100.0), np.random.default_rng(0).lognormal(5, 0.5, grid.shape)]
    exam = exam_of(frames, grid, (0, 60))
    features = measured(exam, Mask.from_voxels(frames[0], grid), motion="off").features
    variance = (32**2 - 1) / 12
    expected = {
        "entropy": 2 * math.log(32),
        "variance": variance,
        "contrast": 2 * variance,
        "sum_average": 33,
    }
    assert {name: features[f"dce.texture3d.{name}"] for name in expected} == pytest.approx(expected, rel=0.01)


def test_the_hot_spot_is_the_brightest_whole_block_and_averages_signal_first():
    exam, mask = plain_exam()
    frames = np.array([frame.voxels for frame in exam.frames])
    frames[1:, 11, 20:23, 20:23] += 50
    frames[:, 11, 21, 21] += 900  # Brighter before contrast too: it lowers the block's enhancement.
    frames[1:, 9, 24, 24] += 300  # A lone voxel is no hot spot.
    result = measured(exam_of(frames, mask.grid), mask, motion="off")
    curves = {series.title: series for series in result.plots[0].series}
    assert curves["Hot spot"].x == [0, 60, 120, 240, 480]
    assert curves["Hot spot"].y[1:] == pytest.approx(
        (np.array([75.8, 116.8, 146.1, 138.1]) + 50) / 2, abs=0.05
    )


def test_pre_contrast_frames_are_averaged():
    exam, mask = plain_exam(times_s=(-90, -30, 60, 120, 240, 480))
    frames = [frame.voxels + offset for frame, offset in zip(exam.frames, (-9, 9, 0, 0, 0, 0), strict=True)]
    result = measured(exam_of(frames, mask.grid, exam.times_s), mask)
    assert result.features["dce.lesion.ktrans"] == pytest.approx(100, rel=1e-3)
    assert (
        result.facts["Frames for subtraction and hot spot"]
        == "frame 3 (60 s) minus the mean of frames 1 to 2"
    )


@pytest.mark.parametrize(
    ("times_s", "backdrop", "curve_type", "ser"),
    [
        ((-20, 21, 63, 105, 147, 441, 600), 2, (3, 6), (4, 5)),
        ((-230, 177, 531), 1, (1, 2), (1, 2)),
        ((0, 80, 240), 1, (1, 2), (1, 2)),
        ((0, 200, 900), 1, (1, 2), (1, 2)),
    ],
)
def test_each_rule_takes_its_own_frames_and_early_is_never_late(times_s, backdrop, curve_type, ser):
    timeline = Timeline(np.array(times_s, float))
    assert (timeline.backdrop, timeline.curve_type_frames, timeline.ser_frames) == (backdrop, curve_type, ser)


def three_zone_exam():
    """Slabs of 2, 3, 1 and 2 slices: persistent, plateau, washout, and below the threshold."""
    early = np.repeat([200, 200, 200, 140], [2, 3, 1, 2])
    late = np.repeat([221, 180, 150, 100], [2, 3, 1, 2])
    frames = [np.broadcast_to(np.reshape(signal, (-1, 1, 1)), (8, 6, 6)) for signal in (100, early, late)]
    grid = Grid.axial((8, 6, 6), (2, 1, 1))
    return exam_of(frames, grid, (0, 90, 450)), Mask.from_voxels(frames[0], grid)


def test_shares_worst_curve_and_functional_volume():
    result = measured(*three_zone_exam(), motion="off")
    shares = [result.features[f"dce.share.{name}_percent"] for name in ("persistent", "plateau", "washout")]
    assert shares == pytest.approx([100 / 3, 50, 100 / 6])
    assert result.features["dce.worst.late_change_percent"] == pytest.approx(-25)
    assert result.features["dce.worst.early_enhancement_percent"] == pytest.approx(100)
    assert result.features["dce.ftv_ml"] == pytest.approx(6 * 72 / 1000)
    assert result.features["dce.ftv_washout_ml"] == pytest.approx(4 * 72 / 1000)
    assert maps_of(result)["curve_type"].voxels[:, 0, 0].tolist() == [1, 1, 2, 2, 2, 3, 0, 0]


def test_the_enhancement_threshold_is_adjustable():
    result = measured(*three_zone_exam(), motion="off", enhancement_threshold=30)
    assert result.features["dce.share.washout_percent"] == pytest.approx(100 * 3 / 8)


@pytest.mark.parametrize("condition", list(CONDITIONS.values())[1:-1])
def test_washout_is_seen_in_thin_rims_and_small_foci_but_not_in_noisy_plateaus(condition):
    found = {kind: washouts(kind, 4, 0, **condition) for kind in ("plateau", "rim", "focus")}
    assert found == {"plateau": 0, "rim": 4, "focus": 4}


def ball_exam(times_s, percents, fat=100.0):
    _, mask = plain_exam(field_mm=24)
    inside = mask.within(mask.grid.whole)
    return exam_of([np.where(inside, 100.0 + rise, fat) for rise in percents], mask.grid, times_s), mask


@pytest.mark.parametrize(
    ("times_s", "percents", "change"),
    [
        ((0, 45, 100, 180, 450), (0, 200, 180, 170, 155), -15),
        ((0, 80, 160, 450), (0, 110, 150, 100), -20),
        ((0, 80, 160, 450), (0, 100, 150, 160), 30),
        ((0, 180, 530), (0, 150, 100), -20),
        ((0, 180, 530), (0, 150, 145), "too late to tell"),
        ((0, 260, 530), (0, 150, 190), "too late to show"),
        ((0, 60, 120, 180), (0, 150, 150, 148), "too early to show"),
    ],
)
def test_washout_counts_from_the_peak_and_needs_frames_that_can_show_it(times_s, percents, change):
    result, key = measured(*ball_exam(times_s, percents), motion="off"), "dce.worst.late_change_percent"
    if isinstance(change, str):
        assert result.features[key] is None
        assert change in result.omitted[key]
        assert (
            ("curve_type" in maps_of(result))
            == ("tell" in change)
            == ("maps.curve_type" not in result.omitted)
        )
    else:
        assert result.features[key] == pytest.approx(change)


@pytest.mark.parametrize("fat", [30, 300])
def test_functional_volume_is_the_same_with_and_without_fat_suppression(fat):
    exam, mask = ball_exam((0, 150, 450), (0, 120, 100), fat)
    assert measured(exam, mask, motion="off").features["dce.ftv_ml"] == pytest.approx(mask.count * 2 / 1000)


@pytest.mark.parametrize(
    ("kind", "pattern", "terms"),
    [
        ("smooth", "rim", {"lesion_type": "mass", "margin": "circumscribed"}),
        ("spiculated", "homogeneous", {"lesion_type": "mass", "margin": "spiculated", "shape": "irregular"}),
        ("non-mass", "heterogeneous", {"lesion_type": "non-mass"}),
    ],
)
def test_findings_are_suggested(kind, pattern, terms):
    assert suggested(kind, pattern, 0).items() >= (terms | {"internal_enhancement": pattern}).items()


def test_a_frame_that_was_moved_back_does_not_fake_washout():
    phantom = close_up(DcePhantom.random(9, True), (3, 1.1, 1.1), 48, kep=0.45, ktrans=100, necrosis=0.6)
    phantom = dataclasses.replace(phantom, shifts_lps_mm={5: (-0.9, 0.3, -1.8)})
    assert measured(phantom.exam(), phantom.masks()[0]).features["dce.worst.late_change_percent"] > -10
