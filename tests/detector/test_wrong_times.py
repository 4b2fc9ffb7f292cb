"""Late and wrongly dated events, and real gaps."""

import copy

import numpy as np
import pandas as pd
import pytest
from event_logs import DAY, as_json, assert_same_answers, detector, observed, payments, serve
from sklearn.metrics import average_precision_score


@pytest.mark.parametrize(("year", "n_wrong"), [(2099, 1), (2099, 8), (1970, 1), (1970, 30)])
def test_wrongly_dated_events_settle_nothing_and_freeze_no_entity(started, year, n_wrong):
    model, X, _ = started
    other, n_waiting = copy.deepcopy(model), model.n_waiting_
    rightly_dated = X[:n_wrong].assign(at=X["at"][0], id=range(n_wrong))
    model.observe(rightly_dated.assign(at=pd.Timestamp(year, 1, 1)))
    other.observe(rightly_dated)
    assert model.n_waiting_ >= n_waiting
    assert model.label([2999], [False]) == 1
    risks = [each.observe(X, learn=False)["risk"] for each in (model, other)]
    assert np.corrcoef(*risks)[0, 1] > 0.98
    assert model._run.history.states[:, 1].max() == X["at"].max().timestamp()


def test_a_stream_may_begin_or_a_log_end_with_a_wrong_date():
    X, y = payments(1500, days=10)
    X.loc[0, "at"] = pd.Timestamp("2099-01-01")
    served = detector()
    serve(served, X, y)
    for model in (served, detector().fit(X, y)):
        assert model.n_waiting_ == (X["at"] >= X["at"].iloc[-1] - 2 * DAY).sum()
        assert model.estimator_.n_samples_seen_ > 1100


def test_a_real_gap_is_believed_and_its_first_events_keep_their_labels(started):
    model, X, _ = started
    X = X[:40].assign(at=X["at"] + 1000 * DAY)
    in_bulk = observed(copy.deepcopy(model), [X])
    answers = observed(model, as_json(X[:3]))
    assert model.label(X["id"][:3], True) == 3
    assert model.label(X["id"][:3], False) == 3
    assert_same_answers(pd.concat([answers, observed(model, as_json(X[3:]))]), in_bulk)
    assert model.n_waiting_ == 40
    assert model.label([2999, *X["id"]], True) == 40


def test_events_slightly_out_of_order_cost_little():
    X, y = payments()
    arrival = np.argsort(np.arange(4000) + np.random.default_rng(0).uniform(0, 30, 4000))
    scores = [
        average_precision_score(
            y[rows][2000:], serve(detector(), X.iloc[rows], y[rows])["risk"][2000:]
        )
        for rows in (np.arange(4000), arrival)
    ]
    assert scores[1] > scores[0] - 0.05 > 0.7


def test_one_event_dated_later_in_its_day_does_not_spend_the_cap(started):
    model, X, _ = started
    day = X["at"].dt.floor("D")
    X = X[day <= day.min() + DAY]
    early = X.index[day[X.index] > day.min()][5]
    wrong = X.copy()
    wrong.loc[early, "at"] += pd.Timedelta("5h")
    model.set_params(max_alerts=8)
    right, found = (copy.deepcopy(model).observe(each)["alert"] for each in (X, wrong))
    assert (right != found).sum() <= 2


def test_a_stray_among_whole_dates_or_first_events_settles_nothing():
    X, y = payments(1000, days=5)
    by_date = X.assign(at=X["at"].dt.floor("D"))
    for events, n_before, days in (by_date, 900, 3), (X, 4, 6):
        model = detector().partial_fit(events[:n_before], y[:n_before], [False, True])
        n_waiting = model.n_waiting_
        model.observe(events[n_before:][:1].assign(at=events["at"][n_before] + days * DAY))
        assert model.n_waiting_ == n_waiting + 1


def test_alerts_go_on_after_more_wrongly_dated_periods_than_are_kept():
    X, y = payments(4000, days=20)
    model = detector(max_alerts=1, period="1min").fit(X[:1500], y[:1500])
    model.observe(X[1500:2700].assign(at=X["at"] + 365 * DAY))
    assert model.observe(X[2700:])["alert"][-50:].any()
