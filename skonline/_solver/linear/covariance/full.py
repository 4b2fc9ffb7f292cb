"""The full covariance, stored as Σ = U·D·Uᵀ with U unit upper triangular and D diagonal.

Bierman's update of these factors only ever multiplies D by a ratio in (0, 1], so Σ stays positive
on columns of any scale, where subtracting from Σ itself fails near 10⁸.

The factors are indexed by place (see `ActiveSet`), so under a budget the width of X does not
matter. An empty place has D = 0.
"""

from typing import Any, NamedTuple

import numpy as np

from ...jit import inlined, kernel
from ...jit.simd import Lanes, any_lane, load, load_one, splat, store, store_one, where, width
from ..data.tiles import Tile, entries, slot_in
from .interface import (
    ActiveSet,
    Coordinate,
    Move,
    add_whitened,
    admit,
    evict,
    inflate,
    margin_variance,
    move_slot,
    place_of,
    slot_at,
    update,
    variance_at,
    whiten,
)

# Rows of `Full.work`.
_X, _DIRECTION, _CURVATURE = range(3)
# An observation this much surer than the present belief fixes a weight, to rounding.
_CERTAIN = 1e30


class Full(NamedTuple):
    """The factors, and scratch space for updating them.

    Attributes
    ----------
    factor : lane array of shape (n_packs, n_places · (n_places − 1) / 2, 8)
        The part of U above its diagonal, column after column.
    scale : lane array of shape (n_packs, n_places, 8)
        The diagonal of D.
    projected : lane array of shape (n_packs, n_places, 8)
        f = Uᵀx, for the last row seen.
    work : lane array of shape (3, n_places, 8)
        The non-zeros of x, the direction Σx, and a curvature.
    nonzero : ndarray of shape (n_places,)
        The places of the non-zeros of x, in ascending order.
    plane_size : int
        The number of places in a cutting plane, from place 1 on. Two planes are uncorrelated.
    active_set : ActiveSet or None
        Which features have the places, under a feature budget.
    """

    factor: np.ndarray
    scale: np.ndarray
    projected: np.ndarray
    work: np.ndarray
    nonzero: np.ndarray
    plane_size: int
    active_set: ActiveSet | None


@inlined
def _column(j: Any) -> int:
    """Return where column j of U starts in `Full.factor`."""
    return j * (j - 1) >> 1


@inlined
def _gather(active_set: ActiveSet | None, full: Full, pack: int, tile: Tile, row: int) -> int:
    """List the row's non-zeros by place, in `full.nonzero` and `full.work`, and count them."""
    full.nonzero[0], count = 0, 1
    if active_set is None:
        store(full.work, _X, 0, 1.0)
        for k in entries(tile, row):
            full.nonzero[count] = slot_in(tile, k)
            store(full.work, _X, count, tile.values[k])
            count += 1
        return count
    n_places, n_lanes = full.scale.shape[1], width(full.scale)
    first_member = pack * n_lanes % len(active_set.slot_at)
    for place in range(n_places):
        store(full.work, _X, place, 0.0)
    for k in entries(tile, row):
        for lane in range(n_lanes):
            place = active_set.place_of[slot_in(tile, k), first_member + lane]
            store_one(full.work, _X, place * n_lanes + lane, tile.values[k])
    store(full.work, _X, 0, 1.0)  # This overwrites the features that have no place.
    for place in range(1, n_places):
        x = load(full.work, _X, place)
        if any_lane(x != 0.0):
            full.nonzero[count] = place
            store(full.work, _X, count, x)
            count += 1
    return count


@inlined
def _project(full: Full, pack: int, count: int) -> Lanes:
    """Set f = Uᵀx from the listed non-zeros, and return xᵀΣx = fᵀDf."""
    n_places = full.scale.shape[1]
    for j in range(n_places):
        store(full.projected, pack, j, 0.0)
    for k in range(count):
        i, x = np.int64(full.nonzero[k]), load(full.work, _X, k)
        store(full.projected, pack, i, load(full.projected, pack, i) + x)
        entry = _column(i + 1) + i
        for j in range(i + 1, n_places):
            f = load(full.projected, pack, j) + load(full.factor, pack, entry) * x
            store(full.projected, pack, j, f)
            entry += j
    total = splat(full.scale, 0.0)
    for j in range(n_places):
        f = load(full.projected, pack, j)
        total += load(full.scale, pack, j) * f * f
    return total


