"""One shard of a merge: what it starts from, and the change that it gives back."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...jit import kernel
from ...state import Merge
from ...storage import export, fill
from ..copa.learner import COPALearner
from ..cw.learner import CWLearner
from ..cw.members import DRIFT
from ..data.rows import Segment, column_at, segments, span
from ..learner import LinearLearner
from ..settings import LinearSettings, LossParameters
from .change import Change, read_scored
from .diagonal import record_changes, split_precision
from .full import Root, means_by_place, new_root
from .tables import FeatureRows, FeatureSums, features_at, flat, rows_in, slots_of, union

# A feature in this many of a shard's rows is taken to be moved by half of the other shards too.
_HALF_COMMON = 50


class Start(NamedTuple):
    """As much of a model as a shard needs.

    `table` has the arrays with a row for each slot, and `whole` the others. `scaler` is exported.
    """

    kind: type[LinearLearner]
    settings: LinearSettings
    loss_parameters: LossParameters
    n_shards: int
    n_rows: int
    table: FeatureRows
    whole: dict[str, np.ndarray]
    scaler: dict[str, Any] | None


def _slots_to_send(learner: LinearLearner) -> np.ndarray:
    """Return the slots that have been touched; under a budget, only those that a member uses."""
    if learner.active_set:
        return np.append(learner.active_set.slot_at, learner.units.centred_slots)
    if learner.settings.slot_order == "first_seen":
        return np.arange(learner.state.n_slots)
    return learner.state.changed_slots()


def start_of(learner: LinearLearner, n_shards: int) -> Start:
    learner.unfold()
    state, settings = learner.state, learner.settings
    features = union(np.zeros(1), features_at(state, _slots_to_send(learner)))
    slots, read = slots_of(state, features), (Merge.COPY, Merge.COUNT, Merge.BELIEF)
    arrays = {name: state[name].take(slots, axis=0) for name in state.names(*read, per_slot=True)}
    if settings.slot_order == "grouped":  # Only swaps look at the groups.
        settings = replace(settings, feature_groups=None, slot_order=None)
    return Start(
        type(learner),
        settings,
        learner.loss_parameters,
        n_shards,
        learner.clock.rows,
        FeatureRows(features, arrays),
        {name: state[name].copy() for name in state.names(*read)},
        export(learner.scaler),
    )


@kernel
def _count_rows(
    segment: Segment, rows: np.ndarray, counts: np.ndarray, found: np.ndarray, n_found: int
) -> int:
    """Add to the `counts` of the rows' features, list the new ones in `found`, and count those."""
    for row in rows:
        start, stop = span(segment, row)
        for position in range(start, stop):
            if segment.values[position] != 0:
                feature = np.uint64(column_at(segment, start, position)) + np.uint64(1)
                found[n_found] = feature
                n_found += counts[feature] == 0
                counts[feature] += 1
    return n_found


