"""The reader of raw tables, against values written out by hand."""

import datetime as dt
import io
import json
from dataclasses import replace
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil import tz
from numpy.testing import assert_array_equal
from scipy import sparse

from skonline._input.table import BOTH, Schema, category_key, date_parts, hash_key, read_table
from skonline._solver.storage import export, restore
from skonline.preprocessing import TableEncoder

pytestmark = pytest.mark.filterwarnings("error")

NAN = np.nan
NOON = dt.datetime(2024, 5, 1, 12, 30)  # a Wednesday
SECONDS = 1_714_566_600
ROWS = [
    {"amount": 1.5, "n": 3, "new": True, "country": " NG", "at": NOON, "note": None},
    {"amount": None, "n": None, "new": None, "country": "", "at": None, "note": None},
    {"amount": -2.0, "n": 4, "new": False, "country": "ng ", "at": NOON, "note": None},
    {"amount": 0.0, "n": 5, "new": False, "country": "DE", "at": NOON, "note": None},
]
CONTAINERS = {
    "dicts": list,
    "pandas": pd.DataFrame,
    "objects": lambda rows: pd.DataFrame(rows, dtype=object),
    "nullable": lambda rows: pd.DataFrame(rows).convert_dtypes(),
    "pandas-arrow": lambda rows: pa.Table.from_pylist(rows).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.Table.from_pylist,
    "batch": pa.RecordBatch.from_pylist,
}


@pytest.fixture(params=CONTAINERS)
def container(request):
    return CONTAINERS[request.param]


def learn(X, schema=None, **options):
    return read_table(X, schema, learn=True, **options)


def column(*cells):
    return [{"c": cell} for cell in cells]


def test_every_container_reads_alike(container):
    table = learn(container(ROWS))
    assert table.schema.kinds == ("number", "number", "number", "category", "date", "empty")
    expected = [
        [1.5, 3, 1, NAN, SECONDS, NAN],
        [NAN] * 6,
        [-2, 4, 0, NAN, SECONDS, NAN],
        [0, 5, 0, NAN, SECONDS, NAN],
    ]
    assert_array_equal(table.numbers, expected)
    assert table.codes.tolist() == [[0], [-1], [0], [1]]
    assert (table.keys, table.cells) == ([["ng", "de"]], [[" NG", "DE"]])


def test_rows_one_by_one_read_as_the_whole(container):
    whole, schema = learn(ROWS), None
    for row in (1, 0, 1, 2, 3):
        table = learn(container([ROWS[row]]), schema)
        schema = restore(Schema, export(table.schema))
        assert_array_equal(table.numbers[0], whole.numbers[row])
        if table.keys:
            assert views_by_row(table)[0] == views_by_row(whole)[row]
    assert schema == whole.schema


@pytest.mark.parametrize("cells", [["b", None, " B", "", "07", "7.0", "a"], [7, None, 8], [None]])
def test_long_columns_read_as_short_ones(container, cells):
    short = learn(column(*cells), categorical=["c"])
    long = learn(container(column(*cells * 600)), categorical=["c"])
    assert (long.keys, long.cells) == (short.keys, short.cells)
    assert_array_equal(long.codes, np.tile(short.codes, (600, 1)))


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view()], ids=str)
@pytest.mark.parametrize(("cell", "code"), [("a", 0), (None, -1)])
def test_long_arrow_columns_in_several_pieces(kind, cell, code):
    pieces = pa.chunked_array([[cell, None] * 200] * 2, kind)
    assert learn(pa.table({"c": pieces}), categorical=["c"]).codes.tolist() == [[code], [-1]] * 400


def test_dates_keep_the_clock_of_their_zone(container):
    table = learn(container(column(NOON.replace(tzinfo=ZoneInfo("Asia/Tokyo")), None)))
    assert_array_equal(date_parts(table.numbers[:, 0]), [[12.5, NAN], [2, NAN], [SECONDS, NAN]])


@pytest.mark.parametrize(
    ("cell", "kind", "value"),
    [
        (dt.date(1969, 12, 31), "date", -86400),
        (dt.timedelta(minutes=2), "duration", 120),
        (dt.time(1, 0, 5), "duration", 3605),
        (Decimal("2.50"), "number", 2.5),
    ],
)
def test_rarer_types(container, cell, kind, value):
    table = learn(container(column(None, cell)))
    assert table.schema.kinds == (kind,)
    assert_array_equal(table.numbers[:, 0], [NAN, value])


