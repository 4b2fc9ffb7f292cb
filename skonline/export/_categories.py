"""Categories in a graph: from cells to digests, and from digests to the keys of a model's tables.

A cell that the model has seen is looked up as it was spelt. Any other is read as far as ONNX's few
operators on strings allow. Digests and keys are 64-bit integers, with the bits of the model's.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from skonline._input.cells import INEXACT, MAX_MAGNITUDE, MISSING_TEXTS, as_number
from skonline._input.table import Schema
from skonline._input.table.digests import MOST_DIGITS, WHOLE_OFFSET, digest_of
from skonline._solver.boosting.keys import INCREMENT, MISSING, MULTIPLIERS, SHIFTS
from skonline.export._graph import Graph, Value

# It stands for every digest that is in none of the model's tables.
_UNKNOWN = 1
# ONNX strips spaces. These are the other blanks that files put around a cell.
_BLANKS = "\t\r\n\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}"
_INTEGER = rf"[+-]?0*[0-9]{{1,{MOST_DIGITS}}}(\.0*)?"
# The bounds keep a cast to double from overflowing, which would stop the runtime.
_NUMBER = r"[+-]?([0-9]{1,100}(\.[0-9]{0,100})?|\.[0-9]{1,100})([eE][+-]?[0-9]{1,2})?"
# What onnxruntime makes of the gaps in an array of objects.
_GAPS = (*sorted(MISSING_TEXTS), "None")
_WORDS = ("true", "false", "inf", "+inf", "-inf", "infinity", "-infinity")
# ONNX can only lower the case, which leaves these letters where Python folds them further.
_UNFOLDED = {"ss": "ß", "σ": "ς", "μ": "\N{MICRO SIGN}", "i\N{COMBINING DOT ABOVE}": "i"}
_FOLDED = re.compile("|".join(_UNFOLDED))
_MOST_ALIASES = 16


def signed(bits: Any) -> Any:
    """Return unsigned 64-bit integers as the signed ones with the same bits."""
    return np.array(bits, np.uint64).view(np.int64)


def _combine(g: Graph, first: Any, second: Value) -> Value:
    """The steps of the solver's `_combine`. Products and sums wrap around alike with a sign."""

    def shuffled(bits: Value, shift: np.uint64) -> Value:
        shifted = g("BitShift", g.cast(bits, np.uint64), shift, direction="RIGHT")
        return g("BitwiseXor", bits, g.cast(shifted, np.int64))

    mixed = start = g("Add", g("Mul", first, signed(INCREMENT)), second)
    for shift, multiplier in zip(SHIFTS, MULTIPLIERS, strict=False):
        mixed = g("Mul", shuffled(mixed, shift), signed(multiplier))
    return g("Add", shuffled(mixed, SHIFTS[-1]), start)


def make_keys(g: Graph, digests: Value, recipes: np.ndarray) -> Value:
    """Do as the solver's `make_keys`, but on digests of shape (n_rows, n_categories)."""
    keys: Any = recipes[:, 0]
    parts = [g("Gather", digests, places, axis=1) for places in recipes.T[1:] if places[0] >= 0]
    for part in parts:
        keys = _combine(g, keys, part)
    for part in parts:
        keys = g("Where", g("Equal", part, MISSING), MISSING, keys)
    return keys


def _whole_digests(g: Graph, numbers: Value) -> Value:
    return g("BitwiseXor", g.cast(numbers, np.int64), signed(WHOLE_OFFSET))


def _by_value(g: Graph, values: Value, digest_by_text: dict[str, int]) -> Value:
    """Look doubles up among the texts that are numbers."""
    table = {_number_of(text): signed(digest) for text, digest in digest_by_text.items()}
    table = {number: digest for number, digest in table.items() if number == number}
    return g.look_up(values, table | {np.nan: MISSING}, _UNKNOWN)


def digests_of_numbers(g: Graph, values: Value, spellings: dict[str, int]) -> Value:
    size = g("Abs", values)
    is_whole = g("And", g("Equal", g("Floor", values), values), g("Less", size, INEXACT))
    wholes = _whole_digests(g, g("Where", is_whole, values, 0.0))
    is_rounded = g("And", g("GreaterOrEqual", size, INEXACT), g("Less", size, np.inf))
    others = _by_value(g, values, spellings)
    is_rounded = g("And", is_rounded, g("Equal", others, _UNKNOWN))
    return g("Where", is_whole, wholes, g("Where", is_rounded, MISSING, others))


