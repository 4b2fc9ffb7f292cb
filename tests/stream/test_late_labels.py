"""Labels that come sooner for one class than for another, or far later than the rest."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import f1_score

from skonline import AdaptiveCostClassifier
from skonline.metrics import RecallAtAlertRate
from skonline.preprocessing import TableEncoder
from skonline.stream import PrequentialSearchCV, make_stream_pipeline, prequential_validate

rng, N = np.random.default_rng(0), 6000
TIME = np.arange(N)
Y = rng.random(N) < 0.1
IS_STRAGGLER = (rng.random(N) < 0.01) | (TIME == 0)
QUICK_FRAUD = np.where(Y, rng.integers(0, 500, N), 500)
LAGS = {
    "stragglers": np.where(IS_STRAGGLER, 3000, QUICK_FRAUD),
    "long tails": rng.exponential(np.where(Y, 300, 50)).astype(int),
}


class Recorder(ClassifierMixin, BaseEstimator):
    """Takes rows that hold their position, and notes how many it had learnt at each prediction."""

    def partial_fit(self, X, y, classes=None):
        if classes is not None:
            self.classes_, self.learnt_, self.n_learnt_at_ = classes, [], {}
        self.learnt_ += np.asarray(X)[:, 0].astype(int).tolist()
        return self

    def predict(self, X):
        self.n_learnt_at_[int(np.asarray(X)[0, 0])] = len(self.learnt_)
        return np.zeros(len(X), bool)

    def known_at(self, row):
        return np.array(self.learnt_[: self.n_learnt_at_[row]], int)


def record(lags, y=Y, chunk_size=100):
    times = {"time": TIME, "label_time": TIME + lags, "chunk_size": chunk_size}
    return prequential_validate(Recorder(), TIME[:, None], y, scoring="recall", **times).estimator


@pytest.mark.parametrize("lags", LAGS.values(), ids=LAGS)
def test_each_row_is_learnt_once_and_none_before_its_label_is_in(lags):
    model = record(lags)
    assert sorted(model.learnt_) == TIME.tolist()
    for row in model.n_learnt_at_:
        assert ((TIME + lags)[model.known_at(row)] < row).all()


@pytest.mark.parametrize("lags", LAGS.values(), ids=LAGS)
def test_labels_that_are_not_yet_in_change_nothing(lags):
    is_due = TIME + lags < 3000
    other = record(np.where(is_due, lags, lags + TIME % 900), np.where(is_due, Y, ~Y))
    assert_array_equal(other.known_at(3000), record(lags).known_at(3000))


def test_quick_labels_wait_for_the_slow_ones():
    model = record(QUICK_FRAUD)
    assert model.learnt_ == TIME.tolist()
    assert min(model.n_learnt_at_) == 600
    assert all(row - 500 <= n <= row - 495 for row, n in model.n_learnt_at_.items())


def test_stragglers_hold_nothing_up_and_are_learnt_when_they_come():
    model = record(LAGS["stragglers"])
    assert [row for row in model.learnt_ if not IS_STRAGGLER[row]] == TIME[~IS_STRAGGLER].tolist()
    for row in range(1000, N, 100):
        is_ripe = TIME + np.where(IS_STRAGGLER, 3000, 800) < row
        assert set(TIME[is_ripe]) <= set(model.known_at(row))


@pytest.mark.parametrize("share", [0.1, 0.3])
def test_labels_that_never_come_do_not_stop_the_learning(share):
    never = np.random.default_rng(1).random(N) < share
    model = record(np.where(never, 10 * N, QUICK_FRAUD))
    for row in range(1000, N, 100):
        assert set(TIME[~never & (row > TIME + 800)]) <= set(model.known_at(row))


def test_a_slow_rare_class_is_waited_for():
    y = TIME % 100 == 50
    model = record(np.where(y, 2000, 0), y)
    assert model.learnt_ == TIME.tolist()


def test_a_late_half_of_one_class_is_never_learnt_in_a_run_of_its_own():
    y = TIME % 25 == 0
    learnt = y[record(np.where(TIME % 50 == 0, 2000, 5), y).learnt_]
    assert np.convolve(learnt, np.ones(50), "valid").max() <= 20


def test_a_feed_that_stops_for_one_class_stops_the_learning():
    model = record(np.where(~Y & (TIME >= 2000), 3000, QUICK_FRAUD))
    assert model.known_at(4900).max() < 2010


@pytest.mark.parametrize("lags", LAGS.values(), ids=LAGS)
def test_the_order_does_not_depend_on_chunks_calls_types_or_pickles(lags):
    whole = record(lags)
    assert record(lags, chunk_size=37).learnt_ == record(lags, chunk_size=2500).learnt_
    assert record(lags, chunk_size=37).learnt_ == whole.learnt_

    table = pd.DataFrame({"row": TIME, "at": TIME, "known": TIME + lags})
    search = PrequentialSearchCV(Recorder(), {}, scoring="recall", chunk_size=100, warm_start=True)
    names = {"time": "at", "label_time": "known"}
    for start in range(0, N, 600):
        rows = slice(start, start + 600)
        X = table[rows].astype(float if start == 1200 else int)
        search = pickle.loads(pickle.dumps(search.partial_fit(X, Y[rows], [False, True], **names)))
    by_calls = search.fit([], **names).best_estimator_
    assert (by_calls.learnt_, by_calls.n_learnt_at_) == (whole.learnt_, whole.n_learnt_at_)


def test_a_constant_lag_gives_the_model_just_the_labels_that_are_in():
    X, day = rng.normal(size=(N, 2)) + Y[:, None], np.sort(rng.uniform(0.1, 60, N))
    model = SGDClassifier(random_state=0)  # It shuffles each call's rows, so the calls must agree.
    options = {"time": day, "label_time": day + 7.3, "chunk_size": 300, "return_predictions": True}
    result = prequential_validate(model, X, Y, scoring="f1", **options)
    scores, n_learnt = [], 0
    for start in range(0, N, 300):
        if (n_known := np.sum(day + 7.3 < day[start])) > n_learnt:
            model.partial_fit(X[n_learnt:n_known], Y[n_learnt:n_known], classes=[False, True])
            n_learnt = n_known
        if n_learnt:
            scores.extend(model.decision_function(X[start : start + 300]))
    assert_allclose(result.predictions["score"], scores)
    assert_allclose(result.estimator.coef_, model.partial_fit(X[n_learnt:], Y[n_learnt:]).coef_)


def test_an_alert_budget_holds_beside_a_date_and_the_final_model_is_sound():
    n = 20_000
    day, signal = np.linspace(0, 30, n), rng.normal(size=n)
    X = pd.DataFrame({"at": pd.Timestamp("2025-01-01") + pd.to_timedelta(day, "D"), "a": signal})
    y = rng.logistic(size=n) < 3 * signal - 6
    model = AdaptiveCostClassifier(objective=RecallAtAlertRate(0.05))
    model = make_stream_pipeline(TableEncoder(), model)
    times = {"time": day, "label_time": day + np.where(y, rng.uniform(0, 5, n), 5)}
    result = prequential_validate(model, X, y, scoring="alert_rate", window=3000, **times)
    assert result.history["alert_rate_window"][4:].max() < 0.1
    prompt = model.partial_fit(X, y, classes=[False, True])
    assert_allclose(result.estimator.decision_function(X), prompt.decision_function(X), atol=1e-9)
    assert f1_score(y, result.estimator.predict(X)) > 0.4
