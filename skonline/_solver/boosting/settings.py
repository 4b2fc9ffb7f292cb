"""What shapes a boosted model."""

from dataclasses import dataclass, field

import numpy as np

from ..tuning.threshold import TuningSettings


@dataclass(frozen=True, eq=False, kw_only=True)
class BoostSettings:
    n_classes: int = field(compare=False)
    seed: int = field(compare=False)
    n_trees: int
    max_depth: int
    learning_rate: float
    max_samples: int
    half_life: float | None
    categorical: list[str] | None  # as given, to notice a change
    tuning: TuningSettings

    @property
    def generation_size(self) -> int:
        """Many classes take turns to choose the tests, and so need more trees."""
        return self.n_trees * (1 if self.n_classes == 2 else 3)

    @property
    def positive_class(self) -> np.ndarray:
        """By task. Two classes make one task; more make one each, against the rest."""
        if self.n_classes == 2:
            return np.array([self.tuning.scored_class], np.int64)
        return np.arange(self.n_classes, dtype=np.int64)
