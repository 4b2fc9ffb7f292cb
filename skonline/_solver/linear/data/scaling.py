"""The kernel that standardises rows: z = (x − centre) · gain, with a centre only in the head.

A prior variance of 1 on the weight of z is a prior variance of gain² on the weight of x. So the
prior can come from the data, and the result is still a linear model of the raw columns.

Two kinds of cell are far larger than their column's unit:

- A *wild* cell, such as −999999 for "unknown", is clipped while it is learnt from.
- A *jump* shows that the unit was wrong. A scaler that learns on the stream moves the usual value
  of a rare column by tiny steps, and a unit that was measured on those is useless once a real
  value comes. The column then gets a new unit, and its weight starts again.
"""

import math
from typing import NamedTuple

import numpy as np

from ...jit import inlined, kernel
from .rows import Segment, column_at, prefetch_row, span
from .slots import Slots
from .tiles import Index, Tile

# A cell is wild if its |z| is beyond its column's *reach*, and is then clipped to an eighth of the
# reach. The reach is at least this, which is 64 units of a head column.
LEAST_REACH = 32.0
_WILD_SHARE = 1 / 8
# The reach doubles at each wild cell, so values that recur are soon let in. It halves in this
# many rows.
_REACH_HALF_LIFE = 1024
_MOST_DOUBLINGS = 100.0
# No output of a scaler is larger, unless its column is non-zero in under 4 rows of a million.
LARGEST_STANDARD_SCORE = 512.0
# A centre that has been converted to a scaler's new units is off by up to this share in float32.
ROUNDING_IN_FLOAT32 = 1e-5
# This keeps the product of a gain with any x, and with any weight, finite.
LARGEST_GAIN = 1e150
# In text, a column is taken for a word if its values are within this factor of the typical one.
WORD_RANGE = 16.0
# These stand in for gains. A cell's product with them tells what to do with it, in few tests.
IN_HEAD, UNKNOWN = 0.0, np.inf
_ROWS_AHEAD = 8


class TailRule(NamedTuple):
    """How a column of the tail gets its gain, if it was not in the first rows.

    `typical` is the tail's median |x|. `factor` multiplies all its gains.
    """

    typical: float = 1.0
    like_text: bool = False
    factor: float = 1.0


class Scaling(NamedTuple):
    """The arrays of a `Scaler`, as `copy_scaled_rows` takes them.

    Attributes
    ----------
    gains, reaches, is_doubtful, jump
        As in `Scaler`.
    tail_gains : ndarray of shape (max_slots,)
        A copy of each gain, or else `IN_HEAD` or `UNKNOWN`.
    cells : ndarray of shape (max_slots,)
        Scratch space, in which the pass over a sparse row's tail leaves the head's values.
    head, head_slots, centres, head_gains : ndarray of shape (n_head,)
        The head's columns, slots, centres, and gains or `UNKNOWN`. The block's come last.
    n_outside_block : int
        The number of head columns that are not in the block.
    tail : TailRule
        How new columns get their gains.
    standardises : bool
        False leaves all values as they are, and only moves the block's to the end of each row.
    allows_jumps : bool
        Whether a column's unit may still change.
    """

    gains: np.ndarray
    reaches: np.ndarray
    is_doubtful: np.ndarray
    jump: np.ndarray
    tail_gains: np.ndarray
    cells: np.ndarray
    head: np.ndarray
    head_slots: np.ndarray
    centres: np.ndarray
    head_gains: np.ndarray
    n_outside_block: int
    tail: TailRule
    standardises: bool
    allows_jumps: bool


@inlined
def _first_gain(tail: TailRule, size: float, now: int) -> float:
    """Return the gain of a tail column whose first value has this size, at row `now`."""
    trust = WORD_RANGE if tail.like_text else 1.0
    unit = min(max(tail.typical, size / trust), size * trust)
    # As in TF-IDF, the rarer a column is, the wider is its prior.
    gain = (1.0 + math.log(now)) / unit * tail.factor
    return gain if gain < LARGEST_GAIN else LARGEST_GAIN


@inlined
def _unusual_z(
    scaling: Scaling, slot: Index, x: float, distance: float, in_head: bool, now: int
) -> float:
    """Return the z to learn from a cell whose column has no gain yet, or which may be wild."""
    if not scaling.standardises:
        scaling.gains[slot] = 1.0
        return distance
    if scaling.gains[slot] == 0:
        if abs(x) < 1 and abs(distance) < ROUNDING_IN_FLOAT32 * abs(x):
            return 0.0
        if in_head:
            scaling.gains[slot] = min(0.5 / abs(distance), LARGEST_GAIN)
        else:
            scaling.gains[slot] = _first_gain(scaling.tail, abs(x), now)
        scaling.is_doubtful[slot] = abs(x) < 1 and not scaling.tail.like_text
    z = distance * scaling.gains[slot]
    if abs(z) <= LEAST_REACH:
        return z
    may_jump = scaling.allows_jumps and scaling.is_doubtful[slot] and scaling.jump[0] == 0
    if may_jump and 1 <= abs(x) <= LARGEST_STANDARD_SCORE:
        scaling.jump[0], scaling.jump[1] = slot, abs(distance)
        return 0.0
    doublings = max((scaling.reaches[slot] - now) / _REACH_HALF_LIFE, 0.0)
    needed = math.log2(abs(z) / LEAST_REACH)
    if needed > doublings:
        z = math.copysign(_WILD_SHARE * LEAST_REACH * 2.0**doublings, z)
        doublings += 1.0
    else:  # Stay ahead of a column that grows, such as a timestamp.
        doublings = max(doublings, needed + 2.0)
    scaling.reaches[slot] = now + min(doublings, _MOST_DOUBLINGS) * _REACH_HALF_LIFE
    return z


