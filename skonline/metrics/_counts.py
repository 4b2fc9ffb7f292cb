"""Metrics of a binary stream that are read from its table of true against predicted classes."""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skonline._input.options import check_beta
from skonline._input.scores import Label, Labels, check_label, negative_labels, sorted_classes
from skonline._persistence import stored_as
from skonline.metrics._base import BinaryMetric, read_predictions


def ratio(part: float, whole: float) -> float:
    """Return the share, or NaN if there is nothing to share."""
    return float(part / whole) if whole else math.nan


class BinaryCounts(BinaryMetric):
    """A metric that is read from the table of true against predicted classes."""

    # Of shape (2, 2): the weight of the rows by true and by predicted class. Index 1 is positive.
    _counts: NDArray[np.float64]

    def update(
        self, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add a chunk of rows. A refused chunk leaves the metric as it was.

        Parameters
        ----------
        y_true : array-like of shape (n_samples,)
            True labels.
        y_pred : array-like of shape (n_samples,)
            Predicted labels, not scores.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. A row of weight 0 is as if absent.

        Returns
        -------
        self
            The updated metric.
        """
        self._count(*read_predictions(y_true, y_pred, sample_weight))
        return self

    def _count(self, true: Labels, predicted: Labels, weights: NDArray[np.float64]) -> None:
        seen = self._negative + true.distinct + predicted.distinct
        self._negative = negative_labels(seen, self.pos_label)
        self._add(true.equal_to(self.pos_label), predicted.equal_to(self.pos_label), weights)

    def _add(
        self, positive: NDArray[np.bool_], flagged: NDArray[np.bool_], weights: NDArray[np.float64]
    ) -> None:
        self._counts = self._counts + np.bincount(2 * positive + flagged, weights, 4).reshape(2, 2)

    def _clear(self) -> None:
        self._negative = []
        self._counts = np.zeros((2, 2))

    def _absorb(self, other: Self) -> None:
        self._negative = negative_labels(self._negative + other._negative, self.pos_label)
        self._counts = self._counts + other._counts

    def _mirror(self, other: Self, total: float) -> None:
        self._counts = other._counts[::-1, ::-1].copy()

    def _fallback(self) -> float:
        return 0.0


@stored_as("skonline.metrics")
class StreamingFScore(BinaryCounts):
    """The F-beta score of a binary stream, exactly and in constant memory.

    The score is undefined until a row is either positive or predicted to be.

    Parameters
    ----------
    beta : float, default=1.0
        How many times as much recall matters as precision.
    pos_label : int, bool or str, default=None
        The positive class. The stream may hold one other label. None means 1, but in a scorer or
        a prequential run it means the model's positive class.

    See Also
    --------
    sklearn.metrics.fbeta_score : The same value, from all rows at once.

    Examples
    --------
    >>> from skonline.metrics import StreamingFScore
    >>> f1 = StreamingFScore(pos_label="fraud")
    >>> f1.update(["fraud", "legit"], ["fraud", "legit"]).get()
    1.0
    >>> f1.update(["fraud", "legit"], ["legit", "fraud"]).get()
    0.5
    """

    _undefined_when = "no row is positive or predicted to be"

    def __init__(self, *, beta: float = 1.0, pos_label: Label | None = None) -> None:
        self.beta = check_beta(beta)
        super().__init__(pos_label=pos_label)

    def _value(self) -> float:
        (_, false_alarms), (misses, hits) = self._counts
        weighted_hits = (1 + self.beta**2) * hits
        return ratio(weighted_hits, weighted_hits + self.beta**2 * misses + false_alarms)


@stored_as("skonline.metrics")
class StreamingPrecision(BinaryCounts):
    """The share of a binary stream's alerts that are right, exactly and in constant memory.

    It is undefined until a row is predicted to be positive.

    Parameters
    ----------
    pos_label : int, bool or str, default=None
        The positive class. The stream may hold one other label. None means 1, but in a scorer or
        a prequential run it means the model's positive class.

    See Also
    --------
    sklearn.metrics.precision_score : The same value, from all rows at once.

    Examples
    --------
    >>> from skonline.metrics import StreamingPrecision
    >>> StreamingPrecision().update([1, 0], [1, 1]).update([1, 1], [1, 1]).get()
    0.75
    """

    _undefined_when = "no row is predicted to be positive"

    def _value(self) -> float:
        return ratio(self._counts[1, 1], self._counts[:, 1].sum())


@stored_as("skonline.metrics")
class StreamingRecall(BinaryCounts):
    """The share of a binary stream's positive rows that are found, exactly and in constant memory.

    It is undefined until a row is positive.

    Parameters
    ----------
    pos_label : int, bool or str, default=None
        The positive class. The stream may hold one other label. None means 1, but in a scorer or
        a prequential run it means the model's positive class.

    See Also
    --------
    sklearn.metrics.recall_score : The same value, from all rows at once.

    Examples
    --------
    >>> from skonline.metrics import StreamingRecall
    >>> StreamingRecall().update([1, 0], [1, 1]).update([1, 0], [0, 0]).get()
    0.5
    """

    _undefined_when = "no row is positive"

    def _value(self) -> float:
        return ratio(self._counts[1, 1], self._counts[1].sum())


@stored_as("skonline.metrics")
class StreamingAlertRate(BinaryCounts):
    """The share of a stream's rows that are predicted to be positive: the load of reviewing them.

    It is undefined before the first row.

    Parameters
    ----------
    pos_label : int, bool or str, default=None
        The positive class. The stream may hold one other label. None means 1, but in a scorer or
        a prequential run it means the model's positive class.
    neg_label : int, bool or str, default=None
        The one class that is no alert, such as "normal". With it, the stream may hold any number
        of classes, and `pos_label` is not used.

    See Also
    --------
    RecallAtAlertRate : The objective that holds a model to such a rate.

    Examples
    --------
    >>> from skonline.metrics import StreamingAlertRate
    >>> StreamingAlertRate().update([1, 0, 0, 1], [1, 0, 0, 0]).get()
    0.25
    >>> states = ["normal", "leak", "normal", "wear"]
    >>> StreamingAlertRate(neg_label="normal").update(states, states).get()
    0.5
    """

    _undefined_when = "no rows were seen"

    def __init__(self, *, pos_label: Label | None = None, neg_label: Label | None = None) -> None:
        self.neg_label = None if neg_label is None else check_label(neg_label, "neg_label")
        super().__init__(pos_label=pos_label)

    def _count(self, true: Labels, predicted: Labels, weights: NDArray[np.float64]) -> None:
        if self.neg_label is None:
            super()._count(true, predicted, weights)
            return
        sorted_classes([self.neg_label, *true.distinct, *predicted.distinct])  # Refuses a mix.
        self._add(~true.equal_to(self.neg_label), ~predicted.equal_to(self.neg_label), weights)

    def _value(self) -> float:
        return ratio(self._counts[:, 1].sum(), self._counts.sum())

    def _fallback(self) -> float:
        return math.nan
