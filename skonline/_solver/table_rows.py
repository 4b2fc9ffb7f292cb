"""From the columns of a table to sparse rows."""

from typing import NamedTuple

import numpy as np

from .jit import inlined, kernel


class NumberColumns(NamedTuple):
    """Arrays by input column. Column j puts its value in output 2j, and its flag in 2j + 1."""

    origins: np.ndarray  # subtracted from each value
    units: np.ndarray  # and then divided by
    fills: np.ndarray  # in place of a missing value
    filled_since: np.ndarray  # the first row of the stream that gets the fill, and not 0


@kernel
def write_rows(
    numbers: np.ndarray,
    columns: np.ndarray,
    of: NumberColumns,
    row_numbers: np.ndarray,
    places: np.ndarray,
    starts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
) -> None:
    """Fill CSR arrays with the non-zero entries of each row, in order.

    `numbers` and `places` hold one column after another. A place is an output to set to 1, or -1.
    """
    n_rows, end = len(row_numbers), 0
    for row in range(n_rows):
        starts[row] = end
        for j in columns:
            value = (numbers[j * n_rows + row] - of.origins[j]) / of.units[j]
            missing = np.isnan(value)
            if missing:
                value = of.fills[j] if row_numbers[row] >= of.filled_since[j] else 0.0
            if value != 0:
                indices[end], values[end] = 2 * j, value
                end += 1
            if missing:
                indices[end], values[end] = 2 * j + 1, 1.0
                end += 1
        for k in range(row, len(places), n_rows):
            if places[k] >= 0:
                end = _add_one(indices, values, starts[row], end, places[k])
    starts[n_rows] = end


@inlined
def _add_one(indices: np.ndarray, values: np.ndarray, start: int, end: int, index: int) -> int:
    """Add 1 to an entry of a sorted row, and return the row's new end."""
    at = end
    while at > start and indices[at - 1] > index:
        at -= 1
    if at > start and indices[at - 1] == index:
        values[at - 1] += 1.0
        return end
    for k in range(end, at, -1):
        indices[k], values[k] = indices[k - 1], values[k - 1]
    indices[at], values[at] = index, 1.0
    return end + 1
