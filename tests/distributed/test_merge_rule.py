"""The merge of shards, without a cluster, against plain NumPy and exact arithmetic."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.metrics import roc_auc_score

from skonline import AdaptiveCostClassifier, COPAClassifier, SparseCWClassifier
from skonline._input.features import check_features
from skonline._solver.driver import Chunk, feed
from skonline._solver.linear.merge.change import absorb, add_changes, reselect
from skonline._solver.linear.merge.shard import LinearShard, start_of


def learner_of(model):
    """Return a model's learner, ready to learn."""
    return model._configured_learner()


def learnt_shards(model, parts):
    start = start_of(learner_of(model), len(parts))
    shards = [LinearShard(start, X, np.arange(len(y))) for X, y in parts]
    for shard, (X, y) in zip(shards, parts, strict=True):
        chunk = Chunk(check_features(X), np.arange(len(y)), y, np.empty(0))
        feed(shard.learner, chunk)
    return shards


def merge_into(model, parts):
    shards = learnt_shards(model, parts)
    absorb(learner_of(model), add_changes([shard.change() for shard in shards]))
    return shards


def cut(X, y, n_parts):
    return [(X[k::n_parts], y[k::n_parts]) for k in range(n_parts)]


def weights(model):
    return np.c_[model.intercept_, model.coef_]


def plain_learn(mean, precision, X, y, C, diagonal):
    for x, sign in zip(np.c_[np.ones(len(X)), X], 2 * y - 1, strict=True):
        if (loss := 1 - sign * mean @ x) > 0:
            direction = np.linalg.solve(precision, x)
            mean = mean + loss / (x @ direction + 1 / C) * sign * direction
            precision = precision + C * (np.diag(x * x) if diagonal else np.outer(x, x))
    return mean, precision


def plain_round(mean, precision, parts, C, diagonal):
    merged, pull = precision, 0
    for X, y in parts:
        start = precision
        if diagonal:
            counts = np.r_[len(X), (X != 0).sum(axis=0)]
            common = np.maximum(counts / len(X), counts / (counts + 50))
            start = precision / (1 + (len(parts) - 1) * common)
        own_mean, own_precision = plain_learn(mean, start, X, y, C, diagonal)
        merged = merged + own_precision - start
        pull = pull + own_precision @ (own_mean - mean)
    return mean + np.linalg.solve(merged, pull), merged


@pytest.mark.parametrize("covariance", ["full", "diagonal"])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
def test_rounds_agree_with_plain_numpy(table, covariance, storage):
    X, y = table
    X = X * (np.random.default_rng(1).random(X.shape) < [1, 1, 0.5, 0.1, 1, 0.02, 0.6, 0.004])
    diagonal = covariance == "diagonal"
    model = SparseCWClassifier(prior="unit", C=2.0, covariance=covariance)
    model.partial_fit(X[:20], y[:20], classes=[0, 1])
    belief = plain_learn(np.zeros(9), np.eye(9), X[:20], y[:20], 2.0, diagonal)
    for rows, n_shards in (slice(20, 500), 4), (slice(500, 600), 1), (slice(600, 1000), 3):
        parts = cut(X[rows], y[rows], n_shards)
        merge_into(model, [(storage(X_part), y_part) for X_part, y_part in parts])
        belief = plain_round(*belief, parts, 2.0, diagonal)
    # Going on shows that the covariance is right too.
    model._learner.end_of_round()
    model.partial_fit(X[1000:1100], y[1000:1100])
    mean, _ = plain_learn(*belief, X[1000:1100], y[1000:1100], 2.0, diagonal)
    assert_allclose(weights(model)[0], mean, atol=1e-9)
    assert model.n_samples_seen_ == 1100


N_BLOCK = 5  # places: the intercept, three columns that vary, and one that does not yet


def block_and_tail(n_rows, rng):
    """Four dense columns in odd units, then twelve rare ones."""
    dense = rng.normal(size=(n_rows, 4))
    rare = rng.uniform(1, 3, (n_rows, 12)) * (rng.random((n_rows, 12)) < 0.02)
    y = dense @ [1, -1, 0, 1] + rare[:, -1] + rng.normal(0, 0.5, n_rows) > 1.5
    return np.c_[dense * [1e-3, 1, 1e4, 5] + [0, 1e3, 0, 7], rare], y.astype(int)


