import numpy as np
import PIL.Image
import pytest
from scipy import ndimage
from skimage.feature import graycomatrix, graycoprops

from BreastCADLogic.ultrasound import catalogue
from BreastCADLogic.ultrasound.measure import TERMS
from Testing.ultrasound.scans import (
    ACROSS_MM,
    ANGLE,
    DEPTH_MM,
    DISC,
    RADIUS_MM,
    analysed,
    features_of,
    phantom,
    probability,
    speckled,
)

ELLIPSE = (ACROSS_MM / 10) ** 2 + (DEPTH_MM / 5) ** 2 <= 1
STAR = 10 + 3 * np.cos(5 * ANGLE) >= RADIUS_MM


def measured(folder, inside, picture=None, **settings):
    picture = speckled(np.where(inside, 40, 140)) if picture is None else picture
    return features_of(analysed(folder, picture, inside, **{"pixel_mm": 0.1} | settings))


@pytest.mark.parametrize(
    ("inside", "lobes"), [(DISC, 0), (ELLIPSE, 2), (STAR, 5)], ids=["disc", "ellipse", "star"]
)
@pytest.mark.parametrize("pixel_mm", [0.1, 0.07, None])
def test_lobes_are_counted(tmp_path, inside, lobes, pixel_mm):
    features = measured(tmp_path, inside, pixel_mm=pixel_mm)
    assert (features["undulation"], features["angularity"]) == (lobes, lobes)


def test_ellipse_has_its_known_answers_on_oblong_pixels(tmp_path):
    result = analysed(tmp_path, speckled(np.where(DISC, 40, 140)), DISC, pixel_mm=(0.1, 0.05))
    expected = {
        "area_mm2": 157.1,
        "perimeter_mm": 48.44,
        "circularity": 0.841,
        "depth_to_width": 0.5,
        "ellipse.semi_major_mm": 10,
        "ellipse.semi_minor_mm": 5,
        "ellipse.axis_ratio": 2,
        "ellipse.perimeter_ratio": 1,
        "ellipse.overlap": 1,
        "nrl.mean": 0.732,
        "nrl.sd": 0.172,
        "nrl.ratio": 0.105,
        "log_diameter": np.log(2 * np.sqrt(50)),
        "relative.roundness": 0.5,
    }
    assert {key: features_of(result)[key] for key in expected} == pytest.approx(expected, rel=0.02)
    assert features_of(result)["nrl.entropy"] == pytest.approx(2.24, abs=0.06)
    assert result.lesions[0].features["shape.max_diameter_mm"] == pytest.approx(20, abs=0.15)
    assert features_of(result)["relative.thickness"] == pytest.approx(0.5**0.5, abs=0.03)


def test_grey_levels_of_a_flat_lesion_with_a_bright_column_behind_it(tmp_path):
    behind = (DEPTH_MM > 5) & (np.abs(ACROSS_MM) < 8)
    features = measured(tmp_path, ELLIPSE, np.select([ELLIPSE, behind], [40, 190], 140).astype(np.uint8))
    assert features["echo_mean"] == pytest.approx(40)
    assert features["posterior_difference"] == pytest.approx(150)
    assert features["boundary_step"] == pytest.approx(100, abs=5)
    assert (features["texture.energy_mean"], features["texture.contrast_mean"]) == (1, 0)
    assert features["texture.correlation_mean"] is None
    assert features["relative.posterior"] > 1


def test_a_black_shadow_is_measured(tmp_path):
    shadow = (DEPTH_MM > 0) & (np.abs(ACROSS_MM) < 12)
    features = measured(tmp_path, ELLIPSE, np.select([ELLIPSE, shadow], [40, 0], 140).astype(np.uint8))
    assert features["posterior_difference"] == pytest.approx(-40)


def test_sobel_magnitude_of_a_ramp_is_eight_times_its_slope(tmp_path):
    ramp = np.clip(np.indices(DISC.shape)[1] - 130, 0, 255).astype(np.uint8)
    assert measured(tmp_path, DISC, ramp)["echo_gradient"] == pytest.approx(8)


