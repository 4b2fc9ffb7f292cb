"""What all linear learners share: reading tiles, counting rounds, forgetting, and predicting."""

import math
import operator
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from ..driver import Chunk, Learner
from ..storage import export, fill
from .belief import Belief, factor_shape
from .covariance.interface import ActiveSet
from .data.profile import Profile, RowSample, UnitChange
from .data.reader import TileReader
from .data.row_costs import ClassCounts, new_row_costs, weigh_rows
from .data.rows import segments
from .data.scaler import NEVER, Scaler
from .data.slots import SlotState
from .data.tiles import Tile, count_entries
from .folding import Folding
from .forgetting import Decaying, LazyDecay, decay_factor
from .new_classes import Moves, copy_learners
from .predict import RAW, Readout, Units, identity_readout, read_weights, score_rows
from .settings import LossParameters

_TILE_ROWS = 4096
# The number of values that one step may update: a few hundredths of a second's work.
_STEP_WORK = 1 << 26
# Up to this many weights in all, column j can have slot j + 1 from the start, so that sparse rows
# are read where they lie.
_DIRECT_WEIGHTS = 1 << 21
# A longer call takes so long that there is no point in `learn_at_once`.
_MOST_ROWS_AT_ONCE = 32
# This many values, at least, are scored straight from the learners, with no copy of the weights.
_FEW_VALUES = 4096

# A call that changes the model, with all its arguments bound.
Update = Callable[[], object]


def run(updates: list[Update]) -> None:
    """Make some calls in turn. If all are compiled, no signal's handler can run between them.

    Python runs handlers only between its own instructions, and this loop has none.
    """
    list(map(operator.call, updates))


@dataclass
class RoundClock:
    """The number of rows taken, and the rows at which the present round began and will end."""

    rows: int = 0
    round_start: int = 0
    round_end: int = 0


