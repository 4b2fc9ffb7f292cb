"""From a table to the rows that boosting learns, in which categories and words are digests."""

import re
from collections import Counter
from functools import cache, lru_cache
from itertools import chain
from typing import Any

import numpy as np

from skonline._input.table.codes import hash_key
from skonline._input.table.schema import Table
from skonline._input.times import date_parts
from skonline._input.words import words_of
from skonline._solver.boosting.features import Rows
from skonline._solver.boosting.keys import MISSING
from skonline._solver.boosting.words import WordCounts

# A whole number of up to this many digits is its own digest, after this offset. So an exported
# model can find it by arithmetic, without a list of the numbers that were seen.
MOST_DIGITS, WHOLE_OFFSET = 18, 1 << 63
_is_whole = re.compile(rf"-?[0-9]{{1,{MOST_DIGITS}}}").fullmatch


def digest_of(key: str) -> int:
    """Return the 64 bits that stand for a category's key."""
    if key < ":" and _is_whole(key):  # Digits and signs sort before ":".
        return int(key) + WHOLE_OFFSET
    return hash_key(key) if key else MISSING


# Single events mostly bring the same few categories again.
_recent_digest = lru_cache(1 << 12)(digest_of)


def _count_words(texts: list[str]) -> WordCounts:
    counters = [Counter(words_of(text)) for text in texts]
    starts = np.cumsum([0, *map(len, counters)])
    keys = np.fromiter(map(cache(hash_key), chain.from_iterable(counters)), np.uint64, starts[-1])
    counts = np.fromiter(chain.from_iterable(map(Counter.values, counters)), float, starts[-1])
    return WordCounts(starts, keys, counts)


def _spellings(table: Table, place: int, digests: list[int]) -> dict[str, int]:
    """Return the digest of each cell's text in one column, but for plain whole numbers."""
    cells: list[Any] = table.cells[place]
    found = {}
    for cell, key, digest in zip(cells, table.keys[place], digests, strict=True):
        if key >= ":" or not _is_whole(key):
            found[key] = found[str(cell)] = digest
        elif isinstance(cell, str) and cell != key:
            found[cell] = digest
    if table.distinct and len(table.distinct[place]) > len(cells):
        others = {cell for cell in table.distinct[place] if isinstance(cell, str)} - {*cells}
        found.update((cell, digest_of(table.schema.key(cell))) for cell in sorted(others))
    return found


def boosting_rows(table: Table, *, learn: bool = False, shuffled: bool = False) -> Rows:
    """Return a table's rows, to score or to learn, and then maybe in a random order."""
    if not shuffled:
        table = table.as_of_each_row()
    schema, numbers = table.schema, table.numbers
    digest = _recent_digest if len(numbers) == 1 else digest_of
    distinct = [list(map(digest, keys)) for keys in table.keys]
    if len(numbers) == 1:  # For one event, NumPy's fixed costs would be most of the work.
        parts = [date_parts(numbers.item(column)) for column in schema.dates]
        calendar = np.array([[part[k] for k in (0, 1) for part in parts]])
        coded = zip(distinct, table.codes[0].tolist(), strict=True)
        digests = np.array([[each[k] if k >= 0 else MISSING for each, k in coded]], np.uint64)
    else:
        calendar = np.concatenate(date_parts(numbers.take(schema.dates, axis=1))[:2], axis=1)
        digests = np.empty(table.codes.shape, np.uint64, order="F")
        for place, each in enumerate(distinct):
            digests[:, place] = np.array([*each, MISSING], np.uint64)[table.codes[:, place]]
    if shuffled:  # A row whose cells lie together is much quicker to pick.
        numbers, digests = np.ascontiguousarray(numbers), np.ascontiguousarray(digests)
    spellings = {
        column: _spellings(table, place, distinct[place])
        for place, column in enumerate(schema.categories if learn else ())
        if column not in schema.texts  # A model with text is never exported.
    }
    return Rows(schema, numbers, calendar, digests, list(map(_count_words, table.texts)), spellings)
