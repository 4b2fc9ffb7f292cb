"""Moving what a learner has learnt into a new one that has more classes."""

from typing import NamedTuple

import numpy as np

from ..state import Merge
from .belief import Belief, by_lane, store_by_lane
from .covariance.interface import ActiveSet
from .data.slots import SlotState
from .folding import Folding


class Moves(NamedTuple):
    """Which old learner each new one goes on from. The others start from the prior.

    Attributes
    ----------
    sources, targets : ndarray of shape (n_moves,)
        The number of an old learner, and of the new one that copies it.
    n_old, n_new : int
        The numbers of learners, with spare lanes. An array may hold several runs of that many.
    """

    sources: np.ndarray
    targets: np.ndarray
    n_old: int
    n_new: int


def _move(old: np.ndarray, new: np.ndarray, moves: Moves) -> None:
    """Copy the columns of a matrix that has one for each learner."""
    if new.shape[1] == 1:  # All classes share it.
        new[:] = old
        return
    for run in range(old.shape[1] // moves.n_old):
        new[:, run * moves.n_new + moves.targets] = old[:, run * moves.n_old + moves.sources]


def copy_learners(old: SlotState, new: SlotState, moves: Moves) -> None:
    """Copy the arrays that are by learner, and those that do not depend on the classes at all.

    Counts and scores by class are left to the parts that own them.
    """
    new.slots_for(old.columns)
    for name, (_, _, declared, _) in new.entries.items():
        used = slice(old.n_slots if declared.per_slot else None)
        source, target = old[name][used], new[name][used]
        if declared.class_axis is None:
            target[:] = source
        elif declared.per_slot:
            _move(source.reshape(len(source), -1), target.reshape(len(target), -1), moves)
        elif declared.merge is Merge.BELIEF:
            moved = by_lane(target).copy()
            _move(by_lane(source).T, moved.T, moves)
            store_by_lane(target, moved)


def open_active_set(
    belief: Belief, active_set: ActiveSet, learners: np.ndarray, folded: Folding | None
) -> None:
    """Let new learners use their members' active features, each from the prior."""
    slots = active_set.slot_at[learners % len(active_set.slot_at), 1:]
    if full := belief.full:
        scale = by_lane(full.scale).copy()
        scale[learners, 1:] = slots > 0
        store_by_lane(full.scale, scale)
    elif belief.diagonal:
        variance = belief.diagonal.variance
        rows, places = np.nonzero(slots)
        prior = belief.prior.variance.ravel()[learners[rows]]
        if folded:
            prior *= folded.gains(slots[rows, places]).ravel() ** 2
        variance.reshape(len(variance), -1)[slots[rows, places], learners[rows]] = prior
