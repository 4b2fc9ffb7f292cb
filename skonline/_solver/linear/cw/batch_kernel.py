"""The batch solver, for the problem of ASCW (Liu et al., AAAI 2019, supplement A.3 and A.4).

In whitened coordinates, for rows x̂ᵢ that already carry their label's sign and losses ℓᵢ:

    min over v of  σ/2·‖v‖² + ½(Σₖ‖vₖ‖)² + (1/q)·Σᵢ cᵢ·max(0, ℓᵢ − vᵀx̂ᵢ)^q

where vₖ is the part of v in cutting plane k (the paper's block, of which there are `n_blocks`).
Coordinate ascent on the dual variables α keeps z = Σᵢ αᵢx̂ᵢ, from which v is z with each plane
shrunk by a factor.
"""

from typing import NamedTuple

import numpy as np

from ...jit import inlined, kernel
from ...jit.heap import Heap, new_heap, pop, push
from ...jit.simd import any_lane, load, load_one, store, store_one, width
from ..covariance.interface import (
    ActiveSet,
    Covariance,
    Move,
    add_whitened,
    margin_variance,
    place_of,
    update,
    whiten,
)
from ..data.tiles import Tile, dot
from ..losses import Hinge
from .row_kernel import Members, Trace

SIGMA = 0.3
N_SWEEPS = 3


class Batch(NamedTuple):
    """One learner's whitened rows x̂ᵢ, in a form like CSR.

    Attributes
    ----------
    starts : ndarray of shape (max_rows + 1,)
        Row i consists of the entries from ``starts[i]`` up to ``starts[i + 1]``.
    coordinates, planes, values : ndarray of shape (max_entries,)
        Each entry's coordinate, the cutting plane of that, and its value.
    losses, costs : ndarray of shape (max_rows,)
        ℓᵢ and cᵢ.
    """

    starts: np.ndarray
    coordinates: np.ndarray
    planes: np.ndarray
    values: np.ndarray
    losses: np.ndarray
    costs: np.ndarray


class Dual(NamedTuple):
    """The state of the dual ascent.

    Attributes
    ----------
    alphas : ndarray of shape (max_rows,)
        The dual variables.
    z : ndarray of shape (n_coordinates,)
        Σᵢ αᵢx̂ᵢ. It must be all 0 when an ascent starts.
    squared_norms, shrinkage : ndarray of shape (n_planes,)
        ‖zₖ‖² for each plane, and the factor that makes vₖ from zₖ.
    heap : Heap
        Scratch space for sorting the planes.
    """

    alphas: np.ndarray
    z: np.ndarray
    squared_norms: np.ndarray
    shrinkage: np.ndarray
    heap: Heap


def new_batch(n_rows: int, n_entries: int) -> Batch:
    starts, coordinates, planes = (np.zeros(n, np.int64) for n in (n_rows + 1, *[n_entries] * 2))
    return Batch(starts, coordinates, planes, np.empty(n_entries), *np.empty((2, n_rows)))


def new_dual(n_rows: int, n_coordinates: int, n_planes: int) -> Dual:
    squared_norms, shrinkage = np.zeros((2, n_planes))
    z = np.zeros(n_coordinates)
    return Dual(np.zeros(n_rows), z, squared_norms, shrinkage, new_heap(n_planes))


@inlined
def shrink_planes(dual: Dual, sigma: float) -> None:
    """Algorithm 3: set the factors for which v maximises vᵀz − σ/2·‖v‖² − ½(Σₖ‖vₖ‖)²."""
    size = 0
    for plane in range(len(dual.shrinkage)):
        dual.shrinkage[plane] = 0.0
        if dual.squared_norms[plane] > 0:
            size = push(dual.heap, size, np.sqrt(dual.squared_norms[plane]), plane)
    n_nonzero, total, threshold = size, 0.0, 0.0
    while size > 0:
        trial = (total + dual.heap.keys[0]) / (sigma + n_nonzero - size + 1)
        if not dual.heap.keys[0] > trial:
            break
        total, threshold = total + dual.heap.keys[0], trial
        size = pop(dual.heap, size)
    for k in range(size, n_nonzero):
        dual.shrinkage[dual.heap.items[k]] = (1.0 - threshold / dual.heap.keys[k]) / sigma


