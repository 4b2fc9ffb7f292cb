"""One model in a test-then-train run: it scores each chunk, and learns the rows that are due."""

import time
import warnings
from collections.abc import Callable
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.frozen import FrozenEstimator

from skonline._detector.detector import Detector
from skonline.metrics._responses import Responses
from skonline.stream._evaluation import Evaluation, Scoring
from skonline.stream._late_labels import PrequentialStep
from skonline.stream._pipeline import StreamPipeline
from skonline.stream._rows import StreamRows, located
from skonline.stream._steps import is_fitted, is_placeholder, learns_by_chunks, partial_fit_takes

# It is called with each scored chunk and the model's output, before the model learns again.
OnScored = Callable[[StreamRows, Responses], None]


def learnt_classes(estimator: Any) -> NDArray[Any] | None:
    """Return the classes of a classifier that can predict, and else None."""
    classes = getattr(estimator, "classes_", None)
    if classes is None or not is_fitted(estimator):
        return None
    return np.asarray(classes)


def working_copy(estimator: Any) -> Any:
    """Copy a model with all that it has learnt. Frozen steps, which may be large, are shared."""
    if isinstance(estimator, StreamPipeline):  # As a whole, it would copy every step twice.
        copied = copy(estimator)
        copied.steps = [
            (name, step if is_placeholder(step) else working_copy(step))
            for name, step in estimator.steps
        ]
        return copied
    parts = [estimator, *getattr(estimator, "get_params", dict)().values()]
    return deepcopy(estimator, {id(p): p for p in parts if isinstance(p, FrozenEstimator)})


@dataclass
class Trial:
    """A model and its metrics."""

    estimator: Any
    evaluation: Evaluation
    can_predict: bool
    # The time spent in the estimator.
    seconds: float = 0.0

    @classmethod
    def begin(
        cls, estimator: Any, scoring: Scoring, classes: NDArray[Any], window: int | None
    ) -> Self:
        """Start on `estimator` itself, and on empty copies of the metrics."""
        if isinstance(estimator, Detector):
            raise TypeError("To tune a Detector, use GridSearchCV with TimeSeriesSplit.")
        is_frozen = isinstance(estimator, FrozenEstimator)
        if not (is_frozen or hasattr(estimator, "partial_fit")):
            raise TypeError(
                f"{type(estimator).__name__} has no partial_fit, so it cannot learn from a stream. "
                "Chain steps with StreamPipeline and end them with a model that has one, or wrap "
                "a fitted model in sklearn.frozen.FrozenEstimator to score it as it is."
            )
        can_predict = is_frozen or learnt_classes(estimator) is not None
        return cls(estimator, Evaluation.begin(estimator, scoring, classes, window), can_predict)

    def copy(self) -> Self:
        """Return a copy that can go on by itself."""
        estimator, evaluation = working_copy(self.estimator), self.evaluation.copy()
        return replace(self, estimator=estimator, evaluation=evaluation)

    def run(self, step: PrequentialStep, on_scored: OnScored | None = None) -> None:
        """Learn the step's rows, and score its chunk if the model can predict by then."""
        for rows in step.learn_before:
            self._learn(rows)
        if step.chunk is not None and self.can_predict:
            with located(step.chunk.start):
                self._score(step.chunk, on_scored)
        for rows in step.learn_after:
            self._learn(rows)

    def announce_classes(self, no_rows: StreamRows) -> None:
        """Tell the estimator of new classes now, so that no later call is refused for them."""
        if self.can_predict and self._lacks_classes and learns_by_chunks(self.estimator):
            self._partial_fit(no_rows)

    def check_end_of_stream(self, stacklevel: int = 3) -> None:
        """Refuse a stream with nothing to learn from, and warn of one with nothing to score."""
        if not self.can_predict:
            raise ValueError(
                "Found no rows: the stream is empty (a generator can be read only once), or all "
                "sample weights are zero."
            )
        if not self.evaluation.n_scored:
            warnings.warn(
                "No row was scored, as the stream ended before the model could predict. "
                "Use smaller chunks or a shorter delay.",
                UndefinedMetricWarning,
                stacklevel=stacklevel,
            )

    def _score(self, chunk: StreamRows, on_scored: OnScored | None) -> None:
        began = time.perf_counter()
        model, X = self.estimator, chunk.X
        if isinstance(model, StreamPipeline):  # Transform once, and not once for each metric.
            for _, step in model.steps[:-1]:
                X = X if is_placeholder(step) else step.transform(X)
            model = model.steps[-1][1]
        responses = Responses(model, X)
        outputs = self.evaluation.read(responses)
        if on_scored is not None:
            on_scored(chunk, responses)
        self.seconds += time.perf_counter() - began
        self.evaluation.add(chunk.y, outputs, chunk.weights)

    def _learn(self, rows: StreamRows) -> None:
        has_weight = rows.weights is None or rows.weights.any()
        if has_weight and not isinstance(self.estimator, FrozenEstimator):
            what = "the chunk that starts" if rows.label_time is None else "late rows, the first"
            with located(rows.start, what):
                self._partial_fit(rows)

    def _partial_fit(self, rows: StreamRows) -> None:
        arguments: dict[str, Any] = {}
        if rows.weights is not None:
            arguments["sample_weight"] = rows.weights
        if self._lacks_classes and partial_fit_takes(self.estimator, "classes"):
            arguments["classes"] = self.evaluation.classes
        began = time.perf_counter()
        try:
            self.estimator.partial_fit(rows.X, rows.y, **arguments)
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
        classes = self.evaluation.classes
        known = getattr(self.estimator, "classes_", classes) if self.can_predict else ()
        return len(known) < len(classes)
