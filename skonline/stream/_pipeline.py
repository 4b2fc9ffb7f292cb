"""A pipeline that learns one chunk at a time."""

from collections.abc import Callable, Iterator
from copy import copy, deepcopy
from functools import partial, wraps
from inspect import signature
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if

from skonline._estimators.base import StreamClassifier
from skonline._input.scores import check_weights
from skonline._persistence import loading, stamp, stored_as, unstamp
from skonline._persistence.checksum import checksum
from skonline._solver.interrupts import uninterrupted
from skonline._solver.locks import excludes_learning, locks_of
from skonline.stream._compact import compact_steps
from skonline.stream._fitting import ChunkFit, StepContext
from skonline.stream._routing import add_routes, route
from skonline.stream._rows import count_rows
from skonline.stream._steps import (
    Hasher,
    check_steps,
    estimators_in,
    is_fitted,
    is_stateless,
    keep_encoded_rows_sparse,
    learns_by_chunks,
    named_parts,
    unfrozen,
)


def _inherited(name: str, guard: Callable[[Any], Any]) -> Any:
    """Return a method of `Pipeline` under a guard, available wherever the original is."""

    @wraps(getattr(Pipeline, name))
    def method(self: "StreamPipeline", *arguments: Any, **keywords: Any) -> Any:
        return getattr(super(StreamPipeline, self), name)(*arguments, **keywords)

    return available_if(lambda self: getattr(super(StreamPipeline, self), name))(guard(method))


