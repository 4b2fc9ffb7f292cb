"""The width and the column names of X, checked in scikit-learn's words."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from skonline._input.frames import for_sklearn, is_frame, labels_of


def column_names(X: Any) -> np.ndarray | None:
    """Return what scikit-learn would store as ``feature_names_in_``."""
    if not is_frame(X):
        return None
    probe = BaseEstimator()
    validate_data(probe, for_sklearn(X), skip_check_array=True)
    return getattr(probe, "feature_names_in_", None)


def check_names(estimator: Any, X: Any) -> None:
    """Refuse a frame whose columns are not those of the fit; warn if only one side has names."""
    fitted = getattr(estimator, "feature_names_in_", None)
    if type(X) is np.ndarray or not is_frame(X):
        if fitted is None or (isinstance(X, list | tuple) and not X):
            return
    elif not (given := labels_of(X)) or (fitted is not None and given == fitted.tolist()):
        return
    validate_data(estimator, for_sklearn(X), reset=False, skip_check_array=True, ensure_2d=False)


def check_width(estimator: Any, matrix: Any) -> None:
    """Refuse a checked matrix of another width than the fit's."""
    if matrix.shape[1] != estimator.n_features_in_ and matrix.shape != (0, 0):
        raise ValueError(
            f"X has {matrix.shape[1]} features, but {type(estimator).__name__} is expecting "
            f"{estimator.n_features_in_} features as input."
        )
