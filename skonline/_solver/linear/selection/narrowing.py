"""Under a budget, most of a tile is features that no member uses. The solvers need not see them."""

import numpy as np

from ...jit import kernel
from ..data.buffers import new_buffer, read_only
from ..data.tiles import Tile, entries, slot_in


@kernel
def keep_active(
    tile: Tile, n_rows: int, active: np.ndarray, marks: np.ndarray, buffer: Tile
) -> bool:
    """Copy the entries whose slots are `active`, and tell whether the buffer had room for them."""
    for slot in active.flat:
        marks[slot] = True
    row, entry = 0, np.uint64(0)
    while row < n_rows and entry + tile.stops[row] - tile.starts[row] <= len(buffer.values):
        buffer.starts[row] = entry
        for k in entries(tile, row):
            slot = slot_in(tile, k)
            buffer.slots[entry], buffer.values[entry] = slot, tile.values[k]
            entry += np.uint64(marks[slot])
        buffer.stops[row] = entry
        row += 1
    for slot in active.flat:
        marks[slot] = False
    return row == n_rows


class Narrower:
    """The scratch space of `keep_active`."""

    def __init__(self) -> None:
        self._marks = np.zeros(0, np.bool_)
        self._allocate(0, 1024)

    def _allocate(self, n_rows: int, n_entries: int) -> None:
        buffer = new_buffer(n_rows, n_entries)
        self._buffer, self._narrowed = buffer, read_only(buffer)

    def narrow(self, tile: Tile, n_rows: int, active: np.ndarray, n_slots: int) -> Tile:
        if len(self._marks) < n_slots:
            self._marks = np.zeros(n_slots, np.bool_)
        if len(self._buffer.labels) < n_rows:
            self._allocate(len(tile.labels), len(self._buffer.values))
        while not keep_active(tile, n_rows, active, self._marks, self._buffer):
            self._allocate(len(tile.labels), 2 * len(self._buffer.values))
        return self._narrowed._replace(
            labels=tile.labels, costs=tile.costs, new_weights=tile.new_weights
        )
