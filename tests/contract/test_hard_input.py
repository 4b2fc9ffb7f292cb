"""Input that is valid, but that has broken other online learners."""

import gc
import pickle
import signal
import tracemalloc
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
from contract_cases import (
    CASES,
    DEFAULTS,
    ENSEMBLE,
    HASHABLE,
    SPARSE_CW,
    assert_close,
    assert_same_model,
    every_case,
    learnt,
    over,
    readers,
    spread_out,
    unchanged,
)
from contract_forms import as_pandas
from scipy import sparse
from sklearn.metrics import roc_auc_score
from tqdm.auto import tqdm

FULL = [case for case in CASES if case.get("covariance") not in ("diagonal", "identity")]
UNIT_PRIOR = [case for case in CASES if not case.ignores_units]
NOT_FULL = [case for case in UNIT_PRIOR if case not in FULL]
N_ROWS = 2000


def assert_sound(model, X):
    for name, value in learnt(model).items():
        assert np.isfinite(value).all() or name == "member_scores_", name
    assert all(np.isfinite(read(X)).all() for read in readers(model))
    if hasattr(model, "feature_importances_"):  # They are squares over variances.
        assert (model.feature_importances_ >= 0).all()


def quality(model, X, y):
    """Return how well the last quarter of the rows is ranked for class 1."""
    late = slice(-len(y) // 4, None)
    scores = model.decision_function(X[late])
    return roc_auc_score(y[late] == 1, scores if scores.ndim == 1 else scores[:, 1] - scores[:, 0])


# Columns 7 and 8 are noise, so nothing is lost with them.
AWKWARD = {
    "seconds": lambda X: 1.7e9 + 60.0 * np.arange(len(X))[:, None] + [0, 5],
    "nanoseconds": lambda X: 1.7e18 + 6e10 * np.arange(len(X))[:, None] + [0, 5e9],
    "constant": lambda X: [1.0, 1000.0],
    "duplicates": lambda X: X[:, [0, 0]],
}


@over(FULL)
@pytest.mark.parametrize("columns", AWKWARD)
def test_awkward_columns_harm_neither_a_full_covariance_nor_trees(case, columns):
    X, y = case.data(N_ROWS)
    # The three useful columns fill the usual budget with their groups: leave room for the others.
    roomy = {"max_features": 10} if case.get("feature_groups") is not None else {}
    plain = quality(case.streamed(X, y, **roomy), X, y)
    X[:, 7:9] = AWKWARD[columns](X)
    model = case.streamed(X, y, **roomy)
    assert_sound(model, X)
    assert quality(model, X, y) > plain - 0.03


@over([ENSEMBLE, SPARSE_CW])
@pytest.mark.parametrize("solver", ["row", "batch"])
def test_a_timestamp_may_come_and_go_while_the_model_forgets(case, solver):
    for seed in range(6):
        X, y = case.data(N_ROWS, seed)
        X[:, 7] = AWKWARD["seconds"](X)[:, 0]
        model = case.streamed(X, y, max_features=6, half_life=500, solver=solver)
        assert quality(model, X, y) > 0.9


@over(NOT_FULL)
def test_other_covariances_stay_finite_and_name_a_column_out_of_scale(case):
    X, y = case.data()
    for columns in ("constant", "duplicates"):
        X[:, 7:9] = AWKWARD[columns](X)
        assert_sound(case.streamed(X, y), X)
    X[:, 7] = AWKWARD["seconds"](X)[:, 0]
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "X holds")
        model = case.streamed(as_pandas(X), y)
    assert ["column 'h'" in str(warning.message) for warning in caught] == [True]
    assert_sound(model, as_pandas(X))


@over(UNIT_PRIOR)
def test_one_huge_row_is_named(case):
    X, y = case.data()
    X[350] = 1e30
    for form, cuts, row in ((np.asarray, (300,), 50), (sparse.csr_array, (350, 351), 0)):
        with pytest.warns(UserWarning, match=f"1e\\+30 in row {row},"):
            model = case.streamed(form(X), y, cuts=cuts)
        assert_sound(model, X)
    with pytest.warns(UserWarning, match="in row 350,"):
        assert_sound(case.new().fit(X, y), X)


@over(case for case in CASES if case.ignores_units)
def test_units_offsets_and_wild_cells_cost_nothing(case):
    X, y = case.data(N_ROWS)
    X += np.random.default_rng(0).normal(0, 0.1, X.shape)
    clean = quality(case.streamed(X, y), X, y)
    if case.get("fit_intercept") is not False:
        X += 1000
    X *= np.logspace(-9, 9, X.shape[1])
    wild = X.copy()
    wild[[3, 700], 0], wild[350] = -999_999, 1e30
    model = case.streamed(wild, y, cuts=(3, 4, 350, 351))
    assert_sound(model, X)
    assert quality(model, X, y) > clean - 0.02


@over(DEFAULTS)
def test_a_dropped_model_is_freed_without_the_garbage_collector(case):
    model = case.streamed(*case.data(320))
    state = weakref.ref(model._learner.state)
    gc.disable()
    try:
        del model
        assert state() is None
    finally:
        gc.enable()


