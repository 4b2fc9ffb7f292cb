"""Which column of the output each number and category of a table goes to.

The output has a value and a "missing" flag for each input column, whatever its kind turns out to
be. Then come the places that categories take as they arrive, and then the places that they share.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_matrix

from skonline._input.table import CATEGORY, DATE, Schema, Table, date_parts, hash_key, read_table
from skonline._input.table.codes import spelling
from skonline._solver.linear.data.rows import canonical
from skonline._solver.storage import export, restore
from skonline._solver.table_rows import NumberColumns, write_rows
from skonline.preprocessing._fills import Fills
from skonline.preprocessing._update import Vocabulary

_HOURS = [f"hour={hour}" for hour in range(24)]
_WEEKDAYS = [f"weekday={day}" for day in ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")]
_DAY = 86_400
# A column with this many categories leaves the last eighth of the places to the others. Or else a
# column of IDs would take them all before the stream has shown its second month.
_MANY = 1024


class Categories(NamedTuple):
    """One category for each row of a chunk: a column's own, or its dates' hour or weekday."""

    column: int
    codes: np.ndarray  # positions in `keys`, or -1
    keys: list[str]
    cells: list[Any]


class Columns(NamedTuple):
    """What is known of the input columns. It is replaced as a whole, and never changed."""

    schema: Schema
    fills: Fills
    origins: dict[int, float]  # each date column's first time


class Change(NamedTuple):
    n_rows: int
    before: Columns | None
    after: Columns
    taken: list[tuple[int, str, str]]
    found: list[np.ndarray]  # the outputs that the chunk's keys had before, which `encode` reuses


class TableVocabulary(Vocabulary):
    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings, self.n_rows = settings, 0
        self.columns: Any = None
        self.n_places = settings["max_categories"]
        self.n_shared = -(-self.n_places // 4)
        self.n_reserved, self.many = self.n_places // 8, _MANY
        self.taken: list[tuple[int, str, str]] = []  # by place: its column, key and spelling
        self.output_of: list[dict[str, int]] = []  # by column and key

    @property
    def width(self) -> int:
        return 2 * len(self.output_of) + self.n_places + self.n_shared

    def read(self, X: Any, *, learn: bool) -> Table:
        schema, categorical = self.columns and self.columns.schema, self.settings["categorical"]
        return read_table(X, schema, learn=learn, categorical=categorical, owner="TableEncoder")

    def plan(self, chunk: Table, rows: np.ndarray) -> Change:
        schema = chunk.schema
        _, fills, origins = self.columns or (schema, Fills.start(len(schema.names)), {})
        fills = fills.after(chunk.numbers, schema.numbers, rows, self.n_rows)
        for column in schema.dates:
            times = chunk.numbers[rows, column]
            if column not in origins and len(times := times[~np.isnan(times)]):
                origins = origins | {column: float(times[0])}
        after = Columns(schema, fills, origins)
        return Change(len(rows), self.columns, after, *self._newcomers(chunk, rows))

    def _newcomers(
        self, chunk: Table, rows: np.ndarray
    ) -> tuple[list[tuple[int, str, str]], list[np.ndarray]]:
        """Return the categories that take a place, in the order of arrival, and `found`."""
        output_of = self.output_of or [{}] * len(chunk.schema.names)
        arrivals, found = [], []
        for column, codes, keys, cells in _categories_of(chunk):
            known = output_of[column]
            found.append(_look_up(known, keys))
            if self._has_room(len(known), len(self.taken)):
                with_new = rows[np.append(found[-1] < 0, False).take(codes.take(rows))]
                for row, code in _first_rows(with_new, codes):
                    arrivals.append((row, column, keys[code], cells[code]))
        counts = list(map(len, output_of))
        taken: list[tuple[int, str, str]] = []
        for _, column, key, cell in sorted(arrivals):
            if self._has_room(counts[column], len(self.taken) + len(taken)):
                counts[column] += 1
                taken.append((column, key, spelling(cell)))
        return taken, found

    def _has_room(self, n_own: int, n_taken: int) -> bool:
        return n_taken < self.n_places - (self.n_reserved if n_own >= self.many else 0)

    def apply(self, change: Change) -> None:
        if change.before is None:
            self.output_of = [{} for _ in change.after.schema.names]
        self.columns, self.n_rows = change.after, self.n_rows + change.n_rows
        self._give_places(change.taken)

    def _give_places(self, taken: Iterable[tuple[int, str, str]]) -> None:
        for column, key, shown in taken:
            self.output_of[column][key] = 2 * len(self.output_of) + len(self.taken)
            self.taken.append((column, key, shown))

    def undo(self, change: Change) -> None:
        self.columns, self.n_rows = change.before, self.n_rows - change.n_rows
        for column, key, _ in change.taken:
            del self.output_of[column][key]
        del self.taken[len(self.taken) - len(change.taken) :]

    def encode(
        self, chunk: Table, change: Change | None = None, row_numbers: np.ndarray | None = None
    ) -> csr_matrix:
        schema, n_rows, (_, fills, origins) = chunk.schema, chunk.n_rows, self.columns
        categories = list(_categories_of(chunk))
        places = np.empty((len(categories), n_rows), np.int32)
        for k, (column, codes, keys, _) in enumerate(categories):
            outputs = self._outputs(column, keys, change.found[k] if change else None)
            flag = 2 * column + 1 if schema.kinds[column] == CATEGORY else -1
            np.append(outputs, np.int32(flag)).take(codes, out=places[k], mode="wrap")
        of = NumberColumns(
            np.zeros(len(schema.names)), np.ones(len(schema.names)), fills.values, fills.since
        )
        for column, origin in origins.items():
            of.origins[column], of.units[column] = origin, _DAY
        columns = np.array(sorted(schema.numbers + schema.dates + schema.empty), np.int64)
        if row_numbers is None:
            row_numbers = np.full(n_rows, self.n_rows)
        # A filled cell is the only kind with two entries.
        most = n_rows * (len(columns) + np.count_nonzero(fills.values) + len(categories))
        parts = np.empty(n_rows + 1, np.int64), np.empty(most, np.int32), np.empty(most)
        numbers = canonical(chunk.numbers.T, np.float64)
        write_rows(numbers, columns, of, canonical(row_numbers, np.int64), places.ravel(), *parts)
        return csr_matrix(parts[::-1], (n_rows, self.width))

    def _outputs(self, column: int, keys: list[str], found: np.ndarray | None) -> np.ndarray:
        """Return each category's column of the output, or -1 if it has yet to be learnt."""
        known = self.output_of[column]
        outputs = _look_up(known, keys) if found is None else found.copy()
        if found is not None and len(new := np.flatnonzero(found < 0)):
            outputs[new] = _look_up(known, [keys[k] for k in new.tolist()])
        if not self._has_room(len(known), len(self.taken)):
            others = np.flatnonzero(outputs < 0)
            places = [hash_key(f"{column}={keys[k]}") % self.n_shared for k in others.tolist()]
            outputs[others] = self.width - self.n_shared + np.array(places, np.int32)
        return outputs

    def names(self, inputs: Sequence[str]) -> np.ndarray:
        kinds, start = self.columns.schema.kinds, 2 * len(inputs)
        names = [f"unused_{output}" for output in range(start + self.n_places)]
        names += [f"shared_{place}" for place in range(self.n_shared)]
        for column, name in enumerate(inputs):
            names[2 * column + 1] = f"{name} is missing"
            if kinds[column] != CATEGORY:
                names[2 * column] = name
        for place, (column, _, shown) in enumerate(self.taken):
            names[start + place] = f"{inputs[column]}{' ' if kinds[column] == DATE else '='}{shown}"
        return np.array(names, object)

    def to_state(self) -> dict[str, Any]:
        schema, fills, origins = self.columns
        return {
            "settings": self.settings,
            "n_rows": self.n_rows,
            "schema": export(schema),
            "samples": fills.samples,
            "fills": fills.values,
            "filled_since": fills.since,
            "n_shared": self.n_shared,
            "n_reserved": self.n_reserved,
            "many": self.many,
            "origin_columns": list(origins),
            "origins": list(origins.values()),
            "columns": np.array([column for column, _, _ in self.taken], np.int32),
            "keys": [key for _, key, _ in self.taken],
            "spellings": [shown for _, _, shown in self.taken],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        self = cls(state["settings"])
        self.n_shared, self.n_reserved = state["n_shared"], state["n_reserved"]
        self.n_rows, self.many = state["n_rows"], state["many"]
        self.columns = Columns(
            restore(Schema, state["schema"]),
            Fills(state["samples"], state["fills"], state["filled_since"]),
            dict(zip(state["origin_columns"], state["origins"], strict=True)),
        )
        columns = state["columns"].tolist()
        self.output_of = [{} for _ in self.columns.schema.names]
        self._give_places(zip(columns, state["keys"], state["spellings"], strict=True))
        return self


def _first_rows(rows: np.ndarray, codes: np.ndarray) -> Iterable[tuple[int, int]]:
    """Return the first of `rows` that has each code, with that code."""
    if not len(rows):
        return ()
    present, first = np.unique(codes[rows], return_index=True)
    return zip(rows[first].tolist(), present.tolist(), strict=True)


def _look_up(known: dict[str, int], keys: list[str]) -> np.ndarray:
    return np.fromiter(map(known.get, keys, repeat(-1)), np.int32, len(keys))


def _categories_of(chunk: Table) -> Iterator[Categories]:
    for place, column in enumerate(chunk.schema.categories):
        yield Categories(column, chunk.codes[:, place], chunk.keys[place], chunk.cells[place])
    # As numbers, hours and weekdays could only say "the later the more", and never "at night".
    for column in chunk.schema.dates:
        hours, weekdays, _ = date_parts(chunk.numbers[:, column])
        for parts, keys in (hours, _HOURS), (weekdays, _WEEKDAYS):
            yield Categories(column, np.where(np.isnan(parts), -1, parts).astype(int), keys, keys)
