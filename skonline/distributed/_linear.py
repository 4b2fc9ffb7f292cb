"""The linear models' part in a fit on a cluster.

Shards can neither set the prior, nor review it, nor fill a feature budget. The client does these,
on excerpts from a few partitions: in one alone, a date or a site would be constant.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skonline._input.features import FIRST_TOLERANCE, Features, check_features, check_scale
from skonline._solver.driver import Chunk, feed
from skonline._solver.linear.data.scaler import NEVER
from skonline._solver.linear.merge.change import Change, absorb, add_changes, reselect, review
from skonline._solver.linear.merge.shard import LinearShard, Start, start_of
from skonline._solver.linear.warm_up import WARM_UP_ROWS, WarmUp
from skonline.distributed._driver import Driver, Merger

# The number of a round's partitions that give excerpts.
_N_SOURCES = 4
# The rows that each gives to fill a budget.
_BUDGET_ROWS = 4096
# The rows that each gives to a review, and the fewest that a review needs in all.
_REVIEW_ROWS = 32
# Unless the warm-up needs more, an excerpt has at most this many values.
_MOST_VALUES = 1 << 20


class Excerpt(NamedTuple):
    """A few rows of a partition, for the client."""

    X: sparse.csr_array
    labels: np.ndarray


class LinearMerger(Merger):
    def __init__(self, learner: Any, n_features: int) -> None:
        self.learner = learner
        self._reviewed = sparse.csr_array((0, n_features))

    @property
    def _model(self) -> Any:
        """The learner that shards can start from, or None if there is none yet."""
        model = self.learner.successor()
        is_young = model.settings.budget and model.n_rows < WARM_UP_ROWS
        return None if is_young or isinstance(model, WarmUp) else model

    def reader(self) -> Callable[[Any], Features]:
        settings = self.learner.settings
        return check_features if settings.standardises else partial(_read_raw, settings.covariance)

    def prepare(self, driver: Driver) -> list[int]:
        while not self._model:
            if not (unread := [k for k in driver.stage.numbers if k not in driver.n_taken]):
                return []  # The client has had all the rows.
            self._learn_first_rows(driver, _spread(unread))
        model = self._model
        if model.settings.budget:  # Before the review, or it would evict what that starts again.
            reselect(model)
        if model.scaler and model.scaler.next_review < NEVER:
            self._review(driver)
        return driver.stage.numbers

    def _learn_first_rows(self, driver: Driver, sources: list[int]) -> None:
        """Learn the first rows of some partitions here, one from each in turn."""
        driver.hold(sources)
        n_rows = _BUDGET_ROWS if self.learner.settings.budget else WARM_UP_ROWS
        blocks, labels = zip(
            *driver.gather(first_rows, sources, n_rows, join, whole=True), strict=True
        )
        driver.n_taken.update(zip(sources, map(len, labels), strict=True))
        order = np.concatenate([np.arange(len(own)) for own in labels]).argsort(kind="stable")
        if len(order):
            X, first_pass = check_features(sparse.vstack(blocks, "csr")), driver.stage.first_pass
            feed(self.learner, Chunk(X, order, np.concatenate(labels), np.empty(0), first_pass))
        if self._model and self._model.settings.budget:
            self._model.finish()

    def _review(self, driver: Driver) -> None:
        """Check the columns' units against rows that the round is about to learn."""
        driver.hold(sources := _spread(driver.stage.numbers))
        blocks = [excerpt.X for excerpt in driver.gather(spread_rows, sources, _REVIEW_ROWS, join)]
        if driver.stage.seeds[0] is not None:  # In a shuffle, earlier rows are like later ones.
            blocks.append(self._reviewed)
        self._reviewed = X = sparse.vstack(blocks, format="csr")
        if X.shape[0] >= _REVIEW_ROWS:
            review(self._model, X[:: max(X.shape[0] // WARM_UP_ROWS, 1)])

    def start(self, n_shards: int) -> Start:
        return start_of(self._model, n_shards)

    @staticmethod
    def learn_shard(chunk: Chunk, number: int, start: Start) -> Change:
        shard = LinearShard(start, chunk.X.matrix, chunk.order)
        if len(chunk.order):
            feed(shard.learner, chunk)
        return shard.change()

    @staticmethod
    def add_up(results: list[Change]) -> Change:
        return add_changes(results)

    def absorb(self, result: Change) -> None:
        absorb(self._model, result)

    def finish(self) -> None:
        if self._model:
            if self._model.settings.budget:
                self._model.select()
            self._model.end_of_round()


def _spread(numbers: list[int]) -> list[int]:
    """Choose the partitions that give excerpts."""
    positions = np.linspace(0, len(numbers) - 1, min(len(numbers), _N_SOURCES))
    return [numbers[round(position)] for position in positions]


# The functions below run on the workers.


def _read_raw(covariance: str, X: Any) -> Features:
    """Check rows that will not be standardised, and warn of any far out of scale."""
    features = check_features(X)
    if features.peak > FIRST_TOLERANCE:
        check_scale(X, features, np.arange(X.shape[0]), covariance, FIRST_TOLERANCE)
    return features


def _excerpt(chunk: Chunk, rows: np.ndarray) -> list[Excerpt]:
    return [Excerpt(sparse.csr_array(chunk.X.matrix[rows].astype(np.float64)), chunk.labels[rows])]


def first_rows(chunk: Chunk, number: int, n_rows: int) -> list[Excerpt]:
    room = _MOST_VALUES * len(chunk.order) // max(chunk.X.matrix.size, 1)
    return _excerpt(chunk, chunk.order[: min(n_rows, max(room, WARM_UP_ROWS))])


def spread_rows(chunk: Chunk, number: int, n_rows: int) -> list[Excerpt]:
    return _excerpt(chunk, chunk.order[:: max(len(chunk.order) // n_rows, 1)])


def join(results: list[list[Excerpt]]) -> list[Excerpt]:
    return [excerpt for excerpts in results for excerpt in excerpts]
