"""Try each limit with little memory to spare, and report what happened."""

import json
import pickle
import resource
from pathlib import Path

import numpy as np
from scipy import sparse

from skonline import AdaptiveCostClassifier, COPAClassifier, SparseCWClassifier


def allow(n_bytes):
    """Cap the address space at this much more than is in use."""
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + n_bytes, resource.RLIM_INFINITY))


def one_hot(n_rows, width):
    columns = np.linspace(0, width - 1, n_rows).astype(np.int64)
    return sparse.csr_array((np.ones(n_rows), columns, np.arange(n_rows + 1)), (n_rows, width))


def refusals(model, width, n_classes=2):
    X, y, messages = one_hot(n_classes, width), np.arange(n_classes), []
    for learn in (lambda: model.fit(X, y), lambda: model.partial_fit(X, y, y)):
        try:
            learn()
        except ValueError as error:
            messages.append(str(error))
    assert not hasattr(model, "classes_")
    return messages


def diagonal(X, y):
    return AdaptiveCostClassifier(covariance="diagonal").partial_fit(X, y, [0, 1])


X, y = one_hot(4_000_000, 2**24), np.arange(4_000_000) % 3 // 2
diagonal(X[:100], y[:100]).predict(X[:100])  # The compiler needs memory too.
refusals(SparseCWClassifier(), 2**40)
grouped = AdaptiveCostClassifier(max_features=5, feature_groups=np.arange(10**5), n_costs=10**4)

allow(100 << 20)
report = {
    "features": refusals(SparseCWClassifier(), 2**28 + 1),
    "features beyond 32 bits": refusals(COPAClassifier(), 2**40),
    "classes": refusals(COPAClassifier(), 10, n_classes=2001),
    "full covariance": refusals(SparseCWClassifier(covariance="full"), 10**5),
    "full covariances of members": refusals(AdaptiveCostClassifier(covariance="full"), 12_000),
    "full covariances of classes": refusals(COPAClassifier(covariance="full"), 2000, 500),
    "full budget": refusals(SparseCWClassifier(covariance="full", max_features=10**5), 2**20),
    "members": refusals(AdaptiveCostClassifier(n_costs=10**30, covariance="diagonal"), 10),
    "budget": refusals(AdaptiveCostClassifier(max_features=2**27), 2**28),
    "groups": refusals(grouped, 10**5),
}

# Within the limits, a stream of ever new features may still exhaust the memory.
allow(300 << 20)
model = diagonal(X[:100], y[:100])
try:
    model.partial_fit(X[100:], y[100:])
except MemoryError:
    allow(2 << 30)
    seen = model.n_samples_seen_
    model.partial_fit(X[seen : seen + 300], y[seen : seen + 300])
    expected = diagonal(X[: seen + 300], y[: seen + 300])
    last = X[seen - 300 : seen + 300]
    scores = [m.decision_function(last).tolist() for m in (model, expected)]
    report["exhausted"] = {"rows_seen": seen, "scores": scores}
    del expected
del model

allow((4 << 28) + (100 << 20))  # The index of the columns, and little else.
X = one_hot(100, 2**28)
stored = pickle.dumps(diagonal(X, y[:100]))
report["widest"] = {"bytes": len(stored), "score": pickle.loads(stored).score(X, y[:100])}
print(json.dumps(report))
