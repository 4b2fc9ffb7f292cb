"""StreamBoostClassifier: time, memory, recovery from a change, and fitting on a cluster."""

import argparse
import copy
import pickle
import resource
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from common import print_table, split
from lightgbm import LGBMClassifier
from scale_out import local_client
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score
from threadpoolctl import threadpool_limits

from skonline import StreamBoostClassifier
from skonline.distributed import fit_dask

RAW_TASKS = {
    "vehicle_fraud": "fraud",
    "access_requests": "denied",
    "bank_satisfaction": "unhappy",
    "flight_delay": "late",
    "bank_calls": "yes",
}
CHUNK = 50_000
# The first of the columns that the two parts of the rule use, and whether there is a third part.
RULES = {"before": (0, 2, 0), "all new": (5, 7, 0), "half new": (5, 2, 0), "one more": (0, 2, 1)}


def load(folder, name):
    X = pd.read_parquet(folder / "raw" / f"{name}.parquet")
    return X, (X.pop("target") == RAW_TASKS[name]).astype(int)


def planted(seed, rule="before", n_rows=CHUNK):
    """Return ten numbers and an ID, with a label that is 1 in about 2% of the rows."""
    random, (i, j, more) = np.random.default_rng(seed), RULES[rule]
    x = random.normal(size=(10, n_rows))
    log_odds = -6 + 4 * (x[i] > 0.8) * (x[i + 1] < -0.5) + 1.2 * x[j] * x[j + 1] + 0.8 * x[j + 2]
    log_odds += 5 * more * (x[5] > 1.5) * (x[6] > 0.5)
    X = pd.DataFrame(x.T).add_prefix("x").assign(id=random.integers(0, 10**9, n_rows).astype(str))
    return X.assign(y=(random.logistic(size=n_rows) < log_odds).astype(int), truth=log_odds)


def learn(model, frame):
    return model.partial_fit(frame.iloc[:, :-2], frame["y"], classes=[0, 1])


def cpu_time(job):
    start = time.process_time()
    job()
    return time.process_time() - start


def least_times(jobs, repeats):
    return np.min([[cpu_time(job) for job in jobs] for _ in range(repeats)], axis=0)


def scale(folder):
    """Run this first: the peak is the process's."""
    learn(StreamBoostClassifier(), planted(0, n_rows=1000))
    model, seconds, rows = StreamBoostClassifier(), 0.0, []
    for seed in range(1, 81):
        frame = planted(seed)
        seconds += cpu_time(lambda: learn(model, frame))  # noqa: B023
        if seed in (8, 80):
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
            rows.append([f"{seed * CHUNK:,}", f"{seconds:.1f}", peak])
    print_table(["Rows", "Seconds", "Peak MB"], rows)


def speed(folder):
    X, y = load(folder, "flight_delay")
    dates = X.pop("sched_dep")
    as_categories = X.assign(hour=dates.dt.hour, day=dates.dt.day_of_week, time=dates.astype(int))
    text = list(X.select_dtypes(exclude="number"))
    as_categories[text] = X[text].astype("category")
    as_codes = as_categories.assign(**{name: as_categories[name].cat.codes for name in text})
    X.insert(0, "sched_dep", dates)

    model, peer = StreamBoostClassifier(random_state=0), LGBMClassifier(n_jobs=1, verbose=-1)
    model.fit(X[:1000], y[:1000])
    jobs = (
        lambda: model.fit(X, y),
        lambda: peer.fit(as_categories, y),
        lambda: peer.fit(as_codes, y),
    )
    ours, *theirs = least_times(jobs, repeats=2)
    names = "fit; LightGBM on categories (s)", "fit; LightGBM on integer codes (s)"
    rows = [[name, ours, each, ours / each] for name, each in zip(names, theirs, strict=True)]

    encoded = as_codes.to_numpy(float)
    trees = HistGradientBoostingClassifier(early_stopping=False).fit(encoded[::20], y[::20])
    events = [[event] for event in X[:200].to_dict("records")]
    ours, theirs = (1e6 / len(events)) * least_times(
        [
            lambda: [model.decision_function(event) for event in events],
            lambda: [trees.decision_function(row) for row in encoded[: len(events), None]],
        ],
        repeats=5,
    )
    rows.append(["One event; scikit-learn's boosting (µs)", ours, theirs, ours / theirs])
    score, reasons = (1e6 / len(events)) * least_times(
        [
            lambda: [model.decision_function(event) for event in events],
            lambda: [model.contributions(event) for event in events],
        ],
        repeats=5,
    )
    rows.append(["One event's contributions; its score (µs)", reasons, score, reasons / score])
    print_table(["Work; peer", "skonline", "Peer", "Ratio"], rows)

    steps = np.diff([time.process_time(), *(time.process_time() for _ in model._learner.grow())])
    print(f"A generation takes {steps.sum():.2f} s, in steps of at most {steps.max():.3f} s.\n")


