"""Learning from a chunk in two parts: slow work that changes nothing, and a quick change.

The change can be taken back, so a pipeline needs no copy of an encoder to survive a refusal.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from skonline._input.frames import slice_rows
from skonline._solver.interrupts import uninterrupted
from skonline._solver.locks import locks_of


class Vocabulary(ABC):
    """All that an encoder has learnt. Only `apply` and `undo` change it.

    Attributes
    ----------
    settings : dict
        The checked parameters, which shape the output.
    n_rows : int
        The rows learnt from.
    is_compact : bool
        Whether it is a copy from `compact`, which cannot learn.
    """

    stored: ClassVar[tuple[str, ...]] = ("settings", "n_rows", "is_compact")

    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings, self.n_rows, self.is_compact = settings, 0, False

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of columns in the output."""

    @abstractmethod
    def read(self, X: Any, *, learn: bool, weights: np.ndarray | None = None) -> Any:
        """Return X as a chunk with an attribute `n_rows`, or refuse it."""

    @abstractmethod
    def plan(self, chunk: Any, rows: NDArray[np.intp]) -> Any:
        """Return the change that learning from some of a chunk's rows would make."""

    @abstractmethod
    def apply(self, change: Any) -> None:
        """Make a change."""

    @abstractmethod
    def undo(self, change: Any) -> None:
        """Take back the latest change."""

    @abstractmethod
    def encode(self, chunk: Any, change: Any = None) -> csr_matrix:
        """Encode a chunk. With the change that it has just made, encode it as it was learnt."""

    @abstractmethod
    def compact(
        self, needed: NDArray[np.bool_], keep_places: bool
    ) -> tuple[Self, NDArray[np.intp]]:
        """Do the work of ``Encoder._compact``."""


class Update:
    """What an encoder would learn from a chunk's rows of positive weight."""

    def __init__(self, vocabulary: Vocabulary, X: Any, weights: np.ndarray | None = None) -> None:
        self._vocabulary, self._X = vocabulary, list(X) if isinstance(X, Iterator) else X
        self._chunk = vocabulary.read(self._X, learn=True, weights=weights)
        self.n_rows = self._chunk.n_rows
        if weights is not None and len(weights) != self.n_rows:
            raise ValueError(f"X has {self.n_rows} rows, but sample_weight has {len(weights)}.")
        self._rows = np.arange(self.n_rows) if weights is None else np.flatnonzero(weights)
        self._change = vocabulary.plan(self._chunk, self._rows) if len(self._rows) else None

    def apply(self, encoder: Any) -> None:
        locks = locks_of(encoder)

        def change() -> None:
            with locks.queue, locks.state:
                self._vocabulary.apply(self._change)
                encoder._vocabulary = self._vocabulary

        if self._change is not None:
            uninterrupted(change)

    def encoded(self, *, as_of_each_row: bool) -> csr_matrix:
        """Encode the chunk, once it is applied, without reading it again."""
        return self._vocabulary.encode(self._chunk, self._change if as_of_each_row else None)

    def rewind(self, encoder: Any, n_kept: int) -> None:
        """Leave the encoder, or a copy of it, as if the chunk had ended after `n_kept` rows."""
        locks, kept = locks_of(encoder), self._rows[self._rows < n_kept]
        if len(kept) == len(self._rows):
            return
        with locks.queue, locks.state:
            vocabulary = encoder._vocabulary
            vocabulary.undo(self._change)
            if len(kept):
                # It is read again, as the later rows may have changed how a column is read.
                weights = np.bincount(kept, minlength=n_kept)
                head = vocabulary.read(slice_rows(self._X, 0, n_kept), learn=True, weights=weights)
                vocabulary.apply(vocabulary.plan(head, kept))
            elif not vocabulary.n_rows:
                del encoder._vocabulary
