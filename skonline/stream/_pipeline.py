"""A pipeline that learns one chunk at a time."""

from collections.abc import Callable
from copy import copy, deepcopy
from functools import wraps
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if

from skonline._estimators.base import StreamClassifier
from skonline._input.scores import check_weights
from skonline._persistence import loading, stored_as
from skonline._solver.interrupts import HeldSignals
from skonline._solver.locks import excludes_learning, locks_of
from skonline.stream._chunks import count_rows
from skonline.stream._lesson import Lesson, Place
from skonline.stream._routing import add_routes, route
from skonline.stream._safeguards import all_or_nothing, array_checksums
from skonline.stream._steps import (
    Hasher,
    check_steps,
    estimators_in,
    is_fitted,
    is_stateless,
    learns_by_chunks,
)
from skonline.stream._stored import StoredEstimator

# The chunk that each pipeline is learning from now, by the pipeline's id.
_LESSONS: dict[int, Lesson] = {}


def _inherited(name: str, guard: Callable[[Any], Any]) -> Any:
    """Return a method of `Pipeline` under a guard, available wherever the original is."""

    @wraps(getattr(Pipeline, name))
    def method(self: "StreamPipeline", *arguments: Any, **keywords: Any) -> Any:
        return getattr(super(StreamPipeline, self), name)(*arguments, **keywords)

    return available_if(lambda self: getattr(super(StreamPipeline, self), name))(guard(method))


def _last_step_can_stream(pipeline: Pipeline) -> bool:
    last = pipeline.steps[-1][1]
    return learns_by_chunks(last) or hasattr(last, "transform") or is_stateless(last)


@stored_as("skonline.stream")
class StreamPipeline(Pipeline, StoredEstimator):
    """A :class:`~sklearn.pipeline.Pipeline` with ``partial_fit``.

    Each chunk goes through the steps in order:

    - A step that has ``partial_fit`` learns from the chunk, and then transforms it.
    - A ``ColumnTransformer`` or ``FeatureUnion`` treats each of its parts by these rules.
    - A stateless step, or one in a :class:`~sklearn.frozen.FrozenEstimator`, only transforms.
    - Any other transformer is fitted on the first chunk, with a warning, unless it is fitted
      already. It stays as it is from then on.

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

    # Not inherited, as the defaults of `Pipeline` change between releases of scikit-learn.
    def __init__(
        self,
        steps: list[tuple[str, Any]],
        *,
        transform_input: list[str] | None = None,
        memory: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(steps, transform_input=transform_input, memory=memory, verbose=verbose)

    fit = _inherited("fit", all_or_nothing)
    fit_predict = _inherited("fit_predict", all_or_nothing)
    fit_transform = _inherited("fit_transform", all_or_nothing)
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
            lesson = _LESSONS[id(self)] = Lesson(locks, y, weights, routed)
            try:
                lesson.teach(self, X, Place("", shared, params))
            except BaseException:
                with HeldSignals(), locks.queue, locks.state:
                    _LESSONS.pop(id(self)).rewind()
                raise
            finally:
                _LESSONS.pop(id(self), None)
        return self

    def _declare(self, classes: ArrayLike | None) -> Self:
        """Pass on the one thing that a chunk without rows can bring."""
        check_steps(self)
        for step in estimators_in(self) if classes is not None else ():
            if isinstance(step, StreamClassifier):
                step.partial_fit([], [], classes=classes)
        return self

    @available_if(lambda self: hasattr(self.steps[-1][1], "compact"))
    @excludes_learning
    def compact(self) -> Self:
        """Return a predict-only copy: frozen transformers, and the classifier's compact form.

        Returns
        -------
        StreamPipeline
            It takes the same input and gives the same scores. It has no ``partial_fit``, and
            ``fit`` leaves it as it is.
        """
        *transformers, (last_name, last) = self.steps
        compact = last.compact()
        steps = [
            (name, step if is_stateless(step) else FrozenEstimator(step))
            for name, step in deepcopy(transformers)
        ]
        return type(self)([*steps, (last_name, compact)])

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the routes of ``Pipeline``, and those of `partial_fit`.

        Returns
        -------
        MetadataRouter
            Which metadata each step requests.
        """
        return add_routes(super().get_metadata_routing(), self)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self))
        return twin

    @excludes_learning
    def __getstate__(self) -> dict[str, Any]:
        # The steps are written after this returns, when another thread may be changing them.
        lesson, twin = _LESSONS.get(id(self)), copy(self)
        twin.steps = deepcopy(self.steps)
        if lesson is not None:
            copies = dict(zip(map(id, estimators_in(self)), estimators_in(twin), strict=True))
            lesson.rewind(lambda step: copies.get(id(step)))
        twin._checksums = array_checksums(twin)
        return super(StreamPipeline, twin).__getstate__()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        with loading(self):
            found = array_checksums(self)
            # An array may be gone: a step's own library is free to migrate it.
            for path, stored in self.__dict__.pop("_checksums", {}).items():
                if found.get(path, stored) != stored:
                    raise ValueError(f"the checksum of {path} does not match")

    def __sklearn_is_fitted__(self) -> bool:
        if self.steps and isinstance(self.steps[-1][1], Hasher):
            return is_fitted(self)
        return super().__sklearn_is_fitted__()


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
