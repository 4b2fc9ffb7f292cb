"""One model on trial: it is scored on each chunk, and then learns from the rows that are due."""

import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.frozen import FrozenEstimator

from skonline._input.scores import Label, class_list
from skonline.metrics._base import (
    StreamingMetric,
    empty_like,
    takes_scores,
)
from skonline.metrics._choice import (
    metric_by_name,
    metric_for_stream,
    singled_out,
    with_more_classes,
)
from skonline.metrics._responses import Responses, pos_label_of
from skonline.stream._chunks import Chunk, located
from skonline.stream._delays import Turn
from skonline.stream._pipeline import StreamPipeline
from skonline.stream._steps import is_fitted, is_placeholder, learns_by_chunks, partial_fit_takes

Scoring = str | Iterable[str] | Mapping[str, StreamingMetric | str]
# Is shown each chunk that is scored, before the model learns again.
Recorder = Callable[[Chunk, Responses], None]


def named_scoring(scoring: Scoring) -> dict[str, StreamingMetric | str]:
    """Return each form of `scoring` as a dict from the reported name to what is measured."""
    named: dict[str, StreamingMetric | str]
    if isinstance(scoring, Mapping):
        named = dict(scoring)
    elif isinstance(scoring, str):
        named = {scoring: scoring}
    elif isinstance(scoring, list | tuple):
        named = {name: name for name in scoring}
    else:
        named = {}
    if not named or not all(
        isinstance(name, str) and isinstance(entry, str | StreamingMetric)
        for name, entry in named.items()
    ):
        raise ValueError(
            "scoring must be a scorer's name such as 'f1', a list of such names, or a dict of "
            f"streaming metrics such as {{'f2': StreamingFScore(beta=2)}}; got {scoring!r}."
        )
    return named


def learnt_classes(estimator: Any) -> NDArray[Any] | None:
    """Return the classes of a classifier that can predict, and else None."""
    classes = getattr(estimator, "classes_", None)
    if classes is None or not is_fitted(estimator):
        return None
    return np.asarray(classes)


def _positive_class(estimator: Any, classes: list[Label]) -> Label | None:
    """Return the class that `estimator` calls positive, if there are just two."""
    label = pos_label_of(estimator) if len(classes) <= 2 else None
    if label == "minority" and label not in classes:
        raise ValueError(
            "pos_label='minority' is settled by the counts that fit sees, and a stream has none "
            f"at its start. Set pos_label to one of {classes}."
        )
    return label


