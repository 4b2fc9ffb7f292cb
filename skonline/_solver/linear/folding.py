"""Learning text without standardising it, so that its rows can be read where they lie.

A gain g on a column gives the same model as a prior variance that is g² times as large. TF-IDF and
the like need no centres, and all words that the first rows lack can share one gain. So every gain
is known from the start, and can be *folded* into the diagonal covariance. That lasts until a value
comes that is far from a word's, or something else needs one prior for all features. The state is
then unfolded, and the learner goes on with standardised rows.
"""

import math
from typing import Any, ClassVar

import numpy as np

from ..jit import inlined, kernel
from .belief import Belief
from .data.scaler import Scaler
from .data.scaling import LEAST_REACH
from .data.tiles import Index, Tile, entries, slot_in

# Within this factor of 1, a gain's square can be folded into a variance of 32 bits.
_RANGE = 1e9
# A word that the first rows lack is taken to be as rare as the rarest one in them.
_RARITY = 1.0 + math.log(256)
# A value below this share of the typical one is no word's.
_LEAST_WORD = 1 / 1024


@inlined
def gain_at(gains: np.ndarray, shared_gain: float, slot: Index) -> float:
    """Return a column's folded gain: its own, or else the shared one."""
    return gains[slot] if gains[slot] > 0 else shared_gain


@kernel
def _count_usual_rows(
    tile: Tile, n_rows: int, gains: np.ndarray, shared_gain: float, least: float
) -> int:
    for row in range(n_rows):
        for k in entries(tile, row):
            slot, size = slot_in(tile, k), abs(tile.values[k])
            if size * gain_at(gains, shared_gain, slot) > LEAST_REACH:
                return row
            if size < least and gains[slot] == 0:
                return row
    return n_rows


class Folding:
    """Folds a scaler's gains into a belief that has a diagonal covariance, and unfolds them."""

    stored: ClassVar = ("shared_gain",)

    def __init__(self, scaler: Scaler, belief: Belief) -> None:
        assert belief.diagonal is not None
        self._scaler, self._belief, self._diagonal = scaler, belief, belief.diagonal
        self._shared_gain = self._largest_gain = 0.0

    @property
    def shared_gain(self) -> float:
        """The gain of the columns that have none of their own, or 0 if nothing is folded.

        To set it is to put all features' variances back to the prior.
        """
        return self._shared_gain

    @shared_gain.setter
    def shared_gain(self, gain: float) -> None:
        self._shared_gain = gain
        self._diagonal.reset((gain or 1.0) ** 2)

    def gains(self, slots: np.ndarray) -> np.ndarray:
        """Return the gains that are folded into these slots, in a shape for the lane arrays."""
        own = self._scaler.gains[slots]
        gains = np.where(own > 0, own, self._shared_gain or 1.0)
        return gains.reshape(-1, *[1] * (self._belief.mean.ndim - 1))

    def start(self) -> None:
        """Fold the gains into a belief that has learnt nothing, unless one is out of range."""
        slots, tail = (self._scaler.gains > 0).nonzero()[0], self._scaler.tail
        shared_gain = _RARITY / tail.typical * tail.factor
        gains = np.append(self._scaler.gains[slots], shared_gain)
        if gains.min() > 1 / _RANGE and gains.max() < _RANGE:
            self.shared_gain = shared_gain
            if self._diagonal.starts_open:
                self._diagonal.scale(slots, np.square(gains[:-1] / shared_gain))

    def count_usual_rows(self, tile: Tile, n_rows: int, X: Any) -> int:
        """Count the tile's rows before the first that needs standardising. They are rows of X."""
        gains, least = self._scaler.gains, _LEAST_WORD * self._scaler.tail.typical
        self._largest_gain = self._largest_gain or max(gains.max(), self._shared_gain)
        if X.floor >= least and X.peak * self._largest_gain <= LEAST_REACH:
            return n_rows
        return _count_usual_rows(tile, n_rows, gains, self._shared_gain, least)

    def known_slots(self, evidence: np.ndarray | None) -> np.ndarray:
        """Return the slots of the columns that the first rows had, or that were learnt from."""
        n_slots = self._scaler.state.n_slots
        is_known = self._scaler.gains[:n_slots] > 0
        for lanes in (self._belief.mean, evidence):
            if lanes is not None:
                is_known |= lanes[:n_slots].reshape(n_slots, -1).any(axis=1)
        return is_known[1:].nonzero()[0] + 1

    def unfold(self, slots: np.ndarray) -> None:
        """Convert the belief to standardised values. `slots` are the known ones."""
        gains, variances = self.gains(slots), self._diagonal.variance[slots]
        self.shared_gain = 0.0
        self._belief.mean[slots] /= gains
        self._diagonal.variance[slots] = variances
        self._diagonal.scale(slots, gains.ravel() ** -2)
        self._scaler.gains[slots] = gains.ravel()
