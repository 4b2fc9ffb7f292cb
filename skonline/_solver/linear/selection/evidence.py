"""How much each feature outside a member's set would help it.

Over the rows that a learner learnt from, with their curvatures c, the gradient is sⱼ = Σ α·y·xⱼ and
the hessian hⱼ = Σ c·xⱼ². Under a prior variance of 1, a weight of sⱼ/(1 + hⱼ) would have lowered
their loss by about the *gain* sⱼ²/(1 + hⱼ). With the full covariance, xⱼ is first centred on
x̄ⱼ = Σ c·xⱼ / Σ c, so that a raw column is judged by how it varies and not by its mean.
"""

from typing import Any, NamedTuple

import numpy as np

from ...jit import inlined, kernel
from ...jit.simd import (
    Lanes,
    any_lane,
    as_stored,
    lane,
    load,
    load_as_stored,
    load_one,
    splat,
    store,
    store_one,
    where,
    width,
)
from ..cw.row_kernel import Trace
from ..data.tiles import Index, Tile, entries, lead_in, look_ahead, slot_in
from ..folding import gain_at

GRADIENT, HESSIAN, MOMENT = range(3)
# Below this share of hⱼ, what centring leaves of it is rounding error.
_RESOLUTION = 1e-13
# This keeps sums of 32 bits finite, whatever the costs.
_LARGEST_CURVATURE = 1e12


class Evidence(NamedTuple):
    """The sums over the rows, and the list of the features whose sums have changed.

    Attributes
    ----------
    sums : lane array of shape (max_slots, n_sums · n_packs, 8)
        The packs of s, then those of h and, if `centred`, those of Σ c·x. The intercept's x is 1,
        so slot 0 holds the totals Σ α·y and Σ c.
    prior_precision : lane array of shape (1, n_packs, 8)
        The prior precision of a weight on standardised values.
    gains, shared_gain : ndarray of shape (max_slots,), float
        The gains that are folded into the prior, as in `Folding`. Without any, the latter is 0.
    sieve : lane array of shape (1, n_member_packs, 8)
        A feature is listed only if s²/h, which bounds its gain, exceeds this for some member.
    touched : ndarray of shape (2 · max_slots,)
        The slots with new evidence in this round. A group is listed by its first slot.
    n_touched : ndarray of shape (1,)
        The length of that list.
    is_touched : ndarray of shape (max_slots,)
        Whether each slot is in that list.
    group_offset : ndarray of shape (max_slots,)
        How many slots back each slot's group starts, if features are `grouped`.
    """

    sums: np.ndarray
    prior_precision: np.ndarray
    gains: np.ndarray
    shared_gain: float
    n_packs: int
    centred: bool
    sieve: np.ndarray
    touched: np.ndarray
    n_touched: np.ndarray
    is_touched: np.ndarray
    grouped: bool
    group_offset: np.ndarray


@inlined
def _add(sums: np.ndarray, slot: Index, pack: int, term: Lanes) -> Lanes:
    """Add to one of a feature's sums, and return the result."""
    total = load_as_stored(sums, slot, pack) + term
    store(sums, slot, pack, total)
    return total


@inlined
def _list_once(evidence: Evidence, slot: Index, is_wanted: Any, n_touched: Index) -> Index:
    """List a slot if it is wanted and not yet listed, and return the length of the list."""
    # The slot is written in any case: a branch would be unpredictable.
    was_listed = evidence.is_touched[slot]
    evidence.touched[n_touched], evidence.is_touched[slot] = slot, is_wanted | was_listed
    return n_touched + np.uint64(is_wanted & (not was_listed))


