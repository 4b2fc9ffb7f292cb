"""The operations that kernels need of a covariance Σ. Each kind registers its own version."""

from typing import Any, NamedTuple

import numpy as np

from ...jit import generic, inlined
from ...jit.simd import Lanes, load_as_stored, store
from ..data.tiles import Index, Tile

# One of the named tuples Identity, Diagonal, Full and Block.
Covariance = Any


class ActiveSet(NamedTuple):
    """The features that each member of an ensemble uses, under a feature budget.

    A member has ``max_features`` *places*, numbered from 1, which its learners (one for each task)
    share. Place 0 is the intercept. Without a budget there is no active set, and a feature's place
    is its slot.

    Attributes
    ----------
    place_of : ndarray of shape (max_slots, n_members)
        The place of each slot's feature, or 0 if the member does not use it.
    slot_at : ndarray of shape (n_members, max_features + 1)
        The slot of the feature in each place, or 0 if the place is empty.
    """

    place_of: np.ndarray
    slot_at: np.ndarray


@inlined
def place_of(active_set: ActiveSet | None, learner: int, slot: int) -> Any:
    if active_set is None:
        return np.int64(slot)
    return np.int64(active_set.place_of[slot, learner % len(active_set.slot_at)])


@inlined
def slot_at(active_set: ActiveSet | None, learner: int, place: int) -> Any:
    if active_set is None:
        return np.int64(place)
    return np.int64(active_set.slot_at[learner % len(active_set.slot_at), place])


class Move(NamedTuple):
    """The change μ ← μ + step · Σx, for each pack of learners that shares a covariance.

    Attributes
    ----------
    mean : lane array of shape (max_slots, n_packs, 8)
        The weights to change.
    steps : lane array of shape (max_rows, n_packs, 8)
        The steps, of which those of `row` and `packs` are taken.
    share : float
        The share of the curvature that a diagonal covariance takes. With less than all of it, a
        rare class's rows leave their features free to move on.
    """

    mean: np.ndarray
    steps: np.ndarray
    row: int
    packs: range
    share: float


class Coordinate(NamedTuple):
    """One feature of one learner: its slot, and its place in that learner's active set."""

    slot: int
    place: Index
    learner: int


@inlined
def move_slot(move: Move, slot: int, direction: Lanes) -> None:
    for pack in move.packs:
        step = load_as_stored(move.steps, move.row, pack)
        store(move.mean, slot, pack, load_as_stored(move.mean, slot, pack) + step * direction)


@generic
def margin_variance(covariance: Covariance, pack: int, tile: Tile, row: int) -> Lanes:
    """Return v = xᵀΣx."""


@generic
def update(
    covariance: Covariance, pack: int, tile: Tile, row: int, curvature: Lanes, move: Move
) -> None:
    """Make the move, then Σ⁻¹ ← Σ⁻¹ + curvature · xxᵀ. Call `margin_variance` on the row first."""


@generic
def inflate(covariance: Covariance, pack: int, variance: Lanes) -> None:
    """Add this much variance to each weight that has a full covariance, to allow for drift."""


@generic
def variance_at(covariance: Covariance, at: Coordinate) -> Any:
    """Return Σⱼⱼ."""


@generic
def admit(
    covariance: Covariance, mean: np.ndarray, at: Coordinate, variance: float, centre: float
) -> None:
    """Give a feature this variance. Less `centre`, it starts uncorrelated with the others."""


@generic
def evict(covariance: Covariance, mean: np.ndarray, at: Coordinate) -> None:
    """Condition the belief on a feature's weight being 0, and keep that weight at 0."""


@generic
def whiten(
    covariance: Covariance, learner: int, tile: Tile, row: int, batch: Any, entry: int
) -> Any:
    """Write x̂ = Sᵀx into a `Batch` from `entry` on, where Σ = SSᵀ. Return its end."""


@generic
def add_whitened(covariance: Covariance, learner: int, mean: np.ndarray, j: int, v: float) -> None:
    """μ ← μ + v · Seⱼ: a step along one of the coordinates of `whiten`."""
