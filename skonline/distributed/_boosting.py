"""Boosting's part in a fit on a cluster: shards gather rows, and the client grows trees."""

from collections.abc import Callable
from functools import partial
from typing import Any

from skonline._estimators.boosted import rows_of
from skonline._input.boost_limits import check_memory
from skonline._input.table import Schema, read_table
from skonline._solver.boosting.features import Rows
from skonline._solver.boosting.learner import BoostLearner
from skonline._solver.boosting.merge import Shard, absorb, catch_up
from skonline._solver.driver import Chunk, feed
from skonline._solver.storage import restore
from skonline.distributed._driver import Driver, Merger
from skonline.distributed._partitions import Partitions

# A learner as plain data, which is how it travels.
Exported = dict[str, Any]


class BoostMerger(Merger):
    def __init__(self, learner: BoostLearner, estimator: Any, data: Partitions) -> None:
        names = None if data.names is None else data.names.tolist()
        learner.adopt(Schema.start(names, data.n_features, estimator.categorical))
        self.learner, self._shuffled = learner, estimator.shuffle

    def reader(self) -> Callable[[Any], Rows]:
        return partial(_read, self.learner.layout.schema, self._shuffled)

    def prepare(self, driver: Driver) -> list[int]:
        # Without trees no score would say anything, so a partition goes first and grows some.
        waiting = list(driver.stage.numbers)
        while waiting and not self.learner.model.has_trees:
            exported = self.learner.export()
            self.learner = _restored(
                driver.gather(learn_first, [waiting.pop(0)], exported, self.add_up)
            )
        if not waiting:
            self._end_round()
        return waiting

    def start(self, n_shards: int) -> Exported:
        return self.learner.export(with_rows=False)

    @staticmethod
    def learn_shard(chunk: Chunk, number: int, start: Exported) -> Exported:
        shard = _restored(start, Shard)
        shard.begin(number)
        _feed(shard, chunk)
        return shard.result().export()

    @staticmethod
    def add_up(results: list[Exported]) -> Exported:
        total = _restored(results[0])
        for result in results[1:]:
            _add_to(total, result)
        return total.export()

    def absorb(self, result: Exported) -> None:
        _add_to(self.learner, result)
        self._end_round()

    def _end_round(self) -> None:
        check_memory(self.learner.settings, len(self.learner.layout))
        catch_up(self.learner)


def _restored(exported: Exported, kind: Any = BoostLearner) -> Any:
    return kind.restore(exported, restore(Schema, exported["schema"]))


def _joined(first: Any, second: Any) -> Schema:
    """Return the schema that holds what both know. Columns take their kinds in any partition."""
    return first.joined(second)


def _add_to(learner: BoostLearner, result: Exported) -> None:
    other = _restored(result)
    absorb(learner, other, _joined(learner.layout.schema, other.layout.schema))


def _read(schema: Schema, shuffled: bool, X: Any) -> Rows:
    return rows_of(read_table(X, schema, learn=True), shuffled=shuffled)


def _feed(learner: BoostLearner, chunk: Chunk) -> None:
    rows = chunk.X.read_as(_joined(learner.layout.schema, chunk.X.schema))
    feed(learner, chunk._replace(X=rows))


def learn_first(chunk: Chunk, number: int, exported: Exported) -> Exported:
    """Go on with the whole model on a worker, as `partial_fit` does, and return all of it."""
    learner = _restored(exported)
    _feed(learner, chunk)
    learner.end_round()
    return learner.export()
