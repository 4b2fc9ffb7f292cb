"""`fit_dask` on a cluster of two processes."""

import pickle
import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from distributed import futures_of
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import f1_score

from skonline import AdaptiveCostClassifier, COPAClassifier, SparseCWClassifier
from skonline.distributed import fit_dask
from skonline.distributed._driver import plan
from skonline.metrics import confusion_norm


def blocks(X, rows=300):
    return da.from_array(X, chunks=(rows, -1), asarray=False)


def as_frame(X, y):
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    return frame.assign(label=np.where(y, "fraud", "legit"))


@pytest.fixture
def fit(client):
    def fit(estimator, X, y, classes=(0, 1), n_rounds=2):
        return fit_dask(estimator, X, y, classes=classes, client=client, n_rounds=n_rounds)

    return fit


@pytest.mark.parametrize(
    "estimator",
    [
        AdaptiveCostClassifier(calibrate=True),
        AdaptiveCostClassifier(covariance="diagonal"),
        AdaptiveCostClassifier(max_features=3),
        SparseCWClassifier(class_weight="balanced", loss="hinge"),
        COPAClassifier(),
    ],
    ids=repr,
)
def test_gives_an_ordinary_estimator_close_to_the_sequential_one(fit, table, estimator):
    X, y = table
    estimator = clone(estimator).set_params(random_state=0)
    model = fit(estimator, blocks(X[:1600], 100), y[:1600], n_rounds=4)
    assert not hasattr(estimator, "classes_")
    assert (type(model), model.get_params()) == (type(estimator), estimator.get_params())
    assert (model.n_samples_seen_, model.n_features_in_, model.n_iter_) == (1600, 8, 1)
    alone = estimator.fit(X[:1600], y[:1600])
    assert f1_score(y, model.predict(X)) > f1_score(y, alone.predict(X)) - 0.03

    stored = pickle.dumps(model)
    assert b"dask" not in stored
    before, copy = model.coef_, pickle.loads(stored)
    for each in model, copy:
        each.partial_fit(X[1600:], y[1600:])
    assert model.n_samples_seen_ == 2400
    assert not np.allclose(model.coef_, before)
    assert_array_equal(model.decision_function(X), copy.decision_function(X))
    assert f1_score(y, model.predict(X)) > 0.8


def test_one_partition_is_one_sequential_pass(fit, table):
    X, y = table
    estimator = AdaptiveCostClassifier(shuffle=False, max_iter=2)
    model = fit(estimator, blocks(X, -1), y, n_rounds=3)
    estimator.fit(X, y)
    assert (model.n_iter_, model.n_samples_seen_) == (2, 4800)
    assert_allclose(model.member_scores_, estimator.member_scores_)
    assert_allclose(model.decision_function(X), estimator.decision_function(X), atol=1e-9)


def test_copa_keeps_rare_classes(fit):
    X, y = make_blobs([3000, 300, 60], centers=[[0, 0], [4, 0], [0, 4]], random_state=0)
    model = fit(COPAClassifier(random_state=0), blocks(X, 210), y, range(3), n_rounds=4)
    assert confusion_norm(y, model.predict(X)) < 0.1


@pytest.mark.parametrize("covariance", ["full", "diagonal"])
def test_budget_finds_features_that_the_first_partition_lacks(fit, table, covariance):
    X, y = table
    X[:200, [1, 4, 6]] = 0
    estimator = AdaptiveCostClassifier(max_features=3, covariance=covariance, shuffle=False)
    model = fit(estimator, blocks(X, 200), y, n_rounds=4)
    assert_array_equal(np.flatnonzero(model.coef_), [1, 4, 6])


def test_groups_enter_whole(fit, table):
    X, y = table
    estimator = SparseCWClassifier(max_features=4, feature_groups=list("abcdbaee"), random_state=0)
    model = fit(estimator, blocks(X), y, n_rounds=4)
    assert_array_equal(model.get_support(indices=True), [1, 4, 6, 7])


