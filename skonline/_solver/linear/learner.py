"""What all linear learners share: weights, tiles, rounds, forgetting, and reading the weights."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from ..driver import Chunk, Learner
from ..storage import export, fill, restore
from .active_set import ActiveSet
from .covariance.storage import Storage, factor_shape
from .data.buffers import count_entries
from .data.reader import TileReader
from .data.row_costs import ClassCounts, new_row_costs, weigh_rows
from .data.rows import segments
from .data.scaler import Scaler
from .data.slots import SlotState
from .data.tiles import Tile
from .forgetting import Decaying, LazyDecay, decay_factor
from .new_classes import Moves, copy_learners
from .predict import RAW, Readout, Units, identity_readout, read_weights, score_rows
from .restart import restart
from .settings import LinearSettings, LossParameters
from .weights import Weights

_TILE_ROWS = 4096
# Values that one step may update: a few hundredths of a second's work.
_STEP_WORK = 1 << 26
# Up to this many weights in all, column j has slot j + 1 from the start, and sparse input is read
# where it lies.
_DIRECT_WEIGHTS = 1 << 21


@dataclass
class Clock:
    """Positions in the stream, in rows."""

    rows: int = 0
    round_start: int = 0
    round_end: int = 0


class LinearLearner(Learner):
    """Subclasses add a kernel, what runs between rounds, and the readout."""

    settings_class: ClassVar[type[LinearSettings]]
    tuner: Any
    # Set by the estimator before it gives any rows.
    loss_parameters: LossParameters

    def __init__(self, settings: Any) -> None:
        self.packs, covariance_packs = self.shapes(settings)
        if settings.slot_order is None:
            settings = replace(settings, slot_order=self._choose_slot_order(settings))
        self.settings = settings
        self.state = state = SlotState(settings.n_features, self._first_columns())
        self.weights = Weights(state, self.packs, settings.dtype)
        self.class_counts = ClassCounts(state, settings.n_classes)
        self.covariance = Storage(settings, state, covariance_packs, self._prior_variance())
        self.lazy_decay = LazyDecay(state, settings.half_life) if settings.half_life else None
        self.scaler = None
        if settings.needs_warm_up:
            full = self.covariance.full
            block_size = full.n_places - 1 if full and not settings.budget else 0
            self.scaler = Scaler(state, block_size, settings.standardises, settings.fit_intercept)
        self.reader = TileReader(state, self.scaler, self._may_view())
        self.clock = Clock(round_end=self._round_length(0))
        # Later passes add nothing to what is counted, so they must not decay it either.
        self._counting = True
        self._counts_before = np.empty(settings.n_classes + 1)  # as before the rows last read
        self._readout: Readout | None = None

    def _prior_variance(self) -> Any:
        return 1.0

    @staticmethod
    @abstractmethod
    def shapes(settings: Any) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Return the trailing axes of the mean's lane array, and of the covariance's."""

    @classmethod
    def starting_bytes(cls, settings: Any) -> dict[str, int]:
        """Return the size of the parts of a new learner that can be large."""
        if settings.covariance != "full":
            return {}
        return {
            "covariance": 8 * math.prod(factor_shape(settings.n_places, cls.shapes(settings)[1]))
        }

    def _choose_slot_order(self, settings: Any) -> str:
        n_weights = settings.n_features * math.prod(self.packs)
        is_small = n_weights <= _DIRECT_WEIGHTS and not settings.needs_warm_up
        by_place = settings.covariance == "full" and not settings.budget
        return "direct" if is_small or by_place else "first_seen"

    def _first_columns(self) -> np.ndarray:
        """Return the columns that have slots from the start, in the order of those."""
        if self.settings.block is not None:
            return self.settings.block
        return np.arange(self.settings.n_features if self.settings.slot_order == "direct" else 0)

    def _may_view(self) -> bool:
        # Lazy forgetting wants a list of the tile's slots.
        return self.settings.slot_order == "direct" and not (self.lazy_decay or self.scaler)

    def _round_length(self, rows: int) -> int:
        return self.settings.batch_size

    @property
    def n_rows(self) -> int:
        return self.clock.rows

    @property
    def class_totals(self) -> np.ndarray:
        """Each class's weight in the whole stream, whatever the half-life."""
        return (self.class_counts.totals + self.class_counts.forgotten)[:-1]

    @property
    def active_set(self) -> ActiveSet | None:
        return None

    # Learning.

    def learn(self, chunk: Chunk) -> Iterator[int]:
        clock, reader, matrix = self.clock, self.reader, chunk.X.matrix
        costs = new_row_costs(chunk, self._C(), self.loss_parameters.class_weight)
        n_left = len(chunk.order)
        step_rows = self._step_rows(matrix) if n_left > 1 else 1
        reader.reserve(min(n_left, step_rows), matrix.size)
        pieces, rows = segments(matrix, chunk.order, chunk.X.zero_free), chunk.order[:0]
        while n_left:
            start, self._counting = clock.rows, chunk.first_pass
            limit = start + min(n_left, step_rows)
            if scaler := self.scaler:
                limit = min(limit, scaler.next_review)
            due = self._next_due(limit)
            while clock.rows < (stop := min(due, limit)):
                if not len(rows):
                    segment, rows, sources = next(pieces)
                first = reader.n_waiting
                n_read = reader.read(segment, rows[: stop - clock.rows], clock.rows)
                self._counts_before[:] = self.class_counts.totals
                weigh_rows(costs, sources[:n_read], self.class_counts.totals, reader.tile, first)
                rows, sources, clock.rows = rows[n_read:], sources[n_read:], clock.rows + n_read
                if self._learns_now():
                    self._learn_waiting()
            if clock.rows == due:
                self.end_of_round()
            if scaler:
                done = len(chunk.order) - n_left
                scaler.observe(matrix, chunk.order[done : done + clock.rows - start], start)
                if clock.rows == scaler.next_review:
                    self.review_columns(scaler)
            n_left -= clock.rows - start
            yield clock.rows - start

    def _C(self) -> float:
        assert self.loss_parameters.C is not None
        return self.loss_parameters.C

    def review_columns(self, scaler: Scaler) -> None:
        for slot, old_z in scaler.review(self.clock.rows):
            self._learn_waiting()  # Those rows are in the old units.
            restart(self.weights.mean, self.covariance, self.active_set, slot, old_z)
            if (sums := self._sums_by_slot()) is not None:
                sums[slot] = 0.0

    def _step_rows(self, matrix: Any) -> int:
        n_learners, full = math.prod(self.packs), self.covariance.full
        work = n_learners * max(64, 4 * matrix.size // matrix.shape[0])
        if full:
            work += full.factor.size + n_learners * full.n_places
        return max(1, min(_TILE_ROWS, _STEP_WORK // work))

    @abstractmethod
    def _next_due(self, limit: int) -> int:
        """Return the row at which `end_of_round` must next run, for a step that ends by `limit`."""

    def _learns_now(self) -> bool:
        return True

    def _learn_waiting(self) -> None:
        tile, n_rows = self.reader.take()
        if n_rows:
            if self.lazy_decay:
                slots = tile.slots[: count_entries(tile, n_rows)]
                self._decay_slots(np.append(slots, np.uint32(0)))
            self._learn_tile(tile, n_rows, self.clock.rows - n_rows)

    @abstractmethod
    def _learn_tile(self, tile: Tile, n_rows: int, n_before: int) -> None: ...

    def end_of_round(self) -> None:
        """Forget what the round that ends here should, and start another."""
        clock, half_life = self.clock, self.settings.half_life
        if half_life is not None:
            self._decay(decay_factor(clock.rows - clock.round_start, half_life))
        clock.round_start = clock.rows
        clock.round_end = clock.rows + self._round_length(clock.rows)

    def _decay(self, factor: float) -> None:
        if self._counting:
            self.class_counts.decay(factor)
        if self.covariance.full:  # A diagonal one decays lazily instead.
            self.covariance.full.decay(factor)

    def _sums_by_slot(self) -> np.ndarray | None:
        """Return a lane array of sums over the rows, which decay with the variances, if any."""
        return None

    def _decay_slots(self, slots: np.ndarray) -> None:
        diagonal, sums = self.covariance.diagonal, self._sums_by_slot()
        if self.lazy_decay and (diagonal or sums is not None):
            prior = self.covariance.prior.variance
            absent = np.empty((0, 0, *prior.shape[2:]))
            variance = diagonal.variance if diagonal else absent
            arrays = Decaying(variance, prior, absent if sums is None else sums)
            self.lazy_decay.apply(arrays, slots, self.clock.round_start)

    @abstractmethod
    def with_classes(self, positions: np.ndarray, n_classes: int) -> Self: ...

    def _grown(self, settings: Any, positions: np.ndarray, moves: Moves) -> Self:
        """Return a learner of these settings that has all that this one has, but for its tuning."""
        self.end_of_call()
        new = type(self)(settings)
        copy_learners(self.state, new.state, moves, but=(new.tuner, new.class_counts))
        new.class_counts.totals[np.append(positions, -1)] = self.class_counts.totals
        new.class_counts.forgotten[np.append(positions, -1)] = self.class_counts.forgotten
        waiting = self.reader.export()
        new.reader.restore(waiting | {"labels": positions[waiting["labels"]]})
        if new.scaler and self.scaler:
            new.scaler.restore(self.scaler.export())
        new.clock = replace(self.clock)
        return new

    # Reading.

    @abstractmethod
    def _new_readout(self) -> Readout:
        """Return how the learners make the outputs. Whatever changes that clears `_readout`."""

    @property
    def readout(self) -> Readout:
        if self._readout is None:
            self._readout = self._new_readout()
        return self._readout

    @property
    def units(self) -> Units:
        scaler = self.scaler
        return Units(scaler.by_slot.gains, scaler.head_slots, scaler.centres) if scaler else RAW

    def output_weights(self, n_slots: int | None = None) -> np.ndarray:
        """Return the weights that predict, by slot and output. The first are the intercepts."""
        weights = np.empty((n_slots or self.state.n_slots, len(self.readout.offsets)))
        read_weights(self.weights.by_learner, self.readout, self.units, weights)
        return weights

    def scorer(self, X: Any) -> Callable[[], np.ndarray]:
        slot_of = self.state.slots.slot_of
        if X.matrix.size <= max(self.state.n_slots, _TILE_ROWS):  # Quicker than a copy.
            scores = score_rows(
                X.matrix, slot_of, self.weights.by_learner, self.readout, self.units
            )
            return lambda: scores
        weights = self.output_weights()
        return partial(score_rows, X.matrix, slot_of, weights, identity_readout(weights.shape[1]))

    # Storing.

    def export(self) -> dict[str, Any]:
        return {
            "settings": export(self.settings),
            "clock": export(self.clock),
            "state": export(self.state),
            "waiting": self.reader.export(),
            "scaler": self.scaler.export() if self.scaler else None,
        }

    @classmethod
    def restore(cls, exported: dict[str, Any]) -> Self:
        learner = cls(restore(cls.settings_class, exported["settings"]))
        fill(learner.state, exported["state"])
        learner.reader.restore(exported["waiting"])
        if learner.scaler:
            learner.scaler.restore(exported["scaler"])
        learner.clock = restore(Clock, exported["clock"])
        return learner
