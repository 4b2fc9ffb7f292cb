"""The confidence-weighted learner: members with their own costs, for each one-against-rest task."""

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from ...driver import Chunk
from ...jit.simd import pack_shape
from ...tuning.threshold import ThresholdTuner
from ..active_set import ActiveSet
from ..covariance.interface import Covariance
from ..data.buffers import count_entries
from ..data.tiles import Tile
from ..learner import LinearLearner
from ..losses import HINGES, Loss
from ..new_classes import Moves, open_active_set
from ..predict import Readout
from ..prior import decayed_variance
from ..selection.budget import Budget
from ..trace import new_trace
from .batch_kernel import Workspace, learn_batch
from .batch_problem import new_batch, new_dual
from .members import new_members
from .mixed import PRIOR_VARIANCES, Mixed, new_members_array
from .row_kernel import learn_rows
from .settings import CWSettings

# Under a budget, rounds are short until the stream is this many batches long.
_SHORT_ROUNDS = 4


class CWLearner(LinearLearner):
    """Serves one learner and the ensemble, with either solver, with or without a budget."""

    settings_class = CWSettings
    settings: CWSettings

    def __init__(self, settings: CWSettings) -> None:
        super().__init__(settings)
        state, tuning = self.state, settings.tuning
        scored_class = tuning.scored_class if tuning else 1
        tasks = (
            np.array([scored_class]) if settings.n_classes == 2 else np.arange(settings.n_classes)
        )
        self._members = new_members(settings, tasks)
        # The same, but the rows of the class that the scores point away from cost more.
        self._mirrored_members = self._members._replace(costs=self._members.costs[::-1].copy())
        self.mixed = new_members_array() if settings.members == "mixed" else None
        # By task and member.
        self._learners = np.arange(math.prod(self.packs)).reshape(len(tasks), -1)

        self.budget = None
        if size := settings.budget:
            centred = self.covariance.full is not None and settings.fit_intercept
            shape = size, settings.n_blocks, settings.n_costs, settings.feature_groups
            self.budget = Budget(state, self.weights, self.covariance.prior, centred, *shape)
        self.tuner = ThresholdTuner(tuning, state, tasks, settings.n_costs) if tuning else None
        self._has_rounds = bool(self.budget or settings.half_life or settings.solver == "batch")
        self._tuning_is_due = False
        # The largest weight in this call. None in `fit`, whose positive class is already known.
        self._heaviest: float | None = 1.0
        self._trace = new_trace(0, self.packs)
        self._batch, self._dual = new_batch(0, 0), new_dual(0, 0, 0)

    @staticmethod
    def shapes(settings: CWSettings) -> tuple[tuple[int, ...], tuple[int, ...]]:
        n_tasks = 1 if settings.n_classes == 2 else settings.n_classes
        n_member_packs, *lanes = pack_shape(settings.n_costs)
        packs = (n_tasks * n_member_packs, *lanes)
        return packs, packs

    @classmethod
    def starting_bytes(cls, settings: CWSettings) -> dict[str, int]:
        parts, n_learners = super().starting_bytes(settings), math.prod(cls.shapes(settings)[0])
        if settings.tuning:
            parts["tuning"] = ThresholdTuner.bytes_per_learner(settings.tuning) * n_learners
        if settings.budget:
            parts["places"] = 12 * settings.budget * math.prod(pack_shape(settings.n_costs))
            if settings.feature_groups is not None:
                parts["columns"] = 36 * settings.n_features * n_learners
        return parts

    def _prior_variance(self) -> Any:
        return PRIOR_VARIANCES if self.settings.members == "mixed" else 1.0

    def _choose_slot_order(self, settings: CWSettings) -> str:
        if settings.budget and settings.feature_groups is not None:
            return "grouped"
        return super()._choose_slot_order(settings)

    def _first_columns(self) -> np.ndarray:
        if self.settings.slot_order == "grouped":
            return np.argsort(np.asarray(self.settings.feature_groups), kind="stable")
        return super()._first_columns()

    def _may_view(self) -> bool:
        # The batch solver's rows wait for the end of their round, and so outlive the call.
        return super()._may_view() and self.settings.solver == "row"

    def _round_length(self, rows: int) -> int:
        if self.settings.budget:  # Short rounds first, so that a short stream fills the budget.
            return min(self.settings.batch_size, max(2, rows // _SHORT_ROUNDS))
        return self.settings.batch_size

    @property
    def active_set(self) -> ActiveSet | None:
        return self.budget.active_set if self.budget else None

    def _covariance(self) -> Covariance:
        return self.covariance.view(self.active_set)

    def _workspace(self, tile: Tile, n_rows: int) -> Workspace:
        settings, most_rows = self.settings, len(tile.labels)
        n_entries = n_rows + count_entries(tile, n_rows)
        if self.covariance.full:
            n_entries += n_rows * settings.n_places
        if len(self._batch.values) < n_entries or len(self._batch.costs) < n_rows:
            self._batch = new_batch(most_rows, 2 * n_entries)
        if len(self._dual.z) < self.state.capacity or len(self._dual.alphas) < n_rows:
            n_planes = -(-(settings.budget or settings.n_features) // settings.plane_size)
            self._dual = new_dual(most_rows, self.state.capacity, n_planes)
        return Workspace(self._batch, self._dual, self.active_set, settings.plane_size)

    def _learns_now(self) -> bool:
        return self.settings.solver == "row" or self.clock.rows == self.clock.round_end

    def _loss(self, n_before: int) -> Loss:
        hinge = HINGES[self.loss_parameters.loss]
        if self.mixed is None:
            return hinge
        like_text = bool(self.settings.like_text)
        return Mixed(self.mixed, hinge, like_text, self._counts_before, n_before)

    def _learn_tile(self, tile: Tile, n_rows: int, n_before: int) -> None:
        if len(self._trace.scores) < n_rows:
            self._trace = new_trace(len(tile.labels), self.packs)
        used, trace = self.budget.narrow(tile, n_rows) if self.budget else tile, self._trace
        is_mirrored = self.tuner is not None and self.tuner.negates_scores
        members = self._mirrored_members if is_mirrored else self._members
        model = members, self._loss(n_before), self._covariance()
        if self.settings.solver == "row":
            learn_rows(*model, self.weights.mean, used, n_rows, trace)
        else:
            learn_batch(
                *model, self.weights.mean, used, n_rows, trace, self._workspace(used, n_rows)
            )
        if self.budget:
            self.budget.gather(tile, n_rows, trace)
        if self.tuner:
            self.tuner.record(tile.labels, tile.new_weights, trace.scores[:n_rows], n_before)

    def _next_due(self, limit: int) -> int:
        first = self.clock.round_end
        if first > limit:  # The step ends inside a round, whose rows the last tuning must not see.
            self.end_of_call()
            return first
        if self._has_rounds:
            return first
        # Tuning does not change the learning, so a step can pass over rounds that only tune, as
        # long as none of them can change the positive class.
        if self.tuner and self._heaviest is not None:
            n_rows = self.tuner.weight_before_change(self.class_totals) / self._heaviest
            limit = int(max(first, min(limit, self.clock.rows + n_rows)))
        return limit - (limit - first) % self.settings.batch_size

    def end_of_round(self) -> None:
        if self.budget:
            self.select()
        super().end_of_round()
        self._tuning_is_due = True
        if self.tuner and self._heaviest is not None:
            self.tuner.follow_rare_class(self.class_totals)

    def learn(self, chunk: Chunk) -> Iterator[int]:
        is_fit = chunk.class_totals is not None
        self._heaviest = None if is_fit else chunk.weights.max() if len(chunk.weights) else 1.0
        return super().learn(chunk)

    def select(self, fill: bool = False) -> None:
        assert self.budget is not None
        if fill:
            self.budget.touch_all(self.state.n_slots)
        if self.lazy_decay:
            if fill or self.settings.feature_groups is not None:
                self._decay_slots(np.arange(self.state.n_slots, dtype=np.uint32))
            else:
                self._decay_slots(np.append(self.budget.slot_at, self.budget.touched_slots))
        # An easy stream soon stops touching features, perhaps before the budget is filled.
        young = self.clock.rows < _SHORT_ROUNDS * self.settings.batch_size
        self.budget.select(self._covariance(), fill, rank_again=young and self.budget.has_room())

    def _decay(self, factor: float) -> None:
        super()._decay(factor)
        if self.tuner and self._counting:
            self.tuner.decay(factor)

    def _sums_by_slot(self) -> np.ndarray | None:
        return self.budget.evidence if self.budget else None

    def end_of_call(self) -> None:
        if self._tuning_is_due and self.tuner:
            self.tuner.tune()
            self._readout = None
        self._tuning_is_due = False

    def finish(self) -> None:
        self._learn_waiting()
        if self.clock.rows > self.clock.round_start:
            self.end_of_round()
        if self.budget and self.budget.has_room():
            self.select(fill=True)
        if self.tuner:
            self.tuner.forget_alerts()  # Nobody reviewed the rows of `fit`.
            self._tuning_is_due = True
        self.end_of_call()

    def with_classes(self, positions: np.ndarray, n_classes: int) -> Self:
        old = self._learners
        learners = np.arange(n_classes * old.shape[1]).reshape(n_classes, -1)
        sources = old.repeat(2, axis=0) if len(old) == 1 else old
        moves = Moves(sources.ravel(), learners[positions].ravel(), old.size, learners.size)
        new = self._grown(self.settings.with_classes(n_classes), positions, moves)
        mean, added = new.weights.by_learner, np.delete(learners, positions, axis=0).ravel()
        if len(old) == 1:  # One task told both classes apart, and the negative one's is its mirror.
            mirrored = learners[positions[1 - self._members.positive[0]]]
            mean[:, mirrored] *= -1
            if new.budget:
                new.budget.evidence.reshape(len(mean), -1)[:, mirrored] *= -1  # the gradients
        # No row so far was of a new class.
        mean[0, added] = -1.0 if self.settings.fit_intercept else 0.0
        if new.active_set:
            open_active_set(new.covariance, new.active_set, added)
        if new.tuner:
            new.tuner.inherit(self.tuner, positions)
        return new

    @property
    def best_member(self) -> int:
        return self.tuner.best_member if self.tuner else 0

    def _new_readout(self) -> Readout:
        n_tasks = len(self._learners)
        weights, offsets = self.tuner.mixture() if self.tuner else (np.ones((n_tasks, 1)), 0.0)
        members = np.flatnonzero(weights.any(axis=0))
        coefficients = weights.take(members, axis=1)
        offsets = np.zeros(n_tasks) + offsets
        return Readout(self._learners.take(members, axis=1), coefficients, offsets)

    def used_slots(self) -> np.ndarray:
        """Return the slots of the features that the best member may use."""
        if self.budget:
            return self.budget.slots_of(self.best_member)
        return np.arange(1, self.state.n_slots)

    def variances(self, slots: np.ndarray) -> np.ndarray:
        """Return the best member's Σⱼⱼ, by slot and task, for the values that it learns from."""
        member, covariance = self.best_member, self.covariance
        learners, variances = self._learners[:, member], np.empty((len(slots), len(self._learners)))
        if covariance.diagonal:
            by_learner = covariance.diagonal.variance.reshape(self.state.capacity, -1)
            variances = by_learner[np.ix_(slots, learners)]
            if self.lazy_decay:
                decay = self.lazy_decay.pending(slots, self.clock.round_start)[:, None]
                prior = covariance.prior.variance.ravel()[learners]
                variances = decayed_variance(variances, prior, decay)
        if full := covariance.full:
            places = self.budget.place_of[slots, member] if self.budget else slots
            inside = places < full.n_places
            for task, learner in enumerate(learners):
                variances[inside, task] = full.marginals(learner)[places[inside]]
        return variances

    def saliencies(self, slots: np.ndarray) -> np.ndarray:
        """Return μⱼ²/Σⱼⱼ, summed over the tasks."""
        weights = self.output_weights()[slots]
        if len(gains := self.units.gains):
            weights /= np.where(gains[slots] > 0, gains[slots], 1.0)[:, None]
        return (weights / self.variances(slots) * weights).sum(axis=1)
