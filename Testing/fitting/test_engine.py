import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.optimize import lsq_linear

from BreastCADLogic.fitting import Status, newton
from BreastCADLogic.fitting.newton import Bounds, Quadratic, box_status, minimise_in_box, refine
from BreastCADLogic.fitting.voxels import best_row, even_slices

seeds = st.integers(0, 2**32 - 1)


@given(seeds)
def test_the_minimum_in_a_box_is_that_of_bounded_linear_least_squares(seed):
    random = np.random.default_rng(seed)
    design = random.normal(size=(5, 2)) + 2 * random.normal(size=(5, 1))
    target, (low, high) = 3 * random.normal(size=5), np.sort(random.normal(size=(2, 2)), axis=0)
    (h11, h12), (_, h22) = design.T @ design
    found = minimise_in_box(*design.T @ target, h11, h12, h22, low, high)
    assert found == pytest.approx(lsq_linear(design, target, (low, high), method="bvls").x, abs=1e-9)


@given(seeds, st.integers(1, 300))
def test_best_row_is_argmax(seed, rows):
    scores = np.random.default_rng(seed).normal(size=(rows, 40))
    assert best_row(scores).tolist() == scores.argmax(axis=0).tolist()


@given(st.integers(0, 500), st.integers(1, 60))
def test_slices_cover_every_item_once(count, most):
    parts = [range(count)[part] for part in even_slices(count, most)]
    assert [item for part in parts for item in part] == list(range(count))
    assert max(map(len, parts)) <= most


def rosenbrock(parameters, targets):
    x, y = parameters
    valley, along = 10 * (x * x - y), targets[0] - x
    return Quadratic(
        valley**2 + along**2, along - 20 * x * valley, 10 * valley, 400 * x * x + 1, -200 * x, 100 + 0 * x
    )


BOX = Bounds((-2, -2), (1.2, 2), (1, 1))
START, TARGETS = np.array([[-1.2, -1.2], [1, 1]]), np.array([[1, 1.4]])


def test_descent_follows_a_curved_valley_to_its_minimum_or_to_a_bound():
    parameters, unconverged = refine(rosenbrock, START, BOX, TARGETS)
    np.testing.assert_allclose(parameters.T, [(1, 1), (1.2, 1.44)], atol=1e-3)
    assert box_status(parameters, BOX, unconverged).tolist() == [Status.FITTED, Status.AT_BOUND]


def test_running_out_of_rounds_is_reported(monkeypatch):
    monkeypatch.setattr(newton, "MAX_ROUNDS", 2)
    parameters, unconverged = refine(rosenbrock, START, BOX, TARGETS)
    assert box_status(parameters, BOX, unconverged).tolist() == [Status.NOT_CONVERGED] * 2
    assert (rosenbrock(parameters, TARGETS).cost <= rosenbrock(START, TARGETS).cost).all()
