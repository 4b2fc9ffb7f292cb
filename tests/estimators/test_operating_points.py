"""Budgets, changes in mid-stream and the positive class, for each model that tunes itself."""

import pickle
import warnings

import numpy as np
import pytest
from estimator_cases import as_text, blobs, rare_positives
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import BaggingClassifier, VotingClassifier

from skonline import AdaptiveCostClassifier, StreamBoostClassifier
from skonline.metrics import FBeta, RecallAtAlertRate, RecallAtFPR, RecallAtPrecision

X, y, _ = rare_positives(12_000)
X_new, y_new, _ = rare_positives(20_000, seed=1)
HALF = 6000


@pytest.fixture(params=["ensemble", "ascw", "boosting"])
def new(request):
    kind, options = {
        "ensemble": (AdaptiveCostClassifier, {}),
        "ascw": (AdaptiveCostClassifier, {"prior": "unit", "members": "costs"}),
        "boosting": (StreamBoostClassifier, {"n_trees": 10, "max_depth": 4}),
    }[request.param]
    return lambda **others: kind(random_state=0, **options, **others)


def first_half(model):
    return model.partial_fit(X[:HALF], y[:HALF], classes=[0, 1])


@pytest.mark.parametrize("budget", [RecallAtAlertRate(0.03), RecallAtFPR(0.03)], ids=str)
def test_a_budget_is_kept_on_new_rows(new, budget):
    flagged = new(objective=budget).fit(X, y).predict(X_new)
    counted = flagged[y_new == 0] if isinstance(budget, RecallAtFPR) else flagged
    assert counted.mean() == pytest.approx(0.03, rel=0.2)
    assert y_new[flagged == 1].mean() > 4 * y_new.mean()


def test_fit_leaves_no_debt_for_a_burst_among_its_rows(new):
    # Without shuffling, the rows that look most positive all come at once.
    lookalikes = np.argsort(-new().fit(X, y).decision_function(X))[:300]
    order = np.insert(np.delete(np.arange(len(y)), lookalikes), 6000, lookalikes)
    model = new(objective=RecallAtAlertRate(0.03), shuffle=False).fit(X[order], y[order])
    assert model.predict(X_new).mean() > 0.024


def test_a_new_rate_holds_from_the_next_round_and_outlives_a_pickle(new):
    model = first_half(new(objective=RecallAtAlertRate(0.02)))
    model.set_params(objective=RecallAtAlertRate(0.2))
    model.partial_fit(X[HALF : HALF + 1], y[HALF : HALF + 1])
    assert model.predict(X_new).mean() < 0.04
    model.partial_fit(X[HALF + 1 : HALF + 600], y[HALF + 1 : HALF + 600])
    assert model.predict(X_new).mean() == pytest.approx(0.2, rel=0.2)

    copy = pickle.loads(pickle.dumps(model))
    model.partial_fit(X[HALF + 600 :], y[HALF + 600 :])
    for rows in np.array_split(np.arange(HALF + 600, len(y)), 30):
        copy.partial_fit(X[rows], y[rows])
    assert_allclose(copy.decision_function(X_new), model.decision_function(X_new), atol=1e-9)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"objective": RecallAtPrecision(0.3)}, {"objective": RecallAtPrecision(0.7)}),
        ({"threshold": 0.0}, {"threshold": 0.25}),
    ],
    ids=["floor", "threshold"],
)
@pytest.mark.filterwarnings("error")
def test_a_new_floor_or_threshold_gives_the_model_that_had_it_all_along(new, before, after):
    changed = first_half(new(**before)).set_params(**after)
    for rows in (slice(HALF, HALF + 1), slice(HALF + 1, None)):
        changed.partial_fit(X[rows], y[rows])
    steady = new(**after).partial_fit(X, y, classes=[0, 1])
    assert np.mean(changed.predict(X_new) != steady.predict(X_new)) < 0.002
    assert changed.threshold_offset_ == pytest.approx(steady.threshold_offset_)