def test_spellings_of_a_number_are_one_category():
    cells = [101, 101.0, "101", " 101.0", "0101", "+101", np.int8(101), Decimal("101.00")]
    assert set(map(category_key, cells)) == {"101"}
    cells = ["100", -0.0, "-0", 0.5, True, "TRUE", np.False_, 2**70, "(0.0, 10.05]"]
    expected = ["100", "0", "0", "0.5", "1", "1", "0", str(2**70), "(0, 10.05]"]
    assert list(map(category_key, cells)) == expected


def test_codes_are_compared_exactly():
    codes = ["2.1", "2.10", "k7Qb", "k7QB", "12e3", "12E3", "12000"]
    assert [category_key(f" {code} ") for code in codes] == codes


def test_case_and_the_form_of_accents_make_no_new_category():
    table = learn(column("Größe", "GRÖSSE", "gro\N{COMBINING DIAERESIS}ße"))
    assert (table.keys, table.cells) == ([["grösse"]], [["Größe"]])


def test_long_ids_beside_a_gap_stay_apart():
    ids = pa.table({"c": [2**60, None, 2**60 + 1]})
    assert learn(ids, categorical=["c"]).codes.tolist() == [[0], [-1], [1]]


def test_a_categorical_type_makes_numbers_categories():
    assert learn(pd.DataFrame({"c": pd.Categorical([7, None, 8])})).keys == [["7", "8"]]
    assert learn(pa.table({"c": pa.array([7, None]).dictionary_encode()})).keys == [["7"]]


def test_hashes_never_change():
    assert hash_key("ng") == 9156618771245478246


def test_arrays():
    X = np.array([[1, 7], [NAN, NAN], [2, 7]])
    table = learn(X, categorical=[1])
    assert_array_equal(table.numbers, [[1, NAN], [NAN, NAN], [2, NAN]])
    assert (table.keys, X[0, 1]) == ([["7"]], 7)
    assert learn([[1, "a"], [None, "b"]]).schema.kinds == ("number", "category")
    assert_array_equal(learn(np.ma.masked_equal([[1, 2], [3, 4]], 2)).numbers, [[1, NAN], [3, 4]])


def test_an_empty_column_takes_its_kind_only_by_learning():
    schema = learn(column(None, " ", NAN, pd.NaT, pd.NA)).schema
    assert np.isnan(read_table(column(1, 2), schema, learn=False).numbers).all()
    assert learn(column("a"), schema).schema.kinds == ("category",)
    assert schema.kinds == ("empty",)


def test_plain_text_is_read_in_number_and_date_columns():
    numbers = learn(column(" 2.5", "", "-1e3"), learn(column(1)).schema).numbers
    assert_array_equal(numbers[:, 0], [2.5, NAN, -1000])
    assert learn(column("2024-05-01 12:30"), learn(column(NOON)).schema).numbers == SECONDS


@pytest.mark.parametrize("before", [0, 2])
@pytest.mark.parametrize(
    ("first", "cell"),
    [(1, cell) for cell in ("1,5", "1_0", "#REF!", 1e101, NOON, dt.timedelta(1))]
    + [(1.5, "V45"), (dt.timedelta(1), 3), ("1", NOON)]
    + [(NOON, cell) for cell in ("01/02/2024", 3)],
)
def test_a_cell_of_another_kind_is_refused_by_name(first, cell, before):
    with pytest.raises(ValueError, match=f"row {before}, column 'c'"):
        learn(column(*[first] * before, cell), learn(column(first)).schema)


def test_other_columns_are_refused():
    schema = learn(ROWS).schema
    assert np.isnan(learn([{}], schema).numbers).all()
    assert learn([], schema).numbers.shape == (0, 6)
    with pytest.raises(ValueError, match="key 'amuont'"):
        learn([{"amuont": 1}], schema)
    with pytest.raises(ValueError, match="same order"):
        learn(pd.DataFrame(ROWS).iloc[:, ::-1], schema)
    with pytest.raises(ValueError, match="3 features, but Model is expecting 2"):
        learn(np.ones((1, 3)), learn(np.ones((1, 2))).schema, owner="Model")
    with pytest.raises(ValueError, match="categorical holds 'city'"):
        learn(ROWS, categorical=["city"])
    with pytest.raises(TypeError, match="Sparse"):
        learn(sparse.eye(2))
    with pytest.raises(TypeError, match="list in row 1, column 'c'"):
        learn(column("a", [1]))


AMOUNTS = ["1,234.50", "3,5", "1 234,5", "1.234,50", "$12", "12 %", "1'200", "12,34,567", "5.00-"]
DATES = ["01/02/2024", "1/5/24 3:00 PM", "01.05.2024", "May 1, 2024", "Wed, 01 May 2024 12:30:00"]


