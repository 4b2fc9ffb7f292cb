"""The estimators inside `skonline.stream` and `skonline.plot`."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from estimator_cases import as_text, blobs, rare_positives
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler

from skonline import AdaptiveCostClassifier, COPAClassifier, SparseCWClassifier, plot
from skonline.metrics import confusion_norm
from skonline.stream import PrequentialSearchCV, make_stream_pipeline, prequential_validate

X, y, _ = rare_positives(2000)
CHUNKS = np.split(np.arange(2000), 8)
each_estimator = pytest.mark.parametrize(
    "estimator",
    [AdaptiveCostClassifier(max_features=4), SparseCWClassifier(solver="batch"), COPAClassifier()],
    ids=repr,
)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def prior_responses(estimator, X, y, method):
    """Return the responses to all chunks but the first, each from before it was learnt."""
    model, responses = clone(estimator).partial_fit(X[CHUNKS[0]], y[CHUNKS[0]], np.unique(y)), []
    for rows in CHUNKS[1:]:
        responses.extend(getattr(model, method)(X[rows]))
        model.partial_fit(X[rows], y[rows])
    return np.array(responses)


@each_estimator
def test_last_step_of_a_stream_pipeline(estimator):
    pipeline = make_stream_pipeline(StandardScaler(), clone(estimator))
    alone = clone(estimator)
    for rows in CHUNKS:
        weights = 1.0 + rows % 3
        pipeline.partial_fit(X[rows], y[rows], classes=[0, 1], sample_weight=weights)
        alone.partial_fit(X[rows], y[rows], [0, 1], weights)
        with pytest.raises(ValueError, match="7"):
            pipeline.partial_fit(X[:3] + 50, [0, 1, 7])
    assert_allclose(pipeline[0].mean_, np.average(X, axis=0, weights=1.0 + np.arange(len(X)) % 3))
    assert_allclose(pipeline.decision_function(X), alone.decision_function(X), atol=1e-6)


@each_estimator
@pytest.mark.parametrize("scaler", [StandardScaler, MinMaxScaler, MaxAbsScaler])
@pytest.mark.parametrize("size", [100, 500])
def test_a_scaler_of_heavy_tails_leaves_the_model_as_it_is_bare(estimator, scaler, size):
    rng = np.random.default_rng(0)
    rows = rng.standard_t(2, (3000, 3))
    labels = rows[:, 0] + rng.normal(size=len(rows)) > 2
    pipeline, bare = make_stream_pipeline(scaler(), clone(estimator)), clone(estimator)
    for start in range(0, len(rows), size):
        for model in pipeline, bare:
            model.partial_fit(rows[start : start + size], labels[start : start + size], [0, 1])
        with pytest.raises(ValueError, match="7"):
            pipeline.partial_fit(rows[:3] * 1e3, [0, 1, 7])
        with pytest.raises(ValueError, match="NaN"), warnings.catch_warnings(action="ignore"):
            pipeline.partial_fit(rows[:3] * [1, 1, np.nan], [0, 1, 1])
    assert_allclose(pipeline.decision_function(rows), bare.decision_function(rows), atol=1e-6)


def flags_and_a_number(dtype):
    rng = np.random.default_rng(1)
    rows = np.c_[rng.normal(size=3000), np.eye(60)[np.minimum(rng.zipf(1.3, 3000), 60) - 1]]
    scores = rows @ rng.normal(size=61) + rows[:, 0]
    return rows.astype(dtype), scores > np.quantile(scores, 0.9)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("with_std", "size"), [(True, 1), (False, 300)])
def test_rounding_in_a_scaler_is_not_taken_for_a_unit(dtype, with_std, size):
    rows, labels = flags_and_a_number(dtype)
    pipeline = make_stream_pipeline(StandardScaler(with_std=with_std), AdaptiveCostClassifier())
    for start in range(0, 1200, size):
        pipeline.partial_fit(rows[start : start + size], labels[start : start + size], [0, 1])
    found, bare = (
        metrics.average_precision_score(labels[1200:], model.decision_function(rows[1200:]))
        for model in (pipeline, clone(pipeline[-1]).partial_fit(rows[:1200], labels[:1200], [0, 1]))
    )
    assert found > bare - 0.02


@pytest.mark.parametrize("n_rows", [100, 1000])
def test_a_huge_row_behind_a_scaler_is_named_and_if_refused_leaves_no_trace(n_rows):
    rows, labels = flags_and_a_number(np.float64)
    pipeline = make_stream_pipeline(StandardScaler(), AdaptiveCostClassifier())
    before = pipeline.partial_fit(rows[:n_rows], labels[:n_rows], [0, 1]).decision_function(rows)
    with pytest.warns(UserWarning, match="Row 1 holds"), pytest.raises(ValueError, match="7"):
        pipeline.partial_fit(rows[:3] + np.array([[0], [1e30], [0]]), [0, 1, 7])
    assert_array_equal(pipeline.decision_function(rows), before)


def test_a_selector_must_be_frozen_to_feed_another_step():
    selector = SparseCWClassifier(max_features=3, random_state=0)
    with pytest.raises(ValueError, match="FrozenEstimator"):
        make_stream_pipeline(selector, COPAClassifier()).partial_fit(X, y, classes=[0, 1])
    pipeline = make_stream_pipeline(FrozenEstimator(selector.fit(X, y)), COPAClassifier())
    pipeline.partial_fit(X, y, classes=[0, 1])
    assert_allclose(pipeline[-1].coef_, COPAClassifier().partial_fit(X[:, :3], y, [0, 1]).coef_)


@each_estimator
def test_prequential_scores(estimator):
    result = prequential_validate(estimator, X, y, scoring=["f1", "roc_auc"], chunk_size=250)
    scores = prior_responses(estimator, X, y, "decision_function")
    assert result.scores["f1"] == pytest.approx(metrics.f1_score(y[250:], scores > 0))
    assert result.scores["roc_auc"] == pytest.approx(metrics.roc_auc_score(y[250:], scores))
    assert_allclose(result.estimator.coef_, clone(estimator).partial_fit(X, y, [0, 1]).coef_)


@pytest.mark.parametrize("calibrate", [False, True])
def test_prequential_scores_follow_pos_label(calibrate):
    scoring, model = ["f1", "average_precision"], AdaptiveCostClassifier(calibrate=calibrate)
    expected = prequential_validate(model, X, y, scoring=scoring, chunk_size=250, delay=100)
    pipeline = make_stream_pipeline(model.set_params(pos_label="fraud"))
    found = prequential_validate(
        pipeline, X, as_text(y), scoring=scoring, chunk_size=250, delay=100
    )
    assert found.scores == pytest.approx(expected.scores)


def test_prequential_confusion_norm():
    X, y = blobs([1500, 400, 100], spread=0.8)
    scoring = ["neg_confusion_norm"]
    result = prequential_validate(COPAClassifier(), X, y, scoring=scoring, chunk_size=250)
    norm = confusion_norm(y[250:], prior_responses(COPAClassifier(), X, y, "predict"))
    assert result.scores == pytest.approx({"neg_confusion_norm": -norm})


@each_estimator
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_prequential_search(estimator, n_jobs):
    grid = [1e-4, 0.1, 10.0]
    search = PrequentialSearchCV(estimator, {"C": grid}, scoring="f1", chunk_size=250)
    search.set_params(n_jobs=n_jobs).fit(X[:1000], y[:1000]).partial_fit(X[1000:], y[1000:])
    models = [clone(estimator).set_params(C=C) for C in grid]
    expected = [metrics.f1_score(y[250:], prior_responses(m, X, y, "predict")) for m in models]
    assert_allclose(search.cv_results_["mean_test_score"], expected)
    best = models[np.argmax(expected)].partial_fit(X, y, [0, 1])
    assert_allclose(search.decision_function(X), best.decision_function(X))


def test_displays_of_a_searched_pipeline():
    frame = pd.DataFrame(X, columns=list("abcdefghij"))
    pipeline = make_stream_pipeline(StandardScaler(), AdaptiveCostClassifier(max_features=3))
    grid = {"adaptivecostclassifier__C": [1.0, 8.0]}
    search = PrequentialSearchCV(pipeline, grid, scoring="f1", chunk_size=250).fit(frame, y)
    model = search.best_estimator_[-1]

    axes = plot.CostDisplay.from_estimator(search).ax_
    assert_allclose(axes.lines[0].get_ydata(), model.member_scores_)
    display = plot.SelectedFeaturesDisplay.from_estimator(search)
    assert list(display.feature_names) == ["a", "b", "c"]


def test_curves_mark_the_models_own_cut():
    model = AdaptiveCostClassifier(pos_label="fraud", random_state=0).fit(X, as_text(y))
    flagged = model.predict(X) == "fraud"
    recall, precision, alarms = flagged[y == 1].mean(), y[flagged].mean(), flagged[y == 0].mean()
    roc = plot.StreamingROCDisplay.from_estimator(model, X, as_text(y))
    assert_allclose(roc.operating_point, (alarms, recall))
    pr = plot.StreamingPRDisplay.from_estimator(model, X, as_text(y))
    assert_allclose(pr.operating_point, (recall, precision))


def test_prequential_display():
    results = {
        type(model).__name__: prequential_validate(model, X, y, scoring=["f1"], chunk_size=250)
        for model in (AdaptiveCostClassifier(), SparseCWClassifier())
    }
    lines = plot.PrequentialDisplay.from_results(results).ax_.lines
    assert [line.get_label() for line in lines] == list(results)
    for line, result in zip(lines, results.values(), strict=True):
        assert_array_equal(line.get_ydata(), result.history["f1"])
