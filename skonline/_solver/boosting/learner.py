"""The learner: scores each row, corrects its leaves, and now and then grows a generation."""

import math
from collections.abc import Callable, Generator, Iterator
from copy import deepcopy
from dataclasses import replace
from itertools import compress
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit

from ..driver import Chunk, Learner
from ..state import Array, Merge, State
from ..tuning.drift import DriftDetector, round_losses
from ..tuning.threshold import ThresholdTuner
from .combinations import MOST_EVIDENCE, choose_layout, with_combinations
from .features import FeatureMaker, Layout, Rows
from .forest import BLOCK_ROWS, move_features
from .grower import grow_generation, score_rows
from .keys import MISSING, UNSEEN, KeyTable, make_keys
from .model import UNCORRECTED, CorrectedForest
from .predictor import FeatureBlocks, Predictor
from .sample import RowStore, Sample, importances
from .schedule import LONGEST_ROUND, Schedule
from .settings import BoostSettings

# After a change, all earlier rows together count as this many.
_ROWS_BEFORE_CHANGE = 2048.0
# For the corrections and the words, one row weighs at most as much as this many typical rows.
_HEAVIEST = 1e6
# Under `half_life`, rows leave the sample below this priority, in units of a typical row's weight.
_FADED = 1e-3
# Up to this many rows, making their features is quicker than copying the tables that do so.
_FEW_ROWS = 4 * BLOCK_ROWS


