"""Single passes over raw input, for the checks that come before any learning."""

import numpy as np

from .jit import kernel

BROKEN_POINTERS, INDEX_OUT_OF_RANGE, UNSORTED, CANONICAL = range(4)


@kernel
def largest_magnitude(values: np.ndarray) -> float:
    """Return the largest absolute value of a flat float64 array, or NaN if it holds one."""
    # Less the sign, floats order as their bits do, with NaN last; and integer maxima vectorise.
    largest = 0
    for k in range(len(values)):
        largest = max(largest, np.float64(values[k]).view(np.int64) & 0x7FFF_FFFF_FFFF_FFFF)
    return np.int64(largest).view(np.float64)


@kernel
def compressed_structure(starts: np.ndarray, indices: np.ndarray, n_minor: int) -> int:
    """Classify the index arrays of a CSR or CSC matrix as one of the constants above."""
    if starts[0] != 0 or starts[-1] > len(indices):
        return BROKEN_POINTERS
    for row in range(len(starts) - 1):
        if starts[row] > starts[row + 1]:
            return BROKEN_POINTERS
    n_stored = starts[-1]
    if n_stored == 0:
        return CANONICAL
    # One loop over all entries vectorises; the descents between rows are taken off afterwards.
    lowest = highest = indices[0]
    descents = 0
    for k in range(n_stored - 1):
        lowest, highest = min(lowest, indices[k + 1]), max(highest, indices[k + 1])
        descents += indices[k + 1] <= indices[k]
    if lowest < 0 or highest >= n_minor:
        return INDEX_OUT_OF_RANGE
    for row in range(1, len(starts) - 1):
        start = starts[row]
        if starts[row - 1] < start < n_stored:
            descents -= indices[start] <= indices[start - 1]
    return UNSORTED if descents else CANONICAL
