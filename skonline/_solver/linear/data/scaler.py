"""The centre and the gain of each column: set from the first rows, and reviewed as more come."""

import math
from typing import Any, ClassVar

import numpy as np

from ...state import Array, Merge
from .profile import (
    NO_ROWS,
    Profile,
    RowSample,
    UnitChange,
    is_nearly_constant,
    median,
    spread_of,
)
from .scaling import (
    IN_HEAD,
    LARGEST_GAIN,
    UNKNOWN,
    WORD_RANGE,
    Scaling,
    TailRule,
)
from .slots import SlotState

# A review comes whenever the stream has doubled, within these numbers of rows.
_SHORTEST_WAIT, _LONGEST_WAIT = 1024, 1 << 15
# It looks at this many pairs of neighbouring rows. They are spread over the time since the last
# review, as a short run of rows may be far more alike than the stream.
_REVIEW_PAIRS = 16
# A column whose unit is this many times too large or too small gets a new one.
_MISFIT = 32.0
# At most this many head columns outside the block get a whole prior each. More share that much.
_MOST_PRIORS = 16
# The z of a jump under its new gain. It is more than a unit's 0.5, as a scaler gives the first
# real value of a column a larger score than the later ones.
_Z_OF_JUMP = 2.0
# The z of the median of a word that nearly every text has. It is far above a rare word's, in case
# the column is a measurement after all.
_Z_OF_COMMON_WORD = 0.25
# A row number that no stream reaches.
NEVER = 1 << 62


def _head_gains(units: np.ndarray) -> np.ndarray:
    """Return the gains under which a unit has a z of 0.5. A constant column has none yet."""
    return np.where(units > 0, 0.5 / np.maximum(units, 0.5 / LARGEST_GAIN), 0.0)


