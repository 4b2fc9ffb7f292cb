"""Noticing that a stream is sorted by label.

A *run* is a stretch of consecutive rows with one label. A long run of the commonest class says
nothing, and nor does a burst of a class that turns up often anyway. What looks sorted is a run
that holds nearly all the rows of its class so far, or one that is very long.
"""

from dataclasses import dataclass

import numpy as np

from .jit import kernel

# A run looks sorted once it has this many rows, plus `_PER_EARLIER_ROW` for each earlier row of
# its class. `_LONGEST_BURST` rows are enough in any case.
_SHORTEST_RUN = 64
_PER_EARLIER_ROW = 4
_LONGEST_BURST = 1000

# The entries of `LabelRuns.current`.
_LABEL, _LENGTH, _N_ROWS, _EVIDENCE = range(4)


@dataclass
class LabelRuns:
    """What the order of a stream's labels has shown so far.

    Attributes
    ----------
    counts : ndarray of shape (n_classes,)
        The number of rows of each class.
    current : ndarray of shape (4,)
        The last run's label and length, the number of rows, and the evidence of sorting, which is
        enough at 1.
    """

    counts: np.ndarray
    current: np.ndarray

    @classmethod
    def start(cls, n_classes: int) -> "LabelRuns":
        return cls(np.zeros(n_classes), np.zeros(4))

    def with_classes(self, positions: np.ndarray, n_classes: int) -> "LabelRuns":
        """Return a copy for more classes, in which class k is at ``positions[k]``."""
        grown = LabelRuns(np.zeros(n_classes), self.current.copy())
        grown.counts[positions] = self.counts
        grown.current[_LABEL] = positions[int(self.current[_LABEL])]
        return grown

    def observe(self, labels: np.ndarray, order: np.ndarray) -> bool:
        """Follow ``labels[order]``. Return True if they are the first to look sorted."""
        return _observe(labels, order, self.counts, self.current)


@kernel
def _observe(
    labels: np.ndarray, order: np.ndarray, counts: np.ndarray, current: np.ndarray
) -> bool:
    if current[_EVIDENCE] >= 1:
        return False
    # The state is kept in local variables, as memory would slow each row down.
    last, length, n_rows = np.int64(current[_LABEL]), current[_LENGTH], current[_N_ROWS]
    evidence, count = current[_EVIDENCE], counts[last]
    for row in order:
        if labels[row] != last:
            counts[last], last, length = count, labels[row], 0.0
            count = counts[last]
            # Runs of new classes add up, so that many small classes in turn look sorted too.
            if count:
                evidence = 0.0
        n_earlier, n_others = count - length, n_rows - count
        # A run counts for no more than the rows of other classes that came before it.
        if n_earlier < n_others and 0 < length <= n_others:
            needed = _SHORTEST_RUN + _PER_EARLIER_ROW * n_earlier
            evidence += 1 / (needed if needed < _LONGEST_BURST else _LONGEST_BURST)
            if evidence >= 1:
                break
        length, n_rows, count = length + 1, n_rows + 1, count + 1
    counts[last], current[_EVIDENCE] = count, evidence
    current[_LABEL], current[_LENGTH], current[_N_ROWS] = last, length, n_rows
    return evidence >= 1
