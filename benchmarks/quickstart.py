"""Quick start: each estimator on the job that it is for, beside a peer, and then a detector.

All the data is made up, so this needs nothing but skonline.
"""

import time
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import accuracy_score, f1_score
from sklearn.model_selection import TunedThresholdClassifierCV, train_test_split
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from skonline import (
    AdaptiveCostClassifier,
    COPAClassifier,
    Detector,
    SparseCWClassifier,
    StreamBoostClassifier,
)
from skonline.metrics import confusion_norm
from skonline.stream import make_stream_pipeline

Task = tuple[Any, np.ndarray]


def make_table(weights: list[float], n_clusters: int) -> Task:
    """Return 40,000 rows in odd units. Several clusters a class make its boundary curved."""
    return make_classification(
        40_000,
        n_informative=6,
        n_classes=len(weights),
        n_clusters_per_class=n_clusters,
        weights=weights,
        flip_y=0,
        shift=None,
        scale=None,
        random_state=0,
    )


def make_texts() -> Task:
    """Return the TF-IDF of 20,000 messages, of which 3% favour the words of one topic."""
    rng = np.random.default_rng(0)
    y = rng.random(20_000) < 0.03
    words = (20_000 ** rng.random((len(y), 30))).astype(int)  # A few are common, and most rare.
    on_topic = y[:, None] & (rng.random(words.shape) < 0.15)
    words[on_topic] = rng.integers(500, 600, on_topic.sum())
    texts = [" ".join(f"w{word}" for word in row) for row in words.tolist()]
    return TfidfVectorizer().fit_transform(texts), y


def make_payments(n_days: int, n_daily: int) -> tuple[list[dict[str, Any]], np.ndarray]:
    """Return a log in which a fraud is a payment that is large for its card."""
    rng, n = np.random.default_rng(0), n_days * n_daily
    cards, is_fraud = rng.integers(200, size=n), rng.random(n) < 0.01
    amounts = (10 + cards) * rng.uniform(0.5, 1.5, n) * np.where(is_fraud, 4, 1)
    start, step = datetime(2025, 1, 1), timedelta(days=1) / n_daily
    return [
        {"id": k, "time": start + k * step, "card": f"card {card}", "amount": round(amount, 2)}
        for k, (card, amount) in enumerate(zip(cards.tolist(), amounts.tolist(), strict=True))
    ], is_fraud


def learn(model: Any, X: Any, y: np.ndarray) -> Any:
    """Make one pass, or a batch fit if the model has no other way."""
    if hasattr(model, "partial_fit"):
        return clone(model).partial_fit(X, y, classes=np.unique(y))
    return clone(model).fit(X, y)


def compare(job: str, task: Task, measure: str, metric: Callable, models: dict[str, Any]) -> None:
    X, X_test, y, y_test = train_test_split(*task, stratify=task[1], random_state=0)
    print(f"\n{job:54}{measure:>9}{'Seconds':>9}", flush=True)
    for name, model in models.items():
        if hasattr(model, "partial_fit"):
            learn(model, X[:5000], y[:5000])  # This compiles it, off the clock.
        start = time.process_time()
        fitted = learn(model, X, y)
        seconds = time.process_time() - start
        print(f"  {name:52}{metric(y_test, fitted.predict(X_test)):9.3f}{seconds:9.2f}", flush=True)


def compare_estimators() -> None:
    def scaled_sgd(**options: Any) -> Any:
        return make_stream_pipeline(StandardScaler(), SGDClassifier(random_state=0, **options))

    def tuned(model: Any) -> Any:
        return TunedThresholdClassifierCV(model, scoring="f1", cv=3, random_state=0)

    batch_boosting = HistGradientBoostingClassifier(l2_regularization=1, random_state=0)
    models = {
        "StreamBoostClassifier": StreamBoostClassifier(random_state=0),
        "HistGradientBoostingClassifier, tuned threshold": tuned(batch_boosting),
    }
    compare("A table with 2% positives", make_table([0.98, 0.02], 2), "F1", f1_score, models)

    models = {
        "AdaptiveCostClassifier": AdaptiveCostClassifier(),
        "SGDClassifier, many passes, tuned threshold": tuned(SGDClassifier(random_state=0)),
    }
    compare("Text with 3% positives", make_texts(), "F1", f1_score, models)

    models = {"SparseCWClassifier": SparseCWClassifier(), "SGDClassifier, scaled": scaled_sgd()}
    compare("Two even classes", make_table([0.5, 0.5], 1), "Accuracy", accuracy_score, models)

    shares = [0.9, 0.07, 0.02, 0.01]
    balanced = {label: 1 / (len(shares) * share) for label, share in enumerate(shares)}
    models = {
        "COPAClassifier": COPAClassifier(),
        "SGDClassifier, scaled, balanced": scaled_sgd(class_weight=balanced),
    }
    job = "Four skewed classes (a lower confusion norm is better)"
    compare(job, make_table(shares, 1), "Norm", confusion_norm, models)


def show_alerts() -> None:
    n_daily, max_alerts = 500, 5
    print(
        f"\nA Detector replays 39 days of payments, and may raise {max_alerts} alerts on the next"
    )
    log, is_fraud = make_payments(40, n_daily)
    detector = Detector(
        time="time", label_delay="7D", id="id", entities=["card"], max_alerts=max_alerts
    )
    result = detector.fit(log[:-n_daily], is_fraud[:-n_daily]).observe(log[-n_daily:])
    for k in np.flatnonzero(result["alert"]):
        payment, (reason, _, _) = log[result["id"][k]], result["reasons"][k][0]
        truth = "fraud" if is_fraud[payment["id"]] else "legit"
        print(
            f"  {payment['time']:%H:%M}  {payment['card']:8} {payment['amount']:8.2f}  "
            f"risk {result['risk'][k]:.2f}  {truth}  {reason}"
        )
    print(f"That day had {is_fraud[-n_daily:].sum()} frauds among {n_daily} payments.")


def main() -> None:
    print("Held-out scores on made-up data. skonline makes one pass, with no scaler or search.")
    print("The first run compiles each estimator, which takes up to a minute in all.")
    with threadpool_limits(1):
        compare_estimators()
        show_alerts()


if __name__ == "__main__":
    main()
