"""The scores of a boosted model: from columns to features, and through oblivious trees."""

from functools import partial

import numpy as np

from skonline._input.table import CATEGORY, DATE, DURATION, Schema
from skonline._solver.boosting.categories import GRID, ClassRates
from skonline._solver.boosting.features import FeatureMaker
from skonline._solver.boosting.forest import Forest, new_forest
from skonline._solver.boosting.keys import FIRST_SLOT, FIRST_SUM, MISSING, TOTAL, UNSEEN, KeyTable
from skonline._solver.boosting.predictor import CompactModel
from skonline.export._categories import (
    TextColumn,
    digests_of_numbers,
    is_number,
    make_keys,
    signed,
)
from skonline.export._graph import Graph, Value

_DAY = 86_400.0
# A block of rows has about this many leaf values in all trees, so that its tensors stay in cache.
_BLOCK_VALUES = 1 << 16

# The spellings of each category column, with their digests.
Spellings = dict[int, dict[str, int]]


def boosted_scores(g: Graph, schema: Schema, model: CompactModel, locale: str) -> Value:
    """Declare the inputs, and return scores of shape (n_rows, n_outputs)."""
    if schema.texts:
        raise ValueError(
            f"to_onnx cannot export words, and this model reads {_named(schema, schema.texts)} as "
            "text. Refit it without that, or with categorical=[...] to compare whole cells."
        )
    if model.spellings is None:
        raise ValueError(
            "This compact model keeps its categories only as digests, and ONNX needs their text. "
            "Call to_onnx on the StreamBoostClassifier that it came from."
        )
    numbers, digests = _read_inputs(g, schema, model.spellings, locale)

    # The features, in the order of the model's `Layout`.
    layout, predictor = model.maker.layout, model.predictor
    features = [numbers[column] for column in layout.values]
    calendar = [_hour_and_weekday(g, numbers[column]) for column in layout.dates]
    features += [hour for hour, _ in calendar] + [weekday for _, weekday in calendar]
    if digests:
        features += _of_categories(g, model.maker, numbers, g("Concat", *digests, axis=1))
    # Where no column has had a value, no tree has a split, and any column will do.
    rows = g("Concat", *features or [numbers[0]], axis=1)
    forest = predictor.forest
    if not len(forest.features):
        forest = new_forest(len(forest.values), n_trees=1, depth=1)
    block_rows = max(1, _BLOCK_VALUES // forest.values[..., 0].size)
    totals = g.map_blocks(partial(_sum_of_trees, forest), rows, block_rows)
    return g("Add", totals, predictor.intercept)


def _named(schema: Schema, columns: list[int]) -> str:
    return f"column{'s' * (len(columns) > 1)} {', '.join(map(schema.label, columns))}"


def _read_inputs(
    g: Graph, schema: Schema, spellings: Spellings, locale: str
) -> tuple[dict[int, Value], list[Value]]:
    """Return each input column's numbers, and each category column's digests, as (n_rows, 1)."""
    times = {column for column, kind in enumerate(schema.kinds) if kind in (DATE, DURATION)}
    strings = {*schema.came_as_text, *schema.long_codes} - times
    for column, digest_of in spellings.items():
        if not all(is_number(text) or text in ("inf", "-inf") for text in digest_of):
            strings.add(column)
    if schema.named or schema.dates or strings:
        strings |= {column for column, kind in enumerate(schema.kinds) if kind == CATEGORY}
        inputs = [
            g.input(name or f"x{column}", object if column in strings else np.float64, 1)
            for column, name in enumerate(schema.names)
        ]
    else:
        X = g.input("X", np.float64, len(schema.names))
        inputs = [g("Gather", X, [column], axis=1) for column in range(len(schema.names))]
    numbers, digests = {}, []
    for column, cells in enumerate(inputs):
        seen = spellings.get(column, {})
        text = TextColumn(g, cells, seen, locale) if column in strings else None
        if not text or column in schema.numbers:
            numbers[column] = text.numbers(schema.number_readers[column]) if text else cells
        if column in schema.categories:
            digests.append(text.digests(schema) if text else digests_of_numbers(g, cells, seen))
    return numbers, digests


def _hour_and_weekday(g: Graph, seconds: Value) -> tuple[Value, Value]:
    """The steps of `date_parts`, so that a time on a threshold falls on the same side."""
    days = g("Floor", g("Div", seconds, _DAY))
    since_monday = g("Add", days, 3.0)
    return (
        g("Div", g("Sub", seconds, g("Mul", days, _DAY)), 3600.0),
        g("Sub", since_monday, g("Mul", g("Floor", g("Div", since_monday, 7.0)), 7.0)),
    )


def _slots(g: Graph, table: KeyTable, keys: Value) -> Value:
    """Find keys in a table. A missing one gets the slot TOTAL, which is otherwise unused here."""
    known = signed(table.entries["keys"][FIRST_SLOT:]).tolist()
    slot_of = {key: slot for slot, key in enumerate(known, FIRST_SLOT)}
    return g.look_up(keys, slot_of | {MISSING: TOTAL}, UNSEEN)


def _statistics(g: Graph, rates: ClassRates, keys: Value) -> list[Value]:
    statistics, slots = rates.frozen.entries["values"].copy(), _slots(g, rates.frozen, keys)
    statistics[UNSEEN] = [0.0] + [1.0] * len(rates.rated)
    return [g("Gather", part, slots) for part in statistics.T]


def _of_categories(
    g: Graph, maker: FeatureMaker, numbers: dict[int, Value], digests: Value
) -> list[Value]:
    """Return the features of categories, pairs and usuals."""
    layout, (categories, pairs, usuals) = maker.layout, maker.layout.recipes
    features = _statistics(g, maker.categories, make_keys(g, digests, categories))
    if layout.pairs:
        features += _statistics(g, maker.pairs, make_keys(g, digests, pairs))
    if layout.usuals:
        _, columns, origins, scales = zip(*layout.usuals, strict=True)
        values = g("Concat", *(numbers[column] for column in columns), axis=1)
        x = g("Div", g("Sub", values, origins), scales)
        size = g("Floor", g("Add", g("Mul", g("Log", g("Add", g("Abs", x), 1.0)), GRID), 0.5))
        compressed = g("Mul", g("Div", size, GRID), g("Where", g("Less", x, 0.0), -1.0, 1.0))
        weights, sums = maker.usuals.entries["values"][:, FIRST_SUM:].T
        means = sums / np.where(weights > 0, weights, np.nan)
        slots = _slots(g, maker.usuals, make_keys(g, digests, usuals))
        features.append(g("Sub", compressed, g("Gather", means, slots)))
    return features


def _sum_of_trees(forest: Forest, g: Graph, rows: Value) -> Value:
    """ONNX's own tree ensemble would hold every node of each tree, and gives single precision."""
    n_tasks, n_trees, n_leaves = forest.values.shape
    leaves: Value | np.ndarray = np.arange(n_trees, dtype=np.int32) * n_leaves
    for level, (features, thresholds) in enumerate(
        zip(forest.features.T, forest.thresholds.T, strict=True)
    ):
        above = g("Greater", g("Gather", rows, features.astype(np.int64), axis=1), thresholds)
        leaves = g("Add", leaves, g("Mul", g.cast(above, np.int32), np.int32(1 << level)))
    values = g("Gather", forest.values.reshape(n_tasks, -1).T, leaves)
    return g("ReduceSum", values, [1], keepdims=0)