@pytest.mark.parametrize("before", [[], ["12"] * 2000, list(range(50)), [1.5], ["n/a", "7"]])
@pytest.mark.parametrize("cell", AMOUNTS + DATES)
def test_ambiguous_text_is_refused_with_the_way_out(cell, before):
    with pytest.raises(ValueError, match=rf"row {len(before)}, column 'c'.*categorical=\['c'\]"):
        learn(column(*before, cell))
    assert learn(column(cell), categorical=["c"]).keys == [[category_key(cell)]]


@pytest.mark.parametrize(
    "cells",
    [
        ["10.100.200.100"],
        ["may"],
        ["on delivery", "30 days"],
        ["555-1234"],
        ["16 GB", "32 GB"],
        ["10.12.13", "1.2.3"],
        ["red", "green", "3,5"],
        [f"V{n}" for n in range(99)],
    ],
)
def test_ordinary_categories_get_no_message(cells):
    assert learn(column(*cells)).schema.kinds == ("category",)


@pytest.mark.parametrize("cells", [["250.83", "V45", "401"], ["V45", "250.83", *"234567"]])
def test_text_that_is_mostly_numbers_is_both(container, cells):
    table = learn(container(column(*cells, "#DIV/0!", "1e400", None)))
    assert table.schema.kinds == (BOTH,)
    assert table.keys == [[*cells, "#DIV/0!", "1e400"]]
    expected = [NAN if cell == "V45" else float(cell) for cell in cells]
    assert_array_equal(table.numbers[:, 0], [*expected, NAN, NAN, NAN])


@pytest.mark.parametrize(("n_distinct", "kind"), [(32, "number"), (33, BOTH)])
def test_whole_numbers_with_many_values_are_both(container, n_distinct, kind):
    cells = [None, *range(n_distinct)] * 20
    table = learn(container(column(*cells)))
    assert table.schema.kinds == (kind,)
    assert_array_equal(table.numbers[:, 0], np.array(cells, float))
    for keys, codes in zip(table.keys, table.codes.T, strict=True):
        assert [int(keys[code]) if code >= 0 else None for code in codes] == cells


@pytest.mark.parametrize("sign", ["2.10", "02.5", "428", "V45"])
def test_the_text_of_floats_is_a_measurement_until_a_sign_of_codes(sign):
    schema = learn(column("2.1", "250.0", "1e-05", "1e+20", "inf")).schema
    assert schema.kinds == ("number",)
    assert np.isnan(read_table(column("#DIV/0!"), schema, learn=False).numbers)
    assert learn(column(sign), schema).schema.kinds == (BOTH,)
    assert learn(column("2.1", sign)).keys == [["2.1", sign]]


def test_codes_may_turn_to_text_in_a_later_chunk():
    schema = learn(pd.DataFrame({"c": range(40)})).schema
    assert learn(pd.DataFrame({"c": ["07", "V45"]}), schema).keys == [["7", "V45"]]
    assert learn(column(*range(40), "V45")).keys[0][-1] == "V45"
    with pytest.raises(ValueError, match="'V45' in row 1, column 'c'"):
        learn(column(0, "V45", *range(40)))


@pytest.mark.parametrize("options", [{}, {"categorical": ["c"]}])
@pytest.mark.parametrize("kind", [int, str])
def test_a_long_code_that_comes_as_a_float_is_refused(kind, options):
    first = learn(pd.DataFrame({"c": [kind(2**60), kind(2**60 + 1)]}), **options)
    assert first.keys == [[str(2**60), str(2**60 + 1)]]
    with pytest.raises(ValueError, match=r"row 1, column 'c'.*dtype=str"):
        read_table(pd.DataFrame({"c": [None, 2.0**60]}), first.schema, learn=False)


def test_huge_floats_are_measurements_or_outliers():
    assert learn(column(*np.arange(1, 99) * 1e20)).schema.kinds == ("number",)
    table = learn(column(*range(40), 1e30, np.inf, "-inf"))
    assert_array_equal(table.numbers[40:, 0], [1e30, np.inf, -np.inf])


@pytest.mark.parametrize("n_rows", [3, 600])
def test_a_gap_does_not_rename_bands(n_rows):
    bands = pd.DataFrame({"c": pd.cut(np.arange(n_rows) % 20 + 1, [0, 2, 20])})
    gapped = pd.concat([bands, bands[:1].mask(bands[:1].notna())])
    assert learn(bands).keys == learn(gapped).keys == [["(0, 2]", "(2, 20]"]]
    assert learn(gapped.to_dict("records")).keys == learn(bands).keys


