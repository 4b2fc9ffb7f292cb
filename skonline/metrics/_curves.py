"""Curves, their areas and the bounds on these, from a histogram that holds both classes."""

from typing import NamedTuple

import numpy as np

from skonline.metrics._histogram import Floats, ScoreBins


class Curve(NamedTuple):
    """The weight of each class at or above each cut, from the highest cut down.

    The arrays have the shape (n_bins + 1,). Entry 0 stands for a cut above all scores, and entry
    i for the lowest score of the i-th highest bin.
    """

    cuts: Floats
    true_positives: Floats
    false_positives: Floats

    @classmethod
    def of(cls, bins: ScoreBins) -> "Curve":
        """Add up the weights of a histogram, from its highest bin down."""
        return cls(
            np.append(np.inf, bins.lowest[::-1]),
            np.append(0.0, np.cumsum(bins.positive[::-1])),
            np.append(0.0, np.cumsum(bins.negative[::-1])),
        )

    @property
    def recall(self) -> Floats:
        return self.true_positives / self.true_positives[-1]

    @property
    def false_positive_rate(self) -> Floats:
        return self.false_positives / self.false_positives[-1]

    @property
    def precision(self) -> Floats:
        """The precision at each cut. The first cut flags no row, and repeats the second's."""
        precision = _precision(self.true_positives[1:], self.false_positives[1:])
        return np.append(precision[0], precision)


# An area is a mean of *heights*, an ndarray of shape (n_bins,) from the highest bin down: what each
# positive row in a bin adds, if the bin's rows count as tied. Its *bounds* are two such arrays: the
# least and the most that any order of those rows could give.


def roc_heights(curve: Curve) -> Floats:
    """A positive row adds the share of negative rows below it, and half of those tied with it."""
    least, most = roc_bounds(curve)
    return (most + least) / 2


def roc_bounds(curve: Curve) -> tuple[Floats, Floats]:
    below = 1 - curve.false_positive_rate
    return below[1:], below[:-1]


def step_heights(curve: Curve) -> Floats:
    """A positive row adds the precision at its own score."""
    return curve.precision[1:]


def step_bounds(curve: Curve) -> tuple[Floats, Floats]:
    """At worst the positives trail the bin's negatives one by one; at best they lead as one tie."""
    tp, fp = curve.true_positives, curve.false_positives
    return _mean_precision(tp[:-1], tp[1:], fp[1:]), _precision(tp[1:], fp[:-1])


def trapezoid_heights(curve: Curve) -> Floats:
    """A positive row adds the mean of the precisions at its own score and just above it."""
    precision = curve.precision
    return (precision[:-1] + precision[1:]) / 2


def trapezoid_bounds(curve: Curve) -> tuple[Floats, Floats]:
    """Precision is concave in the true positives: trapezoids lie between its chord and integral."""
    tp, fp = curve.true_positives, curve.false_positives
    chord = (_precision(tp[:-1], fp[1:]) + _precision(tp[1:], fp[1:])) / 2
    return chord, _mean_precision(tp[:-1], tp[1:], fp[:-1])


def area(curve: Curve, heights: Floats) -> float:
    """Return the mean of the bins' heights, weighted by their positive rows."""
    widths = np.diff(curve.true_positives)
    return float((widths * heights).sum() / widths.sum())


def _precision(tp: Floats, fp: Floats) -> Floats:
    return np.divide(tp, tp + fp, out=np.ones_like(tp), where=fp > 0)


def _mean_precision(start: Floats, stop: Floats, fp: Floats) -> Floats:
    """Return the mean of t / (t + fp) for t from `start` to `stop`."""
    mean = _precision(start, fp)
    varies = (stop > start) & (fp > 0)
    width, start, fp = (stop - start)[varies], start[varies], fp[varies]
    mean[varies] = 1 - fp / width * np.log1p(width / (start + fp))
    return np.maximum(mean, 0)
