"""A stream's schema, which says how each column is read, and a chunk that has been read by it.

A column is offered to a learner in one or more *views*: as a number, a date, a category or words.
It gains them as the stream's rows show what it holds, and never loses one.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Integral
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from skonline._input.cells import CATEGORY, DATE, DURATION, EMPTY, NUMBER, as_number
from skonline._input.table.codes import (
    category_key,
    key_unless_rounded,
    lenient_key,
    number_among_codes,
    number_among_sentences,
)
from skonline._input.times import date_seconds, duration_seconds, number_or_duration

# The kinds of column that are no kinds of cell. These words are stored in pickles.
BOTH, TEXT = "number and category", "text"
# Whole numbers with more distinct values than this may be IDs, and are categories too.
FEW = 32


class SeenValues(NamedTuple):
    """What has been seen of a column that may still gain a view."""

    # The distinct values in the order of arrival: floats in a column of numbers, and else text.
    values: tuple[Any, ...] = ()
    # The keys of those values of several words that have come more than once.
    repeated: tuple[str, ...] = ()


@dataclass(frozen=True)
class Schema:
    """How a stream's columns are read. Reading never changes a schema, but may give a new one.

    Attributes
    ----------
    names : tuple of str
        The columns' names, which are "x0", "x1", ... unless `named`.
    named : bool
        Whether X had names.
    kinds : tuple of str
        By column: EMPTY until its first value. NUMBER and CATEGORY may then become BOTH. TEXT is
        a column that the user has named as such, and has words alone.
    evidence : tuple of SeenValues or None
        By column. It is None once the column can gain no more views.
    zones : tuple of str or None
        By column: the first time zone that its dates had.
    sentences : tuple of int
        The columns of categories that have turned out to hold sentences, and so have words too.
    came_as_text : tuple of int
        The columns whose first value was a string.
    long_codes : tuple of int
        The columns of kind BOTH whose whole numbers are too long for a float.
    lenient : bool
        If true, codes are compared by `lenient_key`, each date is read on the clock of its own
        zone, and durations count as numbers.
    """

    names: tuple[str, ...]
    named: bool
    kinds: tuple[str, ...]
    evidence: tuple[SeenValues | None, ...]
    zones: tuple[str | None, ...]
    sentences: tuple[int, ...] = ()
    came_as_text: tuple[int, ...] = ()
    long_codes: tuple[int, ...] = ()
    lenient: bool = False

    @classmethod
    def start(
        cls, names: list[str] | None, width: int, categorical: Any = None, text: Any = None
    ) -> Self:
        """Return the schema before any cell is read, given the estimator's two parameters."""
        kinds = dict.fromkeys(_positions(categorical, "categorical", names, width), CATEGORY)
        for column in _positions(text, "text", names, width):
            if kinds.setdefault(column, TEXT) != TEXT:
                label = repr(names[column]) if names else column
                raise ValueError(f"Column {label} is in both categorical and text: choose one.")
        return cls(
            tuple(names or (f"x{column}" for column in range(width))),
            names is not None,
            tuple(kinds.get(column, EMPTY) for column in range(width)),
            (None,) * width,
            (None,) * width,
        )

    # The columns that have each view, in order.

    @cached_property
    def numbers(self) -> list[int]:
        return self._columns_of(NUMBER, DURATION, BOTH)

    @cached_property
    def dates(self) -> list[int]:
        return self._columns_of(DATE)

    @cached_property
    def categories(self) -> list[int]:
        return self._columns_of(CATEGORY, BOTH)

    @cached_property
    def texts(self) -> list[int]:
        return sorted([*self._columns_of(TEXT), *self.sentences])

    @cached_property
    def floats_as_text(self) -> list[int]:
        """The columns of numbers whose text has so far been just as floats are written."""
        is_number = [column for column in self.came_as_text if self.kinds[column] == NUMBER]
        return [] if self.lenient else is_number

    @cached_property
    def empty(self) -> list[int]:
        return self._columns_of(EMPTY)

    def _columns_of(self, *kinds: str) -> list[int]:
        return [column for column, kind in enumerate(self.kinds) if kind in kinds]

    @cached_property
    def name_set(self) -> frozenset[str]:
        return frozenset(self.names)

    @property
    def key(self) -> Callable[[Any], str]:
        """The function that gives a cell's category."""
        return lenient_key if self.lenient else category_key

    @cached_property
    def key_readers(self) -> dict[int, Callable[[Any], str]]:
        """For each of `categories`, the function that gives a cell's key."""
        short_numbers = {*self._columns_of(BOTH)} - {*self.long_codes}
        return {c: key_unless_rounded if c in short_numbers else self.key for c in self.categories}

    @cached_property
    def number_readers(self) -> dict[int, Callable[[Any], float]]:
        """For each of `numbers` and `dates`, the function that gives a cell's float."""
        by_kind = {
            NUMBER: number_or_duration if self.lenient else as_number,
            DURATION: duration_seconds,
            BOTH: number_among_codes,
        }
        readers: dict[int, Any] = {
            column: number_among_sentences
            if column in self.sentences
            else by_kind[self.kinds[column]]
            for column in self.numbers
        }
        readers |= dict.fromkeys(self.floats_as_text, number_among_codes)
        return readers | {
            column: partial(date_seconds, self.zones[column]) for column in self.dates
        }

    @cached_property
    def familiar(self) -> dict[int, frozenset[Any]]:
        """For each column with evidence: the numbers or the keys that would add nothing to it."""
        familiar = {}
        for column, seen in enumerate(self.evidence):
            if seen is not None and self.kinds[column] == NUMBER:
                familiar[column] = frozenset(seen.values)
            elif seen is not None:
                single_words = (key for key in map(self.key, seen.values) if " " not in key)
                familiar[column] = frozenset(["", *single_words, *seen.repeated])
        return familiar

    @cached_property
    def whole_numbers(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """The columns of numbers that have evidence, and a row of it for each, padded with NaN."""
        columns = [column for column in self._columns_of(NUMBER) if self.evidence[column]]
        values = np.full((len(columns), FEW + 1), np.nan)
        for row, column in zip(values, columns, strict=True):
            seen = (self.evidence[column] or SeenValues()).values
            row[: len(seen)] = seen
        return np.array(columns, np.int64), values

    def label(self, column: int) -> str:
        """Return a column as a user would write it in ``categorical=[...]``."""
        return repr(self.names[column]) if self.named else str(column)

    def without_evidence(self) -> Self:
        """Return a schema that predicts alike, and holds no cell of any row."""
        return replace(self, evidence=(None,) * len(self.names))

    def extended(self, names: Sequence[str], kinds: Sequence[str]) -> Self:
        """Return the schema with more columns at its end, which keep the kinds that are given."""
        nothing = (None,) * len(names)
        return replace(
            self,
            names=(*self.names, *names),
            kinds=(*self.kinds, *kinds),
            evidence=self.evidence + nothing,
            zones=self.zones + nothing,
        )

    def joined(self, other: "Schema") -> Self:
        """Return the schema with the views of both, which have read other rows of one table."""
        kinds, evidence, zones = [], [], []
        for column, pair in enumerate(zip(self.kinds, other.kinds, strict=True)):
            found, label = {*pair} - {EMPTY}, self.label(column)
            if len(found) > 1 and not found <= {NUMBER, CATEGORY, BOTH}:
                raise ValueError(
                    f"Column {label} holds a {pair[0]} in one partition and a {pair[1]} in "
                    f"another. Give it one type, or set categorical=[{label}]."
                )
            kinds.append(BOTH if len(found) > 1 else min(found, default=EMPTY))
            source = self if pair[0] == kinds[-1] else other if pair[1] == kinds[-1] else None
            evidence.append(source.evidence[column] if source else None)
            zones.append(self.zones[column] or other.zones[column])
        unions: dict[str, Any] = {
            name: tuple(sorted({*getattr(self, name), *getattr(other, name)}))
            for name in ("sentences", "came_as_text", "long_codes")
        }
        return replace(
            self, kinds=tuple(kinds), evidence=tuple(evidence), zones=tuple(zones), **unions
        )


def _positions(columns: Any, parameter: str, names: list[str] | None, width: int) -> set[int]:
    """Return the columns that a parameter gives by name, by position or as a mask."""
    if columns is None:
        return set()
    if isinstance(columns, str) or not isinstance(columns, Iterable):
        raise TypeError(
            f"{parameter} must be a list of column names or positions, got {columns!r}."
        )
    entries = list(columns)
    if entries and all(isinstance(entry, bool | np.bool_) for entry in entries):
        if len(entries) != width:
            raise ValueError(f"{parameter} is a mask of {len(entries)} columns, but X has {width}.")
        return set(np.flatnonzero(entries).tolist())
    positions = set()
    for entry in entries:
        if isinstance(entry, Integral) and 0 <= int(entry) < width:
            positions.add(int(entry))
        elif names and entry in names:
            positions.add(names.index(entry))
        else:
            known = f"the columns are {names}" if names else f"X has {width} unnamed columns"
            raise ValueError(f"{parameter} holds {entry!r}, but {known}.")
    return positions


class Opening(NamedTuple):
    """The point at which a column gained a view, later than at its first value."""

    row: int  # of the chunk
    earlier: tuple[Any, ...]  # the column's distinct values up to there, in all chunks


class Table(NamedTuple):
    """A chunk of a raw table, with all rows read by the schema that holds after the last of them.

    Attributes
    ----------
    schema : Schema
        The schema.
    numbers : ndarray of shape (n_rows, n_columns)
        Numbers, durations in seconds, and dates in seconds on their column's clock. All else is
        NaN. This may be the caller's own array, in any memory order: never write to it.
    codes : ndarray of shape (n_rows, len(schema.categories))
        Positions in `keys`, or -1 for a missing cell.
    keys : list of list of str
        For each column of `codes`, its distinct categories in this chunk.
    cells : list of list
        The first cell that had each key.
    texts : sequence of list of str
        For each column in ``schema.texts``, each row's text, which is empty if it is missing.
    since : mapping from (str, int) to Opening
        The views that were gained in this chunk, by NUMBER, CATEGORY or TEXT and by column.
    distinct : sequence of list
        For each column of `codes`, all its distinct cells, where `cells` has one for each key.
    """

    schema: Schema
    numbers: NDArray[np.float64]
    codes: NDArray[np.int32]
    keys: list[list[str]]
    cells: list[list[Any]]
    texts: Sequence[list[str]] = ()
    since: Mapping[tuple[str, int], Opening] = MappingProxyType({})
    distinct: Sequence[list[Any]] = ()

    @property
    def n_rows(self) -> int:
        return len(self.numbers)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.numbers.shape

    def as_of_each_row(self) -> "Table":
        """Return the table with each view missing in the rows before it was gained.

        Each row then reads as it would have if it had come alone, so that a model that learns
        from these rows does not depend on the chunks.
        """
        if not self.since:
            return self
        numbers, codes, texts = self.numbers, self.codes.copy("K"), list(self.texts)
        if any(view == NUMBER for view, _ in self.since):
            numbers = numbers.copy("K")
        for (view, column), (row, _) in self.since.items():
            if view == NUMBER:
                numbers[:row, column] = np.nan
            elif view == CATEGORY:
                codes[:row, self.schema.categories.index(column)] = -1
            else:
                place = self.schema.texts.index(column)
                texts[place] = [""] * row + texts[place][row:]
        return self._replace(numbers=numbers, codes=codes, texts=texts)
