"""Merging diagonal covariances, feature by feature. A wide model's merge spends its time here.

`mean` has the shape (max_slots, n_learners). So has `variance`, or else one column, if all learners
share it. A *record* is one feature's row of a value for each variance, and then one for each mean.
Records have the type of the learner's arrays, as they are most of what travels.
"""

import numpy as np

from ...jit import inlined, kernel

# Precisions stay this far below the largest number, so that their sums are finite.
_HEADROOM = 1e10


@inlined
def _precision(variance: np.ndarray, row: int, j: int) -> float:
    """Invert a variance. One of 0, which marks a feature outside the active set, gives 0."""
    least = np.float64(np.finfo(variance.dtype).tiny) * _HEADROOM
    return 1.0 / max(np.float64(variance[row, j]), least) if variance[row, j] > 0 else 0.0


@kernel
def split_precision(
    mean: np.ndarray, variance: np.ndarray, slots: np.ndarray, ways: np.ndarray, records: np.ndarray
) -> None:
    """Divide each slot's precision by its `ways`, and record Q_w⁻¹ and μ₀."""
    n_variances = variance.shape[1]
    for k, slot in enumerate(slots):
        for j in range(n_variances):
            variance[slot, j] *= ways[k]
            records[k, j] = variance[slot, j]
        for j in range(mean.shape[1]):
            records[k, n_variances + j] = mean[slot, j]


@kernel
def record_changes(
    mean: np.ndarray, variance: np.ndarray, slots: np.ndarray, kept: np.ndarray, records: np.ndarray
) -> None:
    """Mark the slots that have moved as `kept` too, and overwrite the first records.

    These become P_w − Q_w and P_w·(μ_w − μ₀) of the slots that are kept.
    """
    n_variances, n_kept = variance.shape[1], 0
    for k, slot in enumerate(slots):
        for j in range(n_variances):
            kept[k] |= variance[slot, j] != records[k, j]
            records[n_kept, j] = _precision(variance, slot, j) - _precision(records, k, j)
        for j in range(mean.shape[1]):
            shift = np.float64(mean[slot, j]) - records[k, n_variances + j]
            kept[k] |= shift != 0
            precision = _precision(variance, slot, min(j, n_variances - 1))
            records[n_kept, n_variances + j] = precision * shift
        n_kept += kept[k]


@kernel
def absorb_records(
    mean: np.ndarray, variance: np.ndarray, slots: np.ndarray, ratios: np.ndarray, sums: np.ndarray
) -> None:
    """Apply the sums of the shards' records. `ratios` are those of the slots' gains to theirs."""
    n_variances = variance.shape[1]
    for k, slot in enumerate(slots):
        for j in range(n_variances):
            precision = _precision(variance, slot, j) + sums[k, j] * ratios[k] * ratios[k]
            variance[slot, j] = 1.0 / precision if precision > 0 else 0.0
        for j in range(mean.shape[1]):
            gradient = sums[k, n_variances + j] * ratios[k]
            mean[slot, j] += variance[slot, min(j, n_variances - 1)] * gradient
