"""How much each feature outside a member's set would help it.

Over the rows that a learner learnt from, with their curvatures c, the gradient is sⱼ = Σ α·y·xⱼ and
the hessian hⱼ = Σ c·xⱼ². Under a prior variance of 1, a weight of sⱼ/(1 + hⱼ) would have lowered
their loss by about the *gain* sⱼ²/(1 + hⱼ). With the full covariance, xⱼ is first centred on
x̄ⱼ = Σ c·xⱼ / Σ c, so that a raw column is judged by how it varies and not by its mean.
"""

from typing import Any, NamedTuple

import numpy as np

from ...jit import inlined, kernel
from ...jit.simd import Lanes, any_lane, load, load_one, store, store_one, where, width
from ..data.tiles import Index, Tile, entries, slot_in
from ..dot import lead_in, look_ahead
from ..prior import posterior_precision
from ..trace import Trace

GRADIENT, HESSIAN, MOMENT = range(3)
# Below this share of hⱼ, what centring leaves of it is rounding error.
_RESOLUTION = 1e-13


class Evidence(NamedTuple):
    # Lane array by slot and (sum, pack): s, h and, if centred, Σ c·x. The intercept's x is 1, so
    # slot 0 holds the totals Σ α·y and Σ c.
    sums: np.ndarray
    prior_variance: np.ndarray  # lane array of one row, by pack
    n_packs: int
    centred: bool
    touched: np.ndarray  # the slots, or groups' first slots, with new evidence in this round
    n_touched: np.ndarray  # one element
    is_touched: np.ndarray  # by slot
    grouped: bool
    group_offset: np.ndarray  # by slot: how far back its group starts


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
def _centre(
    gradient: Any, hessian: Any, moment: Any, total_gradient: Any, total_hessian: Any
) -> Any:
    centre = where(total_hessian > 0.0, moment / total_hessian, 0.0)
    centred_hessian, floor = hessian - centre * moment, _RESOLUTION * hessian
    return (
        gradient - centre * total_gradient,
        where(centred_hessian > floor, centred_hessian, floor),
        centre,
    )


@inlined
def gain(evidence: Evidence, slot: Index, pack: int) -> Any:
    sums, n_packs = evidence.sums, evidence.n_packs
    gradient, hessian = load(sums, slot, pack), load(sums, slot, HESSIAN * n_packs + pack)
    if evidence.centred:
        moment = load(sums, slot, MOMENT * n_packs + pack)
        total_hessian = load(sums, 0, HESSIAN * n_packs + pack)
        gradient, hessian, _ = _centre(
            gradient, hessian, moment, load(sums, 0, pack), total_hessian
        )
    return (
        gradient / posterior_precision(load(evidence.prior_variance, 0, pack), hessian) * gradient
    )


@inlined
def belief(evidence: Evidence, slot: int, learner: int) -> Any:
    """Return the mean and variance at which a newcomer's weight starts, and its centre."""
    sums, stride = evidence.sums, evidence.n_packs * width(evidence.sums)
    gradient, hessian = (
        load_one(sums, slot, learner),
        load_one(sums, slot, HESSIAN * stride + learner),
    )
    centre = 0.0
    if evidence.centred:
        moment = load_one(sums, slot, MOMENT * stride + learner)
        total_hessian = load_one(sums, 0, HESSIAN * stride + learner)
        gradient, hessian, centre = _centre(
            gradient, hessian, moment, load_one(sums, 0, learner), total_hessian
        )
    precision = posterior_precision(load_one(evidence.prior_variance, 0, learner), hessian)
    return gradient / precision, 1.0 / precision, centre


@inlined
def remember(evidence: Evidence, slot: int, learner: int, weight: float, variance: float) -> None:
    """Make `belief` give what was known of a feature as it left the set, so that it can return."""
    sums, stride = evidence.sums, evidence.n_packs * width(evidence.sums)
    prior_variance = load_one(evidence.prior_variance, 0, learner)
    gradient, hessian = weight / variance, max(1.0 / variance - 1.0 / prior_variance, 0.0)
    if evidence.centred:
        centre = belief(evidence, slot, learner)[2]
        gradient += centre * load_one(sums, 0, learner)
        hessian += centre * load_one(sums, slot, MOMENT * stride + learner)
    store_one(sums, slot, learner, gradient)
    store_one(sums, slot, HESSIAN * stride + learner, hessian)
