"""Tuners without a learner, and scores to give them."""

import numpy as np

from skonline._solver.jit.simd import pack_shape
from skonline._solver.state import State, aligned
from skonline._solver.tuning.settings import TuningSettings
from skonline._solver.tuning.threshold import ThresholdTuner

RULES = ["average", "single"]
_USUAL = {"objective": "f_beta", "parameter": 1.0, "threshold": None, "calibrate": False}


def new_tuner(n_members=3, n_classes=2, pos_label=1, rule="average", **options):
    settings = TuningSettings(
        **_USUAL | options, scored_class=pos_label, averages=rule == "average"
    )
    tasks = np.array([pos_label]) if n_classes == 2 else np.arange(n_classes)
    return ThresholdTuner(settings, State(), tasks, n_members)


def feed(tuner, y, scores, weights=None, n_before=0):
    """Record scores by row, task and member, and tune."""
    n_tasks, n_members = tuner.member_weights.shape
    n_packs, *lanes = pack_shape(n_members)
    packed = aligned((len(y), n_tasks * n_packs, *lanes))
    packed.reshape(len(y), n_tasks, -1)[..., :n_members] = scores.reshape(len(y), n_tasks, -1)
    tuner.record(y, np.ones(len(y)) if weights is None else weights, packed, n_before)
    tuner.tune()
    return tuner


def final_scores(tuner, scores):
    """Return scores that point to the positive class, or to each class."""
    weights, offsets = tuner.mixture()
    found = (scores.reshape(len(scores), *weights.shape) * weights).sum(axis=-1) + offsets
    return -found if tuner.positive_class.tolist() == [0] else found


def noisy_members(n_rows, noises=(0.15, 0.2, 0.8), seed=0):
    """Return labels, a fifth of them positive, and for each member a noisy copy of one score."""
    random = np.random.default_rng(seed)
    y = (random.random(n_rows) < 0.2).astype(np.int64)
    score = random.normal(y - 0.8, 0.5)
    return y, random.normal(score[:, None] + 0.2 * np.arange(len(noises)), noises)


def time_weights(y):
    return np.arange(1.0, len(y) + 1) ** 2


def binned(tuner, scores):
    return tuner.bins.centres[tuner.bins.edges.searchsorted(scores)]
