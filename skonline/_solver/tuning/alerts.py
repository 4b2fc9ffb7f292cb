"""Holding a rate of alerts over the long run.

The threshold is a quantile of past scores. That lags while a model is still learning, so each
member also has an account of its alerts, and aims at a lower or higher rate until it is level.
"""

import numpy as np

from ..state import Array, State
from .histogram import Bins, upper_quantiles

# The rows between two settings of the thresholds.
PERIOD = 128
# In standard deviations of the number of alerts: the excess that is put down to chance.
_TOLERANCE = 1.0
# A further excess of this many alerts, plus this share of those allowed, divides the rate by e.
_SCALE, _SCALE_SHARE = 10.0, 0.03
# The rate that is aimed at stays within these factors of the one that was asked for.
_LEAST_FACTOR, _MOST_FACTOR = 0.02, 50.0
# In alerts: how far back the account goes, so that an old stream still answers to a change.
_MEMORY = 2000.0


class AlertAccount:
    """The alerts that each member has raised, against those that the rate allows.

    Its methods take one task's histograms, of shape (2, n_members, n_bins), negative rows first.
    """

    # Of shape (n_members,): the thresholds of this period, NaN before the first.
    levels = Array("alert_levels")
    # Of shape (n_members,): the weight of the rows that were above them.
    spent = Array("alerts_spent")
    # The rate times the sum of the counted rows' weights, and times that of their squares.
    allowed = Array("alerts_allowed")

    def __init__(self, state: State, counts_positives: bool, n_members: int, bins: Bins) -> None:
        self._counts_positives, self._bins = counts_positives, bins
        state.add(self, "levels", (n_members,), fill=np.nan)
        state.add(self, "spent", (n_members,))
        state.add(self, "allowed", (2,))

    def reset(self) -> None:
        self.levels[:], self.spent[:], self.allowed[:] = np.nan, 0.0, 0.0

    def record(
        self, rate: float, is_positive: np.ndarray, weights: np.ndarray, scores: np.ndarray
    ) -> None:
        """Count the alerts among rows of one period. `scores` has shape (n_rows, n_members)."""
        if not np.isnan(self.levels[0]):
            counted = weights if self._counts_positives else weights * ~is_positive
            self.spent[:] += counted @ (scores > self.levels)
            self.allowed[:] += rate * counted.sum(), rate * (counted @ counted)

    def end_of_period(self, levels: np.ndarray) -> None:
        """Start a period with these thresholds."""
        if (n_allowed := self._n_allowed()) > _MEMORY:
            self.spent[:] *= _MEMORY / n_allowed
            self.allowed[:] *= _MEMORY / n_allowed
        self.levels[:] = levels

    def _n_allowed(self) -> float:
        """Return the alerts allowed so far, counted in rows of a typical weight."""
        total, squares = self.allowed.tolist()
        return total / squares * total if squares else 0.0

    def _counted(self, histograms: np.ndarray) -> np.ndarray:
        return histograms[0] + histograms[1] if self._counts_positives else histograms[0]

    def thresholds(self, rate: float, histograms: np.ndarray) -> np.ndarray:
        """Return each member's threshold for the rate, corrected for its excess of alerts."""
        n_allowed = self._n_allowed()
        excess = n_allowed * (self.spent / (self.allowed[0] or 1.0) - 1.0)
        excess -= excess.clip(-_TOLERANCE * n_allowed**0.5, _TOLERANCE * n_allowed**0.5)
        factors = np.exp(-excess / (_SCALE + _SCALE_SHARE * n_allowed))
        rates = rate * factors.clip(_LEAST_FACTOR, _MOST_FACTOR)
        return upper_quantiles(self._counted(histograms), self._bins, rates)

    def recalls(self, rate: float, histograms: np.ndarray) -> np.ndarray:
        """Return each member's recall at the rate itself."""
        levels = upper_quantiles(self._counted(histograms), self._bins, rate)
        bounds = self._bins.bounds
        above = ((bounds[1:] - levels[:, None]) / np.diff(bounds)).clip(0.0, 1.0)
        return (histograms[1] * above).sum(axis=-1) / (histograms[1, 0].sum() or 1.0)
