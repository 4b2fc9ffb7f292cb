"""The budget's kernels against a plain NumPy selection loop."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from plain_selection import learn_with_budget
from scipy import sparse
from solver_cases import assert_same, make_stream, member_weights, public_weights

from skonline import AdaptiveCostClassifier, SparseCWClassifier

each_covariance = pytest.mark.parametrize("covariance", ["diagonal", "full"])
each_solver = pytest.mark.parametrize("solver", ["row", "batch"])
GROUPS = np.array([0, 1, 2, 0, 3, 3, 4, 5, 0, 6, 6, 7, 8, 9] + [10] * 8)


def assert_same_features(model, member):
    assert_array_equal(model.get_support(indices=True) + 1, np.setdiff1d(member.places, 0))
    worths = sum(task.worths() for task in member.tasks)[1:]
    assert_same(model.feature_importances_, worths / worths.sum())


def assert_same_selection(model, X, y, weights):
    (expected,) = learn_with_budget(model, X, y, weights, [(1.0, 1.0)])
    model.set_params(shuffle=False).fit(sparse.csr_matrix(X), y, weights)
    assert_same_features(model, expected)
    assert_same(public_weights(model), expected.weights)
    return expected


@each_covariance
@each_solver
@pytest.mark.parametrize(
    ("n_classes", "options"),
    [
        (2, {}),
        (2, {"loss": "hinge", "n_blocks": 10}),
        (2, {"fit_intercept": False, "n_blocks": 1}),
        (2, {"half_life": 50}),
        (2, {"feature_groups": GROUPS}),
        (3, {"max_features": 1}),
        (3, {"feature_groups": GROUPS, "half_life": 50}),
    ],
)
def test_one_learner(covariance, solver, n_classes, options):
    X, y, weights = make_stream(n_rows=200, n_features=22, n_classes=n_classes)
    model = SparseCWClassifier(
        prior="unit",
        covariance=covariance,
        solver=solver,
        max_features=7,
        n_blocks=3,
        batch_size=16,
    )
    expected = assert_same_selection(model.set_params(**options), X, y, weights)
    assert expected.n_evictions > 0


@each_covariance
@each_solver
@pytest.mark.parametrize("half_life", [None, 60])
def test_rare_features(covariance, solver, half_life):
    X, y, weights = make_stream(n_rows=200, n_features=150, density=0.04)
    model = SparseCWClassifier(
        prior="unit",
        covariance=covariance,
        solver=solver,
        max_features=10,
        n_blocks=4,
        batch_size=16,
    )
    expected = assert_same_selection(model.set_params(half_life=half_life), X, y, weights)
    assert expected.n_evictions > 0


@each_covariance
@each_solver
def test_fit_fills_what_a_short_stream_leaves_empty(covariance, solver):
    X, y, weights = make_stream(n_rows=9, n_features=22, density=1.0)
    model = SparseCWClassifier(prior="unit", covariance=covariance, solver=solver, max_features=18)
    assert assert_same_selection(model, X, y, weights).places.all()


@each_covariance
@each_solver
@pytest.mark.parametrize(
    ("n_costs", "n_classes", "options"),
    [(8, 2, {}), (3, 3, {"half_life": 50}), (9, 3, {"feature_groups": GROUPS})],
)
def test_each_member_has_its_own_set(covariance, solver, n_costs, n_classes, options):
    X, y, weights = make_stream(n_rows=80, n_features=22, n_classes=n_classes, seed=1)
    model = AdaptiveCostClassifier(
        prior="unit",
        members="costs",
        covariance=covariance,
        solver=solver,
        max_features=5,
        n_blocks=3,
        batch_size=16,
        **options,
    )
    model.set_params(n_costs=n_costs, threshold=0.0, shuffle=False).fit(X, y, weights)
    members = learn_with_budget(model, X, y, weights, model.costs_)
    assert_same(member_weights(model), [member.weights for member in members])
    assert len({frozenset(member.places) for member in members}) > 1
    assert_same_features(model, members[model.best_index_])
