"""Each family of features on drawings whose answers follow from its formula."""

import numpy as np
import pytest
from scipy import ndimage, special
from skimage.feature import hessian_matrix, hessian_matrix_eigvals
from skimage.filters import threshold_otsu

from BreastCADLogic.mammography.catalogue import LINE_SIGMAS_MM, scale_name
from BreastCADLogic.mammography.features.core import otsu_threshold
from BreastCADLogic.mammography.features.lines import spiculation_features
from BreastCADLogic.mammography.modality import MODALITY
from BreastCADLogic.mammography.neighbourhood import Neighbourhood
from Testing.mammography.drawing import analysed, disc, drawn, features_of, spokes


def crossing_lines(z):
    return sum(np.exp(-0.5 * ((z * np.exp(1j * np.pi * (k + 0.3) / 4)).imag / 0.2) ** 2) for k in range(4))


def rings(z):
    return np.cos(2 * np.pi * np.abs(z) / 2)


def noise(z):
    return np.random.default_rng(1).normal(size=z.shape)


def spiculation(pattern, **options):
    patch = Neighbourhood(*drawn(pattern, **options), "fine")
    return spiculation_features(patch, np.zeros(2))


def test_there_are_fifty_published_features():
    groups = [feature.key.split(".")[1] for feature in MODALITY.features if "buchbinder" in feature.systems]
    assert [groups.count(name) for name in ("spiculation", "shape", "margin")] == [30, 10, 10]
    assert len(groups) == 50


@pytest.mark.parametrize(
    ("pattern", "alignment", "radial_share"),
    [(crossing_lines, 1, 1), (rings, -1, 0)],
    ids=["spokes", "rings"],
)
def test_spiculation_of_spokes_and_rings(pattern, alignment, radial_share):
    values = spiculation(pattern)
    for where in (f"{zone}.{scale_name(sigma)}" for zone in ("inner", "outer") for sigma in LINE_SIGMAS_MM):
        assert values[f"spiculation.alignment.{where}"] == pytest.approx(alignment, abs=0.02)
        assert values[f"spiculation.radial_share.{where}"] == pytest.approx(radial_share, abs=0.02)
        assert values[f"spiculation.spread.{where}"] < 5


def test_coverage_counts_the_sectors_that_hold_spokes():
    everywhere = spiculation(lambda z: spokes(z, 48))
    one_side = spiculation(lambda z: np.where(z.real > 0, spokes(z, 48), rings(z)))
    assert spiculation(rings)["spiculation.coverage.outer.200um"] == 0
    assert everywhere["spiculation.coverage.outer.200um"] == 1
    assert one_side["spiculation.coverage.outer.200um"] == 0.5


def test_spiculation_of_noise():
    values = spiculation(noise, radius_mm=20, field_mm=64)
    for where in ("inner.200um", "outer.200um", "outer.400um"):
        assert values[f"spiculation.alignment.{where}"] == pytest.approx(0, abs=0.04)
        assert values[f"spiculation.radial_share.{where}"] == pytest.approx(1 / 6, abs=0.02)
        assert values[f"spiculation.spread.{where}"] == pytest.approx(90 / 12**0.5, abs=1)
        assert values[f"spiculation.coverage.{where}"] == 0


def test_radial_strength_of_a_wave_round_the_centre():
    values = spiculation(lambda z: np.cos(60 * np.angle(z)))
    # On the crests, σ²k²·exp(−σ²k²/2)·cos, whose mean is 2/π; the pattern's SD is 1/√2.
    radii_mm = np.linspace(10, 15, 100)
    squared = (0.2 * 60 / radii_mm) ** 2
    expected = np.average(squared * np.exp(-squared / 2), weights=radii_mm) * 2 / np.pi * 2**0.5
    assert values["spiculation.strength.outer.200um"] == pytest.approx(expected, rel=0.05)


def test_ridge_strength_matches_scikit_image():
    patch = Neighbourhood(*drawn(lambda z: ndimage.gaussian_filter(noise(z), 3)), "fine")
    hessian = hessian_matrix(patch.grey.astype(float), 4, mode="reflect", use_gaussian_derivatives=True)
    larger, smaller = hessian_matrix_eigvals(hessian)
    expected = 4**2 * np.maximum(0, -smaller - np.abs(larger))
    ridge = patch.at(0.4).ridge
    np.testing.assert_allclose(ridge[40:-40, 40:-40], expected[40:-40, 40:-40], atol=0.02 * expected.max())


def test_otsu_threshold_matches_scikit_image():
    random = np.random.default_rng(0)
    values = np.concatenate([random.normal(0, 1, 3000), random.normal(3, 0.5, 1000)])
    assert otsu_threshold(values) == pytest.approx(threshold_otsu(values, nbins=4096), abs=0.01)


