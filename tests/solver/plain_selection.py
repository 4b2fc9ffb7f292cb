"""The feature budget of each member, in slow and plain NumPy."""

from functools import partial
from math import ceil

import numpy as np
from plain_learners import Belief, batch_solver, fading, row_solver, with_constant


class Task:
    """One weight vector, and the evidence for the features outside its set."""

    def __init__(self, model, n_features, positive, costs):
        self.signs, self.costs = np.where(positive, 1.0, -1.0), costs
        self.belief = Belief(n_features, model.covariance, model.fit_intercept)
        self.belief.free[1:] = False
        if model.covariance == "full":
            self.belief.prior[0, 0] = 1e-12
        self.centred = model.covariance == "full" and model.fit_intercept
        self.pull, self.mass, self.moment = self.sums = np.zeros((3, n_features + 1))

    def learn(self, X, rows, solver):
        """Learn a round, and return which features have new evidence."""
        X, signs, costs = X[rows], self.signs[rows], self.costs[rows]
        _, alphas = solver(self.belief, X, signs, costs)
        paid = costs * (alphas > 0)
        self.sums += [(alphas * signs) @ X, paid @ X**2, paid @ X]
        return X[alphas > 0].any(axis=0)

    def forget(self, kept):
        self.belief.forget(kept)
        self.sums *= kept

    def centres(self):
        return self.moment / self.mass[0] if self.centred and self.mass[0] else 0 * self.moment

    def newcomers(self):
        """Return the weight and variance at which each feature would start."""
        variances = 1 / (1 + self.mass - self.centres() * self.moment)
        return (self.pull - self.centres() * self.pull[0]) * variances, variances

    def gains(self):
        weights, variances = self.newcomers()
        return weights**2 / variances

    def worths(self):
        variances = self.belief.covariance().diagonal()
        return self.belief.mean**2 / np.where(self.belief.free, variances, 1)

    def admit(self, j, block):
        weights, variances = self.newcomers()
        self.belief.admit(j, weights[j], variances[j], self.centres()[j], block)

    def evict(self, j):
        variance, centre = self.belief.covariance()[j, j], self.centres()[j]
        self.pull[j] = self.belief.mean[j] / variance + centre * self.pull[0]
        self.mass[j] = max(1 / variance - 1, 0) + centre * self.moment[j]
        self.belief.evict(j)


class Member:
    """Tasks that share one set of features. `places` holds them, with 0 for an empty place."""

    def __init__(self, model, n_features, tasks):
        self.model, self.tasks, self.n_evictions = model, tasks, 0
        labels = range(n_features) if model.feature_groups is None else model.feature_groups
        self.groups = [1 + np.flatnonzero(np.equal(labels, label)) for label in np.unique(labels)]
        self.places = np.zeros(model.max_features, int)
        self.quota = ceil(model.max_features / model.n_blocks)

    def select(self, eligible, fill=False):
        gains = sum(task.gains() for task in self.tasks)
        worths = sum(task.worths() for task in self.tasks)
        inside = [group for group in self.groups if group[0] in self.places]
        outside = [g for g in self.groups if g[0] not in self.places and eligible[g].any()]
        inside.sort(key=lambda group: worths[group].mean())
        if self.places.all():  # Room that a large group leaves over waits for the next round.
            outside = [g for g in outside if gains[g].mean() > worths[inside[0]].mean()]
        n_admitted = 0
        for group in sorted(outside, key=lambda group: -gains[group].mean()):
            weaker = [] if fill else [g for g in inside if worths[g].mean() < gains[group].mean()]
            rooms = np.cumsum([np.sum(self.places == 0), *map(len, weaker)])
            if rooms[-1] < len(group) or not (fill or gains[group].any()):
                continue
            for k in reversed(range(np.searchsorted(rooms, len(group)))):
                self._evict(inside.pop(k))
            self._admit(group)
            n_admitted += len(group)
            if n_admitted >= self.quota and not fill:
                break

    def _evict(self, group):
        self.n_evictions += 1
        for j in group:
            self.places[self.places == j] = 0
            for task in self.tasks:
                task.evict(j)

    def _admit(self, group):
        for j in group:
            place = np.flatnonzero(self.places == 0)[0]
            self.places[place] = j
            for task in self.tasks:
                task.admit(j, place // self.quota if self.model.solver == "batch" else 0)

    @property
    def weights(self):
        return np.array([task.belief.mean for task in self.tasks])


def learn_with_budget(model, X, y, weights, member_costs):
    """Learn a stream as `fit` does, and return a member for each pair of costs."""
    n_features, members = X.shape[1], []
    positives = [y == 1] if y.max() == 1 else [y == label for label in range(y.max() + 1)]
    for prices in member_costs:
        costs = model.C * weights * np.where(positives, *prices)
        tasks = [Task(model, n_features, *pair) for pair in zip(positives, costs, strict=True)]
        members.append(Member(model, n_features, tasks))
    solver = partial(row_solver, loss=model.loss)
    if model.solver == "batch":
        n_blocks = ceil(model.max_features / members[0].quota)
        solver = partial(batch_solver, loss=model.loss, n_blocks=n_blocks)

    X, start, tasks = with_constant(X), 0, [task for member in members for task in member.tasks]
    touched = np.zeros(n_features + 1, bool)
    while start < len(X):
        rows = slice(start, start + min(model.batch_size, max(2, start // 4)))
        touched |= np.any([task.learn(X, rows, solver) for task in tasks], axis=0)
        has_room = not all(member.places.all() for member in members)
        for member in members:
            member.select(touched)
        touched &= has_room and rows.stop < 4 * model.batch_size
        for task in tasks:
            task.forget(fading(len(X[rows]), model.half_life))
        start = rows.stop
    for member in members:
        member.select(X.any(axis=0), fill=True)
    return members
