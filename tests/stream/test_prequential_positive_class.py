"""A run reports every row for the class that its model finally calls positive."""

import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn import metrics as batch
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import GaussianNB

from skonline import AdaptiveCostClassifier
from skonline.metrics import StreamingFScore, StreamingPRAUC, StreamingRecall
from skonline.plot import StreamingPRDisplay
from skonline.stream import PrequentialSearchCV, make_stream_pipeline, prequential_validate

rng, N = np.random.default_rng(0), 3000
# The stream opens with an attack, during which "legit" is the rare class.
IS_FRAUD = rng.random(N) < np.where(np.arange(N) < 400, 0.85, 0.08)
X = rng.normal(size=(N, 2)) + IS_FRAUD[:, None]
Y = np.where(IS_FRAUD, "fraud", "legit")
SCORING = {"ap": "average_precision", "f2": StreamingFScore(beta=2), "rate": "alert_rate"}


class Bayes(GaussianNB):
    """Gives only probabilities."""

    @property
    def pos_label_(self):
        return self.classes_[self.class_count_.argmin()]


def expected_scores(predictions, rows):
    true, flagged = (predictions[name][rows] == "fraud" for name in ("y_true", "y_pred"))
    return {
        "ap": batch.average_precision_score(true, predictions["score"][rows]),
        "f2": batch.fbeta_score(true, flagged, beta=2),
        "rate": flagged.mean(),
    }


@pytest.mark.parametrize("model", [Bayes(), make_stream_pipeline(AdaptiveCostClassifier())])
@pytest.mark.parametrize("is_iterable", [False, True])
def test_scores_history_metrics_and_predictions_are_all_for_the_rare_class(model, is_iterable):
    chunks = ((X[at : at + 200], Y[at : at + 200]) for at in range(0, N, 200))
    options = {"classes": ["fraud", "legit"], "chunk_size": 200, "window": 300}
    stream = [chunks] if is_iterable else [X, Y]
    result = prequential_validate(
        model, *stream, scoring=SCORING, return_predictions=True, **options
    )
    predictions = result.predictions
    assert batch.roc_auc_score(IS_FRAUD[200:], predictions["score"]) > 0.7
    assert result.scores == pytest.approx(expected_scores(predictions, slice(None)))
    for entry, stop in enumerate(result.history["n_samples"] - 200):
        for suffix, start in [("", 0), ("_window", max(stop - 300, 0))]:
            found = {name: result.history[name + suffix][entry] for name in SCORING}
            assert found == pytest.approx(expected_scores(predictions, slice(start, stop)))
    assert result.metrics["ap"].pos_label == "fraud"
    again = StreamingPRAUC(pos_label="fraud").update(Y[200:], predictions["score"])
    assert result.metrics["ap"].merge(again).get() == pytest.approx(result.scores["ap"])
    display = StreamingPRDisplay.from_metric(result.metrics["ap"], ax=Figure().subplots())
    assert display.average_precision == pytest.approx(result.scores["ap"])


def test_a_metric_that_names_a_class_keeps_it():
    scoring = {"legit": StreamingRecall(pos_label="legit"), "fraud": "recall"}
    result = prequential_validate(Bayes(), X, Y, scoring=scoring, return_predictions=True)
    expected = batch.recall_score(Y[1000:], result.predictions["y_pred"], average=None)
    assert_allclose([result.scores["fraud"], result.scores["legit"]], expected)


def test_a_model_without_a_positive_class_is_measured_on_its_second():
    options = {"scoring": {"recall": StreamingRecall()}, "return_predictions": True}
    result = prequential_validate(SGDClassifier(random_state=0), X, Y, **options)
    expected = batch.recall_score(Y[1000:], result.predictions["y_pred"], pos_label="legit")
    assert result.scores["recall"] == pytest.approx(expected)


def test_a_search_follows_across_calls_and_pickles():
    search = PrequentialSearchCV(Bayes(), {}, scoring=SCORING, chunk_size=200)
    search.partial_fit(X[:400], Y[:400], classes=["fraud", "legit"])
    assert search.cv_results_["mean_test_rate"] < 0.5
    search = pickle.loads(pickle.dumps(search)).partial_fit(X[400:], Y[400:])
    alone = prequential_validate(Bayes(), X, Y, scoring=SCORING, chunk_size=200)
    found = {name: search.cv_results_[f"mean_test_{name}"][0] for name in SCORING}
    assert found == pytest.approx(alone.scores)
    expected = batch.average_precision_score(IS_FRAUD, search.predict_proba(X)[:, 0])
    assert search.score(X, Y) == pytest.approx(expected)
