"""A detector's estimator, whatever its kind: it scores tables, explains them, and learns."""

from collections.abc import Iterable
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from skonline._estimators.base import StreamClassifier
from skonline._estimators.self_tuning import SelfTuningClassifier
from skonline._estimators.stream_boost import StreamBoostClassifier
from skonline._input.cells import EMPTY
from skonline._input.table import Schema, Table
from skonline.preprocessing import TableEncoder

# The columns for categories in the dense rows that other libraries' estimators are given.
_DENSE_CATEGORIES = 256
# A probability of exactly 0 or 1 would have infinite log-odds, which scorers refuse.
_TINY = np.finfo(np.float64).tiny
# The parameters that the detector sets in our estimators, or applies itself as it reads events.
_TAKEN_OVER = ("calibrate", "pos_label", "categorical", "text", "verbose")


def steps_of(estimator: Any) -> list[Any]:
    """Return the steps of a pipeline, or else the estimator alone."""
    if not isinstance(estimator, Pipeline):
        return [estimator]
    steps = (step for _, step in estimator.steps if step is not None and not isinstance(step, str))
    return [inner for step in steps for inner in steps_of(step)]


def declared_kinds(estimator: Any, names: list[str]) -> dict[str, str]:
    """Return the kinds that the estimator's `categorical` and `text` give to columns of X."""
    first = steps_of(estimator)[0]
    if not isinstance(first, StreamBoostClassifier | TableEncoder):
        return {}
    schema = Schema.start(names, len(names), first.categorical, getattr(first, "text", None))
    return {name: kind for name, kind in zip(names, schema.kinds, strict=True) if kind != EMPTY}


