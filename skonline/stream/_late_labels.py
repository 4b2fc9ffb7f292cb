"""Holding rows back until their labels are due: some rows later, or at times of their own.

The labels of one class often come sooner than those of another. A model that learnt them as they
came would first see only that class, would end on the other, and would take "recent" for a sign of
the first. So rows are learnt in the order of their events: each once its own label and those of all
earlier rows are in. Only a *straggler*, a label that is later than nearly all others, is not waited
for. Its row is learnt when it comes.
"""

from collections import deque
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from skonline._input.scores import Label, check_labels
from skonline._solver.waiting import WaitingBlocks
from skonline.stream._rows import RowPick, StreamRows, gather

# Of a class's labels that have come, the share that may be stragglers.
_STRAGGLER_SHARE = 0.05
# How late labels come is judged by this many of the latest ones of each class.
_N_LAGS = 200
# The fewest rows between two reviews.
_REVIEW_ROWS = 256
# The most rows in one of the tables that are searched for a missing label.
_TABLE_ROWS = 1024

# The columns of a table of rows in `LabelSchedule`.
_TIME, _LABEL_TIME, _CLASS = range(3)
Floats = NDArray[np.float64]


class PrequentialStep(NamedTuple):
    """A chunk to score, and the rows to learn before and after that."""

    learn_before: list[StreamRows]
    chunk: StreamRows | None
    learn_after: list[StreamRows]


