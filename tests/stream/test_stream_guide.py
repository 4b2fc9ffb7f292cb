"""The stream tools with skonline's own estimators, and the manual's example on a real file."""

import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import f1_score
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler
from sybil import Sybil
from sybil.parsers.myst import PythonCodeBlockParser

from skonline import AdaptiveCostClassifier, COPAClassifier, SparseCWClassifier
from skonline.stream import PrequentialSearchCV, make_stream_pipeline, prequential_validate

GUIDE = Path(__file__).resolve().parents[2] / "docs" / "streams.md"
ESTIMATORS = [AdaptiveCostClassifier, SparseCWClassifier, COPAClassifier]

X, y = make_classification(1000, 8, weights=[0.85], random_state=0)


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_csv_example_on_bank_marketing(shared_data, tmp_path, monkeypatch):
    shutil.copy(shared_data / "raw" / "bank-full.csv", tmp_path / "calls.csv")
    monkeypatch.chdir(tmp_path)
    examples = Sybil([PythonCodeBlockParser()]).parse(GUIDE).examples()
    (example,) = (each for each in examples if "checkpoint.joblib" in each.parsed)
    example.evaluate()
    plt.close("all")

    result, resumed, read = (example.namespace[name] for name in ["result", "model", "read"])
    assert result.scores["roc_auc"] > 0.85
    assert (tmp_path / "f1.png").stat().st_size > 0
    assert resumed[-1].n_samples_seen_ == 45_211
    unbroken = clone(resumed)
    for rows, labels in read():
        unbroken.partial_fit(rows, labels, classes=["no", "yes"])
    assert_allclose(resumed.decision_function(rows), unbroken.decision_function(rows), atol=1e-9)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_chunks_and_delays_do_not_change_the_final_model(estimator):
    expected = estimator().partial_fit(X, y, classes=[0, 1]).decision_function(X)
    options = {"scoring": "f1", "chunk_size": 130, "delay": 47}
    result = prequential_validate(estimator(), X, y, **options)
    assert_allclose(result.estimator.decision_function(X), expected, atol=1e-9)
    search = PrequentialSearchCV(estimator(), [{}, {}], n_jobs=2, **options).fit(X, y)
    assert_allclose(search.decision_function(X), expected, atol=1e-9)
    assert_allclose(search.cv_results_["mean_test_score"], result.scores["f1"])


def test_scores_are_for_the_estimators_pos_label():
    labels = np.where(y, "fraud", "legit")
    model = make_stream_pipeline(StandardScaler(), AdaptiveCostClassifier(pos_label="fraud"))
    result = prequential_validate(model, X, labels, scoring=["f1", "roc_auc"], chunk_size=500)
    predicted = model.partial_fit(X[:500], labels[:500], ["fraud", "legit"]).predict(X[500:])
    assert result.scores["f1"] == pytest.approx(
        f1_score(labels[500:], predicted, pos_label="fraud")
    )
    assert result.scores["roc_auc"] > 0.8


@pytest.mark.parametrize("estimator", [AdaptiveCostClassifier, SparseCWClassifier])
def test_a_selector_is_a_middle_step_only_while_its_columns_stay(estimator):
    def learn(*steps):
        return make_stream_pipeline(*steps).partial_fit(X, y, classes=[0, 1])

    with pytest.raises(ValueError, match="FrozenEstimator"):
        learn(estimator(max_features=3), GaussianNB())
    assert learn(estimator(), GaussianNB())[-1].n_features_in_ == 8
    selector = learn(estimator(max_features=3))[-1]
    assert learn(FrozenEstimator(selector), GaussianNB())[-1].n_features_in_ == 3
    assert selector.n_samples_seen_ == len(y)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_refused_chunk_is_as_if_never_sent(estimator):
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    model = make_stream_pipeline(StandardScaler(), estimator()).set_output(transform="pandas")
    untouched = clone(model)
    for rows in [slice(0, 500), slice(500, 1000)]:
        with pytest.raises(ValueError, match="'c'"):
            model.partial_fit(frame[rows].assign(c=np.nan), y[rows], classes=[0, 1])
        for each in (model, untouched):
            each.partial_fit(frame[rows], y[rows], classes=[0, 1])
    assert_allclose(model.decision_function(frame), untouched.decision_function(frame), rtol=0)