def test_shape_and_margin_of_a_disc():
    values = features_of(*drawn(disc), detail="fine")
    expected = {
        "shape.area_mm2": np.pi * 7**2,
        "shape.circularity": 1,
        "shape.axis_ratio": 1,
        "shape.ellipse_overlap": 1,
        "shape.solidity": 1,
        "shape.nrl_mean": 1,
        "outline.max_diameter_mm": 14,
        "outline.area_mm2": np.pi * 7**2,
    }
    for sigma in (0.2, 0.8):
        name = scale_name(sigma)
        # The mean of the smoothed step over 1 mm on each side of it.
        band_contrast = special.erf(np.linspace(0, 1, 1000) / sigma / 2**0.5).mean()
        assert values[f"margin.band_contrast.{name}"] == pytest.approx(band_contrast, abs=0.03)
        assert values[f"margin.sharpness.{name}"] == pytest.approx(1 / sigma / (2 * np.pi) ** 0.5, rel=0.05)
        assert values[f"margin.variation.{name}"] < 0.03
        expected |= {f"margin.radial_gradient.{name}": 1, f"margin.defined_share.{name}": 1}
    assert {key: values[key] for key in expected} == pytest.approx(expected, rel=0.02)
    assert values["shape.nrl_entropy"] == 0
    assert values["convergence.slope.edge.800um"] == pytest.approx(1, abs=0.02)
    assert values["density.level.body"] == pytest.approx(values["profile.drop.p50"], rel=0.01)
    assert values["density.brighter_share"] == 0


@pytest.mark.parametrize("pixel_mm", [(0.1, 0.1), (0.08, 0.14)])
def test_shape_of_a_turned_two_to_one_ellipse(pixel_mm):
    def oval(z):
        turned = z * np.exp(0.5j)
        return disc(turned.real + 2j * turned.imag, 10)

    values = features_of(*drawn(oval, 11, pixel_mm), detail="fine")
    expected = {"area_mm2": 157.1, "circularity": 0.841, "axis_ratio": 2, "nrl_mean": 0.732, "nrl_sd": 0.172}
    expected |= {"nrl_entropy": 2.24, "nrl_ratio": 0.105, "nrl_roughness": 0.028}
    assert {name: values[f"shape.{name}"] for name in expected} == pytest.approx(expected, rel=0.04)


def test_lobes_show_in_the_outline_wave_of_their_own_count():
    values = features_of(*drawn(lambda z: disc(z, 8 * (1 + 0.1 * np.cos(4 * np.angle(z))))))
    assert values["outline.lobulation"] == pytest.approx(0.1, abs=0.02)
    assert max(values[f"outline.{name}"] for name in ("elongation", "fine_lobulation", "roughness")) < 0.01


def test_a_margin_that_is_blurred_on_one_side_spreads_the_sectors():
    def half_blurred(z):
        return np.where(z.real > 0, disc(z), special.ndtr((7 - np.abs(z)) / 1.5))

    values = features_of(*drawn(half_blurred))
    height = values["density.contrast"] / (values["density.contrast"] + 0.3)
    assert values["profile.steepness.p10"] == pytest.approx(height / 1.5 / (2 * np.pi) ** 0.5, rel=0.1)
    assert values["profile.steepness.p90"] > 4 * values["profile.steepness.p10"]


def test_a_dark_ring_is_a_halo():
    plain = features_of(*drawn(disc))
    ringed = features_of(*drawn(lambda z: disc(z) - 0.3 * np.exp(-2 * (np.abs(z) - 8) ** 2)))
    assert plain["profile.halo"] == pytest.approx(0, abs=0.01)
    assert ringed["profile.halo"] == pytest.approx(0.3 * ringed["density.level.centre"], rel=0.2)


def test_convergence_tells_spokes_rings_and_parallel_lines_apart():
    def around_a_disc(pattern):
        return features_of(*drawn(lambda z: disc(z) + 0.2 * pattern(z)))

    spoked = around_a_disc(lambda z: np.cos(40 * np.angle(z)))
    ringed, striped = around_a_disc(rings), around_a_disc(lambda z: np.cos(3 * z.real + 2 * z.imag))
    for key in ("convergence.bright_lines", "convergence.dark_lines", "strands.alignment"):
        found = [values[f"{key}.far.400um"] for values in (spoked, ringed)]
        assert found == pytest.approx([1, -1], abs=0.03)
    assert striped["convergence.bright_lines.far.400um"] == pytest.approx(0, abs=0.05)
    assert striped["convergence.parallel.far.400um"] == pytest.approx(1, abs=0.02)
    assert spoked["convergence.parallel.far.400um"] == pytest.approx(0, abs=0.02)
    assert spoked["profile.streaks.thin"] > 0.9


def test_the_map_marks_spokes_and_not_a_line_that_passes_by():
    def pattern(z):
        return (
            disc(z) + 0.3 * spokes(z, 8) + 0.3 * np.exp(-0.5 * ((z.imag - 12) / 0.2) ** 2) + 0.01 * noise(z)
        )

    image, ellipse = drawn(pattern, pixel_mm=(0.08, 0.12))
    lines = analysed(image, ellipse).maps[0]
    assert lines.name == "radiating_lines"
    window = image.grid.window_of(lines.image.grid)
    found = lines.image.voxels > 0.2 * lines.display_range[1]

    def where(condition):
        return drawn(condition, pixel_mm=(0.08, 0.12))[0].voxels[window] > 0

    assert found[where(lambda z: (spokes(z, 8) > 0.8) & (np.abs(np.abs(z) - 10) < 1))].mean() > 0.95
    assert found[where(lambda z: spokes(z, 8) < 0.001)].sum() < 0.03 * found.sum()
