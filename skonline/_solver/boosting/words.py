"""A column of text as numbers: the scores of a confidence-weighted learner on its words.

A text becomes a TF-IDF row as in `TextEncoder`. The score that it had before it was learnt is
its feature, so its own label never reaches that.
"""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..jit import kernel
from ..linear.covariance.diagonal import Diagonal
from ..linear.cw.row_kernel import Members, learn_rows, new_trace
from ..linear.data.tiles import new_buffer, read_only
from ..linear.losses import Logistic
from .keys import FIRST_SUM, N_ROWS, TOTAL, CountTable

# The prior variance of a word's weight, and of the intercept, in log-odds.
_VARIANCE = 8.0


class WordCounts(NamedTuple):
    """Texts as a sparse matrix: the entries from ``starts[row]`` on are its distinct words."""

    starts: np.ndarray  # of shape (n_rows + 1,)
    keys: np.ndarray  # of shape (n_entries,): each word's digest
    counts: np.ndarray  # of shape (n_entries,)

    @classmethod
    def empty(cls, n_rows: int) -> "WordCounts":
        return cls(np.zeros(n_rows + 1, np.int64), np.empty(0, np.uint64), np.empty(0))

    def take(self, rows: Any) -> tuple["WordCounts", np.ndarray]:
        """Return those of these rows that have a word, and their positions in `rows`."""
        firsts, lengths = self.starts[:-1][rows], self.starts[1:][rows] - self.starts[:-1][rows]
        filled = lengths.nonzero()[0]
        starts = np.concatenate([[0], lengths[filled].cumsum()])
        entries = (firsts[filled] - starts[:-1]).repeat(lengths[filled]) + np.arange(starts[-1])
        return WordCounts(starts, self.keys[entries], self.counts[entries]), filled


@kernel
def _weigh(
    starts: np.ndarray, slots: np.ndarray, table: np.ndarray, step: float, values: np.ndarray
) -> None:
    """Turn the counts in `values` into TF-IDF. Each text adds `step` to its words' frequencies."""
    for row in range(len(starts) - 1):
        square = 0.0
        for k in range(starts[row], starts[row + 1]):
            idf = 1.0 + math.log((1.0 + table[TOTAL, N_ROWS]) / (1.0 + table[slots[k], N_ROWS]))
            values[k] = (1.0 + math.log(values[k])) * idf
            square += values[k] * values[k]
        for k in range(starts[row], starts[row + 1]):
            values[k] /= math.sqrt(square)
            table[slots[k], N_ROWS] += step
        table[TOTAL, N_ROWS] += step


class WordModel(CountTable):
    """For each word of one column: the mean of its weight in each task, and then the variances.

    The slot TOTAL holds the intercept, and counts the texts.
    """

    stored: ClassVar[tuple[str, ...]] = ("entries", "tasks")

    def __init__(self, tasks: np.ndarray) -> None:
        """`tasks`, of shape (n_tasks,), has the positive class of each."""
        super().__init__(np.repeat([0.0, _VARIANCE], len(tasks)))
        self.tasks = tasks

    @property
    def _means(self) -> np.ndarray:
        return self.values[:, FIRST_SUM : FIRST_SUM + len(self.tasks)]

    @property
    def _variances(self) -> np.ndarray:
        return self.values[:, FIRST_SUM + len(self.tasks) :]

    def sums(self, slots: np.ndarray | slice) -> np.ndarray:
        """Return the natural parameters less the prior's: mean / variance, and the precision."""
        precisions = 1.0 / self._variances[slots]
        return np.hstack([self._means[slots] * precisions, precisions - 1.0 / _VARIANCE])

    def set_sums(self, slots: np.ndarray | slice, sums: np.ndarray) -> None:
        shifts, precisions = np.hsplit(sums, 2)
        self._variances[slots] = variances = 1.0 / (precisions + 1.0 / _VARIANCE)
        self._means[slots] = shifts * variances

    def score(self, texts: WordCounts) -> np.ndarray:
        """Return scores of shape (n_tasks, n_rows), for rows with words. Overwrites the counts."""
        starts, slots = texts.starts, self.find(texts.keys)
        _weigh(starts, slots, self.values, 0.0, texts.counts)
        totals = np.add.reduceat(self._means[slots] * texts.counts[:, None], starts[:-1])
        return (totals + self._means[TOTAL]).T

    def learn(
        self, texts: WordCounts, labels: np.ndarray, costs: np.ndarray, now: int
    ) -> np.ndarray:
        """Learn the rows in turn, and return what `score` gave each just before."""
        slots = self.admit(texts.keys[None], np.zeros(1), now)[0]
        _weigh(texts.starts, slots, self.values, 1.0, texts.counts)
        # The kernel needs the weights in arrays of their own, with the intercept first.
        used, places = np.unique(np.append(slots, TOTAL), return_inverse=True)
        mean, variance = self._means[used], self._variances[used]
        n_rows, n_tasks = len(labels), len(self.tasks)
        tile = new_buffer(n_rows, len(slots))
        tile.starts[:], tile.stops[:] = texts.starts[:-1], texts.starts[1:]
        tile.slots[:], tile.values[:] = places[:-1], texts.counts
        tile.labels[:], tile.costs[:] = labels, costs
        members, trace = Members(self.tasks, np.ones((2, n_tasks))), new_trace(n_rows, (n_tasks,))
        learn_rows(members, Logistic(1.0), Diagonal(variance), mean, read_only(tile), n_rows, trace)
        self._means[used], self._variances[used] = mean, variance
        return trace.scores.T

    def with_classes(self, positions: np.ndarray, n_classes: int) -> "WordModel":
        """Return a copy with a task for each class, in which class k is ``positions[k]``."""
        new = WordModel(np.arange(n_classes))
        new.insert(self.entries["keys"])
        used, tasks = slice(self.size), positions[self.tasks]
        new.values[used, :FIRST_SUM] = self.values[used, :FIRST_SUM]
        new._means[used, tasks] = self._means[used]
        new._variances[used, tasks] = self._variances[used]
        if len(tasks) == 1:  # The other class's log-odds are their negation.
            other = positions[1 - self.tasks]
            new._means[used, other] = -self._means[used]
            new._variances[used, other] = self._variances[used]
        return new
