"""The areas under the ROC and precision-recall curves of a stream."""

import math
from abc import abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skonline._input.options import check_count, check_option
from skonline._input.scores import (
    Label,
    check_labels,
    check_length,
    check_scores,
    check_weights,
    negative_labels,
)
from skonline._persistence import stored_as
from skonline.metrics._base import BinaryMetric
from skonline.metrics._curves import (
    Curve,
    area,
    roc_bounds,
    roc_heights,
    step_bounds,
    step_heights,
    trapezoid_bounds,
    trapezoid_heights,
)
from skonline.metrics._histogram import Floats, ScoreBins, join_adaptive, join_sigmoid, row_bins

_N_BINS = 16_384


class StreamingArea(BinaryMetric):
    """An area under a curve, read from a histogram of each class's scores."""

    _takes_scores = True
    _undefined_when = "it needs rows of both classes, and at most one class was seen"

    # The fields of `ScoreBins`, as a plain tuple so that pickles name no private class.
    _bins: tuple[Floats, ...]

    def __init__(
        self, *, binning: str = "adaptive", n_bins: int = _N_BINS, pos_label: Label | None = None
    ) -> None:
        self.binning = check_option(binning, "binning", ["adaptive", "sigmoid"])
        self.n_bins = check_count(n_bins, "n_bins", at_least=2)
        super().__init__(pos_label=pos_label)

    def update(
        self, y_true: ArrayLike, y_score: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add a chunk of rows. A refused chunk leaves the metric as it was.

        Parameters
        ----------
        y_true : array-like of shape (n_samples,)
            True labels.
        y_score : array-like of shape (n_samples,)
            Scores that rise towards `pos_label`. NaN is refused.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. A row of weight 0 is as if absent.

        Returns
        -------
        self
            The updated metric.
        """
        true, scores = check_labels(y_true, "y_true"), check_scores(y_score, "y_score")
        check_length(len(scores), len(true.codes), "y_score")
        weights = check_weights(sample_weight, len(scores))
        counted = weights > 0
        true = true.select(counted)
        negative = negative_labels(self._negative + true.distinct, self.pos_label)
        self._add(true.equal_to(self.pos_label), scores[counted], weights[counted])
        self._negative = negative
        return self

    def bounds(self) -> tuple[float, float]:
        """Return an interval that holds the exact area, whatever the order within each bin.

        Returns
        -------
        lower, upper : float
            Both equal `get()` while no bin holds two different scores. They are NaN, with a
            warning, while the area is undefined.
        """
        curve = self._curve()
        if curve is None:
            self._warn_undefined()
            return math.nan, math.nan
        estimate, (least, most) = self._heights(curve), self._bounds(curve)
        bins = ScoreBins(*self._bins)
        tied = (bins.lowest == bins.highest)[::-1]
        # The estimate is itself one possible order; rounding must not leave it outside.
        return (
            area(curve, np.where(tied, estimate, np.minimum(least, estimate))),
            area(curve, np.where(tied, estimate, np.maximum(most, estimate))),
        )

    @abstractmethod
    def _heights(self, curve: Curve) -> Floats:
        """Return what each positive row adds to the area, by bin."""

    @abstractmethod
    def _bounds(self, curve: Curve) -> tuple[Floats, Floats]:
        """Return the least and the most that the heights could be."""

    def _curve(self) -> Curve | None:
        """Return the curve, once both classes have been seen."""
        bins = ScoreBins(*self._bins)
        return Curve.of(bins) if bins.positive.any() and bins.negative.any() else None

    def _add(self, positive: NDArray[np.bool_], scores: Floats, weights: Floats) -> None:
        self._join(row_bins(positive, scores, weights), self._shift)

    def _join(self, more: ScoreBins, shift: int) -> None:
        if self.binning == "sigmoid":
            bins = join_sigmoid(ScoreBins(*self._bins), more, self.n_bins)
        else:
            bins, shift = join_adaptive(ScoreBins(*self._bins), more, self.n_bins, shift)
        self._bins, self._shift = tuple(bins), shift

    def _clear(self) -> None:
        self._negative = []
        self._bins = tuple(np.empty(0) for _ in ScoreBins._fields)
        self._shift = 0

    def _absorb(self, other: Self) -> None:
        self._negative = negative_labels(self._negative + other._negative, self.pos_label)
        self._join(ScoreBins(*other._bins), max(self._shift, other._shift))

    def _mirror(self, other: Self, total: float) -> None:
        lowest, highest, positive, negative = (column[::-1] for column in other._bins)
        self._bins = total - highest, total - lowest, negative, positive
        self._shift = other._shift

    def _value(self) -> float:
        curve = self._curve()
        return math.nan if curve is None else area(curve, self._heights(curve))


@stored_as("skonline.metrics")
class StreamingROCAUC(StreamingArea):
    """The area under the ROC curve of a binary stream, in bounded memory.

    The area is undefined until both classes have been seen.

    Parameters
    ----------
    binning : {"adaptive", "sigmoid"}, default="adaptive"
        "adaptive" suits scores of any scale, and is exact up to `n_bins` distinct scores.
        "sigmoid" cuts the sigmoid of the score into even bins, which suits only margins within
        a few units of 0.
    n_bins : int, default=16384
        The most bins to keep, at 32 bytes each.
    pos_label : int, bool or str, default=None
        The positive class. The stream may hold one other label. None means 1, but in a scorer or
        a prequential run it means the model's positive class.

    See Also
    --------
    sklearn.metrics.roc_auc_score : The exact value, from all rows at once.

    Examples
    --------
    >>> from skonline.metrics import StreamingROCAUC
    >>> auc = StreamingROCAUC().update([0, 1], [-2.0, 0.5]).update([0, 1], [0.7, 3.0])
    >>> auc.get()
    0.75
    >>> auc.bounds()
    (0.75, 0.75)
    """

    def _heights(self, curve: Curve) -> Floats:
        return roc_heights(curve)

    def _bounds(self, curve: Curve) -> tuple[Floats, Floats]:
        return roc_bounds(curve)


@stored_as("skonline.metrics")
class StreamingPRAUC(StreamingArea):
    """The area under the precision-recall curve of a binary stream, in bounded memory.

    The area is undefined until both classes have been seen.

    Parameters
    ----------
    summation : {"step", "trapezoid"}, default="step"
        "step" gives the average precision. "trapezoid" joins the curve's points by straight
        lines, and starts it level with its first point.
    binning : {"adaptive", "sigmoid"}, default="adaptive"
        "adaptive" suits scores of any scale, and is exact up to `n_bins` distinct scores.
        "sigmoid" cuts the sigmoid of the score into even bins, which suits only margins within
        a few units of 0.
    n_bins : int, default=16384
        The most bins to keep, at 32 bytes each.
    pos_label : int, bool or str, default=None
        The positive class. The stream may hold one other label. None means 1, but in a scorer or
        a prequential run it means the model's positive class.

    See Also
    --------
    sklearn.metrics.average_precision_score : The exact step sum, from all rows at once.

    Examples
    --------
    >>> from skonline.metrics import StreamingPRAUC
    >>> y, scores = [0, 1, 0, 1], [-2.0, 0.5, 0.7, 3.0]
    >>> round(StreamingPRAUC().update(y, scores).get(), 3)
    0.833
    >>> round(StreamingPRAUC(summation="trapezoid").update(y, scores).get(), 3)
    0.792
    """

    def __init__(
        self,
        *,
        summation: str = "step",
        binning: str = "adaptive",
        n_bins: int = _N_BINS,
        pos_label: Label | None = None,
    ) -> None:
        self.summation = check_option(summation, "summation", ["step", "trapezoid"])
        super().__init__(binning=binning, n_bins=n_bins, pos_label=pos_label)

    def _heights(self, curve: Curve) -> Floats:
        return step_heights(curve) if self.summation == "step" else trapezoid_heights(curve)

    def _bounds(self, curve: Curve) -> tuple[Floats, Floats]:
        return step_bounds(curve) if self.summation == "step" else trapezoid_bounds(curve)

    def _fallback(self) -> float:
        return float(ScoreBins(*self._bins).positive.any())  # The precision at every threshold.


def curve_of(metric: StreamingArea) -> Curve:
    """Return the curve of the rows that an area has seen."""
    if not isinstance(metric, StreamingArea):
        raise TypeError(f"metric must be a StreamingROCAUC or a StreamingPRAUC, got {metric!r}.")
    curve = metric._curve()
    if curve is None:
        raise ValueError("A curve needs rows of both classes, and at most one class was seen.")
    return curve