@pytest.mark.parametrize("zone", ["America/New_York", "+05:30", "UTC"])
def test_instants_are_read_on_the_clock_of_the_first_zone(zone):
    at = pd.Series(pd.date_range("2024-03-01", periods=700, freq="97min", tz="UTC"))
    local = at.dt.tz_convert(zone)
    clock = local.dt.tz_localize(None)
    expected = (clock - pd.Timestamp(0)).dt.total_seconds().to_numpy()[:, None]
    first = learn(local.to_frame("c"))
    assert_array_equal(first.numbers, expected)
    tokyo = at.dt.tz_convert("Asia/Tokyo").to_frame("c")
    as_json = json.loads(tokyo.to_json(orient="records", date_format="iso"))
    naive = clock.to_frame("c")
    for X in tokyo, pl.from_pandas(tokyo), tokyo.astype(str), as_json, naive, naive.astype(str):
        assert_array_equal(learn(X, first.schema).numbers, expected)
    assert learn(as_json[-1:], first.schema).numbers == expected[-1]


@pytest.mark.parametrize(
    "cells",
    [
        pd.to_datetime([None, NOON, NOON.replace(microsecond=250)]),
        pd.to_datetime([None, "2024-05-01"]),
        pd.to_timedelta([None, 90.5, -3, 200_000], "s"),
        pd.to_timedelta([None, 1, 2], "D"),
        [None, dt.time(1, 0, 5)],
        [None, True, False],
        [NAN, -1.5e-7, np.inf],
    ],
)
def test_what_pandas_writes_as_text_has_the_same_numbers(cells):
    X = pd.DataFrame({"c": cells, "d": 1})
    as_text = pd.read_csv(io.StringIO(X.to_csv(index=False)), dtype=str)
    assert_array_equal(learn(as_text).numbers, learn(X).numbers)


def test_a_zone_of_dateutil_keeps_its_summer_time():
    schema = learn(column(dt.datetime(2024, 1, 1, tzinfo=tz.gettz("Europe/Paris")))).schema
    assert learn(column("2024-05-01T10:30Z"), schema).numbers == SECONDS


def test_a_categorical_type_vouches_for_text_but_may_hold_sentences():
    X = pd.DataFrame({"c": [f"{n},5" for n in range(99)], "d": phrases(5000, 12, 99)})
    schema = learn(X.astype("category")).schema
    assert (schema.kinds, schema.texts) == (("category", "category"), [1])


def test_days_may_stand_among_categories():
    table = learn(column("7 days", "1 month"))
    assert table.keys == [["7 days", "1 month"]]
    assert_array_equal(table.numbers[:, 0], [7 * 86_400, NAN])


def test_a_lenient_schema_folds_codes_and_ignores_zones():
    schema = replace(Schema.start(["c", "d", "e"], 3, ["c"]), lenient=True)
    zoned = [NOON.replace(tzinfo=ZoneInfo(zone)) for zone in ("Asia/Tokyo", "UTC")] * 2
    rows = {"c": ["2.10", "2.1", "k7Qb", "K7QB"], "d": zoned, "e": [dt.timedelta(0, 1), 1, 1, 1]}
    table = learn(pd.DataFrame(rows), schema)
    assert table.keys == [["2.1", "k7qb"]]
    assert_array_equal(table.numbers[:, 1:], [[SECONDS, 1]] * 4)
    assert learn(pd.DataFrame({"c": [True], "d": NAN, "e": 1.5}), schema).keys == [["true"]]


def test_mostly_dates_among_other_text_are_refused():
    days = pd.date_range("2024-01-01", periods=40).astype(str).tolist()
    for cells in ["unknown", *days], [*days, "unknown"]:
        with pytest.raises(ValueError, match=r"(?=.*'unknown')(?=.*'c').*na_values"):
            learn(column(*cells))


def phrases(n_distinct, n_words, n_rows=1000):
    rng = np.random.default_rng(0)
    words = rng.integers(999, size=(n_distinct, n_words))[rng.integers(n_distinct, size=n_rows)]
    return [" ".join(f"w{k}" for k in row) for row in words]


@pytest.mark.parametrize(
    ("cells", "is_text"),
    [
        (phrases(5000, 12, 40), True),
        (phrases(5000, 3), True),
        (["no comment"] * 50 + phrases(5000, 12), True),
        ([text for text in phrases(5000, 12, 400) for _ in range(3)], True),
        (phrases(5000, 2), False),
        (phrases(300, 3), False),
        (phrases(40, 12), False),
    ],
    ids=["sentences", "titles", "late", "copied", "names", "shops", "canned"],
)
def test_sentences_are_several_words_that_seldom_repeat(cells, is_text):
    assert learn(column(*cells)).texts == [cells] * is_text
    assert learn(column(*cells), text=["c"]).texts == [cells]
    assert learn(column(*cells), categorical=["c"]).texts == []


