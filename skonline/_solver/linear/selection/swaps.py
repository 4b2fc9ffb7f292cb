"""The end of a round under a budget: the features with most to gain replace the least salient.

The unit that moves is a group, whose columns have consecutive slots and which is named by the
first of them. Without groups every column is one. Gain and saliency are per column of the group,
summed over the member's classes.
"""

from typing import NamedTuple

import numpy as np

from ...jit import inlined, kernel
from ...jit.heap import Heap, pop, push
from ...jit.simd import (
    LOOKAHEAD,
    any_lane,
    load,
    load_one,
    prefetch,
    splat,
    store,
    store_one,
    width,
)
from ..covariance.interface import ActiveSet, Coordinate, Covariance, admit, evict, variance_at
from .evidence import GRADIENT, HESSIAN, Evidence, belief, posterior, remember


class Selection(NamedTuple):
    """The active sets, and scratch space for swapping their features.

    Attributes
    ----------
    group_size : ndarray of shape (max_slots,)
        The number of columns in each slot's group.
    saliency : ndarray of shape (n_members, max_features + 1)
        At the place of each group's first column, the group's saliency. Elsewhere, −1.
    bar : lane array of shape (1, n_member_packs, 8)
        The gain that each member's newcomers must exceed: its least saliency, or 0 if it has room.
    shortlist : ndarray of shape (max_candidates,)
        The groups that clear some member's bar.
    gains : lane array of shape (max_candidates, n_member_packs, 8)
        The gain of each of those for each member.
    candidates, active : Heap
        For ranking one member's newcomers, and the groups that it has.
    """

    active_set: ActiveSet
    n_members: int
    group_size: np.ndarray
    saliency: np.ndarray
    bar: np.ndarray
    shortlist: np.ndarray
    gains: np.ndarray
    candidates: Heap
    active: Heap


@inlined
def _appraise(
    selection: Selection, evidence: Evidence, covariance: Covariance, mean: np.ndarray, fill: bool
) -> None:
    """Set each active group's saliency μⱼ²/Σⱼⱼ, and the gain that a newcomer must exceed."""
    active_set, n_learners = selection.active_set, mean.shape[1] * width(mean)
    for member in range(selection.n_members):
        bar = np.inf
        for place in range(1, active_set.slot_at.shape[1]):
            first, saliency = np.uint64(active_set.slot_at[member, place]), -1.0
            if first == 0:  # To fill a place, any feature will do, even if nothing speaks for it.
                bar = -1.0 if fill else 0.0
            elif not evidence.grouped or evidence.group_offset[first] == 0:
                saliency, size = 0.0, selection.group_size[first] if evidence.grouped else 1
                slot, learner = int(np.int64(first)), member
                while slot < np.int64(first) + size:
                    own = place if slot == first else active_set.place_of[slot, member]
                    variance = variance_at(covariance, Coordinate(slot, own, learner))
                    weight = load_one(mean, slot, learner)
                    saliency += weight / (variance * size) * weight
                    learner += len(active_set.slot_at)
                    if learner >= n_learners:
                        slot, learner = slot + 1, member
                bar = saliency if saliency < bar else bar
            selection.saliency[member, place] = saliency
        store_one(selection.bar, 0, member, bar)


@inlined
def _draw_shortlist(selection: Selection, evidence: Evidence, rank_again: bool) -> int:
    """Shortlist the touched groups that could enter some member's set, and count them."""
    count, n_member_packs = 0, selection.gains.shape[1]
    k, n_touched = np.uint64(0), np.uint64(evidence.n_touched[0])
    is_one_term = evidence.n_packs == 1 and not evidence.grouped
    while k < n_touched:
        first, k = evidence.touched[k], k + np.uint64(1)
        evidence.is_touched[first] = rank_again
        if is_one_term:  # Then most features can be turned away without the loops below.
            if k + np.uint64(LOOKAHEAD) < n_touched:
                later = evidence.touched[k + np.uint64(LOOKAHEAD)]
                prefetch(evidence.sums, later, GRADIENT)
                prefetch(evidence.sums, later, HESSIAN)
            gradient, precision, _ = posterior(evidence, first, 0)
            if not any_lane(gradient * gradient > load(selection.bar, 0, 0) * precision):
                continue
        size, wanted = selection.group_size[first], False
        for member_pack in range(n_member_packs):
            total, pack = splat(evidence.sums, 0.0), member_pack
            while pack < evidence.n_packs:
                for column in range(size):
                    gradient, precision, _ = posterior(evidence, np.uint32(first + column), pack)
                    total += gradient / precision * gradient
                pack += n_member_packs
            total = total / size
            store(selection.gains, count, member_pack, total)
            wanted |= any_lane(total > load(selection.bar, 0, member_pack))
        if wanted and first != 0:
            selection.shortlist[count] = first
            count += 1
    evidence.n_touched[0] = n_touched if rank_again else 0
    return count


