import datetime as dt
import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skonline import AdaptiveCostClassifier
from skonline.preprocessing import TableEncoder
from skonline.stream import make_stream_pipeline

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

START = dt.datetime(2024, 5, 1, 12, 30)  # a Wednesday


def payments(n_rows=400):
    """Dicts with gaps, IDs, sentences, sentinels, a column far from 0, and late columns."""
    rng = np.random.default_rng(0)
    rows = [
        {
            "amount": float(rng.normal()),
            "pressure": float(rng.normal(1013, 5)),
            "country": str(rng.choice(["DE", "NG", "FR"])),
            "card": f"c{rng.integers(150)}",
            "at": START + dt.timedelta(minutes=97 * row),
            "late_number": float(rng.normal(50, 1)) if row > 40 else None,
            "late_text": str(rng.choice(["a", "b"])) if row > 90 else None,
            "shop": int(rng.integers(60)),
            "body": " ".join(f"w{k}" for k in rng.integers(200, size=8)),
            "depth": float(rng.choice([rng.normal(), -999], p=[0.95, 0.05])),
            "late_date": START + dt.timedelta(days=row) if row > 20 else None,
        }
        for row in range(n_rows)
    ]
    y = np.array([row["amount"] + 2 * (row["country"] == "NG") > 2 for row in rows])
    return [{k: None if rng.random() < 0.1 else v for k, v in row.items()} for row in rows], y


ROWS, Y = payments()


def entries(encoder, X):
    names = encoder.get_feature_names_out()
    return [dict(zip(names[row.indices], row.data, strict=True)) for row in encoder.transform(X)]


def test_what_each_kind_becomes():
    rows = [
        {"amount": 2.5, "new": True, "country": "NG", "at": START},
        {"amount": 0, "new": False, "country": " ng", "at": START + dt.timedelta(hours=36)},
        {},
    ]
    encoder = TableEncoder().fit(rows)
    assert entries(encoder, [*rows, {"amount": 1, "new": 0, "country": "unseen", "at": START}]) == [
        {"amount": 2.5, "new": 1, "country=NG": 1, "at hour=12": 1, "at weekday=Wed": 1},
        {"country=NG": 1, "at": 1.5, "at hour=0": 1, "at weekday=Fri": 1},
        {f"{name} is missing": 1 for name in rows[0]},
        {"amount": 1, "at hour=12": 1, "at weekday=Wed": 1},
    ]
    assert list(encoder.kinds_.values()) == ["number", "number", "category", "date"]
    assert len(set(names := encoder.get_feature_names_out())) == len(names)


def test_categories_agree_with_one_hot_encoding():
    frame = pd.DataFrame(ROWS)[["country", "card"]].dropna()
    ours, theirs = TableEncoder().fit(frame), OneHotEncoder().fit(frame)
    place = {name.replace("=", "_"): j for j, name in enumerate(ours.get_feature_names_out())}
    columns = [place[name] for name in theirs.get_feature_names_out()]
    assert (ours.transform(frame)[:, columns] != theirs.transform(frame)).nnz == 0
    assert ours.transform(frame).nnz == frame.size


def test_a_gap_in_a_column_far_from_zero_takes_its_early_median():
    pressure = [-999_999, *range(1006, 1020), 5000]
    encoder = TableEncoder().fit(pd.DataFrame({"pressure": pressure, "count": range(16)}))
    (found,) = entries(encoder, [{}])
    assert found == {"pressure": 1012, "pressure is missing": 1, "count is missing": 1}


def test_gaps_do_not_spoil_columns_far_from_zero():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 4))
    y = X.sum(axis=1) > 2.5
    X = np.where(rng.random(X.shape) < 0.05, np.nan, X + 100)
    model = make_stream_pipeline(TableEncoder(), AdaptiveCostClassifier())
    model.partial_fit(X[:3000], y[:3000], classes=[False, True])
    assert roc_auc_score(y[3000:], model.decision_function(X[3000:])) > 0.97


