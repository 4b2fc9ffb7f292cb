"""Contributions, importances, their display, and the compact copy."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from boost_cases import feed, payments, small, three_classes
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from skonline import CompactBoostClassifier
from skonline.plot import FeatureImportanceDisplay

X, Y = payments(5000)
NEW = payments(700, seed=1)[0]


@pytest.fixture(scope="module")
def model():
    return feed(small(n_trees=30, max_samples=3000), X, Y)


@pytest.mark.parametrize(
    ("options", "y", "shape"),
    [({}, Y, (700, 7)), ({"pos_label": 0}, Y, (700, 7)), ({}, three_classes(X, Y), (700, 3, 7))],
)
def test_contributions_sum_to_the_score_in_the_model_and_its_compact_copy(options, y, shape):
    model = feed(small(calibrate=True, **options), X, y)
    shares, compact = model.contributions(NEW), pickle.loads(pickle.dumps(model.compact()))
    assert shares.shape == shape
    assert_allclose(shares.sum(axis=-1), model.decision_function(NEW), atol=1e-9)
    assert_array_equal(shares[0, ..., -1], shares[1, ..., -1])
    for name in ("decision_function", "predict", "predict_proba", "contributions"):
        assert_array_equal(getattr(compact, name)(NEW), getattr(model, name)(NEW))
    assert_array_equal(compact.feature_importances_, model.feature_importances_)


@pytest.mark.parametrize(
    ("change", "reasons"),
    [
        ({"shop": "c"}, {"shop"}),
        ({"age": None}, {"age"}),
        ({"amount": 90, "time": np.datetime64("2024-02-01T03:00")}, {"amount", "time"}),
    ],
)
def test_the_largest_shares_are_the_true_reasons(model, change, reasons):
    event = {"amount": 15, "age": 40, "shop": "a", "card": "new", "noise": 0.0}
    event |= {"time": np.datetime64("2024-02-01T15:00"), **change}
    shares = model.contributions([event])[0, :-1]
    assert set(X.columns[shares.argsort()[-len(reasons) :]]) == reasons


def test_importances_are_by_input_column(model):
    importances = dict(zip(X, model.feature_importances_, strict=True))
    assert sum(importances.values()) == pytest.approx(1)
    assert set(sorted(importances, key=importances.get)[:2]) == {"card", "noise"}


def test_the_display_ranks_the_columns_that_are_used(model):
    ranked = X.columns[np.argsort(-model.feature_importances_)].tolist()
    for estimator in (model, make_pipeline(model.compact())):
        display = FeatureImportanceDisplay.from_estimator(estimator, top=3)
        assert [label.get_text() for label in display.ax_.get_yticklabels()] == ranked[:3]
        assert_allclose(display.bars_.datavalues, np.sort(model.feature_importances_)[:-4:-1])
    plt.close("all")
    with pytest.raises(ValueError, match="no features yet"):
        FeatureImportanceDisplay.from_estimator(feed(small(), X[:5], Y[:5], classes=[0, 1]))
    with pytest.raises(TypeError, match="GaussianNB has no feature_importances_"):
        FeatureImportanceDisplay.from_estimator(GaussianNB().fit(X[["noise"]], Y))


def test_the_compact_copy_holds_no_row_and_no_id_that_it_does_not_use():
    model = feed(small(max_samples=10_000), X.assign(card=X.index.map("card {}".format)), Y)
    whole, compact = pickle.dumps(model), pickle.dumps(model.compact())
    for cell in (X["noise"].to_numpy()[1234].tobytes(), b"card 1234"):
        assert cell in whole
        assert cell not in compact


def test_the_compact_copy_keeps_needed_categories_as_digests_and_in_no_order_of_arrival():
    random = np.random.default_rng(0)
    shops, cards = random.integers(0, 40, 4000), 4 * 10**15 + random.permutation(4000)
    table = pd.DataFrame({"shop": [f"shop-{k}" for k in shops], "card": cards})
    model = small().fit(table, shops < 5)
    stored = pickle.dumps(model.compact())
    assert b"shop-" not in stored
    assert not any(form in stored for form in (b"40000000000", cards[0].tobytes()))
    keys = pickle.loads(stored)._model.maker.categories.frozen.entries["keys"][2:]
    assert 5 <= len(keys) <= 40
    assert (keys[1:] > keys[:-1]).all()
    assert_array_equal(pickle.loads(stored).predict(table), shops < 5)
    assert pickle.loads(stored).pos_label_ is True


def test_the_compact_copy_stays_as_it_was_made():
    model = feed(small(), X[:1000], Y[:1000])
    compact, scores = model.compact(), model.decision_function(NEW)
    model.partial_fit(X[1000:], Y[1000:])
    assert clone(compact) is compact.fit(X, Y) is compact
    assert_array_equal(compact.decision_function(NEW), scores)
    assert not hasattr(compact, "predict_proba")
    with pytest.raises(NotFittedError, match="compact"):
        pickle.loads(pickle.dumps(CompactBoostClassifier())).predict(NEW)