@pytest.mark.parametrize("covariance", ["full", "diagonal"])
def test_storage_and_chunks_of_y_do_not_matter(fit, table, covariance):
    X, y = table
    X[np.abs(X) < 0.8] = 0
    estimator = AdaptiveCostClassifier(covariance=covariance, random_state=0)
    expected = fit(estimator, blocks(X, 600), y).coef_
    unknown = da.from_array(np.ones(len(y), bool), 600)
    for X_lazy, y_lazy in [
        (da.from_array(X, (600, 3)).map_blocks(sparse.csr_matrix), da.from_array(y, 500)),
        (blocks(X, 600).map_blocks(sparse.coo_matrix), y.tolist()),
        (blocks(X, 600)[unknown], da.from_array(y, 600)[unknown]),
    ]:
        assert_allclose(fit(estimator, X_lazy, y_lazy).coef_, expected, atol=1e-9)


def test_frames_give_names_and_text_labels(fit, table):
    frame = as_frame(*table)
    lazy = dd.from_pandas(frame, npartitions=8)
    estimator = AdaptiveCostClassifier(max_features=3, pos_label="fraud", random_state=0)
    model = fit(estimator, lazy.drop(columns="label"), lazy["label"], ["legit", "fraud"])
    assert model.get_feature_names_out().tolist() == ["b", "e", "g"]
    X = frame.drop(columns="label")
    assert f1_score(frame["label"], model.predict(X), pos_label="fraud") > 0.8
    with pytest.raises(ValueError, match="feature names should match"):
        model.partial_fit(X.iloc[:, ::-1], frame["label"])


def test_a_shuffled_frame_keeps_its_labels_with_its_rows(fit, table):
    frame = as_frame(*table).assign(key=np.arange(2400) % 97)
    lazy = dd.from_pandas(frame, npartitions=4).shuffle("key", ignore_index=True)
    model = fit(SparseCWClassifier(), lazy[list("beg")], lazy["label"], ["legit", "fraud"])
    assert model.n_samples_seen_ == 2400
    assert model.score(frame[list("beg")], frame["label"]) > 0.93


@pytest.mark.parametrize(
    "estimator",
    [
        AdaptiveCostClassifier(shuffle=False),
        AdaptiveCostClassifier(shuffle=False, covariance="diagonal", max_features=3),
        COPAClassifier(shuffle=False),
    ],
    ids=repr,
)
def test_empty_and_one_class_partitions(fit, table, estimator):
    X, y = table
    order = np.r_[np.argsort(y[:600]), 600:2400]
    X, y, positives = X[order], y[order], int(y[:600].sum())
    sizes = (0, 0, 600 - positives, positives, 0, 0, 0, 0, 450, 0, 450, 1, 449, 0, 450, 0)
    model = fit(estimator, blocks(X, sizes), y, n_rounds=4)
    assert model.n_samples_seen_ == 2400
    assert f1_score(y, model.predict(X)) > 0.8


def test_raw_timestamps_cost_no_quality(fit, table):
    X, y = table
    X = np.c_[X, 1.7e9 + 60 * np.arange(len(y)), 1.7e12 + 6e4 * np.arange(len(y))]
    model = fit(AdaptiveCostClassifier(random_state=0), blocks(X, 150), y, n_rounds=4)
    assert f1_score(y, model.predict(X)) > 0.87


@pytest.mark.parametrize("budget", [None, 3])
@pytest.mark.parametrize("kind", ["constant", "nearly constant", "late", "new unit"])
def test_columns_that_go_by_partition(fit, kind, budget):
    rng = np.random.default_rng(0)
    X, site = rng.normal(size=(8000, 5)), np.arange(8000) // 1000
    if "constant" in kind:
        X[:, 4] = rng.normal(size=8)[site]
    elif kind == "late":
        X[site < 2, 4] = 0
    y = (X[:, 0] - X[:, 1] + 1.5 * X[:, 4] + rng.normal(0, 0.3, 8000) > 2).astype(int)
    X[:, 4] = {
        "constant": 2000 + 50 * X[:, 4],
        "nearly constant": 40 + X[:, 4] + 1e-5 * X[:, 3],
        "late": (site >= 2) * (40.75 + 0.03 * X[:, 4]),
        "new unit": np.where(site < 2, 1e3, 1e-3) * X[:, 4],
    }[kind]
    estimator = AdaptiveCostClassifier(max_features=budget, shuffle=False)
    model = fit(estimator, blocks(X, 1000), y, n_rounds=4)
    assert f1_score(y[2000:], model.predict(X[2000:])) > 0.85


