import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars_support import WITH_POLARS_COLUMNS
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA, IncrementalPCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.feature_selection import SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier, SGDRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    Normalizer,
    OneHotEncoder,
    StandardScaler,
    TargetEncoder,
)
from sklearn.utils.validation import check_is_fitted

from skonline import _persistence
from skonline.stream import StreamPipeline, make_stream_pipeline

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error:This Pipeline")

X, y = make_classification(300, 6, random_state=0)
CHUNKS = [slice(0, 100), slice(100, 130), slice(130, 300)]


def sgd():
    return SGDClassifier(shuffle=False, random_state=0)


def learn(model, X=X, y=y, chunks=CHUNKS):
    for rows in chunks:
        model.partial_fit(X[rows], y[rows], classes=np.unique(y))
    return model


def fingerprint(model):
    """The learnt attributes of every step, comparable with ==."""
    return [
        {name: np.asarray(value).tolist() for name, value in vars(step).items() if name[-1] == "_"}
        for _, step in model.steps
    ]


@pytest.mark.parametrize("weighted", [False, True])
def test_equals_the_steps_run_by_hand(weighted):
    weights = np.random.default_rng(0).random(len(y))
    scaler, pca, classifier = StandardScaler(), IncrementalPCA(3), sgd()
    model = make_stream_pipeline(clone(scaler), "passthrough", clone(pca), None, clone(classifier))
    for rows in CHUNKS:
        w = weights[rows] if weighted else None
        model.partial_fit(X[rows], y[rows], classes=[0, 1], sample_weight=w)
        scaled = scaler.partial_fit(X[rows], sample_weight=w).transform(X[rows])
        reduced = pca.partial_fit(scaled).transform(scaled)
        classifier.partial_fit(reduced, y[rows], classes=[0, 1], sample_weight=w)
    expected = classifier.decision_function(pca.transform(scaler.transform(X)))
    assert_allclose(model.decision_function(X), expected)


def test_arguments_for_one_step():
    model = make_stream_pipeline(StandardScaler(), sgd())
    model.partial_fit(X, y, classes=[0, 1], standardscaler__sample_weight=y)
    assert_allclose(model[0].mean_, X[y == 1].mean(axis=0))
    with pytest.raises(TypeError, match="'scaler__sample_weight'"):
        model.partial_fit(X, y, scaler__sample_weight=y)


def test_regressors_and_transformers_can_come_last():
    model = make_stream_pipeline(StandardScaler(), SGDRegressor(random_state=0))
    for _ in range(10):
        model.partial_fit(X, X[:, 0])
    assert model.score(X, X[:, 0]) > 0.99
    steps = make_stream_pipeline(StandardScaler(), Normalizer())
    for rows in CHUNKS:
        steps.partial_fit(X[rows])
    assert_allclose(steps.transform(X), clone(steps).fit_transform(X))


def test_no_partial_fit_when_the_predictor_has_none():
    assert not hasattr(make_stream_pipeline(StandardScaler(), LogisticRegression()), "partial_fit")


TEXTS = ["win a prize now", "lunch at noon", "claim your prize", "noon meeting"] * 3
TEXT_LABELS = np.array(["spam", "ham"] * 6)


@pytest.mark.parametrize(
    ("step", "rows"),
    [
        (HashingVectorizer(n_features=64, alternate_sign=False), TEXTS),
        (FeatureHasher(64, input_type="string", alternate_sign=False), [t.split() for t in TEXTS]),
        (FunctionTransformer(np.abs), X[:12]),
        (make_union(FunctionTransformer(np.abs), FunctionTransformer(np.square)), X[:12]),
        (
            make_column_transformer(
                (HashingVectorizer(n_features=64, alternate_sign=False), "text"),
                remainder="passthrough",
            ),
            pd.DataFrame({"text": TEXTS, "length": map(len, TEXTS)}),
        ),
    ],
    ids=["hashing", "hasher", "function", "union", "columns"],
)
def test_stateless_steps_give_the_batch_model_without_a_warning(step, rows):
    model = make_stream_pipeline(step, MultinomialNB())
    batch = clone(model).fit(rows, TEXT_LABELS)
    learn(model, rows, TEXT_LABELS, [slice(0, 5), slice(5, 12)])
    assert_allclose(model.predict_proba(rows), batch.predict_proba(rows))
    assert model[:-1].transform(rows).shape == (12, model[-1].n_features_in_)


