"""Merging full covariances without ever forming one, or its inverse.

On a column of timestamps, P = Σ⁻¹ holds values near 10²⁰ beside the prior's 1, which rounding
would erase. So a belief travels as its *root* [R | z]: R is upper triangular, P = RᵀR, and
z = R·(μ − μ₀). Stacking roots adds their P and their P·(μ − μ₀), and QR makes one root of a stack.

All arrays here lead with an axis over the covariances, of which there is one for each lane.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from ..belief import FullArrays, by_lane
from ..learner import LinearLearner
from .tables import gain_ratios, least_gain


class Root(NamedTuple):
    """Full beliefs in the form in which they add.

    Attributes
    ----------
    matrix : ndarray of shape (n_covariances, n_places, n_places + n_sharing)
        [R | z], with a column of z for each learner that shares the covariance.
    gains : ndarray of shape (n_covariances, n_places)
        The gains under which R's columns were taken.
    copies : ndarray of shape (n_covariances, n_places)
        How many times P holds P₀. A shard that gives a new column a gain of its own also gives it
        a prior of its own, and under a lesser gain that is only a part of P₀.
    """

    matrix: np.ndarray
    gains: np.ndarray
    copies: np.ndarray


def _solve(triangles: np.ndarray, right: np.ndarray, trans: str = "N") -> np.ndarray:
    pairs = zip(triangles, right, strict=True)
    return np.stack([solve_triangular(a, b, trans=trans, check_finite=False) for a, b in pairs])


def _inverse(triangles: np.ndarray) -> np.ndarray:
    return _solve(triangles, np.broadcast_to(np.eye(triangles.shape[1]), triangles.shape))


def _triangle(full: FullArrays) -> np.ndarray:
    """Return R = D^−½·U⁻¹. An empty place, whose D is 0, stands apart with a precision of 1."""
    unit, diagonal = full.factors()
    return _inverse(unit) / np.sqrt(np.where(diagonal > 0, diagonal, 1.0))[..., None]


def means_by_place(learner: LinearLearner) -> tuple[np.ndarray, np.ndarray]:
    """Return an index into `mean_by_learner`, of shape (n_covariances, n_places, n_sharing)."""
    full, active_set = learner.belief.full, learner.active_set
    assert full is not None
    n_covariances = full.scale.size // full.n_places
    learners = np.arange(learner.belief.mean[0].size).reshape(n_covariances, 1, -1)
    places = np.arange(full.n_places)[:, None]
    if active_set is None:
        return places, learners
    return active_set.slot_at[learners % len(active_set.slot_at), places], learners


def new_root(full: FullArrays, shift: np.ndarray) -> np.ndarray:
    """Return the root of Σ = U·D·Uᵀ and of μ − μ₀, shaped as by `means_by_place`."""
    triangle = _triangle(full)
    return np.concatenate([triangle, triangle @ shift], axis=2)


def add_roots(roots: list[Root]) -> Root:
    """Return the root whose P and P·(μ − μ₀) are the sums of theirs."""
    gains = reduce(least_gain, (root.gains for root in roots))
    n_places, stack = gains.shape[1], np.stack([root.matrix for root in roots], axis=1)
    copies = np.zeros(gains.shape)
    for k, root in enumerate(roots):
        ratios = gain_ratios(gains, root.gains)
        stack[:, k, :, :n_places] *= ratios[:, None]
        copies += root.copies * ratios**2
    triangle = np.asarray(np.linalg.qr(stack.reshape(len(stack), -1, stack.shape[3]), mode="r"))
    return Root(triangle[:, :n_places], gains, copies)


def absorb_root(full: FullArrays, root: Root) -> np.ndarray:
    """Replace U and D by those of P = Σ P_w − (copies − 1)·P₀, and return μ − μ₀.

    With RᵀR = Σ P_w and G = √(copies − 1)·R₀R⁻¹, P is Rᵀ(I − GᵀG)R. As each P_w ⪰ P₀, the
    eigenvalues of the bracket lie in [1/copies, 1]: the subtraction is harmless on any scale.
    """
    triangle, gradient = np.split(root.matrix, [root.matrix.shape[1]], axis=2)
    surplus = np.sqrt(root.copies - 1)[..., None] * _triangle(full)
    ratio = _solve(triangle, surplus.swapaxes(1, 2), "T")
    values, vectors = np.linalg.eigh(ratio @ ratio.swapaxes(1, 2))
    eigenvalues = np.clip(1 - values, 1 / root.copies.max(), 1)
    lower = np.linalg.cholesky(vectors * eigenvalues[:, None] @ vectors.swapaxes(1, 2))
    bracket = lower.swapaxes(1, 2)
    triangle = bracket @ triangle

    live = by_lane(full.scale) > 0
    pivots = triangle.diagonal(axis1=1, axis2=2)
    unit = _inverse(triangle / pivots[..., None]) * (live[:, None] & live[..., None])
    full.set_factors(unit, live / pivots**2)
    return unit @ (_solve(bracket, gradient, "T") / pivots[..., None])
