"""Which of a model's features to show, how much each matters, and what it is called."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import normalize

from skonline.plot._common import unwrapped
from skonline.preprocessing._text import names_of


class UsedFeatures(NamedTuple):
    """The features that a linear model uses. A wide model's other columns are left out.

    Attributes
    ----------
    columns : ndarray of shape (n_used,)
        The features' columns in X.
    weights : ndarray of shape (n_classes, n_used)
        Their weights. With two classes there is one row, that of the second class.
    importances : ndarray of shape (n_used,)
        How much each feature matters.
    class_importances : ndarray of the shape of `weights`
        Each class's part of `importances`.
    importance_name : str
        What the importances measure.
    n_features : int
        The width of X.
    """

    columns: NDArray[np.intp]
    weights: NDArray[np.float64]
    importances: NDArray[np.float64]
    class_importances: NDArray[np.float64]
    importance_name: str
    n_features: int

    @classmethod
    def of(cls, model: Any, top: int | None) -> "UsedFeatures":
        """Read a fitted model, of which at most `top` features will be shown."""
        coef = getattr(model, "coef_", None)
        if coef is None:
            raise TypeError(f"{type(model).__name__} is not a linear model: it has no coef_.")
        if sparse.issparse(coef):
            columns = np.unique(coef.nonzero()[1])
            weights = sparse.csr_array(coef)[:, columns].toarray()
        else:
            coef = np.atleast_2d(coef)
            columns = np.flatnonzero(coef.any(axis=0))
            if top and hasattr(model, "get_support") and (kept := model.get_support()).sum() <= top:
                columns = np.flatnonzero(kept)  # There is room for those of weight 0 too.
            weights = coef[:, columns]
        if not weights.any():
            raise ValueError("The model uses no features yet.")
        sizes, n_features = abs(weights), coef.shape[1]
        importances = getattr(model, "feature_importances_", None)
        if importances is None:
            return cls(columns, weights, sizes.max(axis=0), sizes, "Absolute weight", n_features)
        shares = normalize(normalize(sizes, "max", axis=0) ** 2, "l1", axis=0)
        parts = importances[columns] * shares
        return cls(columns, weights, importances[columns], parts, "Importance", n_features)


def largest(values: NDArray[np.float64], top: int | None) -> NDArray[np.intp]:
    """Return the places of the `top` largest values, from the largest down."""
    return np.argsort(-values, kind="stable")[:top]


def largest_by_class(
    used: UsedFeatures, top: int | None
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Share `top` bars evenly among the classes. Return each bar's class and feature, by class."""
    bars = []
    for k, (weights, parts) in enumerate(zip(used.weights, used.class_importances, strict=True)):
        in_favour = np.flatnonzero(weights > 0)
        features = in_favour[largest(parts[in_favour], top)]
        bars += [(rank, -parts[feature], k, feature) for rank, feature in enumerate(features)]
    shown = sorted((k, rank, feature) for rank, _, k, feature in sorted(bars)[:top])
    classes, _, features = np.array(shown, np.intp).reshape(-1, 3).T
    return classes, features


def feature_names_of(
    estimator: Any, columns: NDArray[np.intp], n_features: int, given: Any = None
) -> list[str]:
    """Name some of the last step's columns, by the `given` names or those that can be found."""
    *transformers, model = _steps(estimator)
    names = getattr(model, "feature_names_in_", None) if given is None else given
    if names is not None:
        if len(names) != n_features:
            raise ValueError(
                f"feature_names has {len(names)} names, but the model takes {n_features} columns."
            )
        return [str(name) for name in np.asarray(names, dtype=object)[columns]]
    for step in transformers[:-1]:
        try:
            names = step.get_feature_names_out(names)
        except AttributeError:
            names = None  # Hashing, for one, gives none. A later step may still have its own.
    if transformers:
        with suppress(AttributeError):
            return names_of(transformers[-1], columns, names)
    return [f"x{column}" for column in columns]


def _steps(estimator: Any) -> list[Any]:
    """Return the estimators that rows pass through, however they are nested or frozen."""
    if isinstance(estimator := unwrapped(estimator), Pipeline):
        return [inner for _, step in estimator.steps for inner in _steps(step)]
    return [] if estimator is None or isinstance(estimator, str) else [estimator]