class LabelSchedule:
    """Decides when each row is due, from what is known of the labels at that time.

    It looks for stragglers in *reviews* at fixed counts of rows, so the order of learning does not
    depend on how the stream is cut into chunks. A *table* is an ndarray of shape (n_rows, 3): each
    row's time and label time as `as_numbers` gives them, and its class's place in `labels`.
    """

    stored = ("origin", "labels", "past", "n_to_review", "max_age", "reviewed_at")

    def __init__(self) -> None:
        # What `as_numbers` subtracts.
        self.origin: int | None = None
        self.labels: list[Label] = []
        # Tables of rows that have been given a due time. Only the latest labels are kept.
        self.past: list[Floats] = []
        # The next review is at the time of this row, counted from the first without a due time.
        self.n_to_review = _REVIEW_ROWS
        # A label that is missing at this age is a straggler, as of the latest review's time.
        self.max_age = np.inf
        self.reviewed_at = 0.0
        # Short tables of the rows without a due time, in order.
        self._open: deque[Floats] = deque()
        self._n_open = 0

    def copy(self) -> Self:
        """Return a copy that can go on by itself. The tables are never written to."""
        copied = copy(self)
        copied.labels, copied.past, copied._open = self.labels[:], self.past[:], self._open.copy()
        return copied

    def as_numbers(self, times: Any) -> Floats:
        """Return times as floats in the same order, in seconds if they are dates or durations.

        Whole numbers count from the stream's first time, or else large ones would be rounded.
        """
        whole, fraction = times, 0.0
        if times.dtype.kind in "mM":
            seconds = times.astype(f"{times.dtype.kind}8[s]")
            whole, fraction = seconds.astype(np.int64), (times - seconds) / np.timedelta64(1, "s")
        if self.origin is None:
            self.origin = 0 if whole.dtype.kind == "f" else int(whole[0])
        if whole.dtype.kind == "f" or not self.origin:
            return whole.astype(np.float64) - self.origin + fraction
        # The subtraction wraps around, which is exact as no time comes before the first.
        offsets = whole.astype(np.uint64) - np.uint64(self.origin % 2**64)
        return offsets.astype(np.float64) + fraction

    def add(self, rows: StreamRows) -> None:
        """Take the next rows of the stream."""
        found = check_labels(rows.y, "y")
        self.labels += [label for label in found.distinct if label not in self.labels]
        times = self.as_numbers(rows.time), self.as_numbers(rows.label_time)
        table = np.column_stack([*times, found.positions_in(self.labels)])
        self._open.extend(table[at : at + _TABLE_ROWS] for at in range(0, len(table), _TABLE_ROWS))
        self._n_open += len(table)

    def advance(self, now: float) -> Floats:
        """Return the due times of as many of the next rows as can be given one by `now`."""
        due = []
        while self.n_to_review < self._n_open:
            table = self._first_rows(self.n_to_review + 1)
            review_time = table[-1, _TIME]
            due.append(self._pop_labelled(review_time))
            waiting = table[len(due[-1]) : -1]
            passed = self._pop(self._count_to_pass(waiting, review_time))
            due.append(np.maximum(passed[:, _LABEL_TIME], np.nextafter(review_time, -np.inf)))
            # A review reads all these rows, so the more there are, the rarer it must be.
            self.n_to_review += max(_REVIEW_ROWS, (len(waiting) + len(self.past[0])) // 16)
        return np.concatenate([*due, self._pop_labelled(now)])

    def _count_to_pass(self, waiting: Floats, now: float) -> int:
        """Return how many of the waiting rows lack no label at `now` but those of stragglers."""
        unlabelled = np.flatnonzero(waiting[:, _LABEL_TIME] >= now)
        # If the age rose as fast as time goes, nothing but stragglers would be learnt meanwhile,
        # and they are often of one class. So it rises half as fast at most.
        most = self.max_age + (now - self.reviewed_at) / 2
        self.max_age, self.reviewed_at = min(self._usual_lag(waiting, now), most), now
        n_overdue = np.count_nonzero(now - waiting[unlabelled, _TIME] > self.max_age)
        # Where most labels are missing, a slow class or a broken feed may be behind it. So we pass
        # missing labels only as far as they are under half of the rows that this frees.
        stops = np.append(unlabelled, len(waiting))
        n_scattered = np.argmax(stops / 2 - np.arange(len(stops)))
        return int(stops[min(n_overdue, n_scattered)])

    def _usual_lag(self, waiting: Floats, now: float) -> float:
        """Return the lag within which nearly all of each class's latest labels came, by `now`.

        It is infinite until two classes have come. Rows that no longer count leave `past`.
        """
        table = np.concatenate([*self.past, waiting])
        is_kept = table[:, _LABEL_TIME] >= now
        arrived = np.flatnonzero(~is_kept)
        arrived = arrived[table[arrived, _CLASS].argsort(kind="stable")]
        lags = []
        for rows in np.split(arrived, np.flatnonzero(np.diff(table[arrived, _CLASS])) + 1):
            if len(rows) > _N_LAGS:
                label_times = table[rows, _LABEL_TIME]
                rows = rows[label_times >= np.partition(label_times, -_N_LAGS)[-_N_LAGS]]
            if len(rows):
                is_kept[rows] = True
                # Rounding down lets even a class with few labels have one straggler.
                rank = int((1 - _STRAGGLER_SHARE) * (len(rows) - 1))
                own = table[rows, _LABEL_TIME] - table[rows, _TIME]
                lags.append(np.partition(own, rank)[rank])
        n_past = len(table) - len(waiting)
        self.past = [table[:n_past][is_kept[:n_past]]]
        return max(lags) if len(lags) > 1 else np.inf

    def _pop_labelled(self, now: float) -> Floats:
        """Remove the leading rows whose labels are in before `now`, and return their due times."""
        n_rows = 0
        for table in self._open:
            if (is_missing := table[:, _LABEL_TIME] >= now).any():
                n_rows += int(is_missing.argmax())
                break
            n_rows += len(table)
        return np.maximum.accumulate(self._pop(n_rows)[:, _LABEL_TIME])

    def _first_rows(self, n_rows: int) -> Floats:
        tables = [np.empty((0, 3))]
        for table in self._open:
            if n_rows <= 0:
                break
            tables.append(table[:n_rows])
            n_rows -= len(table)
        return np.concatenate(tables)

    def _pop(self, n_rows: int) -> Floats:
        popped = self._first_rows(n_rows)
        self._n_open, self.n_to_review = self._n_open - n_rows, self.n_to_review - n_rows
        while n_rows > 0:
            table = self._open.popleft()
            if n_rows < len(table):
                self._open.appendleft(table[n_rows:])
            n_rows -= len(table)
        if len(popped):
            self.past.append(popped)
        return popped


class LateLabels:
    """The rows of a stream that have been read and are not yet to be learnt.

    Parameters
    ----------
    n_rows : int
        The rows read so far.
    schedule : LabelSchedule or None
        None unless rows with a `label_time` are waiting.
    waiting : list of StreamRows
        The last rows of the stream, in order.
    stragglers : list of StreamRows
        Earlier rows, which are due at their `label_time`.
    """

    stored = ("n_rows", "schedule", "waiting", "stragglers")

    def __init__(
        self,
        n_rows: int = 0,
        schedule: LabelSchedule | None = None,
        waiting: list[StreamRows] | None = None,
        stragglers: list[StreamRows] | None = None,
    ) -> None:
        self.n_rows, self.schedule = n_rows, schedule
        # A row first waits here, where it is due at its position in the stream.
        self._by_position: WaitingBlocks[StreamRows] = WaitingBlocks(_consecutive)
        # A row with a `label_time` moves here once the schedule has given it a due time.
        self._by_time: WaitingBlocks[RowPick] = WaitingBlocks(RowPick.take)
        for rows in waiting or ():
            self._hold(rows)
        for rows in stragglers or ():
            assert schedule is not None
            self._by_time.add(RowPick.all_of(rows), schedule.as_numbers(rows.label_time))

    @property
    def waiting(self) -> list[StreamRows]:
        return [rows for rows, _ in self._by_position.waiting()]

    @property
    def stragglers(self) -> list[StreamRows]:
        return [pick.block.copy(pick.rows) for pick, _ in self._by_time.waiting()]

    def copy(self) -> Self:
        """Return a copy that can go on by itself."""
        copied = copy(self)
        copied.schedule = self.schedule and self.schedule.copy()
        copied._by_position, copied._by_time = self._by_position.copy(), self._by_time.copy()
        return copied

    def check_delay(self, delay: int, *, by_time: bool) -> None:
        """Refuse two ways of saying when labels arrive, in one call or in successive ones."""
        if by_time and delay:
            raise ValueError("delay and label_time both say when labels arrive: give one of them.")
        if len(self._by_position) and by_time != (self.schedule is not None):
            raise ValueError(
                f"Earlier rows came {'without' if by_time else 'with'} label_time, and still wait "
                "for their labels. Pass label_time in every call, or in none."
            )

    def admit(self, chunk: StreamRows, delay: int) -> PrequentialStep:
        """Take the next chunk, and release the rows that are due."""
        if chunk.label_time is None and not delay and not len(self._by_position):
            self.n_rows = chunk.stop
            return PrequentialStep([], chunk, [chunk])
        before = [] if chunk.time is None else self._due_before(chunk.time[:1])
        self._hold(chunk.copy())  # A reader may refill the same buffer for its next chunk.
        self.n_rows = chunk.stop
        after = [] if self.schedule else self._by_position.release(self.n_rows - delay)
        return PrequentialStep(gather(before), chunk, after)

    def drain(self) -> PrequentialStep:
        """Release all rows, as the stream has ended."""
        if self.schedule is None:
            return PrequentialStep([], None, self._by_position.release(np.inf))
        last_times = self.waiting[-1].time
        assert last_times is not None
        rest = self._due_before(last_times[-1:])
        rest += self._by_time.release(np.inf)
        rest += map(RowPick.all_of, self._by_position.release(np.inf))
        self.schedule = None
        return PrequentialStep([], None, gather(rest))

    def _hold(self, rows: StreamRows) -> None:
        self._by_position.add(rows, np.arange(rows.start, rows.stop))
        if rows.label_time is not None:
            self.schedule = self.schedule or LabelSchedule()
            self.schedule.add(rows)

    def _due_before(self, time: NDArray[Any]) -> list[RowPick]:
        """Release the rows that are due before a time, which is given as an array of shape (1,)."""
        if self.schedule is None:
            return []
        (now,) = self.schedule.as_numbers(time)
        due, first = self.schedule.advance(now), self.n_rows - len(self._by_position)
        for rows in self._by_position.release(first + len(due)):
            own = due[rows.start - first : rows.stop - first]
            self._by_time.add(RowPick(rows, np.flatnonzero(own < now)), own[own < now])
            if len(late := np.flatnonzero(own >= now)):  # They must not keep the block in memory.
                self._by_time.add(RowPick.all_of(rows.copy(late)), own[late])
        return self._by_time.release(now)


def _consecutive(block: StreamRows, positions: NDArray[np.intp]) -> StreamRows:
    """Return consecutive rows of a block. They need no copy, as the rest soon follows them."""
    return block.between(block.start + int(positions[0]), block.start + int(positions[-1]) + 1)
