"""Rows of a stream with their labels, weights and times, and cutting and joining them."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate, groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skonline._input.frames import copy_rows, join_rows, layout_of, slice_rows


class StreamRows(NamedTuple):
    """Some rows of a stream. The arrays have the shape (n_rows,), and are never written to."""

    # In the caller's container, which only the estimator has to understand.
    X: Any
    y: NDArray[Any]
    weights: NDArray[np.float64] | None
    # The position in the stream of the first row. Late rows from several places keep it roughly.
    start: int
    time: NDArray[Any] | None = None
    label_time: NDArray[Any] | None = None

    @property
    def stop(self) -> int:
        """The position after the last row, if the rows are consecutive."""
        return self.start + len(self.y)

    def between(self, start: int, stop: int) -> "StreamRows":
        """Return the rows between two positions in the stream. They may share memory with these."""
        rows = slice(start - self.start, stop - self.start)
        return self._part(slice_rows(self.X, rows.start, rows.stop), rows, start)

    def copy(self, rows: NDArray[np.intp] | None = None) -> "StreamRows":
        """Return a copy of all rows, or of some in the given order."""
        rows = np.arange(len(self.y)) if rows is None else rows
        return self._part(copy_rows(self.X, rows), rows, self.start + int(rows.min()))

    def split(self, size: int) -> Iterator["StreamRows"]:
        """Yield consecutive chunks of at most `size` rows."""
        for start in range(self.start, self.stop, size):
            yield self.between(start, start + size)

    def _part(self, X: Any, rows: slice | NDArray[np.intp], start: int) -> "StreamRows":
        weights, time, label_time = (
            None if column is None else column[rows]
            for column in (self.weights, self.time, self.label_time)
        )
        return StreamRows(X, self.y[rows], weights, start, time, label_time)


class RowPick(NamedTuple):
    """Some rows of a block, by their indices. Copying them is left to `gather`."""

    block: StreamRows
    rows: NDArray[np.intp]

    @classmethod
    def all_of(cls, block: StreamRows) -> "RowPick":
        return cls(block, np.arange(len(block.y)))

    def take(self, positions: NDArray[np.intp]) -> "RowPick":
        return RowPick(self.block, self.rows[positions])


def gather(picks: list[RowPick]) -> list[StreamRows]:
    """Return the picked rows in their order, in as few pieces as can be had without conversion.

    Tables whose columns differ in type stay apart, as joining them would round a large ID.
    """
    blocks = {id(pick.block): pick.block for pick in picks}
    layouts = {key: (layout_of(block.X), block.weights is None) for key, block in blocks.items()}
    runs = groupby(picks, key=lambda pick: layouts[id(pick.block)])
    return [_gather_alike(list(run)) for _, run in runs]


def _gather_alike(picks: list[RowPick]) -> StreamRows:
    """Join whole blocks and then take the rows, as each operation on a frame is slow."""
    blocks = {id(pick.block): pick.block for pick in picks}
    starts = [0, *accumulate(len(block.y) for block in blocks.values())]
    offsets = dict(zip(blocks, starts, strict=False))
    rows = np.concatenate([offsets[id(pick.block)] + pick.rows for pick in picks])
    joined = _joined(list(blocks.values()))
    return joined if np.array_equal(rows, np.arange(len(joined.y))) else joined.copy(rows)


def _joined(pieces: list[StreamRows]) -> StreamRows:
    if len(pieces) == 1:
        return pieces[0]
    X, y, weights, starts, time, label_time = zip(*pieces, strict=True)
    weights, time, label_time = (
        None if column[0] is None else np.concatenate(column)
        for column in (weights, time, label_time)
    )
    return StreamRows(join_rows(list(X)), np.concatenate(y), weights, min(starts), time, label_time)


def count_rows(X: Any) -> int | None:
    """Return the number of rows, or None where only reading X would tell."""
    if getattr(X, "shape", ()):
        return X.shape[0]
    return len(X) if hasattr(X, "__len__") else None


@contextmanager
def located(start: int, rows: str = "the chunk that starts") -> Iterator[None]:
    """Add the place in the stream to an error, whose own row numbers count within the chunk."""
    try:
        yield
    except Exception as error:
        error.add_note(f"This happened in {rows} at row {start} of the stream.")
        raise
