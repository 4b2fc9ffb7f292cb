"""Numbers as codes, pairs of categories, and numbers against their category's usual value."""

import pickle

import numpy as np
import pandas as pd
import pytest
from boost_cases import assert_same_scores, combined, feed, small
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import average_precision_score, roc_auc_score

from skonline._solver.boosting import combinations, features

X, Y = combined(12_000)
X_NEW, Y_NEW = combined(5000, seed=1)


def new_model(**options):
    return small(**{"n_trees": 25, "max_samples": 5000, **options})


def chosen(model):
    layout = model._learner.layout
    return {*layout.pairs}, {usual[:2] for usual in layout.usuals}


@pytest.fixture(scope="module")
def model():
    return feed(new_model(), X, Y)


@pytest.mark.parametrize("shuffle", [True, False])
def test_a_risky_pair_and_an_odd_price_are_found(shuffle):
    model = new_model(shuffle=shuffle).fit(X, Y)
    pairs, usuals = chosen(model)
    assert (0, 1) in pairs
    assert (2, 3) in usuals
    assert average_precision_score(Y_NEW, model.decision_function(X_NEW)) > 0.8


def test_their_shares_go_to_their_own_columns(model):
    shares = model.contributions(X_NEW)
    assert_allclose(shares.sum(axis=1), model.decision_function(X_NEW), atol=1e-9)
    is_odd = (X_NEW["price"] / X_NEW.groupby("product")["price"].transform("median") > 3).to_numpy()
    assert set(shares[is_odd, :-1].mean(axis=0).argsort()[-2:]) == {2, 3}
    assert set(shares[(Y_NEW == 1) & ~is_odd, :-1].mean(axis=0).argsort()[-2:]) == {0, 1}
    assert model.feature_importances_.argmin() == 4


def test_chunks_pickles_and_the_compact_copy_give_the_same_scores(model):
    resumed = pickle.loads(pickle.dumps(feed(new_model(), X[:7001], Y[:7001], 613)))
    assert_same_scores(feed(resumed, X[7001:], Y[7001:], 97), model, X_NEW)
    compact = pickle.loads(pickle.dumps(model.compact()))
    assert_array_equal(compact.contributions(X_NEW), model.contributions(X_NEW))
    events = [[event] for event in X_NEW[:20].to_dict("records")]
    found = [compact.decision_function(event)[0] for event in events]
    assert_allclose(found, model.decision_function(X_NEW[:20]))


def test_a_deviation_is_the_compressed_number_less_its_categorys_earlier_mean():
    model = feed(new_model(max_samples=20_000), X, Y)
    learner = model._learner
    place = [usual[:2] for usual in learner.layout.usuals].index((2, 3))
    _, _, origin, scale = learner.layout.usuals[place]
    values, start = np.log1p((X["price"] - origin) / scale), learner.schedule.round_start
    means = values[:start].groupby(X["product"][:start]).mean()
    found = learner.round["features"][learner.layout.spans.usuals][place]
    assert_allclose(found, values[start:] - X["product"][start:].map(means), atol=1e-6)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda price: price * 1e-9,
        lambda price: -price,
        lambda price: price.mask(price.index % 50 == 0).mask(price.index % 71 == 0, np.inf),
    ],
    ids=["unit", "sign", "gaps"],
)
def test_a_usual_value_needs_no_tidy_numbers(spoil):
    model = new_model().fit(X.assign(price=spoil(X["price"])), Y)
    scores = model.decision_function(X_NEW.assign(price=spoil(X_NEW["price"])))
    assert average_precision_score(Y_NEW, scores) > 0.75


def test_columns_that_tell_nothing_together_cost_no_quality():
    y, y_new = ((each["noise"] + each.index % 7 / 3 > 2).to_numpy() for each in (X, X_NEW))
    model = new_model().fit(X, y)
    assert sum(map(len, chosen(model))) <= 1
    best = roc_auc_score(y_new, X_NEW["noise"])
    assert roc_auc_score(y_new, model.decision_function(X_NEW)) > best - 0.01


def test_whole_numbers_become_codes_only_if_they_are():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers(0, 400, (9000, 2)), columns=["shop", "amount"])
    y = random.logistic(size=9000) < 4 * (table["shop"] * 7919 % 10 == 0) + table["amount"] / 99 - 5
    assert new_model().fit(table, y)._learner.layout.codes == (0,)


def test_a_new_pair_replaces_the_least_used_and_the_tables_stay_bounded(monkeypatch):
    monkeypatch.setattr(combinations, "MOST_PAIR_FEATURES", 2)
    monkeypatch.setattr(features, "most_keys", lambda n_classes: 2000)
    model = feed(new_model(half_life=3000), X, Y)
    assert chosen(model)[0] == {(0, 1)}
    later, y = combined(9000, seed=2)
    feed(model, later.assign(door=later["product"], product=later["door"]), y)
    assert chosen(model)[0] == {(0, 2)}
    assert max(table.size for table in model._learner.maker.tables) <= 2002


def test_an_added_class_keeps_the_combinations(model):
    grown = pickle.loads(pickle.dumps(model)).partial_fit(X[:0], Y[:0], classes=[0, 1, 2])
    assert (grown.predict(X_NEW) == model.predict(X_NEW)).mean() > 0.98
    y = np.where(X["noise"] > 1.5, 2, Y)
    assert (grown.partial_fit(X, y).predict(X) == y).mean() > 0.93
