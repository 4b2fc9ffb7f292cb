"""The row-by-row solver of the confidence-weighted learners."""

from typing import NamedTuple

import numpy as np

from ...jit import kernel
from ...jit.simd import any_lane, load, store
from ..covariance.interface import Covariance, Move, margin_variance, update
from ..data.tiles import Tile
from ..dot import dot
from ..losses import Loss, begin_row, class_share, gate, step
from ..trace import Trace


class Members(NamedTuple):
    """Who learns what. Packs run over the members, then over the one-against-rest tasks."""

    positive: np.ndarray  # by pack: the class that it takes as positive
    costs: np.ndarray  # lane array by (negative, positive) and pack; 0 in spare lanes


@kernel
def learn_rows(
    members: Members,
    loss: Loss,
    covariance: Covariance,
    mean: np.ndarray,
    tile: Tile,
    n_rows: int,
    trace: Trace,
) -> None:
    """For each row, μ ← μ + α·y·Σx and Σ⁻¹ ← Σ⁻¹ + h·xxᵀ, with the loss's α and h."""
    for row in range(n_rows):
        begin_row(loss, covariance, mean.shape[1], tile, row)
        for pack in range(mean.shape[1]):
            positive = tile.labels[row] == members.positive[pack]
            sign = 1.0 if positive else -1.0
            score = dot(mean, pack, tile, row)
            share = class_share(loss, members.positive[pack], positive)
            cost = tile.costs[row] * load(members.costs, positive, pack)
            cost = gate(loss, sign * score, cost, share)
            store(trace.scores, row, pack, score)
            store(trace.curvatures, row, pack, 0.0)
            if any_lane(cost > 0.0):
                variance = margin_variance(covariance, pack, tile, row)
                alpha, curvature = step(loss, sign * score, variance, cost, share)
                store(trace.steps, row, pack, sign * alpha)
                store(trace.curvatures, row, pack, curvature)
                move = Move(mean, trace.steps, row, range(pack, pack + 1), share)
                update(covariance, pack, tile, row, curvature, move)
