"""What an estimator tells a linear learner. Fields are named after the parameters behind them."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearSettings:
    """What shapes the state, and so cannot change in mid-stream. Each learner adds its own fields.

    The fields with ``compare=False`` are not the user's: they are chosen when learning starts.

    Attributes
    ----------
    like_text : bool or None
        Whether most non-zeros of the first rows were in rare columns. None without a warm-up.
    block : ndarray of shape (block_size,) or None
        The columns that the block covariance treats in full, in the order of their slots.
    budget_covariance : {"full", "diagonal"} or None
        What ``covariance="block"`` comes to under a feature budget.
    dtype : str
        The type of the means and the diagonal variances. "float32" halves what text must fetch.
    slot_order : {"direct", "grouped", "first_seen"} or None
        How columns get their slots: by their numbers, by their groups, or as they turn up.
    """

    n_features: int
    n_classes: int
    prior: str = "unit"
    covariance: str
    fit_intercept: bool
    batch_size: int
    half_life: float | None
    like_text: bool | None = field(default=None, compare=False)
    block: np.ndarray | None = field(default=None, compare=False)
    budget_covariance: str | None = field(default=None, compare=False)
    dtype: str = field(default="float64", compare=False)
    slot_order: str | None = field(default=None, compare=False)

    def for_data(self, like_text: bool) -> Self:
        """Settle the options that depend on whether the data is like text."""
        return replace(self, like_text=like_text)

    def with_classes(self, n_classes: int) -> Self:
        return replace(self, n_classes=n_classes)

    @property
    def structure(self) -> str:
        """The kind of covariance that the learner has."""
        return self.budget_covariance or self.covariance

    @property
    def standardises(self) -> bool:
        """Whether the prior comes from the data. The identity covariance has no prior."""
        return self.prior == "auto" and self.covariance != "identity"

    @property
    def needs_warm_up(self) -> bool:
        """Whether the learner cannot be built until some rows have been seen."""
        return self.standardises or self.structure == "block"

    @property
    def learns_in_place(self) -> bool:
        """Whether the options allow rows to be learnt where they lie in X, with no copy.

        Lazy forgetting needs a list of just the tile's slots, and one prior for all features.
        """
        return self.half_life is None

    @property
    def may_fold(self) -> bool:
        """Whether the gains can be folded into the prior, if no column needs a centre."""
        has_block = self.structure == "full" or (self.block is not None and len(self.block) > 0)
        return bool(self.like_text) and self.standardises and self.learns_in_place and not has_block

    @property
    def tail_length(self) -> float:
        """The Euclidean length of a typical row's part in the tail, once it is standardised.

        In a table the tail is often identifiers. A learner with just one prior needs it short
        there, or it learns the rare rows by heart.
        """
        return 1.0

    @property
    def budget(self) -> int | None:
        """The feature budget: the most features in use, if that is fewer than all."""
        return None

    @property
    def n_places(self) -> int:
        """The number of weights that a full covariance spans, the intercept included."""
        if self.structure == "block":
            return 1 + (0 if self.block is None else len(self.block))
        return (self.budget or self.n_features) + 1

    @property
    def plane_size(self) -> int:
        """The number of features in a cutting plane. Two planes are uncorrelated."""
        return max(self.n_features, 1)


@dataclass(frozen=True, eq=False)
class LossParameters:
    """What a mistake costs. This may change from call to call.

    Attributes
    ----------
    C : float or None
        The cost of a row of weight 1. None leaves it to the learner.
    class_weight : ndarray of shape (n_classes,) or str
        A factor for each class, or the name of a scheme that `row_costs` knows.
    loss : str
        The name of the hinge loss, for the learners that have a choice.
    """

    C: float | None
    class_weight: np.ndarray | str
    loss: str = "squared_hinge"
