"""The candidates of a search: taking them through one stream side by side, and ranking them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.utils.parallel import Parallel, delayed

from skonline._solver.progress import progress
from skonline.metrics._base import sign_of, value_to_rank
from skonline.metrics._responses import pos_label_of
from skonline.stream._late_labels import LateLabels, PrequentialStep
from skonline.stream._source import ChunkSource
from skonline.stream._trial import Trial

# joblib takes some milliseconds to collect a batch of tasks, which is more than a small chunk
# takes to learn. So rows that are in memory anyway go out up to this many chunks at a time.
_MOST_CHUNKS = 16
# The most rows between two checkpoints of a fit.
_CHECKPOINT_ROWS = 100_000


@dataclass
class Candidates:
    """The trials of a search, which have all been through the same rows of a stream."""

    trials: list[Trial]
    late_labels: LateLabels
    # The kind of the stream's times, and the last of them.
    time_kind: str | None = None
    latest_time: Any = None

    @property
    def classes(self) -> NDArray[Any]:
        return self.trials[0].evaluation.classes

    def copy(self) -> Self:
        """Return a copy that can go on by itself."""
        trials = [trial.copy() for trial in self.trials]
        return replace(self, trials=trials, late_labels=self.late_labels.copy())

    def results_table(self, params: list[dict[str, Any]]) -> dict[str, Any]:
        """Return ``cv_results_``, in which the first metric also goes by the name "score"."""
        table: dict[str, Any] = {"params": params}
        for name in sorted({name for candidate in params for name in candidate}):
            column = np.ma.masked_all(len(params), dtype=object)
            for row, candidate in enumerate(params):
                if name in candidate:
                    column[row] = candidate[name]
            table[f"param_{name}"] = column
        table["seconds"] = np.array([trial.seconds for trial in self.trials])

        first = self.trials[0].evaluation
        for name, metric in first.metrics.items():
            merits = self._merits(name, in_window=first.window is not None)
            values, ranks = merits * sign_of(metric) * first.signs[name], _ranks(merits)
            table.setdefault("mean_test_score", values)
            table.setdefault("rank_test_score", ranks)
            table.setdefault(f"mean_test_{name}", values)
            table.setdefault(f"rank_test_{name}", ranks)
        return table

    def best_index(self, table: dict[str, Any], incumbent: int) -> int:
        """Return the winner in `results_table`. While no score is defined, that is `incumbent`.

        All tie in a window without positive rows, and then the whole stream decides.
        """
        overall = self._merits(next(iter(self.trials[0].evaluation.metrics)), in_window=False)
        if np.isnan(overall).all():
            return incumbent
        return int(np.lexsort([_ranks(overall), table["rank_test_score"]])[0])

    def _merits(self, name: str, *, in_window: bool) -> NDArray[np.float64]:
        """Return each trial's value of a metric, signed so that greater is better."""
        merits = np.full(len(self.trials), np.nan)
        for index, trial in enumerate(self.trials):
            if (evaluation := trial.evaluation).n_scored:
                metric = evaluation.in_window(name) if in_window else evaluation.metrics[name]
                metric = evaluation.reported(name, metric, pos_label_of(trial.estimator))
                merits[index] = sign_of(metric) * value_to_rank(metric, warn=False)
        return merits


def _ranks(merits: NDArray[np.float64]) -> NDArray[np.int32]:
    """Rank the greatest first and NaN last. Ties share the better rank."""
    return rankdata(np.where(np.isnan(merits), np.inf, -merits), method="min").astype(np.int32)


def run_candidates(
    candidates: Candidates,
    params: list[dict[str, Any]],
    source: ChunkSource,
    delay: int,
    *,
    to_the_end: bool,
    keep: Callable[[Candidates], object] | None,
    n_jobs: int | None,
    verbose: int,
) -> None:
    """Take the candidates through `source` in place. `to_the_end` also learns the waiting rows.

    If this is cut short, `keep` is given the candidates as they were at some row. A failure while
    they learn leaves some ahead of others, so for that case we copy them now and then.
    """
    late_labels, start = candidates.late_labels, candidates.late_labels.n_rows
    late_labels.check_delay(delay, by_time=source.times.label_time is not None)
    # Threads spare each model a trip to a worker and back. Should the user choose processes,
    # the models must not arrive as read-only memory maps.
    parallel = Parallel(n_jobs=n_jobs, prefer="threads", max_nbytes=None)
    is_serial = effective_n_jobs(n_jobs) == 1
    most_chunks = 1 if is_serial or source.whole is None else _MOST_CHUNKS

    def run(steps: list[PrequentialStep]) -> list[Trial]:
        pairs = zip(candidates.trials, params, strict=True)
        if is_serial:  # joblib would cost as much as a small chunk.
            return [_run_trial(trial, steps, own) for trial, own in pairs]
        return parallel(delayed(_run_trial)(trial, steps, own) for trial, own in pairs)

    n_chunks, are_in_step, checkpoint, next_checkpoint = 1, True, None, 0
    try:
        with parallel, progress(verbose, f"{len(params)} candidates", source.n_rows) as advance:
            while chunks := list(islice(source.chunks, n_chunks)):
                are_in_step = False
                candidates.trials = run([late_labels.admit(chunk, delay) for chunk in chunks])
                if (times := chunks[-1].time) is not None:
                    candidates.time_kind, candidates.latest_time = source.times.kind, times[-1]
                are_in_step = True
                if keep is not None and (n_done := late_labels.n_rows - start) >= next_checkpoint:
                    checkpoint = candidates.copy()
                    next_checkpoint = n_done + min(n_done, _CHECKPOINT_ROWS)
                advance(sum(len(chunk.y) for chunk in chunks))
                n_chunks = min(2 * n_chunks, most_chunks)
            if to_the_end:
                are_in_step = False
                candidates.trials = run([late_labels.drain()])
            elif source.whole is not None:
                for trial in candidates.trials:
                    trial.announce_classes(source.whole.between(start, start))
    except BaseException as error:
        # Rows in memory can be corrected and passed again, so a refusal of them changes nothing.
        is_refusal = source.whole is not None and isinstance(error, Exception)
        kept = candidates if are_in_step else checkpoint
        if keep and kept and (n_kept := kept.late_labels.n_rows) > start and not is_refusal:
            keep(kept)
            error.add_note(f"The search keeps its candidates as they were after {n_kept} rows.")
        raise


def _run_trial(trial: Trial, steps: list[PrequentialStep], params: dict[str, Any]) -> Trial:
    try:
        for step in steps:
            trial.run(step)
    except Exception as error:
        error.add_note(f"The candidate was {params}.")
        raise
    return trial