def _all_or_nothing(fit: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a `fit` method so that readers wait for it, and a failure leaves the old model."""

    @wraps(fit)
    def guarded(pipeline: Pipeline, *arguments: Any, **keywords: Any) -> Any:
        locks = locks_of(pipeline)
        with locks.learning, locks.queue, locks.state:
            keep_encoded_rows_sparse(pipeline)
            before = [(step, dict(vars(step))) for step in estimators_in(pipeline)]
            given = pipeline.transform_input
            try:
                if given is None:  # From scikit-learn 1.10, the default is ("X_val",).
                    default = signature(Pipeline).parameters["transform_input"].default
                    pipeline.transform_input = default
                return fit(pipeline, *arguments, **keywords)
            except BaseException:
                uninterrupted(partial(_put_back, before))
                raise
            finally:
                pipeline.transform_input = given

    return guarded


def _put_back(before: list[tuple[Any, dict[str, Any]]]) -> None:
    for step, attributes in before:
        step.__dict__ = attributes


def _last_step_can_stream(pipeline: Pipeline) -> bool:
    last = pipeline.steps[-1][1]
    return learns_by_chunks(last) or hasattr(last, "transform") or is_stateless(last)


@stored_as("skonline.stream")
class StreamPipeline(Pipeline):
    """A :class:`~sklearn.pipeline.Pipeline` with ``partial_fit``.

    Each chunk goes through the steps in order:

    - A step that has ``partial_fit`` learns from the chunk, and then transforms it.
    - A ``ColumnTransformer`` or ``FeatureUnion`` treats each of its parts by these rules.
    - A stateless step, or one in a :class:`~sklearn.frozen.FrozenEstimator`, only transforms.
    - Any other transformer is fitted on the first chunk, with a warning, unless it is fitted
      already. It stays as it is from then on.

    When a ``StandardScaler``, ``MinMaxScaler`` or ``MaxAbsScaler`` changes its units, a linear
    model of skonline's that follows it converts its weights, and so keeps what it has learnt.

    ``fit``, ``predict`` and the other methods are those of ``Pipeline``. Threads may call them,
    or pickle the pipeline, while one learns. A ``fit`` that fails leaves the old model.

    Parameters
    ----------
    steps : list of (str, estimator)
        The steps, in order. All but the last are transformers.
    transform_input : list of str, default=None
        As in ``Pipeline``, whose default None stands for. Not used by ``partial_fit``.
    memory : str or joblib.Memory, default=None
        As in ``Pipeline``. Not used by ``partial_fit``.
    verbose : bool, default=False
        As in ``Pipeline``. Not used by ``partial_fit``.

    See Also
    --------
    make_stream_pipeline : Names the steps for you.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.preprocessing import StandardScaler
    >>> from skonline.stream import StreamPipeline
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = StreamPipeline([("scale", StandardScaler()), ("learn", GaussianNB())])
    >>> for start in range(0, 400, 100):
    ...     rows = slice(start, start + 100)
    ...     model = model.partial_fit(X[rows], y[rows], classes=[0, 1])
    >>> int(model["scale"].n_samples_seen_)
    400
    >>> model.score(X[400:], y[400:]) > 0.9
    True
    """

    # The call of `partial_fit` that is under way, if any.
    _chunk_fit: ChunkFit | None = None

    # This is not inherited, as the defaults of `Pipeline` change between releases of scikit-learn.
    def __init__(
        self,
        steps: list[tuple[str, Any]],
        *,
        transform_input: list[str] | None = None,
        memory: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(steps, transform_input=transform_input, memory=memory, verbose=verbose)

    fit = _inherited("fit", _all_or_nothing)
    fit_predict = _inherited("fit_predict", _all_or_nothing)
    fit_transform = _inherited("fit_transform", _all_or_nothing)
    decision_function = _inherited("decision_function", excludes_learning)
    predict = _inherited("predict", excludes_learning)
    predict_log_proba = _inherited("predict_log_proba", excludes_learning)
    predict_proba = _inherited("predict_proba", excludes_learning)
    score = _inherited("score", excludes_learning)
    transform = _inherited("transform", excludes_learning)

    @available_if(_last_step_can_stream)
    def partial_fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Learn from one more chunk.

        If any step refuses the chunk, the transformers are put back as they were. The last step
        is not copied: skonline's estimators check a whole chunk before they learn from it. After
        Ctrl-C, the transformers hold just the rows that the classifier has learnt.

        Parameters
        ----------
        X : array-like, sparse matrix, frame or list
            The rows, as the first step takes them. An empty chunk changes nothing.
        y : array-like of shape (n_samples,), default=None
            The labels.
        classes : array-like, default=None
            All labels of the stream. Classifiers need them in the first call, and skonline's take
            more of them later.
        sample_weight : array-like of shape (n_samples,), default=None
            Goes to the final predictor, and to each transformer whose ``partial_fit`` takes it.
            With metadata routing, it goes to the steps that request it. A request by the pipeline
            stands for those of its steps that have made none.
        **params : dict
            Arguments for the fitting of single steps, each named ``step__argument``. With metadata
            routing, also any metadata that a step requests.

        Returns
        -------
        self : StreamPipeline
            This pipeline.
        """
        n_rows, weights = count_rows(X if y is None else y), None
        if sample_weight is not None and n_rows is not None:
            sample_weight = weights = check_weights(sample_weight, n_rows)
        # scikit-learn's transformers refuse such a chunk, or divide by its weight.
        if (n_rows == 0 or (weights is not None and not weights.any())) and count_rows(X) == n_rows:
            return self._declare(classes)

        shared, routed = {"classes": classes, "sample_weight": sample_weight}, {}
        if get_config()["enable_metadata_routing"]:
            metadata = {name: params.pop(name) for name in list(params) if "__" not in name}
            if sample_weight is not None:
                metadata["sample_weight"], shared["sample_weight"] = sample_weight, None
            routed = route(self, metadata)
        locks = locks_of(self)
        with locks.learning:
            keep_encoded_rows_sparse(self)
            chunk_fit = self._chunk_fit = ChunkFit(locks, y, weights, routed)
            try:
                chunk_fit.fit_step(self, X, StepContext("", shared, params))
            except BaseException:
                uninterrupted(chunk_fit.undo)
                raise
            finally:
                self.__dict__.pop("_chunk_fit", None)
        return self

    def _declare(self, classes: ArrayLike | None) -> Self:
        """Pass the classes of an empty chunk on to our classifiers."""
        check_steps(self)
        for step in estimators_in(self) if classes is not None else ():
            if isinstance(step, StreamClassifier):
                step.partial_fit([], [], classes=classes)
        return self

    @available_if(lambda self: hasattr(self.steps[-1][1], "compact"))
    @excludes_learning
    def compact(self) -> Self:
        """Return a predict-only copy: frozen transformers, and the classifier's compact form.

        Its encoders keep only the words and categories that the scores depend on, and nothing of
        the order in which these came. So its inner columns may differ from this pipeline's.

        Returns
        -------
        StreamPipeline
            It takes the same input and gives the same scores. It has no ``partial_fit``, and
            ``fit`` leaves it as it is.
        """
        return type(self)(compact_steps(self))

    def set_output(self, *, transform: str | None = None) -> Self:
        """Set the container that the steps give, as ``Pipeline`` does.

        The rows of skonline's encoders stay sparse, also through later scalers and selectors.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, default=None
            The container. None changes nothing.

        Returns
        -------
        self : StreamPipeline
            This pipeline.
        """
        super().set_output(transform=transform)
        keep_encoded_rows_sparse(self)
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the routes of ``Pipeline``, and those of `partial_fit`.

        Returns
        -------
        MetadataRouter
            Which metadata each step requests.
        """
        return add_routes(super().get_metadata_routing(), self)

    def __copy__(self) -> Self:
        # The default would go through `__getstate__`, which copies the steps.
        copied = object.__new__(type(self))
        copied.__dict__.update(vars(self))
        copied.__dict__.pop("_chunk_fit", None)
        return copied

    @excludes_learning
    def __getstate__(self) -> dict[str, Any]:
        # The steps are written after this returns, when another thread may be changing them.
        chunk_fit, snapshot = self._chunk_fit, copy(self)
        snapshot.steps = deepcopy(self.steps)
        if chunk_fit is not None:  # The transformers may be ahead of the classifier.
            ids = map(id, estimators_in(self))
            chunk_fit.undo(dict(zip(ids, estimators_in(snapshot), strict=True)))
        return stamp(vars(snapshot) | {"_checksums": _array_checksums(snapshot)})

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(unstamp(state, self))
        with loading(self):
            found = _array_checksums(self)
            # An array may be gone: a step's own library is free to migrate it.
            for path, stored in self.__dict__.pop("_checksums", {}).items():
                if found.get(path, stored) != stored:
                    raise ValueError(f"the checksum of {path} does not match")
        keep_encoded_rows_sparse(self)

    def __sklearn_is_fitted__(self) -> bool:
        if self.steps and isinstance(self.steps[-1][1], Hasher):
            return is_fitted(self)
        return super().__sklearn_is_fitted__()


def _array_checksums(pipeline: Pipeline) -> dict[str, int]:
    """Return a checksum for each fitted array of each step, as other libraries keep none."""
    return {path: checksum({"array": array}) for path, array in _fitted_arrays(pipeline, "")}


def _fitted_arrays(step: Any, path: str) -> Iterator[tuple[str, np.ndarray]]:
    step = unfrozen(step)
    for name, value in getattr(step, "__dict__", {}).items():
        if name.endswith("_") and isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            yield path + name, value
    for name, part in named_parts(step, fitted=True):
        yield from _fitted_arrays(part, f"{path}{name}__")


def make_stream_pipeline(*steps: Any) -> StreamPipeline:
    """Build a :class:`StreamPipeline` whose steps are named after their classes, in lower case.

    Parameters
    ----------
    *steps : estimators
        The steps, in order. All but the last are transformers.

    Returns
    -------
    pipeline : StreamPipeline
        The pipeline.

    Examples
    --------
    >>> from sklearn.feature_extraction.text import HashingVectorizer
    >>> from sklearn.naive_bayes import MultinomialNB
    >>> from skonline.stream import make_stream_pipeline
    >>> model = make_stream_pipeline(HashingVectorizer(alternate_sign=False), MultinomialNB())
    >>> list(model.named_steps)
    ['hashingvectorizer', 'multinomialnb']
    >>> model = model.partial_fit(["win a prize"], ["spam"], classes=["ham", "spam"])
    >>> model = model.partial_fit(["lunch at noon"], ["ham"])
    >>> model.predict(["your prize"]).tolist()
    ['spam']
    """
    return StreamPipeline(make_pipeline(*steps).steps)
