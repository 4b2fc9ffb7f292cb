"""Quick start: find one handwritten digit among ten, in one pass over raw pixels."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from skonline import AdaptiveCostClassifier


def f1_scores(X: np.ndarray, y: np.ndarray) -> list[float]:
    """Return the held-out F1 of skonline, of SGD, and of SGD on standardised columns."""
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    scaler = StandardScaler().fit(X_train)
    entrants = [
        (AdaptiveCostClassifier(), X_train, X_test),
        (SGDClassifier(random_state=0), X_train, X_test),
        (SGDClassifier(random_state=0), scaler.transform(X_train), scaler.transform(X_test)),
    ]
    return [
        f1_score(y_test, model.partial_fit(train, y_train, classes=[False, True]).predict(test))
        for model, train, test in entrants
    ]


def main() -> None:
    X, digits = load_digits(return_X_y=True)
    print("F1 on held-out rows after one pass, for each digit against the rest")
    print("(the first run compiles the solver, which takes a few seconds)\n")
    print(f"{'digit':>5}{'skonline':>12}{'SGDClassifier':>16}{'scaler + SGD':>16}")
    scores = np.array([f1_scores(X, digits == digit) for digit in range(10)])
    for name, (ours, raw, scaled) in [*enumerate(scores), ("mean", scores.mean(axis=0))]:
        print(f"{name:>5}{ours:12.3f}{raw:16.3f}{scaled:16.3f}")


if __name__ == "__main__":
    main()
