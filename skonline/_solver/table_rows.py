"""The kernels of `TableEncoder`: from the columns of a table to sparse rows.

Each goes through the rows in order, and learns from a row before it encodes that row. So a stream
is encoded alike in any chunks.
"""

from typing import NamedTuple, Self

import numpy as np

from .jit import inlined, kernel
from .jit.simd import prefetch_item

# Numbers.

# The flags of a cell. All but a PRESENT one are encoded by a substitute for their number.
PRESENT, SUBSTITUTED, MISSING, FAR_BELOW, FAR_ABOVE = range(5)

_SAMPLE = 15  # distinct values of a column, whose median a few sentinels cannot move
# A value is far if it is this many times as far from the centre as any before it on its side.
_FAR = 8.0
# Far values are no sentinels but a new range, if so many distinct ones come among so many values.
_N_OUTLIERS, _WINDOW = 15, 300
# Beside its flag, any fill would do for a batch model. But to one that learns in a single pass, a
# 0 among pressures of 1013 ± 5 is a wild value. So a column whose centre is over this many spreads
# from 0 is filled with its centre. The others keep the 0, which takes no room in the output.
_OFF_CENTRE = 4.0
_DAY = 86_400.0
_LEAST_DATE_SPREAD = 365.0  # days, since a stream's first dates may lie within one minute
# Dates in the year 1, or from 9000 on, stand for "no start" and "no end".
_FIRST_DATE, _LAST_DATE = -718_797 * _DAY, 2_567_655 * _DAY


class Ranges(NamedTuple):
    """What is usual for each input column. Dates are counted in days since their origin.

    All are of shape (n_columns,), but for the two sorted samples, which are padded with NaN.
    """

    counts: np.ndarray  # the values learnt
    origins: np.ndarray  # the first date in seconds, or NaN
    samples: np.ndarray  # (n_columns, 15): the first distinct values
    centres: np.ndarray  # the sample's median
    spreads: np.ndarray  # its median deviation, or infinity while no value can be far
    fills: np.ndarray  # what stands in for a value that is missing or far
    lows: np.ndarray  # the least value that was not far
    highs: np.ndarray  # the greatest
    outliers: np.ndarray  # (n_columns, 15): the latest distinct far values
    outliers_since: np.ndarray  # the count at the first of those

    @classmethod
    def start(cls, n_columns: int) -> Self:
        def full(value: float, *width: int) -> np.ndarray:
            return np.full((n_columns, *width), value, np.float64)

        return cls(
            counts=full(0),
            origins=full(np.nan),
            samples=full(np.nan, _SAMPLE),
            centres=full(0),
            spreads=full(np.inf),
            fills=full(0),
            lows=full(np.inf),
            highs=full(-np.inf),
            outliers=full(np.nan, _N_OUTLIERS),
            outliers_since=full(0),
        )


@kernel
def clean_numbers(
    numbers: np.ndarray,
    columns: np.ndarray,
    is_date: np.ndarray,
    learnt: np.ndarray,
    ranges: Ranges,
    finds_far: bool,
    substitutes: np.ndarray,
    flags: np.ndarray,
) -> int:
    """Fill the gaps of some columns, and flag and fill their far values.

    `numbers` holds one column after another. `substitutes` and `flags` are of shape (n_columns,
    n_rows), start as zeros, and are left untouched at the usual cells. The rows that `learnt` marks
    update `ranges`. Without `finds_far`, no value is far, infinity is missing, and dates are
    neither filled nor held at the last one. Return the number of cells whose encoding is not 0.
    """
    n_rows, n_nonzero = len(learnt), 0
    for j in columns:
        row, shown = 0, np.nan
        while True:
            # A value within the range changes only the count, once the sample is full or has been
            # shown it. Nearly all are such, so they have a loop that stays in registers.
            low, high = np.inf if is_date[j] else ranges.lows[j], ranges.highs[j]
            is_full, n_learnt = not np.isnan(ranges.samples[j, -1]), 0
            while row < n_rows:
                value = numbers[np.uint64(j * n_rows + row)]
                if not (low <= value <= high and (is_full or value == shown or not learnt[row])):
                    break
                row, n_learnt, n_nonzero = row + 1, n_learnt + learnt[row], n_nonzero + (value != 0)
            ranges.counts[j] += n_learnt
            if row == n_rows:
                break
            value, flag = numbers[j * n_rows + row], PRESENT
            shown = value if learnt[row] and ranges.counts[j] >= _SAMPLE else shown
            if np.isinf(value) or (finds_far and is_date[j] and _is_placeholder(value)):
                flag = MISSING if not finds_far else FAR_ABOVE if value > 0 else FAR_BELOW
            elif not np.isnan(value):
                if is_date[j]:
                    if learnt[row] and np.isnan(ranges.origins[j]):
                        ranges.origins[j] = value
                    value = (value - ranges.origins[j]) / _DAY
                if learnt[row] and (finds_far or not is_date[j]):
                    _learn_value(ranges, j, value, is_date[j], finds_far)
                flag = _side_if_far(ranges, j, value)
                if finds_far and is_date[j] and value > ranges.highs[j]:
                    value = ranges.highs[j]  # A trend says nothing about days yet to come.
            if flag != PRESENT or np.isnan(value):
                value = ranges.fills[j]
            if flag != PRESENT or is_date[j] or value != numbers[j * n_rows + row]:
                substitutes[j, row], flags[j, row] = value, max(flag, SUBSTITUTED)
            row, n_nonzero = row + 1, n_nonzero + (value != 0)
    return n_nonzero


