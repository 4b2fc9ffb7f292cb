"""The sample that trees are grown from, drawn by priority sampling.

A row of weight w and importance q has the priority w·q/u, with u uniform. The rows of highest
priority are kept. If τ is the highest that was dropped, a kept row stands for max(w, τ/q), and any
sum over the sample is then unbiased (Duffield, Lund and Thorup, arXiv:cs/0509026).
"""

from typing import ClassVar

import numpy as np
from scipy.special import entr

from .features import widened

Columns = dict[str, np.ndarray]


class RowStore:
    """Named arrays whose last axis runs over rows, with room to add more."""

    stored: ClassVar[tuple[str, ...]] = ("arrays",)

    def __init__(self) -> None:
        self._arrays: Columns = {}
        self.size = 0

    def __getitem__(self, name: str) -> np.ndarray:
        """Return a view of the rows in use."""
        return self._arrays[name][..., : self.size]

    def __setitem__(self, name: str, array: np.ndarray) -> None:
        """Replace an array by one that may differ in its first axis."""
        capacity = len(self._arrays["labels"])
        self._arrays[name] = np.empty((*array.shape[:-1], capacity), array.dtype)
        self[name][...] = array

    @property
    def arrays(self) -> Columns:
        """Views of the rows in use."""
        return {name: self[name] for name in self._arrays}

    @arrays.setter
    def arrays(self, arrays: Columns) -> None:
        self.clear()
        if arrays:
            self.append(arrays, 0)

    def append(self, rows: Columns, most: int) -> None:
        """Add rows. `most` is how many there may ever be, to the caller's knowledge."""
        stop = self.size + len(rows["labels"])
        if not self._arrays or stop > len(self._arrays["labels"]):
            capacity, old = max(stop, min(4 * stop, most)), self.arrays
            arrays = {
                k: np.empty((*new.shape[:-1], capacity), new.dtype) for k, new in rows.items()
            }
            for name, array in old.items():
                arrays[name][..., : self.size] = array
            self._arrays = arrays
        for name, array in self._arrays.items():
            array[..., self.size : stop] = rows[name]
        self.size = stop

    def keep(self, mask: np.ndarray) -> None:
        """Drop the other rows, by moving the last ones into their places."""
        size = int(mask.sum())
        holes, movers = np.flatnonzero(~mask[:size]), size + np.flatnonzero(mask[size:])
        for array in self._arrays.values():
            array[..., holes] = array[..., movers]
        self.size = size

    def clear(self) -> None:
        self._arrays, self.size = {}, 0

    def widen(self, name: str, places: np.ndarray, length: int, fill: float) -> None:
        """Spread an array's first axis over these places, with `fill` at the others."""
        if self._arrays:
            self[name] = widened(self[name], places, length, fill)


class Sample:
    """The rows of highest priority.

    Attributes
    ----------
    rows : RowStore
        It has "features" of shape (n_features, n_rows), "digests" of shape (n_categories, n_rows),
        "residuals" of shape (n_tasks, n_rows), and for each row its "labels", "weights",
        "importances", "priorities" and "times", which is its number in the stream.
    threshold : float
        The highest priority that was dropped, τ.
    """

    stored: ClassVar[tuple[str, ...]] = ("rows", "threshold")

    def __init__(self, max_size: int) -> None:
        self.max_size, self.rows = max_size, RowStore()
        self.threshold = 0.0

    @property
    def _room(self) -> int:
        """The most rows that are held. The spare eighth saves a trim after every round."""
        return self.max_size + self.max_size // 8

    def offer(self, rows: Columns) -> None:
        admitted = np.flatnonzero(rows["priorities"] > self.threshold)
        taken = {name: array.take(admitted, axis=-1) for name, array in rows.items()}
        self.rows.append(taken, self._room + len(rows["labels"]))
        if self.rows.size > self._room:
            self.trim()

    def merge(self, other: "Sample") -> None:
        """Become the sample of both streams, exactly."""
        self.threshold = max(self.threshold, other.threshold)
        if other.rows.size:
            self.offer(other.rows.arrays)

    def trim(self, floor: float = 0.0) -> None:
        """Keep the `max_size` rows of highest priority, and none that is not above `floor`."""
        priorities = self.rows["priorities"]
        if (excess := len(priorities) - self.max_size) > 0:
            floor = max(floor, float(np.partition(priorities, excess - 1)[excess - 1]))
        self.threshold = max(self.threshold, floor)
        self.rows.keep(priorities > self.threshold)

    def weights(self) -> np.ndarray:
        """Return the weight that each row stands for, after `trim`."""
        return np.maximum(self.rows["weights"], self.threshold / self.rows["importances"])

    def recent_skill(self, tasks: np.ndarray) -> float:
        """Return the share of a constant's log loss that was saved on the later half of the rows.

        `tasks`, of shape (n_tasks,), has each task's positive class. It is called after `trim`.
        """
        if not self.rows.size:
            return 0.0
        recent = self.rows["times"] >= np.median(self.rows["times"])
        weights, errors = self.weights()[recent], np.abs(self.rows["residuals"][:, recent])
        loss = (-np.log(np.maximum(1.0 - errors, 1e-6)) @ weights).sum() / weights.sum()
        rates = (self.rows["labels"][recent] == tasks[:, None]) @ weights / weights.sum()
        constant = (entr(rates) + entr(np.abs(1.0 - rates))).sum()
        return float(1.0 - loss / constant) if loss < constant else 0.0

    def decay(self, factor: float) -> None:
        if self.rows.size:
            self.rows["weights"][:] *= factor
            self.rows["priorities"][:] *= factor
        self.threshold *= factor

    def discount(self, before: int, total: float) -> float:
        """Make the rows from before this time weigh at most `total`, and return their factor.

        The sample starts again from its own rows, at the weights that they stand for. Their
        priorities still hold: given that a row was kept, its u is uniform on a shorter range.
        """
        self.trim()
        weights, old = self.weights(), self.rows["times"] < before
        factor = total / max(total, weights[old].sum())
        factors = np.where(old, factor, 1.0)
        self.rows["weights"][:] = weights * factors
        self.rows["priorities"][:] *= factors
        self.threshold = 0.0
        return factor


def importances(errors: np.ndarray, labels: np.ndarray, class_totals: np.ndarray) -> np.ndarray:
    """Return how informative rows are, from their |y − p| of shape (n_tasks, n_rows).

    A row of a rare class is always worth keeping. An easy row of a common class keeps a small
    chance, as a later model may find it hard.
    """
    shares = class_totals / class_totals.sum()
    others = (1.0 - shares) / np.maximum(shares, 1e-9)
    return errors.max(axis=0) + np.clip(0.3 * others, 1e-6, 0.5)[labels]