def belief_of(learner, member):
    """Return μ and Σ⁻¹ of a member's weights, and the gains that they are in, by feature."""
    state, n_features = learner.state, learner.settings.n_features
    slots = np.r_[0, state.slots_for(np.arange(n_features))]
    gains = np.r_[1, learner.units.gains[slots[1:]]]
    unit = np.eye(N_BLOCK)
    unit.T[np.tril_indices(N_BLOCK, -1)] = state["factor"][0, :, member]
    covariance = np.diag(state["variance"][slots, 0, member])
    covariance[:N_BLOCK, :N_BLOCK] = unit * state["scale"][0, :, member] @ unit.T
    return state["mean"][slots, 0, member], np.linalg.inv(covariance), gains


def test_block_and_new_gains_agree_with_plain_numpy():
    rng = np.random.default_rng(0)
    X, y = block_and_tail(1500, rng)
    X[:300, 3], X[:300, -3:] = 7, 0  # Shards must give these their gains,
    X[300::3, 3], X[301::3, -1] = 7, 0  # and not all shards can.
    model = AdaptiveCostClassifier().partial_fit(X[:300], y[:300], classes=[0, 1])
    before, parts = learner_of(copy_of(model)), cut(X[300:], y[300:], 3)
    shards = merge_into(model, parts)
    for member in range(8):
        mean, precision, old_gains = belief_of(before, member)
        ends = [belief_of(shard.learner, member) for shard in shards]
        least = np.min([np.where(own > 0, own, np.inf) for _, _, own in ends], axis=0)
        assert (old_gains[[4, -1]] == 0).all()
        assert len({own[4] for _, _, own in ends}) == 3
        merged, pull = precision, 0
        for (end, own_precision, gains), (rows, _) in zip(ends, parts, strict=True):
            counts = np.r_[len(rows), (rows != 0).sum(axis=0)]
            ways = np.where(np.arange(17) < N_BLOCK, 1, 1 + 2 * counts / (counts + 50))
            ratios = np.divide(least, gains, out=np.ones(17), where=gains > 0)
            merged = merged + (own_precision - precision / ways) * np.outer(ratios, ratios)
            pull = pull + ratios * (own_precision @ (end - mean))
        found_mean, found_precision, found_gains = belief_of(learner_of(model), member)
        assert_array_equal(found_gains, least)
        assert_allclose(found_precision, merged, rtol=1e-6, atol=1e-7)
        assert_allclose(found_mean, mean + np.linalg.solve(merged, pull), atol=1e-7)


def test_evidence_is_summed_in_the_gains_of_the_model():
    X, y = block_and_tail(1500, np.random.default_rng(0))
    model = SparseCWClassifier(max_features=3).partial_fit(X[:300], y[:300], classes=[0, 1])

    def raw_evidence(learner):
        slots = learner.state.slots_for(np.arange(4, 16))
        return learner.budget.evidence[slots] / learner.units.gains[slots, None] ** [1, 2, 1]

    before = raw_evidence(learner_of(model))
    added = [raw_evidence(shard.learner) for shard in merge_into(model, cut(X[300:], y[300:], 3))]
    assert_allclose(raw_evidence(learner_of(model)), before + sum(added), atol=1e-9)


def test_one_shard_of_word_counts_goes_on_as_sequential_learning_does():
    rng = np.random.default_rng(0)
    words = (3000 ** rng.random((900, 30))).astype(int)
    X = sparse.csr_matrix((np.ones(words.size), words.ravel(), np.arange(901) * 30), (900, 3000))
    X.sum_duplicates()
    y = (np.cos(words).sum(axis=1) > 2).astype(int)
    model = AdaptiveCostClassifier().partial_fit(X[:300], y[:300], classes=[0, 1])
    expected = copy_of(model).partial_fit(X[300:], y[300:])
    merge_into(model, [(X[300:600], y[300:600])])
    model.partial_fit(X[600:], y[600:])
    found, wanted = learner_of(model), learner_of(expected)
    wanted.unfold()
    columns = wanted.state["gains"][wanted.state.slots.slot_of] > 0  # those learnt from
    for name in "gains", "mean", "variance":
        values = (each.state[name][each.state.slots.slot_of[columns]] for each in (found, wanted))
        assert_allclose(*values, rtol=1e-3, atol=1e-4, err_msg=name)


