"""Rows of per-slot arrays in a form that can travel between learners.

Learners number their slots differently, so a table names a *feature*: 0 for the intercept, and
its column plus 1 for any other. Shards that meet a new column each give it a gain of their own, so
a table also says which gains its sums are in.
"""

from typing import NamedTuple

import numpy as np

from ...jit import kernel
from ..data.slots import SlotState


class Table(NamedTuple):
    """Some features' rows of some per-slot arrays."""

    features: np.ndarray  # ascending
    arrays: dict[str, np.ndarray]


class Sums(NamedTuple):
    """Some features' sums over rows of the stream."""

    features: np.ndarray  # ascending
    gains: np.ndarray  # by feature; 0 if it has none
    values: np.ndarray  # by feature and sum
    squared: np.ndarray  # by sum: whether it grows with the square of the gain, or with the gain


def features_at(state: SlotState, slots: np.ndarray) -> np.ndarray:
    return state.slots.column_of[slots] + (slots > 0)


def slots_of(state: SlotState, features: np.ndarray) -> np.ndarray:
    """Return the slots of ascending features, giving one to each that has none."""
    slots, first = np.zeros(len(features), np.intp), np.count_nonzero(features[:1] == 0)
    slots[first:] = state.slots_for(features[first:].astype(np.intp) - 1)
    return slots


def union(*features: np.ndarray) -> np.ndarray:
    """Like ``np.unique`` of them all, which takes many times as long from NumPy 2.3 on."""
    listed = np.sort(np.concatenate(features, dtype=np.uint32, casting="unsafe"))
    return np.delete(listed, np.flatnonzero(listed[1:] == listed[:-1]))


@kernel
def _walk(known: np.ndarray, wanted: np.ndarray, rows: np.ndarray) -> None:
    row = 0
    for k, feature in enumerate(wanted):
        while row < len(known) - 1 and known[row] < feature:
            row += 1
        rows[k] = row if known[row] == feature else -1


def rows_in(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return where each wanted feature is among the known, or -1. Both ascend."""
    rows = np.empty(len(wanted), np.intp)
    _walk(known, wanted, rows)
    return rows


def flat(array: np.ndarray) -> np.ndarray:
    return array.reshape(len(array), -1)


def least_gain(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Choose between two gains, either of which may be unset. Any grouping gives the same."""
    return np.where((first > 0) & (second > 0), np.minimum(first, second), first + second)


def gain_ratios(new: np.ndarray, old: np.ndarray) -> np.ndarray:
    return np.divide(new, old, out=np.ones_like(old), where=old > 0)


@kernel
def _add_rows(
    totals: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    ratios: np.ndarray,
    squared: np.ndarray,
) -> None:
    for k, row in enumerate(rows):
        for j in range(len(squared)):
            totals[row, j] += values[k, j] * ratios[k] * (ratios[k] if squared[j] else 1.0)


def add_into(totals: np.ndarray, rows: np.ndarray, gains: np.ndarray, sums: Sums) -> None:
    """Add the sums to these rows of `totals`, which are in these gains."""
    _add_rows(totals, rows, sums.values, gain_ratios(gains, sums.gains), sums.squared)


def add_sums(parts: list[Sums]) -> Sums:
    features, squared = union(*(part.features for part in parts)), parts[0].squared
    rows_by_part = [rows_in(features, part.features) for part in parts]
    gains = np.zeros(len(features))
    values = np.zeros((len(features), len(squared)), parts[0].values.dtype)
    for part, rows in zip(parts, rows_by_part, strict=True):
        gains[rows] = least_gain(gains[rows], part.gains)
    for part, rows in zip(parts, rows_by_part, strict=True):
        add_into(values, rows, gains[rows], part)
    return Sums(features, gains, values, squared)
