"""Slow NumPy learners, written from the formulas, that the compiled ones must agree with.

They share no code and no representation with the backend: each keeps Σ⁻¹ as a dense matrix and
inverts it at every step. Coordinate 0 is the intercept.
"""

import numpy as np
from scipy.optimize import brentq

SIGMA, N_SWEEPS = 0.3, 3


def with_constant(X):
    return np.column_stack([np.ones(len(X)), X])


def fading(n_rows, half_life):
    return 1.0 if half_life is None else 2.0 ** (-n_rows / half_life)


class Belief:
    """A Gaussian over the weights that are `free`; the others are 0.

    The precision is that of the weights of x − centre, and ties only those in one block.
    """

    def __init__(self, n_features, covariance, fit_intercept=True):
        self.kind = covariance
        self.mean, self.centre = np.zeros((2, n_features + 1))
        self.precision, self.prior = np.eye(n_features + 1), np.eye(n_features + 1)
        self.block = np.zeros(n_features + 1, int)
        self.free = np.r_[fit_intercept, np.ones(n_features, bool)]

    def _centring(self):
        """Return T, for which Tᵀx is the centred row."""
        matrix = np.eye(len(self.mean))
        matrix[0] -= self.centre
        return matrix

    def _ties(self):
        if self.kind == "diagonal":
            return np.eye(len(self.mean))
        return self.block[:, None] == self.block

    def root(self):
        """Return S with Σ = SSᵀ, whose column j belongs to the block of feature j."""
        free, root = np.ix_(self.free, self.free), np.zeros_like(self.precision)
        root[free] = np.linalg.cholesky(np.linalg.inv(self.precision[free]))
        return self._centring() @ root

    def covariance(self):
        root = self.root()
        return root @ root.T

    def observe(self, x, cost):
        if self.kind != "identity":
            centred = x - self.centre
            self.precision += cost * np.outer(centred, centred) * self._ties()

    def forget(self, kept):
        prior = self._centring().T @ self.prior @ self._centring() * self._ties()
        self.precision = kept * self.precision + (1 - kept) * prior

    def admit(self, j, weight, variance, centre, block):
        self.precision[j] = self.precision[:, j] = 0.0
        self.precision[j, j] = 1 / variance
        self.free[j], self.centre[j], self.block[j], self.mean[j] = True, centre, block, weight
        self.mean[0] -= centre * weight

    def evict(self, j):
        column = self.covariance()[j]
        self.mean -= column / column[j] * self.mean[j]
        self.free[j], self.centre[j], self.mean[j] = False, 0.0, 0.0


def algorithm_3(z, blocks, sigma):
    """Return the v that maximises vᵀz − σ/2·‖v‖² − ½(Σₖ‖vₖ‖)², as the supplement does."""
    omega, s = z / sigma, 1 / sigma
    norms = np.sqrt(np.bincount(blocks, omega**2))
    if not norms.any():
        return omega
    ordered, k = np.sort(norms)[::-1], np.arange(1, len(norms) + 1)
    thresholds = s / (1 + k * s) * ordered.cumsum()
    zeta = thresholds[ordered > thresholds][-1]
    return omega * (np.maximum(norms - zeta, 0) / np.where(norms > 0, norms, 1))[blocks]


def row_solver(belief, X, signs, costs, loss):
    """Learn rows one at a time. Return their scores from before, and their α."""
    scores, alphas = np.zeros((2, len(X)))
    for i, (x, sign, cost) in enumerate(zip(X, signs, costs, strict=True)):
        scores[i] = belief.mean @ x
        if (shortfall := 1 - sign * scores[i]) > 0 and cost > 0:
            direction = belief.covariance() @ x
            spread = x @ direction
            if loss == "squared_hinge":
                alphas[i] = shortfall / (spread + 1 / cost)
            else:
                alphas[i] = cost if shortfall >= cost * spread else shortfall / spread
            belief.mean += alphas[i] * sign * direction
            belief.observe(x, cost)
    return scores, alphas


def batch_solver(belief, X, signs, costs, loss, n_blocks=1):
    """Learn rows in one step, by dual coordinate ascent. Return the same as `row_solver`."""
    scores, alphas, root = X @ belief.mean, np.zeros(len(X)), belief.root()
    whitened = signs[:, None] * X @ root
    # With one block the penalty is (σ + 1)/2·‖v‖².
    curvatures = (whitened**2).sum(axis=1) / (SIGMA + (n_blocks == 1))
    for i in np.tile(np.flatnonzero(costs), N_SWEEPS):
        step = algorithm_3(alphas @ whitened, belief.block, SIGMA)
        gradient = 1 - signs[i] * scores[i] - whitened[i] @ step
        if loss == "squared_hinge":
            change = (gradient - alphas[i] / costs[i]) / (curvatures[i] + 1 / costs[i])
            alphas[i] = max(alphas[i] + change, 0)
        else:
            alphas[i] = np.clip(alphas[i] + gradient / max(curvatures[i], 1e-300), 0, costs[i])
    belief.mean += root @ algorithm_3(alphas @ whitened, belief.block, SIGMA)
    for x, cost in zip(X[alphas > 0], costs[alphas > 0], strict=True):
        belief.observe(x, cost)
    return scores, alphas


