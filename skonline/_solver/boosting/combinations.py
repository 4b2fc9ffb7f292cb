"""Choosing further features: numbers as codes, pairs of categories, and numbers against a usual.

The evidence is in the *residuals* y − p that sampled rows had before they were learnt. A
candidate's value in each row comes from earlier rows only. If it tells nothing that the model
lacked, its products with the residuals have a mean of 0, and their sum can be tested.
"""

from collections.abc import Generator
from copy import copy, deepcopy
from dataclasses import replace
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from ..jit import kernel
from .categories import Usual, compress
from .features import FeatureMaker, Layout, Part
from .keys import MISSING, TOTAL, make_keys, source_of
from .sample import Sample
from .schedule import round_length

# All pairs together may add this many features, and the usuals this many.
MOST_PAIR_FEATURES, MOST_USUALS = 32, 8
# Candidates come from the columns that the trees use most, and from a few more at random.
_BEST_COLUMNS, _RANDOM_COLUMNS = 7, 2
# The evidence is from this many of the latest sampled rows, in at most this many tasks.
_FEWEST_ROWS, MOST_EVIDENCE, _MOST_TASKS = 500, 1 << 16, 4
# A candidate needs this many standard errors, and must promise to save this share of the loss.
_LEAST_Z, _LEAST_SAVING, _MOST_COST = 2.5, 0.002, 7
# A pair must save this many times more if it has numbers that have not shown themselves as codes.
# Else it is likely to stand for ranges of them, which trees learn better by themselves.
_DOUBT = 15.0
# Trees can tell this many numbers apart without their statistics.
_FEW_NUMBERS = 32
# A category must explain this share of a number's variance. Else the number alone says as much.
_LEAST_EXPLAINED = 0.1
# The edges of the bins in which deviations are tested, in units of their mean size.
_DEVIATION_EDGES = np.array([-4, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 4])
# The edges of the bins in which a category's number of rows is tested.
_COUNT_EDGES = np.array([0.5, 2.5, 10])
Pair = tuple[int, int]


@kernel
def _earlier_ratios(
    keys: np.ndarray,
    above: np.ndarray,
    below: np.ndarray,
    prior: float,
    lag: int,
    sums: np.ndarray,
    ratios: np.ndarray,
) -> None:
    """For each row, find Σ above / (prior + Σ below) over its key's rows from over `lag` before.

    Keys that share a row of the scratch array `sums` only add noise.
    """
    mask = np.uint64(len(sums) - 1)
    for row in range(len(keys)):
        old = row - lag - 1
        if old >= 0 and keys[old] != MISSING:
            sums[keys[old] & mask, 0] += above[old]
            sums[keys[old] & mask, 1] += below[old]
        place = keys[row] & mask
        ratios[row] = sums[place, 0] / (prior + sums[place, 1])


