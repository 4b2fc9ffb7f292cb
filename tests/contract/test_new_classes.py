"""Classes that are added in mid-stream."""

import pickle

import numpy as np
import pytest
from contract_cases import (
    BOOST,
    CASES,
    COPA,
    DEFAULTS,
    ENSEMBLE,
    SPARSE_CW,
    assert_same_model,
    over,
    refused,
    unchanged,
)
from sklearn.metrics import balanced_accuracy_score

from skonline.metrics import RecallAtAlertRate, RecallAtPrecision

# A floor or a rate is for two classes, and these weights name classes by number.
GROWING = [
    case
    for case in CASES
    if not isinstance(case.get("objective"), RecallAtPrecision | RecallAtAlertRate)
    and not isinstance(case.get("class_weight"), dict)
]
LABELS = np.array(["fault", "normal", "wear", "arcing"])


def stream(n_rows, n_classes, seed):
    random = np.random.default_rng(seed)
    y = random.choice(n_classes, n_rows)
    X = random.normal(size=(n_rows, 12))
    X[np.arange(n_rows), y] += 4
    return X, LABELS[y]


def new(case):
    return case.new(pos_label="fault") if case in (ENSEMBLE, BOOST) else case.new()


@pytest.mark.parametrize("n_before", [150, 700])
@over(GROWING)
def test_nothing_is_lost_and_the_new_class_is_learnt(case, n_before):
    first, (X, y) = stream(n_before, case.n_classes, 0), stream(2000, 4, 1)
    X_test, y_test = stream(1000, 4, 2)
    known = np.isin(y_test, first[1])
    model = new(case).partial_fit(*first, classes=np.unique(first[1]))
    before = model.score(X_test[known], y_test[known])

    model.partial_fit(X[:0], y[:0], classes=LABELS)
    assert model.classes_.tolist() == sorted(LABELS)
    assert model.n_samples_seen_ == n_before
    assert model.score(X_test[known], y_test[known]) > before - 0.05

    copy = pickle.loads(pickle.dumps(model))
    assert_same_model(
        model.partial_fit(X, y), copy.partial_fit(X[:9], y[:9]).partial_fit(X[9:], y[9:])
    )
    declared = case.new().partial_fit(*first, classes=LABELS).partial_fit(X, y)
    found, expected = (
        balanced_accuracy_score(y_test, m.predict(X_test)) for m in (model, declared)
    )
    assert found > expected - 0.04


@over([SPARSE_CW, COPA])
def test_old_classes_keep_their_scores(case):
    X, y = stream(700, 3, 0)
    model = case.new().partial_fit(X, y, classes=LABELS[:3])
    before = model.decision_function(X)
    more = [*LABELS, *"abcdefghijk"]  # past a pack of eight
    after = model.partial_fit(X[:0], y[:0], classes=more).decision_function(X)
    np.testing.assert_allclose(after[:, np.isin(model.classes_, y)], before, atol=1e-9)


@over(DEFAULTS)
def test_a_refused_call_adds_no_class(case):
    X, y = case.data()
    model = case.streamed(X, y)
    with refused(model, "give partial_fit `classes` that hold the known ones"):
        model.partial_fit(X[:1], [7])
    with refused(model, "to drop one, refit"):
        model.partial_fit(X[:1], [7], classes=[0, 7, 8, 9])
    with refused(model, "features"):
        model.partial_fit(X[:1, 1:], [7], classes=[*case.classes, 7])
    with unchanged(model):
        model.partial_fit(X[:0], y[:0], classes=case.classes[::-1])


@over([ENSEMBLE, BOOST])
def test_an_objective_of_two_classes_refuses_a_third(case):
    X, y = case.data()
    model = case.new(objective=RecallAtPrecision(0.5)).fit(X, y)
    with refused(model, "needs two classes, not 3"):
        model.partial_fit(X, y, classes=[0, 1, 2])
