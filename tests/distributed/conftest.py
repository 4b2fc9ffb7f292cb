"""Real clusters of processes on loopback, and data for them."""

from contextlib import contextmanager

import dask
import numpy as np
import pytest
from distributed import Client, LocalCluster


@contextmanager
def _open_cluster(**options):
    # Without stealing, where a task runs does not depend on timing.
    with (
        dask.config.set({"distributed.scheduler.work-stealing": False}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            **options,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="session")
def open_cluster():
    return _open_cluster


@pytest.fixture(scope="module")
def client():
    with _open_cluster() as client:
        yield client


@pytest.fixture
def table():
    """Rows of which a sixth are positive, by three of the eight columns."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2400, 8))
    return X, (X[:, 1] - X[:, 4] + X[:, 6] + rng.normal(0, 0.3, 2400) > 1.7).astype(int)
