"""Reading rows as chunks."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils import column_or_1d

from skonline._input.scores import Label, check_dense, check_labels, check_weights
from skonline.stream._tables import copy_rows, slice_rows


class Chunk(NamedTuple):
    """Rows of a stream from `start` on. X stays in the caller's container, for the estimator."""

    X: Any
    y: NDArray[Any]
    weights: NDArray[np.float64] | None
    start: int
    time: NDArray[Any] | None = None
    label_time: NDArray[Any] | None = None

    def to_state(self) -> tuple[Any, ...]:
        """Return plain data for a pickle. Its order is part of the stored format."""
        return self.X, self.y, self.weights, self.start, self.time, self.label_time

    @classmethod
    def from_state(cls, state: tuple[Any, ...]) -> "Chunk":
        return cls(*state)

    @property
    def stop(self) -> int:
        return self.start + len(self.y)

    @property
    def carries_weight(self) -> bool:
        return self.weights is None or bool(self.weights.any())

    def distinct_labels(self) -> list[Label]:
        """Check the labels, and return those of the rows that carry weight."""
        labels = check_labels(self.y, "y")
        return (labels if self.weights is None else labels.select(self.weights > 0)).distinct

    def between(self, start: int, stop: int) -> "Chunk":
        """Return the part that lies between two positions in the stream."""
        rows = slice(start - self.start, stop - self.start)
        return self._part(slice_rows(self.X, rows.start, rows.stop), rows, start)

    def copy(self, rows: NDArray[np.intp] | None = None) -> "Chunk":
        """Return a copy of all rows, or of some in the given order."""
        rows = np.arange(len(self.y)) if rows is None else rows
        return self._part(copy_rows(self.X, rows), rows, self.start + int(rows.min()))

    def _part(self, X: Any, rows: slice | NDArray[np.intp], start: int) -> "Chunk":
        weights, time, label_time = (
            None if column is None else column[rows]
            for column in (self.weights, self.time, self.label_time)
        )
        return Chunk(X, self.y[rows], weights, start, time, label_time)

    def split(self, size: int) -> Iterator["Chunk"]:
        for start in range(self.start, self.stop, size):
            yield self.between(start, start + size)


def count_rows(X: Any) -> int | None:
    """Return the number of rows, or None where only reading X would tell."""
    if getattr(X, "shape", ()):
        return X.shape[0]
    return len(X) if hasattr(X, "__len__") else None


def label_array(y: Any, name: str) -> NDArray[Any]:
    """Return labels as an array in which the missing ones still show, as ``fit`` reads them."""
    if not isinstance(y, list | tuple):
        return check_dense(y, name)
    check_labels(y, name)  # The conversion would hide mixed types.
    return np.asarray(y)


def as_chunk(X: Any, y: Any, sample_weight: ArrayLike | None = None, *, start: int) -> Chunk:
    """Check that rows, labels and weights belong together, and make them easy to slice."""
    if sparse.issparse(X):
        X = X.tocsr()
    elif hasattr(X, "__array__") and not hasattr(X, "__getitem__"):
        X = np.asarray(X)
    n_rows = count_rows(X)
    if n_rows is None:
        raise TypeError(
            f"With y given, X must be an array, a frame or a list of rows; got "
            f"{type(X).__name__}. An iterable of (X, y) chunks goes with y=None."
        )
    labels = label_array(y, "y")
    if labels.ndim != 1 or labels.dtype.kind == "c":
        labels = column_or_1d(labels, warn=True)  # Flattens a column, and refuses the rest.
    if len(labels) != n_rows:
        raise ValueError(f"X has {n_rows} rows but y has {len(labels)}.")
    weights = None if sample_weight is None else check_weights(sample_weight, n_rows)
    return Chunk(X, labels, weights, start)


@contextmanager
def located(start: int, rows: str = "the chunk that starts") -> Iterator[None]:
    """Add the place in the stream to an error, whose own row numbers count within the chunk."""
    try:
        yield
    except Exception as error:
        error.add_note(f"This happened in {rows} at row {start} of the stream.")
        raise


def read_chunks(source: Any, start: int) -> Iterator[Chunk]:
    """Read an iterable of ``(X, y)`` or ``(X, y, sample_weight)`` once, skipping empty chunks."""
    is_table = hasattr(source, "shape") or hasattr(source, "__array__")
    if is_table or not isinstance(source, Iterable):
        raise ValueError(
            "Learning requires y to be passed, but the target y is None. Only an iterable of "
            f"(X, y) chunks goes without y, and X is of type {type(source).__name__}."
        )
    return _numbered_chunks(source, start)


def _numbered_chunks(source: Iterable[Any], start: int) -> Iterator[Chunk]:
    for item in source:
        is_chunk = isinstance(item, tuple | list) and len(item) in (2, 3)
        if not is_chunk or isinstance(item[0], str) or count_rows(item[0]) is None:
            raise TypeError(
                "With y=None, X must yield chunks (X, y) or (X, y, sample_weight), each X with a "
                f"length; at row {start} it gave another kind of {type(item).__name__}."
            )
        with located(start):
            chunk = as_chunk(*item, start=start)
        if chunk.stop > start:
            start = chunk.stop
            yield chunk
