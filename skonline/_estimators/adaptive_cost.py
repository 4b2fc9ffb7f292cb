"""The cost-sensitive ensemble that tunes itself."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skonline._estimators.selector import ConfidenceWeighted
from skonline._estimators.self_tuning import Objective, SelfTuningClassifier
from skonline._input.options import check_option
from skonline._input.parameters import check_C, check_size, check_threshold
from skonline._input.targets import Classes
from skonline._persistence import stored_as
from skonline._solver.linear.cw.members import N_MIXED
from skonline._solver.linear.cw.settings import CWSettings
from skonline._solver.linear.settings import LossParameters
from skonline._solver.locks import excludes_learning


@stored_as("skonline")
class AdaptiveCostClassifier(SelfTuningClassifier, ConfidenceWeighted):
    """A linear classifier for rare classes that tunes itself as it learns.

    Several confidence-weighted learners, the members, see the same rows. Each scores a row before
    it learns from it, and these out-of-sample scores show which members, at which threshold, are
    best for the objective. The result is one linear model of the raw columns. If those scores
    suddenly get worse, the members become unsure of what they had learnt, and so relearn quickly.

    ``AdaptiveCostClassifier(prior="unit", members="costs", threshold=0.0, solver="batch",
    max_features=...)`` is the ASCW system of Liu et al. (2019).

    More than two classes are learnt one against the rest, for the objective's macro average.

    Parameters
    ----------
    objective : str or objective from `skonline.metrics`, default="f1"
        What to tune for: "f1", "balanced_accuracy", :class:`~skonline.metrics.FBeta`, or one of
        the areas "roc_auc", "average_precision" and "pr_auc_trapezoid", which choose the members
        and leave the threshold to F1. For two classes there are also
        :class:`~skonline.metrics.RecallAtPrecision`, :class:`~skonline.metrics.RecallAtAlertRate`
        and :class:`~skonline.metrics.RecallAtFPR`, whose floor or rate may change in mid-stream.
    members : {"auto", "mixed", "costs"}, default="auto"
        "mixed" is eight members that differ in their loss and their prior, one of which follows
        drift. The good ones are averaged, but the best one predicts under a feature budget, a
        floor on precision or an alert rate.
        "costs" is `n_costs` members that price a missed positive and a false alarm differently,
        of which the best predicts. "auto" is settled at the first fit: "mixed", unless `n_costs`,
        `solver` or `threshold` is not at its default, or `max_features` excludes a column.
    n_costs : int, default=8
        The number of members. They run eight at a time, in one vector.
    threshold : "tune" or float, default="tune"
        The threshold on the positive class's score. With a number, members are ranked there. It
        may change in mid-stream.
    pos_label : int, bool or str, default=None
        The class that the objective is about, if there are two. None means the rare class:
        one with under a third of the weight so far, or else ``classes_[1]``. "minority" is the
        class with fewer rows in `fit`. In any case, a score above 0 stands for ``classes_[1]``.
    calibrate : bool, default=False
        Whether to fit a sigmoid to the out-of-sample scores, which adds `predict_proba`.
    C : float, default=8.0
        The cost of a row's loss, against that of moving the weights. It may change in mid-stream.
    prior : {"auto", "unit"}, default="auto"
        "auto" sets the prior from the first 256 rows, so columns may have any unit and offset,
        and a few wild cells do no harm. "unit" is the identity matrix, as in the papers, which
        wants columns near 1.
    covariance : {"auto", "block", "full", "diagonal"}, default="auto"
        "full" tracks how all weights vary together, and a row costs the square of the width.
        "diagonal" costs by a row's non-zeros. "block" is full over up to 256 common columns, and
        diagonal over the rest. "auto" is "block"; under ``prior="unit"``, it is "full" for up to
        256 columns, else "diagonal". Under a budget, only the columns in use count.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        What a row inside the margin costs the hinge members. It may change in mid-stream.
    max_features : int, default=None
        The most columns that the model uses, at any point of the stream. Columns are swapped in
        and out as evidence grows. None uses all.
    feature_groups : array-like of shape (n_features,), default=None
        A label for each column. Columns of one label enter and leave the budget together; a
        group larger than the budget never enters. Needs `max_features`.
    solver : {"row", "batch"}, default="row"
        "row" steps at each row. "batch" solves the problem of Liu et al. (2019) on each
        `batch_size` rows, whose penalty makes a step sparse in blocks of features.
    n_blocks : int, default=10
        A round swaps in at most ``max_features / n_blocks`` columns, rounded up.
    batch_size : int, default=128
        The rows in a round. Tuning, swapping and forgetting happen between rounds.
    half_life : float, default=None
        The number of rows after which evidence counts half, for streams that drift slowly. None
        forgets only after a sudden change, and under ``prior="unit"`` never. With `fit`, also set
        ``shuffle=False``.
    fit_intercept : bool, default=True
        Whether to learn a constant term. The threshold goes into ``intercept_`` in any case.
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
    SparseCWClassifier : One member, with costs that you choose.
    COPAClassifier : For many classes, none of which may be neglected.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.metrics import f1_score
    >>> from skonline import AdaptiveCostClassifier
    >>> X, digit = load_digits(return_X_y=True)
    >>> y = digit == 3
    >>> model = AdaptiveCostClassifier()
    >>> for start in range(0, 1200, 100):
    ...     rows = slice(start, start + 100)
    ...     _ = model.partial_fit(X[rows], y[rows], classes=[False, True])
    >>> model.n_samples_seen_
    1200
    >>> bool(f1_score(y[1200:], model.predict(X[1200:])) > 0.7)
    True
    """

    def __init__(
        self,
        *,
        objective: Objective = "f1",
        members: str = "auto",
        n_costs: int = 8,
        threshold: str | float = "tune",
        pos_label: int | str | None = None,
        calibrate: bool = False,
        C: float = 8.0,
        prior: str = "auto",
        covariance: str = "auto",
        loss: str = "squared_hinge",
        max_features: int | None = None,
        feature_groups: ArrayLike | None = None,
        solver: str = "row",
        n_blocks: int = 10,
        batch_size: int = 128,
        half_life: float | None = None,
        fit_intercept: bool = True,
        max_iter: int = 1,
        shuffle: bool = True,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.objective = objective
        self.members = members
        self.n_costs = n_costs
        self.threshold = threshold
        self.pos_label = pos_label
        self.calibrate = calibrate
        self.C = C
        self.prior = prior
        self.covariance = covariance
        self.loss = loss
        self.max_features = max_features
        self.feature_groups = feature_groups
        self.solver = solver
        self.n_blocks = n_blocks
        self.batch_size = batch_size
        self.half_life = half_life
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state
        self.verbose = verbose

    def _settings(self, n_features: int, classes: Classes, auto: str | None = None) -> CWSettings:
        """`auto` is the kind of members that ``members="auto"`` chose at the first fit, if any."""
        shared = self._shared_settings(n_features, classes)
        n_costs = check_size(self.n_costs, "n_costs")
        members = check_option(self.members, "members", ["auto", "mixed", "costs"])
        can_mix = n_costs == N_MIXED and shared["solver"] == "row"
        selects = (shared["max_features"] or n_features) < n_features
        is_fixed = check_threshold(self.threshold) is not None
        if members == "auto":
            members = auto or ("mixed" if can_mix and not (selects or is_fixed) else "costs")
        elif members == "mixed" and not can_mix:
            raise ValueError(
                f"members='mixed' needs n_costs={N_MIXED} and solver='row'. For other values, "
                "set members='costs'."
            )
        is_mixed = members == "mixed"
        tuning = self._tuning_settings(
            classes,
            averages=is_mixed and not selects,
            as_published=is_fixed and not is_mixed and shared["prior"] == "unit",
            only_hinge=not is_mixed,
            n_drifting=int(is_mixed),
        )
        return CWSettings(**shared, n_costs=n_costs, members=members, tuning=tuning)

    def _resumed_settings(self, old: CWSettings, classes: Classes) -> CWSettings:
        return self._settings(old.n_features, classes, auto=old.members)

    def _loss_parameters(self, settings: CWSettings, classes: Classes) -> LossParameters:
        return LossParameters(check_C(self.C), np.ones(settings.n_classes), self._checked_loss())

    @property
    @excludes_learning
    def costs_(self) -> NDArray[np.float64]:
        """Each member's costs for a positive and a negative row, of shape (n_costs, 2)."""
        return self._model().settings.member_costs

    @property
    @excludes_learning
    def best_index_(self) -> int:
        """The member of most weight: the middle one, until each class has shown a few rows."""
        return self._tuner().best_member

    @property
    @excludes_learning
    def member_scores_(self) -> NDArray[np.float64]:
        """Each member's out-of-sample objective; NaN until each class has shown a few rows."""
        return self._tuner().member_scores.copy()
