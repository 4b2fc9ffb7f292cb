"""Any signal whose handler raises or reads the model, and other libraries' handlers."""

import faulthandler
import pickle
import signal
import sys
import time
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from contract_cases import assert_close, every_learner, resumed, started, unchanged

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX timers and signals")
N_ROWS = 12_000


@contextmanager
def handling(number, handler):
    usual = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, usual)


@contextmanager
def alarm(handler, delay):
    with handling(signal.SIGALRM, handler):
        try:
            signal.setitimer(signal.ITIMER_REAL, delay)
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)


def timed(call):
    """Return a call's result and its CPU time, which is about the least that it can take."""
    began = time.process_time()
    return call(), time.process_time() - began


def leave(*_):
    sys.exit()


@every_learner
def test_partial_fit_stops_with_a_model_that_goes_on(case):
    X, y = case.data(N_ROWS)
    resumed(started(case, X, y), X, y)  # Compile all.
    model = started(case, X, y)
    expected, seconds = timed(lambda: resumed(model, X, y))
    stops = set()
    for share in (0.02, 0.1, 0.25, 0.5, 0.8):
        model = started(case, X, y)
        with suppress(SystemExit), alarm(leave, share * seconds):
            model.partial_fit(X[300:], y[300:])
        stops.add(model.n_samples_seen_)
        copy = pickle.loads(pickle.dumps(model))
        assert_close(copy.decision_function(X[:50]), model.decision_function(X[:50]))
        assert_close(resumed(copy if share < 0.2 else model, X, y), expected)
    assert min(stops) < N_ROWS


@every_learner
def test_a_loop_of_single_rows_may_be_stopped_at_any_moment(case):
    X, y = case.data()
    expected, model = resumed(started(case, X, y), X, y), started(case, X, y)
    for delay in np.random.default_rng(0).uniform(1e-5, 5e-4, 60):
        with suppress(SystemExit), alarm(leave, delay):
            for row in range(model.n_samples_seen_, len(y)):
                model.partial_fit(X[row : row + 1], y[row : row + 1])
    assert_close(resumed(model, X, y), expected)


@every_learner
def test_fit_stops_with_the_old_model(case):
    X, y = case.data(N_ROWS)
    case.new().fit(X, y)
    _, seconds = timed(lambda: case.new().fit(X, y))
    model = started(case, X, y)
    with unchanged(model), pytest.raises(SystemExit), alarm(leave, seconds / 5):
        model.fit(X, y)


@every_learner
def test_a_handler_may_write_a_checkpoint(case):
    X, y = case.data(N_ROWS)
    expected, model, stored = resumed(started(case, X, y), X, y), started(case, X, y), []

    def save(*_):
        stored.append(pickle.dumps(model))
        if len(stored) < 4:
            signal.setitimer(signal.ITIMER_REAL, 0.001)

    with alarm(save, 0.001):
        model.partial_fit(X[300:], y[300:])
    assert stored
    for each in (model, *map(pickle.loads, stored)):
        assert_close(resumed(each, X, y), expected)


@every_learner
def test_a_handler_in_c_stays_in_place(case, tmp_path):
    """Like polars, faulthandler puts its own handler in front of Python's."""
    heard, log = [], tmp_path / "log"

    def note(number, frame):
        heard.append(number)

    with handling(signal.SIGUSR1, note), log.open("w") as file:
        faulthandler.register(signal.SIGUSR1, file, all_threads=False, chain=True)
        try:
            X, y = case.data()
            case.new().fit(X, y).partial_fit(X, y).predict(X)
            signal.raise_signal(signal.SIGUSR1)
            assert signal.getsignal(signal.SIGUSR1) is note
        finally:
            faulthandler.unregister(signal.SIGUSR1)
    assert heard == [signal.SIGUSR1]
    assert "most recent call first" in log.read_text()
