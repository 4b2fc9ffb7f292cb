"""The rounds of a fit: send the model out, gather the changes, merge them.

Shards can neither set the prior, nor review it, nor fill a budget. The client does these, on
excerpts from a few partitions: in one alone, a date or a site would be constant.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from distributed import Client, Future
from scipy import sparse

from skonline._input.features import check_features
from skonline._input.scale import FIRST_TOLERANCE
from skonline._solver.linear.data.scaler import NEVER
from skonline._solver.linear.merge.change import absorb, reselect, review
from skonline._solver.linear.merge.shard import start_of
from skonline._solver.linear.warm_up import WARM_UP_ROWS, WarmUp
from skonline._solver.progress import Advance
from skonline.distributed import _tasks as tasks
from skonline.distributed._cluster import compute_sum, hold, homes_of, share, task_at
from skonline.distributed._partitions import Partitions
from skonline.distributed._plan import Stage

# The partitions of a round that give excerpts.
_N_SOURCES = 4
# The rows that each gives to fill a budget, and to a review; and the fewest that one needs in all.
_BUDGET_ROWS, _REVIEW_ROWS = 4096, 32


@dataclass
class _Placed:
    """A checked partition, as a task or a future, and the workers that hold it or its source."""

    partition: Any
    home: list[str]
    n_taken: int = 0


def _spread(numbers: list[int]) -> list[int]:
    """Choose the partitions that give excerpts."""
    positions = np.linspace(0, len(numbers) - 1, min(len(numbers), _N_SOURCES))
    return [numbers[round(position)] for position in positions]


class Rounds:
    """Keeps the model in the client's process, where no worker's death can lose it."""

    def __init__(
        self,
        client: Client,
        data: Partitions,
        classes: np.ndarray,
        learner: Any,
        advance: Advance,
    ) -> None:
        self.client, self.data, self.advance = client, data, advance
        self.learner, settings = learner, learner.settings
        self.layout = tasks.Layout(data.n_features, data.columns, classes, settings.covariance)
        self.scale = tasks.Scale(np.inf if settings.standardises else FIRST_TOLERANCE)
        self.homes = homes_of(client, data.X)
        self._n_threads = max(sum(client.nthreads().values()), 1)
        self._placed: dict[int, _Placed] = {}  # the partitions of this stage, by number
        self._reviewed = sparse.csr_array((0, data.n_features))

    @property
    def model(self) -> Any:
        """The learner that shards can start from, if there is one yet."""
        model = self.learner.model if isinstance(self.learner, WarmUp) else self.learner
        is_ready = model and (model.n_rows >= WARM_UP_ROWS or not model.settings.budget)
        return model if is_ready else None

    def run(self, stage: Stage) -> None:
        check = partial(tasks.check_partition, self.layout, self.scale.tolerance)
        X, y, homes = self.data.X, self.data.y, self.homes
        self._placed = {
            k: _Placed(task_at(homes[k], check, X[k], y[k], k, seed), homes[k])
            for k, seed in zip(stage.numbers, stage.seeds, strict=True)
        }
        if stage.n_parts > 1:  # Read them once for all their rounds.
            self._hold(stage.numbers)
        unread = stage.numbers
        while unread and not self.model:
            self._learn_first(sources := _spread(unread), stage.first_pass)
            unread = [k for k in unread if k not in sources]
        for position in range(stage.n_parts):
            if self.model:
                self._round(stage, position)
            else:  # The client has had all the rows.
                self.advance(len(stage.numbers))
        self._placed = {}

    def _hold(self, numbers: list[int]) -> None:
        """Read these partitions now, and as many others as would else leave threads idle."""
        lazy = [k for k, placed in self._placed.items() if not isinstance(placed.partition, Future)]
        if wanted := [k for k in lazy if k in numbers]:
            wanted += [k for k in lazy if k not in numbers][: -len(wanted) % self._n_threads]
            held = hold(self.client, [self._placed[k].partition for k in wanted])
            for k, home, partition in zip(wanted, *held, strict=True):
                self._placed[k] = _Placed(partition, home)

    def _gather(
        self,
        function: Callable[..., Any],
        arguments: dict[int, tuple[Any, ...]],
        add: Callable[..., Any],
        advance: Advance = lambda n_shards: None,
    ) -> Any:
        """Call a function on some partitions, each with its own arguments, and add the results."""
        placed = self._placed
        calls = {
            k: task_at(placed[k].home, function, placed[k].partition, *own)
            for k, own in arguments.items()
        }
        result, scale = compute_sum(self.client, calls, add, advance)
        self.scale = tasks.widest(self.scale, scale)
        return result

    def _learn_first(self, sources: list[int], first_pass: bool) -> None:
        """Learn the first rows of some partitions here, one from each in turn."""
        self._hold(sources)
        n_rows = _BUDGET_ROWS if self.learner.settings.budget else WARM_UP_ROWS
        excerpts = self._gather(tasks.first_rows, dict.fromkeys(sources, (n_rows,)), tasks.join)
        for k, excerpt in zip(sources, excerpts, strict=True):
            self._placed[k].n_taken = len(excerpt.labels)
        blocks, labels = zip(*excerpts, strict=True)
        order = np.concatenate([np.arange(len(own)) for own in labels]).argsort(kind="stable")
        X = check_features(sparse.vstack(blocks, format="csr"))
        tasks.learn(self.learner, X, order, np.concatenate(labels), first_pass)
        if self.model and self.model.settings.budget:
            self.model.finish()

    def _review(self, parts: dict[int, tasks.Part], shuffled: bool) -> None:
        self._hold(sources := _spread(list(parts)))
        arguments = {k: (parts[k], _REVIEW_ROWS) for k in sources}
        blocks = [excerpt.X for excerpt in self._gather(tasks.spread_rows, arguments, tasks.join)]
        if shuffled:  # Then earlier partitions say as much of what is to come.
            blocks.append(self._reviewed)
        self._reviewed = X = sparse.vstack(blocks, format="csr")
        if X.shape[0] >= _REVIEW_ROWS:
            review(self.model, X[:: max(X.shape[0] // WARM_UP_ROWS, 1)])

    def _round(self, stage: Stage, position: int) -> None:
        model, placed = self.model, self._placed
        parts = {k: tasks.Part(placed[k].n_taken, position, stage.n_parts) for k in placed}
        if model.settings.budget:  # Before the review, or it would evict what that starts again.
            reselect(model)
        if model.scaler and model.scaler.next_review < NEVER:
            self._review(parts, shuffled=stage.seeds[0] is not None)
        model.loss_parameters = self.learner.loss_parameters
        job = share(self.client, tasks.Job(start_of(model, len(parts)), stage.first_pass))
        arguments = {k: (part, job) for k, part in parts.items()}
        absorb(model, self._gather(tasks.learn_shard, arguments, tasks.add_up, self.advance))
