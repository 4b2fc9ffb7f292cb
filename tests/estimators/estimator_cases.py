"""Made-up tasks for the estimators' tests, each a function of its seed."""

import numpy as np
from scipy import sparse


def rare_positives(n_rows=4000, n_features=10, offset=-4.0, seed=0):
    """Return a logistic task, with about 10% positives by default, and its true probabilities."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_features))
    chances = 1 / (1 + np.exp(-offset - X[:, :3] @ [2.0, -1.5, 1.0]))
    return X, (random.random(n_rows) < chances).astype(int), chances


def blobs(sizes, n_features=5, spread=1.5, seed=0):
    """Return shuffled Gaussian classes of these sizes. The centres do not depend on the seed."""
    centres = np.random.default_rng(0).normal(0, spread, (len(sizes), n_features))
    random = np.random.default_rng(seed + 1)
    y = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return centres[y] + random.normal(size=(len(y), n_features)), y


def random_words(n_rows, n_features, n_words, random):
    """Return sparse rows of about `n_words` ones."""
    columns = random.integers(n_features, size=n_rows * n_words)
    rows = np.repeat(np.arange(n_rows), n_words)
    return sparse.csr_matrix((np.ones(len(rows)), (rows, columns)), shape=(n_rows, n_features))


def as_text(y):
    """Name the rare class so that it sorts first."""
    return np.where(y == 1, "fraud", "legit")
