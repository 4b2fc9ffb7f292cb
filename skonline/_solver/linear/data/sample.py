"""Copies of a few raw rows, kept from call to call."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array


class Entries(NamedTuple):
    """The non-zeros of some rows, row after row and by ascending column."""

    lengths: np.ndarray  # by row
    columns: np.ndarray
    values: np.ndarray


_NO_ENTRIES = Entries(np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0))


def _dense_entries(part: np.ndarray) -> Entries:
    stored = part != 0
    columns = np.nonzero(stored)[1].astype(np.int32)
    return Entries(stored.sum(axis=1, dtype=np.int64), columns, part[stored].astype(np.float64))


def _sparse_entries(X: Any, rows: np.ndarray) -> Entries:
    # By hand, as SciPy's indexing takes longer than learning these rows.
    starts = X.indptr[rows]
    lengths = (X.indptr[rows + 1] - starts).astype(np.int64)
    stops = lengths.cumsum()
    positions = (starts + lengths - stops).repeat(lengths) + np.arange(stops[-1])
    columns = X.indices.take(positions).astype(np.int32, copy=False)
    values = X.data.take(positions).astype(np.float64, copy=False)
    if values.all():
        return Entries(lengths, columns, values)
    owners, stored = np.repeat(np.arange(len(rows)), lengths), values != 0
    return Entries(
        np.bincount(owners[stored], minlength=len(rows)), columns[stored], values[stored]
    )


class RowSample:
    def __init__(self) -> None:
        self.n_rows = 0
        self._parts = [_NO_ENTRIES]

    def add(self, X: Any, rows: np.ndarray) -> None:
        if len(rows):
            is_dense = isinstance(X, np.ndarray)
            self._parts.append(_dense_entries(X[rows]) if is_dense else _sparse_entries(X, rows))
            self.n_rows += len(rows)

    @property
    def entries(self) -> Entries:
        if len(self._parts) > 1:
            self._parts = [Entries(*map(np.concatenate, zip(*self._parts, strict=True)))]
        return self._parts[0]

    def matrix(self, n_features: int) -> csr_array:
        lengths, columns, values = self.entries
        return csr_array((values, columns, np.r_[0, lengths.cumsum()]), (self.n_rows, n_features))

    def export(self) -> dict[str, np.ndarray]:
        lengths, columns, values = self.entries
        return {"lengths": lengths.copy(), "columns": columns.copy(), "values": values.copy()}

    def restore(self, exported: dict[str, np.ndarray]) -> None:
        self._parts = [Entries(exported["lengths"], exported["columns"], exported["values"])]
        self.n_rows = len(exported["lengths"])
