"""Category statistics: their values, their limit, and that no row's own label reaches them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from boost_cases import assert_same_scores, feed, payments, small
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

from skonline._solver.boosting import features as features_module
from skonline._solver.boosting.features import Part


def waiting(model, name):
    """Return the features or the out-of-sample scores of the rows of the unfinished round."""
    return model._learner.round[name]


def test_values_are_the_smoothed_rates_and_frequencies_of_earlier_rounds():
    X, y = payments(1000)
    model = feed(small(), X[["shop"]], y)
    start, features = model._learner.schedule.round_start, waiting(model, "features")
    assert [each.part for each in model._learner.layout.features] == [Part.FREQUENCY, Part.RATE]
    earlier = pd.Series(y[:start]).groupby(X["shop"][:start])
    base_rate = (y[:start].sum() + 1) / (start + 2)
    rates = (earlier.sum() + 10 * base_rate) / (earlier.size() + 10)
    assert_allclose(features[0], X["shop"][start:].map(earlier.size() / (start + 2)).astype(float))
    assert_allclose(features[1], X["shop"][start:].map(rates / base_rate).astype(float))


@pytest.mark.parametrize("row", [40, 700, 2999])
def test_a_rows_own_label_reaches_neither_its_values_nor_its_score(row):
    X, y = payments(3000)
    X["card"] = X["card"].str[:7]  # Each has some rows, too few to be frozen.
    models = [feed(small(max_samples=5000), X[:row], y[:row]) for _ in range(2)]
    for label, model in enumerate(models):
        model.partial_fit(X[row : row + 1], [label])
    for name in ("features", "scores"):
        assert_array_equal(*(waiting(model, name)[..., -1] for model in models))

    # The trees of later generations still see the values from before the label.
    def of_cards(model, features):
        return features[[each[1:3] == (3, 3) for each in model._learner.layout.features]]

    before = of_cards(models[0], waiting(models[0], "features"))[:2, -1]
    for model in models:
        rows = feed(model, *payments(1500, seed=1))._learner.sample.rows
        after = of_cards(model, rows["features"])[:2, rows["times"] == row]
        assert_array_equal(after.ravel(), before)


def test_ids_that_say_nothing_are_not_believed():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"id": random.integers(0, 3000, 12_000), "x": random.normal(size=12_000)})
    y = X["x"] + random.normal(size=12_000) > 1.5
    model = small(categorical=["id"], max_samples=10_000).fit(X[:6000], y[:6000])
    found = roc_auc_score(y[6000:], model.decision_function(X[6000:]))
    assert found > roc_auc_score(y[6000:], X["x"][6000:]) - 0.01


def test_a_frequent_category_has_one_value_for_a_whole_generation():
    X, y = payments(6000)
    model = feed(small(), X[["shop"]], y)
    schedule, rows = model._learner.schedule, model._learner.sample.rows
    assert schedule.last_generation < schedule.round_start
    is_c = (X["shop"] == "c").to_numpy()
    sampled = rows["features"][:, is_c[rows["times"]] & (rows["times"] >= schedule.last_generation)]
    found = np.c_[sampled, waiting(model, "features")[:, is_c[schedule.round_start :]]]
    assert sampled.size
    assert (found == found[:, :1]).all()


def test_past_the_limit_rare_categories_make_room_and_frequent_ones_stay(monkeypatch):
    monkeypatch.setattr(features_module, "most_keys", lambda n_classes: 200)
    X, y = payments(6000)
    X.loc[3000:, "shop"] = X["shop"][3000:].replace("c", "late")
    model = feed(small(), X, y)
    spellings = model._learner.spellings
    assert spellings[2].keys() == {*"abcde", "late"}
    assert len(spellings[3]) < 200 + 512
    shares = model.contributions(X[3000:])[:, 2]
    assert shares[X["shop"][3000:] == "late"].mean() > 1.5
    resumed = pickle.loads(pickle.dumps(feed(small(), X[:2500], y[:2500], 700)))
    assert_same_scores(feed(resumed, X[2500:], y[2500:], 333), model, X)


def test_a_rows_own_id_crowds_out_no_category(monkeypatch):
    monkeypatch.setattr(features_module, "most_keys", lambda n_classes: 4000)
    random = np.random.default_rng(0)
    shops = random.integers(0, 2500, 20_000)
    X = pd.DataFrame({"shop": [f"s{k}" for k in shops], "id": [f"r{k}" for k in range(20_000)]})
    table = feed(small(), X, (shops < 200).astype(int))._learner.maker.categories
    of_shops = table.sums(np.flatnonzero(table.sources == 1))
    assert table.size <= 4002
    assert of_shops.sum() == table.sums(0).sum()
