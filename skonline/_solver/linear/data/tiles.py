"""Tiles: some rows in the one form that the learners read.

A row is its non-zeros in a fixed order, whatever the input was. That is why dense and sparse
input, in chunks of any size, give the same model bit for bit. The intercept's 1 is not stored.
"""

from typing import Any, NamedTuple

import numpy as np

from ...jit import inlined

# A NumPy integer in compiled code. Unsigned ones spare each access the test for a negative index.
Index = Any


class Tile(NamedTuple):
    starts: np.ndarray  # row r is the entries from starts[r] to stops[r]
    stops: np.ndarray
    splits: np.ndarray  # under the block covariance, where a row's entries in the block begin
    slots: np.ndarray  # less `shift`
    values: np.ndarray
    shift: int  # 1 if `slots` are X's own columns, else 0
    labels: np.ndarray
    costs: np.ndarray  # C · class weight · sample weight
    new_weights: np.ndarray  # the sample weight if the row is new to the model, else 0


@inlined
def entries(tile: Tile, row: int) -> range:
    return range(tile.starts[row], tile.stops[row])


@inlined
def slot_in(tile: Tile, k: Index) -> Index:
    return np.uint64(tile.slots[k]) + np.uint64(tile.shift)


@inlined
def _between(tile: Tile, starts: np.ndarray, stops: np.ndarray) -> Tile:
    by_row = tile.labels, tile.costs, tile.new_weights
    return Tile(starts, stops, tile.splits, tile.slots, tile.values, tile.shift, *by_row)


@inlined
def in_block(tile: Tile) -> Tile:
    return _between(tile, tile.splits, tile.stops)


@inlined
def outside_block(tile: Tile) -> Tile:
    return _between(tile, tile.starts, tile.splits)
