"""Learn with the cheapest kernels that use vectors, and report the scores and what was compiled."""

import json

import numpy as np
from numba.core import event
from numba.core.registry import cpu_target

import skonline

X = np.random.RandomState(0).normal(size=(300, 5))
y = X[:, 0] > 0.8
with event.install_recorder("numba:compile") as compiled:
    model = skonline.AdaptiveCostClassifier(covariance="diagonal").partial_fit(X, y, [False, True])
    scores = model.decision_function(X)
report = {
    "scores": scores.tolist(),
    "compiled": bool(compiled.buffer),
    "package": skonline.__file__,
    "processor": cpu_target.target_context.codegen().magic_tuple()[1:],
}
print(json.dumps(report))
