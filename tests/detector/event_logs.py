"""A small log of payments, in which fraud shows only in the history, and ways to run it."""

import json

import numpy as np
import pandas as pd

from skonline import Detector, StreamBoostClassifier

START, DAY = pd.Timestamp("2025-03-03"), pd.Timedelta("1D")


def payments(n=4000, days=20, seed=0):
    """Fraud is an amount far above its card's usual one, or any payment at a hacked terminal."""
    random = np.random.default_rng(seed)
    age, card = np.sort(random.uniform(0, days, n)), random.integers(0, 60, n)
    terminal, is_stolen = random.integers(0, 150, n), random.random(n) < 0.03
    usual = np.exp(np.linspace(1, 6, 60))[card]
    X = pd.DataFrame(
        {
            "at": START + pd.to_timedelta(age, "D").floor("s"),
            "id": np.arange(n),
            "card": card,
            "terminal": [f"t{k}" for k in terminal],
            "amount": (usual * random.lognormal(0, 0.2, n) * np.where(is_stolen, 6, 1)).round(2),
            "shop": random.choice(["food", "fuel", "games"], n),
        }
    )
    hacked_at = random.uniform(0, 10 * days, 150)[terminal]
    return X, is_stolen | ((age > hacked_at) & (age < hacked_at + 8))


def detector(estimator=None, **parameters):
    if estimator is None:
        estimator = StreamBoostClassifier(
            n_trees=10, max_depth=4, learning_rate=0.4, random_state=0
        )
    named = {"time": "at", "label_delay": "2D", "id": "id", "entities": ["card", "terminal"]}
    return Detector(estimator, **named | parameters)


def as_json(X):
    return json.loads(X.to_json(orient="records", date_format="iso"))


def observed(model, batches, **options):
    """Observe each batch, and return all answers as one frame."""
    frames = [pd.DataFrame(model.observe(batch, **options)) for batch in batches]
    return pd.concat(frames, ignore_index=True)


def serve(model, X, y, size=100):
    """Observe a log in batches, and report each batch's frauds right after it."""
    answers = []
    for start in range(0, len(X), size):
        batch = X[start : start + size]
        answers.append(pd.DataFrame(model.observe(batch)))
        model.label(batch["id"][y[start : start + size]], True)
    return pd.concat(answers, ignore_index=True)


def assert_same_answers(one, other):
    np.testing.assert_allclose(one["risk"], other["risk"], rtol=1e-9)
    assert list(one["alert"]) == list(other["alert"])
    names = [
        [[name for name, *_ in reasons] for reasons in each["reasons"]] for each in (one, other)
    ]
    assert names[0] == names[1]
