"""All that a learner has learnt, as named arrays.

A feature's *slot* is its index into every per-slot array. In a wide model it gets one when it is
first seen. Slot 0 is the intercept, so 0 in ``slot_of`` means that a column has none yet.
"""

import math
from typing import Any, NamedTuple

import numpy as np

_CACHE_LINE = 64
_FIRST_SLOTS = 64


class Slots(NamedTuple):
    slot_of: np.ndarray  # by column
    column_of: np.ndarray  # by slot; its length is the capacity
    n_used: np.ndarray  # one element: the slots in use


def aligned(shape: tuple[int, ...], fill: float = 0, dtype: Any = np.float64) -> np.ndarray:
    """Return a new array that starts on a cache line, so that no pack straddles two."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(n_bytes + _CACHE_LINE, np.uint8)
    start = -raw.__array_interface__["data"][0] % _CACHE_LINE
    array = raw[start : start + n_bytes].view(dtype).reshape(shape)
    if fill:
        array.fill(fill)
    return array


class State(dict[str, np.ndarray]):
    """Arrays by name. Per-slot ones are replaced as they grow: look them up at each use.

    Given `columns`, all columns get their slots at once, in that order.
    """

    def __init__(self, n_features: int, columns: np.ndarray | None = None) -> None:
        self.n_features = n_features
        self.capacity = n_features + 1 if columns is not None else min(n_features + 1, _FIRST_SLOTS)
        self.slot_of = np.zeros(n_features, np.uint32)
        self._all_at_once = columns is not None
        self._fills: dict[str, float] = {}
        self.add("n_slots", (1,), fill=1, dtype=np.int64)
        self.add_per_slot("column_of", (), dtype=np.uint32)
        if columns is not None:
            self.slot_of[columns] = np.arange(1, self.capacity, dtype=np.uint32)
            self["column_of"][1:], self["n_slots"][0] = columns, self.capacity

    def add(
        self, name: str, shape: tuple[int, ...], fill: float = 0, dtype: Any = np.float64
    ) -> np.ndarray:
        self[name] = aligned(shape, fill, dtype)
        return self[name]

    def add_per_slot(
        self, name: str, shape: tuple[int, ...], fill: float = 0, dtype: Any = np.float64
    ) -> None:
        self._fills[name] = fill
        self.add(name, (self.capacity, *shape), fill, dtype)

    @property
    def n_slots(self) -> int:
        return int(self["n_slots"][0])

    @property
    def slots(self) -> Slots:
        return Slots(self.slot_of, self["column_of"], self["n_slots"])

    @property
    def columns(self) -> np.ndarray:
        """The column of each slot from 1 on."""
        return self["column_of"][1 : self.n_slots]

    @property
    def bytes_per_slot(self) -> int:
        return sum(self[name][:1].nbytes for name in self._fills)

    def reserve(self, n_slots: int) -> None:
        """Make room for this many slots in all. If memory runs out, nothing has changed."""
        if min(n_slots, self.n_features + 1) <= self.capacity:
            return
        capacity = min(max(n_slots, 2 * self.capacity), self.n_features + 1)
        grown, used = {}, self.n_slots
        for name, fill in self._fills.items():
            grown[name] = aligned((capacity, *self[name].shape[1:]), fill, self[name].dtype)
            grown[name][:used] = self[name][:used]
        self.update(grown)
        self.capacity = capacity

    def slots_for(self, columns: np.ndarray) -> np.ndarray:
        """Return the slots of distinct columns, giving one to each column that has none."""
        new = columns[self.slot_of[columns] == 0]
        first, stop = self.n_slots, self.n_slots + len(new)
        self.reserve(stop)
        self["column_of"][first:stop] = new
        self.slot_of[new] = np.arange(first, stop)
        self["n_slots"][0] = stop
        return self.slot_of[columns]

    def changed_slots(self) -> np.ndarray:
        """Return the slots at which some array differs from what a new slot holds."""
        used = self.n_slots
        changed = np.zeros(used, np.bool_)
        for name, fill in self._fills.items():
            if name != "column_of":
                changed |= (self[name][:used] != fill).reshape(used, -1).any(axis=1)
        return np.flatnonzero(changed)

    def export(self) -> dict[str, np.ndarray]:
        """Return the arrays, or views of them. Of per-slot ones, only the changed rows."""
        slots = self.changed_slots().astype(np.uint32)
        arrays = {name: a[slots] if name in self._fills else a for name, a in self.items()}
        # Columns that all had slots from the start need not be listed.
        columns = self.columns[: 0 if self._all_at_once else None]
        return arrays | {"column_of": columns, "slots": slots}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        """Copy what `export` gave into a new state of the same settings."""
        self.slots_for(np.asarray(arrays["column_of"]))
        for name, array in self.items():
            if name != "column_of":
                array[arrays["slots"] if name in self._fills else ...] = arrays[name]
