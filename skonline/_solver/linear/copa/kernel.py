"""The kernel of COPA. Each class is a lane, so eight are scored at a time."""

from typing import NamedTuple

import numpy as np

from ...jit import inlined, kernel
from ...jit.heap import Heap, new_heap
from ...jit.simd import any_lane, load, load_one, store, store_one, width
from ...state import aligned
from ..covariance.interface import Covariance, Move, margin_variance, update
from ..data.tiles import Tile, dot
from .steps import absolute_step, relative_step

# One row adds at most this many times the precision that a class already has along it.
_MOST_GAIN = 4.0


class Form(NamedTuple):
    """Whether the margin is the relative one, and whether the weights are averaged.

    The average of the weights over t rows is w − u/t, with u = Σ (t − 1)·Δw. In the mean's lane
    array, the packs of u follow those of w.
    """

    relative: bool
    averaged: bool


class StepScratch(NamedTuple):
    """Space for what `learn_classes` computes for one row.

    Attributes
    ----------
    products, moves : lane array of shape (1, n_packs, 8)
        μᵀx for each pack of the mean, and the step that it takes.
    by_covariance : lane array of shape (2, n_covariance_packs, 8)
        xᵀΣx for each covariance, and the curvature that it takes.
    losses, variances, steps : ndarray of shape (n_classes,)
        The arguments and the result of the step.
    heap : Heap
        For sorting the losses.
    """

    products: np.ndarray
    moves: np.ndarray
    by_covariance: np.ndarray
    losses: np.ndarray
    variances: np.ndarray
    steps: np.ndarray
    heap: Heap


def new_scratch(
    n_classes: int, packs: tuple[int, ...], covariances: tuple[int, ...]
) -> StepScratch:
    losses, variances, steps = np.zeros((3, n_classes))
    products, moves = aligned((1, *packs)), aligned((1, *packs))
    by_covariance = aligned((2, *covariances))
    return StepScratch(
        products, moves, by_covariance, losses, variances, steps, new_heap(n_classes)
    )


@inlined
def _tempered(curvature: float, variance: float) -> float:
    """Bound what one row adds to a class's precision along x, at `_MOST_GAIN` times what is there.

    Else an early, outlying or rare row, whose c·v is huge, fixes that direction for good.
    """
    return 1.0 / (1.0 / curvature + variance / _MOST_GAIN)


@kernel
def learn_classes(
    form: Form,
    covariance: Covariance,
    mean: np.ndarray,
    tile: Tile,
    n_before: int,
    scores: np.ndarray,
    scratch: StepScratch,
) -> None:
    """Learn ``len(scores)`` rows, and give each one's scores from before it was learnt."""
    n_classes, n_packs = len(scratch.losses), mean.shape[1]
    n_covariances = scratch.by_covariance.shape[1]
    shared = width(scratch.by_covariance) == 1
    lag = n_packs * width(mean) // 2
    for row in range(len(scores)):
        label, cost, age = tile.labels[row], tile.costs[row], n_before + row
        for pack in range(n_packs):
            store(scratch.products, 0, pack, dot(mean, pack, tile, row, False))
        margin = 1.0 / (n_classes - 1)
        if form.relative:
            margin = 1.0 - load_one(scratch.products, 0, label)
        worst = 0.0
        for q in range(n_classes):
            scores[row, q] = load_one(scratch.products, 0, q)
            scratch.losses[q] = scores[row, q] + margin
            if q != label:
                worst = max(worst, scratch.losses[q])
            if form.averaged and age > 0:
                scores[row, q] -= load_one(scratch.products, 0, lag + q) / age
        if worst == 0 or cost == 0:
            continue
        if not shared:
            # Huber's weight: a misclassified row, which may be an outlier, pulls no harder for
            # being further off.
            cost /= max(worst, 1.0)

        for pack in range(n_covariances):
            store(scratch.by_covariance, 0, pack, margin_variance(covariance, pack, tile, row))
        for q in range(n_classes):
            scratch.variances[q] = load_one(scratch.by_covariance, 0, 0 if shared else q)
        losses, steps = scratch.losses, scratch.steps
        if form.relative:
            n_active = relative_step(losses, label, scratch.variances, cost, steps, scratch.heap)
        else:
            n_active = absolute_step(losses, label, scratch.variances[0], cost, steps, scratch.heap)

        for q in range(n_classes):
            store_one(scratch.moves, 0, q, steps[q])
            if form.averaged:
                store_one(scratch.moves, 0, lag + q, age * steps[q])
            if not shared:
                n_terms = n_active if q == label else int(steps[q] != 0)
                curvature = _tempered(2.0 * cost * n_terms, scratch.variances[q])
                store_one(scratch.by_covariance, 1, q, curvature)
        if shared:
            store_one(scratch.by_covariance, 1, 0, 2.0 * cost * n_active / n_classes)
        for pack in range(n_covariances):
            curvature = load(scratch.by_covariance, 1, pack)
            if any_lane(curvature > 0.0):
                move = Move(mean, scratch.moves, 0, range(pack, n_packs, n_covariances), 1.0)
                update(covariance, pack, tile, row, curvature, move)
