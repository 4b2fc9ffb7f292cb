"""A mergeable histogram of the scores of positive and negative rows.

Only non-empty bins are kept, in rising order. Each remembers its lowest and highest score, which
give a curve real cuts and tell true ties from scores that merely share a bin.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

Floats = NDArray[np.float64]

_SIGN_BIT = np.uint64(1 << 63)


class ScoreBins(NamedTuple):
    """Arrays of shape (n_bins,): each bin's range of scores, and the weight of each class in it."""

    lowest: Floats
    highest: Floats
    positive: Floats
    negative: Floats


def row_bins(positive: NDArray[np.bool_], scores: Floats, weights: Floats) -> ScoreBins:
    """Give each row a bin of its own, in any order."""
    scores = scores + 0.0  # −0.0 becomes 0.0
    return ScoreBins(scores, scores, weights * positive, weights * ~positive)


def join_sigmoid(first: ScoreBins, second: ScoreBins, n_bins: int) -> ScoreBins:
    """Pool two sets of bins into `n_bins` even ranges of σ(score)."""
    bins = _in_order(first, second)
    return _pool(bins, np.minimum(np.floor(expit(bins.lowest) * n_bins), n_bins - 1))


def join_adaptive(
    first: ScoreBins, second: ScoreBins, n_bins: int, shift: int
) -> tuple[ScoreBins, int]:
    """Pool scores that agree but for their low bits; return the bins and the bits dropped.

    The fewest bits, from `shift` on, are dropped that leave at most `n_bins` bins. That number
    depends on the set of scores alone, and so not on their order or chunks.
    """
    bins = _in_order(first, second)
    if shift == 0:
        bins = _pool(bins, bins.lowest)
        if len(bins.lowest) <= n_bins:
            return bins, 0
        shift = 1
    keys = _keys(bins.lowest)
    if len(keys) > n_bins:
        # Neighbours share a bin once the shift covers the highest bit in which they differ.
        # At most n_bins − 1 pairs may stay apart, so the next widest pair must be covered.
        differences = keys[1:] ^ keys[:-1]
        shift = max(shift, 1 + int(np.partition(differences, -n_bins)[-n_bins]).bit_length())
    return _pool(bins, keys >> np.uint64(shift - 1)), shift


def _keys(scores: Floats) -> NDArray[np.uint64]:
    """Map floats to integers with the same order, with one low bit already dropped.

    A float's bits give every halving of the distance to 0 an equal range. Probabilities crowd
    towards 1 as well, so the bit that is dropped makes room to do the same there.
    """
    bits = scores.view(np.uint64)
    ordered = np.where(scores < 0, ~bits, bits | _SIGN_BIT)
    below_one = np.clip(1 - scores, 2.0**-54, 0.5)
    stretch = np.float64(0.5).view(np.uint64) - below_one.view(np.uint64)
    return (ordered >> np.uint64(1)) + (stretch >> np.uint64(1))


def _in_order(first: ScoreBins, second: ScoreBins) -> ScoreBins:
    # The stable sort finds sorted runs, so a short chunk costs little more than a copy.
    order = np.argsort(np.concatenate([first.lowest, second.lowest]), kind="stable")
    return ScoreBins(*(np.concatenate(pair)[order] for pair in zip(first, second, strict=True)))


def _pool(bins: ScoreBins, keys: Floats | NDArray[np.uint64]) -> ScoreBins:
    """Make one bin of each run of equal keys."""
    opens = np.ones(len(keys), dtype=bool)
    opens[1:] = keys[1:] != keys[:-1]
    if opens.all():
        return bins
    starts, target = np.flatnonzero(opens), np.cumsum(opens) - 1
    return ScoreBins(
        bins.lowest[starts],
        np.maximum.reduceat(bins.highest, starts),
        np.bincount(target, bins.positive).astype(np.float64, copy=False),
        np.bincount(target, bins.negative).astype(np.float64, copy=False),
    )
