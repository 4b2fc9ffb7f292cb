"""Σ = I, for ever: the passive-aggressive step."""

from typing import NamedTuple

from ...jit.simd import Lanes
from ..data.tiles import Tile, entries, slot_in
from .interface import Move, margin_variance, move_slot, update


class Identity(NamedTuple):
    intercept_variance: float  # 0 keeps the intercept at 0


@margin_variance.register(Identity)
def _margin_variance(identity: Identity, pack: int, tile: Tile, row: int) -> float:
    total = identity.intercept_variance
    for k in entries(tile, row):
        total += tile.values[k] ** 2
    return total


@update.register(Identity)
def _update(
    identity: Identity, pack: int, tile: Tile, row: int, curvature: Lanes, move: Move
) -> None:
    move_slot(move, 0, identity.intercept_variance)
    for k in entries(tile, row):
        move_slot(move, slot_in(tile, k), tile.values[k])
