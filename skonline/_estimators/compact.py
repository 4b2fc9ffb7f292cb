"""A fitted model cut down to what prediction needs."""

from copy import copy
from hashlib import sha256
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skonline._estimators.classifier import PredictOnlyClassifier
from skonline._input.columns import feature_names
from skonline._persistence import stamp, stored_as, unstamp
from skonline._solver.linear.predict import identity_readout, score_rows

# The names of a wide frame would outweigh the model, so beyond this only their digest is kept.
_MOST_NAME_BYTES = 4096
# The keys of private attributes in a pickle.
_KEYS = {"_weights": "weights", "_sigmoids": "sigmoids", "_names_digest": "names_digest"}
_DERIVED = ("_slot_of", "_readout")


def dense_coef(columns: np.ndarray, weights: np.ndarray, n_features: int) -> np.ndarray:
    """Return a ``coef_`` from the weights of some columns, of shape (len(columns), n_outputs).

    It is read-only, as writing to it would not change the model.
    """
    coef = np.zeros((weights.shape[1], n_features))
    coef[:, columns] = weights.T
    coef.setflags(write=False)
    return coef


def _joined(names: np.ndarray) -> bytes:
    return "\0\0\0".join(names).encode(errors="backslashreplace")


@stored_as("skonline")
class CompactClassifier(PredictOnlyClassifier):
    """A predict-only copy of a fitted estimator, which holds just its non-zero weights.

    Get one from an estimator's ``compact()``. It takes the same columns and gives the same
    scores, and probabilities if the estimator had them. Like scikit-learn's ``FrozenEstimator``,
    it is left as it is by `fit` and by ``clone``, so it can end a ``Pipeline``.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    columns_ : ndarray of shape (n_used,)
        The columns with a non-zero weight, in ascending order.
    pos_label_ : int, bool, str or None
        The positive class, if the estimator had this attribute.
    n_features_in_ : int
        The width of X.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of X's columns, if it had names that take at most 4 kB. Longer lists of names
        are still checked, against a digest.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skonline import AdaptiveCostClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> model = AdaptiveCostClassifier(max_features=10, random_state=0).fit(X, y == 3)
    >>> small = model.compact()
    >>> len(small.columns_)
    10
    >>> bool((small.predict(X) == model.predict(X)).all())
    True
    """

    columns_: np.ndarray
    pos_label_: Any
    # Of shape (1 + n_used, n_outputs): the intercepts, and then a row for each of `columns_`.
    _weights: np.ndarray
    _names_digest: bytes | None

    @classmethod
    def _of(
        cls, model: Any, columns: np.ndarray, weights: np.ndarray, sigmoids: np.ndarray | None
    ) -> Self:
        """Build it from weights of shape (1 + len(columns), n_outputs), the intercepts first."""
        used = np.flatnonzero(weights[1:].any(axis=1))
        used = used[columns[used].argsort()]
        compact = cls()
        compact.classes_, compact.n_features_in_ = model.classes_.copy(), model.n_features_in_
        if hasattr(model, "pos_label_"):
            compact.pos_label_ = model.pos_label_
        compact.columns_ = columns[used].astype(np.int32)
        compact._weights = weights[np.r_[0, used + 1]]
        compact._sigmoids, compact._names_digest = sigmoids, None
        if (names := getattr(model, "feature_names_in_", None)) is not None:
            if len(_joined(names)) <= _MOST_NAME_BYTES:
                compact.feature_names_in_ = names.copy()
            else:
                compact._names_digest = sha256(_joined(names)).digest()
        compact._index_columns()
        return compact

    def _on_columns(self, kept: np.ndarray) -> Self:
        """Return the same model for an X whose column j is this one's column ``kept[j]``.

        It has no names of columns, as those of an encoder's output hold its categories.
        """
        moved = copy(self)
        moved.__dict__.pop("feature_names_in_", None)
        moved.n_features_in_, moved._names_digest = len(kept), None
        moved.columns_ = np.flatnonzero(np.isin(kept, self.columns_)).astype(np.int32)
        rows = self.columns_.searchsorted(kept[moved.columns_])
        moved._weights = self._weights[np.r_[0, rows + 1]]
        moved._index_columns()
        return moved

    def _index_columns(self) -> None:
        self._slot_of = np.zeros(self.n_features_in_, np.uint32)
        self._slot_of[self.columns_] = np.arange(1, len(self.columns_) + 1)
        self._readout = identity_readout(self._weights.shape[1])

    def __getstate__(self) -> dict[str, Any]:
        stored = {name: value for name, value in vars(self).items() if name not in _DERIVED}
        return stamp({_KEYS.get(name, name): value for name, value in stored.items()})

    def __setstate__(self, state: dict[str, Any]) -> None:
        names = {key: name for name, key in _KEYS.items()}
        for key, value in unstamp(state, self).items():
            self.__dict__[names.get(key, key)] = value
        if self.__sklearn_is_fitted__():
            self._index_columns()

    def _check_names(self, X: Any) -> None:
        if self._names_digest is None:
            super()._check_names(X)
            return
        names = feature_names(X)
        if names is not None and sha256(_joined(names)).digest() != self._names_digest:
            raise ValueError("The feature names should match those that were passed during fit.")

    def _scores(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        self._check_fitted()
        matrix = self._check_like_fit(X).matrix
        return score_rows(matrix, self._slot_of, self._weights, self._readout), self.classes_

    @property
    def coef_(self) -> NDArray[np.float64]:
        """The weights of all columns, of shape (1 or n_classes, n_features). Built on demand."""
        self._check_fitted()
        return dense_coef(self.columns_, self._weights[1:], self.n_features_in_)

    @property
    def intercept_(self) -> NDArray[np.float64]:
        """The constant of each score."""
        self._check_fitted()
        return self._weights[0].copy()
