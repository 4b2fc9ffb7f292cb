"""One chunk's way through a pipeline, with a record that keeps the steps in step.

The transformers learn a whole chunk before the classifier sees any of it. If the classifier then
refuses the chunk or is interrupted, they are rewound to the rows that it has taken.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.frozen import FrozenEstimator

from skonline._estimators.base import StreamClassifier
from skonline._input.caller import warn_caller
from skonline._solver.interrupts import HeldSignals
from skonline._solver.locks import Locks, locks_of
from skonline.preprocessing._base import Encoder
from skonline.stream._branches import through_branches
from skonline.stream._chunks import count_rows
from skonline.stream._steps import (
    check_steps,
    estimators_in,
    is_fitted,
    is_stateless,
    is_stream_pipeline,
    learns_by_chunks,
    named_parts,
    partial_fit_takes,
    streams_through,
    swaps_columns,
)

# Leaves a step, or a copy of it, as if the chunk had ended after so many rows.
Rewind = Callable[[Any, int], None]


class Place(NamedTuple):
    """Where a step stands in the pipeline, and what it is given there."""

    path: str  # "outer__inner"
    shared: dict[str, Any]  # `classes` and `sample_weight`, for whichever step takes them
    params: dict[str, Any]  # arguments for this step alone, or as "part__argument" for its parts
    is_last: bool = True  # Nothing needs its output.
    settled: bool = False  # Something that depends on it has been fitted, and so has it.

    def of_part(self, name: str, params: dict[str, Any], is_last: bool, settled: bool) -> "Place":
        path = f"{self.path}__{name}" if self.path else name
        return Place(path, self.shared, params, is_last, self.settled or settled)


class Lesson:
    def __init__(self, locks: Locks, y: Any, weights: Any, routed: dict[str, Any]) -> None:
        self._locks, self._y, self._weights = locks, y, weights
        self._routed = routed  # metadata by path and method
        self._journal: list[tuple[Any, Rewind]] = []
        self._classifier: tuple[StreamClassifier, int] | None = None  # and its count before
        self.is_complete = False

    def teach(self, step: Any, X: Any, place: Place) -> Any:
        """Let a step learn from X if it can, and return its output unless it is the last."""
        if is_stream_pipeline(step):
            return self._teach_in_order(step, X, place)
        if streams_through(step):
            return self._teach_side_by_side(step, X, place)
        if isinstance(step, Encoder) and not place.params:
            with locks_of(step).learning:
                update = step._update(X, self._weights)
                with HeldSignals(), self._alone():
                    update.apply(step)
                    self._journal.append((step, update.rewind))
                return None if place.is_last else update.encoded(as_of_each_row=True)
        routed = self._routed.get(place.path, {})
        if learns_by_chunks(step) and (place.is_last or not swaps_columns(step)):
            arguments = _shared_with(step, place) | routed.get("partial_fit", {}) | place.params
            if place.is_last and hasattr(step, "predict"):
                return self._teach_predictor(step, X, arguments)
            self._teach_transformer(step, X, arguments)
        elif not place.settled and _awaits_first_fit(step):
            _warn_of_first_fit(place.path, step)
            with self._alone():
                self._journal += [(each, _back_to(each)) for each in estimators_in(step)]
                if not place.is_last and hasattr(step, "fit_transform"):
                    # Not fit and then transform: a target encoder would leak the labels.
                    arguments = routed.get("fit_transform", {}) | place.params
                    return step.fit_transform(X, self._y, **arguments)
                step.fit(X, self._y, **routed.get("fit", {}) | place.params)
        return None if place.is_last else step.transform(X, **routed.get("transform", {}))

    def _teach_in_order(self, pipeline: Any, X: Any, place: Place) -> Any:
        check_steps(pipeline)
        steps = list(named_parts(pipeline))
        place, params = _split(place, [name for name, _ in steps])
        for index, (name, step) in enumerate(steps, start=1):
            later = [other for _, other in steps[index:]]
            # Not every transformer shows that it is fitted, but a later step that has learnt does.
            settled = not learns_by_chunks(step) and any(
                is_fitted(other) for other in later if not is_stateless(other)
            )
            is_last = place.is_last and not later
            X = self.teach(step, X, place.of_part(name, params[name], is_last, settled))
        return X

    def _teach_side_by_side(self, step: Any, X: Any, place: Place) -> Any:
        place, params = _split(place, [name for name, _ in named_parts(step)])
        fitted = is_fitted(step)

        def teach_part(name: str, part: Any, columns: Any) -> Any:
            return self.teach(part, columns, place.of_part(name, params[name], False, fitted))

        if fitted:
            return through_branches(step, X, self._y, teach_part)
        with self._alone():
            self._journal.append((step, _back_to(step)))
            return through_branches(step, X, self._y, teach_part)

    def _teach_transformer(self, step: Any, X: Any, arguments: dict[str, Any]) -> None:
        before = deepcopy(vars(step)) if is_fitted(step) else dict(vars(step))

        def rewind(target: Any, n_kept: int) -> None:
            target.__dict__ = deepcopy(before) if n_kept or target is not step else before
            if n_kept:
                head = partial(_head, n_rows=count_rows(X), n_kept=n_kept)
                kept = {name: v if name == "classes" else head(v) for name, v in arguments.items()}
                target.partial_fit(head(X), head(self._y), **kept)

        with self._alone():
            self._journal.append((step, rewind))
            step.partial_fit(X, self._y, **arguments)

    def _teach_predictor(self, step: Any, X: Any, arguments: dict[str, Any]) -> None:
        if isinstance(step, StreamClassifier):  # It looks after threads and signals itself.
            self._classifier = step, _rows_seen(step)
            self._weights = arguments.get("sample_weight")
            step.partial_fit(X, self._y, **arguments)
            return
        # There is no telling how far another predictor has come, so it takes all or nothing.
        with HeldSignals(), self._alone():
            if not is_fitted(step):
                self._journal.append((step, _back_to(step)))
            step.partial_fit(X, self._y, **arguments)
            self.is_complete = True

    @contextmanager
    def _alone(self) -> Iterator[None]:
        with self._locks.queue, self._locks.state:
            yield

    def rewind(self, copy_of: Callable[[Any], Any] = lambda step: step) -> None:
        """Leave the transformers, or their copies, with the rows that the classifier has taken."""
        if self.is_complete:
            return
        n_kept = 0
        if self._classifier is not None:
            classifier, before = self._classifier
            n_kept = _rows_seen(copy_of(classifier)) - before
            if n_kept and self._weights is not None:  # It does not count rows of weight 0.
                n_kept = int(np.flatnonzero(self._weights)[n_kept - 1]) + 1
            if n_kept and n_kept == count_rows(self._y):
                return
        for step, rewind in reversed(self._journal):
            if (target := copy_of(step)) is not None:
                rewind(target, n_kept)


def _back_to(step: Any) -> Rewind:
    """Return a way to undo a first fit, which sets attributes but alters none in place."""
    before = dict(vars(step))

    def rewind(target: Any, n_kept: int) -> None:
        if not n_kept:
            target.__dict__ = dict(before)

    return rewind


def _rows_seen(classifier: StreamClassifier) -> int:
    return getattr(classifier, "n_samples_seen_", 0)


def _head(values: Any, n_rows: int | None, n_kept: int) -> Any:
    """Return the first rows of anything that has an entry for each row."""
    if isinstance(values, str | dict) or count_rows(values) != n_rows:
        return values
    return (values.tocsr() if issparse(values) else getattr(values, "iloc", values))[:n_kept]


def _split(place: Place, names: list[str]) -> tuple[Place, dict[str, dict[str, Any]]]:
    """Deal out a composite step's arguments: to all of its parts, or to one by its name."""
    shared = dict(place.shared)
    by_part: dict[str, dict[str, Any]] = {name: {} for name in names}
    for key, value in place.params.items():
        name, _, argument = key.partition("__")
        if key in shared:
            shared[key] = value
        elif name in by_part and argument:
            by_part[name][argument] = value
        else:
            raise TypeError(
                f"partial_fit got an unexpected argument {key!r}. An argument for one step is "
                f"named step__argument, where the step is one of {names}."
            )
    return place._replace(shared=shared), by_part


def _shared_with(step: Any, place: Place) -> dict[str, Any]:
    # A predictor gets everything: if it cannot weigh rows, that must be an error, not a silence.
    is_predictor = not hasattr(step, "transform")
    return {
        name: value
        for name, value in place.shared.items()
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
