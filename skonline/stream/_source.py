"""Turning the arguments of a call into a checked stream of chunks."""

from collections.abc import Iterable, Iterator, Set
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils import column_or_1d

from skonline._input.options import check_count
from skonline._input.scores import (
    Label,
    check_dense,
    check_known,
    check_labels,
    check_weights,
    sorted_classes,
)
from skonline.stream._rows import StreamRows, count_rows, located
from skonline.stream._times import EventTimes


class ChunkSource(NamedTuple):
    """A stream that can be read once. `whole` holds all its rows, unless it is an iterable."""

    chunks: Iterator[StreamRows]
    classes: NDArray[Any]
    whole: StreamRows | None
    times: EventTimes

    @property
    def n_rows(self) -> int | None:
        return None if self.whole is None else len(self.whole.y)


def check_row_counts(chunk_size: int, delay: int, window: int | None) -> None:
    """Refuse sizes that are not whole numbers of rows."""
    check_count(chunk_size, "chunk_size", at_least=1)
    check_count(delay, "delay", at_least=0)
    if window is not None:
        check_count(window, "window", at_least=1)


def declared_classes(classes: ArrayLike | None, known: NDArray[Any] | None) -> NDArray[Any] | None:
    """Return `classes` sorted, which must hold the `known` ones, or by default those."""
    if classes is None:
        return known
    declared = _label_array(list(classes) if isinstance(classes, Set) else classes, "classes")
    found = check_labels(declared, "classes").distinct
    if known is not None and not set(found).issuperset(known.tolist()):
        raise ValueError(
            f"classes={classes!r} is not the same as on the first call, {known!r}. It may add "
            "classes, but must hold the known ones."
        )
    return np.unique(declared)


def open_source(
    X: Any,
    y: ArrayLike | None,
    sample_weight: ArrayLike | None,
    classes: NDArray[Any] | None,
    times: EventTimes,
    chunk_size: int,
    start: int = 0,
) -> ChunkSource:
    """Open rows with their labels, or an iterable of chunks. Without `classes`, find them."""
    if y is not None:
        whole = times.read(_checked_rows(X, y, sample_weight, start=start))
        found = _labels_in(whole)
        if classes is None:
            classes = _classes_from(found, whole.y.dtype)
        _check_declared(found, classes)
        return ChunkSource(whole.split(chunk_size), classes, whole, times)
    if sample_weight is not None:
        raise ValueError(
            "sample_weight goes with y. An iterable gives its weights in its chunks, as "
            "(X, y, sample_weight)."
        )
    chunks = _read_chunks(X, start)
    if classes is None:
        raise ValueError(
            "classes must be given with an iterable of chunks, which can be read only once."
        )
    times.check_names_only()
    return ChunkSource(_checked(chunks, classes, times), classes, None, times)


def _label_array(y: Any, name: str) -> NDArray[Any]:
    """Return labels as an array in which the missing ones still show, as ``fit`` reads them."""
    if not isinstance(y, list | tuple):
        return check_dense(y, name)
    check_labels(y, name)  # The conversion would hide mixed types.
    return np.asarray(y)


def _checked_rows(
    X: Any, y: Any, sample_weight: ArrayLike | None = None, *, start: int
) -> StreamRows:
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
    labels = _label_array(y, "y")
    if labels.ndim != 1 or labels.dtype.kind == "c":
        labels = column_or_1d(labels, warn=True)  # Flattens a column, and refuses the rest.
    if len(labels) != n_rows:
        raise ValueError(f"X has {n_rows} rows but y has {len(labels)}.")
    weights = None if sample_weight is None else check_weights(sample_weight, n_rows)
    return StreamRows(X, labels, weights, start)


def _read_chunks(source: Any, start: int) -> Iterator[StreamRows]:
    """Read an iterable of ``(X, y)`` or ``(X, y, sample_weight)`` once, skipping empty chunks."""
    is_table = hasattr(source, "shape") or hasattr(source, "__array__")
    if is_table or not isinstance(source, Iterable):
        raise ValueError(
            "Learning requires y to be passed, but the target y is None. Only an iterable of "
            f"(X, y) chunks goes without y, and X is of type {type(source).__name__}."
        )
    return _numbered_chunks(source, start)


def _numbered_chunks(source: Iterable[Any], start: int) -> Iterator[StreamRows]:
    for item in source:
        is_chunk = isinstance(item, tuple | list) and len(item) in (2, 3)
        if not is_chunk or isinstance(item[0], str) or count_rows(item[0]) is None:
            raise TypeError(
                "With y=None, X must yield chunks (X, y) or (X, y, sample_weight), each X with a "
                f"length; at row {start} it gave another kind of {type(item).__name__}."
            )
        with located(start):
            chunk = _checked_rows(*item, start=start)
        if chunk.stop > start:
            start = chunk.stop
            yield chunk


def _distinct_labels(chunk: StreamRows) -> list[Label]:
    """Check the labels, and return those of the rows that carry weight."""
    labels = check_labels(chunk.y, "y")
    return (labels if chunk.weights is None else labels.select(chunk.weights > 0)).distinct


def _labels_in(whole: StreamRows) -> set[Label]:
    found = set()
    # y is read in parts, as it may be a memory map of any size.
    for chunk in whole._replace(X=whole.y).split(100_000):
        with located(chunk.start):
            found.update(_distinct_labels(chunk))
    return found


def _classes_from(found: set[Label], dtype: np.dtype[Any]) -> NDArray[Any]:
    if not found:
        raise ValueError("Found no rows: X is empty, or all sample weights are zero.")
    if len(found) == 1:
        raise ValueError(f"y holds only one class, {found.pop()!r}. Declare the others in classes.")
    return np.array(sorted_classes(found), dtype=dtype)


def _check_declared(labels: Iterable[Label], classes: NDArray[Any]) -> None:
    try:
        check_known(labels, classes.tolist(), "classes")
    except ValueError as error:
        raise ValueError(
            f"{error} To add a class, pass `classes` with the known ones and the new one."
        ) from None


def _checked(
    chunks: Iterable[StreamRows], classes: NDArray[Any], times: EventTimes
) -> Iterator[StreamRows]:
    """Refuse a bad label as it is read, and not only when its delay is over."""
    for chunk in chunks:
        with located(chunk.start):
            _check_declared(_distinct_labels(chunk), classes)
            timed = times.read(chunk)
        yield timed
