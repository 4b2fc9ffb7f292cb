"""Prediction, as the learning estimators and their compact copies share it."""

from abc import ABCMeta, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skonline._input.columns import check_names, check_width
from skonline._input.features import Features, check_features


class LinearClassifier(ClassifierMixin, BaseEstimator, metaclass=ABCMeta):
    """Checks X, scores it and names the classes."""

    classes_: np.ndarray
    n_features_in_: int

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "classes_" in self.__dict__

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():  # Asking first is many times faster.
            check_is_fitted(self)

    def _check_names(self, X: Any) -> None:
        check_names(self, X)

    def _check_like_fit(self, X: Any) -> Features:
        self._check_names(X)
        features = check_features(X)
        check_width(self, features.matrix)
        return features

    @abstractmethod
    def _scores(self, matrix: Any) -> np.ndarray:
        """Return the scores of checked rows: one column for two classes, else one for each."""

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Score rows: ``X @ coef_.T + intercept_``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            For two classes, one score a row, which is above 0 for ``classes_[1]``.
        """
        self._check_fitted()
        scores = self._scores(self._check_like_fit(X).matrix)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the class of each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from ``classes_``.
        """
        scores = self.decision_function(X)
        return self.classes_.take(scores > 0 if scores.ndim == 1 else scores.argmax(axis=1))


def dense_coef(columns: np.ndarray, weights: np.ndarray, n_features: int) -> np.ndarray:
    """Spread weights by column and output into a ``coef_``. Writing to it would be in vain."""
    coef = np.zeros((weights.shape[1], n_features))
    coef[:, columns] = weights.T
    coef.setflags(write=False)
    return coef
