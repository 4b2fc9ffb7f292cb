"""The warm-up: the first rows are kept, decide the learner's shape and prior, and are replayed."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ..driver import Chunk, Learner
from .data.profile import NO_ROWS, Profile, RowSample, UnitChange, profile_of
from .learner import LinearLearner
from .settings import LinearSettings, LossParameters

WARM_UP_ROWS = 256
# A row costs the square of the block's size. With many classes the block is smaller still,
# to keep their covariances within this many values.
_MOST_BLOCK_SIZE, _BLOCK_VALUES = 256, 1 << 21
_MOST_DENSE_VALUES = 1 << 20


class _KeptRows(NamedTuple):
    """The kept rows, in the form in which a learner gets a checked X."""

    matrix: Any
    peak: float
    floor: float


@dataclass(frozen=True, eq=False)
class _KeptCall:
    """All but X of a call whose rows are kept. Calls in a row that agree in the rest are joined.

    `labels` and `weights` have the shape (n_rows,). `ends_fit` marks the last call of a `fit`.
    """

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
    """Choose the columns that get a full covariance."""
    room = min(math.isqrt(2 * _BLOCK_VALUES // n_covariances), _MOST_BLOCK_SIZE)
    if settings.budget:  # The active set is the block, if it can be.
        fits = settings.budget <= room and not profile.like_text
        return replace(settings, budget_covariance="full" if fits else "diagonal")
    return replace(settings, block=np.sort(profile.head[:room]))


@dataclass(eq=False)
class WarmUp(Learner):
    """Stands in for a `LinearLearner` during the first rows, and then gives way to it.

    Until then, a learner that is built from the rows so far predicts. There is a subclass for each
    kind of learner, which names it.

    Attributes
    ----------
    sample, calls : RowSample, list of _KeptCall
        The rows so far, and what came with them.
    fitted : LinearLearner or None
        The learner that predicts, if the rows end with a `fit`. It is stored, so that the outcome
        of that `fit` stays as it is in later releases.
    """

    learner_class: ClassVar[type[LinearLearner]]

    settings: LinearSettings
    sample: RowSample = NO_ROWS
    calls: list[_KeptCall] = field(default_factory=list)
    fitted: LinearLearner | None = None

    def __post_init__(self) -> None:
        # The estimator sets these before it gives any rows.
        self.loss_parameters: LossParameters
        self._provisional = self.fitted
        self._started: LinearLearner | None = None
        self._came_dense = False

    def successor(self) -> Any:
        return self._started or self

    @property
    def n_rows(self) -> int:
        return self._started.n_rows if self._started else self.sample.n_rows

    @property
    def tuner(self) -> Any:
        return self.for_reading().tuner

    def learn(self, chunk: Chunk) -> Iterator[int]:
        n_kept = 0 if self._started else WARM_UP_ROWS - self.sample.n_rows
        if n_kept > 0:
            self._keep(chunk, chunk.order[:n_kept])
            yield min(n_kept, len(chunk.order))
        if self.sample.n_rows < WARM_UP_ROWS:
            return
        if self._started is None:
            learner = self._new_learner(chunk.X.matrix.size)
            yield from self._replay(learner)
            self._started = learner
        self._started.loss_parameters = self.loss_parameters
        yield from self._started.learn(chunk._replace(order=chunk.order[n_kept:]))

    def rescale(self, change: UnitChange) -> Any:
        """Do as `LinearLearner.rescale`."""
        if self._started:
            return self._started.rescale(change)
        before, self.sample = self.sample, self.sample.rescaled(change)
        self._provisional = self.fitted = None
        return before

    def undo_rescale(self, before: Any) -> None:
        if self._started:
            self._started.undo_rescale(before)
        else:
            self.sample, self._provisional = before, None

    def _keep(self, chunk: Chunk, rows: np.ndarray) -> None:
        labels = chunk.labels[rows]
        weights = chunk.weights[rows] if len(chunk.weights) else np.ones(len(rows))
        self.sample = self.sample.plus(chunk.X.matrix, rows)
        self._provisional = self.fitted = None
        self._came_dense = isinstance(chunk.X.matrix, np.ndarray)
        last = self.calls[-1] if self.calls else None
        if (
            last is not None
            and last.loss_parameters is self.loss_parameters
            and last.class_totals is chunk.class_totals
            and (last.first_pass, last.ends_fit) == (chunk.first_pass, False)
        ):
            labels, weights = np.append(last.labels, labels), np.append(last.weights, weights)
            self.calls.pop()
        others = chunk.first_pass, chunk.class_totals, self.loss_parameters
        self.calls.append(_KeptCall(labels, weights, *others))

    def _new_learner(self, n_values: int = 0) -> LinearLearner:
        """Return a learner that suits the kept rows, with room for a call of `n_values`."""
        profile = profile_of(self.sample)
        settings = self.settings.for_data(profile.like_text)
        if settings.covariance == "block":
            n_covariances = math.prod(self.learner_class.shapes(settings)[1])
            settings = _with_block(settings, profile, n_covariances)
        learner = self.learner_class(settings)
        learner.reader.reserve(0, n_values)
        learner.set_prior(profile)
        return learner

    def _replay(self, learner: LinearLearner) -> Iterator[int]:
        """Have a learner learn the kept rows. They were counted already, so each step yields 0."""
        matrix, done = self.sample.matrix(self.settings.n_features), 0
        if self._came_dense and math.prod(matrix.shape) <= _MOST_DENSE_VALUES:
            matrix = matrix.toarray()  # This spares compiling for sparse rows as well.
        sizes = np.abs(self.sample.values)
        X = _KeptRows(matrix, float(sizes.max(initial=0.0)), float(sizes.min(initial=1.0)))
        labels = np.concatenate([call.labels for call in self.calls])
        weights = np.concatenate([call.weights for call in self.calls])
        for call in self.calls:
            order, done = np.arange(done, done + len(call.labels)), done + len(call.labels)
            learner.loss_parameters = call.loss_parameters
            chunk = Chunk(X, order, labels, weights, call.first_pass, call.class_totals)
            yield from (0 for _ in learner.learn(chunk))
            if call.ends_fit:
                learner.finish()

    def end_of_call(self) -> None:
        if self._started:
            self._started.end_of_call()

    def for_reading(self) -> Any:
        if (learner := self._started or self._provisional) is None:
            learner = self._new_learner()
            if self.calls:
                list(self._replay(learner))
            self._provisional = learner
        return learner.for_reading()

    def finish(self) -> None:
        if self._started:
            self._started.finish()
        else:  # The warm-up goes on, in case `partial_fit` follows.
            self.calls[-1], self._provisional = replace(self.calls[-1], ends_fit=True), None
            self.fitted = self.for_reading()

    def scorer(self, X: Any) -> Callable[[], np.ndarray]:
        return self.for_reading().scorer(X)

    def with_classes(self, positions: np.ndarray, n_classes: int) -> Learner:
        if self._started:
            return self._started.with_classes(positions, n_classes)
        calls = [call.with_classes(positions, n_classes) for call in self.calls]
        new = type(self)(self.settings.with_classes(n_classes), self.sample, calls)
        new._came_dense = self._came_dense
        return new
