"""Gradient boosting in one pass over a raw table."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from skonline._estimators.base import Warned
from skonline._estimators.boosted import BoostedClassifier, rows_of
from skonline._estimators.compact_boost import CompactBoostClassifier
from skonline._estimators.self_tuning import Objective, SelfTuningClassifier
from skonline._input.boost_limits import check_memory, check_width
from skonline._input.options import check_count, check_positive
from skonline._input.parameters import check_half_life, check_run, check_size, check_unchanged
from skonline._input.table import Schema, read_table
from skonline._input.targets import Classes
from skonline._persistence import stored_as
from skonline._solver.boosting.compact import CompactModel
from skonline._solver.boosting.features import Layout, Rows
from skonline._solver.boosting.learner import BoostLearner
from skonline._solver.boosting.predictor import Described, Predictor
from skonline._solver.boosting.settings import BoostSettings
from skonline._solver.driver import Chunk, Learner
from skonline._solver.locks import excludes_learning
from skonline._solver.storage import restore

_MAX_DEPTH = 12


@stored_as("skonline")
class StreamBoostClassifier(BoostedClassifier, SelfTuningClassifier):
    """Gradient-boosted trees that learn a raw table in one pass, and tune their threshold.

    Each row is scored before it is learnt. A bounded sample keeps the rows that have most to
    teach, and whenever the stream has grown by half, a new generation of trees is grown from it.
    In between, the leaves learn from every row. If the model loses its skill, it sets the rows
    from before the change aside, and grows trees sooner.

    X is a pandas, polars or Arrow table, a list of dicts or a dense array. Columns may hold
    numbers, categories (IDs too) or dates, and any cell may be missing. No encoder or scaler is
    needed. More than two classes are learnt one against the rest, on shared trees.

    The model, and so its pickle, holds rows of X. `compact` gives a copy without them.

    Parameters
    ----------
    objective : str or objective, default="f1"
        What the threshold is tuned for: "f1", "balanced_accuracy", :class:`~skonline.metrics.FBeta`
        or, for two classes, :class:`~skonline.metrics.RecallAtPrecision`,
        :class:`~skonline.metrics.RecallAtAlertRate` or :class:`~skonline.metrics.RecallAtFPR`.
        "roc_auc" and "average_precision" need no threshold, and get that of F1. The trees always
        minimise the log loss. A rate or a floor may change in mid-stream.
    threshold : "tune" or float, default="tune"
        The threshold on the positive class's log-odds: 0 stands for a probability of ½. It may
        change in mid-stream.
    pos_label : int, bool or str, default=None
        The class that the objective is about, if there are two. None means the rare class:
        one with under a third of the weight so far, or else ``classes_[1]``. "minority" is the
        class with fewer rows in `fit`. In any case, a score above 0 stands for ``classes_[1]``.
    calibrate : bool, default=False
        Whether to fit a sigmoid to the out-of-sample scores, which adds `predict_proba`.
    categorical : list of str or int, default=None
        The names or positions of number columns that hold codes. Text is categorical anyway.
    n_trees : int, default=100
        The trees in a generation, or a third of them if there are more than two classes. The model
        holds the last three generations.
    max_depth : int, default=8
        The most tests in a tree, up to 12. All nodes of a level share one test.
    learning_rate : float, default=0.12
        The share of each tree's Newton step that is taken, up to 1.
    max_samples : int, default=50_000
        The rows in the sample. Memory and the time of a generation follow it.
    half_life : float, default=None
        The number of rows after which evidence counts half, for streams that drift slowly. Trees
        are then grown at least that often. None forgets only after a sudden change. With `fit`,
        also set ``shuffle=False``.
    shuffle : bool, default=True
        Whether `fit` shuffles the rows. `partial_fit` never does.
    random_state : int, RandomState instance or None, default=None
        Seeds the shuffle, the sample and the trees. With None, only the shuffle varies.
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
        The passes that the last call made: always 1.

    See Also
    --------
    AdaptiveCostClassifier : A linear model, for text and other wide or sparse data.

    Examples
    --------
    >>> from skonline import StreamBoostClassifier
    >>> events = [{"shop": f"s{k % 7}", "amount": k % 100 or None} for k in range(2000)]
    >>> fraud = [event["shop"] == "s3" and (event["amount"] or 0) > 60 for event in events]
    >>> model = StreamBoostClassifier().partial_fit(events, fraud, classes=[False, True])
    >>> model.predict([{"shop": "s3", "amount": 80}, {"shop": "new", "amount": 20}])
    array([ True, False])
    """

    def __init__(
        self,
        *,
        objective: Objective = "f1",
        threshold: str | float = "tune",
        pos_label: int | str | None = None,
        calibrate: bool = False,
        categorical: Iterable[str | int] | None = None,
        n_trees: int = 100,
        max_depth: int = 8,
        learning_rate: float = 0.12,
        max_samples: int = 50_000,
        half_life: float | None = None,
        shuffle: bool = True,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.objective = objective
        self.threshold = threshold
        self.pos_label = pos_label
        self.calibrate = calibrate
        self.categorical = categorical
        self.n_trees = n_trees
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.max_samples = max_samples
        self.half_life = half_life
        self.shuffle = shuffle
        self.random_state = random_state
        self.verbose = verbose

    def _settings(self, classes: Classes) -> BoostSettings:
        check_run(self)
        if check_count(self.max_depth, "max_depth", at_least=1) > _MAX_DEPTH:
            raise ValueError(f"max_depth must be at most {_MAX_DEPTH}, got {self.max_depth!r}.")
        listed = self.categorical if isinstance(self.categorical, Iterable) else []
        return BoostSettings(
            n_classes=len(classes.array),
            seed=0,
            n_trees=check_size(self.n_trees, "n_trees"),
            max_depth=int(self.max_depth),
            learning_rate=check_positive(self.learning_rate, "learning_rate", at_most=1),
            max_samples=check_size(self.max_samples, "max_samples"),
            half_life=check_half_life(self.half_life),
            categorical=[str(entry) for entry in listed],
            tuning=self._tuning_settings(classes, score_unit=4.0),
        )

    def _check_X(self, X: Any, resume: bool) -> Rows:
        if isinstance(shape := getattr(X, "shape", None), tuple) and len(shape) == 2:
            check_width(0 if hasattr(X, "tocsr") else shape[1])  # The reader refuses sparse X.
        schema, owner = self._schema() if resume else None, type(self).__name__
        table = read_table(X, schema, learn=True, categorical=self.categorical, owner=owner)
        return rows_of(table, shuffled=self.shuffle and not resume)

    def _feature_names(self, X: Any, checked: Rows) -> np.ndarray | None:
        return np.array(checked.schema.names, object) if checked.schema.named else None

    def _new_learner(self, n_features: int, classes: Classes) -> BoostLearner:
        settings = self._settings(classes)
        check_width(n_features)
        check_memory(settings, n_features)
        if self.random_state is not None:
            seed = int(check_random_state(self.random_state).randint(2**31 - 1))
            settings = replace(settings, seed=seed)
        return BoostLearner(settings, Schema.start(None, n_features, None))

    def _preview(self, X: Any, chunk: Chunk, learner: BoostLearner, warned: Warned) -> None:
        if (schema := chunk.X.schema) is not learner.layout.schema:
            check_memory(learner.settings, len(Layout(schema, learner.tasks)))
            if not learner.n_rows:  # It must know its columns before any thread can see it.
                learner.adopt(schema)

    def _reconfigure(self, learner: BoostLearner, classes: Classes) -> None:
        check_unchanged(learner.settings, self._settings(classes))
        super()._reconfigure(learner, classes)

    def _grown_learner(self, classes: Classes) -> Learner:
        settings = self._settings(classes)
        check_memory(settings, len(Layout(self._schema(), settings.positive_class)))
        return super()._grown_learner(classes)

    def _restore_learner(self, exported: dict[str, Any]) -> BoostLearner:
        return BoostLearner.restore(exported, restore(Schema, exported["schema"]))

    def _schema(self) -> Schema:
        return self._learner.layout.schema

    @excludes_learning
    def _predictor(self) -> Predictor:
        return self._model().predictor()

    @excludes_learning
    def _predictor_for(self, X: Any) -> tuple[Predictor, Described]:
        learner = self._model()
        return learner.predictor(), learner.describe(self._check_like_fit(X))

    @excludes_learning
    def compact(self) -> CompactBoostClassifier:
        """Return a predict-only copy, without the sample and so without any row of X.

        Returns
        -------
        CompactBoostClassifier
            It takes the same tables and gives the same scores.
        """
        model = CompactModel.of(self._model())
        return CompactBoostClassifier()._hold(self.classes_, model, self._sigmoids())
