"""Checks of X: any table of finite numbers becomes a numeric array or a CSR matrix."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array

from skonline._input.caller import warn_caller
from skonline._input.cells import MAX_MAGNITUDE, NUMERIC, as_float, as_floats, describe, is_number
from skonline._input.frames import as_array, column_names, columns_of, is_frame, whole_matrix
from skonline._input.sparse import check_sparse
from skonline._solver.linear.data.rows import canonical
from skonline._solver.scans import magnitudes

# Without a full covariance, such a column takes most of each step from columns near 1.
FIRST_TOLERANCE = 1e4
# With it, scale does not matter, but a row this much larger than the usual pins the weights down.
_OUTLIER_RATIO = 1e6
_NEVER_USUAL = 1e20
_QUIET_RATIO = 1e3


class Features(NamedTuple):
    """X once it has been checked."""

    matrix: Any  # 2-D and numeric: an array, or CSR with sorted indices and no duplicates
    peak: float  # the largest magnitude in it
    floor: float  # at most the smallest magnitude that it stores

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape


def check_features(X: Any) -> Features:
    """Refuse X unless all of it can be learnt from. It may have no rows."""
    plain = type(X) is np.ndarray and X.dtype.kind in NUMERIC
    matrix = X if plain else _as_numbers(X)
    if matrix.ndim != 2 or not matrix.shape[1]:
        matrix = _check_shape(matrix)
    values = matrix if type(matrix) is np.ndarray else matrix.data
    peak, floor = _magnitudes(values)
    if not peak <= MAX_MAGNITUDE:
        marks = _unfit(values)
        raise _bad_cell(X, *_locate(matrix, marks), values.flat[marks.argmax()])
    return Features(matrix, peak, floor)


def _cell_name(X: Any, row: int, column: int) -> str:
    """Say where a cell is: rows by position from 0, columns by name if they have one."""
    label = column_names(X)[column] if is_frame(X) else column
    return f"row {row}, column {repr(str(label)) if isinstance(label, str) else label}"


def check_scale(
    X: Any, features: Features, rows: np.ndarray, covariance: str, tolerance: float
) -> float:
    """Warn of a value in these rows that is valid, but so large that it spoils a unit prior.

    Magnitudes up to `tolerance` are not looked at. Return its value for the next chunk.
    """
    if features.peak <= tolerance:
        return tolerance
    matrix = features.matrix
    highest, lowest = matrix.max(axis=1), matrix.min(axis=1)
    if issparse(matrix):
        highest, lowest = highest.toarray().ravel(), lowest.toarray().ravel()
    peaks = np.maximum(highest.astype(float), -lowest.astype(float))[rows]
    row, peak = int(rows[peaks.argmax()]), float(peaks.max())
    if peak <= tolerance:
        return tolerance
    if covariance in ("full", "block"):
        usual = max(float(np.median(peaks[peaks > 0])), 1.0)
        if peak <= (limit := min(usual * _OUTLIER_RATIO, _NEVER_USUAL)):
            return limit
        advice = "One such row can spoil the model for good: clip or drop it, or use prior='auto'."
    else:
        advice = (
            f"With covariance={covariance!r}, such a column drowns the others and one such row can "
            "freeze the model. Scale or clip the column, or use prior='auto' and covariance='auto'."
        )
    values = matrix[[row]].toarray()[0] if issparse(matrix) else matrix[row]
    where = _cell_name(X, row, int(np.abs(values.astype(float)).argmax()))
    message = f"X holds a magnitude of {peak:.3g} in {where}, which is far out of scale. {advice}"
    warn_caller(message)
    return peak * _QUIET_RATIO


def _magnitudes(values: np.ndarray) -> tuple[float, float]:
    if values.dtype == np.float64 and values.flags.forc:
        return magnitudes(canonical(values.ravel("K"), np.float64))
    if not values.size:
        return 0.0, 0.0
    with np.errstate(all="ignore"):  # Some types of float warn of a NaN or of their own range.
        highest, lowest = float(values.max()), float(values.min())
    return max(highest, -lowest), max(lowest, 0.0)


def _unfit(values: np.ndarray) -> np.ndarray:
    # As an array, the limit is not cast to the type of the values, which may be too narrow.
    return ~(np.abs(values) <= np.array([MAX_MAGNITUDE]))


def _locate(matrix: Any, marks: np.ndarray) -> tuple[int, int]:
    """Return the row and column of the first of `marks`, which has one for each stored value."""
    position = int(marks.argmax())
    if not issparse(matrix):
        return divmod(position, matrix.shape[1])
    row = np.searchsorted(matrix.indptr, position, side="right") - 1
    return int(row), int(matrix.indices[position])


def _bad_cell(X: Any, row: int, column: int, cell: Any) -> Exception:
    where = _cell_name(X, row, column)
    if isinstance(cell, dict | list | tuple | set):  # scikit-learn's checks want this type.
        return TypeError(
            f"Input X contains a {type(cell).__name__} in {where}. Each cell of the argument must "
            "be neither a container nor a string, but a real number."
        )
    too_large = is_number(cell) and abs(as_float(cell)) > MAX_MAGNITUDE and abs(cell) != math.inf
    what = f"a magnitude over {MAX_MAGNITUDE:g}" if too_large else describe(cell)
    return ValueError(
        f"Input X contains {what} in {where}. Every cell must be a finite number: impute, encode "
        "or drop what is not."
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
    if (matrix := whole_matrix(X)) is not None:
        return _as_numbers(matrix)
    if (columns := columns_of(X)) is not None:
        return _from_columns(X, columns) if columns else np.empty(X.shape)
    if isinstance(X, list | tuple) and np.ma.MaskedArray in set(map(type, X)):
        X = np.ma.array(X)
    if np.ma.is_masked(X) and X.ndim == 2:
        raise _bad_cell(X, *_locate(X, X.mask), np.ma.masked)
    try:
        array = np.asarray(X)
    except ValueError:
        array = _from_uneven_rows(X)
    _refuse_complex(array)
    if array.dtype.kind in NUMERIC:
        return array
    if not array.size:
        return np.empty(array.shape)
    if array.ndim != 2:
        if all(map(is_number, array.flat)):
            return np.zeros(array.shape)  # To be refused for its shape.
        held = f" of {type(as_array(X).flat[0]).__name__}" if array.ndim else ""
        raise ValueError(
            f"X must be a table of numbers (a 2-D array, a sparse matrix, a frame or a list of "
            f"rows), but got {type(X).__name__}{held}. Reshape your data, or encode it first."
        )
    return _from_columns(X, list(as_array(X).T))


def _from_uneven_rows(X: Any) -> np.ndarray:
    """Refuse rows of unequal length. Even ones hold a container, for the caller to find."""
    widths = [len(row) if isinstance(row, list | tuple) or np.ndim(row) else 1 for row in X]
    for row, width in enumerate(widths):
        if width != widths[0]:
            raise ValueError(f"Row {row} of X has {width} features, but row 0 has {widths[0]}.")
    return np.asarray(X, dtype=object)


def _refuse_complex(array: Any) -> None:
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported: X must hold real numbers.")


def _from_columns(X: Any, columns: list[Any]) -> np.ndarray:
    matrix = np.empty((len(columns[0]), len(columns)), order="F")
    for number, column in enumerate(map(as_array, columns)):
        _refuse_complex(column)
        floats = as_floats(column) if column.ndim == 1 else np.full(len(column), np.nan)
        if column.dtype.kind not in NUMERIC or column.ndim > 1:  # Later, it would be a mere NaN.
            marks = _unfit(floats)
            if marks.any():
                raise _bad_cell(X, int(marks.argmax()), number, column[marks.argmax()])
        matrix[:, number] = floats
    return matrix
