"""What a kernel may ask of a covariance Σ. Each kind registers its own answers."""

from typing import Any, NamedTuple

import numpy as np

from ...jit import generic, inlined
from ...jit.simd import Lanes, load, store
from ..data.tiles import Index, Tile

# One of the named tuples Identity, Diagonal, Full and Block.
Covariance = Any


class Move(NamedTuple):
    """The change μ ← μ + step · Σx, for each pack of `mean` that shares a covariance."""

    mean: np.ndarray
    steps: np.ndarray  # lane array by row and pack
    row: int
    packs: range
    # The share of the curvature that a diagonal covariance takes: a rare class's rows then leave
    # their features free to move on.
    share: float


class Coordinate(NamedTuple):
    """Where one learner keeps a feature."""

    slot: int
    place: Index  # in its member's set; without a budget, the slot again
    learner: int


@inlined
def move_slot(move: Move, slot: int, direction: Lanes) -> None:
    for pack in move.packs:
        step = load(move.steps, move.row, pack)
        store(move.mean, slot, pack, load(move.mean, slot, pack) + step * direction)


@generic
def margin_variance(covariance: Covariance, pack: int, tile: Tile, row: int) -> Lanes:
    """Return v = xᵀΣx."""


@generic
def update(
    covariance: Covariance, pack: int, tile: Tile, row: int, curvature: Lanes, move: Move
) -> None:
    """Make the move, then Σ⁻¹ ← Σ⁻¹ + curvature · xxᵀ, for `margin_variance`'s last row."""


@generic
def inflate(covariance: Covariance, pack: int, variance: Lanes) -> None:
    """Allow for drift in the weights that have a full covariance, if any do."""


@generic
def variance_at(covariance: Covariance, at: Coordinate) -> Any:
    """Return Σⱼⱼ."""


@generic
def admit(
    covariance: Covariance, mean: np.ndarray, at: Coordinate, variance: float, centre: float
) -> None:
    """Let a feature learn, independent of the others once `centre` is taken off it."""


@generic
def evict(covariance: Covariance, mean: np.ndarray, at: Coordinate) -> None:
    """Condition on a feature's weight being 0, which it then stays."""


@generic
def whiten(
    covariance: Covariance, learner: int, tile: Tile, row: int, batch: Any, entry: int
) -> Any:
    """Write x̂ = Sᵀx into a `Batch` from `entry` on, where Σ = SSᵀ. Return its end."""


@generic
def add_whitened(covariance: Covariance, learner: int, mean: np.ndarray, j: int, v: float) -> None:
    """μ ← μ + v · Seⱼ: a step along one of the coordinates of `whiten`."""
