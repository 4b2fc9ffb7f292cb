import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import BernoulliNB, GaussianNB, MultinomialNB
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from skonline.metrics import StreamingConfusionNorm, confusion_norm
from skonline.stream import PrequentialSearchCV, make_stream_pipeline, prequential_validate

X, y = make_classification(600, 6, weights=[0.7], random_state=0)
GRID = {"alpha": [1e3, 1e-2, 1e-6], "penalty": ["l2", "l1"]}


def make_search(estimator=None, grid=GRID, **options):
    estimator = SGDClassifier(random_state=0) if estimator is None else estimator
    return PrequentialSearchCV(
        estimator, grid, **{"scoring": "roc_auc", "chunk_size": 50} | options
    )


def scores(search):
    return search.cv_results_["mean_test_score"]


@pytest.mark.parametrize("options", [{}, {"delay": 70, "window": 120}])
def test_equals_validating_each_candidate_alone(options):
    weights = np.linspace(0.5, 2, len(y))
    search = make_search(scoring=["roc_auc", "f1"], **options).fit(X, y, sample_weight=weights)
    table = pd.DataFrame(search.cv_results_)
    results = [
        prequential_validate(
            SGDClassifier(random_state=0, **params),
            X,
            y,
            scoring=["roc_auc", "f1"],
            sample_weight=weights,
            chunk_size=50,
            **options,
        )
        for params in table["params"]
    ]
    for name in ["roc_auc", "f1"]:
        expected = [r.history[f"{name}_window" if options else name][-1] for r in results]
        assert_array_equal(table[f"mean_test_{name}"], expected)
        ranks = pd.Series(expected).rank(method="min", ascending=False)
        assert_array_equal(table[f"rank_test_{name}"], ranks)
    best = table["mean_test_roc_auc"].argmax()
    assert search.best_index_ == best > 0
    assert search.best_score_ == table["mean_test_score"].max()
    assert search.best_params_ == {name: table[f"param_{name}"][best] for name in GRID}
    assert_array_equal(search.decision_function(X), results[best].estimator.decision_function(X))
    assert search.score(X, y) == pytest.approx(roc_auc_score(y, search.decision_function(X)))


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_workers_share_one_reading_of_a_generator(backend):
    chunks = ((X[i : i + 50], y[i : i + 50]) for i in range(0, len(y), 50))
    with joblib.parallel_config(backend=backend):
        search = make_search(n_jobs=2, delay=20).fit(chunks, classes=[0, 1])
    assert_array_equal(scores(search), scores(make_search(delay=20).fit(X, y)))


def test_partial_fit_equals_fit_across_a_memory_mapped_checkpoint(tmp_path):
    search = make_search(delay=70, window=120).partial_fit(X[:250], y[:250], classes=[0, 1])
    assert b"skonline.stream._" not in pickle.dumps(search)
    joblib.dump(search, tmp_path / "search")
    resumed = joblib.load(tmp_path / "search", mmap_mode="r").partial_fit(X[250:], y[250:])
    assert_array_equal(scores(resumed), scores(search.fit(X, y)))


def test_the_best_candidate_follows_drift_within_a_window():
    grid = {"learning_rate": ["constant"], "eta0": [1e-6, 0.05], "loss": ["log_loss"]}
    search = make_search(grid=[{"average": [True]}, grid], window=100).fit(X, y)
    assert search.cv_results_["param_eta0"].mask.tolist() == [True, False, False]
    search.partial_fit(X[:400], 1 - y[:400])
    assert search.best_params_["eta0"] == 0.05
    assert search.best_score_ > 0.8


def test_a_lower_confusion_norm_wins_by_name_and_as_a_metric():
    by_name = make_search(scoring="neg_confusion_norm").fit(X, y)
    as_metric = make_search(scoring={"norm": StreamingConfusionNorm()}).fit(X, y)
    assert as_metric.best_index_ == by_name.best_index_ == scores(as_metric).argmin()
    assert as_metric.best_score_ == -by_name.best_score_ > 0
    expected = -confusion_norm(y, by_name.predict(X))
    assert as_metric.score(X, y) == by_name.score(X, y) == pytest.approx(expected)


def test_steps_in_the_grid_are_not_shared_but_frozen_ones_are():
    frozen, scaler = FrozenEstimator(StandardScaler().fit(X)), MaxAbsScaler()
    model = make_stream_pipeline(frozen, StandardScaler(), GaussianNB())
    grid = {"standardscaler": [scaler], "gaussiannb": [GaussianNB(), BernoulliNB()]}
    search = make_search(model, grid).fit(X, y).partial_fit(X, y)
    assert search.best_estimator_[1].n_samples_seen_ == 2 * len(y)
    assert search.best_estimator_[0] is frozen
    assert not hasattr(scaler, "scale_")


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_rows_that_one_candidate_refuses_change_none(method):
    model = make_stream_pipeline(GaussianNB())
    search = make_search(model, {"gaussiannb": [GaussianNB(), MultinomialNB()]}, delay=10)
    untouched = clone(search).partial_fit(abs(X), y, classes=[0, 1])
    search.partial_fit(abs(X), y, classes=[0, 1])
    with pytest.raises(ValueError, match=r"(?s)Negative values.*candidate was.*MultinomialNB"):
        getattr(search, method)(np.vstack([abs(X[:300]), X[300:]]), y)
    for each in (search, untouched):
        each.partial_fit(abs(X), y)
    assert_array_equal(scores(search), scores(untouched))
    assert_array_equal(search.predict_proba(abs(X)), untouched.predict_proba(abs(X)))


def test_a_bad_label_is_refused_before_it_waits_out_its_delay():
    search = make_search(delay=100)
    with pytest.raises(ValueError, match="not in classes"):
        search.partial_fit(X[:50], y[:50] + 1, classes=[0, 1])
    assert not hasattr(search, "classes_")
    search.partial_fit(X[:50], y[:50], classes=[0, 1])
    assert np.isnan(search.best_score_)
    with pytest.raises(NotFittedError):
        search.predict(X)


def test_changes_in_mid_stream():
    search = make_search()
    with pytest.raises(ValueError, match="classes must be passed"):
        search.partial_fit(X, y)
    search.fit(X, y).set_params(n_jobs=2, chunk_size=300).partial_fit(X, y, classes=[1, 0])
    with pytest.raises(ValueError, match="not the same as on the first call"):
        search.partial_fit(X, y, classes=[0, 1, 2])
    with pytest.raises(ValueError, match=r"estimator__loss.*Call fit"):
        search.set_params(estimator__loss="log_loss").partial_fit(X, y)
    assert not hasattr(search, "predict_proba")
    assert_allclose(search.fit(X, y).partial_fit(X, y).predict_proba(X).sum(axis=1), 1)


def test_an_empty_grid_is_refused():
    with pytest.raises(ValueError, match="no candidates"):
        make_search(grid=[]).fit(X, y)


def test_nests_in_cross_validation_with_frames_and_text_labels():
    frame, labels = pd.DataFrame(X, columns=list("abcdef")), np.where(y, "yes", "no")
    assert cross_val_score(make_search(), frame, labels, scoring="roc_auc", cv=2).min() > 0.8
    assert list(make_search().fit(frame, labels).feature_names_in_) == list("abcdef")


def test_progress_bar(capsys):
    make_search(verbose=1).fit(X, y)
    assert "600/600" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks():
    search = PrequentialSearchCV(GaussianNB(), {"var_smoothing": [1e-9, 1e-3]}, scoring="f1")
    results = check_estimator(search, on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
