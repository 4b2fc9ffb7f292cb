"""A boosted model as it predicts, and its compact form."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .categories import ClassRates
from .features import FeatureMaker, Layout, Rows
from .forest import Forest, add_steps, find_leaves, node_means, sum_values
from .keys import ARRIVAL, FIRST_SUM, N_ROWS, SOURCE, KeyTable


class FeatureBlocks(NamedTuple):
    """The features of a chunk, as `FeatureMaker.blocks` yields them."""

    shape: tuple[int, ...]  # of the chunk: (n_rows, n_columns)
    blocks: Iterable[tuple[slice, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Predictor:
    """Trees with every correction, threshold and scale folded in. Any thread may read it.

    For two classes it has one output, which scores the second. For more it has one for each.
    """

    layout: Layout
    forest: Forest
    intercept: np.ndarray  # of shape (n_outputs,)

    def scores(self, X: FeatureBlocks) -> np.ndarray:
        """Return the scores, of shape (n_rows, n_outputs)."""
        scores = np.empty((X.shape[0], len(self.intercept)))
        for block, features in X.blocks:
            leaves = find_leaves(self.forest, features)
            scores[block] = sum_values(self.forest, leaves).T + self.intercept
        return scores

    @cached_property
    def _split_columns(self) -> np.ndarray:
        """The two input columns behind each split, of shape (n_trees, depth, 2)."""
        return self.layout.columns.take(self.forest.features, axis=0)

    @cached_property
    def _means_and_base(self) -> tuple[np.ndarray, np.ndarray]:
        means = node_means(self.forest)
        return means, self.intercept + means[..., 1].sum(axis=1)

    def contributions(self, X: FeatureBlocks) -> np.ndarray:
        """Return the columns' shares and then the base: (n_rows, n_outputs, n_columns + 1)."""
        (n_rows, n_columns), (means, base) = X.shape, self._means_and_base
        shares = np.zeros((len(base), n_rows, n_columns + 1))
        for block, features in X.blocks:
            leaves = find_leaves(self.forest, features)
            for of_output, means_of_output in zip(shares, means, strict=True):
                add_steps(means_of_output, self._split_columns, leaves, of_output[block])
        shares[..., -1] = base[:, None]
        return shares.transpose(1, 0, 2)

    def importances(self, n_columns: int) -> np.ndarray:
        """Return each input column's share of what all splits have gained."""
        gains = np.bincount(self._split_columns.ravel(), self.forest.gains.repeat(2), n_columns)
        return gains / (gains.sum() or 1.0)

    def thresholds(self, feature: int) -> np.ndarray:
        """Return the distinct thresholds of the splits on a feature, in order."""
        features, thresholds = self.forest[:2]
        return np.unique(thresholds[(features == feature) & (thresholds < np.inf)])


class CompactModel(NamedTuple):
    """All that prediction needs. Each table is in the order of its keys.

    Attributes
    ----------
    maker : FeatureMaker
        Its categories and pairs have no counts, and all their statistics are frozen.
    spellings : dict or None
        The digest of each text in each category column, which only an export needs.
    """

    predictor: Predictor
    maker: FeatureMaker
    spellings: dict[int, dict[str, int]] | None

    def features(self, X: Rows) -> FeatureBlocks:
        return FeatureBlocks(X.shape, self.maker.blocks(X, 1.0))


def _needed_statistics(
    rates: ClassRates, sources: np.ndarray, span: slice, predictor: Predictor, unit: float
) -> KeyTable:
    """Return the statistics of the keys that some split tells from an unknown key."""
    keys, of_keys = rates.entries["keys"], rates.sources
    statistics = np.empty((1 + len(rates.rated), len(keys)))
    rates.describe(keys, unit, statistics)
    is_needed = np.zeros(len(keys), bool)
    features = np.arange(span.start, span.stop).reshape(len(statistics), len(sources))
    for source, of_source in zip(sources, features.T, strict=True):
        slots = np.flatnonzero(of_keys == source)
        for part, feature in enumerate(of_source):
            thresholds, unknown = predictor.thresholds(feature), float(part > 0)
            ranks = thresholds.searchsorted(np.nan_to_num(statistics[part, slots], nan=-np.inf))
            is_needed[slots] |= ranks != thresholds.searchsorted(unknown)
    table = rates.table_of(keys[is_needed], statistics[:, is_needed])
    table.sort()
    return table


def compact_maker(maker: FeatureMaker, predictor: Predictor, unit: float) -> FeatureMaker:
    """Return a maker that leads rows to the same leaves, and holds only what that takes."""
    layout, compact = maker.layout, FeatureMaker(maker.n_classes, maker.layout)
    spans, (categories, pairs, usuals) = layout.spans, (each[:, 0] for each in layout.recipes)
    for rates, new, sources, span in [
        (maker.categories, compact.categories, categories, spans.categories),
        (maker.pairs, compact.pairs, pairs, spans.pairs),
    ]:
        new.frozen = _needed_statistics(rates, sources, span, predictor, unit)

    is_used = np.zeros(len(layout) + 1, bool)
    is_used[predictor.forest.features[predictor.forest.thresholds < np.inf]] = True
    compact.usuals = table = deepcopy(maker.usuals)
    table.keep(np.isin(table.sources, usuals[is_used[spans.usuals]]))
    table.values[:, [N_ROWS, ARRIVAL, SOURCE]] = 0.0
    table.sort()
    has_splits = is_used[spans.words].reshape(len(layout.texts), len(layout.rated)).any(axis=1)
    for column in np.compress(has_splits, layout.texts).tolist():
        compact.words[column] = words = deepcopy(maker.words[column])
        words.values[:, [ARRIVAL, SOURCE]] = words.values[:, FIRST_SUM + len(layout.rated) :] = 0.0
        words.sort()
    return compact
