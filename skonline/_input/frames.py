"""The one adapter of the containers that X comes in: frames, lists of dicts and arrays.

Frames of pandas, polars and Arrow are handled through narwhals, so none of these is imported.
Only where a call to narwhals takes longer than learning a row is pandas addressed directly.
"""

import copy
import reprlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import (
    get_pandas,
    get_pyarrow,
    is_pandas_dataframe,
    is_pandas_series,
    is_polars_dataframe,
    is_polars_lazyframe,
)
from numpy.typing import NDArray
from scipy import sparse

from skonline._input.cells import INEXACT, NUMERIC

# From this many rows on, a frame's own library finds a column's distinct cells sooner than Python.
_MANY_ROWS = 500


# What X is.


def is_frame(X: Any) -> bool:
    # The type is asked, as pandas offers each column as an attribute, whatever its name.
    return hasattr(type(X), "columns") and not is_polars_lazyframe(X)


def _is_dicts(X: Any) -> bool:
    return isinstance(X, list | tuple) and (not X or isinstance(X[0], Mapping))


def _is_pandas(X: Any) -> bool:
    return is_pandas_dataframe(X) or is_pandas_series(X)


def _is_arrow(X: Any) -> bool:
    return type(X).__module__.startswith("pyarrow")


def _wrapped(X: Any) -> Any:
    """Return a frame or a column as narwhals' own, and anything else as it is."""
    if _is_arrow(X):  # narwhals takes these only in their forms of several pieces.
        pa = get_pyarrow()
        if isinstance(X, pa.RecordBatch):
            X = pa.Table.from_batches([X])
        elif isinstance(X, pa.Array):
            X = pa.chunked_array([X])
    return nw.from_native(X, eager_only=True, allow_series=True, pass_through=True)


# Columns.


def column_names(X: Any) -> list[Any]:
    """Return the labels of a frame's columns, or the keys of the first dict; else none."""
    if is_pandas_dataframe(X):
        return X.columns.tolist()
    if is_frame(X):
        return X.schema.names if _is_arrow(X) else list(X.columns)
    return list(X[0]) if _is_dicts(X) and X else []


def text_names(labels: list[Any]) -> list[str] | None:
    """Return a frame's labels if they are names, which in scikit-learn means that all are text."""
    is_text = {isinstance(label, str) for label in labels}
    if len(is_text) > 1:
        raise TypeError(
            "Feature names are only supported if all input features have string names. "
            "Convert them with X.columns = X.columns.astype(str)."
        )
    if len(set(labels)) < len(labels):
        twice = next(label for label in labels if labels.count(label) > 1)
        raise ValueError(f"X has more than one column named {twice!r}: rename or drop one.")
    return list(map(str, labels)) if True in is_text else None


def column_of(X: Any, name: str, parameter: str) -> Any:
    """Return the column that a parameter names, in its library's type, or as a list."""
    if _is_dicts(X) and (not X or any(name in row for row in X)):
        return [row.get(name) for row in X]
    if name not in (names := column_names(X)):
        found = f"its columns are {reprlib.repr(names)}" if names else "its columns have no names"
        raise ValueError(f"{parameter}={name!r} is not a column of X: {found}.")
    return X[name]


def columns_of(X: Any) -> list[Any] | None:
    """Return all columns of a frame, each in its library's type, or None if X is no frame."""
    if is_pandas_dataframe(X):
        return [column for _, column in X.items()]
    if is_frame(X) and isinstance(frame := _wrapped(X), nw.DataFrame):
        return [column.to_native() for column in frame.iter_columns()]
    return None


def without_columns(X: Any, names: Sequence[str]) -> Any:
    """Return X without those of the named columns that it has."""
    if names and _is_dicts(X):
        return [{key: cell for key, cell in row.items() if key not in names} for row in X]
    present = [name for name in column_names(X) if name in names]
    return _wrapped(X).drop(present).to_native() if present else X


def as_array(values: Any) -> NDArray[Any]:
    """Like ``np.asarray``, but no value changes on the way."""
    if isinstance(values, list | tuple):  # NumPy would turn [1, "a"] into text.
        return np.asarray(values, dtype=object)
    if _is_arrow(values):
        if is_frame(values):
            return np.column_stack([as_array(column) for column in values.columns])
        if getattr(values, "null_count", 0):  # A dictionary column would fill in its first value.
            return np.fromiter(values.to_pylist(), object)
    elif type(values).__module__.startswith("polars") and _is_128_bits(getattr(values, "dtype", 0)):
        return np.fromiter(values.to_list(), object)
    return np.asarray(values)


def _is_128_bits(dtype: Any) -> bool:
    """Tell whether a type is one of polars' integers that NumPy has no match for."""
    return "Int128" in str(dtype)


