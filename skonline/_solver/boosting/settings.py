"""What shapes a boosted model, how large it grows on its data, and how large it could grow."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..jit.simd import WIDTH
from ..tuning.settings import TuningSettings
from .categories import most_keys

# Each "auto" is within these bounds.
_FEWEST_TREES, _MOST_TREES = 100, 150
_LOWEST_RATE, _HIGHEST_RATE = 0.12, 0.25
_FEWEST_SAMPLES, _MOST_SAMPLES = 50_000, 150_000
# Up to this many sampled rows outside the commonest class, the steps are at their shortest.
_FEW_RARE_ROWS = 4000
# Once the steps are at their longest, the number of trees grows instead.
_TREES_PER_RARE_ROW = 1 / 300
# A sample of more than the fewest rows may have this many cells, with a column for each class.
_SAMPLE_CELLS = 4_000_000
# The noisier the labels, the higher the penalty on leaves. Many tasks share it out, since
# each has only a part of the rows as its positives.
_MOST_L2, _LEAST_L2, _L2_POWER = 2.0, 0.02, 4
# Where corrections save more than on a steady stream, what small leaves learn will not last.
_L2_OF_DRIFT, _STEADY_DRIFT = 300.0, 0.01
# Splits are chosen on a part of the rows, where a small leaf's gain is mostly chance.
_LEAST_SPLIT_L2, _SPLIT_L2_SHARE = 0.5, 0.0005
# A draft has this fraction of the trees, which take longer steps.
_DRAFT_SHARE = 0.25
# Leaves are corrected in this many trees, counted once for each task, or in the fewest.
_CORRECTED, _FEWEST_CORRECTED = 800, 16


class Capacity(NamedTuple):
    """The size of one generation, and its penalties in units of a typical row's weight."""

    n_trees: int
    depth: int
    learning_rate: float
    l2: float  # on the leaves' values
    split_l2: float  # the same, while splits are chosen


@dataclass(frozen=True, eq=False, kw_only=True)
class BoostSettings:
    """The estimator's parameters, with None for "auto"."""

    n_classes: int = field(compare=False)
    seed: int = field(compare=False)
    n_trees: int | None
    max_depth: int
    learning_rate: float | None
    max_samples: int | None
    half_life: float | None
    # These two are as the user gave them, and serve only to notice a change.
    categorical: list[str]
    text: list[str]
    tuning: TuningSettings

    @property
    def tasks(self) -> np.ndarray:
        """Each task's positive class. Two classes make one task; more make one each."""
        if self.n_classes == 2:
            return np.array([self.tuning.scored_class], np.int64)
        return np.arange(self.n_classes, dtype=np.int64)

    def sample_size(self, n_columns: int) -> int:
        """Return the most rows in the sample of a table this wide."""
        affordable = _SAMPLE_CELLS // (max(1, n_columns) * len(self.tasks))
        return self.max_samples or min(max(affordable, _FEWEST_SAMPLES), _MOST_SAMPLES)

    def _generation_size(self, n_trees: int) -> int:
        # Many classes take turns to choose the splits, and so need more trees.
        return (self.n_trees or n_trees) * (1 if self.n_classes == 2 else 3)

    def capacity(
        self, class_rows: np.ndarray, skill: float, drift: float, is_draft: bool
    ) -> Capacity:
        """Return the size of a generation, for a sample with this many rows of each class.

        `skill` is the share of a constant's log loss that the model has lately saved, and
        `drift` the share of the trees' loss that their corrections have.
        """
        n_rows = int(class_rows.sum())
        n_rare = float(n_rows - class_rows.max()) / len(self.tasks)
        growth = max(1.0, n_rare / _FEW_RARE_ROWS) ** 0.5
        n_trees = self._generation_size(
            int(min(max(_FEWEST_TREES, n_rare * _TREES_PER_RARE_ROW), _MOST_TREES))
        )
        rate = self.learning_rate or min(_LOWEST_RATE * growth, _HIGHEST_RATE)
        # A tree has at most one leaf for every four rows, and one value for each row.
        depth = min(self.max_depth, max(1, (n_rows // max(4, self.n_classes)).bit_length() - 1))
        if is_draft:
            n_trees, rate = 1 + int(_DRAFT_SHARE * n_trees), min(2.0 * rate, 1.0)
        l2 = max(_MOST_L2 / len(self.tasks) * (1.0 - skill) ** _L2_POWER, _LEAST_L2)
        l2 += _L2_OF_DRIFT * max(drift - _STEADY_DRIFT, 0.0)
        return Capacity(
            n_trees, depth, rate, l2, max(l2, _LEAST_SPLIT_L2) + _SPLIT_L2_SHARE * n_rare
        )

    @property
    def n_corrected(self) -> int:
        """The most trees whose leaves are corrected between generations."""
        affordable = max(_CORRECTED // len(self.tasks), _FEWEST_CORRECTED)
        return min(self.n_trees or _FEWEST_TREES, affordable)

    def peak_bytes(self, n_columns: int, n_features: int) -> dict[str, int]:
        """Return a bound on each part's memory, at the moment when a generation is complete."""
        n_tasks = len(self.tasks)
        # A row has features with room to spare, their copy and bins, and derivatives of its scores.
        row = 19 * n_features + 96 * n_tasks + 80
        # Old and new corrections have two lane arrays each, and three generations a few copies.
        values = 4 * WIDTH * self.n_corrected + 12 * self._generation_size(_MOST_TREES)
        tables = 36 * self.n_classes * most_keys(self.n_classes)
        trees = (8 * n_tasks * values << self.max_depth) + tables
        return {"sample": self.sample_size(n_columns) * row, "trees": trees}
