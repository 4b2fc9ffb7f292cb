"""Offsets of the class scores that make the confusion norm small on recent rows."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from .jit import kernel
from .state import State
from .tiles import Tile

_MOST_ROWS, _FEWEST_ROWS, _STORE_VALUES = 512, 4, 1 << 21
TAU = 0.1
RIDGE = 0.01
POWER = 8


class Store(NamedTuple):
    """A ring of the latest out-of-sample scores for each true class."""

    scores: np.ndarray  # by true class, position and scored class
    weights: np.ndarray  # by true class and position
    times: np.ndarray  # likewise: the row of the stream
    counts: np.ndarray  # by true class: rows ever stored


def store_shape(n_classes: int) -> tuple[int, int, int]:
    depth = max(_FEWEST_ROWS, min(_MOST_ROWS, _STORE_VALUES // n_classes**2))
    return n_classes, depth, n_classes


def new_store(state: State, n_classes: int) -> Store:
    shape = store_shape(n_classes)
    return Store(
        state.add("stored_scores", shape),
        state.add("stored_weights", shape[:2]),
        state.add("stored_times", shape[:2], dtype=np.int64),
        state.add("stored_counts", shape[:1], dtype=np.int64),
    )


@kernel
def keep_scores(store: Store, tile: Tile, scores: np.ndarray, n_before: int) -> None:
    for row in range(len(scores)):
        if tile.votes[row] > 0:
            label = tile.labels[row]
            position = store.counts[label] % store.weights.shape[1]
            store.counts[label] += 1
            store.weights[label, position] = tile.votes[row]
            store.times[label, position] = n_before + row + 1
            for q in range(scores.shape[1]):
                store.scores[label, position, q] = scores[row, q]


def tune_offsets(store: Store, half_life: float | None) -> np.ndarray:
    """Minimise a smooth confusion norm, in which each row is shared out by a softmax."""
    n_classes, depth = len(store.counts), min(store.weights.shape[1], store.counts.max())
    scores, times = store.scores[:, :depth], store.times[:, :depth]
    weights = store.weights[:, :depth] * (times / times.max()) ** 2
    if half_life is not None:
        weights = weights * np.exp2((times - times.max(axis=1, keepdims=True)) / half_life)
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
    odds = np.exp(np.maximum((scores - scores.max(axis=-1, keepdims=True)) / TAU, -300))
    mistakes = 1.0 - np.eye(n_classes)

    def norm_and_gradient(logits: np.ndarray) -> tuple[float, np.ndarray]:
        boosts = np.exp(logits)
        totals = odds @ boosts
        rates = ((weights / totals)[:, None] @ odds)[:, 0] * boosts
        left, values, right = np.linalg.svd(rates * mistakes)
        if values[0] < 1e-12:
            return 0.0, np.zeros(n_classes)
        norm = values[0] * np.sum((values / values[0]) ** POWER) ** (1 / POWER)
        slopes = (left * (values / norm) ** (POWER - 1)) @ right * mistakes
        by_row = (odds @ (slopes * boosts)[:, :, None])[..., 0] * weights / totals**2
        gradient = (slopes * rates).sum(axis=0) - by_row.ravel() @ odds.reshape(
            -1, n_classes
        ) * boosts
        return norm + RIDGE * TAU**2 * logits @ logits, gradient + 2 * RIDGE * TAU**2 * logits

    bounds = [(-30, 30)] * n_classes
    found = minimize(
        norm_and_gradient,
        np.zeros(n_classes),
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        options={"maxiter": 30},
    )
    return TAU * (found.x - found.x.mean())
