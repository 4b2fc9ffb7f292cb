"""A detector's two classes, and which of them it detects."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skonline._input.scores import check_known, check_labels
from skonline._input.targets import Classes

# The classes of a detector that starts with no replay.
BOOLEANS = Classes(np.array([False, True]))
# Fewer rows than this, at the start of a stream, do not show which class is rare.
_FEWEST_ROWS = 20


def check_two(classes: Classes) -> Classes:
    if len(classes.array) != 2:
        raise ValueError(
            f"Detector takes two classes only, but got {len(classes.array)}: "
            f"{classes.array.tolist()[:10]}. Join all that are to be detected into one."
        )
    return classes


def read_labels(y: Any, classes: np.ndarray) -> NDArray[np.int64]:
    """Return each label's position among the two classes."""
    labels, known = check_labels(y, "y"), classes.tolist()
    try:
        check_known(labels.distinct, known, "the classes")
    except ValueError as error:
        raise ValueError(
            f"{error} Detector takes two classes only: those of its first replay, or else booleans."
        ) from None
    return np.array([known.index(label) for label in labels.distinct], np.int64)[labels.codes]


def positive_class(classes: Classes, pos_label: Any, y: Any, is_whole: bool) -> int:
    """Return the position of the class to detect.

    `y` holds the labels of the first replay, if there is one, and `is_whole` tells whether that is
    a whole log. Silence means the other class, so the choice cannot be undone later.
    """
    known = check_two(classes).array.tolist()
    if pos_label is not None and (pos_label != "minority" or pos_label in known):
        try:
            return classes.position_of(pos_label, "pos_label")
        except ValueError as error:
            if y is None:
                error.add_note("With no replay, labels are booleans.")
            raise
    if y is None:
        return 1
    counts = np.bincount(read_labels(y, classes.array), minlength=2)
    if is_whole or counts.sum() >= _FEWEST_ROWS:
        is_first = counts[0] < counts[1] if pos_label == "minority" else 2 * counts[0] < counts[1]
        return int(not is_first)
    if known[1] == 1 and known[0] in (0, -1):
        return 1
    raise ValueError(
        f"The first {counts.sum()} events cannot show which of {known} is the rare class. Set "
        f"pos_label, or begin with at least {_FEWEST_ROWS} events."
    )
