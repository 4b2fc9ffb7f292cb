"""The estimators inside scikit-learn's pipelines, searches and wrappers."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from estimator_cases import as_text, blobs, rare_positives
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import metrics
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr

from skonline import AdaptiveCostClassifier, COPAClassifier, SparseCWClassifier
from skonline.metrics import confusion_norm, get_scorer

BINARY = [
    AdaptiveCostClassifier(pos_label="fraud", random_state=0),
    SparseCWClassifier(class_weight={"fraud": 2.0}, random_state=0),
]
ESTIMATORS = [*BINARY, COPAClassifier(random_state=0)]
FOLDS = StratifiedKFold(3)


@pytest.fixture(scope="module")
def frauds():
    X, y, _ = rare_positives(1500)
    return X, as_text(y)


def by_fold(model, X, y, measure):
    """Cross-validate by hand."""
    return [
        measure(clone(model).fit(X[train], y[train]), X[test], y[test])
        for train, test in FOLDS.split(X, y)
    ]


def fraud_f1(model, X, y):
    return metrics.f1_score(y, model.predict(X), pos_label="fraud")


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_last_step_of_a_pipeline(estimator, frauds):
    X, y = frauds
    scaled = StandardScaler().fit_transform(X)
    pipeline = make_pipeline(StandardScaler(), clone(estimator)).fit(X, y)
    alone = clone(estimator).fit(scaled, y)
    assert_allclose(pipeline.decision_function(X), alone.decision_function(scaled))
    assert pipeline.score(X, y) == np.mean(alone.predict(scaled) == y)


@pytest.mark.parametrize("estimator", BINARY, ids=repr)
def test_selector_in_the_middle_of_a_pipeline(estimator, frauds):
    X, y = frauds
    frame = pd.DataFrame(X, columns=list("abcdefghij"))
    pipeline = make_pipeline(clone(estimator).set_params(max_features=3), LogisticRegression())
    pipeline.set_output(transform="pandas").fit(frame, y)
    assert list(pipeline[-1].feature_names_in_) == ["a", "b", "c"]
    assert_allclose(pipeline[-1].coef_, LogisticRegression().fit(X[:, :3], y).coef_, rtol=1e-6)


def test_from_text_to_the_chosen_words():
    random = np.random.default_rng(0)
    words = random.choice([f"word{k}" for k in range(400)], (2000, 12))
    spam = random.random(2000) < 0.1
    words[spam, 0] = random.choice(["cash", "prize", "winner"], spam.sum())
    pipeline = make_pipeline(CountVectorizer(), AdaptiveCostClassifier(max_features=3))
    pipeline.set_params(adaptivecostclassifier__random_state=0).fit(map(" ".join, words), spam)
    assert list(pipeline.get_feature_names_out()) == ["cash", "prize", "winner"]
    assert list(pipeline.predict(["word1 prize word2", "word1 word2"])) == [True, False]


@pytest.mark.parametrize("estimator", BINARY, ids=repr)
def test_parallel_search_with_text_labels(estimator, frauds):
    grid = [1e-4, 4.0]
    scoring = get_scorer("f1", pos_label="fraud")
    search = GridSearchCV(estimator, {"C": grid}, scoring=scoring, cv=FOLDS, n_jobs=2).fit(*frauds)
    expected = [np.mean(by_fold(clone(estimator).set_params(C=C), *frauds, fraud_f1)) for C in grid]
    assert_allclose(search.cv_results_["mean_test_score"], expected)
    assert search.best_params_ == {"C": grid[np.argmax(expected)]}


def test_parallel_search_for_the_least_confusion_norm():
    X, y = blobs([900, 150, 45], spread=0.8)
    y = np.array(["common", "rare", "rarest"])[y]
    pipeline = make_pipeline(StandardScaler(), COPAClassifier(random_state=0))
    grid = {"copaclassifier__class_weight": [None, "balanced"]}
    scoring = get_scorer("neg_confusion_norm")
    search = GridSearchCV(pipeline, grid, scoring=scoring, cv=FOLDS, n_jobs=2).fit(X, y)
    assert search.best_params_ == {"copaclassifier__class_weight": "balanced"}
    norms = by_fold(pipeline, X, y, lambda model, X, y: confusion_norm(y, model.predict(X)))
    assert search.best_score_ == pytest.approx(-np.mean(norms))


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_cross_validate_with_several_scorers(estimator, frauds):
    def by_hand(model, X, y):
        truth, scores = y == "fraud", -model.decision_function(X)
        areas = metrics.roc_auc_score(truth, scores), metrics.average_precision_score(truth, scores)
        return fraud_f1(model, X, y), *areas

    names = ["f1", "roc_auc", "average_precision"]
    scoring = {name: get_scorer(name, pos_label="fraud") for name in names}
    found = cross_validate(estimator, *frauds, scoring=scoring, cv=FOLDS)
    found = np.transpose([found[f"test_{name}"] for name in names])
    assert_allclose(found, by_fold(estimator, *frauds, by_hand))
    assert found[:, 1].min() > 0.88


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_calibrated_by_scikit_learn(estimator, frauds):
    model = CalibratedClassifierCV(estimator, cv=FOLDS).fit(*frauds)
    X, _, chances = rare_positives(seed=1)
    assert_array_equal(model.classes_, ["fraud", "legit"])
    assert np.abs(model.predict_proba(X)[:, 0] - chances).mean() < 0.03


@pytest.mark.parametrize("kind", [AdaptiveCostClassifier, SparseCWClassifier, COPAClassifier])
def test_a_bootstrap_may_miss_every_rare_row(kind):
    y = (np.arange(200) < 2).astype(int)
    X = np.random.default_rng(0).normal(size=(200, 4)) + 5 * y[:, None]
    model = kind(random_state=0).fit(X, y, sample_weight=1.0 - y)
    assert model.classes_.tolist() == [0, 1]
    assert model.n_samples_seen_ == 198
    assert model.predict(X[2:]).mean() < 0.02
    bagged = BaggingClassifier(kind(), n_estimators=30, random_state=0).fit(X, y)
    assert any(min(rows) > 1 for rows in bagged.estimators_samples_)
    assert (bagged.predict(X) == y).mean() > 0.97


@pytest.mark.parametrize("budget", [None, 3])
def test_a_notebook_does_not_name_every_hashed_column(budget):
    X = sparse.csr_array(([1.0] * 4, ([0, 1, 2, 3], [0, 5, 7, 9])), shape=(4, 2**24))
    model = SparseCWClassifier(max_features=budget).fit(X, [0, 1, 0, 1])
    tracemalloc.start()
    try:
        for shown in model, make_pipeline(model):
            assert "SparseCWClassifier" in estimator_html_repr(shown)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 32 * X.shape[1]  # A name takes twice that.
    if budget:
        assert len(model.get_feature_names_out()) == budget
    else:
        with pytest.raises(ValueError, match="too many to make up"):
            model.get_feature_names_out()
