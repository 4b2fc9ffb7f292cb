"""The learner: scores each row, corrects its leaves, and now and then grows a generation."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.special import expit

from ..driver import Chunk, Learner
from ..state import Array, Merge, State
from ..storage import export, fill, restore
from ..tuning.drift import DriftDetector, round_losses
from ..tuning.threshold import ThresholdTuner
from .categories import Categories, ChunkKeys
from .features import Layout, Rows, Schema
from .generation import grow_generation, score_rows
from .model import TWIN, UNCORRECTED, Model
from .predictor import Described, Predictor, describe
from .sample import RowStore, Sample, importances
from .schedule import LONGEST_ROUND, Schedule
from .settings import BoostSettings
from .shrinkage import Shrinkage

# After a change, all earlier rows together count as this many.
_ROWS_BEFORE_CHANGE = 2048.0
# In typical rows: the most that one row costs the corrections.
_HEAVIEST = 1e6
# Under `half_life`, rows leave the sample below this priority, in units of a typical row's weight.
_FADED = 1e-3


class BoostLearner(Learner):
    """Rows wait in `round` with their out-of-sample scores. Only corrections learn from them at
    once; all else does when the round ends, so chunking cannot change the model.
    """

    # Each class's weight and number of rows, up to the last round.
    class_totals = Array("class_totals", Merge.COUNT, class_axis=0)
    class_rows = Array("class_rows", Merge.COUNT, class_axis=0)

    def __init__(self, settings: BoostSettings, schema: Schema) -> None:
        self.settings, self.tasks = settings, settings.positive_class
        n_classes, n_tasks = settings.n_classes, len(self.tasks)
        self.state = state = State()
        state.add(self, "class_totals", (n_classes,))
        state.add(self, "class_rows", (n_classes,))
        self.tuner = ThresholdTuner(settings.tuning, state, self.tasks, 1)
        self.shrinkage, self.drift = Shrinkage(state, n_tasks), DriftDetector(state)
        self.schedule = Schedule(state, n_classes, settings.half_life)
        self.layout, self.categories = Layout(schema, self.tasks), Categories(n_classes, self.tasks)
        self.categories.vocabulary = {column: {} for column in schema.categories}
        self.round, self.sample = RowStore(), Sample(settings.max_samples)
        self.model = Model(self.tasks, settings.max_depth)
        self._predictor: Predictor | None = None
        self._tuning_is_due = self._in_fit = False

    @property
    def n_rows(self) -> int:
        return self.schedule.round_start + self.round.size

    @property
    def unit(self) -> float:
        """The weight of a typical row. Only ratios of weights matter."""
        n_rows = self.schedule.round_start
        return math.fsum(self.class_totals.tolist()) / n_rows if n_rows else 1.0

    # Learning.

    def learn(self, chunk: Chunk) -> Iterator[int]:
        self.adopt(chunk.X.schema)
        self._in_fit = chunk.class_totals is not None
        keys, done = ChunkKeys(chunk.X), 0
        while True:
            if self.schedule.generation_is_due:
                yield from self.grow()
            if done == len(chunk.order):
                return
            n_rows = self.schedule.round_stop - self.n_rows
            rows = chunk.order[done : done + n_rows]
            weights = chunk.weights[rows] if len(chunk.weights) else np.ones(len(rows))
            self._learn_tile(keys, rows, chunk.labels[rows], weights)
            if self.n_rows == self.schedule.round_stop:
                self.end_round()
                if not self._in_fit:  # `fit` has chosen by all its rows.
                    self.follow_rare_class()
                self.evict_categories(keys)
            done += len(rows)
            yield len(rows)

    def adopt(self, schema: Schema) -> None:
        """Make room for the columns that have taken their kinds."""
        old = self.layout.schema
        if schema is old:
            return
        layout = Layout(schema, self.tasks)
        if len(layout) > len(self.layout):
            self._move_features(self.layout.places_in(layout), len(layout))
            places = np.searchsorted(schema.categories, old.categories)
            for store in (self.round, self.sample.rows):
                store.widen("slots", places, len(schema.categories))
            for column in schema.categories:
                self.categories.vocabulary.setdefault(column, {})
        self.layout, self._predictor = layout, None

    def _move_features(self, places: np.ndarray, n_features: int) -> None:
        for store in (self.round, self.sample.rows):
            store.widen("features", places, n_features)
        self.model.move_features(places)

    def _learn_tile(
        self, keys: ChunkKeys, rows: np.ndarray, labels: np.ndarray, weights: np.ndarray
    ) -> None:
        unit = self.unit
        slots = self.categories.admit(keys, rows, self.schedule.round_start)
        features = self.layout.fill(keys.X, rows, self.categories.describe(slots, unit))
        scores = self.model.learn(features, labels, np.minimum(weights, _HEAVIEST * unit) / unit)
        waiting = {"features": features, "slots": slots, "labels": labels, "weights": weights}
        self.round.append({**waiting, "scores": scores}, LONGEST_ROUND)
        self._predictor = None

    def end_round(self) -> None:
        if not self.round.size:
            return
        rows, start, stop = self.round.export(), self.schedule.round_start, self.n_rows
        scores, labels, weights = rows.pop("scores"), rows["labels"], rows["weights"]
        self.class_totals[:] += np.bincount(labels, weights, len(self.class_totals))
        self.class_rows[:] += np.bincount(labels, minlength=len(self.class_rows))
        self.round.clear()
        self.schedule.end_round(stop)
        positive = labels == self.tasks[:, None]
        errors = np.abs(positive - expit(scores[:, self.model.lane]))
        change = None
        if self.model.has_trees:
            change = self._judge(scores, labels, weights, start)
        else:
            self.model.expect(self.class_totals / self.unit)

        rows["times"] = np.arange(start, stop)
        if (half_life := self.settings.half_life) is not None:
            self._decay(0.5 ** ((stop - start) / half_life))
            rows["weights"] = weights * 0.5 ** ((stop - 1 - rows["times"]) / half_life)
        rows["importances"] = importances(errors, labels, self.class_totals)
        uniform = 1.0 - np.random.default_rng([self.settings.seed, start]).random(stop - start)
        rows["priorities"] = rows["weights"] * rows["importances"] / uniform
        self.sample.offer(rows)
        self.categories.count(rows["slots"], labels, rows["weights"])

        if self.schedule.notice_classes(self.class_rows):
            self.drift.clear()
        elif change is not None:
            self._forget_before(change)

    def follow_rare_class(self) -> None:
        if self.tuner.follow_rare_class(self.class_totals):
            self._predictor = None

    def evict_categories(self, keys: ChunkKeys | None = None) -> None:
        if (moves := self.categories.evict(self.n_rows)) is not None:
            self.sample.move_slots(moves)
            if keys is not None:
                keys.slots[:] = moves[keys.slots]

    def _judge(
        self, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray, start: int
    ) -> int | None:
        """Learn from a round's scores, by task, kind and row. Return the row of any change."""
        # `fit` ends with new trees, which have no corrections, so it tunes on scores without any.
        lane = UNCORRECTED if self._in_fit else self.model.lane
        self.tuner.record(labels, weights, scores[:, lane].T.copy(), start)
        self._tuning_is_due = True
        positive, weights = labels == self.tasks[:, None], weights / self.unit
        self.shrinkage.record(scores[:, UNCORRECTED], scores[:, TWIN], positive, weights)
        self.model.judge_lanes(scores, positive, weights)
        if len(weights) < LONGEST_ROUND:
            return None
        losses = round_losses(scores[:, UNCORRECTED], positive, weights)
        return self.drift.add(start, *losses, len(labels) - int(np.bincount(labels).max()))

    def _decay(self, factor: float) -> None:
        for part in (self.sample, self.categories, self.tuner):
            part.decay(factor)

    def _forget_before(self, change: int) -> None:
        factor = self.sample.discount(change, _ROWS_BEFORE_CHANGE * self.unit)
        self.categories.decay(factor)
        self.tuner.decay(factor)
        self.shrinkage.start_generation(self.shrinkage.l2[0])
        self.drift.clear()
        self.schedule.restart(change)

    def grow(self) -> Iterator[int]:
        """Grow a generation to the side, and switch to it in one step."""
        unit, sample, old = self.unit, self.sample, self.model
        sample.trim(0.0 if self.settings.half_life is None else _FADED * unit)
        pins, l2 = self.categories.new_pins(unit), self.shrinkage.next_l2()
        features = yield from sample.features(self.layout, pins)
        rows = features, sample.rows["labels"], sample.weights() / unit
        random = np.random.default_rng([self.settings.seed, self.n_rows, 1])
        grown = yield from grow_generation(self.settings, old.forest, *rows, l2, random)
        if self.tuner.holds_rate:  # Its threshold is a quantile, and must move with the scores.
            after = yield from score_rows(grown.forest, grown.intercept, features)
            features = yield from sample.features(self.layout, self.categories.pins)
            before = yield from score_rows(old.forest, old.intercept, features)
            known = sample.rows["times"] < self.schedule.last_generation
            self.tuner.move_scores(before[0, known], after[0, known], sample.weights()[known])
        self.model.switch_to(grown)
        self.categories.pins = pins
        self.shrinkage.start_generation(l2)
        self.schedule.start_generation(self.class_rows)
        self._predictor = None

    def finish(self) -> None:
        self.end_round()
        if self.schedule.last_generation < self.n_rows:
            for _ in self.grow():
                pass
        self.tuner.forget_alerts()  # Nobody reviewed the rows of `fit`.
        self._tuning_is_due = True
        self.end_of_call()

    def end_of_call(self) -> None:
        if self._tuning_is_due:
            self.tuner.tune()
            self._tuning_is_due, self._predictor = False, None

    def with_classes(self, positions: np.ndarray, n_classes: int) -> Self:
        """Return a copy for more classes, in which class k of today's is ``positions[k]``."""
        self.end_of_call()
        tuning = self.settings.tuning.for_more_classes()
        settings = replace(self.settings, n_classes=n_classes, tuning=tuning)
        new = type(self)(settings, self.layout.schema)
        absent = np.log(0.5 / (self.n_rows + 0.5))
        new.class_totals[positions], new.class_rows[positions] = self.class_totals, self.class_rows
        new.tuner.inherit(self.tuner, positions)
        new.shrinkage.start_generation(self.shrinkage.l2[0])
        new.schedule.inherit(self.schedule, positions)
        new.categories = self.categories.with_classes(positions, new.tasks)
        new.model = self.model.with_classes(positions, n_classes, absent)
        new.sample.restore(self.sample.export())
        if waiting := self.round.export():
            scores = self.model.by_new_task(waiting["scores"], positions, n_classes, absent)
            new.round.restore({**waiting, "scores": scores})
        for store in (new.round, new.sample.rows):
            if store.size:
                store["labels"][:] = positions[store["labels"]]
        new._move_features(self.layout.places_in(new.layout, positions), len(new.layout))
        return new

    # Reading.

    def predictor(self) -> Predictor:
        if self._predictor is None:
            weights, offsets = self.tuner.mixture()
            folded = self.model.folded(weights[:, 0], offsets)
            self._predictor = Predictor(self.layout, *folded)
        return self._predictor

    def statistics(self, slots: np.ndarray) -> np.ndarray:
        return self.categories.describe(slots, self.unit)

    def describe(self, X: Rows) -> Described:
        X = X.read_as(self.layout.schema)  # Another thread may have learnt since X was read.
        return describe(X, self.categories.vocabulary, self.statistics)

    def scorer(self, X: Rows) -> Callable[[], np.ndarray]:
        predictor, described = self.predictor(), self.describe(X)
        return lambda: predictor.scores(described)

    # Storing.

    def export(self, with_rows: bool = True) -> dict[str, Any]:
        return {
            "settings": export(self.settings),
            "schema": export(self.layout.schema),
            "state": export(self.state),
            "model": self.model.export(),
            "categories": self.categories.export(),
            "sample": self.sample.export(with_rows),
            "round": self.round.export(),
        }

    @classmethod
    def restore(cls, exported: dict[str, Any], schema: Schema) -> Self:
        learner = cls(restore(BoostSettings, exported["settings"]), schema)
        fill(learner.state, exported["state"])
        for name in ("model", "categories", "sample", "round"):
            getattr(learner, name).restore(exported[name])
        return learner
