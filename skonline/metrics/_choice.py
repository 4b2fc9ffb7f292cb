"""Choosing a metric by its name, and adapting it to a classifier's classes as these grow."""

from collections.abc import Callable
from functools import partial

from numpy.typing import ArrayLike

from skonline._input.options import check_option
from skonline._input.scores import Label, class_list, sorted_classes
from skonline.metrics._areas import StreamingPRAUC, StreamingROCAUC
from skonline.metrics._base import BinaryMetric, StreamingMetric, named_class
from skonline.metrics._confusion import (
    ConfusionCounts,
    StreamingBalancedAccuracy,
    StreamingConfusionNorm,
)
from skonline.metrics._counts import (
    BinaryCounts,
    StreamingAlertRate,
    StreamingFScore,
    StreamingPrecision,
    StreamingRecall,
)
from skonline.metrics._log_loss import StreamingLogLoss
from skonline.metrics._macro import _MacroAverage
from skonline.metrics._responses import position_of

_METRICS: dict[str, Callable[[], StreamingMetric]] = {
    "f1": StreamingFScore,
    "precision": StreamingPrecision,
    "recall": StreamingRecall,
    "alert_rate": StreamingAlertRate,
    "balanced_accuracy": StreamingBalancedAccuracy,
    "roc_auc": StreamingROCAUC,
    "pr_auc_trapezoid": partial(StreamingPRAUC, summation="trapezoid"),
    "average_precision": partial(StreamingPRAUC, summation="step"),
    "neg_log_loss": StreamingLogLoss,
    "neg_confusion_norm": StreamingConfusionNorm,
}


def metric_by_name(
    name: str, pos_label: Label | None = None, classes: ArrayLike | None = None
) -> tuple[StreamingMetric, int]:
    """Return an empty metric for a scorer's name, and the sign that makes greater better.

    Given a classifier's `classes`, in the order of its ``classes_``, `pos_label` defaults to the
    second of two, and more than two give a macro average. Without them it defaults to 1.
    """
    metric = _METRICS[check_option(name, "The scorer's name", _METRICS)]()
    if classes is not None:
        metric = metric_for(metric, pos_label, class_list(classes, "classes"))
    elif pos_label is not None and isinstance(metric, BinaryMetric):
        metric = metric._fresh(pos_label=pos_label)
    return metric, metric._sign


def metric_for(
    metric: StreamingMetric, pos_label: Label | None, classes: list[Label]
) -> StreamingMetric:
    """Return an empty metric like `metric` that suits a classifier with these classes."""
    if isinstance(metric, StreamingLogLoss):
        return metric._fresh(labels=classes)
    if isinstance(metric, StreamingAlertRate) and metric.neg_label is not None:
        position_of(metric.neg_label, classes, "neg_label")
        return metric._fresh()
    if not isinstance(metric, BinaryMetric):
        return metric._fresh()
    if len(classes) > 2:
        if isinstance(metric, StreamingAlertRate):
            raise ValueError(
                f"With {len(classes)} classes, the alert rate must know which one is no alert: "
                "use StreamingAlertRate(neg_label=...)."
            )
        if pos_label is not None:
            raise ValueError(
                f"pos_label={pos_label!r} needs two classes, but there are {len(classes)}. "
                "Leave it out to average over the classes."
            )
        return _MacroAverage(metric._fresh(), classes)
    if pos_label is None and len(classes) < 2:
        raise ValueError(f"The classifier knows only {classes}, so it has no positive class.")
    position = 1 if pos_label is None else position_of(pos_label, classes)
    return metric._fresh(pos_label=classes[position])


def singled_out(metric: StreamingMetric) -> Label | None:
    """Return the one of many classes that a metric measures against the rest, if any.

    With ``pos_label=1`` it gives the macro average, as it does with no class.
    """
    label = named_class(metric)
    return None if label == 1 else label


def metric_for_stream(
    metric: StreamingMetric, pos_label: Label | None, classes: list[Label]
) -> StreamingMetric:
    """Return an empty copy of a metric for a stream with these classes.

    Of two classes, `pos_label` is positive unless the metric names its own. Of more, the class
    that it names is measured against the rest.
    """
    if len(classes) <= 2:
        own = named_class(metric)
        return metric_for(metric, pos_label if own is None else own, classes)
    label = singled_out(metric)
    if (
        label is None
        or isinstance(metric, StreamingAlertRate)
        or not isinstance(metric, BinaryMetric)
    ):
        return metric_for(metric, None, classes)
    position_of(label, classes)
    return _MacroAverage(metric._fresh(), classes, label)


def with_more_classes(
    metric: StreamingMetric, old: list[Label], new: list[Label], pos_label: Label | None
) -> StreamingMetric:
    """Return a metric that goes on from `metric` once the classes have grown from `old` to `new`.

    A binary one becomes a macro average, or follows `pos_label` against the rest. Its counts are
    kept. An area of two classes starts again, as their one score has another scale than a
    column for each class.
    """
    grown: StreamingMetric
    if isinstance(metric, StreamingAlertRate):
        if metric.neg_label is not None:
            return metric
        grown = StreamingAlertRate(neg_label=old[1 - old.index(metric.pos_label)])
        grown._counts = metric._counts
        return grown
    if isinstance(metric, BinaryMetric):
        grown = _MacroAverage(metric._fresh(), new, pos_label)
        if isinstance(metric, BinaryCounts):
            grown._start_from(metric, old)
        return grown
    if isinstance(metric, _MacroAverage):
        return _changed(metric, classes=new)
    if isinstance(metric, StreamingLogLoss):
        return _changed(metric, labels=new)
    if isinstance(metric, ConfusionCounts) and metric.labels is not None:
        return _changed(metric, labels=sorted_classes(metric.labels + new))
    return metric


def _changed(metric: StreamingMetric, **parameters: list[Label]) -> StreamingMetric:
    """Return a metric with other parameters that has seen the same rows."""
    changed = metric._fresh(**parameters)
    changed._absorb(metric)
    return changed
