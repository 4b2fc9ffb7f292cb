"""Searches that version 0.2 stored while rows were waiting for their labels.

Each fixture holds the pickle, the arguments of a `fit` on the rest of the stream, and what that
version read from the search before and after it.
"""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

FOLDER = Path(__file__).parents[1] / "stored" / "format-2-late"
# With these, the order of learning is the one that version 0.2 had.
SAME_ORDER = ["delay", "constant-lag"]
OTHER_ORDER = ["quick-positives", "two-layouts", "named-columns"]


def readings(search, X):
    found = {name: getattr(search, name) for name in ("best_score_", "n_samples_seen_")}
    return found | {"decision_function": search.decision_function(X[:40])}


def rows_learnt(search):
    model = search.best_estimator_
    return (model[-1] if hasattr(model, "steps") else model).n_samples_seen_


@pytest.mark.parametrize("name", SAME_ORDER + OTHER_ORDER)
def test_a_stored_search_loads_and_learns_its_waiting_rows(name):
    fixture = pickle.loads(gzip.decompress((FOLDER / f"{name}.late.gz").read_bytes()))
    search, rest = pickle.loads(fixture["pickle"]), fixture["rest"]
    for key, value in readings(search, rest["X"]).items():
        assert_allclose(value, fixture["before"][key], atol=1e-9)
    assert rows_learnt(search) == search.n_samples_seen_ - fixture["n_waiting"]

    search = pickle.loads(pickle.dumps(search)).fit(**rest)
    assert rows_learnt(search) == search.n_samples_seen_ == 600
    found, expected = readings(search, rest["X"]), fixture["after"]
    if name in SAME_ORDER:
        for key, value in found.items():
            assert_allclose(value, expected[key], atol=1e-6)
    else:
        assert np.corrcoef(found["decision_function"], expected["decision_function"])[0, 1] > 0.9
        assert found["best_score_"] == pytest.approx(expected["best_score_"], abs=0.05)
