import math

import numpy as np
import pytest
from hypothesis import given
from skimage.feature import graycomatrix, graycoprops

from BreastCADLogic.core.errors import NotMeasurableError
from BreastCADLogic.features.glcm import glcm_features_by_direction, pooled_glcm_features
from BreastCADLogic.features.levels import (
    GreyLevels,
    equal_count_levels,
    equal_width_levels,
    fixed_width_levels,
    in_plane_directions,
)
from Testing.features.builders import ragged_region
from Testing.features.strategies import seeds

WORKED_EXAMPLE = np.array([[[1, 1, 2, 2], [1, 1, 2, 2], [1, 3, 3, 3], [3, 3, 4, 4]]])


def grey(levels, *directions):
    return GreyLevels(levels > 0, levels[levels > 0], *directions)


def test_worked_example():
    features = pooled_glcm_features(grey(WORKED_EXAMPLE, [(0, 0, 1)]))
    expected = {
        "JointEnergy": 0.1458,
        "Contrast": 0.5833,
        "Correlation": 0.7195,
        "JointEntropy": 3.0221,
        "Id": 0.8194,
        "Idm": 0.8083,
        "SumAverage": 4.5833,
        "MCC": 0.8648,
    }
    assert {name: features[name] for name in expected} == pytest.approx(expected, abs=5e-5)


@given(seeds)
def test_pooled_in_plane_matrix_equals_scikit_image(seed):
    levels = np.random.default_rng(seed).integers(1, 9, (6, 3, 7)) * ragged_region((6, 3, 7), seed, 0.8)
    angles = np.arange(4) * np.pi / 4
    pooled = sum(graycomatrix(plane, [1], angles, 9, symmetric=True) for plane in levels.swapaxes(0, 1))
    pooled = pooled.sum(axis=3, keepdims=True)[1:, 1:]
    features = pooled_glcm_features(grey(levels, in_plane_directions(1)), log_base=math.e)
    names = {"Contrast": "contrast", "Idm": "homogeneity", "JointEnergy": "ASM", "JointEntropy": "entropy"}
    for ours, theirs in (names | {"Correlation": "correlation", "SumSquares": "variance"}).items():
        assert features[ours] == pytest.approx(graycoprops(pooled, theirs).item())


def test_directions_without_a_pair_are_left_out():
    assert len(glcm_features_by_direction(grey(WORKED_EXAMPLE))["Contrast"]) == 4
    assert len(glcm_features_by_direction(grey(np.eye(3, dtype=int)[None]))["Contrast"]) == 1
    with pytest.raises(NotMeasurableError, match="neighbours"):
        pooled_glcm_features(grey(np.array([[[1, 0, 2]]])))


def test_one_level_has_no_correlation():
    features = pooled_glcm_features(grey(np.full((2, 3, 4), 5)))
    assert {name for name, value in features.items() if math.isnan(value)} == {"Correlation", "Imc1", "MCC"}
    assert (features["JointEnergy"], features["JointEntropy"], features["SumAverage"]) == (1, 0, 10)


def test_levels():
    assert equal_width_levels(np.array([2, 3, 4, 5.9, 10]), 4).tolist() == [1, 1, 2, 2, 4]
    assert equal_width_levels(np.array([-5, 7, 8, 255, 300]), 32, (0, 255)).tolist() == [1, 1, 2, 32, 32]
    assert equal_width_levels(np.array([7, 7]), 32).tolist() == [1, 1]
    assert np.bincount(equal_count_levels(np.exp(np.arange(64.0)), 32)).tolist() == [0] + [2] * 32
    assert equal_count_levels(np.array([9, 5, 5, 1]), 4).tolist() == [4, 3, 3, 1]
    assert fixed_width_levels(np.array([-26, -25, -1, 0, 24, 25]), 25).tolist() == [1, 2, 2, 3, 3, 4]