def views_by_row(table):
    """Return what a learner is given of each row: each view that is not missing."""
    table, schema = table.as_of_each_row(), table.schema
    rows = [{("number", j): x for j, x in enumerate(row) if x == x} for row in table.numbers]
    for j, codes, keys in zip(schema.categories, table.codes.T, table.keys, strict=True):
        for row in np.flatnonzero(codes >= 0):
            rows[row]["category", j] = keys[codes[row]]
    for j, texts in zip(schema.texts, table.texts, strict=True):
        for row in np.flatnonzero(texts):
            rows[row]["text", j] = texts[row]
    return rows


def changing_rows(n_rows=700):
    rng = np.random.default_rng(0)
    utc = [NOON.replace(tzinfo=dt.UTC) + dt.timedelta(hours=row) for row in range(n_rows)]
    columns = {
        "shop": (np.arange(n_rows) // 15).tolist(),
        "rating": rng.integers(5, size=n_rows).tolist(),
        "amount": [1.0, 2.0, *rng.random(n_rows - 2).tolist()],
        "code": ["V45", "V45", "E1", *map(str, rng.integers(99, size=n_rows - 3))],
        "version": ["2.1", "2.2"] * 50 + ["2.10", "2.1"] * (n_rows // 2 - 50),
        "title": phrases(5000, 3, n_rows),
        "body": phrases(5000, 9, n_rows),
        "city": phrases(20, 2, n_rows),
        "at": ["2024-01-01", "2024-01-01T10:00+02:00", *(at.isoformat() for at in utc[2:])],
    }
    rows = pd.DataFrame(columns).to_dict("records")
    gapped = [{k: v if rng.random() < 0.9 else None for k, v in row.items()} for row in rows]
    return rows[:3] + gapped[3:]


@pytest.mark.parametrize(
    ("make", "size"), [(list, 1), (list, 7), (pd.DataFrame, 60), (pl.DataFrame, 600)]
)
def test_views_are_gained_at_the_same_rows_in_any_chunks(make, size):
    rows, found, schema = changing_rows(), [], None
    whole = learn(rows)
    assert set(whole.since) == {
        ("category", 0),
        ("number", 3),
        ("category", 4),
        ("text", 5),
        ("text", 6),
    }
    for start in range(0, len(rows), size):
        table = learn(make(rows[start : start + size]), schema)
        schema = restore(Schema, export(table.schema))
        found += views_by_row(table)
    assert (found, schema) == (views_by_row(whole), whole.schema)


def test_rows_that_are_not_learnt_are_no_evidence():
    rows, kept = changing_rows(), np.arange(5, 700, 3)
    assert learn(rows, rows=kept).schema == learn([rows[row] for row in kept]).schema


def test_many_values_with_a_unit_get_one_warning():
    cells = column(*(f"{n / 4} kg" for n in range(99)))
    with pytest.warns(UserWarning, match=r"Column 'c'.*'0.0 kg'"):
        schema = learn(cells).schema
    learn(cells, schema)


def test_points_between_thousands_get_a_warning():
    amounts = np.random.default_rng(0).exponential(800, 200).round()
    with pytest.warns(UserWarning, match="Column 'c'.*thousands="):
        learn(column(*np.where(amounts < 1000, amounts, amounts / 1000)))
    for harmless in amounts, amounts / 8, np.where(amounts < 1000, 999, amounts / 1000):
        assert learn(column(*harmless)).schema.numbers == [0]


def test_long_ids_that_a_gap_has_rounded_are_named():
    ids = [None, *(10**17 + k for k in range(50))]
    with pytest.warns(UserWarning, match="'shop' holds floats of over 16 digits"):
        TableEncoder().fit(pd.DataFrame({"shop": np.array(ids, float)}))
    exact = TableEncoder().fit(pd.DataFrame({"shop": pd.array(ids, "Int64")}))
    assert exact.kinds_ == {"shop": "number and category"}


@pytest.mark.parametrize("frequency", ["h", "D", "M", "Y"])
def test_periods_are_categories(frequency):
    X = pd.DataFrame({"period": pd.period_range("2020-01", periods=50, freq=frequency)})
    encoder = TableEncoder().fit(X)
    assert encoder.kinds_ == {"period": "category"}
    assert len(np.unique(encoder.transform(X).indices)) == 50
