"""From the rows of a table to the features that trees split on."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from .categories import ClassRates, Usual, UsualValues, compress, most_keys
from .forest import BLOCK_ROWS
from .keys import MISSING, UNSEEN, CountTable, make_keys, source_of
from .words import WordCounts, WordModel


class Rows(NamedTuple):
    """A chunk of a table.

    Attributes
    ----------
    schema : Schema
        The reader's. Its lists `numbers`, `dates`, `categories` and `texts` hold the positions of
        the input columns that have each view. A column may have several, and never loses one.
    numbers : ndarray of shape (n_rows, n_columns)
        A date is its time in seconds, and a cell without a number is NaN.
    calendar : ndarray of shape (n_rows, 2 * n_dates)
        The hour of each date, and then the weekday of each.
    digests : ndarray of shape (n_rows, n_categories)
    words : list of WordCounts, one for each text column
    spellings : dict
        For rows to learn: by category column, the digest of each text that it holds.
    """

    schema: Any
    numbers: np.ndarray
    calendar: np.ndarray
    digests: np.ndarray
    words: list[WordCounts]
    spellings: dict[int, dict[str, int]]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.numbers.shape

    def read_as(self, schema: Any) -> "Rows":
        """Return the rows under a later schema, with its further views missing."""
        if schema is self.schema or schema == self.schema:
            return self
        old, n_dates = self.schema, len(schema.dates)
        dates = np.searchsorted(schema.dates, old.dates)
        calendar = widened(self.calendar.T, np.r_[dates, n_dates + dates], 2 * n_dates, np.nan)
        places = np.searchsorted(schema.categories, old.categories)
        digests = widened(self.digests.T, places, len(schema.categories), MISSING)
        known = dict(zip(old.texts, self.words, strict=True))
        words = [known.get(column) or WordCounts.empty(self.shape[0]) for column in schema.texts]
        return self._replace(schema=schema, calendar=calendar.T, digests=digests.T, words=words)


def widened(array: np.ndarray, places: np.ndarray, length: int, fill: Any) -> np.ndarray:
    """Return `array` with its first axis spread over these places, and `fill` at the others."""
    wider = np.full((length, *array.shape[1:]), fill, array.dtype)
    wider[places] = array
    return wider


class Part(Enum):
    """What a feature tells of its column."""

    VALUE = auto()
    HOUR = auto()
    WEEKDAY = auto()
    FREQUENCY = auto()
    RATE = auto()
    DEVIATION = auto()  # from the usual value in the partner's category
    WORDS = auto()


class Feature(NamedTuple):
    part: Part
    column: int
    partner: int  # the second column of a pair or a usual, and else `column` again
    label: int | None = None  # the class of a rate or of a text's score


class Spans(NamedTuple):
    """Where each kind of feature lies among all."""

    values: slice
    calendar: slice
    categories: slice
    pairs: slice
    usuals: slice
    words: slice


@dataclass(frozen=True)
class Layout:
    """Which features there are. A new one never changes the order of the others."""

    rated: tuple[int, ...]  # the classes whose rates and word scores are features
    values: tuple[int, ...] = ()  # the input columns that have a number, dates included
    dates: tuple[int, ...] = ()
    categories: tuple[int, ...] = ()
    texts: tuple[int, ...] = ()
    pairs: tuple[tuple[int, int], ...] = ()
    usuals: tuple[Usual, ...] = ()
    # The columns of numbers whose statistics as categories have shown that they tell something.
    codes: tuple[int, ...] = ()

    def with_views(self, schema: Any) -> Self:
        return replace(
            self,
            values=tuple(sorted(schema.numbers + schema.dates)),
            dates=tuple(schema.dates),
            categories=tuple(schema.categories),
            texts=tuple(schema.texts),
        )

    @cached_property
    def _groups(self) -> list[list[Feature]]:
        parts = [(Part.FREQUENCY, None), *((Part.RATE, label) for label in self.rated)]
        return [
            [Feature(Part.VALUE, j, j) for j in self.values],
            [Feature(part, j, j) for part in (Part.HOUR, Part.WEEKDAY) for j in self.dates],
            [Feature(part, j, j, label) for part, label in parts for j in self.categories],
            [Feature(part, *pair, label) for part, label in parts for pair in self.pairs],
            [Feature(Part.DEVIATION, usual.number, usual.category) for usual in self.usuals],
            [Feature(Part.WORDS, j, j, label) for j in self.texts for label in self.rated],
        ]

    @cached_property
    def features(self) -> list[Feature]:
        return [feature for group in self._groups for feature in group]

    @cached_property
    def offered(self) -> list[int]:
        """The features that trees may split on: all but the statistics of mere numbers."""
        idle = {*self.values} - {*self.codes}
        statistics = range(len(self.features))[self.spans.categories]
        return [
            place
            for place, feature in enumerate(self.features)
            if place not in statistics or feature.column not in idle
        ]

    def __len__(self) -> int:
        return len(self.features)

    @cached_property
    def spans(self) -> Spans:
        stops = np.cumsum([len(group) for group in self._groups]).tolist()
        return Spans(*map(slice, [0, *stops], stops))

    @cached_property
    def columns(self) -> np.ndarray:
        """Each feature's column and partner, of shape (n_features + 1, 2).

        The extra row serves a level without a split, which names feature 0 even if there is none.
        """
        return np.array([*((each.column, each.partner) for each in self.features), (0, 0)])

    @cached_property
    def recipes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What `make_keys` needs for the categories, for the pairs and for the usuals."""
        place = {column: place for place, column in enumerate(self.categories)}
        categories, pairs, usuals = (
            np.array(rows, np.int64).reshape(-1, 3)
            for rows in (
                [(source_of(j), place[j], -1) for j in self.categories],
                [(source_of(a, b), place[a], place[b]) for a, b in self.pairs],
                [(source_of(j, number), place[j], -1) for j, number, _, _ in self.usuals],
            )
        )
        return categories, pairs, usuals

    @cached_property
    def value_columns(self) -> np.ndarray:
        return np.array(self.values, np.intp)

    @cached_property
    def _usual_numbers(self) -> tuple[np.ndarray, np.ndarray]:
        places = np.searchsorted(self.values, [usual.number for usual in self.usuals])
        return places, np.array([(usual.origin, usual.scale) for usual in self.usuals])

    def compressed(self, features: np.ndarray) -> np.ndarray:
        """Return the number of each usual, of shape (n_usuals, n_rows), from the rows' values."""
        places, scales = self._usual_numbers
        numbers = features.take(places, axis=0)
        compress(numbers, scales)
        return numbers

    def places_in(self, other: "Layout", positions: np.ndarray | None = None) -> np.ndarray:
        """Return each feature's place in `other`, or -1. There, class k is ``positions[k]``."""
        place_of = {feature: place for place, feature in enumerate(other.features)}
        label_of: dict[Any, Any] = {} if positions is None else dict(enumerate(positions.tolist()))
        moved = (
            each._replace(label=label_of.get(each.label, each.label)) for each in self.features
        )
        return np.array([place_of.get(feature, -1) for feature in moved], np.intp)


