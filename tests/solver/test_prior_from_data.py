"""The default learners against plain NumPy ones, and the logistic step against integration."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from plain_prior import learn_mixed, learn_squared_hinge, plain_prior
from scipy.special import expit
from solver_cases import feed, public_weights

from skonline import AdaptiveCostClassifier, SparseCWClassifier
from skonline._solver.jit import kernel
from skonline._solver.linear.losses import logistic_step

N_ROWS = 600


def make_rows(kind, n_classes=2):
    """Return measured columns in odd units, beside rare flags or beside many word counts."""
    random = np.random.default_rng(0)
    y = random.choice(n_classes, N_ROWS, p=[0.8, 0.2] if n_classes == 2 else [0.6, 0.3, 0.1])
    measured = (random.normal(size=(N_ROWS, 4)) + y[:, None] * [1, -1, 0.5, 0]) * [1, 50, 1e-3, 1]
    measured += [0, 1000, 0, -7]
    measured[:, 3] *= random.random(N_ROWS) < 0.3
    width, rate = (30, 0.01) if kind == "table" else (900, 0.02)
    rates = rate * random.random((n_classes, width)) ** 3 * 3
    rare = (random.random((N_ROWS, width)) < rates[y]) * random.integers(1, 4, (N_ROWS, width))
    return np.hstack([rare[:, :5], measured, rare[:, 5:]]), y, random.uniform(0.3, 3, N_ROWS)


def raw_member_weights(model):
    """Return weights by task, member and raw column, with the intercept first."""
    learner = model._model()
    learner.unfold()
    gains, slots, centres = learner.units
    n_slots = learner.state.n_slots
    by_slot = learner.belief.mean_by_learner[:n_slots] * np.r_[1, gains[1:n_slots]][:, None]
    by_slot[0] -= centres @ by_slot[slots]
    weights = np.zeros((by_slot.shape[1], model.n_features_in_ + 1))
    weights[:, np.r_[0, learner.state.columns + 1]] = by_slot.T
    return weights.reshape(-1, 8, weights.shape[1])


@pytest.mark.parametrize("n_rows", [100, N_ROWS])
@pytest.mark.parametrize("kind", ["table", "text"])
def test_one_learner_with_the_block_covariance(kind, n_rows):
    X, y, weights = (part[:n_rows] for part in make_rows(kind))
    assert plain_prior(X)[-1] == (kind == "text")
    model = feed(SparseCWClassifier(), X, y, weights)
    expected = learn_squared_hinge(X, y == 1, model.C * weights)
    assert_allclose(public_weights(model)[0], expected, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize(
    ("kind", "n_classes", "C", "weighted"),
    [("table", 2, 8, False), ("text", 2, 8, False), ("table", 3, 2, True), ("text", 2, 50, True)],
)
def test_the_mixed_members_and_their_average(kind, n_classes, C, weighted):
    X, y, weights = make_rows(kind, n_classes)
    weights = weights if weighted else np.ones(N_ROWS)
    model = feed(AdaptiveCostClassifier(C=C), X, y, weights)
    labels = [1] if n_classes == 2 else range(n_classes)
    expected = np.array([learn_mixed(X, y == label, weights, C) for label in labels])
    # On text the lanes hold float32.
    tolerance = {"rtol": 1e-4, "atol": 1e-5} if kind == "text" else {"rtol": 1e-6, "atol": 1e-8}
    assert_allclose(raw_member_weights(model), expected, **tolerance)

    shares, offsets = model._tuner().mixture()
    averaged = np.einsum("tm,tmj->tj", shares, expected)
    averaged[:, 0] += offsets
    assert_allclose(public_weights(model), averaged, **tolerance)
    assert_allclose(
        model.decision_function(X).reshape(N_ROWS, -1),
        X @ model.coef_.T + model.intercept_,
        atol=1e-9,
    )


@kernel
def compiled_step(margin, variance, cost):
    return logistic_step(4.0, margin, variance, cost, 0.0)


@pytest.mark.parametrize("variance", [0.001, 0.1, 1.0])
@pytest.mark.parametrize("margin", [-0.5, 0.0, 0.5])
def test_the_logistic_step_is_near_the_exact_posterior(margin, variance):
    scores = margin + np.sqrt(variance) * np.linspace(-9, 9, 2001)
    posterior = np.exp(-((scores - margin) ** 2) / (2 * variance)) * expit(4 * scores)
    mean = np.average(scores, weights=posterior)
    exact_variance = np.average((scores - mean) ** 2, weights=posterior)
    alpha, curvature = compiled_step(margin, variance, 1.0)
    assert alpha * variance == pytest.approx(mean - margin, rel=0.1)
    # On the wrong side, the approximation errs towards staying unsure.
    assert 1 / (1 / variance + curvature) == pytest.approx(
        exact_variance, rel=0.1 if margin >= 0 else 0.35
    )


@pytest.mark.parametrize("cost", [1e-9, 1.0, 1e9])
@pytest.mark.parametrize("size", [1.0, 1e6, 1e30])
def test_the_logistic_step_is_bounded(size, cost):
    """A row `size` times the usual, on the wrong side by three standard deviations."""
    alpha, curvature = compiled_step(-3 * size, size**2, cost)
    assert 0 < alpha * size < (2 * cost if cost <= 1 else 5)
    assert 0 <= curvature * size**2 < 2 * cost
