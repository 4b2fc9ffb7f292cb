"""Noticing that a column no longer holds what it held when the model learnt from it.

Each window of events is compared with the earlier sound ones, in five ways. A distance raises an
alarm if it exceeds a fixed floor, plus what chance explains, plus the most that sound windows have
shown. So a column that always swings, as the hour of the day does, raises none.
"""

import math
from collections import Counter
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray

# The five distances. The first four are Cohen's h between two shares of the cells. The last is the
# Kolmogorov-Smirnov distance between the numbers that are not zero.
_MISSING, _ZERO, _UNSEEN, _COMMONEST, _NUMBERS = range(5)
_FLOORS = np.array([0.6, 0.8, 0.6, 0.8, 0.25])
_NOISE = np.array([2.0, 2.0, 2.0, 2.0, 1.0])  # times the root of one over the number of cells
# A column is stuck if one value has this share of its cells, and far more than any usually has.
_STUCK = 0.95
# The sound windows that must be seen before any alarm, and the fewest cells that tell anything.
_WARM_UP, _FEWEST_CELLS = 5, 20
# Where more than this share of the cells is usually new, as of customers, new ones come in crowds.
# Then only a window without the old values tells of a fault.
_OPEN = 0.02
# The half-life in days of the largest sound distances.
_PEAK_LIFE = 60.0
# A fault that comes and goes within a column's first week, in days, is taken for a weekly pattern.
_WEEK = 7.0
# What is kept of the sound windows: numbers from each and in all, and distinct values.
_SAMPLE_STEP, _SAMPLE_SIZE, _MOST_VALUES = 100, 2100, 20_000
# The weight of the past windows in the usual shares, and in the counts of values.
_MEMORY = 0.8


@dataclass
class Window:
    """A column's cells in the present window. A date or a sentence counts only as present."""

    n_missing: int = 0
    numbers: list[NDArray[np.float64]] = field(default_factory=list)
    keys: dict[str, int] = field(default_factory=dict)

    def add_keys(self, keys: list[str]) -> None:
        for key, count in Counter(filter(None, keys)).items():
            self.keys[key] = self.keys.get(key, 0) + count


@dataclass
class Summary:
    """What a sound window adds to a column's record."""

    shares: NDArray[np.float64]  # of shape (4,)
    distances: NDArray[np.float64]  # of shape (5,)
    sample: NDArray[np.float64]
    keys: dict[str, int]


