import tracemalloc
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import average_precision_score, f1_score, fbeta_score, roc_auc_score
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.preprocessing import StandardScaler

from skonline.metrics import StreamingConfusionNorm, StreamingFScore, confusion_norm
from skonline.stream import PrequentialSearchCV, make_stream_pipeline, prequential_validate

X, y = make_classification(500, 6, weights=[0.8], flip_y=0.1, random_state=0)
X = np.abs(X + 2)
TEXT = np.where(y, "fraud", "legit")


class Witness(ClassifierMixin, BaseEstimator):
    """Takes rows that hold their own position, and notes what it knew at each prediction."""

    def partial_fit(self, X, y, classes=None):
        if classes is not None:
            self.classes_, self.learnt_, self.predictions_ = classes, [], []
        assert_array_equal(y, X[:, 0] % 2)
        self.learnt_ += X[:, 0].tolist()
        return self

    fit = partial_fit

    def predict(self, X):
        self.predictions_.append((X[:, 0].tolist(), list(self.learnt_)))
        return X[:, 0] % 2


def run_validate(chunks, delay):
    result = prequential_validate(Witness(), chunks, scoring="f1", classes=[0, 1], delay=delay)
    return result.estimator


def run_search(chunks, delay):
    search = PrequentialSearchCV(Witness(), {}, scoring="f1", delay=delay)
    return search.fit(chunks, classes=[0, 1]).best_estimator_


def run_search_by_calls(chunks, delay):
    search = PrequentialSearchCV(Witness(), {}, scoring="f1", delay=delay)
    for rows, labels in chunks:
        search.partial_fit(rows, labels, classes=[0, 1])
    return search.best_estimator_


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize("run", [run_validate, run_search, run_search_by_calls])
@given(sizes=st.lists(st.integers(0, 9), max_size=6), delay=st.just(0) | st.integers(1, 20))
def test_no_label_is_used_before_its_time_or_after_it(run, sizes, delay):
    edges = np.cumsum([0, *sizes, 21]).tolist()
    spans = list(pairwise(edges))

    def chunks_in_one_buffer():
        buffer = np.empty((21, 2), dtype=int)
        for start, stop in spans:
            part = buffer[: stop - start]
            part[:, 0] = np.arange(start, stop)
            part[:, 1] = part[:, 0] % 2
            yield part[:, :1], part[:, 1]

    witness = run(chunks_in_one_buffer(), delay)
    assert witness.predictions_ == [
        (list(range(start, stop)), list(range(start - delay)))
        for start, stop in spans
        if stop > start > delay
    ]
    still_waiting = delay if run is run_search_by_calls else 0
    assert witness.learnt_ == list(range(edges[-1] - still_waiting))


def test_a_model_that_memorises_gains_nothing():
    noise = np.random.default_rng(0).integers(2, size=2000)
    identities = sparse.identity(2000, format="csr")
    result = prequential_validate(
        MultinomialNB(), identities, noise, scoring="roc_auc", chunk_size=50
    )
    assert result.scores["roc_auc"] == pytest.approx(0.5, abs=0.05)
    assert result.estimator.score(identities, noise) > 0.99


@pytest.mark.parametrize("delay", [0, 45, 130])
@pytest.mark.parametrize("window", [30, 150])
@pytest.mark.parametrize("weighted", [False, True])
def test_history_equals_batch_refits_and_batch_metrics(delay, window, weighted):
    weights = np.random.default_rng(0).integers(4, size=len(y)) if weighted else np.ones(len(y))
    oracles = {
        "f1": f1_score,
        "roc_auc": roc_auc_score,
        "average_precision": average_precision_score,
    }
    result = prequential_validate(
        MultinomialNB(),
        X,
        y,
        scoring=list(oracles),
        sample_weight=weights if weighted else None,
        chunk_size=60,
        delay=delay,
        window=window,
    )
    starts = [start for start in range(0, len(y), 60) if start > delay]
    scores = np.full(len(y), np.nan)
    for start in starts:
        known, rows = slice(start - delay), slice(start, start + 60)
        model = MultinomialNB().fit(X[known], y[known], weights[known])
        scores[rows] = model.predict_proba(X[rows])[:, 1]

    history = pd.DataFrame(result.history)
    assert set(history) == {"n_samples", "seconds", *oracles, *(f"{n}_window" for n in oracles)}
    assert history["n_samples"].tolist() == [min(start + 60, len(y)) for start in starts]
    assert (np.diff(history["seconds"], prepend=0) >= 0).all()
    for name, oracle in oracles.items():
        response = scores > 0.5 if name == "f1" else scores
        for column, length in [(name, len(y)), (f"{name}_window", window)]:
            spans = [slice(max(stop - length, starts[0]), stop) for stop in history["n_samples"]]
            expected = [oracle(y[s], response[s], sample_weight=weights[s]) for s in spans]
            assert_allclose(history[column], expected)
        assert result.scores[name] == history[name].iloc[-1]


