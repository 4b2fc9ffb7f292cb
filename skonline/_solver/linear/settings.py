"""What an estimator tells any linear learner. Fields are named after the parameters behind them."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearSettings:
    """What shapes the state, and so cannot change in mid-stream. Each learner adds its own."""

    n_features: int
    n_classes: int
    prior: str = "unit"
    covariance: str
    fit_intercept: bool
    batch_size: int
    half_life: float | None
    # From the warm-up: the columns that have a full covariance, in the order of their slots.
    block: np.ndarray | None = field(default=None, compare=False)
    like_text: bool | None = field(default=None, compare=False)
    # Of the means and the diagonal variances. "float32" halves what a pass over text must fetch.
    dtype: str = field(default="float64", compare=False)
    # How columns get their slots: "direct", "grouped" or "first_seen". A new learner chooses.
    slot_order: str | None = field(default=None, compare=False)

    def for_data(self, like_text: bool) -> Self:
        """Settle the options that go by whether the data is like text."""
        return replace(self, like_text=like_text)

    def with_classes(self, n_classes: int) -> Self:
        return replace(self, n_classes=n_classes)

    @property
    def standardises(self) -> bool:
        """Whether the prior comes from the data. The identity has no prior."""
        return self.prior == "auto" and self.covariance != "identity"

    @property
    def needs_warm_up(self) -> bool:
        return self.standardises or self.covariance == "block"

    @property
    def tail_length(self) -> float:
        """The length of a typical row's part in the tail, once it is standardised.

        In a table the tail is often identifiers. A learner with just one prior needs it short
        there, or it learns the rare rows by heart.
        """
        return 1.0

    @property
    def budget(self) -> int | None:
        """The most features in use, if that is fewer than all."""
        return None

    @property
    def n_places(self) -> int:
        """The order of a full covariance."""
        if self.covariance == "block":
            return 1 + (0 if self.block is None else len(self.block))
        return (self.budget or self.n_features) + 1

    @property
    def plane_size(self) -> int:
        """The number of places that share a full covariance, the intercept's aside."""
        return max(self.n_features, 1)


@dataclass(frozen=True, eq=False)
class LossParameters:
    """What a mistake costs. This may change from call to call."""

    C: float | None  # None leaves it to the learner
    # By class, or a scheme that `row_costs` knows.
    class_weight: np.ndarray | str
    loss: str = "squared_hinge"
