"""The model depends on the rows of a stream, and on nothing about how they are delivered."""

import copy
import pickle

import joblib
import numpy as np
import pytest
from contract_cases import (
    CASES,
    LINEAR,
    MIDDLE,
    N_FEATURES,
    N_ROWS,
    assert_close,
    assert_same_model,
    differ,
    every_case,
    linear_cases,
    over,
    readers,
    refused,
    unchanged,
)
from sklearn.exceptions import NotFittedError

from skonline import _persistence


@every_case
def test_chunks_of_any_size(case):
    X, y = case.data()
    whole = case.streamed(X, y, cuts=())
    assert whole.n_samples_seen_ == N_ROWS
    if case.is_linear:
        by_weights = X @ whole.coef_.T + whole.intercept_
        assert_close(whole.decision_function(X), by_weights.squeeze())
    for size in (1, 7):
        assert_same_model(case.streamed(X, y, cuts=range(size, N_ROWS, size)), whole)


@every_case
def test_partial_fit_keeps_the_order_of_the_rows(case):
    X, y = case.data()
    model = case.streamed(X, y)
    # Boosting draws its sample by the seed.
    for_fit = {"random_state": 1, "max_iter": 3} if case.is_linear else {"shuffle": False}
    assert_same_model(case.streamed(X, y, **for_fit), model)
    assert differ(case.streamed(X[::-1], y[::-1]), model)


@linear_cases
def test_fit_in_order_is_one_partial_fit_that_knows_the_class_totals(case):
    X, y = case.data()
    # With rounds of two rows none is left open, even among the short first ones of a budget.
    fitted = case.new(shuffle=False, batch_size=2).fit(X, y)
    streamed = case.new(batch_size=2)
    if isinstance(scheme := case.get("class_weight"), str):
        totals = np.bincount(y)
        weights = len(y) / (len(totals) * totals) if scheme == "balanced" else 1.0 / totals**2
        streamed.set_params(class_weight=dict(enumerate(weights)))
    case.feed(streamed, X, y)
    if case.get("tune_offsets"):  # `fit` ends with a tuning of the intercepts.
        assert_close(fitted.coef_, streamed.coef_)
    else:
        assert_same_model(fitted, streamed)


@over(case for case in CASES if not case.is_linear)
def test_fit_in_order_is_one_partial_fit_whose_last_round_is_then_closed(case):
    X, y = case.data()
    streamed = case.streamed(X, y)
    streamed._learner.finish()  # No parameter sets the length of boosting's rounds.
    fitted = case.new(shuffle=False).fit(X, y)
    if streamed._learner.tuner.holds_rate:  # `fit` takes its quantile for the trees it ends with.
        assert_close(*(m.decision_function(X) + m.threshold_offset_ for m in (fitted, streamed)))
    else:
        assert_same_model(fitted, streamed)


@over(case for case in LINEAR if not case.get("max_features"))
def test_fit_closes_the_last_round(case):
    X, y = case.data(200)
    short = case.new(shuffle=False, batch_size=1000).fit(X, y)
    assert short.coef_.any()
    assert_same_model(short, case.new(shuffle=False, batch_size=200).fit(X, y))


@every_case
def test_fit_starts_afresh_and_partial_fit_goes_on(case):
    X, y = case.data()
    used = case.streamed(*case.data(seed=1)).fit(X[:MIDDLE], y[:MIDDLE])
    fresh = case.new().fit(X[:MIDDLE], y[:MIDDLE])
    assert_same_model(used, fresh)

    used.partial_fit(X[MIDDLE:], y[MIDDLE:])
    assert used.n_samples_seen_ == N_ROWS
    assert differ(used, fresh)
    assert differ(used, case.streamed(X[MIDDLE:], y[MIDDLE:], cuts=()))
    assert_same_model(case.feed(fresh, X[MIDDLE:], y[MIDDLE:], cuts=(5, 100)), used)


@every_case
def test_fit_shuffles_by_its_seed(case):
    X, y = case.data()
    model = case.new().fit(X, y)
    assert_same_model(case.new(random_state=np.random.RandomState(0)).fit(X, y), model)
    for other in (case.new(random_state=1), case.new(shuffle=False)):
        assert differ(other.fit(X, y), model)


