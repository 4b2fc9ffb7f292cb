"""Noticing a sudden change in a stream: the model has lost some of its skill at ranking rows.

*Skill* is the share of the log loss that the model saves, against a constant score. Within each
round both are given that round's own class rates, so a mere change in those does not count.
"""

import math

import numpy as np

from ..jit import kernel
from ..state import Array, State
from .threshold import ThresholdTuner

_MOST_ROUNDS, _FEWEST_BEFORE, _FEWEST_AFTER = 1024, 8, 4
# A change must cost this share of the skill, and be this many standard errors.
_LEAST_FALL, _LEAST_Z = 0.1, 6.0
# Each side of a change needs this many rows outside the commonest class. With fewer, a run of
# misses may be chance.
_FEWEST_RARE = 40
# The rows of `DriftDetector.history`.
_START, _LOSS, _CONSTANT_LOSS, _N_RARE = range(4)

# A round of a `SkillWatch` is an eighth of the stream so far, within these numbers of rows. After
# one that has lost half the skill comes a short one, so that a change is confirmed soon.
_ROUND_LIMITS, _SHORT_ROUND = (2048, 8192), 1024
# It holds log-odds within this, so that one wild row cannot outweigh a round.
_MOST_LOG_ODDS = 16.0


@kernel
def _task_losses(
    scores: np.ndarray, positive: np.ndarray, weights: np.ndarray
) -> tuple[float, float]:
    total = hits = expected = loss = 0.0
    for k in range(len(scores)):
        if weights[k] > 0:
            total += weights[k]
            hits += weights[k] if positive[k] else 0.0
            expected += weights[k] / (1.0 + math.exp(-scores[k]))
    rate = (hits + 0.5) / (total + 1.0)
    shift = math.log(rate / (1.0 - rate) * (total - expected + 0.5) / (expected + 0.5))
    for k in range(len(scores)):
        if weights[k] > 0:
            margin = scores[k] + shift if positive[k] else -scores[k] - shift
            loss += weights[k] * (math.log1p(math.exp(-abs(margin))) - (margin < 0) * margin)
    return loss, -hits * math.log(rate) - (total - hits) * math.log1p(-rate)


def round_losses(
    scores: np.ndarray, positive: np.ndarray, weights: np.ndarray
) -> tuple[float, float]:
    """Return a round's log loss for the model, once shifted to its class rates, and for a constant.

    `scores`, in log-odds, and `positive` have the shape (n_tasks, n_rows). `weights` is by row.
    """
    weights = np.array(weights, np.float64)
    by_task = zip(
        np.array(scores, np.float64, order="C"), np.array(positive, order="C"), strict=True
    )
    losses, constants = zip(*(_task_losses(*task, weights) for task in by_task), strict=True)
    return sum(losses), sum(constants)


@kernel
def _find_change(history: np.ndarray, n: int) -> int:
    """Return the round of the first n at which the skill fell most surely, or 0 if it did not.

    This is Welch's test at each split, on the excess of each round's loss over what its constant's
    would foretell. The few rounds after a split may not claim a smaller variance than those before.
    """
    all_loss = all_constant = all_rare = all_squares = 0.0
    for k in range(n):
        all_loss += history[_LOSS, k]
        all_constant += history[_CONSTANT_LOSS, k]
        all_rare += history[_N_RARE, k]
    usual = all_loss / all_constant
    for k in range(n):
        excess = history[_LOSS, k] - usual * history[_CONSTANT_LOSS, k]
        all_squares += excess * excess

    loss = constant = rare = squares = 0.0
    change, best_z = 0, _LEAST_Z
    for k in range(n - _FEWEST_AFTER):
        excess = history[_LOSS, k] - usual * history[_CONSTANT_LOSS, k]
        loss, constant = loss + history[_LOSS, k], constant + history[_CONSTANT_LOSS, k]
        rare, squares = rare + history[_N_RARE, k], squares + excess * excess
        n_before, n_after = k + 1, n - k - 1
        if n_before < _FEWEST_BEFORE or rare < _FEWEST_RARE or all_rare - rare < _FEWEST_RARE:
            continue
        skill, later_skill = 1 - loss / constant, 1 - (all_loss - loss) / (all_constant - constant)
        if not (skill > 0 and later_skill <= (1 - _LEAST_FALL) * skill):
            continue
        # The excesses of all rounds sum to 0.
        mean, later_mean = (loss - usual * constant) / n_before, (usual * constant - loss) / n_after
        variance = squares / n_before - mean * mean
        later_variance = (all_squares - squares) / n_after - later_mean * later_mean
        error = variance / n_before + max(variance, later_variance) / n_after
        z = (later_mean - mean) / math.sqrt(max(error, 1e-12))
        if z > best_z:
            change, best_z = n_before, z
    return change


