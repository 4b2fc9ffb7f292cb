"""Binning, growing and scoring, against plain NumPy."""

import numpy as np
import plain_boosting
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from skonline._solver.boosting.binning import N_FINE_BINS, BinnedRows, find_edges
from skonline._solver.boosting.forest import (
    add_steps,
    find_leaves,
    move_features,
    new_forest,
    node_means,
    sum_values,
)
from skonline._solver.boosting.grower import Grower
from skonline._solver.boosting.settings import Capacity
from skonline._solver.tuning.log_loss import fit_intercept

NO_ROWS = np.empty(0, int)


def binned(rows):
    found = BinnedRows(len(rows), np.zeros(rows.shape[1], int))
    for feature, values in enumerate(rows):
        found.add(feature, values)
    return found


_NORMAL = np.random.default_rng(0).normal(size=5000)
COLUMNS = {
    "normal": _NORMAL,
    "missing": np.where(_NORMAL > 1, np.nan, _NORMAL),
    "few": _NORMAL.round(),
    "mostly 0": np.where(_NORMAL > 1.5, _NORMAL, 0.0),
    "far from 0": 1.7e9 + 1e-3 * _NORMAL,
    "huge": 1e99 * _NORMAL,
    "neighbours": np.where(_NORMAL > 0, 1.0, np.nextafter(1.0, 0)),
    "infinite": np.where(np.abs(_NORMAL) > 2, np.inf * _NORMAL, _NORMAL),
    "flag": np.where(_NORMAL > 0, 1.0, np.nan),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_bins_are_ranks_with_missing_values_alone_below_all(name):
    values = COLUMNS[name]
    edges, bins, missing = (
        find_edges(values, NO_ROWS),
        binned(values[None]).bins[0],
        np.isnan(values),
    )
    assert_array_equal(bins, (values[:, None] > edges).sum(axis=1))
    assert np.bincount(bins, minlength=len(edges) + 1).all()
    n_distinct = len(np.unique(values))
    assert (
        len(edges) + 1 == n_distinct
        if n_distinct <= N_FINE_BINS
        else N_FINE_BINS - 50 <= len(edges) < N_FINE_BINS
    )
    if missing.any():
        assert_array_equal(bins == 0, missing)


def test_constant_features_are_left_out():
    assert binned(np.array([[1.0, 1, 1], [np.nan] * 3, [1, 2, 1]])).features == [2]


@pytest.mark.parametrize(("n_tasks", "n_rows"), [(1, 600), (1, 4000), (3, 1500)])
def test_trees_agree_with_a_plain_grower(n_tasks, n_rows):
    random = np.random.default_rng(0)
    rows = (3 * random.normal(size=(5, n_rows))).round() / 3
    signal = np.array([rows[0] * rows[1] - 1, rows[2] - rows[3] ** 2, rows[4]])[:n_tasks]
    rows[0, rows[4] > 1] = np.nan
    positive = random.random(signal.shape) < expit(signal)
    weights, scores = random.uniform(0.5, 3, n_rows), random.normal(-1, 0.3, signal.shape)
    options = Capacity(n_trees=6, depth=4, learning_rate=0.3, l2=0.5, split_l2=2.0)

    grower = Grower(binned(rows), positive, weights, scores, np.random.default_rng(1))
    list(grower.grow(options))
    forest, edges = grower.forest, [find_edges(values, NO_ROWS) for values in rows]
    plain = plain_boosting.boost(
        rows, edges, positive, weights, scores, *options, np.random.default_rng(1)
    )
    total = 0.0
    for tree, (splits, values) in enumerate(plain):
        assert list(zip(forest.features[tree], forest.thresholds[tree], strict=True)) == splits
        assert_allclose(forest.values[:, tree], values, atol=1e-9)
        leaves = plain_boosting.leaves_of(splits, rows)
        assert_allclose(forest.covers[tree], np.bincount(leaves, weights, 16), rtol=1e-6)
        total += values[:, leaves]
    assert_allclose(sum_values(forest, find_leaves(forest, rows)), total, atol=1e-9)


def test_trees_that_join_fine_bins_still_reach_every_edge():
    rows = np.arange(2000.0)[None]
    for edge in find_edges(rows[0], NO_ROWS)[100:104]:
        start = np.zeros((1, 2000))
        grower = Grower(binned(rows), rows > edge, np.ones(2000), start, np.random.default_rng(0))
        list(grower.grow(Capacity(20, 1, 0.1, 1.0, 1.0)))
        assert edge in grower.forest.thresholds
        assert np.abs(grower.forest.thresholds - edge).max() < 40


@pytest.mark.parametrize("depth", [1, 5, 12])
def test_leaves_follow_the_splits_and_nan_goes_left(depth):
    random = np.random.default_rng(0)
    forest, rows = new_forest(1, 7, depth), random.integers(-2, 3, (4, 101)).astype(float)
    rows[rows == 2] = np.nan
    forest.features[:] = random.integers(0, 4, forest.features.shape)
    forest.thresholds[:] = random.choice([-np.inf, -1, 0, 0.5, np.inf], forest.features.shape)
    trees = zip(forest.features, forest.thresholds, strict=True)
    expected = [plain_boosting.leaves_of(zip(*tree, strict=True), rows) for tree in trees]
    assert_array_equal(find_leaves(forest, rows), expected)
    assert_array_equal(find_leaves(forest, rows[:, :1].copy()), np.array(expected)[:, :1])


def test_a_step_is_the_change_in_the_mean_of_the_rows_that_come_that_far():
    forest = new_forest(1, 1, 3)
    forest.thresholds[0, :2] = 0.0  # The last level has no split.
    forest.values[0, 0, :4], forest.covers[0, :4] = [1, 2, 5, 10], [3, 1, 1, 3]
    means, steps = node_means(forest), np.zeros((4, 3))
    add_steps(means[0], np.arange(3).repeat(2).reshape(1, 3, 2), np.uint32([range(4)]), steps)
    assert means[0, 0, 1] == pytest.approx(5)
    assert_allclose(steps, [[-3, -1, 0], [3, -6, 0], [-3, 3, 0], [3, 2, 0]], atol=1e-12)


def test_a_split_on_a_dropped_feature_gives_way_to_the_mean_of_its_sides():
    forest = new_forest(1, 1, 2)
    forest.features[0], forest.thresholds[0] = [0, 1], 0.0
    forest.values[0, 0], forest.covers[0] = [1, 2, 5, 10], [3, 1, 1, 3]
    moved = move_features(forest, np.array([-1, 0]))
    assert_allclose(sum_values(moved, find_leaves(moved, np.array([[-1.0, 1.0]]))), [[1.25, 8.75]])


@pytest.mark.parametrize("n_rare", [3, 40, 700])
@pytest.mark.parametrize("sign", [1, -1])
def test_an_edge_parts_the_classes_however_deep_in_a_tail(sign, n_rare):
    values = sign * np.random.default_rng(0).permutation(50_000).astype(float)
    is_rare = (sign * values >= 50_000 - n_rare) | (np.arange(50_000) % 997 == 1)
    assert sign * (50_000 - n_rare - 0.5) in find_edges(values, np.flatnonzero(is_rare))


def test_the_intercept_makes_the_mean_probability_the_rate():
    random = np.random.default_rng(0)
    scores, weights = random.normal(7, 2, 20_000), random.uniform(1, 5, 20_000)
    positive = random.random(20_000) < expit(scores - 10)
    intercept = fit_intercept(scores, positive, weights)
    assert np.average(expit(scores + intercept) - positive, weights=weights) == pytest.approx(
        0, abs=1e-4
    )
    assert np.isfinite(fit_intercept(scores, positive & False, weights))
