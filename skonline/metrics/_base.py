"""What all streaming metrics share: reading, merging, resetting and pickling."""

import copy
import inspect
import math
import warnings
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import UndefinedMetricWarning

from skonline._input.scores import (
    Label,
    Labels,
    check_label,
    check_labels,
    check_length,
    check_weights,
)
from skonline._persistence import stamp, unstamp


class StreamingMetric(ABC):
    """A metric that is fed a chunk at a time.

    Subclasses check a whole chunk before they change anything. They replace their arrays and
    never write into them, so that a memory-mapped metric goes on and copies can be shallow.
    """

    # Whether `update` wants scores and not predicted labels.
    _takes_scores = False
    # −1 where lower is better.
    _sign = 1
    # Completes the warning that the value is undefined.
    _undefined_when: str

    @abstractmethod
    def update(
        self, y_true: ArrayLike, response: ArrayLike, /, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add a chunk of rows."""

    @abstractmethod
    def _clear(self) -> None:
        """Set the state to that of an empty stream."""

    @abstractmethod
    def _absorb(self, other: Self) -> None:
        """Add the state of a metric with the same parameters."""

    @abstractmethod
    def _value(self) -> float:
        """Return the value, or NaN without a warning."""

    def _fallback(self) -> float:
        """Return what scikit-learn's scorer gives where the value is undefined."""
        return math.nan

    def get(self) -> float:
        """Return the value over all rows so far.

        Returns
        -------
        float
            NaN, with an `UndefinedMetricWarning`, while the value is undefined.
        """
        value = self._value()
        if math.isnan(value):
            self._warn_undefined()
        return value

    def merge(self, other: Self) -> Self:
        """Combine two streams, and leave both metrics as they are.

        Parameters
        ----------
        other : streaming metric
            A metric of the same class, with the same parameters.

        Returns
        -------
        streaming metric
            A new metric that has seen the rows of both.
        """
        if type(other) is not type(self):
            raise TypeError(f"Cannot merge {type(self).__name__} with {type(other).__name__}.")
        theirs = other._settings()
        for name, ours in self._settings().items():
            if ours != theirs[name]:
                raise ValueError(
                    f"Cannot merge metrics that differ in {name}: {ours!r} and {theirs[name]!r}."
                )
        merged = copy.copy(self)
        merged._absorb(other)
        return merged

    def reset(self) -> Self:
        """Forget all rows, and keep the parameters.

        Returns
        -------
        self
            The metric, as if new.
        """
        self._clear()
        return self

    def _parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def _settings(self) -> dict[str, Any]:
        """Return what two metrics must agree on to be merged."""
        return self._parameters()

    def _fresh(self, **changes: Any) -> Self:
        """Return an empty metric with the same parameters, but for `changes`."""
        return type(self)(**self._parameters() | changes)

    def _warn_undefined(self, value: float = math.nan) -> None:
        warnings.warn(
            f"{self!r} is undefined, and so {'NaN' if math.isnan(value) else value}: "
            f"{self._undefined_when}.",
            UndefinedMetricWarning,
            stacklevel=3,
        )

    def __repr__(self) -> str:
        signature = inspect.signature(type(self)).parameters
        changed = (
            f"{name}={value!r}"
            for name, value in self._parameters().items()
            if value != signature[name].default
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def __getstate__(self) -> dict[str, Any]:
        return stamp(self.__dict__)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(unstamp(state, self))


class BinaryMetric(StreamingMetric):
    """A metric of one class against one other.

    Given no class, it counts 1 as positive when it is used alone. Scorers and the stream tools
    then give it the positive class of the model that they measure.
    """

    # The label other than `pos_label`, once a row has had it. Until then the list is empty.
    _negative: list[Label]

    def __init__(self, *, pos_label: Label | None = None) -> None:
        self._names_class = pos_label is not None
        self.pos_label = 1 if pos_label is None else check_label(pos_label, "pos_label")
        self._clear()

    def _parameters(self) -> dict[str, Any]:
        return self._settings() | {"pos_label": named_class(self)}

    def _settings(self) -> dict[str, Any]:
        return super()._parameters()

    @abstractmethod
    def _mirror(self, other: Self, total: float) -> None:
        """Take the state of a metric of the other class. A row's two scores add up to `total`."""


# The stream tools use the functions below. They are not methods, as users need none of them.


def named_class(metric: StreamingMetric) -> Label | None:
    """Return the positive class that a metric was given, or None if it was given none."""
    return metric.pos_label if isinstance(metric, BinaryMetric) and metric._names_class else None


def for_class(metric: BinaryMetric, label: Label, total: float) -> BinaryMetric:
    """Return a metric that has seen the same rows, with `label` as their positive class.

    `total` is the sum of a row's scores for the two classes: 0 for margins, 1 for probabilities.
    """
    if label == metric.pos_label:
        return metric
    mirrored = metric._fresh(pos_label=label)
    mirrored._negative = [metric.pos_label]
    mirrored._mirror(metric, total)
    return mirrored


def empty_like(metric: StreamingMetric) -> StreamingMetric:
    """Return a metric with the same parameters that has seen no rows."""
    return metric._fresh()


def sign_of(metric: StreamingMetric) -> int:
    """Return 1 if a greater value is better, and else −1."""
    return metric._sign


def takes_scores(metric: StreamingMetric) -> bool:
    """Tell whether `update` wants scores or probabilities, and not predicted labels."""
    return metric._takes_scores


def value_or_nan(metric: StreamingMetric) -> float:
    """Return the value, or NaN without a warning."""
    return metric._value()


def value_to_rank(metric: StreamingMetric, *, warn: bool) -> float:
    """Return the value as scikit-learn's scorer would, also where it is undefined.

    NaN ranks last. Without positive rows, a model with no alerts has no F-score, and would lose to
    one whose false alarms give it 0.
    """
    value = metric._value()
    if math.isnan(value):
        value = metric._fallback()
        if warn:
            metric._warn_undefined(value)
    return value


def read_predictions(
    y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[Labels, Labels, NDArray[np.float64]]:
    """Check a chunk of true and predicted labels, and drop its rows of weight 0."""
    true, predicted = check_labels(y_true, "y_true"), check_labels(y_pred, "y_pred")
    check_length(len(predicted.codes), len(true.codes), "y_pred")
    weights = check_weights(sample_weight, len(true.codes))
    counted = weights > 0
    return true.select(counted), predicted.select(counted), weights[counted]
