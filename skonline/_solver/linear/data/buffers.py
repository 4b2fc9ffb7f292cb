"""Filling a tile from X: by copying rows or, where X is in a tile's form, by pointing at them."""

import numpy as np

from ...jit import kernel
from .rows import Csr, Segment, canonical, column_at, span
from .slots import Slots
from .tiles import Tile

# A copied tile should stay in cache. A view need only end in time for Ctrl-C.
COPIED_ENTRIES = 1 << 16
_VIEWED_ENTRIES = 1 << 18


def new_buffer(n_rows: int, n_entries: int) -> Tile:
    starts, stops, splits = np.zeros((3, n_rows), np.uint64)
    costs, new_weights = np.empty((2, n_rows))
    slots, labels = np.zeros(n_entries, np.uint32), np.empty(n_rows, np.int64)
    return Tile(starts, stops, splits, slots, np.empty(n_entries), 0, labels, costs, new_weights)


def read_only(buffer: Tile) -> Tile:
    """Give a buffer the type of a view, so that the learners compile once."""
    slots, values = canonical(buffer.slots, np.uint32), canonical(buffer.values, np.float64)
    return buffer._replace(slots=slots, values=values)


def count_entries(buffer: Tile, n_rows: int) -> int:
    return int(buffer.stops[n_rows - 1]) if n_rows else 0


def _in_use(buffer: Tile, n_rows: int, n_entries: int) -> dict[str, np.ndarray]:
    return {
        "starts": buffer.starts[:n_rows],
        "stops": buffer.stops[:n_rows],
        "splits": buffer.splits[:n_rows],
        "slots": buffer.slots[:n_entries],
        "values": buffer.values[:n_entries],
        "labels": buffer.labels[:n_rows],
        "costs": buffer.costs[:n_rows],
        "new_weights": buffer.new_weights[:n_rows],
    }


def export_rows(buffer: Tile, n_rows: int) -> dict[str, np.ndarray]:
    """Return a copy of a buffer's first rows."""
    parts = _in_use(buffer, n_rows, count_entries(buffer, n_rows))
    return {key: array.copy() for key, array in parts.items()}


def restore_rows(rows: dict[str, np.ndarray], buffer: Tile) -> None:
    for key, array in _in_use(buffer, len(rows["labels"]), len(rows["values"])).items():
        array[:] = rows[key]


@kernel
def copy_rows(segment: Segment, rows: np.ndarray, slots: Slots, buffer: Tile, first: int) -> int:
    """Fill the buffer from row `first` on, while it and the slots have room; count them."""
    entry, n_slots = buffer.stops[first - 1] if first else np.uint64(0), slots.n_used[0]
    slots_may_run_out = len(slots.column_of) <= len(slots.slot_of)
    n_read = 0
    while n_read < min(len(rows), len(buffer.labels) - first):
        start, stop = span(segment, rows[n_read])
        length = np.int64(stop - start)
        if np.int64(entry) + length > len(buffer.values):
            break
        if slots_may_run_out and n_slots + length > len(slots.column_of):
            break
        buffer.starts[first + n_read] = entry
        for position in range(start, stop):
            value, column = segment.values[position], column_at(segment, start, position)
            slot = slots.slot_of[column]
            if slot == 0 and value != 0:
                slot = np.uint32(n_slots)
                slots.slot_of[column], slots.column_of[slot] = slot, column
                n_slots += 1
            # Zeros are written and then overwritten: a branch on them would be unpredictable.
            buffer.slots[entry], buffer.values[entry] = slot, value
            entry += np.uint64(value != 0)
        buffer.stops[first + n_read] = entry
        n_read += 1
    slots.n_used[0] = n_slots
    return n_read


def view(segment: Csr, buffer: Tile) -> Tile:
    """Return a tile of the segment's own entries, none of which may be 0, for `point_at_rows`."""
    return buffer._replace(slots=segment.columns.view(np.uint32), values=segment.values, shift=1)


@kernel
def point_at_rows(starts: np.ndarray, rows: np.ndarray, tile: Tile) -> int:
    """Make the first of these rows of a viewed segment the tile's rows, and count them."""
    n_read = n_entries = 0
    while n_read < min(len(rows), len(tile.labels)) and n_entries < _VIEWED_ENTRIES:
        start, stop = starts[rows[n_read]], starts[rows[n_read] + 1]
        tile.starts[n_read], tile.stops[n_read] = start, stop
        n_read, n_entries = n_read + 1, n_entries + stop - start
    return n_read
