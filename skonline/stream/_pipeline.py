"""A pipeline that learns one chunk at a time."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.utils.metaestimators import available_if

from skonline._input.scores import check_weights
from skonline._persistence import stored_as
from skonline.stream._chunks import count_rows
from skonline.stream._steps import (
    Hasher,
    is_fitted,
    is_placeholder,
    is_stateless,
    learns_by_chunks,
    partial_fit_takes,
    swaps_columns,
)
from skonline.stream._stored import StoredEstimator


def _last_step_can_stream(pipeline: Pipeline) -> bool:
    last = pipeline.steps[-1][1]
    return learns_by_chunks(last) or hasattr(last, "transform") or is_stateless(last)


@stored_as("skonline.stream")
class StreamPipeline(Pipeline, StoredEstimator):
    """A :class:`~sklearn.pipeline.Pipeline` with ``partial_fit``.

    Each chunk goes through the steps in order:

    - A step that has ``partial_fit`` learns from the chunk, and then transforms it.
    - A stateless step, or one in a :class:`~sklearn.frozen.FrozenEstimator`, only transforms.
    - Any other transformer is fitted on the first chunk, with a warning, unless it is fitted
      already. It stays as it is from then on.

    ``fit``, ``predict`` and the other methods are those of ``Pipeline``.

    Parameters
    ----------
    steps : list of (str, estimator)
        The steps, in order. All but the last are transformers.
    transform_input : list of str, default=None
        As in ``Pipeline``. Not used by ``partial_fit``.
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
        is not copied: skonline's estimators check a whole chunk before they learn from it.

        Parameters
        ----------
        X : array-like, sparse matrix, frame or list
            The rows, as the first step takes them. An empty chunk changes nothing.
        y : array-like of shape (n_samples,), default=None
            The labels.
        classes : array-like, default=None
            All labels of the stream. Classifiers need them in the first call.
        sample_weight : array-like of shape (n_samples,), default=None
            Goes to the final predictor, and to each transformer whose ``partial_fit`` takes it.
        **params : dict
            Arguments for the fitting of single steps, each named ``step__argument``.

        Returns
        -------
        self : StreamPipeline
            This pipeline.
        """
        self._check_stream_steps()
        steps = [(name, step) for name, step in self.steps if not is_placeholder(step)]
        own_params = _params_by_step(params, [name for name, _ in steps])
        n_rows = count_rows(X if y is None else y)
        weights = sample_weight
        is_absent = n_rows == 0
        if sample_weight is not None and n_rows is not None:
            weights = check_weights(sample_weight, n_rows)
            is_absent = not weights.any()
        # scikit-learn's transformers refuse such a chunk, or divide by its weight.
        if is_absent and count_rows(X) == n_rows:
            return self

        shared = {"classes": classes, "sample_weight": weights}
        with _restored_on_error(self):
            for index, (name, step) in enumerate(steps):
                later = [other for _, other in steps[index + 1 :]]
                if learns_by_chunks(step):
                    step.partial_fit(X, y, **_arguments_for(step, shared) | own_params[name])
                elif _awaits_first_fit(step, later):
                    _warn_of_first_fit(name, step)
                    if later and hasattr(step, "fit_transform"):
                        # Not fit and then transform: a target encoder would leak the labels.
                        X = step.fit_transform(X, y, **own_params[name])
                        continue
                    step.fit(X, y, **own_params[name])
                if later:
                    X = step.transform(X)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        if self.steps and isinstance(self.steps[-1][1], Hasher):
            return is_fitted(self)
        return super().__sklearn_is_fitted__()

    def _check_stream_steps(self) -> None:
        names = [name for name, _ in self.steps]
        if len(set(names)) < len(names):
            raise ValueError(f"The names of the steps must be unique; got {names}.")
        for name, step in self.steps[:-1]:
            if step is None or step == "passthrough":
                continue
            if not (hasattr(step, "fit") and hasattr(step, "transform")):
                raise TypeError(
                    f"Step {name!r} is not the last, so it must have fit and transform, or be "
                    f"'passthrough'; got {step!r}."
                )
            if swaps_columns(step):
                raise ValueError(
                    f"Step {name!r} ({type(step).__name__}) swaps its selected columns as it "
                    "learns, so the weights of the steps after it would lose their meaning. Make "
                    "it the last step, or fit it first and wrap it in "
                    "sklearn.frozen.FrozenEstimator."
                )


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


def _params_by_step(params: dict[str, Any], names: list[str]) -> dict[str, dict[str, Any]]:
    by_step: dict[str, dict[str, Any]] = {name: {} for name in names}
    for key, value in params.items():
        name, _, argument = key.partition("__")
        if name not in by_step or not argument:
            raise TypeError(
                f"partial_fit got an unexpected argument {key!r}. An argument for one step is "
                f"named step__argument, where the step is one of {names}."
            )
        by_step[name][argument] = value
    return by_step


def _arguments_for(step: Any, shared: dict[str, Any]) -> dict[str, Any]:
    # A predictor gets everything: if it cannot weigh rows, that must be an error, not a silence.
    is_predictor = not hasattr(step, "transform")
    return {
        name: value
        for name, value in shared.items()
        if value is not None and (is_predictor or partial_fit_takes(step, name))
    }


def _awaits_first_fit(step: Any, later: list[Any]) -> bool:
    """Tell whether a step that cannot learn by chunks is to be fitted on this one."""
    if isinstance(step, FrozenEstimator):
        return False
    # Not every transformer shows that it is fitted, but a later step that has learnt does.
    if any(is_fitted(other) for other in later if not is_stateless(other)):
        return False
    if is_stateless(step):  # Fitting only checks its parameters and records the columns.
        return not hasattr(step, "n_features_in_")
    return not is_fitted(step)


def _warn_of_first_fit(name: str, step: Any) -> None:
    if not is_stateless(step):
        warnings.warn(
            f"Step {name!r} ({type(step).__name__}) has no partial_fit, so it is fitted on the "
            "first chunk alone and will not learn from later ones. To choose its rows yourself, "
            "fit it first and wrap it in sklearn.frozen.FrozenEstimator.",
            UserWarning,
            stacklevel=3,
        )


@contextmanager
def _restored_on_error(pipeline: Pipeline) -> Iterator[None]:
    """Undo a failed call in place, since the caller may hold references to the steps."""
    snapshots = list(_snapshots(pipeline))
    try:
        yield
    except Exception:
        for step, attributes in snapshots:
            vars(step).clear()
            vars(step).update(attributes)
        raise


def _snapshots(step: Any, is_last: bool = True) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Yield each estimator in `step` that a chunk may change, with its present attributes."""
    if is_placeholder(step) or isinstance(step, FrozenEstimator):
        return
    if isinstance(step, Pipeline):
        for index, (_, part) in enumerate(step.steps, start=1):
            yield from _snapshots(part, is_last and index == len(step.steps))
    elif isinstance(step, FeatureUnion):  # It fits its parts in place, as a pipeline does.
        for _, part in step.transformer_list:
            yield from _snapshots(part, is_last=False)
    elif not learns_by_chunks(step) or is_stateless(step) or not is_fitted(step):
        # At most a first fit lies ahead, which sets attributes but alters none in place.
        yield step, dict(vars(step))
    elif not (is_last and hasattr(step, "predict")):
        yield step, deepcopy(vars(step))
