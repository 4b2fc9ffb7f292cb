"""The candidates of a search, and how they are fed one stream side by side."""

import time
from collections.abc import Callable
from copy import copy, deepcopy
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from joblib import effective_n_jobs
from sklearn.frozen import FrozenEstimator
from sklearn.utils.parallel import Parallel, delayed

from skonline._solver.progress import progress
from skonline.stream._chunks import Chunk
from skonline.stream._delays import Turn
from skonline.stream._pipeline import StreamPipeline
from skonline.stream._source import Source
from skonline.stream._steps import is_placeholder
from skonline.stream._trial import Scoring, Trial

# joblib takes some milliseconds to collect a round of tasks, which is more than a small chunk
# takes to learn. So rows that are in memory anyway go out up to this many chunks at a time.
_MOST_TURNS = 16
# Candidates learn this many times as long as it took to copy them, before they are copied again.
_LEARNING_PER_COPY = 10


class Candidates(NamedTuple):
    """The trials of a search, which have all been played the first `n_rows` rows of a stream."""

    trials: list[Trial]
    params: list[dict[str, Any]]
    n_rows: int
    waiting: list[Chunk]
    # The kind of the stream's times, and the last of them.
    time_kind: str | None
    latest_time: Any

    def copy(self) -> "Candidates":
        """Copy all that a chunk can change."""
        trials = [
            replace(
                trial,
                estimator=working_copy(trial.estimator),
                metrics=deepcopy(trial.metrics),
                recent=dict(trial.recent),
            )
            for trial in self.trials
        ]
        return self._replace(trials=trials)

    def going_on(self, source: Source, scoring: Scoring) -> "Candidates":
        """Return a copy to play `source` to, which may have more classes."""
        twin = self.copy()
        if len(source.classes) > len(self.trials[0].classes):
            for trial in twin.trials:
                trial.add_classes(source.classes, scoring)
        return twin


def feed(
    candidates: Candidates,
    source: Source,
    delay: int,
    *,
    to_the_end: bool,
    keep: Callable[[Candidates], object] | None,
    n_jobs: int | None,
    verbose: int,
) -> Candidates:
    """Play all of `source` to each trial. With `to_the_end`, also the rows that are held back.

    If that is cut short, `keep` is given the candidates as they last were in step. A failure in
    the middle of a round leaves some ahead of others, so for that case a recent copy is at hand.
    """
    trials, params, latest_time = candidates.trials, candidates.params, candidates.latest_time
    labels = source.delayed(delay, candidates.n_rows, candidates.waiting)

    def reached() -> Candidates:
        kind = source.clock.kind
        return Candidates(trials, params, labels.n_rows, labels.waiting(), kind, latest_time)

    def play(turns: list[Turn]) -> list[Trial]:
        pairs = zip(trials, params, strict=True)
        if is_serial:  # joblib would cost as much as a small chunk.
            return [_play(trial, turns, candidate) for trial, candidate in pairs]
        return parallel(delayed(_play)(trial, turns, candidate) for trial, candidate in pairs)

    # Threads spare each model a trip to a worker and back. Should the user choose processes,
    # the models must not arrive as read-only memory maps.
    parallel = Parallel(n_jobs=n_jobs, prefer="threads", max_nbytes=None)
    is_serial = effective_n_jobs(n_jobs) == 1
    most_turns = 1 if is_serial or source.whole is None else _MOST_TURNS
    n_turns, in_step, spare, next_copy = 1, True, None, 0.0
    try:
        with parallel, progress(verbose, f"{len(trials)} candidates", source.n_rows) as advance:
            while chunks := list(islice(source.chunks, n_turns)):
                in_step = False
                trials = play([labels.admit(chunk) for chunk in chunks])
                if chunks[-1].time is not None:
                    latest_time = chunks[-1].time[-1]
                in_step = True
                if keep is not None and (began := time.perf_counter()) >= next_copy:
                    spare = reached().copy()
                    next_copy = began + (1 + _LEARNING_PER_COPY) * (time.perf_counter() - began)
                advance(sum(len(chunk.y) for chunk in chunks))
                n_turns = min(2 * n_turns, most_turns)
            if to_the_end:
                in_step = False
                trials = play([labels.drain()])
            elif source.whole is not None:
                for trial in trials:
                    trial.announce_classes(source.whole.between(labels.n_rows, labels.n_rows))
    except BaseException as error:
        # Rows in memory can be corrected and passed again, so a refusal of them changes nothing.
        is_refusal = source.whole is not None and isinstance(error, Exception)
        kept = reached() if in_step else spare
        if keep and kept and kept.n_rows > candidates.n_rows and not is_refusal:
            keep(kept)
            error.add_note(
                f"The search keeps its candidates as they were after {kept.n_rows} rows."
            )
        raise
    return reached()


def _play(trial: Trial, turns: list[Turn], params: dict[str, Any]) -> Trial:
    try:
        for turn in turns:
            trial.play(turn)
    except Exception as error:
        error.add_note(f"The candidate was {params}.")
        raise
    return trial


def working_copy(estimator: Any) -> Any:
    """Copy a model with all that it has learnt. Frozen steps, which may be large, are shared."""
    if isinstance(estimator, StreamPipeline):  # As a whole, it would copy every step twice.
        twin = copy(estimator)
        twin.steps = [
            (name, step if is_placeholder(step) else working_copy(step))
            for name, step in estimator.steps
        ]
        return twin
    parts = [estimator, *getattr(estimator, "get_params", dict)().values()]
    return deepcopy(estimator, {id(p): p for p in parts if isinstance(p, FrozenEstimator)})
