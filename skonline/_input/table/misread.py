"""Misread columns: amounts and dates that a file's reader has left as text, or parsed wrongly."""

import re
from collections.abc import Collection

import numpy as np

from skonline._input.cells import INEXACT

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY_OR_MONTH = r"([0-2]?\d|3[01])"
_CLOCK = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|gmt|[+-]\d\d:?(\d\d)?)?"
# With points or dashes, a year of two digits could be a part of a version or of a bank's code.
_DAY = (
    rf"{_DAY_OR_MONTH}[-/.]{_DAY_OR_MONTH}[-/.](19|20)\d\d|{_DAY_OR_MONTH}/{_DAY_OR_MONTH}/\d\d"
    rf"|\d\d?(st|nd|rd|th|\.)?[-/ ]{_MONTH}[-/, ]+\d{{2,4}}"
    rf"|{_MONTH} \d\d?(st|nd|rd|th)?,? \d{{4}}"
)
_DATE = re.compile(rf"([a-z]{{3,9}},? )?({_DAY})(,?[ t]{_CLOCK})?", re.IGNORECASE)

_SYMBOL = r"\s?([$€£¥₹%]|USD\s|EUR\s|GBP\s|CHF\s|\s(USD|EUR|GBP|CHF))\s?"
_GROUPED = r"\d{1,3}(([,'’\s]\d{3}|,\d\d(?=,))+([.,]\d+)?|(\.\d{3})+,\d+)|\d*,\d+"
_ANY_NUMBER = rf"({_GROUPED}|\d{{1,3}}(\.\d{{3}})+|\d*\.?\d+)"
_AMOUNT = re.compile(
    rf"[-+−(]?({_GROUPED}|{_SYMBOL}[-−]?{_ANY_NUMBER}|{_ANY_NUMBER}{_SYMBOL})[-)]?"
    r"|−[\d.]+|[\d.]+-|\(\d+\.\d+\)"
)
# These are as often codes ("16 GB", "10.12.13"), unless a column has many of them.
_DOUBTFUL = re.compile(
    rf"-?{_ANY_NUMBER}(\s?°[CF]?|\s[a-zµ]{{1,3}}(/[a-z]+)?)|\d{{1,3}}(\.\d{{3}}){{2}}"
    rf"|(\d\d[-.]\d\d[-.]\d\d|\d{{4}}[-/.]\d\d?[-/.]\d\d?)( {_CLOCK})?|{_CLOCK}"
)
_MOST = 0.8  # of a column's values

AS_NUMBERS = (
    "Have the file's reader parse it (in pandas.read_csv: decimal=, thousands=, na_values=)"
)
AS_DATES = (
    "Have the file's reader parse it (in pandas.read_csv: parse_dates=, date_format=, na_values=)"
)


def is_ambiguous(text: str) -> bool:
    """Tell whether text is an amount or a date that cannot be read without knowing its locale."""
    return bool(_AMOUNT.fullmatch(text) or _DATE.fullmatch(text))


def ambiguous_cell(text: str, row: int, label: str) -> ValueError:
    what, way_out = ("a date", AS_DATES) if _DATE.fullmatch(text) else ("a number", AS_NUMBERS)
    return ValueError(
        f"Input X contains {text!r} in row {row}, column {label}. It looks like {what}, but its "
        f"meaning depends on local custom. {way_out}, or convert it. If the column holds "
        f"categories, say so with categorical=[{label}]."
    )


def doubtful_text(texts: Collection[str], label: str) -> str | None:
    """Return a warning if a column's many distinct values look like measurements or times."""
    doubtful = list(filter(_DOUBTFUL.fullmatch, texts))
    if len(doubtful) < _MOST * len(texts):
        return None
    return (
        f"Column {label} looks like measurements or times, but holds text such as {doubtful[0]!r}, "
        "so each distinct value is learnt as a category. Convert it, and start again. If these "
        f"are categories, say so with categorical=[{label}]."
    )


def thousands_points(values: np.ndarray, label: str) -> str | None:
    """Return a warning if a column looks like 29, 447 and 2.143, where the last is 2143."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    is_whole = sizes == np.floor(sizes)
    if len(parts := sizes[~is_whole]) < 3 or parts.min() < 1:
        return None
    if len(whole := np.unique(sizes[is_whole])) < 10 or whole[-1] >= 1000:
        return None
    three_decimals = (parts.round(3) == parts).all() and (parts.round(2) != parts).mean() > 0.5
    if not three_decimals or np.median(whole) < 4 * np.median(parts):
        return None
    return (
        f"Column {label} has large whole numbers beside small ones with three decimals, such as "
        f"{parts[0]:.3f}. If that point separates thousands, tell the file's reader (in "
        "pandas.read_csv: thousands='.', decimal=','), and start again."
    )


def rounded_ids(values: np.ndarray, label: str) -> str | None:
    """Return a warning if a column of floats looks like long IDs that a gap has rounded."""
    if values[0] < INEXACT:  # As in nearly all columns, which then need no pass.
        return None
    known = values[~np.isnan(values)]
    if not (0 < len(known) < len(values) and INEXACT <= known.min() <= known.max() < 2.0**64):
        return None
    return (
        f"Column {label} holds floats of over 16 digits beside missing cells. If these are IDs, "
        "they have lost their last digits: have the file's reader keep them exact (in "
        "pandas.read_csv: dtype=str or dtype='Int64'), and start again."
    )
