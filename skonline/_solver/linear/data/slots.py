"""Slots: the numbers by which features index a learner's weights and its other arrays.

In a wide model a column gets its slot when it is first seen, so that memory follows the columns
that occur. Slot 0 is the intercept.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ...state import Array, State, aligned, check_shape

_FIRST_SLOTS = 64


class Slots(NamedTuple):
    """Which column has which slot.

    Attributes
    ----------
    slot_of : ndarray of shape (n_features,)
        The slot of each column, or 0 if it has none yet.
    column_of : ndarray of shape (max_slots,)
        The column of each slot.
    n_used : ndarray of shape (1,)
        The number of slots in use.
    """

    slot_of: np.ndarray
    column_of: np.ndarray
    n_used: np.ndarray


def _fill_rows(array: np.ndarray, row: Any) -> None:
    """Do ``array[:] = row`` by doubling, which is many times quicker for short rows."""
    array[:1], n_done = row, 1
    while n_done < len(array):
        array[n_done : 2 * n_done] = array[: min(n_done, len(array) - n_done)]
        n_done *= 2


class SlotState(State):
    """A state in which the arrays with a row for each slot grow as columns get their slots.

    The `columns` that it is built with get the first slots, in their order. None stands for all.
    """

    stored = ("arrays", "slot_arrays")

    def __init__(self, n_features: int, columns: np.ndarray | None) -> None:
        super().__init__()
        n_given = n_features if columns is None else len(columns)
        self.n_features, self._n_given = n_features, n_given
        self.capacity = min(n_features + 1, n_given + _FIRST_SLOTS)
        slot_of, column_of = np.zeros(n_features, np.uint32), np.zeros(self.capacity, np.uint32)
        given = np.arange(1, n_given + 1, dtype=np.uint32)
        slot_of[slice(None) if columns is None else columns] = given
        column_of[1 : n_given + 1] = given - 1 if columns is None else columns
        self.slots = Slots(slot_of, column_of, np.array([n_given + 1], np.int64))

    def _shape(self, declared: Array, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (self.capacity, *shape) if declared.per_slot else shape

    @property
    def n_slots(self) -> int:
        return int(self.slots.n_used[0])

    @property
    def columns(self) -> np.ndarray:
        """The column of each slot from 1 on."""
        return self.slots.column_of[1 : self.n_slots]

    @property
    def bytes_per_slot(self) -> int:
        return sum(self[name][:1].nbytes for name in self.names(per_slot=True))

    def reserve(self, n_slots: int) -> None:
        """Make room for this many slots in all. If memory runs out, nothing has changed."""
        if min(n_slots, self.n_features + 1) <= self.capacity:
            return
        capacity, used = min(max(n_slots, 2 * self.capacity), self.n_features + 1), self.n_slots

        def grow(array: np.ndarray, fill: Any) -> np.ndarray:
            grown = aligned((capacity, *array.shape[1:]), dtype=array.dtype)
            grown[:used] = array[:used]
            if np.any(fill):
                _fill_rows(grown[used:], fill)
            return grown

        names = self.names(per_slot=True)
        arrays = [grow(self[name], self.entries[name].fill) for name in names]
        self.slots = self.slots._replace(column_of=grow(self.slots.column_of, 0))
        for name, array in zip(names, arrays, strict=True):
            setattr(self.entries[name].part, self.entries[name].attribute, array)
        self.capacity = capacity

    def refill(self, name: str, fill: Any) -> None:
        """Set an array's rows from slot 1 on, and those of all slots to come, to a new value."""
        if np.any(fill) or np.any(self.entries[name].fill):
            _fill_rows(self[name][1:], fill)
        self.entries[name] = self.entries[name]._replace(fill=np.asarray(fill, self[name].dtype))

    def slots_for(self, columns: np.ndarray) -> np.ndarray:
        """Return the slots of distinct columns, giving one to each column that has none."""
        if self.n_slots > self.n_features:
            return self.slots.slot_of[columns]
        new = columns[self.slots.slot_of[columns] == 0]
        first, stop = self.n_slots, self.n_slots + len(new)
        self.reserve(stop)
        slot_of, column_of, n_used = self.slots
        column_of[first:stop], slot_of[new], n_used[0] = new, np.arange(first, stop), stop
        return slot_of[columns]

    def changed_slots(self) -> np.ndarray:
        """Return the slots at which some array differs from what a new slot holds."""
        used = self.n_slots
        changed = np.zeros(used, np.bool_)
        for name in self.names(per_slot=True):
            changed |= (self[name][:used] != self.entries[name].fill).reshape(used, -1).any(axis=1)
        return np.flatnonzero(changed)

    @property
    def slot_arrays(self) -> dict[str, np.ndarray]:
        """The per-slot arrays to store: only the rows that have changed, with their index."""
        slots = self.changed_slots().astype(np.uint32)
        by_slot = {name: self[name][slots] for name in self.names(per_slot=True)}
        return by_slot | {"later_columns": self.columns[self._n_given :], "changed_slots": slots}

    @slot_arrays.setter
    def slot_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.slots_for(arrays["later_columns"])
        slots = arrays["changed_slots"]
        for name in self.names(per_slot=True):
            check_shape(name, arrays[name], (len(slots), *self[name].shape[1:]))
            self[name][slots] = arrays[name]
