"""When rounds end and generations are grown. Both are counted in rows of the stream."""

import numpy as np

from ..state import Array, State

# A round is an eighth of the rows so far, but within these bounds.
_SHORTEST_ROUND, LONGEST_ROUND = 16, 512
_FIRST_GENERATION, _GROWTH, _LONGEST_GAP = 32, 0.5, 1 << 18
# From one draft to the next, the rows grow by this factor.
_DRAFT_GROWTH = 2.5
# A class that has doubled, and gained this many rows more, calls for new trees.
_NEW_ROWS = 10
_ROUND_START, _LAST_GENERATION, _NEXT_GENERATION, _LAST_CHANGE = range(4)


def round_length(start: int) -> int:
    """Return the number of rows in the round that starts at this row."""
    return min(max(start // 8, _SHORTEST_ROUND), LONGEST_ROUND)


class Schedule:
    """A generation is due when the rows since the last change have grown by half.

    A shuffled `fit` knows where it ends, and that nobody reads the model before then. So only its
    last three generations, which it keeps, come at that pace. Earlier ones are few and small
    *drafts*, which serve to tell the informative rows from the others.

    Attributes
    ----------
    end : int or None
        The number of rows of a shuffled `fit`, while it lasts.
    """

    marks = Array("schedule", dtype=np.int64)
    class_rows = Array("class_rows_at_generation", class_axis=0)

    def __init__(self, state: State, n_classes: int, half_life: float | None) -> None:
        state.add(self, "marks", (4,))
        state.add(self, "class_rows", (n_classes,))
        self.marks[_NEXT_GENERATION] = _FIRST_GENERATION
        self.end: int | None = None
        self._longest_gap = int(min(_LONGEST_GAP, max(LONGEST_ROUND, half_life or np.inf)))

    @property
    def round_start(self) -> int:
        return int(self.marks[_ROUND_START])

    @property
    def round_stop(self) -> int:
        start = self.round_start
        return start + round_length(start)

    @property
    def last_generation(self) -> int:
        return int(self.marks[_LAST_GENERATION])

    @property
    def last_change(self) -> int:
        return int(self.marks[_LAST_CHANGE])

    @property
    def generation_is_due(self) -> bool:
        return self.round_start >= self.marks[_NEXT_GENERATION]

    @property
    def is_draft(self) -> bool:
        """Whether the generation that is due will have been dropped before anyone reads it."""
        return self.end is not None and (self.round_start + 1) * (1 + _GROWTH) ** 2 < self.end

    def end_round(self, now: int) -> None:
        self.marks[_ROUND_START] = now

    def start_generation(self, class_rows: np.ndarray) -> None:
        now = self.round_start
        gap = min(max(1, int((now - self.last_change) * _GROWTH)), self._longest_gap)
        if self.end is not None:
            kept = self.end / (1 + _GROWTH) ** np.arange(3)
            planned = np.r_[kept, kept[-1] / _DRAFT_GROWTH ** np.arange(1, 32)].astype(np.int64)
            gap = planned[planned > now].min(initial=self.end + gap) - now
        self.marks[[_LAST_GENERATION, _NEXT_GENERATION]] = now, now + gap
        self.class_rows[:] = class_rows

    def notice_classes(self, class_rows: np.ndarray) -> bool:
        """Call for a generation if some class is new to the trees, and return whether one is."""
        is_new = self.last_generation > 0 and (class_rows >= 2 * self.class_rows + _NEW_ROWS).any()
        if is_new:
            self.marks[_NEXT_GENERATION] = self.round_start
        return bool(is_new)

    def restart(self, change: int) -> None:
        """Call for a generation, and pace the next ones as if the stream began at `change`."""
        self.marks[[_NEXT_GENERATION, _LAST_CHANGE]] = self.round_start, change

    def inherit(self, old: "Schedule", positions: np.ndarray) -> None:
        self.marks[:], self.class_rows[positions] = old.marks, old.class_rows
