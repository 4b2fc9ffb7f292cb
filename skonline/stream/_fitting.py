"""Taking one chunk through the steps of a pipeline, in a way that can be undone.

The transformers learn the whole chunk before the classifier sees any of it. The classifier may
then refuse the chunk, or be stopped after some of its rows. So each step that learns leaves an
entry in an undo log, which sets it back to the rows that the classifier has taken.
"""

from collections.abc import Callable
from copy import copy, deepcopy
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator

from skonline._estimators.base import StreamClassifier
from skonline._estimators.linear import LinearClassifier
from skonline._input.caller import warn_caller
from skonline._solver.interrupts import uninterrupted
from skonline._solver.locks import Locks, locks_of
from skonline.preprocessing._base import Encoder
from skonline.stream._rows import count_rows
from skonline.stream._steps import (
    check_steps,
    estimators_in,
    is_fitted,
    is_stateless,
    is_stream_pipeline,
    learns_by_chunks,
    named_parts,
    partial_fit_takes,
    set_output_widths,
    streams_through,
    swaps_columns,
    with_parts,
)
from skonline.stream._units import Rescaling, Units, checked_change, units_of

# ``undo(step, n_kept)`` leaves a step, or a copy of it, as if the chunk had had `n_kept` rows.
Undo = Callable[[Any, int], None]


class StepContext(NamedTuple):
    """Where a step stands in the pipeline, and the arguments that it is given there."""

    # The step's name, as "outer__inner".
    path: str
    # `classes` and `sample_weight`, which go to every step that takes them.
    shared: dict[str, Any]
    # Arguments for this step alone, or for its parts if they are named "part__argument".
    params: dict[str, Any]
    # Whether no later step needs this one's output.
    is_last: bool = True
    # Whether an earlier call has fitted the step. Not every transformer shows that by itself.
    was_fitted: bool = False

    def of_parts(self, names: list[str]) -> dict[str, "StepContext"]:
        """Return the context of each part of a composite step, with its share of the arguments."""
        shared = dict(self.shared)
        params: dict[str, dict[str, Any]] = {name: {} for name in names}
        for key, value in self.params.items():
            name, _, argument = key.partition("__")
            if key in shared:
                shared[key] = value
            elif name in params and argument:
                params[name][argument] = value
            else:
                raise TypeError(
                    f"partial_fit got an unexpected argument {key!r}. An argument for one step is "
                    f"named step__argument, where the step is one of {names}."
                )
        prefix = f"{self.path}__" if self.path else ""
        return {
            name: StepContext(prefix + name, shared, params[name], False, self.was_fitted)
            for name in names
        }


