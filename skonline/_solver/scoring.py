"""Scores for prediction. Nothing here writes to a model, so threads may share one."""

from typing import Any

import numpy as np

from .jit import kernel
from .lanes import load_one
from .rows import Block, blocks, column_at, span


@kernel
def _score_block(
    block: Block, slot_of: np.ndarray, mean: np.ndarray, learners: np.ndarray, scores: np.ndarray
) -> None:
    for row in range(len(scores)):
        start, stop = span(block, row)
        for output in range(len(learners)):
            learner = learners[output]
            total = load_one(mean, 0, learner)
            for position in range(start, stop):
                slot = slot_of[column_at(block, start, position)]
                value = block.values[position] if slot else 0.0
                total += load_one(mean, slot, learner) * value
            scores[row, output] = total


def score_rows(X: Any, slot_of: np.ndarray, mean: np.ndarray, learners: np.ndarray) -> np.ndarray:
    """Return μᵀx for each row of X and each of the given learners."""
    n_rows = X.shape[0]
    scores = np.empty((n_rows, len(learners)))
    mean = mean.reshape(len(mean), -1)
    done = 0
    for block, rows, _ in blocks(X, np.arange(n_rows)):
        _score_block(block, slot_of, mean, learners, scores[done : done + len(rows)])
        done += len(rows)
    return scores
