"""The settings of the confidence-weighted learner."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...tuning.threshold import TuningSettings
from ..settings import LinearSettings


@dataclass(frozen=True, eq=False, kw_only=True)
class CWSettings(LinearSettings):
    solver: str
    max_features: int | None
    feature_groups: np.ndarray | None  # numbered from 0
    n_blocks: int
    # The ensemble. Without tuning there is one member, whose costs are 1.
    n_costs: int = 1
    members: str = "costs"
    tuning: TuningSettings | None = None

    def for_data(self, like_text: bool) -> Self:
        # Standardised words have small weights, whose steps stay far above float32's rounding.
        is_large = like_text and self.members == "mixed" and not self.budget
        narrows = is_large and self.standardises and self.covariance != "full"
        return replace(self, like_text=like_text, dtype="float32" if narrows else "float64")

    def with_classes(self, n_classes: int) -> Self:
        tuning = self.tuning and self.tuning.for_more_classes()
        return replace(self, n_classes=n_classes, tuning=tuning)

    @property
    def tail_length(self) -> float:
        return 1.0 if self.like_text or self.members == "mixed" or self.budget else 1 / 16

    @property
    def budget(self) -> int | None:
        if self.max_features is None or self.max_features >= self.n_features:
            return None
        return self.max_features

    @property
    def plane_size(self) -> int:
        if self.solver == "batch" and self.budget:
            return -(-self.budget // self.n_blocks)
        return super().plane_size
