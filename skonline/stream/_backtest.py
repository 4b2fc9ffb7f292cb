"""The backtest of a detector: a replay, in which the risks that it gave are measured."""

import time
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.utils import Bunch

from skonline._detector.detector import Detector
from skonline._detector.report import as_times
from skonline._detector.waiting import ALERT, LOG_ODDS
from skonline._solver.progress import progress
from skonline.metrics._responses import Responses
from skonline.stream._evaluation import Evaluation, Scoring
from skonline.stream._report import RunReport
from skonline.stream._rows import StreamRows, located
from skonline.stream._source import ChunkSource


class _Replayed:
    """Stands in for a detector, and repeats the answers that it gave. X holds rows of those."""

    def __init__(self, detector: Detector) -> None:
        self._model = detector._run.model
        self.classes_, self.pos_label = detector.classes_, detector.pos_label_

    def predict(self, X: NDArray[np.float64]) -> NDArray[Any]:
        return self._model.labels_of(X[:, ALERT] > 0)

    def predict_proba(self, X: NDArray[np.float64]) -> NDArray[np.float64]:
        return expit(X[:, [LOG_ODDS]] * ([-1, 1] if self._model.positive else [1, -1]))


def backtest(
    detector: Detector,
    source: ChunkSource,
    label_time: Any,
    scoring: Scoring,
    chunk_size: int,
    window: int | None,
    return_predictions: bool,
    verbose: int,
) -> Bunch:
    """Do as `prequential_validate` for a detector. A log in memory is replayed in one piece."""
    if source.whole is None and not isinstance(label_time, str | None):
        raise TypeError("With an iterable of chunks, label_time must be the name of a column.")
    # Wrong metrics are refused before the detector changes.
    Evaluation.begin(None, scoring, source.classes, window)
    report, seconds = None, 0.0
    blocks = source.chunks if source.whole is None else [source.whole] * bool(source.n_rows)
    with progress(verbose, "Backtest", source.n_rows) as advance:
        for block in blocks:
            if block.weights is not None:
                raise ValueError("A Detector takes no sample_weight.")
            began = time.perf_counter()
            with located(block.start):
                events, answers = detector._replay(
                    block.X, block.y, source.classes, label_time, advance
                )
            answers.values[answers.repeats, LOG_ODDS] = np.nan  # So they are not counted twice.
            seconds_a_row = (time.perf_counter() - began) / len(block.y)
            if report is None:
                replayed = _Replayed(detector)
                evaluation = Evaluation.begin(replayed, scoring, source.classes, window)
                report = RunReport(replayed, evaluation, True, return_predictions)
            order = np.arange(len(block.y)) if events.order is None else events.order
            times = as_times(detector._run, events.times)
            rows = StreamRows(answers.values, block.y[order], None, block.start, times)
            for chunk in rows.split(chunk_size if source.n_rows else len(order)):
                seconds += seconds_a_row * len(chunk.y)
                if len(has_risk := np.flatnonzero(~np.isnan(chunk.X[:, LOG_ODDS]))):
                    scored = chunk.copy(has_risk)
                    responses = Responses(replayed, scored.X)
                    evaluation.add(scored.y, evaluation.read(responses), None)
                    positions = block.start + order[chunk.start - block.start + has_risk]
                    report.add_predictions(scored, responses, positions)
                    report.add_history(chunk, seconds)
    if report is None:
        raise ValueError("Found no rows: the stream is empty (a generator can be read only once).")
    if not evaluation.n_scored:
        warnings.warn(
            "No row was scored, as the log ended before the detector had learnt both classes. The "
            "log must be longer than label_delay, and positives must be known within that time.",
            UndefinedMetricWarning,
            stacklevel=3,
        )
    return Bunch(**report.result() | {"estimator": detector})
