"""A parameter search in one reading of a stream."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.model_selection import ParameterGrid
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skonline._input.frames import without_columns
from skonline._input.options import check_flag
from skonline._persistence import loading, stamp, stored_as, unstamp
from skonline._solver.locks import locks_of
from skonline._solver.storage import export, restore
from skonline.metrics._base import empty_like, sign_of, value_to_rank
from skonline.metrics._responses import pos_label_of, response_for
from skonline.stream._candidates import Candidates, run_candidates
from skonline.stream._evaluation import Scoring
from skonline.stream._late_labels import LateLabels
from skonline.stream._source import check_row_counts, declared_classes, open_source
from skonline.stream._times import EventTimes
from skonline.stream._trial import Trial, learnt_classes, working_copy

Grid = Mapping[str, Any]
# These reach the candidates in mid-stream, which refuse a change that they cannot follow.
_ADJUSTABLE = ("__objective", "__threshold")


def _best_has(method: str) -> Callable[[Any], bool]:
    return lambda search: hasattr(getattr(search, "best_estimator_", search.estimator), method)


@stored_as("skonline.stream")
class PrequentialSearchCV(MetaEstimatorMixin, BaseEstimator):
    """Choose a classifier's parameters by test-then-train scores, in one reading of the stream.

    All candidates score each chunk and then learn from it, as in :func:`prequential_validate`.
    Nothing is refitted: the best candidate has learnt from the stream already, and it is the
    one that predicts. ``partial_fit`` keeps all candidates learning, so the best may change.

    Parameters
    ----------
    estimator : classifier with ``partial_fit``
        Each candidate is a clone of it.
    param_grid : dict or list of dict
        Lists of values by parameter name, as in :class:`~sklearn.model_selection.GridSearchCV`.
    scoring : str, list of str or dict
        As in :func:`prequential_validate`. The first metric picks the best candidate.
    n_jobs : int, default=None
        How many candidates learn at a time; -1 uses all cores. They run in threads, unless
        ``joblib.parallel_config`` names another backend.
    chunk_size : int, default=1000
        The most rows that are scored at a time, when `y` is given.
    delay : int, default=0
        How many rows late the candidates are given the labels to learn from.
    window : int, default=None
        Judge the candidates by the last `window` scored rows. All rows only settle a tie.
    warm_start : bool, default=False
        Make ``fit`` go on with the candidates that the search has. The first ones are then copies
        of `estimator` with all that it has learnt.
    verbose : int, default=0
        Show a progress bar if positive.

    Attributes
    ----------
    best_estimator_ : estimator
        The best candidate so far. It is the first one until a score is defined.
    best_params_ : dict
        Its parameters.
    best_score_ : float
        Its value of the first metric.
    best_index_ : int
        Its row in `cv_results_`.
    cv_results_ : dict
        A row per candidate, ready for ``pandas.DataFrame``: "params", ``f"param_{name}"``,
        "seconds" (spent in the candidate), and for each metric ``f"mean_test_{name}"`` and
        ``f"rank_test_{name}"``. The first metric is also there under the name "score".
    classes_ : ndarray of shape (n_classes,)
        The labels of the stream.
    n_samples_seen_ : int
        The rows read so far, whether or not their labels are due. Resume from the next.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.naive_bayes import MultinomialNB
    >>> from skonline.stream import PrequentialSearchCV
    >>> X, y = load_digits(return_X_y=True)
    >>> grid = {"alpha": [1e5, 1.0]}
    >>> search = PrequentialSearchCV(MultinomialNB(), grid, scoring="f1", chunk_size=100)
    >>> search.fit(X, y).best_params_
    {'alpha': 1.0}
    """

    cv_results_: dict[str, Any]
    best_estimator_: Any
    best_index_: int
    # It is never changed: a call works on a copy, and then replaces it.
    _candidates: Candidates
    # The columns of times, which the candidates do not see.
    _hidden: list[str]
    # The parameters that have been set since the last rows came.
    _changed: list[str]

    def __init__(
        self,
        estimator: Any,
        param_grid: Grid | Sequence[Grid],
        *,
        scoring: Scoring,
        n_jobs: int | None = None,
        chunk_size: int = 1000,
        delay: int = 0,
        window: int | None = None,
        warm_start: bool = False,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.chunk_size = chunk_size
        self.delay = delay
        self.window = window
        self.warm_start = warm_start
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        time: ArrayLike | str | None = None,
        label_time: ArrayLike | str | None = None,
        keep_time: bool = False,
    ) -> Self:
        """Run all candidates over a whole stream, afresh unless `warm_start` is set.

        If Ctrl-C or an iterable's failure cuts this short, the candidates are kept as they were
        after `n_samples_seen_` rows. But a search that is fitted anew keeps its old ones.

        Parameters
        ----------
        X : array-like, sparse matrix, frame or iterable
            The rows in the order of the stream. With ``y=None``, any iterable of chunks
            ``(X, y)`` or ``(X, y, sample_weight)``.
        y : array-like of shape (n_samples,), default=None
            The labels.
        classes : array-like, default=None
            All labels of the stream. Required for an iterable; otherwise taken from `y`.
        sample_weight : array-like of shape (n_samples,), default=None
            Weighs the rows in learning and in scoring.
        time, label_time : array-like of shape (n_samples,) or str, default=None
            When each row happened and when its label became known, as in
            :func:`prequential_validate`. Columns that they name are left out in prediction too.
        keep_time : bool, default=False
            Leave the column that `time` names in X, for the candidates to learn from.

        Returns
        -------
        self : PrequentialSearchCV
            This search. If rows in memory are refused, it is as it was.
        """
        times = EventTimes(time, label_time, keep_time)
        with locks_of(self).learning:
            return self._run(X, y, classes, sample_weight, times, is_partial=False)

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        time: ArrayLike | str | None = None,
        label_time: ArrayLike | str | None = None,
        keep_time: bool = False,
    ) -> Self:
        """Score all candidates on more rows, and let them learn from those that are due.

        The candidates learn as copies, so that rows which one of them refuses change none.

        Parameters
        ----------
        X : array-like, sparse matrix or frame
            The next rows of the stream.
        y : array-like of shape (n_samples,)
            Their labels.
        classes : array-like, default=None
            All labels of the stream. Required in the first call; a later one may add to them.
        sample_weight : array-like of shape (n_samples,), default=None
            Weighs the rows in learning and in scoring.
        time, label_time : array-like of shape (n_samples,) or str, default=None
            When each row happened and when its label became known, as in
            :func:`prequential_validate`. Columns that they name are left out in prediction too.
        keep_time : bool, default=False
            Leave the column that `time` names in X, for the candidates to learn from.

        Returns
        -------
        self : PrequentialSearchCV
            This search. If the call fails, it is as it was.
        """
        if y is None:
            raise ValueError("partial_fit requires y to be passed, but the target y is None.")
        times = EventTimes(time, label_time, keep_time)
        with locks_of(self).learning:
            return self._run(X, y, classes, sample_weight, times, is_partial=True)

    def _run(
        self,
        X: Any,
        y: Any,
        classes: Any,
        sample_weight: Any,
        times: EventTimes,
        *,
        is_partial: bool,
    ) -> Self:
        check_row_counts(self.chunk_size, self.delay, self.window)
        is_warm, has_begun = check_flag(self.warm_start, "warm_start"), hasattr(self, "_candidates")
        known: NDArray[Any] | None
        if goes_on := has_begun and (is_partial or is_warm):
            self._check_unchanged()
            start, known = self.n_samples_seen_, self._candidates.classes
            times.kind, times.latest = self._candidates.time_kind, self._candidates.latest_time
        else:
            start, known = 0, learnt_classes(self.estimator) if is_warm else None
        classes = declared_classes(classes, known)
        if is_partial and classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        source = open_source(X, y, sample_weight, classes, times, self.chunk_size, start)
        if goes_on:
            params, incumbent = self.cv_results_["params"], self.best_index_
            candidates = self._adjusted_candidates(source.classes)
        else:
            params, incumbent = list(ParameterGrid(self.param_grid)), 0
            candidates = self._new_candidates(params, source.classes)

        commit = partial(self._commit, params=params, hidden=times.hidden, incumbent=incumbent)
        # A failed partial_fit leaves the search as it was, and so does a fit that starts afresh.
        keeps_progress = not is_partial and (goes_on or not has_begun)
        run_candidates(
            candidates,
            params,
            source,
            self.delay,
            to_the_end=not is_partial,
            keep=commit if keeps_progress else None,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )
        if not is_partial:
            candidates.trials[0].check_end_of_stream(stacklevel=4)
        commit(candidates)
        return self

    def _new_candidates(self, params: list[dict[str, Any]], classes: NDArray[Any]) -> Candidates:
        if not params:
            raise ValueError(f"param_grid holds no candidates; got {self.param_grid!r}.")
        copy = working_copy if self.warm_start else clone
        # The values are cloned too: a step in the grid is shared by several candidates.
        models = (copy(self.estimator).set_params(**clone(p, safe=False)) for p in params)
        trials = [Trial.begin(model, self.scoring, classes, self.window) for model in models]
        if len({trial.can_predict for trial in trials}) > 1:
            raise ValueError(
                "With warm_start, param_grid replaces a fitted step in some candidates only, so "
                "they would be scored on different rows."
            )
        return Candidates(trials, LateLabels())

    def _adjusted_candidates(self, classes: NDArray[Any]) -> Candidates:
        """Return copies of the candidates, with any new classes, objective and threshold."""
        candidates = self._candidates.copy()
        changes = {key.removeprefix("estimator__"): v for key, v in self._adjustments().items()}
        for trial in candidates.trials:
            trial.estimator.set_params(**changes)
            if len(classes) > len(trial.evaluation.classes):
                trial.evaluation.add_classes(classes, self.scoring, pos_label_of(trial.estimator))
        return candidates

    def _check_unchanged(self) -> None:
        if fixed := [key for key in self._changed if key not in self._adjustments()]:
            raise ValueError(
                f"{fixed} changed in mid-stream, but the candidates were built from the "
                "old values. Call fit with warm_start=False, or use a clone, to start again."
            )

    def _adjustments(self) -> dict[str, Any]:
        """Return the objectives and thresholds that have been set since, and are not searched."""
        if not self._changed:
            return {}
        searched = {f"estimator__{name}" for p in self.cv_results_["params"] for name in p}
        return {
            key: value
            for key, value in self.get_params().items()
            if key in self._changed and key not in searched and key.endswith(_ADJUSTABLE)
        }

    def _commit(
        self,
        candidates: Candidates,
        params: list[dict[str, Any]],
        hidden: list[str],
        incumbent: int,
    ) -> None:
        table = candidates.results_table(params)
        index = candidates.best_index(table, incumbent)
        best = candidates.trials[index].estimator
        # This is one step, which neither Ctrl-C nor a thread that predicts can split.
        self.__dict__.update(
            cv_results_=table,
            best_index_=index,
            best_score_=float(table["mean_test_score"][index]),
            best_params_=params[index],
            best_estimator_=best,
            classes_=getattr(best, "classes_", candidates.classes),
            _candidates=candidates,
            _hidden=hidden,
            _changed=[],
        )

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Changing what is searched or measured calls for a new ``fit``.

        The estimator's `objective` or `threshold`, such as an alert budget, may change in
        mid-stream. The candidates get it with the next rows.

        Parameters
        ----------
        **params : dict
            New values by name.

        Returns
        -------
        self : PrequentialSearchCV
            This search.
        """
        before = self.get_params()
        super().set_params(**params)
        if hasattr(self, "_candidates"):
            free = {"n_jobs", "chunk_size", "delay", "warm_start", "verbose"}
            changed = {key for key in params.keys() - free if params[key] is not before.get(key)}
            self._changed = sorted(changed.union(self._changed))
        return self

    def _best(self) -> Any:
        check_is_fitted(self)
        return self.best_estimator_

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the best candidate's labels for the rows of X."""
        return self._best().predict(without_columns(X, self._hidden))

    @available_if(_best_has("decision_function"))
    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Return the best candidate's scores for the rows of X."""
        return self._best().decision_function(without_columns(X, self._hidden))

    @available_if(_best_has("predict_proba"))
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return the best candidate's probabilities for the rows of X."""
        return self._best().predict_proba(without_columns(X, self._hidden))

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the best candidate's first metric on these rows, negated if lower is better."""
        best = self._best()
        evaluation = self._candidates.trials[self.best_index_].evaluation
        name, first = next(iter(evaluation.metrics.items()))
        metric = empty_like(evaluation.reported(name, first, pos_label_of(best)))
        metric.update(
            y, response_for(metric, best, without_columns(X, self._hidden)), sample_weight
        )
        return sign_of(metric) * value_to_rank(metric, warn=True)

    @property
    def n_samples_seen_(self) -> int:
        """The number of rows read so far."""
        return self._candidates.late_labels.n_rows

    @property
    def n_features_in_(self) -> int:
        """The number of columns in the stream."""
        return self._best().n_features_in_

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        """The names of the columns, if the stream had any."""
        return self._best().feature_names_in_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_candidates") and self._candidates.trials[0].can_predict

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), deepcopy(get_tags(self.estimator))
        tags.estimator_type, tags.classifier_tags = inner.estimator_type, inner.classifier_tags
        tags.input_tags = inner.input_tags
        tags.target_tags.required = True
        if tags.classifier_tags is not None:
            tags.classifier_tags.multi_label = False
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if "_candidates" in state:
            state["_candidates"] = export(state["_candidates"])
        return stamp(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = unstamp(state, self)
        if "_candidates" in state:
            with loading(self):
                state["_candidates"] = restore(Candidates, state["_candidates"])
        super().__setstate__(state)
