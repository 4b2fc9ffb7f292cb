"""Measure the encoders: speed on a raw table, memory under endless IDs, and quality on text."""

import resource
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import TEXT_TASKS, data_folder, load_task, print_table, split
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction import FeatureHasher
from sklearn.metrics import f1_score
from sklearn.preprocessing import FunctionTransformer

from skonline import AdaptiveCostClassifier
from skonline.preprocessing import TableEncoder, TextEncoder
from skonline.stream import make_stream_pipeline

TABLE_CHUNK, TEXT_CHUNK = 10_000, 100


def seconds(job: Callable[[Any], object], inputs: list[Any]) -> float:
    start = time.process_time()
    for each in inputs:
        job(each)
    return time.process_time() - start


def hashing_recipe():
    """What scikit-learn's own parts offer a stream. It takes no dates, and leaves NaN in."""
    as_dicts = FunctionTransformer(pd.DataFrame.to_dict, kw_args={"orient": "records"})
    hashed = make_stream_pipeline(as_dicts, FeatureHasher(200))
    text_columns = make_column_selector(dtype_exclude="number")
    return make_column_transformer((hashed, text_columns), remainder="passthrough")


class Sink:
    """A last step that learns nothing, so that only the encoding is timed."""

    def partial_fit(self, X, y):
        self.shape_ = X.shape

    fit = predict = partial_fit


def speed(folder: Path) -> None:
    frame = pd.read_parquet(folder / "raw" / "flight_delay.parquet").drop(columns="target")
    dateless = frame.select_dtypes(exclude="datetime")
    entrants = {
        "hashing recipe": (hashing_recipe, dateless, dateless[:1]),
        "TableEncoder": (TableEncoder, frame, frame[:1].to_dict("records")),
    }
    best = {name: np.full(2, np.inf) for name in entrants}
    for _ in range(3):  # They take turns, so they share any disturbance.
        for name, (make, X, event) in entrants.items():
            chunks = [X[start : start + TABLE_CHUNK] for start in range(0, len(X), TABLE_CHUNK)]
            model = make_stream_pipeline(make(), Sink())
            times = seconds(model.partial_fit, chunks), seconds(model[0].transform, [event] * 100)
            best[name] = np.minimum(best[name], times)
    rows = [[name, whole, round(1e4 * events)] for name, (whole, events) in best.items()]
    print_table(["flight_delay", "seconds", "one event, µs"], rows)
    print(f"TableEncoder is {rows[0][1] / rows[1][1]:.1f} times as fast.\n")


def memory() -> None:
    model, rows = make_stream_pipeline(TableEncoder(), Sink()), []
    start = time.process_time()
    for stop in range(TABLE_CHUNK, 10**7 + 1, TABLE_CHUNK):
        model.partial_fit(pd.DataFrame({"id": [f"u{n}" for n in range(stop - TABLE_CHUNK, stop)]}))
        if stop in (10**5, 10**6, 10**7):
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
            rows.append([f"{stop:,}", peak, time.process_time() - start])
    print_table(["distinct IDs", "peak of the process, MiB", "seconds"], rows)


def as_strings(X, words: np.ndarray) -> np.ndarray:
    """Undo sublinear TF-IDF, given that each text has a word that occurs once."""
    idf = 1 + np.log((1 + X.shape[0]) / (1 + X.getnnz(axis=0)))
    texts = []
    for start, stop in zip(X.indptr[:-1], X.indptr[1:], strict=True):
        columns = X.indices[start:stop]
        tf = X.data[start:stop] / idf[columns]
        counts = np.round(np.exp(tf / tf.min(initial=np.inf) - 1)).astype(int)
        texts.append(" ".join(words[columns].repeat(counts)))
    return np.array(texts, object)


def stream_f1(model, X, y) -> float:
    X, X_test, y, y_test = split(X, y, seed=0)
    for start in range(0, len(y), TEXT_CHUNK):
        rows = slice(start, start + TEXT_CHUNK)
        model.partial_fit(X[rows], y[rows], classes=[0, 1])
    return f1_score(y_test, model.predict(X_test))


def text(folder: Path) -> None:
    found = {None: [], 100: []}
    for task in TEXT_TASKS:
        X, y = load_task(folder, task)
        with np.load(folder / f"{task.partition(':')[0]}.npz") as stored:
            texts = as_strings(X, stored["feature_names"].astype(object))
        for budget, scores in found.items():
            prepared = AdaptiveCostClassifier(max_features=budget)
            raw = make_stream_pipeline(TextEncoder(), AdaptiveCostClassifier(max_features=budget))
            scores.append([stream_f1(prepared, X, y), stream_f1(raw, texts, y)])
    rows = [[budget, *np.mean(scores, axis=0)] for budget, scores in found.items()]
    print_table(["max_features", "F1, corpus TF-IDF", "F1, TextEncoder"], rows)


if __name__ == "__main__":
    folder = data_folder(__doc__)
    memory()  # First, as a process's peak never falls.
    speed(folder)
    text(folder)
