"""The rules by which a column gains its views.

Every rule goes by a column's *distinct* values, one after another in the order of the rows. So it
fires at the same row however the stream is cut into chunks, and the evidence is bounded.
"""

import math
from collections.abc import Iterator, Sized
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skonline._input.cells import (
    CATEGORY,
    DURATION,
    EMPTY,
    INEXACT,
    NUMBER,
    kind_of,
)
from skonline._input.frames import Column, Source, ZonedDates
from skonline._input.table import misread
from skonline._input.table.codes import is_code_like, is_rounded, number_among_codes, spelling
from skonline._input.table.schema import BOTH, FEW, TEXT, Opening, Schema, SeenValues
from skonline._input.times import kind_of_time
from skonline._solver.scans import find_new_values

# Text is sentences if, on reaching so many distinct values, these pass one of the tests: at least
# so many words on average, and at most so many values that have come twice. Short phrases need the
# longer look, as they might be the names of some hundreds of shops. Long ones may all come twice,
# as a note does on each line of an order.
_SENTENCES = {FEW + 1: [(6.0, 1)], 257: [(2.5, 32), (6.0, 257)]}
_PHRASE = 2.25  # words on average, from which a column gets the longer look
_ENOUGH = 8  # distinct values, for numbers among them to outvote a first one that was none
_BLOCK = 512  # rows that are looked at one by one, before those that hold no news are sifted out


