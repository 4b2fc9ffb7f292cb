"""What the benchmark scripts share: loading data, timing, and printing tables."""

import argparse
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve
from sklearn.model_selection import train_test_split

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
# The tasks with one rare class.
TEXT_TASKS = (
    "news20:alt.atheism",
    "news20:comp.sys.ibm.pc.hardware",
    "news20:sci.crypt",
    "news20:talk.religion.misc",
    "ohsumed:C14",
    "ohsumed:C10",
    "ohsumed:C18",
    "reuters_r52:crude",
    "reuters_r52:interest",
    "reuters_r52:gold",
)
TABLE_TASKS = (
    "mammography:1",
    "adult:>50K",
    "bank_marketing:yes",
    "coil2000:1",
    "cover_binary:1",
    "letter_z:Z",
    "satimage_binary:damp grey soil",
)
FEWEST_ROWS = 20
# The paper's members and prior.
UNIT_PRIOR = {"prior": "unit", "members": "costs"}


def load_task(folder: Path, task: str) -> tuple[Any, np.ndarray]:
    """Read ``folder/NAME.npz`` for the task "NAME" or "NAME:CLASS".

    The first form keeps every class that has at least 20 rows; the second sets one class against
    the rest. A file holds `y` (positions in `classes`), and `X` or the parts of a CSR matrix.
    """
    name, _, positive = task.partition(":")
    with np.load(folder / f"{name}.npz") as stored:
        labels, classes = stored["y"], stored["classes"]
        if "X" in stored:
            X = stored["X"].astype(np.float64)
        else:
            parts = stored["data"].astype(np.float64), stored["indices"], stored["indptr"]
            X = sparse.csr_matrix(parts, shape=tuple(stored["shape"]))
    if positive:
        return X, (classes[labels] == positive).astype(np.int64)
    _, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
    common = counts >= FEWEST_ROWS
    return X[common[labels]], (common.cumsum() - 1)[labels[common[labels]]]


# scikit-learn 1.10 replaces logistic regression's C by alpha = 1/C, and deprecates liblinear.
HAS_ALPHA = "alpha" in LogisticRegression().get_params()


def penalty(C: float) -> dict[str, float]:
    """Return the argument that gives a `LogisticRegression` this C."""
    return {"alpha": 1 / C} if HAS_ALPHA else {"C": C}


def best_times(jobs: Mapping[str, Callable[[], object]], repeats: int = 7) -> dict[str, float]:
    """Return each job's least time in seconds. Jobs take turns, so they share any disturbance."""
    best = dict.fromkeys(jobs, np.inf)
    for _ in range(repeats):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, with floats to three decimals."""
    for row in (header, ["---"] * len(header), *rows):
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |")
    print(flush=True)


def rounded(value: float) -> str:
    """Format to three digits, with no exponent."""
    if np.isnan(value):
        return "–"
    return f"{float(f'{value:.3g}'):,g}" if value < 1000 else f"{float(f'{value:.3g}'):,.0f}"


def data_folder(description: str | None) -> Path:
    """Parse a command line whose one argument is the data folder."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="a folder of .npz files: see docs/benchmarks/")
    return parser.parse_args().data


def take(X: Any, rows: np.ndarray) -> Any:
    """Return these rows of a frame or a matrix."""
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def split(X: Any, y: np.ndarray, seed: int) -> list[Any]:
    """Return X_train, X_test, y_train, y_test: shuffled, stratified, with 30% held out."""
    return train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)


def best_f1_cut(y: np.ndarray, scores: np.ndarray) -> float:
    """Return the cut above which these scores give the highest F1."""
    precision, recall, cuts = precision_recall_curve(y, scores)
    f1 = precision * recall / np.maximum(precision + recall, 1e-12)
    best = f1[:-1].argmax()
    return float(cuts[best] + cuts[max(best - 1, 0)]) / 2