class Scaler:
    """Decides how each column is standardised. The kernels of `scaling` apply that.

    Attributes
    ----------
    gains : ndarray of shape (max_slots,)
        The gain of each slot: 0 for the intercept, and until a column has left its centre.
    reaches : ndarray of shape (max_slots,)
        The row of the stream at which each slot's reach will be back at its least.
    is_doubtful : ndarray of shape (max_slots,)
        Whether a slot's unit may have been measured on the drift of a scaler in front.
    jump : ndarray of shape (2,)
        The slot of a jump that has yet to be dealt with, or 0, and the jump's size.
    head_slots, centres : ndarray of shape (n_head,)
        The slots of the head's columns, and their centres.
    """

    stored: ClassVar = ("head", "tail", "last_review", "next_review", "sample")

    gains = Array("gains", Merge.COPY, per_slot=True)
    reaches = Array("reaches", Merge.COPY, per_slot=True)
    is_doubtful = Array("is_doubtful", per_slot=True, dtype=np.bool_)
    jump = Array("jump")
    tail: TailRule
    sample: RowSample

    def __init__(
        self, state: SlotState, block_size: int, standardises: bool, centred: bool
    ) -> None:
        """The covariance's block is the columns of the first `block_size` slots."""
        for name in ("gains", "reaches", "is_doubtful"):
            state.add(self, name, ())
        state.add(self, "jump", (2,))
        self.state, self._block_size, self._standardises = state, block_size, standardises
        self._centred = centred and standardises
        self.tail, self.sample = TailRule(), NO_ROWS
        self.last_review, self.next_review = 0, _SHORTEST_WAIT if self._centred else NEVER
        self._set_head(state.columns[:block_size], np.zeros(block_size))

    def _set_head(self, columns: np.ndarray, centres: np.ndarray) -> None:
        slots = self.state.slots_for(columns)
        in_block = slots <= self._block_size
        order = np.lexsort((np.where(in_block, slots, columns), in_block))
        self.head_slots, self.centres = slots[order], centres[order]
        self._head_columns = columns[order].astype(np.uint32)
        self._scaling: Scaling | None = None

    @property
    def head(self) -> dict[str, np.ndarray]:
        return {"columns": self._head_columns, "centres": self.centres}

    @head.setter
    def head(self, head: dict[str, np.ndarray]) -> None:
        self._set_head(head["columns"], head["centres"])

    @property
    def scaling(self) -> Scaling:
        if self._scaling is None or self._scaling.gains is not self.gains:
            tail_gains = np.where(self.gains > 0, self.gains, UNKNOWN)
            head_gains = tail_gains[self.head_slots]
            tail_gains[self.head_slots] = IN_HEAD
            self._scaling = Scaling(
                self.gains,
                self.reaches,
                self.is_doubtful,
                self.jump,
                tail_gains,
                np.empty(len(tail_gains)),
                self._head_columns,
                self.head_slots,
                self.centres,
                head_gains,
                len(self.centres) - self._block_size,
                self.tail,
                self._standardises,
                self.next_review < NEVER,
            )
        return self._scaling

    # The first rows.

    def start(self, profile: Profile, shrinks_outside: bool, tail_length: float) -> None:
        """Set the centres and gains of the columns in the first rows.

        With `shrinks_outside`, many head columns outside the block get narrower priors. A
        diagonal covariance needs that, as it cannot see that they tell the same.
        """
        if not self._standardises or not profile.sample.n_rows:
            return
        in_tail = np.ones(len(profile.columns), np.bool_)
        if self._block_size or len(profile.head):
            columns = np.union1d(self.state.columns[: self._block_size], profile.head)
            self._start_head(profile.sample.cells(columns), columns, shrinks_outside)
            in_tail = ~np.isin(profile.columns, columns, assume_unique=True)
        self._start_tail(profile, in_tail, tail_length)

    def _start_head(self, cells: np.ndarray, columns: np.ndarray, shrinks_outside: bool) -> None:
        centres, units, is_doubtful = spread_of(cells, self._centred)
        self._set_head(columns, centres)
        slots, gains = self.state.slots.slot_of[columns], _head_gains(units)
        outside = slots > self._block_size
        if shrinks_outside and outside.any():
            gains[outside] *= min(1.0, math.sqrt(_MOST_PRIORS / outside.sum()))
        self.gains[slots], self.is_doubtful[slots] = gains, is_doubtful

    def _start_tail(self, profile: Profile, in_tail: np.ndarray, length: float) -> None:
        """Give the tail gains by which a typical row's part in it has this Euclidean length."""
        sample, counts, positions = profile.sample, profile.counts, profile.positions
        sizes, trust = np.abs(sample.values), WORD_RANGE if profile.like_text else 1.0
        typical = median(sizes if in_tail.all() else sizes[in_tail[positions]], 1.0)
        first_sizes = np.ones(len(counts))
        first_sizes[positions[::-1]] = sizes[::-1]
        units = np.minimum(np.maximum(typical, first_sizes / trust), first_sizes * trust)
        rarity = 1 + np.log(sample.n_rows / counts)
        gains = in_tail * rarity / np.maximum(units, rarity / LARGEST_GAIN)

        squares = np.square(np.minimum(sizes * gains.take(positions), LARGEST_GAIN))
        starts = (sample.lengths.cumsum() - sample.lengths)[sample.lengths > 0]
        by_row = np.add.reduceat(squares, starts)
        typical_square = median(by_row[by_row > 0], (1 + math.log(sample.n_rows)) ** 2)
        self.tail = TailRule(typical, profile.like_text, length / math.sqrt(typical_square))

        tail = in_tail.nonzero()[0]
        if self.state.n_slots <= self.state.n_features:
            # The most common get their slots first, so that their weights lie close together.
            tail = tail[np.argsort(-counts[tail].astype(np.int16), kind="stable")]
        slots = self.state.slots_for(profile.columns[tail]).astype(np.intp)
        self.gains[slots] = gains[tail] * self.tail.factor
        if not profile.like_text:
            self.is_doubtful[slots] = first_sizes[tail] < 1
        if len(words := profile.common_words):
            self.gains[self.state.slots.slot_of[words]] = _Z_OF_COMMON_WORD / profile.word_sizes
        self._scaling = None

    # Later changes of a unit.

    def settle_jump(self) -> int:
        """Give the column that has jumped a unit that suits the jump, and return its slot."""
        slot, size = int(self.jump[0]), float(self.jump[1])
        # A gain of the tail is this many times one of the head, for a column of the same unit.
        width = 1.0 if slot in self.head_slots else 12 * self.tail.factor
        self.gains[slot] = width * _Z_OF_JUMP / size
        self.reaches[slot], self.is_doubtful[slot], self.jump[0] = 0.0, False, 0.0
        self._scaling = None
        return slot

    def rescale(self, change: UnitChange) -> None:
        """Give each cell in the new units the z that it had in the old."""
        factors, shifts, _ = change
        centres = shifts.copy()
        centres[self._head_columns] += self.centres * factors[self._head_columns]
        head = np.union1d(self._head_columns, centres.nonzero()[0])
        self._set_head(head, centres[head])
        self.gains[1 : self.state.n_slots] /= factors[self.state.columns]
        self.sample = self.sample.rescaled(change)

    @property
    def units(self) -> tuple[Any, ...]:
        """A copy of all that `rescale` changes. Converting back would leave rounding errors."""
        return self.head, self.gains[: self.state.n_slots].copy(), self.sample

    @units.setter
    def units(self, units: tuple[Any, ...]) -> None:
        self.head, gains, self.sample = units
        self.gains[: len(gains)] = gains

    def _sampled_row(self, k: Any) -> Any:
        """Return the position in the stream of the next review's row k."""
        stride = (self.next_review - self.last_review) // _REVIEW_PAIRS
        return self.last_review + (k // 2 + 1) * stride - 2 + k % 2

    def samples_before(self, stop: int) -> bool:
        """Tell whether the next review lacks a row from before this position in the stream."""
        return self._sampled_row(self.sample.n_rows) < min(stop, self.next_review)

    def observe(self, X: Any, rows: np.ndarray, n_before: int) -> None:
        """Keep those of the stream's next rows that the next review will look at."""
        if self.samples_before(n_before + len(rows)):
            wanted = self._sampled_row(np.arange(self.sample.n_rows, 2 * _REVIEW_PAIRS)) - n_before
            self.sample = self.sample.plus(X, rows[wanted[wanted < len(rows)].clip(0)])

    def misfits(self, sample: RowSample) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Find the mostly non-zero columns whose gains have ceased to suit them.

        Such a column started late, or changed its unit, or took its first from a wild cell.
        Return these columns, and the centre and the unit of each. Doubts are cleared on the way.
        """
        dense = sample.dense_columns()
        cells = sample.cells(dense)
        centres, units, is_doubtful = spread_of(cells)
        slots = self.state.slots_for(dense)
        if not self.tail.like_text:
            # A scaler's drift never brings a column back to 0, and real variation is no drift.
            last_row = sample.columns[len(sample.columns) - sample.lengths[-1] :]
            in_last_row = self.state.slots.slot_of[last_row]
            still_doubtful = in_last_row[self.is_doubtful[in_last_row]]
            self.is_doubtful[:] = False
            self.is_doubtful[still_doubtful] = True
            self.is_doubtful[slots] &= is_doubtful
        z_of_unit = units * self.gains[slots]
        too_wide = z_of_unit > _MISFIT / 2
        # A column of two values has many tiny distances too, if a scaler in front moves them.
        low, high = np.sort(cells)[:, [sample.n_rows // 8, -1 - sample.n_rows // 8]].T
        z_of_range = np.maximum(units, (high - low) / 4) * self.gains[slots]
        too_narrow = (z_of_range < 1 / 2 / _MISFIT) & (units > 0) & ~is_doubtful
        # A common word's gain is meant to be small. It only must not be nearly constant.
        in_head = (slots[:, None] == self.head_slots).any(axis=1)
        too_narrow &= in_head | is_nearly_constant(centres, units)
        misfit = too_wide | too_narrow
        return dense[misfit], centres[misfit], units[misfit]

    def recentre(self, columns: np.ndarray, centres: np.ndarray, units: np.ndarray) -> np.ndarray:
        """Put columns in the head with new centres and units. Return the z that the centres had."""
        slots, old_centres = self.state.slots.slot_of[columns], np.zeros(self.state.n_slots)
        old_centres[self.head_slots] = self.centres
        old_z = (centres - old_centres[slots]) * self.gains[slots]
        self.gains[slots], self.reaches[slots] = _head_gains(units), 0.0
        stays = ~np.isin(self.head_slots, slots)
        self._set_head(
            np.r_[self._head_columns[stays], columns], np.r_[self.centres[stays], centres]
        )
        return old_z

    def schedule_review(self, now: int) -> None:
        self.sample = NO_ROWS
        if self.next_review < NEVER:
            wait = min(max(now, _SHORTEST_WAIT), _LONGEST_WAIT)
            self.last_review, self.next_review = now, now + wait - wait % (2 * _REVIEW_PAIRS)
