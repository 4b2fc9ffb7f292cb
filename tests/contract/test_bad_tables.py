"""Each method refuses a bad X, says where the fault is, and leaves the model as it was."""

from datetime import date
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from contract_cases import (
    ENSEMBLE,
    MAIN_LINEAR,
    MIDDLE,
    N_FEATURES,
    NAMES,
    SELECTOR,
    assert_same_model,
    every_case,
    linear_cases,
    main_cases,
    readers,
    unchanged,
)
from contract_forms import DENSE, FORMS, FRAMES, as_arrow, as_pandas, as_polars
from scipy import sparse
from sklearn.exceptions import NotFittedError

N_ROWS, ROW, COLUMN = 40, 37, 2


def check_refusal(case, spoil, message, error=ValueError, good=np.asarray, fit_too=True):
    """Offer a spoilt table to every method of a model that has learnt from `good` ones."""
    X, y = case.data(N_ROWS)
    bad, new, model = spoil(X.copy()), case.new(), case.new()
    model.partial_fit(good(X), y, case.classes).partial_fit(good(X), y)
    calls = [partial(model.partial_fit, y=y), partial(model.score, y=y), *readers(model)]
    if hasattr(model, "set_output"):
        calls.append(case.new().set_output(transform="pandas").fit(good(X), y).transform)
    if fit_too:
        calls += [partial(m.fit, y=y) for m in (model, new)]
        calls.append(partial(new.partial_fit, y=y, classes=case.classes))
    with unchanged(model, new):
        for call in calls:
            with pytest.raises(error, match=message):
                call(bad)


def cell(value, dtype=float):
    def spoil(X):
        X = X.astype(dtype)
        X[ROW, COLUMN] = value
        return X

    return spoil


@every_case
def test_the_corrected_call_works_as_if_nothing_had_happened(case):
    X, y = case.data()
    bad, model = X.astype(object), case.new()
    bad[[MIDDLE - 1, -1], 0] = 1j  # Raw tables may hold NaN, infinity and text, but not this.
    with pytest.raises((ValueError, TypeError), match="row 300"):
        model.partial_fit(bad[:MIDDLE], y[:MIDDLE], case.classes)
    with pytest.raises(NotFittedError):
        model.predict(X)
    model.partial_fit(X[:MIDDLE], y[:MIDDLE], case.classes)
    for learn in (model.partial_fit, model.fit):
        with pytest.raises((ValueError, TypeError), match="row 298"):
            learn(bad[MIDDLE:], y[MIDDLE:])
    assert_same_model(model.partial_fit(X[MIDDLE:], y[MIDDLE:]), case.streamed(X, y))


@linear_cases
def test_a_bad_cell_with_each_option(case):
    check_refusal(case, cell(np.inf), "infinity in row 37, column 2")


def _holds_nan(form):
    try:
        with np.errstate(invalid="raise"):
            FORMS[form](cell(np.nan)(np.ones((N_ROWS, N_FEATURES))))
    except (FloatingPointError, ValueError, pl.exceptions.PolarsError):
        return False
    return True


@pytest.mark.parametrize("form", list(filter(_holds_nan, FORMS)))
def test_nan_or_null_in_each_form(form):
    where = "row 37, column 'c'" if form in FRAMES else "row 37, column 2"
    spoil = lambda X: FORMS[form](cell(np.nan)(X))  # noqa: E731
    check_refusal(SELECTOR, spoil, f"NaN.* {where}", good=FORMS[form])


def _masked(X):
    return np.ma.array(X, mask=np.isnan(cell(np.nan)(X)))


BAD_CELLS = {
    "minus infinity": (cell(-np.inf, "float16"), "infinity"),
    "huge": (cell(-1.1e100), "a magnitude over 1e\\+100"),
    "huge long float": (cell(np.finfo(np.longdouble).max, np.longdouble), "a magnitude over"),
    "huge integer": (cell(-(10**400), object), "a magnitude over"),
    "huge sum of duplicates": (
        lambda X: sparse.coo_array(([1e100] * 2, ([ROW] * 2, [COLUMN] * 2)), X.shape),
        "a magnitude over",
    ),
    "None": (cell(None, object), "a missing value"),
    "pandas NA": (cell(pd.NA, object), "a missing value"),
    "signalling NaN": (cell(Decimal("sNaN"), object), "NaN"),
    "masked": (_masked, "a masked value"),
    "list of masked rows": (lambda X: list(_masked(X)), "a masked value"),
    "digits as text": (cell("3", object), "the text '3'"),
    "text in a list": (lambda X: cell("n/a", object)(X).tolist(), "the text 'n/a'"),
    "date": (cell(date(2020, 1, 2), object), "the date or time 2020-01-02"),
    "time span": (cell(np.timedelta64(3, "D"), object), "the date or time 3 days"),
    "complex": (cell(1j, object), "1j"),
}


