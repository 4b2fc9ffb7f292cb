"""The Gaussian belief of each learner about its weights: the arrays of the means and covariances.

Kernels change these row by row. The operations here are the rare ones, written in NumPy.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import rq

from ..state import Array, Merge, State, aligned
from .covariance.block import Block
from .covariance.diagonal import Diagonal, Identity
from .covariance.full import Full, forget, marginals
from .covariance.interface import ActiveSet, Covariance
from .data.slots import SlotState
from .forgetting import decayed_variance
from .settings import LinearSettings

# Under a feature budget the intercept must stay free to offset a centred column, or that column's
# weight times its mean is left behind when it is evicted. So it forgets towards next to no prior.
_FREE_PRECISION = 1e-12
# On centred columns the intercept alone must account for a class's rarity.
_CENTRED_INTERCEPT_VARIANCE = 4.0


def by_lane(packs: np.ndarray) -> np.ndarray:
    """Turn a lane array of shape (n_packs, n, 8) into a matrix of shape (n_learners, n)."""
    lanes = packs if packs.ndim == 3 else packs[..., None]
    return lanes.swapaxes(1, 2).reshape(len(lanes) * lanes.shape[2], -1)


def store_by_lane(packs: np.ndarray, values: np.ndarray) -> None:
    """Write a matrix like those of `by_lane` back into its lane array."""
    lanes = packs if packs.ndim == 3 else packs[..., None]
    lanes.swapaxes(1, 2)[:] = values.reshape(len(lanes), lanes.shape[2], -1)


def factor_shape(n_places: int, packs: tuple[int, ...]) -> tuple[int, ...]:
    """Return the shape of the largest array of a full covariance for these packs."""
    return (packs[0], math.comb(n_places, 2), *packs[1:])


class Prior(NamedTuple):
    """What a learner believes before any row, and forgets towards: independent weights of mean 0.

    Attributes
    ----------
    variance : lane array of shape (1, n_packs, 8)
        The variance of a weight on standardised values, outside any full covariance.
    intercept_variance : float
        The intercept's variance. 0 keeps it at 0.
    """

    variance: np.ndarray
    intercept_variance: float


class DiagonalArrays:
    """Holds `variance`, a lane array of shape (max_slots, n_packs, 8)."""

    variance = Array("variance", Merge.BELIEF, class_axis=1, per_slot=True)

    def __init__(self, settings: LinearSettings, state: SlotState, prior: Prior) -> None:
        # Under a feature budget, a variance is 0 until its feature is let in.
        self.starts_open = not settings.budget
        self._state, self._start = state, prior.variance[0] * self.starts_open
        state.add(self, "variance", prior.variance.shape[1:], dtype=settings.dtype)
        self.variance[0] = 0.0 if settings.structure == "block" else prior.intercept_variance
        self.reset(1.0)

    def reset(self, factor: float) -> None:
        """Give all features, present and to come, this multiple of their starting variance."""
        self._state.refill("variance", factor * self._start)

    def scale(self, slots: np.ndarray, factors: np.ndarray) -> None:
        """Multiply the variances of each of these slots by a factor of its own."""
        by_learner = self.variance.reshape(len(self.variance), -1)
        by_learner[slots] = by_learner.take(slots, axis=0) * factors[:, None]


class FullArrays:
    """Holds the factors of Σ = U·D·Uᵀ, as `Full` describes them. The prior variance is 1."""

    factor = Array("factor", Merge.BELIEF, class_axis=0)
    scale = Array("scale", Merge.BELIEF, class_axis=0)

    def __init__(self, settings: LinearSettings, state: State, prior: Prior) -> None:
        self.plane_size, self.n_places = settings.plane_size, settings.n_places
        self.intercept_variance = prior.intercept_variance
        self._intercept_precision = 1.0 / (prior.intercept_variance or 1.0)
        if settings.budget:
            self._intercept_precision = _FREE_PRECISION
        packs = prior.variance.shape[1:]
        by_place = (self.n_places, *packs[1:])
        state.add(self, "factor", factor_shape(self.n_places, packs))
        state.add(self, "scale", (packs[0], *by_place), 0.0 if settings.budget else 1.0)
        self.scale[:, 0] = prior.intercept_variance
        self._scratch = (
            aligned((packs[0], *by_place)),
            aligned((3, *by_place)),
            np.zeros(self.n_places, np.uint32),
        )

    def view(self, active_set: ActiveSet | None = None) -> Full:
        return Full(self.factor, self.scale, *self._scratch, self.plane_size, active_set)

    def decay(self, factor: float) -> None:
        """Σ⁻¹ ← factor · Σ⁻¹ + (1 − factor) · Σ₀⁻¹."""
        forget(self.view(), factor, self._intercept_precision)

    def widen(self, factor: float | np.ndarray) -> None:
        """Multiply D by a factor, or by one for each lane, but not beyond the prior's.

        This is near to `decay` by 1 / factor, and costs far less.
        """
        widest = np.ones(self.scale.shape)
        widest[:, 0] = self.intercept_variance
        np.maximum(self.scale, np.minimum(self.scale * factor, widest), out=self.scale)

    def marginals(self, learner: int) -> np.ndarray:
        """Return the diagonal of one learner's Σ, of shape (n_places,)."""
        variances = np.empty(self.n_places)
        marginals(self.view(), int(learner), variances)
        return variances

    def factors(self) -> tuple[np.ndarray, np.ndarray]:
        """Return copies of U, of shape (n_learners, n_places, n_places), and of D's diagonal."""
        entries = by_lane(self.factor)
        unit = np.tile(np.eye(self.n_places), (len(entries), 1, 1))
        columns, rows = np.tril_indices(self.n_places, -1)
        unit[:, rows, columns] = entries
        return unit, by_lane(self.scale).copy()

    def set_factors(self, unit: np.ndarray, diagonal: np.ndarray) -> None:
        columns, rows = np.tril_indices(self.n_places, -1)
        store_by_lane(self.factor, unit[:, rows, columns])
        store_by_lane(self.scale, diagonal)

    def restart(self, places: np.ndarray, old_z: float, frees_intercept: bool) -> None:
        """Do `Belief.restart` for a feature that has this place in each covariance, or 0."""
        unit, scale = self.factors()
        for k, place in enumerate(places):
            # Change a root S of Σ = SSᵀ, add columns to it, and factor that again.
            root, live = unit[k] * np.sqrt(scale[k]), scale[k] > 0
            added = np.where(live, 0.0, 1.0)  # An empty place stands apart until the end.
            added[0] = np.sqrt(self.intercept_variance) if frees_intercept else added[0]
            if place:
                root[0] += old_z * root[place]
                root[place], added[place] = 0.0, 1.0
            stacked = np.hstack([root, np.diag(added)[:, added > 0]])
            triangle = rq(stacked, mode="r")[:, -len(root) :]
            pivots = triangle.diagonal()
            unit[k], scale[k] = triangle / pivots * np.outer(live, live), live * pivots**2
        self.set_factors(unit, scale)


