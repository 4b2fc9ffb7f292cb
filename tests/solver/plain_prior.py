"""The prior from the data, the block covariance and the mixed members, in plain NumPy.

This works on the raw weights, with a prior of its own for each column and a dense Σ from which
each row is subtracted. The backend does neither.
"""

import numpy as np

WARM_UP = 256
# Whether logistic; prior variance in the tail; allowance for wrong labels; drift.
MEMBERS = [
    *((True, s, 0.1, 0) for s in (1 / 128, 1 / 16, 1 / 2, 4)),
    *((False, s, 0, 0) for s in (1 / 4, 1, 4)),
    (True, 1 / 16, 0, 4e-6),
]


def upper_median(values, empty=0.0):
    return np.sort(values)[len(values) // 2] if len(values) else empty


def plain_prior(X, table_tail=1.0):
    """Return the block, each column's centre and prior variance, and whether X is like text."""
    head = X[:WARM_UP]
    counts = (head != 0).sum(axis=0)
    block = np.flatnonzero(counts >= len(head) / 16)
    block = np.sort(block[np.argsort(-counts[block], kind="stable")[:64]])
    like_text = counts[block].sum() < counts.sum() / 2
    if like_text:
        block = block[counts[block] >= 0.9 * len(head)]
    centres, priors = np.zeros((2, X.shape[1]))
    for j in block:
        centres[j] = upper_median(head[:, j])
        distances = np.abs(head[:, j] - centres[j])
        priors[j] = 1 / (2 * upper_median(distances[distances > 0])) ** 2

    tail = np.setdiff1d(np.flatnonzero(X.any(axis=0)), block)
    typical = upper_median(np.abs(head[:, tail][head[:, tail] != 0]), 1.0)
    trust = 16 if like_text else 1
    for j in tail:
        row = np.flatnonzero(X[:, j])[0]
        rarity, first = len(head) / counts[j] if counts[j] else row + 1, abs(X[row, j])
        priors[j] = ((1 + np.log(rarity)) / np.clip(typical, first / trust, first * trust)) ** 2
    lengths = head[:, tail] ** 2 @ priors[tail]
    priors[tail] /= upper_median(lengths[lengths > 0], (1 + np.log(len(head))) ** 2)
    priors[tail] *= 1.0 if like_text else table_tail
    return block, centres, priors, like_text


class BlockBelief:
    def __init__(self, prior, tail_factor=1.0):
        self.block, self.centres, self.priors, _ = prior
        self.units = np.r_[1.0, self.priors[self.block]]
        self.sigma = np.diag(np.r_[4.0, self.priors[self.block]])
        self.tail = tail_factor * self.priors
        self.tail[self.block] = 0.0
        self.weights = np.zeros(len(self.priors) + 1)  # the intercept first

    def score(self, x):
        return self.weights @ np.r_[1.0, x]

    def variance(self, x):
        z = np.r_[1.0, (x - self.centres)[self.block]]
        return z @ self.sigma @ z + self.tail @ x**2

    def update(self, x, step, beta, share=1.0):
        """Take μ += step·Σx and Σ −= β·Σxxᵀ·Σ, and only the diagonal of that in the tail."""
        curvature = beta / (1 - beta * self.variance(x))
        direction = self.sigma @ np.r_[1.0, (x - self.centres)[self.block]]
        self.weights[1 + self.block] += step * direction[1:]
        self.weights[0] += step * (direction[0] - direction[1:] @ self.centres[self.block])
        self.weights[1:] += step * self.tail * x
        self.sigma -= beta * np.outer(direction, direction)
        self.tail /= 1 + share * curvature * self.tail * x**2

    def drift(self, amount):
        """Add to D in Σ = UDUᵀ, where U is unit upper triangular."""
        root = np.linalg.cholesky(self.sigma[::-1, ::-1])[::-1, ::-1]
        unit = root / root.diagonal()
        self.sigma += unit * (amount * self.units) @ unit.T


def logistic_step(margin, variance, weight, noise):
    kappa = 4 / np.sqrt(1 + 2 * np.pi * variance)
    p = 1 / (1 + np.exp(-kappa * margin))
    alpha = kappa * (1 - p) * p / (p + noise)
    beta = max(0.0, alpha * (alpha + kappa * (2 * p - 1)))
    damping = max(beta, alpha / (max(-margin, 0) + 2 / kappa)) if weight > 1 else beta
    return (
        weight * alpha / (1 + (weight - 1) * damping * variance),
        weight * beta / (1 + (weight - 1) * beta * variance),
    )


def learn_mixed(X, truth, weights, C=8.0):
    """Return each member's raw weights."""
    prior, seen = plain_prior(X), np.zeros(2)
    beliefs = [BlockBelief(prior, factor) for _, factor, _, _ in MEMBERS]
    for t, (x, positive, weight) in enumerate(zip(X, truth, weights, strict=True), start=1):
        seen[int(positive)] += weight
        sign, share = 1 if positive else -1, (seen[int(positive)] + 1) / (seen.sum() + 2)
        if t % 64 == 0:
            beliefs[-1].drift(64 * MEMBERS[-1][-1])
        margins = [sign * belief.score(x) for belief in beliefs]
        easy = -np.inf if prior[-1] else np.log(10 / (1 - share)) / 4
        if all(m >= (easy if member[0] else 1) for m, member in zip(margins, MEMBERS, strict=True)):
            continue
        for belief, margin, (logistic, _, noise, _) in zip(beliefs, margins, MEMBERS, strict=True):
            v = belief.variance(x)
            if logistic:
                alpha, beta = logistic_step(margin, v, weight * C / 8, noise * share)
            else:
                beta = (-16 < margin < 1) / (v + 4 / (C * weight) + v / 1024)
                alpha = (1 - margin) * beta
            belief.update(x, sign * alpha, beta, share)
    return np.array([belief.weights for belief in beliefs])


def learn_squared_hinge(X, truth, costs):
    belief = BlockBelief(plain_prior(X, table_tail=1 / 256))
    for x, sign, cost in zip(X, np.where(truth, 1, -1), costs, strict=True):
        if (gap := 1 - sign * belief.score(x)) > 0:
            beta = 1 / (belief.variance(x) + 1 / cost)
            belief.update(x, sign * gap * beta, beta)
    return belief.weights
