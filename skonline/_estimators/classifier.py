"""Prediction, as the learning estimators and their compact copies share it."""

from abc import ABCMeta, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skonline._input.columns import check_names, check_width
from skonline._input.features import check_features
from skonline._solver.tuning.calibration import probabilities


class Classifier(ClassifierMixin, BaseEstimator, metaclass=ABCMeta):
    """Scores X and names the classes. Unless a subclass says otherwise, X holds finite numbers."""

    classes_: np.ndarray
    n_features_in_: int

    def __sklearn_is_fitted__(self) -> bool:
        return "classes_" in self.__dict__

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():  # Asking first is many times faster.
            check_is_fitted(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _check_names(self, X: Any) -> None:
        check_names(self, X)

    def _check_like_fit(self, X: Any) -> Any:
        """Return X in the form that the fitted model reads, which has a `shape`, or refuse it."""
        self._check_names(X)
        features = check_features(X)
        check_width(self, features.matrix)
        return features

    @abstractmethod
    def _scores(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores of X, with one column for two classes, and the classes."""

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Score rows. For a linear model, this is ``X @ coef_.T + intercept_``.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The rows, in any form that the estimator takes.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            For two classes, one score a row, which is above 0 for ``classes_[1]``.
        """
        scores, _ = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the class of each row.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The rows, in any form that the estimator takes.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from ``classes_``.
        """
        scores, classes = self._scores(X)
        return classes.take(scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(axis=1))


class PredictOnlyClassifier(Classifier):
    """The base of the compact copies, which predict and never learn.

    Like scikit-learn's ``FrozenEstimator``, it is left as it is by `fit` and by ``clone``.
    """

    # The slope and intercept that turn each score into a probability, of shape (n_outputs, 2).
    _sigmoids: np.ndarray | None

    def __sklearn_clone__(self) -> Self:
        return self

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            name = type(self).__name__
            raise NotFittedError(f"Get a {name} from a fitted estimator's compact().")

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Do nothing: a compact model does not learn.

        Parameters
        ----------
        X, y, sample_weight : ignored
            Accepted so that a ``Pipeline`` can be fitted.

        Returns
        -------
        self
            The estimator, unchanged.
        """
        self._check_fitted()
        return self

    @available_if(lambda self: getattr(self, "_sigmoids", None) is not None)
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Estimate each class's probability, if the original was calibrated.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Probabilities, in the order of ``classes_``.
        """
        assert self._sigmoids is not None
        return probabilities(self.decision_function(X), self._sigmoids)
