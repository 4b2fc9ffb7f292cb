"""The loss of the mixed ensemble: logistic and hinge members, side by side in one pack."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...jit.simd import Lanes, any_lane, load, where
from ...state import aligned
from ..covariance.interface import Covariance, inflate
from ..data.tiles import Tile
from ..losses import Hinge, begin_row, class_share, gate, logistic_step, step

# By member. Logistic ones suit tables and hinge ones text; the last one follows drift.
_MEMBERS = np.array(
    [
        # Whether it is logistic; its prior variance outside the block; its allowance for wrong
        # labels; and the variance that its weights in the block gain with each row.
        [1, 1 / 128, 0.1, 0],
        [1, 1 / 16, 0.1, 0],
        [1, 1 / 2, 0.1, 0],
        [1, 4, 0.1, 0],
        [0, 1 / 4, 0, 0],
        [0, 1, 0, 0],
        [0, 4, 0, 0],
        [1, 1 / 16, 0, 4e-6],
    ]
)
_IS_LOGISTIC, _PRIOR, _NOISE, DRIFT = range(4)
N_MEMBERS = len(_MEMBERS)
PRIOR_VARIANCES = _MEMBERS[:, _PRIOR]

# Puts the logistic members' scores on the scale of the hinge's margin.
_SLOPE = 4.0
# The cost of a row of weight 1, at the default C and costs of a half, counts as one observation.
_UNIT_COST = 4.0
_DRIFT_ROWS = 64
# A hinge member takes a row that is this far on the wrong side for wild, and ignores it.
_WILD_MARGIN = -16.0
# One row shrinks a hinge member's variance at most this many times.
_MOST_SHRINKAGE = 1024.0


class Mixed(NamedTuple):
    members: np.ndarray  # lane array: a row for each column of the table above
    hinge: Hinge
    like_text: bool
    counts: np.ndarray  # each class's weight so far, then their sum; the kernel adds to them
    n_before: int


def new_members_array() -> np.ndarray:
    return aligned((_MEMBERS.shape[1], 1, N_MEMBERS), _MEMBERS.T[:, None])


@begin_row.register(Mixed)
def _begin_row(loss: Mixed, covariance: Covariance, n_packs: int, tile: Tile, row: int) -> None:
    loss.counts[tile.labels[row]] += tile.new_weights[row]
    loss.counts[len(loss.counts) - 1] += tile.new_weights[row]
    if (loss.n_before + row + 1) % _DRIFT_ROWS == 0:
        for pack in range(n_packs):
            inflate(covariance, pack, _DRIFT_ROWS * load(loss.members, DRIFT, 0))


@class_share.register(Mixed)
def _class_share(loss: Mixed, positive_class: int, positive: bool) -> float:
    count, total = loss.counts[positive_class], loss.counts[len(loss.counts) - 1]
    return ((count if positive else max(total - count, 0.0)) + 1.0) / (total + 2.0)


@gate.register(Mixed)
def _gate(loss: Mixed, margin: Lanes, cost: Lanes, share: float) -> Lanes:
    # A logistic step is never 0, so a row is skipped once it is easy for all members.
    easy = -np.inf if loss.like_text else math.log(10.0 / (1.0 - share)) / _SLOPE
    is_hard = any_lane(margin < where(load(loss.members, _IS_LOGISTIC, 0) > 0.0, easy, 1.0))
    return cost * (1.0 if is_hard else 0.0)


@step.register(Mixed)
def _step(loss: Mixed, margin: Lanes, variance: Lanes, cost: Lanes, share: float) -> Any:
    noise = share * load(loss.members, _NOISE, 0)
    alpha, curvature = logistic_step(_SLOPE, margin, variance, cost * (1 / _UNIT_COST), noise)
    cost = where(margin > _WILD_MARGIN, gate(loss.hinge, margin, cost, share), 0.0)
    cost = cost / (_UNIT_COST / 2 + cost * variance * (1 / _MOST_SHRINKAGE))
    hinge_alpha, hinge_curvature = step(loss.hinge, margin, variance, cost, share)
    is_logistic = load(loss.members, _IS_LOGISTIC, 0) > 0.0
    return where(is_logistic, alpha, hinge_alpha), where(is_logistic, curvature, hinge_curvature)
