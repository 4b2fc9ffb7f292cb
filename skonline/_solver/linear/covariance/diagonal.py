"""The diagonal covariance, which has one variance for each feature, and the fixed identity."""

from typing import Any, NamedTuple

import numpy as np

from ...jit import inlined
from ...jit.simd import Lanes, as_stored, load_as_stored, load_one, store, store_one
from ..data.tiles import Index, Tile, dot, entries, slot_in
from .interface import (
    Coordinate,
    Move,
    add_whitened,
    admit,
    evict,
    inflate,
    margin_variance,
    move_slot,
    update,
    variance_at,
    whiten,
)


class Diagonal(NamedTuple):
    """Holds a lane array of shape (max_slots, n_packs, 8). A variance of 0 fixes a weight."""

    variance: np.ndarray


@margin_variance.register(Diagonal)
def _margin_variance(diagonal: Diagonal, pack: int, tile: Tile, row: int) -> Lanes:
    return dot(diagonal.variance, pack, tile, row, True)


@inlined
def _update_slot(
    diagonal: Diagonal, pack: int, slot: Index, x: float, curvature: Lanes, move: Move
) -> None:
    variance = load_as_stored(diagonal.variance, slot, pack)
    direction = variance * x
    move_slot(move, slot, direction)
    store(diagonal.variance, slot, pack, variance / (1.0 + curvature * (direction * x)))


@update.register(Diagonal)
def _update(
    diagonal: Diagonal, pack: int, tile: Tile, row: int, curvature: Lanes, move: Move
) -> None:
    curvature = as_stored(diagonal.variance, curvature * move.share)
    _update_slot(diagonal, pack, np.uint64(0), 1.0, curvature, move)
    for k in entries(tile, row):
        _update_slot(diagonal, pack, slot_in(tile, k), tile.values[k], curvature, move)


@inflate.register(Diagonal)
def _inflate(diagonal: Diagonal, pack: int, variance: Lanes) -> None:
    pass


@variance_at.register(Diagonal)
def _variance_at(diagonal: Diagonal, at: Coordinate) -> float:
    return load_one(diagonal.variance, at.slot, at.learner)


@admit.register(Diagonal)
def _admit(
    diagonal: Diagonal, mean: np.ndarray, at: Coordinate, variance: float, centre: float
) -> None:
    store_one(diagonal.variance, at.slot, at.learner, variance)


@evict.register(Diagonal)
def _evict(diagonal: Diagonal, mean: np.ndarray, at: Coordinate) -> None:
    store_one(diagonal.variance, at.slot, at.learner, 0.0)
    store_one(mean, at.slot, at.learner, 0.0)


@inlined
def _append(diagonal: Diagonal, learner: int, slot: Index, x: float, batch: Any, entry: int) -> int:
    variance = load_one(diagonal.variance, slot, learner)
    batch.coordinates[entry], batch.values[entry] = slot, np.sqrt(variance) * x
    return entry + (variance > 0)


@whiten.register(Diagonal)
def _whiten(diagonal: Diagonal, learner: int, tile: Tile, row: int, batch: Any, entry: int) -> int:
    entry = _append(diagonal, learner, np.uint64(0), 1.0, batch, entry)
    for k in entries(tile, row):
        entry = _append(diagonal, learner, slot_in(tile, k), tile.values[k], batch, entry)
    return entry


@add_whitened.register(Diagonal)
def _add_whitened(diagonal: Diagonal, learner: int, mean: np.ndarray, j: int, v: float) -> None:
    change = v * np.sqrt(load_one(diagonal.variance, j, learner))
    store_one(mean, j, learner, load_one(mean, j, learner) + change)


class Identity(NamedTuple):
    """Σ = I for ever, as in a passive-aggressive step. An intercept variance of 0 keeps it at 0."""

    intercept_variance: float


@margin_variance.register(Identity)
def _squared_norm(identity: Identity, pack: int, tile: Tile, row: int) -> float:
    total = identity.intercept_variance
    for k in entries(tile, row):
        total += tile.values[k] ** 2
    return total


@update.register(Identity)
def _move_along_x(
    identity: Identity, pack: int, tile: Tile, row: int, curvature: Lanes, move: Move
) -> None:
    move_slot(move, 0, identity.intercept_variance)
    for k in entries(tile, row):
        move_slot(move, slot_in(tile, k), tile.values[k])
