"""The reader of raw tables, against values written out by hand."""

import datetime as dt
import warnings
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from skonline._input.table import Schema, category_key, date_parts, hash_key, read_table
from skonline._solver.storage import export, restore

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
            assert_array_equal(table.hashes()[0], whole.hashes()[row])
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
        (dt.timedelta(minutes=2), "number", 120),
        (dt.time(1, 0, 5), "number", 3605),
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
    cells = ["100", -0.0, "-0", "0.50", "12E3", True, 2**70]
    assert list(map(category_key, cells)) == ["100", "0", "0", "0.5", "12e3", "true", str(2**70)]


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
    assert learn(column("0"), schema).schema.kinds == ("category",)
    assert schema.kinds == ("empty",)


def test_plain_text_is_read_in_number_and_date_columns():
    numbers = learn(column(" 2.5", "", "-1e3"), learn(column(1)).schema).numbers
    assert_array_equal(numbers[:, 0], [2.5, NAN, -1000])
    assert learn(column("2024-05-01 12:30"), learn(column(NOON)).schema).numbers == SECONDS


@pytest.mark.parametrize("before", [0, 2])
@pytest.mark.parametrize(
    ("first", "cell"),
    [(1, cell) for cell in ("1,5", "1_0", "#REF!", "inf", np.inf, 10**400, NOON)]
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


@pytest.mark.parametrize(
    "cells",
    [
        *([cell] for cell in ("1,234.50", "3,5", "1 234,5", "$12", "-3", "12 %", "1'200")),
        *([cell] for cell in ("2024-05-01", "1/5/24 3:00 PM", "01.05.2024", "May 1, 2024")),
        *([cell] for cell in ("1-May-24", "2024-05-01T12:30:00Z", "Wed, 01 May 2024 12:30:00")),
        ["12"] * 2000 + ["#DIV/0!"],
        ["12"] * 2000 + ["1,200"],
        ["12"] * 9 + ["about 5"],
        ["12.5 kg"],
    ],
    ids=lambda cells: cells[-1],
)
def test_measurements_and_dates_as_text_get_one_warning(cells):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        learn(column(*cells), learn(column(*cells), learn(column("7")).schema).schema)
        learn(column(*cells), categorical=["c"])
    (message,) = (str(warning.message) for warning in caught)
    assert "Column 'c'" in message
    assert repr(cells[-1]) in message


@pytest.mark.parametrize(
    "cells", [["101"] * 9 + ["A7"], ["10.100.200.100"], ["may"], ["555-1234"], ["1.5", "a", "b"]]
)
def test_codes_get_no_warning(cells):
    assert learn(column(*cells)).schema.kinds == ("category",)


def test_the_warning_names_the_cell_that_is_no_number():
    with pytest.warns(UserWarning, match="'ca. 7.5'"):
        learn(column(*["1.5"] * 9, "ca. 7.5"))


def test_points_between_thousands_get_a_warning():
    amounts = np.random.default_rng(0).exponential(800, 200).round()
    with pytest.warns(UserWarning, match="Column 'c'.*thousands="):
        learn(column(*np.where(amounts < 1000, amounts, amounts / 1000)))
    for harmless in amounts, amounts / 8, np.where(amounts < 1000, 999, amounts / 1000):
        assert learn(column(*harmless)).schema.kinds == ("number",)
