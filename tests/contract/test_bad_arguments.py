"""Bad weights and parameters are refused by name, and the model stays as it was."""

from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from contract_cases import (
    BOOST,
    BUDGET,
    COPA,
    DEFAULTS,
    ENSEMBLE,
    MIDDLE,
    N_FEATURES,
    N_ROWS,
    assert_same_model,
    differ,
    every_case,
    groups_for,
    linear_cases,
    over,
    refused,
)
from scipy import sparse
from sklearn.preprocessing import normalize

from skonline import AdaptiveCostClassifier, COPAClassifier, SparseCWClassifier
from skonline.metrics import FBeta, RecallAtPrecision

TWOS = np.full(N_ROWS, 2.0)


def learners(case, model):
    return model.fit, partial(model.partial_fit, classes=case.classes)


@over(DEFAULTS)
def test_weights_in_any_container(case):
    X, y = case.data()
    expected = case.new().fit(X, y, TWOS)
    scalars = [2, np.float32(2), np.array(2)]
    arrays = [TWOS.astype(">i2"), TWOS.astype("float16"), np.broadcast_to(2.0, N_ROWS)]
    columns = [pd.Series(TWOS, dtype="Int64"), pl.Series(TWOS), pa.array(TWOS)]
    for weights in (*scalars, *arrays, *columns, [2] * N_ROWS, (Decimal(2),) * N_ROWS):
        assert_same_model(case.new().fit(X, y, weights), expected)
    assert case.new().fit(X, y, X[:, 1] > 0).n_samples_seen_ == (X[:, 1] > 0).sum()


def _last(weight):
    return [*TWOS[1:], weight]


BAD_WEIGHTS = [
    *map(_last, [-1e-9, np.nan, np.inf, 1e101, 10**400, None, "2", [2], 2j]),
    pd.Series(_last(None), dtype="Float64"),
    pa.chunked_array([_last(None)]).dictionary_encode(),
    np.ma.masked_equal(_last(1), 1),
    TWOS[1:],
    TWOS[:, None],
    TWOS.astype("timedelta64[s]"),
    sparse.csr_array(TWOS[None]),
    -1,
    "balanced",
    {0: 1, 1: 2},
]


@every_case
def test_bad_weights(case):
    X, y = case.data()
    model = case.streamed(X, y)
    for weights in BAD_WEIGHTS if case in DEFAULTS else BAD_WEIGHTS[:2]:
        for learn in learners(case, model):
            with refused(model, "sample_weight"):
                learn(X, y, sample_weight=weights)


NOT_POSITIVE = [0, -1.0, np.nan, np.inf, 10**400, True, "1", [1]]
NOT_A_COUNT = [0, -1, 2.5, np.nan, True, "8"]
NOT_A_FLAG = [None, 1, "yes"]
NOT_AN_OPTION = ["nonsense", None, 1, ["row"], np.array(["row", "full"])]
OUT_OF_RANGE = {
    "C": [*NOT_POSITIVE, None],
    "half_life": NOT_POSITIVE,
    "threshold": [np.nan, np.inf, 10**400, True, "best", None],
    "class_weight": ["nonsense", [1, 2], {0: -1}, {0: np.nan}, {0: 10**400}, {0: "1"}],
    "pos_label": [7, 0.5, [1], np.array([0, 1])],
    "feature_groups": [[0], 3, "a", [None] * 12, [np.nan] * 12, [[0], *[[1, 2]] * 11], [0] * 12],
    "random_state": [-1, 2**32, 0.5, "0", np.random.default_rng(0)],
    "learning_rate": [*NOT_POSITIVE, 1.5],
    "n_trees": [*NOT_A_COUNT, 10**9],
    "max_depth": [*NOT_A_COUNT, 13],
    "max_samples": [*NOT_A_COUNT, 10**10],
    **dict.fromkeys(["categorical", "text"], (["colour"], "shop")),
    "verbose": [-1, 0.5, "yes"],
    **dict.fromkeys(["n_costs", "max_features", "n_blocks", "batch_size", "max_iter"], NOT_A_COUNT),
    **dict.fromkeys(
        ["calibrate", "fit_intercept", "shuffle", "average", "tune_offsets"], NOT_A_FLAG
    ),
    **dict.fromkeys(["objective", "covariance", "loss", "solver", "margin"], NOT_AN_OPTION),
    **dict.fromkeys(["prior", "members"], NOT_AN_OPTION),
}