@inlined
def _head_value(scaling: Scaling, segment: Segment, start: Index, is_full: bool, k: Index) -> float:
    if is_full:
        return segment.values[start + scaling.head[k]]
    return scaling.cells[scaling.head_slots[k]]


@inlined
def _append_head(
    scaling: Scaling,
    segment: Segment,
    start: Index,
    is_full: bool,
    buffer: Tile,
    row: int,
    now: int,
) -> None:
    """Add the head's z to a row of the buffer, and mark where the block begins.

    The row of X begins at `start`. If it `is_full`, it stores a value for every column.
    """
    entry, k, n_head = buffer.stops[row], np.uint64(0), np.uint64(len(scaling.head))
    end = np.uint64(scaling.n_outside_block)
    while True:
        # The usual cells have a loop of their own, small enough to stay in registers.
        while k < end:
            distance = _head_value(scaling, segment, start, is_full, k) - scaling.centres[k]
            z = distance * scaling.head_gains[k]
            if abs(z) > LEAST_REACH:
                break
            # A zero is written and then overwritten: a branch on it would be unpredictable.
            buffer.slots[entry], buffer.values[entry] = scaling.head_slots[k], z
            entry += np.uint64(abs(z) > 0)  # A distance of 0 gives 0 or NaN.
            k += np.uint64(1)
        if k < end:
            x, slot = _head_value(scaling, segment, start, is_full, k), scaling.head_slots[k]
            z = _unusual_z(scaling, slot, x, x - scaling.centres[k], True, now)
            scaling.head_gains[k] = scaling.gains[slot] if scaling.gains[slot] else UNKNOWN
            buffer.slots[entry], buffer.values[entry] = slot, z
            entry, k = entry + np.uint64(z != 0), k + np.uint64(1)
            continue
        if end == np.uint64(scaling.n_outside_block):
            buffer.splits[row] = entry
        if end == n_head:
            buffer.stops[row] = entry
            return
        end = n_head


@inlined
def _append_tail(
    scaling: Scaling, slots: Slots, segment: Segment, row: int, buffer: Tile, entry: Index, now: int
) -> Index:
    """Write the tail's z of a row into the buffer from `entry` on, and return where they end."""
    start, stop = span(segment, row)
    position, is_sparse = start, np.int64(stop - start) < len(slots.slot_of)
    if is_sparse:
        for slot in scaling.head_slots:
            scaling.cells[slot] = 0.0
    while True:
        # The usual entries have a loop of their own, small enough to stay in registers.
        while position < stop:
            slot = slots.slot_of[column_at(segment, start, position)]
            z = segment.values[position] * scaling.tail_gains[slot]
            if abs(z) > 0:  # A cell of 0 gives 0 or NaN.
                if abs(z) > LEAST_REACH:
                    break
                buffer.slots[entry], buffer.values[entry] = slot, z
                entry += np.uint64(1)
            elif is_sparse:
                scaling.cells[slot] = segment.values[position]
            position += np.uint64(1)
        if position == stop:
            return entry
        x, column = segment.values[position], column_at(segment, start, position)
        slot = slots.slot_of[column]
        if slot == 0:
            slot = np.uint32(slots.n_used[0])
            slots.slot_of[column], slots.column_of[slot] = slot, column
            slots.n_used[0] += 1
        z = _unusual_z(scaling, slot, x, x, False, now)
        scaling.tail_gains[slot] = scaling.gains[slot]
        buffer.slots[entry], buffer.values[entry] = slot, z
        entry += np.uint64(z != 0)
        position += np.uint64(1)


@kernel
def copy_scaled_rows(
    segment: Segment,
    rows: np.ndarray,
    slots: Slots,
    scaling: Scaling,
    buffer: Tile,
    first: int,
    n_before: int,
) -> int:
    """Standardise these rows into the buffer, from its row `first` on, and count those done.

    It stops early when the buffer or the slots are full, and after a row with a jump.
    """
    entry = buffer.stops[first - 1] if first else np.uint64(0)
    slots_may_run_out = len(slots.column_of) <= len(slots.slot_of)
    n_read, n_rows = 0, min(len(rows), len(buffer.labels) - first)
    while n_read < n_rows and scaling.jump[0] == 0:
        row, now = rows[n_read], n_before + n_read + 1
        start, stop = span(segment, row)
        length = np.int64(stop - start)
        if np.int64(entry) + len(scaling.head) + length > len(buffer.values):
            break
        if slots_may_run_out and slots.n_used[0] + length > len(slots.column_of):
            break
        buffer.starts[first + n_read] = entry
        prefetch_row(segment, rows[min(n_read + _ROWS_AHEAD, n_rows - 1)])
        is_full = length == len(slots.slot_of)
        if not is_full or len(scaling.head) < length:
            entry = _append_tail(scaling, slots, segment, row, buffer, entry, now)
        buffer.stops[first + n_read] = entry
        _append_head(scaling, segment, start, is_full, buffer, first + n_read, now)
        entry = buffer.stops[first + n_read]
        n_read += 1
    return n_read
