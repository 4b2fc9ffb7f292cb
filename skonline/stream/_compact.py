"""The predict-only copy of a pipeline, which holds only the words and categories that it needs.

An encoder numbers its categories as they arrive, so even the numbers tell which ones came in the
same row. Its copy therefore sorts them, and the later steps have to follow. That takes two passes:

- backwards from the classifier, to find which columns each step's output must have (`Demand`);
- forwards, to copy each step for the columns that the copy before it gives.

A copy's columns are described by `kept`, an ndarray of shape (n_columns,): its column j stands for
column ``kept[j]`` of the original. None means that they are the original's.
"""

from copy import copy, deepcopy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.feature_selection import SelectorMixin, VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import (
    Binarizer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    RobustScaler,
    StandardScaler,
)

from skonline._estimators.compact import CompactClassifier
from skonline.preprocessing._base import Encoder
from skonline.stream._steps import (
    Hasher,
    is_placeholder,
    is_stateless,
    named_parts,
    set_default_output,
    set_output_widths,
    unfrozen,
    with_parts,
)

# Each output column of these steps depends on the same input column alone.
_ByColumn = Binarizer | MaxAbsScaler | MinMaxScaler | RobustScaler | StandardScaler
# These keep the columns too, but divide by a norm of the whole row.
_ByRow = Normalizer | TfidfTransformer

Kept = NDArray[np.intp] | None


class Demand(NamedTuple):
    """What the later steps ask of a step's output. None stands for all columns, where they are."""

    # Of shape (n_columns,): whether the scores depend on each column.
    needed: NDArray[np.bool_]
    # Whether the later steps can follow if columns are dropped or reordered.
    may_move: bool = True


def compact_steps(pipeline: Pipeline) -> list[tuple[str, Any]]:
    """Return the steps of a predict-only copy: frozen transformers, and a compact classifier."""
    *transformers, (last_name, last) = pipeline.steps
    (*copies, classifier), _ = _copy_chain([*transformers, (last_name, last.compact())], None, None)
    frozen = [(name, s if is_stateless(s) else FrozenEstimator(s)) for name, s in copies]
    return [*frozen, classifier]


def _demand_on_input(step: Any, demand: Demand | None) -> Demand | None:
    """Return what a step asks of its input, given what is asked of its output."""
    step = unfrozen(step)
    if isinstance(step, Pipeline):
        for _, part in reversed(step.steps):
            demand = _demand_on_input(part, demand)
        return demand
    if isinstance(step, CompactClassifier):
        needed = np.zeros(step.n_features_in_, bool)
        needed[step.columns_] = True
        return Demand(needed)
    if isinstance(step, TruncatedSVD):
        return Demand(np.ones(step.n_features_in_, bool))
    if isinstance(step, SelectorMixin):
        needed = np.array(step.get_support())
        if demand is not None:
            needed[np.flatnonzero(needed)] = demand.needed
        return Demand(needed, demand is not None and demand.may_move)
    if demand is not None and isinstance(step, _ByRow):
        return demand._replace(needed=np.ones_like(demand.needed))
    return demand if is_placeholder(step) or isinstance(step, _ByColumn) else None


def _copy_chain(
    steps: list[tuple[str, Any]], kept: Kept, demand: Demand | None
) -> tuple[list[tuple[str, Any]], Kept]:
    """Copy steps that follow each other, as `_copy_step` copies one."""
    demands = [demand]
    for _, step in reversed(steps[1:]):
        demands.insert(0, _demand_on_input(step, demands[0]))
    copies = []
    for (name, step), on_output in zip(steps, demands, strict=True):
        copied, kept = _copy_step(step, kept, on_output)
        copies.append((name, copied))
    return copies, kept


