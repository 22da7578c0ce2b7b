import numpy as np
import pytest
from hypothesis import given, strategies as st

from BreastCADLogic.imaging.clustering import fuzzy_c_means


def textbook(points, n_clusters):
    groups = np.array_split(points[np.argsort(points.mean(axis=1))], n_clusters)
    centres = np.array([group.mean(axis=0) for group in groups])
    for _ in range(300):
        distances = np.linalg.norm(points[:, None] - centres, axis=2)
        memberships = 1 / ((distances[:, :, None] / distances[:, None, :]) ** 2).sum(axis=2)
        centres = (memberships**2).T @ points / (memberships**2).sum(axis=0)[:, None]
    return centres


@given(st.integers(0, 1000), st.integers(2, 4), st.integers(1, 9), st.sampled_from([1e-6, 1, 1e6]))
def test_agrees_with_the_textbook_iteration_at_any_scale_and_offset(seed, n_clusters, n_dimensions, scale):
    random = np.random.default_rng(seed)
    points = 1000 + 4 * random.integers(n_clusters, size=(120, 1)) + random.normal(size=(120, n_dimensions))
    centres = fuzzy_c_means(scale * points, n_clusters)
    np.testing.assert_allclose(centres / scale, textbook(points, n_clusters), atol=2e-3, rtol=0)


def test_many_points_are_clustered_in_chunks_without_losing_any():
    points = np.repeat([0.0, 10.0], [30_001, 7_000])
    np.testing.assert_allclose(fuzzy_c_means(points, 2).ravel(), [0, 10], atol=1e-4)


def test_equal_points_give_equal_centres():
    np.testing.assert_allclose(fuzzy_c_means(np.full((9, 2), 7.0), 3), 7)


def test_more_clusters_than_points_are_refused():
    with pytest.raises(ValueError, match="2 points cannot form 3"):
        fuzzy_c_means([1, 2], 3)
