"""The rounds of a fit on a cluster, for any learner.

In each round the client sends the model out. Each partition of the round goes on from it as a
*shard*, the shards' results are added up on the workers, and the client merges their sum into the
model. The model stays in the client's process, where no worker's death can lose it. Every task is
pure, so Dask may run it again.

What differs between learners is in a `Merger`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from distributed import Client, Future

from skonline._input.caller import warn_caller
from skonline._solver.driver import Chunk
from skonline._solver.progress import Advance
from skonline.distributed import _tasks as tasks
from skonline.distributed._cluster import compute_sum, hold, homes_of, share, task_at
from skonline.distributed._partitions import Partitions


class Stage(NamedTuple):
    """Partitions that learn side by side. Each of `n_parts` rounds takes a part of each."""

    numbers: list[int]
    seeds: list[int | None]  # These shuffle each partition's rows.
    n_parts: int
    first_pass: bool


def plan(
    n_partitions: int,
    n_rounds: int,
    n_threads: int,
    n_passes: int,
    random: np.random.RandomState | None,
) -> Iterator[Stage]:
    """Give each round whole partitions, unless there are too few of them to keep threads busy."""
    n_stages = min(max(n_partitions // max(n_threads, 1), 1), n_rounds)
    for n_done in range(n_passes):
        order = random.permutation(n_partitions) if random else np.arange(n_partitions)
        for k, numbers in enumerate(np.array_split(order, n_stages)):
            seeds = [int(random.randint(2**31 - 1)) if random else None for _ in numbers]
            yield Stage(numbers.tolist(), seeds, len(range(k, n_rounds, n_stages)), n_done == 0)


class Merger(ABC):
    """What one kind of learner does in a fit on a cluster. Its static methods run on workers."""

    learner: Any

    @abstractmethod
    def reader(self) -> Callable[[Any], Any]:
        """Return a function, for the workers, that checks X and puts it in the learner's form."""

    @abstractmethod
    def prepare(self, driver: "Driver") -> list[int]:
        """Do what must come before a round's shards. Return the partitions that are to be shards.

        Shards cannot start from an empty model, so at first this learns some rows in another way.
        """

    @abstractmethod
    def start(self, n_shards: int) -> Any:
        """Return as much of the model as a shard needs."""

    @staticmethod
    @abstractmethod
    def learn_shard(chunk: Chunk, number: int, start: Any) -> Any:
        """Learn a partition's rows of this round, and return the result."""

    @staticmethod
    @abstractmethod
    def add_up(results: list[Any]) -> Any:
        """Return one result that stands for several."""

    @abstractmethod
    def absorb(self, result: Any) -> None:
        """Merge the sum of a round's results into the model."""

    def finish(self) -> None:  # noqa: B027
        """Make the learner ready to go on by itself, after the last round."""


class Driver:
    """Runs the rounds, and lets a `Merger` call functions on the present round's rows.

    Attributes
    ----------
    stage : Stage
        The stage that is running.
    n_taken : dict of int to int
        For a partition of this stage, the number of its first rows that the rounds are to skip,
        because the merger has learnt them by itself.
    """

    stage: Stage
    n_taken: dict[int, int]

    def __init__(
        self, client: Client, data: Partitions, classes: np.ndarray, advance: Advance
    ) -> None:
        self._client, self._data, self._advance = client, data, advance
        self._layout = tasks.Declared(data.n_features, data.columns, classes)
        self._source_homes = homes_of(client, data.X)
        self._n_threads = max(sum(client.nthreads().values()), 1)
        # The stage's checked partitions, as tasks or as futures, and the workers to run them on.
        self._partitions: dict[int, Any] = {}
        self._homes: dict[int, list[str]] = {}
        self._position = 0  # The present round's place in the stage.
        self._has_warned = False

    def run(self, stage: Stage, merger: Merger) -> None:
        self.stage, self.n_taken = stage, {}
        check = partial(tasks.check_partition, self._layout, merger.reader(), stage.first_pass)
        X, y = self._data.X, self._data.y
        self._homes = {k: self._source_homes[k] for k in stage.numbers}
        self._partitions = {
            k: task_at(self._homes[k], "check_partition", check, X[k], y[k], k, seed)
            for k, seed in zip(stage.numbers, stage.seeds, strict=True)
        }
        if stage.n_parts > 1:  # Read them once for all their rounds.
            self.hold(stage.numbers)
        for position in range(stage.n_parts):
            self._position = position
            numbers = merger.prepare(self)
            self._advance(len(stage.numbers) - len(numbers))
            if numbers:
                start = merger.start(len(numbers))
                merger.absorb(
                    self.gather(merger.learn_shard, numbers, start, merger.add_up, self._advance)
                )
        self._partitions = {}

    def hold(self, numbers: list[int]) -> None:
        """Read these partitions now and keep them, with as many others as fill the threads."""
        lazy = [k for k, partition in self._partitions.items() if not isinstance(partition, Future)]
        if wanted := [k for k in lazy if k in numbers]:
            wanted += [k for k in lazy if k not in numbers][: -len(wanted) % self._n_threads]
            homes, futures = hold(self._client, [self._partitions[k] for k in wanted])
            self._homes.update(zip(wanted, homes, strict=True))
            self._partitions.update(zip(wanted, futures, strict=True))

    def gather(
        self,
        function: Callable[[Chunk, int, Any], Any],
        numbers: list[int],
        argument: Any,
        add: Callable[[list[Any]], Any],
        advance: Advance = lambda n_shards: None,
        *,
        whole: bool = False,
    ) -> Any:
        """Call ``function(chunk, number, argument)`` for some partitions, and `add` the results.

        Each chunk has the partition's rows of this round, or all of its rows if `whole` is true.
        """
        job, calls = share(self._client, tasks.Job(argument)), {}
        for k in numbers:
            part = tasks.Portion(self.n_taken.get(k, 0), self._position, self.stage.n_parts)
            arguments = function, self._partitions[k], tasks.WHOLE if whole else part, job
            calls[k] = task_at(self._homes[k], function.__name__, tasks.call, *arguments)
        result = compute_sum(self._client, calls, add.__name__, partial(tasks.add, add), advance)
        if result.warnings and not self._has_warned:  # Other partitions would say much the same.
            self._has_warned = True
            for text in result.warnings:
                warn_caller(text)
        return result.value
