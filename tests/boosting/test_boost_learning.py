"""What the model learns: against batch boosting, under each objective, after a change."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from boost_cases import assert_same_scores, feed, payments, small, three_classes
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier

from skonline import StreamBoostClassifier
from skonline._solver.state import State
from skonline._solver.tuning.drift import DriftDetector
from skonline.metrics import FBeta, RecallAtAlertRate, RecallAtFPR, RecallAtPrecision


def interactions(n_rows, first=0, seed=0, base=-6.0):
    """Return rows and rare labels, which depend on five columns from `first` on."""
    random = np.random.default_rng([seed, first])
    X = random.normal(size=(n_rows, 10))
    a, b, c, d, e = X.T[first : first + 5]
    log_odds = base + 5 * (a > 0.8) * (b < -0.5) + 1.5 * c * d + e
    return X, (random.random(n_rows) < expit(log_odds)).astype(int)


def average_precision(model, X, y):
    return metrics.average_precision_score(y, model.decision_function(X))


def test_one_pass_is_level_with_batch_boosting():
    train, test = interactions(10_000), interactions(30_000, seed=1)
    peer = HistGradientBoostingClassifier(l2_regularization=1, random_state=0).fit(*train)
    model = StreamBoostClassifier(random_state=0).fit(*train)
    assert average_precision(model, *test) > average_precision(peer, *test)


def test_leaves_follow_the_labels_between_generations():
    X, y = payments(11_000)
    model = feed(small(), X[:9000], y[:9000])
    trees, risky = model._learner.model.forest, (X["shop"] == "c").to_numpy()
    before = model.decision_function(X)
    model.partial_fit(X[9000:], y[9000:] * ~risky[9000:])
    assert model._learner.model.forest is trees
    fall = before - model.decision_function(X)
    assert fall[risky].mean() > fall[~risky].mean() + 0.5


@pytest.fixture(scope="module")
def tuned():
    train, (X, y) = payments(20_000), payments(20_000, seed=1)

    def outcome(objective):
        return y, feed(small(objective=objective, max_samples=5000), *train).predict(X)

    return outcome


def test_each_objective_is_best_at_its_own_measure(tuned):
    measures = {
        "f1": metrics.f1_score,
        "balanced_accuracy": metrics.balanced_accuracy_score,
        FBeta(0.25): lambda *pair: metrics.fbeta_score(*pair, beta=0.25),
    }
    outcomes = {objective: tuned(objective) for objective in measures}
    for objective, measure in measures.items():
        assert measure(*outcomes[objective]) > max(measure(*o) for o in outcomes.values()) - 0.005


def test_a_floor_holds_on_new_rows(tuned):
    assert 0.78 < metrics.precision_score(*tuned(RecallAtPrecision(0.8))) < 0.9


@pytest.mark.parametrize(
    ("objective", "counted"), [(RecallAtAlertRate(0.05), [0, 1]), (RecallAtFPR(0.03), [0])]
)
def test_a_rate_holds_on_new_rows_across_generations(objective, counted):
    (X, y), alerts = payments(24_000), []
    model = feed(small(objective=objective, max_samples=5000), X[:8000], y[:8000])
    for start in range(8000, len(y), 500):
        rows = slice(start, start + 500)
        alerts += model.predict(X[rows])[np.isin(y[rows], counted)].tolist()
        model.partial_fit(X[rows], y[rows])
    assert np.mean(alerts) == pytest.approx(objective.rate, rel=0.2)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities_are_calibrated(n_classes):
    (X, y), (X_new, y_new) = payments(10_000), payments(10_000, seed=1)
    if n_classes == 3:
        y, y_new = three_classes(X, y), three_classes(X_new, y_new)
    p = small(calibrate=True, max_samples=5000).fit(X, y).predict_proba(X_new)[:, 1]
    for low, high in [(0, 0.05), (0.05, 0.5), (0.5, 1)]:
        rows = (low <= p) & (p < high)
        assert (y_new[rows] == 1).mean() == pytest.approx(p[rows].mean(), abs=0.04)


def test_weights_undo_the_sampling_of_negative_rows():
    X, y = payments(20_000)
    kept = (y == 1) | (np.arange(len(y)) % 5 == 0)
    model = small(threshold=0.0, max_samples=5000).fit(X[kept], y[kept], np.where(y[kept], 1, 5))
    assert expit(model.decision_function(X)).mean() == pytest.approx(y.mean(), rel=0.1)


def test_a_half_life_forgets_the_old_rule():
    old, new = interactions(20_000, base=-4), interactions(4000, first=5, base=-4)
    model = feed(feed(small(half_life=1000, max_samples=5000), *old), *new)
    test = interactions(10_000, first=5, seed=1, base=-4)
    fresh = feed(small(max_samples=5000), *new)
    assert average_precision(model, *test) > 0.9 * average_precision(fresh, *test)


def last_change(model):
    return model._learner.schedule.last_change


def test_a_change_is_found_where_it_was_and_a_new_base_rate_is_none():
    model = feed(small(max_samples=5000), *interactions(60_000))
    assert last_change(feed(copy.deepcopy(model), *interactions(20_000, seed=1, base=-5))) == 0
    X, y = interactions(20_000, first=5)
    changed = feed(copy.deepcopy(model), X, y)
    assert last_change(changed) == pytest.approx(60_000, abs=1024)
    resumed = pickle.loads(pickle.dumps(feed(model, X[:1500], y[:1500])))
    assert_same_scores(feed(resumed, X[1500:], y[1500:], 777), changed, X)


@pytest.mark.parametrize(("n_rare", "is_change"), [(1, False), (20, True)])
def test_a_few_misses_in_a_row_are_no_change_where_the_class_is_very_rare(n_rare, is_change):
    detector = DriftDetector(State())
    for start in range(1000):
        n = n_rare * (start % 20 == 0)
        assert detector.add(start, 0.5 + 2 * n, 0.5 + 7 * n, n) is None
    found = [detector.add(start, 9 * n_rare, 7 * n_rare, n_rare) for start in range(1000, 1005)]
    assert (found[-1] == 1000) == is_change


@pytest.mark.slow
def test_after_a_change_at_a_million_rows_the_quality_is_back_in_a_hundred_thousand():
    model = feed(StreamBoostClassifier(), *interactions(10**6))
    assert last_change(model) == 0
    before = average_precision(model, *interactions(200_000, seed=1))
    feed(model, *interactions(10**5, first=5))
    assert average_precision(model, *interactions(200_000, first=5, seed=1)) > 0.9 * before


def test_a_declared_class_that_starts_late_is_soon_learnt():
    X, y = payments(21_000)
    y[20_000:] = three_classes(X, y)[20_000:]
    X_new, y_new = payments(2000, seed=1)
    predicted = feed(small(max_samples=5000), X, y).predict(X_new)
    assert metrics.f1_score(three_classes(X_new, y_new) == 2, predicted == 2) > 0.7


@pytest.mark.parametrize(("known", "pos_label"), [("bd", None), ("db", "b"), ("bde", None)])
def test_a_new_class_is_learnt_and_nothing_is_lost(known, pos_label):
    (X, y), (X_new, y_new) = payments(9000), payments(3000, seed=1)

    def labels(X, y, is_late):
        codes = three_classes(X, y) if len(known) == 3 else y
        return np.where(is_late & (X["noise"] > 1.3), "c", np.array(list(known))[codes])

    y, y_new = labels(X, y, X.index >= 4000), labels(X_new, y_new, True)
    options = {"max_samples": 5000, "calibrate": True}
    model = feed(small(pos_label=pos_label, **options), X[:4000], y[:4000])
    before = model.predict(X_new)
    model.partial_fit(X[:0], y[:0], classes=[*known, "c"])
    assert_array_equal(model.classes_, sorted([*known, "c"]))
    assert (model.predict(X_new) == before).mean() > 0.98
    assert_allclose(model.contributions(X_new).sum(axis=-1), model.decision_function(X_new))

    resumed = feed(pickle.loads(pickle.dumps(model)), X[4000:], y[4000:], 450)
    assert_same_scores(resumed, feed(model, X[4000:], y[4000:]), X_new)
    found, declared = (
        metrics.f1_score(y_new, each.predict(X_new), average=None)
        for each in (model, feed(small(**options), X, y))
    )
    assert (found > declared - 0.04).all()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_rule_deep_in_either_tail_is_learnt(sign):
    X = np.random.default_rng(0).lognormal(4, 1, (40_000, 2))
    y = X[:, 0] > 1200
    model = small(max_samples=5000).fit(sign * X[:20_000], y[:20_000])
    assert metrics.f1_score(y[20_000:], model.predict(sign * X[20_000:])) > 0.9


def test_infinity_is_beyond_all_other_values():
    X = np.random.default_rng(0).normal(size=(3000, 1))
    X[::20], X[1::20] = np.inf, -np.inf
    model = small().fit(X, np.isinf(X[:, 0]))
    assert model.predict([[np.inf], [-np.inf], [1.0], [-1.0]]).tolist() == [1, 1, 0, 0]


def test_with_many_classes_the_models_size_follows_its_rows():
    random = np.random.default_rng(0)
    y = random.integers(0, 50, 1500)
    X = 2 * random.normal(size=(50, 8))[y] + random.normal(size=(1500, 8))
    model = StreamBoostClassifier(random_state=0).fit(X[:1000], y[:1000])
    assert model.score(X[1000:], y[1000:]) > 0.7
    assert len(pickle.dumps(model.partial_fit(X[:10], y[:10]))) < 12e6


def test_capacity_grows_with_the_rare_rows_unless_it_is_given():
    def capacities(**options):
        settings = feed(StreamBoostClassifier(**options), *interactions(20), classes=[0, 1])
        settings = settings._learner.settings
        return [settings.capacity(np.array([100_000, n]), 0.3, 0.0, False) for n in (500, 50_000)]

    few, many = capacities()
    assert few.learning_rate < many.learning_rate
    assert few.n_trees < many.n_trees
    for each in capacities(n_trees=7, learning_rate=0.5):
        assert (each.n_trees, each.learning_rate) == (7, 0.5)


def test_a_stream_goes_on_growing_trees_after_a_shuffled_fit():
    model = small().fit(*payments(3000))
    assert model._learner.model.sizes == [12, 12, 12]
    assert feed(model, *payments(2000, seed=1))._learner.schedule.last_generation > 4400


def test_versions_that_are_one_number_are_told_apart():
    versions = np.random.default_rng(0).choice(["2.1", "2.10", "2.2", "2.9", "2.11"], 1500)
    X, y = pd.DataFrame({"version": versions}), versions == "2.10"
    assert (StreamBoostClassifier(n_trees=10, random_state=0).fit(X, y).predict(X) == y).all()
