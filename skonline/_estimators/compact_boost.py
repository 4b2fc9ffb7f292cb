"""A boosted model cut down to what prediction needs."""

from typing import Any, Self

import numpy as np

from skonline._estimators.boosted import BoostedClassifier
from skonline._estimators.predict_only import PredictOnlyClassifier
from skonline._input.table import Schema
from skonline._persistence import loading, stamp, stored_as, unstamp
from skonline._solver.boosting.compact import CompactModel
from skonline._solver.boosting.predictor import Described, Predictor
from skonline._solver.storage import restore


@stored_as("skonline")
class CompactBoostClassifier(PredictOnlyClassifier, BoostedClassifier):
    """A predict-only copy of a fitted `StreamBoostClassifier`, without its sample of rows.

    Get one from the estimator's ``compact()``. It takes the same tables and gives the same scores
    and contributions, and probabilities if the estimator had them. It holds none of the rows that
    were learnt, but does hold the names of their categories, with each one's rates. Like
    scikit-learn's ``FrozenEstimator``, it is left as it is by `fit` and by ``clone``.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    n_features_in_ : int
        The width of X.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of X's columns, if they were all strings.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skonline import StreamBoostClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> model = StreamBoostClassifier(random_state=0).fit(X, y == 2)
    >>> bool((model.compact().predict(X) == model.predict(X)).all())
    True
    """

    _model: CompactModel

    def _hold(self, classes: np.ndarray, model: CompactModel, sigmoids: np.ndarray | None) -> Self:
        self.classes_, self._model, self._sigmoids = classes.copy(), model, sigmoids
        schema = self._schema()
        self.n_features_in_ = len(schema.names)
        if schema.named:
            self.feature_names_in_ = np.array(schema.names, object)
        return self

    def __getstate__(self) -> dict[str, Any]:
        if not self.__sklearn_is_fitted__():
            return stamp({})
        model = self._model.export()
        return stamp({"classes": self.classes_, "model": model, "sigmoids": self._sigmoids})

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state := unstamp(state, self):
            with loading(self):
                schema = restore(Schema, state["model"]["schema"])
                model = CompactModel.restore(state["model"], schema)
                self._hold(state["classes"], model, state["sigmoids"])

    def _predictor(self) -> Predictor:
        self._check_fitted()
        return self._model.predictor

    def _schema(self) -> Any:
        return self._predictor().layout.schema

    def _predictor_for(self, X: Any) -> tuple[Predictor, Described]:
        return self._predictor(), self._model.describe(self._check_like_fit(X))

    def _scores(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        predictor, described = self._predictor_for(X)
        return predictor.scores(described), self.classes_
