"""When each row of a stream happened, and when its label arrived."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skonline._input.cells import DURATION, NUMBER
from skonline._input.frames import column_of, without_columns
from skonline._input.options import check_flag
from skonline._input.times import read_times
from skonline.stream._rows import StreamRows

# The kinds of times, as messages name them and as a search stores them.
_NUMBERS, _SPANS = "numbers", "time spans"
_DATES, _ZONED_DATES = "dates without a time zone", "dates with a time zone"


@dataclass
class EventTimes:
    """Reads the times of one block of rows after another, and sees that they never go back."""

    # The caller's arguments: for each time, an array or a column's name.
    time: Any = None
    label_time: Any = None
    keep_time: bool = False
    # The kind of the times so far, and the last of them.
    kind: str | None = None
    latest: Any = None

    def __post_init__(self) -> None:
        check_flag(self.keep_time, "keep_time")
        if self.time is None and self.label_time is not None:
            raise ValueError("label_time needs time, to tell which labels a row has come after.")

    @property
    def hidden(self) -> list[str]:
        """The columns that the model does not see. A label's time would give the label away."""
        names = [self.label_time] if self.keep_time else [self.time, self.label_time]
        return [name for name in names if isinstance(name, str)]

    def check_names_only(self) -> None:
        """Refuse arrays, which cannot go with an iterable of chunks."""
        for name, given in {"time": self.time, "label_time": self.label_time}.items():
            if not isinstance(given, str | None):
                raise TypeError(
                    f"With an iterable of chunks, {name} must be the name of a column that each "
                    f"chunk's X has; got {type(given).__name__}."
                )

    def read(self, block: StreamRows) -> StreamRows:
        """Return `block` with its times, and without the hidden columns."""
        if self.time is None or not len(block.y):
            return block
        time, kind = _read_times(self.time, block, "time")
        _check_same_kind("time", kind, "the earlier times", self.kind or kind)
        earlier = np.append(time[0] if self.latest is None else self.latest, time[:-1])
        if (goes_back := time < earlier).any():
            row = goes_back.argmax()
            raise ValueError(
                f"The rows must be in the order of time, but row {row} is at {time[row]}, after "
                f"one at {earlier[row]}. Sort them by time."
            )
        label_time = None if self.label_time is None else self._label_times(block, time, kind)
        self.kind, self.latest = kind, time[-1]
        X = without_columns(block.X, self.hidden)
        return block._replace(X=X, time=time, label_time=label_time)

    def _label_times(self, block: StreamRows, time: NDArray[Any], kind: str) -> NDArray[Any]:
        label_time, label_kind = _read_times(self.label_time, block, "label_time")
        _check_same_kind("label_time", label_kind, "time", kind)
        if kind != _NUMBERS:
            # NumPy compares in the finer unit, where a far date would wrap around in silence.
            finer = np.result_type(time, label_time)
            # The lower end has room for the rounding down to a coarser unit.
            ends = np.array([-(2**63) + 2**56, 2**63 - 1]).view(finer).astype(label_time.dtype)
            wraps = (label_time < ends[0]) | (label_time > ends[1])
            if finer != label_time.dtype and wraps.any():
                row = wraps.argmax()
                raise ValueError(
                    f"label_time is {label_time[row]} in row {row}, which is out of the range of "
                    f"time's type, {time.dtype}."
                )
        if (is_early := label_time < time).any():
            row = is_early.argmax()
            raise ValueError(
                f"label_time is {label_time[row]} in row {row}, before the row's own time, "
                f"{time[row]}. It must be the moment at which the label became known."
            )
        return label_time


def _check_same_kind(name: str, kind: str, other_name: str, other_kind: str) -> None:
    if kind != other_kind:
        raise ValueError(f"{name} holds {kind}, and {other_name} {other_kind}: make them alike.")


def _read_times(given: Any, block: StreamRows, parameter: str) -> tuple[NDArray[Any], str]:
    """Return a time for each row, with dates of any zone in UTC, and which kind they are."""
    name = parameter
    if isinstance(given, str):
        given, name = column_of(block.X, given, parameter), f"{parameter} (column {given!r})"
    try:
        values, kind, zone = read_times(given, name)
    except ValueError as error:
        if parameter == "label_time" and " is missing in row " in str(error):
            error.add_note("For a label that is settled by silence, give the end of the wait.")
        raise
    if len(values) != len(block.y):
        raise ValueError(
            f"{name} must be a column's name, or hold a time for each of the {len(block.y)} rows; "
            f"got {len(values)}."
        )
    return values, {NUMBER: _NUMBERS, DURATION: _SPANS}.get(kind, _ZONED_DATES if zone else _DATES)
