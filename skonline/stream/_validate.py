"""Test-then-train evaluation of one model."""

from array import array
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Bunch

from skonline._progress import progress
from skonline.stream._chunks import LabelDelay
from skonline.stream._source import check_row_counts, open_source
from skonline.stream._trial import Scoring, Trial


def prequential_validate(
    estimator: Any,
    X: Any,
    y: ArrayLike | None = None,
    *,
    scoring: Scoring,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    chunk_size: int = 1000,
    delay: int = 0,
    window: int | None = None,
    verbose: int = 0,
) -> Bunch:
    """Evaluate a classifier on a stream: score each chunk, and then learn from it.

    Every score is out of sample, and every row is learnt from. Scoring starts at the first chunk
    that finds the model fitted. The stream is read once, and only the last `delay` rows and the
    responses to the last `window` rows are kept.

    Parameters
    ----------
    estimator : classifier with ``partial_fit``
        It is cloned. A model in a :class:`~sklearn.frozen.FrozenEstimator` is scored from the
        first row on, and never learns.
    X : array-like, sparse matrix, frame or iterable
        The rows in the order of the stream. With ``y=None``, any iterable of chunks ``(X, y)``
        or ``(X, y, sample_weight)``.
    y : array-like of shape (n_samples,), default=None
        The labels.
    scoring : str, list of str or dict
        Names that :func:`~skonline.metrics.get_scorer` knows, or a dict from your own names to
        streaming metrics, of which empty copies are used. A name takes the estimator's
        `pos_label` as positive, or else the second class in sorted order; with more than two
        classes it gives the macro average.
    classes : array-like, default=None
        All labels of the stream. Required for an iterable; otherwise taken from `y`.
    sample_weight : array-like of shape (n_samples,), default=None
        Weighs the rows in learning and in scoring.
    chunk_size : int, default=1000
        The rows per chunk when `y` is given. The chunks of an iterable are taken as they come.
    delay : int, default=0
        How many rows late the labels arrive. The chunk that starts at row ``i`` is scored by a
        model that has learnt from exactly the first ``i - delay`` rows. The last `delay` rows
        are learnt from when the stream ends.
    window : int, default=None
        Also report each metric over the last `window` scored rows.
    verbose : int, default=0
        Show a progress bar if positive.

    Returns
    -------
    result : :class:`~sklearn.utils.Bunch`
        With these attributes:

        scores : dict of float
            Each metric over all scored rows.
        history : dict of ndarray
            One entry per scored chunk, ready for ``pandas.DataFrame``. "n_samples" counts the
            rows read so far, and "seconds" the time spent in the estimator so far. Each metric's
            name gives its value so far, and with a window, ``f"{name}_window"`` its recent value.
            A value that is undefined, as an area is with one class, is NaN.
        estimator : estimator
            The clone, which has learnt from the whole stream.
        metrics : dict of streaming metrics
            The metrics behind `scores`, for drawing their curves.

    See Also
    --------
    PrequentialSearchCV : Compares parameters in the same way.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skonline.stream import prequential_validate
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> result = prequential_validate(GaussianNB(), X, y, scoring=["f1"], chunk_size=100)
    >>> round(result.scores["f1"], 2)
    0.97
    >>> result.history["n_samples"].tolist()
    [200, 300, 400, 500, 569]
    """
    check_row_counts(chunk_size, delay, window)
    source = open_source(estimator, X, y, sample_weight, classes, chunk_size)
    trial = Trial.begin(estimator, scoring, source.classes, window)
    history = _History(trial)
    labels = LabelDelay(delay)
    with progress(verbose, "Test, then train", source.n_rows) as advance:
        for chunk in source.chunks:
            trial.play(labels.admit(chunk))
            if trial.n_scored:
                history.record(chunk.stop)
            advance(len(chunk.y))
        trial.play(labels.drain())
    trial.check_end_of_stream()

    scores = {
        name: trial.signs[name] * metric.get() if trial.n_scored else np.nan
        for name, metric in trial.metrics.items()
    }
    return Bunch(
        scores=scores, history=history.columns(), estimator=trial.estimator, metrics=trial.metrics
    )


class _History:
    """A table with a row per scored chunk, packed, as the chunks may be single rows."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._keys = ["n_samples", "seconds", *trial.metrics]
        if trial.window is not None:
            self._keys += [f"{name}_window" for name in trial.metrics]
        key, count = Counter(self._keys).most_common(1)[0]
        if count > 1:
            raise ValueError(f"The history has its own column {key!r}: rename it in scoring.")
        self._values = array("d")

    def record(self, n_rows: int) -> None:
        trial = self._trial
        self._values.extend([n_rows, trial.seconds, *map(trial.cumulative, trial.metrics)])
        if trial.window is not None:
            self._values.extend(map(trial.windowed, trial.metrics))

    def columns(self) -> dict[str, NDArray[Any]]:
        table = np.array(self._values).reshape(-1, len(self._keys))
        columns = dict(zip(self._keys, table.T.copy(), strict=True))
        return columns | {"n_samples": columns["n_samples"].astype(np.int64)}
