"""Learning on several shards at once, from one model, and merging what they learnt.

The model is (μ₀, P₀ = Σ₀⁻¹). Shard w starts from (μ₀, Q_w) and ends at (μ_w, P_w). Then

    P = P₀ + Σ (P_w − Q_w)        μ = μ₀ + P⁻¹ · Σ P_w·(μ_w − μ₀)

which for a quadratic loss and a full covariance is exact, whatever the Q_w. There, Q_w = P₀.
A diagonal covariance cannot see that correlated features repair the same error, so with Q_w = P₀
every shard repairs all of it, and the sum of their steps diverges. Shards therefore split the
precision of a common feature among them, which makes μ an average, and each keeps all that of a
rare one, whose steps do add up.

Both sums can be taken in any grouping, as can those of counts, histograms and evidence.
Learners number their slots differently, so what travels names a *feature*: 0 for the intercept,
and its column plus 1 for any other.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from skonline._solver.learner import Learner
from skonline._solver.offsets import store_shape
from skonline._solver.settings import Settings
from skonline._solver.state import State

from .merge_full import absorb_root, add_roots, new_root
from .merge_scores import Scored, absorb_scored, pool_scored, read_scored

# The arrays that learning reads, by feature and otherwise, and those that it only adds to.
_READ_BY_FEATURE = ("mean", "variance", "place_of")
_READ_WHOLE = ("factor", "scale", "class_counts")
_SUMMED = ("class_counts", "histograms", "tallies")
_NEVER = 1 << 62
# A feature in this many of a shard's rows is taken to be moved by half of the other shards too.
_HALF_COMMON = 50


class Table(NamedTuple):
    """Some features' rows of some per-slot arrays."""

    features: np.ndarray
    arrays: dict[str, np.ndarray]


class Start(NamedTuple):
    """As much of a model as a shard needs."""

    kind: type[Learner]
    settings: Settings
    n_shards: int
    n_rows: int
    table: Table
    whole: dict[str, np.ndarray]


class Change(NamedTuple):
    """What one shard learnt, or the sum of that over several."""

    n_shards: int
    n_rows: int
    sums: dict[str, np.ndarray]
    tables: dict[str, Table]
    root: np.ndarray | None
    scored: Scored | None


def _features(state: State, slots: np.ndarray) -> np.ndarray:
    return state["column_of"][slots] + (slots > 0)


def _slots(state: State, features: np.ndarray) -> np.ndarray:
    slots, real = np.zeros(len(features), np.intp), features > 0
    slots[real] = state.slots_for(features[real] - 1)
    return slots


def _flat(array: np.ndarray) -> np.ndarray:
    return array.reshape(len(array), -1)