def exact_belief(learner):
    """Return one learner's μ and Σ⁻¹ as fractions."""
    exact = np.vectorize(Fraction, otypes=[object])
    scale = exact(learner.state["scale"][0])
    unit = np.eye(len(scale))
    unit.T[np.tril_indices(len(scale), -1)] = learner.state["factor"][0]
    inverse = exact_solve(exact(unit), exact(np.eye(len(scale))))
    return exact(learner.state["mean"][:, 0]), inverse.T / scale @ inverse


def exact_solve(matrix, right):
    both = np.c_[matrix, right]
    for k in range(len(both)):
        both[k] /= both[k, k]
        others = np.arange(len(both)) != k
        both[others] -= np.outer(both[others, k], both[k])
    return both[:, len(both) :]


def test_full_covariance_on_timestamps_agrees_with_exact_arithmetic(table):
    X, y = table
    seconds = 1.7e9 + np.arange(len(y))
    X = np.c_[X[:, 1], seconds, X[:, 4], seconds, np.full(len(y), 7.0), X[:, 6]]
    model = SparseCWClassifier(prior="unit").partial_fit(X[:3], y[:3], classes=[0, 1])
    for rows in slice(3, 800), slice(800, None):
        mean, precision = exact_belief(model._learner)
        shards = merge_into(model, cut(X[rows], y[rows], 4))
        ends = [exact_belief(shard.learner) for shard in shards]
        merged = sum(own for _, own in ends) - 3 * precision
        mean = mean + exact_solve(merged, sum(own @ (end - mean) for end, own in ends))[:, 0]

        found_mean, found_precision = exact_belief(model._learner)
        # Errors are judged in the belief's own metric, in which 1 is a standard deviation.
        assert (found_mean - mean) @ merged @ (found_mean - mean) < 1e-6
        # The sum of the eigenvalues' squared distances from 1, which floats could not resolve.
        gap = exact_solve(merged, found_precision) - np.eye(len(mean), dtype=int)
        assert np.trace(gap @ gap) < 0.01**2


def test_diagonal_merge_is_stable_on_correlated_columns():
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(8000, 3))
    X = (causes.repeat(40, axis=1) + 1 + rng.normal(0, 0.3, (8000, 120))) / 10
    y = (causes @ [1, -1, 0.5] + rng.normal(0, 0.5, 8000) > 1.5).astype(int)
    model = SparseCWClassifier(prior="unit", covariance="diagonal").partial_fit(
        X[:1], y[:1], classes=[0, 1]
    )
    for X_round, y_round in cut(X, y, 8):
        merge_into(model, cut(X_round, y_round, 16))
        assert roc_auc_score(y, model.decision_function(X)) > 0.9
    assert model.score(X, y) > 0.9


ESTIMATORS = [
    AdaptiveCostClassifier(prior="unit", members="costs", n_costs=3),
    AdaptiveCostClassifier(prior="unit", members="costs", n_costs=11, covariance="diagonal"),
    AdaptiveCostClassifier(prior="unit", members="costs", max_features=3, fit_intercept=False),
    AdaptiveCostClassifier(prior="unit", members="costs", max_features=3, covariance="diagonal"),
    SparseCWClassifier(
        prior="unit", max_features=4, feature_groups=[0, 1, 2, 0, 1, 2], class_weight="balanced"
    ),
    COPAClassifier(prior="unit"),
    COPAClassifier(prior="unit", margin="absolute"),
    COPAClassifier(prior="unit", covariance="diagonal", fit_intercept=False),
    COPAClassifier(prior="unit", covariance="diagonal", margin="relative"),
    AdaptiveCostClassifier(),
    AdaptiveCostClassifier(max_features=3),
    COPAClassifier(),
]


