"""The scorers on scikit-learn's own classifiers and searches."""

import pickle

import numpy as np
import pytest
from sklearn import config_context
from sklearn import metrics as batch
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError, UnsetMetadataPassedError
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from skonline.metrics import (
    StreamingConfusionNorm,
    StreamingFScore,
    StreamingROCAUC,
    confusion_norm,
    get_scorer,
    make_streaming_scorer,
)
from skonline.metrics._scorers import metric_by_name, response_for

X, Y = make_classification(240, weights=[0.8], flip_y=0.1, random_state=0)
X_MANY, Y_MANY = make_classification(240, n_classes=4, n_informative=5, random_state=0)
TEXT = np.array(["legit", "fraud"])[Y]
TEXT_MANY = np.array(list("dbca"))[Y_MANY]
WEIGHTS = np.random.default_rng(0).exponential(size=240)
SPLIT = [(np.arange(120), np.arange(120, 240))]


@pytest.mark.parametrize(
    "model", [RidgeClassifier(), GaussianNB(), make_pipeline(StandardScaler(), SVC())], ids=repr
)
@pytest.mark.parametrize(
    "name", ["f1", "precision", "recall", "balanced_accuracy", "roc_auc", "average_precision"]
)
@pytest.mark.parametrize(("pos_label", "positive"), [("fraud", Y), ("legit", 1 - Y), (None, 1 - Y)])
def test_text_labels_score_as_zeros_and_ones_do(model, name, pos_label, positive):
    expected = batch.get_scorer(name)(model.fit(X, positive), X, positive, sample_weight=WEIGHTS)
    found = get_scorer(name, pos_label)(model.fit(X, TEXT), X, TEXT, sample_weight=WEIGHTS)
    assert found == pytest.approx(expected, abs=1e-4)


def test_trapezoid_scorer():
    model = LogisticRegression().fit(X, Y)
    precision, recall, _ = batch.precision_recall_curve(Y, model.decision_function(X))
    assert precision[-2] == 1  # so the two ways of starting the curve agree
    assert get_scorer("pr_auc_trapezoid")(model, X, Y) == pytest.approx(
        batch.auc(recall, precision)
    )


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (get_scorer("f1"), batch.get_scorer("f1_macro")),
        (get_scorer("precision"), batch.get_scorer("precision_macro")),
        (get_scorer("recall"), batch.get_scorer("recall_macro")),
        (get_scorer("balanced_accuracy"), batch.get_scorer("balanced_accuracy")),
        (get_scorer("neg_log_loss"), batch.get_scorer("neg_log_loss")),
        (get_scorer("roc_auc"), batch.get_scorer("roc_auc_ovr")),
        (
            get_scorer("average_precision"),
            batch.make_scorer(batch.average_precision_score, response_method="predict_proba"),
        ),
        (
            make_streaming_scorer(StreamingFScore(beta=2)),
            batch.make_scorer(batch.fbeta_score, beta=2, average="macro"),
        ),
        (
            get_scorer("neg_confusion_norm"),
            batch.make_scorer(confusion_norm, greater_is_better=False),
        ),
        (
            make_streaming_scorer(StreamingConfusionNorm()),
            batch.make_scorer(confusion_norm, greater_is_better=False),
        ),
    ],
)
def test_many_classes(ours, theirs):
    expected = theirs(
        LogisticRegression().fit(X_MANY, Y_MANY), X_MANY, Y_MANY, sample_weight=WEIGHTS
    )
    model = LogisticRegression().fit(X_MANY, TEXT_MANY)
    assert ours(model, X_MANY, TEXT_MANY, sample_weight=WEIGHTS) == pytest.approx(expected)


def test_macro_area_skips_a_class_that_the_test_rows_lack():
    model, rows = RidgeClassifier().fit(X_MANY, Y_MANY), Y_MANY > 0
    scores = model.decision_function(X_MANY[rows])
    expected = np.mean([batch.roc_auc_score(Y_MANY[rows] == c, scores[:, c]) for c in (1, 2, 3)])
    assert get_scorer("roc_auc")(model, X_MANY[rows], Y_MANY[rows]) == pytest.approx(expected)


def test_a_class_that_the_model_never_saw():
    model = RidgeClassifier().fit(X_MANY[Y_MANY > 0], Y_MANY[Y_MANY > 0])
    expected = batch.f1_score(Y_MANY, model.predict(X_MANY), average="macro")
    assert get_scorer("f1")(model, X_MANY, Y_MANY) == pytest.approx(expected)
    with pytest.raises(ValueError, match=r"\[0\] that are not in the classifier's classes_"):
        get_scorer("roc_auc")(model, X_MANY, Y_MANY)


