"""The model that scores a stream: the trees of three generations, and their corrections."""

from typing import ClassVar, Self

import numpy as np

from ..jit.simd import WIDTH
from ..tuning.log_loss import log_loss
from .corrections import Corrections
from .features import widened
from .forest import Forest, find_leaves, last_trees, new_forest, sum_values
from .grower import Generation

# The lane that holds the trees' own scores.
UNCORRECTED = 0
# The half-life, in rows, of the losses that choose a lane.
_LANE_MEMORY = 5000.0
# A new generation starts from this many earlier ones, at this share of their values.
_KEPT_GENERATIONS, _KEPT_SHARE = 2, 0.6


class CorrectedForest:
    """Trees, an intercept, and what the rows since they were grown have added to their leaves.

    Attributes
    ----------
    intercept : ndarray of shape (n_tasks,)
    sizes : list of int
        The number of trees of each generation in `forest`, the oldest first.
    hessians : ndarray of shape (n_tasks, n_corrected, n_leaves)
        How sure each leaf of the last trees was when it was grown.
    corrections : Corrections or None
        They are large, so they are made only when the first row comes to be learnt.
    lane_losses : ndarray of shape (WIDTH,)
        The recent log loss of each lane of the corrections.
    """

    stored: ClassVar[tuple[str, ...]] = (
        "forest",
        "intercept",
        "sizes",
        "hessians",
        "corrections",
        "lane_losses",
    )
    forest: Forest
    corrections: Corrections | None

    def __init__(self, tasks: np.ndarray) -> None:
        self.tasks, self.lane_losses = tasks, np.zeros(WIDTH)
        self.forest, self.hessians = new_forest(len(tasks), 0, 1), np.zeros((len(tasks), 0, 2))
        self.sizes: list[int] = []
        self.corrections = None
        self.intercept = self.log_odds(np.zeros(tasks.max() + 1))

    def log_odds(self, class_counts: np.ndarray) -> np.ndarray:
        """Return the intercept of a model without trees. In doubt, a class is rare."""
        hits = class_counts[self.tasks]
        return np.log((hits + 0.5) / (class_counts.sum() - hits + 1.0))

    def kept_trees(self) -> Forest:
        """Return the trees that the next generation starts from."""
        return last_trees(self.forest, sum(self.sizes[-_KEPT_GENERATIONS:]), _KEPT_SHARE)

    def switch_to(self, generation: Generation, n_corrected: int) -> None:
        self.forest, self.intercept, hessians = generation
        self.sizes = [*self.sizes[-_KEPT_GENERATIONS:], hessians.shape[1]]
        self.hessians, self.corrections = hessians[:, -n_corrected:].copy(), None

    @property
    def has_trees(self) -> bool:
        return len(self.forest.features) > 0

    @property
    def lane(self) -> int:
        """The lane that predicts."""
        return int(self.lane_losses.argmin())

    @property
    def drift(self) -> float:
        """The share of the trees' recent loss that the corrections have saved."""
        uncorrected = self.lane_losses[UNCORRECTED]
        return float(1.0 - self.lane_losses.min() / uncorrected) if uncorrected else 0.0

    def _started_corrections(self) -> Corrections:
        if self.corrections is None:
            self.corrections = Corrections(self.tasks, *self.hessians.shape[1:])
            self.corrections.narrow(self.hessians)
        return self.corrections

    def score(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the uncorrected scores (n_tasks, n_rows) and the leaves (n_trees, n_rows)."""
        leaves = find_leaves(self.forest, features)
        return sum_values(self.forest, leaves) + self.intercept[:, None], leaves

    def learn(self, features: np.ndarray, labels: np.ndarray, costs: np.ndarray) -> np.ndarray:
        """Correct the leaves. Return the scores from before, of shape (n_tasks, WIDTH, n_rows)."""
        return self._started_corrections().learn(*self.score(features), labels, costs)

    def compare_lanes(self, scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> None:
        losses = log_loss(scores, positive[:, None]) * weights
        self.lane_losses *= 0.5 ** (len(weights) / _LANE_MEMORY)
        self.lane_losses += losses.sum(axis=(0, 2))

    def folded(self, scales: np.ndarray, offsets: np.ndarray) -> tuple[Forest, np.ndarray]:
        """Return plain trees and an intercept that give each task's scale · score + offset."""
        values = self.forest.values.copy()
        if corrections := self.corrections:
            values[:, values.shape[1] - corrections.n_trees :] += corrections.of_lane(self.lane)
        values *= scales[:, None, None]
        return self.forest._replace(values=values), scales * self.intercept + offsets

    def by_new_task(
        self, array: np.ndarray, positions: np.ndarray, n_classes: int, fill: float
    ) -> np.ndarray:
        """Spread log-odds over more classes, along the first axis. Class k is ``positions[k]``."""
        if len(self.tasks) == 1:  # The other class's are their negation.
            array = np.concatenate([array, -array] if self.tasks[0] == 0 else [-array, array])
        return widened(array, positions, n_classes, fill)

    def with_classes(self, positions: np.ndarray, n_classes: int, log_odds: float) -> Self:
        """Return a copy in which each new class has these log-odds for every row."""
        new = type(self)(np.arange(n_classes, dtype=np.int64))
        values = self.by_new_task(self.forest.values, positions, n_classes, 0.0)
        new.forest, new.sizes = self.forest._replace(values=values), self.sizes
        new.intercept = self.by_new_task(self.intercept, positions, n_classes, log_odds)
        new.hessians = np.abs(self.by_new_task(self.hessians, positions, n_classes, 0.0))
        new.lane_losses[:] = self.lane_losses
        if self.corrections is not None:
            mean, variance = new._started_corrections().of_leaves()
            old_mean, variance[positions] = self.corrections.of_leaves()
            mean[:] = self.by_new_task(old_mean, positions, n_classes, 0.0)
        return new
