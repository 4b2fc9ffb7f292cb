"""Learning under `max_features`."""

import numpy as np
import pandas as pd
import pytest
from estimator_cases import blobs, random_words, rare_positives
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skonline import AdaptiveCostClassifier, SparseCWClassifier

each_estimator = pytest.mark.parametrize("estimator", [SparseCWClassifier, AdaptiveCostClassifier])
each_solver = pytest.mark.parametrize("solver", ["row", "batch"])
each_covariance = pytest.mark.parametrize("covariance", ["diagonal", "full"])


@each_estimator
@each_solver
@each_covariance
@pytest.mark.parametrize(("sizes", "grouped"), [([120, 40], False), ([90, 40, 30], True)])
def test_the_budget_holds_at_every_row(estimator, solver, covariance, sizes, grouped):
    X, y = blobs(sizes, n_features=24, spread=0.4)
    groups = np.random.default_rng(0).integers(12, size=24) if grouped else np.arange(24)
    model = estimator(max_features=5, solver=solver, covariance=covariance, batch_size=8)
    model.set_params(feature_groups=groups if grouped else None)
    sets = set()
    for row in range(len(y)):
        support = model.partial_fit(X[[row]], y[[row]], range(len(sizes))).get_support()
        assert support.sum() <= 5
        assert not model.coef_[:, ~support].any()
        assert_array_equal(support, np.isin(groups, groups[support]))
        sets.add(tuple(support))
    assert len(sets) > 5


@each_estimator
@each_solver
@pytest.mark.parametrize("budget", [10, 10**9])
def test_a_budget_above_the_width_keeps_everything(estimator, solver, budget):
    X, y, _ = rare_positives(500)
    model = estimator(max_features=budget, solver=solver, random_state=0).fit(X, y)
    assert_array_equal(model.transform(X), X)
    unlimited = estimator(solver=solver, random_state=0)
    assert_array_equal(model.coef_, unlimited.fit(X, y).coef_)


@each_estimator
@each_solver
@each_covariance
def test_a_short_stream_fills_its_budget_and_learns(estimator, solver, covariance):
    (X, y), new = (blobs([26, 14], n_features=60, spread=0.7, seed=seed) for seed in (0, 1))
    model = estimator(max_features=20, solver=solver, covariance=covariance, random_state=0)
    for learn in (lambda: model.partial_fit(X, y, [0, 1]), lambda: model.fit(X, y)):
        assert learn().get_support().sum() == 20
        assert model.score(*new) >= 0.9


@each_estimator
# The batch solver gives a few places to common noise columns: docs/feature-selection.md says so.
@pytest.mark.parametrize(("solver", "n_recovered"), [("row", 18), ("batch", 15)])
def test_planted_features_among_100_000(estimator, solver, n_recovered):
    random, n_rows = np.random.default_rng(0), 30_000
    signals = random.random((n_rows, 20)) < 0.1
    # The first five signals have a twin, which differs in one row in 200.
    twins = signals[:, :5] ^ (random.random((n_rows, 5)) < 0.005)
    scores = signals @ (random.uniform(1, 2, 20) * np.tile([1, 1, 1, -1], 5))
    scores += random.logistic(0, 0.3, n_rows)
    y = scores > np.quantile(scores, 0.95)
    common, rare = random_words(n_rows, 200, 10, random), random_words(n_rows, 99_775, 30, random)
    X = sparse.hstack([sparse.csr_matrix(np.hstack([signals, twins])), common, rare], format="csr")
    order = random.permutation(100_000)

    model = estimator(max_features=20, solver=solver, random_state=0).fit(X[:, order], y)
    chosen = order[model.get_support()]
    assert len(set(chosen[chosen < 25] % 20)) >= n_recovered


@each_estimator
@each_solver
def test_raw_columns_are_judged_by_what_they_tell(estimator, solver):
    X, y, _ = rare_positives(5000, n_features=20)
    X = X * np.geomspace(1, 1e4, 20) + np.linspace(3, 500, 20)
    model = estimator(max_features=3, solver=solver, random_state=0).fit(X, y)
    assert list(model.get_support(indices=True)) == [0, 1, 2]


@each_estimator
@each_solver
def test_levels_of_a_column_enter_together(estimator, solver):
    random = np.random.default_rng(0)
    levels = {"town": 4, "job": 3, "day": 4, "plan": 2, "street": 9}
    table = pd.DataFrame({name: random.integers(n, size=3000) for name, n in levels.items()})
    # The street tells most, but has more levels than the budget has room.
    risk = 2 * (table.job == 0) + 2 * table.plan + 3 * (table.street < 3)
    y = risk + random.logistic(size=3000) > 5
    X = pd.get_dummies(table, columns=list(levels))
    groups = [name.partition("_")[0] for name in X]
    model = estimator(max_features=6, feature_groups=groups, solver=solver, random_state=0)
    chosen = model.fit(X, y).get_feature_names_out()
    assert list(chosen) == ["job_0", "job_1", "job_2", "plan_0", "plan_1"]


@each_estimator
def test_selector_interface(estimator):
    X, y, _ = rare_positives(5000)
    frame = pd.DataFrame(X[:, ::-1], columns=list("jihgfedcba"), index=np.arange(5000) + 7)
    model = estimator(max_features=3, random_state=0).set_output(transform="pandas")
    pd.testing.assert_frame_equal(model.fit_transform(frame, y), frame[["c", "b", "a"]])
    importances = pd.Series(model.feature_importances_, frame.columns)
    assert list(importances.nlargest(3).index) == ["a", "b", "c"]
    assert importances[["a", "b", "c"]].sum() == pytest.approx(1.0)

    model = estimator(max_features=3, random_state=0).fit(sparse.csr_matrix(X), y)
    kept = model.transform(sparse.csr_matrix(X))
    assert_array_equal(kept.toarray(), X[:, :3])
    scores = model.decision_function(model.inverse_transform(kept))
    assert_allclose(scores, model.decision_function(X))
