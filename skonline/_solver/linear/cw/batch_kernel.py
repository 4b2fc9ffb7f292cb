"""The batch solver of the confidence-weighted learners: `batch_problem` applied to a tile."""

from typing import NamedTuple

import numpy as np

from ...jit import kernel
from ...jit.simd import any_lane, load, load_one, store, store_one, width
from ..active_set import ActiveSet, place_of
from ..covariance.interface import Covariance, Move, add_whitened, margin_variance, update, whiten
from ..data.tiles import Tile
from ..dot import dot
from ..losses import Hinge
from ..trace import Trace
from .batch_problem import N_SWEEPS, SIGMA, Batch, Dual, ascend
from .row_kernel import Members


class Workspace(NamedTuple):
    batch: Batch
    dual: Dual
    active_set: ActiveSet | None
    plane_size: int  # in places; the intercept goes with the first plane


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
            store(trace.scores, row, pack, dot(mean, pack, tile, row))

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
                update(
                    covariance,
                    pack,
                    tile,
                    row,
                    curvature,
                    Move(mean, trace.steps, row, range(0), 1.0),
                )
