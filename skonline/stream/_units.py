"""Keeping a linear classifier's weights true to a scaler in front of it that goes on learning."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler

from skonline._estimators.linear import LinearClassifier
from skonline._input.caller import warn_caller
from skonline._solver.linear.data.profile import UnitChange
from skonline._solver.linear.data.scaling import ROUNDING_IN_FLOAT32
from skonline.stream._steps import is_fitted

# The factors and shifts, each of shape (n_features,), of a scaler that gives x * factor + shift.
Units = tuple[np.ndarray, np.ndarray]
# The share of a scaler's output that may be rounding error, after many changes of its units.
_ROUNDING = 1e-10


def units_of(step: Any) -> Units | None:
    """Return how a fitted scaler transforms its input, or None for any other step."""
    if not (isinstance(step, StandardScaler | MinMaxScaler | MaxAbsScaler) and is_fitted(step)):
        return None
    if isinstance(step, MinMaxScaler):
        return step.scale_.astype(np.float64), step.min_.astype(np.float64)
    factors = np.ones(step.n_features_in_) / (1.0 if step.scale_ is None else step.scale_)
    is_centred = isinstance(step, StandardScaler) and step.with_mean
    return factors, -step.mean_ * factors if is_centred else np.zeros(len(factors))


def unit_change(old: Units, new: Units, rounding: float) -> UnitChange:
    factors = new[0] / old[0]
    return UnitChange(factors, new[1] - old[1] * factors, rounding)


def checked_change(old: Units, new: Units, output: Any) -> UnitChange | None:
    """Return the change that has led to a scaler's `output`, if there is one to follow."""
    dtype = output.dtype if issparse(output) else (output := np.asarray(output)).dtype
    change = unit_change(old, new, _ROUNDING if dtype == np.float64 else ROUNDING_IN_FLOAT32)
    factors, shifts, _ = change
    # A chunk that makes the factors NaN or 0 is about to be refused.
    if not (factors > 0).all() or ((factors == 1).all() and not shifts.any()):
        return None
    if (is_lost := 16 * np.finfo(dtype).eps * np.abs(shifts) > factors).any():
        column = int(is_lost.argmax())
        cells = output[:, column]
        warn_caller(
            f"Row {np.abs(cells - np.median(cells)).argmax()} holds so large a value in the "
            f"scaler's column {column} that centring now rounds the usual values away. Clip such "
            "values first, or leave the scaler out: the classifier needs none."
        )
    return change


@dataclass
class Rescaling:
    """A change of units that a classifier has followed, and how to take it back."""

    classifier: LinearClassifier
    scaler: Any
    units: Units  # the scaler's after the change
    rounding: float
    before: Any  # from ``classifier._rescale``

    def undo(self, classifier: LinearClassifier, scaler: Any, n_kept: int) -> None:
        """Follow a scaler that has been set back to the first `n_kept` rows of its chunk."""
        if not n_kept:
            classifier._undo_rescale(self.before)
        elif units := units_of(scaler):
            classifier._rescale(unit_change(self.units, units, self.rounding))