def validate(estimator=None, X=X, y=y, **options):
    options = {"scoring": ["f1", "roc_auc"], "chunk_size": 60} | options
    return prequential_validate(
        MultinomialNB() if estimator is None else estimator, X, y, **options
    )


def chunks(X=X, y=y, *more):
    return (tuple(a[i : i + 60] for a in (X, y, *more)) for i in range(0, len(y), 60))


BACKWARDS = np.arange(len(y))[::-1]


@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        (X.tolist(), y.tolist()),
        (sparse.coo_matrix(X), y.astype(bool)),
        (sparse.csc_array(X), 2 * y - 1),
        (pd.DataFrame(X, index=BACKWARDS), pd.Series(y, index=BACKWARDS, dtype="Int64")),
        (pd.DataFrame(X), pd.Series(np.where(y, "yes", "no"), dtype="category")),
        (pl.DataFrame(X), pl.Series(np.where(y, "yes", "no"))),
    ],
    ids=["lists", "coo", "csc", "pandas", "categorical", "polars"],
)
def test_containers_and_label_types(rows, labels):
    result, expected = validate(X=rows, y=labels, delay=7, window=99), validate(delay=7, window=99)
    for column in ["f1", "roc_auc", "f1_window"]:
        assert_allclose(result.history[column], expected.history[column])


def test_a_generator_equals_the_arrays():
    weights = np.linspace(0, 1, len(y))
    result = validate(X=chunks(X, y, weights), y=None, classes=[1, 0])
    assert result.scores == validate(sample_weight=weights).scores


class FindsFraud(MultinomialNB):
    pos_label = "fraud"


def test_the_positive_class_is_the_estimators_or_else_the_second():
    assert validate(FindsFraud(), y=TEXT).scores == pytest.approx(validate().scores)
    assert validate(y=TEXT).scores == pytest.approx(validate(y=1 - y).scores)
    wrapped = PrequentialSearchCV(make_stream_pipeline(FindsFraud()), {}, scoring="f1")
    assert validate(wrapped, y=TEXT).scores == pytest.approx(validate().scores)


def test_a_pipeline_is_scored_before_its_transformers_learn():
    model = make_stream_pipeline(StandardScaler(), SGDClassifier(random_state=0))
    result = validate(model)
    assert not hasattr(model[0], "mean_")
    scores = []
    for index, (rows, labels) in enumerate(chunks()):
        if index:
            scores.extend(model.decision_function(rows))
        model.partial_fit(rows, labels, classes=[0, 1])
    assert result.scores["roc_auc"] == pytest.approx(roc_auc_score(y[60:], scores))
    assert_array_equal(result.estimator[-1].coef_, model[-1].coef_)


def test_a_frozen_model_is_scored_on_every_row_and_never_learns():
    model = GaussianNB().fit(X[:100], TEXT[:100])
    f2 = StreamingFScore(beta=2, pos_label="fraud").update(["fraud"], ["legit"])
    scoring = {"f2": f2, "norm": StreamingConfusionNorm(), "gain": "neg_confusion_norm"}
    result = validate(FrozenEstimator(model), chunks(X, TEXT), None, scoring=scoring)
    predicted = model.predict(X)
    norm = confusion_norm(TEXT, predicted)
    assert result.scores == pytest.approx(
        {"f2": fbeta_score(TEXT, predicted, beta=2, pos_label="fraud"), "norm": norm, "gain": -norm}
    )
    assert result.metrics["f2"].get() == result.scores["f2"]
    assert model.class_count_.sum() == 100
    assert f2.get() == 0


