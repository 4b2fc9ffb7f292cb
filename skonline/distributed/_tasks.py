"""What the driver runs on the workers, for any learner."""

import threading
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from skonline._input.targets import Classes, check_column
from skonline._solver.driver import Chunk

# `catch_warnings` changes the whole process, and a worker has many threads.
_CATCHING = threading.Lock()


class Declared(NamedTuple):
    """What every partition must agree with."""

    n_features: int
    columns: list[Any] | None  # A frame's column labels, or None for an array.
    classes: np.ndarray


class CheckedPartition(NamedTuple):
    """A partition's rows as the learner reads them, and the warnings that checking them gave."""

    number: int
    chunk: Chunk
    warnings: list[str]


class Portion(NamedTuple):
    """Which rows of a partition a round takes: one of some equal parts, after skipping a few."""

    n_skipped: int
    position: int
    n_parts: int


WHOLE = Portion(0, 0, 1)


class Job(NamedTuple):
    """What the calls of a round have in common. It is sent to each worker once."""

    argument: Any


class Outcome(NamedTuple):
    """What a call returned, and its partition's warnings, which nobody would see on a worker."""

    value: Any
    warnings: list[str]


def _check_layout(X: Any, y: Any, layout: Declared) -> None:
    if layout.columns is not None and list(X.columns) != layout.columns:
        raise ValueError(f"X has the columns {list(X.columns)}, but declares {layout.columns}.")
    if X.shape[1:] != (layout.n_features,):
        raise ValueError(f"X has shape {X.shape}, but declares {layout.n_features} columns.")
    both_indexed = hasattr(X, "iloc") and hasattr(y, "iloc")
    if both_indexed and not X.index.equals(y.index) and set(X.index) == set(y.index):
        raise ValueError(
            "X and y have the same index in different orders, so their rows do not match. "
            "Take both from one persisted frame."
        )


def check_partition(
    layout: Declared,
    read: Callable[[Any], Any],
    first_pass: bool,
    X: Any,
    y: Any,
    number: int,
    seed: int | None,
) -> CheckedPartition:
    """Refuse what `partial_fit` would. The rows are shuffled if there is a seed."""
    if hasattr(X, "to_scipy_sparse"):  # The `sparse` package, which Dask recommends for blocks.
        X = X.to_scipy_sparse()
    _check_layout(X, y, layout)
    y, rows = check_column(y, X.shape[0], None), np.arange(X.shape[0])
    with _CATCHING, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        checked = read(X)
    labels = Classes(layout.classes).encode(y, rows)
    order = rows if seed is None else np.random.default_rng(seed).permutation(rows)
    ours = [f"In partition {number}: {w.message}" for w in caught if w.category is UserWarning]
    return CheckedPartition(number, Chunk(checked, order, labels, np.empty(0), first_pass), ours)


def call(
    function: Callable[[Chunk, int, Any], Any], partition: CheckedPartition, part: Portion, job: Job
) -> Outcome:
    number, chunk, texts = partition
    order = np.array_split(chunk.order[part.n_skipped :], part.n_parts)[part.position]
    return Outcome(function(chunk._replace(order=order), number, job.argument), texts)


def add(add_values: Callable[[list[Any]], Any], *outcomes: Outcome) -> Outcome:
    """Add the values, and keep the warnings of the first partition that has any."""
    texts = next((outcome.warnings for outcome in outcomes if outcome.warnings), [])
    return Outcome(add_values([outcome.value for outcome in outcomes]), texts)
