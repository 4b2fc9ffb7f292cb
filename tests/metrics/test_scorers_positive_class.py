"""Scorers and displays that are given no class follow the model's positive class."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn import metrics as batch
from sklearn.datasets import make_classification
from sklearn.ensemble import StackingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skonline import AdaptiveCostClassifier
from skonline.metrics import StreamingFScore, get_scorer, make_streaming_scorer
from skonline.plot import StreamingPRDisplay

X, IS_FRAUD = make_classification(600, 6, weights=[0.85], flip_y=0.1, random_state=0)
TEXT = np.where(IS_FRAUD, "fraud", "legit")


def piped():
    return make_pipeline(StandardScaler(), AdaptiveCostClassifier(random_state=0))


MODELS = {
    "bare": lambda: AdaptiveCostClassifier(random_state=0),
    "pipeline": piped,
    "search": lambda: GridSearchCV(piped(), {}, cv=2),
    "frozen": lambda: FrozenEstimator(piped().fit(X, TEXT)),
    "recoded": lambda: StackingClassifier([("bayes", GaussianNB())], piped(), cv=2),
}


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_the_rare_class_is_scored_and_drawn(make):
    model = make().fit(X, TEXT)
    flagged = model.predict(X) == "fraud"
    precision = batch.average_precision_score(IS_FRAUD, -model.decision_function(X))
    assert get_scorer("average_precision")(model, X, TEXT) == pytest.approx(precision)
    assert make_streaming_scorer(StreamingFScore(beta=2))(model, X, TEXT) == pytest.approx(
        batch.fbeta_score(IS_FRAUD, flagged, beta=2)
    )
    display = StreamingPRDisplay.from_estimator(model, X, TEXT)
    plt.close(display.figure_)
    assert display.average_precision == pytest.approx(precision)


def test_a_named_class_comes_first_even_if_it_is_1():
    y = 1 - IS_FRAUD
    model = AdaptiveCostClassifier(random_state=0).fit(X, y)
    of_0, of_1 = batch.f1_score(y, model.predict(X), average=None)
    assert make_streaming_scorer(StreamingFScore())(model, X, y) == pytest.approx(of_0)
    for scorer in get_scorer("f1", 1), make_streaming_scorer(StreamingFScore(pos_label=1)):
        assert scorer(model, X, y) == pytest.approx(of_1)


def test_a_model_without_a_positive_class_is_scored_on_its_second():
    model = GaussianNB().fit(X, TEXT)
    expected = batch.f1_score(TEXT, model.predict(X), pos_label="legit")
    for scorer in get_scorer("f1"), make_streaming_scorer(StreamingFScore()):
        assert scorer(model, X, TEXT) == pytest.approx(expected)


def test_a_metric_alone_counts_1_and_merges_with_one_that_names_it():
    merged = StreamingFScore().update([1], [1]).merge(StreamingFScore(pos_label=1).update([1], [0]))
    assert (merged.pos_label, merged.get()) == (1, pytest.approx(2 / 3))
