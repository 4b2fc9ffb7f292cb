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

GRADIENT, HESSIAN, MOMENT = range(3)
# Below this share of hⱼ, what centring leaves of it is rounding error.
_RESOLUTION = 1e-13


class Evidence(NamedTuple):
    """The sums over the rows, and the list of the features whose sums have changed.

    Attributes
    ----------
    sums : lane array of shape (max_slots, n_sums · n_packs, 8)
        The packs of s, then those of h and, if `centred`, those of Σ c·x. The intercept's x is 1,
        so slot 0 holds the totals Σ α·y and Σ c.
    prior_variance : lane array of shape (1, n_packs, 8)
        The prior variance of a weight on standardised values.
    folded_gains : ndarray of shape (max_slots,) or (0,)
        The columns' gains, if those are folded into the prior.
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
    prior_variance: np.ndarray
    folded_gains: np.ndarray
    n_packs: int
    centred: bool
    touched: np.ndarray
    n_touched: np.ndarray
    is_touched: np.ndarray
    grouped: bool
    group_offset: np.ndarray


@inlined
def _add(
    evidence: Evidence, slot: Index, pack: int, x: float, step: Lanes, curvature: Lanes
) -> None:
    sums, n_packs = evidence.sums, evidence.n_packs
    hessian, moment = HESSIAN * n_packs + pack, MOMENT * n_packs + pack
    store(sums, slot, pack, load(sums, slot, pack) + step * x)
    store(sums, slot, hessian, load(sums, slot, hessian) + curvature * (x * x))
    if evidence.centred:
        store(sums, slot, moment, load(sums, slot, moment) + curvature * x)


@kernel
def gather_evidence(evidence: Evidence, tile: Tile, n_rows: int, trace: Trace) -> None:
    """Add the rows that were learnt from to the sums, and list the features that they have."""
    n_touched, grouped = np.uint64(evidence.n_touched[0]), evidence.grouped
    for row in range(n_rows):
        learnt, lead = False, lead_in(tile, row)
        for pack in range(evidence.n_packs):
            curvature, step = load(trace.curvatures, row, pack), load(trace.steps, row, pack)
            if not any_lane(curvature > 0.0):
                continue
            learnt = True
            _add(evidence, np.uint64(0), pack, 1.0, step, curvature)
            for k in entries(tile, row):
                look_ahead(evidence.sums, pack, tile, k + lead)
                look_ahead(evidence.sums, HESSIAN * evidence.n_packs + pack, tile, k + lead)
                _add(evidence, slot_in(tile, k), pack, tile.values[k], step, curvature)
        if learnt:
            for k in entries(tile, row):
                slot = slot_in(tile, k)
                first = slot - evidence.group_offset[slot] if grouped else slot
                evidence.touched[n_touched] = first
                n_touched += np.uint64(not evidence.is_touched[first])
                evidence.is_touched[first] = True
    evidence.n_touched[0] = n_touched


@inlined
def _prior_scale(evidence: Evidence, slot: Index) -> float:
    """Return the factor by which a slot's prior variance differs from the usual one."""
    if len(evidence.folded_gains):
        return evidence.folded_gains[slot] * evidence.folded_gains[slot]
    return 1.0


@inlined
def posterior(evidence: Evidence, slot: Index, pack: int) -> Any:
    """Return a feature's gradient s, the variance 1/(1 + h) of its weight, and its centre x̄."""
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
    prior = load(evidence.prior_variance, 0, pack) * _prior_scale(evidence, slot)
    return gradient, prior / (1.0 + prior * hessian), centre


@inlined
def gain(evidence: Evidence, slot: Index, pack: int) -> Lanes:
    gradient, variance, _ = posterior(evidence, slot, pack)
    return gradient * variance * gradient


@inlined
def belief(evidence: Evidence, slot: int, learner: int) -> Any:
    """Return the mean and the variance at which a newcomer's weight starts, and its centre."""
    pack, k = divmod(learner, width(evidence.sums))
    gradient, variance, centre = posterior(evidence, slot, pack)
    return lane(gradient * variance, k), lane(variance, k), lane(centre, k)


@inlined
def remember(evidence: Evidence, slot: int, learner: int, weight: float, variance: float) -> None:
    """Set a leaving feature's sums so that it can return with this weight and variance."""
    sums, stride = evidence.sums, evidence.n_packs * width(evidence.sums)
    prior = load_one(evidence.prior_variance, 0, learner) * _prior_scale(evidence, slot)
    gradient, hessian = weight / variance, max(1.0 / variance - 1.0 / prior, 0.0)
    if evidence.centred:
        centre = belief(evidence, slot, learner)[2]
        gradient += centre * load_one(sums, 0, learner)
        hessian += centre * load_one(sums, slot, MOMENT * stride + learner)
    store_one(sums, slot, learner, gradient)
    store_one(sums, slot, HESSIAN * stride + learner, hessian)
