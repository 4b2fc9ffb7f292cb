"""Moving what a learner has learnt into a new one that has more classes."""

from typing import NamedTuple

import numpy as np

from ..state import Merge
from .active_set import ActiveSet
from .covariance.dense import by_lane, store_by_lane
from .covariance.storage import Storage
from .data.slots import SlotState


class Moves(NamedTuple):
    """Which old learner each new one goes on from. Others start from the prior."""

    sources: np.ndarray
    targets: np.ndarray
    # The learners in all, spare lanes included. An array may hold several runs of that many.
    n_old: int
    n_new: int


def _move(old: np.ndarray, new: np.ndarray, moves: Moves) -> None:
    """Both are matrices whose last axis runs over the learners."""
    if new.shape[1] == 1:  # All classes share it.
        new[:] = old
        return
    for run in range(old.shape[1] // moves.n_old):
        new[:, run * moves.n_new + moves.targets] = old[:, run * moves.n_old + moves.sources]


def copy_learners(old: SlotState, new: SlotState, moves: Moves, but: tuple[object, ...]) -> None:
    """Copy each array along its class axis, except those of the parts in `but`."""
    new.slots_for(old.columns)
    for name, (part, _, declared, _) in new.entries.items():
        if part in but:
            continue
        used = slice(old.n_slots if declared.per_slot else None)
        source, target = old[name][used], new[name][used]
        if declared.class_axis is None:
            target[:] = source
        elif declared.class_axis == 1:
            _move(source.reshape(len(source), -1), target.reshape(len(target), -1), moves)
        else:
            assert declared.merge is Merge.BELIEF
            moved = by_lane(target).copy()
            _move(by_lane(source).T, moved.T, moves)
            store_by_lane(target, moved)


def open_active_set(covariance: Storage, active_set: ActiveSet, learners: np.ndarray) -> None:
    """Let new learners use their members' active features, each from the prior."""
    slots = active_set.slot_at[learners % len(active_set.slot_at), 1:]
    if full := covariance.full:
        scale = by_lane(full.scale).copy()
        scale[learners, 1:] = slots > 0
        store_by_lane(full.scale, scale)
    elif covariance.diagonal:
        variance = covariance.diagonal.variance
        rows, places = np.nonzero(slots)
        prior = covariance.prior.variance.ravel()[learners[rows]]
        variance.reshape(len(variance), -1)[slots[rows, places], learners[rows]] = prior
