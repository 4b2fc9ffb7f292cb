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

from ..copa.learner import COPALearner
from ..cw.learner import CWLearner
from ..data.profile import dense_columns
from ..data.sample import RowSample
from ..learner import LinearLearner
from .diagonal import absorb_records
from .full import Root, absorb_root, add_roots, means_by_place
from .scores import Scored, absorb_scored, pool_scored
from .tables import Sums, add_into, add_sums, flat, gain_ratios, slots_of


class Change(NamedTuple):
    """What one shard learnt, or the sum of that over several."""

    n_rows: int
    sums: dict[str, np.ndarray]
    evidence: Sums | None
    # P_w − Q_w and P_w·(μ_w − μ₀) of the diagonal covariance, and the root of the full one.
    diagonal: Sums | None
    root: Root | None
    scored: Scored | None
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
    state, full, diagonal = learner.state, learner.covariance.full, learner.covariance.diagonal
    learner.clock.rows += change.n_rows
    for name, values in change.sums.items():
        state[name][:] += values
    if full and change.root is not None:
        by_place = means_by_place(learner)
        _adopt_gains(learner, np.resize(by_place[0], change.root.gains.shape), change.root.gains)
        shift = absorb_root(full.factor, full.scale, change.root)
        # Empty places all stand for slot 0, and add 0 to it.
        np.add.at(learner.weights.by_learner, by_place, shift)
    if isinstance(learner, CWLearner) and learner.budget and (sums := change.evidence):
        slots = slots_of(state, sums.features)
        gains = _adopt_gains(learner, slots, sums.gains)
        add_into(flat(learner.budget.evidence), slots, gains, sums)
    if diagonal and (sums := change.diagonal):
        slots = slots_of(state, sums.features)
        ratios = gain_ratios(_adopt_gains(learner, slots, sums.gains), sums.gains)
        mean, variance = learner.weights.by_learner, flat(diagonal.variance)
        absorb_records(mean, variance, slots, ratios, sums.values)
    if learner.scaler:
        learner.scaler.schedule_review(learner.n_rows)
    if isinstance(learner, CWLearner) and learner.tuner:
        learner.tuner.forget_alerts()  # Any debt is that of the few rows before the shards.
    if isinstance(learner, COPALearner) and learner.tuner and change.scored is not None:
        absorb_scored(learner.tuner.store, change.scored)


def reselect(learner: CWLearner) -> None:
    """Swap features between rounds. These are long, so the whole budget may change hands."""
    assert learner.budget is not None
    for _ in range(learner.settings.n_blocks):
        before = learner.budget.slot_at.copy()
        learner.budget.touch_all(learner.state.n_slots)
        learner.select()
        if np.array_equal(before, learner.budget.slot_at):
            return


def review(learner: LinearLearner, X: Any) -> None:
    """Review the columns' centres and gains, which shards cannot, by rows like their next."""
    assert learner.scaler is not None
    learner.scaler.sample = sample = RowSample()
    sample.add(X, np.arange(X.shape[0]))
    learner.state.slots_for(dense_columns(sample.entries))
    learner.review_columns(learner.scaler)
