"""skonline beside scikit-learn, river, Vowpal Wabbit and imbalanced-learn: quality and costs.

docs/benchmarks.md gives the method. Without a data folder, it runs on scikit-learn's small tables.
"""

import argparse
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from common import IMAGES, TABLE_TASKS, TEXT_TASKS, load_task, print_table, split
from entrants import ours
from entrants.base import Entrant, prepare_process
from entrants.costs import measure_costs
from entrants.resampling import Resampling
from entrants.river_linear import River
from entrants.scikit import BatchLogistic, Boosting, DefaultSGD, TunedSGD
from entrants.vowpal import VowpalFromCache, VowpalFromPython
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.metrics import average_precision_score, f1_score
from sklearn.preprocessing import StandardScaler
from tqdm import tqdm

OURS = ours.ensemble().name
ONE_PASS = (ours.ensemble, DefaultSGD, TunedSGD, River, VowpalFromCache)
BATCH = (BatchLogistic, Resampling, Boosting)


class Task(NamedTuple):
    name: str
    X: Any
    y: np.ndarray

    @property
    def kind(self) -> str:
        return "Text" if sparse.issparse(self.X) else "Tables"


def shipped_tasks() -> list[Task]:
    X, digit = load_digits(return_X_y=True)
    tasks = [Task(f"digits:{k}", X, (digit == k).astype(np.int64)) for k in (3, 8, 9)]
    X, benign = load_breast_cancer(return_X_y=True)
    return [*tasks, Task("breast_cancer:malignant", X, 1 - benign)]


def standardise(X: np.ndarray, X_test: np.ndarray) -> list[np.ndarray]:
    """Leave 0/1 columns alone: online learners are faster on them, and rare ones stay small."""
    scaler, is_flag = StandardScaler().fit(X), np.isin(X, [0, 1]).all(axis=0)
    return [np.where(is_flag, part, scaler.transform(part)) for part in (X, X_test)]


def deal(
    entrants: Sequence[Entrant], task: Task, seed: int
) -> Iterator[tuple[Entrant, Any, Any, np.ndarray, np.ndarray]]:
    """Yield each entrant that can take the task, with its X_train, X_test, y_train and y_test."""
    *raw, y, y_test = split(task.X, task.y, seed)
    scaled = raw if sparse.issparse(task.X) else standardise(*raw)
    for entrant in entrants:
        if entrant.takes_sparse or not sparse.issparse(task.X):
            X, X_test = raw if entrant.takes_raw_columns else scaled
            yield entrant, X, X_test, y, y_test


def measure_quality(entrants: list[Entrant], tasks: list[Task], n_splits: int) -> pd.DataFrame:
    """Return F1, AP and the seconds of all tuning and learning, as means over the splits."""
    runs, warm = [], set()
    for task in tqdm(tasks, leave=False, disable=None):
        for seed in range(n_splits):
            for entrant, X, X_test, y, y_test in deal(entrants, task, seed):
                if (task.kind, entrant.name) not in warm:
                    warm.add((task.kind, entrant.name))
                    entrant.warm_up(X, y)
                rows = entrant.convert(X, y)
                start = time.perf_counter()
                entrant.tune(rows, y, sparse.issparse(X))
                seconds = time.perf_counter() - start
                scores = entrant.scores(entrant.convert(X_test, y_test))
                f1 = f1_score(y_test, scores > entrant.cut)
                ap = average_precision_score(y_test, scores)
                runs.append([task.kind, task.name, entrant.name, f1, ap, seconds])
    keys = ["kind", "task", "learner"]
    return (
        pd.DataFrame(runs, columns=[*keys, "f1", "ap", "seconds"]).groupby(keys, sort=False).mean()
    )