def test_each_floor_that_is_out_of_reach_warns_once(new):
    model = first_half(new(objective=RecallAtPrecision(0.3)))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for k, floor in enumerate([0.999, 0.999, 0.3, 0.995]):
            rows = slice(HALF + 600 * k, HALF + 600 * (k + 1))
            model.set_params(objective=RecallAtPrecision(floor)).partial_fit(X[rows], y[rows])
    assert [str(each.message).split(",")[0].split()[-1] for each in caught] == ["0.999", "0.995"]


@pytest.mark.parametrize(
    ("before", "after"), [(RecallAtFPR(0.1), RecallAtAlertRate(0.1)), (FBeta(2), FBeta(3))], ids=str
)
def test_another_objective_is_refused_in_mid_stream(new, before, after):
    model = new(objective=before).partial_fit(X[:300], y[:300], classes=[0, 1])
    with pytest.raises(ValueError, match="objective has changed"):
        model.set_params(objective=after).partial_fit(X[:300], y[:300])


def test_a_budget_needs_two_classes(new):
    with pytest.raises(ValueError, match=r"RecallAtFPR.* needs two classes, not 3"):
        new(objective=RecallAtFPR(0.1)).fit(*blobs([50, 50, 50]))


@pytest.mark.parametrize(
    ("common", "rare", "expected"),
    [("legit", "fraud", "fraud"), (1, 2, 2), (2, 1, 1), ("minority", "other", "minority")],
)
def test_the_minority_is_found_by_fit(new, common, rare, expected):
    labels = np.where(y[:1000], rare, common)
    found, named = (new(pos_label=each).fit(X[:1000], labels) for each in ("minority", expected))
    assert found.pos_label_ == named.pos_label_ == expected
    assert_array_equal(found.decision_function(X_new), named.decision_function(X_new))


def test_the_minority_stays_what_fit_found(new):
    model, labels = new(pos_label="minority"), as_text(y[:1000])
    with pytest.raises(ValueError, match=r"only fit has.*\['fraud', 'legit'\]"):
        model.partial_fit(X[:1000], labels, classes=["fraud", "legit"])
    model.fit(X[:1000], labels).partial_fit(X[:2000], ["fraud"] * 2000)
    model = pickle.loads(pickle.dumps(model)).partial_fit(X[:10], labels[:10])
    assert model.pos_label_ == "fraud"
    assert model.fit(X[:1000], as_text(1 - y[:1000])).pos_label_ == "legit"


def test_a_stream_may_name_its_positive_class_but_not_change_it(new):
    rows, labels = X[:1000], as_text(y[:1000])
    model = new().partial_fit(rows, labels, classes=["fraud", "legit"])
    with pytest.raises(ValueError, match="pos_label has changed"):
        model.set_params(pos_label="legit").partial_fit(rows, labels)
    model.set_params(pos_label="fraud").partial_fit(X[:2000], ["fraud"] * 2000)
    assert model.pos_label_ == "fraud"


def test_the_minority_is_found_inside_wrappers_that_recode_labels(new):
    rows, labels = X[:1000], as_text(y[:1000])
    with pytest.raises(ValueError, match="use pos_label='minority'"):
        VotingClassifier([("only", new(pos_label="fraud"))]).fit(rows, labels)
    voting = VotingClassifier([("only", new(pos_label="minority"))]).fit(rows, labels)
    assert_array_equal(voting.predict(X), new(pos_label="fraud").fit(rows, labels).predict(X))
    bagging = BaggingClassifier(new(pos_label="minority"), 2, random_state=0).fit(rows, labels)
    assert [each.pos_label_ for each in bagging.estimators_] == [0, 0]


def test_a_stream_with_a_positive_class_may_gain_classes(new):
    model = new(pos_label="fraud").fit(X[:1000], as_text(y[:1000]))
    model.partial_fit(X[:200], ["other"] * 200, classes=["fraud", "legit", "other"])
    assert model.pos_label_ is None
    assert model.threshold_offset_.shape == (3,)
