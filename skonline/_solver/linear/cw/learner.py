"""The confidence-weighted learner: one or more members, each learning class against rest."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np

from ...driver import Chunk
from ...jit.simd import pack_shape
from ...tuning.drift import SkillWatch
from ...tuning.threshold import ThresholdTuner
from ..covariance.interface import ActiveSet
from ..data.scaler import NEVER
from ..data.tiles import Tile, count_entries, rows_from
from ..forgetting import decayed_variance
from ..learner import LinearLearner, Update, run
from ..losses import HINGES, Loss
from ..new_classes import Moves, open_active_set
from ..predict import RAW, Readout
from ..selection.budget import FeatureBudget
from ..selection.evidence import Evidence, gather_evidence
from ..warm_up import WarmUp
from .batch_kernel import Workspace, learn_batch, new_batch, new_dual
from .members import (
    EARLY_WIDENING,
    PRIOR_VARIANCES,
    SLOPE,
    WIDENING_ROWS,
    Mixed,
    new_members,
    new_members_array,
)
from .row_kernel import Trace, learn_rows, new_trace
from .settings import CWSettings

# Under a feature budget, rounds are short until the stream is this many batches long.
_SHORT_ROUNDS = 4
# The most places that the rounds of one step may rank, for each member.
_STEP_PLACES = 4096
# After a sudden change, all rows before it count as much as this many.
_ROWS_BEFORE_CHANGE = 64


class CWLearner(LinearLearner):
    """Serves one learner and the ensemble, with either solver, with or without a feature budget.

    Two classes make one task. Each member has a learner for each task, and those of one task lie
    side by side.
    """

    settings: CWSettings

    def __init__(self, settings: CWSettings) -> None:
        super().__init__(settings)
        state, tuning, tasks = self.state, settings.tuning, np.arange(settings.n_classes)
        if settings.n_classes == 2:
            tasks = np.array([tuning.scored_class if tuning else 1])
        self._members = new_members(settings.member_costs, tasks)
        # These take over if the class that the scores point away from becomes the positive one.
        self._mirrored_members = self._members._replace(costs=self._members.costs[::-1].copy())
        self.mixed = new_members_array() if settings.members == "mixed" else None
        widens = self.mixed is not None and settings.standardises and not settings.like_text
        self.widening_rows: tuple[int, ...] = WIDENING_ROWS if widens else ()
        # The number of each learner, of shape (n_tasks, n_members), with spare lanes.
        self._learners = np.arange(math.prod(self.packs)).reshape(len(tasks), -1)

        self.budget = None
        if size := settings.budget:
            centred = self.belief.full is not None and settings.fit_intercept
            is_text = settings.standardises and bool(settings.like_text)
            shape = size, settings.n_blocks, settings.n_costs, settings.feature_groups
            self.budget = FeatureBudget(state, self.belief, centred, *shape, is_text)
        self.tuner = ThresholdTuner(tuning, state, tasks, settings.n_costs) if tuning else None
        self.watch = None
        if self.tuner and settings.standardises:  # With the papers' prior, nothing is added.
            # Among the mixed members, this is a logistic one that does not follow drift.
            self.watch = SkillWatch(state, self.tuner, settings.n_costs // 4, SLOPE)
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

    def _first_columns(self) -> np.ndarray | None:
        if self.settings.slot_order == "grouped":
            return np.argsort(np.asarray(self.settings.feature_groups), kind="stable")
        return super()._first_columns()

    def _round_length(self, rows: int) -> int:
        if self.settings.budget:  # Short rounds come first, so that a short stream fills it.
            return min(self.settings.batch_size, max(2, rows // _SHORT_ROUNDS))
        return self.settings.batch_size

    @property
    def active_set(self) -> ActiveSet | None:
        return self.budget.active_set if self.budget else None

    @property
    def last_change(self) -> int:
        return self.watch.last_change if self.watch else 0

    def _evidence(self) -> np.ndarray | None:
        return self.budget.evidence if self.budget else None

    # The units of the columns.

    def _rescale_evidence(self, slots: np.ndarray, gains: np.ndarray) -> None:
        if self.budget:
            sums = self.budget.evidence.reshape(self.state.capacity, -1)
            sums[slots] *= gains.reshape(-1, 1) ** self.budget.powers_of_x

    def _evidence_view(self, budget: FeatureBudget) -> Evidence:
        if self.scaler and (folded := self.folded):
            return budget.view(self.scaler.gains, folded.shared_gain)
        return budget.view(RAW.gains, 0.0)

    def _before_reading(self, n_wanted: int) -> int:
        now = self.clock.rows
        if now in self.widening_rows and self.belief.full:
            self.belief.full.widen(EARLY_WIDENING)
        return min([n_wanted, *(row - now for row in self.widening_rows if row > now)])

    # Learning.

    def learn(self, chunk: Chunk) -> Iterator[int]:
        is_fit = chunk.class_totals is not None
        self._heaviest = None if is_fit else chunk.weights.max() if len(chunk.weights) else 1.0
        return super().learn(chunk)

    def _can_learn_at_once(self, stop: int) -> bool:
        keeps_account = self.tuner is not None and self.tuner.holds_rate
        is_plain = self.settings.solver == "row" and not keeps_account
        widens = any(self.clock.rows <= row < stop for row in self.widening_rows)
        return is_plain and not widens and super()._can_learn_at_once(stop)

    def _learns_now(self) -> bool:
        return self.settings.solver == "row" or self.clock.rows == self.clock.round_end

    def _loss(self, n_before: int) -> Loss:
        hinge = HINGES[self.loss_parameters.loss]
        if self.mixed is None:
            return hinge
        like_text = bool(self.settings.like_text)
        return Mixed(self.mixed, hinge, like_text, self._counts_before, n_before)

    def _workspace(self, tile: Tile, n_rows: int) -> Workspace:
        settings, most_rows = self.settings, len(tile.labels)
        n_entries = n_rows + count_entries(tile, n_rows)
        if self.belief.full:
            n_entries += n_rows * settings.n_places
        if len(self._batch.values) < n_entries or len(self._batch.costs) < n_rows:
            self._batch = new_batch(most_rows, 2 * n_entries)
        if len(self._dual.z) < self.state.capacity or len(self._dual.alphas) < n_rows:
            n_planes = -(-(settings.budget or settings.n_features) // settings.plane_size)
            self._dual = new_dual(most_rows, self.state.capacity, n_planes)
        return Workspace(self._batch, self._dual, self.active_set, settings.plane_size)

    def _updates(self, tile: Tile, n_rows: int, n_before: int) -> list[Update]:
        if len(self._trace.scores) < n_rows:
            self._trace = new_trace(len(tile.labels), self.packs, self.settings.dtype)
        if self.budget:
            updates = self._rounds_under_budget(self.budget, tile, n_rows, n_before)
        else:
            updates = [self._solving(tile, tile, n_rows, n_before, self._trace)]
        if self.tuner:
            scores = self._trace.scores[:n_rows]
            updates += self.tuner.recording(tile.labels, tile.new_weights, scores, n_before)
        return updates

    def _solving(self, tile: Tile, used: Tile, n_rows: int, n_before: int, trace: Trace) -> Update:
        """Return the call of the solver. `used` has the tile's entries that it learns from."""
        is_mirrored = self.tuner and self.tuner.negates_scores
        members = self._mirrored_members if is_mirrored else self._members
        model = members, self._loss(n_before), self.belief.covariance(self.active_set)
        arguments = *model, self.belief.mean, used, n_rows, trace
        if self.settings.solver == "batch":
            return partial(learn_batch, *arguments, self._workspace(tile, n_rows))
        return partial(learn_rows, *arguments)

    def _rounds_under_budget(
        self, budget: FeatureBudget, tile: Tile, n_rows: int, n_before: int
    ) -> list[Update]:
        """Return the calls that learn a tile, and swap features wherever a round ends in it."""
        first_end = self.clock.round_end - n_before
        ends = [end for end in range(first_end, n_rows + 1, self.settings.batch_size) if end > 0]
        evidence, n_touched = self._evidence_view(budget), int(budget.n_touched[0])
        lengths, updates = tile.stops[:n_rows] - tile.starts[:n_rows], list[Update]()
        for start, stop in pairwise(sorted({0, *ends, n_rows})):
            rows, trace = rows_from(tile, start), Trace(*(array[start:] for array in self._trace))
            n_entries = int(lengths[start:stop].sum())
            narrow, used = budget.narrowing(rows, stop - start, n_entries)
            solve = self._solving(rows, used, stop - start, n_before + start, trace)
            updates += narrow, solve, partial(gather_evidence, evidence, rows, stop - start, trace)
            if stop in ends:
                most_touched, n_touched = min(n_touched + n_entries + 1, self.state.n_slots), 0
                is_plain = self._rounds_per_step > 1
                updates += budget.swapping(evidence, most_touched) if is_plain else [self.select]
        return updates

    # Between rounds.

    @property
    def _rounds_per_step(self) -> int:
        """The most rounds that may end in one step. It is 1 if the end of each needs Python."""
        settings = self.settings
        if settings.half_life or settings.solver == "batch":
            return 1
        if self.budget is None:
            return NEVER
        is_young = self.clock.round_end < _SHORT_ROUNDS * settings.batch_size
        # Under a full covariance, one round's swaps may take as long as a step should.
        return 1 if is_young or self.belief.full else max(_STEP_PLACES // self.budget.size, 1)

    def _next_due(self, limit: int) -> int:
        first, length = self.clock.round_end, self.settings.batch_size
        if first > limit:  # The step ends inside a round, whose rows the last tuning must not see.
            self.end_of_call()
            return first
        # Tuning does not change the learning, so a step can pass over the ends of rounds. It must
        # stop at one that could change the positive class, or that ends a round of the watch.
        limit = min(limit, first + (self._rounds_per_step - 1) * length)
        if self.tuner and self._heaviest is not None:
            n_rows = self.tuner.weight_before_change(self.class_totals) / self._heaviest
            limit = int(min(limit, self.clock.rows + n_rows))
        if self.watch:
            limit = min(limit, self.watch.round_end + length - 1)
        return max(first, limit - (limit - first) % length)

    def end_of_round(self) -> None:
        super().end_of_round()
        self._tuning_is_due = True
        now, tuner, watch = self.clock.rows, self.tuner, self.watch
        follows_rare_class = tuner is not None and self._heaviest is not None
        if follows_rare_class and tuner.follow_rare_class(self.class_totals) and watch:
            watch.start_round(now)  # The tuner has just mirrored its histograms.
        if watch and now >= watch.round_end:
            previous = watch.last_change
            if watch.end_round(now):
                self._discount_past(min(_ROWS_BEFORE_CHANGE / (now - previous), 1.0))

    def _discount_past(self, factor: float) -> None:
        """Answer a sudden change: let all rows so far count this share of what they did."""
        self.unfold()
        self.belief.discount(factor, self.state.n_slots)
        if self.budget:
            self.budget.evidence[: self.state.n_slots] *= factor
            self.budget.open_sieve()
        self._decay_scores(factor)

    def select(self, fill: bool = False) -> None:
        """Swap features in and out of the budget or, with `fill`, fill its empty places."""
        assert self.budget is not None
        budget, folded = self.budget, self.folded
        if fill and folded and not budget.grouped:  # Even columns that never occur may have slots.
            budget.touch(folded.known_slots(budget.evidence))
        elif fill:
            budget.touch(np.arange(self.state.n_slots))
        if self.lazy_decay:
            if fill or self.settings.feature_groups is not None:
                self._apply_decay(np.arange(self.state.n_slots, dtype=np.uint32))
            else:
                self._apply_decay(np.append(budget.slot_at, budget.touched_slots))
        # An easy stream soon stops touching features, perhaps before the budget is filled.
        young = self.clock.rows < _SHORT_ROUNDS * self.settings.batch_size
        evidence, rank_again = self._evidence_view(budget), young and budget.has_room()
        run(budget.swapping(evidence, int(budget.n_touched[0]), fill, rank_again))

    def _decay(self, factor: float) -> None:
        super()._decay(factor)
        if self._is_first_pass:
            self._decay_scores(factor)

    def _decay_scores(self, factor: float) -> None:
        for part in (self.tuner, self.watch):
            if part:
                part.decay(factor)

    def end_of_call(self) -> None:
        if self._tuning_is_due and self.tuner:
            self.tuner.tune()
            self._readout = None
        self._tuning_is_due = False

    def finish(self) -> None:
        self._learn_waiting()
        if self.clock.rows > self.clock.round_start:
            if self.budget:
                self.select()
            self.end_of_round()
        if self.budget and self.budget.has_room():
            self.select(fill=True)
        if self.tuner:
            self.tuner.forget_alerts()  # Nobody reviewed the rows of `fit`.
            self._tuning_is_due = True
        self.end_of_call()

    # New classes.

    def with_classes(self, positions: np.ndarray, n_classes: int) -> Self:
        old = self._learners
        learners = np.arange(n_classes * old.shape[1]).reshape(n_classes, -1)
        sources = old.repeat(2, axis=0) if len(old) == 1 else old
        moves = Moves(sources.ravel(), learners[positions].ravel(), old.size, learners.size)
        new = self._grown(self.settings.with_classes(n_classes), positions, moves)
        mean, added = new.belief.mean_by_learner, np.delete(learners, positions, axis=0).ravel()
        if len(old) == 1:  # One task told both classes apart, and the other class's is its mirror.
            mirrored = learners[positions[1 - self._members.positive[0]]]
            mean[:, mirrored] *= -1
            if new.budget:  # The gradients come first among the sums.
                new.budget.evidence.reshape(len(mean), -1)[:, mirrored] *= -1
        # No row so far was of a new class.
        mean[0, added] = -1.0 if self.settings.fit_intercept else 0.0
        if new.budget:
            new.budget.open_sieve()
        if new.active_set:
            open_active_set(new.belief, new.active_set, added, new.folded)
        if new.tuner and self.tuner:
            new.tuner.inherit(self.tuner, positions)
        if new.watch:  # The skill on more classes is another measure, so its record starts again.
            new.watch.detector.clear()
            new.watch.start_round(new.clock.rows)
        return new

    # Reading.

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

    def _variances(self, slots: np.ndarray) -> np.ndarray:
        """Return the best member's Σⱼⱼ for these slots, of shape (len(slots), n_tasks)."""
        member, belief = self.best_member, self.belief
        learners, variances = self._learners[:, member], np.empty((len(slots), len(self._learners)))
        if belief.diagonal:
            by_learner = belief.diagonal.variance.reshape(self.state.capacity, -1)
            variances = by_learner[np.ix_(slots, learners)]
            if self.lazy_decay:
                decay = self.lazy_decay.pending(slots, self.clock.round_start)[:, None]
                prior = belief.prior.variance.ravel()[learners]
                variances = decayed_variance(variances, prior, decay)
        if full := belief.full:
            places = self.budget.place_of[slots, member] if self.budget else slots
            inside = places < full.n_places
            for task, learner in enumerate(learners):
                variances[inside, task] = full.marginals(learner)[places[inside]]
        return variances

    def saliencies(self, slots: np.ndarray) -> np.ndarray:
        """Return μⱼ²/Σⱼⱼ for these slots, summed over the tasks."""
        weights = self.output_weights()[slots]
        if len(gains := self.units.gains):
            weights /= np.where(gains[slots] > 0, gains[slots], 1.0)[:, None]
        return (weights / self._variances(slots) * weights).sum(axis=1)


@dataclass(eq=False)
class CWWarmUp(WarmUp):
    learner_class = CWLearner

    settings: CWSettings
    fitted: CWLearner | None = None