def test_a_frozen_step_does_not_learn_though_it_forwards_partial_fit():
    scaler = StandardScaler().fit(X[:20])
    learn(make_stream_pipeline(FrozenEstimator(scaler), sgd()))
    assert scaler.n_samples_seen_ == 20


def test_other_steps_are_fitted_on_the_first_chunk_with_one_warning():
    model = StreamPipeline([("reduce", PCA(2)), ("learn", sgd())])
    with pytest.warns(UserWarning, match=r"'reduce' \(PCA\).*first chunk") as caught:
        learn(model)
    assert [warning.filename for warning in caught] == [__file__]
    assert_allclose(model["reduce"].mean_, X[:100].mean(axis=0))


def test_a_step_that_hides_its_state_is_fitted_only_once():
    class Centre(TransformerMixin, BaseEstimator):
        def fit(self, X, y=None):
            self.centre = X.mean(axis=0)
            return self

        def transform(self, X):
            return X - self.centre

    with pytest.warns(UserWarning, match="Centre"):
        model = learn(make_stream_pipeline(Centre(), sgd()))
    assert_allclose(model[0].centre, X[:100].mean(axis=0))


def test_fitted_steps_are_kept():
    after_fit = make_stream_pipeline(PCA(2), sgd()).fit(X[:50], y[:50])
    prefitted = make_stream_pipeline(PCA(2).fit(X[:50]), sgd())
    for model in (after_fit, prefitted):
        assert_allclose(learn(model)[0].mean_, X[:50].mean(axis=0))


def test_a_target_encoder_does_not_leak_the_first_labels():
    identifiers = np.arange(len(y)).reshape(-1, 1)
    model = make_stream_pipeline(TargetEncoder(), StandardScaler())
    with pytest.warns(UserWarning, match="TargetEncoder"):
        model.partial_fit(identifiers, y)
    assert model[-1].var_[0] < 0.01  # The labels themselves have a variance of 0.25.


@pytest.mark.parametrize(
    "frame", [pd.DataFrame, pytest.param(pl.DataFrame, marks=WITH_POLARS_COLUMNS)]
)
def test_frames_with_text_columns(frame):
    table = frame({"kind": np.where(y, "card", "cash").tolist(), "amount": X[:, 0]})
    one_hot = OneHotEncoder(sparse_output=False)
    encode = make_column_transformer((one_hot, ["kind"]), remainder="passthrough")
    model = make_stream_pipeline(encode, MaxAbsScaler(), sgd())
    labels = np.where(y, "fraud", "legit")
    with pytest.warns(UserWarning, match="ColumnTransformer"):
        learn(model, table, labels)
    assert_array_equal(model.predict(table), labels)
    assert list(model.feature_names_in_) == ["kind", "amount"]
    assert model[:-1].get_feature_names_out()[0] == "onehotencoder__kind_card"


@pytest.mark.parametrize("nested", [False, True])
def test_a_selector_that_still_learns_is_refused_as_a_middle_step(nested):
    selector = SelectFromModel(sgd())
    if nested:
        selector = make_stream_pipeline(StandardScaler(), selector)
    with pytest.raises(ValueError, match=r"swaps its selected columns.*FrozenEstimator"):
        learn(make_stream_pipeline(selector, sgd()))
    as_last_step = learn(make_stream_pipeline(StandardScaler(), selector))
    model = learn(make_stream_pipeline(FrozenEstimator(as_last_step), sgd()))
    assert model[-1].n_features_in_ == as_last_step.transform(X).shape[1] < X.shape[1]


