"""Scores for prediction. Nothing here writes to a model, so threads may share one."""

from typing import Any, NamedTuple

import numpy as np

from ..jit import inlined, kernel
from .data.rows import Segment, column_at, segments, span

# The most multiplications in one call of the kernel. Ctrl-C gets in only between calls.
_CALL_WORK = 1 << 25


class Readout(NamedTuple):
    """How each output is made: as a weighted sum of some learners' scores, plus an offset.

    Attributes
    ----------
    learners, coefficients : ndarray of shape (n_outputs, n_terms)
        The learner of each term of the sum, and its weight.
    offsets : ndarray of shape (n_outputs,)
        The constant of each output.
    """

    learners: np.ndarray
    coefficients: np.ndarray
    offsets: np.ndarray


class Units(NamedTuple):
    """How the values that were learnt from follow from X: z = (x − centre) · gain.

    Attributes
    ----------
    gains : ndarray of shape (max_slots,) or (0,)
        The gain of each slot. It is empty if z = x.
    centred_slots, centres : ndarray of shape (n_centred,)
        The slots that have a centre, and those centres.
    """

    gains: np.ndarray
    centred_slots: np.ndarray
    centres: np.ndarray


RAW = Units(np.empty(0), np.empty(0, np.uint32), np.empty(0))


def identity_readout(n_outputs: int) -> Readout:
    """Return the readout of an array that already holds the weights of each output."""
    learners = np.arange(n_outputs).reshape(n_outputs, 1)
    return Readout(learners, np.ones((n_outputs, 1)), np.zeros(n_outputs))


@inlined
def _weight(mean: np.ndarray, readout: Readout, units: Units, slot: Any, output: int) -> float:
    """Return the weight of a slot's raw column in one output."""
    weight = mean[slot, np.uint64(readout.learners[output, 0])] * readout.coefficients[output, 0]
    for term in range(1, readout.learners.shape[1]):
        learner = np.uint64(readout.learners[output, term])
        weight += mean[slot, learner] * readout.coefficients[output, term]
    return weight * units.gains[slot] if slot and len(units.gains) else weight


@inlined
def _intercept(mean: np.ndarray, readout: Readout, units: Units, output: int) -> float:
    total = _weight(mean, readout, units, np.uint32(0), output) + readout.offsets[output]
    for k in range(len(units.centres)):
        total -= _weight(mean, readout, units, units.centred_slots[k], output) * units.centres[k]
    return total


@kernel
def read_weights(mean: np.ndarray, readout: Readout, units: Units, weights: np.ndarray) -> None:
    """Fill in the raw columns' weights, of shape (n_slots, n_outputs). Row 0 is the intercept."""
    for output in range(weights.shape[1]):
        weights[0, output] = _intercept(mean, readout, units, output)
    for slot in range(1, len(weights)):
        for output in range(weights.shape[1]):
            weights[slot, output] = _weight(mean, readout, units, np.uint32(slot), output)


@inlined
def _entry(segment: Segment, start: int, position: int, slot_of: np.ndarray, n_slots: int) -> Any:
    """Return an entry's slot and value, or zeros if its column has no weight."""
    # Another thread may be giving out slots beyond those of these weights.
    slot = slot_of[column_at(segment, start, position)]
    return (slot, segment.values[position]) if 0 < slot < n_slots else (np.uint32(0), 0.0)


@kernel
def _score_segment(
    segment: Segment,
    first: int,
    slot_of: np.ndarray,
    mean: np.ndarray,
    readout: Readout,
    units: Units,
    intercept: np.ndarray,
    scores: np.ndarray,
) -> int:
    """Score the rows from `first` on, for a while, and return the next one."""
    row, work, n_outputs = first, 0, scores.shape[1]
    for output in range(n_outputs):
        intercept[output] = _intercept(mean, readout, units, output)
    while row < len(scores) and work < _CALL_WORK:
        start, stop = span(segment, row)
        if n_outputs == 1:  # Then the sum can stay in a register.
            total = intercept[0]
            for position in range(start, stop):
                slot, value = _entry(segment, start, position, slot_of, len(mean))
                total += _weight(mean, readout, units, slot, 0) * value
            scores[row, 0] = total
        else:
            for output in range(n_outputs):
                scores[row, output] = intercept[output]
            for position in range(start, stop):
                slot, value = _entry(segment, start, position, slot_of, len(mean))
                for output in range(n_outputs if value else 0):
                    scores[row, output] += _weight(mean, readout, units, slot, output) * value
        row, work = row + 1, work + (1 + int(np.int64(stop - start))) * readout.learners.size
    return row


def score_rows(
    X: Any, slot_of: np.ndarray, mean: np.ndarray, readout: Readout, units: Units = RAW
) -> np.ndarray:
    """Return scores of shape (n_rows, n_outputs), from a mean of shape (n_slots, n_learners)."""
    n_rows, n_outputs = X.shape[0], len(readout.offsets)
    scores, intercept = np.empty((n_rows, n_outputs)), np.empty(n_outputs)
    done = 0
    for segment, rows, _ in segments(X, np.arange(n_rows)):
        part, row = scores[done : done + len(rows)], 0
        while row < len(rows):
            row = _score_segment(segment, row, slot_of, mean, readout, units, intercept, part)
        done += len(rows)
    return scores