class LinearLearner(Learner):
    """Several linear models that learn from the same rows, and are combined into one to predict.

    A subclass adds the kernel that learns a tile, what happens between rounds, and the `Readout`.
    """

    stored: ClassVar = ("settings", "clock", "folding", "state", "reader", "scaler")

    clock: RoundClock
    tuner: Any
    # The estimator sets these before it gives any rows.
    loss_parameters: LossParameters

    def __init__(self, settings: Any) -> None:
        self.packs, covariance_packs = self.shapes(settings)
        if settings.slot_order is None:
            settings = replace(settings, slot_order=self._choose_slot_order(settings))
        self.settings = settings
        self.state = state = SlotState(settings.n_features, self._first_columns())
        self.belief = Belief(settings, state, self.packs, covariance_packs, self._prior_variance())
        self.class_counts = ClassCounts(state, settings.n_classes)
        self.lazy_decay = LazyDecay(state, settings.half_life) if settings.half_life else None
        self.scaler = None
        if settings.needs_warm_up:
            full = self.belief.full
            block_size = full.n_places - 1 if full and not settings.budget else 0
            self.scaler = Scaler(state, block_size, settings.standardises, settings.fit_intercept)
        self.folding = None
        if self.scaler and settings.may_fold:
            self.folding = Folding(self.scaler, self.belief)
        may_view = settings.slot_order == "direct" and settings.learns_in_place
        self.reader = TileReader(state, self.scaler, may_view)
        self.clock = RoundClock(round_end=self._round_length(0))
        # Later passes add nothing to what is counted, so they must not decay it either.
        self._is_first_pass = True
        # The class counts as they were before the rows last read.
        self._counts_before = np.empty(settings.n_classes + 1)
        self._has_run_kernels = False
        self._readout: Readout | None = None

    def _prior_variance(self) -> Any:
        return 1.0

    @staticmethod
    @abstractmethod
    def shapes(settings: Any) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Return the trailing axes of the mean's lane array, and those of the covariance's."""

    @classmethod
    def starting_bytes(cls, settings: Any) -> dict[str, int]:
        """Return the size of each part of a new learner that can be large."""
        if settings.structure != "full":
            return {}
        shape = factor_shape(settings.n_places, cls.shapes(settings)[1])
        return {"covariance": 8 * math.prod(shape)}

    def _choose_slot_order(self, settings: Any) -> str:
        if settings.structure == "full" and not settings.budget:
            return "direct"
        is_small = settings.n_features * math.prod(self.packs) <= _DIRECT_WEIGHTS
        is_raw = settings.may_fold or not settings.needs_warm_up
        return "direct" if is_small and is_raw else "first_seen"

    def _first_columns(self) -> np.ndarray | None:
        """Return the columns that have slots from the start, in that order, or None for all."""
        if self.settings.slot_order == "direct":
            return None
        return np.arange(0) if self.settings.block is None else self.settings.block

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

    def _evidence(self) -> np.ndarray | None:
        """Return the lane array of a feature budget's sums over the rows, if there is a budget."""
        return None

    # The units of the columns.

    @property
    def folded(self) -> Folding | None:
        """The folding, as long as it lasts."""
        return self.folding if self.folding and self.folding.shared_gain else None

    @property
    def _standardiser(self) -> Scaler | None:
        """The scaler, unless rows are learnt as they are."""
        return None if self.folded else self.scaler

    def set_prior(self, profile: Profile) -> None:
        """Take the columns' centres and gains from the first rows, before any is learnt."""
        if self.scaler:
            self.scaler.start(profile, not self.settings.budget, self.settings.tail_length)
        if self.folding and not (len(profile.head) or profile.sample.holds_counts):
            self.folding.start()

    def rescale(self, change: UnitChange) -> Any:
        """Keep the model as it is under new units. Return what `undo_rescale` needs."""
        self.unfold()
        assert self.scaler is not None
        before = self.scaler.units
        self.scaler.rescale(change)
        return before

    def undo_rescale(self, before: Any) -> None:
        """Take back the last `rescale`, since which no row has been learnt."""
        assert self.scaler is not None
        self.scaler.units = before

    def unfold(self) -> None:
        """If the gains are folded, go over to standardised rows for good, with the same model."""
        if self.scaler and (folded := self.folded):
            slots = folded.known_slots(self._evidence())
            self._rescale_evidence(slots, folded.gains(slots))
            folded.unfold(slots)
            self.scaler.schedule_review(self.clock.rows)

    def _rescale_evidence(self, slots: np.ndarray, gains: np.ndarray) -> None:
        """Convert any evidence of these slots to values that are these many times as large."""

    def review_columns(self, sample: RowSample) -> None:
        """Give new centres and units to the columns that these rows show to need them."""
        assert self.scaler is not None
        columns, centres, units = self.scaler.misfits(sample)
        if len(columns):
            self.unfold()
            old_z = self.scaler.recentre(columns, centres, units)
            for slot, z in zip(self.state.slots.slot_of[columns], old_z, strict=True):
                self._restart(int(slot), float(z))
        self.scaler.schedule_review(self.clock.rows)

    def _restart(self, slot: int, old_z: float | None) -> None:
        self._learn_waiting()  # Those rows are in the old units.
        self.belief.restart(self.active_set, slot, old_z)
        if (evidence := self._evidence()) is not None:
            evidence[slot] = 0.0

    def _mend_units(self, scaler: Scaler, X: Any, rows_to_come: np.ndarray) -> None:
        """Make any change of units that is due before the next row."""
        if scaler.jump[0]:
            self._restart(scaler.settle_jump(), None)
        if self.clock.rows >= scaler.next_review:
            self.review_columns(scaler.sample)
        scaler.observe(X, rows_to_come, self.clock.rows)

    # Learning.

    def learn(self, chunk: Chunk) -> Iterator[int]:
        clock, reader, matrix = self.clock, self.reader, chunk.X.matrix
        costs = new_row_costs(chunk, self._C(), self.loss_parameters.class_weight)
        first, last = clock.rows, clock.rows + len(chunk.order)
        step_rows = self._step_rows(matrix) if len(chunk.order) > 1 else 1
        reader.reserve(min(len(chunk.order), step_rows), matrix.size)
        pieces, rows = segments(matrix, chunk.order, chunk.X.floor > 0), chunk.order[:0]
        while (start := clock.rows) < last:
            self._is_first_pass = chunk.first_pass
            limit = min(last, start + step_rows)
            due = self._next_due(limit)
            while (n_wanted := min(due, limit) - clock.rows) > 0:
                if scaler := self._standardiser:
                    self._mend_units(scaler, matrix, chunk.order[clock.rows - first :])
                    n_wanted = min(n_wanted, scaler.next_review - clock.rows)
                n_wanted = self._before_reading(n_wanted)
                if not len(rows):
                    segment, rows, sources = next(pieces)
                n_read = reader.read(segment, rows[:n_wanted], clock.rows, raw=not scaler)
                if not (n_read := self._count_usual_rows(n_read, chunk.X)):
                    reader.take()
                    self.unfold()
                    continue
                totals = self._counts_before[:] = self.class_counts.totals
                weigh_rows(costs, sources[:n_read], totals, reader.tile, reader.n_waiting)
                rows, sources = rows[n_read:], sources[n_read:]
                reader.n_waiting, clock.rows = reader.n_waiting + n_read, clock.rows + n_read
                if self._learns_now():
                    self._learn_waiting()
            if clock.rows == due:
                self.end_of_round()
            yield clock.rows - start

    def learn_at_once(self, chunk: Chunk) -> int:
        clock, scaler, n_rows = self.clock, self._standardiser, len(chunk.order)
        stop = clock.rows + n_rows
        if n_rows > _MOST_ROWS_AT_ONCE or not self._can_learn_at_once(stop):
            return 0
        if scaler and (stop > scaler.next_review or scaler.jump[0] or scaler.samples_before(stop)):
            return 0
        # Until `run`, nothing is changed that would harm the model if the rows were never learnt.
        segment, rows, sources = next(segments(chunk.X.matrix, chunk.order))
        n_read = self.reader.copy(segment, rows, clock.rows, raw=not scaler)
        if n_read := self._count_usual_rows(n_read, chunk.X):
            costs = new_row_costs(chunk, self._C(), self.loss_parameters.class_weight)
            totals = self._counts_before[:] = self.class_counts.totals
            tile, self._is_first_pass = self.reader.tile, chunk.first_pass
            weigh = partial(weigh_rows, costs, sources[:n_read], totals, tile, 0)
            count = partial(setattr, clock, "rows", clock.rows + n_read)
            run([weigh, *self._prepare(tile, n_read, clock.rows), count])
        return n_read

    def _can_learn_at_once(self, stop: int) -> bool:
        """Tell whether the rows up to `stop` need only kernels, all of which are compiled."""
        return self._has_run_kernels and stop < self._next_due(stop)

    def _C(self) -> float:
        assert self.loss_parameters.C is not None
        return self.loss_parameters.C

    def _step_rows(self, matrix: Any) -> int:
        n_learners, full = math.prod(self.packs), self.belief.full
        work = n_learners * max(64, 4 * matrix.size // matrix.shape[0])
        if full:
            work += full.factor.size + n_learners * full.n_places
        return max(1, min(_TILE_ROWS, _STEP_WORK // work))

    @abstractmethod
    def _next_due(self, limit: int) -> int:
        """Return the row at which `end_of_round` must next run, for a step that ends by `limit`."""

    def _before_reading(self, n_wanted: int) -> int:
        """Do what is due before the next row, and return how many rows may be read in one go."""
        return n_wanted

    def _count_usual_rows(self, n_read: int, X: Any) -> int:
        """Return how many of the rows just read can be learnt before the gains must be unfolded."""
        folded = self.folded
        return folded.count_usual_rows(self.reader.tile, n_read, X) if folded else n_read

    def _learns_now(self) -> bool:
        return True

    def _learn_waiting(self) -> None:
        tile, n_rows = self.reader.take()
        if n_rows:
            run(self._prepare(tile, n_rows, self.clock.rows - n_rows))
            self._has_run_kernels = True

    def _prepare(self, tile: Tile, n_rows: int, n_before: int) -> list[Update]:
        if self.lazy_decay:
            self._apply_decay(np.append(tile.slots[: count_entries(tile, n_rows)], np.uint32(0)))
        return self._updates(tile, n_rows, n_before)

    @abstractmethod
    def _updates(self, tile: Tile, n_rows: int, n_before: int) -> list[Update]:
        """Return the calls that learn a tile's first rows, which follow `n_before` others."""

    def end_of_round(self) -> None:
        """Apply the decay of the round that ends here, and start another."""
        clock, half_life = self.clock, self.settings.half_life
        if half_life is not None:
            self._decay(decay_factor(clock.rows - clock.round_start, half_life))
        clock.round_start = clock.rows
        clock.round_end = clock.rows + self._round_length(clock.rows)

    def _decay(self, factor: float) -> None:
        if self._is_first_pass:
            self.class_counts.decay(factor)
        if self.belief.full:  # A diagonal covariance decays lazily instead.
            self.belief.full.decay(factor)

    def _apply_decay(self, slots: np.ndarray) -> None:
        """Apply the decay that has been put off, to the variances and evidence of these slots."""
        diagonal, evidence = self.belief.diagonal, self._evidence()
        if self.lazy_decay and (diagonal or evidence is not None):
            prior = self.belief.prior.variance
            absent = np.empty((0, 0, *prior.shape[2:]))
            variance = diagonal.variance if diagonal else absent
            arrays = Decaying(variance, prior, absent if evidence is None else evidence)
            self.lazy_decay.apply(arrays, slots, self.clock.round_start)

    def run_without_rounds(self, n_before: int) -> None:
        """Become a shard that goes on from row `n_before`: it only learns rows."""
        self.clock = RoundClock(n_before, n_before, NEVER)
        if self.scaler:
            self.scaler.next_review = NEVER

    # New classes.

    @abstractmethod
    def with_classes(self, positions: np.ndarray, n_classes: int) -> Self: ...

    def _grown(self, settings: Any, positions: np.ndarray, moves: Moves) -> Self:
        """Return a learner of these settings with all that this one has learnt, but its tuning."""
        self.end_of_call()
        new = type(self)(settings)
        if new.scaler and self.scaler:
            new.state.slots_for(self.state.columns)
            fill(new.scaler, export(self.scaler))
            new.scaler.gains[: self.state.n_slots] = self.scaler.gains[: self.state.n_slots]
        if new.folding and self.folded:
            new.folding.start()
        copy_learners(self.state, new.state, moves)
        new.class_counts.totals[np.append(positions, -1)] = self.class_counts.totals
        new.class_counts.forgotten[np.append(positions, -1)] = self.class_counts.forgotten
        waiting = self.reader.waiting
        new.reader.waiting = waiting | {"labels": positions[waiting["labels"]]}
        new.clock = replace(self.clock)
        return new

    # Predicting.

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
        """How the values that the weights are for follow from the raw columns."""
        scaler = self._standardiser
        return Units(scaler.gains, scaler.head_slots, scaler.centres) if scaler else RAW

    def output_weights(self, n_slots: int | None = None) -> np.ndarray:
        """Return the intercepts and the raw columns' weights, of shape (n_slots, n_outputs)."""
        weights = np.empty((n_slots or self.state.n_slots, len(self.readout.offsets)))
        read_weights(self.belief.mean_by_learner, self.readout, self.units, weights)
        return weights

    def scorer(self, X: Any) -> Callable[[], np.ndarray]:
        slot_of = self.state.slots.slot_of
        if X.matrix.size <= max(self.state.n_slots, _FEW_VALUES):
            mean = self.belief.mean_by_learner
            scores = score_rows(X.matrix, slot_of, mean, self.readout, self.units)
            return lambda: scores
        weights = self.output_weights()
        return partial(score_rows, X.matrix, slot_of, weights, identity_readout(weights.shape[1]))
