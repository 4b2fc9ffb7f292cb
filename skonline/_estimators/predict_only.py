"""What the compact copies of all estimators share: they predict, and never learn."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from skonline._estimators.classifier import Classifier
from skonline._solver.tuning.calibration import probabilities


class PredictOnlyClassifier(Classifier):
    """Like scikit-learn's ``FrozenEstimator``, it is left as it is by `fit` and by ``clone``."""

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
