"""The alarms of a detector: about its input, its labels and its skill."""

import logging
import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from skonline._detector.column_health import ColumnHealth, Window

_LOGGER = logging.getLogger("skonline")

# A window ends after a third of a day, so that a whole one lies within a day of any fault. It has
# at least the first of these numbers of events, and at most the second.
_WINDOW_DAYS, _FEWEST_EVENTS, _MOST_EVENTS = 1 / 3, 50, 5000
# A change in a column is the new normal once the model has learnt from it for this many days.
_DAYS_TO_ADAPT = 30
# The alarm about a change in the model's skill lasts for this many days.
_DAYS_OF_CHANGE = 7
_MOST_NEW_COLUMNS, _MOST_PAST_ALARMS = 32, 1000
# A broken feed of labels is one that brings this share of the positives. The alarm needs this log
# likelihood ratio for it, gathered over at least a day.
_BROKEN_FEED, _EVIDENCE = 0.1, 12.0
# Before the first positive no rate is known, so a day without any must have this many events.
_FEWEST_SILENT = 500
# Dropped labels raise an alarm when they are this many, and this share of the recent ones.
_FEWEST_DROPPED, _DROPPED_SHARE = 20, 0.25
# Events that bear another's ID raise an alarm when they are this many, with some in each window.
_FEWEST_REUSED = 20


@dataclass
class Alarm:
    """A fault, and the clock when it was first and last seen. `stop` is NaN while it lasts."""

    kind: str
    column: str | None
    message: str
    start: float
    stop: float = math.nan


@dataclass
class LabelFeed:
    """A CUSUM test of whether far fewer positives settle than the risks foretold."""

    # The events that settled with a risk, their positives and their summed risks: in the present
    # window, and decayed over the sound windows.
    window: NDArray[np.float64] = field(default_factory=lambda: np.zeros(3))
    usual: NDArray[np.float64] = field(default_factory=lambda: np.zeros(3))
    evidence: float = 0.0
    # The days, events, positives and expected positives since `evidence` was last 0.
    shortfall: NDArray[np.float64] = field(default_factory=lambda: np.zeros(4))
    # The days and the events that have settled so far, or None once one of them was positive.
    silence: list[float] | None = field(default_factory=lambda: [0.0, 0.0])

    def add(self, risks: NDArray[np.float64], is_positive: NDArray[np.bool_]) -> None:
        """Add events that have settled to the present window."""
        scored = ~np.isnan(risks)
        self.window += scored.sum(), is_positive[scored].sum(), risks[scored].sum()
        if is_positive.any():
            self.silence = None
        elif self.silence:
            self.silence[1] += len(risks)

    def review(self, days: float, is_broken: bool) -> str | None:
        """Close a window of `days`, and say what is wrong."""
        if self.silence:
            self.silence[0] += days if self.silence[1] else 0.0
            if self.silence[0] < 1 or self.silence[1] < _FEWEST_SILENT:
                return None
            return (
                f"None of the {self.silence[1]:,.0f} events that have settled was positive, so "
                "there are no risks yet. Is the feed of labels connected?"
            )
        window, self.window = self.window, np.zeros(3)
        (n_rows, n_positive, risk), (usual_rows, usual_positive, _) = window, self.usual
        # Risks that are too high are no fault of the labels, so no more than the usual rate is
        # expected. Once the feed is broken, the model learns that, and its risks no longer tell.
        expected = min(n_rows * usual_positive / max(usual_rows, 1.0), risk)
        if is_broken and self.evidence:
            expected = n_rows * self.shortfall[3] / self.shortfall[1]
        self.evidence += (1 - _BROKEN_FEED) * expected + n_positive * math.log(_BROKEN_FEED)
        self.shortfall += days, n_rows, n_positive, expected
        if self.evidence <= 0:
            self.evidence, self.shortfall = 0.0, np.zeros(4)
        if n_positive or not self.evidence:
            self.usual = self.usual * 0.5 ** (n_positive / max(usual_positive, 500)) + window
        days, _, n_positive, expected = self.shortfall
        if not (self.evidence and (is_broken or (self.evidence >= _EVIDENCE and days >= 1))):
            return None
        # With a bound on the evidence, the alarm clears soon after the labels return.
        self.evidence = min(self.evidence, _EVIDENCE)
        return (
            f"Only {n_positive:.0f} positives have settled where {expected:.0f} were expected. Is "
            "the feed of labels broken? The model is learning those events as negative."
        )