def with_nan(X):
    X = X.copy()
    X[-1, 0] = np.nan  # The scalers let it pass, and the classifier refuses it.
    return X


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"X": with_nan(X), "y": y}, "NaN"),
        ({"X": X[:, :3], "y": y}, "3 features"),
        ({"X": X, "y": y[:5]}, "inconsistent"),
        ({"X": X, "y": y[:0]}, "inconsistent"),
        ({"X": X, "y": y, "sample_weight": -np.ones(len(y))}, "sample_weight"),
        ({"X": X, "y": y, "sample_weight": np.zeros(3)}, "sample_weight"),
    ],
)
def test_a_refused_chunk_changes_no_step(bad, message):
    scaler = StandardScaler()
    model = learn(make_stream_pipeline(scaler, MaxAbsScaler(), sgd()))
    before = fingerprint(model)
    with pytest.raises(ValueError, match=message):
        model.partial_fit(**bad)
    assert fingerprint(model) == before
    assert model[0] is scaler


def test_a_refused_chunk_changes_no_nested_step():
    scaler = StandardScaler()
    model = learn(make_stream_pipeline(make_stream_pipeline(scaler), sgd()))
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(with_nan(X), y)
    assert model[0][0] is scaler
    assert_array_equal(scaler.n_samples_seen_, 300)


def test_a_refused_first_chunk_leaves_every_step_unfitted():
    pca, inner = PCA(3), PCA(2)
    model = make_stream_pipeline(pca, make_pipeline(inner, Normalizer()), StandardScaler(), sgd())
    fresh = clone(model)
    with pytest.warns(UserWarning, match="first chunk"), pytest.raises(ValueError, match="class"):
        model.partial_fit(X[200:], y[200:], classes=[5, 6])
    for step in (pca, inner, model[2], model[3]):
        with pytest.raises(NotFittedError):
            check_is_fitted(step)
    with pytest.warns(UserWarning, match="first chunk"):
        assert_allclose(learn(model).decision_function(X), learn(fresh).decision_function(X))


def test_chunks_without_rows_or_weight_are_as_if_absent():
    model = learn(make_stream_pipeline(StandardScaler(), sgd()))
    before = fingerprint(model)
    model.partial_fit(X[:0], y[:0]).partial_fit(X, y, sample_weight=np.zeros(len(y)))
    assert fingerprint(model) == before


def test_bad_steps_are_named():
    with pytest.raises(TypeError, match="'first' is not the last"):
        learn(StreamPipeline([("first", sgd()), ("second", sgd())]))
    with pytest.raises(ValueError, match="unique"):
        learn(StreamPipeline([("step", StandardScaler()), ("step", sgd())]))


def test_a_pickle_goes_on_as_the_original(monkeypatch):
    model = make_stream_pipeline(PCA(3), StandardScaler(), sgd())
    with pytest.warns(UserWarning, match="PCA"):
        stored = pickle.dumps(learn(model, chunks=CHUNKS[:1]))
    assert b"skonline.stream._" not in stored
    resumed = learn(pickle.loads(stored), chunks=CHUNKS[1:])
    assert_array_equal(resumed[-1].coef_, learn(model, chunks=CHUNKS[1:])[-1].coef_)
    monkeypatch.setattr(_persistence, "FORMAT", 0)
    with pytest.raises(ValueError, match="StreamPipeline was stored in format"):
        pickle.loads(stored)


def test_is_a_pipeline_in_a_grid_search():
    grid = {"sgdclassifier__alpha": [1e-3, 1e3]}
    ours, theirs = (
        GridSearchCV(make(StandardScaler(), sgd()), grid, cv=2).fit(X, y)
        for make in (make_stream_pipeline, make_pipeline)
    )
    assert_array_equal(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert learn(ours.best_estimator_)[0].n_samples_seen_ == 600