class FeatureMaker:
    """All that turns rows into features: the layout, and the tables learnt from earlier rows.

    In its methods, features have the shape (n_features, n_rows), digests have the shape
    (n_categories, n_rows), and `unit` is the weight of a typical row.
    """

    stored: ClassVar[tuple[str, ...]] = (
        "n_classes",
        "layout",
        "categories",
        "pairs",
        "usuals",
        "words",
    )
    words: dict[int, WordModel]  # by input column
    layout: Layout

    def __init__(self, n_classes: int, layout: Layout) -> None:
        self.n_classes, self._rated = n_classes, np.array(layout.rated, np.int64)
        self.categories = ClassRates(n_classes, self._rated)
        self.pairs = ClassRates(n_classes, self._rated)
        self.usuals, self.words = UsualValues(), {}
        self.adopt(layout)

    def adopt(self, layout: Layout) -> None:
        self.words = {j: self.words.get(j) or WordModel(self._rated) for j in layout.texts}
        self.layout = layout

    @property
    def tables(self) -> list[CountTable]:
        return [self.categories, self.pairs, self.usuals, *self.words.values()]

    def describe(self, digests: np.ndarray, unit: float, features: np.ndarray) -> None:
        """Fill in the features of categories, pairs and usuals, given those of values."""
        layout = self.layout
        spans, (categories, pairs, usuals) = layout.spans, layout.recipes
        if layout.categories:
            self.categories.describe(
                make_keys(digests, categories), unit, features[spans.categories]
            )
        if layout.pairs:
            self.pairs.describe(make_keys(digests, pairs), unit, features[spans.pairs])
        if layout.usuals:
            features[spans.usuals] = layout.compressed(features)
            self.usuals.subtract_means(make_keys(digests, usuals), features[spans.usuals])

    def make(self, X: Rows, rows: Any, unit: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the features of these rows, with those of words still missing, and the digests."""
        layout, digests = self.layout, X.digests[rows].T
        spans, features = layout.spans, np.empty((len(layout.features), digests.shape[1]))
        features[spans.values] = X.numbers[rows].take(layout.value_columns, axis=1).T
        features[spans.calendar] = X.calendar[rows].T
        self.describe(digests, unit, features)
        return features, digests

    def texts(
        self, X: Rows, rows: Any, features: np.ndarray
    ) -> Iterator[tuple[WordModel, WordCounts, np.ndarray, np.ndarray]]:
        """For each text column, yield what is needed to fill in its features, which are set to NaN.

        That is its model, the rows that have words, their positions, and a view of the features.
        """
        scores = features[self.layout.spans.words].reshape(len(X.words), len(self._rated), -1)
        scores[:] = np.nan
        for model, words, of_column in zip(self.words.values(), X.words, scores, strict=True):
            texts, filled = words.take(rows)
            if len(filled):
                yield model, texts, filled, of_column

    def blocks(self, X: Rows, unit: float) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield all features of X, for one block of rows at a time."""
        for start in range(0, len(X.numbers), BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            features = self.make(X, block, unit)[0]
            for model, texts, filled, scores in self.texts(X, block, features) if X.words else ():
                scores[:, filled] = model.score(texts)
            yield block, features

    def count(self, rows: dict[str, np.ndarray], now: int) -> None:
        """Add rows to the tables of categories, pairs and usuals. They are as in a `Sample`."""
        layout, digests, weights = self.layout, rows["digests"], rows["weights"]
        for table, recipes in zip((self.categories, self.pairs), layout.recipes, strict=False):
            slots = table.admit(make_keys(digests, recipes), recipes[:, 0], now)
            table.count(slots, rows["labels"], weights)
        if layout.usuals:
            recipes, numbers = layout.recipes[2], layout.compressed(rows["features"])
            keys = make_keys(digests, recipes) * np.isfinite(numbers)
            self.usuals.count(self.usuals.admit(keys, recipes[:, 0], now), numbers, weights)

    def knows(self, column: int, digests: np.ndarray) -> np.ndarray:
        """Tell which of a column's categories have counts or a usual value."""
        holders: list[tuple[CountTable, int]] = [(self.categories, source_of(column))]
        holders += [
            (self.usuals, source_of(column, usual.number))
            for usual in self.layout.usuals
            if usual.category == column
        ]
        is_known = np.zeros(len(digests), bool)
        for table, source in holders:
            keys = make_keys(digests[None], np.array([[source, 0, -1]]))[0]
            is_known |= table.find(keys) != UNSEEN
        return is_known

    def evict(self, now: int) -> None:
        for table in self.tables:
            table.evict(most_keys(self.n_classes), now)

    def decay(self, factor: float) -> None:
        for table in self.tables:
            table.decay(factor)

    def with_classes(self, positions: np.ndarray, n_classes: int) -> "FeatureMaker":
        """Return a copy for more classes, in which class k is ``positions[k]``."""
        new = FeatureMaker(n_classes, replace(self.layout, rated=tuple(range(n_classes))))
        new.categories = self.categories.with_classes(positions, n_classes)
        new.pairs = self.pairs.with_classes(positions, n_classes)
        new.usuals = deepcopy(self.usuals)
        new.words = {j: each.with_classes(positions, n_classes) for j, each in self.words.items()}
        return new