def _copy_step(step: Any, kept: Kept, demand: Demand | None) -> tuple[Any, Kept]:
    """Return a copy of a step that takes the columns `kept` and meets `demand`, and its columns."""
    if is_placeholder(step):
        return step, kept
    if isinstance(step, FrozenEstimator):
        copied, kept = _copy_step(step.estimator, kept, demand)
        return FrozenEstimator(copied), kept
    if isinstance(step, Pipeline):
        copied = copy(step)
        copied.steps, kept = _copy_chain(step.steps, kept, demand)
        return copied, kept
    if isinstance(step, ColumnTransformer | FeatureUnion):
        return _copy_side_by_side(step, demand)
    if isinstance(step, Encoder):
        needed, may_move = demand or Demand(np.ones(step._n_features_out, bool), may_move=False)
        copied, kept = step._compact(needed, keep_places=not may_move)
        return copied, kept if may_move else None
    if kept is not None and isinstance(step, CompactClassifier):
        return step._on_columns(kept), None
    if kept is not None and isinstance(step, _ByColumn | _ByRow | TruncatedSVD):
        return _copy_for_columns(step, kept, demand)
    if demand is not None and demand.may_move:
        if isinstance(step, SelectorMixin):
            return _copy_selector(step, kept, demand)
        if isinstance(step, CountVectorizer):
            return _copy_vectorizer(step, demand.needed)
        if isinstance(step, OneHotEncoder) and not (step.min_frequency or step.max_categories):
            return _copy_one_hot_encoder(step, demand.needed)
    return deepcopy(step), None


def _copy_for_columns(step: Any, kept: NDArray[np.intp], demand: Demand | None) -> tuple[Any, Kept]:
    """Copy a step whose fitted arrays have an entry for each input column along their last axis.

    The entries of the columns that are not needed become 1.
    """
    on_input, copied = _demand_on_input(step, demand), deepcopy(step)
    assert on_input is not None
    vars(copied).pop("feature_names_in_", None)
    for name, value in vars(copied).items():
        if isinstance(value, np.ndarray) and value.shape[-1:] == on_input.needed.shape:
            setattr(copied, name, np.where(on_input.needed, value, 1)[..., kept])
    copied.n_features_in_ = len(kept)
    return (copied, None) if isinstance(step, TruncatedSVD) else (set_default_output(copied), kept)


def _copy_selector(selector: Any, kept: Kept, demand: Demand) -> tuple[Any, Kept]:
    """Return a plain selector of the needed columns. The original may hold some of its rows."""
    selected = selector.get_support(indices=True)
    inputs = np.arange(len(selector.get_support())) if kept is None else kept
    # A selector must keep a column, even for a classifier that uses none.
    needed = np.isin(inputs, selected[demand.needed] if demand.needed.any() else inputs[0])
    # Between these two rows, just the needed columns vary.
    copied = VarianceThreshold().fit(csr_matrix([needed, np.zeros_like(needed)], dtype=float))
    if kept is None and hasattr(selector, "feature_names_in_"):
        copied.feature_names_in_ = selector.feature_names_in_.copy()
    outputs = np.searchsorted(selected[:-1], inputs[needed])
    return set_default_output(copied), outputs


def _copy_vectorizer(vectorizer: Any, needed: NDArray[np.bool_]) -> tuple[Any, Kept]:
    """Copy one of scikit-learn's vectorizers, whose vocabulary is a dict in order of arrival."""
    copied, words = deepcopy(vectorizer), vectorizer.get_feature_names_out()
    # With tf-idf, every word counts in the norm of a row.
    kept = np.flatnonzero(needed | isinstance(vectorizer, TfidfVectorizer))
    copied.vocabulary = None
    copied.vocabulary_ = {word: column for column, word in enumerate(words[kept])} or {"": 0}
    return copied, kept if len(kept) else np.zeros(1, np.intp)


def _copy_one_hot_encoder(encoder: Any, needed: NDArray[np.bool_]) -> tuple[Any, Kept]:
    """Return an encoder that knows the needed categories, and ignores all others."""
    categories, kept, start = [], [], 0
    for column, known in enumerate(encoder.categories_):
        if encoder.drop_idx_ is not None and encoder.drop_idx_[column] is not None:
            known = np.delete(known, encoder.drop_idx_[column])
        if len(places := np.flatnonzero(needed[start : start + len(known)])):
            categories.append(known[places])
            kept.append(start + places)
        else:  # Each column must have a category, so it gets a blank one that no later step reads.
            categories.append(
                np.array([""], object) if known.dtype == object else np.zeros(1, known.dtype)
            )
            kept.append(np.flatnonzero(~needed)[:1])
        start += len(known)
    options = {"sparse_output": encoder.sparse_output, "dtype": encoder.dtype}
    copied = OneHotEncoder(categories=categories, handle_unknown="ignore", **options)
    copied.fit(np.array([[known[0] for known in categories]], object))
    copied.categories_ = categories  # Fitting on a row of objects has lost their types.
    if hasattr(encoder, "feature_names_in_"):
        copied.feature_names_in_ = encoder.feature_names_in_.copy()
    return set_default_output(copied), np.concatenate(kept)


