"""The metrics of a test-then-train run, over all scored rows and over the latest ones."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skonline._input.scores import Label, check_label, class_list
from skonline.metrics._base import (
    BinaryMetric,
    StreamingMetric,
    empty_like,
    for_class,
    named_class,
    takes_scores,
)
from skonline.metrics._choice import (
    metric_by_name,
    metric_for_stream,
    singled_out,
    with_more_classes,
)
from skonline.metrics._responses import Responses, pos_label_of

Scoring = str | Iterable[str] | Mapping[str, StreamingMetric | str]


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


@dataclass
class Evaluation:
    """The metrics of one model.

    A model may change its positive class as the stream shows which one is rare. The metrics go on
    counting for the class that they started with, and `reported` turns them round when it is read.
    So every scored row counts for the latest positive class.
    """

    classes: NDArray[Any]
    # By the name to report.
    metrics: dict[str, StreamingMetric]
    # −1 for a name such as "neg_log_loss", which reports its metric negated.
    signs: dict[str, int]
    window: int | None
    # The names of the binary metrics that were given no class, and so follow the model's.
    following: list[str]
    # The sum of a row's scores for two classes: 0 for margins, and 1 for probabilities.
    score_total: float
    # For each metric, the arguments of `update` for the last `window` scored rows.
    recent: dict[str, list[NDArray[Any]]] = field(default_factory=dict)
    n_scored: int = 0

    @classmethod
    def begin(cls, model: Any, scoring: Scoring, classes: NDArray[Any], window: int | None) -> Self:
        """Start with empty metrics that suit `model` and the stream's classes."""
        labels = class_list(classes, "classes")
        pos_label = pos_label_of(model) if len(labels) <= 2 else None
        if pos_label == "minority" and pos_label not in labels:
            raise ValueError(
                "pos_label='minority' is settled by the counts that fit sees, and a stream has "
                f"none at its start. Set pos_label to one of {labels}, or leave it None."
            )
        metrics, signs, following = {}, {}, []
        for name, entry in named_scoring(scoring).items():
            metric, signs[name] = metric_by_name(entry) if isinstance(entry, str) else (entry, 1)
            metrics[name] = metric_for_stream(metric, pos_label, labels)
            if named_class(metric) is None and named_class(metrics[name]) is not None:
                following.append(name)
        score_total = 0.0 if hasattr(model, "decision_function") else 1.0
        return cls(classes, metrics, signs, window, following, score_total)

    def copy(self) -> Self:
        """Return a copy that can go on by itself."""
        return replace(self, metrics=deepcopy(self.metrics), recent=dict(self.recent))

    def read(self, responses: Responses) -> dict[str, NDArray[Any]]:
        """Return the model's output that each metric takes, by the metric's name."""
        return {name: responses.for_metric(metric) for name, metric in self.metrics.items()}

    def add(
        self, y: NDArray[Any], outputs: dict[str, NDArray[Any]], weights: NDArray[Any] | None
    ) -> None:
        """Count some scored rows, given their labels and what `read` returned for them."""
        weights = np.ones(len(y)) if weights is None else weights
        for name, metric in self.metrics.items():
            columns = [y, outputs[name], weights]
            metric.update(*columns)
            if self.window is not None:
                earlier = self.recent.get(name, [column[:0] for column in columns])
                self.recent[name] = [
                    np.concatenate([old, new[-self.window :]])[-self.window :]
                    for old, new in zip(earlier, columns, strict=True)
                ]
        self.n_scored += len(y)

    def in_window(self, name: str) -> StreamingMetric:
        """Return a metric like ``metrics[name]`` that has seen the last `window` scored rows."""
        metric = empty_like(self.metrics[name])
        return metric.update(*self.recent[name]) if name in self.recent else metric

    def reported(self, name: str, metric: StreamingMetric, pos_label: Any) -> StreamingMetric:
        """Return ``metrics[name]`` or its window as it reads for the model's positive class."""
        if name not in self.following or pos_label not in self.classes.tolist():
            return metric
        assert isinstance(metric, BinaryMetric)
        return for_class(metric, check_label(pos_label, "pos_label"), self.score_total)

    def add_classes(self, classes: NDArray[Any], scoring: Scoring, pos_label: Label | None) -> None:
        """Go on with more classes, from a model whose positive class has been `pos_label`."""
        old, new = class_list(self.classes, "classes"), class_list(classes, "classes")
        for name, entry in named_scoring(scoring).items():
            metric = self.reported(name, self.metrics[name], pos_label)
            label = None if isinstance(entry, str) else singled_out(entry)
            self.metrics[name] = with_more_classes(metric, old, new, label)
            if takes_scores(metric):  # The recent scores lack the new classes' columns.
                self.recent.pop(name, None)
        self.classes, self.following = classes, []
