"""skonline, with no tuning from outside."""

import pickle
from typing import Any

import numpy as np
from sklearn.base import clone

from entrants.base import Entrant
from skonline import AdaptiveCostClassifier, SparseCWClassifier


class Skonline(Entrant):
    def __init__(self, name: str, estimator: Any, takes_raw_columns: bool = True) -> None:
        self.name, self.takes_raw_columns = name, takes_raw_columns
        # The split has shuffled the rows, and every one-pass learner gets that same order.
        self.estimator = estimator.set_params(shuffle=False)

    def tune(self, rows: Any, y: np.ndarray, is_sparse: bool) -> None:
        self.fit_once(rows)

    def fit_once(self, rows: Any) -> None:
        self.model = clone(self.estimator).fit(*rows)

    def n_bytes_to_predict(self) -> float:
        return len(pickle.dumps(self.model.compact()))


def ensemble() -> Skonline:
    return Skonline("skonline", AdaptiveCostClassifier())


def ablation() -> list[Skonline]:
    """Return the default ensemble, and what is left of it without its costs or its cut."""
    estimators = {
        "One learner, equal costs, cut at 0": SparseCWClassifier(),
        "One learner, costs 3:1, cut at 0": AdaptiveCostClassifier(n_costs=1, threshold=0.0),
        "Eight costs, cut at 0 (ASCW)": AdaptiveCostClassifier(threshold=0.0),
        "One learner, costs 3:1, tuned cut": AdaptiveCostClassifier(n_costs=1),
        "Eight costs, tuned cut (the default)": AdaptiveCostClassifier(),
    }
    return [Skonline(name, estimator) for name, estimator in estimators.items()]


def covariances() -> list[Skonline]:
    """Return the ensemble with each covariance, for raw and for standardised columns."""
    return [
        Skonline(f'`"{kind}"`, {columns} columns', AdaptiveCostClassifier(covariance=kind), raw)
        for kind in ("full", "diagonal")
        for columns, raw in (("raw", True), ("standardised", False))
    ]
