"""A parameter search in one reading of a stream."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.model_selection import ParameterGrid
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skonline._persistence import stored_as
from skonline.metrics._scorers import response_for
from skonline.stream._candidates import feed, results_table, working_copy
from skonline.stream._chunks import Chunk, LabelDelay
from skonline.stream._source import check_row_counts, checked_classes, open_source
from skonline.stream._stored import StoredEstimator
from skonline.stream._trial import Scoring, Trial

Grid = Mapping[str, Any]


def _best_has(method: str) -> Callable[[Any], bool]:
    return lambda search: hasattr(getattr(search, "best_estimator_", search.estimator), method)


@stored_as("skonline.stream")
class PrequentialSearchCV(MetaEstimatorMixin, StoredEstimator):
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
        Judge the candidates by the last `window` scored rows, and not by all.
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
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.chunk_size = chunk_size
        self.delay = delay
        self.window = window
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Start afresh, and run all candidates over a whole stream.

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

        Returns
        -------
        self : PrequentialSearchCV
            This search. If the call fails, it is as it was.
        """
        check_row_counts(self.chunk_size, self.delay, self.window)
        source = open_source(self.estimator, X, y, sample_weight, classes, self.chunk_size)
        params, trials = self._new_candidates(source.classes)
        labels = LabelDelay(self.delay)
        trials = self._feed(trials, params, source, labels, to_the_end=True)
        trials[0].check_end_of_stream()
        return self._commit(trials, params, labels)

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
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
            All labels of the stream. Required in the first call.
        sample_weight : array-like of shape (n_samples,), default=None
            Weighs the rows in learning and in scoring.

        Returns
        -------
        self : PrequentialSearchCV
            This search. If the call fails, it is as it was.
        """
        check_row_counts(self.chunk_size, self.delay, self.window)
        if y is None:
            raise ValueError("partial_fit requires y to be passed, but the target y is None.")
        if hasattr(self, "_trials"):
            self._check_same_stream(classes)
            params = self.cv_results_["params"]
            trials = [working_copy(Trial(**fields)) for fields in self._trials]
            labels = LabelDelay(self.delay, self._n_rows, map(Chunk._make, self._waiting))
        elif classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        else:
            params, trials = self._new_candidates(checked_classes(classes))
            labels = LabelDelay(self.delay)
        source = open_source(
            self.estimator, X, y, sample_weight, trials[0].classes, self.chunk_size, labels.n_rows
        )
        trials = self._feed(trials, params, source, labels, to_the_end=False)
        return self._commit(trials, params, labels)

    def _new_candidates(self, classes: NDArray[Any]) -> tuple[list[dict[str, Any]], list[Trial]]:
        params = list(ParameterGrid(self.param_grid))
        if not params:
            raise ValueError(f"param_grid holds no candidates; got {self.param_grid!r}.")
        # The values are cloned too: a step in the grid is shared by several candidates.
        models = (clone(self.estimator).set_params(**clone(p, safe=False)) for p in params)
        return params, [Trial.begin(model, self.scoring, classes, self.window) for model in models]

    def _feed(self, *stream: Any, to_the_end: bool) -> list[Trial]:
        return feed(*stream, to_the_end=to_the_end, n_jobs=self.n_jobs, verbose=self.verbose)

    def _commit(
        self, trials: list[Trial], params: list[dict[str, Any]], labels: LabelDelay
    ) -> Self:
        self.cv_results_: dict[str, Any] = results_table(trials, params)
        self.best_index_ = int(self.cv_results_["rank_test_score"].argmin())
        self.best_score_ = float(self.cv_results_["mean_test_score"][self.best_index_])
        self.best_params_ = params[self.best_index_]
        self.best_estimator_ = trials[self.best_index_].estimator
        self.classes_: NDArray[Any] = trials[0].classes
        # Dicts and tuples, so that a pickle names no private class.
        self._trials: list[dict[str, Any]] = [vars(trial) for trial in trials]
        self._waiting: list[tuple[Any, ...]] = [tuple(chunk) for chunk in labels.waiting]
        self._n_rows: int = labels.n_rows
        self._changed: list[str] = []
        return self

    def _check_same_stream(self, classes: ArrayLike | None) -> None:
        if self._changed:
            raise ValueError(
                f"{self._changed} changed in mid-stream, but the candidates were built from the "
                "old values. Call fit, or partial_fit on a clone, to start again."
            )
        if classes is not None and not np.array_equal(checked_classes(classes), self.classes_):
            raise ValueError(
                f"classes={classes!r} is not the same as on the first call: {self.classes_!r}."
            )

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Changing what is searched or measured calls for a new ``fit``.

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
        if hasattr(self, "_trials"):
            free = {"n_jobs", "chunk_size", "delay", "verbose"}
            changed = {key for key in params.keys() - free if params[key] is not before.get(key)}
            self._changed = sorted(changed.union(self._changed))
        return self

    def _best(self) -> Any:
        check_is_fitted(self)
        return self.best_estimator_

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the best candidate's labels for the rows of X."""
        return self._best().predict(X)

    @available_if(_best_has("decision_function"))
    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Return the best candidate's scores for the rows of X."""
        return self._best().decision_function(X)

    @available_if(_best_has("predict_proba"))
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return the best candidate's probabilities for the rows of X."""
        return self._best().predict_proba(X)

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the best candidate's first metric on these rows, negated if lower is better."""
        best = self._best()
        metric = next(iter(self._trials[self.best_index_]["metrics"].values()))._fresh()
        return metric._sign * metric.update(y, response_for(metric, best, X), sample_weight).get()

    @property
    def n_features_in_(self) -> int:
        """The number of columns in the stream."""
        return self._best().n_features_in_

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        """The names of the columns, if the stream had any."""
        return self._best().feature_names_in_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_trials") and self._trials[0]["can_predict"]

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), deepcopy(get_tags(self.estimator))
        tags.estimator_type, tags.classifier_tags = inner.estimator_type, inner.classifier_tags
        tags.input_tags = inner.input_tags
        tags.target_tags.required = True
        if tags.classifier_tags is not None:
            tags.classifier_tags.multi_label = False
        return tags
