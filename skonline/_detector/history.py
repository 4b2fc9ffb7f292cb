"""The history of each entity, in bounded memory, and the names of the features that it gives."""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from skonline._detector.waiting import Rows, WaitingEvents, lengthened
from skonline._solver.events import history as kernels
from skonline._solver.events.history import ARRIVAL, KNOWN_AT, LABEL, REPORTED, STAGE, TIME, WAITING

# Of all entity columns together. Beyond it, the quarter that was seen longest ago is forgotten.
MAX_ENTITIES = 1_000_000


class HistoryFeature(NamedTuple):
    """A feature's name, and how to give its value in the units that the name speaks of."""

    name: str
    readable: Callable[..., float]
    # For a difference from the usual value, how many features further on that value is. `readable`
    # is then given both.
    usual: int | None = None


class History:
    """The state of each entity.

    Attributes
    ----------
    day, delay : float
        The length of a day and the labels' delay, in the unit of the times.
    row_of : list of dict
        For each entity column, the row of each key.
    states : ndarray of shape (capacity, len(NEW_ENTITY))
    habits : ndarray of shape (capacity, most_followed, HABIT_SIZE)
    followed : ndarray of shape (n_followed, 3)
        For each number followed: its entity column, its place in `habits`, and its own column.
    bursts : ndarray of shape (n_columns,)
        For each entity column, the positives that came in bursts. See `describe_events`.
    """

    stored = ("n_columns", "day", "delay", "row_of", "states", "habits", "followed", "bursts")

    def __init__(self, n_columns: int, day: float, delay: float) -> None:
        self.n_columns, self.day, self.delay = n_columns, day, delay
        self.row_of: list[dict[str, int]] = [{} for _ in range(n_columns)]
        self.states = np.zeros((0, len(kernels.NEW_ENTITY)))
        self.habits = np.zeros((0, 0, kernels.HABIT_SIZE))
        self.followed = np.zeros((0, 3), np.int64)
        self.bursts = np.zeros(n_columns)

    def __len__(self) -> int:
        return sum(map(len, self.row_of))

    @property
    def n_features(self) -> int:
        n_habit_features = len(self.followed) * kernels.N_HABIT_FEATURES
        return self.n_columns * kernels.N_ENTITY_FEATURES + n_habit_features

    def locate(self, keys: list[list[str]]) -> list[list[int]]:
        """Return the row of each event's entities, or -1 for a missing one. New ones get rows."""
        located = []
        for event in keys:
            rows = []
            for row_of, key in zip(self.row_of, event, strict=True):
                row = row_of.get(key, -1)
                if row < 0 and key:
                    row = row_of[key] = self._new_row(key)
                rows.append(row)
            located.append(rows)
        return located

    def _new_row(self, key: str) -> int:
        if (row := len(self)) == len(self.states):
            self.habits = lengthened(self.habits, row + row // 2 + 1)
            self.states = lengthened(self.states, row + row // 2 + 1)
        self.states[row] = kernels.NEW_ENTITY
        if key.isdecimal() and len(key) < 20:
            self.states[row, kernels.NUMBER] = float(key)
        return row

    def describe(self, waiting: WaitingEvents, rows: Rows, base_rate: float) -> list[int]:
        """Give new events their features and queue them. Return the rows that settled meanwhile."""
        waiting.queue.reserve(len(rows))
        waiting.reports.reserve(len(rows))
        n_settled = kernels.describe_events(
            self.states,
            self.bursts,
            waiting.queue.heap,
            waiting.reports.heap,
            waiting.records,
            waiting.entities,
            rows,
            (self.day, self.delay, base_rate),
            waiting.features,
            waiting.n_earlier,
            waiting.just_settled,
        )
        self._describe_habits(waiting, rows)
        return waiting.just_settled[:n_settled].tolist()

    def describe_ahead(self, waiting: WaitingEvents, now: float, base_rate: float) -> list[int]:
        """Do as `describe` for the events that were ahead of the clock, which now shows `now`.

        If their jump was real, they count at their own times. Otherwise they count at `now`.
        """
        rows, waiting.ahead = np.array(waiting.ahead, np.int64), []
        times = np.minimum(waiting.records[rows, TIME], now)
        waiting.records[rows, ARRIVAL] = np.maximum.accumulate(times)
        return self.describe(waiting, rows, base_rate)

    def _describe_habits(self, waiting: WaitingEvents, rows: Rows) -> None:
        if len(self.followed):
            events = waiting.records, waiting.entities, waiting.numbers, rows
            kernels.describe_habits(self.habits, self.followed, *events, self.day, waiting.features)

    def follow(self, columns: list[list[int]], waiting: WaitingEvents) -> None:
        """Start to follow some columns for each entity column, from the stream's first event on.

        No event may have been released yet.
        """
        followed = [
            (entity, place, column)
            for entity, its_columns in enumerate(columns)
            for place, column in enumerate(its_columns)
        ]
        self.followed = np.array(followed, np.int64).reshape(-1, 3)
        most = max(map(len, columns), default=0)
        self.habits = np.zeros((len(self.states), most, kernels.HABIT_SIZE))
        waiting.widen(waiting.numbers.shape[1], self.n_features)
        self._describe_habits(waiting, np.arange(waiting.n_used - len(waiting.ahead)))

    def relabel(self, waiting: WaitingEvents, row: int, is_positive: bool) -> None:
        """Give a waiting event a label, which the next event of a later time will see."""
        record = waiting.records[row]
        record[LABEL], record[KNOWN_AT] = is_positive, kernels.stamp_of(record)
        if is_positive and record[STAGE] == WAITING and row not in waiting.ahead:
            waiting.reports.add([row], [record[KNOWN_AT]])
        elif not is_positive and record[STAGE] == REPORTED:
            record[STAGE] = WAITING
            reported = np.flatnonzero(waiting.records[:, STAGE] == REPORTED)
            for column, entity in enumerate(waiting.entities[row].tolist()):
                if entity >= 0:
                    others = waiting.records[reported[waiting.entities[reported, column] == entity]]
                    latest = max(map(kernels.stamp_of, others), default=math.nan)
                    self.states[entity, kernels.N_REPORTED] = len(others)
                    self.states[entity, kernels.LAST_REPORTED] = latest

    def forget_oldest(self, waiting: WaitingEvents) -> None:
        """If there are too many entities, forget those that were seen longest ago."""
        if (size := len(self)) <= MAX_ENTITIES:
            return
        by_age = np.argsort(self.states[:size, kernels.LAST_SEEN], kind="stable")
        kept = np.sort(by_age[-(MAX_ENTITIES * 3 // 4) :])
        moves = np.full(size + 1, -1)  # The last entry is for -1, a missing entity.
        moves[kept] = np.arange(len(kept))
        waiting.entities, moved = moves[waiting.entities], moves.tolist()
        self.states, self.habits = self.states[kept], self.habits[kept]
        self.row_of = [
            {key: moved[row] for key, row in row_of.items() if moved[row] >= 0}
            for row_of in self.row_of
        ]

    def excerpt(self, keys: list[list[str]], waiting: WaitingEvents) -> tuple[Self, WaitingEvents]:
        """Return a copy of all that bears on the entities of some events, or of those ahead."""
        keys = keys + waiting.entity_keys[waiting.ahead].tolist()
        found = [
            {event[column]: row_of[event[column]] for event in keys if event[column] in row_of}
            for column, row_of in enumerate(self.row_of)
        ]
        rows: NDArray[np.int64] = np.sort([row for each in found for row in each.values()])
        rows = rows.astype(np.int64)
        place_of = {row: place for place, row in enumerate(rows.tolist())}
        part = type(self)(self.n_columns, self.day, self.delay)
        part.row_of = [{key: place_of[row] for key, row in each.items()} for each in found]
        part.states, part.habits, part.followed = (
            self.states[rows],
            self.habits[rows],
            self.followed,
        )
        return part, waiting.excerpt(rows)

    def features(
        self, entities: list[str], columns: list[str], dated: bool
    ) -> list[HistoryFeature]:
        """Name the features. `dated` tells whether the times are dates, and not plain numbers."""
        spans = ["hour", "day", "week", "month"]
        if not dated:
            spans = [f"{days * self.day:.3g} time units" for days in (1 / 24, 1, 7, 30)]
        unit, scale = ("days", 1.0) if dated else ("time", self.day)

        def elapsed(value: float) -> float:
            return math.sinh(value) / kernels.MINUTES_A_DAY * scale

        features = []
        for entity in entities:
            rate = f"{entity}'s positive rate against the base rate"
            features += [
                HistoryFeature(f"{entity}'s events in the last {span}", math.sinh) for span in spans
            ]
            features.append(HistoryFeature(f"{unit} since {entity}'s last event", elapsed))
            features += [
                HistoryFeature(f"{rate}, over the last {span}", math.exp) for span in spans[1:]
            ]
            features.append(HistoryFeature(f"{rate}, over all time", math.exp))
            features.append(HistoryFeature(f"{unit} since {entity}'s last positive", elapsed))
            features.append(
                HistoryFeature(f"{entity}'s run of positives (+) or negatives (-)", math.sinh)
            )
            features.append(
                HistoryFeature(f"{unit} since {entity}'s run of positives began", elapsed)
            )
            features.append(HistoryFeature(f"{entity} as a number", math.sinh))
        for entity_column, _, column in self.followed.tolist():
            entity, number = entities[entity_column], columns[column]
            features += [
                HistoryFeature(f"{number} against {entity}'s usual", _excess, 2),
                HistoryFeature(
                    f"{number} against {entity}'s usual, in standard deviations", math.sinh
                ),
                HistoryFeature(f"{entity}'s usual {number}", math.sinh),
                HistoryFeature(f"{entity}'s recent {number} against its usual", _excess, -1),
            ]
        return features


def _excess(difference: float, usual: float) -> float:
    """Turn a difference on the asinh scale into one in the column's own unit."""
    return math.sinh(usual + difference) - math.sinh(usual)
