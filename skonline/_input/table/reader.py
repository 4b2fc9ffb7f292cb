"""From a chunk in any container to numbers, codes and texts, checked against its stream."""

import math
import reprlib
from collections.abc import Callable, Container
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skonline._input.caller import warn_caller
from skonline._input.cells import (
    CATEGORY,
    DATE,
    DURATION,
    MAX_MAGNITUDE,
    NUMBER,
    NUMERIC,
    kind_of,
)
from skonline._input.columns import compare_names, wrong_width
from skonline._input.frames import Column, Source, ZonedDates
from skonline._input.table import misread
from skonline._input.table.codes import (
    ROUNDED_CODE,
    is_code_like,
    is_rounded,
    merge_spellings,
    number_among_codes,
    read_distinct,
    text_of,
)
from skonline._input.table.evidence import Survey
from skonline._input.table.schema import BOTH, Opening, Schema, Table
from skonline._input.times import (
    as_moment,
    dates_on_clock,
    seconds_of,
    zone_of,
)

_SAMPLE = 10_000  # rows in which to look for points between thousands


def read_table(
    X: Any,
    schema: Schema | None,
    *,
    learn: bool,
    categorical: Any = None,
    text: Any = None,
    rows: NDArray[np.intp] | None = None,
    owner: str = "the model",
) -> Table:
    """Read all of X or refuse it. Nothing is changed either way.

    Parameters
    ----------
    X : frame, list of dicts, 2-D array-like or Table
        The chunk. One that has been read already is returned as it is.
    schema : Schema or None
        The stream's schema, or None for its first chunk.
    learn : bool
        Whether columns may gain views. The caller then keeps the table's schema.
    categorical, text : list of columns or None
        The estimator's parameters, which count only for the first chunk.
    rows : ndarray of shape (n_learnt,) or None
        The rows that will be learnt, in rising order, if these are not all.
    owner : str
        The estimator's name, for messages.
    """
    if isinstance(X, Table):
        return X
    if schema is not None and type(X) is list and len(X) == 1 and type(X[0]) is dict:
        try:
            if (table := _read_event(X[0], schema, learn)) is not None:
                return table
        except (TypeError, ValueError):
            pass  # The general way words the refusal.
    source = Source(X, schema.names if schema else None)
    n_rows, width = source.shape
    if schema is None:
        if n_rows and not width:
            raise ValueError(
                f"Found array with 0 feature(s) (shape={source.shape}) while a minimum of 1 is "
                f"required by {owner}."
            )
        schema = Schema.start(source.names, width, *((categorical, text) if width else ()))
    elif source.shape == (0, 0):
        source = Source(np.empty((0, len(schema.names))), None)
    elif source.names is None or tuple(source.names) != schema.names:
        compare_names(source.names, schema.names if schema.named else None, owner)
        if width != len(schema.names):
            raise wrong_width(width, len(schema.names), owner)
    reader = _ChunkReader(source, schema)
    if not learn:
        return reader.read()
    # The caller refuses weights of another length, but perhaps only after this.
    return reader.learn(np.arange(n_rows) if rows is None else rows[rows < n_rows].astype(np.intp))


def _read_event(event: dict[str, Any], schema: Schema, learn: bool) -> Table | None:
    """Read one dict without an array for each column, or return None if it needs the general way.

    It does if it is to be refused, or would change the schema.
    """
    if not event.keys() <= schema.name_set:
        return None
    cells = list(map(event.get, schema.names))
    numbers = [math.nan] * len(cells)
    for column, read in schema.number_readers.items():
        numbers[column] = number = read(cells[column])
        if abs(number) > MAX_MAGNITUDE:
            return None
    keys = {column: read(cells[column]) for column, read in schema.key_readers.items()}
    if learn:
        for column, familiar in schema.familiar.items():
            value = keys.get(column, numbers[column])
            if value not in familiar and value == value:
                return None
        for column in schema.floats_as_text:
            if is_code_like(cells[column]):
                return None
        for column in schema.empty:
            if cells[column] is not None:
                return None
        for column in schema.dates:
            if _lacks_zone(schema, column) and zone_of(as_moment(cells[column])):
                return None
    codes = np.zeros((1, len(keys)), np.int32)
    distinct = [[cells[column]] for column in keys]
    listed, first_cells = [[key] for key in keys.values()], distinct.copy()
    if not all(keys.values()):
        for place, key in enumerate(keys.values()):
            if not key:
                codes[0, place], listed[place], first_cells[place] = -1, [], []
    texts = [[text_of(cells[column])] for column in schema.texts]
    return Table(schema, np.array([numbers]), codes, listed, first_cells, texts, {}, distinct)


