"""Binning: each feature's values become at most 253 ranks, with missing values below all."""

import numpy as np
from scipy.special import xlogy

from ..jit import kernel

# A histogram has this many bins. A feature with more values has finer bins, of which each tree
# joins four at a time, from a random start. So trees are quick, and together they still cut finely.
N_BINS, FINE_SHIFT = 64, 2
N_FINE_BINS = ((N_BINS - 1) << FINE_SHIFT) + 1
# Rare things lie in a column's tails, where bins of equal count cannot cut. So each tail gets edges
# at these shares of the rows, and one more wherever in it the classes part best.
_TAIL_SHARES = 0.8 ** np.arange(1, 24) / 48
_N_TAIL_EDGES = 2 * (len(_TAIL_SHARES) + 1)
_TAIL = 1 / 16
# Edges come from at most this many rows of the commonest class, and as many of the others.
_MOST_SORTED = 1 << 14


def _even_cuts(lasts: np.ndarray, n_rows: int, n_bins: int) -> np.ndarray:
    """Return those of `lasts` that end bins of about equal count."""
    counts = np.diff(lasts, prepend=-1, append=n_rows - 1).astype(np.float64)
    # A frequent value, such as 0, counts as one full bin and leaves the others to the rest.
    frequent = counts * n_bins >= n_rows
    if frequent.any() and not frequent.all():
        counts[frequent] = counts[~frequent].sum() / max(1, n_bins - int(frequent.sum()))
    middles = counts.cumsum() - counts / 2
    after = middles.searchsorted(np.arange(1, n_bins) * (counts.sum() / n_bins))
    return lasts[(after - 1).clip(0, len(lasts) - 1)]


def _best_tail(sizes: np.ndarray, hits: np.ndarray, n_rows: int, n_rare: int) -> np.ndarray:
    """Of some tails, with `hits` rare rows each, return the size of that of least log loss."""
    fits = (hits > sizes * (n_rare / n_rows)) & (sizes <= _TAIL * n_rows)
    sizes, hits = sizes[fits], hits[fits]
    counts = np.array([hits, sizes - hits, n_rare - hits, n_rows - sizes - n_rare + hits])
    sides = np.array([sizes, sizes, n_rows - sizes, n_rows - sizes])
    return sizes[xlogy(counts, counts / sides).sum(axis=0).argsort(kind="stable")[-1:]]


def _tail_cuts(known: np.ndarray, rare: np.ndarray, lasts: np.ndarray) -> np.ndarray:
    """Return those of `lasts` that cut the tails. `known` and its part `rare` are sorted."""
    n_rows, n_rare, reach = len(known), len(rare), int(_TAIL * len(known))
    low = rare[: rare.searchsorted(known[reach], "right")]
    high = rare[rare.searchsorted(known[-1 - reach]) :]
    below = known.searchsorted(low, "right"), rare.searchsorted(low, "right")
    above = n_rows - known.searchsorted(high), n_rare - rare.searchsorted(high)
    sizes = np.ceil(_TAIL_SHARES * n_rows)
    lower = np.r_[sizes, _best_tail(*below, n_rows, n_rare)] - 1
    upper = n_rows - 1 - np.r_[sizes, _best_tail(*above, n_rows, n_rare)]
    places = np.r_[lasts.searchsorted(lower), lasts.searchsorted(upper, "right") - 1]
    return lasts[places.clip(0, len(lasts) - 1)]


def _sorted_numbers(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(values)
    return ordered[: ordered.searchsorted(np.nan)]


def find_edges(values: np.ndarray, rare_rows: np.ndarray) -> np.ndarray:
    """Return the ascending edges between a feature's bins. An edge of −∞ sets NaN apart.

    `rare_rows` are the positions in `values` of the rows outside the commonest class.
    """
    known = _sorted_numbers(values)
    of_missing = [-np.inf] if 0 < len(known) < len(values) else []
    # Each distinct value but the largest has its last row here, and may be followed by an edge.
    lasts = np.flatnonzero(known[1:] != known[:-1])
    n_bins = N_FINE_BINS - len(of_missing)
    if len(lasts) >= n_bins:
        tails = _tail_cuts(known, _sorted_numbers(values[rare_rows]), lasts)
        lasts = np.union1d(tails, _even_cuts(lasts, len(known), n_bins - _N_TAIL_EDGES))
    below, above = known[lasts], known[lasts + 1]
    between = below / 2 + above / 2
    return np.concatenate([of_missing, np.where(between < above, between.clip(below), below)])


@kernel
def assign_bins(values: np.ndarray, edges: np.ndarray, bins: np.ndarray) -> None:
    """Count the edges below each value. `edges` is padded with ∞ to a length of 256."""
    for row in range(len(values)):
        value, rank = values[row], np.uint64(0)
        for power in range(7, -1, -1):
            step = np.uint64(1 << power)
            rank += step * np.uint64(value > edges[rank + step - np.uint64(1)])
        bins[row] = rank


class BinnedRows:
    """Rows as the grower reads them. Features that are constant in these rows are left out."""

    def __init__(self, n_features: int, labels: np.ndarray) -> None:
        is_rare = labels != np.bincount(labels, minlength=1).argmax()
        groups = np.flatnonzero(is_rare), np.flatnonzero(~is_rare)
        rare, common = (rows[:: 1 + len(rows) // _MOST_SORTED] for rows in groups)
        self._sorted_rows, self._rare_rows = np.r_[rare, common], np.arange(len(rare))
        self.features: list[int] = []
        self._bins = np.empty((n_features, len(labels)), np.uint8)
        self.edges = np.full((n_features, 256), np.inf)
        self.n_edges = np.zeros(n_features, np.int64)

    def add(self, feature: int, values: np.ndarray) -> None:
        edges = find_edges(values.take(self._sorted_rows), self._rare_rows)
        place = len(self.features)
        if len(edges):
            self.features.append(feature)
            self.edges[place, : len(edges)], self.n_edges[place] = edges, len(edges)
            assign_bins(values, self.edges[place], self._bins[place])

    @property
    def bins(self) -> np.ndarray:
        """The bins, of shape (len(features), n_rows)."""
        return self._bins[: len(self.features)]
