"""All the state of a detector, and the steps of an event's life.

An event is *admitted*: it is described by its entities' history, scored, and queued. When the clock
passes its time plus the labels' delay, it *settles*. At fixed counts of admitted events a *round*
ends, and the rows that have settled in it are due to be learnt.

Events are admitted a *stretch* at a time. A stretch ends wherever anything happens but that, so the
results do not depend on how the caller cuts the stream into batches.
"""

import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from skonline._detector.alerts import Alerts
from skonline._detector.events import EventFormat, Events, names_in, read_events, read_usual_event
from skonline._detector.health import Health
from skonline._detector.history import History, HistoryFeature
from skonline._detector.inputs import Inputs, choose_followed, features_of
from skonline._detector.model import Model, declared_kinds
from skonline._detector.settings import DetectorSettings
from skonline._detector.waiting import (
    ALERT,
    FLAGGED,
    LOCAL_TIME,
    LOG_ODDS,
    Reason,
    Rows,
    WaitingEvents,
    index_of,
    picked,
)
from skonline._input.table import Table
from skonline._solver.events.clock import EventClock
from skonline._solver.events.history import DUE, KNOWN_AT, LABEL, SETTLED, STAGE, TIME

# The events that may wait, and the cells that they may have in all.
MAX_WAITING, MAX_WAITING_CELLS = 5_000_000, 250_000_000
# A round is a 32nd of the events so far, within these.
_SHORTEST_ROUND, _LONGEST_ROUND = 32, 512
_N_REASONS = 3


class Answers(NamedTuple):
    """What is said of a batch of events. `values` has the columns of ``WaitingEvents.answers``."""

    values: NDArray[np.float64]
    reasons: dict[int, list[Reason]]  # by position in the batch
    repeats: list[int]  # the positions of the events that had come before

    @classmethod
    def empty(cls, n_events: int) -> "Answers":
        return cls(np.empty((n_events, 4)), {}, [])


