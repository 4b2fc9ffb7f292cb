"""Learning side by side: shards score their rows with the same trees, and what they gather merges.

A shard's result has the form of a learner without trees, which has seen only the shard's rows.
"""

from collections.abc import Iterator
from dataclasses import replace

from ..state import Merge
from ..storage import export
from .categories import ChunkKeys
from .features import Schema
from .learner import BoostLearner


class Shard(BoostLearner):
    """It grows no trees and forgets nothing: those are left to the whole model."""

    def begin(self, number: int) -> None:
        """Note what the whole model had. Shards that run at once need distinct numbers."""
        self.settings = replace(self.settings, seed=self.settings.seed + ((1 + number) << 32))
        for name in self.state.names(Merge.SUM):
            self.state[name][...] = 0
        self._first_row, self._arrays = self.n_rows, export(self.state.arrays)
        self._counts, self._totals = self.categories.counts.copy(), self.categories.totals.copy()

    def grow(self) -> Iterator[int]:
        yield from ()

    def evict_categories(self, keys: ChunkKeys | None = None) -> None:
        pass

    def follow_rare_class(self) -> None:
        pass

    def _forget_before(self, change: int) -> None:
        pass

    def result(self) -> BoostLearner:
        """Return what has been gathered since `begin`. The shard is then spent."""
        self.end_round()
        result = BoostLearner(self.settings, self.layout.schema)
        for name in self.state.names(Merge.SUM, Merge.COUNT):
            result.state[name][...] = self.state[name] - self._arrays[name]
        result.schedule.end_round(self.n_rows - self._first_row)
        self.categories.counts[: len(self._counts)] -= self._counts
        self.categories.totals -= self._totals
        _take_rows(result, self)
        return result


def _take_rows(learner: BoostLearner, other: BoostLearner) -> None:
    moves = learner.categories.merge(other.categories, learner.n_rows)
    other.sample.move_slots(moves)
    learner.sample.merge(other.sample)


def absorb(learner: BoostLearner, result: BoostLearner, schema: Schema) -> None:
    """Add a result to a model or to another result, and spend it. `schema` must suit both."""
    learner.adopt(schema)
    result.adopt(schema)
    for name in learner.state.names(Merge.SUM, Merge.COUNT):
        learner.state[name][...] += result.state[name]
    _take_rows(learner, result)
    learner.schedule.end_round(learner.n_rows + result.n_rows)


def catch_up(learner: BoostLearner) -> None:
    """Do what has fallen due in a model while its shards were learning."""
    learner.tuner.forget_alerts()  # Its account holds none of the shards' rows.
    learner.follow_rare_class()
    learner.evict_categories()
    learner.schedule.notice_classes(learner.class_rows)
    if learner.schedule.generation_is_due:
        for _ in learner.grow():
            pass
    learner.tuner.tune()
