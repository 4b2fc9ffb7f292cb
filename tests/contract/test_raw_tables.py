"""What a table of text, dates and missing cells adds to the other files, which use numbers."""

import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from boost_cases import assert_same_scores, feed, payments, small, three_classes
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import average_precision_score

from skonline import StreamBoostClassifier
from skonline.metrics import RecallAtAlertRate

X, Y = payments()
WEIGHTS = np.random.default_rng(0).uniform(0.2, 3, len(Y))
CASES = {
    "defaults": ({}, Y, None),
    "weights": ({"calibrate": True, "pos_label": 0, "random_state": None}, Y, WEIGHTS),
    "half_life": ({"half_life": 300, "objective": RecallAtAlertRate(0.1)}, Y, WEIGHTS),
    "classes": ({"calibrate": True}, three_classes(X, Y), None),
}
every_case = pytest.mark.parametrize(("options", "y", "weights"), CASES.values(), ids=CASES)


@every_case
def test_any_chunking_gives_the_same_model(options, y, weights):
    events = X.to_dict("records")
    whole = feed(small(**options), X, y, None, weights)
    for size in (7, 400) if options else (1,):
        model = feed(small(**options), events, y, size, weights)
        assert_same_scores(model, whole, X)
        assert_allclose(model.threshold_offset_, whole.threshold_offset_)


@every_case
@pytest.mark.parametrize("middle", [5, 901])
def test_a_pickle_goes_on_as_the_original_would(options, y, weights, middle, tmp_path):
    weights, classes = np.ones(len(y)) if weights is None else weights, np.unique(y)
    model = small(**options).partial_fit(X[:middle], y[:middle], classes, weights[:middle])
    joblib.dump(model, tmp_path / "model")
    whole = feed(small(**options), X, y, None, weights)
    for copy in (pickle.loads(pickle.dumps(model)), joblib.load(tmp_path / "model", "r")):
        assert_same_scores(copy, model, X)
        assert_same_scores(
            copy.partial_fit(X[middle:], y[middle:], None, weights[middle:]), whole, X
        )


@pytest.mark.parametrize("scale", [2.0**-40, 2.0**40])
def test_only_ratios_of_weights_matter(scale):
    assert_same_scores(small().fit(X, Y, scale * WEIGHTS), small().fit(X, Y, WEIGHTS), X)


@pytest.mark.parametrize(
    "form",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        pd.DataFrame.convert_dtypes,
        lambda X: X.to_dict("records"),
    ],
    ids=["polars", "arrow", "nullable", "dicts"],
)
def test_every_form_of_a_table_gives_the_same_model(form):
    expected, model = small().fit(X, Y), small().fit(form(X), Y)
    assert_same_scores(model, expected, X)
    assert_array_equal(model.decision_function(form(X)), model.decision_function(X))
    assert_array_equal(model.feature_names_in_, X.columns)


@pytest.mark.parametrize("column", ["amount", "shop", "time"])
def test_a_column_may_take_its_kind_late(column):
    events = X.to_dict("records")
    for event in events[:800]:
        event[column] = None
    model = feed(small(), events[:700], Y[:700], 100)
    read_early = model._check_like_fit(events[:5])
    assert_same_scores(feed(model, events[700:], Y[700:], 90), feed(small(), events, Y), X)
    assert_allclose(model._learner.scorer(read_early)()[:, 0], model.decision_function(events[:5]))


@pytest.mark.parametrize("pos_label", ["fraud", "spam"])
def test_a_model_without_trees_raises_no_alerts(pos_label):
    model = small(pos_label=pos_label)
    for _ in range(3):
        model.partial_fit(X[:9], ["legit"] * 9, classes=["legit", pos_label])
        assert set(model.predict(X[:50])) == {"legit"}


REFUSED = {
    "text": (X.assign(noise="loud", card="new"), Y, "row 0, column 'noise'"),
    "order": (X[X.columns[::-1]], Y, "feature names should match"),
    "key": ([{"amount": 1, "colour": "red"}], [0], "colour"),
    "label": (X.assign(card="new"), np.r_[Y[:-1], 7], "7"),
}


@pytest.mark.parametrize(("bad", "y", "words"), REFUSED.values(), ids=REFUSED)
def test_a_refused_chunk_leaves_the_model_as_it_was(bad, y, words):
    model = feed(small(), X[:500], Y[:500])
    before = joblib.hash(model)
    with pytest.raises(ValueError, match=words):
        model.partial_fit(bad, y)
    assert joblib.hash(model) == before


def test_input_past_the_limits_is_refused_with_the_way_out():
    with pytest.raises(TypeError, match=r"[Ss]parse.*toarray"):
        StreamBoostClassifier().fit(sparse.eye(2, 2**20, format="csr"), [0, 1])
    with pytest.raises(ValueError, match=r"10,001 columns.*AdaptiveCostClassifier"):
        StreamBoostClassifier().fit(np.zeros((2, 10_001)), [0, 1])
    with pytest.raises(ValueError, match=r"6,000 features.*Lower max_samples"):
        StreamBoostClassifier().fit(np.full((2, 3000), "a", object), [0, 1])
    with pytest.raises(ValueError, match=r"1,000 classes.*join the rarest"):
        StreamBoostClassifier().partial_fit(X, Y, classes=range(1000))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda X: X.assign(amount=X["amount"] * 1e-30, age=X["age"] + 1.7e9),
        lambda X: X.assign(amount=X["amount"].mask(X.index % 97 == 0, -999_999)),
        lambda X: X.assign(noise=X["noise"].mask(X.index == 3, 1e100)),
        lambda X: X.assign(same=1.0, again=X["amount"], empty=None, number=X.index * 7919 % 4001),
    ],
    ids=["units", "sentinels", "wild", "useless"],
)
def test_rough_columns_keep_the_quality(spoil):
    X, y = payments(6000)

    def quality(X):
        model = small(n_trees=30, max_samples=3000).fit(X[:3000], y[:3000])
        return average_precision_score(y[3000:], model.decision_function(X[3000:]))

    assert quality(spoil(X)) > quality(X) - 0.02


@pytest.mark.parametrize(
    ("table", "y", "options"),
    [
        (np.ones((100, 2)), Y[:100], {}),
        (np.full((100, 1), np.nan), Y[:100], {}),
        (X[:1], Y[:1], {}),
        (X, 0 * Y, {}),
        (X, Y, {"max_samples": 1}),
        (X, Y, {"half_life": 1e-3}),
        (X, Y, {"n_trees": 1, "max_depth": 1, "learning_rate": 1}),
        (X, X["amount"].gt(60).to_numpy(int), {"n_trees": 200, "learning_rate": 1}),
    ],
    ids=["constant", "empty", "one row", "one class", "no room", "no memory", "stump", "separable"],
)
def test_degenerate_streams_give_finite_scores_and_reasons(table, y, options):
    with np.errstate(divide="raise", over="raise", invalid="raise"):
        model = feed(small(**options), table, y, classes=[0, 1])
        scores = pickle.loads(pickle.dumps(model.compact())).decision_function(table)
        assert np.isfinite(scores).all()
        assert_allclose(model.contributions(table).sum(axis=1), scores, atol=1e-9)
    assert model.feature_importances_.sum() in (0, pytest.approx(1))
