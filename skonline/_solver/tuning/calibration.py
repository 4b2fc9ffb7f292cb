"""Platt's sigmoid, fitted to histograms of scores."""

import math

import numpy as np

from ..jit import inlined, kernel
from .objectives import count_above, precision

_N_STEPS = 30
# Keeps the probability rising with the score, even for a model that has learnt nothing.
_LEAST_SLOPE = 1e-3


def probabilities(scores: np.ndarray, sigmoids: np.ndarray) -> np.ndarray:
    """Turn one score a row, or one for each class, into probabilities that sum to 1."""
    logits = scores.reshape(len(scores), len(sigmoids)) * sigmoids[:, 0] + sigmoids[:, 1]
    if len(sigmoids) == 1:
        logits = np.hstack([-logits, logits])
    logs = -np.logaddexp(0.0, -logits)
    shares = np.exp(logs - logs.max(axis=1, keepdims=True))
    return shares / shares.sum(axis=1, keepdims=True)


@kernel
def pool_members(
    histograms: np.ndarray,
    weights: np.ndarray,
    stretches: np.ndarray,
    shifts: np.ndarray,
    centres: np.ndarray,
    edges: np.ndarray,
    reach: float,
    pooled: np.ndarray,
) -> None:
    """Add one task's histograms, of shape (2, n_members, n_bins), into `pooled`, (2, n_bins).

    A member's score s counts as stretch·s + shift, with that member's weight.
    Scores beyond ±`reach` are left out: one wild row there would flatten the sigmoid.
    """
    for member in range(len(weights)):
        target = 0
        for b in range(len(centres) if weights[member] > 0 else 0):
            if abs(centres[b]) <= reach:
                score = stretches[member] * centres[b] + shifts[member]
                while target < len(edges) and edges[target] < score:
                    target += 1
                pooled[0, target] += weights[member] * histograms[0, member, b]
                pooled[1, target] += weights[member] * histograms[1, member, b]


@inlined
def _newton(
    counts: np.ndarray,
    centres: np.ndarray,
    targets: tuple[float, float],
    slope: float,
    intercept: float,
    free_slope: bool,
) -> tuple[float, float, float, float]:
    """Return the log loss, Newton's step in the slope and the intercept, and its decrement."""
    loss = by_slope = by_intercept = mixed = 0.0
    slope_hessian = intercept_hessian = 1e-6
    for b in range(len(centres)):
        weight, x = counts[0, b] + counts[1, b], centres[b]
        if weight > 0:
            logit = slope * x + intercept
            hits = counts[0, b] * targets[0] + counts[1, b] * targets[1]
            odds = math.exp(-abs(logit))
            loss += weight * (max(logit, 0.0) + math.log1p(odds)) - hits * logit
            gradient = weight * (1.0 if logit > 0 else odds) / (1.0 + odds) - hits
            hessian = weight * odds / (1.0 + odds) ** 2
            by_intercept += gradient
            intercept_hessian += hessian
            if free_slope:
                by_slope += gradient * x
                mixed += hessian * x
                slope_hessian += hessian * x * x
    determinant = slope_hessian * intercept_hessian - mixed * mixed
    slope_step = (intercept_hessian * by_slope - mixed * by_intercept) / determinant
    intercept_step = (slope_hessian * by_intercept - mixed * by_slope) / determinant
    return loss, slope_step, intercept_step, by_slope * slope_step + by_intercept * intercept_step


@kernel
def fit_sigmoid(counts: np.ndarray, centres: np.ndarray, slope: float) -> tuple[float, float]:
    """Return the slope and intercept of least log loss. `counts` has shape (2, n_bins).

    A `slope` other than 0 is kept, for a side with too few rows to show one. The targets are
    Platt's, a little inside 0 and 1, so separable scores give a finite slope.
    """
    n_negatives = n_positives = 0.0
    for b in range(len(centres)):
        n_negatives += counts[0, b]
        n_positives += counts[1, b]
    targets = 1 / (n_negatives + 2), (n_positives + 1) / (n_positives + 2)
    intercept = base_rate = math.log((n_positives + 1) / (n_negatives + 1))
    free_slope, size, lowest, n_steps = slope == 0, 0.0, math.inf, 0
    slope_step = intercept_step = 0.0
    while n_steps <= _N_STEPS:
        trial = slope - size * slope_step, intercept - size * intercept_step
        found = _newton(counts, centres, targets, trial[0], trial[1], free_slope)
        if found[0] > lowest:
            size /= 2
            continue
        (slope, intercept), (lowest, slope_step, intercept_step, decrement) = trial, found
        if not 1e-9 * (1 + lowest) < decrement < math.inf:
            break
        size, n_steps = 1.0, n_steps + 1
    return (slope, intercept) if slope >= _LEAST_SLOPE else (_LEAST_SLOPE, base_rate)


def edge_of_precision(counts: np.ndarray, centres: np.ndarray, floor: float) -> int:
    """Return the lowest edge that would hold the floor with twice the false alarms expected.

    They are expected from the positive rows and the sigmoid's odds, which reach beyond the highest
    negative row that was seen. If no edge would, return 0.
    """
    slope, intercept = fit_sigmoid(counts, centres, 0.0)
    expected = counts[1] * np.exp(np.minimum(-(slope * centres + intercept), 50.0))
    return int((precision(count_above(2 * expected, counts[1])) >= floor).argmax())
