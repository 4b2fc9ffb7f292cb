"""Each metric against scikit-learn's, or against its published formula."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import metrics as batch
from sklearn.exceptions import UndefinedMetricWarning

from skonline.metrics import (
    StreamingConfusionNorm,
    StreamingFScore,
    StreamingPRAUC,
    StreamingROCAUC,
    confusion_norm,
)


def scored_rows(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    y = (rng.random(n_rows) < 0.1).astype(int)
    return y, rng.normal(size=n_rows) + 2.5 * y - 1, rng.exponential(size=n_rows)


def trapezoid_area(y, scores, sample_weight=None):
    precision, recall, _ = batch.precision_recall_curve(y, scores, sample_weight=sample_weight)
    precision[-1] = precision[-2]
    return batch.auc(recall, precision)


AREAS = pytest.mark.parametrize(
    ("kind", "options", "exact"),
    [
        (StreamingROCAUC, {}, batch.roc_auc_score),
        (StreamingPRAUC, {"summation": "step"}, batch.average_precision_score),
        (StreamingPRAUC, {"summation": "trapezoid"}, trapezoid_area),
    ],
    ids=["roc", "step", "trapezoid"],
)


@pytest.mark.parametrize("beta", [0.3, 1, 2])
@pytest.mark.parametrize("weighted", [False, True])
def test_f_score_equals_scikit_learns(beta, weighted):
    y, scores, weights = scored_rows(500)
    weights = weights if weighted else None
    expected = batch.fbeta_score(y, scores > 0, beta=beta, sample_weight=weights)
    found = StreamingFScore(beta=beta).update(y, scores > 0, weights).get()
    assert found == pytest.approx(expected, abs=1e-12)


@AREAS
@pytest.mark.parametrize("decimals", [0, 1, 15])
def test_areas_are_exact_up_to_n_bins_distinct_scores(kind, options, exact, decimals):
    y, scores, weights = scored_rows(500)
    scores = scores.round(decimals)
    metric = kind(n_bins=len(np.unique(scores)), **options).update(y, scores, weights)
    assert metric.get() == pytest.approx(exact(y, scores, sample_weight=weights), abs=1e-12)
    assert metric.bounds() == (metric.get(), metric.get())


@AREAS
@pytest.mark.parametrize(
    "shape",
    [lambda s: s, lambda s: s * 1e9, lambda s: s * 1e-12, lambda s: s + 1e6, expit, np.exp],
    ids=["margins", "large", "tiny", "offset", "probabilities", "skewed"],
)
def test_adaptive_bins_suit_any_scale(kind, options, exact, shape):
    y, scores, _ = scored_rows(40_000)
    scores = shape(scores)
    metric = kind(**options).update(y, scores)
    lower, upper = metric.bounds()
    assert lower < exact(y, scores) < upper < lower + 3e-3


def test_adaptive_bins_tell_apart_probabilities_close_to_one():
    y, scores, _ = scored_rows(40_000)
    saturated = expit(7 * scores)
    found = StreamingPRAUC(n_bins=1024).update(y, saturated).get()
    assert found == pytest.approx(batch.average_precision_score(y, saturated), abs=5e-3)


def test_neighbouring_floats_stay_apart_while_there_is_room():
    scores = [1.0, np.nextafter(1, 2)]
    assert StreamingROCAUC(n_bins=2).update([0, 1], scores).get() == 1


@pytest.mark.parametrize("n_bins", [2, 10, 100])
def test_sigmoid_bins_follow_the_published_formulas(n_bins):
    y, scores, _ = scored_rows(400)
    scores[:3] = 800, -800, 0  # σ is exactly 1, 0 and ½
    edges = np.linspace(0, 1, n_bins + 1)
    positive, negative = (np.histogram(expit(scores[y == c]), edges)[0] for c in (1, 0))
    tp = np.array([positive[i:].sum() for i in range(n_bins + 1)])
    fp = np.array([negative[i:].sum() for i in range(n_bins + 1)])
    tpr, fpr, precision = tp / tp[0], fp / fp[0], []
    for hits, flagged in zip(tp, tp + fp, strict=True):
        precision.append(hits / flagged if flagged else precision[-1])
    roc = sum((fpr[i] - fpr[i + 1]) * (tpr[i] + tpr[i + 1]) / 2 for i in range(n_bins))
    pr = sum((tpr[i] - tpr[i + 1]) * (precision[i] + precision[i + 1]) / 2 for i in range(n_bins))

    options = {"binning": "sigmoid", "n_bins": n_bins}
    assert StreamingROCAUC(**options).update(y, scores).get() == pytest.approx(roc, abs=1e-12)
    trapezoid = StreamingPRAUC(summation="trapezoid", **options)
    assert trapezoid.update(y, scores).get() == pytest.approx(pr, abs=1e-12)


@AREAS
@given(
    rows=st.lists(
        st.tuples(st.booleans(), st.integers(-12, 12), st.floats(0.01, 100)), max_size=25
    ),
    binning=st.sampled_from(["adaptive", "sigmoid"]),
    n_bins=st.integers(2, 8),
)
def test_bounds_hold_the_exact_area(kind, options, exact, rows, binning, n_bins):
    y, scores, weights = map(np.array, zip(*rows, (True, 1, 1), (False, 2, 1), strict=True))
    metric = kind(binning=binning, n_bins=n_bins, **options).update(y, scores / 4, weights)
    lower, upper = metric.bounds()
    assert 0 <= lower <= metric.get() <= upper <= 1
    assert lower - 1e-12 <= exact(y, scores, sample_weight=weights) <= upper + 1e-12


def test_roc_bounds_are_reached_by_the_extreme_orders():
    y, scores = [0, 1, 0, 1, 0, 1], [-1, -2, 1, 2, 3, 4]
    metric = StreamingROCAUC(binning="sigmoid", n_bins=2).update(y, scores)
    worst = batch.roc_auc_score(y, [-1, -2, 2, 1, 2, 1])
    best = batch.roc_auc_score(y, [-2, -1, 1, 2, 1, 2])
    assert metric.bounds() == pytest.approx((worst, best))


def test_zeros_of_either_sign_tie():
    assert StreamingROCAUC().update([0, 1], [-0.0, 0.0]).bounds() == (0.5, 0.5)


@pytest.mark.parametrize("binning", ["adaptive", "sigmoid"])
def test_infinite_scores_rank_at_the_ends(binning):
    metric = StreamingROCAUC(binning=binning).update([0, 1, 0, 1], [-np.inf, -1, 1, np.inf])
    assert metric.get() == 0.75


def test_scores_that_look_like_probabilities_still_pass_through_the_sigmoid():
    assert StreamingROCAUC(binning="sigmoid", n_bins=2).update([0, 1], [0.1, 0.9]).get() == 0.5


def test_confusion_norm_is_the_largest_singular_value_of_the_error_rates():
    rng = np.random.default_rng(0)
    y, predicted, weights = rng.integers(5, size=300), rng.integers(6, size=300), rng.random(300)
    rates = batch.confusion_matrix(y, predicted, sample_weight=weights, normalize="true")
    np.fill_diagonal(rates, 0)
    expected = np.sqrt(np.linalg.eigvalsh(rates.T @ rates).max())
    assert confusion_norm(y, predicted, sample_weight=weights) == pytest.approx(expected)


def test_a_class_without_true_rows_has_a_row_of_zeros():
    assert confusion_norm(["a", "a"], ["a", "b"], labels=["c", "b", "a"]) == 0.5


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6), st.floats(0.01, 99)), min_size=1))
def test_error_is_at_most_root_q_times_the_norm(rows):
    y, predicted, weights = map(np.array, zip(*rows, strict=True))
    error = np.average(y != predicted, weights=weights)
    norm = confusion_norm(y, predicted, sample_weight=weights)
    assert error <= np.sqrt(len({*y, *predicted})) * norm + 1e-12


@pytest.mark.parametrize(
    "metric",
    [
        StreamingFScore(),
        StreamingFScore().update([0, 0], [0, 0]),
        StreamingROCAUC(),
        StreamingROCAUC().update([0, 0], [0.1, 0.2]),
        StreamingPRAUC().update([1, 1], [0.1, 0.2]),
        StreamingPRAUC().update([0, 1], [0.1, 0.2], [1, 0]),
        StreamingConfusionNorm(labels=[0, 1]),
    ],
    ids=repr,
)
def test_an_undefined_value_is_nan_with_a_warning(metric):
    with pytest.warns(UndefinedMetricWarning, match=type(metric).__name__) as caught:
        assert np.isnan(metric.get())
    assert [warning.filename for warning in caught] == [__file__]


def test_undefined_bounds_are_nan_with_a_warning():
    with pytest.warns(UndefinedMetricWarning, match="both classes"):
        assert np.isnan(StreamingROCAUC().bounds()).all()
