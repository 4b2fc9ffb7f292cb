"""Between generations, the confidence-weighted kernel corrects each leaf of the newest trees.

Eight lanes learn side by side, each with its own trust in the trees, and the one with the least
recent log loss predicts. Slot 0 is the kernel's intercept, which stays 0: it would only chase each
run of labels. Then comes a slot for each task, whose weight is fixed at 1 and whose value is the
trees' score, and then one for each leaf.
"""

from typing import ClassVar

import numpy as np

from ..jit import kernel
from ..jit.simd import WIDTH
from ..linear.covariance.diagonal import Diagonal
from ..linear.cw.row_kernel import Members, learn_rows, new_trace
from ..linear.data.tiles import new_buffer, read_only
from ..linear.losses import Logistic
from ..state import aligned
from .schedule import LONGEST_ROUND

# The prior variance of a leaf's correction in each lane. The first lane is the trees alone.
_VARIANCES = np.array([0, 0.0003, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05])


@kernel
def _name_slots(leaves: np.ndarray, n_leaves: int, slots: np.ndarray) -> None:
    """End each row of `slots` with the slots of its `leaves`, of shape (n_trees, n_rows)."""
    n_tasks = slots.shape[1] - len(leaves)
    for tree in range(len(leaves)):
        first, of_tree = 1 + n_tasks + tree * n_leaves, slots[:, n_tasks + tree]
        for row in range(leaves.shape[1]):
            of_tree[row] = first + leaves[tree, row]


class Corrections:
    """A Gaussian belief in each correction.

    Attributes
    ----------
    mean, variance : ndarray of shape (n_slots, n_tasks, WIDTH)
    """

    stored: ClassVar[tuple[str, ...]] = ("tasks", "n_trees", "n_leaves", "belief")

    def __init__(self, tasks: np.ndarray, n_trees: int, n_leaves: int) -> None:
        """`tasks`, of shape (n_tasks,), has the positive class of each."""
        self.tasks, self.n_trees, self.n_leaves = tasks, n_trees, n_leaves
        n_tasks, tile_rows = len(tasks), LONGEST_ROUND
        self._first_leaf = 1 + n_tasks
        shape = self._first_leaf + self.n_trees * self.n_leaves, n_tasks, WIDTH
        self.mean, self.variance = aligned(shape), aligned(shape)
        self.mean[1 : self._first_leaf] = np.eye(n_tasks)[..., None]
        self.variance[self._first_leaf :] = _VARIANCES

        self._members = Members(tasks, aligned((2, n_tasks, WIDTH), 1.0))
        self._trace = new_trace(tile_rows, (n_tasks, WIDTH))
        length = n_tasks + self.n_trees
        buffer = new_buffer(tile_rows, tile_rows * length)
        buffer.starts[:] = length * np.arange(tile_rows)
        buffer.stops[:] = length * np.arange(1, tile_rows + 1)
        self._slots, self._values = (a.reshape(-1, length) for a in (buffer.slots, buffer.values))
        self._slots[:, :n_tasks], self._values[:] = np.arange(1, self._first_leaf), 1.0
        self._tile = read_only(buffer)

    @property
    def belief(self) -> dict[str, np.ndarray]:
        """The arrays to store. They are set in place, as the kernel needs them aligned."""
        return {"mean": self.mean, "variance": self.variance}

    @belief.setter
    def belief(self, belief: dict[str, np.ndarray]) -> None:
        self.mean[...], self.variance[...] = belief["mean"], belief["variance"]

    def narrow(self, hessians: np.ndarray) -> None:
        """Count what the leaves were grown on: `hessians` of shape (n_tasks, n_trees, n_leaves)."""
        evidence = hessians.reshape(len(hessians), -1).T[..., None]
        self.variance[self._first_leaf :] = _VARIANCES / (1.0 + _VARIANCES * evidence)

    def learn(
        self, scores: np.ndarray, leaves: np.ndarray, labels: np.ndarray, costs: np.ndarray
    ) -> np.ndarray:
        """Learn rows from the forest's `scores` (n_tasks, n_rows) and `leaves` (n_trees, n_rows).

        Return their scores from before they were learnt, of shape (n_tasks, WIDTH, n_rows). The
        next call overwrites them.
        """
        n_tasks, n_rows = scores.shape
        self._values[:n_rows, :n_tasks] = scores.T
        _name_slots(leaves[len(leaves) - self.n_trees :], self.n_leaves, self._slots)
        tile, covariance = self._tile, Diagonal(self.variance)
        tile.labels[:n_rows], tile.costs[:n_rows] = labels, costs
        learn_rows(self._members, Logistic(1.0), covariance, self.mean, tile, n_rows, self._trace)
        return self._trace.scores[:n_rows].transpose(1, 2, 0)

    def of_lane(self, lane: int) -> np.ndarray:
        """Return the leaves' corrections, of shape (n_tasks, n_trees, n_leaves)."""
        of_leaves = self.mean[self._first_leaf :, :, lane].T
        return of_leaves.reshape(len(of_leaves), self.n_trees, self.n_leaves)

    def of_leaves(self) -> tuple[np.ndarray, np.ndarray]:
        """Return views of the leaves' means and variances, of shape (n_tasks, n_slots, WIDTH)."""
        leaves = slice(self._first_leaf, None)
        return self.mean[leaves].swapaxes(0, 1), self.variance[leaves].swapaxes(0, 1)
