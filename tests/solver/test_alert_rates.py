"""Rates of alerts in the tuner alone: quantiles, and the account that corrects their lag."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from tuner_cases import feed, final_scores, new_tuner, noisy_members

ALERTS, FPR = "recall_at_alert_rate", "recall_at_fpr"


def run(tuner, y, scores, rows, size=200):
    """Return which of these rows are flagged, each chunk before it is recorded."""
    flagged = []
    for start in range(rows.start, rows.stop, size):
        chunk = slice(start, min(start + size, rows.stop))
        flagged.append(final_scores(tuner, scores[chunk])[:, 0] > 0)
        feed(tuner, y[chunk], scores[chunk], n_before=start)
    return np.concatenate(flagged)


@pytest.mark.parametrize("objective", [ALERTS, FPR])
@pytest.mark.parametrize("rate", [0.01, 0.3, 1.0])
@pytest.mark.parametrize("unit", [1.0, 4.0])
def test_the_threshold_is_the_best_members_quantile(objective, rate, unit):
    y, scores = noisy_members(60_000, noises=(0.8, 0.5, 0.1))
    tuner = feed(new_tuner(objective=objective, limit=rate, score_unit=unit), y, unit * scores)
    flagged = final_scores(tuner, unit * scores)[:, 0] > 0
    counted = flagged if objective == ALERTS else flagged[y == 0]
    assert counted.mean() == pytest.approx(rate, rel=0.1)
    assert tuner.member_scores[tuner.best_member] == pytest.approx(flagged[y == 1].mean(), rel=0.1)
    assert rate == 1 or tuner.member_weights.tolist() == [[0, 0, 1]]


def test_a_drifting_member_is_passed_over():
    y, scores = noisy_members(5000, noises=(0.1, 0.8, 0.0))
    assert feed(new_tuner(objective=FPR, limit=0.05, n_drifting=1), y, scores).best_member == 0


def test_a_budget_needs_no_positive_rows():
    scores = np.random.default_rng(0).normal(-1, 0.3, (20_000, 1))
    tuner = feed(new_tuner(1, objective=ALERTS, limit=0.05), np.zeros(20_000, int), scores)
    assert (final_scores(tuner, scores) > 0).mean() == pytest.approx(0.05, rel=0.1)


def test_the_rate_is_of_weighted_rows():
    y, scores = noisy_members(40_000)
    weights = np.where(y, 1.0, 10.0)
    tuner = feed(new_tuner(objective=ALERTS, limit=0.05), y, scores, weights)
    flagged = final_scores(tuner, scores)[:, 0] > 0
    assert np.average(flagged, weights=weights) == pytest.approx(0.05, rel=0.1)


@pytest.mark.parametrize("objective", [ALERTS, FPR])
@pytest.mark.parametrize("rise", [-2.0, 2.0])
def test_the_rate_holds_while_the_scores_drift(objective, rise):
    y, scores = noisy_members(40_000)
    scores += np.linspace(0, rise, len(y))[:, None]
    tuner = feed(new_tuner(objective=objective, limit=0.02), y[:1000], scores[:1000])
    flagged = run(tuner, y, scores, slice(1000, len(y)))
    counted = flagged if objective == ALERTS else flagged[y[1000:] == 0]
    assert counted.mean() == pytest.approx(0.02, rel=0.2)


@pytest.mark.parametrize("size", [100, 500, 1000])
def test_bursts_are_paid_for_in_chunks_of_any_size(size):
    y, scores = noisy_members(150_000, noises=(0.1,))
    scores += 0.25 * np.random.default_rng(0).normal(size=(500, 1)).repeat(300, axis=0)
    tuner = feed(new_tuner(1, objective=ALERTS, limit=0.01), y[:1000], scores[:1000])
    assert run(tuner, y, scores, slice(1000, len(y)), size).mean() == pytest.approx(0.01, rel=0.2)


def test_an_old_stream_still_answers_to_a_change():
    y, scores = noisy_members(260_000, noises=(0.1,))
    scores[240_000:] += 0.5
    tuner = feed(new_tuner(1, objective=ALERTS, limit=0.1), y[:240_000], scores[:240_000])
    assert run(tuner, y, scores, slice(240_000, len(y))).mean() == pytest.approx(0.1, rel=0.15)


def test_the_account_does_not_depend_on_chunks():
    y, scores = noisy_members(3000)
    scores += np.linspace(0, 2, len(y))[:, None]
    whole, chunked = (new_tuner(objective=ALERTS, limit=0.05) for _ in range(2))
    run(chunked, y, scores, slice(0, len(y)), size=7)
    assert_allclose(chunked.thresholds, feed(whole, y, scores).thresholds, rtol=1e-12)


def test_at_a_fixed_threshold_the_member_within_the_budget_is_taken():
    y, scores = noisy_members(5000, noises=(0.1, 0.1, 0.1))
    rates = (scores > 0).mean(axis=0)
    tuner = new_tuner(objective=ALERTS, limit=(rates[1] + rates[2]) / 2, threshold=0.0)
    assert (feed(tuner, y, scores).best_member, tuner.thresholds[0]) == (1, 0.0)


@pytest.mark.parametrize("rate", [0.01, 0.3])
def test_the_threshold_follows_a_model_that_changes_at_a_stroke(rate):
    y, scores = noisy_members(40_000, noises=(0.1,))
    tuner = feed(new_tuner(1, objective=FPR, limit=rate), y, scores)
    before, totals = final_scores(tuner, scores) > 0, tuner.histograms.sum(axis=-1)
    new = 2 * scores + np.tanh(scores) - 0.5
    tuner.move_scores(scores[:3000, 0], new[:3000, 0], np.ones(3000))
    assert np.mean((final_scores(tuner, new) > 0) != before) < rate / 20
    assert_allclose(tuner.histograms.sum(axis=-1), totals)
