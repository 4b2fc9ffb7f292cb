"""The keys that each row of a table holds: its categories, its dates' parts and its words."""

import math
from collections import defaultdict
from itertools import accumulate, count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skonline._input.table import CATEGORY, TEXT, Table, category_key, date_parts
from skonline._input.words import words_of

# A word's key starts with this, which no category's does.
WORD = " "
_LONGEST_WORD = 60  # A "word" may be a whole attachment in base 64.
# As numbers, hours and weekdays could only say "the later the more", and never "at night".
_HOURS = [f"hour={hour}" for hour in range(24)]
_WEEKDAYS = [f"weekday={day}" for day in ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")]


class KeyGroup(NamedTuple):
    """The distinct keys of one kind that a chunk has in one column."""

    column: int
    keys: list[str]
    cells: list[Any]  # how each was first spelt


class RowKeys(NamedTuple):
    """The keys of all rows, laid out as in a CSR matrix.

    The groups' keys are numbered one after another, and before each group's own comes a number
    that stands for a missing cell.
    """

    groups: list[KeyGroup]
    starts: NDArray[np.int64]  # (n_rows + 1,)
    keys: NDArray[np.int32]  # (n_entries,)
    weights: NDArray[np.float64]  # (n_entries,), or empty if all are 1


class _Ragged(NamedTuple):
    """Entries of one group, of which a row may have any number."""

    group: int
    rows: Any
    codes: Any  # positions in the group's keys
    weights: Any


def entries_of(table: Table, has_date: NDArray[np.bool_]) -> RowKeys:
    """Return a table's entries. `has_date` is of shape (len(schema.dates), n_rows).

    Where ``table.since`` has a column gain a view, the keys of its earlier values are entered too,
    with a weight of 0, so that they take their places.
    """
    groups, codes = _one_key_a_row(table, has_date)
    ragged = []
    for (view, column), (row, earlier) in table.since.items():
        if view == CATEGORY:
            at = [group.column for group in groups].index(column)
            groups[at], found = _with_keys(groups[at], list(map(category_key, earlier)))
            ragged.append(_Ragged(at, [row] * len(found), found, np.zeros(len(found))))
    for column, texts in zip(table.schema.texts, table.texts, strict=True):
        keys, *parts = _words(texts, *table.since.get((TEXT, column), (0, ())))
        ragged.append(_Ragged(len(groups), *parts))
        groups.append(KeyGroup(column, keys, keys))

    firsts = np.array(
        list(accumulate((1 + len(each.keys) for each in groups), initial=1)), np.int32
    )
    n_rows, n_each = table.n_rows, len(codes)
    by_group = np.array(codes, np.int32).reshape(n_each, n_rows)
    dense = np.add(by_group.T, firsts[:n_each], order="C")
    if not ragged:
        return RowKeys(groups, np.arange(n_rows + 1) * n_each, dense.ravel(), np.empty(0))
    ragged.sort(key=lambda part: part.group)
    rows = np.concatenate([np.intp(part.rows) for part in ragged])
    numbers = np.concatenate([np.int32(part.codes) + firsts[part.group] for part in ragged])
    order = rows.argsort(kind="stable")
    # Each row's ragged entries follow its others.
    ends = (rows[order] + 1) * n_each
    weights = np.ones(dense.size + len(ends))
    weights[ends + np.arange(len(ends))] = np.concatenate([part.weights for part in ragged])[order]
    starts = np.append(0, (n_each + np.bincount(rows, minlength=n_rows)).cumsum())
    return RowKeys(groups, starts, np.insert(dense.ravel(), ends, numbers[order]), weights)


def _one_key_a_row(table: Table, has_date: NDArray[np.bool_]) -> tuple[list[KeyGroup], list[Any]]:
    """Return the groups of categories, hours and weekdays by column, and each one's codes."""
    schema, found = table.schema, []
    for place, column in enumerate(schema.categories):
        codes = table.codes[:, place]
        if column in schema.sentences:  # Its words take over.
            if (TEXT, column) not in table.since:
                continue
            codes = np.where(np.arange(len(codes)) < table.since[TEXT, column].row, codes, -1)
        found.append((KeyGroup(column, table.keys[place], table.cells[place]), codes))
    for column, is_known in zip(schema.dates, has_date, strict=True):
        hours, weekdays, _ = date_parts(table.numbers[:, column])
        for parts, keys in (hours, _HOURS), (weekdays, _WEEKDAYS):
            found.append((KeyGroup(column, keys, keys), np.where(is_known, parts, -1)))
    found.sort(key=lambda pair: pair[0].column)
    return [group for group, _ in found], [codes for _, codes in found]


def _with_keys(group: KeyGroup, keys: list[str]) -> tuple[KeyGroup, list[int]]:
    """Return a group that has these keys too, and their positions in it."""
    position_of = defaultdict(count(len(group.keys)).__next__, zip(group.keys, count()))
    codes = list(map(position_of.__getitem__, keys))
    all_keys = list(position_of)
    return KeyGroup(group.column, all_keys, group.cells + all_keys[len(group.keys) :]), codes


def _words(
    texts: list[str], first_row: int, earlier: tuple[str, ...]
) -> tuple[list[str], Any, Any, Any]:
    """Return the keys of a column's words, and each entry's row, code and weight.

    A text's distinct words weigh alike, and its length as a vector is 1.
    """
    position_of: dict[str, int] = defaultdict(count().__next__)
    codes: list[int] = []
    lengths, weights = [], []
    for at, text in enumerate([" ".join(earlier), *texts]):
        words = dict.fromkeys(word for word in words_of(text) if len(word) <= _LONGEST_WORD)
        codes += map(position_of.__getitem__, words)
        lengths.append(len(words))
        weights.append(1 / math.sqrt(len(words)) if at and words else 0.0)
    rows = np.append(first_row, np.arange(len(texts))).repeat(lengths)
    return [WORD + word for word in position_of], rows, codes, np.repeat(weights, lengths)
