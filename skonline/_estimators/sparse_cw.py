"""One confidence-weighted learner, with its threshold at 0."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skonline._estimators.selector import ConfidenceWeighted
from skonline._input.parameters import check_C, check_class_weight
from skonline._input.targets import Classes
from skonline._persistence import stored_as
from skonline._solver.linear.cw.settings import CWSettings
from skonline._solver.linear.settings import LossParameters


@stored_as("skonline")
class SparseCWClassifier(ConfidenceWeighted):
    """A confidence-weighted linear classifier that can keep to a budget of features.

    It holds a Gaussian belief about its weights, and each row moves most those of which it is
    least sure. So it needs no learning rate, and one pass is usually enough. More than two
    classes are learnt one against the rest, on one set of features.

    Parameters
    ----------
    C : float, default=4.0
        The cost of a row's loss, against that of moving the weights. It may change in mid-stream.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the cost of each class's rows. "balanced" is ``n / (n_classes * n_class)``,
        from the totals in `fit` and from running counts in `partial_fit`.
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
        What a row inside the margin costs. It may change in mid-stream.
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
        The rows in a round. Swapping and forgetting happen between rounds.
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
    AdaptiveCostClassifier : Several of these at once, with the costs and the threshold tuned.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from skonline import SparseCWClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = SparseCWClassifier(max_features=5, random_state=0).fit(X, y)
    >>> model.transform(X).shape
    (569, 5)
    >>> bool(model.score(X, y) > 0.9)
    True
    """

    def __init__(
        self,
        *,
        C: float = 4.0,
        class_weight: Mapping[Any, float] | str | None = None,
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
        self.C = C
        self.class_weight = class_weight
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

    def _settings(self, n_features: int, classes: Classes) -> CWSettings:
        return CWSettings(**self._shared_settings(n_features, classes))

    def _loss_parameters(self, settings: CWSettings, classes: Classes) -> LossParameters:
        class_weight = check_class_weight(self.class_weight, classes, ["balanced"])
        return LossParameters(check_C(self.C), class_weight, self._checked_loss())
