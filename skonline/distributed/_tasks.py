"""What runs on the workers. Every task is pure, so Dask may run it again after a loss."""

import threading
import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skonline._input.features import Features, check_features
from skonline._input.scale import check_scale
from skonline._input.targets import Classes, check_column
from skonline._solver.driver import Chunk, Learner, feed
from skonline._solver.linear.merge.change import Change, add_changes
from skonline._solver.linear.merge.shard import Shard, Start
from skonline._solver.linear.warm_up import WARM_UP_ROWS

# `catch_warnings` changes the whole process, and a worker has many threads.
CATCHING = threading.Lock()
# Unless the warm-up needs more, a partition sends the client rows of at most this many values.
_MOST_VALUES = 1 << 20


class Layout(NamedTuple):
    """What every partition must agree with."""

    n_features: int
    columns: list[Any] | None  # of a frame
    classes: np.ndarray
    covariance: str


class Scale(NamedTuple):
    """The outcome of `check_scale`, whose warnings nobody would see on a worker."""

    tolerance: float
    warning: str | None = None


class Partition(NamedTuple):
    """Checked rows, and the order in which to learn them."""

    features: Features
    labels: np.ndarray
    order: np.ndarray
    scale: Scale


class Part(NamedTuple):
    """The rows of a partition that one round takes."""

    n_taken: int  # by the client, before the first round
    position: int
    n_parts: int

    def of(self, partition: Partition) -> np.ndarray:
        return np.array_split(partition.order[self.n_taken :], self.n_parts)[self.position]


class Excerpt(NamedTuple):
    """A few rows of a partition, for the client."""

    X: sparse.csr_array
    labels: np.ndarray


class Job(NamedTuple):
    """What the shards of a round have in common."""

    start: Start
    first_pass: bool


def check_layout(X: Any, y: Any, columns: list[Any] | None, n_features: int) -> None:
    if columns is not None and list(X.columns) != columns:
        raise ValueError(f"X has the columns {list(X.columns)}, but declares {columns}.")
    if X.shape[1:] != (n_features,):
        raise ValueError(f"X has shape {X.shape}, but declares {n_features} columns.")
    both_indexed = hasattr(X, "iloc") and hasattr(y, "iloc")
    if both_indexed and not X.index.equals(y.index) and set(X.index) == set(y.index):
        raise ValueError(
            "X and y have the same index in different orders, so their rows do not match. "
            "Take both from one persisted frame."
        )


def _scale(X: Any, features: Features, number: int, covariance: str, tolerance: float) -> Scale:
    if features.peak <= tolerance:
        return Scale(tolerance)
    with CATCHING, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        tolerance = check_scale(X, features, np.arange(X.shape[0]), covariance, tolerance)
    ours = [f"In partition {number}: {w.message}" for w in caught if w.category is UserWarning]
    return Scale(tolerance, ours[0] if ours else None)


def check_partition(
    layout: Layout, tolerance: float, X: Any, y: Any, number: int, seed: int | None
) -> Partition:
    """Refuse what `partial_fit` would. The rows are shuffled if there is a seed."""
    if hasattr(X, "to_scipy_sparse"):  # The `sparse` package, which Dask recommends for blocks.
        X = X.to_scipy_sparse()
    check_layout(X, y, layout.columns, layout.n_features)
    y = check_column(y, X.shape[0], None)
    features, rows = check_features(X), np.arange(X.shape[0])
    labels = Classes(layout.classes).encode(y, rows)
    order = rows if seed is None else np.random.default_rng(seed).permutation(rows)
    scale = _scale(X, features, number, layout.covariance, tolerance)
    return Partition(features, labels, order, scale)


def _excerpt(partition: Partition, rows: np.ndarray) -> tuple[list[Excerpt], Scale]:
    X = sparse.csr_array(partition.features.matrix[rows].astype(np.float64))
    return [Excerpt(X, partition.labels[rows])], partition.scale


def first_rows(partition: Partition, n_rows: int) -> tuple[list[Excerpt], Scale]:
    room = _MOST_VALUES * len(partition.order) // max(partition.features.matrix.size, 1)
    return _excerpt(partition, partition.order[: min(n_rows, max(room, WARM_UP_ROWS))])


def spread_rows(partition: Partition, part: Part, n_rows: int) -> tuple[list[Excerpt], Scale]:
    rows = part.of(partition)
    return _excerpt(partition, rows[:: max(len(rows) // n_rows, 1)])


def learn(learner: Learner, X: Features, rows: np.ndarray, y: np.ndarray, first_pass: bool) -> None:
    if len(rows):
        feed(learner, Chunk(X, rows, y, np.empty(0), first_pass))


def learn_shard(partition: Partition, part: Part, job: Job) -> tuple[Change, Scale]:
    rows = part.of(partition)
    shard = Shard(job.start, partition.features.matrix, rows)
    learn(shard.learner, partition.features, rows, partition.labels, job.first_pass)
    return shard.change(), partition.scale


def widest(*scales: Scale) -> Scale:
    warning = next((scale.warning for scale in scales if scale.warning), None)
    return Scale(max(scale.tolerance for scale in scales), warning)


def join(*results: tuple[list[Excerpt], Scale]) -> tuple[list[Excerpt], Scale]:
    excerpts, scales = zip(*results, strict=True)
    return [excerpt for listed in excerpts for excerpt in listed], widest(*scales)


def add_up(*results: tuple[Change, Scale]) -> tuple[Change, Scale]:
    changes, scales = zip(*results, strict=True)
    return add_changes(list(changes)), widest(*scales)
