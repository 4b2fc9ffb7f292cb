"""The centres and gains behind `scaling`: set from the first rows, and reviewed as more come."""

import math
from typing import Any

import numpy as np

from ...state import Array, Merge
from .profile import Profile, centres_and_units, dense_columns
from .sample import RowSample
from .scaling import IN_HEAD, LARGEST_GAIN, NOT_LOOKED_UP, Scaling
from .slots import SlotState

# In text, a word has the typical unit unless its first value is further off than this factor.
_TRUST = 16.0
# Reviews come when the stream has doubled, within these numbers of rows. Each looks at rows spread
# over the time since the last, as neighbours may be far more alike than the stream.
_FIRST_REVIEW, _LONGEST_WAIT, _REVIEW_ROWS = 1024, 1 << 15, 32
# A column whose z has a unit this many times too large or too small starts again.
_MISFIT = 32.0
# At most this many head columns outside the block get a whole prior each; more share that.
_MOST_PRIORS = 16
NEVER = 1 << 62


class Gains:
    gains = Array("gains", Merge.COPY, per_slot=True)
    reaches = Array("reaches", Merge.COPY, per_slot=True)

    def __init__(self, state: SlotState) -> None:
        state.add(self, "gains", ())
        state.add(self, "reaches", ())


def _head_gains(units: np.ndarray) -> np.ndarray:
    return np.where(units > 0, 0.5 / np.maximum(units, 0.5 / LARGEST_GAIN), 0.0)


def _median(values: np.ndarray, empty: float) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2]) if len(values) else empty


