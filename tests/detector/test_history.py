"""The history's features, against plain pandas, and what a label may reach."""

import copy

import numpy as np
import pandas as pd
import pytest
from event_logs import DAY, START, detector, payments

from skonline._detector import history
from skonline.stream import prequential_validate


def features(model):
    """Return what the history said of each event, for a detector that has learnt nothing."""
    run = model._run
    return run.waiting.features[: run.waiting.n_used].astype(float)


def plain_features(log, row, delay):
    """Describe an event by its card's earlier events, each sum written out. Times are in days."""
    event, earlier = log.iloc[row], log[:row]
    earlier = earlier[earlier["card"] == event["card"]]
    age = event["day"] - earlier["day"]

    def since(times):
        return np.arcsinh((event["day"] - times.max()) * 1440)

    found = [np.arcsinh((0.5 ** (age / life)).sum()) for life in (1 / 24, 1, 7, 30)]
    found.append(since(earlier["day"]))
    settled = earlier[age > delay]
    reported = earlier[(age <= delay) & earlier["y"] & (earlier["known"] < event["day"])]
    for life, prior in {1: 1, 7: 1, 30: 1, np.inf: 10}.items():
        weights = 0.5 ** ((event["day"] - delay - settled["day"]) / life)
        positives = weights[settled["y"]].sum() + len(reported)
        found.append(np.log((positives / 0.01 + prior) / (weights.sum() + len(reported) + prior)))
    known = pd.concat([settled, reported])
    found.append(since(known["day"][known["y"]]))
    runs = (known["y"] != known["y"].shift()).cumsum()
    run = (runs == runs.max()).sum() * (1 if len(known) and known["y"].iloc[-1] else -1)
    found.append(np.arcsinh(run))
    starts = known[known["y"]].groupby(runs)["day"].min()
    only_reported = len(reported) and not (len(settled) and settled["y"].iloc[-1])
    found += [since(reported["day"] if only_reported else starts), np.arcsinh(event["card"])]

    values, value = np.arcsinh(earlier["amount"]), np.arcsinh(event["amount"])
    if not len(values):
        return found + [np.nan] * 4
    recent, usual = (np.average(values, weights=0.5 ** (age / life)) for life in (2, 90))
    spread = np.sqrt(np.average((values - usual) ** 2, weights=0.5 ** (age / 90)))
    z = np.arcsinh((value - usual) / spread) if len(values) > 1 else np.nan
    return [*found, value - usual, z, usual, recent - usual]


def test_features_are_those_of_plain_pandas(monkeypatch):
    X, _ = payments(500, days=30)
    X = X.assign(card=X["card"] % 8).drop(index=range(250, 330)).reset_index(drop=True)  # A gap.
    random = np.random.default_rng(0)
    y, known = random.random(len(X)) < 0.3, X["at"] + random.uniform(0, 2, len(X)) * DAY
    model = detector(entities=["card"])
    monkeypatch.setattr(model, "_learn", lambda run: 0)
    model.partial_fit(X, y, classes=[False, True], label_time=known)
    log = X.assign(day=(X["at"] - START) / DAY, known=(known - START) / DAY, y=y)
    rows = [*range(40), *range(240, 300), *range(400, 420)]
    expected = [plain_features(log, row, delay=2) for row in rows]
    np.testing.assert_allclose(features(model)[rows], expected, rtol=1e-4, atol=1e-5)


def risks(X, y, label_time=None, **parameters):
    found = prequential_validate(
        detector(**parameters), X, y, scoring="f1", label_time=label_time, return_predictions=True
    ).predictions
    return pd.Series(found["score"], found["row"]).reindex(range(len(X))).to_numpy()


@pytest.mark.parametrize("reported", [False, True])
def test_no_label_reaches_a_score_before_its_time(reported):
    X, y = payments(1500, days=10)
    known = X["at"] + (np.random.default_rng(0).uniform(0, 2, len(X)) if reported else 2) * DAY
    moment = X["at"][1100]
    flipped = np.where((known >= moment) & (X.index % 3 == 0), ~y, y)
    before, after = (risks(X, labels, known if reported else None) for labels in (y, flipped))
    np.testing.assert_array_equal(before[:1101], after[:1101])
    assert (before[1101:1200] != after[1101:1200]).any()


def test_rows_of_one_instant_do_not_see_each_others_labels():
    X, y = payments(1500, days=30)
    X["at"] = X["at"].dt.floor("D")
    is_last = (X["at"] == X["at"].max()).to_numpy()
    before, after = (risks(X, labels, label_delay="0D") for labels in (y, y ^ is_last))
    np.testing.assert_array_equal(before, after)
    assert not np.isnan(before[is_last]).any()


def test_a_reported_positive_counts_at_once_and_can_be_taken_back(started):
    model, X, _ = started
    X.loc[:3, "terminal"] = "new"
    model.observe(X[:2])
    untouched, other = copy.deepcopy(model), copy.deepcopy(model)
    assert model.label(X["id"][:2], [True, True]) == 2
    assert other.label(X["id"][0], True) == 1
    risk, silent = (each.observe(X[2:3])["risk"][0] for each in (model, untouched))
    assert risk > 3 * silent
    other.observe(X[2:3])

    model.label(X["id"][1], False)
    np.testing.assert_array_equal(model.predict_proba(X[3:]), other.predict_proba(X[3:]))
    model.label(X["id"][0], False)
    np.testing.assert_array_equal(model.predict_proba(X[3:]), untouched.predict_proba(X[3:]))


def test_a_label_after_the_delay_is_dropped_in_a_replay_too():
    X, y = payments(1500, days=10)
    is_late = y & (X.index % 2 == 0)
    known = (X["at"] + 3 * DAY).where(is_late)
    np.testing.assert_array_equal(risks(X, y, known), risks(X, y & ~is_late))
    assert detector().fit(X, y, label_time=known).n_labels_dropped_ == is_late.sum()


def test_a_missing_entity_has_no_history():
    X, _ = payments(20)
    model = detector(entities=["card"])
    model.observe(X.assign(card=[None, np.nan, "", " "] * 5), learn=False)
    assert np.isnan(features(model)).all()


def test_the_entities_seen_longest_ago_are_forgotten(monkeypatch):
    X, y = payments(1500, days=10)
    X["terminal"] = X["id"].astype(str)
    whole = risks(X, y)
    monkeypatch.setattr(history, "MAX_ENTITIES", 800)
    np.testing.assert_array_equal(risks(X, y), whole)
    cards, terminals = detector().fit(X, y)._run.history.row_of
    assert len(cards) == 60
    assert list(terminals) == X["terminal"][-len(terminals) :].tolist()
    assert len(terminals) < 800
