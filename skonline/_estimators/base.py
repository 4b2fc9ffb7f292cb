"""The life cycle that the four classifiers share: checking input, learning, reading, storing."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import cache
from inspect import signature
from operator import attrgetter, is_
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from skonline._estimators.classifier import Classifier
from skonline._input.caller import warn_caller
from skonline._input.columns import feature_names
from skonline._input.targets import Classes, check_column, weighted_rows
from skonline._persistence import loading, stamp, unstamp
from skonline._solver.driver import Chunk, Learner, feed, feed_shared
from skonline._solver.label_runs import LabelRuns
from skonline._solver.locks import excludes_learning, locks_of
from skonline._solver.progress import progress
from skonline._solver.storage import export, restore

# The warnings that a stream has given, so that it gives each once. The key names the warning, and
# the value is the figure that it was about, such as a floor on precision.
Warned = dict[str, float]

_FITTED = {"classes_", "n_features_in_", "feature_names_in_", "n_iter_"}
_FITTED |= {"_learner", "_classes", "_warned", "_label_runs", "_configured"}
_CLASSES = attrgetter("classes_")

_LOOKS_SORTED = (
    "The rows look sorted by label: a long run of them has one class. A model that learns in "
    "order favours the class that it saw last, and may predict it for every row. Shuffle the "
    "rows, keep them in the order of their times, or use fit with shuffle=True. If this is a real "
    "burst, such as an attack, nothing is wrong."
)


@cache
def _parameter_getter(cls: type) -> Any:
    """Like ``get_params``, which takes longer than learning a row."""
    return attrgetter(*signature(cls).parameters)


class StreamClassifier(Classifier):
    """The base of the classifiers that learn.

    A subclass checks X, and turns its parameters into a `Learner`. A method that reads the model
    is marked ``@excludes_learning``, and gets the learner from `_model`.
    """

    shuffle: bool
    random_state: Any
    verbose: int
    n_iter_: int

    _learner: Any
    _classes: Classes
    _warned: Warned
    _label_runs: LabelRuns
    # The values of the parameters when the learner last took them, to skip checking them again.
    _configured: tuple[Any, ...] = ()

    @abstractmethod
    def _check_X(self, X: Any, resume: bool) -> Any:
        """Check X and return it as an object with a `shape`, without changing the estimator.

        If `resume` is true, X must also suit the fitted model.
        """

    @abstractmethod
    def _new_learner(self, n_features: int, classes: Classes) -> Learner:
        """Check all parameters, and return a learner that has seen nothing."""

    @abstractmethod
    def _reconfigure(self, learner: Any, classes: Classes) -> None:
        """Refuse changed parameters that shape the state; then pass the others to the learner."""

    @abstractmethod
    def _restore_learner(self, exported: dict[str, Any]) -> Learner:
        """Rebuild a learner from what `export` made of it."""

    def _to_learn(
        self, X: Any, checked: Any, rows: np.ndarray, resume: bool, shuffled: bool
    ) -> Any:
        """Return the checked X in its final form, given which rows will be learnt and how."""
        return checked

    def _feature_names(self, X: Any, checked: Any) -> np.ndarray | None:
        """Return ``feature_names_in_``, or None if X has no names."""
        return feature_names(X)

    def _n_passes(self) -> int:
        return 1

    def _preview(self, X: Any, chunk: Chunk, learner: Any, warned: Warned) -> None:
        """Check a chunk just before it is learnt. This may warn of its rows, or refuse them."""

    def _review(self, learner: Any, classes: Classes, warned: Warned, final: bool) -> None:
        """Warn of what the rows have shown, after a call. `final` is true at the end of `fit`."""

    def _prepare_reading(self) -> None:
        """Run, after a stream's first call, whatever would make its first reading slow."""

    # Learning.

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from scratch. If this fails, the old model stays.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The rows, in any form that the estimator takes.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Multiplies each row's cost. A row of weight 0 is as if absent.

        Returns
        -------
        self
            The fitted estimator.
        """
        checked = self._check_X(X, resume=False)
        names, (n_rows, n_features) = self._feature_names(X, checked), checked.shape
        y = check_column(y, n_rows, self)
        weights, rows = weighted_rows(sample_weight, n_rows)
        if not len(rows):
            cause = "every sample_weight is zero" if n_rows else "X has 0 samples"
            raise ValueError(f"There is nothing to learn from: {cause}.")
        classes = Classes.among(y, "y", rows)
        labels = classes.encode(y, rows)
        totals = np.bincount(labels, weights if len(weights) else None, len(classes.array))
        classes.totals = totals.astype(np.float64)
        checked = self._to_learn(X, checked, rows, resume=False, shuffled=self.shuffle)
        chunk = Chunk(checked, rows, labels, weights, class_totals=classes.totals)
        runs = LabelRuns.start(len(classes.array))

        def make_passes(learner: Learner, warned: Warned) -> Learner:
            self._preview(X, chunk, learner, warned)
            random, n_passes = check_random_state(self.random_state), self._n_passes()
            with progress(self.verbose, type(self).__name__, n_passes * len(rows)) as advance:
                for n_done in range(n_passes):
                    order = random.permutation(rows) if self.shuffle else rows
                    if not n_done and runs.observe(labels, order):
                        warn_caller(_LOOKS_SORTED)
                    feed(learner, chunk._replace(order=order, first_pass=not n_done), advance)
            return learner

        return self._fit_with(make_passes, n_features, classes, names, runs)

    def _fit_with(
        self,
        train: Callable[[Any, Warned], Learner],
        n_features: int,
        classes: Classes,
        names: np.ndarray | None,
        runs: LabelRuns,
    ) -> Self:
        """Have `train` feed all rows to a new learner, and only then let it replace the model."""
        warned: Warned = {}
        learner = train(self._new_learner(n_features, classes), warned).successor()
        learner.finish()
        self._review(learner, classes, warned, final=True)
        with locks_of(self).learning:
            self._commit(learner, classes, n_features, names, self._n_passes(), warned, runs)
        return self

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Go on learning from more rows, in their order.

        The model does not depend on how a stream is cut into chunks. A chunk that is refused
        leaves it as it was.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The rows, in any form that the estimator takes.
        y : array-like of shape (n_samples,)
            Their labels.
        classes : array-like of shape (n_classes,), default=None
            Every label that the stream may hold. Needed in the first call only. A later call may
            list more: they are learnt from then on, and nothing learnt is lost.
        sample_weight : array-like of shape (n_samples,), default=None
            Multiplies each row's cost. A row of weight 0 is as if absent.

        Returns
        -------
        self
            The estimator.
        """
        locks = locks_of(self)
        with locks.learning:
            fitted, known = self.__sklearn_is_fitted__(), self._declared_classes(classes)
            checked = self._check_X(X, resume=fitted)
            n_rows, n_features = checked.shape
            y = check_column(y, n_rows, self)
            weights, rows = weighted_rows(sample_weight, n_rows)
            checked = self._to_learn(X, checked, rows, resume=fitted, shuffled=False)
            chunk = Chunk(checked, rows, known.encode(y, rows), weights)
            is_grown = fitted and known is not self._classes
            if is_grown:
                learner, warned = self._grown_learner(known), dict(self._warned)
            elif fitted:
                learner, warned = self._configured_learner(), self._warned
            elif n_features:
                learner, warned = self._new_learner(n_features, known), {}
            if len(rows):
                self._preview(X, chunk, learner, warned)
            if is_grown:
                names = self.__dict__.get("feature_names_in_")
                runs = self._label_runs.with_classes(self._positions_in(known), len(known.array))
                self._commit(learner, known, self.n_features_in_, names, self.n_iter_, warned, runs)
            if not len(rows):
                self._classes = known  # A loop may pass `classes` with its first chunk alone.
                return self
            if not fitted:
                names, runs = self._feature_names(X, checked), LabelRuns.start(len(known.array))
                self._commit(learner, known, n_features, names, 1, warned, runs)
            self.n_iter_ = 1
            with progress(self.verbose, type(self).__name__, len(rows)) as advance:
                feed_shared(learner, chunk, locks, advance if self.verbose else None)
            self._learner = learner = learner.successor()
            if not fitted:
                self._prepare_reading()
            if self._label_runs.observe(chunk.labels, rows):
                warn_caller(_LOOKS_SORTED)
            self._review(learner, known, warned, final=False)
        return self

    def _declared_classes(self, classes: ArrayLike | None) -> Classes:
        """Return the stream's classes after a call that declares these, which may be None."""
        if classes is None:
            if "_classes" not in self.__dict__:
                raise ValueError("classes must be passed on the first call to partial_fit.")
        elif self.__sklearn_is_fitted__():
            return self._classes.extended_to(classes)
        else:
            return Classes.among(classes, "classes")
        return self._classes

    def _positions_in(self, classes: Classes) -> np.ndarray:
        """Return where each of the model's classes is among these, which hold them all."""
        return np.array([classes.position[label] for label in self._classes.position])

    @excludes_learning
    def _grown_learner(self, classes: Classes) -> Learner:
        """Return a new learner for more classes, which knows all that the present one does."""
        learner = self._learner.with_classes(self._positions_in(classes), len(classes.array))
        self._reconfigure(learner, classes)
        return learner

    def _configured_learner(self) -> Learner:
        """Return the learner, after passing it any parameters that have been set since."""
        values = _parameter_getter(type(self))(self)
        if not (self._configured and all(map(is_, values, self._configured))):
            locks = locks_of(self)
            with locks.queue, locks.state:
                self._reconfigure(self._learner, self._classes)
            may_change_in_place = any(isinstance(value, Mapping) for value in values)
            self._configured = () if may_change_in_place else values
        return self._learner

    @excludes_learning
    def _commit(
        self,
        learner: Learner,
        classes: Classes,
        n_features: int,
        names: np.ndarray | None,
        n_iter: int,
        warned: Warned,
        runs: LabelRuns,
    ) -> None:
        """Replace the model in one step, which no signal can split."""
        state = {name: value for name, value in vars(self).items() if name not in _FITTED}
        state.update(_learner=learner, _classes=classes, classes_=classes.array, _warned=warned)
        state.update(n_features_in_=n_features, n_iter_=n_iter, _label_runs=runs)
        if names is not None:
            state["feature_names_in_"] = names
        self.__dict__ = state

    # Reading.

    def _model(self) -> Any:
        """Return the learner, ready to be read."""
        self._check_fitted()
        return self._learner.for_reading()

    def _scores(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        return self._scores_beside(X, _CLASSES)

    def _scores_beside(self, X: Any, read: Callable[[Any], Any]) -> tuple[np.ndarray, Any]:
        """Return the scores of X and ``read(self)``, both as of the same row of the stream."""
        self._check_fitted()
        locks = locks_of(self)
        while True:
            learner = self._learner
            checked = self._check_like_fit(X)
            with locks.queue, locks.state:
                if self._learner is learner:  # Else another thread's `fit` came after the check.
                    score, other = learner.for_reading().scorer(checked), read(self)
                    break
        return score(), other

    @property
    @excludes_learning
    def n_samples_seen_(self) -> int:
        """The number of rows learnt from, in all passes."""
        self._check_fitted()
        return self._learner.n_rows

    # Storing.

    @excludes_learning
    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name not in _FITTED}
        if "_classes" in self.__dict__:
            state["classes"] = self._classes.array
        if self.__sklearn_is_fitted__():
            self._learner.end_of_call()
            state["model"] = {
                "n_features_in": self.n_features_in_,
                "feature_names_in": self.__dict__.get("feature_names_in_"),
                "n_iter": self.n_iter_,
                "warned": dict(self._warned),
                "label_runs": export(self._label_runs),
                "learner": export(self._learner.successor()),
            }
        return stamp(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = unstamp(state, self)
        classes, model = state.pop("classes", None), state.pop("model", None)
        self.__dict__.update(state)
        if classes is not None:
            self._classes = Classes(np.array(classes))
        if model is not None:
            with loading(self):
                learner = self._restore_learner(model["learner"])
                runs = restore(LabelRuns, model["label_runs"])
            width, names = model["n_features_in"], model["feature_names_in"]
            n_iter, warned = model["n_iter"], dict(model["warned"])
            self._commit(learner, self._classes, width, names, n_iter, warned, runs)
