"""Rows of the arrays by slot, in a form that can travel between learners.

Learners number their slots differently, so here a row is named by its *feature*: 0 for the
intercept, and the column plus 1 for any other. Shards that meet a new column each give it a gain
of their own, so sums also say under which gains they were taken.
"""

from typing import NamedTuple

import numpy as np

from ...jit import kernel
from ..data.slots import SlotState


class FeatureRows(NamedTuple):
    """Some ascending features, of shape (n,), and their n rows of each named array."""

    features: np.ndarray
    arrays: dict[str, np.ndarray]


class FeatureSums(NamedTuple):
    """Some features' sums over rows of the stream.

    Attributes
    ----------
    features, gains : ndarray of shape (n,)
        The features in ascending order, and the gain of each, or 0 if it has none.
    values : ndarray of shape (n, n_sums)
        The sums.
    squared : ndarray of shape (n_sums,)
        Whether each sum grows with the square of the gain, and not with the gain.
    """

    features: np.ndarray
    gains: np.ndarray
    values: np.ndarray
    squared: np.ndarray


def features_at(state: SlotState, slots: np.ndarray) -> np.ndarray:
    return state.slots.column_of[slots] + (slots > 0)


def slots_of(state: SlotState, features: np.ndarray) -> np.ndarray:
    """Return the slots of ascending features, giving one to each that has none."""
    slots, first = np.zeros(len(features), np.intp), np.count_nonzero(features[:1] == 0)
    slots[first:] = state.slots_for(features[first:].astype(np.intp) - 1)
    return slots


def union(*features: np.ndarray) -> np.ndarray:
    """Return the distinct features. From NumPy 2.3 on, ``np.unique`` takes many times as long."""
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


def add_into(totals: np.ndarray, rows: np.ndarray, gains: np.ndarray, sums: FeatureSums) -> None:
    """Add the sums to these rows of `totals`, converted to the gains that those rows have."""
    _add_rows(totals, rows, sums.values, gain_ratios(gains, sums.gains), sums.squared)


def add_sums(parts: list[FeatureSums]) -> FeatureSums:
    features, squared = union(*(part.features for part in parts)), parts[0].squared
    rows_by_part = [rows_in(features, part.features) for part in parts]
    gains = np.zeros(len(features))
    values = np.zeros((len(features), len(squared)), parts[0].values.dtype)
    for part, rows in zip(parts, rows_by_part, strict=True):
        gains[rows] = least_gain(gains[rows], part.gains)
    for part, rows in zip(parts, rows_by_part, strict=True):
        add_into(values, rows, gains[rows], part)
    return FeatureSums(features, gains, values, squared)
