"""Which column of the output each number, category and word of a table goes to.

The output has, in this order:

- a value and a flag "is missing" for each input column, whatever its kind turns out to be;
- the *places*, which categories and words take as they arrive;
- the *shared places*, into which they are hashed when the others are taken;
- the flags "is far below" and "is far above" for each input column.
"""

from collections.abc import Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from skonline._input.columns import numbered_names
from skonline._input.table import DATE, Schema, Table, hash_key, read_table
from skonline._input.table.codes import spelling
from skonline._solver import table_rows
from skonline._solver.linear.data.rows import canonical
from skonline._solver.table_rows import ChunkKeys, Quotas, Ranges
from skonline.preprocessing._table_entries import WORD, RowKeys, entries_of
from skonline.preprocessing._update import Vocabulary

# The places that a column gets without any sign that its keys come again: a share of all, and the
# least number, as fewer keys cannot show that they never do.
_ALLOWED_SHARE, _LEAST_ALLOWED = 1 / 32, 512


class ColumnState(NamedTuple):
    """What is known of the input columns. It is replaced as a whole, and never changed."""

    schema: Schema
    ranges: Ranges
    quotas: Quotas


class Encoding(NamedTuple):
    """A chunk whose cells have been cleaned and whose keys have been placed."""

    numbers: NDArray[np.float64]  # (n_columns * n_rows,)
    substitutes: NDArray[np.float64]  # (n_columns, n_rows)
    flags: NDArray[np.int8]  # (n_columns, n_rows)
    n_nonzero: int  # of the numbers, or of their substitutes
    entries: RowKeys
    places: NDArray[np.int32]  # (n_entries,)
    keys_before: ChunkKeys
    keys: ChunkKeys  # after the rows that were learnt


class TableChange(NamedTuple):
    """What some rows add to a `TableVocabulary`."""

    n_rows: int
    before: ColumnState | None
    after: ColumnState
    taken: tuple[list[Any], ...]  # of the new keys: their places, columns, keys and first cells
    repeated: NDArray[np.int32]  # the places whose keys have now come again
    encoding: Encoding  # of each row, as of that row


