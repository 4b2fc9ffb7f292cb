"""Standardising rows on their way into a tile: z = (x − centre) · gain.

A unit prior on the weights of z is a prior from the data on the weights of x. So the learners,
the budget and forgetting need know of no other, and the result is a linear model of the raw
columns.
"""

import math
from typing import NamedTuple

import numpy as np

from ...jit import generic, inlined, kernel
from ...jit.simd import LOOKAHEAD, prefetch_item
from .rows import Csr, Dense, Segment, column_at, n_stored, span, value_at
from .slots import Slots
from .tiles import Index, Tile

# A cell whose z is beyond its column's *reach* is wild, and is learnt from as if it were an eighth
# of the reach. The reach is at least this, which is 64 units of a head column.
_LEAST_REACH = 32.0
_WILD_SHARE = 1 / 8
# It doubles at each wild cell, so what is common is soon let in, and halves in this many rows.
_REACH_HALF_LIFE = 1024
_MOST_DOUBLINGS = 100.0
# Keeps the product with any x, and with any weight, finite.
LARGEST_GAIN = 1e150
# In `Scaling.tail_gains`: a cell's product with these tells what to do with it, in few tests.
IN_HEAD, NOT_LOOKED_UP = 0.0, np.inf


class Scaling(NamedTuple):
    gains: np.ndarray  # by slot; 0 for the intercept, and until a column has shown a value
    reaches: np.ndarray  # by slot: the row at which the reach is back at its least
    tail_gains: np.ndarray  # by slot: a copy of the gain, IN_HEAD or NOT_LOOKED_UP
    # The head's columns as they go into a tile: those of the block come last.
    head: np.ndarray
    head_slots: np.ndarray
    centres: np.ndarray
    n_outside_block: int
    # What a tail column's gain is made from.
    typical: float  # the tail's median |x|
    trust: float  # how far from that a column's first value may be, without setting its own unit
    tail_factor: float
    standardises: bool  # False leaves all values as they are, and only sets the block apart


@inlined
def _tame(scaling: Scaling, slot: Index, z: float, now: int) -> float:
    """Return what is learnt of a z beyond the least reach, and extend its column's reach."""
    if not scaling.standardises:
        return z
    doublings = max((scaling.reaches[slot] - now) / _REACH_HALF_LIFE, 0.0)
    needed = math.log2(abs(z) / _LEAST_REACH)
    if needed > doublings:
        z = math.copysign(_WILD_SHARE * _LEAST_REACH * 2.0**doublings, z)
        doublings += 1.0
    else:  # Stay ahead of a column that grows, such as a timestamp.
        doublings = max(doublings, needed + 2.0)
    scaling.reaches[slot] = now + min(doublings, _MOST_DOUBLINGS) * _REACH_HALF_LIFE
    return z


@inlined
def _append_head(
    scaling: Scaling, segment: Segment, start: Index, stop: Index, buffer: Tile, row: int, now: int
) -> None:
    """Add the head to the buffer's row, and mark where the block begins."""
    entry = split = buffer.stops[row]
    for k in range(len(scaling.head)):
        distance = value_at(segment, start, stop, scaling.head[k]) - scaling.centres[k]
        if distance != 0:
            slot = scaling.head_slots[k]
            gain = scaling.gains[slot]
            if gain == 0:  # The column was constant so far.
                gain = min(0.5 / abs(distance), LARGEST_GAIN) if scaling.standardises else 1.0
                scaling.gains[slot] = gain
            z = distance * gain
            if abs(z) > _LEAST_REACH:
                z = _tame(scaling, slot, z, now)
            buffer.slots[entry], buffer.values[entry] = slot, z
            entry += np.uint64(1)
            if k < scaling.n_outside_block:
                split = entry
    buffer.splits[row], buffer.stops[row] = split, entry


