"""A raw table with a known rule, and small models of it."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy.special import expit

from skonline import StreamBoostClassifier


def payments(n_rows=1500, seed=0):
    """Return a frame and its labels. Large sums at night, one shop and a missing age are risky."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "amount": random.lognormal(3, 1, n_rows).round(2),
            "age": np.where(random.random(n_rows) < 0.1, np.nan, random.integers(18, 90, n_rows)),
            "shop": random.choice(["a", "b", "c", "d", "e", None], n_rows),
            "card": [f"card {k}" for k in random.integers(0, 10**6, n_rows)],
            "time": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(random.integers(0, 10**7, n_rows), unit="s"),
            "noise": random.normal(size=n_rows),
        }
    )
    at_night = (X["time"].dt.hour < 6) & (X["amount"] > 25)
    log_odds = -5 + 6 * at_night + 4 * (X["shop"] == "c") + 3 * X["age"].isna()
    return X, (random.random(n_rows) < expit(log_odds.to_numpy(float))).astype(int)


def combined(n_rows, seed=0):
    """Return a frame and its labels. Some users at some doors, and an odd price, are risky."""
    random, fixed = np.random.default_rng(seed), np.random.default_rng(99)
    user, door, product = (random.integers(0, size, n_rows) for size in (30, 20, 150))
    is_risky, is_odd = (fixed.random((30, 20)) < 0.06)[user, door], random.random(n_rows) < 0.05
    log_prices = fixed.uniform(0, 9, 150)[product] + random.normal(0, 0.2, n_rows) + 2 * is_odd
    X = pd.DataFrame(
        {
            "user": [f"u{k}" for k in user],
            "door": [f"d{k}" for k in door],
            "product": [f"p{k}" for k in product],
            "price": np.exp(log_prices),
            "noise": random.normal(size=n_rows),
        }
    )
    return X, (random.random(n_rows) < np.where(is_risky | is_odd, 0.95, 0.003)).astype(int)


def messages(n_rows, seed=0):
    """Return a frame and its labels. The word "refund" and a large amount are risky."""
    random = np.random.default_rng(seed)
    has_word, amount = random.random(n_rows) < 0.1, random.normal(size=n_rows)
    sentences = [
        " ".join([f"word{k}" for k in random.integers(0, 300, 8)] + ["refund"] * int(hit))
        for hit in has_word
    ]
    body = pd.Series(sentences).mask(~has_word & (random.random(n_rows) < 0.05))
    X = pd.DataFrame({"body": body, "amount": amount, "noise": random.normal(size=n_rows)})
    return X, (has_word | (amount > 2)).astype(int)


def three_classes(X, y):
    return np.where(X["amount"] < 8, 2, y)


def small(**parameters):
    """A quick model, whose sample overflows in these tests."""
    defaults = {"n_trees": 12, "max_depth": 4, "learning_rate": 0.4, "max_samples": 700}
    return StreamBoostClassifier(**{**defaults, "random_state": 0, **parameters})


def feed(model, X, y, size=None, weights=None, classes=None):
    classes, size = np.unique(y) if classes is None else classes, size or len(y)
    for start in range(0, len(y), size):
        rows = slice(start, start + size)
        model.partial_fit(X[rows], y[rows], classes, None if weights is None else weights[rows])
    return model


def assert_same_scores(found, expected, X):
    assert_allclose(found.decision_function(X), expected.decision_function(X), 1e-9, 1e-9)
