"""Reading rows as chunks, and holding chunks back until their labels are due."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils import column_or_1d

from skonline._input.scores import Label, check_labels, check_weights


class Chunk(NamedTuple):
    """Consecutive rows of a stream. X stays in the caller's container, for the estimator."""

    X: Any
    y: NDArray[Any]
    weights: NDArray[np.float64] | None
    start: int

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
        X = self.X.iloc[rows] if hasattr(self.X, "iloc") else self.X[rows]
        return Chunk(X, self.y[rows], None if self.weights is None else self.weights[rows], start)

    def split(self, size: int) -> Iterator["Chunk"]:
        for start in range(self.start, self.stop, size):
            yield self.between(start, start + size)


class Turn(NamedTuple):
    """A chunk to score, and the rows whose labels have arrived once that is done."""

    test: Chunk | None
    train: list[Chunk]


def count_rows(X: Any) -> int | None:
    """Return the number of rows, or None where only reading X would tell."""
    if getattr(X, "shape", ()):
        return X.shape[0]
    return len(X) if hasattr(X, "__len__") else None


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
    if isinstance(y, list | tuple) or np.ma.is_masked(y):
        check_labels(y, "y")  # The conversion below would hide mixed types and masks.
    labels = np.asarray(y)
    if labels.ndim != 1 or labels.dtype.kind == "c":
        labels = column_or_1d(labels, warn=True)  # Flattens a column, and refuses the rest.
    if len(labels) != n_rows:
        raise ValueError(f"X has {n_rows} rows but y has {len(labels)}.")
    weights = None if sample_weight is None else check_weights(sample_weight, n_rows)
    return Chunk(X, labels, weights, start)


@contextmanager
def located(start: int) -> Iterator[None]:
    """Add the place in the stream to an error, whose own row numbers count within the chunk."""
    try:
        yield
    except Exception as error:
        error.add_note(f"This happened in the chunk that starts at row {start} of the stream.")
        raise


def read_chunks(source: Any) -> Iterator[Chunk]:
    """Read an iterable of ``(X, y)`` or ``(X, y, sample_weight)`` once, skipping empty chunks."""
    is_table = hasattr(source, "shape") or hasattr(source, "__array__")
    if is_table or not isinstance(source, Iterable):
        raise ValueError(
            "Learning requires y to be passed, but the target y is None. Only an iterable of "
            f"(X, y) chunks goes without y, and X is of type {type(source).__name__}."
        )
    return _numbered_chunks(source)


def _numbered_chunks(source: Iterable[Any]) -> Iterator[Chunk]:
    start = 0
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


class LabelDelay:
    """The queue of rows whose labels are not yet known: the last `delay` rows of the stream."""

    def __init__(self, delay: int, n_rows: int = 0, waiting: Iterable[Chunk] = ()) -> None:
        self.delay = delay
        self.n_rows = n_rows
        self.waiting = deque(waiting)

    def admit(self, chunk: Chunk) -> Turn:
        """Queue `chunk`, and release the rows that are then `delay` or more rows old."""
        self.n_rows = chunk.stop
        # A reader may refill the same buffer for its next chunk.
        self.waiting.append(deepcopy(chunk) if self.delay else chunk)
        return Turn(chunk, self._release(self.n_rows - self.delay))

    def drain(self) -> Turn:
        """Release all rows, as the stream has ended."""
        return Turn(None, self._release(self.n_rows))

    def _release(self, stop: int) -> list[Chunk]:
        due = []
        while self.waiting and self.waiting[0].stop <= stop:
            due.append(self.waiting.popleft())
        if self.waiting and (oldest := self.waiting[0]).start < stop:
            due.append(oldest.between(oldest.start, stop))
            self.waiting[0] = oldest.between(stop, oldest.stop)
        return due
