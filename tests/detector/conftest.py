import copy

import pytest
from event_logs import detector, payments


@pytest.fixture(scope="session")
def _started():
    X, y = payments()
    return detector().fit(X[:3000], y[:3000]), X[3000:].reset_index(drop=True), y[3000:]


@pytest.fixture
def started(_started):
    """A detector that has replayed 15 days, and the next 5 days' events and labels."""
    return copy.deepcopy(_started)
