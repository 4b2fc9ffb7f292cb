"""Metrics of the confusion matrix: its norm (Ralaivola, NIPS 2012) and balanced accuracy."""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skonline._input.scores import Label, check_known, check_labels, sorted_classes
from skonline._persistence import stored_as
from skonline.metrics._base import StreamingMetric, read_predictions


class ConfusionCounts(StreamingMetric):
    """A metric that is read from the confusion matrix of any number of classes."""

    _undefined_when = "no rows were seen"

    _classes: list[Label]
    # Of shape (n_classes, n_classes): the weight of the rows by true and by predicted class.
    _counts: NDArray[np.float64]

    def __init__(self, *, labels: ArrayLike | None = None) -> None:
        self.labels = (
            None if labels is None else sorted_classes(check_labels(labels, "labels").distinct)
        )
        self._clear()

    def update(
        self, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add a chunk of rows. A refused chunk leaves the metric as it was.

        Parameters
        ----------
        y_true : array-like of shape (n_samples,)
            True labels.
        y_pred : array-like of shape (n_samples,)
            Predicted labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. A row of weight 0 is as if absent.

        Returns
        -------
        self
            The updated metric.
        """
        true, predicted, weights = read_predictions(y_true, y_pred, sample_weight)
        seen = true.distinct + predicted.distinct
        if self.labels is not None:
            check_known(seen, self.labels, "labels")
        classes = sorted_classes(self._classes + seen)
        counts = self._counts_over(classes)
        np.add.at(counts, (true.positions_in(classes), predicted.positions_in(classes)), weights)
        self._classes, self._counts = classes, counts
        return self

    def _counts_over(self, classes: list[Label]) -> NDArray[np.float64]:
        """Return a copy of the counts, with zeros for the classes that are new."""
        if classes == self._classes:
            return np.array(self._counts)
        known = set(self._classes)
        old = np.array([label in known for label in classes])
        counts = np.zeros((len(classes), len(classes)))
        counts[np.ix_(old, old)] = self._counts
        return counts

    def _clear(self) -> None:
        self._classes = []
        self._counts = np.zeros((0, 0))

    def _absorb(self, other: Self) -> None:
        classes = sorted_classes(self._classes + other._classes)
        counts = self._counts_over(classes) + other._counts_over(classes)
        self._classes, self._counts = classes, counts


@stored_as("skonline.metrics")
class StreamingBalancedAccuracy(ConfusionCounts):
    """The mean recall of a stream's classes, however many they are.

    A class counts once it has had a row. The value is undefined before the first row.

    Parameters
    ----------
    labels : array-like of shape (n_classes,), default=None
        The only labels allowed. By default, classes are added as they appear.

    See Also
    --------
    sklearn.metrics.balanced_accuracy_score : The same value, from all rows at once.

    Examples
    --------
    >>> from skonline.metrics import StreamingBalancedAccuracy
    >>> StreamingBalancedAccuracy().update([0] * 99 + [1], [0] * 100).get()
    0.5
    """

    def _value(self) -> float:
        totals = self._counts.sum(axis=1)
        seen = totals > 0
        return (
            float((self._counts.diagonal()[seen] / totals[seen]).mean()) if seen.any() else math.nan
        )


@stored_as("skonline.metrics")
class StreamingConfusionNorm(ConfusionCounts):
    """The confusion norm of a stream with any number of classes. Lower is better.

    See `confusion_norm` for the definition. The norm is undefined before the first row.

    Parameters
    ----------
    labels : array-like of shape (n_classes,), default=None
        The only labels allowed. By default, classes are added as they appear.

    Examples
    --------
    >>> from skonline.metrics import StreamingConfusionNorm
    >>> norm = StreamingConfusionNorm().update(["cat", "dog"], ["cat", "dog"])
    >>> norm.get()
    0.0
    >>> norm.update(["fox", "fox"], ["fox", "dog"]).get()
    0.5
    """

    _sign = -1

    def _value(self) -> float:
        if not self._classes:
            return math.nan
        totals = self._counts.sum(axis=1, keepdims=True)
        rates = self._counts / np.where(totals > 0, totals, 1)
        np.fill_diagonal(rates, 0)
        return float(np.linalg.norm(rates, 2))


def confusion_norm(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute the size of the confusion between classes. Lower is better.

    Entry (p, q) of the confusion matrix is the share of class p that is predicted as q. The norm
    is the largest singular value of this matrix with its diagonal set to zero. A class with no
    true rows has a row of zeros.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        True labels.
    y_pred : array-like of shape (n_samples,)
        Predicted labels.
    labels : array-like of shape (n_classes,), default=None
        The only labels allowed. By default, any.
    sample_weight : array-like of shape (n_samples,), default=None
        Non-negative weights.

    Returns
    -------
    float
        0 for perfect predictions, and at least 1 when all of a class is taken for one other.

    Examples
    --------
    An error rate of 1% can hide the loss of a whole class:

    >>> from skonline.metrics import confusion_norm
    >>> confusion_norm([0] * 99 + [1], [0] * 100)
    1.0
    """
    return StreamingConfusionNorm(labels=labels).update(y_true, y_pred, sample_weight).get()