def whole_matrix(X: Any) -> Any:
    """Return a frame of numbers as an array or a sparse matrix, or None if that is not safe."""
    if is_pandas_dataframe(X) and (dtypes := set(X.dtypes)):
        if all(isinstance(dtype, np.dtype) and dtype.kind in NUMERIC for dtype in dtypes):
            return X.to_numpy(None if len(dtypes) == 1 else np.float64)
        if all(_is_sparse_about_zero(dtype) for dtype in dtypes):
            common = get_pandas().SparseDtype(np.float64, 0)
            return (X if len(dtypes) == 1 else X.astype(common)).sparse.to_coo()
    elif is_polars_dataframe(X) and len(dtypes := set(X.dtypes)) == 1:
        dtype = dtypes.pop()
        if (dtype.is_float() or dtype.is_integer()) and not _is_128_bits(dtype):
            return X.to_numpy()
    return None


def is_usual_pandas(X: Any) -> bool:
    """Tell whether X is a pandas frame from which scikit-learn can take columns."""
    if not is_pandas_dataframe(X) or not len(X):
        return False
    dtypes = set(X.dtypes)
    if any(hasattr(dtype, "fill_value") for dtype in dtypes):
        return len(dtypes) == 1 and _is_sparse_about_zero(dtypes.pop())
    return all(dtype.isnative for dtype in dtypes if isinstance(dtype, np.dtype))


def _is_sparse_about_zero(dtype: Any) -> bool:
    fill = getattr(dtype, "fill_value", None)
    return isinstance(fill, int | float | np.generic) and dtype.kind in NUMERIC and fill == 0


# Rows. They stay in the caller's library, for the estimator to read.


def slice_rows(X: Any, start: int, stop: int) -> Any:
    """Return consecutive rows, which may share memory with X."""
    if _is_arrow(X):  # A slice would take the whole table along into each pickle.
        return _take_from_arrow(X, np.arange(start, min(stop, len(X))))
    return X.iloc[start:stop] if _is_pandas(X) else X[start:stop]


def copy_rows(X: Any, rows: NDArray[np.intp]) -> Any:
    """Return a copy of some rows that holds on to nothing else."""
    if isinstance(X, Sequence):
        return [copy.copy(X[row]) for row in rows.tolist()]
    if _is_arrow(X):
        return _take_from_arrow(X, rows)
    if _is_pandas(X):  # Its columns may be Arrow's too.
        return X.iloc[rows.min() : rows.max() + 1].take(rows - rows.min()).copy()
    return X[rows]


def _take_from_arrow(X: Any, rows: NDArray[np.intp]) -> Any:
    if not len(rows):
        return X[:0]
    # Arrow first joins the pieces of each column, so leave out all that is not needed.
    X, rows = X[rows.min() : rows.max() + 1], rows - rows.min()
    try:
        return X.take(rows)
    except NotImplementedError:  # Arrow can only slice some types, such as string views.
        if np.array_equal(rows, np.arange(len(X))):
            return X
        return join_rows([X.slice(row, 1) for row in rows.tolist()])


def layout_of(X: Any) -> object:
    """Return a key that tables share if `join_rows` can join them without converting a cell."""
    if isinstance(X, list):
        return list
    if isinstance(X, np.ndarray) or sparse.issparse(X):
        return type(X), X.dtype, X.shape[1:]
    if _is_arrow(X):
        return type(X), tuple(X.schema) if is_frame(X) else X.type
    if type(X).__module__.startswith(("pandas", "polars")):
        # Categorical columns of pandas can be joined even if their categories differ.
        dtypes = X.dtypes if is_frame(X) else [X.dtype]
        kinds = ("category" if getattr(d, "name", "") == "category" else d for d in dtypes)
        return type(X), tuple(column_names(X)), tuple(kinds)
    return id(X)


def join_rows(parts: list[Any]) -> Any:
    """Put tables of one layout below each other."""
    first = parts[0]
    if isinstance(first, list):
        return list(chain.from_iterable(parts))
    if isinstance(first, np.ndarray):
        return np.concatenate(parts)
    if sparse.issparse(first):
        return type(first)(sparse.vstack(parts))  # SciPy 1.11 stacks arrays into a matrix.
    if _is_pandas(first):
        joined = get_pandas().concat(parts)
        if first.ndim == 1 or all(dtype.name != "category" for dtype in first.dtypes):
            return joined
        # pandas makes objects of categories that differ.
        return joined.astype(dict.fromkeys(first.select_dtypes("category"), "category"))
    if is_frame(first):
        return nw.concat(map(_wrapped, parts)).to_native()
    return nw.concat(_wrapped(part).alias("").to_frame() for part in parts)[""].to_native()


# Cells, for the readers of raw tables and of times.


