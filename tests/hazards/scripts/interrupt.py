"""Send Ctrl-C into long calls, and report what each left and how much CPU time it ran on for."""

import json
import os
import signal
import threading
import time

import joblib
import numpy as np

from skonline import AdaptiveCostClassifier, COPAClassifier


def interrupted(call):
    """CPU time, unlike the clock, does not depend on what else the machine is doing."""
    began, sent = time.process_time(), []

    def press():
        while time.process_time() < began + 0.1:
            time.sleep(0.002)
        sent.append(time.process_time())
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=press, daemon=True).start()
    try:
        call()
    except KeyboardInterrupt:
        return time.process_time() - sent[0]
    raise AssertionError("The call ended before it could be interrupted.")


signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts without it.
random = np.random.default_rng(0)
X = random.random((60_000, 200))
y = random.random(len(X)) < 0.3
model = AdaptiveCostClassifier().partial_fit(X[:10], y[:10], [False, True])
before = joblib.hash(model)
delays = {"fit": interrupted(lambda: model.fit(X, y))}
report = {"delays": delays, "fit_kept_the_model": joblib.hash(model) == before}

delays["partial_fit"] = interrupted(lambda: model.partial_fit(X[10:], y[10:]))
seen = report["rows_seen"] = model.n_samples_seen_
model.partial_fit(X[seen : seen + 300], y[seen : seen + 300])
expected = AdaptiveCostClassifier().partial_fit(X[: seen + 300], y[: seen + 300], [False, True])
report["scores"] = [m.decision_function(X[:100]).tolist() for m in (model, expected)]

many = COPAClassifier(covariance="diagonal").partial_fit(X[:10], range(10), range(200))
many.predict(X[:10])
delays["predict"] = interrupted(lambda: [many.predict(X) for _ in range(1000)])
print(json.dumps(report))
