"""The rounds of a boosted fit: send the trees out, merge the samples, and grow more trees."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from distributed import Client

from skonline._input.boost_limits import check_memory
from skonline._input.caller import warn_caller
from skonline._solver.boosting.learner import BoostLearner
from skonline._solver.boosting.merge import catch_up
from skonline._solver.progress import Advance
from skonline.distributed import _boost_tasks as tasks
from skonline.distributed._cluster import compute_sum, hold, homes_of, share, task_at
from skonline.distributed._partitions import Partitions
from skonline.distributed._plan import Stage


class BoostRounds:
    """Keeps the model in the client's process, which also grows the trees."""

    def __init__(
        self,
        client: Client,
        data: Partitions,
        classes: np.ndarray,
        learner: BoostLearner,
        advance: Advance,
    ) -> None:
        self.client, self.data, self.classes, self.advance = client, data, classes, advance
        self.learner, self.homes = learner, homes_of(client, data.X)
        self._warned: set[str] = set()

    def run(self, stage: Stage) -> None:
        X, y = self.data.X, self.data.y
        schema: Any = self.learner.layout.schema
        check = partial(tasks.check_partition, self.data.columns, schema, self.classes)
        seeds, homes = dict(zip(stage.numbers, stage.seeds, strict=True)), self.homes
        checked: list[Any] = [task_at(homes[k], check, X[k], y[k], k, seeds[k]) for k in seeds]
        places = [homes[k] for k in seeds]
        if stage.n_parts > 1:
            places, checked = hold(self.client, checked)
        for part in range(stage.n_parts):
            self._round(list(zip(seeds, places, checked, strict=True)), part, stage.n_parts)

    def _round(self, waiting: list[tuple[int, list[str], Any]], part: int, n_parts: int) -> None:
        # Without trees no score would say anything, so a partition goes first and grows some.
        while waiting and not self.learner.model.has_trees:
            job = tasks.Job(self.learner.export(), part, n_parts)
            result = self._learn(tasks.learn_first, job, [waiting.pop(0)])
            self.learner = tasks.restored(result.learner)
        if waiting:
            job = tasks.Job(self.learner.export(with_rows=False), part, n_parts)
            tasks.add_to(self.learner, self._learn(tasks.learn_shard, job, waiting))
        check_memory(self.learner.settings, len(self.learner.layout))
        catch_up(self.learner)

    def _learn(
        self, learn: Callable[..., Any], job: tasks.Job, placed: list[tuple[int, list[str], Any]]
    ) -> tasks.Result:
        shared = share(self.client, job)
        shards = {k: task_at(home, learn, partition, shared) for k, home, partition in placed}
        result = compute_sum(self.client, shards, tasks.add_up, self.advance)
        for text in result.warnings:
            if (subject := text.partition(" such as")[0]) not in self._warned:
                self._warned.add(subject)
                warn_caller(text)
        return result
