"""What an entity did before each of its events, and how its earlier events turned out.

An entity's state is a row of sums that decay with time, so it has a fixed size. A sum is kept as of
the last time at which it changed, and is decayed to the time at which it is read. Features are
NaN where they are undefined, and are on an asinh or log scale, so that linear models can use them.
"""

import math

import numpy as np

from ..jit import inlined, kernel
from ..waiting import is_due, pop, push

# Half-lives in days: of the counts of events, of the rates of positives, and of a number's recent
# and usual value.
_COUNT_LIVES = (1 / 24, 1.0, 7.0, 30.0)
_RATE_LIVES = (1.0, 7.0, 30.0, math.inf)
_RECENT_LIFE, _USUAL_LIFE = 2.0, 90.0
# Each rate starts from this many rows at the base rate.
_PRIOR_ROWS = (1.0, 1.0, 1.0, 10.0)
MINUTES_A_DAY = 1440.0

# The columns of an entity's state. _COUNTS, _SETTLED and _POSITIVES start a sum for each half-life.
# _RUN counts the latest settled labels that are equal, downwards for negatives. Reported positives
# are those that have not settled yet. They are kept apart, as their labels may still change.
# NUMBER is the entity's ID, if that is a number.
N_EVENTS, LAST_SEEN, _COUNTS, _LAST_SETTLED, _SETTLED, _POSITIVES = 0, 1, 2, 6, 7, 11
_LAST_POSITIVE, _RUN, _RUN_START, N_REPORTED, LAST_REPORTED, NUMBER = range(15, 21)
NEW_ENTITY = np.zeros(21)
NEW_ENTITY[[LAST_SEEN, _LAST_SETTLED, _LAST_POSITIVE, _RUN_START, LAST_REPORTED, NUMBER]] = np.nan
# `describe_events` gives each entity four counts, the time since its last event, four rates, the
# time since its last positive, its run of equal labels, the age of its last positive run, and its
# ID as a number.
N_ENTITY_FEATURES = 13

# The entries of an entity's habit in one number: a weight and a mean for the recent and the usual
# value, the squared deviations from the usual one, and the time of the last value.
_RECENT_WEIGHT, _RECENT, _USUAL_WEIGHT, _USUAL, _SQUARES, _LAST_VALUE = range(6)
HABIT_SIZE = 6
# `describe_habits` gives each number its difference from the usual value, its z-score, the usual
# value, and the difference of the recent value from that.
N_HABIT_FEATURES = 4

# The columns of an event's record. TIME is its own time, ARRIVAL the clock when it came, and DUE
# the time after which it settles. LABEL is 1 for a positive, which may be seen after KNOWN_AT.
TIME, ARRIVAL, DUE, LABEL, KNOWN_AT, STAGE = range(6)
RECORD_SIZE = 6
WAITING, REPORTED, SETTLED = range(3)


@kernel
def start_records(
    records: np.ndarray, rows: np.ndarray, times: np.ndarray, presents: np.ndarray, delay: float
) -> None:
    """Fill some rows of `records` for new events, which have no label yet."""
    for k in range(len(rows)):
        record = records[rows[k]]
        record[TIME], record[ARRIVAL], record[DUE] = times[k], presents[k], times[k] + delay
        record[LABEL], record[KNOWN_AT], record[STAGE] = 0.0, 0.0, WAITING