@inlined
def _project_unit(full: Full, pack: int, place: int) -> None:
    """Do `_project` for the x that is 1 in this place, and 0 in all others."""
    full.nonzero[0] = place
    store(full.work, _X, 0, 1.0)
    _project(full, pack, 1)


@inlined
def _shrink(full: Full, pack: int, curvature: Lanes, first: int, stop: int) -> None:
    """Update D. Put each old Dⱼfⱼ in `full.work`, and overwrite fⱼ with its factor for `_tilt`."""
    total = inverse = splat(full.scale, 1.0)
    for j in range(first, stop):
        f, scale = load(full.projected, pack, j), load(full.scale, pack, j)
        g, before = scale * f, total
        store(full.work, _DIRECTION, j, g)
        store(full.projected, pack, j, curvature * inverse * f)
        total += curvature * (g * f)
        inverse = 1.0 / total
        store(full.scale, pack, j, scale * (before * inverse))


@inlined
def _tilt(full: Full, pack: int, entry: int, g: Lanes, tilt: Lanes, direction: Lanes) -> Lanes:
    """Update one entry of U, and return its row's running Σx."""
    u = load(full.factor, pack, entry)
    store(full.factor, pack, entry, u - tilt * direction)
    return direction + u * g


@inlined
def _absorb(full: Full, pack: int, curvature: Lanes, first: int, stop: int) -> None:
    """Σ⁻¹ += curvature · xxᵀ within a plane of places, leaving the old Σx in `full.work`."""
    while first < stop and not any_lane(load(full.projected, pack, first) != 0.0):
        first += 1
    for i in range(first):
        store(full.work, _DIRECTION, i, 0.0)
    _shrink(full, pack, curvature, first, stop)
    # Two rows of U at a time keep their parts of Σx in registers.
    for i in range(0, stop - 1, 2):
        upper, lower = load(full.work, _DIRECTION, i), load(full.work, _DIRECTION, i + 1)
        if i + 1 >= first:
            tilt = load(full.projected, pack, i + 1)
            upper = _tilt(full, pack, _column(i + 1) + i, lower, tilt, upper)
        entry = _column(max(i + 2, first)) + i
        for j in range(max(i + 2, first), stop):
            g, tilt = load(full.work, _DIRECTION, j), load(full.projected, pack, j)
            upper = _tilt(full, pack, entry, g, tilt, upper)
            lower = _tilt(full, pack, entry + 1, g, tilt, lower)
            entry += j
        store(full.work, _DIRECTION, i, upper)
        store(full.work, _DIRECTION, i + 1, lower)


@inlined
def _absorb_by_plane(full: Full, pack: int, curvature: Lanes) -> None:
    n_places, first, stop = full.scale.shape[1], 0, 1
    while first < n_places:
        stop = min(stop + full.plane_size, n_places)
        _absorb(full, pack, curvature, first, stop)
        first = stop


@inlined
def _scatter(active_set: ActiveSet | None, full: Full, move: Move) -> None:
    """Make the move along the Σx that `_absorb` has left in `full.work`."""
    n_places, n_lanes = full.scale.shape[1], width(full.scale)
    if active_set is None:
        for place in range(n_places):
            move_slot(move, place, load(full.work, _DIRECTION, place))
        return
    for pack in move.packs:
        for lane in range(n_lanes):
            learner = pack * n_lanes + lane
            step, member = (
                load_one(move.steps, move.row, learner),
                learner % len(active_set.slot_at),
            )
            for place in range(n_places if step != 0 else 0):
                slot = active_set.slot_at[member, place]
                change = step * load_one(full.work, _DIRECTION, place * n_lanes + lane)
                store_one(move.mean, slot, learner, load_one(move.mean, slot, learner) + change)


@margin_variance.register(Full)
def _margin_variance(full: Full, pack: int, tile: Tile, row: int) -> Lanes:
    return _project(full, pack, _gather(full.active_set, full, pack, tile, row))


@update.register(Full)
def _update(full: Full, pack: int, tile: Tile, row: int, curvature: Lanes, move: Move) -> None:
    # Only the batch solver has several planes, and it moves the mean by itself.
    _absorb_by_plane(full, pack, curvature)
    _scatter(full.active_set, full, move)


@inflate.register(Full)
def _inflate(full: Full, pack: int, variance: Lanes) -> None:
    """Add to D: to each weight's variance, given those of the later places."""
    for place in range(full.scale.shape[1]):
        scale = load(full.scale, pack, place)
        store(full.scale, pack, place, where(scale > 0.0, scale + variance, 0.0))