class ZonedDates(NamedTuple):
    """A column of dates with a time zone."""

    utc: NDArray[np.datetime64]
    series: Any  # narwhals' Series

    def first(self) -> Any:
        """Return the first date as a ``datetime``, or None if all are missing."""
        known = np.flatnonzero(~np.isnat(self.utc))
        return self.series[known[:1].tolist()].to_list()[0] if len(known) else None


class Column:
    """One column of any library, or a list or an array of cells."""

    def __init__(self, native: Any) -> None:
        self._native = native

    @cached_property
    def _series(self) -> Any:
        """The column as narwhals' Series, or None if it is of no frame library."""
        if isinstance(self._native, list | np.ndarray):
            return None
        series = _wrapped(self._native)
        return series if isinstance(series, nw.Series) else None

    @property
    def is_categorical(self) -> bool:
        dtype = getattr(self._native, "dtype", None)
        if isinstance(dtype, np.dtype) or getattr(dtype, "type", None) is str:
            return False
        if type(dtype).__name__ == "PeriodDtype":
            return True
        return self._series is not None and self._series.dtype in (nw.Categorical, nw.Enum)

    @cached_property
    def typed(self) -> NDArray[Any] | ZonedDates | None:
        """The numbers, dates or durations of a column that has such a type, and else None."""
        native = self._native
        if isinstance(native, list):
            return None
        if isinstance(dtype := getattr(native, "dtype", None), np.dtype):
            return np.asarray(native) if dtype.kind in NUMERIC + "Mm" else None
        if getattr(dtype, "type", None) is str or (series := self._series) is None:
            return None
        dtype = series.dtype
        is_integer = dtype.is_integer() and not _is_128_bits(dtype)
        others = (nw.Boolean, nw.Datetime, nw.Date, nw.Duration)
        if not (is_integer or dtype.is_float() or dtype in others):
            return None
        if getattr(dtype, "time_zone", None):
            utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
            return ZonedDates(utc, series) if utc.dtype.kind == "M" else None
        values = series.to_numpy()
        if is_integer and values.dtype.kind == "f" and (np.abs(values) >= INEXACT).any():
            return None  # A gap has made floats of them, which would round long IDs.
        return values if values.dtype.kind in NUMERIC + "Mm" else None

    @cached_property
    def cells(self) -> list[Any]:
        """Each cell as an object of its own."""
        native = self._native
        if isinstance(native, list):
            return native
        typed = self.typed
        if isinstance(typed, np.ndarray) and (
            typed.dtype.kind in "Mm" or typed.dtype == np.float32
        ):
            return list(typed)  # Python's own types would not tell what they were.
        if hasattr(native, "tolist"):
            return native.tolist()
        return list(native) if self._series is None else self._series.to_list()

    @cached_property
    def distinct(self) -> tuple[NDArray[np.integer], list[Any]]:
        """Each row's position in a list of cells (or -1 if it is missing), and that list.

        Equal cells mostly share an entry, so that a reader need look at each only once.
        """
        if len(self._native) >= _MANY_ROWS and (found := self._distinct_by_library()) is not None:
            return found
        cells = self.cells
        if len(cells) == 1:
            return np.zeros(1, np.intp), cells
        # Equal cells of these types read alike. Dates of two zones do not, and lists have no hash.
        if not set(map(type, cells)) <= {str, int, float, type(None)}:
            return np.arange(len(cells)), cells
        positions = {cell: position for position, cell in enumerate(dict.fromkeys(cells))}
        return np.fromiter(map(positions.__getitem__, cells), np.intp, len(cells)), list(positions)

    def _distinct_by_library(self) -> tuple[NDArray[np.integer], list[Any]] | None:
        native = self._native
        if isinstance(typed := self.typed, np.ndarray) and typed.dtype.kind in NUMERIC:
            if typed.dtype == np.float64 and is_pandas_series(native):  # Hashing beats sorting.
                codes, values = get_pandas().factorize(typed)
            else:
                values, codes = _distinct_numbers(typed)
            return codes, Column(values).cells
        if is_pandas_series(native):
            if getattr(native.dtype, "storage", None) == "pyarrow" and native.dtype.type is str:
                return _distinct_arrow_strings(native.array.__arrow_array__())
            # A cell may have no hash, and pandas fails on some of Arrow's dictionary types.
            with suppress(TypeError, OverflowError, NotImplementedError):
                codes, distinct = native.factorize()
                cells = distinct.tolist()
                if native.dtype != object or set(map(type, cells)) == {str}:
                    return codes, cells
        elif (series := self._series) is not None and series.dtype == nw.String:
            if series.implementation.is_pyarrow():
                return _distinct_arrow_strings(series.to_native())
            cells = series.unique(maintain_order=True).to_list()
            codes = series.replace_strict(cells, range(len(cells)), return_dtype=nw.Int32)
            return codes.to_numpy(), cells
        return None


