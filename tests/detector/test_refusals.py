"""Bad input gets a clear error, and changes nothing."""

import pickle

import numpy as np
import pandas as pd
import pytest
from event_logs import DAY, as_json, detector, payments
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, SGDClassifier

from skonline import StreamBoostClassifier
from skonline._detector import run


def spoilt(X, column, cell):
    events = as_json(X)
    events[-1][column] = cell
    return events


REFUSED = {
    r"time \(column 'at'\) is missing in row 999": lambda m, X: m.observe(spoilt(X, "at", None)),
    "row 999 is .*yesterday": lambda m, X: m.observe(spoilt(X, "at", "yesterday")),
    "the earlier events' times were not": lambda m, X: m.observe(X.assign(at=1.0)),
    "time='at' is not a column": lambda m, X: m.observe(X.drop(columns="at")),
    "id='id' is not a column": lambda m, X: m.observe(X.drop(columns="id")),
    "entities='card' is not a column": lambda m, X: m.predict(X.drop(columns="card")),
    "now missing:\n- amount": lambda m, X: m.observe(X.drop(columns="amount")),
    r"id \(column 'id'\) is missing in row 999": lambda m, X: m.observe(spoilt(X, "id", None)),
    "lost its last digits": lambda m, X: m.observe(spoilt(X, "card", 2.0**60)),
    "row 999, column 'amount'": lambda m, X: m.observe(spoilt(X, "amount", "a lot")),
    "a list in row 999": lambda m, X: m.observe(spoilt(X, "shop", ["food"])),
    "named columns": lambda m, X: m.observe(X.to_numpy()),
    "two classes only: those": lambda m, X: m.label([2998, 2999], [1, 2]),
    "inconsistent numbers": lambda m, X: m.label([2998, 2999], [True]),
    "two classes only, but got 3": lambda m, X: m.fit(X, np.arange(1000) % 3),
    "Detector takes two classes": lambda m, X: m.partial_fit(X, np.arange(1000) % 3),
    "shorter than label_delay": lambda m, X: m.fit(X[:300], np.arange(300) % 9 == 0),
    "before the event's own time in row 0": lambda m, X: m.partial_fit(
        X, np.zeros(1000, bool), label_time=X["at"] - DAY
    ),
    "label_time and time must be alike": lambda m, X: m.partial_fit(
        X, np.zeros(1000, bool), label_time=np.arange(1000)
    ),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_refusal_changes_nothing(started, message):
    model, X, _ = started
    before = pickle.dumps(model)
    with pytest.raises((ValueError, TypeError), match=message):
        REFUSED[message](model, X)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"time": "when"}, "time='when' is not a column"),
        ({"id": "key"}, "id='key' is not a column"),
        ({"entities": ["cards"]}, "entities='cards' is not a column"),
        ({"entities": {"card": ["sum"]}}, "entities='sum' is not a column"),
        ({"entities": {"card": ["shop"]}}, "only a column of numbers"),
        ({"entities": "card"}, "list of column names"),
        ({"entities": ["id"]}, "different columns"),
        ({"label_delay": "1 month"}, "label_delay must be a duration"),
        ({"label_delay": "-1D"}, "label_delay must be a duration"),
        ({"label_delay": 7}, "holds dates, so label_delay must be a duration"),
        ({"period": "MS"}, "period must be a duration"),
        ({"period": 1}, "Both must be durations"),
        ({"max_alerts": 0.5}, "max_alerts must be an integer"),
        ({"pos_label": "fraud"}, "not one of the classes"),
        ({"estimator": LogisticRegression()}, "has no partial_fit"),
        ({"estimator": SGDClassifier()}, "has no predict_proba"),
        ({"estimator": StreamBoostClassifier(max_depth=0)}, "max_depth"),
    ],
)
@pytest.mark.parametrize("form", [lambda X: X, as_json])
def test_a_wrong_parameter_is_refused_at_the_first_event(parameters, message, form):
    model, X = detector(**parameters), payments(5)[0]
    with pytest.raises((ValueError, TypeError), match=message):
        model.observe(form(X))
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_more_waiting_rows_than_the_limit_are_refused(started, monkeypatch):
    model, X, _ = started
    monkeypatch.setattr(run, "MAX_WAITING", 600)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="limit of 600"):
        model.observe(X.assign(at=X["at"][0]))
    assert pickle.dumps(model) == before
    model.observe(X[:900])  # These make room for themselves.
    model.observe(X[900:], learn=False)
    more = X[:150].assign(at=X["at"] + 5 * DAY, id=range(150))
    with pytest.raises(ValueError, match=r"Call learn\(\)"):
        model.observe(more, learn=False)
    model.learn()
    assert len(model.observe(more)["risk"]) == 150


@pytest.mark.parametrize(
    "change", [{"label_delay": "3D"}, {"entities": ["card"]}, {"estimator__n_trees": 3}]
)
def test_a_parameter_that_shapes_the_state_cannot_change_in_mid_stream(started, change):
    model, X, _ = started
    old = {name: model.get_params()[name] for name in change}
    with pytest.raises(ValueError, match="has changed since learning began"):
        model.set_params(**change).observe(X[:1])
    assert model.set_params(**old).observe(X)["alert"].any()


def test_the_estimators_threshold_may_change_in_mid_stream(started):
    model, X, _ = started
    assert not model.set_params(estimator__threshold=50.0).observe(X)["alert"][200:].any()


def test_an_idle_detector_answers_empty_calls():
    model, (X, y) = detector(), payments(5)
    assert (model.health(), model.learn(), model.label([1], [True])) == ([], 0, 0)
    assert pd.DataFrame(model.observe([])).shape == (0, 4)
    with pytest.raises(ValueError, match="classes must be passed"):
        model.partial_fit(X, y)
    answers = model.observe(X)
    assert np.isnan(answers["risk"]).all()
    assert not answers["alert"].any()
    assert model.predict_proba(X[:0]).shape == (0, 2)
    assert model.label([4, 99], [True, True]) == model.n_labels_dropped_ == 1
