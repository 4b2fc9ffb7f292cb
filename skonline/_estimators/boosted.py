"""What a boosted model shares with its compact copy: reading raw tables, and giving reasons."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from skonline._estimators.classifier import Classifier
from skonline._input.table import Schema, read_table
from skonline._input.table.digests import boosting_rows
from skonline._solver.boosting.features import Rows
from skonline._solver.boosting.predictor import FeatureBlocks, Predictor


class BoostedClassifier(Classifier):
    """Takes a table of numbers, categories, dates and text, any of which may be missing."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = True
        tags.input_tags.sparse = False
        return tags

    @abstractmethod
    def _schema(self) -> Schema:
        """Return the fitted model's columns."""

    @abstractmethod
    def _predictor(self) -> Predictor:
        """Return the trees as they predict now."""

    @abstractmethod
    def _predictor_for(self, X: Any) -> tuple[Predictor, FeatureBlocks]:
        """Return the trees and the features of X, both as of the same row of the stream."""

    def _check_like_fit(self, X: Any) -> Rows:
        return boosting_rows(read_table(X, self._schema(), learn=False, owner=type(self).__name__))

    def contributions(self, X: Any) -> NDArray[np.float64]:
        """Split each score into a share for each input column, and a base.

        On a row's way through a tree, each split moves the mean score of the rows that have come
        that far. The move is credited to the column that was split on, or in halves to the two
        columns of a combination.

        Parameters
        ----------
        X : {dataframe, list of dicts, array-like} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_features + 1) or (n_samples, n_classes, n_features + 1)
            The last axis has the input columns and then the base, which is the score of an average
            row. It sums to `decision_function`.
        """
        predictor, features = self._predictor_for(X)
        shares = predictor.contributions(features)
        return shares[:, 0] if shares.shape[1] == 1 else shares

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each input column's share of the loss that the trees' splits saved. They sum to 1."""
        return self._predictor().importances(self.n_features_in_)
