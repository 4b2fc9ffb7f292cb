"""Spending a hard cap of alerts on each period's highest risks."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skonline._solver.events.pace import Pace

# The periods that are remembered, both before the present one and after it.
MAX_PERIODS, _MOST_SPANS = 1000, 8


@dataclass
class Tally:
    """A period's alerts, their latest cap, and how many have settled, in all and as positives."""

    max_alerts: int | None
    n_alerts: int = 0
    n_settled: int = 0
    n_positive: int = 0


class Alerts:
    """Counts the alerts of each period. Times are in periods, so a period's number is their floor.

    Risks are followed with no cap too, so that one may be set in mid-stream.
    """

    tallies: dict[int, Tally]
    stored = ("pace", "tallies", "forgotten")

    def __init__(self) -> None:
        self.pace, self.tallies = Pace(), {}
        # The first and last period of each span whose counts are gone. Its events get no alert.
        # There are several spans, so that a stretch of wrong dates does not close the true ones.
        self.forgotten: list[list[int]] = []

    def decide(
        self,
        times: NDArray[np.float64],
        log_odds: NDArray[np.float64],
        flagged: NDArray[np.bool_],
        max_alerts: int | None,
    ) -> list[int]:
        """Return the positions of the events that get an alert. With no cap, the flagged ones do.

        `times` has the shape (2, n_events): the events' own times, and the clock at each.
        """
        rivals, in_present = self.pace.count_rivals(times[0], times[1], log_odds)
        chosen, present = [], None
        events = zip(*times.tolist(), rivals.tolist(), flagged.tolist(), strict=True)
        for position, (time, now, n_rivals, is_flagged) in enumerate(events):
            if present != (present := math.floor(now)):
                self._open(present, max_alerts)
            if not (is_flagged if max_alerts is None else n_rivals < max_alerts):
                continue
            period = math.floor(time)
            tally = self.tallies.get(period)
            if tally is None and len(self.tallies) < 2 * MAX_PERIODS and self._is_open(period):
                tally = self.tallies[period] = Tally(max_alerts)
            if max_alerts is not None:
                if tally is None or tally.n_alerts >= max_alerts:
                    continue
                if in_present[position] and n_rivals >= max_alerts - tally.n_alerts:
                    continue
            chosen.append(position)
            if tally is not None:
                tally.n_alerts += 1
        return chosen

    def _is_open(self, period: int) -> bool:
        return not any(first <= period <= last for first, last in self.forgotten)

    def _forget(self, period: int) -> None:
        spans = self.forgotten = sorted([*self.forgotten, [period, period]])
        if len(spans) > _MOST_SPANS:  # Join the two that are nearest.
            k = min(range(1, len(spans)), key=lambda k: spans[k][0] - spans[k - 1][1])
            spans[k - 1][1] = max(spans[k - 1][1], spans.pop(k)[1])
        del self.tallies[period]

    def _open(self, present: int, max_alerts: int | None) -> None:
        if present in self.tallies:
            self.tallies[present].max_alerts = max_alerts
        elif self._is_open(present):
            self.tallies[present] = Tally(max_alerts)
            past = sorted(period for period in self.tallies if period < present)
            for period in past[:-MAX_PERIODS]:
                self._forget(period)

    def settle(self, times: NDArray[np.float64], is_positive: NDArray[np.bool_]) -> None:
        """Note how some alerts turned out."""
        for time, positive in zip(times.tolist(), is_positive.tolist(), strict=True):
            if (tally := self.tallies.get(math.floor(time))) is not None:
                tally.n_settled += 1
                tally.n_positive += positive