class TableVocabulary(Vocabulary):
    """All that a `TableEncoder` has learnt.

    Attributes
    ----------
    columns : ColumnState or None
        None until the first row.
    place_of : list of dict
        By input column, the place of each key.
    spellings : dict
        By place, how its category was first spelt, if that was not as its key.
    repeated : ndarray of shape (max_categories,)
        Whether each place's key has come again.
    dropped : list of int
        In a compact copy: the hashes of the keys that it has left out, and that must not be taken
        for new keys in a shared place.
    """

    stored = (*Vocabulary.stored, "columns", "place_of", "spellings", "repeated_bits", "dropped")
    columns: ColumnState | None

    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__(settings)
        self.n_places: int = settings["max_categories"]
        self.n_shared = -(-self.n_places // 4)
        self.columns = None
        self.place_of: list[dict[str, int]] = []
        self.spellings: dict[int, str] = {}
        self.repeated = np.zeros(self.n_places, bool)
        self.dropped: list[int] = []

    @property
    def repeated_bits(self) -> NDArray[np.uint8]:
        """`repeated` in short, for storing."""
        return np.packbits(self.repeated[: self._known.quotas.n_taken.sum()])

    @repeated_bits.setter
    def repeated_bits(self, bits: NDArray[np.uint8]) -> None:
        repeated = np.unpackbits(bits)[: self.n_places]
        self.repeated[: len(repeated)] = repeated

    @property
    def _known(self) -> ColumnState:
        assert self.columns is not None
        return self.columns

    @property
    def schema(self) -> Schema:
        return self._known.schema

    @property
    def _first_far_flag(self) -> int:
        return 2 * len(self.place_of) + self.n_places + self.n_shared

    @property
    def width(self) -> int:
        return self._first_far_flag + (0 if self.schema.lenient else 2 * len(self.place_of))

    # Learning.

    def read(self, X: Any, *, learn: bool, weights: np.ndarray | None = None) -> Table:
        rows = None if weights is None else np.flatnonzero(weights)
        declared = {name: self.settings[name] for name in ("categorical", "text")}
        schema = self.columns and self.columns.schema
        return read_table(X, schema, learn=learn, rows=rows, owner="TableEncoder", **declared)

    def plan(self, chunk: Table, rows: NDArray[np.intp]) -> TableChange:
        n_columns = len(chunk.schema.names)
        if self.columns is None:
            ranges, quotas = Ranges.start(n_columns), Quotas(*np.zeros((2, n_columns), np.int64))
        else:
            ranges = Ranges(*(array.copy() for array in self.columns.ranges))
            quotas = Quotas(*(array.copy() for array in self.columns.quotas))
        after, learnt = ColumnState(chunk.schema, ranges, quotas), np.zeros(chunk.n_rows, bool)
        learnt[rows] = True
        encoding = self._encode(chunk, after, learnt)
        old, new = encoding.keys_before, encoding.keys
        taken: tuple[list[Any], ...] = ()
        if len(newcomers := np.flatnonzero(new.places != old.places)):
            newcomers = newcomers[new.places[newcomers].argsort()]
            keys, cells = (
                list(map(_numbered(encoding.entries, field).__getitem__, newcomers.tolist()))
                for field in ("keys", "cells")
            )
            places, columns = new.places[newcomers].tolist(), new.columns[newcomers].tolist()
            taken = places, columns, keys, cells
        repeated = new.places[new.repeated != old.repeated]
        return TableChange(len(rows), self.columns, after, taken, repeated, encoding)

    def apply(self, change: TableChange) -> None:
        if change.before is None:
            self.place_of = [{} for _ in change.after.schema.names]
        self.columns, self.n_rows = change.after, self.n_rows + change.n_rows
        self.repeated[change.repeated] = True
        for place, column, key, cell in zip(*change.taken, strict=True):
            self.place_of[column][key] = place
            if type(cell) not in (int, float) and cell != key and (shown := spelling(cell)) != key:
                self.spellings[place] = shown

    def undo(self, change: TableChange) -> None:
        self.columns, self.n_rows = change.before, self.n_rows - change.n_rows
        self.repeated[change.repeated] = False
        for place, column, key, _ in zip(*change.taken, strict=True):
            del self.place_of[column][key]
            self.spellings.pop(place, None)

    # Encoding.

    def encode(self, chunk: Table, change: TableChange | None = None) -> csr_matrix:
        if change is None:
            chunk, learnt = chunk._replace(since={}), np.zeros(chunk.n_rows, bool)
        encoding = change.encoding if change else self._encode(chunk, self._known, learnt)
        cells, entries, places = encoding[:3], encoding.entries, self._with_shared_places(encoding)
        most = encoding.n_nonzero + np.count_nonzero(encoding.flags) + len(places)
        parts = np.empty(chunk.n_rows + 1, np.int64), np.empty(most, np.int32), np.empty(most)
        table_rows.write_rows(
            *cells, entries.starts, places, entries.weights, self._first_far_flag, *parts
        )
        return csr_matrix(parts[::-1], (chunk.n_rows, self.width))

    def _encode(self, chunk: Table, columns: ColumnState, learnt: NDArray[np.bool_]) -> Encoding:
        """Clean and place a chunk's cells. The rows that `learnt` marks update `columns`."""
        schema, is_missing = chunk.schema, _missing_cells(chunk)
        chunk = chunk.as_of_each_row()
        numbers = canonical(chunk.numbers.T, np.float64)
        substitutes, flags = np.zeros(is_missing.shape), np.zeros(is_missing.shape, np.int8)
        n_nonzero = table_rows.clean_numbers(
            numbers,
            np.array(schema.numbers + schema.dates, np.int64),
            np.array([kind == DATE for kind in schema.kinds]),
            learnt,
            columns.ranges,
            not schema.lenient,
            substitutes,
            flags,
        )
        flags[is_missing] = table_rows.MISSING
        entries = entries_of(chunk, flags.take(schema.dates, axis=0) == table_rows.SUBSTITUTED)
        before = self._look_up(entries)
        keys = ChunkKeys(before.columns, before.places.copy(), before.repeated.copy())
        allowance = max(_LEAST_ALLOWED, int(_ALLOWED_SHARE * self.n_places))
        places = np.empty(len(entries.keys), np.int32)
        table_rows.place_keys(
            entries.starts,
            entries.keys,
            learnt,
            keys,
            columns.quotas,
            self.n_places,
            self.n_places + 1 if schema.lenient else allowance,
            places,
        )
        return Encoding(numbers, substitutes, flags, n_nonzero, entries, places, before, keys)

    def _look_up(self, entries: RowKeys) -> ChunkKeys:
        places: list[int] = []
        columns: list[int] = []
        for column, keys, _ in entries.groups:
            known = self.place_of[column] if self.columns else {}
            places.append(table_rows.ABSENT)
            places += map(known.get, keys, repeat(table_rows.UNPLACED))
            columns += [column] * (1 + len(keys))
        found = np.array(places, np.int32)
        repeated = self.repeated.take(found, mode="clip") & (found >= 0)
        return ChunkKeys(np.array(columns, np.int32), found, repeated)

    def _with_shared_places(self, encoding: Encoding) -> NDArray[np.int32]:
        """Return the entries' places, with those that are to be shared worked out."""
        places, is_shared = encoding.places, encoding.places == table_rows.SHARED
        if not is_shared.any():
            return places
        numbers, inverse = np.unique(encoding.entries.keys[is_shared], return_inverse=True)
        keys, columns = _numbered(encoding.entries, "keys"), encoding.keys.columns[numbers].tolist()
        hashes = map(_hash_of, columns, map(keys.__getitem__, numbers.tolist()))
        dropped, places = set(self.dropped), places.copy()
        shared = [-1 if each in dropped else self._shared_place(each) for each in hashes]
        places[is_shared] = np.array(shared, np.int32)[inverse]
        return places

    def _shared_place(self, hashed: int) -> int:
        return self.n_places + hashed % self.n_shared

    # Reading.

    def names(self, inputs: Sequence[str]) -> NDArray[np.object_]:
        """Name the output's columns after these names of the input's."""
        schema, start = self.schema, 2 * len(inputs)
        far = [f"{name} is far {side}" for name in inputs for side in ("below", "above")]
        names = np.concatenate(
            [
                numbered_names("unused_", start + self.n_places),
                numbered_names("shared_", self.n_shared),
                np.array(far[: self.width - self._first_far_flag], object),
            ]
        )
        names[1:start:2] = [f"{name} is missing" for name in inputs]
        for column in schema.numbers + schema.dates + schema.empty:
            names[2 * column] = inputs[column]
        for name, kind, place_of in zip(inputs, schema.kinds, self.place_of, strict=True):
            for key, place in place_of.items():
                link = ":" if key.startswith(WORD) else " " if kind == DATE else "="
                names[start + place] = name + link + self.spellings.get(place, key)
        return names

    def compact(
        self, needed: NDArray[np.bool_], keep_places: bool
    ) -> tuple[Self, NDArray[np.intp]]:
        start, copy = 2 * len(self.place_of), type(self)(self.settings)
        is_needed = needed[start:].tolist()
        moves: dict[int, int] = {}
        for column, place_of in enumerate(self.place_of):
            copy.place_of.append({})
            for key, place in sorted(place_of.items()):
                if is_needed[place]:
                    # A place's number tells when its key came, and so which keys shared a row.
                    copy.place_of[-1][key] = moves[place] = place if keep_places else len(moves)
                elif is_needed[self._shared_place(hashed := _hash_of(column, key))]:
                    copy.dropped.append(hashed)
        copy.dropped.sort()
        copy.spellings = {moves[old]: self.spellings[old] for old in moves if old in self.spellings}
        copy.n_rows, copy.is_compact = self.n_rows, True
        schema, _, quotas = self._known
        ranges = self._needed_ranges(needed, copy.place_of)
        copy.columns = ColumnState(schema.without_evidence(), ranges, quotas)
        kept = np.arange(self.width)
        if not keep_places:
            others = np.flatnonzero(~needed[start : start + self.n_places])
            # Needed places that no key has taken stay empty, but must each appear once.
            unused = np.setdiff1d(np.arange(self.n_places), [*moves, *others.tolist()])
            kept[start : start + self.n_places] = start + np.r_[list(moves), unused, others]
        return copy, kept

    def _needed_ranges(self, needed: NDArray[np.bool_], place_of: list[dict[str, int]]) -> Ranges:
        """Return no more of the ranges than it takes to encode the needed outputs."""
        n_columns, (schema, ranges, _) = len(place_of), self._known
        is_used = needed[: 2 * n_columns : 2].copy()
        if not schema.lenient:
            is_used |= needed[self._first_far_flag :].reshape(-1, 2).any(axis=1)
        uses_shared = needed[self._first_far_flag - self.n_shared : self._first_far_flag].any()
        for column in schema.dates:  # A far date has no hour or weekday.
            is_used[column] |= uses_shared or bool(place_of[column])
        kept = Ranges.start(n_columns)
        for name in ("origins", "centres", "spreads", "fills", "lows", "highs"):
            getattr(kept, name)[is_used] = getattr(ranges, name)[is_used]
        return kept


def _hash_of(column: int, key: str) -> int:
    return hash_key(f"{column}={key}")


def _numbered(entries: RowKeys, field: str) -> list[Any]:
    """Return the "keys" or the "cells" of all groups, by the numbers that the entries use."""
    return list(chain.from_iterable([None, *getattr(group, field)] for group in entries.groups))


def _missing_cells(chunk: Table) -> NDArray[np.bool_]:
    """Tell which cells are missing in all their views, in shape (n_columns, n_rows)."""
    is_missing = np.isnan(chunk.numbers.T, order="C")
    is_missing[chunk.schema.categories] &= chunk.codes.T < 0
    for column, texts in zip(chunk.schema.texts, chunk.texts, strict=True):
        is_missing[column] &= np.array([not text for text in texts], bool)
    return is_missing
