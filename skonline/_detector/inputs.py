"""The table that the estimator is given: the events' own columns, and what their history said."""

import datetime
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from skonline._detector.events import NO_COLUMNS, Events
from skonline._detector.history import History, HistoryFeature
from skonline._detector.settings import N_FOLLOWED, DetectorSettings
from skonline._detector.waiting import LOCAL_TIME, Rows, WaitingEvents, index_of
from skonline._input.cells import CATEGORY, DATE, DURATION, EMPTY, NUMBER, kind_of
from skonline._input.table import BOTH, TEXT, Schema, Table, date_parts

# An estimator counts a category's labels up to the row that it learns, but when it scores, those
# counts are `label_delay` old. That misleads it if positives come in bursts, as at a hacked
# terminal. So where over this share of them do, it sees an ID only after this many events.
_BURSTY, _FREQUENT = 0.05, 300


def choose_followed(
    settings: DetectorSettings, schema: Schema, numbers: np.ndarray
) -> list[list[int]]:
    """Return the columns to follow for each entity, given the `numbers` of the first events.

    By default, these are the columns that look most like amounts: those with fractions first, and
    then those with most distinct values. Flags, and counters that only rise, are left out.
    """
    ranked = []
    for column in schema.numbers:
        values = numbers[np.isfinite(numbers[:, column]), column]
        n_distinct = len(np.unique(values))
        if n_distinct > 2 and (np.diff(values) < 0).any():
            ranked.append((not (values % 1).any(), -n_distinct, schema.names[column], column))
    default = [column for *_, column in sorted(ranked)[:N_FOLLOWED]]
    return [
        default if names is None else [schema.names.index(name) for name in names]
        for names in settings.entities.values()
    ]


