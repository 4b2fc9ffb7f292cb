"""Set `fit_dask` beside one sequential pass: quality with a data folder, else time."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
from common import TABLE_TASKS, TEXT_TASKS, best_times, load_task, print_table, split
from distributed import Client, LocalCluster, wait
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import f1_score
from sklearn.preprocessing import minmax_scale

from skonline import AdaptiveCostClassifier, COPAClassifier
from skonline.distributed import fit_dask
from skonline.metrics import confusion_norm

N_ROUNDS, N_SHARDS = 8, 4
SEEDS = (0, 1, 2)
MULTICLASS_TEXT = ("reuters_r8", "ohsumed", "webkb")
MULTICLASS_TABLES = ("shuttle", "thyroid", "satimage", "wine_quality", "connect4")
SUITES = {
    "Text": (AdaptiveCostClassifier(), TEXT_TASKS),
    "Tables": (AdaptiveCostClassifier(), TABLE_TASKS),
    "Tables scaled to [0, 1], diagonal": (
        AdaptiveCostClassifier(covariance="diagonal"),
        TABLE_TASKS,
    ),
    "Text, 100 features": (AdaptiveCostClassifier(max_features=100), TEXT_TASKS),
    "Tables, 8 features": (AdaptiveCostClassifier(max_features=8), TABLE_TASKS),
    "COPA, text": (COPAClassifier(), MULTICLASS_TEXT),
    "COPA, tables": (COPAClassifier(), MULTICLASS_TABLES),
}
N_PARTITIONS, PARTITION_ROWS = 16, 125_000


@contextmanager
def local_client(n_workers: int, processes: bool = True) -> Iterator[Client]:
    with (
        LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            processes=processes,
            host="tcp://127.0.0.1",
            dashboard_address=None,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def in_partitions(X: Any, n_partitions: int) -> da.Array:
    parts = [X[rows] for rows in np.array_split(np.arange(X.shape[0]), n_partitions)]
    blocks = [da.from_delayed(dask.delayed(part), part.shape, meta=X[:0]) for part in parts]
    return da.concatenate(blocks)


def figures(estimator: Any, X: Any, y: np.ndarray, seed: int) -> list[float]:
    """Return the held-out figure of one pass, and that of shards."""
    X, X_test, y, y_test = split(X, y, seed)
    estimator = clone(estimator).set_params(random_state=seed)
    partitions = in_partitions(X, N_SHARDS * N_ROUNDS)
    merged = fit_dask(estimator, partitions, y, classes=np.unique(y), n_rounds=N_ROUNDS)
    measure = confusion_norm if isinstance(estimator, COPAClassifier) else f1_score
    return [measure(y_test, model.predict(X_test)) for model in (estimator.fit(X, y), merged)]


def quality_rows(folder: Path) -> Iterator[list[object]]:
    for name, (estimator, tasks) in SUITES.items():
        runs = []
        for task in tasks:
            X, y = load_task(folder, task)
            if estimator.covariance == "diagonal":
                X = minmax_scale(X)
            runs += [figures(estimator, X, y, seed) for seed in SEEDS]
        measure = "confusion norm" if isinstance(estimator, COPAClassifier) else "F1"
        yield [name, len(tasks), measure, *np.mean(runs, axis=0).tolist()]


def table_partition(seed: int) -> np.ndarray:
    return np.random.default_rng(seed).normal(size=(PARTITION_ROWS, 50))


def text_partition(seed: int) -> sparse.csr_matrix:
    """Draw 50 of 2²⁰ words for each row, by Zipf's law."""
    words = 2 ** np.random.default_rng(seed).uniform(0, 20, 50 * PARTITION_ROWS) - 1
    starts = np.arange(0, len(words) + 1, 50)
    values = np.full(len(words), 50**-0.5)
    X = sparse.csr_matrix((values, words.astype(np.int32), starts), (PARTITION_ROWS, 2**20))
    X.sum_duplicates()
    return X


def labels_of(X: Any) -> np.ndarray:
    """Make a tenth of the rows positive, by a noisy linear rule."""
    rng = np.random.default_rng(0)
    scores = X @ rng.normal(size=X.shape[1])
    scores += rng.normal(0, scores.std() / 3, len(scores))
    return scores > np.quantile(scores, 0.9)


def seconds_on_cluster(estimator: Any, make: Callable[[int], Any], n_workers: int) -> float:
    first = make(0)
    with local_client(n_workers) as client:
        parts = [dask.delayed(make)(seed) for seed in range(N_PARTITIONS)]
        X = da.concatenate([da.from_delayed(part, first.shape, meta=first[:0]) for part in parts])
        y = X.map_blocks(labels_of, drop_axis=1, meta=np.empty(0, bool))
        wait(held := client.persist([X, y]))
        job = {"fit": lambda: fit_dask(estimator, *held, classes=[False, True], n_rounds=N_ROUNDS)}
        return best_times(job, repeats=3)["fit"]


def seconds_alone(estimator: Any, make: Callable[[int], Any]) -> float:
    parts = [(X := make(seed), labels_of(X)) for seed in range(N_PARTITIONS)]

    def one_pass() -> None:
        model = clone(estimator)
        for X, y in parts:
            model.partial_fit(X, y, classes=[False, True])

    return best_times({"pass": one_pass}, repeats=3)["pass"]


def speed_rows() -> Iterator[list[object]]:
    estimator = AdaptiveCostClassifier(shuffle=False)
    for name, make in ("50 dense columns", table_partition), ("2²⁰ sparse columns", text_partition):
        alone = seconds_alone(estimator, make)
        one, two = (seconds_on_cluster(estimator, make, n_workers) for n_workers in (1, 2))
        seconds = (f"{value:.1f} s" for value in (alone, one, two))
        yield [name, *seconds, f"{one / two:.2f}", f"{alone / two:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="a folder of .npz files")
    if folder := parser.parse_args().data:
        header = ["Data", "Tasks", "Measure", "One pass", "`fit_dask`"]
        with local_client(1, processes=False):  # The model does not depend on where shards run.
            print_table(header, quality_rows(folder))
    else:
        header = ["Data", "`partial_fit`", "1 worker", "2 workers"]
        print_table([*header, "Speed-up on 1 worker", "On `partial_fit`"], speed_rows())


if __name__ == "__main__":
    main()