@kernel
def describe_events(
    states: np.ndarray,
    bursts: np.ndarray,
    queue: np.ndarray,
    reports: np.ndarray,
    records: np.ndarray,
    entities: np.ndarray,
    rows: np.ndarray,
    scales: tuple[float, float, float],
    features: np.ndarray,
    n_earlier: np.ndarray,
    settled: np.ndarray,
) -> int:
    """For each new event: apply the labels that are due, describe it, count it, and queue it.

    Parameters
    ----------
    states : ndarray of shape (n_entities, len(NEW_ENTITY))
    bursts : ndarray of shape (n_entity_columns,)
        The positives that have settled right after another of their entity, less as many as the
        entities' own rates would explain.
    queue, reports : ndarray
        The heaps of the rows that wait to settle, and of the positives that wait to be seen.
    records : ndarray of shape (n_rows, RECORD_SIZE)
    entities : ndarray of shape (n_rows, n_entity_columns)
        Each row's entities, as rows of `states`, or -1 where one is missing.
    rows : ndarray of shape (n_events,)
        The rows of the new events.
    scales : tuple of float
        The length of a day, the labels' delay, and the base rate of positives.
    features : ndarray of shape (n_rows, n_features)
        Gets `N_ENTITY_FEATURES` values for each entity column, in the rows of the new events.
    n_earlier : ndarray of shape (n_rows, n_entity_columns)
        Gets the number of each entity's earlier events, in the same rows.
    settled : ndarray
        Gets the rows that settled, in order. Their number is returned.
    """
    day, delay, base_rate = scales
    n_settled = 0
    for row in rows:
        record, now = records[row], records[row, ARRIVAL]
        while is_due(reports, now):
            other = pop(reports)
            _report(states, records[other], entities[other], now)
        while is_due(queue, now):
            other = pop(queue)
            if records[other, LABEL]:
                _count_bursts(states, records[other, TIME], entities[other], bursts)
            _settle(states, records[other], entities[other], now, day)
            settled[n_settled] = other
            n_settled += 1

        for column in range(entities.shape[1]):
            out = features[row, column * N_ENTITY_FEATURES : (column + 1) * N_ENTITY_FEATURES]
            if entities[row, column] < 0:
                n_earlier[row, column] = 0
                for k in range(N_ENTITY_FEATURES):
                    out[k] = np.nan
                continue
            state = states[entities[row, column]]
            n_earlier[row, column] = state[N_EVENTS]
            _describe_activity(state, stamp_of(record), now, day, out[:5])
            _describe_outcomes(state, stamp_of(record), delay, day, base_rate, out[5:])
            out[12] = math.asinh(state[NUMBER])
        push(queue, row, record[DUE])
        if record[LABEL] and record[KNOWN_AT] <= record[DUE]:
            push(reports, row, max(record[KNOWN_AT], stamp_of(record)))
    return n_settled


@inlined
def stamp_of(record: np.ndarray) -> float:
    """Return the time at which an event counts in the history, which is never in the future."""
    return min(record[TIME], record[ARRIVAL])


@inlined
def _decay(age: float, half_life: float) -> float:
    """Return the weight left at an age. An age that is negative or NaN leaves all of it."""
    return math.exp(-math.log(2.0) * age / half_life) if age > 0 else 1.0


@inlined
def _later(time: float, other: float) -> float:
    """Return the later of two times, or the one that is not NaN."""
    return other if other > time or math.isnan(time) else time


@inlined
def _elapsed(since: float, time: float, day: float) -> float:
    """Return the asinh of the minutes between two times, or NaN if `since` is."""
    return 0.0 if time < since else math.asinh((time - since) / day * MINUTES_A_DAY)


@inlined
def _describe_activity(
    state: np.ndarray, time: float, now: float, day: float, out: np.ndarray
) -> None:
    """Describe an entity's earlier events, and add this one, which may be older than they are."""
    # The clock may have been set back, after it had believed wrong times.
    last = now if state[LAST_SEEN] > now else state[LAST_SEEN]
    for k in range(4):
        life = _COUNT_LIVES[k] * day
        count = state[_COUNTS + k] * _decay(time - last, life)
        out[k] = math.asinh(count)
        state[_COUNTS + k] = count + _decay(last - time, life)
    out[4] = _elapsed(last, time, day)
    state[LAST_SEEN] = _later(last, time)
    state[N_EVENTS] += 1


@inlined
def _describe_outcomes(
    state: np.ndarray, time: float, delay: float, day: float, base_rate: float, out: np.ndarray
) -> None:
    """Describe the labels of an entity's earlier events.

    Settled labels are all at least `delay` old, so their ages count from there. A reported positive
    is younger than that, and has its full weight.
    """
    n_reported = state[N_REPORTED]
    for k in range(4):
        decay = _decay(time - delay - state[_LAST_SETTLED], _RATE_LIVES[k] * day)
        positives = state[_POSITIVES + k] * decay + n_reported
        events = state[_SETTLED + k] * decay + n_reported
        out[k] = math.log((positives / base_rate + _PRIOR_ROWS[k]) / (events + _PRIOR_ROWS[k]))
    run, run_start = state[_RUN], state[_RUN_START]
    if n_reported:
        run, run_start = max(run, 0.0) + n_reported, run_start if run > 0 else state[LAST_REPORTED]
    out[4] = _elapsed(_later(state[_LAST_POSITIVE], state[LAST_REPORTED]), time, day)
    out[5] = math.asinh(run)
    out[6] = _elapsed(run_start, time, day)


@inlined
def _report(states: np.ndarray, record: np.ndarray, entities: np.ndarray, now: float) -> None:
    """Let a row's entities see its positive label, unless a later label has replaced it."""
    if record[STAGE] != WAITING or not record[LABEL] or not record[KNOWN_AT] < now:
        return
    record[STAGE] = REPORTED
    for entity in entities:
        if entity >= 0:
            state = states[entity]
            state[N_REPORTED] += 1
            state[LAST_REPORTED] = _later(state[LAST_REPORTED], stamp_of(record))