def _means_by_place(state: State) -> tuple[np.ndarray, np.ndarray]:
    """Index the flat mean by covariance, place and each learner that has that covariance."""
    n_places, n_learners = state["scale"].shape[1], state["mean"][0].size
    learners = np.arange(n_learners).reshape(state["scale"].size // n_places, 1, -1)
    places = np.arange(n_places)[:, None]
    if "slot_at" not in state:
        return places, learners
    return state["slot_at"][learners % len(state["slot_at"]), places], learners


def start_of(learner: Learner, n_shards: int) -> Start:
    """Under a budget, this holds only the features that some member uses."""
    state = learner.state
    slots = np.unique(state["slot_at"]) if "slot_at" in state else np.arange(state.n_slots)
    slots = slots[_features(state, slots).argsort()]
    arrays = {name: state[name][slots] for name in _READ_BY_FEATURE if name in state}
    return Start(
        type(learner),
        replace(learner.settings, feature_groups=None),  # Only swaps look at the groups.
        n_shards,
        learner.clock.rows,
        Table(_features(state, slots), arrays),
        {name: state[name].copy() for name in _READ_WHOLE if name in state},
    )


def _count_by_feature(X: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the features that occur in X, in order, and the number of rows that have each."""
    if isinstance(X, np.ndarray):
        columns, counts = np.arange(X.shape[1]), np.count_nonzero(X, axis=0)
    else:
        indices = X.indices if X.data.all() else X.indices[X.data != 0]
        if len(indices) < X.shape[1]:
            columns, counts = np.unique(indices, return_counts=True)
        else:
            counts = np.bincount(indices)
            columns = np.arange(len(counts))
    return np.r_[0, columns[counts > 0] + 1], np.r_[X.shape[0], counts[counts > 0]]


class Shard:
    """A learner for the rows of X that goes on from `start`, but neither swaps nor tunes."""

    def __init__(self, start: Start, X: Any) -> None:
        self.start, self.learner = start, start.kind(start.settings)
        state, clock = self.learner.state, self.learner.clock
        for name, values in start.whole.items():
            state[name][:] = values
        if "variance" in state:
            self._load_diagonal(*_count_by_feature(X))
        else:
            self._load(slice(None))
        if start.settings.budget:
            slots, members = np.nonzero(state["place_of"])
            state["slot_at"][members, state["place_of"][slots, members]] = slots
        if "next_tuning" in state:
            state["next_tuning"][0] = _NEVER
        clock.rows, clock.round_start, clock.round_end = start.n_rows, start.n_rows, _NEVER
        self._before = {
            name: _flat(state[name][: state.n_slots]).copy()
            for name in ("mean", "variance")
            if name in state
        }

    def _load(self, wanted: slice | np.ndarray) -> None:
        state, table = self.learner.state, self.start.table
        slots = _slots(state, table.features[wanted])
        for name, values in table.arrays.items():
            state[name][slots] = values[wanted]

    def _load_diagonal(self, features: np.ndarray, counts: np.ndarray) -> None:
        """Load the features that occur, each with this shard's part of its precision."""
        state, known = self.learner.state, self.start.table.features
        rows = known.searchsorted(features).clip(max=len(known) - 1)
        found = known[rows] == features
        if self.start.settings.budget:
            features, counts = features[found], counts[found]
        slots = _slots(state, features)
        self._load(rows[found])
        common = counts / np.minimum(counts + _HALF_COMMON, max(counts[0], 1))
        _flat(state["variance"])[slots] *= 1 + (self.start.n_shards - 1) * common[:, None]

    def change(self) -> Change:
        """Return what has been learnt. It names only the features that were touched."""
        state, before = self.learner.state, self._before
        shift = _flat(state["mean"])[: len(before["mean"])] - before["mean"]
        sums = {
            name: state[name] - self.start.whole.get(name, 0) for name in _SUMMED if name in state
        }
        tables, root = {}, None
        if "variance" in state:
            variance = _flat(state["variance"])[: len(shift)]
            slots = np.flatnonzero((variance != before["variance"]).any(axis=1) | shift.any(axis=1))
            precision = _reciprocal(variance[slots])
            gain = precision - _reciprocal(before["variance"][slots])
            arrays = {"precision": gain, "pull": precision * shift[slots]}
            tables["belief"] = Table(_features(state, slots), arrays)
        else:
            root = new_root(state["factor"], state["scale"], shift[_means_by_place(state)])
        if "evidence" in state:
            slots = np.flatnonzero(_flat(state["evidence"][: state.n_slots]).any(axis=1))
            tables["evidence"] = Table(_features(state, slots), {"sums": state["evidence"][slots]})
        scored = read_scored(state) if "stored_scores" in state else None
        return Change(1, self.learner.clock.rows - self.start.n_rows, sums, tables, root, scored)


def _reciprocal(values: np.ndarray) -> np.ndarray:
    """Turn variances into precisions, or back. A feature that is shut out has 0 for both."""
    return np.divide(1.0, values, out=np.zeros_like(values), where=values > 0)


def _add_tables(tables: list[Table]) -> Table:
    features, rows = np.unique(np.concatenate([t.features for t in tables]), return_inverse=True)
    arrays = {name: np.zeros((len(features), *a.shape[1:])) for name, a in tables[0].arrays.items()}
    ends = np.cumsum([len(table.features) for table in tables])
    for table, own in zip(tables, np.split(rows, ends[:-1]), strict=True):
        for name, values in table.arrays.items():
            arrays[name][own] += values
    return Table(features, arrays)


def add_changes(changes: list[Change]) -> Change:
    """Sum the changes of shards that had the same start."""
    first = changes[0]
    roots = [change.root for change in changes if change.root is not None]
    scored = [change.scored for change in changes if change.scored is not None]
    return Change(
        sum(change.n_shards for change in changes),
        sum(change.n_rows for change in changes),
        {name: np.sum([change.sums[name] for change in changes], axis=0) for name in first.sums},
        {name: _add_tables([change.tables[name] for change in changes]) for name in first.tables},
        add_roots(roots) if roots else None,
        pool_scored(scored, store_shape(scored[0].scores.shape[1])[1]) if scored else None,
    )


def absorb(learner: Learner, change: Change) -> None:
    """Merge a change into the learner from which its shards started."""
    state = learner.state
    learner.clock.rows += change.n_rows
    for name, values in change.sums.items():
        state[name] += values
    if change.root is not None:
        shift = absorb_root(state["factor"], state["scale"], change.root, change.n_shards)
        # Empty places all stand for slot 0, and add 0 to it.
        np.add.at(_flat(state["mean"]), _means_by_place(state), shift)
    if belief := change.tables.get("belief"):
        slots = _slots(state, belief.features)
        mean, variance = _flat(state["mean"]), _flat(state["variance"])
        variance[slots] = _reciprocal(_reciprocal(variance[slots]) + belief.arrays["precision"])
        mean[slots] += variance[slots] * belief.arrays["pull"]
    if evidence := change.tables.get("evidence"):
        slots = _slots(state, evidence.features)
        state["evidence"][slots] += evidence.arrays["sums"]
    if change.scored is not None:
        absorb_scored(state, change.scored)


def reselect(learner: Any) -> None:
    """Swap features between rounds. These are long, so the whole budget may change hands."""
    for _ in range(learner.settings.n_blocks):
        before = learner.state["slot_at"].copy()
        learner.budget.touch_all()
        learner.select()
        if np.array_equal(before, learner.state["slot_at"]):
            return
