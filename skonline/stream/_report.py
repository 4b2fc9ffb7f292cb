"""What `prequential_validate` returns: the metrics by chunk, and the predictions by row."""

from array import array
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch

from skonline._input.scores import class_list
from skonline.metrics._base import named_class, value_or_nan
from skonline.metrics._responses import Responses, named_pos_label, pos_label_of
from skonline.stream._evaluation import Evaluation
from skonline.stream._rows import StreamRows


class RunReport:
    """Collects the result of a run of `model`, whose scored rows are counted in `evaluation`.

    `timed` adds the chunks' times to the history, and `keeps_predictions` keeps each row's.
    """

    def __init__(
        self, model: Any, evaluation: Evaluation, timed: bool, keeps_predictions: bool
    ) -> None:
        self._model, self._evaluation = model, evaluation
        self._keys = ["n_samples", "seconds", *evaluation.metrics]
        if evaluation.window is not None:
            self._keys += [f"{name}_window" for name in evaluation.metrics]
        key, count = Counter(self._keys + ["time"] * timed).most_common(1)[0]
        if count > 1:
            raise ValueError(f"The history has its own column {key!r}: rename it in scoring.")
        self._times: list[Any] | None = [] if timed else None

        labels = class_list(evaluation.classes, "classes")
        named = pos_label_of(model) if named_pos_label(model) is not None else None
        # The history for each class that may end up positive, under None if that is settled. Its
        # rows are packed end to end, as the chunks may be single rows.
        may_change = named is None and evaluation.following
        self._histories = {label: array("d") for label in (labels if may_change else [None])}

        # The class that the scores rise towards: one that the user has named, or for now a guess.
        metrics = [m for name, m in evaluation.metrics.items() if name not in evaluation.following]
        given = [label for label in (named, *map(named_class, metrics)) if label in labels]
        self._scored_class = [*given, labels[-1]][0] if len(labels) == 2 else None
        self._scores_follow = len(labels) == 2 and not given
        no_labels = evaluation.classes[:0]
        no_rows = np.empty(0, np.int64), no_labels, no_labels, np.empty(0)
        self._predictions = [no_rows] if keeps_predictions else None

    def add_predictions(
        self, chunk: StreamRows, responses: Responses, positions: NDArray[np.int64] | None = None
    ) -> None:
        """Keep the model's output for a chunk. Rows that are not consecutive need `positions`."""
        if self._predictions is None:
            return
        if not responses.has_scores:
            scores = np.full(len(chunk.y), np.nan)
        elif self._scored_class is None:
            scores = responses.scores_of_labels()
        else:
            scores = responses.scores_towards(self._scored_class)
        positions = np.arange(chunk.start, chunk.stop) if positions is None else positions
        # A reader may refill the same buffer with its next labels.
        self._predictions.append((positions, chunk.y.copy(), responses.labels(), scores))

    def add_history(self, chunk: StreamRows, seconds: float) -> None:
        """Note the metrics as they are after a chunk, and the seconds that the model has taken."""
        evaluation = self._evaluation
        metrics = list(evaluation.metrics.items())
        if evaluation.window is not None:
            metrics += [(name, evaluation.in_window(name)) for name in evaluation.metrics]
        for label, history in self._histories.items():
            history.extend([chunk.stop, seconds])
            history.extend(
                evaluation.signs[name] * value_or_nan(evaluation.reported(name, metric, label))
                for name, metric in metrics
            )
        if self._times is not None and chunk.time is not None:
            self._times.append(chunk.time[-1])

    def result(self) -> Bunch:
        """Return all that was collected, for the class that the model now calls positive."""
        evaluation, pos_label = self._evaluation, pos_label_of(self._model)
        labels = class_list(evaluation.classes, "classes")
        pos_label = pos_label if pos_label in labels else labels[-1]
        metrics = {
            name: evaluation.reported(name, metric, pos_label)
            for name, metric in evaluation.metrics.items()
        }
        scores = {
            name: evaluation.signs[name] * metric.get() if evaluation.n_scored else np.nan
            for name, metric in metrics.items()
        }
        packed = self._histories[None if None in self._histories else pos_label]
        table = np.array(packed).reshape(-1, len(self._keys))
        history = dict(zip(self._keys, table.T.copy(), strict=True))
        history["n_samples"] = history["n_samples"].astype(np.int64)
        if self._times is not None:
            history = {"time": np.array(self._times)} | history
        result = Bunch(scores=scores, history=history, estimator=self._model, metrics=metrics)
        if self._predictions is not None:
            row, y_true, y_pred, score = map(np.concatenate, zip(*self._predictions, strict=True))
            if self._scores_follow and pos_label != self._scored_class:
                score = evaluation.score_total - score
            result.predictions = {"row": row, "y_true": y_true, "y_pred": y_pred, "score": score}
        return result
