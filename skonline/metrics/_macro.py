"""A binary metric averaged over many classes, each against the rest."""

import copy
import math
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from skonline._input.scores import (
    Label,
    check_known,
    check_labels,
    check_length,
    check_scores,
    check_weights,
    sorted_classes,
)
from skonline._persistence import stored_as
from skonline.metrics._areas import StreamingArea
from skonline.metrics._base import (
    BinaryMetric,
    StreamingMetric,
    read_predictions,
    value_or_nan,
    value_to_rank,
)
from skonline.metrics._counts import BinaryCounts


@stored_as("skonline.metrics")
class _MacroAverage(StreamingMetric):
    """The plain mean of `metric` over the classes, or its value for `pos_label` against the rest.

    An area takes one column of scores for each of `classes`, and leaves out a class without rows.
    The other metrics take predicted labels, and average over the classes that are true or
    predicted: also those outside `classes`, which a model can only get wrong.
    """

    _undefined_when = "too few classes were seen"

    _parts: dict[Label, BinaryMetric]

    def __init__(
        self, metric: BinaryMetric, classes: list[Label], pos_label: Label | None = None
    ) -> None:
        self.metric = metric
        self.classes = classes
        self.pos_label = pos_label
        self._takes_scores = metric._takes_scores
        self._clear()

    def update(
        self, y_true: ArrayLike, response: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add a chunk of rows. A refused chunk leaves the metric as it was."""
        if self._takes_scores:
            self._update_areas(y_true, np.asarray(response), sample_weight)
        else:
            self._update_counts(y_true, response, sample_weight)
        return self

    def _update_counts(
        self, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None
    ) -> None:
        true, predicted, weights = read_predictions(y_true, y_pred, sample_weight)
        parts = self._parts_over([*self._parts, *true.distinct, *predicted.distinct])
        for label, part in parts.items():
            assert isinstance(part, BinaryCounts)
            part._add(true.equal_to(label), predicted.equal_to(label), weights)
        self._parts = parts

    def _update_areas(
        self, y_true: ArrayLike, y_score: np.ndarray, sample_weight: ArrayLike | None
    ) -> None:
        true = check_labels(y_true, "y_true")
        check_length(len(y_score), len(true.codes), "y_score")
        weights = check_weights(sample_weight, len(y_score))
        counted = weights > 0
        true = true.select(counted)
        check_known(true.distinct, self.classes, "the classifier's classes_")
        parts = self._parts_over(self.classes)
        for label, column in zip(self.classes, y_score.T, strict=True):
            part, scores = parts[label], check_scores(column, "y_score")
            assert isinstance(part, StreamingArea)
            part._add(true.equal_to(label), scores[counted], weights[counted])
        self._parts = parts

    def _parts_over(self, labels: list[Label]) -> dict[Label, BinaryMetric]:
        """Return a copy of each label's metric, which is empty if the label is new."""
        return {
            label: copy.copy(self._parts.get(label, self.metric))
            for label in sorted_classes(labels)
        }

    def _start_from(self, binary: BinaryCounts, pair: list[Label]) -> None:
        """Take over the counts of a stream that has had this pair of classes."""
        for label in pair:
            counts = binary._counts if label == binary.pos_label else binary._counts[::-1, ::-1]
            if counts[1].any() or counts[:, 1].any():
                self._parts[label] = part = binary._fresh()
                part._counts = counts.copy()

    def _clear(self) -> None:
        self._parts = {}

    def _absorb(self, other: Self) -> None:
        parts = self._parts_over([*self._parts, *other._parts])
        for label, theirs in other._parts.items():
            parts[label]._absorb(theirs)
        self._parts = parts
        if not set(other.classes) <= set(self.classes):
            self.classes = sorted_classes(self.classes + other.classes)

    def _value(self) -> float:
        if self.pos_label is not None:
            return self._parts.get(self.pos_label, self.metric)._value()
        # Left out, a class that is never predicted would raise the mean precision.
        read = value_or_nan if self._takes_scores else partial(value_to_rank, warn=False)
        defined = [value for value in map(read, self._parts.values()) if not math.isnan(value)]
        return math.fsum(defined) / len(defined) if defined else math.nan

    def _fallback(self) -> float:
        if self.pos_label is not None:
            return self._parts.get(self.pos_label, self.metric)._fallback()
        # All rows are of one class, whose fallback is the greatest.
        return max((part._fallback() for part in self._parts.values()), default=math.nan)

    def _settings(self) -> dict[str, object]:
        own = {"metric": type(self.metric), "pos_label": self.pos_label}
        return self.metric._settings() | own

    def __repr__(self) -> str:
        if self.pos_label is not None:
            return f"<{self.metric!r} against the other classes>"
        return f"<macro average of {self.metric!r}>"
