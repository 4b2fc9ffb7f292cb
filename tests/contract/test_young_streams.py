"""Streams that are shorter than the warm-up."""

import pickle

import numpy as np
import pytest
from contract_cases import (
    BOOST,
    CASES,
    DEFAULTS,
    ENSEMBLE,
    SPARSE_CW,
    assert_same_model,
    over,
    unchanged,
)
from scipy import sparse

from skonline._estimators import base

WARMING = [case for case in CASES if case.ignores_units]


@over(WARMING)
def test_reading_and_storing_a_young_model_do_not_change_its_future(case):
    X, y = case.data()
    model, form = case.new(), sparse.csr_array if case.is_linear else np.asarray
    for start, stop in (0, 1), (1, 40), (40, 255), (255, 256), (256, len(y)):
        model.partial_fit(form(X[start:stop]), y[start:stop], case.classes)
        assert model.n_samples_seen_ == stop
        with unchanged(model):
            assert_same_model(model, case.streamed(X[:stop], y[:stop], cuts=()))
        model = pickle.loads(pickle.dumps(model))


@over(DEFAULTS)
def test_a_small_fit_is_stored_and_goes_on(case):
    X, y = case.data()
    model = case.new().fit(X[:100], y[:100])
    assert model.score(X, y) > 0.7
    copy = pickle.loads(pickle.dumps(model))
    assert_same_model(copy, model)
    assert_same_model(copy.partial_fit(X, y), model.partial_fit(X, y))
    assert model.n_samples_seen_ == 100 + len(y)


@over([SPARSE_CW])
def test_a_kept_row_is_learnt_at_the_cost_of_its_time(case):
    X, y = case.data()
    model = case.new(C=4.0).partial_fit(X[:100], y[:100], case.classes)
    model.set_params(C=1.0).partial_fit(X[100:], y[100:])
    weights = [4.0] * 100 + [1.0] * (len(y) - 100)
    assert_same_model(model, case.streamed(X, y, weights, C=1.0))


@over([ENSEMBLE, BOOST])
def test_a_threshold_set_in_the_warm_up_holds_after_it(case):
    X, y = case.data()
    model = case.new().partial_fit(X[:100], y[:100], case.classes)
    model.set_params(threshold=0.25).partial_fit(X[100:], y[100:])
    assert model.threshold_offset_ == pytest.approx(0.25)


@over(DEFAULTS)
def test_a_model_that_was_interrupted_before_its_first_row(case, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    X, y = case.data()
    model = case.new()
    with monkeypatch.context() as patch:
        patch.setattr(base, "feed_shared", interrupt)
        with pytest.raises(KeyboardInterrupt):
            model.partial_fit(X, y, case.classes)
    assert model.n_samples_seen_ == 0
    assert np.isfinite(model.decision_function(X)).all()
    assert_same_model(pickle.loads(pickle.dumps(model)).partial_fit(X, y), case.streamed(X, y))
