"""
A detector's run
================

A `Detector` keeps to ten alerts a day, and raises an alarm while the amounts come in cents.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skonline import Detector
from skonline.plot import DetectorDisplay

rng, n = np.random.default_rng(0), 20_000
times = pd.date_range("2025-01-01", periods=n, freq="3min")
card, fraud = rng.integers(200, size=n), rng.random(n) < 0.02
amount = (10 + card) * rng.uniform(0.5, 1.5, n) * np.where(fraud, 4, 1)
amount[(times >= "2025-01-28") & (times < "2025-01-30")] *= 100
log = pd.DataFrame({"time": times, "card": card, "amount": amount.round(2)})

detector = Detector(time="time", label_delay="3D", entities=["card"], max_alerts=10)
DetectorDisplay.from_estimator(detector.fit(log, fraud))
plt.show()