def test_fewer_rows_than_the_warm_up_give_the_model_of_fit(fit, table):
    X, y = table
    estimator = AdaptiveCostClassifier(shuffle=False)
    model = fit(estimator, blocks(X[:100], (0, 1, 0, 0, 0, 99)), y[:100])
    estimator.fit(X[:100], y[:100])
    assert_allclose(model.decision_function(X), estimator.decision_function(X))


def test_missing_labels_are_refused(fit, table):
    X, y = table
    is_missing = np.arange(len(y)) == 1300
    masked = np.ma.array(y, mask=is_missing)
    for labels in [
        masked,
        da.from_array(masked, 1200),
        da.from_array(masked, 500),
        pa.array(y, mask=is_missing).dictionary_encode(),
        pd.Series(y, dtype="Int64").mask(is_missing),
    ]:
        with pytest.raises(ValueError, match="missing"):
            fit(SparseCWClassifier(), blocks(X, 1200), labels)


def test_arrays_from_one_parquet_frame_are_paired(client, fit, table, tmp_path):
    X, y = table
    frame = as_frame(X, y).assign(label=y)
    for k in range(6):
        frame[400 * k : 400 * (k + 1)].to_parquet(tmp_path / f"{k}.parquet")
    lazy = dd.read_parquet(tmp_path)
    rows, labels = lazy[list("abcdefgh")], lazy["label"]
    arrays = rows.to_dask_array(), labels.to_dask_array()
    assert arrays[0].npartitions != arrays[1].npartitions
    with client.as_current():
        counted = [each.to_dask_array().compute_chunk_sizes() for each in (rows, labels)]
    for pair in [arrays, counted, (arrays[0], labels), (rows, arrays[1])]:
        model = fit(SparseCWClassifier(), *pair, n_rounds=1)
        assert model.n_samples_seen_ == 2400
        assert np.mean((X @ model.coef_[0] + model.intercept_ > 0) == y) > 0.95
    with pytest.raises(ValueError, match=r"inconsistent numbers of samples: \[2400, \d+\]"):
        fit(SparseCWClassifier(), arrays[0], labels[labels > 0].to_dask_array())


def test_persisted_rows_stay_where_they_are(client, fit, table):
    frame = client.persist(dd.from_pandas(as_frame(*table), npartitions=16))
    client.gather(futures_of(frame))
    client.run(lambda dask_worker: dask_worker.transfer_incoming_log.clear())
    for n_rounds in 2, 12:
        X, y = frame.drop(columns="label"), frame["label"]
        fit(SparseCWClassifier(), X, y, ["legit", "fraud"], n_rounds)
    logs = client.run(lambda dask_worker: list(dask_worker.transfer_incoming_log))
    moved = {dask.utils.key_split(k) for log in logs.values() for e in log for k in e["keys"]}
    excerpts = {"first_rows", "spread_rows", "join"}
    assert {"Job", "learn_shard"} <= moved <= {"Job", "learn_shard", "add_up", *excerpts}


@pytest.mark.filterwarnings("error:Sending large graph")
def test_a_round_sends_the_graph_of_its_own_partitions_only(fit, table):
    X, y = table
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": X.nbytes // 2}):
        assert fit(SparseCWClassifier(), blocks(X), y, n_rounds=4).n_samples_seen_ == len(y)


def test_the_rare_class_is_positive(fit, table):
    X, y = table
    assert fit(AdaptiveCostClassifier(), blocks(X, 600), 1 - y).pos_label_ == 0


def test_warnings_reach_the_caller(fit, table):
    X, y = table
    X[1207, 2] = 1e30
    with pytest.warns(UserWarning, match="partition 2: .*row 7, column 2") as caught:
        model = fit(AdaptiveCostClassifier(prior="unit"), blocks(X, 600), y)
    assert [warning.filename for warning in caught] == [__file__]
    assert np.isfinite(model.coef_).all()


def test_progress_bar_and_current_client(client, table, capsys):
    X, y = table
    with client.as_current():
        fit_dask(SparseCWClassifier(verbose=1), blocks(X, 1200), y, classes=[0, 1], n_rounds=3)
    assert "6/6" in capsys.readouterr().err


