"""How well the ensemble's cuts and probabilities hold on rows that it has not seen."""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import TABLE_TASKS, TEXT_TASKS, data_folder, load_task, print_table, split
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import (
    fbeta_score,
    log_loss,
    precision_recall_curve,
    precision_score,
    recall_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skonline import AdaptiveCostClassifier
from skonline.metrics import FBeta, RecallAtPrecision

SUITES = {"text": TEXT_TASKS, "tables": TABLE_TASKS}
SEEDS = range(5)
FLOORS = (0.5, 0.7, 0.8, 0.9)
BETAS = (0.5, 2.0)


def splits(folder: Path, tasks: Sequence[str]) -> Iterator[list[Any]]:
    for task in tasks:
        X, y = load_task(folder, task)
        for seed in SEEDS:
            yield split(X, y, seed)


def fit(X: Any, y: np.ndarray, **options: Any) -> AdaptiveCostClassifier:
    return AdaptiveCostClassifier(shuffle=False, **options).fit(X, y)


def try_floor(p: float, X: Any, X_test: Any, y: np.ndarray, y_test: np.ndarray) -> dict[str, Any]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = fit(X, y, objective=RecallAtPrecision(p))
    scores = model.decision_function(X_test)
    precisions, recalls, _ = precision_recall_curve(y_test, scores)
    return {
        "warned": any("No cut" in str(warning.message) for warning in caught),
        "precision": precision_score(y_test, scores > 0, zero_division=0.0),
        "recall": recall_score(y_test, scores > 0),
        "hindsight": recalls[precisions >= p].max(),
    }


def print_floors(folder: Path) -> None:
    rows = []
    for suite, tasks in SUITES.items():
        by_split = [[try_floor(p, *data) for p in FLOORS] for data in splits(folder, tasks)]
        for p, results in zip(FLOORS, zip(*by_split, strict=True), strict=True):
            runs = pd.DataFrame(results)
            promised = runs[~runs["warned"]]
            held = (promised["precision"] >= p).sum()
            rows.append(
                [
                    *(suite, f"{p:g}", runs["warned"].sum()),
                    f"{held} of {len(promised)} ({held / len(promised):.0%})",
                    *(promised["precision"].median(), promised["precision"].min()),
                    *(promised["recall"].mean(), promised["hindsight"].mean()),
                ]
            )
    header = ["Data", "p", "Warned", "Floor held", "Median precision", "Lowest precision"]
    print_table([*header, "Recall", "Recall in hindsight"], rows)


def try_beta(beta: float, X: Any, X_test: Any, y: np.ndarray, y_test: np.ndarray) -> list[float]:
    tuned = fit(X, y, objective=FBeta(beta)).decision_function(X_test)
    precisions, recalls, _ = precision_recall_curve(y_test, tuned)
    at_each_cut = (1 + beta**2) * precisions * recalls / (beta**2 * precisions + recalls + 1e-12)
    return [
        fbeta_score(y_test, fit(X, y).predict(X_test), beta=beta),
        fbeta_score(y_test, tuned > 0, beta=beta),
        at_each_cut.max(),
    ]


def print_betas(folder: Path) -> None:
    rows = []
    for suite, tasks in SUITES.items():
        by_split = [[try_beta(beta, *data) for beta in BETAS] for data in splits(folder, tasks)]
        for beta, means in zip(BETAS, np.mean(by_split, axis=0), strict=True):
            rows.append([suite, f"F{beta:g}", *means])
    print_table(["Data", "Score", "Tuned for F1", "Tuned by `FBeta`", "Cut in hindsight"], rows)


def log_losses(X: Any, X_test: Any, y: np.ndarray, y_test: np.ndarray) -> list[float]:
    batch = make_pipeline(StandardScaler(), LogisticRegression(solver="newton-cholesky"))
    models = fit(X, y, calibrate=True), batch.fit(X, y)
    return [log_loss(y_test, model.predict_proba(X_test)) for model in models]


def print_calibration(folder: Path) -> None:
    rows = []
    for task in TABLE_TASKS:
        ours, batch = np.mean([log_losses(*data) for data in splits(folder, [task])], axis=0)
        name = task.partition(":")[0]
        rows.append([name, f"{ours:.4f}", f"{batch:.4f}", f"{ours / batch - 1:+.1%}"])
    print_table(["Log loss", "`calibrate=True`", "Batch logistic regression", "Difference"], rows)


def main() -> None:
    folder = data_folder(__doc__)
    print_floors(folder)
    print_betas(folder)
    print_calibration(folder)


if __name__ == "__main__":
    main()
