"""The grower and the scorer in plain NumPy: slow, in double precision, and by their definitions."""

import numpy as np
from scipy.special import expit


def leaves_of(splits, rows):
    """`splits` are pairs of a feature and a threshold; `rows` are by feature and row."""
    leaves = np.zeros(rows.shape[1], int)
    for level, (feature, threshold) in enumerate(splits):
        leaves += (rows[feature] > threshold) * 2**level
    return leaves


def _draw(gradients, start):
    """Return each row's weight in a systematic draw by |gradient|: 0, or 1 over its chance."""
    chances = np.minimum(
        1, np.abs(gradients) / np.abs(gradients).sum() * max(0.3 * len(gradients), 1000)
    )
    return np.diff(np.floor(start + np.r_[0, chances.cumsum()])) / chances


def _choose_splits(rows, edges, gradients, hessians, depth, l2, random):
    weights = _draw(gradients, random.random())
    n_candidates = 2 * -(-len(rows) // 4)

    def score(splits):
        leaves = leaves_of(splits, rows)
        G, H = np.bincount(leaves, weights * gradients), np.bincount(leaves, weights * hessians)
        return (G**2 / (H + l2)).sum()

    splits = []
    by_level = random.random((depth, len(rows))).argsort()[:, :n_candidates]
    random.random()  # It says how to join fine bins, and these rows have too few values for any.
    for candidates in by_level:
        options = [(feature, edge) for feature in candidates for edge in edges[feature]]
        scores = np.array([score([*splits, option]) for option in options])
        if scores.max() > score(splits) * (1 + 1e-5):
            splits.append(options[np.argmax(scores >= scores.max() * (1 - 1e-12))])
    return splits


def _leaf_values(splits, rows, gradients, hessians, l2):
    values = np.array([-gradients.sum() / (hessians.sum() + l2)])
    for level in range(len(splits)):
        nodes = leaves_of(splits[: level + 1], rows)
        G, H = (np.bincount(nodes, a, 2 << level).reshape(2, -1) for a in (gradients, hessians))
        total = H.sum(axis=0) + 1e-100
        contrasts, variances = G[0] - H[0] * G.sum(axis=0) / total, H.prod(axis=0) / total
        by_chance, gain = (
            (variances / (variances + 1)).sum(),
            (contrasts**2 / (variances + 1)).sum(),
        )
        penalty, start = l2 / max(0.02, 1 - by_chance / gain), 0.7 * values
        values = (start - (G + H * start) / (H + penalty)).ravel()
    return values.clip(-8, 8)


def boost(
    rows, edges, positive, weights, scores, n_trees, depth, learning_rate, l2, split_l2, random
):
    """Yield each tree's splits, and its values by task and leaf."""
    for task in np.arange(n_trees) % len(scores):
        p = expit(scores)
        gradients, hessians = weights * (p - positive), weights * p * (1 - p)
        splits = _choose_splits(
            rows, edges, gradients[task], hessians[task], depth, split_l2, random
        )
        by_task = zip(gradients, hessians, strict=True)
        values = learning_rate * np.array(
            [_leaf_values(splits, rows, *each, l2) for each in by_task]
        )
        scores = scores + values[:, leaves_of(splits, rows)]
        yield splits, values
