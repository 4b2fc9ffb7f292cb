"""Categories as numbers: each one's frequency, its class rates, and its usual value of a number.

Rows are described first and counted at the end of their round, so that no row's own label
reaches its features (as with CatBoost's ordered statistics).
"""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from ..jit import inlined, kernel
from .keys import FIRST_SUM, MISSING, N_ROWS, TOTAL, UNSEEN, CountTable, KeyTable, find_slot

# Each category starts with this many rows at the base rate.
_PRIOR_ROWS = 10.0
# From this many rows on, one label hardly moves a category's statistics, and they are frozen for
# each generation. All its rows then share one value, so trees can tell it from its neighbours.
_FROZEN_ROWS = 300.0
# Compressed numbers are multiples of 1 / GRID, so that any library's logarithm gives the same.
GRID = float(1 << 24)


def most_keys(n_classes: int) -> int:
    """Return how many keys one table remembers."""
    return max(1 << 14, (1 << 19) // n_classes)


@kernel
def _describe(
    wanted: np.ndarray,
    index: np.ndarray,
    keys: np.ndarray,
    counts: np.ndarray,
    frozen_index: np.ndarray,
    frozen_keys: np.ndarray,
    frozen: np.ndarray,
    rated: np.ndarray,
    unit: float,
    statistics: np.ndarray,
) -> None:
    totals, total, prior = counts[TOTAL, FIRST_SUM:], 0.0, _PRIOR_ROWS * unit
    for of_class in totals:
        total += of_class + unit  # One more row of each class keeps every base rate above 0.
    for k in range(len(wanted)):
        slot = find_slot(frozen_index, frozen_keys, wanted[k])
        if slot != UNSEEN or wanted[k] == MISSING:
            for part in range(len(statistics)):
                statistics[part, k] = frozen[slot, part]
            continue
        slot, count = find_slot(index, keys, wanted[k]), 0.0
        for label in range(len(totals)):
            count += counts[slot, FIRST_SUM + label]
        statistics[0, k] = count / total
        for part in range(len(rated)):
            hits = counts[slot, FIRST_SUM + rated[part]] * (total / (totals[rated[part]] + unit))
            statistics[1 + part, k] = (hits + prior) / (count + prior)


@kernel
def _count(slots: np.ndarray, labels: np.ndarray, weights: np.ndarray, counts: np.ndarray) -> None:
    for row in range(len(labels)):
        counts[TOTAL, FIRST_SUM + labels[row]] += weights[row]
        for slot in slots[:, row]:
            if slot != UNSEEN:
                counts[slot, N_ROWS] += 1.0
                counts[slot, FIRST_SUM + labels[row]] += weights[row]


class ClassRates(CountTable):
    """The weight of each class in each category, or in each pair of categories.

    A key's *statistics* are its frequency, and then the rate of each class in `rated` over that
    class's base rate. They are NaN for a missing cell.

    Attributes
    ----------
    frozen : KeyTable
        The statistics that stay fixed until the next generation.
    """

    stored: ClassVar[tuple[str, ...]] = ("entries", "rated", "frozen")

    def __init__(self, n_classes: int, rated: np.ndarray) -> None:
        super().__init__(np.zeros(n_classes))
        self.rated = rated
        self.frozen = self.table_of(np.empty(0, np.uint64), np.empty(0))

    def table_of(self, keys: np.ndarray, statistics: np.ndarray) -> KeyTable:
        """Return a table of statistics of shape (n_parts, n_keys), in the form of `frozen`."""
        table = KeyTable(np.full(1 + len(self.rated), np.nan))
        if len(keys):
            slots = table.insert(keys)
            table.values[slots] = statistics.T
        return table

    def describe(
        self, keys: np.ndarray, unit: float, out: np.ndarray, frozen: KeyTable | None = None
    ) -> None:
        """Write the keys' statistics, one part after another, into the contiguous array `out`.

        `unit` is the weight of a typical row.
        """
        fixed, parts = frozen or self.frozen, out.reshape(1 + len(self.rated), keys.size)
        tables = self.index, self.keys, self.values, fixed.index, fixed.keys, fixed.values
        _describe(keys.ravel(), *tables, self.rated, unit, parts)

    def count(self, slots: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> None:
        """Add rows, whose slots have the shape (n_sources, n_rows)."""
        _count(slots, labels, weights, self.values)

    def freeze(self, unit: float) -> KeyTable:
        """Return `frozen` for a new generation: the frequent keys' statistics as they are now."""
        keys = self.keys[: self.size]
        weights = self.sums(slice(self.size)).sum(axis=1)
        keys = keys[(weights >= _FROZEN_ROWS * unit) & (keys != MISSING)]
        statistics = np.empty((1 + len(self.rated), len(keys)))
        self.describe(keys, unit, statistics, self.table_of(keys[:0], statistics))
        return self.table_of(keys, statistics)

    def evict(self, limit: int, now: int) -> bool:
        if has_evicted := super().evict(limit, now):
            self.frozen.keep(self.find(self.frozen.entries["keys"]) != UNSEEN)
        return has_evicted

    def with_classes(self, positions: np.ndarray, n_classes: int) -> "ClassRates":
        """Return a copy in which class k is ``positions[k]``, and all classes are rated.

        Until the next generation, a frozen key has NaN for the rates that are new.
        """
        new = ClassRates(n_classes, np.arange(n_classes))
        counts = np.zeros((self.size, FIRST_SUM + n_classes))
        counts[:, np.r_[:FIRST_SUM, FIRST_SUM + positions]] = self.entries["values"]
        new.entries = {**self.entries, "values": counts}
        frozen = np.full((self.frozen.size, 1 + n_classes), np.nan)
        frozen[:, np.r_[0, 1 + positions[self.rated]]] = self.frozen.entries["values"]
        new.frozen.entries = {**self.frozen.entries, "values": frozen}
        return new


class Usual(NamedTuple):
    """The input column `number`, compared with its mean in each value of the column `category`.

    Numbers are first compressed to sign(x)·log(1 + |x|), with x = (number − origin) / scale. So
    prices compare by their ratio, and a wild one hardly moves the mean.
    """

    category: int
    number: int
    origin: float
    scale: float


@inlined
def _compressed(number: float, origin: float, scale: float) -> float:
    x = (number - origin) / scale
    return math.copysign(np.floor(math.log(1.0 + abs(x)) * GRID + 0.5) / GRID, x)


@kernel
def compress(numbers: np.ndarray, scales: np.ndarray) -> None:
    """Compress `numbers`, of shape (n_usuals, n_rows), in place. `scales` has (origin, scale)."""
    for k in range(len(numbers)):
        for row in range(numbers.shape[1]):
            numbers[k, row] = _compressed(numbers[k, row], scales[k, 0], scales[k, 1])


@kernel
def _subtract_means(
    wanted: np.ndarray, index: np.ndarray, keys: np.ndarray, sums: np.ndarray, values: np.ndarray
) -> None:
    for k in range(len(wanted)):
        slot = find_slot(index, keys, wanted[k])
        values[k] -= sums[slot, FIRST_SUM + 1] / sums[slot, FIRST_SUM]


class UsualValues(CountTable):
    """For each category of each `Usual`: its rows' weight, and their numbers' weighted sum."""

    def __init__(self) -> None:
        super().__init__(np.zeros(2))

    def subtract_means(self, keys: np.ndarray, values: np.ndarray) -> None:
        """Take each key's mean off the contiguous `values`. An unknown key makes them NaN."""
        _subtract_means(keys.ravel(), self.index, self.keys, self.values, values.ravel())

    def count(self, slots: np.ndarray, values: np.ndarray, weights: np.ndarray) -> None:
        """Add rows. `slots` and the compressed `values` have the shape (n_usuals, n_rows)."""
        known = slots != UNSEEN
        slots, weights = slots[known], np.broadcast_to(weights, known.shape)[known]
        np.add.at(self.values[:, N_ROWS], slots, 1.0)
        np.add.at(self.values[:, FIRST_SUM], slots, weights)
        np.add.at(self.values[:, FIRST_SUM + 1], slots, weights * values[known])