class Scaler:
    """The block is the columns of the first `block_size` slots."""

    def __init__(
        self, state: SlotState, block_size: int, standardises: bool, centred: bool
    ) -> None:
        self.state, self.by_slot = state, Gains(state)
        self._block_size, self._standardises = block_size, standardises
        self._centred = centred and standardises
        self._typical = self._trust = self._tail_factor = 1.0
        self.next_review = _FIRST_REVIEW if self._centred else NEVER
        self._last_review, self.sample = 0, RowSample()
        self._set_head(state.columns[:block_size], np.zeros(block_size))

    def _set_head(self, columns: np.ndarray, centres: np.ndarray) -> None:
        slots = self.state.slots_for(columns)
        in_block = slots <= self._block_size
        order = np.lexsort((np.where(in_block, slots, columns), in_block))
        self.head_slots, self.centres = slots[order], centres[order]
        self._head_columns = columns[order].astype(np.uint32)
        self._scaling: Scaling | None = None

    @property
    def scaling(self) -> Scaling:
        gains = self.by_slot.gains
        if self._scaling is None or self._scaling.gains is not gains:
            tail_gains = np.where(gains > 0, gains, NOT_LOOKED_UP)
            tail_gains[self.head_slots] = IN_HEAD
            self._scaling = Scaling(
                gains,
                self.by_slot.reaches,
                tail_gains,
                self._head_columns,
                self.head_slots,
                self.centres,
                len(self.centres) - self._block_size,
                self._typical,
                self._trust,
                self._tail_factor,
                self._standardises,
            )
        return self._scaling

    def start(self, profile: Profile, shrinks_outside: bool, tail_length: float) -> None:
        """Set the centres and gains of the columns in the first rows.

        With `shrinks_outside`, many head columns outside the block get narrower priors. A
        diagonal covariance needs that, as it cannot see that they tell the same.
        """
        if not self._standardises or not len(profile.sample.lengths):
            return
        seen, block = profile.seen, self.state.columns[: self._block_size]
        columns = np.union1d(block, seen.columns[profile.head])
        centres, units = centres_and_units(profile.sample, columns, self._centred)
        self._set_head(columns, centres)
        slots, gains = self.state.slots.slot_of[columns], _head_gains(units)
        outside = slots > self._block_size
        if shrinks_outside and outside.any():
            gains[outside] *= min(1.0, math.sqrt(_MOST_PRIORS / outside.sum()))
        self.by_slot.gains[slots] = gains
        self._start_tail(profile, ~np.isin(seen.columns, columns), tail_length)

    def _start_tail(self, profile: Profile, in_tail: np.ndarray, length: float) -> None:
        """Give the tail gains by which a typical row's part in it has this length."""
        sample, seen = profile.sample, profile.seen
        n_rows, chosen = len(sample.lengths), in_tail[seen.of_entry]
        rows = np.repeat(np.arange(n_rows), sample.lengths)[chosen]
        positions, sizes = seen.of_entry[chosen], np.abs(sample.values[chosen])
        self._typical, self._trust = (
            _median(sizes, 1.0),
            _TRUST if profile.like_text else 1.0,
        )
        first = np.ones(len(seen.columns))
        first[positions[::-1]] = sizes[::-1]
        units = np.clip(self._typical, first / self._trust, first * self._trust)
        rarity = 1 + np.log(n_rows / seen.counts)
        gains = rarity / np.maximum(units, rarity / LARGEST_GAIN)
        lengths = np.bincount(rows, np.minimum(sizes * gains[positions], LARGEST_GAIN) ** 2)
        typical_square = _median(lengths[lengths > 0], (1 + math.log(n_rows)) ** 2)
        self._tail_factor = length / math.sqrt(typical_square)
        # The most common first, so that their weights lie close together.
        tail = np.flatnonzero(in_tail)
        tail = tail[np.argsort(-seen.counts[tail].astype(np.int16), kind="stable")]
        slots = self.state.slots_for(seen.columns[tail])
        self.by_slot.gains[slots] = gains[tail] * self._tail_factor
        self._scaling = None

    def observe(self, X: Any, rows: np.ndarray, n_before: int) -> None:
        """Keep those of the stream's next rows that the next review will look at."""
        if self.next_review < NEVER:
            stride = (self.next_review - self._last_review) // _REVIEW_ROWS
            if (first := (self._last_review - n_before - 1) % stride) < len(rows):
                self.sample.add(X, rows[first::stride])

    def review(self, now: int) -> list[tuple[int, float]]:
        """Give a new centre and gain to the dense columns that theirs have ceased to suit.

        Such a column started late, or changed its unit, or took its first from a wild cell.
        Return the slot of each, and the z that its new centre had.
        """
        sample = self.sample.entries
        self.schedule_review(now)
        if not len(dense := dense_columns(sample)):
            return []
        centres, units = centres_and_units(sample, dense, centred=True)
        slots = self.state.slots.slot_of[dense]
        gains = self.by_slot.gains[slots]
        too_wide, too_narrow = units * gains > _MISFIT / 2, units * gains < 1 / 2 / _MISFIT
        # A common word's gain is meant to be small. What it must not be is nearly constant.
        too_narrow &= (8 * units < np.abs(centres)) | (self.scaling.tail_gains[slots] == IN_HEAD)
        if not (misfit := (units > 0) & (too_wide | too_narrow)).any():
            return []
        old_centres = np.zeros(self.state.n_slots)
        old_centres[self.head_slots] = self.centres
        slots, columns, centres = slots[misfit], dense[misfit], centres[misfit]
        old_z = (centres - old_centres[slots]) * gains[misfit]
        self.by_slot.gains[slots], self.by_slot.reaches[slots] = _head_gains(units[misfit]), 0.0
        stays = ~np.isin(self.head_slots, slots)
        self._set_head(
            np.r_[self._head_columns[stays], columns], np.r_[self.centres[stays], centres]
        )
        return list(zip(slots.tolist(), old_z.tolist(), strict=True))

    def schedule_review(self, now: int) -> None:
        self.sample = RowSample()
        if self.next_review < NEVER:
            wait = min(max(now, _FIRST_REVIEW), _LONGEST_WAIT) // _REVIEW_ROWS * _REVIEW_ROWS
            self._last_review, self.next_review = now, now + wait

    def export(self) -> dict[str, Any]:
        return {
            "head_columns": self._head_columns.copy(),
            "centres": self.centres.copy(),
            "tail": [self._typical, self._trust, self._tail_factor],
            "reviews": [self._last_review, self.next_review],
            "sample": self.sample.export(),
        }

    def restore(self, exported: dict[str, Any]) -> None:
        self._typical, self._trust, self._tail_factor = exported["tail"]
        self._last_review, self.next_review = exported["reviews"]
        self.sample.restore(exported["sample"])
        self._set_head(exported["head_columns"], exported["centres"])
