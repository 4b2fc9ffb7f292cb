"""The defaults on data as it comes, held against the same estimator on the clean data."""

import pickle
from functools import cache

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import average_precision_score, balanced_accuracy_score, f1_score
from sklearn.preprocessing import StandardScaler

from skonline import AdaptiveCostClassifier, COPAClassifier, SparseCWClassifier

N_LEARNT, N_ROWS = 12_000, 20_000
ESTIMATORS = [
    AdaptiveCostClassifier(),
    AdaptiveCostClassifier(half_life=5000),
    AdaptiveCostClassifier(max_features=3),
    AdaptiveCostClassifier(covariance="diagonal"),
    SparseCWClassifier(),
    COPAClassifier(),
]


def clean():
    """Return 3% of positive rows, which the first two of six columns give away."""
    random = np.random.default_rng(0)
    y = random.random(N_ROWS) < 0.03
    return random.normal(size=(N_ROWS, 6)) + y[:, None] * [2.5, 1, 0, 0, 0, 0], y


def odd_units(X):
    return (X + np.array([1e4, -300, 0, 1e6, 0, 5])) * [1e-7, 1e9, 1, 1e-3, 1e5, 1]


def sentinels(X):
    X[np.arange(12) ** 3 * 7, np.arange(12) % 6] = -999_999
    return X


def huge_rows(X):
    X[[5, 1000, N_LEARNT - 50]] = 1e30
    return X


def late_latitude(X):
    X[:, 0] = np.where(np.arange(N_ROWS) < 600, 0.0, 40.75 + 0.03 * X[:, 0])
    return X


def changed_unit(X):
    X[:1500, 0] *= 1e4
    return X


def constant_then_sentinel(X):
    X[:400, 0], X[400, 0] = 7.0, -999_999
    return X


def timestamp(X):
    return np.column_stack([X, 1.7e9 + 3.0 * np.arange(N_ROWS)])


def identifiers(X):
    ids = np.random.default_rng(1).integers(0, 5000, N_ROWS)
    one_hot = sparse.csr_array((np.ones(N_ROWS), ids, np.arange(N_ROWS + 1)), (N_ROWS, 5000))
    return sparse.hstack([one_hot, odd_units(X)], format="csr")


FORMS = [odd_units, sentinels, huge_rows, late_latitude, changed_unit, constant_then_sentinel]


def scores(estimator, X, y, cuts=()):
    model = clone(estimator)
    for rows in np.split(np.arange(N_LEARNT), cuts):
        model.partial_fit(X[rows], y[rows], classes=[False, True])
    return model.decision_function(X[N_LEARNT:])


@cache
def clean_quality(estimator):
    X, y = clean()
    return average_precision_score(y[N_LEARNT:], scores(estimator, X, y))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", [*FORMS, timestamp, identifiers], ids=lambda form: form.__name__)
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_the_quality_of_the_clean_data_is_kept(estimator, form):
    X, y = clean()
    found = average_precision_score(y[N_LEARNT:], scores(estimator, form(X), y))
    assert found > clean_quality(estimator) - 0.04


@pytest.mark.parametrize("form", [late_latitude, changed_unit, sentinels])
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_reviews_and_wild_cells_do_not_depend_on_chunks_or_storage(estimator, form):
    X, y = clean()
    X = form(X)
    cuts = [1, 255, 257, *range(1000, 1100), *range(1100, 9000, 777)]
    expected = scores(estimator, X, y)
    np.testing.assert_allclose(scores(estimator, sparse.csr_array(X), y, cuts), expected, atol=1e-9)


def test_large_values_that_mark_the_rare_class_are_learnt():
    random = np.random.default_rng(0)
    y = random.random(N_ROWS) < 0.005
    X = random.lognormal(0, 0.5, (N_ROWS, 3))
    X[y, 0] *= 1000
    for estimator in ESTIMATORS[:3]:
        assert f1_score(y[N_LEARNT:], scores(estimator, X, y) > 0) > 0.95


@pytest.mark.parametrize("width", [200, 400])
def test_more_measured_columns_than_the_block_holds(width):
    random = np.random.default_rng(0)
    y = random.random(N_ROWS) < 0.05
    Z = random.normal(size=(N_ROWS, width))
    Z[y, -4:] += 1.6
    X = (Z + 100) * 10 ** random.uniform(-1, 2, width)
    assert f1_score(y[N_LEARNT:], scores(AdaptiveCostClassifier(), X, y) > 0) > 0.7


def test_the_default_follows_a_sudden_change():
    X, y = clean()
    X[10_000:] *= -1
    found = average_precision_score(y[N_LEARNT:], scores(ESTIMATORS[0], X, y))
    first_release = AdaptiveCostClassifier(prior="unit", members="costs")
    assert average_precision_score(y[N_LEARNT:], scores(first_release, X, y)) < found - 0.1
    assert found > clean_quality(ESTIMATORS[0]) - 0.1