class Belief:
    """The means μ and the covariances Σ of all learners. Under a budget, Σ starts with no feature.

    Attributes
    ----------
    mean : lane array of shape (max_slots, n_packs, 8)
        The weights. Slot 0 has the intercepts.
    full, diagonal : FullArrays or None, DiagonalArrays or None
        The block covariance has both, and the identity neither.
    prior : Prior
        The belief before any row.
    """

    mean = Array("mean", Merge.BELIEF, class_axis=1, per_slot=True)

    def __init__(
        self,
        settings: LinearSettings,
        state: SlotState,
        packs: tuple[int, ...],
        covariance_packs: tuple[int, ...],
        variance: Any,
    ) -> None:
        """`variance` is the prior's for a diagonal covariance: a number, or one for each lane."""
        state.add(self, "mean", packs, dtype=settings.dtype)
        has_full = settings.structure in ("full", "block")
        has_diagonal = settings.structure in ("diagonal", "block")
        intercept = _CENTRED_INTERCEPT_VARIANCE if settings.standardises else 1.0
        variance = aligned((1, *covariance_packs), variance if has_diagonal else 1.0)
        self.prior = Prior(variance, intercept * settings.fit_intercept)
        self.full = FullArrays(settings, state, self.prior) if has_full else None
        self.diagonal = DiagonalArrays(settings, state, self.prior) if has_diagonal else None
        self._outside = aligned((1, *covariance_packs))
        self._block: Block | None = None

    @property
    def mean_by_learner(self) -> np.ndarray:
        """The means as a view of shape (max_slots, n_learners)."""
        return self.mean.reshape(len(self.mean), -1)

    def covariance(self, active_set: ActiveSet | None = None) -> Covariance:
        """Return Σ as a kernel takes it."""
        if self.full and self.diagonal:
            variance = self.diagonal.variance
            if self._block is None or self._block.diagonal.variance is not variance:
                self._block = Block(self.full.view(), Diagonal(variance), self._outside)
            return self._block
        if self.full:
            return self.full.view(active_set)
        if self.diagonal:
            return Diagonal(self.diagonal.variance)
        return Identity(self.prior.intercept_variance)

    def discount(self, factor: float, n_slots: int) -> None:
        """Keep the means, but be only as sure of them as this share of the rows would make one."""
        if self.full:
            self.full.widen(1 / factor)
        if self.diagonal:
            variance = self.diagonal.variance[:n_slots]
            variance[:] = decayed_variance(variance, self.prior.variance, factor)

    def restart(self, active_set: ActiveSet | None, slot: int, old_z: float | None) -> None:
        """Put a feature's weight back to the prior, as its column has a new gain.

        If the column has a new centre too, `old_z` is the z that the centre had. The feature's
        part of the score there moves into the intercept. That then becomes unsure as well, since
        it was fitted beside a column that told nothing.
        """
        self.mean[0] += (old_z or 0.0) * self.mean[slot]
        self.mean[slot] = 0.0
        full, diagonal, prior = self.full, self.diagonal, self.prior.variance[0]
        # The feature's place in each covariance, which is 0 where it is not in use.
        places = np.resize(active_set.place_of[slot] if active_set else slot, prior.size)
        if diagonal:
            diagonal.variance[slot] = prior * (places > 0).reshape(prior.shape)
        if full:
            places[places >= full.n_places] = 0
            if places.any() or old_z is not None:
                full.restart(places, old_z or 0.0, frees_intercept=old_z is not None)
        elif diagonal and old_z is not None:
            diagonal.variance[0] = self.prior.intercept_variance
