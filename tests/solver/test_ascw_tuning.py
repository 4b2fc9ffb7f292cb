"""ASCW's tuning against scikit-learn's metrics on a plain learner's out-of-sample scores."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from plain_learners import fading, learn_binary, member_costs
from scipy.optimize import brentq
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from solver_cases import assert_same, feed, make_stream, member_weights, public_weights

from skonline import AdaptiveCostClassifier
from skonline._solver.tuning import objectives
from skonline._solver.tuning.histogram import Grid, bins_of
from skonline.metrics import FBeta, RecallAtPrecision

N_ROWS, ROUND, N_COSTS = 320, 32, 3
CENTRES, EDGES, _ = bins_of(Grid(hinge=True))


def new_model(**options):
    return AdaptiveCostClassifier(
        prior="unit",
        members="costs",
        covariance="diagonal",
        n_costs=N_COSTS,
        batch_size=ROUND,
        shuffle=False,
        **options,
    )


@cache
def history(n_classes=2, beta=1.0, half_life=None, solver="row", pos_label=1):
    """Return a stream, each row's vote, and by task: its truth and the members' prior scores."""
    X, y, weights = stream = make_stream(N_ROWS, n_classes=n_classes, seed=1)
    model, t = new_model(half_life=half_life, solver=solver), np.arange(N_ROWS)
    votes = weights * (t + 1) ** 2 * fading(N_ROWS - t // ROUND * ROUND, half_life)
    tasks = []
    for label in [pos_label] if n_classes == 2 else range(n_classes):
        costs = [model.C * weights * np.where(y == label, *c) for c in member_costs(N_COSTS, beta)]
        tasks.append((y == label, [learn_binary(model, X, y == label, c)[1] for c in costs]))
    return stream, votes, tasks


def binned(scores):
    return CENTRES[np.searchsorted(EDGES, scores)]


def best_f_score(truth, scores, votes, beta):
    precision, recall, _ = metrics.precision_recall_curve(truth, scores, sample_weight=votes)
    return np.max((1 + beta**2) * precision * recall / (beta**2 * precision + recall + 1e-300))


def best_balanced_accuracy(truth, scores, votes):
    false, true, _ = metrics.roc_curve(truth, scores, sample_weight=votes)
    return np.max(1 + true - false) / 2


def best_value(objective, truth, scores, votes):
    if objective == "roc_auc":
        return metrics.roc_auc_score(truth, scores, sample_weight=votes)
    if objective == "average_precision":
        return metrics.average_precision_score(truth, scores, sample_weight=votes)
    if objective == "balanced_accuracy":
        return best_balanced_accuracy(truth, scores, votes)
    return best_f_score(truth, scores, votes, getattr(objective, "beta", 1.0))


@pytest.mark.parametrize(
    "objective", ["f1", FBeta(2), "balanced_accuracy", "roc_auc", "average_precision"], ids=str
)
@pytest.mark.parametrize(
    ("n_classes", "options"),
    [(2, {}), (2, {"half_life": 100}), (2, {"solver": "batch"}), (2, {"pos_label": 0}), (3, {})],
)
def test_best_member_and_threshold(objective, n_classes, options):
    beta = getattr(objective, "beta", 1.0)
    stream, votes, tasks = history(n_classes, beta, **options)
    model = feed(new_model(objective=objective, **options), *stream)

    def macro_values(prepare):
        values = [
            [best_value(objective, truth, prepare(scores), votes) for scores in by_member]
            for truth, by_member in tasks
        ]
        return np.mean(values, axis=0)

    expected = macro_values(binned)
    assert_same(model.member_scores_, expected)
    assert_allclose(model.member_scores_, macro_values(np.asarray), atol=0.015)
    assert expected[model.best_index_] == pytest.approx(expected.max())

    cuts = np.atleast_1d(model.threshold_offset_)
    for (truth, by_member), cut in zip(tasks, cuts, strict=True):
        scores = by_member[model.best_index_]
        if objective == "balanced_accuracy":
            reached = metrics.balanced_accuracy_score(truth, scores > cut, sample_weight=votes)
            best = best_balanced_accuracy(truth, binned(scores), votes)
        else:
            reached = metrics.fbeta_score(truth, scores > cut, beta=beta, sample_weight=votes)
            best = best_f_score(truth, binned(scores), votes, beta)
        # The threshold is the mean of those that are about as good as the best.
        assert best - 0.1 < reached <= best + 0.01

    weights = member_weights(model)[model.best_index_]
    weights[:, 0] -= cuts
    found = public_weights(model)
    if n_classes > 2:  # Each class's score is then scaled by a positive factor.
        found *= np.abs(weights[:, :1] / found[:, :1])
    assert_same(found, weights * (1 if options.get("pos_label", 1) else -1))


@pytest.mark.parametrize("threshold", [0.0, -0.37, 0.6])
def test_members_are_ranked_at_a_fixed_threshold(threshold):
    stream, votes, [(truth, by_member)] = history()
    model = feed(new_model(threshold=threshold), *stream)
    expected = [metrics.f1_score(truth, s > threshold, sample_weight=votes) for s in by_member]
    assert_same(model.member_scores_, expected)
    assert (model.best_index_, model.threshold_offset_) == (np.argmax(expected), threshold)


def test_the_papers_rule_leaves_each_class_unscaled():
    stream, _, _ = history(n_classes=3)
    model = feed(new_model(threshold=0.0), *stream)
    assert_same(public_weights(model), member_weights(model)[model.best_index_])


def test_later_passes_are_not_heard():
    (X, y, weights), _, _ = history()
    once, thrice = (new_model(max_iter=n).fit(X, y, weights) for n in (1, 3))
    assert_same(thrice.member_scores_, once.member_scores_)
    assert not np.allclose(thrice.coef_, once.coef_)


def test_later_passes_do_not_forget_the_verdict():
    X, y, weights = make_stream(n_rows=20_000)
    once, thrice = (new_model(half_life=30, max_iter=n).fit(X, y, weights) for n in (1, 3))
    assert_same(thrice.member_scores_, once.member_scores_)
    assert thrice.threshold_offset_ == once.threshold_offset_


def wilson_bound(share, n):
    """Return the precision from which `share` of n rows is 1.645 standard errors up."""
    if share == 0:
        return 0.0
    return brentq(lambda p: share - p - 1.645 * np.sqrt(p * (1 - p) / n), 0, share * (1 - 1e-12))


def test_assured_precision_is_wilsons_bound():
    true, false = np.array([[0.0, 3, 40, 7, 900], [5, 1, 10, 0, 300]])
    found = objectives.assured_precision(objectives.Counts(true, false, 900, 300), np.array(0.5))
    assert_same(found, list(map(wilson_bound, true / (true + false), 2 * (true + false))))


@pytest.mark.parametrize("half_life", [None, 200])
def test_most_recall_at_an_assured_precision(half_life):
    stream, votes, [(truth, by_member)] = history(half_life=half_life)
    model = feed(new_model(objective=RecallAtPrecision(0.6), half_life=half_life), *stream)
    of_negatives, of_positives = (np.sum(v**2) / v.sum() for v in (votes[~truth], votes[truth]))
    typical_vote = 0.6 * of_negatives + 0.4 * of_positives

    def recall_if_assured(flagged):
        hits, total = votes[flagged & truth].sum(), votes[flagged].sum()
        return hits / votes[truth].sum() * (wilson_bound(hits / total, total / typical_vote) >= 0.6)

    expected = [max(recall_if_assured(s >= cut) for cut in s) for s in map(binned, by_member)]
    assert_same(model.member_scores_, expected)
    flagged = by_member[model.best_index_] > model.threshold_offset_
    assert 0 < recall_if_assured(flagged) == pytest.approx(max(expected))


@pytest.mark.parametrize("pos_label", [0, 1])
def test_calibration_is_platts(pos_label):
    (X, y, weights), votes, [(truth, by_member)] = history(pos_label=pos_label)
    model = feed(new_model(calibrate=True, pos_label=pos_label), X, y, weights)
    counts = votes * votes[truth].sum() / np.sum(votes[truth] ** 2)
    n_positive, n_negative = counts[truth].sum(), counts[~truth].sum()
    targets = np.where(truth, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
    # Heavy rows make the penalty negligible, whatever this scikit-learn calls it.
    platt = LogisticRegression(tol=1e-10).fit(
        np.tile(binned(by_member[model.best_index_]), 2)[:, None],
        np.repeat([1, 0], N_ROWS),
        1e12 * np.r_[counts * targets, counts * (1 - targets)],
    )
    mean = member_weights(model)[model.best_index_, 0]
    expected = platt.predict_proba((X @ mean[1:] + mean[0])[:, None])[:, 1]
    assert_allclose(model.predict_proba(X)[:, pos_label], expected, atol=1e-4)
