"""Rows sorted by label: `fit` shuffles them, and a stream says once that they look sorted."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from contract_cases import DEFAULTS, SPARSE_CW, over
from sklearn.metrics import balanced_accuracy_score

RANDOM = np.random.default_rng(0)


def count_warnings(model, y, chunk_size=None, classes=None):
    """Stream rows with these labels, storing the model now and then."""
    X, classes = np.zeros((len(y), 1)), np.unique(y) if classes is None else classes
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "The rows look sorted by label.*Shuffle")
        for start in range(0, len(y), chunk_size or len(y)):
            rows = slice(start, start + (chunk_size or len(y)))
            model.partial_fit(X[rows], y[rows], classes)
            if start % 100 == 0:
                model = pickle.loads(pickle.dumps(model))
    assert all(warning.filename == __file__ for warning in caught)
    return len(caught)


def rare(n_rows, rate=0.02):
    return (RANDOM.random(n_rows) < rate).astype(int)


@over(DEFAULTS)
def test_fit_is_unharmed_by_rows_sorted_by_label(case):
    (X, y), (X_test, y_test) = case.data(3000), case.data(3000, seed=1)

    def quality(rows, **parameters):
        model = case.new(**parameters).fit(X[rows], y[rows])
        return balanced_accuracy_score(y_test, model.predict(X_test))

    by_label = y.argsort(kind="stable")
    with pytest.warns(UserWarning, match="look sorted"):
        in_order = quality(by_label, shuffle=False)
    assert quality(by_label) > quality(slice(None)) - 0.03 > in_order


SORTED = {
    "rare class last": np.repeat([0, 1], [2000, 80]),
    "rare class first": np.repeat([1, 0], [80, 2000]),
    "text": np.repeat(["legit", "fraud"], [500, 300]),
    "iris": np.repeat([0, 1, 2], 50),
    "many small classes": np.repeat(np.arange(12)[::-1], 15),
    "twice over": np.tile(np.repeat([0, 1], [500, 100]), 2),
    "after a mixed start": np.r_[rare(300), np.repeat([0, 1], [1500, 200])],
    "after a long mixed stream": np.r_[rare(4000, 0.2), np.repeat([0, 1], 1100)],
}
ORDINARY = {
    "rare": rare(5000, 0.002),
    "one class": np.zeros(3000, int),
    "late": np.r_[np.zeros(3000, int), rare(2000, 0.5)],
    "late, with a burst": np.r_[np.repeat([0, 1], [2000, 40]), rare(500)],
    "a burst at the start": np.r_[np.ones(30, int), rare(3000, 0.001)],
    "only bursts": np.tile(np.repeat([0, 1], [400, 50]), 8),
    "a long burst of a known class": np.r_[rare(3000), np.ones(200, int), rare(500)],
    "a late third class": np.r_[rare(2000), RANDOM.integers(0, 3, 500)],
}


@over(DEFAULTS)
@pytest.mark.parametrize("name", SORTED)
def test_a_sorted_stream_says_so_once(case, name):
    for chunk_size in (None, 50):
        assert count_warnings(case.new(), SORTED[name], chunk_size) == 1


@over(DEFAULTS)
def test_it_is_said_of_single_rows_and_of_a_class_that_is_added(case):
    assert count_warnings(case.new(), SORTED["iris"], 1) == 1
    model = case.new().partial_fit(np.zeros((500, 1)), 1 + rare(500), [1, 2])
    assert count_warnings(model, np.zeros(100, int), classes=[0, 1, 2]) == 1


@over(DEFAULTS)
@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_stream_says_nothing(case, name):
    assert count_warnings(case.new(), ORDINARY[name], classes=[0, 1, 2]) == 0


def test_rows_of_weight_zero_are_no_run():
    y = np.r_[rare(1000), np.ones(1000, int)]
    model = SPARSE_CW.new().partial_fit(np.zeros((2000, 1)), y, [0, 1], np.arange(2000) < 1000)
    assert model.n_samples_seen_ == 1000


def test_of_the_real_streams_only_that_of_attacks_looks_sorted(shared_data):
    labels = {path.stem: np.load(path)["y"] for path in shared_data.glob("*.npz")}
    for path in shared_data.glob("*/*.parquet"):
        labels[path.stem] = pd.factorize(pd.read_parquet(path, columns=["target"])["target"])[0]
    counts = {name: count_warnings(SPARSE_CW.new(), y) for name, y in labels.items()}
    assert {name for name, count in counts.items() if count} == {"intrusion"}