@pytest.mark.parametrize("limit", [2**15, 60])
@pytest.mark.parametrize(
    ("container", "size"),
    [(list, 1), (list, 7), (pd.DataFrame, 13), (pl.DataFrame, 17), (pa.Table.from_pylist, 33)],
)
def test_the_same_model_for_any_chunks_and_containers(container, size, limit):
    def learn(container, size):
        model = make_stream_pipeline(TableEncoder(max_categories=limit), AdaptiveCostClassifier())
        for start in range(0, len(Y), size):
            rows = slice(start, start + size)
            model.partial_fit(container(ROWS[rows]), Y[rows], classes=[False, True])
        return model

    whole, model = learn(list, len(Y)), learn(container, size)
    assert_array_equal(model.get_feature_names_out(), whole.get_feature_names_out())
    assert_allclose(model.decision_function(ROWS), whole.decision_function(ROWS), atol=1e-9)


def test_beyond_the_limit_categories_share_places_and_nothing_grows():
    encoder = TableEncoder(max_categories=40).fit([{"id": f"a{n}"} for n in range(40)])
    width, size = encoder.transform([{}]).shape[1], len(pickle.dumps(encoder))
    later = [{"id": f"b{n}"} for n in range(200)]
    before = encoder.transform(later)
    assert (encoder.partial_fit(later).transform(later) != before).nnz == 0
    assert (before.shape[1], before.nnz) == (width, 200)
    assert len(pickle.dumps(encoder)) <= size + 2  # The checksum takes five bytes or seven.
    assert set(encoder.get_feature_names_out()[before.indices]) == {
        f"shared_{n}" for n in range(10)
    }


def test_ids_leave_places_for_a_category_that_comes_late():
    encoder = TableEncoder(max_categories=2048)
    encoder.partial_fit([{"id": f"a{n}", "month": "May"} for n in range(3000)])
    late = [{"id": "z", "month": "June"}]
    assert "month=June" in entries(encoder.partial_fit(late), late)[0]


def test_codes_stay_codes_in_a_chunk_of_digits():
    encoder = TableEncoder().partial_fit(pd.DataFrame({"code": ["A1", "007"]}))
    digits = pd.DataFrame({"code": [7, None, 12]})
    found = entries(encoder.partial_fit(digits), digits)
    assert found == [{"code=007": 1}, {"code is missing": 1}, {"code=12": 1}]


def test_whole_numbers_and_their_text_have_both_views():
    for cells in list(range(1, 50)), list(map(str, range(1, 50))):
        encoder = TableEncoder().fit(pd.DataFrame({"shop": cells}))
        assert encoder.kinds_ == {"shop": "number and category"}
        assert entries(encoder, [{"shop": 7}, {"shop": "V45"}, {}]) == [
            {"shop": 7, "shop=7": 1},
            {},
            {"shop is missing": 1},
        ]


def test_sentences_become_words():
    guessed = TableEncoder().fit([{"body": row["body"]} for row in ROWS])
    named = TableEncoder(text=["body"]).fit([{"body": "w1 w2"}])
    for encoder in guessed, named:
        assert encoder.kinds_ == {"body": "text"}
        assert entries(encoder, [{"body": "W1, w2! w1 new words"}, {"body": "?"}, {}]) == [
            {"body: w1": 0.5, "body: w2": 0.5},
            {},
            {"body is missing": 1},
        ]
    with pytest.raises(ValueError, match="'body' is in both"):
        TableEncoder(text=["body"], categorical=["body"]).fit(ROWS)


@pytest.mark.parametrize("share", [0.01, 0.6])
@pytest.mark.parametrize("mark", [-999, 1e9, np.inf])
@pytest.mark.parametrize("usual", ["normal", "pressure", "amount", "rating"])
def test_far_values_are_filled_as_if_missing_and_flagged(usual, mark, share):
    rng = np.random.default_rng(0)
    x = rng.normal(size=1000)
    x = {"normal": x, "pressure": 1013 + 5 * x, "amount": np.exp(3 + x), "rating": x.round()}[usual]
    is_marked = rng.random(1000) < share
    X = pd.DataFrame({"x": np.where(is_marked, mark, x)})
    encoder = TableEncoder().fit(X)
    names, found = encoder.get_feature_names_out().tolist(), encoder.transform(X)
    flag = names.index(f"x is far {'below' if mark < 0 else 'above'}")
    fill = encoder.transform([{}])[0, 0]
    assert_array_equal(found[:, flag].toarray().ravel(), is_marked)
    assert_array_equal(found[:, 0].toarray().ravel(), np.where(is_marked, fill, x))
    assert x.min() <= fill <= x.max() or fill == 0


