"""Tiles: up to a few thousand rows, in the one form that the learners' kernels read.

A row is the list of its non-zero values in a fixed order, whatever form X had. That is why dense
and sparse input, in chunks of any size, give the same model bit for bit. The constant 1 of the
intercept is not stored.
"""

from typing import Any, NamedTuple

import numpy as np

from ...jit import inlined
from ...jit.simd import LOOKAHEAD, Lanes, as_stored, load_as_stored, prefetch, splat, width
from .rows import canonical

# A NumPy integer in compiled code. Unsigned ones spare each access the test for a negative index.
Index = Any
# An array of at most this many slots stays in cache, so nothing is gained by fetching it ahead.
_SLOTS_IN_CACHE = 1024


class Tile(NamedTuple):
    """Rows in a form like CSR. The arrays may be longer than the rows that are in use.

    Attributes
    ----------
    starts, stops : ndarray of shape (max_rows,)
        Row r consists of the entries from ``starts[r]`` up to ``stops[r]``.
    splits : ndarray of shape (max_rows,)
        Under the block covariance, a row's entries in the block come last, and begin here.
    slots, values : ndarray of shape (max_entries,)
        The slot of each entry, less `shift`, and its value.
    shift : int
        1 if `slots` is X's own array of column numbers, and otherwise 0.
    labels : ndarray of shape (max_rows,)
        The position of each row's class.
    costs : ndarray of shape (max_rows,)
        C · class weight · sample weight.
    new_weights : ndarray of shape (max_rows,)
        The sample weight in the first pass over a row, and 0 in later passes.
    """

    starts: np.ndarray
    stops: np.ndarray
    splits: np.ndarray
    slots: np.ndarray
    values: np.ndarray
    shift: int
    labels: np.ndarray
    costs: np.ndarray
    new_weights: np.ndarray


def new_buffer(n_rows: int, n_entries: int) -> Tile:
    """Return an empty tile that can be written to."""
    starts, stops, splits = np.zeros((3, n_rows), np.uint64)
    costs, new_weights = np.empty((2, n_rows))
    slots, labels = np.zeros(n_entries, np.uint32), np.empty(n_rows, np.int64)
    return Tile(starts, stops, splits, slots, np.empty(n_entries), 0, labels, costs, new_weights)


def read_only(buffer: Tile) -> Tile:
    """Give a buffer the type that a view of X has, so that the learners compile only once."""
    slots, values = canonical(buffer.slots, np.uint32), canonical(buffer.values, np.float64)
    return buffer._replace(slots=slots, values=values)


def rows_from(tile: Tile, first: int) -> Tile:
    """Return a view of a tile that begins at this row."""
    starts, stops, splits, slots, values, shift, labels, costs, weights = tile
    by_row = labels[first:], costs[first:], weights[first:]
    return Tile(starts[first:], stops[first:], splits[first:], slots, values, shift, *by_row)


def count_entries(buffer: Tile, n_rows: int) -> int:
    """Return the number of entries in the first rows of a buffer."""
    return int(buffer.stops[n_rows - 1]) if n_rows else 0


@inlined
def entries(tile: Tile, row: int) -> range:
    return range(tile.starts[row], tile.stops[row])


@inlined
def slot_in(tile: Tile, k: Index) -> Index:
    return np.uint64(tile.slots[k]) + np.uint64(tile.shift)


@inlined
def between(tile: Tile, starts: np.ndarray, stops: np.ndarray) -> Tile:
    """Return a tile that has only a part of each row."""
    by_row = tile.labels, tile.costs, tile.new_weights
    return Tile(starts, stops, tile.splits, tile.slots, tile.values, tile.shift, *by_row)


@inlined
def lead_in(tile: Tile, row: int) -> Index:
    """Return how many entries `look_ahead` can reach beyond this row without leaving the tile."""
    return min(np.uint64(LOOKAHEAD), np.uint64(len(tile.slots)) - tile.stops[row])


@inlined
def look_ahead(array: np.ndarray, pack: int, tile: Tile, k: Index) -> None:
    """Start to fetch a lane array's values for entry k. A lone learner's stay in cache anyway."""
    if width(array) > 1:
        prefetch(array, slot_in(tile, k), pack)


@inlined
def _term(array: np.ndarray, pack: int, tile: Tile, k: Index, lead: Index, squared: bool) -> Lanes:
    if lead:
        look_ahead(array, pack, tile, k + lead)
    x = tile.values[k]
    return load_as_stored(array, slot_in(tile, k), pack) * (x * x if squared else x)


@inlined
def dot(array: np.ndarray, pack: int, tile: Tile, row: int, squared: bool) -> Lanes:
    """Return Σⱼ aⱼxⱼ, or Σⱼ aⱼxⱼ² if `squared`, for a row and one pack of a lane array by slot."""
    # There are two running sums, so that an addition need not wait for the one before.
    even, odd = load_as_stored(array, 0, pack), as_stored(array, 0.0)
    k, stop = tile.starts[row], tile.stops[row]
    lead = lead_in(tile, row) if len(array) > _SLOTS_IN_CACHE else np.uint64(0)
    while k + np.uint64(1) < stop:
        even += _term(array, pack, tile, k, lead, squared)
        odd += _term(array, pack, tile, k + np.uint64(1), lead, squared)
        k += np.uint64(2)
    if k < stop:
        even += _term(array, pack, tile, k, lead, squared)
    return splat(array, even + odd)