def test_auto_members_are_settled_at_the_first_fit():
    X, y = clean()
    X, y = X[:600], y[:600]
    for options in ({"n_costs": 3}, {"threshold": 0.0}, {"max_features": 5}):
        model = AdaptiveCostClassifier(**options).fit(X, y)
        assert len(np.unique(model.costs_[:, 0])) == model.n_costs
    model = AdaptiveCostClassifier().fit(X, y).set_params(threshold=0.0).partial_fit(X, y)
    assert (model.costs_ == 0.5).all()
    assert (model.fit(X, y).costs_ != 0.5).any()
    with pytest.raises(ValueError, match="members has changed"):
        model.set_params(members="mixed").partial_fit(X, y)
    with pytest.raises(ValueError, match="members='mixed' needs n_costs=8"):
        AdaptiveCostClassifier(members="mixed", n_costs=3).fit(X, y)


@pytest.mark.parametrize("chunk_size", [100, 1000])
@pytest.mark.parametrize("estimator", [ESTIMATORS[0], *ESTIMATORS[-2:]], ids=repr)
def test_a_scaler_that_learns_costs_little(estimator, chunk_size):
    random = np.random.default_rng(0)
    flags = random.random((15_000, 60)) < np.geomspace(0.2, 0.001, 60)
    X = np.c_[random.normal(size=(len(flags), 4)), flags]
    y = random.logistic(size=len(X)) < 3 * X[:, 0] + 2 * X[:, 1] + 2 * X[:, 4] - 5

    # COPA aims at even recalls, and its F1 swings with the slightest move of its offsets.
    metric = balanced_accuracy_score if isinstance(estimator, COPAClassifier) else f1_score

    def prequential_score(scaler):
        model, predicted = clone(estimator), []
        for rows in np.split(np.arange(len(y)), len(y) // chunk_size):
            if rows[0]:
                predicted.append(model.predict(scaler.transform(X[rows])))
            model.partial_fit(scaler.partial_fit(X[rows]).transform(X[rows]), y[rows], [0, 1])
        return metric(y[chunk_size:], np.concatenate(predicted))

    bare = prequential_score(StandardScaler(with_mean=False, with_std=False))
    assert prequential_score(StandardScaler()) > bare - 0.02


@pytest.mark.parametrize("estimator", [ESTIMATORS[0], *ESTIMATORS[-2:]], ids=repr)
def test_even_flags_keep_their_units_behind_a_scaler_that_learns(estimator):
    random = np.random.default_rng(0)
    X = (random.random((N_ROWS, 40)) < 0.5).astype(float)
    y = random.logistic(size=N_ROWS) < X @ random.normal(size=40) - 2
    scaler, model = StandardScaler(), clone(estimator)
    for rows in np.split(np.arange(N_LEARNT), 24):
        model.partial_fit(scaler.partial_fit(X[rows]).transform(X[rows]), y[rows], [0, 1])
    found = model.decision_function(scaler.transform(X[N_LEARNT:]))
    assert np.corrcoef(found, scores(estimator, X, y))[0, 1] > 0.999


def weighted_words():
    random = np.random.default_rng(0)
    words = 20 + (3000 ** random.random((N_ROWS, 30))).astype(int)
    rows = np.arange(N_ROWS).repeat(30)
    X = sparse.csr_array((np.full(words.size, 0.15), (rows, words.ravel())), (N_ROWS, 3020))
    return X, np.cos(words).sum(axis=1) > 5


@pytest.mark.parametrize("odd_value", [1e6, 1e-12])
@pytest.mark.parametrize("estimator", [ESTIMATORS[0], ESTIMATORS[2], *ESTIMATORS[-2:]], ids=repr)
def test_text_goes_on_unharmed_after_a_value_that_is_no_word(estimator, odd_value):
    X, y = weighted_words()
    odd = X + sparse.csr_array(([odd_value], ([5000], [3])), X.shape)
    found = scores(estimator, odd, y)
    np.testing.assert_allclose(scores(estimator, odd, y, [300, 4999, 5000, 5001]), found, atol=1e-9)
    expected = average_precision_score(y[N_LEARNT:], scores(estimator, X, y))
    assert average_precision_score(y[N_LEARNT:], found) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("estimator", [ESTIMATORS[0], ESTIMATORS[2], *ESTIMATORS[-2:]], ids=repr)
def test_text_gives_one_model_at_any_width_through_pickles_and_new_classes(estimator):
    X, y = weighted_words()
    y = y + 2 * ((np.arange(N_ROWS) >= 1500) & ~y & (X[:, [25]].toarray().ravel() > 0))
    wide = sparse.csr_array((X.data, X.indices, X.indptr), (N_ROWS, 1 << 22))
    narrow_model = clone(estimator).partial_fit(X[:1500], y[:1500], [0, 1])
    narrow_model.partial_fit(X[1500:3000], y[1500:3000], [0, 1, 2])
    model = clone(estimator)
    for rows in np.split(np.arange(3000), [100, 700, 701, 702, 1500, 2000]):
        model.partial_fit(wide[rows], y[rows], [0, 1] if rows[0] < 1500 else [0, 1, 2])
        model = pickle.loads(pickle.dumps(model)) if rows[0] != 700 else model
    assert model._model().folded
    expected = narrow_model.decision_function(X[3000:4000])
    np.testing.assert_allclose(model.decision_function(wide[3000:4000]), expected, atol=1e-9)
