"""The values of a tree's leaves: Newton steps for the log loss, shrunk level by level.

A node with the sums G and H starts from c, a share of its parent's value, and takes

    v = c − (G + H·c) / (H + λ)

So a leaf with few rows leans on its parent.
λ is the L2 penalty over the share of the level's gain that chance does not explain, so the last
splits of a tree count for little where they only fit noise.
"""

from typing import NamedTuple

import numpy as np

from ..jit import inlined, kernel

_PARENT_SHARE, _LEAST_SIGNAL = 0.7, 0.02
# In log-odds. Newton's step is far too long where the model is sure and wrong.
_LARGEST_STEP = 8.0
# Odds stay below this where they are read, so that nothing overflows.
LARGEST_ODDS = 1e30
# The columns of `nodes`, in which node j of level d has the row 2ᵈ + j.
GRADIENT, HESSIAN, WEIGHT, VALUE = range(4)


class Problem(NamedTuple):
    """Arrays of shape (n_tasks, n_rows), and `weights` of shape (n_rows,)."""

    positive: np.ndarray
    weights: np.ndarray
    odds: np.ndarray  # exp(score): a tree multiplies them, so no row needs an exponential
    gradients: np.ndarray
    hessians: np.ndarray


@inlined
def _differentiate(problem: Problem, task: int) -> None:
    odds, positive, weights = problem.odds[task], problem.positive[task], problem.weights
    gradients, hessians = problem.gradients[task], problem.hessians[task]
    for row in range(len(odds)):
        bounded = min(odds[row], LARGEST_ODDS)
        q = 1.0 / (1.0 + bounded)
        p = bounded * q
        gradients[row] = weights[row] * (-q if positive[row] else p)
        hessians[row] = weights[row] * p * q


@kernel
def differentiate(problem: Problem) -> None:
    """Set the gradients and hessians of the log loss from the odds."""
    for task in range(len(problem.odds)):
        _differentiate(problem, task)


@inlined
def _gain(nodes: np.ndarray, n_parents: int) -> tuple[float, float]:
    """Return the gain of a level's split, and what a random split would gain."""
    gain = by_chance = 0.0
    for left in range(2 * n_parents, 3 * n_parents):
        g_left, g_right = nodes[left, GRADIENT], nodes[left + n_parents, GRADIENT]
        h_left, h_right = nodes[left, HESSIAN], nodes[left + n_parents, HESSIAN]
        total = h_left + h_right + 1e-100
        contrast, variance = (g_left * h_right - g_right * h_left) / total, h_left * h_right / total
        gain += contrast * contrast / (variance + 1.0)
        by_chance += variance / (variance + 1.0)
    return gain, by_chance


@inlined
def _fit_task(
    problem: Problem,
    task: int,
    leaves: np.ndarray,
    l2: float,
    learning_rate: float,
    nodes: np.ndarray,
    gains: np.ndarray,
) -> None:
    n_leaves = len(nodes) // 2
    gradients, hessians, last = problem.gradients[task], problem.hessians[task], nodes[n_leaves:]
    for row in range(len(leaves)):
        last[leaves[row], GRADIENT] += gradients[row]
        last[leaves[row], HESSIAN] += hessians[row]
        last[leaves[row], WEIGHT] += problem.weights[row]
    n_parents = n_leaves // 2
    while n_parents:
        for node in range(n_parents, 2 * n_parents):
            for part in (GRADIENT, HESSIAN):
                nodes[node, part] = (
                    nodes[node + n_parents, part] + nodes[node + 2 * n_parents, part]
                )
        n_parents //= 2

    nodes[1, VALUE] = -nodes[1, GRADIENT] / (nodes[1, HESSIAN] + l2)
    n_parents, level = 1, 0
    while n_parents < n_leaves:
        gain, by_chance = _gain(nodes, n_parents)
        gains[level] += max(gain - by_chance, 0.0)
        # The divisor is James and Stein's factor.
        penalty = l2 / max(_LEAST_SIGNAL, 1.0 - by_chance / (gain + 1e-100))
        for node in range(2 * n_parents, 4 * n_parents):
            start = _PARENT_SHARE * nodes[n_parents + (node & n_parents - 1), VALUE]
            gradient, hessian = nodes[node, GRADIENT], nodes[node, HESSIAN]
            nodes[node, VALUE] = start - (gradient + hessian * start) / (hessian + penalty)
        n_parents, level = 2 * n_parents, level + 1

    # The gradients' column is done with, and holds exp(value) for the rows.
    for leaf in range(n_leaves):
        step = min(max(last[leaf, VALUE], -_LARGEST_STEP), _LARGEST_STEP)
        last[leaf, VALUE], last[leaf, GRADIENT] = learning_rate * step, np.exp(learning_rate * step)
    odds = problem.odds[task]
    for row in range(len(leaves)):
        odds[row] *= last[leaves[row], GRADIENT]


@kernel
def fit_leaves(
    problem: Problem,
    leaves: np.ndarray,
    l2: float,
    learning_rate: float,
    nodes: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Fit one tree's values from each row's leaf, and add the tree to the problem's scores.

    `nodes`, of shape (n_tasks, 2 * n_leaves, 4), must be 0. The result is in its second half.
    What each level gains beyond chance is added to `gains`, of shape (depth,).
    """
    for task in range(len(nodes)):
        _fit_task(problem, task, leaves, l2, learning_rate, nodes[task], gains)
        _differentiate(problem, task)
