"""Σ = I, for ever: the passive-aggressive step."""

from typing import NamedTuple

from ..lanes import Lanes
from ..tiles import Tile, entries
from .interface import Move, move_slot, spread, update


class Identity(NamedTuple):
    intercept_variance: float  # 0 keeps the intercept at 0


@spread.register(Identity)
def _spread(identity: Identity, pack: int, tile: Tile, row: int) -> float:
    total = 0.0
    for k in entries(tile, row):
        total += tile.values[k] ** 2 if tile.slots[k] else identity.intercept_variance
    return total


@update.register(Identity)
def _update(identity: Identity, pack: int, tile: Tile, row: int, cost: Lanes, move: Move) -> None:
    for k in entries(tile, row):
        slot = tile.slots[k]
        move_slot(move, slot, tile.values[k] if slot else identity.intercept_variance)
