"""The events that wait for their labels, with their features and the answers that they got."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skonline._input.table import Table
from skonline._solver.events.history import (
    DUE,
    KNOWN_AT,
    LABEL,
    RECORD_SIZE,
    SETTLED,
    STAGE,
    start_records,
)
from skonline._solver.waiting import WaitingRows

Rows = NDArray[np.int64]
Reason = tuple[str, Any, float]

# The columns of `answers`. FLAGGED is the estimator's verdict, and ALERT the one under the cap.
# LOCAL_TIME is the event's time on its zone's clock.
LOG_ODDS, FLAGGED, ALERT, LOCAL_TIME = range(4)
_NO_ANSWER = np.array([np.nan, 0.0, 0.0, 0.0])

_ARRAYS = (
    *("records", "entities", "entity_keys", "n_earlier", "features", "numbers", "answers"),
    *("ids", "just_settled"),
)


class WaitingEvents:
    """A table with a row for each event that is not yet learnt. A later event reuses the row.

    Attributes
    ----------
    queue, reports : WaitingRows
        The rows that wait to settle, and the positive ones that wait to count in the history.
    ahead : list of int
        The rows of the latest events, if their times are a jump that is not believed yet.
        They are in neither queue, and the history has not counted them.
    records : ndarray of shape (capacity, RECORD_SIZE)
        Each event's times, label and stage.
    entities, entity_keys, n_earlier : ndarray of shape (capacity, n_entity_columns)
        Each entity's row in the history (or -1), its key (or ""), and its number of earlier events.
    features : ndarray of shape (capacity, n_features)
        What the history said when the event came.
    numbers : ndarray of shape (capacity, n_columns)
        The event's other columns, as numbers or dates, and NaN where they are neither.
    keys, texts : dict of ndarray of shape (capacity,)
        By position, those columns that hold categories, and those that hold words.
    answers : ndarray of shape (capacity, 4)
    reasons : dict
        The reasons for each alert, by row.
    ids : ndarray of shape (capacity,)
        The key of each event's ID, or "".
    just_settled : ndarray of shape (capacity,)
        Room for a kernel to list rows in.
    row_of : dict
        The row of the latest event with each of those keys.
    """

    queue: WaitingRows
    reports: WaitingRows
    stored = (
        *("n_entity_columns", "queue", "reports", "ahead", *_ARRAYS),
        *("keys", "texts", "reasons", "row_of", "n_used", "free"),
    )

    def __init__(self, n_entity_columns: int) -> None:
        self.n_entity_columns = n_entity_columns
        self.queue, self.reports = WaitingRows(), WaitingRows()
        self.ahead: list[int] = []
        self.records = np.zeros((0, RECORD_SIZE))
        self.entities = np.zeros((0, n_entity_columns), np.int64)
        self.entity_keys = np.zeros((0, n_entity_columns), object)
        self.n_earlier = np.zeros((0, n_entity_columns), np.float32)
        self.features = np.zeros((0, 0), np.float32)
        self.numbers = np.zeros((0, 0))
        self.answers = np.zeros((0, 4))
        self.ids = np.zeros(0, object)
        self.just_settled = np.zeros(0, np.int64)
        self.keys: dict[int, np.ndarray] = {}
        self.texts: dict[int, np.ndarray] = {}
        self.reasons: dict[int, list[Reason]] = {}
        self.row_of: dict[str, int] = {}
        self.n_used = 0  # The rows from here on have never held an event.
        self.free: list[int] = []

    def __len__(self) -> int:
        return self.n_used - len(self.free)

    def allocate(self, n_rows: int) -> Rows:
        """Return rows for new events, for the caller to fill and queue."""
        n_kept = max(len(self.free) - n_rows, 0)
        rows = self.free[n_kept:]
        del self.free[n_kept:]
        if (stop := self.n_used + n_rows - len(rows)) > len(self.records):
            self._grow(stop + stop // 2)
        rows += range(self.n_used, stop)
        self.n_used = stop
        return np.array(rows, np.int64)

    def enter(self, times: np.ndarray, presents: np.ndarray, delay: float) -> Rows:
        """Return rows for new events, which have no label and no answer yet."""
        rows = self.allocate(len(times))
        start_records(self.records, rows, times, presents, delay)
        self.answers[index_of(rows)] = _NO_ANSWER
        return rows

    def write_table(self, rows: Rows, table: Table, part: slice | Rows, n_features: int) -> None:
        """Fill some rows with a part of the events' own table."""
        self.widen(table.numbers.shape[1], n_features)
        at = index_of(rows)
        self.numbers[at] = table.numbers[part]
        for place, column in enumerate(table.schema.categories):
            keys, codes = table.keys[place], table.codes[part, place].tolist()
            self._cells(self.keys, column)[at] = [keys[k] if k >= 0 else "" for k in codes]
        for place, column in enumerate(table.schema.texts):
            self._cells(self.texts, column)[at] = picked(table.texts[place], part)

    def _cells(self, columns: dict[int, np.ndarray], column: int) -> np.ndarray:
        if column not in columns:
            columns[column] = np.full(len(self.records), "", object)
        return columns[column]

    def _grow(self, capacity: int) -> None:
        for columns in (self.keys, self.texts):
            columns.update({j: lengthened(cells, capacity) for j, cells in columns.items()})
        for name in reversed(_ARRAYS):  # `records` comes last, as its length is the capacity.
            setattr(self, name, lengthened(getattr(self, name), capacity))

    def widen(self, n_columns: int, n_features: int) -> None:
        """Make room for more columns and features, which the rows so far lack."""
        if n_columns > self.numbers.shape[1]:
            self.numbers = _widened(self.numbers, n_columns)
        if n_features > self.features.shape[1]:
            self.features = _widened(self.features, n_features)

    def release(self, rows: list[int]) -> None:
        """Forget events that have been learnt."""
        for row, key in zip(rows, self.ids[rows].tolist(), strict=True):
            self.reasons.pop(row, None)
            if self.row_of.get(key) == row:
                del self.row_of[key]
        self.free += rows

    def find(self, key: str, time: float = -np.inf) -> int | None:
        """Return the row of the event with this ID, if it still waits at `time`."""
        row = self.row_of.get(key)
        if row is None or self.records[row, STAGE] == SETTLED or self.records[row, DUE] < time:
            return None
        return row

    def excerpt(self, entities: Rows) -> Self:
        """Return a copy of the records that wait with any of these entities, renumbered.

        `entities` is sorted, and the copy numbers them by their positions in it.
        """
        is_among = np.isin(self.entities[: self.n_used], entities)
        queued = self.queue.in_order(is_among.sum(axis=1) > 0)
        rows = np.array([*queued, *self.ahead], np.int64)
        part = type(self)(self.n_entity_columns)
        part.widen(self.numbers.shape[1], self.features.shape[1])
        new, theirs = part.allocate(len(rows)), self.entities[rows]
        part.records[new], part.numbers[new] = self.records[rows], self.numbers[rows]
        part.entities[new] = np.where(np.isin(theirs, entities), entities.searchsorted(theirs), -1)
        part.ahead, new, records = (
            new[len(queued) :].tolist(),
            new[: len(queued)],
            self.records[queued],
        )
        part.queue.add(new, records[:, DUE])
        will_count = (records[:, LABEL] > 0) & (records[:, KNOWN_AT] <= records[:, DUE])
        part.reports.add(new[will_count], records[will_count, KNOWN_AT])
        return part


def index_of(rows: Rows) -> Rows | slice:
    """Return an index for some rows. For one, a slice is several times quicker than an array."""
    return slice(row := rows.item(), row + 1) if len(rows) == 1 else rows


def _widened(array: np.ndarray, width: int) -> np.ndarray:
    return np.pad(array, [(0, 0), (0, width - array.shape[1])], constant_values=np.nan)


def picked(items: list[Any], part: slice | Rows) -> list[Any]:
    return items[part] if isinstance(part, slice) else [items[k] for k in part.tolist()]


def lengthened(array: np.ndarray, length: int) -> np.ndarray:
    """Return a copy of `array` with more rows, which hold zeros or empty text."""
    longer = np.full((length, *array.shape[1:]), "" if array.dtype == object else 0, array.dtype)
    longer[: len(array)] = array
    return longer
