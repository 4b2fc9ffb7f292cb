"""What linear models add to the life cycle: their parameters, their weights and a compact copy."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from skonline._estimators.base import StreamClassifier, Warned
from skonline._estimators.compact import CompactClassifier, dense_coef
from skonline._input.features import FIRST_TOLERANCE, Features, check_features, check_scale
from skonline._input.parameters import check_limits, check_unchanged
from skonline._input.targets import Classes
from skonline._solver.driver import Chunk, Learner
from skonline._solver.linear.data.profile import UnitChange
from skonline._solver.linear.settings import LinearSettings, LossParameters
from skonline._solver.linear.warm_up import WarmUp
from skonline._solver.locks import excludes_learning
from skonline._solver.storage import restore


class LinearClassifier(StreamClassifier):
    """The base of the linear classifiers.

    A subclass names its warm-up, and so its learner, and turns its parameters into their settings.
    """

    _warm_up_class: ClassVar[type[WarmUp]]
    max_iter: int

    @abstractmethod
    def _settings(self, n_features: int, classes: Classes) -> LinearSettings:
        """Check the parameters that shape the state."""

    @abstractmethod
    def _loss_parameters(self, settings: Any, classes: Classes) -> LossParameters:
        """Check the parameters that may change in mid-stream."""

    def _resumed_settings(self, old: Any, classes: Classes) -> LinearSettings:
        """Like `_settings`, but each option on "auto" keeps the value that it has in `old`."""
        return self._settings(old.n_features, classes)

    def _check_X(self, X: Any, resume: bool) -> Features:
        return self._check_like_fit(X) if resume else check_features(X)

    def _new_learner(self, n_features: int, classes: Classes) -> Learner:
        settings = self._settings(n_features, classes)
        loss_parameters = self._loss_parameters(settings, classes)
        warm_up = self._warm_up_class
        check_limits(settings, warm_up.learner_class)
        learner = warm_up(settings) if settings.needs_warm_up else warm_up.learner_class(settings)
        learner.loss_parameters = loss_parameters
        return learner

    def _reconfigure(self, learner: Any, classes: Classes) -> None:
        settings = self._resumed_settings(learner.settings, classes)
        check_unchanged(learner.settings, settings)
        learner.loss_parameters = self._loss_parameters(settings, classes)
        if isinstance(learner, WarmUp):  # Its learner will start with the present threshold.
            learner.settings = settings

    def _grown_learner(self, classes: Classes) -> Learner:
        settings = self._resumed_settings(self._learner.settings, classes)
        check_limits(settings, self._warm_up_class.learner_class)
        return super()._grown_learner(classes)

    def _restore_learner(self, exported: dict[str, Any]) -> Learner:
        warm_up = self._warm_up_class
        return restore(warm_up if "sample" in exported else warm_up.learner_class, exported)

    def _n_passes(self) -> int:
        return self.max_iter

    def _preview(self, X: Any, chunk: Chunk, learner: Any, warned: Warned) -> None:
        tolerance = warned.get("scale", FIRST_TOLERANCE)
        if chunk.X.peak > tolerance and not learner.settings.standardises:
            covariance = learner.settings.covariance
            warned["scale"] = check_scale(X, chunk.X, chunk.order, covariance, tolerance)

    @excludes_learning
    def _rescale(self, change: UnitChange) -> Any:
        """Go on scoring as before under new units, and return what `_undo_rescale` needs.

        Only a model with a prior from the data can do this. Any other returns None.
        """
        settings = self._learner.settings
        if settings.standardises and (settings.fit_intercept or not change.shifts.any()):
            return self._learner.rescale(change)
        return None

    @excludes_learning
    def _undo_rescale(self, before: Any) -> None:
        if before is not None:
            self._learner.undo_rescale(before)

    @excludes_learning
    def _prepare_reading(self) -> None:
        # The warm-up runs no kernel until it is read, so a reader would wait for the compiler.
        self._model().output_weights(1)

    def _sigmoids(self) -> np.ndarray | None:
        """Return the slope and intercept that turn each score into a probability, if fitted."""
        return None

    @excludes_learning
    def compact(self) -> CompactClassifier:
        """Return a predict-only copy that holds just the non-zero weights.

        Returns
        -------
        CompactClassifier
            It takes the same columns and gives the same scores.
        """
        model = self._model()
        columns, weights = model.state.columns, model.output_weights()
        return CompactClassifier._of(self, columns, weights, self._sigmoids())

    @property
    @excludes_learning
    def coef_(self) -> NDArray[np.float64]:
        """The weights, of shape (1 or n_classes, n_features). Read-only, and built on demand."""
        model = self._model()
        return dense_coef(model.state.columns, model.output_weights()[1:], self.n_features_in_)

    @property
    @excludes_learning
    def intercept_(self) -> NDArray[np.float64]:
        """The constant of each score, which includes any tuned threshold or offset."""
        return self._model().output_weights(1)[0]
