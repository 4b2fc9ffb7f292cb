"""The warm-up: the first rows are kept, shape a learner and its prior, and are then learnt."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ..driver import Chunk, Learner
from ..storage import export, restore
from .data.profile import Profile, profile_of
from .data.sample import RowSample
from .learner import LinearLearner
from .settings import LinearSettings, LossParameters

WARM_UP_ROWS = 256
# A row costs the square of the block's size. With many classes the block is smaller still,
# to keep their covariances within this many values.
_MOST_BLOCK_SIZE, _BLOCK_VALUES = 256, 1 << 21
_MOST_DENSE_VALUES = 1 << 20


class _Rows(NamedTuple):
    matrix: Any
    zero_free: bool = True


@dataclass(frozen=True, eq=False)
class _Call:
    """Kept rows that came on the same terms."""

    labels: np.ndarray
    weights: np.ndarray
    first_pass: bool
    class_totals: np.ndarray | None
    loss_parameters: LossParameters
    ends_fit: bool = False

    def with_classes(self, positions: np.ndarray, n_classes: int) -> Self:
        def widened(by_class: Any) -> Any:
            if not isinstance(by_class, np.ndarray):
                return by_class
            return np.bincount(positions, by_class, n_classes)

        class_weight = widened(self.loss_parameters.class_weight)
        return replace(
            self,
            labels=positions[self.labels],
            class_totals=widened(self.class_totals),
            loss_parameters=replace(self.loss_parameters, class_weight=class_weight),
        )


def _with_block(settings: LinearSettings, profile: Profile, n_covariances: int) -> LinearSettings:
    room = min(math.isqrt(2 * _BLOCK_VALUES // n_covariances), _MOST_BLOCK_SIZE)
    if settings.budget:  # The active set is the block, if it can be.
        fits = settings.budget <= room and not profile.like_text
        return replace(settings, covariance="full" if fits else "diagonal")
    return replace(settings, block=profile.seen.columns[np.sort(profile.head[:room])])


class WarmUp(Learner):
    """Stands in front of a `LinearLearner`. Until that starts, a copy of it predicts."""

    # Set by the estimator before it gives any rows.
    loss_parameters: LossParameters

    def __init__(self, kind: type[LinearLearner], settings: LinearSettings) -> None:
        self.kind, self.settings = kind, settings
        self.model: LinearLearner | None = None
        self._copy: LinearLearner | None = None
        self._sample = RowSample()
        self._calls: list[_Call] = []
        self._came_dense = False

    @property
    def n_rows(self) -> int:
        return self.model.n_rows if self.model else self._sample.n_rows

    @property
    def class_totals(self) -> np.ndarray:
        if self.model:
            return self.model.class_totals
        totals = np.zeros(self.settings.n_classes)
        for call in self._calls:
            totals += np.bincount(call.labels, call.weights, len(totals)) * call.first_pass
        return totals

    @property
    def tuner(self) -> Any:
        return (self.model or self.for_reading()).tuner

    def learn(self, chunk: Chunk) -> Iterator[int]:
        if self.model is None:
            return self._warm_up(chunk)
        self.model.loss_parameters = self.loss_parameters
        return self.model.learn(chunk)

    def _warm_up(self, chunk: Chunk) -> Iterator[int]:
        rows, rest = np.split(chunk.order, [max(WARM_UP_ROWS - self._sample.n_rows, 0)])
        self._keep(chunk, rows)
        yield len(rows)
        if self._sample.n_rows >= WARM_UP_ROWS:
            yield from self._start(chunk.X.matrix.size)
            yield from self.learn(chunk._replace(order=rest))

    def _keep(self, chunk: Chunk, rows: np.ndarray) -> None:
        labels = chunk.labels[rows]
        weights = chunk.weights[rows] if len(chunk.weights) else np.ones(len(rows))
        self._sample.add(chunk.X.matrix, rows)
        self._copy, self._came_dense = None, isinstance(chunk.X.matrix, np.ndarray)
        last = self._calls[-1] if self._calls else None
        if (
            last is not None
            and last.loss_parameters is self.loss_parameters
            and last.class_totals is chunk.class_totals
            and (last.first_pass, last.ends_fit) == (chunk.first_pass, False)
        ):
            labels, weights = np.append(last.labels, labels), np.append(last.weights, weights)
            self._calls.pop()
        terms = chunk.first_pass, chunk.class_totals, self.loss_parameters
        self._calls.append(_Call(labels, weights, *terms))

    def _new_model(self, n_values: int = 0) -> LinearLearner:
        """Return a learner that suits the kept rows, with room for a call of `n_values`."""
        profile = profile_of(self._sample.entries)
        settings = self.settings.for_data(profile.like_text)
        if settings.covariance == "block":
            settings = _with_block(settings, profile, math.prod(self.kind.shapes(settings)[1]))
        model = self.kind(settings)
        model.reader.reserve(0, n_values)
        if model.scaler:
            model.scaler.start(profile, not settings.budget, settings.tail_length)
        return model

    def _replay(self, model: LinearLearner) -> Iterator[int]:
        matrix = self._sample.matrix(self.settings.n_features)
        # In the form of the stream, which spares compiling for a second one.
        is_small = math.prod(matrix.shape) <= _MOST_DENSE_VALUES
        X, done = _Rows(matrix.toarray() if self._came_dense and is_small else matrix), 0
        labels = np.concatenate([call.labels for call in self._calls])
        weights = np.concatenate([call.weights for call in self._calls])
        for call in self._calls:
            order, done = np.arange(done, done + len(call.labels)), done + len(call.labels)
            model.loss_parameters = call.loss_parameters
            chunk = Chunk(X, order, labels, weights, call.first_pass, call.class_totals)
            yield from (0 for _ in model.learn(chunk))
            if call.ends_fit:
                model.finish()

    def _start(self, n_values: int) -> Iterator[int]:
        model = self._new_model(n_values)
        yield from self._replay(model)
        self.model, self._copy, self._sample, self._calls = model, None, RowSample(), []

    def end_of_call(self) -> None:
        if self.model:
            self.model.end_of_call()

    def for_reading(self) -> Any:
        if self.model is None and self._copy is None:
            copy = self._new_model()
            for _ in self._replay(copy) if self._calls else ():
                pass
            self._copy = copy
        return (self.model or self._copy).for_reading()  # type: ignore[union-attr]

    def finish(self) -> None:
        if self.model:
            self.model.finish()
        else:  # The warm-up goes on, in case `partial_fit` follows.
            self._calls[-1], self._copy = replace(self._calls[-1], ends_fit=True), None
            self.for_reading()

    def scorer(self, X: Any) -> Callable[[], np.ndarray]:
        return self.for_reading().scorer(X)

    def with_classes(self, positions: np.ndarray, n_classes: int) -> "WarmUp":
        new = WarmUp(self.kind, self.settings.with_classes(n_classes))
        new.model = self.model and self.model.with_classes(positions, n_classes)
        new._sample.restore(self._sample.export())
        new._calls = [call.with_classes(positions, n_classes) for call in self._calls]
        return new

    def export(self) -> dict[str, Any]:
        # The outcome of `fit` is stored, so that it stays as it is in later releases.
        fitted = bool(self._calls) and self._calls[-1].ends_fit
        return {
            "settings": export(self.settings),
            "model": self.model.export() if self.model else None,
            "copy": self.for_reading().export() if fitted else None,
            "sample": self._sample.export(),
            "calls": [export(call) for call in self._calls],
        }

    @classmethod
    def restore(cls, kind: type[LinearLearner], exported: dict[str, Any]) -> Self:
        learner = cls(kind, restore(kind.settings_class, exported["settings"]))
        learner.model = exported["model"] and kind.restore(exported["model"])
        learner._copy = exported["copy"] and kind.restore(exported["copy"])
        learner._sample.restore(exported["sample"])
        learner._calls = [restore(_Call, call) for call in exported["calls"]]
        return learner


def new_learner(kind: type[LinearLearner], settings: LinearSettings) -> WarmUp | LinearLearner:
    return WarmUp(kind, settings) if settings.needs_warm_up else kind(settings)


def restore_learner(kind: type[LinearLearner], exported: dict[str, Any]) -> WarmUp | LinearLearner:
    return WarmUp.restore(kind, exported) if "sample" in exported else kind.restore(exported)
