"""The present, as far as the times of events can be believed.

The clock is the latest time seen, unless that is a jump. Each further event that agrees with a jump
doubles the step that is believed, so a gap of years takes about ten events to confirm, and a stray
event from 2099 moves nothing.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..jit import kernel

# The entries of the state. _GAP is the longest recent step of the clock. _N_AHEAD and _N_BEHIND
# count the latest events in a row that were far from it. _N_SINCE_JUMP counts those that have
# agreed with it since it last jumped.
_NOW, _GAP, _N_AHEAD, _N_BEHIND, _N_SINCE_JUMP = range(5)
# A step of up to this many times the longest recent one is no jump.
_USUAL_GAPS = 1.5
# The share of the longest recent step that is remembered at each further step.
_GAP_MEMORY = 0.9


class EventClock:
    """Turns the times of events, in the order of their arrival, into the present at each.

    `delay` is the labels' delay, and `day` the length of a day in the unit of the times.
    """

    stored = ("delay", "day", "state")

    def __init__(self, delay: float, day: float) -> None:
        self.delay, self.day = delay, day
        # At the start, a step of up to the delay is believed, as it can settle no event.
        self.state = np.array([np.nan, delay / _USUAL_GAPS, 0.0, 0.0, 0.0])

    @property
    def now(self) -> float:
        """The present, or NaN before the first event."""
        return self.state.item(_NOW)

    def advance(self, times: NDArray[np.float64], until: float = np.inf) -> NDArray[np.float64]:
        """Take the first of `times` and perhaps more, and return the present at each one taken.

        It stops after an event that brings the clock to `until`. An event that stays ahead of the
        clock is taken alone.
        """
        presents = np.empty(len(times))
        # Among frequent events, one wrong time then cuts a label's wait by a seventh at most.
        least_jump = max(self.delay / 7, self.day / 24)
        return presents[: _advance(self.state, times, self.delay, least_jump, until, presents)]


@kernel
def _advance(
    state: np.ndarray,
    times: np.ndarray,
    delay: float,
    least_jump: float,
    until: float,
    presents: np.ndarray,
) -> int:
    if math.isnan(state[_NOW]):
        state[_NOW] = times[0]
    for row in range(len(times)):
        step = times[row] - state[_NOW]
        usual = max(least_jump, _USUAL_GAPS * state[_GAP])
        if step > usual * 2.0 ** state[_N_AHEAD]:
            if row > 0:
                return row
            state[_N_AHEAD] += 1
            state[_N_BEHIND] = 0
        elif -step > delay + usual:
            # A jump that was believed is undone once more events contradict it than agreed with it.
            state[_N_AHEAD] = 0
            state[_N_BEHIND] += 1
            if state[_N_BEHIND] > state[_N_SINCE_JUMP]:
                state[_NOW], state[_N_BEHIND], state[_N_SINCE_JUMP] = times[row], 0, 1
        else:
            state[_N_SINCE_JUMP] = 1 if step > delay + usual else state[_N_SINCE_JUMP] + 1
            state[_N_AHEAD] = state[_N_BEHIND] = 0
            if step > 0:
                # One long gap says little of the next, so it counts only up to twice the usual.
                state[_GAP] = max(min(step, 2 * usual), _GAP_MEMORY * state[_GAP])
                state[_NOW] = times[row]
        presents[row] = state[_NOW]
        if state[_NOW] >= until or state[_N_AHEAD]:
            return row + 1
    return len(times)
