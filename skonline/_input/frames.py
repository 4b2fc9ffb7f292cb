"""What pandas, polars and Arrow tables have in common. None of these libraries is imported here."""

import sys
from typing import Any

import numpy as np

from skonline._input.cells import NUMERIC


def _is_a(X: Any, library: str, *names: str) -> bool:
    # Not `hasattr`: pandas offers each column as an attribute, whatever its name.
    module = sys.modules.get(library)
    return module is not None and any(isinstance(X, getattr(module, name, ())) for name in names)


def _is_pandas(X: Any) -> bool:
    return _is_a(X, "pandas", "DataFrame")


def _is_polars(X: Any) -> bool:
    return _is_a(X, "polars", "DataFrame")


def _is_arrow(X: Any) -> bool:
    return _is_a(X, "pyarrow", "Table", "RecordBatch")


def is_frame(X: Any) -> bool:
    return hasattr(type(X), "columns") and not _is_a(X, "polars", "LazyFrame")


def labels_of(X: Any) -> list[Any]:
    """Return the labels of a frame's columns."""
    if _is_arrow(X):
        return X.schema.names
    return X.columns.tolist() if _is_pandas(X) else list(X.columns)


def for_sklearn(X: Any) -> Any:
    """Return a frame in a form whose column names scikit-learn finds."""
    if _is_a(X, "pyarrow", "RecordBatch"):
        return sys.modules["pyarrow"].Table.from_batches([X])
    return X


def is_usual_pandas(X: Any) -> bool:
    """Tell whether X is a pandas frame from which scikit-learn can take columns."""
    if not _is_pandas(X) or not len(X):
        return False
    dtypes = set(X.dtypes)
    if any(hasattr(dtype, "fill_value") for dtype in dtypes):
        return len(dtypes) == 1 and _is_sparse_about_zero(dtypes.pop())
    return all(dtype.isnative for dtype in dtypes if isinstance(dtype, np.dtype))


def whole_matrix(X: Any) -> Any:
    """Return a frame as an array or a sparse matrix, if its library can do that safely."""
    if _is_pandas(X) and (dtypes := set(X.dtypes)):
        if all(isinstance(dtype, np.dtype) and dtype.kind in NUMERIC for dtype in dtypes):
            return X.to_numpy(None if len(dtypes) == 1 else np.float64)
        if all(_is_sparse_about_zero(dtype) for dtype in dtypes):
            common = sys.modules["pandas"].SparseDtype(np.float64, 0)
            return (X if len(dtypes) == 1 else X.astype(common)).sparse.to_coo()
    elif _is_polars(X) and len(dtypes := set(X.dtypes)) == 1:
        dtype = dtypes.pop()
        if (dtype.is_float() or dtype.is_integer()) and "128" not in str(dtype):
            return X.to_numpy()
    return None


def _is_sparse_about_zero(dtype: Any) -> bool:
    fill = getattr(dtype, "fill_value", None)
    return isinstance(fill, int | float | np.generic) and dtype.kind in NUMERIC and fill == 0


def columns_of(X: Any) -> list[Any] | None:
    """Return a frame's columns, each in its library's type, or None if X is no such frame."""
    if _is_pandas(X):
        return [column for _, column in X.items()]
    if _is_polars(X):
        return X.get_columns()
    return X.columns if _is_arrow(X) else None
