"""The tile that a learner reads, and the choice of how rows get into it."""

import numpy as np

from .buffers import (
    COPIED_ENTRIES,
    copy_rows,
    count_entries,
    export_rows,
    new_buffer,
    point_at_rows,
    read_only,
    restore_rows,
    view,
)
from .rows import Csr, Segment
from .scaler import Scaler
from .scaling import copy_scaled_rows
from .slots import SlotState
from .tiles import Tile

# Bounds the room made for a call's features before it is known how many of them are new.
_EAGER_BYTES = 1 << 25


class TileReader:
    """Fills `tile`. With `may_view`, column j has slot j + 1, and rows are learnt at once."""

    def __init__(self, state: SlotState, scaler: Scaler | None, may_view: bool) -> None:
        self.state, self._scaler, self._may_view = state, scaler, may_view
        self.n_waiting = 0  # rows in the tile that are not learnt yet
        self._buffer = new_buffer(0, 0)
        self.tile = self._copied = read_only(self._buffer)

    def reserve(self, n_rows: int, n_values: int) -> None:
        """Make room for tiles of `n_rows` from a call of `n_values`: at once is cheaper."""
        state = self.state
        if state.capacity <= state.n_features and state.n_slots + n_values > 2 * state.capacity:
            wanted = min(state.n_slots + n_values, _EAGER_BYTES // state.bytes_per_slot)
            if wanted > 2 * state.capacity:  # Else one doubling will do, if it is needed at all.
                state.reserve(wanted)
        self._widen(n_rows, min(n_values, COPIED_ENTRIES))

    def read(self, segment: Segment, rows: np.ndarray, n_before: int) -> int:
        """Add as many of these rows to the tile as fit, at least one, and count them."""
        first = self.n_waiting
        if self._may_view and type(segment) is Csr and segment.zero_free:
            self.tile = view(segment, self._buffer)
            n_read = point_at_rows(segment.starts, rows, self.tile)
        else:
            while not (n_read := self._copy(segment, rows, n_before)):
                length = segment.length_of(int(rows[0]))
                self.state.reserve(self.state.n_slots + length)
                length += len(self._scaler.centres) if self._scaler else 0
                self._widen(first + 1, count_entries(self._buffer, first) + length)
        self.n_waiting += n_read
        return n_read

    def _copy(self, segment: Segment, rows: np.ndarray, n_before: int) -> int:
        slots, buffer, first = self.state.slots, self._buffer, self.n_waiting
        if self._scaler is None:
            return copy_rows(segment, rows, slots, buffer, first)
        return copy_scaled_rows(segment, rows, slots, self._scaler.scaling, buffer, first, n_before)

    def take(self) -> tuple[Tile, int]:
        """Return the tile and its number of rows, and start another."""
        taken = self.tile, self.n_waiting
        self.tile, self.n_waiting = self._copied, 0  # Let go of X.
        return taken

    def _widen(self, n_rows: int, n_entries: int) -> None:
        old = self._buffer
        if len(old.labels) < n_rows or len(old.values) < n_entries:
            sizes = (len(old.labels), n_rows), (len(old.values), n_entries)
            new = new_buffer(*(has if has >= need else max(need, 2 * has) for has, need in sizes))
            restore_rows(export_rows(old, self.n_waiting), new)
            self._buffer = new
            self.tile = self._copied = read_only(new)

    def export(self) -> dict[str, np.ndarray]:
        return export_rows(self._buffer, self.n_waiting)

    def restore(self, waiting: dict[str, np.ndarray]) -> None:
        self._widen(len(waiting["labels"]), len(waiting["values"]))
        restore_rows(waiting, self._buffer)
        self.n_waiting = len(waiting["labels"])