def test_trends_tails_and_new_ranges_are_not_far():
    rng = np.random.default_rng(0)
    X = np.c_[np.arange(2000) ** 2 + 0.5, rng.lognormal(0, 1.5, 2000), rng.random(2000)]
    X[1000:, 2] += 500
    assert_array_equal(TableEncoder().fit_transform(X)[:, [0, 2, 4]].toarray(), X)


@pytest.mark.parametrize("placeholder", ["9999-12-31", "0001-01-01", "2262-04-11", "1900-01-01"])
def test_placeholder_dates_are_far_and_the_trend_stops(placeholder):
    days = pd.date_range("2024-01-01", periods=50).astype(str).tolist()
    encoder = TableEncoder().fit([{"end": day} for day in [days[0], placeholder, *days]])
    far, late = entries(encoder, [{"end": placeholder}, {"end": "2025-01-01"}])
    assert far == {f"end is far {'above' if placeholder > '2024' else 'below'}": 1}
    assert late == {"end": 49, "end hour=0": 1, "end weekday=Wed": 1}


@pytest.mark.parametrize("kind", [int, str])
def test_a_rows_own_id_leaves_the_places_to_categories_that_repeat(kind):
    shops = np.random.default_rng(0).integers(1200, size=12_000)
    X = pd.DataFrame({"id": np.arange(12_000).astype(kind), "shop": shops})
    names = TableEncoder(max_categories=2048).fit(X).get_feature_names_out()
    assert sum(name.startswith("id=") for name in names) == 512
    assert sum(name.startswith("shop=") for name in names) > 1190


def test_rows_of_weight_zero_leave_no_trace():
    weights = np.arange(len(Y)) % 3
    kept = np.flatnonzero(weights)
    weighed, plain = (make_stream_pipeline(TableEncoder(), AdaptiveCostClassifier()) for _ in "ab")
    weighed.partial_fit(ROWS, Y, classes=[False, True], sample_weight=weights > 0)
    plain.partial_fit([ROWS[row] for row in kept], Y[kept], classes=[False, True])
    assert_allclose(weighed.decision_function(ROWS), plain.decision_function(ROWS), atol=1e-9)


def test_a_rewound_encoder_forgets_what_later_rows_showed():
    encoder = TableEncoder()
    update = encoder._update(ROWS, None)
    update.apply(encoder)
    update.rewind(encoder, 20)
    expected = TableEncoder().fit(ROWS[:20])
    assert encoder.kinds_ == expected.kinds_
    assert entries(encoder, ROWS) == entries(expected, ROWS)


def test_a_compact_copy_holds_no_other_cells_and_no_order():
    rows = [{"card": f"c{997 * n % 100}", "amount": 1234.5 + n} for n in range(100)]
    encoder = TableEncoder().fit(rows)
    wanted = ["card=c97", "card=c0", "card=c50"]
    copy, kept = encoder._compact(np.isin(encoder.get_feature_names_out(), wanted))
    assert encoder.get_feature_names_out()[kept[4:7]].tolist() == sorted(wanted)
    stored = pickle.dumps(copy)
    assert sorted(set(re.findall(rb"\x8c[\x02\x03](c\d+)", stored))) == [b"c0", b"c50", b"c97"]
    assert not any(np.float64(row["amount"]).tobytes() in stored for row in rows)


def test_in_a_grid_search():
    model = make_pipeline(TableEncoder(), AdaptiveCostClassifier(random_state=0))
    grid = {"tableencoder__categorical": [None, ["amount"]]}
    X = pd.DataFrame(ROWS)[["amount", "country"]]
    search = GridSearchCV(model, grid, cv=2, scoring="roc_auc").fit(X, Y)
    assert search.best_params_ == {"tableencoder__categorical": None}
    assert search.best_score_ > 0.9
