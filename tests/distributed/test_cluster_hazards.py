"""A worker that dies, and data that does not fit."""

import os

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skonline import AdaptiveCostClassifier, SparseCWClassifier
from skonline.distributed import fit_dask

MEMORY_LIMIT = 700e6


@pytest.fixture(scope="module")
def client(open_cluster):
    with open_cluster(memory_limit=MEMORY_LIMIT) as client:
        yield client


def test_more_data_than_the_workers_can_hold(client):
    def make(block_id=None):
        return np.random.default_rng(block_id[0]).random((10_000, 250)) - 0.5

    X = da.map_blocks(make, chunks=((10_000,) * 72, (250,)), meta=np.empty((0, 0)))
    assert X.nbytes > 2 * MEMORY_LIMIT
    processes = client.run(os.getpid)
    estimator = SparseCWClassifier(covariance="diagonal", random_state=0)
    model = fit_dask(estimator, X, X[:, 0] > 0.3, classes=[False, True], client=client, n_rounds=1)
    assert model.n_samples_seen_ == len(X)
    held_out = make([100])
    assert model.score(held_out, held_out[:, 0] > 0.3) > 0.95
    assert client.run(os.getpid) == processes
    spilled = client.run(lambda dask_worker: dict(dask_worker.data.cumulative_metrics))
    assert not any("disk-write" in key for metrics in spilled.values() for key in metrics)


# With 4 partitions, each is held for several rounds; with 16, a round reads its own.
@pytest.mark.parametrize("n_partitions", [4, 16])
def test_a_lost_worker_changes_nothing(client, table, tmp_path, n_partitions):
    X, y = table
    fuse = tmp_path / "fuse"

    def read(block, block_id=None):
        if block_id[0] == n_partitions - 1:
            try:
                fuse.unlink()
            except FileNotFoundError:
                return block
            os._exit(1)
        return block

    def fit():
        client.wait_for_workers(2)
        lazy = da.from_array(X, (len(X) // n_partitions, -1)).map_blocks(read, meta=X[:0])
        estimator = AdaptiveCostClassifier(shuffle=False)
        return fit_dask(estimator, lazy, y, classes=[0, 1], client=client, n_rounds=4)

    expected, processes = fit(), client.run(os.getpid)
    fuse.touch()
    model = fit()
    assert not fuse.exists()
    assert client.run(os.getpid) != processes
    assert model.n_samples_seen_ == len(X)
    assert_array_equal(model.member_scores_, expected.member_scores_)
    assert_array_equal(model.decision_function(X), expected.decision_function(X))
