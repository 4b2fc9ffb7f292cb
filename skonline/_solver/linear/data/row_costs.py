"""The cost c = C · class weight · sample weight of each row."""

from typing import NamedTuple

import numpy as np

from ...driver import Chunk
from ...jit import inlined, kernel
from ...state import Array, Merge, State
from .tiles import Tile

_FIXED, _BALANCED, _INVERSE_SQUARE = range(3)
_SCHEMES = {"balanced": _BALANCED, "inverse_square": _INVERSE_SQUARE}
# This is as good as infinite, yet a step stays finite even in float32.
_LARGEST_COST = 1e30


class ClassCounts:
    """How much of each class has been seen.

    Attributes
    ----------
    totals : ndarray of shape (n_classes + 1,)
        Each class's weight so far, and then their sum.
    forgotten : ndarray of shape (n_classes + 1,)
        What a half-life has taken off `totals`.
    """

    totals = Array("class_counts", Merge.COUNT, class_axis=0)
    forgotten = Array("forgotten_class_counts", class_axis=0)

    def __init__(self, state: State, n_classes: int) -> None:
        state.add(self, "totals", (n_classes + 1,))
        state.add(self, "forgotten", (n_classes + 1,))

    def decay(self, factor: float) -> None:
        self.forgotten[:] += self.totals * (1.0 - factor)
        self.totals[:] *= factor


class RowCosts(NamedTuple):
    """What the costs of one call's rows are made from.

    Attributes
    ----------
    labels, weights, first_pass
        As in `Chunk`.
    C : float
        The cost of a row of weight 1.
    scheme : int
        Whether the class weights are fixed, or which rule makes them from running counts.
    class_weights : ndarray of shape (n_classes,) or (0,)
        The fixed class weights.
    """

    labels: np.ndarray
    weights: np.ndarray
    C: float
    scheme: int
    class_weights: np.ndarray
    first_pass: bool


@inlined
def _class_weight(scheme: int, count: float, total: float, n_classes: int) -> float:
    return total / (n_classes * count) if scheme == _BALANCED else 1.0 / count / count


def new_row_costs(chunk: Chunk, C: float, class_weight: np.ndarray | str) -> RowCosts:
    """Gather a call's costs. A scheme uses the classes' totals if `fit` has given them."""
    scheme, totals = _FIXED, chunk.class_totals
    if isinstance(class_weight, str):
        scheme, class_weight = _SCHEMES[class_weight], np.empty(0)
        if totals is not None:
            with np.errstate(over="ignore", divide="ignore"):
                by_class = [_class_weight(scheme, n, totals.sum(), len(totals)) for n in totals]
            scheme, class_weight = _FIXED, np.array(by_class)
    return RowCosts(chunk.labels, chunk.weights, C, scheme, class_weight, chunk.first_pass)


@kernel
def weigh_rows(
    source: RowCosts, rows: np.ndarray, counts: np.ndarray, tile: Tile, first: int
) -> None:
    """Give the tile's rows from `first` on their labels and costs, and add them to `counts`."""
    n_classes, total = len(counts) - 1, counts[-1]
    for k in range(len(rows)):
        row, at = np.uint64(rows[k]), np.uint64(first + k)
        label = np.uint64(source.labels[row])
        weight = source.weights[row] if len(source.weights) else 1.0
        new_weight = weight if source.first_pass else 0.0
        counts[label] += new_weight
        total += new_weight
        if source.scheme == _FIXED:
            class_weight = source.class_weights[label]
        else:
            class_weight = _class_weight(source.scheme, counts[label], total, n_classes)
        tile.labels[at], tile.new_weights[at] = label, new_weight
        tile.costs[at] = min(source.C * class_weight * weight, _LARGEST_COST)
    counts[n_classes] = total