def test_many_classes_give_macro_averages():
    labels = np.digitize(X[:, 0] + X[:, 1], [3, 5])
    model = LogisticRegression().fit(X[:30], labels[:30])
    history = validate(FrozenEstimator(model), y=labels, window=200).history
    assert history["f1"][-1] == pytest.approx(f1_score(labels, model.predict(X), average="macro"))
    expected = roc_auc_score(labels[-200:], model.predict_proba(X[-200:]), multi_class="ovr")
    assert history["roc_auc_window"][-1] == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
def test_undefined_values_in_the_history_are_quiet():
    history = validate(X=X[:90], y=y[:90], chunk_size=30, window=1).history
    assert np.isnan(history["roc_auc_window"]).all()


def test_leading_chunks_without_weight_do_not_start_the_scoring():
    result = validate(sample_weight=np.arange(len(y)) >= 120)
    assert result.scores == validate(X=X[120:], y=y[120:]).scores


def test_a_stream_of_one_chunk_warns():
    with pytest.warns(UndefinedMetricWarning, match="No row was scored"):
        result = validate(chunk_size=1000)
    assert np.isnan(result.scores["f1"])
    assert len(result.history["f1"]) == 0
    assert result.estimator.class_count_.sum() == len(y)


def test_memory_does_not_grow_with_the_stream():
    def peak(n_chunks):
        rng = np.random.default_rng(0)
        stream = ((rng.random((5000, 4)), rng.integers(2, size=5000)) for _ in range(n_chunks))
        tracemalloc.start()
        try:
            validate(X=stream, y=None, classes=[0, 1], delay=7000, window=7000)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(80) < 1.25 * peak(10)


def test_progress_bar(capsys):
    validate()
    assert capsys.readouterr().err == ""
    validate(verbose=1)
    assert "500/500" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"estimator": LogisticRegression()}, TypeError, "no partial_fit"),
        ({"chunk_size": 0}, ValueError, "chunk_size"),
        ({"delay": -1}, ValueError, "delay"),
        ({"window": 0.5}, TypeError, "window"),
        ({"scoring": "f3"}, ValueError, "f3"),
        ({"scoring": []}, ValueError, "scoring must be"),
        ({"scoring": {"f1": f1_score}}, ValueError, "scoring must be"),
        ({"scoring": {"seconds": "f1"}}, ValueError, "own column 'seconds'"),
        ({"y": None}, ValueError, "requires y"),
        ({"y": y[:9]}, ValueError, "500 rows but y has 9"),
        ({"y": X[:, 0]}, ValueError, "continuous"),
        ({"y": [1, "a"] * 250}, ValueError, "mixed"),
        ({"y": np.ma.masked_equal(y, 1)}, ValueError, "masked"),
        ({"y": 0 * y}, ValueError, "one class"),
        ({"classes": [0, 2]}, ValueError, r"\[1\] that are not in classes"),
        ({"sample_weight": -y}, ValueError, "sample_weight"),
        ({"X": chunks()}, TypeError, "goes with y=None"),
        ({"X": chunks(), "y": None}, ValueError, "classes must be given"),
        ({"X": chunks(), "y": None, "sample_weight": y}, ValueError, "sample_weight goes with y"),
        ({"X": [], "y": None, "classes": [0, 1]}, ValueError, "stream is empty"),
        ({"X": [[0.5, 1.0]], "y": None, "classes": [0, 1]}, TypeError, "must yield chunks"),
    ],
)
def test_refusals(options, error, message):
    with pytest.raises(error, match=message):
        validate(**options)


def test_an_error_says_where_in_the_stream():
    rows = X.copy()
    rows[200, 0] = np.nan
    with pytest.raises(ValueError, match=r"(?s)NaN.*starts at row 180"):
        validate(X=rows)
