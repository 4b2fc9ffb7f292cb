"""The cap on alerts, and their reasons."""

import json

import numpy as np
import pandas as pd
import pytest
from event_logs import DAY, as_json, detector, observed, payments

from skonline._detector import alerts
from skonline._detector.alerts import Alerts


def chosen(times, log_odds, cap):
    presents, flagged = np.maximum.accumulate(times), np.zeros(len(times), bool)
    return Alerts().decide(np.array([times, presents]), log_odds, flagged, cap)


@pytest.mark.parametrize("traffic", ["even", "by day", "at midnight"])
def test_alerts_are_spent_on_each_periods_highest_risks(traffic):
    random, n = np.random.default_rng(0), 60_000
    phase = {"even": random.random(n), "by day": random.beta(6, 4, n), "at midnight": 0}[traffic]
    log = pd.DataFrame({"time": np.sort(random.integers(0, 20, n) + phase)}, dtype=float)
    log["risk"], log["day"] = random.normal(-5, 2, n), log["time"] // 1
    rows = log.iloc[chosen(log["time"].to_numpy(), log["risk"].to_numpy(), 50)]
    best = log[log.groupby("day")["risk"].rank(ascending=False) <= 50]
    assert rows.groupby("day").size().max() == 50
    assert best[best["day"] > 0].index.isin(rows.index).mean() > 0.9


@pytest.mark.parametrize("seed", range(5))
def test_no_traffic_breaks_the_cap(seed, monkeypatch):
    monkeypatch.setattr(alerts, "MAX_PERIODS", 5)
    random = np.random.default_rng(seed)
    times = np.cumsum(random.exponential(1, 20_000) ** 5) / 20_000
    times -= random.exponential(10, 20_000) * (random.random(20_000) < 0.2)
    log_odds = np.linspace(-5, 5, 20_000) + random.normal(size=20_000)
    counts = pd.Series(times[chosen(times, log_odds, 7)] // 1).value_counts()
    assert counts.max() == 7


def test_periods_follow_the_zones_calendar_and_the_cap_may_change(started):
    model, X, _ = started
    X["at"] = (X["at"] + 10 * DAY).dt.tz_localize("Europe/Paris", nonexistent="shift_forward")
    days = X["at"].dt.day + 31 * (X["at"].dt.month - 3)  # The clocks change on the 30th.
    first = observed(model.set_params(max_alerts=9), [X[days <= 30]])
    rest = observed(model.set_params(max_alerts=3), [X[days > 30]])
    counts = pd.concat([first, rest], ignore_index=True).groupby(days)["alert"].sum()
    assert (counts[[28, 29, 30]] <= 9).all()
    assert counts[[29, 30]].min() >= 7
    assert counts[31] == 3
    periods = pd.DataFrame(model.periods_).set_index("start")
    assert periods.loc["2025-03-28":"2025-03-31", "n_alerts"].tolist() == counts.loc[28:31].tolist()


def test_a_cap_that_is_set_late_counts_the_alerts_already_given(started):
    model, X, _ = started
    today = X[X["at"].dt.day == 19]
    n_given = model.observe(X[: today.index[100]])["alert"][today.index[0] :].sum()
    model.set_params(max_alerts=int(n_given))
    assert n_given
    assert not model.observe(today[100:])["alert"].any()


def test_reasons_name_the_columns_and_show_values_in_their_units(started):
    model, X, _ = started
    usual = X["amount"][X["card"] == 30].median()
    event = as_json(X)[0] | {"card": 30, "amount": 8 * usual}
    answer = model.observe(event)
    (reasons,) = json.loads(json.dumps(answer["reasons"], allow_nan=False))
    assert answer["alert"][0]
    assert len(reasons) == 3
    shares = [share for *_, share in reasons]
    assert shares == sorted(shares, reverse=True)
    name, value, _ = reasons[0]
    assert name.startswith("amount against card's usual")
    assert value > 3 if "deviations" in name else value == pytest.approx(7 * usual, rel=0.1)
    assert model.observe(event)["reasons"] == answer["reasons"]
    rest = pd.DataFrame(model.observe(X[1:]))
    assert (rest["reasons"].map(len) == 3 * rest["alert"]).all()


def test_a_reason_holds_the_events_own_cell():
    X, _ = payments(1000, days=6)
    X["shop"] = np.where(X["id"] % 9 == 0, "<b>Games</b> & $", X["shop"])
    model = detector().fit(X[:800], X["shop"][:800].str.contains("Games"))
    for events in (X[800:900], as_json(X[900:])):
        firsts = {reasons[0][:2] for reasons in model.observe(events)["reasons"] if reasons}
        assert firsts == {("shop", "<b>Games</b> & $")}
