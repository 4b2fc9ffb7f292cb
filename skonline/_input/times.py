"""Dates, time zones and durations, in any type or as ISO text.

A *zone* is held as text, which pickles can store: a name such as "Europe/Paris", or an offset
such as "+02:00". A time *on the clock* of a zone is what a clock there shows, counted in seconds
since that clock showed 1970.
"""

import datetime
import math
import re
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from skonline._input.cells import (
    DATE,
    DURATION,
    EMPTY,
    NUMBER,
    as_number,
    describe,
    is_number,
    kind_of,
)
from skonline._input.frames import Column, ZonedDates

DAY = 86_400  # seconds
_EPOCH = datetime.datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=datetime.UTC)
# The instants that a ``datetime`` can hold in every zone.
_FIRST_INSTANT, _LAST_INSTANT = -719_160 * DAY, 2_932_894 * DAY

_ISO_DAY = re.compile(r"[0-9]{4}([-/])[0-9]{2}\1[0-9]{2}")
_SECONDS = r"(?P<seconds>[0-9]+(\.[0-9]+)?)"
# As pandas writes durations and times of day to CSV, and to JSON.
_DURATIONS = (
    re.compile(rf"((?P<days>-?[0-9]+) days?,? \+?)?(?P<hours>\d\d?):(?P<minutes>\d\d):{_SECONDS}"),
    re.compile(rf"P(?P<days>-?[0-9]+)DT(?P<hours>[0-9]+)H(?P<minutes>[0-9]+)M{_SECONDS}S"),
    re.compile(r"(?P<days>-?[0-9]+) days"),
)
_UNITS = {"days": DAY, "hours": 3600, "minutes": 60, "seconds": 1}


# Zones.


def zone_of(moment: Any) -> str | None:
    """Return the zone of a ``datetime``, or None if it has none."""
    if (tzinfo := getattr(moment, "tzinfo", None)) is None:
        return None
    # zoneinfo and pytz tell a zone's name, and dateutil the file that it has read.
    name = getattr(tzinfo, "key", None) or getattr(tzinfo, "zone", None)
    if name or (name := repr(tzinfo).partition("zoneinfo/")[2].rstrip("')")):
        return name
    offset = moment.strftime("%z")
    return f"{offset[:3]}:{offset[3:5]}"


@cache
def tzinfo_of(zone: str) -> datetime.tzinfo:
    if zone == "UTC":  # It needs no database of zones, which Windows lacks.
        return datetime.UTC
    if zone[0] in "+-":
        return datetime.datetime.strptime(zone, "%z").tzinfo or datetime.UTC
    return ZoneInfo(zone)


def _utc_offset(instant: float, zone: str) -> float:
    since_1970 = datetime.timedelta(seconds=min(max(instant, _FIRST_INSTANT), _LAST_INSTANT))
    offset = (_UTC_EPOCH + since_1970).astimezone(tzinfo_of(zone)).utcoffset()
    return offset.total_seconds() if offset else 0.0


