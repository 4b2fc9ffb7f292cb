"""A wide, sparse problem whose informative columns are known."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

N_COLUMNS = 100_000
N_SIGNALS = 20
N_TWINNED = 8  # signals that have a near-duplicate
POSITIVE_SHARE = 0.05
_SIGNAL_DENSITY = 0.1
_TWIN_REDRAWN = 0.1  # the share of rows in which a near-duplicate goes its own way
_NOISE_PER_ROW = 100
_LABEL_NOISE = 0.25  # against the standard deviation of the true score


class Planted(NamedTuple):
    X: sparse.csr_matrix
    y: np.ndarray
    signal_of: np.ndarray  # by column: the signal that it carries, or −1

    def n_recovered(self, columns: np.ndarray) -> int:
        """Count the signals among `columns`. A signal and its near-duplicate count once."""
        return len(set(self.signal_of[columns]) - {-1})


def make_planted(n_rows: int, seed: int) -> Planted:
    """Draw rows of 0s and 1s. The label marks the top 5% of a noisy sum of the signals."""
    rng = np.random.default_rng(seed)
    signals = rng.random((n_rows, N_SIGNALS)) < _SIGNAL_DENSITY
    redrawn = rng.random((n_rows, N_TWINNED)) < _TWIN_REDRAWN
    twins = np.where(redrawn, rng.random(redrawn.shape) < _SIGNAL_DENSITY, signals[:, :N_TWINNED])
    score = signals @ (rng.uniform(1, 2, N_SIGNALS) * np.resize([1, -1], N_SIGNALS))
    score += rng.normal(0, _LABEL_NOISE * score.std(), n_rows)
    y = (score > np.quantile(score, 1 - POSITIVE_SHARE)).astype(np.int64)

    # Zipf's law, as for words: about a hundred noise columns are more common than the signals.
    n_noise = N_COLUMNS - N_SIGNALS - N_TWINNED
    frequency = 1 / np.arange(10, n_noise + 10)
    columns = rng.choice(n_noise, n_rows * _NOISE_PER_ROW, p=frequency / frequency.sum())
    rows = np.arange(n_rows).repeat(_NOISE_PER_ROW)
    noise = sparse.csr_matrix((np.ones(len(rows), bool), (rows, columns)), (n_rows, n_noise))

    X = sparse.hstack([sparse.csr_matrix(np.hstack([signals, twins])), noise], "csr", np.float64)
    signal_of = np.r_[np.arange(N_SIGNALS), np.arange(N_TWINNED), np.full(n_noise, -1)]
    order = rng.permutation(N_COLUMNS)
    return Planted(X[:, order].sorted_indices(), y, signal_of[order])