def by_learner(results: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return for each kind of data the mean quality and the total time over its tasks."""
    summary = {"f1": "mean", "ap": "mean", "seconds": "sum"}
    return {
        kind: part.groupby("learner", sort=False).agg(summary)
        for kind, part in results.groupby("kind", sort=False)
    }


def rounded(value: float) -> str:
    """Format to three digits, with no exponent."""
    if np.isnan(value):
        return "–"
    return f"{float(f'{value:.3g}'):,g}" if value < 1000 else f"{float(f'{value:.3g}'):,.0f}"


def print_quality(results: pd.DataFrame) -> None:
    for kind, table in by_learner(results).items():
        rows = [
            [name, f1, ap, rounded(seconds), rounded(seconds / table.seconds[OURS])]
            for name, f1, ap, seconds in table.itertuples()
        ]
        print_table([kind, "F1", "AP", "Seconds", "Times skonline's"], rows)


def print_tasks(results: pd.DataFrame) -> None:
    rows = []
    for task, part in results.groupby("task", sort=False):
        table = part.droplevel(["kind", "task"])
        f1 = [table.f1.get(name, "–") for name in (OURS, BatchLogistic.name, Boosting.name)]
        own, batch = table.seconds[[OURS, BatchLogistic.name]]
        rows.append([task, *f1, rounded(1000 * own), rounded(batch / own)])
    header = ["Task", "skonline F1", "Batch F1", "Boosting F1", "skonline, ms", "Batch, times that"]
    print_table(header, rows)


def print_variants(title: str, results: pd.DataFrame) -> None:
    table = pd.concat(
        {kind: part[["f1", "ap"]] for kind, part in by_learner(results).items()}, axis=1
    )
    header = [f"{kind} {metric.upper()}" for kind, metric in table.columns]
    print_table([title, *header], table.itertuples())


def print_costs(task: Task) -> None:
    entrants = [make() for make in (*ONE_PASS, VowpalFromPython, *BATCH)]
    costs = {each.name: measure_costs(each, *data) for each, *data in deal(entrants, task, seed=0)}
    rows = [[name, *map(rounded, figures.values())] for name, figures in costs.items()]
    print_table([task.name, *costs[OURS]], rows)


def draw(results: pd.DataFrame) -> None:
    summaries = by_learner(results)
    figure, axes = plt.subplots(1, len(summaries), figsize=(9, 3.8), layout="constrained")
    for ax, (kind, table) in zip(axes, summaries.items(), strict=True):
        for k, (name, f1, _, seconds) in enumerate(table.itertuples()):
            marker, size = ("*", 16) if name == OURS else ("oosD^vPX"[k], 7)
            ax.plot(seconds, f1, marker, color=f"C{k}", markersize=size, label=name)
        n_tasks = len(results.loc[kind]) // len(table)
        ax.set(title=f"{kind}: {n_tasks} tasks", xscale="log", xlabel="Seconds to learn and tune")
        ax.set_ylabel("Mean F1 on held-out rows")
        ax.xaxis.set_major_formatter("{x:g}")
        ax.margins(0.1)
        ax.grid(alpha=0.3)
    figure.legend(handles=axes[-1].lines, loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(IMAGES / "comparison.png", dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="a folder of .npz files")
    parser.add_argument("--tasks", nargs="+", metavar="NAME:CLASS", help="in place of the usual 17")
    parser.add_argument("--splits", type=int, default=3, help="train-test splits of each task")
    args = parser.parse_args()
    if args.data:
        names = args.tasks or [*TEXT_TASKS, *TABLE_TASKS]
        tasks = [Task(name, *load_task(args.data, name)) for name in names]
    elif args.tasks:
        parser.error("--tasks needs a data folder")
    else:
        tasks = shipped_tasks()
    prepare_process()

    results = measure_quality([make() for make in (*ONE_PASS, *BATCH)], tasks, args.splits)
    print_quality(results)
    print_tasks(results)
    if args.data and not args.tasks:
        draw(results)
    print_variants("Ablation", measure_quality(ours.ablation(), tasks, args.splits))
    if tables := [task for task in tasks if task.kind == "Tables"]:
        print_variants("Covariance", measure_quality(ours.covariances(), tables, args.splits))
    for kind in by_learner(results):
        print_costs(
            max((task for task in tasks if task.kind == kind), key=lambda task: len(task.y))
        )


if __name__ == "__main__":
    main()
