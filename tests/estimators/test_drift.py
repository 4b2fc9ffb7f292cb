"""Streams that change, with a `half_life` and without one."""

import pickle

import numpy as np
import pytest
from estimator_cases import blobs, rare_positives
from sklearn.base import clone
from sklearn.metrics import average_precision_score, balanced_accuracy_score, f1_score

from skonline import AdaptiveCostClassifier, COPAClassifier, SparseCWClassifier

X, y, _ = rare_positives(30_000)
X_new, y_new, chances = rare_positives(10_000, seed=1)
BEFORE, AFTER = slice(24_000), slice(24_000, None)
each_covariance = pytest.mark.parametrize("covariance", ["diagonal", "full"])
each_solver = pytest.mark.parametrize("solver", ["row", "batch"])


@each_covariance
@pytest.mark.parametrize(
    "estimator",
    [
        SparseCWClassifier(),
        SparseCWClassifier(solver="batch"),
        AdaptiveCostClassifier(),
        COPAClassifier(),
    ],
    ids=repr,
)
def test_recovery_from_mirrored_columns(estimator, covariance):
    def precisions(half_life):
        model = clone(estimator).set_params(covariance=covariance, half_life=half_life)
        for rows, sign in [(BEFORE, 1), (AFTER, -1)]:
            model.partial_fit(sign * X[rows], y[rows], classes=[0, 1])
            yield average_precision_score(y_new, model.decision_function(sign * X_new))

    best = average_precision_score(y_new, chances)
    (steady, recovered), (_, stale) = precisions(1000), precisions(None)
    assert min(steady, recovered) > best - 0.03
    assert stale < recovered


@each_covariance
@each_solver
@pytest.mark.parametrize("estimator", [SparseCWClassifier, AdaptiveCostClassifier])
def test_selection_follows_a_change(estimator, solver, covariance):
    model = estimator(max_features=3, half_life=1000, solver=solver, covariance=covariance)
    model.partial_fit(X[BEFORE], y[BEFORE], classes=[0, 1])
    assert list(model.get_support(indices=True)) == [0, 1, 2]
    model.partial_fit(X[AFTER, ::-1], y[AFTER])
    assert list(model.get_support(indices=True)) == [7, 8, 9]


def test_cut_and_probabilities_follow_the_base_rate():
    model = AdaptiveCostClassifier(half_life=2000, calibrate=True)
    model.partial_fit(*rare_positives(60_000, offset=-1.0)[:2], classes=[0, 1])
    model.partial_fit(X[:20_000], y[:20_000])
    assert f1_score(y_new, model.predict(X_new)) > f1_score(y_new, chances > 0.33) - 0.03
    assert np.abs(model.predict_proba(X_new)[:, 1] - chances).mean() < 0.02


@each_covariance
def test_copa_follows_classes_that_trade_places(covariance):
    (X, y), (X_new, y_new) = (blobs([8000, 1500, 500], seed=seed) for seed in (0, 1))
    model = COPAClassifier(half_life=1000, covariance=covariance).partial_fit(X, y, [0, 1, 2])
    before = balanced_accuracy_score(y_new, model.predict(X_new))
    model.partial_fit(X, (y + 1) % 3)
    assert balanced_accuracy_score((y_new + 1) % 3, model.predict(X_new)) > before - 0.02 > 0.85


def shifted_stream(n_rows, n_classes, shift, seed):
    """Return rows in which each rare class stands out in one column, which `shift` chooses."""
    random = np.random.default_rng(seed)
    y = random.choice(n_classes, n_rows, p=[1 - 0.04 * (n_classes - 1)] + [0.04] * (n_classes - 1))
    X = random.normal(size=(n_rows, 10))
    X[y > 0, (y[y > 0] + shift) % 10] += 3
    return X, y


@pytest.mark.parametrize(("n_classes", "max_features"), [(2, None), (2, 3), (4, None)])
def test_the_default_relearns_after_a_late_change(n_classes, max_features):
    old, fresh = (AdaptiveCostClassifier(max_features=max_features) for _ in range(2))
    classes = np.arange(n_classes)
    old.partial_fit(*shifted_stream(300_000, n_classes, 0, seed=0), classes)
    assert old._model().last_change == 0
    later = shifted_stream(30_000, n_classes, 5, seed=1)
    X_test, y_test = shifted_stream(20_000, n_classes, 5, seed=2)
    found, best = (
        f1_score(y_test, model.partial_fit(*later, classes).predict(X_test), average="macro")
        for model in (old, fresh)
    )
    assert found > best - 0.02
    assert abs(old._model().last_change - 300_000) < 10_000


def test_a_change_is_seen_alike_in_any_chunks_and_after_pickling():
    parts = shifted_stream(40_000, 2, 0, seed=0), shifted_stream(12_000, 2, 5, seed=1)
    X, y = map(np.concatenate, zip(*parts, strict=True))
    whole, chunked = AdaptiveCostClassifier().partial_fit(X, y, [0, 1]), AdaptiveCostClassifier()
    for rows in np.array_split(np.arange(len(y)), 37):
        chunked = pickle.loads(pickle.dumps(chunked.partial_fit(X[rows], y[rows], [0, 1])))
    assert chunked._model().last_change == whole._model().last_change > 0
    np.testing.assert_allclose(chunked.coef_, whole.coef_, atol=1e-9)
