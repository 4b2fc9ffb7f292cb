"""Reading a classifier, through any wrappers: its classes, and the output that a metric takes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.frozen import FrozenEstimator
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skonline._input.scores import Label, check_labels, class_list
from skonline.metrics._areas import StreamingArea
from skonline.metrics._base import StreamingMetric
from skonline.metrics._log_loss import StreamingLogLoss
from skonline.metrics._macro import _MacroAverage

_FOR_ONE_CLASS = ["decision_function", "predict_proba"]
# A softmax model's margins are defined only up to a shift per row, so they rank poorly.
_FOR_ALL_CLASSES = ["predict_proba", "decision_function"]

# The models in these solve other problems, with labels and scores of their own.
_Reduction = OneVsRestClassifier | OneVsOneClassifier | OutputCodeClassifier
# Where wrappers keep the model that predicts: fitted ones first, and then their templates.
_INNER = ("best_estimator_", "final_estimator_", "estimator_", "estimator")


def _layers(estimator: Any) -> Iterator[Any]:
    """Yield `estimator`, and each model inside whose scores it hands on."""
    while estimator is not None and not isinstance(estimator, _Reduction):
        if isinstance(estimator, FrozenEstimator):
            estimator = estimator.estimator
        elif isinstance(estimator, Pipeline):
            estimator = estimator.steps[-1][1]
        else:
            yield estimator
            inner = (getattr(estimator, name, None) for name in _INNER)
            estimator = next((model for model in inner if model is not None), None)


def pos_label_of(estimator: Any) -> Any:
    """Return the positive class of the model that predicts, or None if it has none.

    That is its ``pos_label_``. A model without one, or not yet fitted, goes by its `pos_label`.
    """
    for model in _layers(estimator):
        label = getattr(model, "pos_label_", getattr(model, "pos_label", None))
        if label is None:
            continue
        inner, outer = (list(getattr(each, "classes_", ())) for each in (model, estimator))
        # A wrapper may have recoded the labels, which keeps their order.
        is_recoded = label in inner and len(outer) == len(inner) and outer != inner
        return outer[inner.index(label)] if is_recoded else label
    return None


def named_pos_label(estimator: Any) -> Any:
    """Return the `pos_label` that the model which predicts was given, or None."""
    labels = (getattr(model, "pos_label", None) for model in _layers(estimator))
    return next((label for label in labels if label is not None), None)


def _scores_pairs(estimator: Any) -> bool:
    """Tell whether ``decision_function`` has a column for each pair of classes.

    Its shape does not tell: three classes make three pairs.
    """
    return any(getattr(m, "decision_function_shape", None) == "ovo" for m in _layers(estimator))


def classes_of(estimator: Any) -> list[Label]:
    """Return a fitted classifier's classes, in the order of its columns."""
    if not hasattr(estimator, "classes_"):
        check_is_fitted(estimator)
        raise TypeError(f"{type(estimator).__name__} is not a classifier: it has no classes_.")
    return class_list(estimator.classes_, "classes")


def position_of(label: Label, classes: list[Label], name: str = "pos_label") -> int:
    """Return the place of the class that a parameter names."""
    if label not in classes:
        raise ValueError(f"{name}={label!r} is not among the classes {classes}.")
    return classes.index(label)


class Responses:
    """A classifier's output for the rows of X, computed once however many metrics read it."""

    def __init__(self, estimator: Any, X: Any) -> None:
        self._estimator, self._X = estimator, X
        self._outputs: dict[str, NDArray[Any]] = {}

    def for_metric(self, metric: StreamingMetric) -> NDArray[Any]:
        """Return what ``metric.update`` wants: labels, or scores that rise towards its class."""
        if isinstance(metric, StreamingArea):
            return self.scores_towards(metric.pos_label)
        if isinstance(metric, StreamingLogLoss):
            return self._columns(metric.labels, ["predict_proba"])
        if isinstance(metric, _MacroAverage) and metric._takes_scores:
            return self._columns(metric.classes, _FOR_ALL_CLASSES)
        return self.labels()

    def labels(self) -> NDArray[Any]:
        """Return the predicted classes."""
        return self._output("predict")

    @property
    def has_scores(self) -> bool:
        return any(hasattr(self._estimator, method) for method in _FOR_ONE_CLASS)

    def scores_towards(self, label: Label) -> NDArray[Any]:
        """Return scores that rise towards one class."""
        position_of(label, classes_of(self._estimator))
        return self._columns([label], _FOR_ONE_CLASS)[:, 0]

    def scores_of_labels(self) -> NDArray[Any]:
        """Return each row's score for the class that it is predicted to have."""
        classes = classes_of(self._estimator)
        predicted = check_labels(self.labels(), "y_pred").positions_in(classes)
        return self._columns(classes, _FOR_ALL_CLASSES)[np.arange(len(predicted)), predicted]

    def _output(self, method: str) -> NDArray[Any]:
        if method not in self._outputs:
            self._outputs[method] = np.asarray(getattr(self._estimator, method)(self._X))
        return self._outputs[method]

    def _columns(self, labels: Sequence[Label], methods: list[str]) -> NDArray[Any]:
        """Return a column of scores for each label, from the first of `methods` that there is.

        A class that the model does not know yet has the lowest score that there can be.
        """
        estimator, name = self._estimator, type(self._estimator).__name__
        classes = classes_of(estimator)
        method = next((method for method in methods if hasattr(estimator, method)), None)
        if method is None and methods == ["predict_proba"]:
            raise AttributeError(
                f"The log loss needs probabilities, but {name} has no predict_proba. skonline's "
                "self-tuning classifiers have it with calibrate=True."
            )
        if method is None:
            raise AttributeError(f"{name} gives no scores: it has neither {' nor '.join(methods)}.")
        scores, are_margins = self._output(method), method == "decision_function"
        if len(classes) == 2 and scores.shape[1:] in [(), (1,)]:
            second = scores.astype(np.float64)  # A single column rises towards classes_[1].
            scores = np.column_stack([-second if are_margins else 1 - second, second])
        elif scores.shape[1:] != (len(classes),) or (are_margins and _scores_pairs(estimator)):
            raise ValueError(
                f"{name}.{method} must give one column for each of {len(classes)} classes, and "
                "not one for each pair, as decision_function_shape='ovo' does."
            )
        column_of = {label: column for column, label in enumerate(classes)}
        if not column_of.keys() >= set(labels):
            lowest = np.full(len(scores), -np.inf if are_margins else 0.0)
            scores = np.column_stack([scores, lowest])
        return scores[:, [column_of.get(label, -1) for label in labels]]


def response_for(metric: StreamingMetric, estimator: Any, X: Any) -> NDArray[Any]:
    """Return what ``metric.update`` wants of a classifier on these rows."""
    return Responses(estimator, X).for_metric(metric)
