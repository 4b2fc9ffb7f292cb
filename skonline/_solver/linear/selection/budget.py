"""The feature budget: the arrays that the kernels of `evidence` and `swaps` work on."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ...jit import kernel
from ...jit.heap import new_heap
from ...jit.simd import pack_shape
from ...state import Array, Merge, aligned
from ..belief import Belief
from ..covariance.interface import ActiveSet
from ..data.slots import SlotState
from ..data.tiles import Tile, entries, new_buffer, read_only, slot_in
from .evidence import Evidence
from .swaps import Selection, swap_features

# A round seldom lowers the gain that a newcomer needs by half, so features below that go unranked.
_SIEVE_SHARE = 0.5


@kernel
def keep_active(
    tile: Tile, n_rows: int, active: np.ndarray, marks: np.ndarray, buffer: Tile
) -> None:
    """Copy the entries whose slots are `active` into the buffer. `marks` is scratch, all false."""
    for slot in active.flat:
        marks[slot] = True
    entry = np.uint64(0)
    for row in range(n_rows):
        buffer.starts[row] = entry
        for k in entries(tile, row):
            # Every value is read, as memory serves a run far quicker than a few values of it.
            buffer.values[entry] = tile.values[k]
            if marks[slot_in(tile, k)]:
                buffer.slots[entry] = slot_in(tile, k)
                entry += np.uint64(1)
        buffer.stops[row] = entry
    for slot in active.flat:
        marks[slot] = False


class FeatureBudget:
    """Keeps each member's active set within `size` columns.

    Its arrays are described where kernels take them: in `ActiveSet`, `Evidence` and `Selection`.
    """

    evidence = Array("evidence", Merge.SUM, class_axis=1, per_slot=True)
    place_of = Array("place_of", Merge.COPY, per_slot=True, dtype=np.uint32)
    slot_at = Array("slot_at", dtype=np.uint32)
    sieve = Array("sieve")
    touched = Array("touched", per_slot=True, dtype=np.uint32)
    n_touched = Array("n_touched", dtype=np.int64)
    is_touched = Array("is_touched", per_slot=True, dtype=np.bool_)
    group_offset = Array("group_offset", per_slot=True, dtype=np.uint32)
    group_size = Array("group_size", per_slot=True, dtype=np.uint32)

    def __init__(
        self,
        state: SlotState,
        belief: Belief,
        centred: bool,
        size: int,
        n_blocks: int,
        n_members: int,
        groups: np.ndarray | None,
        is_text: bool,
    ) -> None:
        self.belief, self.centred = belief, centred
        self.size, self.quota, self.n_members = size, -(-size // n_blocks), n_members
        self.n_packs, *lanes = belief.mean.shape[1:]
        self.grouped = groups is not None
        n_lanes = math.prod(pack_shape(n_members))
        # Text has so many features that the time goes into fetching their sums, and ranking them.
        dtype = np.float32 if is_text and not centred else np.float64
        self._sifts = is_text and self.n_packs == 1 and not (centred or self.grouped)

        state.add(self, "evidence", ((3 if centred else 2) * self.n_packs, *lanes), dtype=dtype)
        state.add(self, "sieve", (1, *pack_shape(n_members)), fill=-1.0)
        state.add(self, "place_of", (n_lanes,))
        state.add(self, "slot_at", (n_lanes, size + 1))
        # It has room to spare, as `gather_evidence` writes one item beyond the end of the list.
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
        self._prior_precision = 1.0 / belief.prior.variance
        self._reserve_shortlist(64)
        self._marks = np.zeros(0, np.bool_)
        self._reserve_tile(0, 0)

    def _reserve_shortlist(self, n_candidates: int) -> None:
        self._shortlist = np.empty(n_candidates, np.int64)
        self._gains = aligned((n_candidates, *pack_shape(self.n_members)))
        self._candidates = new_heap(n_candidates)

    def _reserve_tile(self, n_rows: int, n_entries: int) -> None:
        self._buffer = new_buffer(n_rows, n_entries)
        self._narrowed = read_only(self._buffer)

    @property
    def active_set(self) -> ActiveSet:
        return ActiveSet(self.place_of, self.slot_at)

    @property
    def touched_slots(self) -> np.ndarray:
        return self.touched.reshape(-1)[: self.n_touched[0]]

    @property
    def powers_of_x(self) -> np.ndarray:
        """The power of x in each of a slot's sums, of shape (n_sums · n_learners,)."""
        n_learners = self.belief.mean[0].size
        return np.repeat([1, 2, 1], n_learners)[: self.evidence[0].size]

    def view(self, gains: np.ndarray, shared_gain: float) -> Evidence:
        return Evidence(
            self.evidence,
            self._prior_precision,
            gains,
            shared_gain,
            self.n_packs,
            self.centred,
            self.sieve,
            self.touched.reshape(-1),
            self.n_touched,
            self.is_touched,
            self.grouped,
            self.group_offset,
        )

    def narrowing(self, tile: Tile, n_rows: int, n_entries: int) -> tuple[Callable[[], None], Tile]:
        """Return a call that drops the features that no member uses, and the tile that it fills."""
        if len(self._marks) < len(self.place_of):
            self._marks = np.zeros(len(self.place_of), np.bool_)
        if len(self._buffer.labels) < n_rows or len(self._buffer.values) < n_entries:
            self._reserve_tile(2 * n_rows, 2 * n_entries)
        narrow = partial(keep_active, tile, n_rows, self.slot_at, self._marks, self._buffer)
        return narrow, Tile(*self._narrowed[:6], tile.labels, tile.costs, tile.new_weights)

    def open_sieve(self) -> None:
        """List every feature with new evidence in the next round, as the bars may have fallen."""
        self.sieve[:] = -1.0

    def touch(self, slots: np.ndarray) -> None:
        """Have the next selection rank the features of these slots, and no others."""
        firsts = slots[self.group_offset[slots] == 0]
        self.touched.reshape(-1)[: len(firsts)] = firsts
        self.n_touched[0] = len(firsts)

    def swapping(
        self, evidence: Evidence, n_touched: int, fill: bool = False, rank_again: bool = False
    ) -> list[Callable[[], object]]:
        """Return calls that swap one round's share of features or, with `fill`, fill all places.

        At most `n_touched` features may be listed when they are made.
        """
        active_set, mean = self.active_set, self.belief.mean
        if n_touched > len(self._shortlist):
            self._reserve_shortlist(2 * n_touched)
        selection = Selection(
            active_set,
            self.n_members,
            self.group_size,
            self._saliency,
            self._bar,
            self._shortlist,
            self._gains,
            self._candidates,
            self._active,
        )
        model, quota = (self.belief.covariance(active_set), mean), self.size if fill else self.quota
        swap = partial(swap_features, selection, evidence, *model, quota, fill, rank_again)
        set_sieve = partial(np.multiply, self._bar, _SIEVE_SHARE, self.sieve)
        return [swap, set_sieve] if self._sifts else [swap]

    def has_room(self) -> bool:
        return not self.slot_at[: self.n_members, 1:].all()

    def slots_of(self, member: int) -> np.ndarray:
        """Return the slots of the features that a member uses."""
        held = self.slot_at[member]
        return held[held != 0]
