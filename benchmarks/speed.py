"""Time skonline as a share of SGDClassifier's time in the same run, input checks included."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import best_times, data_folder, load_task, print_table
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import SGDClassifier
from threadpoolctl import threadpool_limits

from skonline import AdaptiveCostClassifier, SparseCWClassifier

TEXT, TABLE = "news20:sci.crypt", "cover_binary:1"
SGD = SGDClassifier(shuffle=False)
N_CALLS = 1000
N_HASHED = 1 << 22


def one_pass(model: Any, X: Any, y: np.ndarray) -> Callable[[], object]:
    """Return a job that builds a new model and gives it all rows in one call."""
    kind, parameters = type(model), model.get_params()
    return lambda: kind(**parameters).partial_fit(X, y, classes=[0, 1])


def time_pass(name: str, model: Any, X: Any, y: np.ndarray, repeats: int = 15) -> list[object]:
    jobs = {"ours": one_pass(model, X, y), "sgd": one_pass(SGD, X, y)}
    jobs["floor"] = partial(X.dot, np.ones(X.shape[1]))
    ours, sgd, floor = best_times(jobs, repeats).values()
    return [
        name,
        f"{ours * 1e3:.1f}",
        f"{sgd * 1e3:.1f}",
        f"{ours / sgd:.2f}",
        f"{ours / floor:.1f}",
    ]


def hashed(X: sparse.csr_matrix) -> sparse.csr_matrix:
    """Scatter the columns over a far wider matrix, as a hasher would."""
    places = np.random.default_rng(0).choice(N_HASHED, X.shape[1], replace=False)
    parts = X.data, places[X.indices].astype(np.int32), X.indptr
    return sparse.csr_matrix(parts, shape=(X.shape[0], N_HASHED)).sorted_indices()


def repeated(X: sparse.csr_matrix, y: np.ndarray, times: int) -> tuple[Any, np.ndarray]:
    return sparse.vstack([X] * times, format="csr"), np.tile(y, times)


def passes(folder: Path) -> None:
    text, labels = load_task(folder, TEXT)
    ensemble, selecting = AdaptiveCostClassifier(), AdaptiveCostClassifier(max_features=100)
    first_release = AdaptiveCostClassifier(prior="unit", members="costs")
    rows = [
        time_pass("news20, ensemble", ensemble, text, labels),
        time_pass("news20, one learner", SparseCWClassifier(), text, labels),
        time_pass("news20, budget of 100", selecting, text, labels),
        time_pass("The same on ten times the rows", selecting, *repeated(text, labels, 10), 5),
        time_pass("news20 in 2²² columns, ensemble", ensemble, hashed(text), labels),
        time_pass("cover_binary, ensemble", ensemble, *load_task(folder, TABLE)),
        time_pass("adult, ensemble", ensemble, *load_task(folder, "adult:>50K")),
        time_pass("news20, ensemble with 0.1's settings", first_release, text, labels),
    ]
    print_table(["One pass", "ms", "SGD's ms", "Share of SGD", "Times `X @ w`"], rows)


def one_row(folder: Path) -> None:
    X, y = load_task(folder, TABLE)
    calls = [(X[row : row + 1], y[row : row + 1]) for row in range(N_CALLS)]
    models = [clone(m).partial_fit(X, y, classes=[0, 1]) for m in (AdaptiveCostClassifier(), SGD)]

    def repeat(model: Any, method: str, n_arguments: int) -> None:
        for call in calls:
            getattr(model, method)(*call[:n_arguments])

    rows = []
    for method, n_arguments in (("partial_fit", 2), ("predict", 1)):
        jobs = {repr(model): partial(repeat, model, method, n_arguments) for model in models}
        ours, sgd = (seconds / N_CALLS * 1e6 for seconds in best_times(jobs).values())
        rows.append([f"`{method}`", f"{ours:.0f}", f"{sgd:.0f}", f"{ours / sgd:.3f}"])
    print_table(["One row", "µs", "SGD's µs", "Share of SGD"], rows)


if __name__ == "__main__":
    data = data_folder(__doc__)
    with threadpool_limits(1):
        for section in (passes, one_row):
            section(data)