@inlined
def ascend(batch: Batch, n_rows: int, dual: Dual, power: int, sigma: float, n_sweeps: int) -> None:
    """Run dual coordinate ascent from α = 0."""
    for row in range(n_rows):
        dual.alphas[row] = 0.0
    for plane in range(len(dual.shrinkage)):
        dual.squared_norms[plane] = dual.shrinkage[plane] = 0.0
    # The penalty's modulus of convexity: a lone plane's own norm adds 1 to it.
    convexity = sigma + 1.0 if len(dual.shrinkage) == 1 else sigma
    for _ in range(n_sweeps):
        for row in range(n_rows):
            alpha, cost = dual.alphas[row], batch.costs[row]
            gradient, curvature = batch.losses[row], 0.0
            for k in range(batch.starts[row], batch.starts[row + 1]):
                x = batch.values[k]
                gradient -= dual.shrinkage[batch.planes[k]] * dual.z[batch.coordinates[k]] * x
                curvature += x * x
            curvature /= convexity
            if cost == 0 or gradient == 0 == curvature:
                continue
            if power == 1:
                new_alpha = min(max(alpha + gradient / curvature, 0.0), cost)
            else:
                new_alpha = max(alpha + (gradient - alpha / cost) / (curvature + 1.0 / cost), 0.0)
            if new_alpha == alpha:
                continue
            dual.alphas[row] = new_alpha
            for k in range(batch.starts[row], batch.starts[row + 1]):
                old = dual.z[batch.coordinates[k]]
                new = old + (new_alpha - alpha) * batch.values[k]
                dual.z[batch.coordinates[k]] = new
                dual.squared_norms[batch.planes[k]] += (new - old) * (new + old)
            shrink_planes(dual, sigma)


class Workspace(NamedTuple):
    """What `learn_batch` works in. The intercept joins the first plane of `plane_size` places."""

    batch: Batch
    dual: Dual
    active_set: ActiveSet | None
    plane_size: int


@kernel
def learn_batch(
    members: Members,
    loss: Hinge,
    covariance: Covariance,
    mean: np.ndarray,
    tile: Tile,
    n_rows: int,
    trace: Trace,
    workspace: Workspace,
) -> None:
    """Move each learner's mean by one batch step, then add the rows with α > 0 to its Σ⁻¹."""
    batch, dual, n_lanes = workspace.batch, workspace.dual, width(mean)
    for pack in range(mean.shape[1]):
        for row in range(n_rows):
            store(trace.scores, row, pack, dot(mean, pack, tile, row, False))

        for learner in range(pack * n_lanes, (pack + 1) * n_lanes):
            for row in range(n_rows):
                positive = tile.labels[row] == members.positive[pack]
                sign = 1.0 if positive else -1.0
                batch.losses[row] = 1.0 - sign * load_one(trace.scores, row, learner)
                batch.costs[row] = tile.costs[row] * load_one(members.costs, positive, learner)
                end = whiten(covariance, learner, tile, row, batch, batch.starts[row])
                batch.starts[row + 1] = end
                for k in range(batch.starts[row], batch.starts[row + 1]):
                    place = place_of(workspace.active_set, learner, batch.coordinates[k])
                    batch.planes[k] = max(place - 1, 0) // workspace.plane_size
                    batch.values[k] *= sign

            ascend(batch, n_rows, dual, loss.power, SIGMA, N_SWEEPS)

            for k in range(batch.starts[n_rows]):
                j = batch.coordinates[k]
                if dual.z[j] != 0:
                    v = dual.shrinkage[batch.planes[k]] * dual.z[j]
                    add_whitened(covariance, learner, mean, j, v)
                    dual.z[j] = 0.0
            for row in range(n_rows):
                alpha, positive = dual.alphas[row], tile.labels[row] == members.positive[pack]
                store_one(trace.steps, row, learner, alpha if positive else -alpha)
                store_one(trace.curvatures, row, learner, batch.costs[row] if alpha > 0 else 0.0)

        for row in range(n_rows):
            curvature = load(trace.curvatures, row, pack)
            if any_lane(curvature > 0.0):
                margin_variance(covariance, pack, tile, row)
                no_move = Move(mean, trace.steps, row, range(0), 1.0)
                update(covariance, pack, tile, row, curvature, no_move)
