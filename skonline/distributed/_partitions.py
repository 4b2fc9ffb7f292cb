"""Dask arrays and frames as pairs of lazy partitions."""

from itertools import pairwise
from typing import Any, NamedTuple
from uuid import uuid4

import dask
import dask.array as da
import numpy as np
from dask import is_dask_collection
from dask.delayed import Delayed, delayed
from dask.highlevelgraph import HighLevelGraph
from dask.utils import ensure_dict

from skonline._input.columns import feature_names
from skonline._input.scores import check_dense


class Partitions(NamedTuple):
    X: list[Delayed]
    y: list[Delayed]
    n_features: int
    columns: list[Any] | None  # of a frame
    names: np.ndarray | None  # the same, if they will do for ``feature_names_in_``


def _is_partitioned(values: Any) -> bool:
    return is_dask_collection(values) and hasattr(values, "npartitions") and hasattr(values, "ndim")


def _whole_rows(X: da.Array) -> da.Array:
    if np.isnan(X.shape[1]):
        raise ValueError("The width of X is unknown: call X.compute_chunk_sizes() first.")
    return X if X.numblocks[1] == 1 else X.rechunk({1: -1})


def _known_sizes(values: Any) -> tuple[int, ...] | None:
    """Return the number of rows in each partition, if that is known without reading them."""
    is_known = isinstance(values, da.Array) and not np.isnan(values.shape[0])
    return values.chunks[0] if is_known else None


def _lazy_labels(y: Any, sizes: tuple[int, ...] | None) -> Any:
    if sizes and y is not None and not is_dask_collection(y):
        y = check_dense(y, "y")
        y = da.from_array(y, (sizes,) if y.shape == (sum(sizes),) else -1, name=False)
    if not _is_partitioned(y):
        raise TypeError(
            f"y must be a Dask array or series with the partitions of X, got {type(y).__name__}."
        )
    if y.ndim not in (1, 2) or (y.ndim == 2 and y.shape[1] != 1):
        raise ValueError("y should be a 1d array, with one label per row.")
    return y


def _count_rows(block: Any) -> int:
    return block.shape[0]


def _sizes(values: Any, blocks: list[Delayed], client: Any) -> tuple[int, ...]:
    counts = (delayed(_count_rows)(block) for block in blocks)
    return _known_sizes(values) or dask.compute(*counts, scheduler=client)


def _joined(start: int, stop: int, *blocks: Any) -> np.ndarray:
    """Each block is read as `fit` would: Dask's `rechunk` casts all to the type of the first."""
    arrays = [check_dense(block, "y") for block in blocks]
    return (arrays[0] if len(arrays) == 1 else np.concatenate(arrays))[start:stop]


def _recut(y: list[Delayed], old: tuple[int, ...], new: tuple[int, ...]) -> list[Delayed]:
    """Turn blocks of the `old` sizes into blocks of the `new`."""
    if sum(old) != sum(new):
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: [{sum(new)}, {sum(old)}]"
        )
    if old == new:
        return y
    edges, blocks = np.cumsum([0, *old]), []
    for start, stop in pairwise(np.cumsum([0, *new])):
        first = min(edges.searchsorted(start, side="right"), len(y)) - 1
        sources = y[first : max(edges.searchsorted(stop), first + 1)]
        blocks.append(delayed(_joined)(start - edges[first], stop - edges[first], *sources))
    return blocks


def _lazy_blocks(values: Any) -> list[Delayed]:
    # Optimising X and y apart would read a shared source twice, and shuffle it in two ways.
    blocks = values.to_delayed(optimize_graph=False)
    blocks = list(blocks.ravel()) if isinstance(values, da.Array) else blocks
    graph = blocks[0].dask
    # In older versions of Dask, the graph of a frame is a plain dict.
    layers = graph.layers if isinstance(graph, HighLevelGraph) else {}
    if any(layer.annotations for layer in layers.values()):
        return blocks
    # Each task built on a block copies its list of layers, and there may be one for each block.
    name = f"blocks-{uuid4().hex}"
    flat = HighLevelGraph.from_collections(name, ensure_dict(graph))
    return [Delayed(block.key, flat, layer=name) for block in blocks]


def split(X: Any, y: Any, client: Any = None) -> Partitions:
    """Pair the partitions of X and y. They are read only if their rows have to be counted."""
    if not _is_partitioned(X):
        raise TypeError(
            f"X must be a Dask array or frame, got {type(X).__name__}. For data that is in "
            "memory, use the estimator's own fit."
        )
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions, but has {X.ndim}.")
    columns = names = None
    if not isinstance(X, da.Array):
        from dask.dataframe.utils import make_meta  # Needs pandas, which arrays do not.

        columns, names = list(X.columns), feature_names(make_meta(X))
    else:
        X = _whole_rows(X)
    n_features = X.shape[1] if columns is None else len(columns)
    if not n_features:
        raise ValueError("X must have a column, but has none.")
    y = _lazy_labels(y, _known_sizes(X))
    X_blocks, y_blocks = _lazy_blocks(X), _lazy_blocks(y)
    differ = len(X_blocks) != len(y_blocks)
    if differ and not (isinstance(X, da.Array) or isinstance(y, da.Array)):
        raise ValueError(
            f"X has {len(X_blocks)} partitions and y has {len(y_blocks)}, but they must be cut at "
            "the same rows. Take both from one frame, after any repartitioning."
        )
    # `to_dask_array` joins the more of a frame's Parquet files, the fewer columns it takes.
    if differ or (_known_sizes(X) and _known_sizes(y)):
        y_blocks = _recut(y_blocks, _sizes(y, y_blocks, client), _sizes(X, X_blocks, client))
    return Partitions(X_blocks, y_blocks, int(n_features), columns, names)
