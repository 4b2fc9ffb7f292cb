"""Scorers for scikit-learn's searches."""

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.utils.metadata_routing import UNCHANGED, MetadataRequest

from skonline._input.scores import Label, check_known, check_label
from skonline._persistence import stamp, stored_as, unstamp
from skonline.metrics._base import BinaryMetric, StreamingMetric, named_class, value_to_rank
from skonline.metrics._choice import metric_by_name, metric_for, singled_out
from skonline.metrics._responses import classes_of, pos_label_of, response_for


@stored_as("skonline.metrics")
class _StreamingScorer:
    """A callable ``scorer(estimator, X, y_true)``.

    It is not built on ``make_scorer``, whose scorers share a cache of responses that ignores
    `pos_label`, so that one of them can be handed scores that point the wrong way.
    """

    def __init__(
        self, metric: StreamingMetric, made_by: str, pos_label: Label | None, *, binary_only: bool
    ) -> None:
        self._metric = metric
        self._pos_label = pos_label
        self._binary_only = binary_only
        self._made_by = made_by
        self._weight_request: bool | str | None = True

    def __call__(
        self, estimator: Any, X: Any, y_true: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        classes = classes_of(estimator)
        pos_label = self._pos_label if self._binary_only or len(classes) <= 2 else None
        if pos_label is None and len(classes) <= 2:
            pos_label = pos_label_of(estimator)
        metric = metric_for(self._metric, pos_label, classes)
        metric.update(y_true, response_for(metric, estimator, X), sample_weight)
        if isinstance(metric, BinaryMetric):
            check_known(metric._negative, classes, "the classifier's classes_")
        return metric._sign * value_to_rank(metric, warn=True)

    def set_score_request(self, *, sample_weight: bool | str | None = UNCHANGED) -> Self:
        """Say whether, or under which name, metadata routing passes weights to this scorer."""
        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                "set_score_request needs sklearn.set_config(enable_metadata_routing=True)."
            )
        if sample_weight != UNCHANGED:
            self._request(sample_weight)  # This refuses a bad alias before it is kept.
            self._weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Return what this scorer asks of metadata routing: by default, the weights."""
        return self._request(self._weight_request)

    def _request(self, alias: bool | str | None) -> MetadataRequest:
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=alias)
        return request

    def _accept_sample_weight(self) -> bool:
        # Multi-metric searches call this on every scorer when metadata routing is off.
        return True

    def __repr__(self) -> str:
        return self._made_by

    def __getstate__(self) -> dict[str, Any]:
        return stamp(self.__dict__)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(unstamp(state, self))


def get_scorer(name: str, pos_label: Label | None = None) -> _StreamingScorer:
    """Return a scorer for any classifier, to pass as `scoring` in scikit-learn.

    With more than two classes, F1, precision, recall and the areas are averaged over the classes,
    each against the rest. Where a value is undefined, as on a fold without positive rows, the
    scorer warns and gives what scikit-learn's does: 0, or NaN for "roc_auc".

    Parameters
    ----------
    name : str
        "f1", "precision", "recall", "balanced_accuracy", "roc_auc", "average_precision",
        "pr_auc_trapezoid", "neg_log_loss", "neg_confusion_norm" or "alert_rate". The last is the
        share of rows predicted positive: one to report, and not to choose a model by.
    pos_label : int, bool or str, default=None
        The positive one of two classes. By default it is the ``pos_label_`` of the classifier,
        or of a pipeline's last step, and else ``classes_[1]``. The balanced accuracy, the log
        loss and the confusion norm have no use for it.

    Returns
    -------
    callable
        ``scorer(estimator, X, y_true, sample_weight=None)``. Greater is better.

    See Also
    --------
    make_streaming_scorer : A scorer from a metric with other parameters.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skonline.metrics import get_scorer
    >>> X, y = [[0], [1], [8], [9]], ["legit", "legit", "fraud", "fraud"]
    >>> get_scorer("roc_auc", pos_label="fraud")(LogisticRegression().fit(X, y), X, y)
    1.0
    """
    metric, _ = metric_by_name(name)
    if pos_label is None:
        return _StreamingScorer(metric, f"get_scorer({name!r})", None, binary_only=False)
    label = check_label(pos_label, "pos_label")
    made_by = f"get_scorer({name!r}, pos_label={label!r})"
    return _StreamingScorer(metric, made_by, label, binary_only=True)


def make_streaming_scorer(metric: StreamingMetric) -> _StreamingScorer:
    """Turn a streaming metric into a scorer for any classifier.

    Parameters
    ----------
    metric : streaming metric
        Only its parameters are used: each call of the scorer starts from no rows. Without a
        `pos_label`, it takes the classifier's positive class as :func:`get_scorer` does, or the
        macro average of more than two classes.

    Returns
    -------
    callable
        ``scorer(estimator, X, y_true, sample_weight=None)``. Greater is better, so the log loss
        and the confusion norm are negated.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skonline.metrics import StreamingFScore, make_streaming_scorer
    >>> X, y = [[0], [1], [8], [9]], [0, 0, 1, 1]
    >>> f2 = make_streaming_scorer(StreamingFScore(beta=2))
    >>> f2(LogisticRegression().fit(X, y), X, y)
    1.0
    """
    if not isinstance(metric, StreamingMetric):
        raise TypeError(
            f"metric must be a streaming metric, such as StreamingFScore(); got {metric!r}."
        )
    label = named_class(metric)
    made_by = f"make_streaming_scorer({metric!r})"
    return _StreamingScorer(
        metric._fresh(), made_by, label, binary_only=singled_out(metric) is not None
    )
