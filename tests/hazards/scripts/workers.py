"""Go on with a stream in each kind of worker, and report the scores from each."""

import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import joblib
import numpy as np

from skonline import AdaptiveCostClassifier

X = np.random.RandomState(0).normal(size=(600, 5))
y = X[:, 0] > 0.8


def go_on(model):
    return model.partial_fit(X[300:], y[300:])


def begun():
    return AdaptiveCostClassifier(covariance="diagonal").partial_fit(X[:300], y[:300], [0, 1])


if __name__ == "__main__":
    # Kernels have run here before any worker is forked.
    models = {"here": go_on(begun())}
    for method in {"fork", "spawn"}.intersection(multiprocessing.get_all_start_methods()):
        with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
            models[method] = pool.submit(go_on, begun()).result()
    for backend in ("threading", "multiprocessing", "loky"):
        # Process workers get every array as a read-only map of a file.
        parallel = joblib.Parallel(2, backend=backend, max_nbytes=0)
        (models[backend],) = parallel([joblib.delayed(go_on)(begun())])
    print(json.dumps({name: model.decision_function(X).tolist() for name, model in models.items()}))