@every_case
def test_the_ends_of_the_allowed_ranges(case):
    X, y = case.data(320)
    warnings.filterwarnings("ignore", "X holds")
    ones = np.ones(len(y))
    for scale, weight, C in [(3e99, 1e100, 1e100), (1e-160, 1, 1e100), (1, 5e-324, 1e-300)]:
        assert_sound(case.streamed(X * scale, y, ones * weight, **case.known(C=C)), X * scale)
    extremes = [{"batch_size": 10**30}, {"half_life": 1e-300}, {"threshold": -1e300}]
    for parameters in extremes:
        if all(map(case.get, parameters)):
            assert_sound(case.streamed(X, y, **parameters), X)


@contextmanager
def peak_bytes():
    """Yield a list that ends up holding the most memory that the block added."""
    peak = []
    tracemalloc.start()
    try:
        yield peak
        peak.append(tracemalloc.get_traced_memory()[1])
    finally:
        tracemalloc.stop()


@over(HASHABLE)
def test_hashed_columns_cost_by_the_features_seen(case):
    (X, y), width = case.data(), 2**24
    wide = spread_out(X, width)
    expected = case.streamed(X, y).decision_function(X)
    with peak_bytes() as narrow:
        case.streamed(X, y)
    first, second, model = wide[:300], wide[300:], case.new()
    with peak_bytes() as at_first:
        model.partial_fit(first, y[:300], case.classes)
    # A call that swept the width would need an array of that size.
    with peak_bytes() as later:
        scores = model.partial_fit(second, y[300:]).decision_function(wide)
        stored = pickle.dumps(model)
    assert at_first[0] < narrow[0] + 4 * width + 2**23
    assert later[0] < 2**23
    assert_close(scores, expected)
    assert_close(pickle.loads(stored).compact().decision_function(wide), expected)


@every_case
def test_memory_is_flat_along_the_stream(case):
    X, y = case.data(1024 if case.is_linear else 4096)  # Boosting's rounds are longer.
    model = case.streamed(X, y)
    size = len(pickle.dumps(model))
    with peak_bytes() as short:
        # Trees are not grown in every call, but they are in a stream's first.
        (model if case.is_linear else case.new()).partial_fit(X, y, case.classes)
    with peak_bytes() as long:
        for _ in range(4):
            model.partial_fit(X, y)
    # Less than a float for each row. Only the rows that wait for their batch may differ.
    assert len(pickle.dumps(model)) < size + 8 * 5 * len(y) / 2
    assert long[0] < 2 * short[0] + 2**16


def test_ten_million_rows():
    case = ENSEMBLE
    X, y = case.data(100_000)
    model = case.streamed(X, y, covariance="diagonal")
    size, early = len(pickle.dumps(model)), quality(model, X, y)
    with peak_bytes() as peak:
        for _ in range(99):
            model.partial_fit(X, y)
    assert model.n_samples_seen_ == 10**7
    assert peak[0] < X.nbytes
    assert len(pickle.dumps(model)) < size + 12 * 32 * X.shape[1]  # the rows of a review
    assert_sound(model, X)
    assert quality(model, X, y) > early - 0.001


@every_case
def test_prediction_changes_nothing_and_threads_may_share_a_model(case):
    X, y = case.data()
    model = case.streamed(X, y)
    with unchanged(model), ThreadPoolExecutor(4) as pool:
        learnt(model)
        other_form = sparse.csr_array if case.is_linear else np.asfortranarray
        tables = [X[k:] if k % 2 else other_form(X[k:]) for k in range(8)]
        for k, scores in enumerate(pool.map(model.decision_function, tables)):
            assert_close(scores, model.decision_function(X)[k:])
        for read in readers(model):
            read(X)
    assert_same_model(model.partial_fit(X, y), case.streamed(X, y).partial_fit(X, y))


@pytest.fixture
def _ctrl_c_at_the_progress_bar(monkeypatch):
    """A real SIGINT at a known point. tests/hazards sends one at an unknown point."""
    monkeypatch.setattr(tqdm, "update", lambda bar, n: signal.raise_signal(signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler


@every_case
@pytest.mark.usefixtures("_ctrl_c_at_the_progress_bar")
def test_ctrl_c_leaves_a_model_that_can_go_on(case):
    X, y = case.data(5000)
    model = case.streamed(X[:100], y[:100], cuts=(50,)).set_params(verbose=1)
    with unchanged(model), pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(X[100:], y[100:])
    seen = model.n_samples_seen_
    assert 100 < seen < len(y)
    assert_sound(model, X)
    model.set_params(verbose=0).partial_fit(X[seen:], y[seen:])
    assert_same_model(model, case.streamed(X, y))


@over(DEFAULTS)
def test_verbose_shows_a_progress_bar(case, capsys):
    for learn in (case.new(verbose=1).fit, partial(case.streamed, verbose=1)):
        learn(*case.data())
        assert f"{type(case.template).__name__}: 100%" in capsys.readouterr().err
