"""Tiles: a few rows in the one form that the learners read, small enough to stay in cache.

A row is its non-zeros by ascending column, led by the intercept's 1, whatever the input was.
That is why dense and sparse input, in chunks of any size, give the same model bit for bit.
"""

from typing import NamedTuple

import numpy as np

from .jit import inlined, kernel
from .lanes import Lanes, load, prefetch, splat
from .rows import Block, column_at, span
from .state import Slots

# Far enough ahead to hide a trip to the last-level cache.
_PREFETCH_DISTANCE = 32


class Tile(NamedTuple):
    starts: np.ndarray  # row r is entries starts[r] to starts[r + 1]
    slots: np.ndarray
    values: np.ndarray
    labels: np.ndarray
    costs: np.ndarray  # C · class weight · sample weight
    votes: np.ndarray  # the sample weight if the row is new to the model, else 0


def new_tile(n_rows: int, n_entries: int) -> Tile:
    return Tile(
        np.zeros(n_rows + 1, np.uint32),
        np.zeros(n_entries + _PREFETCH_DISTANCE, np.uint32),
        np.empty(n_entries),
        np.empty(n_rows, np.int64),
        np.empty(n_rows),
        np.empty(n_rows),
    )


def first_rows(tile: Tile, n_rows: int) -> Tile:
    """Return views of the part of a tile that is in use."""
    n_entries = tile.starts[n_rows]
    sizes = (n_rows + 1, n_entries, n_entries, n_rows, n_rows, n_rows)
    return Tile(*(array[:size] for array, size in zip(tile, sizes, strict=True)))


def copy_rows(source: Tile, target: Tile) -> None:
    for old, new in zip(source, target, strict=True):
        new[: len(old)] = old


@kernel
def read_rows(block: Block, rows: np.ndarray, slots: Slots, tile: Tile, first: int) -> int:
    """Put rows into the tile from row `first` on, while it and the slots have room; count them."""
    one = np.uint64(1)
    entry, n_slots = np.uint64(tile.starts[first]), slots.count[0]
    slots_may_run_out = len(slots.column_of) <= len(slots.slot_of)
    n_read = 0
    while n_read < min(len(rows), len(tile.labels) - first):
        start, stop = span(block, rows[n_read])
        length = np.int64(stop - start)
        if np.int64(entry) + length >= len(tile.values):
            break
        if slots_may_run_out and n_slots + length > len(slots.column_of):
            break
        tile.slots[entry], tile.values[entry] = 0, 1.0
        entry += one
        for position in range(start, stop):
            value, column = block.values[position], column_at(block, start, position)
            slot = slots.slot_of[column]
            if slot == 0 and value != 0:
                slot = np.uint32(n_slots)
                slots.slot_of[column], slots.column_of[slot] = slot, column
                n_slots += 1
            # Zeros are written and then overwritten: a branch on them would be unpredictable.
            tile.slots[entry], tile.values[entry] = slot, value
            entry += np.uint64(value != 0)
        n_read += 1
        tile.starts[first + n_read] = entry
    slots.count[0] = n_slots
    return n_read


@inlined
def entries(tile: Tile, row: int) -> range:
    return range(np.uint64(tile.starts[row]), np.uint64(tile.starts[row + 1]))


@inlined
def dot(mean: np.ndarray, pack: int, tile: Tile, row: int) -> Lanes:
    """Return μᵀx for a pack of learners."""
    # Two running sums halve the time spent waiting for the previous addition.
    even = odd = splat(mean, 0.0)
    k, stop = np.int64(tile.starts[row]), np.int64(tile.starts[row + 1])
    while k + 1 < stop:
        prefetch(mean, tile.slots[k + _PREFETCH_DISTANCE - 1], pack)
        prefetch(mean, tile.slots[k + _PREFETCH_DISTANCE], pack)
        even += load(mean, tile.slots[k], pack) * tile.values[k]
        odd += load(mean, tile.slots[k + 1], pack) * tile.values[k + 1]
        k += 2
    if k < stop:
        even += load(mean, tile.slots[k], pack) * tile.values[k]
    return even + odd
