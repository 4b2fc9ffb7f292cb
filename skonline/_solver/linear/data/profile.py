"""Samples of raw rows, and what they say about the columns.

The *head* is the columns that are non-zero often enough to have a centre and a unit measured for
them. The other columns are the *tail*: words, identifiers and rare categories.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .scaling import LARGEST_STANDARD_SCORE, WORD_RANGE

# A head column is non-zero in this share of the rows; in data like text, in nearly all of them.
_COMMON, _NEARLY_ALWAYS = 1 / 16, 0.9
# The most columns in the head, unless more than these are non-zero in half of the rows.
_HEAD_SIZE = 64
# A distance is negligible beside one that is this many times as large.
_FAR_LARGER = 8.0
_MOST_FOR_MEDIAN = 8192


class UnitChange(NamedTuple):
    """From now on, a cell x comes as ``x * factor + shift``, give or take a share `rounding`.

    Both arrays have the shape (n_features,).
    """

    factors: np.ndarray
    shifts: np.ndarray
    rounding: float


class RowSample(NamedTuple):
    """Copies of the non-zeros of a few rows, row after row and by ascending column.

    `lengths` has the shape (n_rows,), and `columns` and `values` have the shape (n_entries,).
    """

    lengths: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @property
    def n_rows(self) -> int:
        return len(self.lengths)

    @property
    def holds_counts(self) -> bool:
        """Whether the values are raw counts. Those are learnt better if they are standardised."""
        some = self.values[::16]
        return bool((some == some.round()).all() and some.max(initial=0) > 1)

    def plus(self, X: Any, rows: np.ndarray) -> "RowSample":
        """Return a sample that also has these rows of X, which is an array or a CSR matrix."""
        if not len(rows):
            return self
        added = _dense_sample(X[rows]) if isinstance(X, np.ndarray) else _sparse_sample(X, rows)
        if not self.n_rows:
            return added
        return RowSample(*map(np.concatenate, zip(self, added, strict=True)))

    def rescaled(self, change: UnitChange) -> "RowSample":
        """Return the sample in new units. Cells at their column's median stay exactly equal."""
        factors, shifts, rounding = change
        if not self.n_rows:
            return self
        new = self._replace(values=self.values * factors[self.columns])
        if shifts.any():
            new = _dense_sample(new.matrix(len(factors)).toarray() + shifts)
        # Else the rounding errors of rows from different chunks would pass for the column's unit.
        dense, medians = new.dense_columns(), np.zeros(len(factors))
        medians[dense] = np.sort(new.cells(dense))[:, new.n_rows // 2]
        usual = medians[new.columns]
        is_usual = np.abs(new.values - usual) <= rounding * np.abs(usual)
        return new._replace(values=np.where(is_usual, usual, new.values))

    def matrix(self, n_features: int) -> csr_array:
        starts = np.append(0, self.lengths.cumsum()).astype(np.int32)
        return csr_array((self.values, self.columns, starts), (self.n_rows, n_features))

    def dense_columns(self) -> np.ndarray:
        """Return the columns that are non-zero in most rows, in ascending order."""
        ordered = np.sort(self.columns)
        later = ordered[self.n_rows // 2 :]
        repeated = later[later == ordered[: len(later)]]
        return np.append(repeated[:1], repeated[1:][repeated[1:] != repeated[:-1]])

    def cells(self, columns: np.ndarray) -> np.ndarray:
        """Return the values of some ascending columns, of shape (n_columns, n_rows)."""
        cells = np.zeros((len(columns), self.n_rows))
        if len(columns):
            near = ((self.columns >= columns[0]) & (self.columns <= columns[-1])).nonzero()[0]
            positions = columns.searchsorted(self.columns[near])
            is_wanted = columns[positions] == self.columns[near]
            rows = self.lengths.cumsum().searchsorted(near[is_wanted], side="right")
            cells[positions[is_wanted], rows] = self.values[near[is_wanted]]
        return cells


NO_ROWS = RowSample(np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0))


def _dense_sample(part: np.ndarray) -> RowSample:
    stored = part != 0
    columns = np.nonzero(stored)[1].astype(np.int32)
    return RowSample(stored.sum(axis=1, dtype=np.int64), columns, part[stored].astype(np.float64))


def _sparse_sample(X: Any, rows: np.ndarray) -> RowSample:
    # This is done by hand, as SciPy's indexing takes longer than learning these rows.
    starts = X.indptr[rows]
    lengths = (X.indptr[rows + 1] - starts).astype(np.int64)
    stops = lengths.cumsum()
    positions = (starts + lengths - stops).repeat(lengths) + np.arange(stops[-1])
    columns = X.indices.take(positions).astype(np.int32, copy=False)
    values = X.data.take(positions).astype(np.float64, copy=False)
    if (stored := values != 0).all():
        return RowSample(lengths, columns, values)
    owners = np.repeat(np.arange(len(rows)), lengths)[stored]
    return RowSample(np.bincount(owners, minlength=len(rows)), columns[stored], values[stored])


def median(values: np.ndarray, if_empty: float) -> float:
    """Return the middle value, or the upper of two. Of very many, an even sample stands in."""
    values = values[:: 1 + len(values) // _MOST_FOR_MEDIAN]
    middle = len(values) // 2
    return float(np.sort(values)[middle]) if len(values) else if_empty


class Spread(NamedTuple):
    """Where some columns lie. Medians are used, as they ignore a few wild cells.

    Attributes
    ----------
    centres : ndarray of shape (n_columns,)
        The median of each column.
    units : ndarray of shape (n_columns,)
        The median of its non-zero distances from the centre, or 0 if it is constant.
    is_doubtful : ndarray of shape (n_columns,)
        Whether the column lies near 0 and seldom moves by much from one row to the next. Its unit
        may then measure only the drift of a scaler in front: see `scaling`.
    """

    centres: np.ndarray
    units: np.ndarray
    is_doubtful: np.ndarray


def spread_of(cells: np.ndarray, centred: bool = True) -> Spread:
    """Measure cells of shape (n_columns, n_rows). Rows 2k and 2k + 1 were next to each other."""
    n_columns, n_rows = cells.shape
    centres = np.sort(cells)[:, n_rows // 2] if centred else np.zeros(n_columns)
    distances, steps = np.abs(cells - centres[:, None]), np.abs(cells[:, 1:] - cells[:, :-1])
    if (near_zero := np.abs(centres) < 1).any():
        distances[_drifted_cells(cells, distances, steps)] = 0.0
    distances.sort()
    units = distances[np.arange(n_columns), n_rows - 1 - (distances > 0).sum(axis=1) // 2]
    is_still = 2 * (_FAR_LARGER * steps[:, ::2] > units[:, None]).sum(axis=1) <= n_rows // 2
    return Spread(centres, units, near_zero & is_still)


def _drifted_cells(cells: np.ndarray, distances: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Mark the cells that are off centre only because a scaler has moved the column's usual value.

    Such a cell repeats its neighbour, and is far nearer to the centre than the real values are.
    """
    repeats, sizes = np.zeros(cells.shape, np.bool_), np.abs(cells)
    repeats[:, 1:] = steps == 0
    repeats[:, :-1] |= steps == 0
    is_real = ~repeats & (sizes <= LARGEST_STANDARD_SCORE)
    farthest = (distances * is_real).max(axis=1, keepdims=True)
    return repeats & (sizes < 1) & (_FAR_LARGER * distances < farthest)


class Profile(NamedTuple):
    """The columns that occur in the first rows of a stream.

    Attributes
    ----------
    sample : RowSample
        Those rows.
    columns, counts : ndarray of shape (n_seen,)
        The columns in ascending order, and the number of rows in which each is non-zero.
    positions : ndarray of shape (n_entries,)
        For each entry of the sample, the position of its column in `columns`.
    like_text : bool
        Whether most non-zeros are in columns that are seldom non-zero.
    head : ndarray of shape (n_head,)
        The columns of the head, the most common first.
    common_words, word_sizes : ndarray of shape (n_common_words,)
        In text, the columns that would make up the head, if all are mere words such as "the", and
        the median of each. They stay in the tail, as they need no centre.
    """

    sample: RowSample
    columns: np.ndarray
    counts: np.ndarray
    positions: np.ndarray
    like_text: bool
    head: np.ndarray
    common_words: np.ndarray
    word_sizes: np.ndarray


def _count_columns(listed: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the distinct columns, their counts, and the position of each listed one among them."""
    if listed.max(initial=0) > 8 * len(listed):  # Then sorting is quicker than a table.
        columns, positions, counts = np.unique(listed, return_inverse=True, return_counts=True)
        return columns, counts, positions
    listed = listed.astype(np.intp)
    table = np.bincount(listed)
    columns = (table > 0).nonzero()[0]
    counts = table[columns]
    table[columns] = np.arange(len(columns))
    return columns, counts, table.take(listed)


def _word_sizes(sample: RowSample, columns: np.ndarray) -> np.ndarray:
    """Return the medians of these ascending columns if all are like words, and else nothing."""
    cells, typical = sample.cells(columns), median(np.abs(sample.values[::16]), 1.0)
    centres = np.sort(cells)[:, sample.n_rows // 2]
    units = np.sort(np.abs(cells - centres[:, None]))[:, sample.n_rows // 2]
    is_in_range = (centres < typical * WORD_RANGE) & (centres > typical / WORD_RANGE)
    are_words = cells.min() >= 0 and (is_in_range & ~is_nearly_constant(centres, units)).all()
    return centres if are_words else centres[:0]


def is_nearly_constant(centres: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Mark the columns that are so far from 0 that they cannot be learnt without a centre."""
    return _FAR_LARGER * units < np.abs(centres)


def profile_of(sample: RowSample) -> Profile:
    columns, counts, positions = _count_columns(sample.columns)
    common = np.flatnonzero(counts >= _COMMON * sample.n_rows)
    common = common[np.argsort(-counts[common], kind="stable")]
    head = common[: max(np.count_nonzero(counts[common] >= sample.n_rows / 2), _HEAD_SIZE)]
    like_text = bool(counts[head].sum() < len(sample.values) / 2)
    words, sizes = columns[:0], np.empty(0)
    if like_text and len(head := head[counts[head] >= _NEARLY_ALWAYS * sample.n_rows]):
        candidates = np.sort(columns[head])
        if not sample.holds_counts and len(sizes := _word_sizes(sample, candidates)):
            words, head = candidates, head[:0]
    return Profile(sample, columns, counts, positions, like_text, columns[head], words, sizes)
