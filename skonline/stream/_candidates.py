"""The candidates of a search: feeding them one stream side by side, and ranking them."""

from collections.abc import Iterator
from copy import deepcopy
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.frozen import FrozenEstimator
from sklearn.utils.parallel import Parallel, delayed

from skonline._progress import progress
from skonline.stream._chunks import LabelDelay, Turn
from skonline.stream._source import Source
from skonline.stream._trial import Trial

# joblib takes some milliseconds to collect a round of tasks, which is more than a small chunk
# takes to learn. So rows that are in memory anyway go out several chunks at a time.
_TURNS_PER_TASK = 16


def feed(
    trials: list[Trial],
    params: list[dict[str, Any]],
    source: Source,
    labels: LabelDelay,
    *,
    to_the_end: bool,
    n_jobs: int | None,
    verbose: int,
) -> list[Trial]:
    """Play all of `source` to each trial. With `to_the_end`, also the rows that are held back."""
    # Threads spare each model a trip to a worker and back. Should the user choose processes,
    # the models must not arrive as read-only memory maps.
    parallel = Parallel(n_jobs=n_jobs, prefer="threads", max_nbytes=None)
    with parallel, progress(verbose, f"{len(trials)} candidates", source.n_rows) as advance:
        for turns in _rounds(source, labels, to_the_end):
            trials = parallel(
                delayed(_play)(trial, turns, candidate)
                for trial, candidate in zip(trials, params, strict=True)
            )
            advance(sum(len(turn.test.y) for turn in turns if turn.test is not None))
    return trials


def _rounds(source: Source, labels: LabelDelay, to_the_end: bool) -> Iterator[list[Turn]]:
    turns = map(labels.admit, source.chunks)
    while batch := list(islice(turns, 1 if source.n_rows is None else _TURNS_PER_TASK)):
        yield batch
    if to_the_end and labels.waiting:
        yield [labels.drain()]


def _play(trial: Trial, turns: list[Turn], params: dict[str, Any]) -> Trial:
    try:
        for turn in turns:
            trial.play(turn)
    except Exception as error:
        error.add_note(f"The candidate was {params}.")
        raise
    return trial


def working_copy(trial: Trial) -> Trial:
    """Copy all that a chunk can change. Frozen steps, which may be large, are shared."""
    parts = trial.estimator.get_params().values()
    return deepcopy(trial, {id(part): part for part in parts if isinstance(part, FrozenEstimator)})


def results_table(trials: list[Trial], params: list[dict[str, Any]]) -> dict[str, Any]:
    """Return ``cv_results_``, in which the first metric also goes by the name "score"."""
    table: dict[str, Any] = {"params": params}
    for name in sorted({name for candidate in params for name in candidate}):
        column = np.ma.masked_all(len(params), dtype=object)
        for row, candidate in enumerate(params):
            if name in candidate:
                column[row] = candidate[name]
        table[f"param_{name}"] = column
    table["seconds"] = np.array([trial.seconds for trial in trials])

    first = trials[0]
    read = Trial.cumulative if first.window is None else Trial.windowed
    for name, metric in first.metrics.items():
        values = np.array([read(trial, name) for trial in trials])
        ranks = _ranks(values * first.signs[name] * metric._sign)
        table.setdefault("mean_test_score", values)
        table.setdefault("rank_test_score", ranks)
        table.setdefault(f"mean_test_{name}", values)
        table.setdefault(f"rank_test_{name}", ranks)
    return table


def _ranks(merits: NDArray[np.float64]) -> NDArray[np.int32]:
    """Rank the greatest first and NaN last. Ties share the better rank."""
    return rankdata(np.where(np.isnan(merits), np.inf, -merits), method="min").astype(np.int32)
