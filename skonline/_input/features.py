"""Checks of X: any table of finite numbers becomes a numeric array or a CSR matrix."""

import reprlib
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array

from skonline._input.sparse import check_sparse
from skonline._solver.rows import canonical
from skonline._solver.scans import largest_magnitude

# Its square, times the largest cost and summed over any stream, is still finite.
MAX_MAGNITUDE = 1e100
_NUMERIC = "biuf"


class Features(NamedTuple):
    matrix: Any  # 2-D and numeric: an array, or CSR with sorted indices and no duplicates
    peak: float  # the largest magnitude in it


def check_features(X: Any) -> Features:
    """Refuse X unless all of it can be learnt from. It may have no rows."""
    plain = type(X) is np.ndarray and X.dtype.kind in _NUMERIC
    matrix = X if plain else _as_numbers(X)
    if matrix.ndim != 2 or not matrix.shape[1]:
        matrix = _check_shape(matrix)
    values = matrix if type(matrix) is np.ndarray else matrix.data
    peak = _peak(values)
    if not peak <= MAX_MAGNITUDE:
        row, column = locate(matrix, ~(np.abs(values) <= np.float64(MAX_MAGNITUDE)))
        raise _bad_cell(X, row, column, _describe(matrix[row, column]))
    return Features(matrix, peak)


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def locate(matrix: Any, marks: np.ndarray) -> tuple[int, int]:
    """Return the row and column of the largest of `marks`, which has one for each stored value."""
    position = int(marks.argmax())
    if not issparse(matrix):
        return divmod(position, matrix.shape[1])
    row = np.searchsorted(matrix.indptr, position, side="right") - 1
    return int(row), int(matrix.indices[position])


def cell_name(X: Any, row: int, column: int) -> str:
    """Say where a cell is: rows by position from 0, columns by name if they have one."""
    names = getattr(X, "column_names", None) or getattr(X, "columns", None)
    label = names[column] if names is not None else column
    return (
        f"row {row}, column {label!r}" if isinstance(label, str) else f"row {row}, column {label}"
    )


def _peak(values: np.ndarray) -> float:
    if values.dtype == np.float64 and values.flags.forc:
        return largest_magnitude(canonical(values.ravel("K"), np.float64))
    if not values.size:
        return 0.0
    return max(float(values.max()), -float(values.min()))


def _describe(value: Any) -> str:
    if value != value:
        return "NaN or a missing value"
    if abs(value) == np.inf:
        return "infinity"
    return f"{value:.3g}, a magnitude over {MAX_MAGNITUDE:g},"


def _bad_cell(X: Any, row: int, column: int, what: str) -> ValueError:
    return ValueError(
        f"Input X contains {what} in {cell_name(X, row, column)}. Every cell must be a finite "
        "number: impute, encode or drop what is not."
    )


def _check_shape(matrix: Any) -> np.ndarray:
    if matrix.shape in ((0,), (0, 0)):  # An empty list or frame has no width to check.
        return np.empty((0, 0))
    check_array(matrix, accept_sparse=True, ensure_all_finite=False, ensure_min_samples=0)
    raise ValueError(f"X must have two dimensions and a column, but has shape {matrix.shape}.")


def _as_numbers(X: Any) -> Any:
    if issparse(X):
        _refuse_complex(X)
        return check_sparse(X) if X.ndim == 2 else X
    if hasattr(X, "iloc") and is_frame(X):
        return _from_pandas(X)
    if hasattr(X, "get_columns"):  # polars
        if all(dtype.is_float() or dtype.is_integer() for dtype in X.dtypes):
            return X.to_numpy()
        return _from_columns(X, X.get_columns())
    if np.ma.is_masked(X) and X.ndim == 2:
        raise _bad_cell(X, *locate(X, X.mask), "a masked value")
    array = np.asarray(X)
    _refuse_complex(array)
    if array.dtype.kind in _NUMERIC:
        return array
    if array.ndim != 2:
        return np.zeros(array.shape)
    # Once more, as NumPy turns all of a list into text if some of it is.
    cells = np.asarray(X, dtype=object) if array.dtype.kind in "US" else array
    return _from_columns(X, list(cells.T)) if cells.size else np.zeros(cells.shape)


def _refuse_complex(array: Any) -> None:
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported: X must hold real numbers.")


def _from_pandas(X: Any) -> Any:
    dtypes = set(X.dtypes)
    if dtypes and all(getattr(dtype, "fill_value", None) == 0 for dtype in dtypes):
        return _as_numbers(X.sparse.to_coo())
    if all(isinstance(dtype, np.dtype) and dtype.kind in _NUMERIC for dtype in dtypes):
        return X.to_numpy(None if len(dtypes) == 1 else np.float64)
    return _from_columns(X, [column for _, column in X.items()])


def _from_columns(X: Any, columns: list[Any]) -> np.ndarray:
    matrix = np.empty((len(columns[0]), len(columns)), order="F")
    for number, column in enumerate(map(np.asarray, columns)):
        _refuse_complex(column)
        if column.dtype.kind in _NUMERIC:
            matrix[:, number] = column
        else:
            matrix[:, number] = [_number(X, row, number, cell) for row, cell in enumerate(column)]
    return matrix


def _number(X: Any, row: int, column: int, cell: Any) -> float:
    if isinstance(cell, Real | Decimal | np.bool_) and not isinstance(cell, np.timedelta64):
        try:
            return float(cell)
        except OverflowError:
            raise _bad_cell(X, row, column, f"a magnitude over {MAX_MAGNITUDE:g}") from None
    if isinstance(cell, dict | list | tuple | set):
        raise TypeError(
            f"Input X contains a {type(cell).__name__} in {cell_name(X, row, column)}. Each cell of "
            "the argument must be neither a container nor a string, but a real number."
        )
    if isinstance(cell, str | bytes):
        raise _bad_cell(X, row, column, f"the text {reprlib.repr(cell)}")
    missing = cell is None or type(cell).__name__ in ("NAType", "NaTType", "MaskedConstant")
    what = "a missing value, which counts as NaN," if missing else reprlib.repr(cell)
    raise _bad_cell(X, row, column, what)