class TextColumn:
    """An input of strings, of shape (n_rows, 1), and the digests of those that the model saw."""

    def __init__(self, g: Graph, cells: Value, spellings: dict[str, int], locale: str) -> None:
        self._g, self._spellings = g, spellings
        # The extra cell keeps the tensors from being empty, which these operators do not take.
        self._cells = text = g("Concat", g("Reshape", cells, [-1]), ["x"], axis=0)
        for blank in _BLANKS:
            text = _stripped(g, text, blank)
        self._text = text = _first_piece(g, text, maxsplit=0)
        self._lower = g("StringNormalizer", text, case_change_action="LOWER", locale=locale)

    def _column(self, flat: Value) -> Value:
        return self._g("Unsqueeze", self._g("Slice", flat, [0], [-1]), [1])

    def _parsed(self) -> Value:
        g, text = self._g, self._text
        is_number = g("RegexFullMatch", text, pattern=_NUMBER)
        values = g.cast(g("Where", is_number, text, "0"), np.float64)
        is_number = g("And", is_number, g("LessOrEqual", g("Abs", values), MAX_MAGNITUDE))
        words = g.look_up(self._lower, {word: _number_of(word) for word in _WORDS}, np.nan)
        return g("Where", is_number, values, words)

    def numbers(self, read: Callable[[str], float]) -> Value:
        """Return the number that each cell spells, or NaN. `read` is the model's own reading."""
        g, parsed = self._g, self._parsed()
        odd = {text: read(text) for text in self._spellings if not is_number(text)}
        odd = {text: number for text, number in odd.items() if number == number}
        seen = g.look_up(self._cells, odd | {"": np.nan}, np.nan)
        return self._column(g("Where", g("IsNaN", seen), parsed, seen))

    def digests(self, schema: Schema) -> Value:
        g, text, spellings = self._g, self._text, self._spellings
        by_key = {schema.key(cell): digest for cell, digest in spellings.items()}
        if schema.lenient:
            folded, gaps = self._lower, [gap for gap in _GAPS if gap.lower() not in by_key]
        else:
            is_code = g("RegexFullMatch", text, pattern=r"(?s).*\p{Nd}.*")
            folded, gaps = g("Where", is_code, text, self._lower), list(_GAPS)
            by_key |= {word: digest_of(schema.key(word)) for word in _WORDS[:2]}
        aliases = {alias: digest for key, digest in by_key.items() for alias in _aliases(key)}
        found = self._look_up(folded, aliases | by_key | {"": MISSING})
        if schema.lenient:  # "1.50" is not in the table, but its value is.
            values = self._parsed()
            by_value = g("And", g("Equal", found, _UNKNOWN), g("Not", g("IsNaN", values)))
            fractions = {key: digest for key, digest in by_key.items() if "." in key}
            found = g("Where", by_value, _by_value(g, values, fractions), found)
        is_whole = g("RegexFullMatch", text, pattern=_INTEGER)
        digits = _first_piece(g, g("Where", is_whole, text, "0"), delimiter=".")
        found = g("Where", is_whole, _whole_digests(g, digits), found)
        others = {cell: digest for cell, digest in spellings.items() if cell not in by_key}
        seen = self._look_up(self._cells, dict.fromkeys(["", *gaps], MISSING) | others)
        return self._column(g("Where", g("Equal", seen, _UNKNOWN), found, seen))

    def _look_up(self, text: Value, table: dict[str, int]) -> Value:
        digests = signed(list(table.values())).tolist()
        return self._g.look_up(text, dict(zip(table, digests, strict=True)), _UNKNOWN)


def _first_piece(g: Graph, text: Value, **how: Any) -> Value:
    return g("Gather", g("StringSplit", text, n_outputs=2, **how), 0, axis=1)


def _stripped(g: Graph, text: Value, blank: str) -> Value:
    """Strip one kind of blank from the strings that have it only around them."""
    pieces = g("StringSplit", text, n_outputs=2, delimiter=blank)
    filled = g.cast(g("RegexFullMatch", pieces, pattern=f"(?s).*[^ {_BLANKS}].*"), np.int32)
    first = g("Squeeze", g("GatherElements", pieces, g("ArgMax", filled, axis=1), axis=1), [1])
    is_single = g("Less", g("ReduceSum", filled, [1], keepdims=0), np.int32(2))
    return g("Where", is_single, first, text)


def _number_of(text: str) -> float:
    """Return the number that a text spells, or NaN."""
    with suppress(ValueError):
        if abs(number := as_number(text)) <= MAX_MAGNITUDE or "inf" in text.lower():
            return number
    return np.nan


def is_number(key: str) -> bool:
    return re.fullmatch(_NUMBER, key) is not None


def _aliases(key: str) -> Iterator[str]:
    """Yield other strings that the graph may make of the cells that have this key."""
    if key.isdigit() and len(key) > MOST_DIGITS:  # It keeps its leading zeros.
        return ("0" * n_zeros + key for n_zeros in range(_MOST_ALIASES))
    forms = islice(_unfolded(key, _MOST_ALIASES), _MOST_ALIASES)
    return (alias for form in forms for alias in (form, unicodedata.normalize("NFD", form)))


def _unfolded(key: str, depth: int) -> Iterator[str]:
    if not depth or (match := _FOLDED.search(key)) is None:
        yield key
        return
    head, start = key[: match.start()], match.start()
    yield from (head + key[start] + rest for rest in _unfolded(key[start + 1 :], depth - 1))
    letter = _UNFOLDED[match[0]]
    yield from (head + letter + rest for rest in _unfolded(key[match.end() :], depth - 1))
