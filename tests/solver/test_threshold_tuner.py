"""The tuner alone, on given scores, against scikit-learn's metrics and plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from scipy.stats import norm
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from tuner_cases import RULES, binned, feed, final_scores, new_tuner, noisy_members, time_weights

from skonline._solver.tuning.histogram import Grid, bins_of


@pytest.mark.parametrize("modes", [{}, {"score_unit": 4.0}, {"only_hinge": True}], ids=str)
def test_each_score_is_counted_between_its_edges(modes):
    random = np.random.default_rng(0)
    scores = np.r_[random.standard_cauchy(3000), random.normal(-1, 0.01, 1000), 1e200, -1e200]
    y, weights = random.integers(0, 2, len(scores)), random.random(len(scores))
    tuner = feed(new_tuner(1, **modes), y, scores[:, None], weights)
    bins, weights = tuner.bins.edges.searchsorted(scores), weights * time_weights(y)
    for side in (0, 1):
        expected = np.bincount(bins, weights * (y == side), len(tuner.bins.centres))
        assert_allclose(tuner.histograms[0, side, 0], expected)


def test_the_bins_of_stored_models_stay_where_they_are():
    plain, hinge = bins_of(Grid()).edges, bins_of(Grid(hinge=True)).edges
    assert_allclose(plain / (1 + abs(plain)), np.arange(-255, 256) / 256, atol=1e-15)
    near = 32 * (hinge + 1)
    positions = 256 * hinge / (1 + abs(hinge)) + 128 * near / (1 + abs(near))
    assert_allclose(positions, np.arange(-383, 384), atol=1e-9)


def test_members_and_thresholds_are_averaged_by_their_f1():
    y, scores = noisy_members(600)
    tuner, weights = feed(new_tuner(), y, scores), time_weights(y)
    edges, row_weight = (
        tuner.bins.edges,
        [np.average(w, weights=w) for w in (weights[y == 0], weights[y == 1])],
    )
    sharpness = 8 * np.sqrt(weights[y == 1].sum() / np.mean(row_weight))
    flagged = scores[:, :, None] > edges
    f1 = (
        2
        * np.tensordot(weights * y, flagged, 1)
        / (np.tensordot(weights, flagged, 1) + weights @ y)
    )
    bins, index = edges.searchsorted(scores), np.arange(len(edges))
    occupied = (index >= bins.min(axis=0)[:, None] - 1) & (index <= bins.max(axis=0)[:, None])
    fair = f1 >= f1.max(axis=1, keepdims=True) / 2
    odds = softmax(np.where(occupied & fair, sharpness * f1, -np.inf))
    levels = np.interp(odds @ index / odds.sum(axis=1), index, edges)

    assert_allclose(tuner.member_weights[0], odds.sum(axis=1), atol=1e-9)
    assert np.sort(tuner.member_weights[0])[-2] > 0.05
    assert_allclose(final_scores(tuner, scores)[:, 0], (scores - levels) @ odds.sum(axis=1))
    assert_allclose(tuner.member_scores, f1.max(axis=1))
    assert tuner.best_member == odds.sum(axis=1).argmax()


def test_a_long_run_of_negatives_does_not_lower_the_threshold():
    y = (np.arange(50_000) // 20 == 5).astype(np.int64)
    scores = np.random.default_rng(0).normal(2.5 * y - 3)[:, None] / 3
    assert np.mean(final_scores(feed(new_tuner(1), y, scores), scores) > 0) < 0.002


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("objective", ["f_beta", "recall_at_precision", "recall_at_fpr"])
@pytest.mark.parametrize("factor", [1e-100, 1e-200, 0.0])
def test_positive_rows_may_decay_to_nothing(objective, factor):
    y, scores = noisy_members(500)
    tuner = feed(new_tuner(objective=objective, limit=0.5, calibrate=True), y, scores)
    tuner.decay(factor)
    feed(tuner, 0 * y, scores, n_before=len(y))
    assert np.isfinite([*final_scores(tuner, scores)[:, 0], *tuner.sigmoids[0]]).all()


def test_a_drifting_member_must_win_clearly():
    y, scores = noisy_members(4000, noises=(0.0, 0.8))
    tied, clear = (feed(new_tuner(2, n_drifting=1), y, scores[:, k]) for k in ([0, 0], [1, 0]))
    assert tied.member_weights[0, 1] == pytest.approx(expit(-3))
    assert clear.member_weights[0, 1] > 0.99


def trapezoid_area(y, scores, sample_weight):
    precision, recall, _ = metrics.precision_recall_curve(y, scores, sample_weight=sample_weight)
    precision[-1] = precision[-2]
    return metrics.auc(recall, precision)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    ("objective", "area"),
    [
        ("roc_auc", metrics.roc_auc_score),
        ("average_precision", metrics.average_precision_score),
        ("pr_auc_trapezoid", trapezoid_area),
    ],
)
def test_an_area_ranks_the_members(rule, objective, area):
    y, scores = noisy_members(600)
    scores = scores.round(1)  # With ties, the two areas under precision differ.
    tuner = feed(new_tuner(objective=objective, rule=rule), y, scores)
    expected = [area(y, s, sample_weight=time_weights(y)) for s in binned(tuner, scores).T]
    assert_allclose(tuner.member_scores, expected)
    assert tuner.best_member == np.argmax(expected)


@pytest.mark.parametrize("rule", RULES)
def test_a_task_is_tuned_from_its_fifth_row_of_each_side(rule):
    y = np.r_[np.zeros(50, int), np.ones(5, int)]
    for labels in (y, 1 - y):
        scores = np.outer(labels + 1.0, [1, -1, -1])
        early, late = (feed(new_tuner(rule=rule), labels[:n], scores[:n]) for n in (54, 55))
        assert np.isnan(early.member_scores).all()
        assert (early.best_member, early.thresholds[0]) == (1, 0.0)
        assert late.best_member == 0


@pytest.mark.parametrize("rule", RULES)
def test_of_tied_edges_and_members_the_middle_one_is_taken(rule):
    y = np.arange(200) % 2
    tuner = feed(new_tuner(rule=rule), y, np.outer(y - 0.5, [1, 1, 1]))
    assert abs(tuner.thresholds[0]) < 0.01
    assert_allclose(tuner.member_weights[0], 1 / 3 if rule == "average" else [0, 1, 0])


@pytest.mark.parametrize("rule", RULES)
def test_a_probability_rises_with_a_score_that_misleads(rule):
    y, scores = noisy_members(2000)
    tuner = feed(new_tuner(rule=rule, calibrate=True), y, -scores)
    slope, intercept = tuner.sigmoids[0]
    assert slope == 1e-3
    assert expit(intercept) == pytest.approx(y.mean(), abs=0.02)


@pytest.mark.parametrize("wild", [False, True])
@pytest.mark.parametrize("unit", [1.0, 4.0])
def test_probabilities_of_the_average_match_a_batch_fit(unit, wild):
    y, scores = noisy_members(20_000, noises=(0.1, 0.1, 0.1))
    scores *= [1, 1, 4]  # Members need not share a scale.
    seen = unit * scores
    if wild:
        seen[-5000::1000] = 1e6 * (0.5 - y[-5000::1000, None])
    tuner = feed(new_tuner(calibrate=True, score_unit=unit), y, seen)
    final = final_scores(tuner, unit * scores)
    ours = expit(final[:, 0] * tuner.sigmoids[0, 0] + tuner.sigmoids[0, 1])
    batch = LogisticRegression().fit(final, y).predict_proba(final)
    assert metrics.log_loss(y, ours) < 1.005 * metrics.log_loss(y, batch)


def test_scores_packed_about_the_hinge_are_told_apart():
    y, scores = noisy_members(20_000, noises=(0.0,))
    packed = -1.004 + scores / 500
    tuner = feed(new_tuner(1, rule="single", only_hinge=True), y, packed)
    best = max(metrics.f1_score(y, scores > level) for level in np.linspace(-1, 1, 21))
    assert metrics.f1_score(y, final_scores(tuner, packed) > 0) > best - 0.005


def floor_outcomes(floor, n_negatives, one_in, n_positives=1500):
    """Return the assured and the true precision of many streams whose negatives are sampled."""
    random, outcomes = np.random.default_rng(0), []
    for _ in range(30):
        y = random.permutation(np.arange(n_positives + n_negatives // one_in) < n_positives)
        scores = (random.normal(size=len(y)) + 3.5 * y - 3) / 2
        tuner = new_tuner(1, objective="recall_at_precision", limit=floor)
        feed(tuner, y.astype(int), scores[:, None], np.where(y, 1.0, one_in))
        level = 2 * tuner.thresholds[0] + 3
        hits, alarms = n_positives * norm.sf(level - 3.5), n_negatives * norm.sf(level)
        outcomes.append((tuner.precision[0], hits / (hits + alarms)))
    return np.transpose(outcomes)


@pytest.mark.parametrize("one_in", [1, 5, 30])
def test_the_floor_holds_when_negatives_are_sampled(one_in):
    assured, true = floor_outcomes(0.8, 60_000, one_in)
    assert np.mean(assured >= 0.8) >= 0.8
    assert np.mean(true >= 0.8) >= 0.85


def test_a_floor_that_too_few_negatives_cannot_assure_is_still_aimed_at():
    assured, true = floor_outcomes(0.9, 300_000, 150)
    assert assured.max() < 0.9 < np.median(true)


def three_classes(n_rows, scales):
    """Return labels, and each task's true log-odds over a scale of its own."""
    random = np.random.default_rng(0)
    y = random.choice(3, n_rows, p=[0.6, 0.3, 0.1])
    chances = softmax(
        1.5 * (random.normal(size=(n_rows, 3)) + 1.5 * np.eye(3)[y]) + np.log([6, 3, 1]), axis=1
    )
    return y, np.log(chances / (1 - chances)) / scales


