"""Random streams, cut, stored and interleaved with bad calls at random."""

import pickle

import numpy as np
import pytest
from contract_cases import (
    CASES,
    HASHABLE,
    assert_close,
    assert_same_model,
    spread_out,
    unchanged,
)
from contract_forms import DENSE, FORMS, SPARSE, takes
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule
from scipy import sparse

cases = st.sampled_from(CASES)
seeds = st.integers(0, 2**32 - 1)
forms = st.sampled_from(sorted(DENSE | SPARSE))
# Between them, these draw on the kernels of every case.
pytestmark = pytest.mark.slow


def stored_as(form, case, X):
    return FORMS[form](X) if takes(case, form) else X


def random_rows(case, seed, n_rows, width, density):
    random = np.random.RandomState(seed)
    X = random.randint(-9, 10, (n_rows, width)) * (random.rand(n_rows, width) < density)
    signal = X[:, :3].sum(axis=1) + random.normal(0, 2, n_rows)
    return X.astype(float), np.digitize(signal, [3, 9][: case.n_classes - 1])


@st.composite
def streams(draw, cases=cases):
    """Widths pass the first growth of the state; rounds may be as short as one row."""
    case, width = draw(cases), draw(st.sampled_from([2, 7, 30, 70]))
    n_rows, seed = draw(st.sampled_from([1, 5, 65, 130, 330])), draw(seeds)
    X, y = random_rows(case, seed, n_rows, width, draw(st.sampled_from([0.03, 0.3, 1])))
    cuts = sorted(draw(st.lists(st.integers(0, n_rows), min_size=1, max_size=6)))
    return case, X, y, cuts, case.known(batch_size=draw(st.sampled_from([64, 1, 5])))


@settings(max_examples=150)
@given(streams(), seeds)
def test_any_chunking(stream, seed):
    case, X, y, cuts, parameters = stream
    random = np.random.RandomState(seed)
    X *= random.lognormal(size=X.shape)  # So that the order of a sum would show.
    weights = np.r_[1, random.choice([0, 0.3, 1, 5], len(y) - 1)]
    whole = case.streamed(X, y, weights, (), **parameters)
    assert_same_model(case.streamed(X, y, weights, cuts, **parameters), whole)


@settings(max_examples=100)
@given(streams(), st.data())
def test_any_storage_for_each_chunk(stream, data):
    case, X, y, cuts, parameters = stream
    model = case.new(X.shape[1], **parameters)
    for rows in filter(len, np.split(np.arange(len(y)), cuts)):
        model.partial_fit(stored_as(data.draw(forms), case, X[rows]), y[rows], case.classes)
    whole = case.streamed(X, y, None, (), **parameters)
    assert_same_model(model, whole)
    assert_close(
        model.decision_function(stored_as(data.draw(forms), case, X)), whole.decision_function(X)
    )


@settings(max_examples=80)
@given(streams(st.sampled_from(HASHABLE)))
def test_a_wide_model_that_grows_as_features_appear(stream):
    case, X, y, cuts, parameters = stream
    parameters["covariance"] = case.get("covariance").replace("auto", "diagonal")
    wide, model = spread_out(X, 2**22), case.new(**parameters)
    for rows in np.split(np.arange(len(y)), cuts):
        model = pickle.loads(pickle.dumps(model.partial_fit(wide[rows], y[rows], case.classes)))
    whole = case.streamed(wide, y, None, (), **parameters)
    assert_close(model.decision_function(wide), whole.decision_function(wide))
    if not case.get("max_features"):  # A budget breaks ties by slot.
        narrow = case.streamed(X, y, None, (), **parameters)
        assert_close(model.decision_function(wide), narrow.decision_function(X))


def _bad_index(X):
    matrix = sparse.csr_array(X + 10)
    matrix.indices[-1] = X.shape[1]
    return matrix


FAULTS = {
    "NaN": lambda X, y: (np.r_[X[:-1], X[-1:] * np.nan], y, None),
    "malformed": lambda X, y: (_bad_index(X), y, None),
    "missing": lambda X, y: (X, [*y[:-1], None], None),
    "inconsistent": lambda X, y: (X, y[1:], None),
    "sample_weight": lambda X, y: (X, y, np.r_[np.ones(len(y) - 1), -1]),
}


class Session(RuleBasedStateMachine):
    """Whatever else happens, the model is that of the good rows in one call."""

    WIDTH = 70

    @initialize(case=cases)
    def begin(self, case):
        self.case, self.model, self.chunks = case, case.new(self.WIDTH), []

    def rows(self, seed, n_rows):
        return random_rows(self.case, seed, n_rows, self.WIDTH, density=0.2)

    @rule(seed=seeds, n_rows=st.sampled_from([1, 3, 40, 150]), form=forms)
    def learn(self, seed, n_rows, form):
        X, y = self.rows(seed, n_rows)
        self.model.partial_fit(stored_as(form, self.case, X), y, self.case.classes)
        self.chunks.append((X, y))

    @rule(seed=seeds, fault=st.sampled_from(sorted(FAULTS)), afresh=st.booleans())
    def fail(self, seed, fault, afresh):
        assume(self.case.is_linear or fault not in ("NaN", "malformed"))
        X, y, weights = FAULTS[fault](*self.rows(seed, 80))
        arguments = {} if afresh else {"classes": self.case.classes}
        learn = self.model.fit if afresh else self.model.partial_fit
        with unchanged(self.model), pytest.raises(ValueError, match=fault):
            learn(X, y, sample_weight=weights, **arguments)

    @rule(seed=seeds, n_rows=st.sampled_from([0, 5]))
    def learn_nothing(self, seed, n_rows):
        self.model.partial_fit(*self.rows(seed, n_rows), self.case.classes, np.zeros(n_rows))

    @rule(protocol=st.integers(2, pickle.HIGHEST_PROTOCOL))
    def store(self, protocol):
        self.model = pickle.loads(pickle.dumps(self.model, protocol))

    @precondition(lambda self: self.chunks)
    @rule()
    def compare(self):
        X, y = map(np.concatenate, zip(*self.chunks, strict=True))
        expected = self.case.streamed(X, y, cuts=())
        assert_same_model(self.model, expected)
        assert_close(self.model.decision_function(X), expected.decision_function(X))

    def teardown(self):
        if getattr(self, "chunks", None):
            self.compare()


TestSession = Session.TestCase
TestSession.settings = settings(max_examples=50, stateful_step_count=12)
