"""One thread learns while others predict, pickle, learn or fork."""

import os
import pickle
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from threading import Barrier, Event

import numpy as np
import pytest
from contract_cases import (
    BOOST,
    ENSEMBLE,
    LEARNERS,
    assert_close,
    every_learner,
    over,
    resumed,
    started,
)
from scipy import sparse
from sklearn.base import clone

from skonline.preprocessing import TableEncoder
from skonline.stream import PrequentialSearchCV, make_stream_pipeline


@pytest.fixture(autouse=True)
def _frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


def watch(learn, read):
    """Return what `read` gave, again and again, while `learn` ran in another thread."""
    with ThreadPoolExecutor(1) as pool:
        learning = pool.submit(learn)
        seen = [read()]
        while not learning.done():
            seen.append(read())
        learning.result()
    return seen


def in_chunks(model, X, y, size):
    for start in range(model.n_samples_seen_, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size])


def assert_among(seen, allowed):
    allowed = np.reshape(allowed, (len(allowed), -1))
    for scores in np.unique(np.reshape(seen, (len(seen), -1)), axis=0):
        assert np.abs(allowed - scores).max(axis=1).min() < 1e-9


@every_learner
def test_a_prediction_is_that_of_the_model_as_of_some_row(case, monkeypatch):
    X, y = case.data(700)
    model, allowed = started(case, X, y), []

    def note(n_rows):
        allowed.append(model.decision_function(X[:5]))

    note(0)
    with monkeypatch.context() as patch:  # After each step: while trees grow, the old ones predict.
        patch.setattr("skonline._estimators.base.progress", lambda *arguments: nullcontext(note))
        model.set_params(verbose=1)
        for row in range(300, len(y)):
            model.partial_fit(X[row : row + 1], y[row : row + 1])
            note(0)
    model = started(case, X, y)
    seen = watch(
        lambda: in_chunks(model, X, y, 20),
        lambda: [each.decision_function(X[:5]) for each in (model, model.compact())],
    )
    assert_among(np.concatenate(seen), allowed)


@over(case for case in LEARNERS if case.is_linear)
def test_predictions_are_sound_while_the_state_grows(case):
    random, n_rows, width = np.random.default_rng(0), 3000, 2**22
    columns = np.sort(random.integers(0, width, (n_rows, 10))).ravel()
    X = sparse.csr_array((np.ones(len(columns)), columns, 10 * np.arange(n_rows + 1)))
    X.resize(n_rows, width)
    y = random.integers(0, case.n_classes, n_rows)
    model = started(case, X, y)
    seen = watch(lambda: in_chunks(model, X, y, 100), lambda: abs(model.decision_function(X)).max())
    assert np.max(seen) < 1e3
    assert_close(resumed(model, X, y), resumed(started(case, X, y), X, y))


@every_learner
def test_a_pickle_taken_beside_learning_goes_on_to_the_same_model(case):
    X, y = case.data(3000)
    model = started(case, X, y)
    stored = watch(lambda: in_chunks(model, X, y, 150), lambda: pickle.dumps(model))
    for content in stored[:: len(stored) // 6 + 1]:
        assert_close(resumed(pickle.loads(content), X, y), model.decision_function(X[:50]))


@every_learner
def test_threads_that_learn_take_turns_from_the_first_call_on(case):
    X, y = case.data(100)
    shared, alone, gate = case.new(), case.new(), Barrier(3)

    def learn(model, n_chunks):
        for _ in range(n_chunks):  # All chunks are alike, so their order does not matter.
            model.partial_fit(X, y, classes=case.classes)

    learn(alone, 15)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: (gate.wait(), learn(shared, 5)), range(3)))
    assert shared.n_samples_seen_ == 1500
    assert_close(shared.decision_function(X), alone.decision_function(X))


@every_learner
def test_beside_fit_a_prediction_is_the_old_models_or_the_new_ones(case):
    X, y = case.data(600)
    streams = [(X, y), (-X[:400], y[:400])]
    model = case.new(random_state=0)
    allowed = [model.fit(*stream).decision_function(X[:5]) for stream in streams]
    seen = watch(
        lambda: [model.fit(*stream) for stream in streams * 2],
        lambda: model.decision_function(X[:5]),
    )
    assert_among(seen, allowed)


@every_learner
def test_a_reader_gets_in_during_one_long_call(case):
    X, y = case.data(40_000)
    model = started(case, X, y)
    seen = watch(
        lambda: model.partial_fit(X[300:], y[300:]),
        lambda: (model.predict(X[:1]), model.n_samples_seen_)[1],
    )
    assert set(seen) - {300, len(y)}


def passes_in_a_fork(check):
    if pid := os.fork():
        return os.waitpid(pid, 0)[1] == 0
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(120)  # Only so that a hang fails.
        check()
        os._exit(0)
    finally:
        os._exit(1)


forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


@forks
@pytest.mark.filterwarnings("ignore:.*fork.* may lead to deadlocks")
@every_learner
def test_a_process_forked_beside_learning_has_a_whole_model_that_goes_on(case):
    X, y = case.data(10_000)
    expected, model = resumed(started(case, X, y), X, y), started(case, X, y)

    def fork():
        return passes_in_a_fork(lambda: assert_close(resumed(model, X, y), expected))

    assert all(watch(lambda: model.partial_fit(X[300:], y[300:]), fork))


@forks
@pytest.mark.filterwarnings("ignore:.*fork.* may lead to deadlocks")
@pytest.mark.parametrize(
    "template",
    [
        make_stream_pipeline(TableEncoder(), ENSEMBLE.new()),
        PrequentialSearchCV(BOOST.new(), {"max_depth": [3, 4]}, scoring="f1"),
    ],
    ids=["pipeline", "search"],
)
def test_a_fork_waits_for_models_within_models(template):
    (X, y), model, is_over = ENSEMBLE.data(), clone(template), Event()
    model.partial_fit(X, y, classes=[0, 1]).predict(X)

    def repeat(call):
        while not is_over.is_set():
            call()

    def check():
        assert (model.predict(X) == y).mean() > 0.8
        assert (model.partial_fit(X, y).predict(X) == y).mean() > 0.8

    with ThreadPoolExecutor(2) as pool:
        calls = lambda: model.partial_fit(X, y), lambda: model.predict(X)
        running = [pool.submit(repeat, call) for call in calls]
        try:
            assert all(passes_in_a_fork(check) for _ in range(4))
        finally:
            is_over.set()
        for future in running:
            future.result()
