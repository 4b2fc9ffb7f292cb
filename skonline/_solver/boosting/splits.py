"""Choosing the splits of one oblivious tree, from histograms of gradients and hessians.

A row's gradient and hessian are rounded to integers and packed into the two halves of one int64,
so that adding the row to a histogram is one instruction (as in LightGBM's quantized training).
"""

from typing import NamedTuple

import numpy as np

from ..jit import inlined, kernel
from .binning import FINE_SHIFT, N_BINS

# What the rounded |gradients| add up to: neither half of a sum can then overflow.
_FULL_SCALE = float(1 << 30)
# A split must gain more than the rounding of single precision could.
_LEAST_GAIN = 1e-5


class Subsample(NamedTuple):
    """The rows that choose a tree's splits. Only as many entries count as `draw_rows` returned."""

    rows: np.ndarray
    packed: np.ndarray  # gradient << 32 | hessian, both over the chance of being drawn
    offsets: np.ndarray  # the row's leaf so far, times N_BINS
    bins: np.ndarray  # of shape (n_features, n_rows): the row's bin in a histogram


class Histograms(NamedTuple):
    pair: np.ndarray  # of shape (2, n_leaves * N_BINS): two features are summed in one pass
    gains: np.ndarray  # of shape (N_BINS,): the score of a split at each edge


class Splits(NamedTuple):
    """Arrays of shape (depth,). A row goes right if its bin is above the edge's number."""

    features: np.ndarray
    edges: np.ndarray


def new_subsample(n_features: int, n_rows: int) -> Subsample:
    rows, offsets = np.empty((2, n_rows + 1), np.uint32)
    return Subsample(
        rows, np.empty(n_rows, np.int64), offsets, np.empty((n_features, n_rows), np.uint8)
    )


def new_splits(depth: int) -> Splits:
    return Splits(np.empty(depth, np.int64), np.empty(depth, np.int64))


def new_histograms(depth: int) -> Histograms:
    return Histograms(np.zeros((2, N_BINS << depth - 1), np.int64), np.empty(N_BINS, np.float32))


@kernel
def draw_rows(
    gradients: np.ndarray, hessians: np.ndarray, cutoff: float, start: float, drawn: Subsample
) -> tuple[int, float]:
    """Draw each row with the chance min(1, |gradient|/cutoff), systematically from `start`.

    Return the number of rows, and the integer that stands for a gradient of 1.
    """
    one, rate = float(1 << 32), float(1 << 32) / cutoff
    position = np.uint64(start * one)
    for row in range(len(gradients)):
        drawn.rows[position >> np.uint64(32)] = row
        position += np.uint64(np.int64(min(one, abs(gradients[row]) * rate)))
    size = int(np.int64(position >> np.uint64(32)))

    total_gradient, total_hessian = 0.0, 0.0
    for k in range(size):
        magnitude = abs(gradients[drawn.rows[k]])
        total_gradient += max(magnitude, cutoff)
        total_hessian += hessians[drawn.rows[k]] * max(1.0, cutoff / magnitude)
    scale = _FULL_SCALE / max(total_gradient, total_hessian, cutoff)
    for k in range(size):
        gradient, hessian = gradients[drawn.rows[k]], hessians[drawn.rows[k]]
        weight = scale * max(1.0, cutoff / abs(gradient))
        drawn.packed[k] = (np.int64(gradient * weight) << 32) + np.int64(hessian * weight + 0.5)
        drawn.offsets[k] = 0
    return size, scale


@inlined
def _joining(n_edges: int, start: int) -> tuple[int, int]:
    """Return what to add to a feature's bins, and how far to shift them, to fit a histogram."""
    return (start, FINE_SHIFT) if n_edges >= N_BINS else (0, 0)


@kernel
def gather_bins(
    bins: np.ndarray,
    n_edges: np.ndarray,
    features: np.ndarray,
    start: int,
    drawn: Subsample,
    size: int,
) -> None:
    """Copy these features' bins of the drawn rows to `drawn.bins`, joining the fine ones."""
    for feature in features:
        added, shift = _joining(n_edges[feature], start)
        column, gathered = bins[feature], drawn.bins[feature]
        for k in range(np.uint64(size)):
            gathered[k] = (column[drawn.rows[k]] + added) >> shift


