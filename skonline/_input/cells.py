"""The cells of X: which kind of value each holds, and which number it stands for."""

import datetime
import math
import re
import reprlib
from collections.abc import Collection
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

NUMERIC = "biuf"  # kinds of dtype
# The square of this, times the largest cost and summed over any stream, is still finite.
MAX_MAGNITUDE = 1e100
# From here on, a float cannot tell a whole number from its neighbour.
INEXACT = 2.0**53

# The kinds of value. These words are stored in pickles.
EMPTY, NUMBER, DURATION, DATE, CATEGORY = "empty", "number", "duration", "date", "category"

# What is left of a missing value after `str`, as in ``frame.astype(str)``.
MISSING_TEXTS = frozenset({"", "nan", "NaN", "NaT", "<NA>"})
# By name, as pandas is no dependency.
_MISSING_TYPES = ("NoneType", "NAType", "NaTType")
_TIMES = (np.datetime64, np.timedelta64, datetime.date, datetime.time, datetime.timedelta)
_PLAIN_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.I)
_TRUTH_VALUES = {"true": 1.0, "false": 0.0}


def _is_number_type(kind: type) -> bool:
    # NumPy registers its durations as integers.
    return issubclass(kind, Real | Decimal | np.bool_) and kind is not np.timedelta64


def is_number(cell: Any) -> bool:
    return _is_number_type(type(cell))


def is_missing(cell: Any) -> bool:
    """Tell whether a cell is None, NaN, NaT or pandas' NA."""
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return bool(np.isnat(cell))
    return type(cell).__name__ in _MISSING_TYPES or (is_number(cell) and math.isnan(as_float(cell)))


def kind_of(cell: Any) -> str:
    """Return the kind of value that a cell's type stands for: CATEGORY for any text.

    Raise TypeError for a cell that is not a single value, such as a list.
    """
    if isinstance(cell, str):
        return EMPTY if cell.strip() in MISSING_TEXTS else CATEGORY
    if cell is np.ma.masked or is_missing(cell):
        return EMPTY
    if is_number(cell):
        return NUMBER
    if isinstance(cell, datetime.date | np.datetime64):
        return DATE
    if isinstance(cell, datetime.timedelta | datetime.time | np.timedelta64):
        return DURATION
    if isinstance(cell, bytes):
        return CATEGORY if cell.strip() else EMPTY
    if isinstance(cell, Collection | complex):
        raise TypeError
    return CATEGORY


def as_float(cell: Any) -> float:
    """Return a number as a float, which is infinite if it is too large; anything else as NaN."""
    try:
        return float(cell) if is_number(cell) else math.nan
    except OverflowError:
        return math.inf if cell > 0 else -math.inf
    except ValueError:  # Decimal's signalling NaN.
        return math.nan


def as_floats(column: NDArray[Any]) -> NDArray[np.float64]:
    """Apply `as_float` to each cell of a 1-D array."""
    if column.dtype == np.float64:
        return column
    if column.dtype.kind not in NUMERIC + "O":
        return np.full(len(column), np.nan)
    with np.errstate(over="ignore"), suppress(OverflowError, ValueError):
        if column.dtype != object or all(map(_is_number_type, set(map(type, column)))):
            return column.astype(np.float64)
    return np.fromiter(map(as_float, column), np.float64, len(column))


def as_number(cell: Any) -> float:
    """Read a number, or text that spells one plainly. Return NaN for a missing cell.

    Raise ValueError for any other value.
    """
    if type(cell) is float:
        return cell
    if type(cell) is int and abs(cell) < INEXACT:
        return float(cell)
    if isinstance(cell, str):
        text = cell.strip()
        if text.isdecimal() or _PLAIN_NUMBER.fullmatch(text):
            return float(text)
        if (truth := _TRUTH_VALUES.get(text.lower())) is not None:
            return truth
    elif is_number(cell):
        return as_float(cell)
    if kind_of(cell) == EMPTY:
        return math.nan
    raise ValueError


def describe(cell: Any) -> str:
    """Say what a cell holds, if `as_float` makes it NaN or infinite."""
    if is_missing(cell):
        return "NaN or a missing value"
    if cell is np.ma.masked:
        return "a masked value, which counts as NaN,"
    if isinstance(cell, _TIMES):
        return f"the date or time {cell}"
    if isinstance(cell, str | bytes):
        return f"the text {reprlib.repr(cell.item() if isinstance(cell, np.generic) else cell)}"
    return "infinity" if is_number(cell) else reprlib.repr(cell)