def _utc_offsets(instants: NDArray[np.float64], zone: str) -> NDArray[np.float64]:
    """Return the seconds by which a zone's clock is ahead at each instant."""
    days, day_of_row = np.unique(np.nan_to_num(instants) // DAY * DAY, return_inverse=True)
    ends = np.array([[_utc_offset(day + end, zone) for end in (0, DAY)] for day in days.tolist()])
    at_start, at_end = ends.reshape(-1, 2).T
    offsets = at_start[day_of_row]
    # Only on the days on which the clocks change is each instant looked up.
    rows = np.flatnonzero((at_start != at_end)[day_of_row] & ~np.isnan(instants))
    offsets[rows] = [_utc_offset(instant, zone) for instant in instants[rows].tolist()]
    return offsets


def wall_clock(instants: Any, zone: str | None) -> Any:
    """Return seconds since 1970 in UTC (a float or an array) as times on the clock of a zone."""
    if zone is None:
        return instants
    offsets = _utc_offsets if isinstance(instants, np.ndarray) else _utc_offset
    return instants + offsets(instants, zone)


def dates_on_clock(utc: NDArray[np.datetime64], zone: str) -> NDArray[np.datetime64]:
    """Do as `wall_clock` for NumPy's dates, which spares them a rounding."""
    return utc + _utc_offsets(seconds_of(utc), zone).astype(np.int64).astype("m8[s]")


# Single cells.


def as_moment(cell: Any) -> Any:
    """Return a date in the type that it has, ISO text as a ``datetime``, and None if missing.

    Raise ValueError for any other value.
    """
    if isinstance(cell, datetime.datetime) and cell == cell:  # pandas' NaT is one too.
        return cell
    kind = kind_of(cell)
    if kind == EMPTY:
        return None
    if kind == DATE:
        return cell
    if not isinstance(cell, str):
        raise ValueError
    return datetime.datetime.fromisoformat(cell.strip().replace("/", "-").replace(" UTC", "Z"))


def clock_seconds(moment: Any, zone: str | None) -> float:
    """Return the time of a result of `as_moment` on the clock of `zone`, or else on its own."""
    if moment is None:
        return math.nan
    if not isinstance(moment, datetime.datetime):
        return float(seconds_of(np.datetime64(moment)))
    if zone is not None and moment.tzinfo is not None:
        with suppress(OverflowError):  # The last day of 9999 may end in another zone.
            moment = moment.astimezone(tzinfo_of(zone))
    days = moment.toordinal() - _EPOCH.toordinal()
    seconds = ((days * 24 + moment.hour) * 60 + moment.minute) * 60 + moment.second
    return (seconds * 1_000_000 + moment.microsecond) / 1e6


def date_seconds(zone: str | None, cell: Any) -> float:
    """Read a cell of a column of dates, on the clock of the column's zone."""
    return clock_seconds(as_moment(cell), zone)


def duration_seconds(cell: Any) -> float:
    """Read a duration or a time of day, or NaN if it is missing. Raise ValueError for all else."""
    if kind_of(cell) == EMPTY:
        return math.nan
    if isinstance(cell, datetime.time):
        return clock_seconds(datetime.datetime.combine(_EPOCH, cell), None)
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return float(seconds_of(np.timedelta64(cell)))
    for pattern in _DURATIONS if isinstance(cell, str) else ():
        if match := pattern.fullmatch(cell.strip()):
            parts = match.groupdict("0").items()
            return round(sum(float(part) * _UNITS[unit] for unit, part in parts), 6)
    raise ValueError


def number_or_duration(cell: Any) -> float:
    return duration_seconds(cell) if kind_of(cell) == DURATION else as_number(cell)


def kind_of_time(text: str) -> str | None:
    """Return DATE or DURATION if text spells one in a standard way, and else None."""
    if text.rstrip().endswith("days"):  # It may stand among categories such as "1 month".
        return None
    with suppress(ValueError):
        if _ISO_DAY.match(text.strip()):
            as_moment(text)
            return DATE
        duration_seconds(text)
        return DURATION
    return None


def seconds_of(times: Any) -> Any:
    """Return NumPy's dates or durations in seconds, to the microsecond, with NaN for NaT."""
    micro = times.astype(f"{times.dtype.kind}8[us]")
    return np.where(np.isnat(micro), np.nan, micro.astype(np.int64) / 1e6)


def date_parts(seconds: Any) -> tuple[Any, Any, Any]:
    """Return the hour (with its fraction), the weekday (0 is Monday) and the time itself."""
    days = np.floor(seconds / DAY)
    since_monday = days + 3  # 1970 began on a Thursday.
    return (seconds - days * DAY) / 3600, since_monday - 7 * np.floor(since_monday / 7), seconds


# The times of events, of which none may be missing.


class Times(NamedTuple):
    """A time for each row."""

    # Of shape (n_rows,), and exact: numbers, timedelta64, or datetime64 (in UTC if there is a zone)
    values: NDArray[Any]
    kind: str  # NUMBER, DURATION or DATE
    zone: str | None

    @property
    def seconds(self) -> NDArray[np.float64]:
        """Dates as seconds since 1970, durations as seconds, and numbers as they are."""
        return self.values.astype(np.float64) if self.kind == NUMBER else seconds_of(self.values)


def read_times(column: Any, name: str, zone: str | None = None) -> Times:
    """Read a column of numbers, durations or dates, or refuse it by `name` and row.

    `zone` is the first zone of the stream, if it has had one; else the column's first is taken.
    Dates without a zone are on its clock.
    """
    if not hasattr(column, "__len__") or len(getattr(column, "shape", (0,))) != 1:
        raise ValueError(f"{name} must hold one time for each row; got shape {np.shape(column)}.")
    cells = Column(column.tolist() if np.ma.is_masked(column) else column)
    values = cells.typed
    if isinstance(values, ZonedDates):
        zone, values = zone or zone_of(values.first()), values.utc
    elif values is None or values.dtype.kind == "b" or (values.dtype.kind == "M" and zone):
        return _times_of_cells(cells.cells, name, zone)
    if (is_missing := values != values).any():
        raise ValueError(f"{name} is missing in row {is_missing.argmax()}.")
    if values.dtype.kind == "f" and np.isinf(values).any():
        raise ValueError(f"{name} is infinite in row {np.isinf(values).argmax()}.")
    return Times(values, {"m": DURATION, "M": DATE}.get(values.dtype.kind, NUMBER), zone)


def read_time(cell: Any, name: str, zone: str | None = None) -> tuple[float, str, str | None]:
    """Do as `read_times` for one cell, and return its seconds, its kind and the zone."""
    value, kind = _checked_time(cell, name, 0)
    if kind == DATE:
        zone = zone or zone_of(value)
        return clock_seconds(_in_utc(value, zone), None), kind, zone
    return float(value) if kind == NUMBER else duration_seconds(value), kind, zone


def _times_of_cells(cells: list[Any], name: str, zone: str | None) -> Times:
    checked = [_checked_time(cell, name, row) for row, cell in enumerate(cells)]
    values, kind = [value for value, _ in checked], checked[0][1] if checked else NUMBER
    for row, (_, other) in enumerate(checked):
        if other != kind:
            raise ValueError(
                f"Row {row} of {name} holds {other}s, and row 0 {kind}s: make them alike."
            )
    if kind == DATE:
        zone = zone or next(filter(None, map(zone_of, values)), None)
        return Times(np.array([_in_utc(value, zone) for value in values], "M8"), kind, zone)
    array = np.array(values, "m8" if kind == DURATION else None)
    return Times(array.astype(np.float64) if array.dtype == object else array, kind, zone)


def _checked_time(cell: Any, name: str, row: int) -> tuple[Any, str]:
    """Return a number, a duration or a date, and which of these it is."""
    kind = None
    with suppress(TypeError, ValueError):
        if isinstance(cell, str) and _ISO_DAY.match(cell.strip()):
            return as_moment(cell), DATE
        kind = kind_of(cell)
    if kind == EMPTY or (kind == NUMBER and math.isinf(cell)):
        raise ValueError(f"{name} is {'missing' if kind == EMPTY else 'infinite'} in row {row}.")
    if kind in (NUMBER, DATE, DURATION) and not isinstance(cell, bool | np.bool_ | datetime.time):
        return cell, kind
    raise ValueError(
        f"{name} must hold numbers or dates, but row {row} is "
        f"{cell if is_number(cell) else describe(cell)}. Write dates as in 2024-05-31 14:30, or "
        "parse them as the table is read, as pandas does with parse_dates."
    )


def _in_utc(moment: Any, zone: str | None) -> Any:
    """Return a date in UTC, without a zone. One that has none is on the clock of `zone`."""
    if zone is None:
        return moment
    if not isinstance(moment, datetime.datetime):
        moment = np.datetime64(moment, "us").item()
    if moment.tzinfo is None:
        moment = datetime.datetime.combine(moment.date(), moment.time(), tzinfo_of(zone))
    return moment.astimezone(datetime.UTC).replace(tzinfo=None)