@inlined
def _admit_group(
    selection: Selection,
    evidence: Evidence,
    covariance: Covariance,
    mean: np.ndarray,
    member: int,
    first: int,
    place: int,
) -> int:
    """Put a group in the empty places from `place` on, and return the last one taken."""
    active_set = selection.active_set
    for slot in range(first, first + selection.group_size[first]):
        while active_set.slot_at[member, place] != 0:
            place += 1
        active_set.slot_at[member, place], active_set.place_of[slot, member] = slot, place
        for learner in range(member, mean.shape[1] * width(mean), len(active_set.slot_at)):
            weight, variance, centre = belief(evidence, slot, learner)
            store_one(mean, slot, learner, weight)
            store_one(mean, 0, learner, load_one(mean, 0, learner) - centre * weight)
            admit(covariance, mean, Coordinate(slot, place, learner), variance, centre)
    return place


@inlined
def _evict_group(
    selection: Selection,
    evidence: Evidence,
    covariance: Covariance,
    mean: np.ndarray,
    member: int,
    first: int,
) -> int:
    """Empty a group's places, and return the lowest of them."""
    active_set = selection.active_set
    lowest = active_set.slot_at.shape[1]
    for slot in range(first, first + selection.group_size[first]):
        place = np.int64(active_set.place_of[slot, member])
        for learner in range(member, mean.shape[1] * width(mean), len(active_set.slot_at)):
            at = Coordinate(slot, place, learner)
            weight = load_one(mean, slot, learner)
            remember(evidence, slot, learner, weight, variance_at(covariance, at))
            evict(covariance, mean, at)
        active_set.slot_at[member, place] = active_set.place_of[slot, member] = 0
        lowest = min(lowest, place)
    return lowest


@kernel
def swap_features(
    selection: Selection,
    evidence: Evidence,
    covariance: Covariance,
    mean: np.ndarray,
    quota: int,
    fill: bool,
    rank_again: bool,
) -> None:
    """Let about `quota` columns into each member's set, the best first.

    With `fill`, they go only into empty places. With `rank_again`, the features that are ranked now
    stay listed for the next round.
    """
    _appraise(selection, evidence, covariance, mean, fill)
    n_shortlisted = _draw_shortlist(selection, evidence, rank_again)
    active_set, candidates, active = selection.active_set, selection.candidates, selection.active
    for member in range(selection.n_members):
        n_candidates, bar = 0, load_one(selection.bar, 0, member)
        for k in range(n_shortlisted):
            first, promise = selection.shortlist[k], load_one(selection.gains, k, member)
            if promise > bar and active_set.place_of[first, member] == 0:
                n_candidates = push(candidates, n_candidates, promise, first)
        n_active = n_free = 0
        for place in range(1, active_set.slot_at.shape[1] if n_candidates else 0):
            first, saliency = active_set.slot_at[member, place], selection.saliency[member, place]
            n_free += first == 0
            if not fill and saliency >= 0:
                n_active = push(active, n_active, -saliency, first)

        n_admitted, next_free = 0, 1
        while n_candidates > 0 and n_admitted < quota:
            n_candidates = pop(candidates, n_candidates)
            promise, first = candidates.keys[n_candidates], candidates.items[n_candidates]
            size, room, n_staying = selection.group_size[first], n_free, n_active
            while room < size and n_staying > 0 and -active.keys[0] < promise:
                n_staying = pop(active, n_staying)
                room += selection.group_size[active.items[n_staying]]
            if room < size:
                for k in range(n_staying, n_active):
                    push(active, k, active.keys[k], active.items[k])
                if room == 0:
                    break
                continue
            for k in range(n_staying, n_active):
                leaver = active.items[k]
                emptied = _evict_group(selection, evidence, covariance, mean, member, leaver)
                next_free = min(next_free, emptied)
            next_free = _admit_group(
                selection, evidence, covariance, mean, member, first, next_free
            )
            n_active, n_free, n_admitted = n_staying, room - size, n_admitted + size
