"""What `half_life` earns on streams that drift, and what it costs on those that do not."""

from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from common import IMAGES, data_folder, load_task, print_table
from scipy import sparse
from sklearn.utils import Bunch, gen_batches

from skonline import AdaptiveCostClassifier, COPAClassifier, SparseCWClassifier
from skonline.plot import PrequentialDisplay
from skonline.stream import prequential_validate

ESTIMATORS = (AdaptiveCostClassifier, SparseCWClassifier, COPAClassifier)
HALF_LIVES = (None, 30_000, 10_000, 3000, 1000)
CHANGE_AT, N_ROWS, WINDOW = 50_000, 100_000, 10_000
N_PLANTED = 10


def label(half_life: int | None) -> str:
    return "None" if half_life is None else f"{half_life:,}"


def windowed_ap(model: Any, X: Any, y: np.ndarray) -> Bunch:
    return prequential_validate(model, X, y, scoring=["average_precision"], window=WINDOW)


def window_ending_at(result: Bunch, row: int) -> float:
    return result.history["average_precision_window"][result.history["n_samples"] == row].item()


def sudden_change(folder: Path) -> dict[str, Bunch]:
    """Mirror each column about its mean in mid-stream, and return the ensemble's results."""
    steady, y = (part[:N_ROWS] for part in load_task(folder, "cover_binary:1"))
    mirrored = np.vstack([steady[:CHANGE_AT], 2 * steady.mean(axis=0) - steady[CHANGE_AT:]])
    ends = [CHANGE_AT + k * WINDOW for k in (1, 2, 5)]
    rows, curves = [], {}
    for estimator in ESTIMATORS:
        for half_life in (None, 10_000, 3000):
            model = estimator(half_life=half_life)
            changed = windowed_ap(model, mirrored, y)
            unchanged = windowed_ap(model, steady, y).scores["average_precision"]
            recovery = [window_ending_at(changed, end) for end in ends]
            rows.append([f"`{estimator.__name__}`", label(half_life), *recovery, unchanged])
            if estimator is AdaptiveCostClassifier:
                curves[f"half_life={half_life}"] = changed
    spans = [f"Rows {(end - WINDOW) // 1000}k to {end // 1000}k" for end in ends]
    print_table(["Average precision", "`half_life`", *spans, "Steady stream"], rows)
    return curves


def natural_drift(folder: Path) -> None:
    rows = []
    for task in ("electricity", "weather", "bank_marketing:yes"):
        X, y = load_task(folder, task)
        for estimator in ESTIMATORS:
            results = [
                prequential_validate(estimator(half_life=half_life), X, y, scoring=["f1"])
                for half_life in HALF_LIVES
            ]
            scores = [result.scores["f1"] for result in results]
            rows.append([task.partition(":")[0], f"`{estimator.__name__}`", *scores])
    print_table(["F1", "`half_life`", *map(label, HALF_LIVES)], rows)


def moving_signal() -> tuple[Any, np.ndarray, np.ndarray]:
    """Return a stream whose informative columns change in mid-stream, and the later ones."""
    rng = np.random.default_rng(0)
    noise = sparse.random(N_ROWS, 5000, density=0.004, random_state=rng, data_rvs=np.ones)
    planted = rng.random((N_ROWS, 2, N_PLANTED)) < 0.05
    hits = np.append(planted[:CHANGE_AT, 0].sum(axis=1), planted[CHANGE_AT:, 1].sum(axis=1))
    y = (hits + rng.logistic(0, 0.2, N_ROWS) > 1.6).astype(np.int64)
    X = sparse.hstack([sparse.csr_matrix(planted.reshape(N_ROWS, -1)), noise], format="csr")
    return X, y, np.arange(N_PLANTED, 2 * N_PLANTED)


def selection_under_drift() -> None:
    X, y, informative = moving_signal()
    lags = (1000, 5000, 10_000, 20_000, 50_000)
    rows = []
    for estimator in (AdaptiveCostClassifier, SparseCWClassifier):
        for half_life in (None, 10_000, 3000):
            model, found = estimator(max_features=N_PLANTED, half_life=half_life), []
            for chunk in gen_batches(N_ROWS, 1000):
                model.partial_fit(X[chunk], y[chunk], classes=[0, 1])
                if chunk.stop - CHANGE_AT in lags:
                    found.append(model.get_support()[informative].sum())
            rows.append([f"`{estimator.__name__}`", label(half_life), *found])
    print_table(["New columns selected", "`half_life`", *(f"+{lag:,} rows" for lag in lags)], rows)


def draw(curves: dict[str, Bunch]) -> None:
    figure, ax = plt.subplots(figsize=(7, 3.4), layout="constrained")
    ax.axvline(CHANGE_AT, color="0.6", linestyle=":", label="columns mirrored")
    PrequentialDisplay.from_results(curves, windowed=True, ax=ax)
    ax.set_ylabel(f"Average precision, last {WINDOW:,} rows")
    figure.savefig(IMAGES / "drift.png", dpi=100)


def main() -> None:
    folder = data_folder(__doc__)
    draw(sudden_change(folder))
    natural_drift(folder)
    selection_under_drift()


if __name__ == "__main__":
    main()
