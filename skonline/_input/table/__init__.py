"""The one reader of raw tables: frames, lists of dicts and arrays, with text, dates and gaps."""

from skonline._input.cells import CATEGORY, DATE, DURATION, EMPTY, NUMBER
from skonline._input.table.codes import category_key, hash_key, read_codes
from skonline._input.table.reader import read_table
from skonline._input.table.schema import BOTH, TEXT, Schema, Table
from skonline._input.times import date_parts

__all__ = [
    "BOTH",
    "CATEGORY",
    "DATE",
    "DURATION",
    "EMPTY",
    "NUMBER",
    "TEXT",
    "Schema",
    "Table",
    "category_key",
    "date_parts",
    "hash_key",
    "read_codes",
    "read_table",
]
