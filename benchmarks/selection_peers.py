"""What a scikit-learn user would do to get a linear model of a few columns."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from common import best_f1_cut
from entrants.scikit import BatchLogistic
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import chi2
from sklearn.linear_model import SGDClassifier
from sklearn.svm import LinearSVC

Scorer = Callable[[Any], np.ndarray]  # from rows to scores, which are above 0 for a positive

_MOST_DOUBLINGS = 12
_BISECTIONS = 2


def _largest(values: np.ndarray, budget: int) -> np.ndarray:
    """Return the positions of up to `budget` positive values, the largest first."""
    top = np.argsort(-values, kind="stable")[:budget]
    return top[values[top] > 0]


def l1_columns(X: Any, y: np.ndarray, budget: int) -> np.ndarray:
    """Search for the strongest L1 penalty that leaves a linear SVM `budget` weights."""

    def sizes(C: float) -> np.ndarray:
        svm = LinearSVC(penalty="l1", C=C, tol=1e-3, max_iter=100, random_state=0)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return abs(svm.fit(X, y).coef_[0])

    # Where the first weight enters. `l1_min_c` is far lower, as it waits for the intercept only.
    C = 1 / (4 * abs(X.T @ (y - y.mean())).max())
    for _ in range(_MOST_DOUBLINGS):
        C *= 2
        if np.count_nonzero(found := sizes(C)) >= budget:
            break
    for step in 2 ** (0.5 ** np.arange(1, _BISECTIONS + 1)):
        if np.count_nonzero(fewer := sizes(C / step)) >= budget:
            C, found = C / step, fewer
    return _largest(found, budget)


def chi2_columns(X: Any, y: np.ndarray, budget: int) -> np.ndarray:
    return _largest(np.nan_to_num(chi2(X, y)[0]), budget)


def refitted(columns: np.ndarray, X: Any, y: np.ndarray) -> Scorer:
    """Fit logistic regression on `columns`, with its settings and cut cross-validated."""
    peer = BatchLogistic()
    # On so few columns, some settings in the grid stop at liblinear's limit on iterations.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        peer.tune((X[:, columns], y), y, is_sparse=True)
    return lambda rows: peer.model.decision_function(rows[:, columns]) - peer.cut


def largest_sgd_weights(X: Any, y: np.ndarray, budget: int) -> tuple[np.ndarray, np.ndarray]:
    """Make one pass of SGD, and return the columns and values of its largest weights."""
    weights = SGDClassifier(random_state=0).partial_fit(X, y, classes=[0, 1]).coef_[0]
    columns = _largest(abs(weights), budget)
    return columns, weights[columns]


def truncated_sgd(X: Any, y: np.ndarray, budget: int) -> Scorer:
    columns, weights = largest_sgd_weights(X, y, budget)
    # The intercept does not fit the weights that are left, so the cut is placed afresh.
    cut = best_f1_cut(y, X[:, columns] @ weights)
    return lambda rows: rows[:, columns] @ weights - cut