@pytest.mark.parametrize("rule", ["average", "single"])
def test_classes_are_compared_in_log_odds(rule):
    y, scores = three_classes(20_000, [2, 20, 5])
    tuner = feed(new_tuner(1, n_classes=3, rule=rule), y, scores)
    assert_allclose(tuner.scales * np.sqrt([1.8, 0.9, 0.3]), [2, 20, 5], rtol=0.07)
    ours = metrics.f1_score(y, final_scores(tuner, scores).argmax(axis=1), average="macro")
    assert ours > metrics.f1_score(y, (scores * [2, 20, 5]).argmax(axis=1), average="macro")


@pytest.mark.parametrize("n_rows", [0, 2])
def test_a_tiny_class_gets_a_tiny_probability(n_rows):
    y, scores = three_classes(500, 4)
    y[300 : 300 + n_rows] = 3
    scores = np.column_stack([scores, np.full(len(y), -0.2)])
    tuner = feed(new_tuner(1, n_classes=4, calibrate=True), y, scores)
    logits = final_scores(tuner, scores)[:, 3] * tuner.sigmoids[3, 0] + tuner.sigmoids[3, 1]
    assert expit(logits).max() < 0.01


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("pos_label", [0, 1])
def test_a_tuner_that_gains_classes_is_one_that_had_them_from_the_start(rule, pos_label):
    y, scores = noisy_members(500)
    old = feed(new_tuner(rule=rule, pos_label=pos_label), y, scores * (2 * pos_label - 1))
    grown = new_tuner(n_classes=3, rule=rule)
    grown.inherit(old, np.array([0, 2]))
    whole = feed(new_tuner(n_classes=3, rule=rule), 2 * y, np.hstack([-scores, 0 * scores, scores]))
    for found, expected in zip(grown.mixture(), whole.mixture(), strict=True):
        assert_allclose(found[[0, 2]], expected[[0, 2]])

    larger = new_tuner(n_classes=4, rule=rule)
    larger.inherit(grown, np.array([1, 2, 3]))
    assert_array_equal(larger.histograms[1:], grown.histograms)
    assert not larger.histograms[0].any()


@pytest.mark.parametrize("rule", RULES)
def test_a_fixed_threshold_may_change(rule):
    y, scores = noisy_members(2000)
    tuner = feed(new_tuner(rule=rule, threshold=0.5), y, scores)
    tuner.aim(0.0, -0.3, follows_rare_class=False)
    assert tuner.thresholds[0] == 0.5
    tuner.tune()
    expected = [metrics.f1_score(y, s > -0.3, sample_weight=time_weights(y)) for s in scores.T]
    assert tuner.thresholds[0] == -0.3
    assert_allclose(tuner.member_scores, expected, atol=0.01)
