"""Categories: which cells are one category, and the codes that stand for them in a chunk.

A category's *key* is the text that all of its spellings share. It is empty for a missing cell.
"""

import datetime
import math
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skonline._input.cells import (
    DATE,
    EMPTY,
    INEXACT,
    MAX_MAGNITUDE,
    MISSING_TEXTS,
    as_number,
    kind_of,
)
from skonline._input.frames import Column
from skonline._input.table.misread import is_ambiguous
from skonline._input.times import clock_seconds, duration_seconds

_DIGIT = re.compile(r"\d")
# No exponent: "12e3" is more often a code than 12000.
_WHOLE = re.compile(r"(?:\+|(-))?0*([0-9]+)(?:\.0*)?")
_DECIMAL = re.compile(r"(?:\+|(-))?([0-9]+)(?:\.([0-9]*))?")
_BAND = re.compile(r"[(\[]\S+, \S+[)\]]")
_ZERO_FRACTION = re.compile(r"\.0(?![0-9])")
_TRUTH_VALUES = {"true": "1", "false": "0"}

ROUNDED_CODE = (
    "As a float, a code of this length has lost its last digits. Have the file's reader keep it "
    "exact (in pandas.read_csv: dtype=str or dtype='Int64')."
)


def spelling(cell: Any) -> str:
    """Return a cell as text, as it is shown to users: empty if it is missing."""
    if isinstance(cell, str):
        return cell.strip()
    if type(cell) is int:
        return str(cell)
    kind = kind_of(cell)
    if kind == EMPTY:
        return ""
    if kind == DATE:
        since_1970 = datetime.timedelta(seconds=clock_seconds(cell, None))
        return str(datetime.datetime(1970, 1, 1) + since_1970).removesuffix(" 00:00:00")
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace").strip()
    if isinstance(cell, float | np.floating):
        return str(int(cell)) if cell.is_integer() else np.format_float_positional(cell)
    return str(cell).strip()


def text_of(cell: Any) -> str:
    """Return a cell of free text. A file's reader makes a number of the subject line "404"."""
    text = spelling(cell)
    return "" if text in MISSING_TEXTS else text


def is_rounded(cell: Any) -> bool:
    """Tell whether a cell is a float so large that several whole numbers round to it."""
    if not isinstance(cell, float | np.floating):
        return False
    return (2**24 if isinstance(cell, np.float32) else INEXACT) <= abs(float(cell)) < math.inf


def category_key(cell: Any) -> str:
    """Return a cell's key. Raise ValueError for a float that is too large to be exact.

    Words are compared without regard to case. Anything with a digit is a code, and is compared
    exactly, but for what depends on a file's reader: it gives "007" as text in one chunk, as 7 in
    the next, and as 7.0 beside a gap.
    """
    if type(cell) is str:
        if cell.isdigit() and cell[0] != "0":
            return cell
        text = cell.strip()
    elif type(cell) is int:
        return str(cell)
    elif type(cell) is float and 1e-4 <= abs(cell) < INEXACT:  # Python writes these out in full.
        return repr(cell).removesuffix(".0")
    elif is_rounded(cell):
        raise ValueError
    else:
        text = spelling(cell)
    if text in MISSING_TEXTS:
        return ""
    if text.isalpha() or not _DIGIT.search(text):
        text = text.casefold()
        text = _TRUTH_VALUES.get(text, text)
    elif text < ":" and (whole := _WHOLE.fullmatch(text)):  # Digits and signs sort before ":".
        return "0" if whole[2] == "0" else "".join(whole.groups(""))
    elif text[-1] in ")]" and _BAND.fullmatch(text):  # Beside a gap, pd.cut's edges are floats.
        return _ZERO_FRACTION.sub("", text)
    # macOS writes an accent as a character of its own.
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def key_unless_rounded(cell: Any) -> str:
    """Return the key of a cell among short whole numbers, where a huge float is just an outlier."""
    try:
        return category_key(cell)
    except ValueError:
        return ""


