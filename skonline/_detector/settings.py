"""The checked parameters of a detector."""

import datetime
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from skonline._input.options import check_count
from skonline._input.times import DAY
from skonline._solver.events.history import N_ENTITY_FEATURES, N_HABIT_FEATURES

MAX_ENTITY_COLUMNS, MAX_FOLLOWED = 16, 8
# The most numbers that an entity follows by default.
N_FOLLOWED = 3

_SECONDS = {
    **dict.fromkeys(["ms", "millisecond", "milliseconds"], 0.001),
    **dict.fromkeys(["s", "sec", "second", "seconds"], 1.0),
    **dict.fromkeys(["min", "minute", "minutes"], 60.0),
    **dict.fromkeys(["h", "hr", "hour", "hours"], 3600.0),
    **dict.fromkeys(["d", "day", "days"], DAY),
    **dict.fromkeys(["w", "week", "weeks"], 7 * DAY),
}
_TERM = re.compile(r"(\d+\.?\d*|\.\d+|) ?([a-z]+) ?")
_FIRST_MONDAY = 4 * DAY


@dataclass(frozen=True)
class DetectorSettings:
    """Spans are in seconds if `is_dated`, and else in the unit of the times.

    The fields that are compared shape the state, and have the names of their parameters.
    """

    time: str
    id: str | None
    # For each entity column, the numbers to follow, or None to have them chosen.
    entities: dict[str, list[str] | None]
    label_delay: float
    pos_label: Any
    is_dated: bool = field(compare=False)
    max_alerts: int | None = field(compare=False)
    period: float = field(compare=False)
    # A time at which a period starts.
    origin: float = field(compare=False)

    @property
    def day(self) -> float:
        """The unit of the half-lives. Plain numbers are scaled as if labels took a week."""
        return float(DAY) if self.is_dated else self.label_delay / 7 or 1.0

    @cached_property
    def most_features(self) -> int:
        """The most features that the history can give."""
        n_followed = (
            N_FOLLOWED if names is None else len(names) for names in self.entities.values()
        )
        return len(self.entities) * N_ENTITY_FEATURES + sum(n_followed) * N_HABIT_FEATURES


def check_settings(detector: Any) -> DetectorSettings:
    """Check a detector's parameters, but for its estimator."""
    time = _check_name(detector.time, "time")
    id_ = None if detector.id is None else _check_name(detector.id, "id")
    entities = _check_entities(detector.entities)
    if len({time, id_, *entities}) < 2 + len(entities):
        raise ValueError("time, id and entities must name different columns.")
    if not isinstance(detector.verbose, bool):
        check_count(detector.verbose, "verbose", at_least=0)
    if (max_alerts := detector.max_alerts) is not None:
        max_alerts = check_count(max_alerts, "max_alerts", at_least=0)

    delay, is_dated = _check_span(detector.label_delay, "label_delay")
    period, period_is_dated = _check_span(detector.period, "period")
    if period == 0:
        raise ValueError(f"period must be above 0, got {detector.period!r}.")
    if period_is_dated != is_dated:
        if max_alerts is not None or is_dated:
            raise ValueError(
                f"label_delay is {detector.label_delay!r} and period is {detector.period!r}. Both "
                "must be durations such as '1D' if times are dates, and else numbers."
            )
        period = delay / 7 or 1.0  # With no cap, the default period only groups the tallies.
    in_weeks = isinstance(detector.period, str) and "w" in detector.period.lower()
    origin = _FIRST_MONDAY if in_weeks and is_dated else 0.0
    pos_label = detector.pos_label
    return DetectorSettings(
        time, id_, entities, delay, pos_label, is_dated, max_alerts, period, origin
    )


def _check_name(name: object, parameter: str) -> str:
    if not isinstance(name, str):
        raise TypeError(f"{parameter} must be the name of a column, got {name!r}.")
    return str(name)


def _check_names(names: object, parameter: str, most: int) -> list[str]:
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise TypeError(f"{parameter} must be a list of column names, got {names!r}.")
    listed = [_check_name(name, f"Each of {parameter}") for name in names]
    if len(set(listed)) < len(listed):
        raise ValueError(f"{parameter} names a column twice: {listed}.")
    if len(listed) > most:
        raise ValueError(f"{parameter} names {len(listed)} columns, but the limit is {most}.")
    return sorted(listed) if isinstance(names, set | frozenset) else listed


def _check_entities(entities: object) -> dict[str, list[str] | None]:
    names = _check_names(() if entities is None else entities, "entities", MAX_ENTITY_COLUMNS)
    if not isinstance(entities, Mapping):
        return dict.fromkeys(names)
    return {
        name: _check_names(entities[name], f"entities[{name!r}]", MAX_FOLLOWED) for name in names
    }


def _check_span(span: object, name: str) -> tuple[float, bool]:
    """Return the length of a span of time, and whether it is a duration and not a plain number."""
    if isinstance(span, str):
        text = span.strip().lower()
        terms = _TERM.findall(text)
        # In pandas, "MS" is a month, which must not be taken for a millisecond.
        is_known = all(unit in _SECONDS for _, unit in terms) and "MS" not in span
        if not (terms and is_known) or _TERM.sub("", text):
            raise ValueError(
                f"{name} must be a duration such as '7D', '12h' or '30min', in the units W, D, h, "
                f"min, s and ms; got {span!r}."
            )
        length = sum(float(count or 1) * _SECONDS[unit] for count, unit in terms)
    elif isinstance(span, datetime.timedelta):
        length = span.total_seconds()
    elif isinstance(span, np.timedelta64):
        length = float(span / np.timedelta64(1, "s"))
    elif isinstance(span, Real) and not isinstance(span, bool):
        length = float(span)
    else:
        raise TypeError(
            f"{name} must be a duration such as '7D', or a number if times are; got {span!r}."
        )
    if not 0 <= length < math.inf:
        raise ValueError(f"{name} must be finite and not negative, got {span!r}.")
    return length, isinstance(span, str | datetime.timedelta | np.timedelta64)
