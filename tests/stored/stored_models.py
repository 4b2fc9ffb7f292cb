"""Write the fixtures of today's format: ``python tests/stored/stored_models.py``.

A fixture is an object pickled in mid-stream, the rest of that stream, and what the object gave
before and after it. Once a format is released its folder is never written again: a change of
state needs a higher ``FORMAT``, a migration in ``unstamp``, and a new folder from this script.
Raise ``RELEASED`` with each release.
"""

import gzip
import pickle
import shutil
from datetime import datetime, timedelta, timezone
from pathlib import Path

import numpy as np
from scipy import sparse

from skonline import (
    AdaptiveCostClassifier,
    COPAClassifier,
    Detector,
    SparseCWClassifier,
    StreamBoostClassifier,
    metrics,
    stream,
)
from skonline._persistence import FORMAT
from skonline.preprocessing import TableEncoder, TextEncoder

HERE = Path(__file__).parent
RELEASED = 3
# Under protocol 5, NumPy 2 writes arrays that NumPy 1 cannot read.
PROTOCOL = 4
# Inside a round, so that rows are waiting; the rest takes COPA past another tuning.
_MIDDLE, _END = 333, 600
# COPA stores a score for each row and class, so with many classes it is pickled early.
_EARLY = 40
_WIDTH = 8
# How a row of numbers becomes a raw row.
_RAW_FORMS = {
    "table": lambda row: {
        "amount": row[0] + 0.5,
        "age": row[3] or None,
        "shop": f"shop {row[4]}",
        "when": datetime(2024, 5, 10 + row[1], 10 + row[2]),
    },
    # Cells that format 2 read in another way than later formats do.
    "codes": lambda row: {
        "id": 17 * row[0] + row[1],
        "digits": f"{row[3] + 9}.{'10' if row[1] > 0 else '1'}",
        "code": f"k{row[4] + 9}{'aA'[row[2] > 0]}",
        "day": f"2024-05-{10 + row[4]:02d}",
        "when": datetime(2024, 5, 10, 10 + row[3], tzinfo=timezone(timedelta(hours=row[5]))),
        "note": f"paid at till {row[0]} of shop {row[6]}",
    },
    # Its last two numbers count the hours.
    "events": lambda row: {
        "at": datetime(2024, 5, 1) + timedelta(hours=100 * row[-2] + row[-1]),
        "id": 100 * row[-2] + row[-1],
        "card": row[4],
        "amount": row[0] + 0.5,
        "shop": f"shop {row[3]}",
    },
    "text": lambda row: " ".join(
        f"word{j}{'ab'[x > 0]} " * (abs(x) // 3) for j, x in enumerate(row)
    ),
}


def arguments(chunk):
    """Return the arguments of ``partial_fit`` or ``update`` for a chunk of plain arrays."""
    if "X" not in chunk:
        return chunk["y"], chunk["response"]
    if "form" in chunk:
        return list(map(_RAW_FORMS[chunk["form"]], chunk["X"].tolist())), chunk["y"]
    X = sparse.csr_array(chunk["X"])
    if "columns" not in chunk:
        return chunk["X"], chunk["y"]
    parts = X.data, chunk["columns"][X.indices], X.indptr
    return sparse.csr_array(parts, (X.shape[0], chunk["columns"][-1] + 1)), chunk["y"]


def go_on(subject, chunk, classes=None):
    """Give the chunk to whatever can learn from it."""
    if hasattr(subject, "partial_fit"):
        subject.partial_fit(*arguments(chunk), classes=chunk.get("classes", classes))
    elif hasattr(subject, "update"):
        subject.update(*arguments(chunk))
    return subject


def readings(subject, chunk):
    """Return what a user would read from the object, by name."""
    if hasattr(subject, "get"):
        return {"get": subject.get()}
    X, y = arguments(chunk)
    if callable(subject):
        return {"score": subject(SparseCWClassifier(prior="unit", shuffle=False).fit(X, y), X, y)}
    methods = ("decision_function", "predict_proba", "predict")
    found = {name: getattr(subject, name)(X[:40]) for name in methods if hasattr(subject, name)}
    for name in ("n_samples_seen_", "best_index_", "best_score_", "member_scores_"):
        if hasattr(subject, name):
            found[name] = getattr(subject, name)
    return found


def _streams():
    random = np.random.RandomState(0)
    X = random.randint(-8, 9, (_END, _WIDTH)) * (random.rand(_END, _WIDTH) < 0.7)
    signal = X[:, 0] + X[:, 3] - X[:, 4] + random.normal(0, 3, _END)
    two, three = (signal > 5).astype(np.int8), np.digitize(signal, [-8, 5]).astype(np.int8)
    X = X.astype(np.int8)
    ranks = signal.argsort().argsort()

    def spread(width):
        return {"X": X, "y": two, "columns": np.linspace(0, width - 1, _WIDTH, dtype=int)}

    return {
        "two": {"X": X, "y": two},
        "words": {"X": X, "y": np.array(["legit", "fraud"])[two]},
        "three": {"X": X, "y": three},
        **{form: {"X": X, "y": two, "form": form} for form in _RAW_FORMS},
        "events": {
            "X": np.c_[X, np.transpose(divmod(np.arange(_END), 100))].astype(np.int8),
            "y": np.array(["legit", "fraud"])[two],
            "form": "events",
        },
        "three, raw": {"X": X, "y": three, "form": "table"},
        "like text": {
            "X": np.eye(90, dtype=np.int8)[ranks // 20 + np.arange(_END) % 3 * 30],
            "y": two,
        },
        "hashed": spread(2**22),
        # In format 1, the widest ensemble whose columns all have slots from the start.
        "2**18 columns": spread(2**18),
        "2**18 + 1 columns": spread(2**18 + 1),
        # In format 1, COPA stores fewer rows of each class from 65 classes on.
        **{f"{k} classes": {"X": X, "y": (ranks * k // _END).astype(np.int8)} for k in (60, 70)},
        "scores": {"y": two, "response": X[:, 0] / 4 + random.normal(size=_END).round(2)},
        "chances": {"y": two, "response": (X[:, 0] + 9) / 18},
        "guesses": {"y": two, "response": (X[:, 0] > 2).astype(np.int8)},
        "three guesses": {"y": three, "response": np.digitize(X[:, 0], [-5, 3])},
    }


def _subjects():
    """Return each object by name, with the name of its stream."""
    budget = {"max_features": 4, "half_life": 400}
    groups = {"max_features": 5, "feature_groups": np.array([0, 1, 1, 2, 2, 3, 3, 3])}
    poster = {"covariance": "identity", "class_weight": "inverse_square", "average": True}
    floor = {"objective": metrics.RecallAtPrecision(0.6), "calibrate": True, "pos_label": "fraud"}
    trees = {"n_trees": 3, "max_depth": 3, "calibrate": True, "random_state": 0}
    log = {"time": "at", "label_delay": "2D", "id": "id", "entities": ["card"]}
    two_costs = AdaptiveCostClassifier(n_costs=2, objective=metrics.FBeta(2))
    scoring = {"auc": metrics.StreamingROCAUC(), "f1": "f1"}
    # No step is scikit-learn's, as its pickles do not outlive a release.
    return {
        "ensemble": (AdaptiveCostClassifier(), "two"),
        "ensemble-young": (AdaptiveCostClassifier(), "two"),
        "ensemble-unit": (AdaptiveCostClassifier(prior="unit", members="costs"), "two"),
        "ensemble-float32": (AdaptiveCostClassifier(), "like text"),
        "ensemble-floor": (AdaptiveCostClassifier(covariance="diagonal", **floor), "words"),
        "ensemble-budget": (AdaptiveCostClassifier(n_costs=3, **budget), "three"),
        "ensemble-hashed": (AdaptiveCostClassifier(solver="batch", **budget), "hashed"),
        "ensemble-direct": (AdaptiveCostClassifier(), "2**18 columns"),
        "ensemble-indirect": (AdaptiveCostClassifier(), "2**18 + 1 columns"),
        "ensemble-padded": (AdaptiveCostClassifier(n_costs=3), "2**18 + 1 columns"),
        "ensemble-classes": (AdaptiveCostClassifier(n_costs=2, calibrate=True), "three"),
        "ensemble-threshold": (AdaptiveCostClassifier(n_costs=3, threshold=-0.3), "two"),
        "ensemble-unfitted": (AdaptiveCostClassifier(calibrate=True), "three"),
        "ensemble-alerts": (
            AdaptiveCostClassifier(objective=metrics.RecallAtAlertRate(0.1)),
            "two",
        ),
        "ensemble-fpr": (AdaptiveCostClassifier(objective=metrics.RecallAtFPR(0.1)), "two"),
        "cw": (SparseCWClassifier(class_weight="balanced"), "three"),
        "cw-groups": (SparseCWClassifier(solver="batch", loss="hinge", **groups), "two"),
        "cw-hashed": (SparseCWClassifier(half_life=400), "hashed"),
        "copa": (COPAClassifier(), "three"),
        "copa-forgetting": (COPAClassifier(covariance="diagonal", half_life=400), "three"),
        "copa-poster": (COPAClassifier(**poster), "three"),
        "copa-60-classes": (COPAClassifier(covariance="diagonal"), "60 classes"),
        "copa-70-classes": (COPAClassifier(covariance="diagonal"), "70 classes"),
        "boost": (StreamBoostClassifier(**trees), "table"),
        "boost-classes": (StreamBoostClassifier(half_life=400, **trees), "three, raw"),
        "boost-codes": (StreamBoostClassifier(**trees), "codes"),
        "boost-alerts": (
            StreamBoostClassifier(objective=metrics.RecallAtAlertRate(0.1), **trees),
            "table",
        ),
        "ensemble-rare-first": (AdaptiveCostClassifier(), "words"),
        "table-codes": (
            stream.make_stream_pipeline(TableEncoder(), AdaptiveCostClassifier()),
            "codes",
        ),
        "compact-table": (
            stream.make_stream_pipeline(TableEncoder(), SparseCWClassifier(max_features=4)),
            "codes",
        ),
        "compact-boost-codes": (StreamBoostClassifier(**trees), "codes"),
        "compact-boost": (StreamBoostClassifier(**trees), "table"),
        "compact-classes": (AdaptiveCostClassifier(calibrate=True), "three"),
        "compact": (AdaptiveCostClassifier(max_features=4, **floor), "words"),
        "compact-hashed": (SparseCWClassifier(), "hashed"),
        "detector": (Detector(StreamBoostClassifier(**trees), max_alerts=3, **log), "events"),
        "detector-linear": (Detector(AdaptiveCostClassifier(n_costs=2), **log), "events"),
        "f-score": (metrics.StreamingFScore(beta=2), "guesses"),
        "precision": (metrics.StreamingPrecision(), "guesses"),
        "recall": (metrics.StreamingRecall(), "guesses"),
        "alert-rate": (metrics.StreamingAlertRate(), "guesses"),
        "balanced-accuracy": (metrics.StreamingBalancedAccuracy(), "three guesses"),
        "log-loss": (metrics.StreamingLogLoss(), "chances"),
        "roc-auc": (metrics.StreamingROCAUC(n_bins=64), "scores"),
        "pr-auc": (metrics.StreamingPRAUC(binning="sigmoid", n_bins=64), "scores"),
        "confusion-norm": (metrics.StreamingConfusionNorm(), "three guesses"),
        "scorer": (metrics.get_scorer("average_precision", pos_label="fraud"), "words"),
        "pipeline": (stream.make_stream_pipeline(SparseCWClassifier(), two_costs), "two"),
        "table": (stream.make_stream_pipeline(TableEncoder(), SparseCWClassifier()), "table"),
        "text": (stream.make_stream_pipeline(TextEncoder(), SparseCWClassifier()), "text"),
        "search": (
            stream.PrequentialSearchCV(
                SparseCWClassifier(), {"C": [0.001, 1]}, scoring=scoring, chunk_size=50, delay=20
            ),
            "two",
        ),
        "search-window": (
            stream.PrequentialSearchCV(
                SparseCWClassifier(), {"C": [0.001, 1]}, scoring="f1", chunk_size=50, window=100
            ),
            "three",
        ),
    }


def make_fixtures():
    """Yield each fixture of today's format, with its name."""
    streams = _streams()
    for name, (subject, kind) in _subjects().items():
        classes = np.unique(streams[kind]["y"])
        middle = _EARLY if len(classes) > 3 else 100 if name.endswith("young") else _MIDDLE
        first, rest = (
            {
                key: a if key in ("columns", "form") else a[rows].copy()
                for key, a in streams[kind].items()
            }
            for rows in (slice(middle), slice(middle, None))
        )
        if unfitted := name.endswith("unfitted"):
            rest["classes"] = classes
        else:
            go_on(subject, first, classes)
        if name.startswith("compact"):
            subject = subject.compact()
        fixture = {"pickle": pickle.dumps(subject, PROTOCOL), "rest": rest}
        fixture["before"] = {} if unfitted else readings(subject, rest)
        fixture["after"] = readings(go_on(subject, rest), rest)
        yield name, fixture


def read_fixture(path):
    return pickle.loads(gzip.decompress(path.read_bytes()))


def write_fixture(path, fixture):
    path.write_bytes(gzip.compress(pickle.dumps(fixture, PROTOCOL), mtime=0))


def write_folder(parent, number):
    """Write today's fixtures as those of this format, in place of any that are there."""
    if number <= RELEASED:
        raise SystemExit(f"Format {number} is released, so its fixtures stay. Raise FORMAT.")
    fixtures, folder = dict(make_fixtures()), parent / f"format-{number}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, fixture in fixtures.items():
        write_fixture(folder / f"{name}.pkl.gz", fixture)


if __name__ == "__main__":
    write_folder(HERE, FORMAT)
