"""The settings of the threshold tuner."""

from dataclasses import dataclass, field, replace
from typing import Self

from .histogram import Grid


@dataclass(frozen=True, eq=False, kw_only=True)
class TuningSettings:
    """What a tuner is asked for, and what the scores that it gets are like."""

    objective: str
    parameter: float  # β, for F-beta
    calibrate: bool
    # The class that the members' scores point to, as a position among two classes.
    scored_class: int = field(compare=False)
    # The next three are those that the stream began with: see `ThresholdTuner.aim`.
    limit: float = field(default=0.0, compare=False)  # the floor on precision, or an alert rate
    threshold: float | None = field(default=None, compare=False)  # None to tune it
    follows_rare_class: bool = field(default=False, compare=False)
    # Whether the labels suggest that the second class is the rare one, as 1 and True do.
    expects_second_class: bool = field(default=False, compare=False)
    # Whether the members are averaged. If not, the best one predicts.
    averages: bool = field(default=False, compare=False)
    # As in ASCW: members are ranked exactly at the fixed threshold, and scores are not scaled.
    as_published: bool = field(default=False, compare=False)
    score_unit: float = field(default=1.0, compare=False)  # 1 for margins, 4 for log-odds
    only_hinge: bool = field(default=False, compare=False)  # the loss of all members
    # The last members, which follow each row so closely that their scores promise too few alerts.
    n_drifting: int = field(default=0, compare=False)

    def for_more_classes(self) -> Self:
        """Drop the positive class, which is for two classes only."""
        return replace(self, scored_class=1, follows_rare_class=False)

    @property
    def grid(self) -> Grid:
        if self.as_published:
            return Grid(float(self.threshold or 0.0), self.score_unit)
        return Grid(0.0, self.score_unit, self.only_hinge)
