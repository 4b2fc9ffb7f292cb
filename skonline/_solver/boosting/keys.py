"""Hash tables of numbers, keyed by 64-bit digests of categories, pairs of categories or words.

A *digest* stands for a cell's value. A *key* is a digest mixed with the number of its *source*:
the column, or the two columns, that it came from. So one table serves many columns, and holds no
cell in clear.
"""

from typing import ClassVar, Self

import numpy as np

from ..jit import inlined, kernel

# The digest and the key of a missing cell.
MISSING = 0
# Two slots of each table have no key: one for sums over all rows, and one for any unknown key.
TOTAL, UNSEEN, FIRST_SLOT = 0, 1, 2
# The columns with which the values of a `CountTable` begin: the number of rows that had the key,
# the stream's row at which it arrived, and its source.
N_ROWS, ARRIVAL, SOURCE, FIRST_SUM = range(4)

# The constants of the generator SplitMix64: its increment, and its shifts with their multipliers.
INCREMENT = np.uint64(0x9E3779B97F4A7C15)
SHIFTS = np.uint64(30), np.uint64(27), np.uint64(31)
MULTIPLIERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def source_of(column: int, partner: int = -1) -> int:
    """Return a positive number that stands for one input column, or for two."""
    return ((partner + 1) << 16) + column + 1


@inlined
def _combine(first: np.uint64, second: np.uint64) -> np.uint64:
    start = first * INCREMENT + second
    mixed = (start ^ (start >> SHIFTS[0])) * MULTIPLIERS[0]
    mixed = (mixed ^ (mixed >> SHIFTS[1])) * MULTIPLIERS[1]
    # The mixing alone could be undone step by step. Its sum with its own input cannot.
    return (mixed ^ (mixed >> SHIFTS[2])) + start


@kernel
def _make_keys(digests: np.ndarray, recipes: np.ndarray, keys: np.ndarray) -> None:
    for k in range(len(recipes)):
        source, first, second = np.uint64(recipes[k, 0]), recipes[k, 1], recipes[k, 2]
        for row in range(keys.shape[1]):
            key, is_missing = _combine(source, digests[first, row]), digests[first, row] == MISSING
            if second >= 0:
                key = _combine(key, digests[second, row])
                is_missing |= digests[second, row] == MISSING
            keys[k, row] = np.uint64(MISSING) if is_missing else key


def make_keys(digests: np.ndarray, recipes: np.ndarray) -> np.ndarray:
    """Return keys of shape (n_recipes, n_rows), from digests of shape (n_categories, n_rows).

    Each row of `recipes` holds a source, a position in `digests`, and a second position or -1.
    """
    keys = np.empty((len(recipes), digests.shape[1]), np.uint64)
    _make_keys(np.ascontiguousarray(digests), recipes, keys)
    return keys


@inlined
def _probe(index: np.ndarray, keys: np.ndarray, key: np.uint64) -> np.uint64:
    """Return the position in `index` that holds this key's slot, or else the free one for it."""
    mask = np.uint64(len(index) - 1)
    position = key & mask
    while index[position] != 0 and keys[index[position]] != key:
        position = (position + np.uint64(1)) & mask
    return position


@inlined
def find_slot(index: np.ndarray, keys: np.ndarray, key: np.uint64) -> np.uint32:
    return max(index[_probe(index, keys, key)], np.uint32(UNSEEN))


@kernel
def _find(index: np.ndarray, keys: np.ndarray, wanted: np.ndarray, slots: np.ndarray) -> None:
    for k in range(len(wanted)):
        slots[k] = find_slot(index, keys, wanted[k])


@kernel
def _insert(
    index: np.ndarray, keys: np.ndarray, size: int, wanted: np.ndarray, slots: np.ndarray
) -> int:
    for k in range(len(wanted)):
        position = _probe(index, keys, wanted[k])
        if index[position] == 0 and wanted[k] != MISSING:
            index[position], keys[size] = size, wanted[k]
            size += 1
        slots[k] = max(index[position], np.uint32(UNSEEN))
    return size