class Health:
    """Judges a detector's events window by window, and keeps the alarms."""

    windows: dict[str, Window]
    columns: dict[str, ColumnHealth]
    feed: LabelFeed
    active: dict[str, Alarm]
    past: list[Alarm]
    stored = (
        *("day", "delay", "n_events", "start", "windows", "columns", "new_columns", "feed"),
        *("labels", "n_dropped", "n_reused", "change_row", "last_change", "active", "past"),
    )

    def __init__(self, day: float, delay: float) -> None:
        self.day, self.delay = day, delay
        # The present window: its events, the clock at its start, and each column's cells.
        self.n_events, self.start, self.windows = 0, math.nan, {}
        self.columns, self.feed = {}, LabelFeed()
        # For each column that is ignored, whether the present window has had it.
        self.new_columns: dict[str, bool] = {}
        # The recent labels: by row all and the positive ones, by column those given and dropped.
        self.labels = np.zeros((2, 2))
        self.n_dropped = 0
        # The events that bore another's ID: in the present window, and since one without any.
        self.n_reused = [0, 0]
        # The last change in the estimator's skill: its row, and the clock when it was found.
        self.change_row, self.last_change = 0, -math.inf
        # The alarms that last, by their causes, and the latest of those that have cleared.
        self.active, self.past = {}, []

    def room(self) -> tuple[int, float]:
        """Return the events and the time that can pass before the window may be full."""
        if self.n_events < _FEWEST_EVENTS:
            return _FEWEST_EVENTS - self.n_events, math.inf
        return _MOST_EVENTS - self.n_events, self.start + _WINDOW_DAYS * self.day

    def count(self, n_events: int, first: float) -> None:
        """Add to the window's events. The first of them came when the clock showed `first`."""
        if math.isnan(self.start):
            self.start = first
        self.n_events += n_events

    def is_full(self, now: float) -> bool:
        is_old = not self.start <= now < self.start + _WINDOW_DAYS * self.day
        return self.n_events >= (_FEWEST_EVENTS if is_old else _MOST_EVENTS)

    def add_cells(
        self, name: str, n_missing: int, numbers: np.ndarray | None, keys: list[str] | None
    ) -> None:
        """Add a column's cells to the present window, as numbers or as the keys of categories."""
        window = self.windows.setdefault(name, Window())
        window.n_missing += n_missing
        if numbers is not None:
            window.numbers.append(numbers[np.isfinite(numbers)])
        elif keys is not None:
            window.add_keys(keys)

    def review(self, now: float) -> None:
        """Close the window, and raise and clear alarms."""
        days = max(now - self.start, 0.0) / self.day
        for name, window in self.windows.items():
            cause = f"column {name}"
            since = self.active[cause].start if cause in self.active else now
            if name not in self.columns or now > since + self.delay + _DAYS_TO_ADAPT * self.day:
                self.columns[name] = ColumnHealth()
            fault = self.columns[name].review(window, self.n_events, days)
            self._set(cause, "input", name, fault and f'The column "{name}" {fault}', now)
        for name, is_present in self.new_columns.items():
            if not is_present:
                self._set(f"new {name}", "input", name, None, now)
        self.new_columns = {name: False for name, seen in self.new_columns.items() if seen}
        self.n_reused = [0, self.n_reused[1] if self.n_reused[0] else 0]
        if not self.n_reused[1]:
            self._set("reused", "input", None, None, now)
        self._set("feed", "labels", None, self.feed.review(days, "feed" in self.active), now)
        self.labels *= 0.5**days
        self.review_labels(now)
        if not self.last_change <= now < self.last_change + _DAYS_OF_CHANGE * self.day:
            self._set("skill", "skill", None, None, now)
        self.n_events, self.start, self.windows = 0, now, {}

    def note_columns(self, names: list[str], now: float) -> None:
        """Raise an alarm for each column that the model does not know."""
        for name in names:
            if name in self.new_columns or len(self.new_columns) < _MOST_NEW_COLUMNS:
                self.new_columns[name] = True
                message = f'The column "{name}" is new, and is ignored. To learn from it, refit.'
                self._set(f"new {name}", "input", name, message, now)

    def note_reused_id(self, column: str | None, now: float) -> None:
        """Count an event that was taken for a repeat, though it differs from the first."""
        self.n_reused = [n + 1 for n in self.n_reused]
        if self.n_reused[1] >= _FEWEST_REUSED:
            message = (
                f'The column "{column}" gives different events the same ID, so the later ones are '
                "not scored, and get the first one's answer. Make it unique for label_delay."
            )
            self._set("reused", "input", column, message, now)

    def count_labels(self, is_positive: np.ndarray, is_dropped: np.ndarray) -> None:
        """Count labels, some of which came too late or for unknown IDs."""
        self.n_dropped += (n_dropped := int(is_dropped.sum()))
        self.labels[0] += len(is_dropped), n_dropped
        self.labels[1] += is_positive.sum(), (is_positive & is_dropped).sum()

    def review_labels(self, now: float) -> None:
        """Raise or clear the alarm about dropped labels."""
        message = None
        # Once raised, the alarm clears at half of each limit, so that it does not flicker.
        factor = 0.5 if "dropped" in self.active else 1.0
        for (n_given, n_dropped), noun in zip(self.labels, ("", "positive "), strict=True):
            if n_dropped >= factor * max(_FEWEST_DROPPED, _DROPPED_SHARE * n_given):
                message = (
                    f"{n_dropped / n_given:.0%} of the recent {noun}labels were dropped, as they "
                    "came after label_delay or for unknown IDs. Is label_delay too short?"
                )
        self._set("dropped", "labels", None, message, now)

    def note_change(self, row: int, now: float) -> None:
        """Raise an alarm if the estimator has found a new row at which it lost its skill."""
        if row == self.change_row:
            return
        self.change_row, self.last_change = row, now
        message = (
            "The model has lost much of its skill, and has set older events aside to learn anew. "
            "Its risks are less sure for now."
        )
        self._set("skill", "skill", None, message, now)

    def _set(
        self, cause: str, kind: str, column: str | None, message: str | None, now: float
    ) -> None:
        """Raise or update an alarm, or clear it if there is no message."""
        if cause not in self.active:
            if message:
                self.active[cause] = Alarm(kind, column, message, now)
                _LOGGER.warning("%s", message)
        elif message:
            self.active[cause].message = message
        else:
            self.active[cause].stop = now
            self.past = [*self.past, self.active.pop(cause)][-_MOST_PAST_ALARMS:]
