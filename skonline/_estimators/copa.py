"""COPA: multiclass learning towards a small confusion matrix."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from skonline._estimators.linear import LinearClassifier
from skonline._input.options import check_flag, check_option
from skonline._input.parameters import check_C, check_class_weight, linear_settings
from skonline._input.targets import Classes
from skonline._persistence import stored_as
from skonline._solver.linear.copa.learner import COPASettings, COPAWarmUp
from skonline._solver.linear.settings import LinearSettings, LossParameters

# The absolute margin is 1/(n_classes − 1): with many classes it is lost in the noise.
_MOST_ABSOLUTE_CLASSES = 32


def _is(value: object, word: str) -> bool:
    return isinstance(value, str) and value == word


@stored_as("skonline")
class COPAClassifier(LinearClassifier):
    """A multiclass linear classifier that keeps the norm of its confusion matrix small.

    With skewed classes a model can have a low error and miss a whole class. This one learns
    towards a low :func:`~skonline.metrics.confusion_norm`, in which each class counts alike. That
    costs some precision on the rare classes.

    The algorithm of Ralaivola (2012) is ``COPAClassifier(covariance="identity",
    margin="absolute", class_weight="inverse_square", tune_offsets=False)``.

    Parameters
    ----------
    C : float or "auto", default="auto"
        The cost of a row's loss, against that of moving the weights. "auto" is 30 for the
        relative margin and 3 for the absolute one. It may change in mid-stream.
    margin : {"auto", "absolute", "relative"}, default="auto"
        "absolute" asks each wrong class for a negative score, and the classes' weights sum to
        zero. "relative" asks the true class to lead each other one by 1, which suits few columns.
        "auto" is "absolute" for up to 32 classes if the data is like text (under ``prior="unit"``,
        if the covariance is diagonal or the identity), and else "relative".
    class_weight : {"balanced", "inverse_square"}, dict or None, default="balanced"
        Multiplies the cost of each class's rows. "balanced" is ``n / (n_classes * n_class)`` and
        "inverse_square" is ``1 / n_class**2``, from the totals in `fit` and from running counts
        in `partial_fit`.
    tune_offsets : bool or "auto", default="auto"
        Whether to move the intercepts, now and then, to where the confusion norm of recent
        out-of-sample scores is least. "auto" does so with balanced weights and an intercept.
    average : bool, default=False
        Whether to predict with the mean of the weights over the stream. Not with `half_life`.
    prior : {"auto", "unit"}, default="auto"
        "auto" sets the prior from the first 256 rows, so columns may have any unit and offset,
        and a few wild cells do no harm. "unit" is the identity matrix, as in the papers, which
        wants columns near 1.
    covariance : {"auto", "block", "full", "diagonal", "identity"}, default="auto"
        "full" tracks how all weights vary together, and a row costs the square of the width.
        "diagonal" costs by a row's non-zeros. "block" is full over up to 256 common columns, and
        diagonal over the rest. "auto" is "block"; under ``prior="unit"``, it is "full" for up to
        256 columns, else "diagonal". "identity" gives the plain passive-aggressive step, with no
        prior, and cannot have a `half_life`.
    batch_size : int, default=128
        The rows in a round. Forgetting happens between rounds.
    half_life : float, default=None
        The number of rows after which evidence counts half, for streams that drift. None never
        forgets. With `fit`, also set ``shuffle=False``.
    fit_intercept : bool, default=True
        Whether to learn a constant term.
    max_iter : int, default=1
        The number of passes that `fit` makes.
    shuffle : bool, default=True
        Whether `fit` shuffles the rows for each pass. `partial_fit` never does.
    random_state : int, RandomState instance or None, default=None
        Seeds the shuffle. Nothing else is random.
    verbose : int, default=0
        If positive, show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    n_features_in_ : int
        The width of X.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of X's columns, if they were all strings.
    n_iter_ : int
        The passes that the last call made.

    See Also
    --------
    AdaptiveCostClassifier : Tunes for F1 and other measures of one rare class.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from skonline import COPAClassifier
    >>> from skonline.metrics import confusion_norm
    >>> X, y = make_blobs([2000, 200, 20], centers=[[0, 0], [4, 0], [0, 4]], random_state=0)
    >>> model = COPAClassifier(random_state=0).fit(X, y)
    >>> bool(confusion_norm(y, model.predict(X)) < 0.15)
    True
    """

    _warm_up_class = COPAWarmUp

    def __init__(
        self,
        *,
        C: float | str = "auto",
        margin: str = "auto",
        class_weight: Mapping[Any, float] | str | None = "balanced",
        tune_offsets: bool | str = "auto",
        average: bool = False,
        prior: str = "auto",
        covariance: str = "auto",
        batch_size: int = 128,
        half_life: float | None = None,
        fit_intercept: bool = True,
        max_iter: int = 1,
        shuffle: bool = True,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.C = C
        self.margin = margin
        self.class_weight = class_weight
        self.tune_offsets = tune_offsets
        self.average = average
        self.prior = prior
        self.covariance = covariance
        self.batch_size = batch_size
        self.half_life = half_life
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state
        self.verbose = verbose

    def _settings(self, n_features: int, classes: Classes) -> COPASettings:
        shared = linear_settings(
            self, n_features, classes, ["block", "full", "diagonal", "identity"]
        )
        margin = check_option(self.margin, "margin", ["auto", "absolute", "relative"])
        if margin == "auto" and shared["n_classes"] > _MOST_ABSOLUTE_CLASSES:
            margin = "relative"
        elif margin == "auto" and not LinearSettings(**shared).needs_warm_up:
            margin = "relative" if shared["covariance"] == "full" else "absolute"
        average = check_flag(self.average, "average")
        if self.half_life is not None and shared["covariance"] == "identity":
            raise ValueError("half_life cannot go with covariance='identity', which has no memory.")
        if self.half_life is not None and average:
            raise ValueError("half_life cannot go with average=True, which weighs all rows alike.")
        if isinstance(self.tune_offsets, str):
            check_option(self.tune_offsets, "tune_offsets", ["auto"])
            tune_offsets = _is(self.class_weight, "balanced") and shared["fit_intercept"]
        else:
            tune_offsets = check_flag(self.tune_offsets, "tune_offsets")
        return COPASettings(**shared, margin=margin, average=average, tune_offsets=tune_offsets)

    def _resumed_settings(self, old: COPASettings, classes: Classes) -> COPASettings:
        settings = self._settings(old.n_features, classes)
        # New classes may take their number past the limit of the absolute margin.
        return replace(settings, margin=old.margin) if self.margin == "auto" else settings

    def _loss_parameters(self, settings: COPASettings, classes: Classes) -> LossParameters:
        C = None if _is(self.C, "auto") else check_C(self.C)
        schemes = ["balanced", "inverse_square"]
        return LossParameters(C, check_class_weight(self.class_weight, classes, schemes))
