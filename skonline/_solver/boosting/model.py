"""The model that scores a stream: the trees of three generations, and their corrections."""

from typing import Any, Self

import numpy as np

from ..jit.simd import WIDTH
from ..tuning.log_loss import log_loss
from .corrections import Corrections
from .features import widened
from .forest import Forest, export_forest, find_leaves, new_forest, restore_forest, sum_values
from .generation import Generation
from .schedule import LONGEST_ROUND

# In rows: the half-life of the losses that choose a lane.
_LANE_MEMORY = 5000.0
# A row's scores for a task are those of the lanes, of which the first is uncorrected, then this.
UNCORRECTED, TWIN = 0, WIDTH


class Model:
    """The forest and the intercept have two outputs for each task: its own, then its twin's."""

    def __init__(self, tasks: np.ndarray, depth: int) -> None:
        self.tasks = tasks
        self.lane_losses = np.zeros(WIDTH)
        self._start(new_forest(2 * len(tasks), 0, depth), np.zeros(2 * len(tasks)), 0)
        self.expect(np.zeros(tasks.max() + 1))

    def _start(self, forest: Forest, intercept: np.ndarray, n_newest: int) -> None:
        hessians = np.zeros((len(self.tasks), n_newest, forest.values.shape[-1]))
        self.switch_to(Generation(forest, intercept, hessians))

    def expect(self, class_counts: np.ndarray) -> None:
        """Until there are trees, score by the classes' rates. In doubt, a class is rare."""
        hits = class_counts[self.tasks]
        self.intercept = np.log((hits + 0.5) / (class_counts.sum() - hits + 1.0)).repeat(2)

    def switch_to(self, generation: Generation) -> None:
        self.corrections = Corrections(self.tasks, generation.hessians, LONGEST_ROUND)
        self.forest, self.intercept = generation.forest, generation.intercept

    @property
    def has_trees(self) -> bool:
        return len(self.forest.features) > 0

    @property
    def lane(self) -> int:
        """The lane that predicts."""
        return int(self.lane_losses.argmin())

    def learn(self, features: np.ndarray, labels: np.ndarray, costs: np.ndarray) -> np.ndarray:
        """Correct the leaves. Return the rows' scores from before, by task, kind and row."""
        leaves = find_leaves(self.forest, features)
        scores = sum_values(self.forest, leaves) + self.intercept[:, None]
        corrected = self.corrections.learn(scores[::2], leaves, labels, costs)
        return np.concatenate([corrected, scores[1::2, None]], axis=1)

    def judge_lanes(self, scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> None:
        losses = log_loss(scores[:, :WIDTH], positive[:, None]) * weights
        self.lane_losses *= 0.5 ** (len(weights) / _LANE_MEMORY)
        self.lane_losses += losses.sum(axis=(0, 2))

    def folded(self, scales: np.ndarray, offsets: np.ndarray) -> tuple[Forest, np.ndarray]:
        """Return plain trees and an intercept that give each task's scale · score + offset."""
        of_leaves, of_intercept = self.corrections.of_lane(self.lane)
        values = self.forest.values[::2].copy()
        values[:, values.shape[1] - self.corrections.n_trees :] += of_leaves
        values *= scales[:, None, None]
        intercept = scales * (self.intercept[::2] + of_intercept) + offsets
        return self.forest._replace(values=values), intercept

    def move_features(self, places: np.ndarray) -> None:
        # A level without a test names feature 0, which may not have existed.
        moved = np.append(places, np.uint32(0))[self.forest.features]
        self.forest = self.forest._replace(features=moved)

    def by_new_task(
        self, array: np.ndarray, positions: np.ndarray, n_classes: int, fill: float
    ) -> np.ndarray:
        """Spread log-odds, by task first, over more classes. Class k becomes ``positions[k]``."""
        if len(self.tasks) == 1:  # The other class's are their negation.
            array = np.concatenate([array, -array] if self.tasks[0] == 0 else [-array, array])
        return widened(array, positions, n_classes, fill)

    def with_classes(self, positions: np.ndarray, n_classes: int, log_odds: float) -> Self:
        """Return a copy in which each new class has these log-odds for every row."""

        def by_new_output(array: np.ndarray, fill: float) -> np.ndarray:
            pairs = array.reshape(len(self.tasks), 2, *array.shape[1:])
            return np.concatenate(self.by_new_task(pairs, positions, n_classes, fill))

        new = type(self)(np.arange(n_classes, dtype=np.int64), self.forest.features.shape[1])
        forest = self.forest._replace(values=by_new_output(self.forest.values, 0.0))
        new._start(forest, by_new_output(self.intercept, log_odds), self.corrections.n_trees)
        new.lane_losses[:] = self.lane_losses
        for (mean, variance), (old_mean, old_variance) in zip(
            new.corrections.learnt(), self.corrections.learnt(), strict=True
        ):
            mean[:] = self.by_new_task(old_mean, positions, n_classes, 0.0)
            variance[positions] = old_variance
        return new

    def export(self) -> dict[str, Any]:
        return {
            "forest": export_forest(self.forest),
            "intercept": self.intercept.copy(),
            "corrections": self.corrections.export(),
            "lane_losses": self.lane_losses.copy(),
        }

    def restore(self, exported: dict[str, Any]) -> None:
        forest, corrections = restore_forest(exported["forest"]), exported["corrections"]
        self._start(forest, exported["intercept"].copy(), corrections["n_trees"])
        self.corrections.restore(corrections)
        self.lane_losses[:] = exported["lane_losses"]