class DriftDetector:
    """Keeps the losses of recent rounds, and tests them for a fall in skill.

    Attributes
    ----------
    history : ndarray of shape (4, 1024)
        For each round: its first row, the model's loss, a constant's, and its number of rare rows.
    size : ndarray of shape (1,)
        The number of rounds in the history.
    """

    history = Array("drift_history")
    size = Array("drift_rounds", dtype=np.int64)

    def __init__(self, state: State) -> None:
        state.add(self, "history", (4, _MOST_ROUNDS))
        state.add(self, "size", (1,))

    def clear(self) -> None:
        self.size[0] = 0

    def add(self, start: int, loss: float, constant_loss: float, n_rare: float) -> int | None:
        """Add a round, and return the row at which the skill fell, if it has."""
        if (n := int(self.size[0])) == _MOST_ROUNDS:
            self.history[:, :-1] = self.history[:, 1:]
            n -= 1
        self.history[:, n], self.size[0] = (start, loss, constant_loss, n_rare), n + 1
        if n + 1 < _FEWEST_BEFORE + _FEWEST_AFTER:
            return None
        change = _find_change(self.history, n + 1)
        return int(self.history[_START, change]) if change else None

    def is_suspect(self) -> bool:
        """Tell whether the last round has under half the skill of all rounds."""
        losses = self.history[_LOSS : _CONSTANT_LOSS + 1, : self.size[0]]
        (loss, constant), (last_loss, last_constant) = losses.sum(axis=1), losses[:, -1]
        return bool(loss < constant and 1 - last_loss / last_constant < (1 - loss / constant) / 2)


class SkillWatch:
    """Feeds a `DriftDetector` from the histograms that a tuner keeps anyway, at no cost per row.

    A round's scores are what one member's histograms have gained since the round began.

    Attributes
    ----------
    histograms : ndarray of shape (n_tasks, 2, n_bins)
        The member's histograms of negative and of positive rows, when the round began.
    n_rows : ndarray of shape (n_tasks, 2)
        The numbers of those rows.
    marks : ndarray of shape (3,)
        The rows of the stream at which the round began, at which it may end, and at which the last
        change began, or 0.
    """

    histograms = Array("watched_histograms", class_axis=0)
    n_rows = Array("watched_rows", class_axis=0)
    marks = Array("watch_marks", dtype=np.int64)

    def __init__(self, state: State, tuner: ThresholdTuner, member: int, slope: float) -> None:
        """`slope` turns the member's scores into log-odds."""
        self.detector = DriftDetector(state)
        self._histograms_now, self._n_rows_now = (
            tuner.histograms[:, :, member],
            tuner.tallies[..., 0],
        )
        state.add(self, "histograms", self._histograms_now.shape)
        state.add(self, "n_rows", self._n_rows_now.shape)
        state.add(self, "marks", (3,), fill=np.array([0, _ROUND_LIMITS[0], 0]))
        log_odds = (slope * tuner.bins.centres).clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS)
        self._log_odds = np.append(log_odds, log_odds)
        self._is_positive = np.arange(2 * len(log_odds)) >= len(log_odds)

    @property
    def round_end(self) -> int:
        """The row from which on the round may end."""
        return int(self.marks[1])

    @property
    def last_change(self) -> int:
        return int(self.marks[2])

    def start_round(self, now: int) -> None:
        self.histograms[:], self.n_rows[:] = self._histograms_now, self._n_rows_now
        shortest, longest = _ROUND_LIMITS
        self.marks[0], self.marks[1] = now, now + min(max(now // 8, shortest), longest)

    def decay(self, factor: float) -> None:
        """Follow the tuner's decay."""
        self.histograms[:] *= factor

    def end_round(self, now: int) -> bool:
        """Start another round, and tell whether the skill has fallen."""
        counts, start = (self._n_rows_now - self.n_rows).tolist(), int(self.marks[0])
        weights = (self._histograms_now - self.histograms).reshape(len(counts), -1)
        self.start_round(now)
        n_rows, total = sum(counts[0]), weights[0].sum()
        if not (n_rows and total > 0):  # Later passes of `fit` record no scores.
            return False
        weights *= n_rows / total
        by_task = [_task_losses(self._log_odds, self._is_positive, task) for task in weights]
        loss, constant_loss = (sum(part) / n_rows for part in zip(*by_task, strict=True))
        commonest = max(counts[0] if len(counts) == 1 else [n for _, n in counts])
        if (change := self.detector.add(start, loss, constant_loss, n_rows - commonest)) is None:
            if self.detector.is_suspect():
                self.marks[1] = now + _SHORT_ROUND
            return False
        self.marks[2] = change
        self.detector.clear()
        return True
