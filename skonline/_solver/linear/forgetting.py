"""Forgetting for the arrays that have a row for each slot, put off until a slot is next used.

Several rounds of Σ⁻¹ ← λΣ⁻¹ + (1 − λ)Σ₀⁻¹ equal one with the product of their λ, so a slot only
needs the row up to which it has decayed. A round then costs by its non-zeros, not by the width.
"""

from typing import NamedTuple

import numpy as np

from ..jit import inlined, kernel
from ..jit.simd import Lanes, load, store
from ..state import Array, State

# Keeps Σ/λ finite when the half-life is far shorter than a round.
_LEAST_DECAY_FACTOR = 1e-60


class Decaying(NamedTuple):
    """The lane arrays that decay. One that a learner lacks is given with no packs.

    Attributes
    ----------
    variance : lane array of shape (max_slots, n_packs, 8)
        The diagonal covariances.
    prior_variance : lane array of shape (1, n_packs, 8)
        What they decay towards.
    sums : lane array of shape (max_slots, n_sums · n_packs, 8)
        The evidence of a feature budget, which is multiplied by λ.
    """

    variance: np.ndarray
    prior_variance: np.ndarray
    sums: np.ndarray


class LazyDecay:
    """Holds `decayed_until`, of shape (max_slots,): the row up to which each slot has decayed."""

    decayed_until = Array("decayed_until", per_slot=True, dtype=np.int64)

    def __init__(self, state: State, half_life: float) -> None:
        self.half_life = half_life
        state.add(self, "decayed_until", ())

    def apply(self, arrays: Decaying, slots: np.ndarray, now: int) -> None:
        """Apply to these slots the decay of the rows up to `now`."""
        _decay_slots(arrays, self.decayed_until, self.half_life, slots, now)

    def pending(self, slots: np.ndarray, now: int) -> np.ndarray:
        """Return the λ that has yet to be applied to each of these slots."""
        return np.exp2((self.decayed_until[slots] - now) / self.half_life).clip(_LEAST_DECAY_FACTOR)


@inlined
def decay_factor(n_rows: float, half_life: float) -> float:
    """Return the λ of this many rows."""
    return max(2.0 ** (-n_rows / half_life), _LEAST_DECAY_FACTOR)


@inlined
def decayed_variance(variance: Lanes, prior_variance: Lanes, decay: Lanes) -> Lanes:
    """Return the variance after Σ⁻¹ ← λΣ⁻¹ + (1 − λ)Σ₀⁻¹."""
    return variance / (decay + (1.0 - decay) * (variance / prior_variance))


@kernel
def _decay_slots(
    arrays: Decaying, decayed_until: np.ndarray, half_life: float, slots: np.ndarray, now: int
) -> None:
    for slot in slots:
        if decayed_until[slot] == now:
            continue
        decay = decay_factor(now - decayed_until[slot], half_life)
        decayed_until[slot] = now
        for pack in range(arrays.variance.shape[1]):
            variance = load(arrays.variance, slot, pack)
            prior = load(arrays.prior_variance, 0, pack)
            store(arrays.variance, slot, pack, decayed_variance(variance, prior, decay))
        for pack in range(arrays.sums.shape[1]):
            store(arrays.sums, slot, pack, decay * load(arrays.sums, slot, pack))