def _lacks_zone(schema: Schema, column: int) -> bool:
    return schema.zones[column] is None and not schema.lenient


class _ChunkReader:
    """Reads one chunk, column by column."""

    def __init__(self, source: Source, schema: Schema) -> None:
        self._source, self._schema = source, schema
        self._keys: dict[int, list[str]] = {}  # by column: those of its distinct cells
        # By column of whole numbers: the first row that holds text, and the refusal of that.
        self._text_among_numbers: dict[int, tuple[int, Exception]] = {}

    def read(self) -> Table:
        """Read the chunk by the schema as it is."""
        return self._table(self._numbers(may_be_codes=()), {})

    def learn(self, rows: NDArray[np.intp]) -> Table:
        """Read the chunk by the schema that holds once these rows have been taken in."""
        source, before = self._source, self._schema
        survey = Survey(before, rows)
        for column in before.empty:
            survey.take_first_value(column, source.column(column))
        self._schema = schema = survey.schema
        for column in schema.dates:
            if _lacks_zone(schema, column) and (zone := self._first_zone(column, rows)):
                survey.take_zone(column, zone)
        for column in schema.categories:
            if schema.evidence[column] is not None:
                survey.take_text(column, self._column(column), self._keys_of(column))
        self._schema = schema = survey.schema
        numbers = self._numbers(may_be_codes=schema.familiar)
        survey.take_numbers(numbers, source)
        for column in schema.floats_as_text:
            survey.take_spellings(column, self._column(column))
        self._schema = schema = survey.schema
        for column, (row, refusal) in self._text_among_numbers.items():
            if (CATEGORY, column) not in survey.since or row < survey.since[CATEGORY, column].row:
                raise refusal
        table = self._table(numbers, survey.since)
        for column in sorted({*before.empty} & {*schema.numbers}) if before.empty else ():
            label = schema.label(column)
            if warning := misread.thousands_points(numbers[:_SAMPLE, column], label):
                warn_caller(warning)
            is_number = schema.kinds[column] == NUMBER  # Exact IDs would be categories too.
            if is_number and (warning := misread.rounded_ids(numbers[:, column], label)):
                warn_caller(warning)
        for warning in survey.warnings:
            warn_caller(warning)
        return table

    def _table(self, numbers: NDArray[np.float64], since: dict[tuple[str, int], Opening]) -> Table:
        schema = self._schema
        codes = np.empty((len(numbers), len(schema.categories)), np.int32, order="F")
        all_keys, all_cells, all_distinct, texts = [], [], [], []
        for place, column in enumerate(schema.categories):
            positions, distinct = self._column(column).distinct
            codes[:, place], keys, cells = merge_spellings(
                positions, distinct, self._keys_of(column)
            )
            all_keys.append(keys)
            all_cells.append(cells)
            all_distinct.append(distinct)
        for column in schema.texts:
            found = [*self._read_distinct(column, text_of), ""]
            texts.append([found[k] for k in self._column(column).distinct[0].tolist()])
        return Table(schema, numbers, codes, all_keys, all_cells, texts, since, all_distinct)

    def _column(self, column: int) -> Column:
        return self._source.column(column, as_numbers=self._schema.kinds[column] == BOTH)

    def _read_distinct(self, column: int, read: Callable[[Any], Any]) -> list[Any]:
        refusal = partial(_refusal, self._schema, column)
        return read_distinct(self._column(column), read, refusal)

    def _keys_of(self, column: int) -> list[str]:
        if column not in self._keys:
            cells = self._column(column)
            if isinstance(cells.typed, np.ndarray) and cells.typed.dtype.kind in "iu":
                return list(map(str, cells.distinct[1]))
            self._keys[column] = self._read_distinct(column, self._schema.key_readers[column])
        return self._keys[column]

    def _first_zone(self, column: int, rows: NDArray[np.intp]) -> str | None:
        cells = self._column(column)
        if isinstance(cells.typed, ZonedDates):
            return None if np.isnat(cells.typed.utc[rows]).all() else zone_of(cells.typed.first())
        if cells.typed is not None:
            return None
        zones = self._read_distinct(column, lambda cell: zone_of(as_moment(cell)))
        if not any(zones):
            return None
        return next(filter(None, map([*zones, None].__getitem__, cells.distinct[0][rows])), None)

    def _numbers(self, may_be_codes: Container[int]) -> NDArray[np.float64]:
        """Return ``Table.numbers``. Text in a column of `may_be_codes` is only noted for now."""
        source, schema = self._source, self._schema
        matrix = None if schema.dates or DURATION in schema.kinds else source.matrix
        with np.errstate(over="ignore"):
            if matrix is not None:
                others = len(schema.numbers) < len(schema.names)
                numbers = matrix.astype(np.float64, copy=others)
                if others:
                    numbers[:, list({*range(len(schema.names))} - {*schema.numbers})] = np.nan
            else:
                numbers = np.full(source.shape, np.nan, order="F")
                for column in schema.numbers + schema.dates:
                    numbers[:, column] = self._floats(column, column in may_be_codes)
        too_large = (numbers > MAX_MAGNITUDE) | (numbers < -MAX_MAGNITUDE)
        if too_large.any() and (too_large := too_large & np.isfinite(numbers)).any():
            row, column = divmod(int(too_large.argmax()), numbers.shape[1])
            raise ValueError(
                f"Input X contains a magnitude over {MAX_MAGNITUDE:g} in row {row}, column "
                f"{schema.label(column)}. Clip it, or make it missing."
            )
        return numbers

    def _floats(self, column: int, may_be_codes: bool) -> Any:
        schema, cells = self._schema, self._column(column)
        kind, typed = schema.kinds[column], cells.typed
        if isinstance(typed, ZonedDates):
            if kind == DATE:
                zone = schema.zones[column] or zone_of(typed.first()) or "UTC"
                return seconds_of(dates_on_clock(typed.utc, zone))
        elif typed is not None:
            if typed.dtype.kind in NUMERIC and kind in (NUMBER, BOTH):
                return typed
            if (typed.dtype.kind, kind) in (("M", DATE), ("m", DURATION)):
                return seconds_of(typed)
        elif kind == NUMBER and set(map(type, cells.cells)) <= {float, int, bool, type(None)}:
            with suppress(OverflowError):
                return np.array(cells.cells, np.float64)
        try:
            values = self._read_distinct(column, schema.number_readers[column])
        except ValueError as refusal:
            if not (may_be_codes and kind == NUMBER):
                raise
            # By the row of that text, the column may have shown itself to hold codes.
            values = self._read_distinct(column, number_among_codes)
            self._text_among_numbers[column] = _first_text(cells, values), refusal
        return np.array([*values, np.nan])[cells.distinct[0]]


