"""COPA's learner: one weight vector for each class, and offsets tuned now and then."""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np

from ...jit.simd import pack_shape
from ...tuning.class_offsets import OffsetTuner, keep_scores, store_depth
from ..data.scaler import NEVER
from ..data.tiles import Tile
from ..learner import LinearLearner, Update
from ..new_classes import Moves
from ..predict import Readout
from ..settings import LinearSettings
from ..warm_up import WarmUp
from .kernel import Form, learn_classes, new_scratch

_C_BY_MARGIN = {"absolute": 3.0, "relative": 30.0}


@dataclass(frozen=True, eq=False, kw_only=True)
class COPASettings(LinearSettings):
    """The settings of `COPALearner`.

    `margin` is "auto" until the warm-up settles it. `store_depth` is the number of scored rows that
    are kept for each class, to tune the offsets on; a new learner chooses it.
    """

    margin: str
    average: bool
    tune_offsets: bool
    store_depth: int | None = field(default=None, compare=False)

    def for_data(self, like_text: bool) -> Self:
        by_data = "absolute" if like_text else "relative"
        margin = by_data if self.margin == "auto" else self.margin
        return replace(self, like_text=like_text, margin=margin)

    def with_classes(self, n_classes: int) -> Self:
        return replace(self, n_classes=n_classes, store_depth=None)

    @property
    def tail_length(self) -> float:
        return 1.0 if self.like_text else 1 / 64  # Its costs are far above the other learners'.


class COPALearner(LinearLearner):
    """Learns all classes in one step, and tunes an offset for each."""

    settings: COPASettings

    def __init__(self, settings: COPASettings) -> None:
        n_classes = settings.n_classes
        depth = settings.store_depth or store_depth(n_classes)
        super().__init__(replace(settings, store_depth=depth))
        self._form = Form(settings.margin == "relative", settings.average)
        self._scratch = new_scratch(n_classes, *self.shapes(settings))
        self._scores = np.empty((0, n_classes))
        self.tuner = None
        if settings.tune_offsets:
            self.tuner = OffsetTuner(self.state, n_classes, depth, settings.half_life)

    def _C(self) -> float:
        return self.loss_parameters.C or _C_BY_MARGIN[self.settings.margin]

    @staticmethod
    def shapes(settings: COPASettings) -> tuple[tuple[int, ...], tuple[int, ...]]:
        n_packs, n_lanes = pack_shape(settings.n_classes)
        own_covariances = settings.margin != "absolute" and settings.structure != "identity"
        packs = (2 * n_packs if settings.average else n_packs, n_lanes)
        return packs, (n_packs, n_lanes) if own_covariances else (1,)

    def _updates(self, tile: Tile, n_rows: int, n_before: int) -> list[Update]:
        if len(self._scores) < n_rows:
            self._scores = np.empty((len(tile.labels), self.settings.n_classes))
        model, scores = (
            (self._form, self.belief.covariance(), self.belief.mean),
            self._scores[:n_rows],
        )
        updates: list[Update] = [
            partial(learn_classes, *model, tile, n_before, scores, self._scratch)
        ]
        if self.tuner:
            rows = tile.labels, tile.new_weights, scores
            updates.append(partial(keep_scores, self.tuner.store, *rows, n_before))
        if self.settings.average:
            updates.append(partial(setattr, self, "_readout", None))
        return updates

    def _next_due(self, limit: int) -> int:
        if self.settings.half_life is not None:
            return self.clock.round_end
        return int(self.tuner.next_tuning[0]) if self.tuner else limit + 1

    def end_of_round(self) -> None:
        super().end_of_round()
        if self.tuner:
            self.tuner.end_of_round(self.clock.rows)

    def end_of_call(self) -> None:
        if self.tuner and self.tuner.is_due:
            self._readout = None
            self.tuner.tune()

    def finish(self) -> None:
        if self.clock.rows > self.clock.round_start:
            super().end_of_round()
        if self.tuner:
            self.tuner.make_due()
        self.end_of_call()

    def run_without_rounds(self, n_before: int) -> None:
        super().run_without_rounds(n_before)
        if self.tuner:
            self.tuner.next_tuning[0] = NEVER

    def with_classes(self, positions: np.ndarray, n_classes: int) -> Self:
        n_old, n_new = (math.prod(pack_shape(n)) for n in (len(positions), n_classes))
        moves = Moves(np.arange(len(positions)), positions, n_old, n_new)
        new = self._grown(self.settings.with_classes(n_classes), positions, moves)
        if new.tuner:
            new.tuner.inherit(self.tuner, positions)
        return new

    def _new_readout(self) -> Readout:
        n_classes = self.settings.n_classes
        learners, coefficients = np.arange(n_classes)[:, None], np.ones((n_classes, 1))
        offsets = self.tuner.offsets.copy() if self.tuner else np.zeros(n_classes)
        if self.settings.average:
            learners = np.hstack([learners, learners + math.prod(self.packs) // 2])
            coefficients = np.hstack([coefficients, -coefficients / max(self.clock.rows, 1)])
        if n_classes == 2:  # One output: the second class's score less the first's.
            learners, offsets = learners.reshape(1, -1), np.diff(offsets)
            coefficients = (coefficients * [[-1.0], [1.0]]).reshape(1, -1)
        return Readout(np.ascontiguousarray(learners), coefficients, offsets)


@dataclass(eq=False)
class COPAWarmUp(WarmUp):
    learner_class = COPALearner

    settings: COPASettings
    fitted: COPALearner | None = None
