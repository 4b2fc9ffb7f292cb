"""What a sample of rows says of the columns: which are common, where they lie and their units.

The *head* is the columns that are common enough to have a centre and a unit of their own. The
rest is the *tail*: words, identifiers and rare categories.
"""

from typing import NamedTuple

import numpy as np

from .sample import Entries

# A head column is non-zero in this share of the rows; in data like text, in nearly all of them.
_COMMON, _NEARLY_ALWAYS = 1 / 16, 0.9
# The most columns in the head, unless more than these are dense.
_HEAD_SIZE = 64


class Columns(NamedTuple):
    """The columns that occur in a sample, ascending."""

    columns: np.ndarray
    counts: np.ndarray
    of_entry: np.ndarray  # each entry's position in `columns`


class Profile(NamedTuple):
    sample: Entries
    seen: Columns
    # Whether most non-zeros are in columns that are seldom non-zero.
    like_text: bool
    # Positions in `seen`, the most common first.
    head: np.ndarray


def _columns_in(sample: Entries) -> Columns:
    if sample.columns.max(initial=0) > 8 * len(sample.columns):  # Then sorting is quicker.
        columns, of_entry, counts = np.unique(
            sample.columns, return_inverse=True, return_counts=True
        )
        return Columns(columns, counts, of_entry)
    counts = np.bincount(sample.columns)
    columns, positions = np.flatnonzero(counts), np.empty(len(counts), np.intp)
    positions[columns] = np.arange(len(columns))
    return Columns(columns, counts[columns], positions.take(sample.columns))


def dense_columns(sample: Entries) -> np.ndarray:
    """Return the columns that are non-zero in most rows."""
    ordered, half = np.sort(sample.columns), len(sample.lengths) // 2
    later = ordered[half:]
    return np.unique(later[later == ordered[: len(later)]])


def profile_of(sample: Entries) -> Profile:
    seen, n_rows = _columns_in(sample), len(sample.lengths)
    common = np.flatnonzero(seen.counts >= _COMMON * n_rows)
    common = common[np.argsort(-seen.counts[common], kind="stable")]
    n_dense = int((seen.counts >= n_rows / 2).sum())
    head = common[: max(n_dense, _HEAD_SIZE)]
    like_text = bool(seen.counts[head].sum() < len(sample.values) / 2)
    if like_text:
        head = head[seen.counts[head] >= _NEARLY_ALWAYS * n_rows]
    return Profile(sample, seen, like_text, head)


def centres_and_units(
    sample: Entries, chosen: np.ndarray, centred: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the medians of some ascending columns, and of their non-zero distances from those.

    Medians ignore a few wild cells. A constant column has a unit of 0.
    """
    n_rows = len(sample.lengths)
    cells = np.zeros((len(chosen), n_rows))
    positions = chosen.searchsorted(sample.columns)
    entries = np.flatnonzero(np.append(chosen, -1).take(positions) == sample.columns)
    rows = np.repeat(np.arange(n_rows), sample.lengths)
    cells[positions[entries], rows[entries]] = sample.values[entries]
    cells.sort(axis=1)
    centres = cells[:, n_rows // 2].copy() if centred else np.zeros(len(chosen))
    distances = np.sort(np.abs(cells - centres[:, None]), axis=1)
    n_distant = np.count_nonzero(distances, axis=1)
    return centres, distances[np.arange(len(chosen)), n_rows - 1 - n_distant // 2]
