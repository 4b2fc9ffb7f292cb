"""Transformers that turn raw tables and raw text into sparse rows, one chunk at a time."""

from skonline import _persistence
from skonline.preprocessing._table import TableEncoder
from skonline.preprocessing._text import TextEncoder

__all__ = ["TableEncoder", "TextEncoder"]


def __getattr__(name: str) -> object:
    return _persistence.find_stored_name(__name__, name)
