"""Growing a generation: gradient boosting of oblivious trees for the log loss, on the sample.

Each task is one class against the rest. The tasks share a tree's splits and have their own leaves.
"""

from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np

from ..jit import kernel
from ..tuning.log_loss import fit_intercept
from .binning import FINE_SHIFT, BinnedRows
from .forest import BLOCK_ROWS, Forest, find_leaves, join, new_forest, sum_values
from .leaves import HESSIAN, LARGEST_ODDS, VALUE, WEIGHT, Problem, differentiate, fit_leaves
from .settings import Capacity
from .splits import (
    Splits,
    choose_splits,
    draw_rows,
    gather_bins,
    new_histograms,
    new_splits,
    new_subsample,
)

# This share of the rows is drawn to choose a tree's splits, but within these bounds.
_DRAWN_SHARE, _FEWEST_DRAWN, _MOST_DRAWN = 0.3, 1000, 1 << 16
# Each level looks at half of the features, up to this many or an eighth of them.
_ENOUGH_CANDIDATES = 48


@kernel
def _apply_splits(bins: np.ndarray, splits: Splits, n_levels: int, leaves: np.ndarray) -> None:
    for level in range(n_levels):
        column, last_left = bins[splits.features[level]], np.uint8(splits.edges[level])
        right, left = np.uint16(1 << level), np.uint16(0)
        for row in range(len(leaves)):
            leaves[row] |= right if column[row] > last_left else left


class Grower:
    """Adds trees to `scores`, which like `positive` have the shape (n_tasks, n_rows)."""

    def __init__(
        self,
        rows: BinnedRows,
        positive: np.ndarray,
        weights: np.ndarray,
        scores: np.ndarray,
        random: np.random.Generator,
    ) -> None:
        self.rows, self.random = rows, random
        reach = np.log(LARGEST_ODDS)
        odds = np.exp(scores.clip(-reach, reach))
        self.problem = Problem(positive, weights, odds, np.empty_like(odds), np.empty_like(odds))
        differentiate(self.problem)
        self._drawn = new_subsample(len(rows.features), min(len(weights), _MOST_DRAWN + 1))

    def grow(self, capacity: Capacity) -> Iterator[int]:
        """Grow `forest`, with `hessians` in the shape of its values. Yields 0 after each tree.

        The tasks take turns to choose a tree's splits.
        """
        n_tasks, n_rows = self.problem.odds.shape
        n_trees, depth, learning_rate, l2, split_l2 = capacity
        self.forest = forest = new_forest(n_tasks, n_trees, depth)
        self.hessians = np.zeros_like(forest.values)
        self._splits, self._histograms = new_splits(depth), new_histograms(depth)
        splits, features = self._splits, np.array(self.rows.features, np.uint32)
        for tree in range(n_trees):
            n_levels = self._choose_splits(tree % n_tasks, depth, split_l2)
            chosen = splits.features[:n_levels]
            forest.features[tree, :n_levels] = features[chosen]
            forest.thresholds[tree, :n_levels] = self.rows.edges[chosen, splits.edges[:n_levels]]
            leaves, n_leaves = np.zeros(n_rows, np.uint16), 1 << n_levels
            _apply_splits(self.rows.bins, splits, n_levels, leaves)
            nodes = np.zeros((n_tasks, 2 * n_leaves, 4))
            fit_leaves(self.problem, leaves, l2, learning_rate, nodes, forest.gains[tree])
            forest.values[:, tree, :n_leaves] = nodes[:, n_leaves:, VALUE]
            self.hessians[:, tree, :n_leaves] = nodes[:, n_leaves:, HESSIAN]
            forest.covers[tree, :n_leaves] = nodes[0, n_leaves:, WEIGHT]
            yield 0

    def _choose_splits(self, task: int, depth: int, l2: float) -> int:
        """Choose splits that suit one task, and return their number."""
        gradients, hessians = self.problem.gradients[task], self.problem.hessians[task]
        bins, n_edges = self.rows.bins, self.rows.n_edges
        n_features, n_rows = bins.shape
        n_drawn = min(max(_DRAWN_SHARE * n_rows, _FEWEST_DRAWN), _MOST_DRAWN)
        cutoff = max(np.abs(gradients).sum(), 1e-100) / n_drawn
        size, scale = draw_rows(gradients, hessians, cutoff, self.random.random(), self._drawn)
        # The number is even, because histograms are filled in pairs.
        n_candidates = min(n_features, 2 * -(-n_features // 4))
        n_candidates = min(n_candidates, max(_ENOUGH_CANDIDATES, n_features // 16 * 2))
        candidates = self.random.random((depth, n_features)).argsort()[:, :n_candidates].copy()
        start = int(self.random.random() * (1 << FINE_SHIFT))
        gather_bins(bins, n_edges, np.unique(candidates), start, self._drawn, size)
        return choose_splits(
            n_edges,
            start,
            candidates,
            self._drawn,
            size,
            scale,
            l2,
            self._histograms,
            self._splits,
        )


class Generation(NamedTuple):
    """The trees that are kept, followed by the new ones."""

    forest: Forest
    intercept: np.ndarray  # of shape (n_tasks,)
    hessians: np.ndarray  # of the new trees' leaves, of shape (n_tasks, n_new_trees, n_leaves)


def score_rows(forest: Forest, features: np.ndarray) -> Generator[int, None, np.ndarray]:
    """Return the trees' total, of shape (n_tasks, n_rows). Yields 0 after each block of rows."""
    scores = np.empty((len(forest.values), features.shape[1]))
    for start in range(0, features.shape[1], BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        scores[:, block] = sum_values(forest, find_leaves(forest, features[:, block].copy()))
        yield 0
    return scores


def grow_generation(
    capacity: Capacity,
    kept: Forest,
    tasks: np.ndarray,
    offered: list[int],
    features: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    random: np.random.Generator,
) -> Generator[int, None, Generation]:
    """Boost on from `kept`, with splits on the features in `offered`. Yields 0 on the way.

    `features` has the shape (n_features, n_rows).
    """
    positive = labels == tasks[:, None]
    scores = yield from score_rows(kept, features)
    intercept = np.empty(len(tasks))
    for task in range(len(tasks)):
        intercept[task] = fit_intercept(scores[task], positive[task], weights)
        yield 0
    rows = BinnedRows(len(offered), labels)
    for feature in offered:
        rows.add(feature, features[feature])
        yield 0
    grower = Grower(rows, positive, weights, scores + intercept[:, None], random)
    yield from grower.grow(capacity)
    forest = join(kept, grower.forest)
    padding = [(0, 0), (0, 0), (0, forest.values.shape[2] - grower.hessians.shape[2])]
    return Generation(forest, intercept, np.pad(grower.hessians, padding))
