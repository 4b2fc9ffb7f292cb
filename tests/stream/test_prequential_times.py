"""Labels that arrive at times of their own, in every container."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin

from skonline.stream import PrequentialSearchCV, prequential_validate

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")


def records(X):
    if isinstance(X, pd.DataFrame):
        return X.to_dict("records")
    return X if isinstance(X, list) else X.to_dicts() if hasattr(X, "to_dicts") else X.to_pylist()


class Witness(ClassifierMixin, BaseEstimator):
    """Takes raw rows that hold their own position, and notes what it knew at each prediction."""

    def partial_fit(self, X, y, classes=None):
        if classes is not None:
            self.classes_, self.rows_, self.predictions_, self.types_ = classes, [], [], set()
        rows = records(X)
        assert [row["id"] % 2 for row in rows] == list(y)
        self.rows_ += rows
        self.types_.add(type(X))
        return self

    fit = partial_fit

    def predict(self, X):
        ids = [row["id"] for row in records(X)]
        assert records(X)[0].keys() == self.rows_[0].keys()
        self.predictions_.append((ids, sorted(row["id"] for row in self.rows_)))
        return np.array(ids) % 2


def cut(X, y, size):
    rows = X.iloc if hasattr(X, "iloc") else X
    return [
        (rows[start : start + size], y[start : start + size]) for start in range(0, len(y), size)
    ]


NAMES = {"time": "at", "label_time": "known"}


def run_validate(X, y, size, **times):
    return prequential_validate(Witness(), X, y, scoring="f1", chunk_size=size, **times).estimator


def run_iterable(X, y, size, **times):
    chunks = iter(cut(X, y, size))
    return prequential_validate(Witness(), chunks, scoring="f1", classes=[0, 1], **times).estimator


def run_search(X, y, size, **times):
    search = PrequentialSearchCV(Witness(), {}, scoring="f1", chunk_size=size)
    return search.fit(X, y, **times).best_estimator_


def run_search_by_calls(X, y, size, **times):
    search = PrequentialSearchCV(Witness(), {}, scoring="f1", chunk_size=size, warm_start=True)
    for chunk in cut(X, y, 2 * size):
        search = pickle.loads(pickle.dumps(search.partial_fit(*chunk, classes=[0, 1], **times)))
    return search.fit([], **times).best_estimator_


RUNS = [run_validate, run_iterable, run_search, run_search_by_calls]


def expected_predictions(time, label_time, size):
    """So short a stream has no stragglers: a row is learnt once all labels up to it are in."""
    complete = np.maximum.accumulate(label_time)
    found = [
        (list(range(len(time)))[start : start + size], np.flatnonzero(complete < time[start]))
        for start in range(0, len(time), size)
    ]
    return [(ids, known.tolist()) for ids, known in found if len(known)]


@pytest.mark.parametrize("run", RUNS)
@settings(max_examples=40, deadline=None)
@given(
    steps=st.lists(st.tuples(st.integers(0, 2), st.integers(0, 9)), min_size=2, max_size=30),
    size=st.integers(1, 5),
)
def test_a_row_is_learnt_once_its_label_and_all_earlier_ones_are_in(run, steps, size):
    gaps, lags = np.array(steps).T
    time = gaps.cumsum()
    X = [{"id": i, "at": t, "known": t + lags[i]} for i, t in enumerate(time)]
    witness = run(X, np.arange(len(X)) % 2, size, **NAMES)
    assert witness.predictions_ == expected_predictions(time, time + lags, size)
    assert witness.rows_ == [{"id": i} for i in range(len(X))]


HOURS = np.arange(40) // 2
LAGS = np.random.default_rng(0).integers(8, size=40)
Y = np.arange(40) % 2
# Across the night in which the clocks of Berlin go back.
AT = np.datetime64("2024-10-26T20:00", "us") + HOURS.astype("timedelta64[h]")
KNOWN = AT + LAGS.astype("timedelta64[h]")
RAW = pa.table(
    {
        "id": np.arange(40),
        "shop": pa.array(["a", "b", "c", "a"] * 10).dictionary_encode(),
        "at": pa.array(AT, pa.timestamp("us", "Europe/Berlin")),
        "note": pa.array(["007", " Text ", "", "1e3"] * 10, pa.large_string()),
        "card": 2**60 + np.arange(40),
        "known": pa.array(KNOWN, pa.timestamp("us", "Asia/Tokyo")),
    }
)
CONTAINERS = {
    "arrow": RAW,
    "arrow-batch": RAW.to_batches()[0],
    "arrow-views": RAW.set_column(3, "note", pa.array(RAW["note"].to_pylist(), pa.string_view())),
    "pandas": RAW.to_pandas().set_axis(np.arange(40)[::-1] // 2),
    "polars": pl.from_arrow(RAW),
    "dicts": RAW.to_pylist(),
}


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize("X", CONTAINERS.values(), ids=CONTAINERS)
def test_raw_tables_reach_the_model_as_they_are_but_for_their_times(run, X):
    witness = run(X, Y, 3, **NAMES)
    assert witness.predictions_ == expected_predictions(HOURS, HOURS + LAGS, 3)
    assert witness.types_ == {pa.Table if isinstance(X, pa.RecordBatch) else type(X)}
    assert witness.rows_ == RAW.drop_columns(["at", "known"]).to_pylist()


@pytest.mark.parametrize("X", CONTAINERS.values(), ids=CONTAINERS)
def test_raw_tables_wait_out_a_delay_as_they_are(X):
    witness = run_validate(X, Y, 3, delay=7)
    assert (witness.rows_, witness.types_) == (records(X), {type(X)})


@pytest.mark.parametrize("wrap", [pa.table, lambda c: pa.table(c).to_pandas(), pl.DataFrame])
@pytest.mark.parametrize("by_time", [False, True])
def test_waiting_rows_do_not_hold_on_to_the_whole_table(wrap, by_time):
    ids = np.arange(20_000)
    X = wrap({"id": ids, "note": ["some text"] * len(ids)})
    search = PrequentialSearchCV(Forgetful(), {}, scoring="f1", delay=0 if by_time else 10)
    times = {"time": ids, "label_time": ids + 10} if by_time else {}
    search.set_params(chunk_size=500).partial_fit(X, ids % 2, classes=[0, 1], **times)
    assert len(pickle.dumps(search)) < 50_000


class Forgetful(ClassifierMixin, BaseEstimator):
    def partial_fit(self, X, y, classes=None):
        self.classes_ = np.array([0, 1])
        return self

    def predict(self, X):
        return np.zeros(X.shape[0] if hasattr(X, "shape") else len(X), dtype=int)


@pytest.mark.parametrize(
    ("time", "label_time"),
    [
        (HOURS, HOURS + LAGS.astype(float)),
        (HOURS - 9.0, HOURS + LAGS - 9),
        (HOURS - 9, HOURS + LAGS - 9),
        (HOURS.tolist(), pl.Series(HOURS + LAGS)),
        (2**62 + HOURS, 2**62 + HOURS + LAGS),
        (AT.astype("datetime64[ns]"), KNOWN.astype("datetime64[h]")),
        (AT.tolist(), pd.Series(KNOWN, index=range(40, 0, -1))),
        (pd.DatetimeIndex(AT, tz="UTC"), RAW["known"].combine_chunks()),
        (AT - AT[0], (KNOWN - AT[0]).tolist()),
        (
            [datetime.date(2024, 1, 1 + day) for day in HOURS],
            np.datetime64("2024-01-01") + HOURS + LAGS,
        ),
    ],
    ids=[
        "floats",
        "mixed",
        "negative",
        "lists",
        "large",
        "units",
        "python",
        "zones",
        "spans",
        "days",
    ],
)
def test_times_as_arrays_leave_the_table_whole(time, label_time):
    witness = run_validate(RAW, Y, 3, time=time, label_time=label_time)
    assert witness.predictions_ == expected_predictions(HOURS, HOURS + LAGS, 3)
    assert list(witness.rows_[0]) == RAW.column_names


class Keeper(Forgetful):
    def partial_fit(self, X, y, classes=None, sample_weight=None):
        self.calls_ = [*getattr(self, "calls_", []), (X, sample_weight)]
        return super().partial_fit(X, y)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda ids: ids[:, None],
        lambda ids: sparse.csr_array(ids[:, None]),
        pd.Series,
        pl.Series,
        pa.array,
        lambda ids: pa.chunked_array([ids]),
    ],
    ids=["dense", "sparse", "pandas", "polars", "arrow", "chunked"],
)
def test_rows_of_several_calls_are_learnt_in_the_order_of_events(wrap):
    search = PrequentialSearchCV(Keeper(), {}, scoring="f1")
    for ids in np.arange(40).reshape(10, 4):
        times = {"time": HOURS[ids], "label_time": (HOURS + LAGS)[ids]}
        search.partial_fit(wrap(ids), Y[ids], [0, 1], ids + 1, **times)
    tables, weights = zip(*search.best_estimator_.calls_, strict=True)
    learnt = np.concatenate([np.ravel(X.toarray() if sparse.issparse(X) else X) for X in tables])
    assert_array_equal(learnt, np.arange(np.argmax(HOURS[36] <= HOURS + LAGS)))
    assert_array_equal(np.concatenate(weights), learnt + 1)


def test_chunks_whose_types_differ_are_not_converted():
    cards = [[2**60 + 1, 7], [np.nan, 7.5], [2**60 + 3, 7]]
    frames = (
        pd.DataFrame({"card": card, "shop": pd.Categorical([k, 9]), "at": k, "known": 5})
        for k, card in enumerate(cards)
    )
    chunks = ((X, [0, 1]) for X in frames)
    result = prequential_validate(Keeper(), chunks, scoring="f1", classes=[0, 1], **NAMES)
    whole, fractional, last = (X for X, _ in result.estimator.calls_)
    assert (whole["card"].tolist(), last["card"].tolist()) == (cards[0], cards[2])
    assert (whole["shop"].dtype, fractional["card"].dtype) == ("category", float)


def test_the_model_may_see_the_time_but_never_that_of_the_label():
    witness = run_iterable(RAW, Y, 3, keep_time=True, **NAMES)
    assert list(witness.rows_[0]) == ["id", "shop", "at", "note", "card"]


def test_a_search_predicts_with_or_without_the_columns_of_times():
    X = CONTAINERS["pandas"]
    search = PrequentialSearchCV(Witness(), {}, scoring="f1", chunk_size=5).fit(X, Y, **NAMES)
    for rows in (X, X.drop(columns="known"), X.drop(columns=["at", "known"])):
        assert_array_equal(search.predict(rows), Y)
        assert search.score(rows, Y) == 1


def test_a_reader_may_refill_its_buffer():
    def chunks():
        row, label = {}, np.empty(1, dtype=int)
        for i in range(40):
            row.update(id=i, at=HOURS[i], known=HOURS[i] + LAGS[i])
            label[0] = Y[i]
            yield [row], label

    result = prequential_validate(
        Witness(), chunks(), scoring="f1", classes=[0, 1], return_predictions=True, **NAMES
    )
    assert result.estimator.predictions_ == expected_predictions(HOURS, HOURS + LAGS, 1)
    assert_array_equal(result.predictions["y_true"], result.predictions["row"] % 2)


def test_time_alone_gives_the_history_an_axis_and_delays_nothing():
    result = prequential_validate(Witness(), RAW, Y, scoring="f1", chunk_size=6, time="at")
    assert_array_equal(result.history["time"], AT[result.history["n_samples"] - 1])
    assert result.estimator.predictions_[0] == (list(range(6, 12)), list(range(6)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label_time": KNOWN}, "label_time needs time"),
        (NAMES | {"delay": 5}, "give one of them"),
        ({"time": "when"}, r"time='when' is not a column of X: its columns are \['id'"),
        ({"time": "note"}, r"\(column 'note'\) must hold numbers or dates.*the text '007'"),
        ({"time": AT[:5]}, "each of the 40 rows"),
        ({"time": AT[::-1]}, "row 2 is at .* Sort them by time"),
        ({"time": KNOWN, "label_time": AT}, "order of time"),
        ({"time": HOURS, "label_time": LAGS}, "before the row's own time"),
        ({"time": AT, "label_time": LAGS}, "label_time holds numbers, and time dates"),
        ({"time": AT, "label_time": "known"}, "with a time zone, and time dates without"),
        (
            {"time": AT, "label_time": pd.Series(KNOWN).where(Y == 0)},
            "(?s)missing in row 1.*silence",
        ),
        ({"time": [None, *HOURS[1:]]}, "time is missing in row 0"),
        ({"time": [pd.NA, *HOURS[1:]]}, "time is missing in row 0"),
        ({"time": [*HOURS[1:], AT[0]]}, "Row 39 of time holds dates"),
        ({"time": HOURS, "label_time": HOURS + np.inf}, "infinite in row 0"),
        (
            {"time": AT.astype("M8[ns]"), "label_time": np.full(40, np.datetime64("9999-12-31"))},
            "out of the range",
        ),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        run_validate(RAW, Y, 3, **options)


def test_times_are_checked_across_chunks_and_calls():
    with pytest.raises(TypeError, match="must be the name of a column"):
        run_iterable(RAW, Y, 3, time=AT)
    with pytest.raises(ValueError, match=r"(?s)order of time.*starts at row 20"):
        run_iterable(pa.concat_tables([RAW[20:], RAW[:20]]), Y, 20, **NAMES)
    search = PrequentialSearchCV(Witness(), {}, scoring="f1", chunk_size=5)
    search.partial_fit(RAW[10:20], Y[10:20], classes=[0, 1], **NAMES)
    with pytest.raises(ValueError, match="order of time"):
        search.partial_fit(RAW[:10], Y[:10], **NAMES)
    with pytest.raises(ValueError, match="in every call, or in none"):
        search.partial_fit(RAW[20:], Y[20:], time="at")
    assert search.partial_fit(RAW[20:], Y[20:], **NAMES).n_samples_seen_ == 30