def test_a_bad_partition_is_named(fit, table):
    X, y = table
    frame = as_frame(X, y)
    frame.loc[1510, "c"] = np.nan
    lazy = dd.from_pandas(frame, npartitions=8)
    with pytest.raises(ValueError, match=r"partition 5: .*NaN.* row 10, column 'c'"):
        fit(COPAClassifier(), lazy.drop(columns="label"), lazy["label"], ["legit", "fraud"])
    with pytest.raises(ValueError, match=r"partition 1: .*7"):
        fit(COPAClassifier(), blocks(X, 1200), np.r_[y[:-1], 7])

    def read(block, block_id=None):
        if block_id[0] == 3:
            raise OSError("the disk is gone")
        return block

    with pytest.raises(OSError, match=r"the disk is gone\nIn partition 3"):
        fit(COPAClassifier(), blocks(X).map_blocks(read, meta=X[:0]), y)
    assert fit(COPAClassifier(), blocks(X), y).n_samples_seen_ == 2400


def test_partitions_that_do_not_match_are_refused(fit, table):
    lazy = dd.from_pandas(as_frame(*table), npartitions=2)
    X, y = lazy.drop(columns="label"), lazy["label"]
    reordered = X.map_partitions(lambda part: part.iloc[:, ::-1], meta=X, enforce_metadata=False)
    for X_bad, y_bad, message in [
        (X, y.repartition(npartitions=3), "X has 2 partitions and y has 3"),
        (X[X["a"] > 0], y, r"partition \d: .*inconsistent numbers of samples"),
        (X, y.map_partitions(lambda part: part[::-1]), "same index in different orders"),
        (reordered, y, r"partition \d: X has the columns \['h'"),
        (X[X["a"] > 99], y[X["a"] > 99], "nothing to learn from"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit(SparseCWClassifier(), X_bad, y_bad, ["legit", "fraud"], n_rounds=1)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"estimator": SparseCWClassifier(half_life=100)}, ValueError, "merge .* half_life"),
        ({"estimator": AdaptiveCostClassifier(solver="batch")}, ValueError, "solver='batch'"),
        ({"estimator": COPAClassifier(covariance="identity")}, ValueError, "covariance='identity'"),
        ({"estimator": COPAClassifier(average=True)}, ValueError, "average=True"),
        ({"estimator": COPAClassifier(C=-1)}, ValueError, "C must"),
        ({"estimator": SGDClassifier()}, TypeError, "got SGDClassifier"),
        ({"n_rounds": 0}, ValueError, "n_rounds"),
        ({"classes": [1]}, ValueError, "at least 2 classes"),
        ({"client": "a name"}, TypeError, "client must be"),
        ({"client": None}, ValueError, "no client is open"),
        ({"X": np.ones((6, 2))}, TypeError, "X must be a Dask array or frame"),
        ({"X": da.ones(6)}, ValueError, "two dimensions"),
        ({"X": da.ones((6, 0))}, ValueError, "must have a column"),
        ({"X": da.ones((6, 2))[:, da.ones(2) > 0]}, ValueError, "compute_chunk_sizes"),
        ({"y": None}, TypeError, "y must be a Dask array or series"),
        ({"y": da.ones(5)}, ValueError, r"inconsistent numbers of samples: \[6, 5\]"),
        ({"y": da.ones((6, 2))}, ValueError, "1d array"),
    ],
)
def test_refusals(client, changes, error, message):
    arguments = {"estimator": COPAClassifier(), "X": da.ones((6, 2)), "y": da.ones(6)}
    with pytest.raises(error, match=message):
        fit_dask(**arguments | {"classes": [0, 1], "client": client} | changes)


def test_without_dask_the_error_says_what_to_install():
    code = (
        "import sys; sys.modules['dask'] = sys.modules['distributed'] = None; import skonline;"
        "skonline.distributed.fit_dask(skonline.COPAClassifier(), None, None, classes=[0, 1])"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "ImportError: fit_dask needs Dask. Install" in result.stderr


@pytest.mark.parametrize("n_partitions", [1, 3, 8, 33, 1000])
@pytest.mark.parametrize("n_threads", [0, 1, 4, 100])
def test_plan_takes_each_partition_once_and_keeps_threads_busy(n_partitions, n_threads):
    stages = list(plan(n_partitions, 8, n_threads, 1, np.random.RandomState(0)))
    assert sorted(k for stage in stages for k in stage.numbers) == list(range(n_partitions))
    assert sum(stage.n_parts for stage in stages) == 8
    assert min(len(stage.numbers) for stage in stages) >= min(n_partitions, max(n_threads, 1))
