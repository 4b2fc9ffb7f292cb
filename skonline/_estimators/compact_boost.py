"""A boosted model cut down to what prediction needs."""

from typing import Any, Self

import numpy as np

from skonline._estimators.boosted import BoostedClassifier
from skonline._estimators.classifier import PredictOnlyClassifier
from skonline._input.table import Schema
from skonline._persistence import loading, stamp, stored_as, unstamp
from skonline._solver.boosting.predictor import CompactModel, FeatureBlocks, Predictor
from skonline._solver.storage import export, restore


@stored_as("skonline")
class CompactBoostClassifier(PredictOnlyClassifier, BoostedClassifier):
    """A predict-only copy of a fitted `StreamBoostClassifier`, without its sample of rows.

    Get one from the estimator's ``compact()``. It takes the same tables and gives the same scores
    and contributions, and probabilities if the estimator had them. It holds none of the rows that
    were learnt. Of their categories and words it keeps only those that its scores need, as 64-bit
    digests and in no order of arrival. Whoever has it can still score a value that they guess.
    Like scikit-learn's ``FrozenEstimator``, it is left as it is by `fit` and by ``clone``.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    n_features_in_ : int
        The width of X.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of X's columns, if they were all strings.
    pos_label_ : label or None
        The estimator's positive class.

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

    def _hold(
        self,
        classes: np.ndarray,
        pos_label: Any,
        schema: Schema,
        model: CompactModel,
        sigmoids: np.ndarray | None,
    ) -> Self:
        self.classes_, self.pos_label_, self._sigmoids = classes.copy(), pos_label, sigmoids
        self._columns, self._model, self.n_features_in_ = schema, model, len(schema.names)
        if schema.named:
            self.feature_names_in_ = np.array(schema.names, object)
        return self

    def __getstate__(self) -> dict[str, Any]:
        if not self.__sklearn_is_fitted__():
            return stamp({})
        state = {"classes": self.classes_, "pos_label": self.pos_label_, "sigmoids": self._sigmoids}
        return stamp(export({**state, "schema": self._columns, "model": self._model}))

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state := unstamp(state, self):
            with loading(self):
                parts = restore(Schema, state["schema"]), restore(CompactModel, state["model"])
                self._hold(state["classes"], state["pos_label"], *parts, state["sigmoids"])

    def _predictor(self) -> Predictor:
        self._check_fitted()
        return self._model.predictor

    def _schema(self) -> Schema:
        self._check_fitted()
        return self._columns

    def _predictor_for(self, X: Any) -> tuple[Predictor, FeatureBlocks]:
        return self._predictor(), self._model.features(self._check_like_fit(X))

    def _scores(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        predictor, features = self._predictor_for(X)
        return predictor.scores(features), self.classes_
