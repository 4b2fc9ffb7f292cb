"""Oblivious trees: all nodes of a level share one split, so a leaf's number is a row of bits."""

from typing import NamedTuple

import numpy as np

from ..jit import kernel

# Rows to score at a time: their features and leaves stay in cache from one tree to the next.
BLOCK_ROWS = 512


class Forest(NamedTuple):
    """Trees of one depth. A row's leaf has bit d set if ``row[features[d]] > thresholds[d]``.

    Attributes
    ----------
    features, thresholds, gains : ndarray of shape (n_trees, depth)
        The threshold is ∞ at a level without a split. NaN is above no threshold.
    values : ndarray of shape (n_tasks, n_trees, n_leaves)
    covers : ndarray of shape (n_trees, n_leaves)
        The weight of the rows that each leaf was grown on.
    """

    features: np.ndarray
    thresholds: np.ndarray
    gains: np.ndarray
    values: np.ndarray
    covers: np.ndarray


def new_forest(n_tasks: int, n_trees: int, depth: int) -> Forest:
    return Forest(
        np.zeros((n_trees, depth), np.uint32),
        np.full((n_trees, depth), np.inf),
        np.zeros((n_trees, depth)),
        np.zeros((n_tasks, n_trees, 1 << depth)),
        np.zeros((n_trees, 1 << depth), np.float32),
    )


def last_trees(forest: Forest, n_trees: int, share: float) -> Forest:
    """Return the last trees, with this share of their values."""
    kept = slice(max(0, len(forest.features) - n_trees), None)
    features, thresholds, gains, values, covers = forest
    return Forest(
        features[kept], thresholds[kept], gains[kept] * share, values[:, kept] * share, covers[kept]
    )


def join(first: Forest, second: Forest) -> Forest:
    """Return the trees of both, at the depth of the deeper."""
    depth = max(first.features.shape[1], second.features.shape[1])
    n_first = len(first.features)
    joined = new_forest(len(first.values), n_first + len(second.features), depth)
    for trees, forest in [(slice(n_first), first), (slice(n_first, None), second)]:
        for whole, part in zip(joined, forest, strict=True):
            whole[..., trees, : part.shape[-1]] = part
    return joined


def move_features(forest: Forest, places: np.ndarray) -> Forest:
    """Return the trees with feature k at ``places[k]``.

    Where that is -1 the split goes, and the leaves on its two sides take their weighted mean.
    """
    # A level without a split names feature 0, which may not have existed.
    moved = np.append(places, 0)[forest.features]
    _, thresholds, gains, values, covers = (array.copy() for array in forest)
    for tree, level in np.argwhere((moved < 0) & (thresholds < np.inf)):
        weights = covers[tree].reshape(-1, 2, 1 << level)
        sides = values[:, tree].reshape(-1, *weights.shape)
        totals = weights.sum(axis=1)
        sides[:, :, 0] = (sides * weights).sum(axis=2) / np.maximum(totals, 1e-30)
        weights[:, 0], weights[:, 1] = totals, 0.0
        thresholds[tree, level], gains[tree, level] = np.inf, 0.0
    return Forest(moved.clip(0).astype(np.uint32), thresholds, gains, values, covers)


@kernel
def _find_leaves(
    features: np.ndarray, thresholds: np.ndarray, rows: np.ndarray, leaves: np.ndarray
) -> None:
    n_trees, depth = features.shape
    for tree in range(n_trees):
        if rows.shape[1] == 1:  # The loops over rows would take longer to start than to run.
            for level in range(depth):
                is_right = rows[features[tree, level], 0] > thresholds[tree, level]
                leaves[tree, 0] |= np.uint32(is_right) << np.uint32(level)
            continue
        found = leaves[tree]
        # Each pass takes two levels. If one is left over, it is taken twice.
        for level in range(0, depth, 2):
            other = min(level + 1, depth - 1)
            first, second = rows[features[tree, level]], rows[features[tree, other]]
            first_edge, second_edge = thresholds[tree, level], thresholds[tree, other]
            first_bit, second_bit = np.uint32(1 << level), np.uint32(1 << other)
            for row in range(len(found)):
                bits = first_bit if first[row] > first_edge else np.uint32(0)
                found[row] |= bits | (second_bit if second[row] > second_edge else np.uint32(0))


@kernel
def _add_values(values: np.ndarray, leaves: np.ndarray, scores: np.ndarray) -> None:
    """Add to one task's `scores` the `values`, of shape (n_trees, n_leaves), of its `leaves`."""
    for tree in range(len(leaves)):
        for row in range(len(scores)):
            scores[row] += values[tree, leaves[tree, row]]


def find_leaves(forest: Forest, rows: np.ndarray) -> np.ndarray:
    """Return leaves of shape (n_trees, n_rows), for `rows` of shape (n_features, n_rows)."""
    leaves = np.zeros((len(forest.features), rows.shape[1]), np.uint32)
    if len(rows):
        _find_leaves(forest.features, forest.thresholds, rows, leaves)
    return leaves


def sum_values(forest: Forest, leaves: np.ndarray) -> np.ndarray:
    """Return the trees' total, of shape (n_tasks, n_rows)."""
    scores = np.zeros((len(forest.values), leaves.shape[1]))
    for task in range(len(scores)):
        _add_values(forest.values[task], leaves, scores[task])
    return scores


@kernel
def _fill_means(forest: Forest, weights: np.ndarray, means: np.ndarray) -> None:
    n_trees, depth = forest.features.shape
    for tree in range(n_trees):
        for leaf in range(1 << depth):
            # A node that no row reached takes the plain mean of its children.
            weights[(1 << depth) + leaf] = np.float64(forest.covers[tree, leaf]) + 1e-100
        for level in range(depth - 1, -1, -1):
            n_nodes, has_split = 1 << level, forest.thresholds[tree, level] < np.inf
            for node in range(n_nodes, 2 * n_nodes):
                left, right = node + n_nodes, node + 2 * n_nodes
                weights[node] = weights[left] + has_split * weights[right]
                share = has_split * weights[right] / weights[node]
                for task in range(len(means)):
                    low, high = means[task, tree, left], means[task, tree, right]
                    means[task, tree, node] = low + share * (high - low)


def node_means(forest: Forest) -> np.ndarray:
    """Return the mean value of the rows in each node, of shape (n_tasks, n_trees, 2 * n_leaves).

    Node j of level d is at 2ᵈ + j, so the root is at 1.
    """
    means = np.concatenate([np.zeros_like(forest.values), forest.values], axis=2)
    _fill_means(forest, np.empty(means.shape[2]), means)
    return means


@kernel
def add_steps(
    means: np.ndarray, columns: np.ndarray, leaves: np.ndarray, shares: np.ndarray
) -> None:
    """Add to `shares`, of shape (n_rows, n_columns + 1), how each split moves a row's node mean.

    `means` are one task's. `columns`, of shape (n_trees, depth, 2), take half of a move each.
    """
    for tree in range(len(leaves)):
        for row in range(len(shares)):
            parent = means[tree, 1]
            for level in range(columns.shape[1]):
                n_nodes = 2 << level
                child = means[tree, n_nodes + (leaves[tree, row] & n_nodes - 1)]
                shares[row, columns[tree, level, 0]] += 0.5 * (child - parent)
                shares[row, columns[tree, level, 1]] += 0.5 * (child - parent)
                parent = child
