"""The feature budget: the state behind `evidence` and `swaps`, and when each of them runs."""

import math

import numpy as np

from ...jit.heap import new_heap
from ...jit.simd import pack_shape
from ...state import Array, Merge, aligned
from ..active_set import ActiveSet
from ..covariance.interface import Covariance
from ..data.slots import SlotState
from ..data.tiles import Tile
from ..prior import Prior
from ..trace import Trace
from ..weights import Weights
from .evidence import Evidence, gather_evidence
from .narrowing import Narrower
from .swaps import Selection, appraise, draw_shortlist, swap


class Budget:
    """Keeps each member's active set within `size` columns."""

    evidence = Array("evidence", Merge.SUM, class_axis=1, per_slot=True)
    place_of = Array("place_of", Merge.COPY, per_slot=True, dtype=np.uint32)
    slot_at = Array("slot_at", dtype=np.uint32)
    touched = Array("touched", per_slot=True, dtype=np.uint32)
    n_touched = Array("n_touched", dtype=np.int64)
    is_touched = Array("is_touched", per_slot=True, dtype=np.bool_)
    group_offset = Array("group_offset", per_slot=True, dtype=np.uint32)
    group_size = Array("group_size", per_slot=True, dtype=np.uint32)

    def __init__(
        self,
        state: SlotState,
        weights: Weights,
        prior: Prior,
        centred: bool,
        size: int,
        n_blocks: int,
        n_members: int,
        groups: np.ndarray | None,
    ) -> None:
        self.weights, self.prior, self.centred = weights, prior, centred
        self.size, self.quota, self.n_members = size, -(-size // n_blocks), n_members
        self.n_packs, *lanes = weights.mean.shape[1:]
        self.grouped = groups is not None
        n_lanes = math.prod(pack_shape(n_members))

        state.add(self, "evidence", ((3 if centred else 2) * self.n_packs, *lanes))
        state.add(self, "place_of", (n_lanes,))
        state.add(self, "slot_at", (n_lanes, size + 1))
        # Twice as long as it can get, as `gather_evidence` writes one beyond its end.
        state.add(self, "touched", (2,))
        state.add(self, "n_touched", (1,))
        state.add(self, "is_touched", ())
        state.add(self, "group_offset", ())
        state.add(self, "group_size", (), fill=1)
        if groups is not None:
            groups = groups[state.columns]
            self.group_offset[1:] = np.arange(len(groups)) - np.searchsorted(groups, groups)
            self.group_size[1:] = np.bincount(groups)[groups]

        self._saliency = np.empty((self.n_members, self.size + 1))
        self._bar = aligned((1, *pack_shape(self.n_members)), fill=np.inf)
        self._active = new_heap(self.size)
        self._make_room(64)
        self._narrower = Narrower()

    def _make_room(self, n_candidates: int) -> None:
        self._shortlist = np.empty(n_candidates, np.int64)
        self._gains = aligned((n_candidates, *pack_shape(self.n_members)))
        self._candidates = new_heap(n_candidates)

    @property
    def active_set(self) -> ActiveSet:
        return ActiveSet(self.place_of, self.slot_at)

    @property
    def touched_slots(self) -> np.ndarray:
        return self.touched.reshape(-1)[: self.n_touched[0]]

    @property
    def powers_of_x(self) -> np.ndarray:
        """The power of x in each of a slot's sums."""
        n_learners = self.weights.mean[0].size
        return np.repeat([1, 2, 1], n_learners)[: self.evidence[0].size]

    def _evidence(self) -> Evidence:
        return Evidence(
            self.evidence,
            self.prior.variance,
            self.n_packs,
            self.centred,
            self.touched.reshape(-1),
            self.n_touched,
            self.is_touched,
            self.grouped,
            self.group_offset,
        )

    def narrow(self, tile: Tile, n_rows: int) -> Tile:
        """Return the tile less the features that no member uses."""
        return self._narrower.narrow(tile, n_rows, self.slot_at, len(self.place_of))

    def gather(self, tile: Tile, n_rows: int, trace: Trace) -> None:
        gather_evidence(self._evidence(), tile, n_rows, trace)

    def touch_all(self, n_slots: int) -> None:
        """Have the next selection rank every feature seen."""
        firsts = np.flatnonzero(self.group_offset[:n_slots] == 0)
        self.touched.reshape(-1)[: len(firsts)] = firsts
        self.n_touched[0] = len(firsts)

    def select(self, covariance: Covariance, fill: bool, rank_again: bool) -> None:
        """Swap one round's share of features; or, with `fill`, only fill every empty place.

        With `rank_again`, the features ranked now count as touched in the next round too.
        """
        evidence, mean = self._evidence(), self.weights.mean
        if evidence.n_touched[0] > len(self._shortlist):
            self._make_room(2 * int(evidence.n_touched[0]))
        selection = Selection(
            self.active_set,
            self.n_members,
            self.group_size,
            self._saliency,
            self._bar,
            self._shortlist,
            self._gains,
            self._candidates,
            self._active,
        )
        appraise(selection, evidence, covariance, mean)
        if fill:  # With any feature that was seen, even if nothing speaks for it yet.
            self._bar[self._bar == 0] = -1.0
        n_shortlisted = draw_shortlist(selection, evidence, rank_again)
        quota = self.size if fill else self.quota
        swap(selection, evidence, covariance, mean, n_shortlisted, quota, not fill)

    def has_room(self) -> bool:
        return not self.slot_at[: self.n_members, 1:].all()

    def slots_of(self, member: int) -> np.ndarray:
        held = self.slot_at[member]
        return held[held != 0]