class BoostLearner(Learner):
    """Gradient boosting on a stream.

    Only the corrections and the words learn from a row at once. It then waits in `round`, with its
    out-of-sample scores, and all else learns when the round ends. So chunks do not matter.

    Attributes
    ----------
    schema : Schema
        The reader's, as of the last chunk. It is restored as plain data, for the caller to rebuild.
    spellings : dict
        By category column, the digest of each text seen. Scores never need it, but an export does.
    """

    stored: ClassVar[tuple[str, ...]] = (
        "settings",
        "n_columns",
        "schema",
        "state",
        "maker",
        "spellings",
        "model",
        "sample",
        "round",
    )
    # Each class's weight and number of rows, up to the last round.
    class_totals = Array("class_totals", Merge.COUNT, class_axis=0)
    class_rows = Array("class_rows", Merge.COUNT, class_axis=0)

    def __init__(self, settings: BoostSettings, n_columns: int) -> None:
        self.settings, self.n_columns, self.tasks = settings, n_columns, settings.tasks
        self.state = state = State()
        state.add(self, "class_totals", (settings.n_classes,))
        state.add(self, "class_rows", (settings.n_classes,))
        self.tuner = ThresholdTuner(settings.tuning, state, self.tasks, 1)
        self.drift = DriftDetector(state)
        self.schedule = Schedule(state, settings.n_classes, settings.half_life)
        self.schema: Any = None
        self.maker = FeatureMaker(settings.n_classes, Layout(tuple(self.tasks.tolist())))
        self.spellings: dict[int, dict[str, int]] = {}
        self.round, self.sample = RowStore(), Sample(settings.sample_size(n_columns))
        self.model = CorrectedForest(self.tasks)
        self._predictor: Predictor | None = None
        self._tuning_is_due = self._in_fit = False
        self._n_live_spellings = 0

    @property
    def layout(self) -> Layout:
        return self.maker.layout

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
        self.add_spellings(chunk.X.spellings)
        self._in_fit, done = chunk.class_totals is not None, 0
        while True:
            if self.schedule.generation_is_due:
                yield from self.grow()
            if done == len(chunk.order):
                self.prune_spellings()
                return
            n_rows = self.schedule.round_stop - self.n_rows
            rows = chunk.order[done : done + n_rows]
            weights = chunk.weights[rows] if len(chunk.weights) else np.ones(len(rows))
            self._learn_tile(chunk.X, rows, chunk.labels[rows], weights)
            if self.n_rows == self.schedule.round_stop:
                self.end_round()
                self.after_round()
            done += len(rows)
            yield len(rows)

    def adopt(self, schema: Any) -> None:
        """Make room for the columns that have gained a view."""
        if schema is self.schema:
            return
        old, layout = self.layout, self.layout.with_views(schema)
        if layout != old:
            self._move_features(old.places_in(layout), len(layout))
            places = np.searchsorted(layout.categories, old.categories)
            for store in (self.round, self.sample.rows):
                store.widen("digests", places, len(layout.categories), MISSING)
            self.maker.adopt(layout)
        self.schema = schema

    def _move_features(self, places: np.ndarray, n_features: int) -> None:
        for store in (self.round, self.sample.rows):
            store.widen("features", places, n_features, np.nan)
        self.model.forest, self._predictor = move_features(self.model.forest, places), None

    def add_spellings(self, spellings: dict[int, dict[str, int]]) -> None:
        for column, digest_of in spellings.items():
            self.spellings.setdefault(column, {}).update(digest_of)

    def prune_spellings(self) -> None:
        """Whenever the spellings have doubled, forget those of the categories that are gone."""
        if sum(map(len, self.spellings.values())) <= 2 * self._n_live_spellings + LONGEST_ROUND:
            return
        for column, digest_of in self.spellings.items():
            digests = np.fromiter(digest_of.values(), np.uint64)
            is_live = self.maker.knows(column, digests) | (digests == MISSING)
            if self.round.size:
                waiting = self.round["digests"][self.layout.categories.index(column)]
                is_live |= np.isin(digests, waiting)
            if not is_live.all():
                self.spellings[column] = dict(compress(digest_of.items(), is_live.tolist()))
        self._n_live_spellings = sum(map(len, self.spellings.values()))

    def _learn_tile(
        self, X: Rows, rows: np.ndarray, labels: np.ndarray, weights: np.ndarray
    ) -> None:
        unit = self.unit
        costs = np.minimum(weights, _HEAVIEST * unit) / unit
        features, digests = self.maker.make(X, rows, unit)
        for words, texts, filled, scores in self.maker.texts(X, rows, features) if X.words else ():
            now = self.schedule.round_start
            scores[:, filled] = words.learn(texts, labels[filled], costs[filled], now)
        if not self.model.has_trees:  # These scores must not depend on where the last chunk ended.
            self.model.intercept = self.model.log_odds(self.class_totals / unit)
        if self.schedule.end is None:
            scores = self.model.learn(features, labels, costs)
        else:  # A shuffled `fit` would drop its corrections unread.
            scores = self.model.score(features)[0][:, None]
        waiting = {"features": features, "digests": digests, "labels": labels, "weights": weights}
        self.round.append({**waiting, "scores": scores}, LONGEST_ROUND)
        if not self.model.has_trees:  # For predictions, the waiting rows count at once.
            totals = self.class_totals.copy()
            np.add.at(totals, self.round["labels"], self.round["weights"])
            self.model.intercept = self.model.log_odds(totals / totals.sum() * self.n_rows)
        self._predictor = None

    def end_round(self) -> None:
        """Learn from the rows that wait: tune, sample and count them, and look for a change."""
        if not self.round.size:
            return
        rows, start, stop = self.round.arrays, self.schedule.round_start, self.n_rows
        scores, labels, weights = rows.pop("scores"), rows["labels"], rows["weights"]
        self.class_totals[:] += np.bincount(labels, weights, len(self.class_totals))
        self.class_rows[:] += np.bincount(labels, minlength=len(self.class_rows))
        self.round.clear()
        self.schedule.end_round(stop)
        residuals = (labels == self.tasks[:, None]) - expit(scores[:, self.model.lane])
        has_trees = self.model.has_trees
        change = self._record_scores(scores, labels, weights, start) if has_trees else None

        rows["times"], rows["residuals"] = np.arange(start, stop), residuals.astype(np.float32)
        if (half_life := self.settings.half_life) is not None:
            for part in (self.sample, self.maker, self.tuner):
                part.decay(0.5 ** ((stop - start) / half_life))
            rows["weights"] = weights * 0.5 ** ((stop - 1 - rows["times"]) / half_life)
        rows["importances"] = importances(np.abs(residuals), labels, self.class_totals)
        uniform = 1.0 - np.random.default_rng([self.settings.seed, start]).random(stop - start)
        rows["priorities"] = rows["weights"] * rows["importances"] / uniform
        self.sample.offer(rows)
        self.maker.count(rows, start)

        if self.schedule.end is None and self.schedule.notice_classes(self.class_rows):
            self.drift.clear()
        elif change is not None:
            self._forget_before(change)

    def after_round(self) -> None:
        """Do what only the whole model can, and no shard of it."""
        self.maker.evict(self.n_rows)
        # `fit` has chosen the positive class by all its rows.
        if not self._in_fit and self.tuner.follow_rare_class(self.class_totals):
            self._predictor = None

    def _record_scores(
        self, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray, start: int
    ) -> int | None:
        """Learn from scores of shape (n_tasks, n_lanes, n_rows). Return the row of any change."""
        # `fit` ends with trees that have no corrections, whose quantiles would miss a rate.
        lane = UNCORRECTED if self._in_fit and self.tuner.holds_rate else self.model.lane
        self.tuner.record(labels, weights, scores[:, lane].T.copy(), start)
        self._tuning_is_due = True
        if self.schedule.end is not None:
            return None
        positive, weights = labels == self.tasks[:, None], weights / self.unit
        self.model.compare_lanes(scores, positive, weights)
        if len(weights) < LONGEST_ROUND:
            return None
        losses = round_losses(scores[:, UNCORRECTED], positive, weights)
        return self.drift.add(start, *losses, len(labels) - int(np.bincount(labels).max()))

    def _forget_before(self, change: int) -> None:
        factor = self.sample.discount(change, _ROWS_BEFORE_CHANGE * self.unit)
        self.maker.decay(factor)
        self.tuner.decay(factor)
        self.model.lane_losses[:] = 0.0  # They would pass the change off as a lasting drift.
        self.drift.clear()
        self.schedule.restart(change)

    # Growing.

    def grow(self) -> Iterator[int]:
        """Grow a generation to the side, and switch to it in one step."""
        unit, sample, old = self.unit, self.sample, self.model
        sample.trim(0.0 if self.settings.half_life is None else _FADED * unit)
        random, search = (
            np.random.default_rng([self.settings.seed, self.n_rows, k]) for k in (1, 2)
        )
        layout = self.layout
        # In shuffled rows, a search that had all the evidence that it can use need not be repeated.
        if self.schedule.end is None or self.schedule.last_generation < MOST_EVIDENCE:
            gains = np.bincount(old.forest.features.ravel(), old.forest.gains.ravel(), len(layout))
            layout = yield from choose_layout(sample, layout, gains, unit, search)
        maker, places = self.maker, self.layout.places_in(layout)
        features = np.empty((len(layout), sample.rows.size))
        for feature in np.flatnonzero(places >= 0):
            features[places[feature]] = sample.rows["features"][feature]
            yield 0
        if (layout.pairs, layout.usuals) != (self.layout.pairs, self.layout.usuals):
            maker = yield from with_combinations(maker, layout, sample, unit, features)
        frozen = maker.categories.freeze(unit), maker.pairs.freeze(unit)
        yield from self._apply_frozen(layout, frozen, features)

        labels, weights = sample.rows["labels"], sample.weights() / unit
        class_rows, skill = np.bincount(labels, minlength=1), sample.recent_skill(self.tasks)
        capacity = self.settings.capacity(class_rows, skill, old.drift, self.schedule.is_draft)
        kept = move_features(old.kept_trees(), places)
        rows = layout.offered, features, labels, weights
        grown = yield from grow_generation(capacity, kept, self.tasks, *rows, random)
        if self.tuner.holds_rate:  # Its threshold is a quantile, and must move with the scores.
            after = (yield from score_rows(grown.forest, features))[0] + grown.intercept[0]
            before = yield from self._score_sample()
            known = sample.rows["times"] < self.schedule.last_generation
            self.tuner.move_scores(before[known], after[known], sample.weights()[known])

        if maker is not self.maker:
            self.maker, sample.rows["features"] = maker, features
        maker.layout, (maker.categories.frozen, maker.pairs.frozen) = layout, frozen
        self.model.switch_to(grown, self.settings.n_corrected)
        self.schedule.start_generation(self.class_rows)
        self._predictor = None

    def _apply_frozen(
        self, layout: Layout, frozen: tuple[KeyTable, KeyTable], features: np.ndarray
    ) -> Iterator[int]:
        """Give the sample's `features` the frozen statistics of its categories and its pairs."""
        digests = np.ascontiguousarray(self.sample.rows["digests"])
        spans = layout.spans.categories, layout.spans.pairs
        for table, recipes, span in zip(frozen, layout.recipes, spans, strict=False):
            for place, recipe in enumerate(recipes):
                slots = table.find(make_keys(digests, recipe[None])[0])
                is_frozen = slots != UNSEEN
                for part, values in enumerate(features[span][place :: len(recipes)]):
                    np.copyto(values, table.values[:, part].take(slots), where=is_frozen)
                yield 0

    def _score_sample(self) -> Generator[int, None, np.ndarray]:
        """Return the first task's uncorrected scores of the sampled rows."""
        features, maker = self.sample.rows["features"].copy(), self.maker
        frozen = maker.categories.frozen, maker.pairs.frozen
        yield from self._apply_frozen(self.layout, frozen, features)
        return (yield from score_rows(self.model.forest, features))[0] + self.model.intercept[0]

    def finish(self) -> None:
        self.end_round()
        if self.schedule.last_generation < self.n_rows:
            for _ in self.grow():
                pass
        self.schedule.end = None
        self.schedule.start_generation(self.class_rows)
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
        new = type(self)(replace(self.settings, n_classes=n_classes, tuning=tuning), self.n_columns)
        absent = np.log(0.5 / (self.n_rows + 0.5))
        new.class_totals[positions], new.class_rows[positions] = self.class_totals, self.class_rows
        new.tuner.inherit(self.tuner, positions)
        new.schedule.inherit(self.schedule, positions)
        new.schema, new.spellings = self.schema, deepcopy(self.spellings)
        new.maker = self.maker.with_classes(positions, n_classes)
        new.model = self.model.with_classes(positions, n_classes, absent)
        new.sample.threshold = self.sample.threshold
        for store, old, name, fill in [
            (new.round, self.round, "scores", absent),
            (new.sample.rows, self.sample.rows, "residuals", 0.0),
        ]:
            if rows := old.arrays:
                by_task = self.model.by_new_task(rows[name], positions, n_classes, fill)
                store.arrays = {**rows, name: by_task, "labels": positions[rows["labels"]]}
        new._move_features(self.layout.places_in(new.layout, positions), len(new.layout))
        return new

    # Reading.

    def predictor(self) -> Predictor:
        if self._predictor is None:
            weights, offsets = self.tuner.mixture()
            self._predictor = Predictor(self.layout, *self.model.folded(weights[:, 0], offsets))
        return self._predictor

    def features(self, X: Rows) -> FeatureBlocks:
        """Return the features that X has now, to be read while the model goes on learning."""
        X = X.read_as(self.schema)  # Another thread may have learnt since X was read.
        if len(X.numbers) <= _FEW_ROWS:
            return FeatureBlocks(X.shape, list(self.maker.blocks(X, self.unit)))
        return FeatureBlocks(X.shape, deepcopy(self.maker).blocks(X, self.unit))

    def scorer(self, X: Rows) -> Callable[[], np.ndarray]:
        predictor, features = self.predictor(), self.features(X)
        return lambda: predictor.scores(features)

    @property
    def last_change(self) -> int:
        return self.schedule.last_change
