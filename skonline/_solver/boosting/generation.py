"""Growing a generation: the newest trees, shrunk, and more that are boosted on the sample."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from ..tuning.log_loss import fit_intercept
from .binning import BinnedRows
from .forest import BLOCK_ROWS, Forest, find_leaves, join, last_trees, sum_values
from .grower import Grower
from .settings import BoostSettings
from .shrinkage import TWIN_FACTOR

_KEPT_GENERATIONS, _KEPT_SHARE = 2, 0.6


class Generation(NamedTuple):
    forest: Forest  # with two outputs for each task: its own, then its twin's
    intercept: np.ndarray  # likewise
    hessians: (
        np.ndarray
    )  # of the leaves to correct, those of the last trees: by task, tree and leaf


def score_rows(
    forest: Forest, intercept: np.ndarray, features: np.ndarray
) -> Generator[int, None, np.ndarray]:
    """Return scores by output and row, and yield 0 after each short step."""
    scores = np.empty((len(intercept), features.shape[1]))
    for start in range(0, features.shape[1], BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        scores[:, block] = sum_values(forest, find_leaves(forest, features[:, block].copy()))
        yield 0
    return scores + intercept[:, None]


def grow_generation(
    settings: BoostSettings,
    old: Forest,
    features: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    l2: float,
    random: np.random.Generator,
) -> Generator[int, None, Generation]:
    """Grow from rows by feature and row. Yields 0 after each short step, and changes nothing."""
    positive = labels == settings.positive_class.repeat(2)[:, None]
    kept = last_trees(old, _KEPT_GENERATIONS * settings.generation_size, _KEPT_SHARE)
    scores = yield from score_rows(kept, np.zeros(len(positive)), features)
    intercept = np.empty(len(scores))
    for output in range(len(scores)):
        intercept[output] = fit_intercept(scores[output], positive[output], weights)
        yield 0
    rows = BinnedRows(*features.shape)
    for feature, values in enumerate(features):
        rows.add(feature, values)
        yield 0
    grower = Grower(rows, positive, weights, scores + intercept[:, None], random)
    penalties = np.tile([l2, TWIN_FACTOR * l2], len(scores) // 2)
    leaders = 2 * (
        np.arange(settings.generation_size) % (len(scores) // 2)
    )  # The tasks take turns.
    for _ in grower.grow(leaders, settings.max_depth, settings.learning_rate, penalties):
        yield 0
    return Generation(
        join(kept, grower.forest), intercept, grower.hessians[::2, -settings.n_trees :]
    )