def _count_by_feature(X: Any, rows: np.ndarray, head: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the features that occur in these rows, in order, and the number that have each.

    Those of the `head` are centred, and so count as in all rows, like the intercept.
    """
    counts, n_found = np.zeros(X.shape[1] + 1, np.uint32), 0
    found = np.empty(min(X.size, X.shape[1]) + 1, np.uint32)
    for segment, own_rows, _ in segments(X, np.sort(rows)):
        n_found = _count_rows(segment, own_rows, counts, found, n_found)
    counts[0] = counts[head] = len(rows)
    features = union(np.zeros(1), head, found[:n_found])
    return features, counts[features].astype(np.float64)


@kernel
def _copy_rows(table: np.ndarray, rows: np.ndarray, array: np.ndarray, slots: np.ndarray) -> None:
    """Set ``array[slots] = table[rows]``, but for rows of -1."""
    for k, row in enumerate(rows):
        for j in range(table.shape[1] if row >= 0 else 0):
            array[slots[k], j] = table[row, j]


class LinearShard:
    """A learner for some rows of X that goes on from `start`, but neither swaps nor tunes."""

    def __init__(self, start: Start, X: Any, rows: np.ndarray) -> None:
        self.start, self.learner = start, start.kind(start.settings)
        learner, state = self.learner, self.learner.state
        learner.loss_parameters = start.loss_parameters
        for name, values in start.whole.items():
            state[name][:] = values
        if learner.scaler and start.scaler:
            fill(learner.scaler, start.scaler)
        if isinstance(learner, CWLearner) and learner.mixed is not None and start.n_shards > 1:
            learner.mixed[DRIFT] = 0.0  # Shards that run at once have no order to drift in.
            learner.widening_rows = ()
        if learner.belief.diagonal:
            self._load_diagonal(X, rows)
        else:
            self._load(slots_of(state, start.table.features), np.arange(len(start.table.features)))
        if active_set := learner.active_set:
            slots, members = np.nonzero(active_set.place_of)
            active_set.slot_at[members, active_set.place_of[slots, members]] = slots
        if learner.belief.full:
            self._full_mean = learner.belief.mean_by_learner[means_by_place(learner)]
        learner.run_without_rounds(start.n_rows)

    def _beliefs(self) -> tuple[np.ndarray, np.ndarray]:
        assert self.learner.belief.diagonal is not None
        return self.learner.belief.mean_by_learner, flat(self.learner.belief.diagonal.variance)

    def _load(self, slots: np.ndarray, sources: np.ndarray) -> None:
        for name, values in self.start.table.arrays.items():
            _copy_rows(flat(values), sources, flat(self.learner.state[name]), slots)

    def _load_diagonal(self, X: Any, rows: np.ndarray) -> None:
        """Load the features of these rows, each with this shard's part of its precision."""
        learner, state, known = self.learner, self.learner.state, self.start.table.features
        head = features_at(state, learner.units.centred_slots)
        features, counts = _count_by_feature(X, rows, head)
        # A row is read only while all its features could be new. To grow later is to copy all.
        longest = X.shape[1] if isinstance(X, np.ndarray) else np.diff(X.indptr).max(initial=0)
        state.reserve(state.n_slots + len(features) + int(longest))
        slots, sources = slots_of(state, features), rows_in(known, features)
        self._load(slots, sources)

        movable = sources >= 0 if learner.active_set else np.ones(len(slots), np.bool_)
        if full := learner.belief.full:
            movable = slots >= full.n_places
        self._slots, counts = slots[movable], counts[movable]
        self._had_gain = self._gains(self._slots) > 0
        common = counts / np.minimum(counts + _HALF_COMMON, max(len(rows), 1))
        mean, variance = self._beliefs()
        self._records = np.empty((len(counts), variance.shape[1] + mean.shape[1]), mean.dtype)
        ways = 1 + (self.start.n_shards - 1) * common
        split_precision(mean, variance, self._slots, ways, self._records)

    def _gains(self, slots: np.ndarray) -> np.ndarray:
        gains = self.learner.units.gains
        return gains[slots] if len(gains) else np.zeros(slots.shape)

    def _sums(self, slots: np.ndarray, values: np.ndarray, squared: np.ndarray) -> FeatureSums:
        return FeatureSums(
            features_at(self.learner.state, slots), self._gains(slots), values, squared
        )

    def _diagonal_change(self) -> FeatureSums:
        mean, variance = self._beliefs()
        # A gain comes from when its column was first seen, even if that row taught nothing.
        kept = (self._gains(self._slots) > 0) & ~self._had_gain
        record_changes(mean, variance, self._slots, kept, self._records)
        squared = np.arange(self._records.shape[1]) < variance.shape[1]
        return self._sums(self._slots[kept], self._records[: kept.sum()], squared)

    def _full_change(self) -> Root:
        full, by_place = self.learner.belief.full, means_by_place(self.learner)
        assert full is not None
        shift = self.learner.belief.mean_by_learner[by_place].astype(np.float64) - self._full_mean
        gains = self._gains(np.resize(by_place[0], shift.shape[:2]))
        return Root(new_root(full, shift), gains, np.ones(gains.shape))

    def _evidence(self) -> FeatureSums | None:
        if not (isinstance(self.learner, CWLearner) and (budget := self.learner.budget)):
            return None
        state = self.learner.state
        slots = slots_of(state, union(np.zeros(1), features_at(state, budget.touched_slots)))
        return self._sums(slots, flat(budget.evidence).take(slots, axis=0), budget.powers_of_x == 2)

    def change(self) -> Change:
        """End the shard, and return what it has learnt: only of the features that it touched."""
        learner, state, start = self.learner, self.learner.state, self.start
        summed = state.names(Merge.SUM, Merge.COUNT)
        tuner = learner.tuner if isinstance(learner, COPALearner) else None
        return Change(
            learner.clock.rows - start.n_rows,
            {name: state[name] - start.whole.get(name, 0) for name in summed},
            self._evidence(),
            self._diagonal_change() if learner.belief.diagonal else None,
            self._full_change() if learner.belief.full else None,
            read_scored(tuner.store) if tuner else None,
            tuner.times.shape[1] if tuner else 0,
        )
