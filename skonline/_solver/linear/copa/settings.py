"""The settings of COPA's learner."""

from dataclasses import dataclass, field, replace
from typing import Self

from ..settings import LinearSettings


@dataclass(frozen=True, eq=False, kw_only=True)
class COPASettings(LinearSettings):
    margin: str  # "auto" until the warm-up settles it
    average: bool
    tune_offsets: bool
    # The scores that are kept for each class, to tune the offsets on. A new learner chooses.
    store_depth: int | None = field(default=None, compare=False)

    def for_data(self, like_text: bool) -> Self:
        by_data = "absolute" if like_text else "relative"
        margin = by_data if self.margin == "auto" else self.margin
        return replace(self, like_text=like_text, margin=margin)

    def with_classes(self, n_classes: int) -> Self:
        return replace(self, n_classes=n_classes, store_depth=None)

    @property
    def tail_length(self) -> float:
        return 1.0 if self.like_text else 1 / 64  # Its costs are far above the other learners'.