@kernel
def gather_evidence(evidence: Evidence, tile: Tile, n_rows: int, trace: Trace) -> None:
    """Add the rows that were learnt from to the sums, and list the features worth ranking."""
    sums, n_touched = evidence.sums, np.uint64(evidence.n_touched[0])
    sieve = (
        as_stored(sums, np.inf) if evidence.grouped else as_stored(sums, load(evidence.sieve, 0, 0))
    )
    for row in range(n_rows):
        lead = lead_in(tile, row)
        for pack in range(evidence.n_packs):
            uncapped = load(trace.curvatures, row, pack)
            if not any_lane(uncapped > 0.0):
                continue
            cap = _LARGEST_CURVATURE if sums.itemsize < 8 else np.inf
            curvature = as_stored(sums, where(uncapped < cap, uncapped, cap))
            step = as_stored(sums, load(trace.steps, row, pack))
            hessians, moments = HESSIAN * evidence.n_packs + pack, MOMENT * evidence.n_packs + pack
            _add(sums, np.uint64(0), pack, step)
            _add(sums, np.uint64(0), hessians, curvature)
            for k in entries(tile, row):
                look_ahead(sums, pack, tile, k + lead)
                look_ahead(sums, hessians, tile, k + lead)
                slot, x = slot_in(tile, k), tile.values[k]
                gradient = _add(sums, slot, pack, step * x)
                hessian = _add(sums, slot, hessians, curvature * x * x)
                passes = any_lane(gradient * gradient > sieve * hessian)
                n_touched = _list_once(evidence, slot, passes, n_touched)
            # These have loops of their own, so that text does not pay for a test at each entry.
            if evidence.centred:
                _add(sums, np.uint64(0), moments, curvature)
                for k in entries(tile, row):
                    _add(sums, slot_in(tile, k), moments, curvature * tile.values[k])
            if evidence.grouped:
                for k in entries(tile, row):
                    first = slot_in(tile, k) - evidence.group_offset[slot_in(tile, k)]
                    n_touched = _list_once(evidence, first, np.bool_(True), n_touched)
    evidence.n_touched[0] = n_touched


@inlined
def _prior_scale(evidence: Evidence, slot: Index) -> float:
    """Return the factor by which a slot's prior precision differs from the usual one."""
    gain = gain_at(evidence.gains, evidence.shared_gain, slot) if evidence.shared_gain else 1.0
    return 1.0 / (gain * gain)


@inlined
def posterior(evidence: Evidence, slot: Index, pack: int) -> Any:
    """Return a feature's gradient s, the precision 1 + h of its weight, and its centre x̄."""
    sums, n_packs = evidence.sums, evidence.n_packs
    gradient, hessian = load(sums, slot, pack), load(sums, slot, HESSIAN * n_packs + pack)
    centre = splat(sums, 0.0)
    if evidence.centred:
        moment = load(sums, slot, MOMENT * n_packs + pack)
        total = load(sums, 0, HESSIAN * n_packs + pack)
        centre = where(total > 0.0, moment / total, 0.0)
        gradient = gradient - centre * load(sums, 0, pack)
        centred, floor = hessian - centre * moment, _RESOLUTION * hessian
        hessian = where(centred > floor, centred, floor)
    prior = load(evidence.prior_precision, 0, pack) * _prior_scale(evidence, slot)
    return gradient, prior + hessian, centre


@inlined
def belief(evidence: Evidence, slot: int, learner: int) -> Any:
    """Return the mean and the variance at which a newcomer's weight starts, and its centre."""
    pack, k = learner // width(evidence.sums), learner % width(evidence.sums)
    gradient, precision, centre = posterior(evidence, slot, pack)
    return lane(gradient, k) / lane(precision, k), 1.0 / lane(precision, k), lane(centre, k)


@inlined
def remember(evidence: Evidence, slot: int, learner: int, weight: float, variance: float) -> None:
    """Set a leaving feature's sums so that it can return with this weight and variance."""
    sums, stride = evidence.sums, evidence.n_packs * width(evidence.sums)
    prior = load_one(evidence.prior_precision, 0, learner) * _prior_scale(evidence, slot)
    gradient, hessian = weight / variance, max(1.0 / variance - prior, 0.0)
    if evidence.centred:
        centre = belief(evidence, slot, learner)[2]
        gradient += centre * load_one(sums, 0, learner)
        hessian += centre * load_one(sums, slot, MOMENT * stride + learner)
    store_one(sums, slot, learner, gradient)
    store_one(sums, slot, HESSIAN * stride + learner, hessian)
