"""Histograms of out-of-sample scores.

Scores are margins, mostly within ±3. Even bins of s/(1 + |s|) resolve that range finely, still
order the rest, and need no exponential. A bin includes its upper edge.

The hinge loss is the exception: the rarer a class, the more tightly it packs all scores about −1.
A second, narrow term of the same form adds bins there.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..jit import inlined, kernel
from ..jit.simd import load, load_one, store, where, width

# Stored histograms mean nothing under other values: to change one is to change the format.
_N_BINS, _N_HINGE_BINS, _HINGE_WIDTH = 512, 256, 1 / 32


class Grid(NamedTuple):
    """Where the bins lie: a margin is a score less `origin`, over `unit`."""

    origin: float = 0.0
    unit: float = 1.0
    hinge: bool = False

    @property
    def n_bins(self) -> int:
        return _N_BINS + self.hinge * _N_HINGE_BINS


class Bins(NamedTuple):
    """A grid's bins, as scores."""

    centres: np.ndarray
    edges: np.ndarray  # Edge e parts bin e from bin e + 1.
    bounds: np.ndarray  # the edges, and a finite end to the first bin and to the last


def _margin_at(position: np.ndarray, hinge: bool) -> np.ndarray:
    """Invert the map from margins to positions among the bins."""

    def stretch(squashed: np.ndarray) -> np.ndarray:
        return squashed / (1.0 - np.abs(squashed))

    if not hinge:
        return stretch(2 * position / _N_BINS - 1.0)
    squashed = np.zeros_like(position)
    for step in 0.5 ** np.arange(1, 53):  # bisection
        near = (stretch(squashed) + 1.0) / _HINGE_WIDTH
        found = _N_BINS * (1 + squashed) + _N_HINGE_BINS * (1 + near / (1 + np.abs(near)))
        squashed += step * np.sign(2 * position - found)
    return stretch(squashed)


@lru_cache
def bins_of(grid: Grid) -> Bins:
    halves = np.arange(0.5, grid.n_bins, 0.5)
    scores = grid.origin + grid.unit * _margin_at(halves, grid.hinge)
    centres, edges = scores[::2].copy(), scores[1::2].copy()
    return Bins(centres, edges, np.r_[centres[0], edges, centres[-1]])


@inlined
def _depth(margin: Any, n_bins: int) -> Any:
    """Return the position among these bins, counted from the top."""
    half = 0.5 * n_bins
    return half - half * margin / (1.0 + where(margin < 0.0, 0.0 - margin, margin))


@kernel
def record(
    histograms: np.ndarray,
    tallies: np.ndarray,
    positive_class: np.ndarray,
    grid: Grid,
    labels: np.ndarray,
    weights: np.ndarray,
    scores: np.ndarray,
    n_before: int,
) -> None:
    """Count `scores`, with row t of the stream weighted by t². Overwrites `scores`.

    `histograms` has shape (n_tasks, 2, n_members, n_bins), with the negative rows first. `tallies`
    has shape (n_tasks, 2, 2): each side's number of rows, and the sum of their squared weights.
    """
    n_tasks, _, n_members, n_bins = histograms.shape
    n_lanes, last = scores.shape[1] * width(scores) // n_tasks, n_bins - 1.0
    # Positions first: a lane that is read back straight after its vector was stored would stall.
    for row in range(len(scores)):
        for pack in range(scores.shape[1]):
            margin = (load(scores, row, pack) - grid.origin) * (1.0 / grid.unit)
            depth = _depth(margin, _N_BINS)
            if grid.hinge:
                depth += _depth((margin + 1.0) * (1.0 / _HINGE_WIDTH), _N_HINGE_BINS)
            depth = where(depth > 0.0, depth, 0.0)
            store(scores, row, pack, where(depth < last, depth, last))
    for row in range(len(scores)):
        if weights[row] == 0:
            continue
        weight = weights[row] * float(n_before + row + 1) ** 2
        for task in range(n_tasks):
            side = np.uint64(labels[row] == positive_class[task])
            tallies[task, side, 0] += 1.0
            tallies[task, side, 1] += weight * weight
            counts, first = histograms[task, side], task * n_lanes
            for member in range(np.uint64(n_members)):
                depth = np.int64(load_one(scores, row, first + np.int64(member)))
                counts[member, np.uint64(n_bins - 1 - depth)] += weight


@kernel
def _upper_quantiles(
    histograms: np.ndarray, bounds: np.ndarray, shares: np.ndarray, found: np.ndarray
) -> None:
    for k in range(len(histograms)):
        counts, left = histograms[k], 0.0
        for count in counts:
            left += count * shares[k]
        found[k] = bounds[-1]
        for b in range(len(counts) - 1, -1, -1):
            if counts[b] > 0 and left > 0:
                taken = min(left / counts[b], 1.0)
                found[k] = bounds[b + 1] - taken * (bounds[b + 1] - bounds[b])
                left -= counts[b]


def upper_quantiles(histograms: np.ndarray, bins: Bins, shares: np.ndarray | float) -> np.ndarray:
    """Return the score above which each histogram has its share, if bins are filled evenly."""
    found = np.empty(histograms.shape[:-1])
    flat = np.ascontiguousarray(histograms).reshape(found.size, -1)
    _upper_quantiles(flat, bins.bounds, np.full(found.size, shares), found.ravel())
    return found


def mirrored(histograms: np.ndarray, bins: Bins) -> np.ndarray:
    """Return one task's histograms as those of its negative class, whose scores are negated."""
    found = np.zeros_like(histograms)
    np.add.at(found.T, bins.edges.searchsorted(-bins.centres), histograms[::-1].T)
    return found


def transported(
    histograms: np.ndarray, bins: Bins, old: np.ndarray, new: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return histograms whose scores have moved as the quantiles of some rows' scores have.

    `old`, `new` and `weights` have shape (n_rows,). The bins are the last axis of `histograms`.
    """

    def quantiles(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        order = scores.argsort(kind="stable")
        return weights[order].cumsum() - weights[order] / 2, scores[order]

    ranks, levels = quantiles(new)
    shifts = np.interp(ranks, *quantiles(old)) - levels
    sources = np.maximum.accumulate(bins.edges + np.interp(bins.edges, levels, shifts))
    positions = np.interp(sources, bins.bounds, np.arange(len(bins.bounds)))
    whole = np.minimum(positions.astype(np.intp), len(bins.edges))
    above = histograms[..., ::-1].cumsum(axis=-1)[..., ::-1]
    moved = above[..., whole] - (positions - whole) * histograms[..., whole]
    return np.maximum(-np.diff(moved, prepend=above[..., :1], append=0.0), 0.0)