@pytest.mark.parametrize("built_in", ["average_precision", "roc_auc"])
@pytest.mark.parametrize("order", [list, reversed])
def test_scorers_do_not_disturb_each_other(built_in, order):
    scoring = {
        "ap_1": get_scorer("average_precision", pos_label=1),
        "built_in": built_in,
        "auc": get_scorer("roc_auc"),
        "ap_2": get_scorer("average_precision"),
    }
    run = {"estimator": LogisticRegression(), "X": X, "y": Y + 1, "cv": SPLIT}
    together = cross_validate(**run, scoring=dict(order(scoring.items())))
    for name, scorer in scoring.items():
        assert together[f"test_{name}"] == cross_validate(**run, scoring=scorer)["test_score"]
    assert together["test_auc"] > 0.7


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("routing", [False, True])
def test_weighted_multi_metric_search(routing):
    with config_context(enable_metadata_routing=routing):
        model, built_in = LogisticRegression(), batch.get_scorer("roc_auc")
        if routing:
            model.set_fit_request(sample_weight=True)
            built_in.set_score_request(sample_weight=True)
        scoring = {"f1": get_scorer("f1", "fraud"), "auc": get_scorer("roc_auc"), "sk": built_in}
        grid = {"fit_intercept": [False, True]}
        search = GridSearchCV(model, grid, scoring=scoring, refit="f1", cv=SPLIT)
        results = search.fit(X, TEXT, sample_weight=WEIGHTS).cv_results_
        restored = pickle.loads(pickle.dumps(search))
        assert restored.score(X, TEXT) == search.score(X, TEXT)
    assert results["mean_test_auc"] == pytest.approx(results["mean_test_sk"])
    if routing or hasattr(built_in, "_accept_sample_weight"):  # 1.6 scores without weights
        fitted = LogisticRegression().fit(X[:120], Y[:120], WEIGHTS[:120])
        expected = batch.f1_score(Y[120:], fitted.predict(X[120:]), sample_weight=WEIGHTS[120:])
        assert results["mean_test_f1"][1] == pytest.approx(expected)


def test_the_request_for_weights_can_be_changed():
    def score(request, **params):
        scorer = get_scorer("roc_auc").set_score_request(sample_weight=request)
        model = GaussianNB().set_fit_request(sample_weight=True)
        return cross_validate(model, X, Y, scoring=scorer, cv=SPLIT, params=params)["test_score"]

    with config_context(enable_metadata_routing=True):
        weighted = score(True, sample_weight=WEIGHTS)
        assert score("test_weight", sample_weight=WEIGHTS, test_weight=WEIGHTS) == weighted
        assert score(False, sample_weight=WEIGHTS) != weighted
        with pytest.raises(UnsetMetadataPassedError):
            score(None, sample_weight=WEIGHTS)
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        get_scorer("f1").set_score_request(sample_weight=True)


def test_a_scorer_takes_only_the_parameters_of_its_metric():
    model = LogisticRegression().fit(X, TEXT)
    used = StreamingFScore(beta=2, pos_label="fraud").update(["fraud"], ["legit"])
    scorer = make_streaming_scorer(used)
    expected = batch.fbeta_score(TEXT, model.predict(X), beta=2, pos_label="fraud")
    assert [scorer(model, X, TEXT), scorer(model, X, TEXT)] == pytest.approx([expected] * 2)
    assert used.get() == 0


@pytest.mark.parametrize("name", ["f1", "average_precision", "neg_confusion_norm"])
@pytest.mark.parametrize(("rows", "y"), [(X, TEXT), (X_MANY, TEXT_MANY)], ids=["two", "many"])
def test_a_named_metric_fed_in_chunks_equals_its_scorer(name, rows, y):
    model = GaussianNB().fit(rows, y)
    metric, sign = metric_by_name(name, None, model.classes_)
    for chunk in np.array_split(np.arange(len(y)), 7):
        metric.update(y[chunk], response_for(metric, model, rows[chunk]))
    assert sign * metric.get() == pytest.approx(get_scorer(name)(model, rows, y))


@pytest.mark.parametrize(
    ("scorer", "model", "y", "error", "message"),
    [
        (get_scorer("f1", "frud"), GaussianNB(), TEXT, ValueError, "'frud' is not among"),
        (
            make_streaming_scorer(StreamingROCAUC(pos_label=1)),
            GaussianNB(),
            TEXT,
            ValueError,
            "pos_label=1",
        ),
        (get_scorer("f1", 1), GaussianNB(), Y_MANY, ValueError, "needs two classes"),
        (get_scorer("alert_rate"), GaussianNB(), Y_MANY, ValueError, "neg_label"),
        (get_scorer("f1"), GaussianNB(), 0 * Y, ValueError, "no positive class"),
        (get_scorer("f1"), LinearRegression(), Y, TypeError, "not a classifier"),
        (
            get_scorer("roc_auc"),
            OutputCodeClassifier(GaussianNB()),
            Y_MANY,
            AttributeError,
            "no scores",
        ),
        (
            get_scorer("roc_auc"),
            SVC(decision_function_shape="ovo"),
            Y_MANY % 3,
            ValueError,
            "column",
        ),
    ],
)
def test_a_model_that_does_not_suit_the_scorer_is_refused(scorer, model, y, error, message):
    model.fit(X, y)
    with pytest.raises(error, match=message):
        scorer(model, X, y)


def test_other_refusals():
    with pytest.raises(ValueError, match=r"neg_confusion_norm.*'accuracy'"):
        get_scorer("accuracy")
    with pytest.raises(TypeError, match="streaming metric"):
        make_streaming_scorer(StreamingFScore)
    with pytest.raises(NotFittedError):
        get_scorer("f1")(GaussianNB(), X, Y)
    with pytest.raises(ValueError, match=r"\[-1\] that are not in"):
        get_scorer("roc_auc")(GaussianNB().fit(X, Y), X, 2 * Y - 1)