class _Evidence:
    """The latest sampled rows in the order of the stream. The later half is tested."""

    def __init__(self, sample: Sample, layout: Layout, unit: float, random: Any) -> None:
        rows = sample.rows
        self.order = order = rows["times"].argsort(kind="stable")[-MOST_EVIDENCE:]
        self.layout, self.features = layout, rows["features"]
        self.digests = rows["digests"].take(order, axis=1)
        self.weights = sample.weights()[order] / unit
        tasks = random.permutation(len(rows["residuals"]))[:_MOST_TASKS]
        residuals = rows["residuals"][tasks].take(order, axis=1).astype(np.float64)
        sizes = np.abs(residuals)
        self.residuals, self.hessians = self.weights * residuals, self.weights * sizes * (1 - sizes)
        self.n_rows = sample.weights().sum() / unit
        self.tested = slice(len(order) // 2, None)
        losses = -self.weights * np.log(np.maximum(1 - sizes, 1e-6))
        # With many classes a candidate adds a noisy rate for each, and so must save more.
        self.loss = (losses[:, self.tested].sum() + 1e-100) * min(len(layout.rated), _MOST_COST)
        self.keys, self._of_column = cache(self._keys), cache(self._newton_steps_of_column)

    def _keys(self, column: int, partner: int = -1) -> np.ndarray:
        first, second = np.searchsorted(self.layout.categories, [column, partner])
        recipe = source_of(column, partner), first, second if partner >= 0 else -1
        return make_keys(self.digests, np.array([recipe], np.int64))[0]

    def numbers(self, column: int) -> np.ndarray:
        return self.features[self.layout.values.index(column)][self.order]

    def has_categories(self, column: int) -> bool:
        """Tell whether a column has cells, and they are more than a few numbers.

        The others must not count. Whether they have categories at all depends on where a chunk
        ended, or on the type that a file's reader chose.
        """
        digests = self.digests[self.layout.categories.index(column)]
        if column not in self.layout.values:
            return bool(digests.any())
        numbers, digests = self.numbers(column)[digests != MISSING], digests[digests != MISSING]
        n_distinct = len(np.unique(digests[-4096:]))
        # A code may have no number, as "V45", or share one with another, as "2.1" with "2.10".
        are_codes = np.isnan(numbers).any() or n_distinct > len(np.unique(numbers[-4096:]))
        return bool(are_codes) or n_distinct > _FEW_NUMBERS

    def _earlier(self, keys: np.ndarray, above: Any, below: Any, prior: float) -> np.ndarray:
        # The lag hides what is shared only by a burst of rows, whose labels would come too late.
        sums, ratios = np.zeros((1 << len(keys).bit_length(), 2)), np.empty(len(keys))
        _earlier_ratios(keys, above, below, prior, len(keys) // 32, sums, ratios)
        return ratios[self.tested]

    def _newton_steps(self, keys: np.ndarray) -> np.ndarray:
        """Return the step that earlier rows ask for each key, of shape (n_tasks, n_tested)."""
        by_task = zip(self.residuals, self.hessians, strict=True)
        return np.array([self._earlier(keys, *each, 1.0) for each in by_task])

    def _newton_steps_of_column(self, column: int) -> np.ndarray:
        return self._newton_steps(self.keys(column))

    def _test_steps(self, steps: np.ndarray, *known_steps: np.ndarray) -> float:
        """Test whether the steps foretell the residuals, beyond what the known ones do."""
        terms, curvature = np.zeros(steps.shape[1]), 1e-100
        for task, own in enumerate(steps):
            residuals, hessians = (a[task, self.tested] for a in (self.residuals, self.hessians))
            known = np.array([np.ones(len(own)), *(each[task] for each in known_steps)])
            weighted, ridge = known * hessians, 1e-6 * np.eye(len(known))
            rest = own - np.linalg.solve(weighted @ known.T + ridge, weighted @ own) @ known
            terms += rest * residuals
            curvature += (rest * rest) @ hessians
        is_sure = terms.sum() > _LEAST_Z * np.sqrt(terms @ terms)
        return is_sure * terms.sum() ** 2 / (2 * curvature * self.loss)

    def _test_bins(self, bins: np.ndarray, rows: Any) -> float:
        """Test whether the residuals differ among the bins of these tested rows."""
        chi_square, n_free = 0.0, 0
        for residuals, hessians in zip(self.residuals, self.hessians, strict=True):
            residuals, hessians = residuals[self.tested][rows], hessians[self.tested][rows]
            sums, curvatures = np.bincount(bins, residuals), np.bincount(bins, hessians) + 0.1
            excess = np.abs(sums - curvatures * sums.sum() / curvatures.sum())
            # Poisson's deviance, unlike excess² / curvature, is not misled by a few rare rows.
            deviances = 2 * ((curvatures + excess) * np.log1p(excess / curvatures) - excess)
            chi_square += deviances.sum() / max(residuals @ residuals / curvatures.sum(), 1.0)
            n_free += len(sums) - 1
        # The square root of a χ² is about normal, with a variance of ½ (Fisher).
        is_sure = np.sqrt(2 * max(chi_square, 0.0)) - np.sqrt(2 * n_free) > _LEAST_Z
        return is_sure * (chi_square - n_free) / (2 * self.loss)

    # Each of these returns the share of the loss that a candidate would save, or 0 if in doubt.

    def of_codes(self, column: int) -> float:
        """Test a column's categories, beyond ranges of its numbers, by their rates and counts."""
        keys, numbers = self.keys(column), self.numbers(column)
        some = np.sort(numbers[:: 1 + len(numbers) // 1024])
        ranges = (1 + some[np.arange(1, 32) * len(some) // 32].searchsorted(numbers)).astype("u8")
        saving = self._test_steps(self._of_column(column), self._newton_steps(ranges))
        place = self.layout.spans.categories.start + self.layout.categories.index(column)
        counts = self.features[place][self.order[self.tested]] * self.n_rows
        known = np.flatnonzero(keys[self.tested] != MISSING)
        bins = (counts[known] > _COUNT_EDGES[:, None]).sum(axis=0)
        return max(saving, self._test_bins(bins, known)) if len(known) else 0.0

    def of_pair(self, pair: Pair) -> float:
        steps = self._newton_steps(self._keys(*pair))
        return self._test_steps(steps, *map(self._of_column, pair))

    def of_usual(self, category: int, values: np.ndarray) -> float:
        """Test the deviations of compressed `values`."""
        keys = self.keys(category) * np.isfinite(values)
        means = self._earlier(keys, self.weights * values, self.weights, 0.0)
        known = np.flatnonzero(np.isfinite(means) & (keys[self.tested] != MISSING))
        if len(known) < _FEWEST_ROWS // 2:
            return 0.0
        values, weights = values[self.tested][known], self.weights[self.tested][known]
        deviations = values - means[known]
        spread = weights @ (values - weights @ values / weights.sum()) ** 2
        if not 0 < weights @ deviations**2 < (1 - _LEAST_EXPLAINED) * spread:
            return 0.0
        edges = _DEVIATION_EDGES * (weights @ np.abs(deviations) / weights.sum())
        return self._test_bins((deviations > edges[:, None]).sum(axis=0), known)


def _scale_of(numbers: np.ndarray) -> tuple[float, float] | None:
    """Return the origin and the scale of a `Usual`, or None if the numbers hardly vary."""
    finite = np.sort(numbers[np.isfinite(numbers)])
    if len(finite) < _FEWEST_ROWS or np.count_nonzero(np.diff(finite)) < 8:
        return None
    low, high = finite[[len(finite) // 100, -1 - len(finite) // 100]]
    # Numbers that are far from 0 for their spread would all be compressed to about one value.
    origin = float(np.clip(0.0, 2 * low - high, 2 * high - low))
    sizes = np.abs(finite - origin)
    return origin, float(np.quantile(sizes[sizes > 0], 0.1))


def _candidates(gains: dict[int, float], random: np.random.Generator) -> list[int]:
    ranked = sorted(gains, key=gains.__getitem__, reverse=True)
    others = random.permutation(ranked[_BEST_COLUMNS:])[:_RANDOM_COLUMNS].tolist()
    return sorted(ranked[:_BEST_COLUMNS] + others)


def _best(old: tuple[Any, ...], gains: list[float], savings: dict[Any, float], most: int) -> Any:
    """Return the old ones and the best of the new. Past `most`, one may replace the least used."""
    new = [each for each in savings if savings[each] > _LEAST_SAVING]
    new.sort(key=savings.__getitem__, reverse=True)
    if new and len(old) >= most > 0:
        weakest = old[int(np.argmin(gains))]
        return *(each for each in old if each != weakest), new[0]
    return *old, *new[: max(0, most - len(old))]


def choose_layout(
    sample: Sample, layout: Layout, gains: np.ndarray, unit: float, random: np.random.Generator
) -> Generator[int, None, Layout]:
    """Return the layout with the features that have earned a place. Yields 0 on the way.

    `gains`, of shape (n_features,), is what the trees have gained from each feature.
    """
    if sample.rows.size < _FEWEST_ROWS or not layout.categories:
        return layout
    evidence = _Evidence(sample, layout, unit, random)
    has_cells = {column: evidence.has_categories(column) for column in layout.categories}
    of_categories: dict[int, float] = {}
    of_numbers: dict[int, float] = {}
    of_pairs = dict.fromkeys(layout.pairs, 0.0)
    for (part, column, partner, _), gain in zip(layout.features, gains.tolist(), strict=True):
        if part is Part.VALUE and gain > 0 and column not in layout.dates:
            of_numbers[column] = gain
        elif part in (Part.FREQUENCY, Part.RATE) and column != partner:
            of_pairs[column, partner] += gain
        elif part in (Part.FREQUENCY, Part.RATE) and has_cells[column]:
            of_categories[column] = of_categories.get(column, 0.0) + gain
    codes = list(layout.codes)
    for column in sorted({*of_categories} & {*layout.values} - {*codes}):
        if evidence.of_codes(column) > _LEAST_SAVING:
            codes.append(column)
        yield 0
    categories = _candidates(of_categories, random)

    most_pairs, savings = MOST_PAIR_FEATURES // (1 + len(layout.rated)), {}
    for pair in combinations(categories, 2) if most_pairs else ():
        if pair not in of_pairs:
            of_measurements = {*pair} & {*layout.values} - {*codes}
            savings[pair] = evidence.of_pair(pair) / (_DOUBT if of_measurements else 1.0)
            yield 0
    pairs = _best(layout.pairs, list(of_pairs.values()), savings, most_pairs)

    taken, of_usuals = {usual[:2] for usual in layout.usuals}, {}
    for number in _candidates(of_numbers, random):
        values = evidence.numbers(number)
        if (scale := _scale_of(values)) is not None:
            compress(values[None], np.array([scale]))
            for category in categories:
                if category != number and (category, number) not in taken:
                    of_usuals[Usual(category, number, *scale)] = evidence.of_usual(category, values)
                    yield 0
    usuals = _best(layout.usuals, gains[layout.spans.usuals].tolist(), of_usuals, MOST_USUALS)
    return replace(layout, codes=tuple(codes), pairs=pairs, usuals=usuals)


def _replay(
    maker: FeatureMaker, layout: Layout, sample: Sample, unit: float, features: np.ndarray
) -> Generator[int, None, FeatureMaker]:
    """Count the sample as a stream, for the combinations in `layout` that `maker` lacks.

    Fill in their rows of `features`, which follow `layout`. Return a maker of them alone.
    """
    pairs = tuple(pair for pair in layout.pairs if pair not in maker.layout.pairs)
    usuals = tuple(usual for usual in layout.usuals if usual not in maker.layout.usuals)
    numbers = sorted({usual.number for usual in usuals})
    categories = sorted({j for pair in pairs for j in pair} | {usual.category for usual in usuals})
    part = Layout(layout.rated, tuple(numbers), (), tuple(categories), (), pairs, usuals)
    fresh, rows, places = FeatureMaker(maker.n_classes, part), sample.rows, part.places_in(layout)
    order = rows["times"].argsort(kind="stable")
    stream = {
        "features": features[places].take(order, axis=1),
        "digests": rows["digests"][np.searchsorted(layout.categories, categories)][:, order],
        "labels": rows["labels"][order],
        "weights": sample.weights()[order],
    }
    start = 0
    while start < len(order):
        block = slice(start, start + round_length(start))
        in_block = {name: array[..., block].copy() for name, array in stream.items()}
        fresh.describe(in_block["digests"], unit, in_block["features"])
        stream["features"][:, block] = in_block["features"]
        fresh.count(in_block, now := int(rows["times"][order[start]]))
        fresh.evict(now)
        start = block.stop
        yield 0
    new = slice(part.spans.pairs.start, None)
    features[np.ix_(places[new], order)] = stream["features"][new]
    return fresh


def with_combinations(
    maker: FeatureMaker, layout: Layout, sample: Sample, unit: float, features: np.ndarray
) -> Generator[int, None, FeatureMaker]:
    """Return a maker for `layout`, in which new combinations start from the sample's rows.

    Their rows of `features`, of shape (len(layout), n_sampled), are filled in. Yields 0 on the way.
    """
    fresh = yield from _replay(maker, layout, sample, unit, features)
    fresh.pairs.values[TOTAL] = 0.0  # The stream's own totals hold these rows already.
    new = copy(maker)
    new.layout, new.pairs, new.usuals = layout, deepcopy(maker.pairs), deepcopy(maker.usuals)
    for table, added, recipes in [
        (new.pairs, fresh.pairs, layout.recipes[1]),
        (new.usuals, fresh.usuals, layout.recipes[2]),
    ]:
        table.keep(np.isin(table.sources, recipes[:, 0]))
        table.add(added)
    return new
