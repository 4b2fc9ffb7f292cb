"""Losses of a binary task. Each turns a row into a step α and a curvature h, for

    μ ← μ + α·y·Σx        Σ⁻¹ ← Σ⁻¹ + h·xxᵀ

from the margin m = y·μᵀx, its variance v = xᵀΣx and the row's cost c. None knows how Σ is stored.
"""

import math
from typing import Any, NamedTuple

from ..jit import generic, inlined
from ..jit.simd import Lanes, exp, sqrt, where
from .data.tiles import Tile

# One of the named tuples below, or `cw.members.Mixed`.
Loss = Any


class Hinge(NamedTuple):
    """(c/q)·max(0, 1 − m)^q."""

    power: int


class Logistic(NamedTuple):
    """c·ln(1 + exp(−slope·m))."""

    slope: float


HINGES = {"hinge": Hinge(1), "squared_hinge": Hinge(2)}


@generic
def begin_row(loss: Loss, covariance: Any, n_packs: int, tile: Tile, row: int) -> None:
    """Update any running state of the loss. It sees every row, even one that is skipped."""


@generic
def class_share(loss: Loss, positive_class: int, positive: bool) -> Any:
    """Return the share of the stream on the row's side of a task, or 1 if the loss ignores that."""


@generic
def gate(loss: Loss, margin: Lanes, cost: Lanes, share: float) -> Lanes:
    """Return the cost, but 0 in the lanes that skip the row. If all do, v is never computed."""


@generic
def step(loss: Loss, margin: Lanes, variance: Lanes, cost: Lanes, share: float) -> Any:
    """Return α and h. Both are 0 where the cost is."""


@begin_row.register(Hinge)
@begin_row.register(Logistic)
def _begin_row(loss: Loss, covariance: Any, n_packs: int, tile: Tile, row: int) -> None:
    pass


@class_share.register(Hinge)
@class_share.register(Logistic)
def _class_share(loss: Loss, positive_class: int, positive: bool) -> float:
    return 1.0


@gate.register(Hinge)
def _hinge_gate(loss: Hinge, margin: Lanes, cost: Lanes, share: float) -> Lanes:
    return where(margin < 1.0, cost, 0.0)


@step.register(Hinge)
def _hinge_step(loss: Hinge, margin: Lanes, variance: Lanes, cost: Lanes, share: float) -> Any:
    """Minimise the loss plus ½‖μ − μ₀‖², in the metric Σ⁻¹."""
    gap = 1.0 - margin
    if loss.power == 1:
        alpha = where(gap < cost * variance, gap / variance, cost)
    else:
        alpha = gap / (variance + 1.0 / cost)
    return where(cost > 0.0, alpha, 0.0), cost


@inlined
def logistic_step(slope: float, margin: Lanes, variance: Lanes, cost: Lanes, noise: Lanes) -> Any:
    """Match the moments of the posterior, if a label has the likelihood sigmoid(slope·m) + noise.

    Averaged over the belief, the sigmoid has the gentler slope κ (MacKay, 1992). So however wild
    the row, it moves the mean by under two standard deviations, and h·v stays below 2.
    """
    kappa = slope / sqrt(1.0 + math.pi / 8 * slope * slope * variance)
    p = 1.0 / (1.0 + exp(0.0 - kappa * margin))
    alpha = kappa * (1.0 - p) * p / (p + noise)
    beta = alpha * (alpha + kappa * (2.0 * p - 1.0))
    beta = where(beta > 0.0, beta, 0.0)
    # A cost raises the likelihood to that power. Where the loss is straight, that alone would let
    # a heavy row overshoot, so there the step is damped to end just on the right side.
    damping = alpha / (where(margin < 0.0, 0.0 - margin, 0.0) + 2.0 / kappa)
    damping = where(cost > 1.0, where(damping > beta, damping, beta), beta)
    alpha = cost * alpha / (1.0 + (cost - 1.0) * damping * variance)
    return alpha, cost * beta / (1.0 - beta * variance)


@gate.register(Logistic)
def _logistic_gate(loss: Logistic, margin: Lanes, cost: Lanes, share: float) -> Lanes:
    return cost


@step.register(Logistic)
def _logistic_step(
    loss: Logistic, margin: Lanes, variance: Lanes, cost: Lanes, share: float
) -> Any:
    return logistic_step(loss.slope, margin, variance, cost, 0.0)