def _first_text(cells: Column, numbers: list[float]) -> int:
    """Return the first row whose cell is text that has none of the distinct cells' `numbers`."""
    codes, distinct = cells.distinct
    is_text = np.isnan(numbers) & [kind_of(cell) == CATEGORY for cell in distinct]
    return int(np.append(is_text, False)[codes].argmax())


def _refusal(schema: Schema, column: int, row: int, cell: Any, error: Exception) -> Exception:
    kind, label = schema.kinds[column], schema.label(column)
    where = f"in row {row}, column {label}"
    if isinstance(error, TypeError):
        return TypeError(
            f"Input X contains a {type(cell).__name__} {where}. Each cell of the argument must be "
            "a string, a date or a real number: spread this one over columns, or drop it."
        )
    if kind in (CATEGORY, BOTH) and is_rounded(cell):
        return ValueError(f"Input X contains {cell} {where}, which holds codes. {ROUNDED_CODE}")
    if isinstance(cell, str) and misread.is_ambiguous(cell.strip()):
        return misread.ambiguous_cell(cell.strip(), row, label)
    way_out = {DATE: misread.AS_DATES, DURATION: "Give it as a timedelta, which has a unit"}
    return ValueError(
        f"Input X contains {reprlib.repr(cell) if isinstance(cell, str) else cell} {where}, which "
        f"has held {NUMBER if kind == BOTH else kind}s so far. "
        f"{way_out.get(kind, misread.AS_NUMBERS)}, or correct the cell. If the column holds "
        f"codes, start again with categorical=[{label}]."
    )
