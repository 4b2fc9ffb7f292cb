"""Choosing among members and edges by their merit: the best one, or a weighted mean of all."""

import numpy as np

# An objective measured on P positive rows is unsure by about 1/√P, and so is its best candidate.
_SHARPNESS = 8.0
# Below this share of the best merit, a candidate has no weight. Else, where F1 is low or positive
# rows are few, the many useless edges would drag the threshold into the mass of negative rows.
_LEAST_SHARE = 0.5


def middle_of_best(values: np.ndarray) -> np.ndarray:
    """Like argmax along the last axis, but take the middle one of a tie: the widest margin."""
    n_best = (values >= values.max(axis=-1, keepdims=True) - 1e-12).cumsum(axis=-1)
    return (2 * n_best > n_best[..., -1:]).argmax(axis=-1)


def occupied_edges(histograms: np.ndarray) -> np.ndarray:
    """Mark the edges from just below the lowest score to just above the highest."""
    filled = histograms > 0
    first = filled.argmax(axis=-1, keepdims=True)
    last = filled.shape[-1] - 1 - filled[..., ::-1].argmax(axis=-1, keepdims=True)
    edges = np.arange(filled.shape[-1] - 1)
    return (edges >= first - 1) & (edges <= last)


def mean_edge(
    merit: np.ndarray, allowed: np.ndarray, n_positives: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Weigh each allowed edge by exp(8√P·merit). `merit` is (n_tasks, n_members, n_edges).

    Return the mean edge, as a fractional index, and the log of the number of edges that are about
    as good as the best. Indices are averaged, as the far edges' scores would outweigh all others.
    """
    best = merit.max(axis=-1, keepdims=True, where=allowed, initial=0.0)
    logs = (merit - best) * (_SHARPNESS * np.sqrt(n_positives))[:, None, None]
    counted = allowed & (merit >= _LEAST_SHARE * best) & (logs > -30.0)
    odds = np.exp(logs, out=np.zeros_like(logs), where=counted)
    total = odds.sum(axis=-1)
    return odds @ np.arange(float(merit.shape[-1])) / total, np.log(total)


def soft_weights(merit: np.ndarray, log_prior: np.ndarray, n_positives: np.ndarray) -> np.ndarray:
    """Weigh each member by prior · exp(8√P·merit). `merit` is (n_tasks, n_members)."""
    logs = merit * (_SHARPNESS * np.sqrt(n_positives))[:, None] + log_prior
    logs[merit < _LEAST_SHARE * merit.max(axis=-1, keepdims=True)] = -np.inf
    odds = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)
