"""What runs on the workers for a boosted model. Every task is pure, so Dask may run it again."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from skonline._estimators.boosted import rows_of
from skonline._input.table import EMPTY, Schema, read_table
from skonline._input.targets import Classes, check_column
from skonline._solver.boosting.features import Rows
from skonline._solver.boosting.learner import BoostLearner
from skonline._solver.boosting.merge import Shard, absorb
from skonline._solver.driver import Chunk, feed
from skonline._solver.storage import restore
from skonline.distributed._tasks import CATCHING, check_layout


class Partition(NamedTuple):
    """Checked rows, and the order in which to learn them."""

    number: int
    rows: Rows
    labels: np.ndarray
    order: np.ndarray
    warnings: list[str]  # Nobody would see them on a worker.


class Job(NamedTuple):
    """What the shards of a round have in common."""

    learner: dict[str, Any]  # as exported
    part: int  # which of each partition's parts to learn
    n_parts: int


class Result(NamedTuple):
    learner: dict[str, Any]
    warnings: list[str]


def restored(exported: dict[str, Any], kind: Any = BoostLearner) -> Any:
    return kind.restore(exported, restore(Schema, exported["schema"]))


def joined(first: Any, second: Any) -> Schema:
    """Return the schema that holds what both know. Columns take their kinds in any partition."""
    for column, pair in enumerate(zip(first.kinds, second.kinds, strict=True)):
        if len({*pair} - {EMPTY}) > 1:
            raise ValueError(
                f"Column {first.label(column)} holds a {pair[0]} in one partition and a {pair[1]} "
                f"in another. Give it one type, or set categorical=[{first.label(column)}]."
            )
    kinds = tuple(b if a == EMPTY else a for a, b in zip(first.kinds, second.kinds, strict=True))
    unchecked = tuple(column for column in first.unchecked if column in second.unchecked)
    return replace(first, kinds=kinds, unchecked=unchecked)


def check_partition(
    columns: list[Any] | None,
    schema: Schema,
    classes: np.ndarray,
    X: Any,
    y: Any,
    number: int,
    seed: int | None,
) -> Partition:
    """Refuse what `partial_fit` would. The rows are shuffled if there is a seed."""
    check_layout(X, y, columns, len(schema.names))
    y, rows = check_column(y, X.shape[0], None), np.arange(X.shape[0])
    with CATCHING, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        table = read_table(X, schema, learn=True)
    ours = [str(each.message) for each in caught if each.category is UserWarning]
    order = rows if seed is None else np.random.default_rng(seed).permutation(rows)
    checked = rows_of(table, shuffled=seed is not None)
    return Partition(number, checked, Classes(classes).encode(y, rows), order, ours)


def _feed(learner: BoostLearner, partition: Partition, job: Job) -> None:
    rows = partition.rows.read_as(joined(learner.layout.schema, partition.rows.schema))
    order = np.array_split(partition.order, job.n_parts)[job.part]
    feed(learner, Chunk(rows, order, partition.labels, np.empty(0)))


def learn_first(partition: Partition, job: Job) -> Result:
    """Go on with the whole model, as `partial_fit` does, and return all of it."""
    learner = restored(job.learner)
    _feed(learner, partition, job)
    learner.end_round()
    return Result(learner.export(), partition.warnings)


def learn_shard(partition: Partition, job: Job) -> Result:
    shard = restored(job.learner, Shard)
    shard.begin(partition.number)
    _feed(shard, partition, job)
    return Result(shard.result().export(), partition.warnings)


def add_to(learner: BoostLearner, result: Result) -> None:
    other = restored(result.learner)
    absorb(learner, other, joined(learner.layout.schema, other.layout.schema))


def add_up(first: Result, *others: Result) -> Result:
    total = restored(first.learner)
    for result in others:
        add_to(total, result)
    return Result(total.export(), [text for each in (first, *others) for text in each.warnings])