@inlined
def _fill(
    first: np.ndarray, second: np.ndarray, drawn: Subsample, size: int, pair: np.ndarray
) -> None:
    """Add up two features' histograms in one pass, which shares the reading of the rows."""
    of_first, of_second = pair[0], pair[1]
    for k in range(np.uint64(size)):
        offset, packed = np.uint64(drawn.offsets[k]), drawn.packed[k]
        of_first[offset + np.uint64(first[k])] += packed
        of_second[offset + np.uint64(second[k])] += packed


@inlined
def _halves(packed: int, l2: np.float32) -> tuple[np.float32, np.float32]:
    return np.float32(np.int32(packed >> 32)), np.float32(np.int32(packed)) + l2


@inlined
def _score_edges(
    histogram: np.ndarray, n_leaves: int, n_edges: int, l2: np.float32, gains: np.ndarray
) -> None:
    """Sum G²/(H + λ) over both sides of each edge in all leaves, and empty the histogram.

    The entry after the last edge has no rows on its right: it is the score without a split.
    """
    # The bins are rounded up to whole vectors, because a remainder would run as scalar code.
    n_bins = np.uint64((n_edges + 8) & ~7)
    for edge in range(n_bins):
        gains[edge] = 0.0
    for leaf in range(n_leaves):
        start, total = np.uint64(leaf * N_BINS), 0
        for edge in range(n_bins):
            total += histogram[start + edge]
            histogram[start + edge] = total
        for edge in range(n_bins):
            left = histogram[start + edge]
            histogram[start + edge] = 0
            g_left, h_left = _halves(left, l2)
            g_right, h_right = _halves(total - left, l2)
            both = g_left * g_left * h_right + g_right * g_right * h_left
            gains[edge] += both / (h_left * h_right)


@kernel
def choose_splits(
    n_edges: np.ndarray,
    start: int,
    candidates: np.ndarray,
    drawn: Subsample,
    size: int,
    scale: float,
    l2: float,
    histograms: Histograms,
    splits: Splits,
) -> int:
    """At each level, take the split of highest gain on one of that level's `candidates`.

    `candidates`, of shape (depth, n_candidates), must have been gathered from the same `start`.
    Return the number of splits, since a level at which none gains anything is left out.
    """
    depth, n_candidates = candidates.shape
    gains, n_splits = histograms.gains, 0
    penalty = np.float32(min(max(l2 * scale, 1.0), _FULL_SCALE))
    for level in range(depth):
        n_leaves, best_feature, best_edge, best_gain = 1 << n_splits, 0, 0, 0.0
        for k in range(0, n_candidates, 2):
            pair = candidates[level, k], candidates[level, min(k + 1, n_candidates - 1)]
            _fill(drawn.bins[pair[0]], drawn.bins[pair[1]], drawn, size, histograms.pair)
            for side in range(2):
                feature = pair[side]
                added, shift = _joining(n_edges[feature], start)
                last_bin = (n_edges[feature] + added) >> shift
                _score_edges(histograms.pair[side], n_leaves, last_bin, penalty, gains)
                unsplit = gains[last_bin] * (1.0 + _LEAST_GAIN)
                for edge in range(last_bin):
                    if gains[edge] - unsplit > best_gain:
                        best_feature, best_edge, best_gain = feature, edge, gains[edge] - unsplit
        if best_gain > 0.0:
            added, shift = _joining(n_edges[best_feature], start)
            splits.features[n_splits] = best_feature
            splits.edges[n_splits] = ((best_edge + 1) << shift) - 1 - added
            column, step = drawn.bins[best_feature], np.uint32(n_leaves * N_BINS)
            for k in range(np.uint64(size)):
                drawn.offsets[k] += step * np.uint32(column[k] > best_edge)
            n_splits += 1
    return n_splits
