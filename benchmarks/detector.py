"""Detector: quality, alerts and alarms on logs of events; its time, and its memory.

The folder holds ``events.json``, which gives each log's parameters under "tasks", and
``events/NAME.parquet``, with the columns "time" and "target".
"""

import argparse
import json
import logging
import pickle
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_table
from lightgbm import LGBMClassifier
from sklearn.metrics import average_precision_score

from skonline import Detector, StreamBoostClassifier
from skonline.stream import prequential_validate

# Quality is measured after this share of a log. The peer is retrained so many times from there on.
WARM_UP, RETRAININGS = 0.3, 7


def load(folder, name):
    task = json.loads((folder / "events.json").read_text())["tasks"][name]
    X = pd.read_parquet(folder / "events" / f"{name}.parquet")
    return X, X.pop("target").to_numpy(int), task


def backtest(X, y, **parameters):
    """Return each event's risk and alert, and the detector."""
    detector = Detector(StreamBoostClassifier(random_state=0), time="time", **parameters)
    result = prequential_validate(detector, X, y, scoring="recall", return_predictions=True)
    found = pd.DataFrame(result.predictions).set_index("row").reindex(X.index, fill_value=0)
    return found["score"].to_numpy(), found["y_pred"].to_numpy() == 1, result.estimator


def window_sums(keys, times, values, lag, days):
    """For each event, sum its entity's values over `days`, up to `lag` before it."""
    table = pd.DataFrame({"key": keys, "time": times})
    totals = table.join(values.groupby(keys).cumsum())
    ends = (
        pd.merge_asof(table.assign(time=times - back), totals, on="time", by="key")[values.columns]
        for back in (lag, lag + pd.Timedelta(days=days))
    )
    return next(ends).fillna(0) - next(ends).fillna(0)


def peer(X, y, entities, label_delay, id=None):
    """Return the scores of LightGBM on counts, mean amounts and late label rates in windows."""
    times, delay = X["time"].astype("M8[us]"), pd.Timedelta(label_delay)
    features = X.drop(columns=["time", *entities, *filter(None, [id])])
    amounts = features.select_dtypes("number").iloc[:, :2].fillna(0).assign(n=1.0)
    features = features.astype(dict.fromkeys(features.select_dtypes(exclude="number"), "category"))
    features = features.assign(hour=times.dt.hour, weekday=times.dt.day_of_week)
    labels, tick = pd.DataFrame({"y": y * 1.0, "n": 1.0}), pd.Timedelta(microseconds=1)
    for entity in entities:
        keys = pd.factorize(X[entity])[0]
        for days in (1, 7, 30, 10_000):
            for values, lag in ((amounts, tick), (labels, delay + tick)):
                sums = window_sums(keys, times, values, lag, days)
                means = sums.div(sums["n"], axis=0).assign(n=sums["n"])
                features = features.join(means.add_suffix(f"_{len(features.columns)}"))
    scores = np.zeros(len(y))
    for rows in np.array_split(np.arange(int(WARM_UP * len(y)), len(y)), RETRAININGS):
        known = (times + delay < times[rows[0]]).to_numpy()
        options = {"reg_lambda": 10, "colsample_bytree": 0.5, "min_child_samples": 50}
        model = LGBMClassifier(
            n_estimators=120, learning_rate=0.05, n_jobs=1, verbose=-1, **options
        )
        scores[rows] = model.fit(features[known], y[known]).predict_proba(features.iloc[rows])[:, 1]
    return scores


def quality(folder, names):
    """Plain boosting is a detector with no entities, whose IDs are then ordinary columns."""
    rows = []
    for name in names:
        X, y, task = load(folder, name)
        row, first = [name], int(WARM_UP * len(y))
        for entities in (task["entities"], [], None):
            began = time.process_time()
            if entities is None:
                scores = peer(X, y, **task)
            else:
                scores, _, detector = backtest(X, y, **task | {"entities": entities})
            seconds = time.process_time() - began
            row += [f"{average_precision_score(y[first:], scores[first:]):.3f}", f"{seconds:.0f}"]
            for alarm in detector.alarms_ if entities else ():
                print(name, alarm["start"], alarm["stop"], alarm["message"])
        rows.append(row)
    print_table(["Log", "Detector: AP", "s", "Plain: AP", "s", "LightGBM: AP", "s"], rows)


def caps(folder, names):
    rows = []
    for name in names:
        X, y, task = load(folder, name)
        days = X["time"].dt.floor("D")
        for cap in (30, 100, 300):
            risks, alerts, _ = backtest(X, y, max_alerts=cap, **task)
            ranks = pd.Series(risks).groupby(days).rank(method="first", ascending=False)
            best = (ranks <= cap).to_numpy() & (risks > 0)
            most = pd.Series(alerts).groupby(days).sum().max()
            shares = alerts.sum() / best.sum(), y[alerts].sum() / y[best].sum()
            rows.append([name, cap, most, *(f"{share:.1%}" for share in shares)])
    print_table(["Log", "Cap", "Most in a day", "Cap used", "Of hindsight's positives"], rows)


