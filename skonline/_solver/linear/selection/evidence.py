"""How much each feature outside a member's set would help it.

Over the rows that a learner learnt from, with their curvatures c, the gradient is sⱼ = Σ α·y·xⱼ and
the hessian hⱼ = Σ c·xⱼ². Under a prior variance of 1, a weight of sⱼ/(1 + hⱼ) would have lowered
their loss by about the *gain* sⱼ²/(1 + hⱼ). With the full covariance, xⱼ is first centred on
x̄ⱼ = Σ c·xⱼ / Σ c, so that a raw column is judged by how it varies and not by its mean.
"""

from typing import Any, NamedTuple

import numpy as np

from ...jit import inlined, kernel
from ...jit.simd import Lanes, any_lane, lane, load, load_one, splat, store, store_one, where, width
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
def _add(
    evidence: Evidence, slot: Index, pack: int, x: float, step: Lanes, curvature: Lanes
) -> Any:
    """Add one value to a feature's sums, and return the new s and h."""
    sums, n_packs = evidence.sums, evidence.n_packs
    gradient = load(sums, slot, pack) + step * x
    hessian = load(sums, slot, HESSIAN * n_packs + pack) + curvature * (x * x)
    store(sums, slot, pack, gradient)
    store(sums, slot, HESSIAN * n_packs + pack, hessian)
    if evidence.centred:
        moment = MOMENT * n_packs + pack
        store(sums, slot, moment, load(sums, slot, moment) + curvature * x)
    return gradient, hessian


@kernel
def gather_evidence(evidence: Evidence, tile: Tile, n_rows: int, trace: Trace) -> None:
    """Add the rows that were learnt from to the sums, and list the features worth ranking."""
    n_touched, grouped = np.uint64(evidence.n_touched[0]), evidence.grouped
    sieve = load(evidence.sieve, 0, 0)
    for row in range(n_rows):
        lead = lead_in(tile, row)
        for pack in range(evidence.n_packs):
            curvature, step = load(trace.curvatures, row, pack), load(trace.steps, row, pack)
            if not any_lane(curvature > 0.0):
                continue
            if evidence.sums.itemsize < 8:
                curvature = where(curvature < _LARGEST_CURVATURE, curvature, _LARGEST_CURVATURE)
            _add(evidence, np.uint64(0), pack, 1.0, step, curvature)
            for k in entries(tile, row):
                look_ahead(evidence.sums, pack, tile, k + lead)
                if evidence.sums.itemsize == 8:  # Else one line of the cache has both sums.
                    look_ahead(evidence.sums, HESSIAN * evidence.n_packs + pack, tile, k + lead)
                slot = slot_in(tile, k)
                gradient, hessian = _add(evidence, slot, pack, tile.values[k], step, curvature)
                # The slot is written in any case: a branch would be unpredictable.
                first = slot - evidence.group_offset[slot] if grouped else slot
                passes = any_lane(gradient * gradient > sieve * hessian)
                was_listed = evidence.is_touched[first]
                evidence.touched[n_touched], evidence.is_touched[first] = first, passes | was_listed
                n_touched += np.uint64(passes & (not was_listed))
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