class ChunkFit:
    """One call of ``StreamPipeline.partial_fit``, with its undo log.

    `locks` are the pipeline's, and `routed` holds routed metadata by a step's path and method.
    """

    def __init__(self, locks: Locks, y: Any, weights: Any, routed: dict[str, Any]) -> None:
        self._locks, self._y, self._weights, self._routed = locks, y, weights, routed
        self._log: list[tuple[Any, Undo]] = []
        # Our classifier once the chunk has reached it, and the rows that it had learnt by then.
        self._classifier: StreamClassifier | None = None
        self._n_before = 0
        self._rescaling: Rescaling | None = None

    def fit_step(self, step: Any, X: Any, context: StepContext) -> Any:
        """Let a step learn from X if it can, and return its output unless it is the last."""
        if is_stream_pipeline(step):
            return self._fit_pipeline(step, X, context)
        if streams_through(step):
            return self._fit_side_by_side(step, X, context)
        if isinstance(step, Encoder) and not context.params:
            return self._fit_encoder(step, X, context)
        routed = self._routed.get(context.path, {})
        if learns_by_chunks(step) and (context.is_last or not swaps_columns(step)):
            arguments = _shared_with(step, context) | routed.get("partial_fit", {}) | context.params
            if context.is_last and hasattr(step, "predict"):
                return self._fit_predictor(step, X, arguments)
            self._fit_transformer(step, X, arguments)
        elif not context.was_fitted and _awaits_first_fit(step):
            _warn_of_first_fit(context.path, step)
            with self._locks.queue, self._locks.state:
                self._log_first_fit(step)
                if not context.is_last and hasattr(step, "fit_transform"):
                    # With fit and then transform, a target encoder would leak the labels.
                    arguments = routed.get("fit_transform", {}) | context.params
                    return step.fit_transform(X, self._y, **arguments)
                step.fit(X, self._y, **routed.get("fit", {}) | context.params)
        return None if context.is_last else step.transform(X, **routed.get("transform", {}))

    def undo(self, copies: dict[int, Any] | None = None) -> None:
        """Leave the transformers with just the rows that the classifier has taken.

        Given `copies` of the steps, by the `id` of their originals, it changes those instead.
        """

        def target(step: Any) -> Any:
            return step if copies is None else copies.get(id(step))

        with self._locks.queue, self._locks.state:
            n_kept = self._rows_taken(target(self._classifier))
            if not n_kept or n_kept != count_rows(self._y):
                for step, undo in reversed(self._log):
                    if target(step) is not None:
                        undo(target(step), n_kept)
                if done := self._rescaling:
                    done.undo(target(done.classifier), target(done.scaler), n_kept)
            if copies is None:
                self._log, self._rescaling = [], None

    def _rows_taken(self, classifier: StreamClassifier | None) -> int:
        """Return how far our classifier, or a copy of it, has come in the chunk."""
        n_learnt = 0 if classifier is None else _rows_seen(classifier) - self._n_before
        if n_learnt and self._weights is not None:  # It does not count rows of weight 0.
            return int(np.flatnonzero(self._weights)[n_learnt - 1]) + 1
        return n_learnt

    def _fit_pipeline(self, pipeline: Any, X: Any, context: StepContext) -> Any:
        check_steps(pipeline)
        steps = list(named_parts(pipeline))
        contexts = context.of_parts([name for name, _ in steps])
        for index, (name, step) in enumerate(steps, start=1):
            later = [other for _, other in steps[index:]]
            # A later step can only have learnt from the output of a fitted one.
            was_fitted = context.was_fitted or (
                not learns_by_chunks(step)
                and any(is_fitted(other) for other in later if not is_stateless(other))
            )
            is_last = context.is_last and not later
            own = contexts[name]._replace(is_last=is_last, was_fitted=was_fitted)
            units = units_of(step)
            X = self.fit_step(step, X, own)
            if units and len(later) == 1 and isinstance(later[0], LinearClassifier):
                self._pass_on_units(step, units, X, later[0])
        return X

    def _pass_on_units(self, scaler: Any, old: Units, X: Any, classifier: LinearClassifier) -> None:
        """Have a classifier follow the new units of a scaler, which has just given X."""
        new = units_of(scaler)
        if not (new and is_fitted(classifier) and (change := checked_change(old, new, X))):
            return

        def rescale() -> None:
            with self._locks.queue, self._locks.state:
                before = classifier._rescale(change)
                self._rescaling = Rescaling(classifier, scaler, new, change.rounding, before)

        uninterrupted(rescale)

    def _fit_side_by_side(self, step: Any, X: Any, context: StepContext) -> Any:
        """Stream through a `ColumnTransformer` or a `FeatureUnion`, which lack ``partial_fit``."""
        if is_fitted(step):
            return self._fit_parts(step, X, context._replace(was_fitted=True))[0]
        if not isinstance(step, ColumnTransformer):
            return self._fit_parts(step, X, context)[0]
        # Only `fit` settles which columns go to which part, and whether the output is sparse.
        # It knows nothing of our weights and classes, so the parts then start again.
        with self._locks.queue, self._locks.state:
            self._log_first_fit(step)
            step.fit(X, self._y)
            fitted = dict(named_parts(step, fitted=True))
            fresh = {name: clone(fitted[name]) for name, _ in named_parts(step) if name in fitted}
            step.transformers_ = with_parts(step.transformers_, fresh)
        output, widths = self._fit_parts(step, X, context)
        set_output_widths(step, widths)
        return output

    def _fit_parts(self, step: Any, X: Any, context: StepContext) -> tuple[Any, dict[str, int]]:
        """Return the output of parts that stand side by side, and the width of each by name.

        A shallow copy of `step` selects the columns and stacks the outputs, as in ``predict``. In
        that copy, each part learns before it transforms.
        """
        contexts = context.of_parts([name for name, _ in named_parts(step)])
        learning = {
            name: _LearningPart(part, partial(self.fit_step, context=contexts[name]))
            for name, part in named_parts(step, fitted=True)
            if name in contexts  # A fitted "passthrough" is a transformer with nothing to learn.
        }
        view = copy(step)
        view.n_jobs = None  # In another process, a copy of the part would learn.
        if isinstance(step, ColumnTransformer):
            view.transformers_ = with_parts(step.transformers_, learning)
            output = view.transform(X)
        else:
            view.transformer_list = with_parts(step.transformer_list, learning)
            output = view.fit_transform(X, self._y)
        return output, {name: part.width for name, part in learning.items()}

    def _fit_encoder(self, encoder: Encoder, X: Any, context: StepContext) -> Any:
        """Our encoders can take back an update, which spares us a copy of their vocabulary."""

        def apply() -> None:
            with self._locks.queue, self._locks.state:
                update.apply(encoder)
                self._log.append((encoder, update.rewind))

        with locks_of(encoder).learning:
            update = encoder._update(X, self._weights)
            uninterrupted(apply)
            return None if context.is_last else update.encoded(as_of_each_row=True)

    def _fit_transformer(self, step: Any, X: Any, arguments: dict[str, Any]) -> None:
        before = deepcopy(vars(step)) if is_fitted(step) else dict(vars(step))

        def undo(target: Any, n_kept: int) -> None:
            target.__dict__ = deepcopy(before) if n_kept or target is not step else before
            if n_kept:
                head = partial(_head, n_rows=count_rows(X), n_kept=n_kept)
                kept = {name: v if name == "classes" else head(v) for name, v in arguments.items()}
                target.partial_fit(head(X), head(self._y), **kept)

        with self._locks.queue, self._locks.state:
            self._log.append((step, undo))
            step.partial_fit(X, self._y, **arguments)

    def _fit_predictor(self, step: Any, X: Any, arguments: dict[str, Any]) -> None:
        if isinstance(step, StreamClassifier):  # It looks after threads and signals itself.
            self._n_before, self._weights = _rows_seen(step), arguments.get("sample_weight")
            self._classifier = step
            step.partial_fit(X, self._y, **arguments)
            return
        config = get_config()  # It belongs to this thread, and `learn` runs in another.

        def learn() -> None:
            with config_context(**config), self._locks.queue, self._locks.state:
                if not is_fitted(step):
                    self._log_first_fit(step)
                step.partial_fit(X, self._y, **arguments)
                self._log.clear()

        # Another library's predictor does not tell how far it has come, so it must finish.
        uninterrupted(learn)

    def _log_first_fit(self, step: Any) -> None:
        for each in estimators_in(step):
            self._log.append((each, partial(_undo_first_fit, dict(vars(each)))))


