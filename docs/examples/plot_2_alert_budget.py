"""
A rate of alerts that changes
=============================

`RecallAtAlertRate` holds the alerts to the reviewers' capacity, which triples halfway.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import make_classification

from skonline import AdaptiveCostClassifier
from skonline.metrics import RecallAtAlertRate

X, y = make_classification(200_000, weights=[0.97], random_state=0)
model = AdaptiveCostClassifier(objective=RecallAtAlertRate(0.01))
model.partial_fit(X[:5000], y[:5000], classes=[0, 1])

days, budgets, alerts = range(1, 40), [], []
for day in days:
    rows, rate = slice(5000 * day, 5000 * (day + 1)), 0.01 if day < 20 else 0.03
    budgets.append(5000 * model.objective.rate)
    alerts.append(model.predict(X[rows]).sum())
    model.set_params(objective=RecallAtAlertRate(rate)).partial_fit(X[rows], y[rows])

_, ax = plt.subplots()
ax.bar(days, alerts, label="Alerts")
ax.step(days, budgets, "k", where="mid", label="Target")
ax.set(xlabel="Day", ylabel="Rows, of 5,000 a day")
ax.legend()
plt.show()