def handbook(folder, names):
    """The test of the Fraud Detection Handbook: one week, without the cards known to be stolen."""
    X, y, task = load(folder, "card_payments")
    log = X.assign(day=X["time"].dt.floor("D"), y=y)
    past = (log["day"] < "2018-08-08").to_numpy()
    detector = backtest(X[past], y[past], **task)[2]
    test = log[~past].assign(score=detector.decision_function(X[~past]))
    first_fraud = log.query("y == 1 and day >= '2018-07-25'").groupby("CUSTOMER_ID")["day"].min()
    test = test[~(test["day"] - test["CUSTOMER_ID"].map(first_fraud) > pd.Timedelta("7D"))]
    blocked, hits = [], 0
    for _, rows in test.groupby("day"):
        cards = rows.groupby("CUSTOMER_ID")[["score", "y"]].max().drop(blocked, errors="ignore")
        found = cards.nlargest(100, "score").query("y == 1")
        blocked, hits = [*blocked, *found.index], hits + len(found)
    figures = average_precision_score(test["y"], test["score"]), hits / 100 / test["day"].nunique()
    print_table(["AP", "Card precision at 100"], [np.round(figures, 3)])


def planted(n_events):
    """Return 10,000 payments a day, by cards and terminals that grow with their number."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "time": pd.Timestamp("2025") + pd.to_timedelta(np.arange(n_events) * 8640, "ms"),
            "id": np.arange(n_events),
            "card": random.integers(0, n_events // 10, n_events),
            "terminal": random.integers(0, n_events // 50, n_events),
            "amount": random.lognormal(4, 1, n_events).round(2),
        }
    )
    return X, (random.logistic(size=n_events) < 2 * np.log(X["amount"]) - 14).to_numpy(int)


PLANTED = {"id": "id", "entities": ["card", "terminal"], "label_delay": "1D"}


def durations(call, events):
    ends = [time.perf_counter()]
    for event in events:
        call(event)
        ends.append(time.perf_counter())
    return np.diff(ends)


def one_event(folder, names):
    """Time the two in turns, so that a busy machine slows both alike."""
    X, y = planted(110_000)
    detector = backtest(X[:60_000], y[:60_000], **PLANTED)[2]
    boosting = StreamBoostClassifier().partial_fit(
        X[:50_000].drop(columns="id"), y[:50_000], [0, 1]
    )
    events = json.loads(X[60_000:].to_json(orient="records", date_format="iso"))
    raw = [[{name: event[name] for name in boosting.feature_names_in_}] for event in events]
    observe = partial(detector.observe, learn=False)
    calls = {
        "boosting.decision_function": (boosting.decision_function, raw),
        "boosting.contributions": (boosting.contributions, raw),
        "detector.observe": (observe, events),
    }
    medians = np.array(
        [
            [np.median(durations(call, rows[start : start + 200])) for call, rows in calls.values()]
            for start in range(0, 4000, 200)
        ]
    )
    ratios = np.median(medians / medians[:, :1], axis=0)
    table = zip(calls, (1e6 * np.median(medians, axis=0)).round(), ratios.round(1), strict=True)
    print_table(["One dict", "µs", "Ratio"], table)

    observe(X[64_000:100_000])
    more = partial(boosting.partial_fit, X[50_000:].drop(columns="id"), y[50_000:])
    rows = []
    for name, learn in {
        "boosting.decision_function": more,
        "detector.observe": detector.learn,
    }.items():
        (call, inputs), waits = calls[name], []
        (thread := threading.Thread(target=learn)).start()
        for event in inputs[40_000:]:
            waits += [*durations(call, [event])]
            if not thread.is_alive():
                break
            time.sleep(0.002)
        thread.join()
        rows.append([name, *(1e3 * np.quantile(waits, [0.5, 0.99, 1])).round(1)])
    print_table(["While trees grow, ms", "Median", "99th percentile", "Longest"], rows)


def scale(folder, names):
    rows = []
    for n_events in (100_000, 1_000_000):
        X, y = planted(n_events)
        began = time.process_time()
        detector = Detector(time="time", **PLANTED).fit(X, y)
        microseconds = 1e6 * (time.process_time() - began) / n_events
        sizes = (len(pickle.dumps(part)) / 1e6 for part in (detector, detector.estimator_))
        n_entities = X["card"].nunique() + X["terminal"].nunique()
        rows.append([n_events, n_entities, round(microseconds), *map(round, sizes)])
    print_table(["Events", "Entities", "µs an event", "State, MB", "Of it the estimator"], rows)


def main():
    parts = {part.__name__: part for part in (quality, handbook, caps, one_event, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--logs", nargs="+", default=["card_payments"])
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    backtest(*planted(20_000), **PLANTED)  # Kernels are compiled before any clock starts.
    for name in arguments.parts:
        parts[name](arguments.folder, arguments.logs)


if __name__ == "__main__":
    main()
