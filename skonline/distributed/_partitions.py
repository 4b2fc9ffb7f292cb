"""Dask arrays and frames as pairs of lazy partitions."""

from typing import Any, NamedTuple
from uuid import uuid4

import dask.array as da
import numpy as np
from dask import is_dask_collection
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.utils import ensure_dict

from skonline._input.columns import column_names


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


def _labels_beside(X: Any, y: Any) -> Any:
    """Cut y where X is cut, if that is known without reading either."""
    sizes_are_known = isinstance(X, da.Array) and not np.isnan(X.shape[0])
    if sizes_are_known and y is not None and not is_dask_collection(y):
        y = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
        y = da.from_array(y, chunks=-1, name=False)
    if not _is_partitioned(y):
        raise TypeError(
            f"y must be a Dask array or series with the partitions of X, got {type(y).__name__}."
        )
    if y.ndim not in (1, 2) or (y.ndim == 2 and y.shape[1] != 1):
        raise ValueError("y should be a 1d array, with one label per row.")
    if sizes_are_known and isinstance(y, da.Array) and not np.isnan(y.shape[0]):
        if len(X) != len(y):
            raise ValueError(
                f"Found input variables with inconsistent numbers of samples: [{len(X)}, {len(y)}]"
            )
        y = y.rechunk({0: X.chunks[0]})
    return y


def _lazy_blocks(values: Any) -> list[Delayed]:
    # Optimising X and y apart would read a shared source twice, and shuffle it in two ways.
    blocks = values.to_delayed(optimize_graph=False)
    blocks = list(blocks.ravel()) if isinstance(values, da.Array) else blocks
    graph = blocks[0].dask
    if any(layer.annotations for layer in graph.layers.values()):
        return blocks
    # Each task built on a block copies its list of layers, and there may be one for each block.
    name = f"blocks-{uuid4().hex}"
    flat = HighLevelGraph.from_collections(name, ensure_dict(graph))
    return [Delayed(block.key, flat, layer=name) for block in blocks]


def split(X: Any, y: Any) -> Partitions:
    """Pair the partitions of X and y. Nothing is read."""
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

        columns, names = list(X.columns), column_names(make_meta(X))
    else:
        X = _whole_rows(X)
    n_features = X.shape[1] if columns is None else len(columns)
    if not n_features:
        raise ValueError("X must have a column, but has none.")
    X_blocks, y_blocks = _lazy_blocks(X), _lazy_blocks(_labels_beside(X, y))
    if len(X_blocks) != len(y_blocks):
        raise ValueError(
            f"X has {len(X_blocks)} partitions and y has {len(y_blocks)}, but they must be cut at "
            "the same rows. Take both from one frame, or give them the same chunks."
        )
    return Partitions(X_blocks, y_blocks, int(n_features), columns, names)