def lenient_key(cell: Any) -> str:
    """Return a key under which codes, too, lose their case, and decimals their last zeros."""
    key = spelling(float(cell) if isinstance(cell, np.float32) else cell).casefold()
    if not key.isascii():
        return unicodedata.normalize("NFC", key)
    if key < ":" and (match := _DECIMAL.fullmatch(key)):
        sign, whole, fraction = match.groups("")
        key = f"{whole.lstrip('0') or 0}.{fraction}".rstrip("0").rstrip(".")
        return key if key == "0" else sign + key
    return key


def is_code_like(cell: Any) -> bool:
    """Tell whether a cell is text other than what a float turns into, as "2.10" and "V45" are."""
    if not isinstance(cell, str) or (text := cell.strip()) in MISSING_TEXTS:
        return False
    try:
        return repr(float(text)) != text
    except ValueError:
        return True


def number_among_codes(cell: Any) -> float:
    """Return the number that a code also is, or NaN for text such as "V45" or "12e345".

    Raise ValueError for ambiguous text, such as "1,234.50".
    """
    if type(cell) is str and cell.isdecimal() and len(cell) < 100:  # As most IDs are.
        return float(cell)
    try:
        number = as_number(cell)
    except ValueError:
        if not isinstance(cell, str) or is_ambiguous(cell.strip()):
            raise
        with suppress(ValueError):  # pandas writes durations of whole days as "7 days".
            return duration_seconds(cell) if " days" in cell else math.nan
        return math.nan
    if abs(number) > MAX_MAGNITUDE and isinstance(cell, str) and "inf" not in cell.lower():
        return math.nan
    return number


def number_among_sentences(cell: Any) -> float:
    """Do as `number_among_codes`, but take ambiguous text for words."""
    return math.nan if is_ambiguous(spelling(cell)) else number_among_codes(cell)


def hash_key(key: str) -> int:
    """Return 64 bits, never all 0, that are the same in every process and every release."""
    digest = blake2b(key.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "little") or 1


def read_distinct(
    column: Column, read: Callable[[Any], Any], refusal: Callable[[int, Any, Exception], Exception]
) -> list[Any]:
    """Apply `read` to the cells of ``column.distinct``.

    If it fails on any, raise what `refusal` makes of the first such row, its cell and the error.
    """
    codes, cells = column.distinct
    try:
        return list(map(read, cells))
    except (TypeError, ValueError):
        for row, code in enumerate(codes.tolist()):
            try:
                read(cells[code] if code >= 0 else None)
            except (TypeError, ValueError) as error:
                raise refusal(row, cells[code], error) from None
        raise


def merge_spellings(
    codes: NDArray[np.integer], cells: list[Any], keys: list[str]
) -> tuple[NDArray[np.integer], list[str], list[Any]]:
    """Make one category of the cells that share a key. Return codes, keys and first cells."""
    distinct = set(keys)
    if len(distinct) == len(keys) and "" not in distinct:
        return codes, keys, cells
    code_of = {"": -1}
    first_cells: list[Any] = []
    for key, cell in zip(keys, cells, strict=True):
        if key not in code_of:
            code_of[key] = len(first_cells)
            first_cells.append(cell)
    return np.array([*map(code_of.__getitem__, keys), -1])[codes], list(code_of)[1:], first_cells


def read_codes(column: Any, name: str) -> tuple[NDArray[np.integer], list[str]]:
    """Read a column of IDs. Return each row's position among the keys (or -1), and the keys."""

    def refusal(row: int, cell: Any, error: Exception) -> Exception:
        if isinstance(error, TypeError):
            return TypeError(f"{name} holds a {type(cell).__name__} in row {row}, which is no ID.")
        return ValueError(f"{name} holds {cell} in row {row}. {ROUNDED_CODE}")

    cells = Column(column)
    return merge_spellings(*cells.distinct, read_distinct(cells, category_key, refusal))[:2]
