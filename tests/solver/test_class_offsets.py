"""COPA's offsets against a search, without gradients, for the least smoothed confusion norm."""

import numpy as np
import pytest
from plain_learners import class_weights, fading, learn_copa, with_constant
from scipy.optimize import minimize
from scipy.special import softmax
from solver_cases import make_stream

from skonline import COPAClassifier
from skonline._solver.state import State
from skonline._solver.tuning.class_offsets import OffsetTuner, keep_scores

STORED_ROWS, SOFTNESS, RIDGE = 512, 0.1, 0.01


@pytest.mark.parametrize(
    ("n_classes", "options"),
    [
        (2, {"covariance": "full", "margin": "relative"}),
        (4, {"covariance": "full", "margin": "relative", "half_life": 300}),
        (3, {"covariance": "diagonal", "margin": "absolute", "average": True}),
    ],
)
def test_offsets_minimise_the_smoothed_norm_of_recent_prior_scores(n_classes, options):
    X, y, weights = make_stream(n_rows=1000, n_classes=n_classes)
    model = COPAClassifier(prior="unit", C=1.0, shuffle=False, **options).fit(X, y, weights)
    costs = weights * class_weights(model, y, weights, running=False)
    _, path = learn_copa(model, X, y, costs, n_classes)
    t = np.arange(1, len(y) + 1)
    if model.average:
        path = path.cumsum(axis=0) / t[:, None, None]
    scores = np.einsum("tqj,tj->tq", np.roll(path, 1, axis=0), with_constant(X))
    scores[0] = 0.0
    votes = weights * t**2 * fading(len(y) - t, model.half_life)
    latest = [np.flatnonzero(y == label)[-STORED_ROWS:] for label in range(n_classes)]

    def objective(offsets):
        shares = softmax((scores + offsets) / SOFTNESS, axis=1)
        rates = np.array([np.average(shares[rows], 0, votes[rows]) for rows in latest])
        np.fill_diagonal(rates, 0)
        return np.linalg.norm(np.linalg.svd(rates)[1], 8) + RIDGE * offsets @ offsets

    if n_classes == 2:
        found = (model.intercept_ - np.diff(path[-1, :, 0])) * [-0.5, 0.5]
    else:
        found = model.intercept_ - path[-1, :, 0]
    search = minimize(objective, np.zeros(n_classes), method="Powell", tol=1e-8)
    assert objective(found) == pytest.approx(search.fun, abs=1e-6)
    assert objective(found) < objective(0 * found)


def tuner_of(y, scores, depth):
    tuner = OffsetTuner(State(), scores.shape[1], depth, None)
    keep_scores(tuner.store, y, np.ones(len(y)), scores, 0)
    return tuner


def test_offsets_of_very_many_classes_undo_a_bias():
    random, n_classes = np.random.default_rng(0), 150
    y, bias = np.arange(6000) % n_classes, random.normal(0, 0.3, n_classes)
    scores = random.normal(0, 0.3, (len(y), n_classes)) + np.eye(n_classes)[y]
    tuner = tuner_of(y, scores + bias, 40)
    tuner.make_due()
    tuner.tune()

    def norm(offsets):
        rates = np.zeros((n_classes, n_classes))
        np.add.at(rates, (y, (scores + bias + offsets).argmax(axis=1)), 1 / 40)
        return np.linalg.norm(rates * (1 - np.eye(n_classes)), 2)

    assert norm(tuner.offsets) < 1.1 * norm(-bias) < norm(0.0) / 2


def test_new_classes_keep_the_latest_rows_of_the_old():
    y = np.r_[np.zeros(11, np.int64), 1, 1]
    scores = np.arange(26.0).reshape(13, 2)
    old, grown = tuner_of(y, scores, 8), OffsetTuner(State(), 3, 4, None)
    old.offsets[:] = -0.1, 0.1
    grown.inherit(old, np.array([0, 2]))
    expected = tuner_of(2 * y[7:], scores[7:, [0, 0, 1]], 4)
    assert grown.scores.tolist() == expected.scores.tolist()
    assert grown.times.tolist() == [[8, 9, 10, 11], [0, 0, 0, 0], [12, 13, 0, 0]]
    assert (grown.counts.tolist(), grown.offsets.tolist()) == ([4, 0, 2], [-0.1, 0.0, 0.1])
