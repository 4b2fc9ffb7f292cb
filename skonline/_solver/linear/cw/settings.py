"""What an estimator tells the confidence-weighted learner."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...tuning.settings import TuningSettings
from ..settings import LinearSettings
from .members import member_costs


@dataclass(frozen=True, eq=False, kw_only=True)
class CWSettings(LinearSettings):
    """The settings of `CWLearner`.

    `feature_groups` numbers each column's group from 0. Without `tuning` there is one member, whose
    costs are 1 and whose threshold is 0.
    """

    solver: str
    max_features: int | None
    feature_groups: np.ndarray | None
    n_blocks: int
    n_costs: int = 1
    members: str = "costs"
    tuning: TuningSettings | None = None

    def for_data(self, like_text: bool) -> Self:
        # The weights of words are small, so their steps stay far above float32's rounding.
        is_large = like_text and self.members == "mixed" and not self.budget
        narrows = is_large and self.standardises and self.covariance != "full"
        return replace(self, like_text=like_text, dtype="float32" if narrows else "float64")

    def with_classes(self, n_classes: int) -> Self:
        tuning = self.tuning and self.tuning.for_more_classes()
        return replace(self, n_classes=n_classes, tuning=tuning)

    @property
    def member_costs(self) -> np.ndarray:
        return member_costs(self.members, self.n_costs, self.tuning)

    @property
    def learns_in_place(self) -> bool:
        # The batch solver's rows wait for the end of their round, and so outlive the call.
        return super().learns_in_place and self.solver == "row"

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