class Survey:
    """Takes in the rows of one chunk, column by column, and gives the schema that holds after it.

    Parameters
    ----------
    schema : Schema
        The schema before the chunk.
    rows : ndarray of shape (n_learnt,)
        The rows that count, in rising order.

    Attributes
    ----------
    since : dict
        What becomes ``Table.since``.
    warnings : list of str
        What to tell the user, unless the chunk is refused.
    """

    def __init__(self, schema: Schema, rows: NDArray[np.intp]) -> None:
        self.rows = rows
        self.since: dict[tuple[str, int], Opening] = {}
        self.warnings: list[str] = []
        self._schema = schema
        self._changes: dict[str, list[Any]] = {}

    @property
    def schema(self) -> Schema:
        """The schema with all that has been taken in. It is the same object if nothing was new."""
        if self._changes:
            changes: Any = {name: tuple(values) for name, values in self._changes.items()}
            self._schema, self._changes = replace(self._schema, **changes), {}
        return self._schema

    def _field(self, name: str) -> list[Any]:
        """Return a field of the schema as a list, whose changes `schema` will have."""
        if name not in self._changes:
            self._changes[name] = list(getattr(self._schema, name))
        return self._changes[name]

    def _add(self, name: str, column: int) -> None:
        self._field(name)[:] = sorted([*self._field(name), column])

    def take_zone(self, column: int, zone: str) -> None:
        self._field("zones")[column] = zone

    def take_first_value(self, column: int, cells: Column) -> None:
        """Give a column that was empty the kind of its first value, if it has one now."""
        cell = next((cell for cell in self._values(cells) if _kind_or_none(cell) != EMPTY), None)
        if cell is None:
            return
        kind, evidence = _kind_or_none(cell) or CATEGORY, None
        if isinstance(cell, str):
            self._add("came_as_text", column)
        if cells.is_categorical:
            kind, evidence = CATEGORY, SeenValues() if isinstance(cell, str) else None
        elif isinstance(cell, str) and (time := kind_of_time(cell)):
            kind = time
        elif isinstance(cell, str) and not (is_code_like(cell) or self._schema.lenient):
            kind, evidence = NUMBER, SeenValues()
        elif kind in (NUMBER, CATEGORY):
            evidence = SeenValues()
        if self._schema.lenient:
            kind, evidence = NUMBER if kind == DURATION else kind, None
        self._field("kinds")[column], self._field("evidence")[column] = kind, evidence

    def _values(self, cells: Column) -> Iterator[Any]:
        """Yield the cells of the rows that count, but perhaps not those that are missing."""
        if cells.typed is None:
            codes, distinct = cells.distinct
            codes = codes[self.rows]
            return (distinct[code] for code in codes[codes >= 0])
        values = cells.typed.utc if isinstance(cells.typed, ZonedDates) else cells.typed
        head = values[self.rows[:1]]
        values = head if (head == head).all() else values[self.rows]
        return iter(values[values == values])

    def take_numbers(self, numbers: NDArray[np.float64], source: Source) -> None:
        """Look for whole numbers with many distinct values.

        `numbers` is of shape (n_rows, n_columns), and has been read from `source`.
        """
        schema = self.schema
        columns, known = schema.whole_numbers
        if not len(columns):
            return
        values, rows = known.copy(), np.full(known.shape, -1, np.int64)
        flat = np.asfortranarray(numbers).ravel("F").view()
        flat.setflags(write=False)  # Numba would compile for writable arrays anew.
        if not find_new_values(flat, len(numbers), self.rows, columns, INEXACT, values, rows):
            return
        for place in np.flatnonzero((rows >= 0).any(axis=1)).tolist():
            column, row = int(columns[place]), int(rows[place].max())
            seen = tuple(values[place][~np.isnan(values[place])].tolist())
            is_long = abs(seen[-1]) >= INEXACT
            is_code = is_long and _is_exact(source.column(column), row)
            is_measurement = seen[-1] % 1 != 0 or (is_long and not is_code)
            if is_code:
                self._add("long_codes", column)
            if is_measurement:
                self._field("evidence")[column] = None
            elif is_code or len(seen) > FEW:
                self._field("kinds")[column], self._field("evidence")[column] = BOTH, None
                self.since[CATEGORY, column] = Opening(row, seen[:-1])
            else:
                self._field("evidence")[column] = SeenValues(seen)

    def take_spellings(self, column: int, cells: Column) -> None:
        """Look for a sign of codes in a column of ``floats_as_text``, after `take_numbers`.

        Without one, it is read as it would be if the file's reader had parsed it.
        """
        if cells.typed is not None:
            return
        codes, distinct = cells.distinct
        if not any(signs := list(map(is_code_like, distinct))):
            return
        rows = self.rows[np.array([*signs, False])[codes[self.rows]]]
        opening = self.since.get((CATEGORY, column))
        if len(rows) and (opening is None or rows[0] < opening.row):
            self._field("kinds")[column], self._field("evidence")[column] = BOTH, None
            self.since[CATEGORY, column] = Opening(int(rows[0]), ())

    def take_text(self, column: int, cells: Column, keys: list[str]) -> None:
        """Look for numbers and for sentences in a column of categories.

        `keys` are those of the cells in ``cells.distinct``. A categorical type vouches that
        the cells are no misread numbers or dates, so that only sentences are looked for.
        """
        schema = self._schema
        familiar, evidence = schema.familiar[column], schema.evidence[column]
        if evidence is None or familiar.issuperset(keys):
            return
        codes, distinct = cells.distinct
        is_news = np.array([key not in familiar for key in keys] + [False])
        values = {schema.key(value): value for value in evidence.values}
        repeated, rows = dict.fromkeys(evidence.repeated), self.rows
        is_vouched = cells.is_categorical
        while len(rows):
            block, rows = rows[:_BLOCK], rows[_BLOCK:]
            for row, code in zip(block.tolist(), codes[block].tolist(), strict=True):
                if not is_news[code]:
                    continue
                key = keys[code]
                if key in values:
                    is_news[code] = False
                    if " " in key:
                        repeated[key] = None
                    continue
                values[key], is_news[code] = spelling(distinct[code]), " " in key
                texts = tuple(values.values())
                if not is_vouched and len(texts) <= FEW + 1:
                    self._look_for_numbers(column, row, texts)
                if not is_vouched and len(texts) == FEW + 1:
                    self._look_for_misreading(column, texts)
                if len(texts) in _SENTENCES and self._is_last_look(column, row, texts, repeated):
                    self._field("evidence")[column] = None
                    return
            rows = rows[is_news[codes[rows]]]
        self._field("evidence")[column] = SeenValues(tuple(values.values()), tuple(repeated))

    # Each of these is given a column's distinct values, of which the last is new in `row`.

    def _look_for_numbers(self, column: int, row: int, texts: tuple[str, ...]) -> None:
        """Add the view as a number if most values are numbers, or refuse an ambiguous one."""
        is_numeric = _is_plain_number(texts[-1]) or misread.is_ambiguous(texts[-1])
        if not is_numeric or self._field("kinds")[column] == BOTH:
            return
        ambiguous = list(filter(misread.is_ambiguous, texts))
        if 2 * (len(ambiguous) + sum(map(_is_plain_number, texts))) <= len(texts):
            return
        if ambiguous:
            raise misread.ambiguous_cell(ambiguous[-1], row, self._schema.label(column))
        if 1 < len(texts) < _ENOUGH:
            return
        self._field("kinds")[column] = BOTH
        if len(texts) > 1:
            self.since[NUMBER, column] = Opening(row, texts[:-1])
        if texts[-1].isdecimal() and float(texts[-1]) >= INEXACT:
            self._add("long_codes", column)

    def _look_for_misreading(self, column: int, texts: tuple[str, ...]) -> None:
        """Refuse dates that began with other text, and warn of what looks like measurements."""
        label = self._schema.label(column)
        others = [text for text in texts if not kind_of_time(text)]
        if 0 < 2 * len(others) < len(texts):
            raise ValueError(
                f"Column {label} holds mostly dates or durations, but also {others[0]!r}. "
                f"{misread.AS_DATES}. If these are categories, say so with categorical=[{label}]."
            )
        if warning := misread.doubtful_text(texts, label):
            self.warnings.append(warning)

    def _is_last_look(self, column: int, row: int, texts: tuple[str, ...], repeated: Sized) -> bool:
        """Add the view as words if the values are sentences. Tell whether that is decided."""
        n_words = [sum(any(map(str.isalpha, word)) for word in text.split()) for text in texts]
        mean_words = float(np.mean(n_words)) if np.median(n_words) >= 2 else 0.0
        if any(mean_words >= n and len(repeated) <= most for n, most in _SENTENCES[len(texts)]):
            self._add("sentences", column)
            self.since[TEXT, column] = Opening(row, texts[:-1])
            return True
        return len(texts) == max(_SENTENCES) or mean_words < _PHRASE


def _kind_or_none(cell: Any) -> str | None:
    """Return None for a cell that is not a single value. Its refusal comes when it is read."""
    with suppress(TypeError):
        return kind_of(cell)
    return None


def _is_plain_number(text: str) -> bool:
    with suppress(ValueError):
        return not math.isnan(number_among_codes(text))
    return False


def _is_exact(cells: Column, row: int) -> bool:
    """Tell whether a very large number still has all its digits."""
    cell = cells.typed[row] if isinstance(cells.typed, np.ndarray) else cells.cells[row]
    return cell.strip(" +-").isdecimal() if isinstance(cell, str) else not is_rounded(cell)