def learn_binary(model, X, positive, costs):
    """Learn one task as `model`'s parameters say. Return the belief and each row's prior score."""
    belief = Belief(X.shape[1], model.covariance, model.fit_intercept)
    solver = {"row": row_solver, "batch": batch_solver}[model.solver]
    X, signs, scores = with_constant(X), np.where(positive, 1.0, -1.0), []
    for start in range(0, len(X), model.batch_size):
        rows = slice(start, start + model.batch_size)
        scores.extend(solver(belief, X[rows], signs[rows], costs[rows], model.loss)[0])
        belief.forget(fading(len(X[rows]), model.half_life))
    return belief, np.array(scores)


def member_costs(n_costs, beta=1.0):
    """Return the costs of a positive and a negative row, in the ratio 1 + β² − θ to θ."""
    thetas = (np.arange(n_costs) + 0.5) / n_costs
    return np.column_stack([1 + beta**2 - thetas, thetas]) / (1 + beta**2)


def class_weights(model, y, weights, running):
    """Return each row's class weight, from the totals or from counts that run and fade."""
    n_classes, scheme = y.max() + 1, model.class_weight
    if not isinstance(scheme, str):
        return np.array([(scheme or {}).get(label, 1.0) for label in y])
    counts, result = np.zeros(n_classes) if running else np.bincount(y, weights), []
    for t, (label, weight) in enumerate(zip(y, weights, strict=True), start=1):
        counts[label] += running * weight
        balanced = counts.sum() / (n_classes * counts[label])
        result.append(balanced if scheme == "balanced" else counts[label] ** -2)
        if running and t % model.batch_size == 0:
            counts *= fading(model.batch_size, model.half_life)
    return np.array(result)


def _absolute_step(beliefs, x, label, cost):
    n_classes, direction = len(beliefs), beliefs[0].covariance() @ x
    losses = np.array([belief.mean @ x for belief in beliefs]) + 1 / (n_classes - 1)
    spread, losses[label] = x @ direction, -np.inf
    kappa, ordered = spread + 1 / (2 * cost), np.sort(losses)[:0:-1]
    shifts = spread * ordered.cumsum() / (kappa * n_classes - np.arange(1, n_classes) * spread)
    if ordered[0] > 0:
        alphas = np.maximum(losses + shifts[ordered + shifts > 0][-1], 0) / kappa
        for belief, alpha in zip(beliefs, alphas, strict=True):
            belief.mean -= (alpha - alphas.mean()) * direction
            belief.observe(x, 2 * cost * np.mean(alphas > 0))


def huber_weight(beliefs, x, label):
    """Return the factor on a row's cost where each class has a covariance of its own."""
    scores = np.array([belief.mean @ x for belief in beliefs])
    return 1.0 if beliefs[0].kind == "identity" else 1 / (1 + scores.max() - scores[label])


def _relative_step(beliefs, x, label, cost):
    cost *= huber_weight(beliefs, x, label)
    directions = np.array([belief.covariance() @ x for belief in beliefs])
    scores, spreads = np.array([belief.mean @ x for belief in beliefs]), directions @ x
    losses = np.where(np.arange(len(beliefs)) == label, -np.inf, 1 + scores - scores[label])

    def alphas_at(shift):
        return np.maximum(losses - shift, 0) / (spreads + 1 / (2 * cost))

    if losses.max() > 0:
        shift = brentq(
            lambda u: spreads[label] * alphas_at(u).sum() - u, 0, losses.max(), xtol=1e-15
        )
        alphas = alphas_at(shift)
        n_terms = (alphas > 0).astype(int)
        alphas[label], n_terms[label] = -alphas.sum(), n_terms.sum()
        for belief, alpha, direction, n in zip(beliefs, alphas, directions, n_terms, strict=True):
            belief.mean -= alpha * direction
            belief.observe(x, 2 * cost * n / (1 + 2 * cost * n * (x @ direction) / 4))


def learn_copa(model, X, y, costs, n_classes):
    """Return a belief for each class, and the weights after each row by row, class and column."""
    beliefs = [Belief(X.shape[1], model.covariance, model.fit_intercept) for _ in range(n_classes)]
    step = {"absolute": _absolute_step, "relative": _relative_step}[model.margin]
    path = []
    for t, (x, label, cost) in enumerate(zip(with_constant(X), y, costs, strict=True), start=1):
        if cost > 0:
            step(beliefs, x, label, cost)
        path.append([belief.mean.copy() for belief in beliefs])
        if t % model.batch_size == 0:
            for belief in beliefs:
                belief.forget(fading(model.batch_size, model.half_life))
    return beliefs, np.array(path)
