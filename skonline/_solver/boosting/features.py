"""What trees test: each number, a date's hour and weekday, and a category's statistics."""

from typing import Any, NamedTuple, Protocol

import numpy as np

# What a feature tells of its column. The rate of class k is the part RATE + k.
VALUE, HOUR, WEEKDAY, FREQUENCY, RATE = range(5)


class Schema(Protocol):
    """The positions of the input columns of each kind. A column that is still empty has none."""

    @property
    def numbers(self) -> list[int]: ...
    @property
    def dates(self) -> list[int]: ...
    @property
    def categories(self) -> list[int]: ...


class Rows(NamedTuple):
    """A chunk of a table."""

    schema: Any
    numbers: np.ndarray  # by row and input column; a date is its time
    calendar: np.ndarray  # by row: the hour of each date, then the weekday of each
    codes: np.ndarray  # by row and category column: a position in its `keys`, or -1 if missing
    keys: list[list[str]]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.numbers.shape

    def read_as(self, schema: Schema) -> "Rows":
        """Return the rows under a later schema, in which more columns have taken their kinds."""
        if schema is self.schema:
            return self
        dates = np.searchsorted(schema.dates, self.schema.dates)
        places, n_dates = (
            np.searchsorted(schema.categories, self.schema.categories),
            len(schema.dates),
        )
        calendar = widened(self.calendar.T, np.r_[dates, n_dates + dates], 2 * n_dates, np.nan)
        codes = widened(self.codes.T, places, len(schema.categories), -1)
        keys = dict(zip(self.schema.categories, self.keys, strict=True))
        return Rows(
            schema, self.numbers, calendar.T, codes.T, [keys.get(j, []) for j in schema.categories]
        )


class Layout:
    """The features in order: by part, and then by input column.

    A column that takes its kind late thus changes no other feature's place among the rest.
    """

    def __init__(self, schema: Schema, rated: np.ndarray) -> None:
        values = sorted(schema.numbers + schema.dates)
        self.schema, self.rated = schema, rated
        self.features = [(VALUE, column) for column in values]
        self.features += [(part, column) for part in (HOUR, WEEKDAY) for column in schema.dates]
        self.first_statistic = len(self.features)
        parts = [FREQUENCY, *(RATE + rated).tolist()]
        self.features += [(part, column) for part in parts for column in schema.categories]
        self.columns = np.array([column for _, column in self.features], np.intp)
        self._values = self.columns[: len(values)]

    def __len__(self) -> int:
        return len(self.features)

    def places_in(self, other: "Layout", positions: np.ndarray | None = None) -> np.ndarray:
        """Return each feature's place in a wider layout, where class k is ``positions[k]``."""
        place_of = {feature: place for place, feature in enumerate(other.features)}
        features = self.features
        if positions is not None:
            parts = [*range(RATE), *(RATE + positions).tolist()]
            features = [(parts[part], column) for part, column in features]
        return np.array([place_of[feature] for feature in features], np.uint32)

    def fill(self, X: Rows, rows: Any, statistics: np.ndarray) -> np.ndarray:
        """Return these rows by feature and row. `statistics` is by part, column and row."""
        n_values, n_rows = len(self._values), statistics.shape[-1]
        features = np.empty((len(self), n_rows))
        features[:n_values] = X.numbers[rows].take(self._values, axis=1).T
        features[n_values : self.first_statistic] = X.calendar[rows].T
        features[self.first_statistic :] = statistics.reshape(-1, n_rows)
        return features


def widened(array: np.ndarray, places: np.ndarray, length: int, fill: Any) -> np.ndarray:
    """Return `array` with its first axis spread over these places, and `fill` at the others."""
    wider = np.full((length, *array.shape[1:]), fill, array.dtype)
    wider[places] = array
    return wider