@pytest.mark.parametrize(
    ("case", "name"),
    [(case, name) for case in DEFAULTS for name in case.template.get_params()],
    ids=str,
)
def test_a_parameter_out_of_range(case, name):
    X, y = case.data(100)
    budget = {"max_features": BUDGET} if name == "feature_groups" else {}
    for model in (case.new(**budget), case.streamed(X, y, cuts=(50,), **budget)):
        for value in OUT_OF_RANGE[name]:
            model.set_params(**{name: value})
            for learn in learners(case, model):
                with refused(model, name, (ValueError, TypeError)):
                    learn(X, y)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (COPAClassifier(half_life=100, covariance="identity"), "half_life.*covariance='identity'"),
        (COPAClassifier(half_life=100, average=True), "half_life.*average=True"),
        (SparseCWClassifier(covariance="identity"), "covariance"),
        (SparseCWClassifier(class_weight="inverse_square"), "class_weight"),
        (SparseCWClassifier(feature_groups=range(12)), "feature_groups needs max_features"),
        (AdaptiveCostClassifier(covariance="identity"), "covariance"),
        (AdaptiveCostClassifier(feature_groups=range(12)), "feature_groups needs max_features"),
        (AdaptiveCostClassifier(pos_label=1), "pos_label needs two classes"),
        (AdaptiveCostClassifier(objective=RecallAtPrecision(0.5)), "RecallAt.*two classes"),
    ],
)
def test_options_that_do_not_combine(model, message):
    case = COPA
    for learn in learners(case, model):
        with refused(model, message):
            learn(*case.data())


# Two values of each parameter that shapes the state: one of them is a change.
SHAPING = {
    "max_features": (BUDGET - 1, BUDGET + 1),
    "n_costs": (2, 3),
    "n_blocks": (2, 3),
    "batch_size": (2, 3),
    "objective": (FBeta(3), "f1"),
    "prior": ("unit", "auto"),
    "covariance": ("diagonal", "full"),
    "solver": ("batch", "row"),
    "margin": ("absolute", "relative"),
    "fit_intercept": (False, True),
    "calibrate": (True, False),
    "tune_offsets": (False, True),
    "n_trees": (5, 6),
    "max_depth": (2, 3),
    "max_samples": (99, 100),
    "categorical": ([0], None),
}


@every_case
def test_what_shapes_the_state_cannot_change_in_mid_stream(case):
    X, y = case.data()
    model = case.streamed(X[:MIDDLE], y[:MIDDLE], cuts=(100,))
    before = model.get_params()
    changes = {
        name: next(value for value in values if value != before[name])
        for name, values in SHAPING.items()
        if name in before
    }
    if case.get("half_life"):
        changes["half_life"] = None
    if case.get("average"):
        changes["average"] = False
    if case.get("max_features"):
        changes["feature_groups"] = groups_for(N_FEATURES)[::-1]
    if "pos_label" in before and case.n_classes == 2:
        changes["pos_label"] = 0
    for name, value in changes.items():
        with refused(model.set_params(**{name: value}), f"{name} has changed.*refit"):
            model.partial_fit(X[MIDDLE:], y[MIDDLE:])
        model.set_params(**before)
    assert_same_model(model.partial_fit(X[MIDDLE:], y[MIDDLE:]), case.streamed(X, y))

    refitted = case.known(batch_size=32, n_trees=5)
    model.set_params(**refitted).fit(X, y).partial_fit(X, y)
    assert_same_model(model, case.new(**refitted).fit(X, y).partial_fit(X, y))


@over([ENSEMBLE, BOOST])
def test_a_floor_and_a_threshold_may_change_in_mid_stream(case):
    X, y = case.data(2000)
    y[::10] = 0  # No threshold is now precise for free.
    model = case.streamed(X, y, objective=RecallAtPrecision(0.3))
    low = model.predict(X).sum()
    model.set_params(objective=RecallAtPrecision(0.8)).partial_fit(X, y)
    assert model.predict(X).sum() < low
    model = case.streamed(X, y, threshold=0.0).set_params(threshold=-1.5)
    assert model.partial_fit(X, y).threshold_offset_ == pytest.approx(-1.5)


@linear_cases
def test_C_may_change_in_mid_stream(case):
    X, y = case.data()
    model = case.streamed(X[:MIDDLE], y[:MIDDLE], cuts=(100,), C=1.0)
    model.set_params(C=0.01).partial_fit(X[MIDDLE:], y[MIDDLE:])
    assert differ(model, case.streamed(X, y, C=1.0))
    # To the weights, a lower C is the same as lighter rows, unless class counts come into it.
    if not isinstance(case.get("class_weight"), str) and case.get("n_costs") in (None, 1):
        lighter = np.where(np.arange(N_ROWS) < MIDDLE, 1, 0.01)
        found, expected = model.coef_, case.streamed(X, y, lighter, C=1.0).coef_
        if hasattr(model, "threshold_offset_") and len(found) > 1:
            # The tuner scales each class's score, and to it the rows' weights do matter.
            found, expected = (normalize(each) for each in (found, expected))
        np.testing.assert_allclose(found, expected, atol=1e-9)
