"""One variance for each feature. A variance of 0 shuts a feature out: its weight cannot move."""

from typing import Any, NamedTuple

import numpy as np

from ..lanes import Lanes, load, load_one, splat, store, store_one
from ..tiles import Tile, entries
from .interface import (
    Move,
    Seat,
    add_whitened,
    admit,
    evict,
    move_slot,
    spread,
    update,
    variance_at,
    whiten,
)


class Diagonal(NamedTuple):
    variance: np.ndarray  # lane array by slot and pack


@spread.register(Diagonal)
def _spread(diagonal: Diagonal, pack: int, tile: Tile, row: int) -> Lanes:
    total = splat(diagonal.variance, 0.0)
    for k in entries(tile, row):
        x = tile.values[k]
        total += load(diagonal.variance, tile.slots[k], pack) * (x * x)
    return total


@update.register(Diagonal)
def _update(diagonal: Diagonal, pack: int, tile: Tile, row: int, cost: Lanes, move: Move) -> None:
    for k in entries(tile, row):
        slot, x = tile.slots[k], tile.values[k]
        variance = load(diagonal.variance, slot, pack)
        move_slot(move, slot, variance * x)
        store(diagonal.variance, slot, pack, variance / (1.0 + cost * (variance * x * x)))


@variance_at.register(Diagonal)
def _variance_at(diagonal: Diagonal, seat: Seat) -> float:
    return load_one(diagonal.variance, seat.slot, seat.learner)


@admit.register(Diagonal)
def _admit(
    diagonal: Diagonal, mean: np.ndarray, seat: Seat, variance: float, centre: float
) -> None:
    store_one(diagonal.variance, seat.slot, seat.learner, variance)


@evict.register(Diagonal)
def _evict(diagonal: Diagonal, mean: np.ndarray, seat: Seat) -> None:
    store_one(diagonal.variance, seat.slot, seat.learner, 0.0)
    store_one(mean, seat.slot, seat.learner, 0.0)


@whiten.register(Diagonal)
def _whiten(diagonal: Diagonal, learner: int, tile: Tile, row: int, batch: Any) -> None:
    entry = batch.starts[row]
    for k in entries(tile, row):
        variance = load_one(diagonal.variance, tile.slots[k], learner)
        if variance > 0:
            batch.coordinates[entry] = tile.slots[k]
            batch.values[entry] = np.sqrt(variance) * tile.values[k]
            entry += 1
    batch.starts[row + 1] = entry


@add_whitened.register(Diagonal)
def _add_whitened(diagonal: Diagonal, learner: int, mean: np.ndarray, j: int, v: float) -> None:
    change = v * np.sqrt(load_one(diagonal.variance, j, learner))
    store_one(mean, j, learner, load_one(mean, j, learner) + change)