class _LearningPart(BaseEstimator):
    """A transformer whose `transform` is ``fit_step(part, X)``, so that `part` learns from X."""

    # The number of columns in the output, once there is one.
    width = 0

    def __init__(self, part: Any, fit_step: Callable[[Any, Any], Any]) -> None:
        self.part, self.fit_step = part, fit_step

    def transform(self, X: Any) -> Any:
        output = self.fit_step(self.part, X)
        self.width = np.shape(output)[-1]
        return output

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        return self.transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        return self.part.get_feature_names_out(input_features)


def _undo_first_fit(attributes: dict[str, Any], step: Any, n_kept: int) -> None:
    """Give a step its old attributes back, unless the classifier has learnt from its output."""
    if not n_kept:
        step.__dict__ = dict(attributes)


def _rows_seen(classifier: StreamClassifier) -> int:
    return getattr(classifier, "n_samples_seen_", 0)


def _head(values: Any, n_rows: int | None, n_kept: int) -> Any:
    """Return the first rows of an argument that has an entry for each row, and any other as is."""
    if isinstance(values, str | dict) or count_rows(values) != n_rows:
        return values
    return (values.tocsr() if issparse(values) else getattr(values, "iloc", values))[:n_kept]


def _shared_with(step: Any, context: StepContext) -> dict[str, Any]:
    """Return those of `classes` and `sample_weight` that a step is given."""
    # A predictor gets both, so that one which cannot weigh rows raises an error.
    is_predictor = not hasattr(step, "transform")
    return {
        name: value
        for name, value in context.shared.items()
        if value is not None and (is_predictor or partial_fit_takes(step, name))
    }


def _awaits_first_fit(step: Any) -> bool:
    """Tell whether a step that cannot learn by chunks is to be fitted on this one."""
    if isinstance(step, FrozenEstimator):
        return False
    if is_stateless(step):  # Fitting only checks its parameters and records the columns.
        return not hasattr(step, "n_features_in_")
    return not is_fitted(step)


def _warn_of_first_fit(path: str, step: Any) -> None:
    if not is_stateless(step):
        cause = "would swap its columns" if learns_by_chunks(step) else "has no partial_fit"
        warn_caller(
            f"Step {path!r} ({type(step).__name__}) {cause}, so it is fitted on the first chunk "
            "alone and will not learn from later ones. To choose its rows yourself, fit it first "
            "and wrap it in sklearn.frozen.FrozenEstimator."
        )