@pytest.fixture
def blobs():
    return make_blobs([900, 200, 100], n_features=6, cluster_std=6, random_state=0)


def copy_of(model):
    return pickle.loads(pickle.dumps(model))


def assert_same_state(first, second, but=()):
    ours, theirs = learner_of(first).state, learner_of(second).state
    for name in ours.keys() - set(but):
        assert_allclose(ours[name], theirs[name], rtol=1e-7, atol=1e-9, err_msg=name)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_one_shard_is_sequential_learning(blobs, estimator):
    X, y = blobs
    # Neither a swap nor a tuning is due in the rows from 260 to 300.
    model = copy_of(estimator).partial_fit(X[:260], y[:260], classes=[0, 1, 2])
    learner_of(model).clock.round_end = 1000
    expected = copy_of(model).partial_fit(X[260:300], y[260:300])
    merge_into(model, [(X[260:300], y[260:300])])
    assert_same_state(model, expected, but=["touched", "n_touched", "is_touched"])


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_changes_add_up_in_any_grouping(blobs, estimator):
    X, y = blobs
    flat = copy_of(estimator).partial_fit(X[:300], y[:300], classes=[0, 1, 2])
    nested = copy_of(flat)
    changes = [shard.change() for shard in learnt_shards(flat, cut(X[300:], y[300:], 5))]
    absorb(learner_of(flat), add_changes(changes))
    absorb(learner_of(nested), add_changes([add_changes(changes[:3]), add_changes(changes[3:])]))
    assert_same_state(flat, nested)
    assert_array_equal(learner_of(flat).class_counts.totals, [900, 200, 100, 1200])


@pytest.mark.parametrize(
    "options", [{}, {"max_features": 3}, {"max_features": 3, "covariance": "full"}]
)
def test_slots_given_in_different_orders_merge_alike(table, options):
    X, y = table
    X = sparse.csr_matrix(X * (np.abs(X) > 1))
    wide = sparse.csr_matrix((X.data, X.indices * 40_000, X.indptr), (len(y), 320_000))
    scores = []
    for rows in X, wide:
        model = AdaptiveCostClassifier(
            prior="unit", members="costs", **{"covariance": "diagonal"} | options
        )
        model.partial_fit(rows[:30], y[:30], classes=[0, 1])
        merge_into(model, cut(rows[30:], y[30:], 3))
        if options:
            reselect(model._learner)
        scores.append(model.decision_function(rows))
    assert_allclose(*scores, atol=1e-9)


def test_score_stores_keep_each_class_latest_rows(blobs):
    X, y = blobs
    model = COPAClassifier(prior="unit").partial_fit(X[:200], y[:200], classes=[0, 1, 2])
    parts = cut(X[200:], y[200:], 4)
    merge_into(model, parts)
    times = model._learner.state["stored_times"]
    for label in range(3):
        seen = [1 + np.flatnonzero(y[:200] == label)]
        seen += [201 + np.flatnonzero(labels == label) for _, labels in parts]
        expected = np.sort(np.concatenate(seen))[-times.shape[1] :]
        assert_array_equal(times[label][times[label] > 0], expected)


# The wider model gives a feature its slot when it is first seen; the other has them all.
@pytest.mark.parametrize("width", [2**16, 2**22])
@pytest.mark.parametrize("budget", [None, 20])
def test_only_touched_features_travel(budget, width):
    rng = np.random.default_rng(0)
    columns = np.sort(rng.choice(width, 5000, replace=False)).reshape(500, 10)
    X = sparse.csr_matrix((np.ones(5000), columns.ravel(), range(0, 5001, 10)), (500, width))
    y = rng.integers(2, size=500)
    model = SparseCWClassifier(prior="unit", max_features=budget).fit(X[:490], y[:490])
    (shard,) = learnt_shards(model, [(X[490:], y[490:])])
    assert len(shard.start.table.features) == 1 + (budget or 4900)
    change = shard.change()
    sums = change.evidence if budget else change.diagonal
    assert_array_equal(sums.features, np.r_[0, columns[490:].ravel() + 1])
    assert len(pickle.dumps(change)) < 4000
