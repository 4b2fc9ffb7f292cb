"""`fit_dask` of a boosted model, on frames with text, dates and missing cells."""

import os

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from boost_cases import combined, messages
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import average_precision_score, f1_score

from skonline import StreamBoostClassifier
from skonline._input.table.digests import digest_of
from skonline._solver.boosting.keys import N_ROWS, TOTAL, make_keys
from skonline.distributed import fit_dask
from skonline.metrics import RecallAtAlertRate


def claims(n_rows, seed):
    random = np.random.default_rng(seed)
    garage, hours = random.integers(0, 200, n_rows), random.integers(0, 5000, n_rows)
    age = np.where(random.random(n_rows) < 0.1, np.nan, random.normal(size=n_rows))
    filed = pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, unit="h")
    X = pd.DataFrame({"garage": [f"g{k}" for k in garage], "filed": filed, "age": age})
    log_odds = -4 + 4 * (garage % 10 == 0) + 3 * (hours % 24 < 4) + np.nan_to_num(age, nan=2)
    return X, pd.Series(random.logistic(size=n_rows) < log_odds).astype(int)


X, Y = claims(6000, 0)
X_NEW, Y_NEW = claims(6000, 1)


def new_model(**options):
    defaults = {"n_trees": 20, "max_depth": 4, "learning_rate": 0.3, "max_samples": 3000}
    return StreamBoostClassifier(**defaults, **options, random_state=0)


def fit(client, X=X, y=Y, n_partitions=4, n_rounds=4, **options):
    if isinstance(X, pd.DataFrame):
        X = dd.from_pandas(X, n_partitions)
    labels = dd.from_pandas(y, n_partitions) if isinstance(y, pd.Series) else y
    classes = options.pop("classes", [0, 1])
    return fit_dask(
        new_model(**options), X, labels, classes=classes, client=client, n_rounds=n_rounds
    )


def quality(model):
    scores = model.decision_function(X_NEW)
    return np.array([average_precision_score(Y_NEW, scores), f1_score(Y_NEW, scores > 0)])


@pytest.fixture(scope="module")
def sequential():
    return quality(new_model().fit(X, Y))


@pytest.mark.parametrize(("n_partitions", "n_rounds"), [(1, 1), (2, 4), (12, 4)])
def test_it_is_as_good_as_fit_and_counts_every_row(client, sequential, n_partitions, n_rounds):
    model = fit(client, n_partitions=n_partitions, n_rounds=n_rounds)
    assert (quality(model) > sequential - 0.03).all()
    assert model.n_samples_seen_ == len(X)
    assert_array_equal(model.feature_names_in_, X.columns)
    learner, counts = model._learner, pd.crosstab(X["garage"], Y)
    digests = np.array([[digest_of(key) for key in counts.index]], np.uint64)
    keys, table = make_keys(digests, learner.layout.recipes[0])[0], learner.maker.categories
    assert_array_equal(table.sums(table.find(keys)), counts)
    weights = np.bincount(learner.sample.rows["labels"], learner.sample.weights())
    assert_allclose(weights, np.bincount(Y), rtol=0.08)
    assert model.partial_fit(X_NEW[:700], Y_NEW[:700]).n_samples_seen_ == len(X) + 700


@pytest.mark.slow
def test_sampled_rows_keep_their_own_categories(client):
    X_numbered = X.assign(age=X["garage"].str[1:].astype(float))
    learner = fit(client, X_numbered)._learner
    rows = learner.sample.rows
    assert rows["digests"][0].tolist() == [digest_of(f"g{k:.0f}") for k in rows["features"][1]]


@pytest.mark.slow
def test_an_alert_budget_holds(client):
    model = fit(client, *claims(40_000, 2), n_rounds=8, objective=RecallAtAlertRate(0.05))
    assert model.predict(X_NEW).mean() == pytest.approx(0.05, rel=0.2)


@pytest.mark.slow
def test_an_array_with_codes_and_three_classes(client):
    codes = X["garage"].str[1:].astype(int).to_numpy()
    array, y = np.column_stack([codes, X["age"]]), np.where(codes % 7 == 0, 2, X["age"] > 1)
    model = fit(client, da.from_array(array, (1500, -1)), y, classes=[0, 1, 2], categorical=[0])
    assert model.score(array, y) > 0.97


def test_empty_and_one_class_partitions(client, sequential):
    frame = X.assign(y=Y)
    negative = frame[:1000].query("y == 0")
    parts = [frame[:0], negative, frame[1000:3000], frame[:0], frame[:1000].query("y == 1")]
    lazy = dd.from_map(lambda part: part, [*parts, frame[3000:]], meta=frame[:0])
    model = fit(client, lazy.drop(columns="y"), lazy["y"], shuffle=False)
    assert model.n_samples_seen_ == len(X)
    assert quality(model)[0] > sequential[0] - 0.04
    with pytest.raises(ValueError, match="nothing to learn"):
        fit(client, X[:0], Y[:0], n_partitions=1)


def test_a_column_takes_its_kind_in_any_partition(client):
    late = X.assign(garage=X["garage"].mask(X.index < 1500), filed=X["filed"].mask(X.index < 1500))
    model = fit(client, late, shuffle=False)
    assert (model.feature_importances_ > 0.1).all()


def test_a_bad_partition_is_named(client):
    ambiguous = X["age"].astype(str).mask(X.index == 3007, "1,234.50")
    with pytest.raises(ValueError, match=r"In partition 2: .*'age'"):
        fit(client, X.assign(age=ambiguous))
    with pytest.raises(ValueError, match=r"In partition 3: .*7"):
        fit(client, X, Y.mask(Y.index == 5000, 7))
    mixed = da.from_array(np.array([[1.5]] * 3000 + [["2024-01-01"]] * 3000, object), (3000, -1))
    with pytest.raises(ValueError, match=r"Column 0 holds .* categorical=\[0\]"):
        fit(client, mixed, Y.to_numpy())
    with pytest.raises(ValueError, match="cannot merge models with half_life"):
        fit(client, half_life=100)


@pytest.mark.slow
def test_a_workers_warning_reaches_the_caller_once(client):
    with pytest.warns(UserWarning, match="'age' looks like measurements") as caught:
        fit(client, X.assign(age=[f"{k} kg" for k in X.index]))
    assert len(caught) == 1


@pytest.mark.slow
@pytest.mark.parametrize("n_partitions", [2, 8])
def test_a_lost_worker_changes_nothing(client, tmp_path, n_partitions):
    fuse = tmp_path / "fuse"

    def read(part):
        if part.index[-1] == len(X) - 1 and fuse.exists():
            fuse.unlink()
            os._exit(1)
        return part

    lazy = dd.from_pandas(X, n_partitions).map_partitions(read, meta=X[:0])
    expected = fit(client, lazy, n_partitions=n_partitions, shuffle=False)
    fuse.touch()
    model = fit(client, lazy, n_partitions=n_partitions, shuffle=False)
    client.wait_for_workers(2)
    assert not fuse.exists()
    assert_array_equal(model.decision_function(X), expected.decision_function(X))


@pytest.mark.parametrize(
    ("make", "n_rows", "least"), [(messages, 4000, 0.9), (combined, 12_000, 0.75)]
)
def test_words_pairs_and_usual_values_merge(client, make, n_rows, least):
    (table, y), (new, y_new) = make(n_rows), make(3000, seed=1)
    model = fit(client, table, pd.Series(y))
    assert average_precision_score(y_new, model.decision_function(new)) > least
    for words in model._learner.maker.words.values():
        assert words.values[TOTAL, N_ROWS] > 0.95 * table["body"].count()