@dataclass
class Trial:
    """A model and its test-then-train record."""

    estimator: Any
    classes: NDArray[Any]
    metrics: dict[str, StreamingMetric]
    # −1 for a name such as "neg_log_loss", which reports its metric negated.
    signs: dict[str, int]
    window: int | None
    can_predict: bool
    # For each metric, the arguments of `update` for the last `window` rows that were scored.
    recent: dict[str, list[NDArray[Any]]] = field(default_factory=dict)
    n_scored: int = 0
    seconds: float = 0.0

    @classmethod
    def begin(
        cls, estimator: Any, scoring: Scoring, classes: NDArray[Any], window: int | None
    ) -> Self:
        """Start on `estimator` itself, and on empty copies of the metrics."""
        is_frozen = isinstance(estimator, FrozenEstimator)
        if not (is_frozen or hasattr(estimator, "partial_fit")):
            raise TypeError(
                f"{type(estimator).__name__} has no partial_fit, so it cannot learn from a stream. "
                "Chain steps with StreamPipeline and end them with a model that has one, or wrap "
                "a fitted model in sklearn.frozen.FrozenEstimator to score it as it is."
            )
        labels = class_list(classes, "classes")
        metrics, signs = {}, {}
        for name, entry in named_scoring(scoring).items():
            if isinstance(entry, str):
                pos_label = _positive_class(estimator, labels)
                metrics[name], signs[name] = metric_by_name(entry, pos_label, classes)
            else:
                metrics[name], signs[name] = (
                    metric_for_stream(entry, _positive_class(estimator, labels), labels),
                    1,
                )
        can_predict = is_frozen or learnt_classes(estimator) is not None
        return cls(estimator, classes, metrics, signs, window, can_predict)

    def to_state(self) -> dict[str, Any]:
        """Return plain data for a pickle. The keys are part of the stored format."""
        return {
            "estimator": self.estimator,
            "classes": self.classes,
            "metrics": self.metrics,
            "signs": self.signs,
            "window": self.window,
            "can_predict": self.can_predict,
            "recent": self.recent,
            "n_scored": self.n_scored,
            "seconds": self.seconds,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(
            estimator=state["estimator"],
            classes=state["classes"],
            metrics=state["metrics"],
            signs=state["signs"],
            window=state["window"],
            can_predict=state["can_predict"],
            recent=state["recent"],
            n_scored=state["n_scored"],
            seconds=state["seconds"],
        )

    def add_classes(self, classes: NDArray[Any], scoring: Scoring) -> None:
        """Go on with more classes. The estimator hears of them with the next rows it learns."""
        old, new = class_list(self.classes, "classes"), class_list(classes, "classes")
        for name, entry in named_scoring(scoring).items():
            label = None if isinstance(entry, str) else singled_out(entry)
            self.metrics[name] = with_more_classes(self.metrics[name], old, new, label)
            if takes_scores(self.metrics[name]):  # They lack the new classes' columns.
                self.recent.pop(name, None)
        self.classes = classes

    def announce_classes(self, no_rows: Chunk) -> None:
        """Tell the estimator of new classes now, so that no later call is refused for them."""
        if self.can_predict and self._lacks_classes and learns_by_chunks(self.estimator):
            self._partial_fit(no_rows)

    def play(self, turn: Turn, record: Recorder | None = None) -> None:
        """Score the turn's chunk, if the model can predict yet, between the rows that it learns."""
        for chunk in turn.before:
            self._learn(chunk)
        if turn.test is not None and self.can_predict:
            with located(turn.test.start):
                self._score(turn.test, record)
        for chunk in turn.after:
            self._learn(chunk)

    def in_window(self, name: str) -> StreamingMetric:
        """Return a metric that has seen the last `window` scored rows."""
        metric = empty_like(self.metrics[name])
        return metric.update(*self.recent[name]) if name in self.recent else metric

    def positive_class(self) -> Label | None:
        """Return the positive one of two classes: the estimator's, a metric's or the second."""
        labels = class_list(self.classes, "classes")
        if len(labels) != 2:
            return None
        named = [pos_label_of(self.estimator)]
        named += [getattr(metric, "pos_label", None) for metric in self.metrics.values()]
        return next((label for label in named if label in labels), labels[1])

    def check_end_of_stream(self, stacklevel: int = 3) -> None:
        """Refuse a stream with nothing to learn from, and warn of one with nothing to score."""
        if not self.can_predict:
            raise ValueError(
                "Found no rows: the stream is empty (a generator can be read only once), or all "
                "sample weights are zero."
            )
        if not self.n_scored:
            warnings.warn(
                "No row was scored, as the stream ended before the model could predict. "
                "Use smaller chunks or a shorter delay.",
                UndefinedMetricWarning,
                stacklevel=stacklevel,
            )

    def _score(self, chunk: Chunk, record: Recorder | None) -> None:
        began = time.perf_counter()
        model, X = self.estimator, chunk.X
        if isinstance(model, StreamPipeline):  # Transform once, and not once for each metric.
            for _, step in model.steps[:-1]:
                X = X if is_placeholder(step) else step.transform(X)
            model = model.steps[-1][1]
        said = Responses(model, X)
        responses = {name: said.for_metric(metric) for name, metric in self.metrics.items()}
        if record is not None:
            record(chunk, said)
        self.seconds += time.perf_counter() - began

        weights = np.ones(len(chunk.y)) if chunk.weights is None else chunk.weights
        for name, metric in self.metrics.items():
            columns = [chunk.y, responses[name], weights]
            metric.update(*columns)
            if self.window is not None:
                self._remember(name, columns, self.window)
        self.n_scored += len(chunk.y)

    def _remember(self, name: str, columns: list[NDArray[Any]], window: int) -> None:
        earlier = self.recent.get(name, [column[:0] for column in columns])
        self.recent[name] = [
            np.concatenate([old, new[-window:]])[-window:]
            for old, new in zip(earlier, columns, strict=True)
        ]

    def _learn(self, chunk: Chunk) -> None:
        if chunk.carries_weight and not isinstance(self.estimator, FrozenEstimator):
            rows = "the chunk that starts" if chunk.label_time is None else "late rows, the first"
            with located(chunk.start, rows):
                self._partial_fit(chunk)

    def _partial_fit(self, chunk: Chunk) -> None:
        arguments: dict[str, Any] = {}
        if chunk.weights is not None:
            arguments["sample_weight"] = chunk.weights
        if self._lacks_classes and partial_fit_takes(self.estimator, "classes"):
            arguments["classes"] = self.classes
        began = time.perf_counter()
        try:
            self.estimator.partial_fit(chunk.X, chunk.y, **arguments)
        except ValueError as error:
            if self.can_predict and "classes" in arguments:
                error.add_note(
                    "classes is not the same as on the first call, which needs an estimator that "
                    "can add classes in mid-stream, as skonline's can."
                )
            raise
        self.seconds += time.perf_counter() - began
        self.can_predict = True

    @property
    def _lacks_classes(self) -> bool:
        """Whether the estimator has yet to be told of some of the stream's classes."""
        known = getattr(self.estimator, "classes_", self.classes) if self.can_predict else ()
        return len(known) < len(self.classes)
