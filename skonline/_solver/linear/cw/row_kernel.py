"""The row-by-row solver of the confidence-weighted learners."""

from typing import NamedTuple

import numpy as np

from ...jit import kernel
from ...jit.simd import any_lane, load, store
from ...state import aligned
from ..covariance.interface import Covariance, Move, margin_variance, update
from ..data.tiles import Tile, dot
from ..losses import Loss, begin_row, class_share, gate, step


class Members(NamedTuple):
    """Which learner has which task and costs. Packs run over the members, then over the tasks.

    Attributes
    ----------
    positive : ndarray of shape (n_packs,)
        The class that each pack takes as positive, against all others.
    costs : lane array of shape (2, n_packs, 8)
        The factor on a negative row's cost, and on a positive one's. It is 0 in spare lanes.
    """

    positive: np.ndarray
    costs: np.ndarray


class Trace(NamedTuple):
    """What a solver did with each row of a tile, for the tuner and the feature budget.

    Attributes
    ----------
    scores : lane array of shape (max_rows, n_packs, 8)
        The scores from before the row was learnt.
    steps : lane array of shape (max_rows, n_packs, 8)
        The step α·y. It is undefined where all curvatures of a pack are 0.
    curvatures : lane array of shape (max_rows, n_packs, 8)
        The curvature h, or 0 if the row changed nothing.
    """

    scores: np.ndarray
    steps: np.ndarray
    curvatures: np.ndarray


def new_trace(n_rows: int, packs: tuple[int, ...], dtype: str = "float64") -> Trace:
    """`dtype` is that of the weights, which the steps share."""
    scores, curvatures = aligned((2, n_rows, *packs))
    return Trace(scores, aligned((n_rows, *packs), dtype=dtype), curvatures)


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
            score = dot(mean, pack, tile, row, False)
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
