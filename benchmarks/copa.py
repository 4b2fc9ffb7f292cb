"""COPA beside its original form, softmax regression and SGD, on skewed multiclass data.

Also measures its options, Nystroem features and one pass over news20, and draws its boundaries.
"""

import time
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import IMAGES, best_times, data_folder, load_task, print_table, split
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import balanced_accuracy_score, f1_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from skonline import AdaptiveCostClassifier, COPAClassifier
from skonline.metrics import confusion_norm, get_scorer

TASKS = {
    "Text": ("reuters_r8", "ohsumed", "webkb"),
    "Tables": ("shuttle", "thyroid", "satimage", "wine_quality", "connect4"),
}
N_SPLITS = 3
FIGURES = ["Norm", "Balanced accuracy", "Macro F1", "ms"]
COPA, SOFTMAX = "COPA", "Batch softmax, balanced"


def copa(**options: Any) -> COPAClassifier:
    return COPAClassifier(shuffle=False, **options)  # The splits are shuffled already.


def softmax(class_weight: str | None = "balanced", C: float = 1.0) -> LogisticRegression:
    return LogisticRegression(C=C, class_weight=class_weight, max_iter=200)


def scaled(*steps: Any) -> Pipeline:
    return make_pipeline(StandardScaler(), *steps)


def entrants(X: Any) -> dict[str, Any]:
    """Whatever needs columns of like scale gets a table standardised."""
    is_text = sparse.issparse(X)
    prepared = make_pipeline if is_text else scaled
    original = copa(
        covariance="identity", margin="absolute", class_weight="inverse_square", tune_offsets=False
    )
    grid = {"C": [1, 1e2, 1e4, 1e6], "average": [False, True]}
    searched = GridSearchCV(original, grid, scoring=get_scorer("neg_confusion_norm"), cv=3)
    return {
        COPA: copa(),
        "The poster's form": prepared(original),
        "The poster's form, tuned": prepared(searched),
        SOFTMAX: prepared(softmax()),
        "Batch softmax, unweighted": prepared(softmax(None)),
        "SGD, balanced": prepared(
            SGDClassifier(class_weight="balanced", max_iter=1, shuffle=False)
        ),
        "`AdaptiveCostClassifier`": AdaptiveCostClassifier(shuffle=False),
    }


def variants(X: Any) -> dict[str, Any]:
    return {
        "`tune_offsets=False`": copa(tune_offsets=False),
        "`class_weight=None`": copa(class_weight=None),
        "`average=True`": copa(average=True),
        "The other `margin`": copa(margin="relative" if sparse.issparse(X) else "absolute"),
    }


def measure(models: Mapping[str, Any], X: Any, y: np.ndarray) -> pd.DataFrame:
    """Return each model's `FIGURES`, as means over the splits."""
    splits, means = [split(X, y, seed) for seed in range(N_SPLITS)], {}
    for name, model in models.items():
        runs = []
        for X_train, X_test, y_train, y_test in splits:
            start = time.process_time()
            fitted = clone(model).fit(X_train, y_train)
            ms, predicted = 1000 * (time.process_time() - start), fitted.predict(X_test)
            recall = balanced_accuracy_score(y_test, predicted)
            f1 = f1_score(y_test, predicted, average="macro")
            runs.append([confusion_norm(y_test, predicted), recall, f1, ms])
        *figures, times = np.transpose(runs)
        means[name] = [*np.mean(figures, axis=1), times.min()]  # The first fit may compile.
    return pd.DataFrame.from_dict(means, orient="index", columns=FIGURES)


def print_figures(title: str, table: pd.DataFrame) -> None:
    rows = ([*row, f"{ms:,.0f}"] for *row, ms in table.itertuples())
    print_table([title, *FIGURES], rows)


def print_quality(folder: Path) -> None:
    norms = []
    for kind, tasks in TASKS.items():
        tables = []
        for task in tqdm(tasks, leave=False, disable=None):
            X, y = load_task(folder, task)
            tables.append(table := measure(entrants(X) | variants(X), X, y))
            counts = np.bincount(y)
            skew = f"{counts.max() / counts.min():,.0f}"
            norms.append([task, len(counts), skew, *table["Norm"][[COPA, SOFTMAX]]])
        means = sum(tables) / len(tables)
        print_figures(kind, means.loc[list(entrants(X))])
        print_figures(f"{kind}, COPA with", means.loc[list(variants(X))])
    print_table(["Norm", "Classes", "Largest / smallest", COPA, SOFTMAX], norms)


def print_kernel_features(folder: Path) -> None:
    def curved(n_components: int, model: Any) -> Pipeline:
        return scaled(Nystroem(n_components=n_components, random_state=0), model)

    models = {
        "COPA on the raw columns": copa(),
        **{f"{n} components, COPA": curved(n, copa()) for n in (100, 250, 500)},
        '500 components, COPA, `covariance="full"`': curved(500, copa(covariance="full")),
        "250 components, batch softmax, balanced, `C=100`": curved(250, softmax(C=100)),
        "Exact RBF `SVC`, balanced, `C=10`": scaled(SVC(C=10, class_weight="balanced")),
    }
    print_figures("satimage", measure(models, *load_task(folder, "satimage")))


def print_speed(folder: Path) -> None:
    X, y = load_task(folder, "news20")
    classes = np.unique(y)
    times = best_times(
        {
            COPA: lambda: COPAClassifier().partial_fit(X, y, classes),
            "SGD": lambda: SGDClassifier(shuffle=False).partial_fit(X, y, classes),
        }
    )
    rows = ([name, f"{1000 * t:.0f}", f"{t / times['SGD']:.2f}"] for name, t in times.items())
    print_table(["One pass over news20", "ms", "Times SGD's"], rows)


def draw_boundaries() -> None:
    blobs = {"centers": [[0, 0], [3.5, 0], [1.5, 3]], "cluster_std": 1.0}
    sizes = np.array([5000, 100, 25])
    X, y = make_blobs(sizes, random_state=0, **blobs)
    X_test, y_test = make_blobs(100 * sizes, random_state=1, **blobs)
    colours = ListedColormap(["tab:blue", "tab:orange", "tab:green"])
    figure = Figure(figsize=(8, 4), layout="constrained")
    models = {"Softmax regression": softmax(None), COPA: copa()}
    for ax, (name, model) in zip(figure.subplots(1, 2), models.items(), strict=True):
        predicted = model.fit(X, y).predict(X_test)
        across, up = np.meshgrid(*np.linspace(X.min(axis=0) - 0.5, X.max(axis=0) + 0.5, 600).T)
        regions = model.predict(np.column_stack([across.ravel(), up.ravel()]))
        ax.pcolormesh(across, up, regions.reshape(up.shape), cmap=colours, alpha=0.2)
        for label, size in enumerate(sizes):
            ax.scatter(*X[y == label].T, s=3 if size > 1000 else 14, color=colours(label), lw=0)
        error, norm = np.mean(predicted != y_test), confusion_norm(y_test, predicted)
        ax.set(title=f"{name}: error {error:.1%}, norm {norm:.2f}", xticks=[], yticks=[])
    figure.savefig(IMAGES / "copa-boundaries.png", dpi=90)


def main() -> None:
    folder = data_folder(__doc__)
    warnings.simplefilter("ignore", ConvergenceWarning)  # SGD is held to one pass on purpose.
    threadpool_limits(1)
    draw_boundaries()
    print_quality(folder)
    print_kernel_features(folder)
    print_speed(folder)


if __name__ == "__main__":
    main()
