"""Boosting's part in a fit on a cluster: shards gather rows, and the client grows trees."""

from collections.abc import Callable
from functools import partial
from typing import Any

from skonline._estimators.stream_boost import check_memory, restore_learner
from skonline._input.table import Schema, read_table
from skonline._input.table.digests import boosting_rows
from skonline._solver.boosting.features import Rows
from skonline._solver.boosting.learner import BoostLearner
from skonline._solver.boosting.merge import Shard, absorb, do_what_is_due, for_shards
from skonline._solver.driver import Chunk, feed
from skonline._solver.storage import export
from skonline.distributed._driver import Driver, Merger
from skonline.distributed._partitions import Partitions

# A learner as plain data, which is how it travels.
Exported = dict[str, Any]


class BoostMerger(Merger):
    def __init__(self, learner: BoostLearner, estimator: Any, data: Partitions) -> None:
        names = None if data.names is None else data.names.tolist()
        learner.adopt(Schema.start(names, data.n_features, estimator.categorical, estimator.text))
        self.learner, self._shuffled = learner, estimator.shuffle

    def reader(self) -> Callable[[Any], Rows]:
        return partial(_read, self.learner.schema, self._shuffled)

    def prepare(self, driver: Driver) -> list[int]:
        # Without trees no score would say anything, so a partition goes first and grows some.
        waiting = list(driver.stage.numbers)
        while waiting and not self.learner.model.has_trees:
            exported = export(self.learner)
            self.learner = restore_learner(
                driver.gather(learn_first, [waiting.pop(0)], exported, self.add_up)
            )
        if not waiting:
            self._end_round()
        return waiting

    def start(self, n_shards: int) -> Exported:
        return export(for_shards(self.learner))

    @staticmethod
    def learn_shard(chunk: Chunk, number: int, start: Exported) -> Exported:
        shard = restore_learner(start, Shard)
        shard.begin(number)
        _feed(shard, chunk)
        return export(shard.result())

    @staticmethod
    def add_up(results: list[Exported]) -> Exported:
        total = restore_learner(results[0])
        for result in results[1:]:
            _add_to(total, result)
        return export(total)

    def absorb(self, result: Exported) -> None:
        _add_to(self.learner, result)
        self._end_round()

    def _end_round(self) -> None:
        check_memory(self.learner.settings, self.learner.n_columns, len(self.learner.layout))
        do_what_is_due(self.learner)


def _add_to(learner: BoostLearner, result: Exported) -> None:
    other = restore_learner(result)
    absorb(learner, other, learner.schema.joined(other.schema))


def _read(schema: Schema, shuffled: bool, X: Any) -> Rows:
    return boosting_rows(read_table(X, schema, learn=True), learn=True, shuffled=shuffled)


def _feed(learner: BoostLearner, chunk: Chunk) -> None:
    rows = chunk.X.read_as(learner.schema.joined(chunk.X.schema))
    feed(learner, chunk._replace(X=rows))


def learn_first(chunk: Chunk, number: int, exported: Exported) -> Exported:
    """Go on with the whole model on a worker, as `partial_fit` does, and return all of it."""
    learner = restore_learner(exported)
    _feed(learner, chunk)
    learner.end_round()
    return export(learner)