def classes(folder):
    random, model = np.random.default_rng(0), StreamBoostClassifier(random_state=0)
    y = random.integers(0, 50, 7500)
    X = random.normal(size=(50, 20))[y] + random.normal(size=(len(y), 20))
    model.fit(X[:100], y[:100])
    seconds = cpu_time(lambda: model.fit(X[:2500], y[:2500]))
    row = [50, "2,500", seconds, len(pickle.dumps(model)) / 1e6, model.score(X[2500:], y[2500:])]
    print_table(["Classes", "Rows", "Seconds", "Pickle MB", "Accuracy"], [row])


def drift(folder):
    def share_of_best(model, rule):
        frame = planted(0, rule, 200_000)
        scores = model.decision_function(frame.iloc[:, :-2]), frame["truth"]
        return np.divide(*(average_precision_score(frame["y"], each) for each in scores))

    before = StreamBoostClassifier()
    for seed in range(1, 21):
        learn(before, planted(seed))
    level, rows = share_of_best(before, "before"), []
    for rule in list(RULES)[1:]:
        model = copy.deepcopy(before)
        rows.append([rule, share_of_best(model, rule) / level])
        for seed in (21, 22):
            rows[-1].append(share_of_best(learn(model, planted(seed, rule)), rule) / level)
    print_table(["The rule", "At once", "After 50,000 rows", "After 100,000"], rows)


def merged(folder):
    rows, model = [], StreamBoostClassifier(random_state=0)
    with local_client(2):
        for name in RAW_TASKS:
            X, X_test, y, y_test = split(*load(folder, name), seed=0)
            lazy = (dd.from_pandas(each.reset_index(drop=True), 8) for each in (X, y))
            fitted = fit_dask(model, *lazy, classes=[0, 1]), model.fit(X, y)
            scores = (each.decision_function(X_test) for each in reversed(fitted))
            rows.append([name, *(average_precision_score(y_test, each) for each in scores)])
    rows.append(["mean", *np.mean([row[1:] for row in rows], axis=0)])
    print_table(["Average precision", "fit", "fit_dask"], rows)


def workers(folder):
    def fit(n_partitions):
        frame = dd.from_map(planted, range(n_partitions), meta=planted(0)[:0])
        start = time.perf_counter()
        fit_dask(StreamBoostClassifier(), frame[frame.columns[:-2]], frame["y"], classes=[0, 1])
        return time.perf_counter() - start

    rows = []
    for n_workers in (1, 2):
        with local_client(n_workers):
            fit(4)
            rows.append([n_workers, f"{fit(10**7 // CHUNK):.0f}"])
    print_table(["Workers", "Seconds for 10⁷ rows"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scale, speed, classes, drift, merged, workers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that has raw/NAME.parquet")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default, all")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for name in arguments.parts or parts:
            parts[name](arguments.data)