class KeyTable:
    """A row of floats for each key. A key's *slot* is the number of its row.

    Attributes
    ----------
    keys : ndarray of shape (capacity,)
    values : ndarray of shape (capacity, width)
        Only the first `size` slots are in use. A new key starts with the values of UNSEEN.
    index : ndarray
        The slots, placed by linear probing, and 0 at the free positions.
    """

    stored: ClassVar[tuple[str, ...]] = ("entries",)

    def __init__(self, unseen: np.ndarray) -> None:
        self._hold(np.zeros(FIRST_SLOT, np.uint64), np.tile(unseen, (FIRST_SLOT, 1)))

    @property
    def entries(self) -> dict[str, np.ndarray]:
        return {"keys": self.keys[: self.size], "values": self.values[: self.size]}

    @entries.setter
    def entries(self, entries: dict[str, np.ndarray]) -> None:
        self._hold(entries["keys"], entries["values"])

    def _hold(self, keys: np.ndarray, values: np.ndarray, room: int = 0) -> None:
        """Replace all entries, and leave room for this many more."""
        capacity = len(keys) + room
        self.keys, self.values = np.zeros(capacity, np.uint64), np.zeros((capacity, len(values.T)))
        self.index = np.zeros(2 << capacity.bit_length(), np.uint32)
        self.size = FIRST_SLOT
        self._place(keys[FIRST_SLOT:])
        self.values[: self.size] = values

    def _place(self, keys: np.ndarray) -> np.ndarray:
        slots = np.empty(keys.shape, np.uint32)
        self.size = _insert(self.index, self.keys, self.size, keys.ravel(), slots.ravel())
        return slots

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Return the slot of each key, which is UNSEEN if it is unknown or missing."""
        slots = np.empty(keys.shape, np.uint32)
        _find(self.index, self.keys, keys.ravel(), slots.ravel())
        return slots

    def insert(self, keys: np.ndarray) -> np.ndarray:
        """Return the slots as `find` does, but give each unknown key a new one."""
        if (first := self.size) + keys.size > len(self.keys):
            self._hold(self.keys[:first], self.values[:first], keys.size + first // 2)
        slots = self._place(keys)
        self.values[first : self.size] = self.values[UNSEEN]
        return slots

    def keep(self, mask: np.ndarray) -> None:
        """Forget the keys at which `mask`, of shape (size,), is false."""
        kept = np.flatnonzero(mask | (np.arange(self.size) < FIRST_SLOT))
        self._hold(self.keys[kept], self.values[kept])

    def sort(self) -> None:
        """Order the slots by their keys, and so hide the order of arrival."""
        order = self.keys[: self.size].argsort(kind="stable")
        self._hold(self.keys[order], self.values[order])


class CountTable(KeyTable):
    """Sums over the rows that had each key, for a bounded number of keys."""

    def __init__(self, unseen: np.ndarray) -> None:
        super().__init__(np.r_[np.zeros(FIRST_SUM), unseen])

    @property
    def sources(self) -> np.ndarray:
        return self.values[: self.size, SOURCE].astype(np.int64)

    def sums(self, slots: np.ndarray | slice) -> np.ndarray:
        """Return what these slots have learnt, in a form that adds up over rows."""
        return self.values[slots, FIRST_SUM:]

    def set_sums(self, slots: np.ndarray | slice, sums: np.ndarray) -> None:
        self.values[slots, FIRST_SUM:] = sums

    def admit(self, keys: np.ndarray, sources: np.ndarray, now: int) -> np.ndarray:
        """Insert keys of shape (n_sources, n_rows), note the new ones' origin, and return slots."""
        first, slots = self.size, self.insert(keys)
        if self.size > first:
            self.values[first : self.size, ARRIVAL] = now
            is_new = slots >= first
            self.values[slots[is_new], SOURCE] = sources.repeat(is_new.sum(axis=1))
        return slots

    def decay(self, factor: float) -> None:
        used = slice(self.size)
        self.set_sums(used, factor * self.sums(used))

    def evict(self, limit: int, now: int) -> bool:
        """If there are over `limit` keys, keep the three quarters that are likeliest to recur.

        A key's first row counts only as much as the keys of its source tend to recur. So a column
        of IDs that never repeat makes room for all others.
        """
        if self.size - FIRST_SLOT <= limit:
            return False
        n_rows, arrivals, sources = self.values[: self.size, :FIRST_SUM].T
        groups = np.unique(sources, return_inverse=True)[1]
        recurring = np.bincount(groups, n_rows > 1) / np.bincount(groups)
        # Without `limit` in the age, the keys of the last few rows would seem the most frequent.
        rates = (n_rows - 1 + recurring[groups]) / (now - arrivals + limit)
        mask = np.zeros(self.size, bool)
        mask[np.argsort(-rates, kind="stable")[: 3 * limit // 4]] = True
        self.keep(mask)
        return True

    def add(self, other: Self) -> None:
        """Add the sums of another table, key by key."""
        first, slots = self.size, self.insert(other.keys[: other.size])
        slots[TOTAL] = TOTAL
        theirs, is_new = other.values[: other.size], slots >= first
        self.values[slots[is_new], ARRIVAL:FIRST_SUM] = theirs[is_new, ARRIVAL:FIRST_SUM]
        self.values[slots, N_ROWS] += theirs[:, N_ROWS]
        self.set_sums(slots, self.sums(slots) + other.sums(slice(other.size)))

    def subtract(self, earlier: Self) -> None:
        """Keep only what was added since `earlier`, a copy of this table, with no key lost."""
        shared = slice(earlier.size)
        self.values[shared, N_ROWS] -= earlier.values[shared, N_ROWS]
        self.set_sums(shared, self.sums(shared) - earlier.sums(shared))
        self.keep(self.values[: self.size, N_ROWS] > 0)
