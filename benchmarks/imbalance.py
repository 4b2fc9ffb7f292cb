"""Streams with the class ratios of the ASCW supplement."""

from typing import Any

import numpy as np

RATIOS = (5, 10, 20)  # negative rows for each positive one


def at_ratio(X: Any, y: np.ndarray, ratio: int, seed: int) -> tuple[Any, np.ndarray]:
    """Draw a shuffled sample with `ratio` negatives a positive, and the same positives at each."""
    rng = np.random.default_rng(seed)
    negatives, positives = (rng.permutation(np.flatnonzero(y == label)) for label in (0, 1))
    n_positives = min(len(positives), len(negatives) // max(RATIOS))
    rows = rng.permutation(np.r_[positives[:n_positives], negatives[: ratio * n_positives]])
    return X[rows], y[rows]