@every_case
def test_rows_of_weight_zero_are_as_if_absent(case):
    X, y = case.data()
    weights = np.random.RandomState(0).choice([0, 0.5, 2], N_ROWS)
    weights[:10] = weights[200:MIDDLE] = 0
    kept = weights > 0
    X[~kept] *= 1e9  # It would draw a warning if it counted.
    y[~kept] = 7
    found = case.streamed(X, y, weights, cuts=(10, 200, MIDDLE))
    assert found.n_samples_seen_ == kept.sum()
    assert_same_model(found, case.streamed(X[kept], y[kept], weights[kept], cuts=()))
    twice = case.known(max_iter=2)
    found = case.new(**twice).fit(X, y, weights)
    assert found.n_samples_seen_ == twice.get("max_iter", 1) * kept.sum()
    assert_same_model(found, case.new(**twice).fit(X[kept], y[kept], weights[kept]))


@every_case
def test_weights_count_and_weights_of_one_do_not(case):
    X, y = case.data()
    plain = case.streamed(X, y)
    assert_same_model(case.streamed(X, y, np.ones(N_ROWS)), plain)
    assert differ(case.streamed(X, y, np.resize([0.01, 3], N_ROWS)), plain)


@every_case
def test_chunks_without_rows_are_as_if_absent(case):
    X, y = case.data()
    model = case.new().partial_fit(X[:0], y[:0], case.classes)
    with pytest.raises(NotFittedError):
        model.predict(X)
    model.partial_fit(X[:MIDDLE], y[:MIDDLE])
    with unchanged(model):
        model.partial_fit(X[:0], y[:0]).partial_fit([], []).partial_fit(X, y, None, 0 * y)
    with refused(model, "0 samples"):
        model.fit(X[:0], y[:0])
    with refused(model, "every sample_weight is zero"):
        model.fit(X, y, 0 * y)
    for read in readers(model):
        assert read(X[:0]).shape == (0, *read(X).shape[1:])
        assert read(X[:0]).dtype == read(X).dtype


def _through_joblib(model, folder, mmap_mode):
    joblib.dump(model, folder / "model")
    loaded = joblib.load(folder / "model", mmap_mode=mmap_mode)
    # A checkpoint loop writes over the file from which it resumed.
    (folder / "model").write_bytes(bytes((folder / "model").stat().st_size))
    return loaded


@every_case
def test_a_stored_model_goes_on_exactly(case, tmp_path):
    X, y = case.data()
    model = case.streamed(X[:MIDDLE], y[:MIDDLE], cuts=(100,))
    with unchanged(model):
        twins = [pickle.loads(pickle.dumps(model)), copy.deepcopy(model), copy.copy(model)]
        twins += [_through_joblib(model, tmp_path, mode) for mode in (None, "r")]
        for twin in twins:
            assert_same_model(twin, model)
            twin.partial_fit(X[MIDDLE:], y[MIDDLE:])
    model.partial_fit(X[MIDDLE:], y[MIDDLE:])
    for twin in twins:
        np.testing.assert_array_equal(twin.decision_function(X), model.decision_function(X))
        assert_same_model(twin, model)


@every_case
def test_a_compact_copy_predicts_the_same_and_stands_alone(case, tmp_path):
    X, y = case.data()
    model = case.streamed(X, y)
    compact = model.compact()
    names = [n for n in ("predict", "decision_function", "predict_proba") if hasattr(model, n)]
    expected, coef = {name: getattr(model, name)(X) for name in names}, getattr(model, "coef_", 0)
    model.partial_fit(X, y)
    for twin in (compact, _through_joblib(compact, tmp_path, "r")):
        assert twin.n_features_in_ == N_FEATURES
        assert_close(getattr(twin, "coef_", 0), coef)
        for name in names:
            assert_close(getattr(twin, name)(X), expected[name], name)


@every_case
def test_a_newer_format_is_refused_by_name(case, monkeypatch):
    model, newer = case.streamed(*case.data()), _persistence.FORMAT + 1
    with monkeypatch.context() as later_release:
        later_release.setattr(_persistence, "FORMAT", newer)
        stored = {type(m).__name__: pickle.dumps(m) for m in (model, model.compact())}
    for name, content in stored.items():
        with pytest.raises(ValueError, match=f"{name} was stored in format {newer}.*Upgrade"):
            pickle.loads(content)
