"""What self-tuning models add to the life cycle: an objective, a positive class, probabilities."""

import math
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
from skonline._solver.tuning.threshold import ThresholdTuner, TuningSettings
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

    def _positive_class(self, classes: Classes) -> tuple[int, bool]:
        """Return the position of `pos_label`, and whether it was chosen as the minority."""
        label, n_classes = self.pos_label, len(classes.array)
        in_fit = classes.counts is not None and classes is not self.__dict__.get("_classes")
        resuming = self.__sklearn_is_fitted__() and not in_fit
        if label is None or (n_classes > 2 and resuming):  # The stream may have gained a class.
            return 1, False
        if n_classes > 2:
            raise ValueError(f"pos_label needs two classes, not {n_classes}: leave it None.")
        if not (isinstance(label, str) and label == "minority") or label in classes.position:
            try:
                return classes.position_of(label, "pos_label"), False
            except ValueError as error:
                raise ValueError(
                    f"{error} Wrappers such as VotingClassifier recode y as 0 and 1: inside them, "
                    "use pos_label='minority'."
                ) from None
        if resuming and (old := self._learner.tuner.settings).is_minority:
            return old.pos_label, True
        counts = self._learner.class_totals if resuming else classes.counts
        if counts is None:
            raise ValueError(
                "pos_label='minority' needs the counts of all rows, which only fit has. To start "
                f"a stream, name the rare class: one of {list(classes.position)}."
            )
        return int(counts[1] <= counts[0]), True

    def _tuning_settings(
        self, classes: Classes, *, average: bool = False, first_release: bool = False, **modes: Any
    ) -> TuningSettings:
        """Check the parameters. `modes` are the fields of the settings that describe the scores."""
        objective, beta, limit = _read_objective(self.objective)
        if limit and (n_classes := len(classes.array)) > 2:
            raise ValueError(f"objective={self.objective} needs two classes, not {n_classes}.")
        pos_label, is_minority = self._positive_class(classes)
        return TuningSettings(
            objective=objective,
            parameter=beta,
            limit=limit,
            threshold=check_threshold(self.threshold),
            calibrate=check_flag(self.calibrate, "calibrate"),
            pos_label=pos_label,
            is_minority=is_minority,
            rule="ascw" if first_release else "average" if average else "single",
            **modes,
        )

    def _reconfigure(self, learner: Any, classes: Classes) -> None:
        super()._reconfigure(learner, classes)  # type: ignore[safe-super]
        learner.end_of_call()  # Tuning that an interrupt put off belongs to the old values.
        learner.tuner.aim(_read_objective(self.objective)[2], check_threshold(self.threshold))

    def _review(self, learner: Any, classes: Classes, warned: Warned, final: bool) -> None:
        if len(classes.array) > 2:
            return
        if self.pos_label is None and "majority" not in warned:
            first, second = learner.class_totals.tolist()
            total = first + second
            # Over 60%, by three standard errors.
            if first > 0 and second > total * (0.6 + 1.5 / math.sqrt(learner.n_rows)):
                warned["majority"] = 1
                rare, common = classes.position
                warn_caller(
                    f"The positive class is classes_[1], {common!r}, but it is the majority "
                    f"({second / total:.0%} of the rows). To tune for the rare class, set "
                    f"pos_label={rare!r}; to keep this one, set pos_label={common!r}."
                )
        if isinstance(self.objective, RecallAtPrecision):
            tuner, floor = learner.tuner, self.objective.p
            # Once for each floor. Format 1 noted the warning as a 1, without its floor.
            is_news = warned.get("precision") not in (floor, 1)
            settled = final or tuner.tallies[0, 1, 0] >= _POSITIVES_TO_JUDGE
            if is_news and settled and tuner.precision[0] < floor:
                warned["precision"] = floor
                warn_caller(  # Programs filter this by its first words.
                    f"No cut is sure to reach a precision of {floor:g}, going "
                    "by the rows so far. Using the most precise one, which is sure of "
                    f"{tuner.precision[0]:.2f}."
                )

    def _tuner(self) -> ThresholdTuner:
        return self._model().tuner

    def _sigmoids(self) -> np.ndarray | None:
        tuner = self._tuner()
        if not tuner.settings.calibrate:
            return None
        # Scores point to classes_[1], and the tuner's sigmoid to the positive class.
        return tuner.sigmoids * [1, 1 if tuner.settings.pos_label else -1]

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
        """The class that the objective is about, or None if there are more than two."""
        position = self._tuner().settings.pos_label
        return list(self._classes.position)[position] if len(self.classes_) == 2 else None
