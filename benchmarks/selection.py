"""Feature selection under a budget, beside batch L1, chi² and truncated SGD.

Prints the quality on text at three class ratios, how the chosen cost compares with fixed ones, and
how many planted features each method finds. docs/feature-selection.md gives the method.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import TEXT_TASKS, data_folder, load_task, print_table, split
from imbalance import RATIOS, at_ratio
from planted import N_SIGNALS, make_planted
from selection_peers import (
    Scorer,
    chi2_columns,
    l1_columns,
    largest_sgd_weights,
    refitted,
    truncated_sgd,
)
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from skonline import AdaptiveCostClassifier, SparseCWClassifier

BUDGETS = (20, 100, 500)
COST_BUDGET = 100
PLANTED_ROWS = (2_000, 5_000, 20_000, 50_000)
PLANTED_SEEDS = range(3)

ENSEMBLE, L1, CHI2, SGD = "Ensemble, row solver", "Batch L1", "Chi²", "Truncated SGD"
OURS = {
    ENSEMBLE: AdaptiveCostClassifier,
    "Ensemble, batch solver": partial(AdaptiveCostClassifier, solver="batch"),
    "One learner, row solver": SparseCWClassifier,
    "One learner, batch solver": partial(SparseCWClassifier, solver="batch"),
}


def fit(make: Callable[..., Any], X: Any, y: np.ndarray, budget: int, **options: Any) -> Any:
    """Make one pass over rows that are already shuffled."""
    return make(max_features=budget, shuffle=False, **options).fit(X, y)


def learn(method: str, X: Any, y: np.ndarray, budget: int) -> Scorer:
    if method in OURS:
        return fit(OURS[method], X, y, budget).decision_function
    if method == SGD:
        return truncated_sgd(X, y, budget)
    return refitted(select(method, X, y, budget), X, y)


def select(method: str, X: Any, y: np.ndarray, budget: int) -> np.ndarray:
    if method in OURS:
        return fit(OURS[method], X, y, budget).get_support(indices=True)
    if method == SGD:
        return largest_sgd_weights(X, y, budget)[0]
    return {L1: l1_columns, CHI2: chi2_columns}[method](X, y, budget)


def problems(folder: Path) -> Iterator[tuple[str, int, list[Any]]]:
    """Yield each task's name, a class ratio, and the split at that ratio."""
    for seed, task in enumerate(tqdm(TEXT_TASKS, leave=False, disable=None)):
        X, y = load_task(folder, task)
        for ratio in RATIOS:
            yield task, ratio, split(*at_ratio(X, y, ratio, seed), seed)


def measure_quality(folder: Path) -> pd.DataFrame:
    runs: list[dict[str, Any]] = []
    for task, ratio, (X, X_test, y, y_test) in problems(folder):
        if not runs:
            for method in OURS:  # Compile before the clock runs.
                learn(method, X, y, BUDGETS[0])
        for budget, method in product(BUDGETS, [*OURS, L1, CHI2, SGD]):
            start = time.process_time()
            scorer = learn(method, X, y, budget)
            seconds, scores = time.process_time() - start, scorer(X_test)
            figures = {
                "F1": f1_score(y_test, scores > 0),
                "AUROC": roc_auc_score(y_test, scores),
                "AUPRC": average_precision_score(y_test, scores),
            }
            key = {"task": task, "ratio": ratio, "budget": budget, "method": method}
            runs.append(key | figures | {"seconds": seconds})
    return pd.DataFrame(runs)


def print_quality(runs: pd.DataFrame) -> None:
    columns = list(product(["F1", "AUROC", "AUPRC"], RATIOS))
    header = [*(f"{measure} 1:{ratio}" for measure, ratio in columns), "ms"]
    for budget, of_budget in runs.groupby("budget"):
        rows = []
        for method, part in of_budget.groupby("method", sort=False):
            means = [part[measure][part.ratio == ratio].mean() for measure, ratio in columns]
            rows.append([method, *means, f"{1000 * part.seconds.mean():,.0f}"])
        print_table([f"{budget} words", *header], rows)

    f1 = runs.pivot_table("F1", index="task", columns="method")
    for peer in (L1, CHI2, SGD):
        lead = f1[ENSEMBLE] - f1[peer]
        print(f"The ensemble's lead in F1 over {peer}: {lead.mean():+.3f} ± {lead.sem():.3f}")
    print()


def compare_costs(X: Any, X_test: Any, y: np.ndarray, y_test: np.ndarray) -> dict[str, float]:
    """Return the F1 of the ensemble, and of single learners that have its members' costs."""

    def f1(model: Any) -> float:
        return f1_score(y_test, model.predict(X_test))

    ensemble = fit(AdaptiveCostClassifier, X, y, COST_BUDGET, threshold=0.0)
    fixed = [
        f1(fit(SparseCWClassifier, X, y, COST_BUDGET, C=ensemble.C, class_weight={1: pos, 0: neg}))
        for pos, neg in ensemble.costs_
    ]
    return {
        "Best fixed cost, in hindsight": max(fixed),
        "Chosen cost": f1(ensemble),
        "Mean of the fixed costs": np.mean(fixed),
        "Worst fixed cost": min(fixed),
        "Chosen cost and tuned cut": f1(fit(AdaptiveCostClassifier, X, y, COST_BUDGET)),
    }


def print_costs(folder: Path) -> None:
    runs = [{"ratio": ratio, **compare_costs(*parts)} for _, ratio, parts in problems(folder)]
    means = pd.DataFrame(runs).groupby("ratio").mean()
    header = [f"F1 at {COST_BUDGET} words", *(f"1:{ratio}" for ratio in RATIOS)]
    print_table(header, means.T.itertuples())


def print_recovery() -> None:
    rows = {method: [method] for method in [*OURS, L1, CHI2, SGD]}
    for n_rows in tqdm(PLANTED_ROWS, leave=False, disable=None):
        draws = [make_planted(n_rows, seed) for seed in PLANTED_SEEDS]
        for method, row in rows.items():
            found = [draw.n_recovered(select(method, draw.X, draw.y, N_SIGNALS)) for draw in draws]
            row.append(", ".join(map(str, found)))
    header = [f"Found, of {N_SIGNALS}", *(f"{n_rows:,} rows" for n_rows in PLANTED_ROWS)]
    print_table(header, rows.values())


def main() -> None:
    folder = data_folder(__doc__)
    threadpool_limits(1)
    print_quality(measure_quality(folder))
    print_costs(folder)
    print_recovery()


if __name__ == "__main__":
    main()
