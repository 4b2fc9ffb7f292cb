"""How many riskier events a period is likely to bring, going by the last few periods.

An event deserves one of the alerts that are left if fewer riskier events than that are still to
come. This is the threshold at which the rest of the period's traffic would just use up the cap.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..jit import inlined, kernel

# A period's traffic is counted in this many equal slices, and risks in bins of asinh(log-odds).
_N_SLICES, _N_BINS, _REACH = 24, 2048, 4.5
# The weight that a period keeps at the start of each later one.
_MEMORY = 0.7
# The rows of `traffic`: by slice, the decayed events of past periods, the decayed number of those
# periods, and the present period's events.
_EVENTS, _PERIODS, _PRESENT = range(3)
# The entries of `position`: the present period, where it began and now stands within that, and the
# time of the last event.
_PERIOD, _FIRST_PHASE, _PHASE, _LAST_TIME = range(4)


class Pace:
    """The usual traffic over a period, and the recent distribution of risks. It needs no labels."""

    stored = ("position", "traffic", "riskier")

    def __init__(self) -> None:
        self.position = np.array([np.nan, 0.0, 0.0, np.inf])
        self.traffic = np.zeros((3, _N_SLICES))
        # Entry k is the decayed number of events whose risk was in bin k or above.
        self.riskier = np.zeros(_N_BINS + 1)

    def count_rivals(
        self,
        times: NDArray[np.float64],
        presents: NDArray[np.float64],
        log_odds: NDArray[np.float64],
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Count these events, and return how many riskier ones are expected after each.

        `times` and `presents` are the events' own times and the clock at each, in periods. The
        second result marks the events of the present period. For the others, a whole period's
        rivals count. Rivals are NaN where the log-odds are.
        """
        found = np.empty(len(times)), np.empty(len(times), np.bool_)
        _count_rivals(self.position, self.traffic, self.riskier, times, presents, log_odds, *found)
        return found


@kernel
def _count_rivals(
    position: np.ndarray,
    traffic: np.ndarray,
    riskier: np.ndarray,
    times: np.ndarray,
    presents: np.ndarray,
    log_odds: np.ndarray,
    rivals: np.ndarray,
    in_present: np.ndarray,
) -> None:
    for row in range(len(times)):
        # Two events must agree on the time. Else one that is dated late would end the period.
        last, position[_LAST_TIME] = position[_LAST_TIME], times[row]
        now = min(min(last, times[row]), presents[row])
        period = np.floor(now)
        is_set_back = np.floor(presents[row]) < position[_PERIOD]
        if is_set_back or not period <= position[_PERIOD]:
            _start_period(position, traffic, riskier, period, now - period)
            if np.floor(last) == period:
                traffic[_PRESENT, _slice_of(last - period)] += 1
        if period == position[_PERIOD]:
            position[_PHASE] = now - period
        is_present = in_present[row] = np.floor(times[row]) == position[_PERIOD]
        if is_present:
            traffic[_PRESENT, _slice_of(times[row] - position[_PERIOD])] += 1
        rivals[row] = np.nan
        if not math.isnan(log_odds[row]):
            share = _rank(riskier, log_odds[row])
            rivals[row] = share * _traffic_to_come(position, traffic, is_present)


@inlined
def _slice_of(phase: float) -> int:
    return min(int(phase * _N_SLICES), _N_SLICES - 1)


@inlined
def _start_period(
    position: np.ndarray, traffic: np.ndarray, riskier: np.ndarray, period: float, phase: float
) -> None:
    is_first = math.isnan(position[_PERIOD])
    if not is_first:
        for k in range(_slice_of(position[_FIRST_PHASE]), _N_SLICES):
            traffic[_EVENTS, k] = _MEMORY * traffic[_EVENTS, k] + traffic[_PRESENT, k]
            traffic[_PERIODS, k] = _MEMORY * traffic[_PERIODS, k] + 1
            traffic[_PRESENT, k] = 0
        for k in range(_N_BINS):
            riskier[k] *= _MEMORY
    # The slices before the stream's first event were not seen, whereas any later quiet ones were.
    position[_PERIOD], position[_FIRST_PHASE] = period, phase if is_first else 0.0


@inlined
def _rank(riskier: np.ndarray, log_odds: float) -> float:
    """Count a risk, and return the share of recent risks that were higher."""
    place = (min(max(math.asinh(log_odds) / _REACH, -1.0), 0.9999) + 1) * (_N_BINS / 2)
    own = int(place)
    for k in range(own + 1):
        riskier[k] += 1
    in_bin = riskier[own] - riskier[own + 1]
    return (riskier[own + 1] + in_bin * (own + 1 - place)) / riskier[0]


@inlined
def _traffic_to_come(position: np.ndarray, traffic: np.ndarray, is_present: bool) -> float:
    """Return the events expected in the rest of the present period, or else in a whole one."""
    # A slice that no past period has covered is taken to be like the present period so far.
    elapsed = max((position[_PHASE] - position[_FIRST_PHASE]) * _N_SLICES, 1.0)
    guess, current = traffic[_PRESENT].sum() / elapsed, _slice_of(position[_PHASE])
    total = 0.0
    for k in range(current if is_present else 0, _N_SLICES):
        usual = traffic[_EVENTS, k] / traffic[_PERIODS, k] if traffic[_PERIODS, k] else guess
        total += max(usual - traffic[_PRESENT, k], 0.0) if is_present else usual
    return total