def _copy_side_by_side(step: Any, demand: Demand | None) -> tuple[Any, Kept]:
    """Copy a `ColumnTransformer` or a `FeatureUnion`, each part for its share of the demand."""
    parts = dict(named_parts(step, fitted=True))
    spans = {} if demand is None else _output_spans(step, len(demand.needed))
    copies: dict[str, Any] = {}
    moved: dict[str, NDArray[np.intp]] = {}
    for name, part in parts.items():
        span = spans.get(name)
        share = demand._replace(needed=demand.needed[span]) if demand and span else None
        is_idle = isinstance(step, ColumnTransformer) and _is_empty(step.output_indices_[name])
        # A part that was given no columns has never been fitted.
        copies[name], kept = (deepcopy(part), None) if is_idle else _copy_step(part, None, share)
        if span is not None and kept is not None:
            moved[name] = span.start + kept

    # The parameters may hold fitted parts too, and none of the originals may be copied along.
    originals = [*parts.items(), *named_parts(step)]
    copied = deepcopy(step, {id(part): copies[name] for name, part in originals if name in copies})
    if isinstance(step, ColumnTransformer):
        copied.transformers_ = with_parts(copied.transformers_, copies)
        copied.transformers = with_parts(copied.transformers, copies)
        set_output_widths(copied, {name: len(kept) for name, kept in moved.items()})
    else:
        copied.transformer_list = with_parts(copied.transformer_list, copies)
    if demand is None or not moved:
        return copied, None
    # After a fit under frame output, scikit-learn remembers the names of all output columns.
    for name, value in list(vars(copied).items()):
        if isinstance(value, np.ndarray) and name != "feature_names_in_":
            delattr(copied, name)
    pieces, start = [], 0
    for name, kept in moved.items():
        pieces += [np.arange(start, spans[name].start), kept]
        start = spans[name].stop
    return set_default_output(copied), np.concatenate(
        [*pieces, np.arange(start, len(demand.needed))]
    )


def _is_empty(span: slice) -> bool:
    return span.start == span.stop


def _output_spans(step: Any, width: int) -> dict[str, slice]:
    """Return the output columns of each part that stands side by side, as far as they are known.

    A `FeatureUnion` does not record them, so we count its parts' columns from both ends. Parts
    that lie between two of unknown width are left out.
    """
    if isinstance(step, ColumnTransformer):
        return step.output_indices_
    widths = [(name, _output_width(part)) for name, part in step.transformer_list if part != "drop"]
    spans, start, stop = {}, 0, width
    while widths and widths[0][1] is not None:
        name, n_columns = widths.pop(0)
        spans[name], start = slice(start, start + n_columns), start + n_columns
    while widths and widths[-1][1] is not None:
        name, n_columns = widths.pop()
        spans[name], stop = slice(stop - n_columns, stop), stop - n_columns
    if len(widths) == 1:
        spans[widths[0][0]] = slice(start, stop)
    return spans


def _output_width(step: Any) -> Any:
    """Return the number of columns that a fitted step gives, or None if it does not say."""
    step = unfrozen(step)
    if isinstance(step, Pipeline):
        parts = [part for _, part in named_parts(step)]
        return _output_width(parts[-1]) if parts else None
    if isinstance(step, ColumnTransformer):
        return max(span.stop for span in step.output_indices_.values())
    if isinstance(step, Encoder):
        return step._n_features_out
    if isinstance(step, Hasher):
        return step.n_features
    try:
        return len(step.get_feature_names_out())
    except AttributeError:
        return None
