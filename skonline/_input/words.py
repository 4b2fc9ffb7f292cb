"""The words of a text."""

import re
import unicodedata
from functools import cache

_ASCII_WORD = re.compile(r"\w\w+")
# Unicode has marks in its first two planes. Those beyond only select a glyph's variant.
_END_OF_MARKS = 0x20000


def words_of(text: str) -> list[str]:
    """Return the runs of two or more letters, digits or combining marks, in lower case and NFC."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    return _word_with_marks().findall(unicodedata.normalize("NFC", text.lower()))


@cache
def _word_with_marks() -> re.Pattern[str]:
    """Return the pattern of a word. Python's own class of letters lacks the vowels of Hindi."""
    characters = map(chr, range(_END_OF_MARKS))
    marks = "".join(each for each in characters if unicodedata.category(each)[0] == "M")
    return re.compile(rf"\w[\w{marks}]+")