@inlined
def _is_placeholder(seconds: float) -> bool:
    return seconds < _FIRST_DATE or seconds >= _LAST_DATE


@inlined
def _side_if_far(ranges: Ranges, j: int, value: float) -> int:
    centre, spread = ranges.centres[j], ranges.spreads[j]
    if value - centre > _FAR * max(ranges.highs[j] - centre, spread):
        return FAR_ABOVE
    if centre - value > _FAR * max(centre - ranges.lows[j], spread):
        return FAR_BELOW
    return PRESENT


@inlined
def _widen(ranges: Ranges, j: int, value: float) -> None:
    ranges.lows[j], ranges.highs[j] = min(ranges.lows[j], value), max(ranges.highs[j], value)


@inlined
def _learn_value(ranges: Ranges, j: int, value: float, is_date: bool, finds_far: bool) -> None:
    ranges.counts[j] += 1
    is_new = _insert(ranges.samples[j], value, finds_far)
    if ranges.counts[j] == _SAMPLE or (is_new and ranges.counts[j] > _SAMPLE):
        _fit_sample(ranges, j, is_date, finds_far)
    elif _side_if_far(ranges, j, value) == PRESENT:
        _widen(ranges, j, value)
    else:
        outliers = ranges.outliers[j]
        if ranges.counts[j] - ranges.outliers_since[j] > _WINDOW:
            outliers[:] = np.nan
            ranges.outliers_since[j] = ranges.counts[j]
        if _insert(outliers, value, True) and not np.isnan(outliers[-1]):
            _widen(ranges, j, outliers[len(outliers) // 2])
            outliers[:] = np.nan


@inlined
def _insert(sample: np.ndarray, value: float, if_distinct: bool) -> bool:
    """Put a value in a sorted sample, if that has room. Tell whether it was put in."""
    if not np.isnan(sample[-1]):
        return False
    at = 0
    while sample[at] < value:
        at += 1
    if if_distinct and sample[at] == value:
        return False
    for k in range(len(sample) - 1, at, -1):
        sample[k] = sample[k - 1]
    sample[at] = value
    return True


@inlined
def _fit_sample(ranges: Ranges, j: int, is_date: bool, finds_far: bool) -> None:
    """Set a column's range from its sample, which holds every distinct value so far."""
    sample, n = ranges.samples[j], 0
    while n < len(sample) and not np.isnan(sample[n]):
        n += 1
    centre, spread = (sample[(n - 1) // 2] + sample[n // 2]) / 2, np.inf
    # The median deviation is the least reach from the centre that covers most of the sample.
    for first in range(n - n // 2):
        spread = min(spread, max(centre - sample[first], sample[first + n // 2] - centre))
    ranges.fills[j] = centre if abs(centre) > _OFF_CENTRE * spread else 0.0
    if is_date:
        spread = max(spread, _LEAST_DATE_SPREAD)
    ranges.spreads[j] = spread if finds_far and spread > 0 else np.inf
    ranges.centres[j] = ranges.lows[j] = ranges.highs[j] = centre
    for step in range(n - n // 2):  # From the centre outwards, as each value widens the range.
        for k in ((n - 1) // 2 - step, n // 2 + step):
            if _side_if_far(ranges, j, sample[k]) == PRESENT:
                _widen(ranges, j, sample[k])


# Categories and words, both of which are keys that take a place in the output.

# In place of a key's place: it has none yet; it is hashed; it stands for a missing cell.
UNPLACED, SHARED, ABSENT = -1, -2, -3

# A column with this many places leaves the last eighth to the others. Or else a column of IDs
# would take them all before the stream has shown its second month.
_MANY = 1024
# Beyond its allowance, a column earns so many places for each of its keys that comes again.
_PLACES_PER_REPEAT = 64


class Quotas(NamedTuple):
    """How many places each input column has. Both are of shape (n_columns,)."""

    n_taken: np.ndarray
    n_repeated: np.ndarray  # of those, the ones whose key has come again


class ChunkKeys(NamedTuple):
    """The distinct keys of a chunk, in all columns. All are of shape (n_keys,)."""

    columns: np.ndarray
    places: np.ndarray  # or UNPLACED or ABSENT
    repeated: np.ndarray  # whether the key has come again since it took its place


@kernel
def place_keys(
    starts: np.ndarray,
    entries: np.ndarray,
    learnt: np.ndarray,
    keys: ChunkKeys,
    quotas: Quotas,
    n_places: int,
    allowance: int,
    places: np.ndarray,
) -> None:
    """Find the place of each entry, which is a position in `keys`, or UNPLACED or SHARED.

    `starts` and `entries` are as a CSR matrix's ``indptr`` and ``indices``. In the rows that
    `learnt` marks, new keys take the next free places, which updates `keys` and `quotas`. A column
    whose keys never come again, such as a row's own ID, gets no more than `allowance`.
    """
    n_taken = 0
    for of_column in quotas.n_taken:
        n_taken += of_column
    for row in range(len(learnt)):
        for k in range(starts[row], starts[row + 1]):
            key = entries[k]
            place, j = keys.places[key], keys.columns[key]
            if place >= 0:
                if learnt[row] and not keys.repeated[key]:
                    keys.repeated[key] = True
                    quotas.n_repeated[j] += 1
            elif place == UNPLACED:
                n_own = quotas.n_taken[j]
                if n_own >= allowance + _PLACES_PER_REPEAT * quotas.n_repeated[j]:
                    pass  # In the shared places, its keys would be noise to the others.
                elif n_taken >= n_places - (n_places // 8 if n_own >= _MANY else 0):
                    place = SHARED
                elif learnt[row]:
                    place = keys.places[key] = n_taken
                    n_taken, quotas.n_taken[j] = n_taken + 1, n_own + 1
            places[k] = place


# Rows.


@kernel
def write_rows(
    numbers: np.ndarray,
    substitutes: np.ndarray,
    flags: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    weights: np.ndarray,
    first_far_flag: int,
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
) -> None:
    """Fill the arrays of a CSR matrix, from the results of the two other kernels.

    Input column j has its value in output 2j and its flag for MISSING in 2j + 1. The places
    follow, and each entry adds its weight to its place. `weights` is empty if all are 1.
    """
    n_columns, n_rows = flags.shape
    end = 0
    for row in range(n_rows):
        indptr[row], worst_flag = end, PRESENT
        for j in range(0 if row % 8 else n_columns):  # The processor follows only a few columns.
            prefetch_item(numbers, j * n_rows + row + 16)
        for j in range(n_columns):
            flag, value = flags[j, row], numbers[np.uint64(j * n_rows + row)]
            if flag != PRESENT:
                worst_flag, value = max(worst_flag, flag), substitutes[j, row]
            if abs(value) > 0:  # It is NaN in a column that holds no numbers.
                indices[end], data[end] = 2 * j, value
                end += 1
            if flag == MISSING:
                indices[end], data[end] = 2 * j + 1, 1.0
                end += 1
        for k in range(starts[row], starts[row + 1]):
            weight = weights[k] if len(weights) else 1.0
            if places[k] >= 0 and weight != 0:
                end = _add(indices, data, indptr[row], end, 2 * n_columns + places[k], weight)
        for j in range(n_columns if worst_flag >= FAR_BELOW else 0):
            if flags[j, row] >= FAR_BELOW:
                indices[end], data[end] = first_far_flag + 2 * j + flags[j, row] - FAR_BELOW, 1.0
                end += 1
    indptr[n_rows] = end


@inlined
def _add(
    indices: np.ndarray, data: np.ndarray, start: int, end: int, index: int, weight: float
) -> int:
    """Add to an entry of a sorted row, and return the row's new end."""
    at = end
    while at > start and indices[at - 1] > index:
        at -= 1
    if at > start and indices[at - 1] == index:
        data[at - 1] += weight
        return end
    for k in range(end, at, -1):
        indices[k], data[k] = indices[k - 1], data[k - 1]
    indices[at], data[at] = index, weight
    return end + 1
