"""Reading events: their times, IDs and entities, and the other columns as a raw table."""

import reprlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skonline._detector.settings import DetectorSettings
from skonline._input import frames
from skonline._input.cells import EMPTY, NUMBER, kind_of
from skonline._input.columns import compare_names
from skonline._input.table import Schema, Table, category_key, read_codes, read_table
from skonline._input.times import read_time, read_times, wall_clock

MAX_COLUMNS = 1000
NO_COLUMNS = Schema((), named=True, kinds=(), evidence=(), zones=())


@dataclass(frozen=True)
class EventFormat:
    """What the events so far have shown of their form. Reading events may give a new one.

    Attributes
    ----------
    schema : Schema
        That of the columns other than the time, the ID and the entities.
    declared : dict
        The kinds that the estimator's parameters give to some columns.
    hidden : tuple of str
        The columns that have held the times of labels, and so are no features.
    zone : str or None
        The first time zone that the times had.
    began_naive : bool or None
        Whether the first time had no zone, or None before it. Times are then counted on the zone's
        clock, and else in UTC.
    """

    schema: Schema = NO_COLUMNS
    declared: dict[str, str] = field(default_factory=dict)
    hidden: tuple[str, ...] = ()
    zone: str | None = None
    began_naive: bool | None = None

    def on_clock(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the stream's times as its zone's clock shows them."""
        if self.zone is None or self.began_naive:
            return times
        if len(times) == 1:
            return np.array([wall_clock(times.item(), self.zone)])
        return wall_clock(times, self.zone)


class Events(NamedTuple):
    """A batch of events that has been read and checked.

    Attributes
    ----------
    X : frame or list of dicts
        The events as they were given, but in the order of the other attributes.
    format : EventFormat
        The format that holds after them.
    times : ndarray of shape (n_events,)
    ids : list of str or None
        The key of each ID, if there are IDs.
    entities : list of list of str
        The keys of each event's entities, which are empty where one is missing.
    table : Table
        The other columns. Each row has only the views that were open when it came.
    ignored : list of str
        The columns that have come too late to be features.
    cells : dict
        The columns that `cell` has read so far. Taking single cells from a frame is slow.
    is_positive, known_at : ndarray of shape (n_events,) or None
        In a replay, the labels, and the times after which they may be seen.
    order : ndarray of shape (n_events,) or None
        The place of each event in the caller's X, if they were sorted.
    """

    X: Any
    format: EventFormat
    times: NDArray[np.float64]
    ids: list[str] | None
    entities: list[list[str]]
    table: Table
    ignored: list[str]
    cells: dict[str, list[Any]]
    is_positive: NDArray[np.bool_] | None = None
    known_at: NDArray[np.float64] | None = None
    order: NDArray[np.intp] | None = None

    def cell(self, position: int, name: str) -> Any:
        """Return a cell as it was given."""
        if isinstance(self.X, list):
            return self.X[position].get(name)
        if name not in self.cells:
            self.cells[name] = frames.Column(self.X[name]).cells
        return self.cells[name][position]


def as_events(X: Any) -> Any:
    """Return X as a frame or a list of dicts."""
    if isinstance(X, dict | Mapping):
        return [X]
    if isinstance(X, list | tuple) and all(isinstance(event, Mapping) for event in X):
        return list(X)
    if not frames.is_frame(X):
        raise TypeError(
            "Events must have named columns: give a pandas, polars or Arrow frame, a list of dicts "
            f"or one dict. Got {type(X).__name__}."
        )
    return X


def names_in(X: Any) -> list[str]:
    """Return the columns of a frame, or all the keys of some dicts."""
    if isinstance(X, list):
        labels = list(dict.fromkeys(chain.from_iterable(X)))
    else:
        labels = frames.column_names(X)
    if (names := frames.text_names(labels)) is None and labels:
        raise TypeError(f"The names of columns must be text, got {reprlib.repr(labels)}.")
    return names or []


def read_events(
    X: Any,
    settings: DetectorSettings,
    format: EventFormat,
    *,
    is_open: bool,
    sort: bool = False,
    only_scored: bool = False,
) -> Events:
    """Read all of some events, of which there is at least one, or refuse them.

    Parameters
    ----------
    X : frame or list of dicts
    settings, format
        The detector's parameters, and the format of the events so far.
    is_open : bool
        Whether new columns still become features.
    sort : bool
        Whether to put the events in the order of their times.
    only_scored : bool
        Whether the events leave no trace. They then need no IDs.
    """
    names = names_in(X)
    if format.began_naive is None:
        _check_named_columns(X, settings, format)
    times, format = _read_times(X, settings, format)
    ids = None
    if settings.id is not None and (settings.id in names or not only_scored):
        ids = read_keys(_column(X, settings.id, "id"), f"id (column {settings.id!r})")
        if "" in ids and not only_scored:
            raise ValueError(f"id (column {settings.id!r}) is missing in row {ids.index('')}.")
    keys = [
        read_keys(_column(X, name, "entities"), f"The entity {name!r}")
        for name in settings.entities
    ]
    entities = list(map(list, zip(*keys, strict=True))) if keys else [[]] * len(times)

    order = None
    if sort and (times[1:] < times[:-1]).any():
        order = np.argsort(times, kind="stable")
        X, times, entities = frames.copy_rows(X, order), times[order], [entities[k] for k in order]
        ids = ids and [ids[k] for k in order]

    schema = format.schema
    special = {settings.time, settings.id, *settings.entities, *format.hidden}
    new = [name for name in names if name not in schema.name_set and name not in special]
    if new and is_open:
        if len(schema.names) + len(new) > MAX_COLUMNS:
            raise ValueError(f"The events have more columns than the limit of {MAX_COLUMNS:,}.")
        schema, new = schema.extended(new, [format.declared.get(name, EMPTY) for name in new]), []
    if not (schema.names or settings.entities or settings.is_dated):
        raise ValueError("The events need a column to learn from, besides their time and ID.")
    try:
        table = _read_others(X, names, schema)
    except (TypeError, ValueError) as error:
        if "categorical=" in str(error):
            error.add_note("For a Detector: estimator=StreamBoostClassifier(categorical=[...]).")
        if order is not None:
            error.add_note("The rows are counted in the order of their times.")
        raise
    if table.schema is not format.schema:
        format = replace(format, schema=table.schema)
        _check_followed(settings, table.schema)
    return Events(X, format, times, ids, entities, table, new, {}, order=order)


def read_usual_event(
    event: Mapping[str, Any], settings: DetectorSettings, format: EventFormat
) -> Events | None:
    """Do as `read_events` for one dict, but sooner. Return None if anything is new or wrong."""
    others = dict(event)
    try:
        seconds, kind, zone = read_time(others.pop(settings.time), "time", format.zone)
        ids = None if settings.id is None else [category_key(others.pop(settings.id))]
        entities = [category_key(others.pop(name, None)) for name in settings.entities]
        is_usual = zone == format.zone and (kind != NUMBER) == settings.is_dated and ids != [""]
        if not (is_usual and others):
            return None
        table = read_table([others], format.schema, learn=True)
    except (KeyError, TypeError, ValueError):
        return None
    if table.schema is not format.schema:
        return None
    times = np.array([wall_clock(seconds, zone) if format.began_naive else seconds])
    return Events([event], format, times, ids, [entities], table, [], {})


def read_keys(column: Any, name: str) -> list[str]:
    """Return the key of each ID in a column, which is empty for a missing one."""
    codes, keys = read_codes(column, name)
    return np.array([*keys, ""], object)[codes].tolist()


def read_label_times(label_time: Any, events: Events, settings: DetectorSettings) -> np.ndarray:
    """Return when each label became known. One with no such time is known when its event settles.

    `label_time` has an entry for each event, in the caller's order.
    """
    n_events, format = len(events.times), events.format
    known_at = events.times + settings.label_delay
    if label_time is None:
        return known_at
    if not hasattr(label_time, "__len__") or len(label_time) != n_events:
        raise ValueError(
            f"label_time must be a column's name, or hold a time for each of the {n_events} events."
        )
    column = frames.Column(label_time)
    if (typed := column.typed) is None:
        is_given = np.array([kind_of(cell) != EMPTY for cell in column.cells])
    else:
        values = typed.utc if isinstance(typed, frames.ZonedDates) else typed
        is_given = values == values
    if not len(rows := np.flatnonzero(is_given)):
        return known_at
    found = read_times(frames.copy_rows(label_time, rows), "label_time", format.zone)
    if (found.kind != NUMBER) != settings.is_dated or found.zone != format.zone:
        raise ValueError(
            "label_time and time must be alike: both numbers, or both dates, and label_time "
            "without a time zone if time has none."
        )
    given = np.full(n_events, np.nan)
    given[rows] = wall_clock(found.seconds, found.zone) if format.began_naive else found.seconds
    order = np.arange(n_events) if events.order is None else events.order
    if (is_early := given[order] < events.times).any():
        raise ValueError(
            f"label_time is before the event's own time in row {order[is_early].min()}. It must be "
            "the moment at which the label became known."
        )
    return np.where(np.isnan(given[order]), known_at, given[order])


def _column(X: Any, name: str, parameter: str) -> Any:
    if isinstance(X, list):
        return [event.get(name) for event in X]
    return frames.column_of(X, name, parameter)


def _check_named_columns(X: Any, settings: DetectorSettings, format: EventFormat) -> None:
    """Refuse a stream's first events if a parameter names a column that they lack."""
    followed = chain.from_iterable(filter(None, settings.entities.values()))
    named = {
        "time": [settings.time],
        "id": [] if settings.id is None else [settings.id],
        "entities": [*settings.entities, *followed],
    }
    for parameter, names in named.items():
        for name in names:
            try:
                frames.column_of(X, name, parameter)
            except ValueError as error:
                if isinstance(X, list) and parameter == "entities":
                    error.add_note("The first events need that key, even if its value is None.")
                raise


def _check_followed(settings: DetectorSettings, schema: Schema) -> None:
    allowed = {schema.names[column] for column in schema.numbers + schema.empty}
    for entity, names in settings.entities.items():
        if others := [name for name in names or () if name not in allowed]:
            raise ValueError(
                f"entities[{entity!r}] names {others[0]!r}, but only a column of numbers can be "
                "followed, and not the time, the ID or an entity."
            )


def _read_times(
    X: Any, settings: DetectorSettings, format: EventFormat
) -> tuple[NDArray[np.float64], EventFormat]:
    column, name = _column(X, settings.time, "time"), f"time (column {settings.time!r})"
    found = read_times(column, name, format.zone)
    times, kind, zone = found.seconds, found.kind, found.zone
    if (kind != NUMBER) != settings.is_dated:
        raise _wrong_kind_of_time(name, kind, is_first=format.began_naive is None)
    if format.began_naive is None:
        began_naive = read_times(frames.slice_rows(column, 0, 1), name).zone is None
        format = replace(format, began_naive=began_naive)
    if zone != format.zone:
        format = replace(format, zone=zone)
    return wall_clock(times, zone) if format.began_naive else times, format


def _wrong_kind_of_time(name: str, kind: str, is_first: bool) -> ValueError:
    if not is_first:
        return ValueError(f"{name} holds {kind}s, but the earlier events' times were not.")
    if kind != NUMBER:
        return ValueError(f"{name} holds {kind}s, so label_delay must be a duration such as '7D'.")
    return ValueError(
        f"{name} holds numbers, so label_delay must be a number in their unit, and so must period. "
        "Or give dates: pandas' to_json writes them with date_format='iso'."
    )


def _read_others(X: Any, names: list[str], schema: Schema) -> Table:
    """Read the schema's columns. A dict may lack some, but a frame may not."""
    if not schema.names:
        return Table(schema, np.empty((len(X), 0)), np.empty((len(X), 0), np.int32), [], [])
    if isinstance(X, list):
        others = [{name: event.get(name) for name in schema.names} for event in X]
    else:
        if not schema.name_set.issubset(names):
            present = [name for name in schema.names if name in names]
            compare_names(present, schema.names, "Detector")
        is_arrow = hasattr(type(X), "column_names")
        others = X.select(schema.names) if is_arrow else X[list(schema.names)]
    return read_table(others, schema, learn=True, owner="Detector").as_of_each_row()