def _distinct_numbers(numbers: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return ``np.unique(numbers, return_inverse=True)``, by counting where that beats sorting."""
    if numbers.dtype == np.int64 and int(numbers.max()) - int(numbers.min()) < 8 * len(numbers):
        offsets = numbers - numbers.min()
        codes = np.bincount(offsets)
        present = np.flatnonzero(codes)
        codes[present] = np.arange(len(present))
        return present + numbers.min(), codes[offsets]
    return np.unique(numbers, return_inverse=True)


def _distinct_arrow_strings(column: Any) -> tuple[NDArray[np.integer], list[Any]]:
    encoded = column.cast("large_string").combine_chunks().dictionary_encode()
    codes = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
    return codes.to_numpy(), encoded.dictionary.to_numpy(zero_copy_only=False).tolist()


class Source:
    """A chunk of a raw table in any container, seen as names and columns.

    Parameters
    ----------
    X : frame, list of dicts or 2-D array-like
        The chunk.
    keys : sequence of str or None
        The columns to find in dicts. None means every key that they have.

    Attributes
    ----------
    names : list of str or None
        The columns' names, if they have any.
    shape : (int, int)
        The numbers of rows and of columns.
    """

    def __init__(self, X: Any, keys: Sequence[str] | None) -> None:
        self.names: list[str] | None = None
        self._columns: dict[int, Column] = {}
        if _is_dicts(X) and X:
            self.names = _keys_of(X, keys)
            self.shape: tuple[int, ...] = len(X), len(self.names)
        elif is_frame(X):
            self.names, self.shape = text_names(column_names(X)), X.shape
        else:
            X = _as_table_array(X)
            self.shape = X.shape
        self._X = X

    @cached_property
    def matrix(self) -> NDArray[Any] | None:
        """All cells as an array of numbers, if the container has them so, and else None."""
        matrix = self._X if isinstance(self._X, np.ndarray) else whole_matrix(self._X)
        return matrix if isinstance(matrix, np.ndarray) and matrix.dtype.kind in NUMERIC else None

    def column(self, position: int, as_numbers: bool = False) -> Column:
        """Return a column. With `as_numbers` it may come from `matrix`, which is much quicker."""
        if position not in self._columns:
            self._columns[position] = Column(self._native_column(position, as_numbers))
        return self._columns[position]

    def _native_column(self, position: int, as_numbers: bool) -> Any:
        X = self._X
        if isinstance(X, np.ndarray):
            return X[:, position]
        if isinstance(X, list | tuple) and self.names:
            return [row.get(self.names[position]) for row in X]
        if as_numbers and self.matrix is not None:
            numbers = self.matrix[:, position]
            if not (np.abs(numbers) >= INEXACT).any():  # Else it may have rounded long integers.
                return numbers
        return self._native_columns[position]

    @cached_property
    def _native_columns(self) -> list[Any]:
        if (columns := columns_of(self._X)) is None:
            raise TypeError(f"X must be a table in memory, but is a {type(self._X).__name__}.")
        return columns


def _keys_of(rows: Sequence[Any], keys: Sequence[str] | None) -> list[str]:
    """Check a list of dicts, and return the names of its columns."""
    known = None if keys is None else set(keys)
    for number, row in enumerate(rows):
        if type(row) is not dict and not isinstance(row, Mapping):
            raise ValueError(f"Row 0 of X is a dict, but row {number} is {row!r}.")
        if known is not None and not row.keys() <= known:
            unknown = next(key for key in row if key not in known)
            raise ValueError(
                f"Row {number} of X has the key {unknown!r}, which the first chunk did not "
                f"have; the columns are {list(keys or ())}. Drop the key, or give it in "
                "the first chunk, where its value may be None."
            )
    if keys is not None:
        return list(keys)
    names = list(dict.fromkeys(chain.from_iterable(rows)))
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"The keys of X name its columns and must be text, got {name!r}.")
    return names


def _as_table_array(X: Any) -> NDArray[Any]:
    if sparse.issparse(X):
        raise TypeError(
            "Sparse data was passed, but a table of dense columns is required. Pass the raw "
            "columns, or X.toarray(); the linear classifiers take sparse input as it is."
        )
    array = as_array(X)
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported: X must hold real numbers.")
    if np.ma.is_masked(X):
        array = np.where(X.mask, np.array(None), array)
    if array.shape == (0,):
        array = array.reshape(0, 0)
    if array.ndim != 2:
        raise ValueError(
            "X must be a table: a pandas, polars or Arrow frame, a list of dicts, or a 2-D "
            f"array with rows of one length. Got {type(X).__name__} of shape {array.shape}. "
            "Reshape your data: one event is [event], and one column is frame[[name]]."
        )
    return array
