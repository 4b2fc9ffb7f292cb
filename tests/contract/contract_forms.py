"""The ways in which a user may store the same table. Each takes an array of small integers."""

import warnings
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from contract_cases import NAMES
from scipy import sparse


def _read_only(array):
    array.setflags(write=False)
    return array


def _unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)


def _typed(dtype, X):
    return X.astype(dtype)


DENSE = {
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "backwards": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": lambda X: _read_only(X.copy()),
    "unaligned": _unaligned,
    "negative zeros": lambda X: np.where(X == 0, -0.0, X),
    "matrix": lambda X: sparse.csr_matrix(X).todense(),
    "nothing masked": lambda X: np.ma.array(X, mask=False),
    "lists": lambda X: X.tolist(),
    "tuples": lambda X: tuple(map(tuple, X)),
    "list of arrays": list,
    **{
        dtype: partial(_typed, dtype)
        for dtype in ("float16", "float32", "longdouble", "int8", "int64", ">f8", ">i4", "object")
    },
}


def _in_format(name, X):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sparse.SparseEfficiencyWarning)
        return getattr(sparse, name)(X)


def _with_parts(X, **dtypes):
    """SciPy's constructors would put these types right."""
    for part, dtype in dtypes.items():
        setattr(X, part, getattr(X, part).astype(dtype))
    return X


def _untidy(X, kind=sparse.csr_array):
    """Each cell twice, zeros too, with the columns in descending order and then ascending."""
    n_rows, n_columns = X.shape
    values = np.hstack([X[:, ::-1] - 1, np.ones_like(X)]).ravel()
    columns = np.tile(np.r_[n_columns - 1 : -1 : -1, :n_columns], n_rows)
    return kind((values, columns, np.arange(n_rows + 1) * 2 * n_columns), shape=X.shape)


def _falsely_flagged(X):
    matrix = _untidy(X)
    matrix.has_canonical_format = True
    return matrix


def _frozen_parts(matrix):
    for part in (matrix.data, matrix.indices, matrix.indptr):
        _read_only(part)
    return matrix


def _stored_zeros(X):
    matrix = sparse.csr_array(np.ones_like(X))
    matrix.data[:] = X.ravel()
    return matrix


def _spare_room(X):
    matrix = sparse.csr_array(X)
    matrix.data, matrix.indices = np.append(matrix.data, np.nan), np.append(matrix.indices, -1)
    return matrix


SPARSE = {
    **{
        f"{layout}_{kind}": partial(_in_format, f"{layout}_{kind}")
        for layout in ("csr", "csc", "coo", "bsr", "lil", "dok", "dia")
        for kind in ("array", "matrix")
    },
    "csr of float32": lambda X: sparse.csr_array(X.astype(np.float32)),
    "csr of int8": lambda X: sparse.csr_array(X.astype(np.int8)),
    "csr of float16": lambda X: _with_parts(sparse.csr_array(X), data="float16"),
    "csc of >f8": lambda X: _with_parts(sparse.csc_array(X), data=">f8"),
    "64-bit indices": lambda X: _with_parts(sparse.csr_array(X), indices="int64", indptr="int64"),
    "mixed indices": lambda X: _with_parts(sparse.csr_array(X), indices="uint16", indptr="int64"),
    "unsorted duplicates": _untidy,
    "duplicates in csc": lambda X: _untidy(X.T).T,
    "duplicates in coo": lambda X: _untidy(X).tocoo(),
    "falsely flagged as canonical": _falsely_flagged,
    "read-only csr": lambda X: _frozen_parts(sparse.csr_array(X)),
    "read-only duplicates": lambda X: _frozen_parts(_untidy(X, sparse.csr_matrix)),
    "stored zeros": _stored_zeros,
    "spare room": _spare_room,
}


def as_pandas(X, *dtypes):
    """Return a frame whose columns take these types in turn, and whose index is not 0, 1, 2…"""
    frame = pd.DataFrame(X, columns=NAMES, index=np.arange(len(X))[::-1] + 1000)
    return frame.astype(_in_turn(dtypes)) if dtypes else frame


def as_polars(X, *dtypes):
    frame = pl.DataFrame(dict(zip(NAMES, X.T, strict=True)))
    return frame.cast(_in_turn(dtypes)) if dtypes else frame


def as_arrow(X, convert=pa.array):
    return pa.table({name: convert(column) for name, column in zip(NAMES, X.T, strict=True)})


def _in_turn(dtypes):
    return {name: dtypes[k % len(dtypes)] for k, name in enumerate(NAMES)}


def _dictionary(column):
    return pa.array(column, from_pandas=True).dictionary_encode()


_ABOUT_ZERO, _ABOUT_NAN = pd.SparseDtype(float, 0), pd.SparseDtype(float)

FRAMES = {
    "pandas": as_pandas,
    "pandas mixed": lambda X: as_pandas(X, "int8", "float32", "int64"),
    "pandas nullable": lambda X: as_pandas(X, "Int64", "Float32"),
    "pandas arrow": lambda X: as_pandas(X, "float64[pyarrow]", "int16[pyarrow]"),
    "pandas categorical": lambda X: as_pandas(X, "category", "float64"),
    "pandas objects": lambda X: as_pandas(X, "object"),
    "pandas decimals": lambda X: as_pandas(np.frompyfunc(Decimal, 1, 1)(X)),
    "pandas big-endian": lambda X: as_pandas(X.astype(">f8")),
    "pandas sparse": lambda X: as_pandas(X, _ABOUT_ZERO),
    "pandas sparse mixed": lambda X: as_pandas(X, _ABOUT_ZERO, pd.SparseDtype("int8", 0)),
    "pandas sparse about NaN": lambda X: as_pandas(X, _ABOUT_NAN),
    "pandas partly sparse": lambda X: as_pandas(X, _ABOUT_ZERO, "float64"),
    "polars": as_polars,
    "polars mixed": lambda X: as_polars(X, pl.Int8, pl.Float32, pl.Decimal(5, 2)),
    "polars 128-bit": lambda X: as_polars(X, pl.Int128),
    "arrow table": as_arrow,
    "arrow in pieces": lambda X: pa.concat_tables([as_arrow(X[:1]), as_arrow(X[1:])]),
    "arrow batch": lambda X: pa.record_batch(list(map(pa.array, X.T)), names=NAMES),
    "arrow dictionaries": lambda X: as_arrow(X, _dictionary),
}

FORMS = DENSE | SPARSE | FRAMES


def takes(case, form):
    """Boosting refuses sparse matrices, and does not read a column of categories as numbers."""
    is_special = form in SPARSE or form in ("pandas categorical", "arrow dictionaries")
    return case.is_linear or not is_special


def densified(table):
    return table.toarray() if sparse.issparse(table) else np.asarray(table, dtype=float)
