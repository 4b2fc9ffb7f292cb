"""`half_life` on streams that change, and on ones that do not."""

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
