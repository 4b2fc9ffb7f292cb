"""The threshold tuner: from out-of-sample scores, the members' weights and the thresholds."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..state import Array, Merge, State
from . import objectives
from .alerts import PERIOD, AlertAccount
from .calibration import edge_of_precision, fit_sigmoid, pool_members
from .choice import mean_edge, middle_of_best, occupied_edges, soft_weights
from .histogram import bins_of, mirrored, record, transported, upper_quantiles
from .objectives import ALERT_RATES, AREAS, FLOOR
from .settings import TuningSettings

# Rows of each side that a task needs before its histograms are believed.
_FEWEST_ROWS = 5
# In log-odds per margin: the slope of a task that has too few rows to show its own.
_USUAL_SLOPE = 4.0
# In log-odds. A drifting member's weights are noisier at any one row than its record shows, so it
# must win clearly.
_DRIFT_HANDICAP = 3.0
# In margins: a score beyond this comes from a wild cell, and says nothing of probabilities.
_WILD_SCORE = 100.0


def rare_class(class_totals: np.ndarray) -> int:
    """Return 0 if the first of two classes has under a third of the weight, but some; else 1."""
    first, second = class_totals.tolist()
    return int(not 0 < 2 * first < second)


class ThresholdTuner:
    """Serves any model that scores each task with one or more members.

    A task is one class against the rest, and two classes make one task. Its final score is

        scale · (Σ member's weight · member's score − threshold)

    The scale is 1 for a lone task. Among several it makes the scores comparable: log-odds, over
    the root of the class's frequency.

    A stream may show late which of two classes is rare. The members then keep their weights, and
    the tuner negates their scores, so that its own arrays are always about `positive_class`.
    """

    # Of shape (n_tasks, 2, n_members, n_bins): the weight of the negative rows, then of the
    # positive ones, whose scores fell into each bin.
    histograms = Array("histograms", Merge.SUM, class_axis=0)
    # Of shape (n_tasks, 2, 2): for each side, its number of rows and their squared weights' sum.
    tallies = Array("tallies", Merge.SUM, class_axis=0)
    # The limit and the fixed threshold (or NaN) that are in force.
    target = Array("target", Merge.COPY)
    # Of shape (n_tasks,): the class that the objective is about.
    positive_class = Array("positive_class", Merge.COPY, class_axis=0, dtype=np.int64)
    # The terms of the final score, of shapes (n_tasks, n_members), (n_tasks,) and (n_tasks,).
    member_weights = Array("member_weights", class_axis=0)
    thresholds = Array("thresholds", class_axis=0)
    scales = Array("scales", class_axis=0)
    # Of shape (n_members,): each member's value of the objective, averaged over the tasks.
    member_scores = Array("member_scores")
    # Under a floor, the precision that the chosen threshold assures.
    precision = Array("precision")
    # Of shape (n_tasks, 2): the slope and intercept that turn a final score into log-odds.
    sigmoids = Array("sigmoids", class_axis=0)

    def __init__(
        self, settings: TuningSettings, state: State, scored_classes: np.ndarray, n_members: int
    ) -> None:
        """`scored_classes`, of shape (n_tasks,), has the class that each task's scores point to."""
        self.settings, self._first_scored = settings, int(scored_classes[0])
        self._grid, self.bins = settings.grid, bins_of(settings.grid)
        n_tasks, middle = len(scored_classes), np.arange(n_members) == n_members // 2
        state.add(self, "histograms", (n_tasks, 2, n_members, self._grid.n_bins))
        state.add(self, "tallies", (n_tasks, 2, 2))
        state.add(self, "target", (2,))
        state.add(self, "positive_class", (n_tasks,), fill=scored_classes)
        state.add(self, "member_weights", (n_tasks, n_members), fill=middle)
        state.add(self, "thresholds", (n_tasks,), fill=settings.threshold or 0.0)
        state.add(self, "scales", (n_tasks,), fill=1.0)
        state.add(self, "member_scores", (n_members,), fill=np.nan)
        state.add(self, "precision", (1,), fill=np.nan)
        state.add(self, "sigmoids", (n_tasks, 2), fill=np.array([1.0, 0.0]))
        self._account = None
        if settings.objective in ALERT_RATES:
            self._account = AlertAccount(
                state, ALERT_RATES[settings.objective], n_members, self.bins
            )
        self.aim(settings.limit, settings.threshold, settings.follows_rare_class)
        if self._account and settings.threshold is None:
            self.thresholds[:] = self._threshold_without_rows

    @staticmethod
    def bytes_per_learner(settings: TuningSettings) -> int:
        return 16 * settings.grid.n_bins

    def aim(self, limit: float, threshold: float | None, follows_rare_class: bool) -> None:
        """Set the floor or the rate, and any fixed threshold, from the next tuning on."""
        self.follows_rare_class = follows_rare_class
        if limit != self.limit:
            self.precision[0] = np.nan
            self.forget_alerts()
        self.target[:] = limit, np.nan if threshold is None else threshold

    def forget_alerts(self) -> None:
        """Under an alert rate, let go of any debt or credit, from the next tuning on."""
        if self._account:
            self._account.reset()

    @property
    def limit(self) -> float:
        return float(self.target[0])

    @property
    def threshold(self) -> float | None:
        return None if np.isnan(self.target[1]) else float(self.target[1])

    @property
    def holds_rate(self) -> bool:
        """Whether the objective is a rate of alerts or of false alarms."""
        return self._account is not None

    @property
    def negates_scores(self) -> bool:
        """Whether the positive class is the one that the members' scores point away from."""
        return bool(self.positive_class[0] != self._first_scored)

    @property
    def best_member(self) -> int:
        return int(self.member_weights.sum(axis=0).argmax())

    def mixture(self) -> tuple[np.ndarray, np.ndarray]:
        """Return weights (n_tasks, n_members) and offsets (n_tasks,) that give the final scores.

        For two classes these point to the second one, whichever is positive.
        """
        weights, offsets = (
            self.scales[:, None] * self.member_weights,
            -self.scales * self.thresholds,
        )
        if len(offsets) > 1:
            return weights, offsets
        return weights * (2 * self._first_scored - 1), offsets * (2 * self.positive_class - 1)

    def follow_rare_class(self, class_totals: np.ndarray) -> bool:
        """Make the rare class positive, unless one was named. Return whether that is a change."""
        if not self.follows_rare_class or rare_class(class_totals) == self.positive_class[0]:
            return False
        self.positive_class[0] = 1 - self.positive_class[0]
        self.histograms[0] = mirrored(self.histograms[0], self.bins)
        self.tallies[0] = self.tallies[0, ::-1].copy()
        self.precision[0] = np.nan
        self.forget_alerts()
        self.tune()
        return True

    def weight_before_change(self, class_totals: np.ndarray) -> float:
        """Return a weight of further rows below which `follow_rare_class` changes nothing."""
        if not self.follows_rare_class:
            return np.inf
        first, second = class_totals.tolist()
        is_settled = first > 0 and rare_class(class_totals) == self.positive_class[0]
        return abs(second - 2 * first) / 2 if is_settled else 0.0

    def record(
        self, labels: np.ndarray, weights: np.ndarray, scores: np.ndarray, n_before: int
    ) -> None:
        """Count the out-of-sample scores of the rows that follow the first `n_before`.

        `scores` is a lane array of shape (n_rows, n_packs, ...), and is overwritten.
        """
        for call in self.recording(labels, weights, scores, n_before):
            call()

    def recording(
        self, labels: np.ndarray, weights: np.ndarray, scores: np.ndarray, n_before: int
    ) -> list[Callable[[], object]]:
        """Return the calls that make up `record`. Unless it holds a rate, all are compiled."""
        count = partial(record, self.histograms, self.tallies, self.positive_class, self._grid)
        if self._account:
            count = partial(self._record_by_period, self._account, count)
        calls: list[Callable[[], object]] = [partial(count, labels, weights, scores, n_before)]
        return [partial(np.negative, scores, scores), *calls] if self.negates_scores else calls

    def _record_by_period(
        self,
        account: AlertAccount,
        count: Callable[..., None],
        labels: np.ndarray,
        weights: np.ndarray,
        scores: np.ndarray,
        n_before: int,
    ) -> None:
        by_member = scores.reshape(len(scores), -1)[:, : len(self.member_scores)]
        for start in range(-(n_before % PERIOD), len(scores), PERIOD):
            rows = slice(max(start, 0), min(start + PERIOD, len(scores)))
            is_positive = labels[rows] == self.positive_class[0]
            account.record(self.limit, is_positive, weights[rows], by_member[rows])
            count(labels[rows], weights[rows], scores[rows], n_before + rows.start)
            if rows.stop == start + PERIOD:
                account.end_of_period(self._rate_thresholds(account))

    def decay(self, factor: float) -> None:
        self.histograms[:] *= factor
        self.tallies[..., 1] *= factor**2

    def move_scores(self, old: np.ndarray, new: np.ndarray, weights: np.ndarray) -> None:
        """Carry the histograms of a lone task over to a model that has changed at a stroke.

        `old` and `new`, of shape (n_rows,), are its scores before and after, for rows that it had
        learnt both times. Those scores are in sample, so only their move is used.
        """
        if weights.any():
            sign = -1.0 if self.negates_scores else 1.0
            self.histograms[0] = transported(
                self.histograms[0], self.bins, sign * old, sign * new, weights
            )
            self.tune()

    def inherit(self, old: "ThresholdTuner", positions: np.ndarray) -> None:
        """Go on from a tuner of fewer classes, whose class k is now at ``positions[k]``.

        If it had two, the members of its negative class must be those of its positive, negated.
        """
        tasks = positions[old.positive_class]
        self.histograms[tasks], self.tallies[tasks] = old.histograms, old.tallies
        if len(tasks) == 1:
            other = positions[1 - old.positive_class[0]]
            self.histograms[other] = mirrored(old.histograms[0], self.bins)
            self.tallies[other] = old.tallies[0, ::-1]
        self.aim(old.limit, old.threshold, follows_rare_class=False)
        self.tune()

    def tune(self) -> None:
        """Set the members' weights, the thresholds and the scales from the histograms."""
        ready = self.tallies[..., 0].min(axis=1) >= _FEWEST_ROWS
        # The typical weight of a row is Σw²/Σw, so a side has Σw over that many effective rows.
        totals = self.histograms[:, :, 0].sum(axis=-1)
        row_weights = self.tallies[..., 1] / np.maximum(totals, 1e-300)
        # Each member's own threshold, of shape (n_tasks, n_members).
        levels = np.full(self.member_weights.shape, self.threshold or 0.0)
        if self._account and self.threshold is None:
            levels[0] = self._rate_thresholds(self._account)
            if ready[0]:
                self._take_best_recall(self._account)
        elif ready.any():
            self._choose(ready if not ready.all() else slice(None), row_weights, levels)
        self.thresholds[:] = (self.member_weights * levels).sum(axis=1)
        if self.threshold is not None:
            self.thresholds[:] = self.threshold  # to the last digit
        scales_classes = len(ready) > 1 and not self.settings.as_published
        if self.settings.calibrate or scales_classes:
            self._calibrate(ready, row_weights, levels, scales_classes)

    def _take(self, member: int) -> None:
        self.member_weights[:] = np.arange(len(self.member_scores)) == member

    def _take_best_recall(self, account: AlertAccount) -> None:
        recalls = self.member_scores[:] = account.recalls(self.limit, self.histograms[0])
        self._take(int(middle_of_best(recalls[: len(recalls) - self.settings.n_drifting])))

    def _rate_thresholds(self, account: AlertAccount) -> np.ndarray:
        # A quantile needs no positive rows. Without negative ones, any row may score as positive.
        if self.tallies[0, 0, 0] < _FEWEST_ROWS:
            return np.full(len(self.member_scores), self._threshold_without_rows)
        return account.thresholds(self.limit, self.histograms[0])

    @property
    def _threshold_without_rows(self) -> float:
        """Under an alert rate, a threshold that raises no alerts."""
        presumed = self.follows_rare_class and self.positive_class[0] == 1
        if presumed and not self.settings.expects_second_class:
            return 0.0  # The only class so far is likely the common one: let the model predict it.
        return _WILD_SCORE * self.settings.score_unit

    def _choose(
        self, tasks: np.ndarray | slice, row_weights: np.ndarray, levels: np.ndarray
    ) -> None:
        """Weigh the members for these tasks, and write each one's threshold into `levels`."""
        objective, edges = self.settings.objective, self.bins.edges
        negatives, positives = self.histograms[tasks, 0], self.histograms[tasks, 1]
        counts = objectives.count_above(negatives, positives)
        # At a precision of p, false alarms make up a share p of its variance. They may weigh far
        # more than hits, if negative rows were sampled.
        share = self.limit if objective == FLOOR else 0.5
        row_weight = row_weights[tasks] @ (share, 1 - share)
        n_positives = counts.positives[:, 0, 0] / np.where(row_weight > 0, row_weight, np.inf)
        has_limit = objective == FLOOR or objective in ALERT_RATES
        parameter = self.limit if has_limit else self.settings.parameter
        merit = objectives.merit(objective, parameter, counts, row_weight[:, None, None])

        log_breadth: np.ndarray | float = 0.0
        if self.threshold is not None:
            chosen = np.full(merit.shape[:2], np.abs(edges - self.threshold).argmin())
            scores = merit[..., chosen[0, 0]]
        elif has_limit:
            chosen, scores = middle_of_best(merit), merit.max(axis=-1)
            levels[tasks] = edges[chosen]
        else:
            mean, log_breadth = mean_edge(merit, occupied_edges(negatives + positives), n_positives)
            levels[tasks], scores = np.interp(mean, np.arange(len(edges)), edges), merit.max(-1)
        if objective in AREAS:
            scores, log_breadth = AREAS[objective](negatives, positives), 0.0

        self.member_scores[:] = np.maximum(scores.mean(axis=0), 0.0)
        if self.settings.averages and not has_limit:
            drifts = np.arange(scores.shape[1])[::-1] < self.settings.n_drifting
            log_prior = log_breadth - _DRIFT_HANDICAP * drifts
            self.member_weights[tasks] = soft_weights(scores, log_prior, n_positives)
            return
        self._take(best := int(middle_of_best(scores.mean(axis=0))))
        if objective == FLOOR:
            assured = objectives.assured_precision(counts, row_weight)
            at_edge = 0, best, chosen[0, best]
            self.precision[0] = assured[at_edge]
            too_few_rows = assured[at_edge] < self.limit <= objectives.precision(counts)[at_edge]
            if too_few_rows and self.threshold is None and row_weights[0, 1]:
                tame = np.abs(self.bins.centres) <= _WILD_SCORE * self.settings.score_unit
                rows = self.histograms[0, :, best] * tame / row_weights[0, 1]
                edge = edge_of_precision(rows, self.bins.centres, self.limit)
                levels[0, best] = max(levels[0, best], edges[edge])

    def _calibrate(
        self, ready: np.ndarray, row_weights: np.ndarray, levels: np.ndarray, scales_classes: bool
    ) -> None:
        """Fit each task's sigmoid to its members' scores, aligned with their average."""
        (centres, edges, _), unit = self.bins, self.settings.score_unit
        # Counted in positive rows, if there are any.
        row_weight = np.where(row_weights[:, 1] > 0, row_weights[:, 1], row_weights[:, 0])
        weights = self.member_weights / np.where(row_weight > 0, row_weight, np.inf)[:, None]
        stretches = self._stretches()
        shifts = self.thresholds[:, None] - stretches * levels
        counts = np.zeros((len(ready), 2, len(centres)))
        for task, pooled in enumerate(counts):
            members = self.histograms[task], weights[task], stretches[task], shifts[task]
            pool_members(*members, centres, edges, _WILD_SCORE * unit, pooled)
        for task, shows_slope in enumerate(ready & counts.any(axis=-1).all(axis=-1)):
            known_slope = 0.0 if shows_slope else _USUAL_SLOPE / unit
            self.sigmoids[task] = fit_sigmoid(counts[task], centres, known_slope)
        self.sigmoids[:, 1] += self.sigmoids[:, 0] * self.thresholds
        if scales_classes:
            sides = counts.sum(axis=-1) + 1.0
            if self.threshold is None:
                self._raise_idle_thresholds(ready, sides[:, 1] / sides.sum(axis=1))
            # A row counts for more in a rare class's objective, so that class wins a close call.
            commonness = np.sqrt(len(ready) * sides[:, 1] / sides.sum(axis=1))
            self.scales[:], self.sigmoids[:, 0] = self.sigmoids[:, 0] / commonness, commonness

    def _raise_idle_thresholds(self, ready: np.ndarray, rates: np.ndarray) -> None:
        """Keep each threshold at a probability at which the objective could have its best.

        A class that cannot be ranked does as well at any threshold below all its scores. From one
        far below, it would outscore every other class on every row.
        """
        least = rates / (1 + (self.settings.parameter or 1.0) ** 2 * rates)
        shortfall = ready * np.maximum(np.log(least / (1 - least)) - self.sigmoids[:, 1], 0.0)
        self.thresholds[:] += shortfall / self.sigmoids[:, 0]
        self.sigmoids[:, 1] += shortfall

    def _stretches(self) -> np.ndarray:
        """Return the spread of the average's negative scores over that of each member's."""
        if not self.settings.averages:
            return np.ones_like(self.member_weights)
        high, low = (upper_quantiles(self.histograms[:, 0], self.bins, q) for q in (0.25, 0.75))
        spreads = np.maximum(high - low, 1e-12)
        return (self.member_weights * spreads).sum(axis=1, keepdims=True) / spreads
