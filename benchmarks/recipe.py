"""The default ensemble on raw columns against a hand-made streaming recipe, test-then-train."""

from typing import Any, Self

import numpy as np
from common import best_f1_cut, data_folder, load_task, print_table
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import SGDClassifier
from sklearn.preprocessing import StandardScaler

from skonline import AdaptiveCostClassifier
from skonline.stream import make_stream_pipeline, prequential_validate

TASKS = ("cover_binary:1", "mammography:1", "bank_marketing:yes", "electricity", "weather")
MOST_ROWS = 100_000


class Recipe(ClassifierMixin, BaseEstimator):
    """A running scaler, logistic SGD at a constant rate, and the best cut of recent scores.

    The scores are out of sample: each chunk is scored before it is learnt. Labels are 0 and 1.
    """

    def __init__(self, rate: float = 0.01, n_scores: int = 20_000) -> None:
        self.rate = rate
        self.n_scores = n_scores

    def fit(self, X: Any, y: np.ndarray) -> Self:
        sgd = SGDClassifier("log_loss", learning_rate="constant", eta0=self.rate, random_state=0)
        self.classes_ = np.array([0, 1])
        self.model_ = make_stream_pipeline(StandardScaler(), sgd).partial_fit(X, y, self.classes_)
        self.scores_, self.labels_, self.cut_ = np.empty(0), y[:0], 0.0
        return self

    def partial_fit(self, X: Any, y: np.ndarray, classes: Any = None) -> Self:
        if not hasattr(self, "model_"):
            return self.fit(X, y)
        self.scores_ = np.append(self.scores_, self.model_.decision_function(X))[-self.n_scores :]
        self.labels_ = np.append(self.labels_, y)[-self.n_scores :]
        if self.labels_.any():
            self.cut_ = best_f1_cut(self.labels_, self.scores_)
        self.model_.partial_fit(X, y)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        return self.model_.decision_function(X) - self.cut_

    def predict(self, X: Any) -> np.ndarray:
        return (self.decision_function(X) > 0).astype(np.int64)


def main() -> None:
    folder = data_folder(__doc__)
    models = {
        "recipe": Recipe(),
        "default": AdaptiveCostClassifier(),
        "`half_life=3000`": AdaptiveCostClassifier(half_life=3000),
    }
    metrics = {"f1": "F1", "average_precision": "AP"}
    rows = []
    for task in TASKS:
        X, y = (part[:MOST_ROWS] for part in load_task(folder, task))
        scores = [
            prequential_validate(model, X, y, scoring=list(metrics), chunk_size=1000).scores
            for model in models.values()
        ]
        figures = [each[metric] for metric in metrics for each in scores]
        rows.append([task.partition(":")[0], *figures])
    columns = [f"{title}, {name}" for title in metrics.values() for name in models]
    print_table(["Stream", *columns], rows)


if __name__ == "__main__":
    main()