@inlined
def _count_bursts(
    states: np.ndarray, time: float, entities: np.ndarray, bursts: np.ndarray
) -> None:
    """Add a positive that is about to settle to `bursts`. Rows of one instant are no burst."""
    for column in range(len(entities)):
        if entities[column] >= 0 and states[entities[column], _LAST_SETTLED] < time:
            state = states[entities[column]]
            rate = state[_POSITIVES + 3] / (state[_SETTLED + 3] + 1)
            bursts[column] += (state[_RUN] > 0) - rate


@inlined
def _settle(
    states: np.ndarray, record: np.ndarray, entities: np.ndarray, now: float, day: float
) -> None:
    """Add a row's final label to the sums of its entities."""
    time, label = record[TIME], record[LABEL]
    for entity in entities:
        if entity < 0:
            continue
        state = states[entity]
        if record[STAGE] == REPORTED:
            state[N_REPORTED] -= 1
            if not state[N_REPORTED]:
                state[LAST_REPORTED] = np.nan
        last = now if state[_LAST_SETTLED] > now else state[_LAST_SETTLED]
        for k in range(4):
            life = _RATE_LIVES[k] * day
            old, new = _decay(time - last, life), _decay(last - time, life)
            state[_SETTLED + k] = state[_SETTLED + k] * old + new
            state[_POSITIVES + k] = state[_POSITIVES + k] * old + new * label
        state[_LAST_SETTLED] = _later(last, time)
        if label:
            state[_LAST_POSITIVE] = _later(min(state[_LAST_POSITIVE], now), time)
        if time < last:  # A row that came too late to settle in its turn says nothing of the run.
            continue
        if label and state[_RUN] <= 0:
            state[_RUN_START] = time
        state[_RUN] = max(state[_RUN], 0.0) + 1 if label else min(state[_RUN], 0.0) - 1
    record[STAGE] = SETTLED


@kernel
def describe_habits(
    habits: np.ndarray,
    followed: np.ndarray,
    records: np.ndarray,
    entities: np.ndarray,
    numbers: np.ndarray,
    rows: np.ndarray,
    day: float,
    features: np.ndarray,
) -> None:
    """For each new event, compare its numbers with its entities' habits, and then update those.

    Parameters
    ----------
    habits : ndarray of shape (n_entities, most_followed, HABIT_SIZE)
    followed : ndarray of shape (n_followed, 3)
        For each number that is followed: the entity column, the place in that entity's `habits`,
        and the column of `numbers`.
    records, entities, rows, day
        As for `describe_events`.
    numbers : ndarray of shape (n_rows, n_columns)
    features : ndarray of shape (n_rows, n_features)
        Gets `N_HABIT_FEATURES` values for each number followed, after those of `describe_events`.
    """
    first = entities.shape[1] * N_ENTITY_FEATURES
    for row in rows:
        for k in range(len(followed)):
            out = features[row, first + k * N_HABIT_FEATURES : first + (k + 1) * N_HABIT_FEATURES]
            for j in range(N_HABIT_FEATURES):
                out[j] = np.nan
            entity, number = entities[row, followed[k, 0]], numbers[row, followed[k, 2]]
            if entity >= 0:
                value = math.asinh(number) if math.isfinite(number) else np.nan
                _follow(habits[entity, followed[k, 1]], value, records[row, ARRIVAL], day, out)


@inlined
def _follow(habit: np.ndarray, value: float, time: float, day: float, out: np.ndarray) -> None:
    usual = habit[_USUAL]
    if habit[_USUAL_WEIGHT] > 0:
        out[0], out[2], out[3] = value - usual, usual, habit[_RECENT] - usual
    if habit[_SQUARES] > 0:
        out[1] = math.asinh((value - usual) / math.sqrt(habit[_SQUARES] / habit[_USUAL_WEIGHT]))
    if math.isnan(value):
        return
    # This is Welford's update, with weights that decay.
    age, habit[_LAST_VALUE] = time - habit[_LAST_VALUE], time
    habit[_RECENT_WEIGHT] = habit[_RECENT_WEIGHT] * _decay(age, _RECENT_LIFE * day) + 1
    habit[_RECENT] += (value - habit[_RECENT]) / habit[_RECENT_WEIGHT]
    decay = _decay(age, _USUAL_LIFE * day)
    habit[_USUAL_WEIGHT] = habit[_USUAL_WEIGHT] * decay + 1
    habit[_USUAL] += (value - usual) / habit[_USUAL_WEIGHT]
    habit[_SQUARES] = habit[_SQUARES] * decay + (value - usual) * (value - habit[_USUAL])
