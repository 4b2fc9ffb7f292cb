"""The detector in scikit-learn's tools and in ours, and other estimators in the detector."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from event_logs import DAY, detector, payments
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import average_precision_score
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler

from skonline import AdaptiveCostClassifier, Detector, StreamBoostClassifier
from skonline.metrics import get_scorer
from skonline.preprocessing import TableEncoder
from skonline.stream import PrequentialSearchCV, make_stream_pipeline, prequential_validate


def test_a_search_finds_that_history_helps():
    X, y = payments()
    search = GridSearchCV(
        detector(),
        {"entities": [[], ["card", "terminal"]]},
        scoring={"ours": get_scorer("average_precision"), "theirs": "roc_auc"},
        refit="ours",
        cv=TimeSeriesSplit(2, test_size=400),
        error_score="raise",
    ).fit(X, np.where(y, "fraud", "legit"), label_time=X["at"] + DAY)
    results = search.cv_results_
    assert results["mean_test_ours"][1] > results["mean_test_ours"][0] + 0.15
    assert results["mean_test_theirs"][1] > 0.8
    assert search.best_estimator_.pos_label_ == "fraud"


def test_the_default_estimators_parameters_can_be_searched():
    model = Detector(time="at", label_delay="1D").set_params(estimator__n_trees=7)
    assert model.get_params()["estimator__n_trees"] == 7


def test_text_labels_give_the_risks_of_booleans(started):
    model, later, _ = started
    X, y = payments()
    named = detector().fit(X[:3000], np.where(y[:3000], "fraud", "legit"))
    assert named.classes_.tolist() == ["fraud", "legit"]
    np.testing.assert_allclose(named.decision_function(later), -model.decision_function(later))
    assert ((named.predict(later) == "fraud") == model.predict(later)).all()
    one, other = named.observe(later), model.observe(later)
    np.testing.assert_allclose(one["risk"], other["risk"], rtol=1e-6)
    first = one["alert"].argmax()
    assert one["reasons"][first][0][:2] == other["reasons"][first][0][:2]
    waiting = named._run.waiting
    table = named._run.inputs.table(waiting, np.arange(waiting.n_used))
    risks = 1 / (1 + np.exp(-named._run.model.score(table)[0]))
    np.testing.assert_allclose(risks, named.estimator_.predict_proba(table)[:, 0])
    assert named.label(later["id"][-2:], ["fraud", "legit"]) == 2


def test_a_few_first_rows_do_not_settle_the_rare_class():
    X, _ = payments(1)
    assert detector().partial_fit(X, [1], classes=[0, 1]).pos_label_ == 1
    with pytest.raises(ValueError, match="Set pos_label"):
        detector().partial_fit(X, ["fraud"], classes=["fraud", "legit"])


ESTIMATORS = {
    "linear": AdaptiveCostClassifier(),
    "pipeline": make_stream_pipeline(TableEncoder(categorical=["shop"]), AdaptiveCostClassifier()),
    "foreign": GaussianNB(var_smoothing=1e-5),
    "foreign pipeline": make_stream_pipeline(
        StandardScaler(), SGDClassifier("log_loss", alpha=0.1, random_state=0)
    ),
    "by column": make_stream_pipeline(
        make_column_transformer((TableEncoder(), make_column_selector("usual|rate"))),
        AdaptiveCostClassifier(),
    ),
}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_any_estimator_with_probabilities_will_do(name):
    X, y = payments(3000, days=15)
    model = detector(ESTIMATORS[name]).fit(X[:2400], np.where(y[:2400], "fraud", "legit"))
    answers = pickle.loads(pickle.dumps(model)).observe(X[2400:])
    assert average_precision_score(y[2400:], answers["risk"]) > 3 * y.mean()
    assert answers["alert"].any()
    assert not any(answers["reasons"])


def test_the_estimator_names_its_columns_of_codes():
    X, y = payments(1000, days=6)
    X["price"] = np.where(y, "1,5", "2,5")
    with pytest.raises(ValueError, match="price"):
        detector().fit(X, y)
    model = detector(StreamBoostClassifier(n_trees=5, categorical=["price", "card"]), entities=[])
    assert (model.fit(X[:900], y[:900]).predict(X[900:]) == y[900:]).all()


def test_a_backtest_reports_rows_by_their_place_and_takes_chunks():
    X, y = payments(1500, days=10)
    X = X.drop_duplicates("at").assign(known=lambda X: X["at"] + DAY)
    y = y[X.index]
    options = {"scoring": "average_precision", "label_time": "known", "return_predictions": True}
    result = prequential_validate(detector(), X[::-1], y[::-1], chunk_size=500, **options)
    found = pd.DataFrame(result.predictions)
    assert found["y_true"].tolist() == y[::-1][found["row"]].tolist()
    exact = average_precision_score(found["y_true"], found["score"])
    assert result.scores["average_precision"] == pytest.approx(exact, abs=0.01)
    assert result.history["n_samples"].tolist() == [500, 1000, len(X)]
    assert result.history["time"][-1] == X["at"].max()
    assert "known" not in result.estimator.feature_names_in_

    chunks = ((X[k : k + 400], y[k : k + 400]) for k in range(0, len(X), 400))
    chunked = prequential_validate(detector(), chunks, classes=[False, True], **options)
    np.testing.assert_allclose(chunked.predictions["score"], found["score"])
    with pytest.raises(ValueError, match="its own time and label_delay"):
        prequential_validate(detector(), X, y, delay=5, **options)


def test_a_backtest_counts_a_repeated_event_once():
    X, y = payments()
    twice = np.sort(np.r_[np.arange(len(y)), np.flatnonzero(y)])
    once, found = (
        prequential_validate(detector(), X.iloc[rows], y[rows], scoring="average_precision").scores
        for rows in (np.arange(len(y)), twice)
    )
    assert found == pytest.approx(once)


def test_a_replay_labels_the_events_that_still_wait():
    X, y = payments()
    direct = detector().fit(X[:2000], y[:2000])
    again = copy.deepcopy(direct)
    again.observe(X[2000:2200])
    risks = [
        model.partial_fit(X[2000:2200], y[2000:2200]).observe(X[2200:])["risk"]
        for model in (direct, again)
    ]
    np.testing.assert_allclose(*risks)


def test_a_prequential_search_points_to_a_grid_search():
    search = PrequentialSearchCV(detector(), {"label_delay": ["1D"]}, scoring="f1")
    with pytest.raises(TypeError, match="GridSearchCV"):
        search.fit(*payments(200))
