"""The queue in which rows wait for their labels, in a detector and in a prequential run.

Each row is given the time at which it is due. It leaves once the clock is strictly past that time.
Rows leave in the order of their due times, and those of one time in the order in which they came.
So rows that all wait equally long leave in the order of their events.
"""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .jit import inlined, kernel

Block = TypeVar("Block")

# The columns of a heap's entries, and of its row 0, which holds two counts in place of an entry.
_DUE, _ARRIVAL, _ROW = range(3)
_SIZE, _N_ADDED = range(2)


class WaitingRows:
    """A priority queue of row numbers. The caller keeps the rows themselves.

    Attributes
    ----------
    heap : ndarray of shape (1 + capacity, 3)
        A binary heap, whose root is row 1. A kernel may use it through `is_due`, `pop` and,
        once `reserve` has made room, `push`.
    """

    stored = ("entries",)

    def __init__(self) -> None:
        self.heap = np.zeros((1, 3))

    def __len__(self) -> int:
        return int(self.heap[0, _SIZE])

    @property
    def entries(self) -> NDArray[np.float64]:
        """The part of `heap` that is in use."""
        return self.heap[: len(self) + 1]

    @entries.setter
    def entries(self, entries: NDArray[np.float64]) -> None:
        self.heap = entries

    def reserve(self, n_more: int) -> None:
        """Make room for `n_more` rows."""
        if (needed := len(self) + 1 + n_more) > len(self.heap):
            self.heap = np.concatenate([self.entries, np.zeros((n_more + needed // 2, 3))])

    def add(self, rows: ArrayLike, due: ArrayLike) -> None:
        """Queue row numbers, each with its due time. Both have the shape (n_rows,)."""
        rows, due = np.array(rows, np.int64), np.array(due, np.float64)
        self.reserve(len(rows))
        _push_all(self.heap, rows, due)

    def release(self, now: float) -> NDArray[np.int64]:
        """Remove the rows that are due before `now`, and return their numbers in order."""
        rows = np.empty(len(self), np.int64)
        return rows[: _pop_all_due(self.heap, float(now), rows)].copy()

    def in_order(self, is_wanted: NDArray[np.bool_]) -> NDArray[np.int64]:
        """Return the queued rows that a mask by row number selects, in the order of leaving."""
        entries = self.entries[1:]
        entries = entries[is_wanted[entries[:, _ROW].astype(np.int64)]]
        return entries[np.lexsort((entries[:, _ARRIVAL], entries[:, _DUE])), _ROW].astype(np.int64)


@dataclass
class _Held(Generic[Block]):
    """A block, and arrays of shape (n_rows,) that describe its rows."""

    block: Block
    numbers: NDArray[np.int64]  # ascending, and counted over all blocks
    due: NDArray[np.float64]
    is_waiting: NDArray[np.bool_]
    n_waiting: int


class WaitingBlocks(Generic[Block]):
    """`WaitingRows` that also keeps the rows, in blocks of any type, such as the caller's frames.

    ``take(block, positions)`` must return a new block with a copy of those rows, in that order.
    To store the queue, store `waiting()`, and `add` each of its pairs to a new one.
    """

    def __init__(self, take: Callable[[Block, NDArray[np.intp]], Block]) -> None:
        self._take = take
        self._queue = WaitingRows()
        self._held: list[_Held[Block]] = []
        self._n_added = 0

    def __len__(self) -> int:
        return len(self._queue)

    def copy(self) -> "WaitingBlocks[Block]":
        """Return a queue that can go on by itself, and shares the blocks with this one."""
        copied = WaitingBlocks(self._take)
        copied._queue.entries, copied._n_added = self._queue.entries.copy(), self._n_added
        copied._held = [replace(held, is_waiting=held.is_waiting.copy()) for held in self._held]
        return copied

    def add(self, block: Block, due: ArrayLike) -> None:
        """Queue a block, without copying it, with a due time for each of its rows."""
        due = np.array(due, np.float64)
        if n_rows := len(due):
            numbers = np.arange(self._n_added, self._n_added + n_rows)
            self._held.append(_Held(block, numbers, due, np.ones(n_rows, bool), n_rows))
            self._queue.add(numbers, due)
            self._n_added += n_rows

    def release(self, now: float) -> list[Block]:
        """Remove the rows that are due before `now`, and return them in order.

        Each piece is a run of rows that came in the same block.
        """
        numbers = self._queue.release(now)
        if not len(numbers):
            return []
        first, last = (
            bisect_right(self._held, number, key=lambda held: held.numbers[0]) - 1
            for number in (numbers.min(), numbers.max())
        )
        touched = self._held[first : last + 1]
        sources = np.searchsorted([held.numbers[0] for held in touched], numbers, "right") - 1
        pieces = []
        for start, stop in pairwise([0, *np.flatnonzero(np.diff(sources)) + 1, len(numbers)]):
            held = touched[sources[start]]
            positions = np.searchsorted(held.numbers, numbers[start:stop])
            pieces.append(self._take(held.block, positions))
            held.is_waiting[positions] = False
            held.n_waiting -= stop - start
        # A few late rows must not keep their whole block in memory.
        self._held[first : last + 1] = [
            self._trimmed(held) if 4 * held.n_waiting < len(held.due) else held
            for held in touched
            if held.n_waiting
        ]
        return pieces

    def waiting(self) -> list[tuple[Block, NDArray[np.float64]]]:
        """Return copies of the waiting rows with their due times, in the order of arrival."""
        return [(held.block, held.due) for held in map(self._trimmed, self._held)]

    def _trimmed(self, held: _Held[Block]) -> _Held[Block]:
        kept = np.flatnonzero(held.is_waiting)
        block = self._take(held.block, kept)
        return _Held(block, held.numbers[kept], held.due[kept], held.is_waiting[kept], len(kept))


@inlined
def push(heap: np.ndarray, row: int, due: float) -> None:
    """Add a row to the heap of a `WaitingRows`, which must have room for it."""
    heap[0, _SIZE] += 1
    heap[0, _N_ADDED] += 1
    at = int(heap[0, _SIZE])
    while at > 1 and due < heap[at // 2, _DUE]:
        _move(heap, at // 2, at)
        at //= 2
    heap[at, _DUE], heap[at, _ARRIVAL], heap[at, _ROW] = due, heap[0, _N_ADDED], row


@inlined
def is_due(heap: np.ndarray, now: float) -> bool:
    """Tell whether any row is due before `now`."""
    return heap[0, _SIZE] > 0 and heap[1, _DUE] < now


@inlined
def pop(heap: np.ndarray) -> int:
    """Remove and return the first row."""
    row, last, at = int(heap[1, _ROW]), int(heap[0, _SIZE]), 1
    while 2 * at < last:
        child = 2 * at
        if child + 1 < last and _precedes(heap, child + 1, child):
            child += 1
        if _precedes(heap, last, child):
            break
        _move(heap, child, at)
        at = child
    _move(heap, last, at)
    heap[0, _SIZE] -= 1
    return row


@inlined
def _precedes(heap: np.ndarray, one: int, other: int) -> bool:
    if heap[one, _DUE] == heap[other, _DUE]:
        return heap[one, _ARRIVAL] < heap[other, _ARRIVAL]
    return heap[one, _DUE] < heap[other, _DUE]


@inlined
def _move(heap: np.ndarray, source: int, target: int) -> None:
    for column in range(3):
        heap[target, column] = heap[source, column]


@kernel
def _push_all(heap: np.ndarray, rows: np.ndarray, due: np.ndarray) -> None:
    for k in range(len(rows)):
        push(heap, rows[k], due[k])


@kernel
def _pop_all_due(heap: np.ndarray, now: float, rows: np.ndarray) -> int:
    n_rows = 0
    while is_due(heap, now):
        rows[n_rows] = pop(heap)
        n_rows += 1
    return n_rows
