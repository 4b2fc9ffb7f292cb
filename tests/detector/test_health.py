"""Alarms: each fault is named in time, clears with its cause, and sound data raises none."""

import copy
import logging

import numpy as np
import pandas as pd
import pytest
from event_logs import DAY, START, detector, payments, serve

from skonline import StreamBoostClassifier

ODD_NAME = 'a "$x$" <b> %s {0} \\n'


@pytest.fixture(scope="module")
def _sound():
    X, y = payments(12_000, days=24)
    random = np.random.default_rng(0)
    X["hour"], X["serial"] = X["at"].dt.hour, X["id"] * 3
    X["signed_up"] = X["at"] - random.uniform(0, 3, len(X)) * DAY
    X[ODD_NAME] = np.where(random.random(len(X)) < 0.5, np.nan, random.random(len(X)))
    X["country"] = random.choice(["de", "fr", "ng"], len(X), p=[0.6, 0.3, 0.1])
    day = ((X["at"] - START) // DAY).to_numpy()
    model = detector().fit(X[day < 10], y[day < 10])
    return model, [(X[day == k], y[day == k]) for k in range(10, 24)]


@pytest.fixture
def sound(_sound):
    return copy.deepcopy(_sound[0]), _sound[1]


def alarms(model):
    return [(alarm["kind"], alarm["column"]) for alarm in model.health()]


def test_sound_data_raises_no_alarm(sound):
    model, days = sound
    for X, y in days:
        serve(model, X, y)
    assert model.alarms_ == []


def test_a_weekly_pattern_is_known_from_the_second_week_on():
    X, y = payments(12_000, days=35)
    weekday = X["at"].dt.day_of_week
    names = np.where(weekday > 4, "weekend", "workday")
    model = detector().fit(X.assign(weekday=weekday, weekend=weekday > 4, name=names), y)
    assert all(alarm["stop"] < START + 9 * DAY for alarm in model.alarms_)


FAULTS = {
    "cents": ("amount", lambda X: X.assign(amount=X["amount"] * 100)),
    "zeros": ("amount", lambda X: X.assign(amount=0)),
    "emptied": (ODD_NAME, lambda X: X.assign(**{ODD_NAME: None})),
    "emptied entity": ("card", lambda X: X.assign(card=None)),
    "renamed": ("shop", lambda X: X.assign(shop="shop_" + X["shop"])),
    "one renamed": ("country", lambda X: X.replace({"country": {"ng": "nigeria"}})),
    "renamed entity": ("terminal", lambda X: X.assign(terminal="x" + X["terminal"])),
    "stuck": ("country", lambda X: X.assign(country="de")),
    "stuck entity": ("card", lambda X: X.assign(card=7)),
    "new column": ("extra %d", lambda X: X.assign(**{"extra %d": 1})),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_a_column_is_named_within_a_day_and_clears(sound, fault, caplog):
    (model, days), (column, spoil) = sound, FAULTS[fault]
    with caplog.at_level(logging.WARNING, "skonline"):
        for X, y in days[:2]:
            serve(model, spoil(X), y, size=1000)
            model = copy.deepcopy(model)
            assert [name for kind, name in alarms(model) if kind == "input"] == [column]
    assert column in model.health()[0]["message"]
    assert sum(column in message for message in caplog.messages) == 1
    serve(model, *days[2])
    assert ("input", column) not in alarms(model)


def test_ids_that_start_again_each_day_are_named_but_a_redelivery_is_not(sound):
    model, days = sound
    (first, _), (second, _) = days[:2]
    model.observe(first)
    model.observe(first.assign(at=first["at"] + pd.Timedelta("1s")))
    assert alarms(model) == []
    model.observe(second.assign(id=second["id"] - len(first)))
    assert ("input", "id") in alarms(model)
    for X, y in days[2:4]:
        serve(model, X, y)
    assert ("input", "id") not in alarms(model)


def test_a_dead_feed_is_named_within_two_days_and_lasts_until_it_is_mended(sound):
    model, days = sound
    for number, (X, _) in enumerate(days[:8]):
        model.observe(X)
        if number != 2:  # The rows of the first day settle on the third.
            assert (("labels", None) in alarms(model)) == (number > 2)
    for X, y in days[8:12]:
        serve(model, X, y)
    assert ("labels", None) not in alarms(model)


def test_a_feed_that_was_never_connected_is_named(sound):
    model, days = detector(), sound[1]
    for number, (X, _) in enumerate(days[:5]):
        model.observe(X)
        if number not in (2, 3):  # The rows of the first day settle on the third.
            assert alarms(model) == ([("labels", None)] if number > 3 else [])
    assert "connected" in model.health()[0]["message"]
    for X, y in days[5:9]:
        serve(model, X, y)
    assert alarms(model) == []


def test_many_dropped_labels_raise_an_alarm(sound):
    model, days = sound
    model.label(range(10), True)
    assert alarms(model) == []
    model.label([f"other-{k}" for k in range(100)], True)
    assert alarms(model) == [("labels", None)]
    for X, y in days[:5]:
        serve(model, X, y)
    assert alarms(model) == []
    assert model.n_labels_dropped_ == 110


def test_a_loss_of_skill_raises_an_alarm_for_a_week():
    random, n = np.random.default_rng(0), 40_000
    X = pd.DataFrame(random.normal(size=(n, 2)), columns=["a", "b"])
    X["at"] = START + np.linspace(0, 20, n) * DAY
    y = np.where(X.index < n // 2, X["a"], X["b"]) > 1.5
    estimator = StreamBoostClassifier(n_trees=5, max_depth=2, learning_rate=0.5)
    model = detector(estimator, id=None, entities=[], label_delay="1h").fit(X, y)
    (alarm,) = model.alarms_
    assert alarm["kind"] == "skill"
    assert START + 10 * DAY < alarm["start"] < START + 12 * DAY < alarm["stop"] - 5 * DAY