@inlined
def _look_up(scaling: Scaling, slots: Slots, column: Index, x: float, now: int) -> Index:
    """Return a tail column's slot. A new column gets one, and a gain from its first value."""
    slot = slots.slot_of[column]
    if slot == 0:
        slot = np.uint32(slots.n_used[0])
        slots.slot_of[column], slots.column_of[slot] = slot, column
        slots.n_used[0] += 1
    if scaling.gains[slot] == 0:
        # As in TF-IDF, the rarer a column, the wider its prior.
        unit = min(max(scaling.typical, abs(x) / scaling.trust), abs(x) * scaling.trust)
        gain = min((1.0 + math.log(now)) / unit, LARGEST_GAIN) * scaling.tail_factor
        scaling.gains[slot] = gain if scaling.standardises else 1.0
    scaling.tail_gains[slot] = scaling.gains[slot]
    return slot


@generic
def _fetch_ahead(segment: Segment, slots: Slots, gains: np.ndarray, at: Index, lead: Index) -> None:
    """Start to fetch the slot of the entry `lead` places on, and the gain of a nearer one."""


@_fetch_ahead.register(Csr)
def _fetch_scattered(segment: Csr, slots: Slots, gains: np.ndarray, at: Index, lead: Index) -> None:
    prefetch_item(slots.slot_of, np.uint32(segment.columns[at + lead]))
    prefetch_item(gains, slots.slot_of[np.uint32(segment.columns[at + (lead >> np.uint64(1))])])


@_fetch_ahead.register(Dense)
def _fetch_nothing(segment: Dense, slots: Slots, gains: np.ndarray, at: Index, lead: Index) -> None:
    pass


@inlined
def _append_tail(
    scaling: Scaling, slots: Slots, segment: Segment, row: int, buffer: Tile, entry: Index, now: int
) -> Index:
    start, stop = span(segment, row)
    position, lead = start, min(np.uint64(LOOKAHEAD), n_stored(segment) - stop)
    while True:
        # The usual entries have a loop of their own, small enough to stay in registers.
        while position < stop:
            _fetch_ahead(segment, slots, scaling.tail_gains, position, lead)
            slot = slots.slot_of[column_at(segment, start, position)]
            z = segment.values[position] * scaling.tail_gains[slot]
            if abs(z) > 0:  # A cell of 0 gives 0 or NaN.
                if abs(z) > _LEAST_REACH:
                    break
                buffer.slots[entry], buffer.values[entry] = slot, z
                entry += np.uint64(1)
            position += np.uint64(1)
        if position == stop:
            return entry
        x = segment.values[position]
        slot = _look_up(scaling, slots, np.uint32(column_at(segment, start, position)), x, now)
        z = x * scaling.gains[slot]
        if abs(z) > 0:
            buffer.slots[entry] = slot
            buffer.values[entry] = _tame(scaling, slot, z, now) if abs(z) > _LEAST_REACH else z
            entry += np.uint64(1)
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
    """Fill the buffer from row `first` on, while it and the slots have room; count them."""
    entry = buffer.stops[first - 1] if first else np.uint64(0)
    slots_may_run_out = len(slots.column_of) <= len(slots.slot_of)
    n_read = 0
    while n_read < min(len(rows), len(buffer.labels) - first):
        row, now = rows[n_read], n_before + n_read + 1
        start, stop = span(segment, row)
        length = np.int64(stop - start)
        if np.int64(entry) + len(scaling.head) + length > len(buffer.values):
            break
        if slots_may_run_out and slots.n_used[0] + length > len(slots.column_of):
            break
        buffer.starts[first + n_read] = entry
        if len(scaling.head) < len(slots.slot_of):
            entry = _append_tail(scaling, slots, segment, row, buffer, entry, now)
        buffer.stops[first + n_read] = entry
        _append_head(scaling, segment, start, stop, buffer, first + n_read, now)
        entry = buffer.stops[first + n_read]
        n_read += 1
    return n_read
