"""Objectives, read from histograms. Arrays have the bins, or the edges between them, last."""

from typing import NamedTuple

import numpy as np

# One-sided, at 95%.
_Z = 1.645

FLOOR = "recall_at_precision"
# The objectives that limit the rate of alerts, and whether each counts the positive rows too.
ALERT_RATES = {"recall_at_alert_rate": True, "recall_at_fpr": False}


class Counts(NamedTuple):
    """The weight above each edge, and in all."""

    true_positives: np.ndarray
    false_positives: np.ndarray
    positives: np.ndarray
    negatives: np.ndarray


def count_above(negatives: np.ndarray, positives: np.ndarray) -> Counts:
    true, false = (side[..., ::-1].cumsum(axis=-1)[..., ::-1] for side in (positives, negatives))
    return Counts(true[..., 1:], false[..., 1:], true[..., :1], false[..., :1])


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return numerator / np.where(denominator > 0, denominator, np.inf)


def recall(counts: Counts) -> np.ndarray:
    return _ratio(counts.true_positives, counts.positives)


def precision(counts: Counts) -> np.ndarray:
    return _ratio(counts.true_positives, counts.true_positives + counts.false_positives)


def f_beta(counts: Counts, beta: float) -> np.ndarray:
    flagged = counts.true_positives + counts.false_positives
    return _ratio((1 + beta**2) * counts.true_positives, beta**2 * counts.positives + flagged)


def balanced_accuracy(counts: Counts) -> np.ndarray:
    return (recall(counts) + 1 - _ratio(counts.false_positives, counts.negatives)) / 2


def assured_precision(counts: Counts, row_weight: np.ndarray) -> np.ndarray:
    """Return Wilson's lower bound on the precision, if a typical row weighs `row_weight`."""
    n = _ratio(counts.true_positives + counts.false_positives, row_weight)
    share = precision(counts)
    return (n * share + _Z**2 / 2 - _Z * np.sqrt(n * share * (1 - share) + _Z**2 / 4)) / (n + _Z**2)


def merit(objective: str, parameter: float, counts: Counts, row_weight: np.ndarray) -> np.ndarray:
    """Return what a threshold at each edge is judged by. The areas leave that to F1."""
    if objective == "balanced_accuracy":
        return balanced_accuracy(counts)
    # Any threshold that keeps a floor or a rate beats all others, and of these the nearest wins.
    if objective == FLOOR:
        assured = assured_precision(counts, row_weight)
        return np.where(assured >= parameter, recall(counts), assured - 1)
    if objective in ALERT_RATES:
        counted = ALERT_RATES[objective]
        alerts = counts.false_positives + counted * counts.true_positives
        rate = _ratio(alerts, counts.negatives + counted * counts.positives)
        return np.where(rate <= parameter, recall(counts), -rate)
    return f_beta(counts, parameter if objective == "f_beta" else 1.0)


def roc_auc(negatives: np.ndarray, positives: np.ndarray) -> np.ndarray:
    below = negatives.cumsum(axis=-1) - negatives / 2
    shares = _ratio(positives, positives.sum(axis=-1, keepdims=True))
    return _ratio((shares * below).sum(axis=-1), negatives.sum(axis=-1))


def average_precision(negatives: np.ndarray, positives: np.ndarray) -> np.ndarray:
    positives, negatives = positives[..., ::-1], negatives[..., ::-1]
    precisions = _ratio(positives.cumsum(axis=-1), (positives + negatives).cumsum(axis=-1))
    return _ratio((positives * precisions).sum(axis=-1), positives.sum(axis=-1))


def pr_auc_trapezoid(negatives: np.ndarray, positives: np.ndarray) -> np.ndarray:
    """As in Liu et al. (2019), supplement A.5. The curve starts level with its first point."""
    positives, negatives = positives[..., ::-1], negatives[..., ::-1]
    flagged = (positives + negatives).cumsum(axis=-1)
    after = _ratio(positives.cumsum(axis=-1), flagged)
    before = after.copy()
    np.copyto(before[..., 1:], after[..., :-1], where=flagged[..., :-1] > 0)
    return _ratio((positives * (before + after)).sum(axis=-1) / 2, positives.sum(axis=-1))


AREAS = {area.__name__: area for area in (roc_auc, average_precision, pr_auc_trapezoid)}