class Run:
    """A detector's state. The caller holds the detector's lock for each method but `read`.

    Attributes
    ----------
    inputs : Inputs or None
        None until the first rows are due. Until then, new columns become features.
    n_events, round_stop : int
        The events admitted, and their number at the end of the present round.
    arrived, settled : list of int
        The rows that have been admitted, and that have settled, since `health` last saw any.
    closing : list of int
        The present round's other settled rows.
    due : list of list of int
        The rows to learn, by round.
    """

    format: EventFormat
    inputs: Inputs | None
    stored = (
        *("settings", "format", "model", "inputs", "clock", "history", "waiting", "alerts"),
        *("health", "n_events", "round_stop", "arrived", "settled", "closing", "due"),
    )

    def __init__(self, settings: DetectorSettings, model: Model) -> None:
        self.settings, self.format, self.model, self.inputs = settings, EventFormat(), model, None
        day, delay, n_entities = settings.day, settings.label_delay, len(settings.entities)
        self.clock, self.history = EventClock(delay, day), History(n_entities, day, delay)
        self.waiting, self.alerts = WaitingEvents(n_entities), Alerts()
        self.health = Health(day, delay)
        self.n_events, self.round_stop = 0, _SHORTEST_ROUND
        self.arrived: list[int] = []
        self.settled: list[int] = []
        self.closing: list[int] = []
        self.due: list[list[int]] = []

    def reconfigure(self, settings: DetectorSettings, estimator: Any) -> None:
        """Take up the parameters that may change in mid-stream."""
        is_recut = (settings.period, settings.origin) != (
            self.settings.period,
            self.settings.origin,
        )
        if is_recut and self.settings.max_alerts is not None:
            raise ValueError(
                "period has changed while max_alerts holds, so the alerts that have been spent "
                "would be forgotten. Set it back to go on, or refit."
            )
        self.model.reconfigure(estimator)
        self.settings, self.alerts = settings, Alerts() if is_recut else self.alerts

    # Admitting events.

    def read(
        self, X: Any, *, sort: bool = False, only_scored: bool = False, hidden: str | None = None
    ) -> Events:
        """Read events, and change nothing. `hidden` is a column that must not become a feature."""
        format = self.format
        is_lone = type(X) is list and len(X) == 1 and hidden is None and self.inputs is not None
        if is_lone and (events := read_usual_event(X[0], self.settings, format)) is not None:
            return events
        if format.began_naive is None:
            format = replace(format, declared=declared_kinds(self.model.given, names_in(X)))
        if hidden is not None and hidden not in format.hidden:
            format = replace(format, hidden=(*format.hidden, hidden))
        is_open = self.inputs is None and not only_scored
        return read_events(
            X, self.settings, format, is_open=is_open, sort=sort, only_scored=only_scored
        )

    def most_waiting(self, events: Events) -> int:
        """Return how many events of this width may wait."""
        width = len(events.format.schema.names) + self.settings.most_features
        return min(MAX_WAITING, MAX_WAITING_CELLS // (width or 1))

    def check_room(self, events: Events, learn: bool) -> None:
        """Refuse events that would make too many rows wait. Some may settle as others come."""
        waiting, delay, limit = self.waiting, self.settings.label_delay, self.most_waiting(events)
        if not learn and self.due:
            raise ValueError(
                f"More events would be held than the limit of {limit:,}, and some are due to be "
                "learnt. Call learn() first."
            )
        times = events.times
        if events.ids is not None and waiting.row_of:
            times = times[[key not in waiting.row_of for key in events.ids]]
        clock, presents = copy.deepcopy(self.clock), np.empty(len(times))
        start = 0
        while start < len(times):
            taken = clock.advance(times[start : start + 65_536])
            presents[start : start + len(taken)] = taken
            start += len(taken)
        held = waiting.records[: waiting.n_used]
        due = np.sort(np.r_[held[held[:, STAGE] != SETTLED, DUE], times + delay])
        n_waiting = len(waiting.queue) + np.arange(1, len(times) + 1)
        if learn:
            n_waiting -= due.searchsorted(presents)
        # Events ahead of the clock are let in, as only they can confirm a gap that would make room.
        if (n_waiting[times <= presents] > limit).any():
            raise ValueError(
                f"More events would wait for their labels than the limit of {limit:,}. Shorten "
                "label_delay, drop columns, or split the stream among several detectors."
            )

    def admit(self, events: Events, start: int, answers: Answers) -> int:
        """Admit a stretch of events from `start` on, give their answers, and return its end."""
        if start == 0:
            self.format = events.format
        waiting, n_window, window_end = self.waiting, *self.health.room()
        stop = min(len(events.times), start + min(self.round_stop - self.n_events, n_window))
        if (stop := self._first_repeat(events, start, stop)) == start:
            return self._answer_repeats(events, start, answers)
        presents = self.clock.advance(events.times[start:stop], window_end)
        is_ahead = events.times.item(start) > presents.item(0)
        stop, base_rate = start + len(presents), self.model.base_rate
        if waiting.ahead and not is_ahead:
            self.settled += self.history.describe_ahead(waiting, presents[0], base_rate)

        rows = self._enter(self.history, waiting, events, slice(start, stop), presents)
        if is_ahead:
            self._describe_ahead(rows.item())
        else:
            self.settled += self.history.describe(waiting, rows, base_rate)
        self._answer(events, start, rows, presents, answers)
        self.arrived += (listed := rows.tolist())
        if events.ids is not None:
            waiting.ids[index_of(rows)] = ids = events.ids[start:stop]
            waiting.row_of.update(zip(ids, listed, strict=True))
        if events.is_positive is not None:
            self._count_labels(events, slice(start, stop))

        if events.ignored:
            self.health.note_columns(events.ignored, self.clock.now)
        self.health.count(len(rows), presents.item(0))
        self.n_events += len(rows)
        return stop

    @property
    def is_at_end(self) -> bool:
        """Whether a round or a window of `health` is full, so that `close` must come next."""
        return self.n_events >= self.round_stop or self.health.is_full(self.clock.now)

    def close(self) -> None:
        """End the round or the window that is full."""
        self._show_health()
        if self.health.is_full(self.clock.now):
            self.health.review(self.clock.now)
        if self.n_events >= self.round_stop:
            self._end_round()

    def _first_repeat(self, events: Events, start: int, stop: int) -> int:
        """Return the position of the first event that may repeat another, or else `stop`."""
        if events.ids is None:
            return stop
        if self.waiting.find(events.ids[start], events.times.item(start)) is not None:
            return start
        seen, known = {events.ids[start]}, self.waiting.row_of
        for position in range(start + 1, stop):
            if (key := events.ids[position]) in seen or key in known:
                return position
            seen.add(key)
        return stop

    def _answer_repeats(self, events: Events, start: int, answers: Answers) -> int:
        """Give their first answers to the repeated events from `start` on, and return their end."""
        assert events.ids is not None
        waiting = self.waiting
        for position in range(start, min(len(events.times), start + _LONGEST_ROUND)):
            if (row := waiting.find(events.ids[position], events.times[position])) is None:
                return position
            answers.values[position] = waiting.answers[row]
            if row in waiting.reasons:
                answers.reasons[position] = list(waiting.reasons[row])
            if self._is_another_event(events, position, row):
                self.health.note_reused_id(self.settings.id, self.clock.now)
            elif events.is_positive is not None and events.known_at is not None:
                self._replace_label(row, events.is_positive[position], events.known_at[position])
            answers.repeats.append(position)
        return position + 1

    def _replace_label(self, row: int, is_positive: bool, known_at: float) -> None:
        """Give a waiting event the label of its repeat in a replay, unless that comes too late."""
        waiting, record = self.waiting, self.waiting.records[row]
        if is_positive != record[LABEL] and known_at <= record[DUE]:
            record[LABEL], record[KNOWN_AT] = is_positive, known_at
            if is_positive and row not in waiting.ahead:
                waiting.reports.add([row], [known_at])

    def _is_another_event(self, events: Events, position: int, row: int) -> bool:
        """Tell whether a repeat differs from its waiting row by more than a new time of sending."""
        waiting, numbers = self.waiting, events.table.numbers[position]
        if events.times[position] == waiting.records[row, TIME]:
            return False
        held = waiting.numbers[row]
        is_same = np.array_equal(held, numbers[: len(held)], equal_nan=True)
        return not is_same or events.entities[position] != waiting.entity_keys[row].tolist()

    def _enter(
        self,
        history: History,
        waiting: WaitingEvents,
        events: Events,
        part: slice | Rows,
        presents: NDArray[np.float64],
    ) -> Rows:
        """Write some events into new rows of `waiting`, and return those."""
        table, times = events.table, events.times[part]
        keys = picked(events.entities, part)
        rows = waiting.enter(times, presents, self.settings.label_delay)
        waiting.write_table(rows, table, part, history.n_features)
        at = index_of(rows)
        waiting.answers[at, LOCAL_TIME] = events.format.on_clock(times)
        if history.n_columns:
            waiting.entities[at], waiting.entity_keys[at] = history.locate(keys), keys
        if events.is_positive is not None and events.known_at is not None:
            in_time = events.known_at[part] <= waiting.records[rows, DUE]
            waiting.records[rows, LABEL] = events.is_positive[part] & in_time
            waiting.records[rows, KNOWN_AT] = events.known_at[part]
        return rows

    def _describe_ahead(self, row: int) -> None:
        """Describe an event that is ahead of the clock as if its time were true, on a copy."""
        self.waiting.ahead.append(row)
        history, waiting = self.history.excerpt([], self.waiting)
        copied = waiting.ahead[-1]
        history.describe_ahead(waiting, waiting.records[copied, TIME], self.model.base_rate)
        self.waiting.features[row] = waiting.features[copied]
        self.waiting.n_earlier[row] = waiting.n_earlier[copied]

    def _answer(
        self, events: Events, start: int, rows: Rows, presents: np.ndarray, answers: Answers
    ) -> None:
        """Score the new rows, spend alerts on them, and give the reasons."""
        waiting, inputs, at = self.waiting, self.inputs, index_of(rows)
        values = answers.values[start : start + len(rows)]
        values[:] = waiting.answers[at]
        if inputs is not None and self.model.can_score:
            log_odds, flagged = self.model.score(inputs.table(waiting, rows))
            values[:, LOG_ODDS], values[:, FLAGGED] = log_odds, flagged
        else:
            log_odds, flagged = np.full(len(rows), np.nan), np.zeros(len(rows), bool)
        local = np.array([values[:, LOCAL_TIME], events.format.on_clock(presents)])
        cap = self.settings.max_alerts
        if chosen := self.alerts.decide(self.in_periods(local), log_odds, flagged, cap):
            values[chosen, ALERT] = 1
        waiting.answers[at] = values
        if not (chosen and inputs is not None and self.model.can_explain):
            return
        table = inputs.table(waiting, rows[chosen])
        for k, numbers, shares in zip(
            chosen, table.numbers.tolist(), self.model.contributions(table), strict=True
        ):
            answers.reasons[start + k] = reasons = [
                (
                    table.schema.names[column],
                    inputs.value_of(column, numbers, self._features, events, start + k),
                    shares.item(column),
                )
                for column in np.argsort(-shares, kind="stable")[:_N_REASONS].tolist()
            ]
            waiting.reasons[rows.item(k)] = list(reasons)

    @cached_property
    def _features(self) -> list[HistoryFeature]:
        return features_of(self.settings, self.format.schema, self.history)

    def in_periods(self, local_times: NDArray[np.float64]) -> NDArray[np.float64]:
        return (local_times - self.settings.origin) / self.settings.period

    # Labels.

    def label(self, ids: list[str], is_positive: NDArray[np.bool_]) -> int:
        """Label the events that still wait, and return how many of the labels found one."""
        rows = [self.waiting.find(key) for key in ids]
        for row, positive in zip(rows, is_positive.tolist(), strict=True):
            if row is not None:
                self.history.relabel(self.waiting, row, positive)
        is_dropped = np.array([row is None for row in rows], bool)
        self.health.count_labels(is_positive, is_dropped)
        self.health.review_labels(self.clock.now)
        return len(rows) - int(is_dropped.sum())

    def _count_labels(self, events: Events, part: slice) -> None:
        """Count a replay's positive labels. A late negative one changes nothing, so is no loss."""
        assert events.is_positive is not None
        assert events.known_at is not None
        if (is_positive := events.is_positive[part]).any():
            is_late = events.known_at[part] > events.times[part] + self.settings.label_delay
            self.health.count_labels(is_positive[is_positive], is_late[is_positive])

    # Rounds and learning.

    def _show_health(self) -> None:
        """Show `health` and the tallies the rows that have arrived and settled."""
        waiting, schema = self.waiting, self.format.schema
        rows = np.array(self.arrived, np.int64)
        for name, keys in zip(self.settings.entities, waiting.entity_keys[rows].T, strict=True):
            self.health.add_cells(name, int((keys == "").sum()), None, keys.tolist())
        for column, name in enumerate(schema.names):
            numbers = waiting.numbers[rows, column]
            is_missing = np.isnan(numbers)
            for cells in (waiting.keys, waiting.texts):
                if column in cells:
                    is_missing &= cells[column][rows] == ""
            is_named = column in waiting.keys and column not in schema.texts
            self.health.add_cells(
                name,
                int(is_missing.sum()),
                numbers if column in schema.numbers else None,
                waiting.keys[column][rows].tolist() if is_named else None,
            )
        answers, is_positive = (
            waiting.answers[self.settled],
            waiting.records[self.settled, LABEL] > 0,
        )
        self.health.feed.add(expit(answers[:, LOG_ODDS]), is_positive)
        alerted = answers[:, ALERT] > 0
        self.alerts.settle(self.in_periods(answers[alerted, LOCAL_TIME]), is_positive[alerted])
        self.closing += self.settled
        self.arrived, self.settled = [], []

    def _end_round(self) -> None:
        waiting, schema = self.waiting, self.format.schema
        if self.closing:
            if self.inputs is None:
                numbers = waiting.numbers[: waiting.n_used]
                self.history.follow(choose_followed(self.settings, schema, numbers), waiting)
                self.inputs = Inputs.start(self.settings, schema, self.history)
            rows = np.array(self.closing)
            self.due.append(rows[np.argsort(waiting.records[rows, TIME], kind="stable")].tolist())
            self.closing = []
        self.history.forget_oldest(waiting)
        self.round_stop += min(max(self.n_events // 32, _SHORTEST_ROUND), _LONGEST_ROUND)

    def next_batch(self) -> tuple[Inputs, Table, NDArray[np.bool_]]:
        """Return the first due rows as a table and its labels, after the inputs that made it."""
        assert self.inputs is not None
        rows = np.array(self.due[0], np.int64)
        # A few bursts among the first positives may be chance.
        shares = self.history.bursts / (self.model.n_learnt[1] + 100)
        inputs = self.inputs.having_seen(self.waiting, rows, self.format.schema, shares)
        rows = rows[self.model.n_taken() :]
        return inputs, inputs.table(self.waiting, rows), self.waiting.records[rows, LABEL] > 0

    def end_batch(self, inputs: Inputs) -> int:
        """Forget the rows of `next_batch`, which have been learnt, and return their number."""
        rows, self.inputs = self.due.pop(0), inputs
        self.model.end_batch(self.waiting.records[rows, LABEL] > 0)
        self.waiting.release(rows)
        self.health.note_change(self.model.last_change, self.clock.now)
        return len(rows)

    # Scoring events without admitting them.

    def preview(self, events: Events) -> NDArray[np.float64]:
        """Return the answers that sorted events would get next, but for alerts. Nothing changes."""
        values = np.zeros((len(events.times), 4))
        values[:, LOG_ODDS] = np.nan
        if self.inputs is None or not self.model.can_score:
            return values
        # Each event takes its answer from the position `sources`, if it repeats one of this batch.
        sources, first_of = np.arange(len(values)), dict[str, int]()
        is_new, delay = np.ones(len(values), bool), self.settings.label_delay
        for position, (key, time) in enumerate(zip(events.ids or (), events.times, strict=False)):
            if (row := self.waiting.find(key, time)) is not None:
                values[position], is_new[position] = self.waiting.answers[row], False
            elif key in first_of and time <= events.times[first_of[key]] + delay:
                sources[position], is_new[position] = first_of[key], False
            elif key:
                first_of[key] = position
        if len(new := np.flatnonzero(is_new)):
            history, waiting = self.history.excerpt(events.entities, self.waiting)
            presents, base_rate = (
                np.maximum(events.times[new], self.clock.now),
                self.model.base_rate,
            )
            if waiting.ahead:
                history.describe_ahead(waiting, presents[0], base_rate)
            rows = self._enter(history, waiting, events, new, presents)
            waiting.records[rows, DUE] = np.inf
            history.describe(waiting, rows, base_rate)
            table = self.inputs.table(waiting, rows)
            values[new, LOG_ODDS], values[new, FLAGGED] = self.model.score(table)
        return values[sources]