@dataclass
class ColumnHealth:
    """What a column has held in its sound windows."""

    n_windows: int = 0
    # The usual shares of missing cells, of zeros among the numbers, of values not seen before, and
    # of a window's commonest value.
    shares: NDArray[np.float64] = field(default_factory=partial(np.full, 4, np.nan))
    sample: NDArray[np.float64] = field(default_factory=partial(np.zeros, 0))
    # Each value's decayed share of the cells, and for the common ones, their windows in a row.
    values: dict[str, float] = field(default_factory=dict)
    streaks: dict[str, int] = field(default_factory=dict)
    peaks: NDArray[np.float64] = field(default_factory=partial(np.zeros, 5))
    # The last window is taken in only if the next is sound too, as a fault may have begun in it.
    held: Summary | None = None
    # The days seen, and the worst window of a fault that may yet prove to be a weekly pattern.
    age: float = 0.0
    doubted: Summary | None = None

    def review(self, window: Window, n_rows: int, days: float) -> str | None:
        """Say what is wrong with a window of `n_rows` events over `days`, or else take it in."""
        numbers = np.concatenate([np.zeros(0), *window.numbers])
        nonzero, n_keys = numbers[numbers != 0], sum(window.keys.values())
        unseen = {key: n for key, n in window.keys.items() if key not in self.values}
        sizes = np.array([n_rows, len(numbers), n_keys if self.values else 0, n_keys, len(nonzero)])
        n_zeros, n_commonest = len(numbers) - len(nonzero), max(window.keys.values(), default=0)
        counts = [window.n_missing, n_zeros, sum(unseen.values()), n_commonest]
        sizes = np.where(sizes < _FEWEST_CELLS, np.nan, sizes)
        shares = counts / sizes[:_NUMBERS]
        moves = 2 * (np.arcsin(np.sqrt(shares)) - np.arcsin(np.sqrt(self.shares)))
        distances = np.r_[abs(moves[:_UNSEEN]), moves[_UNSEEN:], _gap(nonzero, self.sample)]
        distances = np.nan_to_num(distances - _NOISE / np.sqrt(sizes))
        self.age += days
        if self.n_windows >= _WARM_UP:
            is_far = distances > _FLOORS + self.peaks
            # A column that is seldom filled can only move a little, even by stopping altogether.
            is_far[_MISSING] |= (
                window.n_missing == n_rows
                and (1 - self.shares[_MISSING]) * n_rows > 50
                and distances[_MISSING] > 2 * self.peaks[_MISSING]
            )
            if self.shares[_UNSEEN] > _OPEN:
                is_far[_UNSEEN] &= shares[_UNSEEN] > 0.99 and len(unseen) >= _FEWEST_CELLS
            is_far[_COMMONEST] &= shares[_COMMONEST] >= _STUCK
            fault = self._renaming(window, unseen, n_keys)
            if fault or (fault := self._describe(is_far, shares, nonzero, window.keys)):
                self.held = None
                self._doubt(Summary(shares, distances, nonzero[:0], window.keys))
                return fault
        if self.doubted is not None:
            self._take_in(self.doubted)
            self.doubted = None
        self.peaks *= 0.5 ** (days / _PEAK_LIFE)
        if self.held is not None:
            self._take_in(self.held)
        stride = math.ceil(len(nonzero) / _SAMPLE_STEP) or 1
        self.held = Summary(shares, distances, nonzero[::stride].copy(), window.keys)
        return None

    def _doubt(self, window: Summary) -> None:
        if self.doubted is not None:
            window.distances = np.maximum(window.distances, self.doubted.distances)
        is_early = self.age <= (_WEEK if self.doubted is None else 2 * _WEEK)
        self.doubted = window if is_early else None

    def _renaming(self, window: Window, unseen: dict[str, int], n_keys: int) -> str | None:
        """Look for a value that was in every window, and whose place a new one has taken."""
        newcomer = max(unseen, key=unseen.__getitem__, default=None)
        for value, streak in self.streaks.items():
            if newcomer is not None and streak >= _WARM_UP and value not in window.keys:
                expected = self.values[value] * n_keys
                if expected >= 10 and unseen[newcomer] >= max(expected / 2, 10):
                    return (
                        f"no longer holds {_quoted(value)}, and has the new value "
                        f"{_quoted(newcomer)}. Have its values been renamed?"
                    )
        return None

    def _describe(
        self, is_far: np.ndarray, shares: np.ndarray, nonzero: np.ndarray, keys: dict[str, int]
    ) -> str | None:
        for check, state in {_MISSING: "missing", _ZERO: "zero"}.items():
            if is_far[check]:
                return (
                    f"is {state} in {shares[check]:.0%} of recent events, against "
                    f"{self.shares[check]:.0%} before. Has its source changed?"
                )
        if is_far[_NUMBERS]:
            return (
                f"has moved: its median is {np.median(nonzero):.4g} in recent events, against "
                f"{np.median(self.sample):.4g} before. Has its unit changed?"
            )
        if is_far[_COMMONEST]:
            return (
                f"holds {_quoted(max(keys, key=keys.__getitem__))} in {shares[_COMMONEST]:.0%} of "
                "recent events. Is it stuck at a default?"
            )
        if is_far[_UNSEEN]:
            commonest = max((key for key in keys if key not in self.values), key=keys.__getitem__)
            return (
                f"has values not seen before, such as {_quoted(commonest)}, in "
                f"{shares[_UNSEEN]:.0%} of recent events, against {self.shares[_UNSEEN]:.0%} "
                "before. Have its values been renamed?"
            )
        return None

    def _take_in(self, window: Summary) -> None:
        self.n_windows += 1
        self.peaks = np.maximum(self.peaks, window.distances)
        step = max(1 - _MEMORY, 1 / self.n_windows)
        mixed = self.shares + step * (window.shares - self.shares)
        self.shares = np.where(np.isnan(mixed), np.fmax(self.shares, window.shares), mixed)
        self.sample = np.r_[self.sample, window.sample][-_SAMPLE_SIZE:]
        values = {key: share * (1 - step) for key, share in self.values.items()}
        n_keys = sum(window.keys.values())
        for key, count in window.keys.items():
            values[key] = values.get(key, 0.0) + step * count / n_keys
        self.streaks = {k: self.streaks.get(k, 0) + 1 for k, n in window.keys.items() if n >= 3}
        if len(values) > _MOST_VALUES:
            kept = sorted(values, key=values.__getitem__)[-_MOST_VALUES:]
            values = {key: values[key] for key in [*kept, *self.streaks]}
        self.values = values


def _gap(numbers: np.ndarray, sample: np.ndarray) -> float:
    """Return the largest difference between the distribution functions of two samples."""
    if min(len(numbers), len(sample)) < _FEWEST_CELLS:
        return math.nan
    both = np.r_[numbers, sample]
    shares = [np.sort(each).searchsorted(both, "right") / len(each) for each in (numbers, sample)]
    return float(abs(shares[0] - shares[1]).max())


def _quoted(value: str) -> str:
    return f'"{value}"' if len(value) <= 60 else f'"{value[:57]}..."'