@pytest.mark.parametrize("name", BAD_CELLS)
def test_each_kind_of_bad_cell(name):
    spoil, what = BAD_CELLS[name]
    for case in MAIN_LINEAR:
        check_refusal(case, spoil, f"{what}.* in row 37, column 2")


def _pandas_with(values, dtype=None):
    return lambda X: as_pandas(X).assign(c=pd.array(values, dtype))


def _polars_with(values, dtype=None):
    return lambda X: as_polars(X).with_columns(c=pl.Series(values, dtype=dtype))


def _arrow_with(values):
    return lambda X: as_arrow(X).set_column(COLUMN, "c", pa.array(values))


GAP = [*[True] * ROW, None, False, False]
DAYS = [date(2020, 1, 2)] * N_ROWS
BAD_COLUMNS = {
    "pandas booleans": (_pandas_with(GAP, "boolean"), "missing value in row 37"),
    "pandas arrow booleans": (_pandas_with(GAP, "bool[pyarrow]"), "missing value in row 37"),
    "pandas text": (_pandas_with(["7"] * N_ROWS, "string"), "the text '7' in row 0"),
    "pandas categories": (_pandas_with(["x"] * N_ROWS, "category"), "the text 'x' in row 0"),
    "pandas dates": (_pandas_with(DAYS, "datetime64[ns]"), "date or time 2020.* in row 0"),
    "pandas zoned dates": (_pandas_with(DAYS, "datetime64[ns, UTC]"), "date or time .* in row 0"),
    "pandas time spans": (_pandas_with([1] * N_ROWS, "timedelta64[ns]"), "time .* in row 0"),
    "polars booleans": (_polars_with(GAP), "missing value in row 37"),
    "polars integers": (_polars_with(GAP, pl.Int32), "missing value in row 37"),
    "polars nulls": (_polars_with([None] * N_ROWS), "missing value in row 0"),
    "polars text": (_polars_with(["7"] * N_ROWS), "the text '7' in row 0"),
    "polars dates": (_polars_with(DAYS), "date or time 2020.* in row 0"),
    "polars arrays": (_polars_with(np.ones((N_ROWS, 2))), r"array\(.* in row 0"),
    "arrow booleans": (_arrow_with(GAP), "missing value in row 37"),
    "arrow dates": (_arrow_with(DAYS), "date or time 2020.* in row 0"),
}


@pytest.mark.parametrize("name", BAD_COLUMNS)
def test_each_kind_of_bad_column(name):
    spoil, what = BAD_COLUMNS[name]
    check_refusal(SELECTOR, spoil, f"{what}, column 'c'", good=as_pandas)


def test_columns_may_be_named_like_the_attributes_of_a_table():
    names = ["column_names", "schema", "get_columns", "dtype", "format", *NAMES[5:]]
    frame = partial(pd.DataFrame, columns=names)
    spoil = lambda X: frame(cell(np.nan)(X))  # noqa: E731
    check_refusal(SELECTOR, spoil, "row 37, column 'get_columns'", good=frame)


def test_a_container_in_a_cell_is_a_type_error():
    for form in (np.asarray, DENSE["lists"]):
        spoil = lambda X, form=form: form(cell([1, 2], object)(X))  # noqa: E731
        check_refusal(SELECTOR, spoil, "a list in row 37, column 2", TypeError)


NO_TABLES = {
    "one row": (lambda X: X[0], "Reshape your data"),
    "three axes": (lambda X: X[:, :, None], "dim 3"),
    "no columns": (lambda X: X[:, :0], "0 feature"),
    "uneven rows": (lambda X: [*X[:-1].tolist(), [1, 2]], "Row 39 of X has 2 features"),
    "complex": (lambda X: X + 0j, "Complex data"),
    "sparse complex": (lambda X: sparse.csr_array(X * 1j), "Complex data"),
    "texts": (lambda X: ["a word"] * len(X), "table of numbers.*list of str"),
    "records": (lambda X: as_pandas(X).to_dict("records"), "table of numbers.*list of dict"),
    "generator": (lambda X: (row for row in X), "table of numbers.*generator"),
    "lazy frame": (lambda X: as_polars(X).lazy(), "table of numbers.*LazyFrame"),
    "None": (lambda X: None, "table of numbers.*None"),
}


@pytest.mark.parametrize("name", NO_TABLES)
def test_what_is_no_table(name):
    check_refusal(SELECTOR, *NO_TABLES[name])