@dataclass(frozen=True)
class Inputs:
    """Makes the estimator's tables from waiting events.

    The columns are the events' own, then the entities, the hour and the weekday, and the history's
    features. The first are sorted by name, as the order of a dict's keys means nothing.

    Attributes
    ----------
    order : list of int
        The positions of the first columns in the events' own table.
    schema : Schema
        That of the whole table. It has only the views that the rows learnt have had, so it does not
        depend on how many later events have been read.
    fewest_events : list of int
        For each entity column, the earlier events that an entity needs for its ID to be shown.
    is_dated : bool
    """

    order: list[int]
    schema: Schema
    fewest_events: list[int]
    is_dated: bool

    @classmethod
    def start(cls, settings: DetectorSettings, own: Schema, history: History) -> "Inputs":
        order = sorted(range(len(own.names)), key=own.names.__getitem__)
        names = [own.names[column] for column in order] + list(settings.entities)
        kinds = [EMPTY] * len(order) + [CATEGORY] * len(settings.entities)
        made = [f"{part} of {settings.time}" for part in ("hour", "weekday") if settings.is_dated]
        made += [feature.name for feature in features_of(settings, own, history)]
        for name in made:
            while name in names:
                name += " (from the history)"
            names.append(name)
            kinds.append(NUMBER)
        schema = NO_COLUMNS.extended(names, kinds)
        return cls(order, schema, [_FREQUENT] * len(settings.entities), settings.is_dated)

    def having_seen(
        self, waiting: WaitingEvents, rows: Rows, own: Schema, burst_shares: np.ndarray
    ) -> "Inputs":
        """Return the inputs with any further views that these rows have.

        `burst_shares` has each entity column's share of positives that came in bursts.
        """
        old = self.schema
        kinds, sentences = list(old.kinds), set(old.sentences)
        has_number = np.isnan(waiting.numbers[rows]).sum(axis=0) < len(rows)
        for place, column in enumerate(self.order):
            is_number = kinds[place] in (NUMBER, BOTH) or has_number[column]
            is_category = kinds[place] in (CATEGORY, BOTH) or _has_any(waiting.keys, column, rows)
            has_words = place in old.texts or _has_any(waiting.texts, column, rows)
            if own.kinds[column] in (DATE, DURATION, TEXT):
                kinds[place] = own.kinds[column] if is_number or has_words else kinds[place]
            elif is_number or is_category:
                kinds[place] = (
                    BOTH if is_number and is_category else NUMBER if is_number else CATEGORY
                )
                if has_words:
                    sentences.add(place)
        schema = replace(old, kinds=tuple(kinds), sentences=tuple(sorted(sentences)))
        fewest = [_FREQUENT if share > _BURSTY else 0 for share in burst_shares]
        new = replace(self, schema=schema, fewest_events=fewest)
        return self if new == self else new

    def table(self, waiting: WaitingEvents, rows: Rows) -> Table:
        """Return the table of some waiting events."""
        n_own, schema, at = len(self.order), self.schema, index_of(rows)
        numbers = np.empty((len(rows), len(schema.names)))
        numbers[:, :n_own] = waiting.numbers[at].take(self._order, axis=1)
        first = n_own + len(self.fewest_events)
        numbers[:, n_own:first] = np.nan
        if self.is_dated:
            local = waiting.answers[at, LOCAL_TIME]
            parts = date_parts(local.item() if len(rows) == 1 else local)
            numbers[:, first], numbers[:, first + 1] = parts[:2]
            first += 2
        numbers[:, first:] = waiting.features[at]

        columns = [waiting.keys[column][at].tolist() for column in self._categories]
        for column, fewest in enumerate(self.fewest_events):
            cells = waiting.entity_keys[at, column].tolist()
            if fewest:
                counts = waiting.n_earlier[at, column].tolist()
                cells = [cell if counts[k] >= fewest else "" for k, cell in enumerate(cells)]
            columns.append(cells)
        keys: list[list[str]]
        if len(rows) == 1:
            codes = [0 if cell else -1 for (cell,) in columns]
            keys = [cells if cells[0] else [] for cells in columns]
        else:
            codes, keys = [], []
            for cells in columns:
                code_of = {"": -1}
                codes += [code_of.setdefault(cell, len(code_of) - 1) for cell in cells]
                keys.append(list(code_of)[1:])
        texts = [waiting.texts[self.order[place]][at].tolist() for place in schema.texts]
        by_row = np.array(codes, np.int32).reshape(len(columns), len(rows)).T
        return Table(schema, numbers, by_row, keys, list(keys), texts)

    def value_of(
        self,
        column: int,
        numbers: list[float],
        features: list[HistoryFeature],
        events: Events,
        event: int,
    ) -> Any:
        """Return a cell of the table as a reviewer would read it, in a type that JSON has.

        `numbers` is the event's row of the table, and `event` its position among `events`.
        """
        if column < len(self.order) + len(self.fewest_events):
            return _plain(events.cell(event, self.schema.names[column]))
        value, place = numbers[column], column - (len(numbers) - len(features))
        if place >= 0:
            _, readable, usual = features[place]
            value = readable(value) if usual is None else readable(value, numbers[column + usual])
        return None if math.isnan(value) else float(f"{value:.4g}")

    @cached_property
    def _order(self) -> np.ndarray:
        return np.array(self.order, np.intp)

    @cached_property
    def _categories(self) -> list[int]:
        return [self.order[place] for place in self.schema.categories if place < len(self.order)]


def features_of(settings: DetectorSettings, own: Schema, history: History) -> list[HistoryFeature]:
    return history.features(list(settings.entities), list(own.names), settings.is_dated)


def _has_any(columns: dict[int, np.ndarray], column: int, rows: Rows) -> bool:
    return column in columns and any(columns[column][rows])


def _plain(cell: Any) -> Any:
    if kind_of(cell) == EMPTY:
        return None
    if isinstance(cell, np.generic) and cell.dtype.kind in "biufU":
        cell = cell.item()
    if isinstance(cell, str | int) or (isinstance(cell, float) and math.isfinite(cell)):
        return cell
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)
