"""Offsets of the class scores that make the confusion norm small on recent rows."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from ..jit import kernel
from ..state import Array, Merge, State

_MOST_ROWS, _FEWEST_ROWS, _STORE_VALUES = 512, 4, 1 << 21
# In units of the margin: how near a rival's score must be to take a share of a row.
_SOFTNESS = 0.1
# On the squared offsets. It holds still the classes that the norm does not depend on.
_RIDGE = 0.01
_LARGEST_OFFSET = 3.0
_N_ITERATIONS = 30
# Beyond this, the norm's products of matrices would cost far more than all the learning.
_MOST_EXACT_CLASSES = 128
# Tuning is costly, so it waits until the stream is a quarter longer, within these numbers of rows.
_SHORTEST_WAIT, _LONGEST_WAIT = 256, 1 << 15


class Store(NamedTuple):
    """A ring of the latest out-of-sample scores for each true class."""

    scores: np.ndarray  # (n_classes, depth, n_classes): by true class, position and scored class
    weights: np.ndarray  # (n_classes, depth)
    times: np.ndarray  # (n_classes, depth): the row of the stream
    counts: np.ndarray  # (n_classes,): the rows ever stored


def store_depth(n_classes: int) -> int:
    return max(_FEWEST_ROWS, min(_MOST_ROWS, _STORE_VALUES // n_classes**2))


class OffsetTuner:
    """Keeps the store, and tunes the offsets on it now and then."""

    scores = Array("stored_scores", Merge.LATEST, class_axis=0)
    weights = Array("stored_weights", Merge.LATEST, class_axis=0)
    times = Array("stored_times", Merge.LATEST, class_axis=0, dtype=np.int64)
    counts = Array("stored_counts", Merge.LATEST, class_axis=0, dtype=np.int64)
    offsets = Array("offsets", class_axis=0)
    next_tuning = Array("next_tuning", dtype=np.int64)

    def __init__(self, state: State, n_classes: int, depth: int, half_life: float | None) -> None:
        state.add(self, "scores", (n_classes, depth, n_classes))
        state.add(self, "weights", (n_classes, depth))
        state.add(self, "times", (n_classes, depth))
        state.add(self, "counts", (n_classes,))
        state.add(self, "offsets", (n_classes,))
        state.add(self, "next_tuning", (1,), fill=_SHORTEST_WAIT)
        self.store = Store(self.scores, self.weights, self.times, self.counts)
        self.half_life = half_life
        self._due: Store | None = None

    def inherit(self, old: "OffsetTuner", positions: np.ndarray) -> None:
        """Go on from a tuner of fewer classes, whose class k is now at ``positions[k]``."""
        self.offsets[positions], self.next_tuning[:] = old.offsets, old.next_tuning
        for label, position in enumerate(positions):
            n_kept = min(old.counts[label], old.times.shape[1], self.times.shape[1])
            latest = old.times[label].argsort()[old.times.shape[1] - n_kept :]
            scores = old.scores[label, latest]
            # A new class did not score these rows. It stands level with their weakest rival.
            self.scores[position, :n_kept] = scores.min(axis=1, keepdims=True)
            self.scores[position][:n_kept, positions] = scores
            self.weights[position, :n_kept] = old.weights[label, latest]
            self.times[position, :n_kept], self.counts[position] = old.times[label, latest], n_kept

    def end_of_round(self, n_rows: int) -> None:
        if n_rows >= self.next_tuning[0]:
            longest = min(_LONGEST_WAIT, (self.half_life or np.inf) / 4)
            self.next_tuning[0] = n_rows + max(_SHORTEST_WAIT, min(n_rows // 4, longest))
            self.make_due()

    def make_due(self) -> None:
        # Offsets do not change the learning, so only the last tuning before a reading need be run.
        self._due = Store(*(array.copy() for array in self.store))

    @property
    def is_due(self) -> bool:
        return self._due is not None

    def tune(self) -> None:
        assert self._due is not None
        self.offsets[:] = tune_offsets(self._due, self.half_life)
        self._due = None


@kernel
def keep_scores(
    store: Store, labels: np.ndarray, weights: np.ndarray, scores: np.ndarray, n_before: int
) -> None:
    for row in range(len(scores)):
        if weights[row] > 0:
            label = labels[row]
            position = store.counts[label] % store.weights.shape[1]
            store.counts[label] += 1
            store.weights[label, position] = weights[row]
            store.times[label, position] = n_before + row + 1
            for q in range(scores.shape[1]):
                store.scores[label, position, q] = scores[row, q]


def _smooth_norm(matrix: np.ndarray) -> tuple[float, np.ndarray]:
    """Return (Σ sᵢ⁸)^⅛ over the singular values, which is near the largest, and its gradient.

    The sum is the trace of (CᵀC)⁴. For a large C, the sum of all that power's entries stands in:
    as none is negative it is an upper bound, and it takes only products with a vector.
    """
    largest = matrix.max()
    if largest < 1e-12:
        return 0.0, np.zeros_like(matrix)
    if len(matrix) <= _MOST_EXACT_CLASSES:
        matrix = matrix / largest
        gram = matrix.T @ matrix
        slopes = matrix @ gram @ gram @ gram
        norm = np.vdot(slopes, matrix) ** (1 / 8)
        return largest * norm, slopes / norm**7
    powers = np.ones((8, len(matrix)))  # 1, C1, CᵀC1, ...
    for k in range(1, 8):
        powers[k] = (matrix if k % 2 else matrix.T) @ powers[k - 1] / largest
    norm = (powers[4] @ powers[4]) ** (1 / 8)
    return largest * norm, powers[1::2].T @ (powers[6::-2] / (4 * norm**7))


def tune_offsets(store: Store, half_life: float | None) -> np.ndarray:
    """Minimise a smooth confusion norm, in which each row is shared out by a softmax."""
    n_classes, depth = len(store.counts), min(store.weights.shape[1], store.counts.max())
    scores, times = store.scores[:, :depth], store.times[:, :depth]
    weights = store.weights[:, :depth] * (times / times.max()) ** 2
    if half_life is not None:
        weights = weights * np.exp2((times - times.max(axis=1, keepdims=True)) / half_life)
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
    odds = np.exp(np.maximum((scores - scores.max(axis=-1, keepdims=True)) / _SOFTNESS, -300))
    rows = odds.reshape(-1, n_classes)

    def norm_and_gradient(logits: np.ndarray) -> tuple[float, np.ndarray]:
        boosts = np.exp(logits)
        totals = (rows @ boosts).reshape(n_classes, depth)
        rates = np.einsum("pr,prq->pq", weights / totals, odds)
        rates *= boosts
        np.fill_diagonal(rates, 0.0)
        norm, slopes = _smooth_norm(rates)
        np.fill_diagonal(slopes, 0.0)
        through_boosts = np.einsum("pq,pq->q", slopes, rates)
        slopes *= boosts
        by_row = (odds @ slopes[:, :, None])[..., 0] * weights / totals**2
        through_totals = by_row.ravel() @ rows * boosts
        ridge = _RIDGE * _SOFTNESS**2 * logits
        return norm + ridge @ logits, through_boosts - through_totals + 2 * ridge

    reach = _LARGEST_OFFSET / _SOFTNESS
    found = minimize(
        norm_and_gradient,
        np.zeros(n_classes),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-reach, reach)] * n_classes,
        options={"maxiter": _N_ITERATIONS},
    )
    return _SOFTNESS * (found.x - found.x.mean())
