"""What the two confidence-weighted estimators share: a feature budget, and its interface."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags

from skonline._estimators.linear import LinearClassifier
from skonline._input.columns import MAX_NUMBERED_NAMES
from skonline._input.features import check_features
from skonline._input.frames import column_names, is_usual_pandas
from skonline._input.options import check_option
from skonline._input.parameters import check_groups, check_size, linear_settings
from skonline._input.targets import Classes
from skonline._solver.linear.cw.learner import CWWarmUp
from skonline._solver.linear.losses import HINGES
from skonline._solver.locks import excludes_learning


class ConfidenceWeighted(SelectorMixin, LinearClassifier):
    """The base of the classifiers that can keep to a feature budget, and so select features."""

    _warm_up_class = CWWarmUp
    max_features: int | None
    feature_groups: Any
    loss: str
    solver: str
    n_blocks: int

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _shared_settings(self, n_features: int, classes: Classes) -> dict[str, Any]:
        """Check the parameters that both have, and return those fields of `CWSettings`."""
        budget = self.max_features
        budget = None if budget is None else check_size(budget, "max_features")
        return linear_settings(self, n_features, classes, ["block", "full", "diagonal"]) | {
            "solver": check_option(self.solver, "solver", ["row", "batch"]),
            "max_features": budget,
            "feature_groups": check_groups(self.feature_groups, n_features, budget),
            "n_blocks": check_size(self.n_blocks, "n_blocks"),
        }

    def _checked_loss(self) -> str:
        return check_option(self.loss, "loss", HINGES)

    @excludes_learning
    def _get_support_mask(self) -> NDArray[np.bool_]:
        learner = self._model()
        if learner.budget is None:
            return np.ones(self.n_features_in_, dtype=bool)
        mask = np.zeros(self.n_features_in_, dtype=bool)
        mask[learner.state.slots.column_of[learner.used_slots()]] = True
        return mask

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the names of the selected columns.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of X's columns. None means ``feature_names_in_``, or else "x0", "x1", ...,
            of which there may be 2**20 at most.

        Returns
        -------
        ndarray of str objects
            A name for each column that `transform` keeps.
        """
        support = self.get_support()
        if input_features is None and not hasattr(self, "feature_names_in_"):
            if (n_names := np.count_nonzero(support)) > MAX_NUMBERED_NAMES:
                raise ValueError(
                    f"X's columns had no names, and {n_names:,} are too many to make up: the limit "
                    "is 2**20. Pass input_features, or use get_support(indices=True)."
                )
            # `SelectorMixin` would first name every column of a hashed X.
            return np.array([f"x{column}" for column in np.flatnonzero(support)], dtype=object)
        return super().get_feature_names_out(input_features)

    def transform(self, X: Any) -> Any:
        """Keep the selected columns: all of them, if there is no budget.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        {ndarray, sparse matrix} of shape (n_samples, n_selected)
            The columns that `get_support` marks.
        """
        self._check_fitted()
        matrix = self._check_like_fit(X).matrix
        if is_usual_pandas(X) and column_names(X) == list(getattr(self, "feature_names_in_", ())):
            return super().transform(X)  # For pandas output, it keeps each column's type.
        kept = self.get_support()
        return matrix[:, kept] if matrix.shape[1] else np.empty((0, kept.sum()))

    def inverse_transform(self, X: Any) -> Any:
        """Put the selected columns back in their places, with zeros in the others.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_selected)
            Rows as `transform` returns them.

        Returns
        -------
        {ndarray, sparse matrix} of shape (n_samples, n_features)
            The rows at their first width.
        """
        return super().inverse_transform(check_features(X).matrix)

    @property
    @excludes_learning
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each weight's square over its variance, summed over the classes and scaled to sum to 1.

        This says how sure the model is that a weight is not 0, whatever the column's unit.
        """
        learner, importances = self._model(), np.zeros(self.n_features_in_)
        slots = learner.used_slots()
        saliency = learner.saliencies(slots)
        importances[learner.state.slots.column_of[slots]] = saliency / (saliency.sum() or 1.0)
        return importances
