"""Learning side by side: shards score their rows with the same trees, and what they gather merges.

A shard's result has the form of a learner without trees, which has seen only the shard's rows.
"""

from collections.abc import Iterator
from copy import copy, deepcopy
from dataclasses import replace
from typing import Any

from ..state import Merge
from ..storage import export
from .learner import BoostLearner
from .sample import Sample


def for_shards(learner: BoostLearner) -> BoostLearner:
    """Return a view of the learner without its sampled rows and spellings, to be exported."""
    view = copy(learner)
    view.sample, view.spellings = Sample(learner.sample.max_size), {}
    view.sample.threshold = learner.sample.threshold
    return view


class Shard(BoostLearner):
    """It grows no trees and forgets nothing: those are left to the whole model."""

    def begin(self, number: int) -> None:
        """Note what the whole model had. Shards that run at once need distinct numbers."""
        self.settings = replace(self.settings, seed=self.settings.seed + ((1 + number) << 32))
        for name in self.state.names(Merge.SUM):
            self.state[name][...] = 0
        self._first_row, self._arrays = self.n_rows, export(self.state.arrays)
        self._first_maker = deepcopy(self.maker)

    def grow(self) -> Iterator[int]:
        yield from ()

    def after_round(self) -> None:
        pass

    def _forget_before(self, change: int) -> None:
        pass

    def result(self) -> BoostLearner:
        """Return what has been gathered since `begin`. The shard is then spent."""
        self.end_round()
        result = BoostLearner(self.settings, self.n_columns)
        for name in self.state.names(Merge.SUM, Merge.COUNT):
            result.state[name][...] = self.state[name] - self._arrays[name]
        result.schedule.end_round(self.n_rows - self._first_row)
        self._first_maker.adopt(self.layout)
        for table, earlier in zip(self.maker.tables, self._first_maker.tables, strict=True):
            table.subtract(earlier)
        result.schema, result.spellings = self.schema, self.spellings
        result.maker, result.sample = self.maker, self.sample
        return result


def absorb(learner: BoostLearner, result: BoostLearner, schema: Any) -> None:
    """Add a result to a model or to another result, and spend it. `schema` must suit both."""
    learner.adopt(schema)
    result.adopt(schema)
    for name in learner.state.names(Merge.SUM, Merge.COUNT):
        learner.state[name][...] += result.state[name]
    for table, added in zip(learner.maker.tables, result.maker.tables, strict=True):
        table.add(added)
    learner.add_spellings(result.spellings)
    learner.sample.merge(result.sample)
    learner.schedule.end_round(learner.n_rows + result.n_rows)


def do_what_is_due(learner: BoostLearner) -> None:
    """Evict, grow and tune in a model, after it has absorbed its shards."""
    learner.tuner.forget_alerts()  # Its account holds none of the shards' rows.
    learner.after_round()
    learner.prune_spellings()
    learner.schedule.notice_classes(learner.class_rows)
    if learner.schedule.generation_is_due:
        for _ in learner.grow():
            pass
    learner.tuner.tune()
