"""Filling a tile from X: by copying rows or, where X is in a tile's form, by pointing at them."""

from typing import ClassVar

import numpy as np

from ...jit import kernel
from .rows import Csr, Segment, column_at, span
from .scaler import Scaler
from .scaling import copy_scaled_rows
from .slots import Slots, SlotState
from .tiles import Tile, count_entries, new_buffer, read_only

# A copied tile should stay in cache. A view need only end in time for Ctrl-C.
_COPIED_ENTRIES, _VIEWED_ENTRIES = 1 << 16, 1 << 20
# The most memory to reserve for a call's columns before it is known how many of them are new.
_EAGER_BYTES = 1 << 25


@kernel
def copy_rows(segment: Segment, rows: np.ndarray, slots: Slots, buffer: Tile, first: int) -> int:
    """Copy these rows into the buffer, from its row `first` on, and count those done.

    It stops early when the buffer or the slots are full.
    """
    entry, n_slots = buffer.stops[first - 1] if first else np.uint64(0), slots.n_used[0]
    slots_may_run_out = len(slots.column_of) <= len(slots.slot_of)
    n_read = 0
    while n_read < min(len(rows), len(buffer.labels) - first):
        start, stop = span(segment, rows[n_read])
        length = np.int64(stop - start)
        if np.int64(entry) + length > len(buffer.values):
            break
        if slots_may_run_out and n_slots + length > len(slots.column_of):
            break
        buffer.starts[first + n_read] = entry
        for position in range(start, stop):
            value, column = segment.values[position], column_at(segment, start, position)
            slot = slots.slot_of[column]
            if slot == 0 and value != 0:
                slot = np.uint32(n_slots)
                slots.slot_of[column], slots.column_of[slot] = slot, column
                n_slots += 1
            # A zero is written and then overwritten: a branch on it would be unpredictable.
            buffer.slots[entry], buffer.values[entry] = slot, value
            entry += np.uint64(value != 0)
        buffer.stops[first + n_read] = buffer.splits[first + n_read] = entry
        n_read += 1
    slots.n_used[0] = n_slots
    return n_read


@kernel
def point_at_rows(starts: np.ndarray, rows: np.ndarray, tile: Tile) -> int:
    """Make the first of these rows of a CSR matrix the rows of a view of it, and count them."""
    n_read = n_entries = 0
    while n_read < min(len(rows), len(tile.labels)) and n_entries < _VIEWED_ENTRIES:
        start, stop = starts[rows[n_read]], starts[rows[n_read] + 1]
        tile.starts[n_read], tile.stops[n_read], tile.splits[n_read] = start, stop, stop
        n_read, n_entries = n_read + 1, n_entries + stop - start
    return n_read


class TileReader:
    """Owns the tile that a learner reads, and chooses how rows get into it.

    Attributes
    ----------
    tile : Tile
        The rows last read.
    n_waiting : int
        The rows in the tile that have not been learnt. Only the batch solver leaves any between
        calls, as it waits for the end of a round.
    """

    stored: ClassVar = ("waiting",)

    def __init__(self, state: SlotState, scaler: Scaler | None, may_view: bool) -> None:
        """With `may_view`, column j has slot j + 1, and rows never wait for a later call."""
        self.state, self._scaler, self._may_view = state, scaler, may_view
        self.n_waiting = 0
        self._buffer = new_buffer(0, 0)
        self.tile = self._copied = read_only(self._buffer)

    def reserve(self, n_rows: int, n_values: int) -> None:
        """Make room for tiles of `n_rows`, from a call of `n_values`. To grow often costs more."""
        state = self.state
        if state.capacity <= state.n_features and state.n_slots + n_values > 2 * state.capacity:
            wanted = min(state.n_slots + n_values, _EAGER_BYTES // state.bytes_per_slot)
            if wanted > 2 * state.capacity:  # Else one doubling will do, if it is needed at all.
                state.reserve(wanted)
        self._grow(n_rows, min(n_values, _COPIED_ENTRIES))

    def read(self, segment: Segment, rows: np.ndarray, n_before: int, raw: bool) -> int:
        """Put as many of these rows as fit after the waiting ones, at least one, and count them.

        Unless they are wanted `raw`, the scaler standardises them.
        """
        if raw and self._may_view and type(segment) is Csr and segment.zero_free:
            slots = segment.columns.view(np.uint32)
            self.tile = Tile(*self._buffer[:3], slots, segment.values, 1, *self._buffer[6:])
            return point_at_rows(segment.starts, rows, self.tile)
        while not (n_read := self.copy(segment, rows, n_before, raw)):
            length = segment.length_of(int(rows[0]))
            self.state.reserve(self.state.n_slots + length)
            length += len(self._scaler.centres) if self._scaler else 0
            self._grow(self.n_waiting + 1, count_entries(self._buffer, self.n_waiting) + length)
        return n_read

    def copy(self, segment: Segment, rows: np.ndarray, n_before: int, raw: bool) -> int:
        """Like `read`, but it neither views X nor makes room, so it may read no row."""
        slots, buffer, first = self.state.slots, self._buffer, self.n_waiting
        if raw or self._scaler is None:
            return copy_rows(segment, rows, slots, buffer, first)
        return copy_scaled_rows(segment, rows, slots, self._scaler.scaling, buffer, first, n_before)

    def take(self) -> tuple[Tile, int]:
        """Return the tile and its number of waiting rows, and start another."""
        taken = self.tile, self.n_waiting
        self.tile, self.n_waiting = self._copied, 0  # A view would keep X alive.
        return taken

    def _grow(self, n_rows: int, n_entries: int) -> None:
        old = self._buffer
        if len(old.labels) < n_rows or len(old.values) < n_entries:
            sizes = (len(old.labels), n_rows), (len(old.values), n_entries)
            waiting = self.waiting if self.n_waiting else None
            self._buffer = new_buffer(*(n if n >= need else max(need, 2 * n) for n, need in sizes))
            self.tile = self._copied = read_only(self._buffer)
            if waiting:
                self.waiting = waiting

    @property
    def waiting(self) -> dict[str, np.ndarray]:
        """The part of each of the tile's arrays that the waiting rows use."""
        n_entries = count_entries(self._buffer, self.n_waiting)
        return {
            name: array[: n_entries if name in ("slots", "values") else self.n_waiting]
            for name, array in self._buffer._asdict().items()
            if name != "shift"
        }

    @waiting.setter
    def waiting(self, arrays: dict[str, np.ndarray]) -> None:
        self._grow(len(arrays["labels"]), len(arrays["values"]))
        for name, array in arrays.items():
            getattr(self._buffer, name)[: len(array)] = array
        self.n_waiting = len(arrays["labels"])
