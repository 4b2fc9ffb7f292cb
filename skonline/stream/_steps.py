"""Looking into any estimator: its parts, whether it learns by chunks, and what it takes."""

import inspect
from collections.abc import Iterator
from typing import Any

from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.feature_selection import SelectFromModel, SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from skonline.preprocessing._base import Encoder

# These need no fitting, but early releases of scikit-learn do not tag them so.
Hasher = HashingVectorizer | FeatureHasher
# Given sparse rows, these steps give sparse rows.
_KeepsSparse = OneToOneFeatureMixin | SelectorMixin | FunctionTransformer


def is_placeholder(step: Any) -> bool:
    """Tell whether `step` is None, "passthrough" or "drop"."""
    return step is None or isinstance(step, str)


def named_parts(step: Any, *, fitted: bool = False) -> Iterator[tuple[str, Any]]:
    """Yield the estimators in a composite step, with their names.

    A `ColumnTransformer` fits clones of the parts that it was given. `fitted` asks for those.
    """
    parts: Any = ()
    if isinstance(step, Pipeline):
        parts = step.steps
    elif isinstance(step, FeatureUnion):
        parts = step.transformer_list
    elif isinstance(step, ColumnTransformer) and fitted:
        parts = getattr(step, "transformers_", ())
    elif isinstance(step, ColumnTransformer):
        parts = [*step.transformers, ("remainder", step.remainder)]
    return ((name, part) for name, part, *_ in parts if not is_placeholder(part))


def with_parts(entries: list[tuple[Any, ...]], parts: dict[str, Any]) -> list[tuple[Any, ...]]:
    """Return a list such as ``transformers_`` with some estimators replaced, by their names."""
    return [
        (name, part if is_placeholder(part) else parts.get(name, part), *rest)
        for name, part, *rest in entries
    ]


def set_output_widths(step: ColumnTransformer, widths: dict[str, int]) -> None:
    """Bring ``output_indices_`` up to date with new parts, whose widths are given by name."""
    spans, start = dict(step.output_indices_), 0
    for name, *_ in step.transformers_:
        width = widths.get(name, spans[name].stop - spans[name].start)
        spans[name] = slice(start, start + width) if width else slice(0, 0)
        start += width
    step.output_indices_ = spans


def unfrozen(step: Any) -> Any:
    """Return the model in a `FrozenEstimator`, and any other step as it is."""
    return unfrozen(step.estimator) if isinstance(step, FrozenEstimator) else step


def estimators_in(step: Any) -> Iterator[Any]:
    """Yield `step` and all that it holds, but for what is frozen."""
    if hasattr(step, "fit") and not isinstance(step, FrozenEstimator | type):
        yield step
        for _, part in named_parts(step, fitted=True):
            yield from estimators_in(part)


def is_stateless(step: Any) -> bool:
    """Tell whether fitting `step` takes nothing from the values in X."""
    if is_placeholder(step) or isinstance(step, FrozenEstimator | Hasher):
        return True
    if isinstance(step, Pipeline | FeatureUnion | ColumnTransformer):
        return all(is_stateless(part) for _, part in named_parts(step))
    return hasattr(step, "__sklearn_tags__") and not get_tags(step).requires_fit


def learns_by_chunks(step: Any) -> bool:
    """Tell whether `step` is to be given each chunk.

    ``hasattr`` is not enough: a `FrozenEstimator` forwards ``partial_fit`` to the model inside.
    """
    return hasattr(step, "partial_fit") and not isinstance(step, FrozenEstimator)


def is_stream_pipeline(step: Any) -> bool:
    """Tell whether `step` is a `StreamPipeline` that can learn. Its module imports this one."""
    return hasattr(type(step), "_chunk_fit") and learns_by_chunks(step)


def streams_through(step: Any) -> bool:
    """Tell whether `step` sets parts side by side, and one of them learns by chunks."""
    return isinstance(step, ColumnTransformer | FeatureUnion) and any(
        streams_through(part) or (learns_by_chunks(part) and not is_stateless(part))
        for _, part in named_parts(step)
    )


def is_fitted(step: Any) -> bool:
    """Tell whether `step` has been fitted, also when it does not inherit from `BaseEstimator`."""
    if isinstance(step, Pipeline | FeatureUnion):  # scikit-learn asks one part, maybe stateless.
        return all(is_stateless(part) or is_fitted(part) for _, part in named_parts(step))
    if not hasattr(step, "__sklearn_tags__"):
        return any(name.endswith("_") for name in vars(step))
    try:
        check_is_fitted(step)
    except NotFittedError:
        return False
    return True


def swaps_columns(step: Any) -> bool:
    """Tell whether the columns that `step` puts out can change from one chunk to the next."""
    if not learns_by_chunks(step):
        return False
    if isinstance(step, Pipeline):
        return swaps_columns(step.steps[-1][1])
    if isinstance(step, SelectFromModel):  # Its threshold selects even without a budget.
        return True
    return isinstance(step, SelectorMixin) and getattr(step, "max_features", None) is not None


def check_steps(pipeline: Pipeline) -> None:
    """Refuse steps that cannot stream in this order."""
    names = [name for name, _ in pipeline.steps]
    if len(set(names)) < len(names):
        raise ValueError(f"The names of the steps must be unique; got {names}.")
    for name, step in pipeline.steps[:-1]:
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


def partial_fit_takes(step: Any, argument: str) -> bool:
    """Tell whether ``step.partial_fit`` names `argument`, or forwards it to a model inside."""
    if isinstance(step, SelectFromModel):
        return partial_fit_takes(step.estimator, argument)
    return argument in inspect.signature(step.partial_fit).parameters


def keep_encoded_rows_sparse(step: Any, is_encoded: bool = False) -> bool:
    """Turn frame output off wherever an encoder's rows pass, and tell whether `step` gives such.

    No frame can hold those rows: they are sparse, and their columns get names as the stream goes
    on. `is_encoded` tells whether the input of `step` is such rows.
    """
    step = unfrozen(step)
    if isinstance(step, Pipeline):
        for _, part in named_parts(step):
            is_encoded = keep_encoded_rows_sparse(part, is_encoded)
        return is_encoded
    if isinstance(step, ColumnTransformer | FeatureUnion):
        parts = [*named_parts(step), *named_parts(step, fitted=True)]
        by_part = [keep_encoded_rows_sparse(part, is_encoded) for _, part in parts]
        is_encoded = is_encoded or any(by_part)
    elif not isinstance(step, _KeepsSparse):
        return isinstance(step, Encoder)
    if is_encoded:
        set_default_output(step)
    return is_encoded


def set_default_output(step: Any) -> Any:
    """Make a step give arrays or sparse matrices, and return it.

    Unlike ``set_output``, it leaves the earlier steps of a pipeline alone, as they may have to
    hand a frame on.
    """
    model = unfrozen(step)
    if isinstance(model, Pipeline):
        set_default_output(model.steps[-1][1])
    elif isinstance(model, ColumnTransformer | FeatureUnion):
        TransformerMixin.set_output(model, transform="default")
        for _, part in [*named_parts(model), *named_parts(model, fitted=True)]:
            set_default_output(part)
    elif hasattr(model, "set_output"):
        model.set_output(transform="default")
    return step
