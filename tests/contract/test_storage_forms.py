"""However a table is stored, it gives the same model and scores, and is left as it was."""

import pickle

import numpy as np
import pandas as pd
import pytest
from contract_cases import (
    ENSEMBLE,
    MAIN,
    MIDDLE,
    NAMES,
    SELECTOR,
    SPARSE_CW,
    assert_close,
    assert_same_model,
    every_case,
    main_cases,
    readers,
)
from contract_forms import FORMS, FRAMES, SPARSE, as_pandas, densified, takes
from scipy import sparse


def contents(table):
    """Return what a table holds, less the flags that SciPy caches on it."""
    if sparse.issparse(table) and table.format != "dok":
        table = {name: part for name, part in vars(table).items() if isinstance(part, np.ndarray)}
        return [(part.flags.writeable, pickle.dumps(part.copy())) for part in table.values()]
    if isinstance(table, np.ndarray):
        return table.flags.writeable, table.dtype, table.tolist()
    return table.rows() if hasattr(table, "get_columns") else densified(table).tolist()


def check_form(case, form):
    if not takes(case, form):
        return
    X, y = case.data(150)
    expected = case.streamed(X, y, cuts=())
    first, second = FORMS[form](X[:70]), FORMS[form](X[70:])
    before = contents(second)
    model = case.new().partial_fit(first, y[:70], case.classes).partial_fit(second, y[70:])
    assert_same_model(model, expected)
    for read, reference in zip(readers(model), readers(expected), strict=True):
        assert_close(densified(read(second)), reference(X[70:]), read.__name__)
    assert_same_model(case.new().fit(second, y[70:]), case.new().fit(X[70:], y[70:]))
    assert contents(second) == before
    assert list(getattr(model, "feature_names_in_", [])) == (NAMES if form in FRAMES else [])


@every_case
def test_each_family_of_forms(case):
    for form in ("fortran", "unsorted duplicates", "pandas nullable"):
        check_form(case, form)


@pytest.mark.parametrize("form", FORMS)
def test_each_form(form):
    for case in MAIN:
        check_form(case, form)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_without_rows(form):
    X, y = SELECTOR.data()
    model = SELECTOR.new().fit(FORMS[form](X[:100]), y[:100])
    try:
        nothing = FORMS[form](X[:0])
    except ValueError:
        pytest.skip("this form cannot be built without rows")
    assert model.partial_fit(nothing, []).n_samples_seen_ == 100
    assert [read(nothing).shape[0] for read in readers(model)] == [0] * len(readers(model))


@pytest.mark.parametrize(
    "form", ["fortran", "float32", "64-bit indices", "mixed indices", "csr of float16"]
)
def test_tables_too_large_to_convert_at_once(form):
    X, y = SELECTOR.data(80_000 if form in SPARSE else 25_000)
    table, weights = FORMS[form](X), np.resize([1, 1, 0, 1, 1], len(y))
    for case in (ENSEMBLE, SPARSE_CW):
        model = case.new().fit(table, y > 0).partial_fit(table, y > 0, None, weights)
        expected = case.new().fit(X, y > 0).partial_fit(X, y > 0, None, weights)
        assert_same_model(model, expected)
        assert_close(model.decision_function(table), expected.decision_function(X))


@main_cases
def test_a_table_mapped_from_a_file(case, tmp_path):
    X, y = case.data()
    np.save(tmp_path / "X.npy", X)
    np.save(tmp_path / "y.npy", y)
    X_mapped, y_mapped = (np.load(tmp_path / name, mmap_mode="r") for name in ("X.npy", "y.npy"))
    model = case.streamed(X_mapped, y_mapped, y_mapped * 0 + 1)
    assert_same_model(model, case.streamed(X, y))
    assert_close(model.decision_function(X_mapped), model.decision_function(X))


@every_case
def test_types_may_change_from_chunk_to_chunk(case):
    X, y = case.data()
    X = (X > 0).astype(float)
    forms = [lambda X, t=t: X.astype(t) for t in ("bool", "float32", "uint64", "float64", "int8")]
    forms.append(lambda X: (sparse.csr_array if case.is_linear else np.array)(X.astype(bool)))
    for turn in (forms, forms[::-1]):
        model = case.new()
        for form, rows in zip(turn, np.split(np.arange(len(y)), len(turn)), strict=True):
            model.partial_fit(form(X[rows]), y[rows], case.classes)
        assert_same_model(model, case.streamed(X, y))


@every_case
def test_the_model_keeps_no_view_of_its_input(case):
    X, y = case.data()
    weights = np.resize([0.5, 2], len(y))
    classes, parts = case.classes, [part[:MIDDLE].copy() for part in (X, y, weights)]
    model = case.new().partial_fit(parts[0], parts[1], classes, parts[2])
    for part, original in zip(parts, (X, y, weights), strict=True):
        np.testing.assert_array_equal(part, original[:MIDDLE])
    for buffer in (classes, *parts):  # A reader may fill the same buffers again.
        buffer[:] = 1
    model.partial_fit(X[MIDDLE:], y[MIDDLE:], None, weights[MIDDLE:])
    assert_same_model(model, case.streamed(X, y, weights))
    assert list(model.classes_) == list(case.classes)


@pytest.mark.parametrize("as_sparse", [False, True])
def test_one_hot_columns_beside_numbers(as_sparse):
    X, y = SELECTOR.data()
    frame = pd.get_dummies(as_pandas(X), columns=["a"], sparse=as_sparse)
    dense = frame.to_numpy(float)
    expected = SELECTOR.new().fit(dense, y)
    for table in (frame, frame.astype(pd.SparseDtype(float, 0) if as_sparse else object)):
        assert_same_model(SELECTOR.new().fit(table, y), expected)


def test_pandas_output_keeps_the_index_and_the_types():
    X, y = SELECTOR.data()
    frame = as_pandas(X, "Int64", "float32", "category")
    model = SELECTOR.new().set_output(transform="pandas").fit(frame, y)
    pd.testing.assert_frame_equal(model.transform(frame), frame.loc[:, model.get_support()])
