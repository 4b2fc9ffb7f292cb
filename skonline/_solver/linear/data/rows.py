"""One view of dense and sparse input, so that each kernel that reads X is written once."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...jit import generic
from ...jit.simd import prefetch_item

# Input of another type is converted this many values at a time, never as a whole.
_SEGMENT_VALUES = 1 << 17


class Dense(NamedTuple):
    """Rows of a dense array, flattened in C order."""

    values: np.ndarray
    n_columns: int

    def length_of(self, row: int) -> int:
        return self.n_columns


class Csr(NamedTuple):
    """The three arrays of a CSR matrix. `zero_free` tells whether it is known to store no 0."""

    values: np.ndarray
    columns: np.ndarray
    starts: np.ndarray
    zero_free: bool

    def length_of(self, row: int) -> int:
        return int(self.starts[row + 1] - self.starts[row])


# A run of rows of X, with values of 64 bits.
Segment = Dense | Csr


@generic
def span(segment: Segment, row: int) -> Any:
    """Return where a row starts and stops in ``segment.values``."""


@generic
def column_at(segment: Segment, start: int, position: int) -> Any:
    """Return the column of ``segment.values[position]``, in the row that begins at `start`."""


@generic
def prefetch_row(segment: Segment, row: int) -> None:
    """Start to fetch both ends of a row. In a shuffle, the processor cannot foresee it."""


# Unsigned indices spare each access Numba's test for a negative one.
@span.register(Dense)
def _dense_span(segment: Dense, row: int) -> Any:
    return np.uint64(row * segment.n_columns), np.uint64((row + 1) * segment.n_columns)


@span.register(Csr)
def _csr_span(segment: Csr, row: int) -> Any:
    return np.uint64(segment.starts[row]), np.uint64(segment.starts[row + 1])


@column_at.register(Dense)
def _dense_column(segment: Dense, start: int, position: int) -> Any:
    return position - start


@column_at.register(Csr)
def _csr_column(segment: Csr, start: int, position: int) -> Any:
    return np.uint32(segment.columns[position])


@prefetch_row.register(Dense)
def _prefetch_dense(segment: Dense, row: int) -> None:
    prefetch_item(segment.values, row * segment.n_columns)
    prefetch_item(segment.values, (row + 1) * segment.n_columns - 1)


@prefetch_row.register(Csr)
def _prefetch_csr(segment: Csr, row: int) -> None:
    for position in (segment.starts[row], segment.starts[row + 1] - 1):
        prefetch_item(segment.values, position)
        prefetch_item(segment.columns, position)


def canonical(array: np.ndarray, dtype: type) -> np.ndarray:
    """Return a flat, read-only view or copy: Numba compiles anew for each other kind of array."""
    flat: np.ndarray = np.asarray(array, dtype).ravel()
    if not flat.flags.aligned:
        flat = flat.copy()
    flat.setflags(write=False)
    return flat


def _as_segment(X: Any, zero_free: bool) -> Segment:
    if isinstance(X, np.ndarray):
        return Dense(canonical(X, np.float64), X.shape[1])
    values, columns = canonical(X.data, np.float64), canonical(X.indices, np.int32)
    return Csr(values, columns, canonical(X.indptr, np.int64), zero_free)


def segments(
    X: Any, order: np.ndarray, zero_free: bool = False
) -> Iterator[tuple[Segment, np.ndarray, np.ndarray]]:
    """Yield the rows ``X[order]`` as segments.

    With each segment come the rows to take from it, in turn, and the numbers of those in X.
    X is a numeric array, or a CSR matrix with sorted indices and no duplicates.
    """
    dense = isinstance(X, np.ndarray)
    n_values = X.size if dense else len(X.data)
    ready = X.flags.c_contiguous if dense else X.indices.dtype == np.int32
    if n_values <= _SEGMENT_VALUES or (ready and X.dtype == np.float64):
        yield _as_segment(X, zero_free), order, order
        return
    # SciPy's indexing has a high fixed cost, which larger segments spread.
    step = max(1, _SEGMENT_VALUES * (1 if dense else 4) * X.shape[0] // n_values)
    for start in range(0, len(order), step):
        chosen = order[start : start + step]
        in_a_run = chosen[-1] - chosen[0] == len(chosen) - 1 and (np.diff(chosen) == 1).all()
        part = X[chosen[0] : chosen[-1] + 1] if in_a_run else X[chosen]
        yield _as_segment(part, zero_free), np.arange(len(chosen)), chosen