def broken(layout, part, change):
    """Alter a part of a matrix after SciPy has checked it."""

    def spoil(X):
        matrix = sparse.csr_array(X).asformat(layout)
        altered = change(getattr(matrix, part))
        if altered is not None:
            setattr(matrix, part, altered)
        return matrix

    return spoil


def put(position, value):
    return lambda array: array.__setitem__(position, value)


BROKEN = {
    "index at the width": ("csr", "indices", put(-1, N_FEATURES)),
    "index far out": ("csr", "indices", put(0, 2**31 - 1)),
    "negative index": ("csr", "indices", put(5, -1)),
    "index beyond 32 bits": ("csr", "indices", lambda indices: indices.astype(np.int64) + 2**32),
    "fractional indices": ("csr", "indices", lambda indices: indices + 0.5),
    "too few indices": ("csr", "indices", lambda indices: indices[:-5]),
    "too few values": ("csr", "data", lambda values: values[:-5]),
    "falling indptr": ("csr", "indptr", put(3, 0)),
    "indptr far out": ("csr", "indptr", put(3, 10**9)),
    "indptr past the end": ("csr", "indptr", put(-1, 10**9)),
    "negative indptr": ("csr", "indptr", put(0, -(10**9))),
    "short indptr": ("csr", "indptr", lambda starts: starts[:-3]),
    "csc index": ("csc", "indices", put(0, 10**9)),
    "csc indptr": ("csc", "indptr", put(3, 10**9)),
    "coo row": ("coo", "row", put(0, 10**9)),
    "coo column": ("coo", "col", put(0, -1)),
    "coo values": ("coo", "data", lambda values: values[:-5]),
    "bsr index": ("bsr", "indices", put(0, 10**9)),
    "lil index": ("lil", "rows", lambda rows: rows[0].__setitem__(-1, 10**9)),
    "lil values": ("lil", "data", lambda values: values[0].extend([1.0] * 1000)),
    "dia offsets": ("dia", "offsets", lambda offsets: offsets[:-5]),
}


@pytest.mark.parametrize("name", BROKEN)
def test_each_kind_of_broken_sparse_matrix(name):
    check_refusal(SELECTOR, broken(*BROKEN[name]), "malformed")


@linear_cases
def test_a_broken_sparse_matrix_with_each_option(case):
    check_refusal(case, broken(*BROKEN["index at the width"]), "index 12 in row 39 is out of range")


def test_inverse_transform_checks_its_table_too():
    X, y = SELECTOR.data()
    model = SELECTOR.new().fit(X, y)
    kept = model.transform(X)
    np.testing.assert_array_equal(model.inverse_transform(kept), X * model.get_support())
    with pytest.raises(ValueError, match="malformed"):
        model.inverse_transform(broken(*BROKEN["index far out"])(kept))
    with pytest.raises(ValueError, match="row 37, column 2"):
        model.inverse_transform(cell(np.nan)(kept))


@every_case
def test_another_width(case):
    message = r"X has 13 features, but \w+Classifier is expecting 12 features as input"
    form = sparse.csr_array if case.is_linear else np.asarray
    check_refusal(case, lambda X: form(np.c_[X, X[:, 0]]), message, fit_too=False)


@main_cases
@pytest.mark.parametrize("form", ["pandas", "polars", "arrow table", "arrow batch"])
def test_renamed_reordered_or_missing_columns(case, form):
    good = FRAMES[form]

    def pick(names):
        return lambda X: good(X)[names] if form in ("pandas", "polars") else good(X).select(names)

    check = partial(check_refusal, case, good=good, fit_too=False)
    check(pick(NAMES[::-1]), "must be in the same order as they were in fit")
    check(pick(NAMES[1:]), "seen at fit time, yet now missing:\n- a")
    check(lambda X: as_pandas(X).rename(columns={"a": "z"}), "unseen at fit time:\n- z")


@main_cases
def test_names_on_one_side_only_draw_a_warning(case):
    X, y = case.data()
    for fitted, given in ((X, as_pandas(X)), (as_pandas(X), X)):
        model = case.new().fit(as_pandas(X), y).fit(fitted, y)
        for read in readers(model):
            with pytest.warns(UserWarning, match="feature names") as caught:
                read(given)
            assert len(caught) == 1


def test_a_compact_copy_checks_names_too_long_to_keep():
    X, y = ENSEMBLE.data()
    frame = as_pandas(X).rename(columns=lambda name: name * 1000)
    compact = ENSEMBLE.new().fit(frame, y).compact()
    assert not hasattr(compact, "feature_names_in_")
    assert compact.score(frame, y) > 0.9
    with pytest.raises(ValueError, match="feature names should match"):
        compact.predict(frame.iloc[:, ::-1])
