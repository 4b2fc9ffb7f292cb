"""The product of a pack's weights with a row of a tile, and the fetching ahead that it needs."""

import numpy as np

from ..jit import inlined
from ..jit.simd import LOOKAHEAD, Lanes, load, prefetch, splat, width
from .data.tiles import Index, Tile, slot_in


@inlined
def lead_in(tile: Tile, row: int) -> Index:
    """Return how far beyond this row's entries `look_ahead` should reach, and may."""
    return min(np.uint64(LOOKAHEAD), np.uint64(len(tile.slots)) - tile.stops[row])


@inlined
def look_ahead(array: np.ndarray, pack: int, tile: Tile, k: Index) -> None:
    """Start to fetch a lane array's values for a later entry. Lone learners are small enough."""
    if width(array) > 1:
        prefetch(array, slot_in(tile, k), pack)


@inlined
def _term(mean: np.ndarray, pack: int, tile: Tile, k: Index, lead: Index) -> Lanes:
    look_ahead(mean, pack, tile, k + lead)
    return load(mean, slot_in(tile, k), pack) * tile.values[k]


@inlined
def dot(mean: np.ndarray, pack: int, tile: Tile, row: int) -> Lanes:
    """Return μᵀx for a pack of learners."""
    # Two running sums, so that an addition need not wait for the one before.
    even, odd = load(mean, 0, pack), splat(mean, 0.0)
    k, stop, lead = tile.starts[row], tile.stops[row], lead_in(tile, row)
    while k + np.uint64(1) < stop:
        even += _term(mean, pack, tile, k, lead)
        odd += _term(mean, pack, tile, k + np.uint64(1), lead)
        k += np.uint64(2)
    if k < stop:
        even += _term(mean, pack, tile, k, lead)
    return even + odd
