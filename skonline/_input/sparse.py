"""Checks of a sparse matrix's index arrays, on which SciPy and the kernels would crash."""

import copy
from typing import Any

import numpy as np

from skonline._input.cells import NUMERIC, as_floats
from skonline._solver import scans
from skonline._solver.linear.data.rows import canonical

_INDEX_TYPES = (np.dtype(np.int32), np.dtype(np.int64))


def check_sparse(X: Any) -> Any:
    """Return X as CSR with sorted indices and no duplicates, copied only if it is not that."""
    if X.format != "csr":
        if X.format == "coo":
            _check_coordinates(X)
        elif X.format == "csc":
            _is_canonical(X, X.shape[1], X.shape[0])
        elif X.format == "bsr":
            _is_canonical(X, X.shape[0] // X.blocksize[0], X.shape[1] // X.blocksize[1])
        elif X.format == "lil" and list(map(len, X.rows)) != list(map(len, X.data)):
            raise _malformed(X, "its lists of columns and of values differ in length")
        elif X.format == "dia" and (X.data.ndim != 2 or X.offsets.shape != X.data.shape[:1]):
            raise _malformed(X, "it must have one offset for each diagonal")
        if not _scipy_computes_in(X.dtype) and X.format not in ("dok", "lil"):
            X = copy.copy(X)
            X.data = _floats(X)
        X = X.tocsr()
    ordered, usual = _is_canonical(X, *X.shape), _scipy_computes_in(X.dtype)
    if ordered and usual and X.indptr[-1] == len(X.data) and X.indices.dtype in _INDEX_TYPES:
        return X
    # A new matrix, as SciPy trusts the flags that an old one has cached.
    n_stored = X.indptr[-1]
    values = X.data if usual else _floats(X)
    X = type(X)((values[:n_stored], X.indices[:n_stored], X.indptr), shape=X.shape, copy=True)
    X.sum_duplicates()
    return X


def _scipy_computes_in(dtype: np.dtype) -> bool:
    """A matrix can hold other types, but then fails when it is converted or indexed."""
    return dtype.kind in NUMERIC and dtype.isnative and dtype != np.float16


def _floats(X: Any) -> np.ndarray:
    return as_floats(X.data.ravel()).reshape(X.data.shape)


def _malformed(X: Any, fault: str) -> ValueError:
    return ValueError(f"X is a malformed {X.format.upper()} matrix of shape {X.shape}: {fault}.")


def _is_canonical(X: Any, n_major: int, n_minor: int) -> bool:
    starts, indices = X.indptr, X.indices
    if starts.dtype.kind not in "iu" or indices.dtype.kind not in "iu":
        raise _malformed(X, "indptr and indices must hold integers")
    if starts.shape != (n_major + 1,):
        raise _malformed(X, f"indptr has shape {starts.shape}, not ({n_major + 1},)")
    if indices.shape != X.data.shape[:1] or X.data.ndim != (3 if X.format == "bsr" else 1):
        raise _malformed(X, f"indices has shape {indices.shape}, but data has {X.data.shape}")
    starts = canonical(starts, np.int64)
    indices = canonical(indices, np.int32 if indices.dtype == np.int32 else np.int64)
    verdict = scans.compressed_structure(starts, indices, n_minor)
    if verdict == scans.BROKEN_POINTERS:
        raise _malformed(X, f"indptr must rise from 0 to at most {len(indices)}")
    if verdict == scans.INDEX_OUT_OF_RANGE:
        position = ((indices < 0) | (indices >= n_minor)).argmax()
        line = "column" if X.format == "csc" else "row"
        where = f"{line} {np.searchsorted(starts, position, side='right') - 1}"
        raise _malformed(X, f"the index {indices[position]} in {where} is out of range")
    return verdict == scans.CANONICAL


def _check_coordinates(X: Any) -> None:
    for name, indices, size in (("row", X.row, X.shape[0]), ("column", X.col, X.shape[1])):
        if indices.shape != X.data.shape:
            raise _malformed(X, f"it has {len(indices)} {name} indices for {len(X.data)} values")
        if len(indices) and not 0 <= indices.min() <= indices.max() < size:
            raise _malformed(X, f"a {name} index is out of range")
