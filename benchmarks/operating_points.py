"""How well thresholds, budgets and probabilities hold on rows that were not learnt."""

import argparse
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import TABLE_TASKS, TEXT_TASKS, load_task, print_table, split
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
from tasks import from_folder

from skonline import AdaptiveCostClassifier, StreamBoostClassifier
from skonline.metrics import FBeta, RecallAtAlertRate, RecallAtFPR, RecallAtPrecision
from skonline.preprocessing import TableEncoder
from skonline.stream import StreamPipeline

SUITES = {"text": TEXT_TASKS, "tables": TABLE_TASKS}
SEEDS = range(3)
FLOORS = (0.5, 0.7, 0.8, 0.9)
BETAS = (0.5, 2.0)
STREAMS = ("electricity", "weather", "bank_marketing:yes")
RAW_STREAMS = ("vehicle_fraud:fraud", "flight_delay:late", "intrusion:break_in", "bank_calls:yes")
MODELS = {"ensemble": AdaptiveCostClassifier, "boosting": StreamBoostClassifier}
BUDGETS = [RecallAtAlertRate(0.02), RecallAtFPR(0.1)]
# With fewer, chance alone would miss a rate by a fifth.
FEWEST_ALERTS = 100
FIRST_ROWS, CHUNK, LONGEST_STREAM = 1000, 1000, 100_000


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
        "warned": any("No threshold" in str(warning.message) for warning in caught),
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
    at_each_threshold = (
        (1 + beta**2) * precisions * recalls / (beta**2 * precisions + recalls + 1e-12)
    )
    return [
        fbeta_score(y_test, fit(X, y).predict(X_test), beta=beta),
        fbeta_score(y_test, tuned > 0, beta=beta),
        at_each_threshold.max(),
    ]


def print_betas(folder: Path) -> None:
    rows = []
    for suite, tasks in SUITES.items():
        by_split = [[try_beta(beta, *data) for beta in BETAS] for data in splits(folder, tasks)]
        for beta, means in zip(BETAS, np.mean(by_split, axis=0), strict=True):
            rows.append([suite, f"F{beta:g}", *means])
    print_table(["Data", "Score", "Tuned for F1", "Tuned by `FBeta`", "In hindsight"], rows)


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


def counted_rows(budget: Any, y: np.ndarray) -> np.ndarray:
    return y == 0 if isinstance(budget, RecallAtFPR) else np.ones(len(y), bool)


def spending(task: str, budget: Any, flagged: np.ndarray, y: np.ndarray, size: int) -> list[Any]:
    """Return the case's name, and the shares of the budget spent in all and in the worst chunk."""
    counted = counted_rows(budget, y)
    spent = np.add.reduceat(flagged * counted, np.arange(0, len(y), size))
    allowed = budget.rate * counted.sum()
    return [f"{task.partition(':')[0]}, {budget}", spent.sum() / allowed, spent.max() / allowed]


def large_budgets(y: np.ndarray) -> list[Any]:
    return [each for each in BUDGETS if each.rate * counted_rows(each, y).sum() >= FEWEST_ALERTS]


def held_out_rates(folder: Path, kind: Any) -> Iterator[list[Any]]:
    for task in TABLE_TASKS:
        X, X_test, y, y_test = split(*load_task(folder, task), seed=0)
        for budget in large_budgets(y_test):
            flagged = kind(objective=budget, random_state=0).fit(X, y).predict(X_test)
            yield spending(task, budget, flagged, y_test, len(y_test))


def stream_rates(folder: Path, kind: Any, tasks: Sequence[str], size: int) -> Iterator[list[Any]]:
    """Predict each chunk of a stream, and then learn from it."""
    for task in tasks:
        _, X, y = from_folder(folder, task)
        X, y = X[:LONGEST_STREAM], y[:LONGEST_STREAM]
        for budget in large_budgets(y[FIRST_ROWS:]):
            model, flagged = kind(objective=budget, pos_label=1, random_state=0), []
            if kind is AdaptiveCostClassifier and isinstance(X, pd.DataFrame):
                model = StreamPipeline([("encoder", TableEncoder()), ("model", model)])
            model.partial_fit(X[:FIRST_ROWS], y[:FIRST_ROWS], classes=[0, 1])
            for start in range(FIRST_ROWS, len(y), size):
                flagged.extend(model.predict(X[start : start + size]))
                model.partial_fit(X[start : start + size], y[start : start + size])
            yield spending(task, budget, np.array(flagged), y[FIRST_ROWS:], size)


def print_budgets(folder: Path) -> None:
    rows, misses = [], []
    for name, kind in MODELS.items():
        runs = {"held out": held_out_rates(folder, kind)}
        for form, tasks in (("numeric", STREAMS), ("raw", RAW_STREAMS)):
            runs[f"{form} streams"] = stream_rates(folder, kind, tasks, CHUNK)
        for how, cases in runs.items():
            found = pd.DataFrame(cases, columns=["case", "ratio", "worst_chunk"])
            near = found["ratio"].between(0.8, 1.2)
            spread = (f"{ratio:.2f}" for ratio in found["ratio"].quantile([0, 0.5, 1]))
            rows.append([name, how, f"{near.sum()} of {len(near)}", *spread])
            misses += [[name, how, *miss] for miss in found[~near].itertuples(index=False)]
    print_table(["Model", "Rows", "Within a fifth", "Lowest", "Median", "Highest"], rows)
    print_table(["Model", "Rows", "Miss", "Realised / asked", "In the worst chunk"], misses)


PARTS = {
    "betas": print_betas,
    "floors": print_floors,
    "budgets": print_budgets,
    "calibration": print_calibration,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of .npz files")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    for name in arguments.parts:
        PARTS[name](arguments.data)


if __name__ == "__main__":
    main()
