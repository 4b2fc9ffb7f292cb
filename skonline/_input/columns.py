"""The width and the column names of X, checked against the fit's in scikit-learn's words.

The names are compared here, as scikit-learn does not find those of every frame library.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from skonline._input.caller import warn_caller
from skonline._input.frames import column_names, is_frame, text_names

_MOST_LISTED = 5
# A notebook asks every step of a model for all its names, just to show the model. Making up this
# many takes a fifth of a second.
MAX_NUMBERED_NAMES = 1 << 20


def feature_names(X: Any) -> np.ndarray | None:
    """Return what to store as ``feature_names_in_``, or None if X's columns have no names."""
    names = text_names(column_names(X)) if is_frame(X) else None
    return None if names is None else np.array(names, object)


def check_names(estimator: Any, X: Any) -> None:
    """Refuse a frame whose columns are not those of the fit; warn if only one side has names."""
    fitted = getattr(estimator, "feature_names_in_", None)
    if type(X) is np.ndarray or not is_frame(X):
        if fitted is None or (isinstance(X, list | tuple) and not X):
            return
        labels = []
    elif not (labels := column_names(X)):
        return
    expected = None if fitted is None else fitted.tolist()
    if labels != expected:
        compare_names(text_names(labels), expected, type(estimator).__name__)


def compare_names(given: Sequence[str] | None, fitted: Sequence[str] | None, owner: str) -> None:
    """Do as `check_names` for the names themselves. `owner` is the estimator's name."""
    if given is None or fitted is None:
        if given is not None:
            warn_caller(f"X has feature names, but {owner} was fitted without feature names")
        elif fitted is not None:
            warn_caller(
                f"X does not have valid feature names, but {owner} was fitted with feature names"
            )
    elif list(given) != list(fitted):
        faults = _listed("Feature names unseen at fit time", {*given} - {*fitted})
        faults += _listed("Feature names seen at fit time, yet now missing", {*fitted} - {*given})
        raise ValueError(
            "The feature names should match those that were passed during fit.\n"
            + (faults or "Feature names must be in the same order as they were in fit.\n")
        )


def _listed(heading: str, names: set[str]) -> str:
    shown = sorted(names)[:_MOST_LISTED] + ["..."] * (len(names) > _MOST_LISTED)
    return f"{heading}:\n" + "".join(f"- {name}\n" for name in shown) if names else ""


def numbered_names(prefix: str, n_names: int) -> np.ndarray:
    """Return a prefix with each number from 0, or the prefix alone if the names are too many."""
    if n_names > MAX_NUMBERED_NAMES:
        return np.array([prefix], object).repeat(n_names)
    return np.array([f"{prefix}{number}" for number in range(n_names)], object)


def check_width(estimator: Any, matrix: Any) -> None:
    """Refuse a checked matrix of another width than the fit's."""
    if matrix.shape[1] != estimator.n_features_in_ and matrix.shape != (0, 0):
        raise wrong_width(matrix.shape[1], estimator.n_features_in_, type(estimator).__name__)


def wrong_width(given: int, fitted: int, owner: str) -> ValueError:
    return ValueError(
        f"X has {given} features, but {owner} is expecting {fitted} features as input."
    )
