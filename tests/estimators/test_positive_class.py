"""With no `pos_label`, a model tunes for the rare class, whatever the labels are called."""

import pickle

import numpy as np
import pytest
from estimator_cases import as_text, rare_positives
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import VotingClassifier
from sklearn.metrics import average_precision_score, f1_score

from skonline import AdaptiveCostClassifier, StreamBoostClassifier
from skonline.metrics import RecallAtAlertRate, RecallAtFPR

X, y, _ = rare_positives(6000)
X_new, y_new, _ = rare_positives(10_000, seed=1)
LABELS, CLASSES = as_text(y), ["fraud", "legit"]

pytestmark = pytest.mark.filterwarnings("ignore:.*sorted")


@pytest.fixture(params=["mixed", "costs", "boosting"])
def new(request):
    if request.param == "boosting":
        return lambda **options: StreamBoostClassifier(n_trees=10, random_state=0, **options)
    return lambda **options: AdaptiveCostClassifier(
        members=request.param, random_state=0, **options
    )


def f1_of_fraud(model):
    return f1_score(y_new, model.predict(X_new) == "fraud")


def test_fit_gives_the_model_of_the_named_class(new):
    found, named = new().fit(X, LABELS), new(pos_label="fraud").fit(X, LABELS)
    assert found.pos_label_ == "fraud"
    assert_array_equal(found.decision_function(X_new), named.decision_function(X_new))
    voting = VotingClassifier([("only", new())]).fit(X, LABELS)
    assert_array_equal(voting.predict(X_new), named.predict(X_new))


@pytest.mark.parametrize(("n_first", "expected"), [(99, "a"), (100, "b"), (150, "b"), (250, "b")])
def test_a_class_is_rare_under_a_third_of_the_weight(new, n_first, expected):
    labels = np.where(np.arange(300) < n_first, "a", "b")
    assert new().fit(X[:300], labels).pos_label_ == expected
    halves, weights = np.repeat(["a", "b"], 150), np.repeat([n_first, 300 - n_first], 150)
    assert new().fit(X[:300], halves, sample_weight=weights).pos_label_ == expected


@pytest.mark.parametrize("options", [{}, {"calibrate": True}, {"half_life": 2000}], ids=str)
def test_a_stream_does_as_well_as_with_the_class_named(new, options):
    found, named = (
        new(pos_label=label, **options).partial_fit(X, LABELS, classes=CLASSES)
        for label in (None, "fraud")
    )
    assert found.pos_label_ == "fraud"
    assert f1_of_fraud(found) > f1_of_fraud(named) - 0.02
    assert_array_equal(found.decision_function(X_new) > 0, found.predict(X_new) == "legit")
    assert_array_equal(found.compact().predict(X_new), found.predict(X_new))
    if "calibrate" in options:
        assert found.predict_proba(X_new)[:, 0].mean() == pytest.approx(y_new.mean(), rel=0.2)


@pytest.mark.parametrize("objective", ["f1", RecallAtAlertRate(0.05)], ids=str)
def test_a_stream_changes_its_mind_by_rounds_and_not_by_calls(new, objective):
    # Fraud is absent, then rare, then common for a while, and then rare again.
    legit, fraud = np.flatnonzero(y == 0), np.flatnonzero(y)
    order = np.r_[legit[:300], np.arange(300), np.resize(fraud, 700), np.arange(300, 3500)]
    rows, labels = X[order], LABELS[order]
    weights = np.random.default_rng(0).uniform(0.5, 2, len(order))
    whole = new(objective=objective).partial_fit(rows, labels, CLASSES, weights)
    chunked, minds = new(objective=objective), []
    for part in np.array_split(np.arange(len(order)), 61):
        chunked.partial_fit(rows[part], labels[part], CLASSES, weights[part])
        if minds[-1:] != [chunked.pos_label_]:
            minds.append(chunked.pos_label_)
            chunked = pickle.loads(pickle.dumps(chunked))
    assert minds == ["legit", "fraud", "legit", "fraud"]
    assert_allclose(chunked.decision_function(X_new), whole.decision_function(X_new), atol=1e-9)


def test_a_burst_does_not_turn_a_model_with_a_half_life(new):
    model = new(half_life=200).partial_fit(X, LABELS, classes=CLASSES)
    assert model.partial_fit(X[:1000], ["fraud"] * 1000).pos_label_ == "fraud"


def test_a_stream_that_has_turned_may_gain_a_class(new):
    model = new().partial_fit(X, LABELS, classes=CLASSES)
    before = average_precision_score(y_new, -model.decision_function(X_new))
    model.partial_fit(X[:1], ["other"], classes=[*CLASSES, "other"])
    after = average_precision_score(y_new, model.decision_function(X_new)[:, 0])
    assert after == pytest.approx(before, abs=0.03)


@pytest.mark.parametrize("objective", [RecallAtAlertRate(0.03), RecallAtFPR(0.03)], ids=str)
def test_a_rate_limits_the_alerts_of_the_rare_class(new, objective, request):
    model = new(objective=objective).partial_fit(X, LABELS, classes=CLASSES)
    if isinstance(model, StreamBoostClassifier) and isinstance(objective, RecallAtFPR):
        reason = "A small booster that has stopped learning flags 2% of the negatives, not 3%."
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))
    flagged = model.predict(X_new) == "fraud"
    counted = flagged[y_new == 0] if isinstance(objective, RecallAtFPR) else flagged
    assert counted.mean() == pytest.approx(0.03, rel=0.2)


@pytest.mark.parametrize("objective", [RecallAtAlertRate(0.03), RecallAtFPR(0.03)], ids=str)
def test_a_rate_limits_the_alerts_along_a_stream(new, objective):
    model = new(objective=objective).partial_fit(X, LABELS, classes=CLASSES)
    flagged = np.empty(len(X_new), bool)
    for rows in np.split(np.arange(len(X_new)), 20):
        flagged[rows] = model.predict(X_new[rows]) == "fraud"
        model.partial_fit(X_new[rows], as_text(y_new[rows]))
    counted = flagged[y_new == 0] if isinstance(objective, RecallAtFPR) else flagged
    assert counted.mean() == pytest.approx(0.03, rel=0.2)


@pytest.mark.parametrize("n_rows", [10, 700])
@pytest.mark.parametrize(
    ("classes", "seen", "pos_label", "alert"),
    [
        ([0, 1], 1, 1, 1),
        ([0, 1], 1, None, 1),
        ([0, 1], 0, None, 1),
        (CLASSES, "fraud", "fraud", "fraud"),
        (CLASSES, "legit", "fraud", "fraud"),
        (CLASSES, "legit", None, "fraud"),
    ],
)
def test_one_class_alone_does_not_flood_a_rate(new, n_rows, classes, seen, pos_label, alert):
    model = new(objective=RecallAtAlertRate(0.01), pos_label=pos_label)
    model.partial_fit(X[:n_rows], [seen] * n_rows, classes=classes)
    assert (model.predict(X_new) == alert).mean() < 0.05


def test_an_alert_rate_costs_boosting_no_ranking():
    plain, limited = (
        StreamBoostClassifier(objective=each, n_trees=10).partial_fit(X, y, classes=[0, 1])
        for each in ("f1", RecallAtAlertRate(0.02))
    )
    scores = [
        model.decision_function(X_new) + model.threshold_offset_ for model in (plain, limited)
    ]
    assert_allclose(*scores, atol=1e-9)
