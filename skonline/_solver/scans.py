"""Single passes over raw input, for the checks that come before any learning."""

import numpy as np

from .jit import kernel

BROKEN_POINTERS, INDEX_OUT_OF_RANGE, UNSORTED, CANONICAL = range(4)
# Counts within a run fit 32 bits, of which a vector holds twice as many.
_RUN = 1 << 20
_INFINITY_BITS = 0x7FF0_0000_0000_0000


@kernel
def magnitudes(values: np.ndarray) -> tuple[float, float]:
    """Return the largest absolute value, or NaN if there is one, and the smallest."""
    # Less the sign, floats order as their bits do, with NaN last; and integer maxima vectorise.
    largest, smallest = np.int64(0), np.int64(_INFINITY_BITS)
    for k in range(len(values)):
        bits = np.float64(values[k]).view(np.int64) & 0x7FFF_FFFF_FFFF_FFFF
        largest, smallest = max(largest, bits), min(smallest, bits)
    return float(np.int64(largest).view(np.float64)), float(np.int64(smallest).view(np.float64))


@kernel
def compressed_structure(starts: np.ndarray, indices: np.ndarray, n_minor: int) -> int:
    """Classify the index arrays of a CSR or CSC matrix as one of the constants above."""
    if starts[0] != 0 or starts[-1] > len(indices):
        return BROKEN_POINTERS
    for row in range(len(starts) - 1):
        if starts[row] > starts[row + 1]:
            return BROKEN_POINTERS
    # One loop over all entries vectorises; the descents between rows are taken off afterwards.
    n_stored, descents = starts[-1], 0
    for first in range(0, n_stored - 1, _RUN):
        run, count = indices[first : min(first + _RUN + 1, n_stored)], np.int32(0)
        for k in range(len(run) - 1):
            count = np.int32(count + (run[k + 1] <= run[k]))
        descents += int(count)
    for row in range(len(starts) - 1):
        start, stop = starts[row], starts[row + 1]
        if start < stop:
            descents -= start > 0 and indices[start] <= indices[start - 1]
            if indices[start] < 0 or indices[stop - 1] >= n_minor:
                return INDEX_OUT_OF_RANGE
    if descents == 0:  # Then each row's ends bound the rest.
        return CANONICAL
    for k in range(n_stored):
        if not 0 <= indices[k] < n_minor:
            return INDEX_OUT_OF_RANGE
    return UNSORTED


@kernel
def find_new_values(
    numbers: np.ndarray,
    n_rows: int,
    rows: np.ndarray,
    columns: np.ndarray,
    inexact: float,
    values: np.ndarray,
    found_in: np.ndarray,
) -> bool:
    """Append each column's new finite values to its row of `values`, and tell if there were any.

    `numbers` holds one column after another. `values` and `found_in` are of shape (len(columns),
    n_places); NaN marks a free place in the first, and the second gets each new value's row. A
    column ends when its places are full, or after a fraction or a magnitude of `inexact` or more.
    """
    any_new = False
    for place in range(len(columns)):
        n_seen = 0
        while not np.isnan(values[place, n_seen]):
            n_seen += 1
        for row in rows:
            value = numbers[columns[place] * n_rows + row]
            is_new = np.isfinite(value)
            for k in range(n_seen):
                if values[place, k] == value:
                    is_new = False
                    break
            if is_new:
                values[place, n_seen], found_in[place, n_seen] = value, row
                n_seen, any_new = n_seen + 1, True
                if n_seen == values.shape[1] or value % 1 != 0 or abs(value) >= inexact:
                    break
    return any_new
