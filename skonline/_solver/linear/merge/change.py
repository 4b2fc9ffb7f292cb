"""Learning on several shards at once, from one model, and merging what they learnt.

The model is (μ₀, P₀ = Σ₀⁻¹). Shard w starts from (μ₀, Q_w) and ends at (μ_w, P_w). Then

    P = P₀ + Σ (P_w − Q_w)        μ = μ₀ + P⁻¹ · Σ P_w·(μ_w − μ₀)

which for a quadratic loss and a full covariance is exact, whatever the Q_w. There, Q_w = P₀.
A diagonal covariance cannot see that correlated features repair the same error, so with Q_w = P₀
every shard repairs all of it, and the sum of their steps diverges. Shards therefore split the
precision of a common feature among them, which makes μ an average, and each keeps all that of a
rare one, whose steps do add up.

Both sums can be taken in any grouping, as can those of counts, histograms and evidence.
"""

from typing import Any, NamedTuple

import numpy as np

from ...tuning.class_offsets import Store
from ..copa.learner import COPALearner
from ..cw.learner import CWLearner
from ..data.profile import NO_ROWS
from ..learner import LinearLearner
from .diagonal import absorb_records
from .full import Root, absorb_root, add_roots, means_by_place
from .tables import FeatureSums, add_into, add_sums, flat, gain_ratios, slots_of


class ScoredRows(NamedTuple):
    """The rows in COPA's `Store`. `scores` is of shape (n_rows, n_classes), the rest (n_rows,)."""

    labels: np.ndarray
    scores: np.ndarray
    weights: np.ndarray
    times: np.ndarray


def read_scored(store: Store) -> ScoredRows:
    filled = np.nonzero(store.times)
    return ScoredRows(filled[0], store.scores[filled], store.weights[filled], store.times[filled])


def pool_scored(parts: list[ScoredRows], depth: int) -> ScoredRows:
    """Keep each class's latest `depth` rows, in the order of class and time."""
    pooled = ScoredRows(*map(np.concatenate, zip(*parts, strict=True)))
    order = np.lexsort((pooled.times, pooled.labels))
    labels = pooled.labels[order]
    kept = order[labels.searchsorted(labels, side="right") - np.arange(len(labels)) <= depth]
    return ScoredRows(*(array[kept] for array in pooled))


def absorb_scored(store: Store, scored: ScoredRows) -> None:
    """Refill each class's ring from its start, so that its oldest row is the next to go."""
    n_classes, depth = store.times.shape
    labels, scores, weights, times = pool_scored([read_scored(store), scored], depth)
    at = labels, np.arange(len(labels)) - labels.searchsorted(labels)
    store.scores[at], store.weights[at], store.times[at] = scores, weights, times
    store.counts[:] = np.bincount(labels, minlength=n_classes)


class Change(NamedTuple):
    """What one shard learnt, or the sum of that over several.

    Attributes
    ----------
    sums : dict of ndarray
        What was added to each array that merges by adding, by its stored name.
    evidence : FeatureSums or None
        What was added to the evidence of a feature budget.
    diagonal : FeatureSums or None
        P_w − Q_w and P_w·(μ_w − μ₀), for a diagonal covariance.
    root : Root or None
        The same for a full covariance.
    scored : ScoredRows or None
        The latest out-of-sample scores of COPA, at most `store_depth` for each class.
    """

    n_rows: int
    sums: dict[str, np.ndarray]
    evidence: FeatureSums | None
    diagonal: FeatureSums | None
    root: Root | None
    scored: ScoredRows | None
    store_depth: int


def add_changes(changes: list[Change]) -> Change:
    """Sum the changes of shards that had the same start."""
    first = changes[0]
    evidence = [change.evidence for change in changes if change.evidence is not None]
    diagonals = [change.diagonal for change in changes if change.diagonal is not None]
    roots = [change.root for change in changes if change.root is not None]
    scored = [change.scored for change in changes if change.scored is not None]
    return Change(
        sum(change.n_rows for change in changes),
        {name: np.sum([change.sums[name] for change in changes], axis=0) for name in first.sums},
        add_sums(evidence) if evidence else None,
        add_sums(diagonals) if diagonals else None,
        add_roots(roots) if roots else None,
        pool_scored(scored, first.store_depth) if scored else None,
        first.store_depth,
    )


def _adopt_gains(learner: LinearLearner, slots: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Give these gains to the slots that have none, and return the slots' gains."""
    if not len(own := learner.units.gains):
        return gains
    own[slots] = np.where(own[slots] > 0, own[slots], gains)
    return own[slots]


def absorb(learner: LinearLearner, change: Change) -> None:
    """Merge a change into the learner from which its shards started."""
    state, full, diagonal = learner.state, learner.belief.full, learner.belief.diagonal
    learner.clock.rows += change.n_rows
    for name, values in change.sums.items():
        state[name][:] += values
    if full and change.root is not None:
        by_place = means_by_place(learner)
        _adopt_gains(learner, np.resize(by_place[0], change.root.gains.shape), change.root.gains)
        shift = absorb_root(full, change.root)
        # Empty places all stand for slot 0, and add 0 to it.
        np.add.at(learner.belief.mean_by_learner, by_place, shift)
    if isinstance(learner, CWLearner) and learner.budget and (sums := change.evidence):
        slots = slots_of(state, sums.features)
        gains = _adopt_gains(learner, slots, sums.gains)
        add_into(flat(learner.budget.evidence), slots, gains, sums)
    if diagonal and (sums := change.diagonal):
        slots = slots_of(state, sums.features)
        ratios = gain_ratios(_adopt_gains(learner, slots, sums.gains), sums.gains)
        mean, variance = learner.belief.mean_by_learner, flat(diagonal.variance)
        absorb_records(mean, variance, slots, ratios, sums.values)
    if learner.scaler:
        learner.scaler.schedule_review(learner.n_rows)
    if isinstance(learner, CWLearner) and learner.tuner:
        learner.tuner.forget_alerts()  # Any debt is that of the few rows before the shards.
    if isinstance(learner, COPALearner) and learner.tuner and change.scored is not None:
        absorb_scored(learner.tuner.store, change.scored)


def reselect(learner: CWLearner) -> None:
    """Swap features between two merges. These are far apart, so all features may be replaced."""
    assert learner.budget is not None
    learner.unfold()
    for _ in range(learner.settings.n_blocks):
        before = learner.budget.slot_at.copy()
        learner.budget.touch(np.arange(learner.state.n_slots))
        learner.select()
        if np.array_equal(before, learner.budget.slot_at):
            return


def review(learner: LinearLearner, X: Any) -> None:
    """Review the columns' centres and gains, which shards cannot do, on rows like their next."""
    learner.review_columns(NO_ROWS.plus(X, np.arange(X.shape[0])))
