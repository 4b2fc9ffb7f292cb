"""The driver: feeds any learner in short steps, between which threads and signals get in."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .interrupts import uninterrupted
from .locks import Locks
from .progress import Advance


class Chunk(NamedTuple):
    """The checked rows of one call, or of one pass of `fit`.

    Attributes
    ----------
    X : table of shape (n_rows, n_features)
        The rows, in the form that the learner reads.
    order : ndarray of shape (n_rows_to_learn,)
        The positions of the rows to learn, in turn. Rows of weight 0 are left out.
    labels : ndarray of shape (n_rows,)
        The position of each row's label among the classes.
    weights : ndarray of shape (n_rows,) or (0,)
        The weight of each row. It is empty if all are 1.
    first_pass : bool
        False if `fit` has been through these rows before.
    class_totals : ndarray of shape (n_classes,) or None
        The total weight of each class, which only `fit` knows.
    """

    X: Any
    order: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    first_pass: bool = True
    class_totals: np.ndarray | None = None


class Learner(ABC):
    """A model that learns from a stream. It counts rows, so it cannot tell how they were cut.

    It is stored by `storage.export`.
    """

    @property
    @abstractmethod
    def n_rows(self) -> int:
        """The rows taken so far."""

    @property
    def last_change(self) -> int:
        """The row at which the learner last noticed a sudden change in the stream, or 0."""
        return 0

    @abstractmethod
    def learn(self, chunk: Chunk) -> Iterator[int]:
        """Learn in steps of some hundredths of a second, and yield the rows taken in each.

        The model is whole at each yield. Others may read it there, and may never resume this.
        """

    def learn_at_once(self, chunk: Chunk) -> int:
        """Learn the first rows of a chunk in a way that no signal can split, and count them.

        A learner need not offer this. It spares a short call the cost of `uninterrupted`.
        """
        return 0

    def successor(self) -> Any:
        """Return the learner that goes on from this one. One that only warms up gives way here."""
        return self

    @abstractmethod
    def end_of_call(self) -> None:
        """Run any tuning that was put off. It may be called again, and between any two steps."""

    def for_reading(self) -> Any:
        """Return the model that predicts, as of the last row taken."""
        self.end_of_call()
        return self

    @abstractmethod
    def finish(self) -> None:
        """Close the last, short round of `fit`."""

    @abstractmethod
    def scorer(self, X: Any) -> Callable[[], np.ndarray]:
        """Return a function that gives the scores of X as the model is now.

        The scores are an ndarray of shape (n_rows, 1) for two classes, or (n_rows, n_classes).
        Learning waits for this method and not for the function, so long work belongs there.
        """

    @abstractmethod
    def with_classes(self, positions: np.ndarray, n_classes: int) -> "Learner":
        """Return a new learner of more classes, in which class k is at ``positions[k]``."""


def feed(learner: Learner, chunk: Chunk, advance: Advance = lambda n_rows: None) -> None:
    """Learn a chunk with a learner that nobody else can see, and that an error discards."""
    for n_rows in learner.learn(chunk):
        advance(n_rows)
    learner.end_of_call()


def feed_shared(learner: Learner, chunk: Chunk, locks: Locks, advance: Advance | None) -> None:
    """Learn a chunk with a learner that is in use. Readers and signals find it between steps.

    `advance`, if given, is told the number of rows after each step, in the caller's thread.
    """
    if not advance:
        with locks.queue, locks.state:
            n_done = learner.learn_at_once(chunk)
        if n_done == len(chunk.order):
            return
        chunk = chunk._replace(order=chunk.order[n_done:])
    steps, is_wanted = learner.learn(chunk), True

    def take_steps() -> int | None:
        """Return the rows of a step if someone wants to know, and None at the end."""
        while is_wanted:
            with locks.queue:  # Whoever waits to read goes first.
                pass
            with locks.state:
                if (n_rows := next(steps, None)) is None:
                    learner.end_of_call()
                    break
            if advance:
                return n_rows
        return None

    def stop() -> None:
        nonlocal is_wanted
        is_wanted = False

    while (n_rows := uninterrupted(take_steps, on_interrupt=stop)) is not None and advance:
        advance(n_rows)