class Model:
    """Wraps the estimator, so that all is said of the positive class.

    Attributes
    ----------
    given : estimator
        An unfitted copy of the detector's parameter, as it was last applied.
    estimator : estimator
        The one that learns.
    encoder : TableEncoder or None
        Goes in front of an estimator that cannot read raw tables.
    classes : ndarray of shape (2,)
    positive : int
        The position of the positive class.
    n_learnt : list of int
        The negative and the positive rows learnt.
    """

    stored = ("given", "estimator", "encoder", "classes", "positive", "n_learnt", "began_at")

    def __init__(self, given: Any, estimator: Any, classes: np.ndarray, positive: int) -> None:
        self.given, self.estimator = given, estimator
        self.classes, self.positive = classes, positive
        self.encoder: Any = None
        self.n_learnt = [0, 0]
        # While a batch is being learnt, the rows that the estimator had seen before it.
        self.began_at: int | None = None
        steps = steps_of(estimator)
        self._first, self._last = steps[0], steps[-1]

    @classmethod
    def start(cls, given: Any, classes: np.ndarray, positive: int) -> "Model":
        """Check the detector's `estimator`, and return a model that has learnt nothing."""
        model = cls(clone(given), clone(given), classes, positive)
        first, last = model._first, model._last
        if isinstance(first, StreamBoostClassifier | TableEncoder):
            first.set_params(**dict.fromkeys(first.get_params().keys() & {"categorical", "text"}))
        elif isinstance(first, StreamClassifier):
            model.encoder = TableEncoder()
        elif not isinstance(first, ColumnTransformer):
            model.encoder = TableEncoder(max_categories=_DENSE_CATEGORIES)
        if isinstance(last, SelfTuningClassifier):
            last.set_params(calibrate=True, pos_label=classes.tolist()[positive], verbose=0)
        for method in ("partial_fit", "predict_proba"):
            if not hasattr(model.estimator, method):
                raise TypeError(
                    f"estimator needs partial_fit and predict_proba, but {given!r} has no {method}."
                )
        if isinstance(last, StreamClassifier):
            # A wrong parameter is refused now, and not when the first events have settled.
            clone(last).partial_fit(np.empty((0, 1)), classes[:0], classes)
        return model

    def reconfigure(self, given: Any) -> None:
        """Pass on the parameters of `given` that have changed, or refuse them."""
        old, new = self.given.get_params(), given.get_params()
        if [*map(type, steps_of(given))] != [*map(type, steps_of(self.given))]:
            raise ValueError(
                "estimator has changed since learning began. Set it back to go on, or refit."
            )
        changed = {
            name: value
            for name, value in new.items()
            if name in old and _is_plain(value) and joblib.hash(value) != joblib.hash(old[name])
        }
        if fixed := [name for name in changed if name.rpartition("__")[2] in _TAKEN_OVER]:
            raise ValueError(
                f"estimator__{fixed[0]} has changed since learning began. Set it back, or refit."
            )
        if not changed:
            return
        self.estimator.set_params(**changed)
        if isinstance(self._last, StreamClassifier) and self._last.__sklearn_is_fitted__():
            try:
                self._last._configured_learner()
            except (TypeError, ValueError):
                self.estimator.set_params(**{name: old[name] for name in changed})
                raise
        self.given = clone(given)

    @property
    def can_score(self) -> bool:
        return all(self.n_learnt)

    @property
    def base_rate(self) -> float:
        """The share of positives among the rows learnt. It starts from one in a hundred."""
        return (self.n_learnt[1] + 1) / (sum(self.n_learnt) + 100)

    @property
    def is_thread_safe(self) -> bool:
        """Whether it can score while another thread makes it learn."""
        return isinstance(self._last, StreamClassifier)

    @property
    def last_change(self) -> int:
        """The row at which the estimator last found that it had lost its skill, or else 0."""
        is_ours = isinstance(self._last, StreamClassifier) and self._last.__sklearn_is_fitted__()
        return self._last._model().last_change if is_ours else 0

    def score(self, table: Table) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Return the log-odds of the positive class, and whether the estimator predicts it."""
        estimator, X = self.estimator, self._as_input(table)
        if isinstance(estimator, SelfTuningClassifier):  # One pass gives both.
            scores, (slope, shift) = estimator._scores_beside(X, _sigmoid_of)
            if self.positive:
                return scores[:, 0] * slope + shift, scores[:, 0] > 0
            return scores[:, 0] * -slope + shift, scores[:, 0] <= 0
        with config_context(transform_output="default"):
            probabilities, predicted = estimator.predict_proba(X), estimator.predict(X)
        logs = np.log(np.maximum(np.asarray(probabilities, np.float64), _TINY))
        is_positive = np.asarray(predicted) == self.classes[self.positive]
        return logs[:, self.positive] - logs[:, 1 - self.positive], is_positive

    @property
    def can_explain(self) -> bool:
        return self.encoder is None and hasattr(self._first, "contributions")

    def contributions(self, table: Table) -> NDArray[np.float64]:
        """Return each column's share of the score, towards the positive class."""
        shares = self._first.contributions(table)[:, :-1]
        return shares if self.positive else -shares

    def labels_of(self, is_positive: NDArray[np.bool_]) -> NDArray[Any]:
        return self.classes[np.where(is_positive, self.positive, 1 - self.positive)]

    def n_taken(self) -> int:
        """Return the rows of the present batch that were learnt before an interrupt."""
        return 0 if self.began_at is None else self._n_seen() - self.began_at

    def learn(self, table: Table, is_positive: NDArray[np.bool_]) -> None:
        """Learn the rest of a batch. The caller then calls `end_batch`."""
        if self.began_at is None:
            self.began_at = self._n_seen()
        if not len(is_positive):
            return
        y = self.labels_of(is_positive)
        with config_context(transform_output="default"):
            if self.encoder is not None:
                self.encoder.partial_fit(table)
            self.estimator.partial_fit(self._as_input(table), y, classes=self.classes)

    def end_batch(self, is_positive: NDArray[np.bool_]) -> None:
        n_positive = int(is_positive.sum())
        self.n_learnt[0] += len(is_positive) - n_positive
        self.n_learnt[1] += n_positive
        self.began_at = None

    def _n_seen(self) -> int:
        return getattr(self._last, "n_samples_seen_", 0) if self.is_thread_safe else 0

    def _as_input(self, table: Table) -> Any:
        if self.encoder is not None:
            with config_context(transform_output="default"):
                rows = self.encoder.transform(table)
            return rows if isinstance(self._first, StreamClassifier) else rows.toarray()
        return _as_frame(table) if isinstance(self._first, ColumnTransformer) else table


def _sigmoid_of(estimator: SelfTuningClassifier) -> list[float]:
    """Return the slope and the shift that turn the positive class's score into its log-odds."""
    return estimator._learner.tuner.sigmoids[0].tolist()


def _is_plain(parameter: Any) -> bool:
    """Tell whether a parameter is neither an estimator nor a list of them."""
    if isinstance(parameter, Iterable) and not isinstance(parameter, str):
        return all(map(_is_plain, parameter))
    return not hasattr(parameter, "fit")


def _as_frame(table: Table) -> Any:
    """Return a table as a pandas frame, from which a ``ColumnTransformer`` can take columns."""
    import pandas as pd

    schema = table.schema
    columns: dict[int, Any] = dict(enumerate(table.numbers.T))
    for column in schema.dates:
        columns[column] = pd.to_datetime(columns[column], unit="s")
    for column, codes, keys in zip(schema.categories, table.codes.T, table.keys, strict=True):
        if column not in schema.numbers:
            columns[column] = np.array([*keys, None], object)[codes]
    columns.update(zip(schema.texts, table.texts, strict=True))
    return pd.DataFrame({schema.names[column]: cells for column, cells in columns.items()})
