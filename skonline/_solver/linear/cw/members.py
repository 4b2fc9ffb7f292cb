"""The members of the ensemble: what each pays for a mistake, and the loss of the mixed ones."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...jit.simd import Lanes, any_lane, exp, load, pack_shape, splat, where
from ...state import aligned
from ...tuning.settings import TuningSettings
from ..covariance.interface import Covariance, inflate
from ..data.tiles import Tile
from ..losses import Hinge, begin_row, class_share, gate, logistic_step, step
from .row_kernel import Members

# The mixed members, one to a row. Logistic ones suit tables, and hinge ones text.
_MIXED = np.array(
    [
        # Whether it is logistic; its prior variance outside the block; its allowance for wrong
        # labels; and the variance that its weights in the block gain with each row, for drift.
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
N_MIXED = len(_MIXED)
PRIOR_VARIANCES = _MIXED[:, _PRIOR]
# A scaler in front changes the columns most while the stream is young. So after each of
# these rows, every second member widens its block's covariance by this factor.
WIDENING_ROWS, EARLY_WIDENING = (1024, 2048, 4096), np.array([1, 16] * (N_MIXED // 2))

# Log-odds for a margin of 1. It puts the logistic members' scores on the scale of the hinge ones'.
SLOPE = 4.0
# The cost of a row of weight 1, at the default C and costs of a half, counts as one observation.
_UNIT_COST = 4.0
_DRIFT_ROWS = 64
# A hinge member takes a row that is this far on the wrong side for wild, and ignores it.
_WILD_MARGIN = -16.0
# One row shrinks a hinge member's variance at most this many times.
_MOST_SHRINKAGE = 1024.0


def member_costs(kind: str, n_members: int, tuning: TuningSettings | None) -> np.ndarray:
    """Return each member's costs for a positive and a negative row, of shape (n_members, 2)."""
    if tuning is None:
        return np.ones((1, 2))
    if kind == "mixed":  # Beside a tuned threshold, class costs earn nothing.
        return np.full((n_members, 2), 0.5)
    thetas = (np.arange(n_members) + 0.5) / n_members
    negative = thetas / (1 + tuning.parameter**2 if tuning.objective == "f_beta" else 2)
    return np.column_stack([1 - negative, negative])


def new_members(costs: np.ndarray, positive_class: np.ndarray) -> Members:
    """Lay the members of these costs out in lanes, once for each task's positive class."""
    n_packs, *lanes = member_packs = pack_shape(len(costs))
    by_lane = np.zeros((2, len(positive_class), math.prod(member_packs)))
    by_lane[:, :, : len(costs)] = costs.T[::-1, None]
    return Members(positive_class.repeat(n_packs), by_lane.reshape(2, -1, *lanes))


class Mixed(NamedTuple):
    """The loss of the mixed ensemble: logistic and hinge members, side by side in one pack.

    Attributes
    ----------
    members : lane array of shape (4, 1, 8)
        The table of the mixed members, transposed.
    hinge : Hinge
        The loss of the hinge members.
    like_text : bool
        Whether the logistic members skip the rows that are easy for the hinge ones.
    counts : ndarray of shape (n_classes + 1,)
        Each class's weight so far, and then their sum. The kernel adds each row to them.
    n_before : int
        The number of rows before the tile.
    """

    members: np.ndarray
    hinge: Hinge
    like_text: bool
    counts: np.ndarray
    n_before: int


def new_members_array() -> np.ndarray:
    return aligned((_MIXED.shape[1], 1, N_MIXED), _MIXED.T[:, None])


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
    # For a logistic one, that is when its odds on the label reach 10 / (1 − share).
    # Comparing odds spares a call for a logarithm.
    ease = splat(loss.members, 1.0)
    if not loss.like_text:
        ease = exp(SLOPE * margin) * (0.1 - 0.1 * share)
    is_hard = any_lane(where(load(loss.members, _IS_LOGISTIC, 0) > 0.0, ease, margin) < 1.0)
    return cost * (1.0 if is_hard else 0.0)


@step.register(Mixed)
def _step(loss: Mixed, margin: Lanes, variance: Lanes, cost: Lanes, share: float) -> Any:
    noise = share * load(loss.members, _NOISE, 0)
    alpha, curvature = logistic_step(SLOPE, margin, variance, cost * (1 / _UNIT_COST), noise)
    cost = where(margin > _WILD_MARGIN, gate(loss.hinge, margin, cost, share), 0.0)
    cost = cost / (_UNIT_COST / 2 + cost * variance * (1 / _MOST_SHRINKAGE))
    hinge_alpha, hinge_curvature = step(loss.hinge, margin, variance, cost, share)
    is_logistic = load(loss.members, _IS_LOGISTIC, 0) > 0.0
    return where(is_logistic, alpha, hinge_alpha), where(is_logistic, curvature, hinge_curvature)