@kernel
def forget(full: Full, decay: float, intercept_precision: float) -> None:
    """Σ⁻¹ ← decay · Σ⁻¹ + (1 − decay) · Σ₀⁻¹, with the prior added one axis at a time."""
    for pack in range(len(full.scale)):
        for place in range(full.scale.shape[1]):
            store(full.scale, pack, place, load(full.scale, pack, place) / decay)
        for place in range(full.scale.shape[1]):
            _project_unit(full, pack, place)
            precision = splat(full.scale, 1.0 if place else intercept_precision)
            _absorb_by_plane(full, pack, (1.0 - decay) * precision)


@variance_at.register(Full)
def _variance_at(full: Full, at: Coordinate) -> float:
    n_lanes = width(full.scale)
    pack, lane = at.learner // n_lanes, at.learner % n_lanes
    total = load_one(full.scale, pack, at.place * n_lanes + lane)
    for j in range(at.place + 1, full.scale.shape[1]):
        u = load_one(full.factor, pack, (_column(j) + at.place) * n_lanes + lane)
        total += load_one(full.scale, pack, j * n_lanes + lane) * u * u
    return total


@admit.register(Full)
def _admit(full: Full, mean: np.ndarray, at: Coordinate, variance: float, centre: float) -> None:
    n_lanes = width(full.scale)
    pack, lane = at.learner // n_lanes, at.learner % n_lanes
    store_one(full.scale, pack, at.place * n_lanes + lane, variance)
    store_one(full.factor, pack, _column(at.place) * n_lanes + lane, -centre)


@evict.register(Full)
def _evict(full: Full, mean: np.ndarray, at: Coordinate) -> None:
    n_places, n_lanes = full.scale.shape[1], width(full.scale)
    pack, lane = at.learner // n_lanes, at.learner % n_lanes
    variance, weight = variance_at(full, at), load_one(mean, at.slot, at.learner)
    store(full.work, _CURVATURE, 0, 0.0)
    store_one(full.work, _CURVATURE, lane, min(_CERTAIN / variance, 1e300))
    _project_unit(full, pack, at.place)
    _absorb(full, pack, load(full.work, _CURVATURE, 0), 0, n_places)
    for place in range(n_places):
        slot = slot_at(full.active_set, at.learner, place)
        change = load_one(full.work, _DIRECTION, place * n_lanes + lane) / variance * weight
        store_one(mean, slot, at.learner, load_one(mean, slot, at.learner) - change)
        if place != at.place:
            crossing = _column(max(place, at.place)) + min(place, at.place)
            store_one(full.factor, pack, crossing * n_lanes + lane, 0.0)
    store_one(full.scale, pack, at.place * n_lanes + lane, 0.0)
    store_one(mean, at.slot, at.learner, 0.0)


@whiten.register(Full)
def _whiten(full: Full, learner: int, tile: Tile, row: int, batch: Any, entry: int) -> int:
    n_lanes = width(full.scale)
    pack, lane = learner // n_lanes, learner % n_lanes
    margin_variance(full, pack, tile, row)
    for place in range(full.scale.shape[1]):
        scale = load_one(full.scale, pack, place * n_lanes + lane)
        value = np.sqrt(scale) * load_one(full.projected, pack, place * n_lanes + lane)
        if value != 0:
            batch.coordinates[entry] = slot_at(full.active_set, learner, place)
            batch.values[entry] = value
            entry += 1
    return entry


@add_whitened.register(Full)
def _add_whitened(full: Full, learner: int, mean: np.ndarray, j: int, v: float) -> None:
    n_lanes, place = width(full.scale), place_of(full.active_set, learner, j)
    pack, lane = learner // n_lanes, learner % n_lanes
    change = v * np.sqrt(load_one(full.scale, pack, place * n_lanes + lane))
    store_one(mean, j, learner, load_one(mean, j, learner) + change)
    for i in range(place):
        slot = slot_at(full.active_set, learner, i)
        u = load_one(full.factor, pack, (_column(place) + i) * n_lanes + lane)
        store_one(mean, slot, learner, load_one(mean, slot, learner) + u * change)


@kernel
def marginals(full: Full, learner: int, variances: np.ndarray) -> None:
    """Fill in one learner's Σⱼⱼ for every place."""
    for place in range(len(variances)):
        variances[place] = variance_at(full, Coordinate(0, place, learner))
