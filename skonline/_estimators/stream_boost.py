"""Gradient boosting in one pass over a raw table."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from skonline._estimators.base import Warned
from skonline._estimators.boosted import BoostedClassifier
from skonline._estimators.compact_boost import CompactBoostClassifier
from skonline._estimators.self_tuning import Objective, SelfTuningClassifier
from skonline._input.options import check_count, check_positive
from skonline._input.parameters import (
    MAX_STARTING_BYTES,
    check_half_life,
    check_run,
    check_size,
    check_unchanged,
)
from skonline._input.table import Schema, Table, read_table
from skonline._input.table.digests import boosting_rows
from skonline._input.targets import Classes
from skonline._persistence import stored_as
from skonline._solver.boosting.features import Rows
from skonline._solver.boosting.learner import BoostLearner
from skonline._solver.boosting.predictor import (
    CompactModel,
    FeatureBlocks,
    Predictor,
    compact_maker,
)
from skonline._solver.boosting.settings import BoostSettings
from skonline._solver.driver import Chunk, Learner
from skonline._solver.locks import excludes_learning
from skonline._solver.storage import restore

_MAX_DEPTH, _MAX_COLUMNS = 12, 10_000
_WAYS_OUT = {
    "sample": "Lower max_samples, or drop columns.",
    "trees": "Lower n_trees or max_depth, or join the rarest classes.",
}


def _check_width(n_columns: int) -> None:
    if n_columns > _MAX_COLUMNS:
        raise ValueError(
            f"X has {n_columns:,} columns, but the limit for boosting is {_MAX_COLUMNS:,}. Pass "
            "categories as they are, and not one-hot; for wide data use AdaptiveCostClassifier."
        )


def check_memory(settings: BoostSettings, n_columns: int, n_features: int) -> None:
    """Refuse a model that could outgrow the limit on memory, before it is allocated."""
    parts = settings.peak_bytes(n_columns, n_features)
    if (total := sum(parts.values())) > MAX_STARTING_BYTES:
        raise ValueError(
            f"With {n_features:,} features (a category column makes one, and one more for each "
            f"class) and {settings.n_classes:,} classes, the model could grow to "
            f"{total / 2**30:,.1f} GiB, but the limit is {MAX_STARTING_BYTES >> 30} GiB. "
            + _WAYS_OUT[max(parts, key=parts.__getitem__)]
        )


def _unless_auto(value: Any, name: str, check: Callable[[Any, str], Any]) -> Any:
    """Return None for "auto", and else the checked value."""
    if not isinstance(value, str):
        return check(value, name)
    if value != "auto":
        raise ValueError(f"{name} must be 'auto' or a number, got {value!r}.")
    return None


def _listed(columns: Any) -> list[str]:
    return [str(entry) for entry in columns] if isinstance(columns, Iterable) else []


def restore_learner(exported: dict[str, Any], kind: Any = BoostLearner) -> Any:
    """Restore a learner with its schema, whose class the solver cannot name."""
    learner = restore(kind, exported)
    learner.schema = restore(Schema, learner.schema)
    return learner


@stored_as("skonline")
class StreamBoostClassifier(BoostedClassifier, SelfTuningClassifier):
    """Gradient-boosted trees that learn a raw table in one pass, and tune their threshold.

    Each row is scored before it is learnt. A bounded sample keeps the rows that have most to
    teach, and whenever the stream has grown by half, a new generation of trees is grown from it.
    In between, the leaves learn from every row. If the model loses its skill, it sets the rows
    from before the change aside, and grows trees sooner.

    X is a pandas, polars or Arrow table, a list of dicts or a dense array. Columns may hold
    numbers, categories (IDs too), dates or sentences, and any cell may be missing. No encoder or
    scaler is needed. Where the stream shows that they help, the trees also get pairs of categories,
    and numbers against their category's usual value. More than two classes are learnt one against
    the rest, on shared trees.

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
        The names or positions of columns that hold codes, and are to be read as nothing else.
        Without it, whole numbers with many values are read both as numbers and as categories.
    text : list of str or int, default=None
        The names or positions of columns to read as words alone. Without it, a column gets words
        if it mostly holds several of them, and seldom repeats.
    n_trees : "auto" or int, default="auto"
        The trees in a generation, or a third of them if there are more than two classes. The model
        holds the last three generations. "auto" is 100, and grows to 150 with the sample's rare
        rows.
    max_depth : int, default=8
        The most levels in a tree, up to 12. All nodes of a level share one split. A sample with
        few rows for each class gets fewer levels.
    learning_rate : "auto" or float, default="auto"
        The share of each tree's Newton step that is taken, up to 1. "auto" is 0.12, and grows to
        0.25 with the sample's rare rows.
    max_samples : "auto" or int, default="auto"
        The most rows in the sample. Memory and the time of a generation follow it. "auto" is
        150,000, or down to 50,000 for a table with many columns or classes.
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
        text: Iterable[str | int] | None = None,
        n_trees: int | str = "auto",
        max_depth: int = 8,
        learning_rate: float | str = "auto",
        max_samples: int | str = "auto",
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
        self.text = text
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
        check_share = partial(check_positive, at_most=1)
        return BoostSettings(
            n_classes=len(classes.array),
            seed=0,
            n_trees=_unless_auto(self.n_trees, "n_trees", check_size),
            max_depth=int(self.max_depth),
            learning_rate=_unless_auto(self.learning_rate, "learning_rate", check_share),
            max_samples=_unless_auto(self.max_samples, "max_samples", check_size),
            half_life=check_half_life(self.half_life),
            categorical=_listed(self.categorical),
            text=_listed(self.text),
            tuning=self._tuning_settings(classes, score_unit=4.0),
        )

    def _check_X(self, X: Any, resume: bool, rows: np.ndarray | None = None) -> Table:
        if isinstance(shape := getattr(X, "shape", None), tuple) and len(shape) == 2:
            _check_width(0 if hasattr(X, "tocsr") else shape[1])  # The reader refuses sparse X.
        return read_table(
            X,
            self._schema() if resume else None,
            learn=True,
            categorical=self.categorical,
            text=self.text,
            rows=rows,
            owner=type(self).__name__,
        )

    def _to_learn(
        self, X: Any, checked: Table, rows: np.ndarray, resume: bool, shuffled: bool
    ) -> Rows:
        # A row of weight 0 must not help to settle how a column is read.
        if 0 < len(rows) < checked.n_rows and not (resume and checked.schema is self._schema()):
            checked = self._check_X(X, resume, rows)
        return boosting_rows(checked, learn=True, shuffled=shuffled)

    def _feature_names(self, X: Any, checked: Table | Rows) -> np.ndarray | None:
        return np.array(checked.schema.names, object) if checked.schema.named else None

    def _new_learner(self, n_features: int, classes: Classes) -> BoostLearner:
        settings = self._settings(classes)
        _check_width(n_features)
        check_memory(settings, n_features, n_features)
        if self.random_state is not None:
            seed = int(check_random_state(self.random_state).randint(2**31 - 1))
            settings = replace(settings, seed=seed)
        return BoostLearner(settings, n_features)

    def _preview(self, X: Any, chunk: Chunk, learner: BoostLearner, warned: Warned) -> None:
        if (schema := chunk.X.schema) is not learner.schema:
            check_memory(
                learner.settings, learner.n_columns, len(learner.layout.with_views(schema))
            )
            if not learner.n_rows:  # It must know its columns before any thread can see it.
                learner.adopt(schema)
        if self.shuffle and chunk.class_totals is not None:
            learner.schedule.end = len(chunk.order)

    def _reconfigure(self, learner: BoostLearner, classes: Classes) -> None:
        check_unchanged(learner.settings, self._settings(classes))
        super()._reconfigure(learner, classes)

    def _grown_learner(self, classes: Classes) -> Learner:
        settings = self._settings(classes)
        layout = replace(self._learner.layout, rated=tuple(settings.tasks.tolist()))
        check_memory(settings, self.n_features_in_, len(layout))
        return super()._grown_learner(classes)

    def _restore_learner(self, exported: dict[str, Any]) -> BoostLearner:
        return restore_learner(exported)

    def _schema(self) -> Schema:
        return self._learner.schema

    @excludes_learning
    def _predictor(self) -> Predictor:
        return self._model().predictor()

    @excludes_learning
    def _predictor_for(self, X: Any) -> tuple[Predictor, FeatureBlocks]:
        learner = self._model()
        return learner.predictor(), learner.features(self._check_like_fit(X))

    def compact(self) -> CompactBoostClassifier:
        """Return a predict-only copy, which holds no row of X, and no category or word in clear.

        Returns
        -------
        CompactBoostClassifier
            It takes the same tables and gives the same scores. To export a model with categories
            of text to ONNX, use the estimator itself.
        """
        return self._compact(with_spellings=False)

    @excludes_learning
    def _compact(self, with_spellings: bool) -> CompactBoostClassifier:
        learner = self._model()
        predictor, schema = learner.predictor(), learner.schema.without_evidence()
        lacks_text = not with_spellings and any(learner.spellings.values())
        model = CompactModel(
            predictor,
            compact_maker(learner.maker, predictor, learner.unit),
            None if lacks_text else deepcopy(learner.spellings),
        )
        parts = self.classes_, self.pos_label_, schema, model, self._sigmoids()
        return CompactBoostClassifier()._hold(*parts)
