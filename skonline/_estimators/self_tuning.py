"""What self-tuning models add to the life cycle: an objective, a positive class, probabilities."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from skonline._estimators.base import StreamClassifier, Warned
from skonline._input.caller import warn_caller
from skonline._input.options import check_flag
from skonline._input.parameters import check_threshold
from skonline._input.targets import Classes
from skonline._solver.locks import excludes_learning
from skonline._solver.tuning.calibration import probabilities
from skonline._solver.tuning.objectives import AREAS
from skonline._solver.tuning.settings import TuningSettings
from skonline._solver.tuning.threshold import ThresholdTuner, rare_class
from skonline.metrics import FBeta, RecallAtAlertRate, RecallAtFPR, RecallAtPrecision

Objective = str | FBeta | RecallAtPrecision | RecallAtAlertRate | RecallAtFPR

_NAMES = ("f1", "balanced_accuracy", *AREAS)
# Before a stream has shown this many positive rows, a low precision is no news.
_POSITIVES_TO_JUDGE = 50


def _read_objective(objective: object) -> tuple[str, float, float]:
    """Return the tuner's name for an objective, its β, and its floor or rate."""
    match objective:
        case FBeta():
            return "f_beta", objective.beta, 0.0
        case RecallAtPrecision():
            return "recall_at_precision", 0.0, objective.p
        case RecallAtAlertRate():
            return "recall_at_alert_rate", 0.0, objective.rate
        case RecallAtFPR():
            return "recall_at_fpr", 0.0, objective.rate
        case str() if objective in _NAMES:
            return ("f_beta", 1.0, 0.0) if objective == "f1" else (str(objective), 0.0, 0.0)
    raise ValueError(
        f"objective must be one of {list(_NAMES)}, an FBeta, a RecallAtPrecision, a "
        f"RecallAtAlertRate or a RecallAtFPR, got {objective!r}."
    )


class SelfTuningClassifier(StreamClassifier):
    """For a learner that has a `tuner`, and `class_totals`: each class's weight so far."""

    objective: Objective
    threshold: str | float
    pos_label: Any
    calibrate: bool

    def _named_class(self, classes: Classes, resuming: bool) -> int | None:
        """Return the position of the class that `pos_label` names, or None to follow the data."""
        label, n_classes = self.pos_label, len(classes.array)
        if n_classes > 2:
            if label is None or resuming:  # The stream may have gained a class.
                return 1
            raise ValueError(f"pos_label needs two classes, not {n_classes}: leave it None.")
        if label is None:
            return None
        if not (isinstance(label, str) and label == "minority") or label in classes.position:
            try:
                return classes.position_of(label, "pos_label")
            except ValueError as error:
                raise ValueError(
                    f"{error} Wrappers such as VotingClassifier recode y as 0 and 1: inside them, "
                    "leave it None or use pos_label='minority'."
                ) from None
        if resuming:
            return int(self._learner.tuner.positive_class[0])
        if classes.counts is None:
            raise ValueError(
                "pos_label='minority' needs the counts of all rows, which only fit has. To start "
                f"a stream, leave it None or name the rare class: one of {list(classes.position)}."
            )
        return int(classes.counts[1] <= classes.counts[0])

    def _tuning_settings(self, classes: Classes, **modes: Any) -> TuningSettings:
        """Check the parameters. `modes` are the fields of the settings that describe the scores."""
        objective, beta, limit = _read_objective(self.objective)
        if limit and (n_classes := len(classes.array)) > 2:
            raise ValueError(f"objective={self.objective} needs two classes, not {n_classes}.")
        in_fit = classes.counts is not None and classes is not self.__dict__.get("_classes")
        resuming = self.__sklearn_is_fitted__() and not in_fit
        scored_class = named = self._named_class(classes, resuming)
        if resuming and len(classes.array) == 2:
            scored_class = self._learner.settings.tuning.scored_class
        elif scored_class is None:
            scored_class = 1 if classes.totals is None else rare_class(classes.totals)
        return TuningSettings(
            objective=objective,
            parameter=beta,
            calibrate=check_flag(self.calibrate, "calibrate"),
            scored_class=scored_class,
            limit=limit,
            threshold=check_threshold(self.threshold),
            follows_rare_class=named is None,
            expects_second_class=list(classes.position)[1] == 1,
            **modes,
        )

    def _reconfigure(self, learner: Any, classes: Classes) -> None:
        named = self._named_class(classes, resuming=True)
        if len(classes.array) == 2 and named not in (None, learner.tuner.positive_class[0]):
            raise ValueError(
                "pos_label has changed since learning began, and it shapes the model's state. Set "
                "it back to go on, or refit: call fit, or partial_fit on a clone."
            )
        super()._reconfigure(learner, classes)  # type: ignore[safe-super]
        learner.end_of_call()  # Tuning that an interrupt put off belongs to the old values.
        limit, threshold = _read_objective(self.objective)[2], check_threshold(self.threshold)
        learner.tuner.aim(limit, threshold, follows_rare_class=named is None)

    def _review(self, learner: Any, classes: Classes, warned: Warned, final: bool) -> None:
        super()._review(learner, classes, warned, final)
        if isinstance(self.objective, RecallAtPrecision):
            tuner, floor = learner.tuner, self.objective.p
            settled = final or tuner.tallies[0, 1, 0] >= _POSITIVES_TO_JUDGE
            if settled and tuner.precision[0] < floor and warned.get("precision") != floor:
                warned["precision"] = floor
                warn_caller(
                    f"No threshold is sure to reach a precision of {floor:g}, going by the rows "
                    f"so far. Using the most precise one, sure of {tuner.precision[0]:.2f}."
                )

    def _tuner(self) -> ThresholdTuner:
        return self._model().tuner

    def _sigmoids(self) -> np.ndarray | None:
        tuner = self._tuner()
        if not tuner.settings.calibrate:
            return None
        # Scores point to classes_[1], and the tuner's sigmoid to the positive class.
        return tuner.sigmoids * [1, 1 if tuner.positive_class[-1] else -1]

    @available_if(lambda self: self.calibrate)
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Estimate each class's probability. Needs ``calibrate=True``.

        The threshold of `predict` is where the objective is best: seldom at a probability of ½.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Probabilities, in the order of ``classes_``.
        """
        scores, sigmoids = self._scores_beside(X, SelfTuningClassifier._sigmoids)
        if sigmoids is None:
            raise NotFittedError("This model was fitted with calibrate=False: refit it.")
        return probabilities(scores, sigmoids)

    @property
    @excludes_learning
    def threshold_offset_(self) -> float | NDArray[np.float64]:
        """The threshold already taken off the positive class's score, or off each class's.

        With more than two classes, each score is then scaled, so that they can be compared.
        """
        thresholds = self._tuner().thresholds
        return float(thresholds[0]) if len(thresholds) == 1 else thresholds.copy()

    @property
    @excludes_learning
    def pos_label_(self) -> Any:
        """The class that the objective is about, or None if there are more than two.

        With ``pos_label=None`` it can change, as a stream shows which class is rare.
        """
        position = self._tuner().positive_class[0]
        return list(self._classes.position)[position] if len(self.classes_) == 2 else None
