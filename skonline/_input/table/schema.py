"""What a stream's columns are called, and what kind of value each holds."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np

from skonline._input.table.values import CATEGORY, DATE, EMPTY, NUMBER


@dataclass(frozen=True)
class Schema:
    """Reading a chunk never changes a schema: it gives a new one, for the caller to keep."""

    names: tuple[str, ...]  # "x0", "x1", ... unless `named`
    named: bool
    kinds: tuple[str, ...]  # EMPTY until a column's first value, and then fixed
    # Columns that may yet turn out to be measurements or dates in the form of text.
    unchecked: tuple[int, ...]

    @classmethod
    def start(cls, names: list[str] | None, width: int, categorical: Any) -> Self:
        """Return the schema before any cell is read."""
        declared = _positions(categorical, names, width)
        return cls(
            tuple(names or (f"x{column}" for column in range(width))),
            names is not None,
            tuple(CATEGORY if column in declared else EMPTY for column in range(width)),
            tuple(column for column in range(width) if column not in declared),
        )

    @cached_property
    def numbers(self) -> list[int]:
        return self._columns_of(NUMBER)

    @cached_property
    def categories(self) -> list[int]:
        return self._columns_of(CATEGORY)

    @cached_property
    def dates(self) -> list[int]:
        return self._columns_of(DATE)

    @cached_property
    def empty(self) -> list[int]:
        return self._columns_of(EMPTY)

    @cached_property
    def name_set(self) -> frozenset[str]:
        return frozenset(self.names)

    def label(self, column: int) -> str:
        """Return a column as a user would write it in ``categorical=[...]``."""
        return repr(self.names[column]) if self.named else str(column)

    def _columns_of(self, kind: str) -> list[int]:
        return [column for column, found in enumerate(self.kinds) if found == kind]


def _positions(categorical: Any, names: list[str] | None, width: int) -> set[int]:
    if categorical is None:
        return set()
    if isinstance(categorical, str) or not isinstance(categorical, Iterable):
        raise TypeError(
            f"categorical must be a list of column names or positions, got {categorical!r}."
        )
    entries = list(categorical)
    if entries and all(isinstance(entry, bool | np.bool_) for entry in entries):
        if len(entries) != width:
            raise ValueError(f"categorical is a mask of {len(entries)} columns, but X has {width}.")
        return set(np.flatnonzero(entries).tolist())
    positions = set()
    for entry in entries:
        if isinstance(entry, Integral) and 0 <= int(entry) < width:
            positions.add(int(entry))
        elif names and entry in names:
            positions.add(names.index(entry))
        else:
            known = f"the columns are {names}" if names else f"X has {width} unnamed columns"
            raise ValueError(f"categorical holds {entry!r}, but {known}.")
    return positions
