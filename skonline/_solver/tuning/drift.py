"""Noticing a change that corrections cannot follow: the model has lost its skill at ranking rows.

Skill is the share of the log loss that the model saves, against a constant. Within each round both
are given that round's own class rates, so a mere change in those is no news.
"""

import numpy as np
from scipy.special import expit

from ..state import Array, State
from .log_loss import log_loss

_MOST_ROUNDS, _FEWEST_BEFORE, _FEWEST_AFTER = 1024, 8, 4
# A change must cost this share of the skill, and be this many standard errors.
_LEAST_FALL, _LEAST_Z = 0.1, 6.0
# Rows outside the commonest class, on either side. With fewer, a run of misses may be chance.
_FEWEST_RARE = 40


def round_losses(
    scores: np.ndarray, positive: np.ndarray, weights: np.ndarray
) -> tuple[float, float]:
    """Return the loss of scores (by task and row) once moved to the rates, and of the rates."""
    total = weights.sum()
    hits, expected = (positive * weights).sum(axis=1), (expit(scores) * weights).sum(axis=1)
    odds, expected_odds = (np.log((n + 0.5) / (total - n + 0.5)) for n in (hits, expected))
    moved = log_loss(scores + (odds - expected_odds)[:, None], positive)
    constant = hits * np.logaddexp(0.0, -odds) + (total - hits) * np.logaddexp(0.0, odds)
    return float((moved * weights).sum()), float(constant.sum())


class DriftDetector:
    # For each recent round: its first row, the model's loss, a constant's, and its rare rows.
    history = Array("drift_history")
    size = Array("drift_rounds", dtype=np.int64)

    def __init__(self, state: State) -> None:
        state.add(self, "history", (4, _MOST_ROUNDS))
        state.add(self, "size", (1,))

    def clear(self) -> None:
        self.size[0] = 0

    def add(self, start: int, loss: float, constant_loss: float, n_rare: int) -> int | None:
        """Add a round, and return the row at which the skill fell, if it has."""
        if self.size[0] == _MOST_ROUNDS:
            self.history[:, :-1] = self.history[:, 1:]
            self.size[0] -= 1
        self.history[:, self.size[0]] = start, loss, constant_loss, n_rare
        self.size[0] += 1
        if (n := int(self.size[0])) < _FEWEST_BEFORE + _FEWEST_AFTER:
            return None
        starts, losses, constants, rare = self.history[:, :n]
        excess = losses - constants * (losses.sum() / constants.sum())

        # Welch's test at each split of the rounds. Few rounds may not claim a small variance.
        sums = np.cumsum([np.ones(n), losses, constants, rare, excess, excess**2], axis=1)
        before = sums[:, _FEWEST_BEFORE - 1 : n - _FEWEST_AFTER]
        parts = np.stack([before, sums[:, -1:] - before], axis=1)
        counts, loss, constant, rare, total, square = parts
        means, skills = total / counts, 1.0 - loss / np.maximum(constant, 1e-300)
        variances = square / counts - means**2
        error = variances[0] / counts[0] + variances.max(axis=0) / counts[1]
        z = (means[1] - means[0]) / np.sqrt(np.maximum(error, 1e-12))
        z[(skills[0] <= 0) | (skills[1] > (1 - _LEAST_FALL) * skills[0])] = 0.0
        z[rare.min(axis=0) < _FEWEST_RARE] = 0.0
        split = int(z.argmax())
        return int(starts[_FEWEST_BEFORE + split]) if z[split] > _LEAST_Z else None