def test_texture_equals_scikit_image_on_a_rectangle(tmp_path):
    picture = phantom(1, True).b_mode
    inside = np.zeros(picture.shape, bool)
    inside[40:120, 60:190] = True
    matrices = graycomatrix(picture[40:120, 60:190] // 8, [1], np.arange(4) * np.pi / 4, 32, symmetric=True)
    features = measured(tmp_path, inside, picture)
    for ours, theirs in {"energy": "ASM", "contrast": "contrast", "idm": "homogeneity"}.items():
        reference = graycoprops(matrices, theirs)
        found = features[f"texture.{ours}_mean"], features[f"texture.{ours}_sd"]
        assert found == pytest.approx((reference.mean(), reference.std()))


@pytest.mark.parametrize(
    ("phase_mm", "layering", "circumscription"),
    [(DEPTH_MM, 1, 0), (ACROSS_MM, -1, 0), (RADIUS_MM, 0, 1), (10 * ANGLE, 0, -1)],
    ids=["level", "upright", "rings", "spokes"],
)
def test_line_directions_have_their_known_answers(tmp_path, phase_mm, layering, circumscription):
    features = measured(tmp_path, DISC, np.rint(120 + 18 * np.sin(3 * phase_mm)).astype(np.uint8))
    assert features["relative.layering"] == pytest.approx(layering, abs=0.03)
    assert features["relative.circumscription"] == pytest.approx(circumscription, abs=0.08)
    assert features["relative.order_edge"] > 0.9


def test_noise_has_little_order(tmp_path):
    assert measured(tmp_path, DISC, speckled(np.full(DISC.shape, 120), 25))["relative.order_edge"] < 0.25


def test_a_blurred_back_wall_lowers_only_its_own_sharpness(tmp_path):
    sharp = np.where(DISC, 40.0, 140.0) + 10 * np.sin(2 * DEPTH_MM)
    blurred = np.where(DEPTH_MM > 0, ndimage.gaussian_filter(sharp, 12), sharp)
    features = measured(tmp_path, DISC, blurred.astype(np.uint8))
    assert features["relative.sharpness_back"] < features["relative.sharpness_front"] / 2


def test_a_bright_rim_is_a_halo_and_a_shadow_is_not(tmp_path):
    plain = np.where(DISC, 40, 120)
    halo = measured(tmp_path, DISC, speckled(plain + 50 * (~DISC & (RADIUS_MM < 14)), 20))
    shadow = measured(tmp_path, DISC, speckled(plain - 60 * ((DEPTH_MM > 10) & (np.abs(ACROSS_MM) < 9)), 20))
    assert halo["relative.halo"] > 1.5
    assert shadow["relative.halo"] == pytest.approx(0, abs=0.2)
    assert shadow["relative.posterior"] < -1.5


@pytest.mark.parametrize("malignant", [False, True])
def test_gain_zoom_and_mirroring_leave_relative_features_and_the_score(tmp_path, malignant):
    case = phantom(2, malignant)
    expected = analysed(tmp_path, case.b_mode, case.inside)
    zoomed = np.array(PIL.Image.fromarray(case.b_mode).resize((1200, 1020), PIL.Image.Resampling.LANCZOS))
    changes = [
        (np.rint(0.6 * case.b_mode + 30).astype(np.uint8), case.inside, 0.02),
        (case.b_mode[:, ::-1], case.inside[:, ::-1], 0.03),
        (zoomed, np.kron(case.inside, np.ones((3, 3))), 0.1),
    ]
    for picture, inside, tolerance in changes:
        result = analysed(tmp_path, picture, inside)
        found, wanted = (features_of(each, "relative.") for each in (result, expected))
        assert found == pytest.approx(wanted, rel=tolerance, abs=tolerance)
        assert probability(result) == pytest.approx(probability(expected), abs=0.05)


def test_without_a_pixel_size_nothing_is_in_mm_and_another_model_scores(tmp_path):
    case = phantom(1, True)
    known, unknown = (analysed(tmp_path, case.b_mode, case.inside, pixel_mm=size) for size in (0.1, None))
    in_mm = {feature.key for feature in catalogue.FEATURES if "mm" in feature.unit}
    assert set(unknown.lesions[0].omitted) == in_mm
    assert all("Pixel size" in reason for reason in unknown.lesions[0].omitted.values())
    assert [each.lesions[0].scores[0].model for each in (known, unknown)] == [
        "ultrasound",
        "ultrasound-unscaled",
    ]
    assert features_of(unknown, "relative.") == pytest.approx(features_of(known, "relative."), abs=1e-4)
    assert set(known.lesions[0].features) == {
        f.key for f in (*catalogue.FEATURES, TERMS.feature) if f.group not in ("strain", "pretrained")
    }


def test_the_margin_map_lies_on_the_outline(tmp_path):
    result = analysed(tmp_path, speckled(np.where(DISC, 40, 140)), DISC, pixel_mm=0.1)
    (ribbon,) = (found.image for found in result.maps if found.name == "margin_sharpness")
    places_mm = ribbon.grid.to_lps(np.argwhere(np.isfinite(ribbon.voxels)))[:, :2]
    radii_mm = np.linalg.norm(places_mm - 24.95, axis=1)
    assert radii_mm.mean() == pytest.approx(10, abs=0.1)
    assert np.ptp(radii_mm) < 1.5
