"""Test-then-train evaluation of one model."""

from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Bunch

from skonline._detector.detector import Detector
from skonline._input.options import check_flag
from skonline._solver.progress import progress
from skonline.stream._backtest import backtest
from skonline.stream._evaluation import Scoring
from skonline.stream._late_labels import LateLabels
from skonline.stream._report import RunReport
from skonline.stream._source import check_row_counts, declared_classes, open_source
from skonline.stream._times import EventTimes
from skonline.stream._trial import Trial, learnt_classes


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
    time: ArrayLike | str | None = None,
    label_time: ArrayLike | str | None = None,
    keep_time: bool = False,
    window: int | None = None,
    warm_start: bool = False,
    return_predictions: bool = False,
    verbose: int = 0,
) -> Bunch:
    """Evaluate a classifier on a stream: score each chunk, and then learn from it.

    Every score is out of sample, and every row is learnt from. Scoring starts at the first chunk
    that finds the model fitted. The stream is read once, and only the rows that wait for their
    labels and the responses to the last `window` rows are kept.

    A :class:`~skonline.Detector` replays the log as in its ``fit``, with its own time and delay.
    Its score is the risk, and its prediction the alert. Rows that get no risk are left out, and the
    end of the log is left waiting. `chunk_size` then only spaces the history.

    Parameters
    ----------
    estimator : classifier with ``partial_fit``
        It is cloned, unless `warm_start` is set. A model in a
        :class:`~sklearn.frozen.FrozenEstimator` is scored from the first row on, and never learns.
    X : array-like, sparse matrix, frame or iterable
        The rows in the order of the stream. With ``y=None``, any iterable of chunks ``(X, y)``
        or ``(X, y, sample_weight)``.
    y : array-like of shape (n_samples,), default=None
        The labels.
    scoring : str, list of str or dict
        Names that :func:`~skonline.metrics.get_scorer` knows, or a dict from your own names to
        streaming metrics, of which empty copies are used. A name, or a metric without `pos_label`,
        takes the model's ``pos_label_`` as positive, or else the second class in sorted order. If
        the model changes its positive class on the way, all rows are reported for the final one.
        With more than two classes it gives the macro average.
    classes : array-like, default=None
        All labels of the stream. By default those of a model that is fitted and stays so, which
        `classes` may add to; or else those in `y`. An iterable has no such default.
    sample_weight : array-like of shape (n_samples,), default=None
        Weighs the rows in learning and in scoring.
    chunk_size : int, default=1000
        The rows per chunk when `y` is given. The chunks of an iterable are taken as they come.
    delay : int, default=0
        How many rows late the labels arrive. The chunk that starts at row ``i`` is scored by a
        model that has learnt from exactly the first ``i - delay`` rows. The last `delay` rows
        are learnt from when the stream ends.
    time : array-like of shape (n_samples,) or str, default=None
        When each row happened, as numbers or dates that never go back. It gives the history a
        time axis. A string names a column of X, which the model then does not see; an iterable
        needs such names.
    label_time : array-like of shape (n_samples,) or str, default=None
        When each row's label became known, in place of `delay`. A chunk's model has learnt no label
        but those known before the `time` of its first row. As the labels of one class often come
        sooner, rows are learnt in their own order, at the age by which 95% of each class's labels
        are in. Later labels are learnt when they come, and all that is left when the stream ends.
    keep_time : bool, default=False
        Leave the column that `time` names in X, for the model to learn from.
    window : int, default=None
        Also report each metric over the last `window` scored rows.
    warm_start : bool, default=False
        Go on with `estimator` itself, in place. A fitted one is scored from the first row on. If
        the call fails or is interrupted, it keeps what it has learnt. The metrics start empty.
    return_predictions : bool, default=False
        Also return what the model said of each scored row.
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
            A value that is undefined, as an area is with one class, is NaN. With `time`, "time"
            is that of the chunk's last row, in UTC if it had a time zone.
        estimator : estimator
            The model, which has learnt from the whole stream.
        metrics : dict of streaming metrics
            The metrics behind `scores`, for drawing their curves.
        predictions : dict of ndarray
            Only with `return_predictions`. One entry per scored row, ready for
            ``pandas.DataFrame``: "row" (its position in the stream), "y_true", "y_pred" and
            "score". The score rises towards the positive class; with more than two classes it is
            that of the predicted one. It is NaN if the model gives no scores.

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
    is_frozen = isinstance(estimator, FrozenEstimator)
    model = estimator if check_flag(warm_start, "warm_start") else clone(estimator)
    # A frozen model may meet classes that it does not know, and miss some that it does.
    known = None if is_frozen and classes is not None else learnt_classes(model)
    declared = declared_classes(classes, known)
    check_flag(return_predictions, "return_predictions")
    if isinstance(model, Detector):
        if delay or not (time is None or (isinstance(time, str) and time == model.time)):
            raise ValueError("A Detector has its own time and label_delay: give no time or delay.")
        source = open_source(X, y, sample_weight, declared, EventTimes(), chunk_size)
        return backtest(
            model, source, label_time, scoring, chunk_size, window, return_predictions, verbose
        )
    times = EventTimes(time, label_time, keep_time)
    source = open_source(X, y, sample_weight, declared, times, chunk_size)
    late_labels = LateLabels()
    late_labels.check_delay(delay, by_time=label_time is not None)
    trial = Trial.begin(model, scoring, source.classes, window)
    report = RunReport(model, trial.evaluation, time is not None, return_predictions)
    with progress(verbose, "Test, then train", source.n_rows) as advance:
        for chunk in source.chunks:
            trial.run(late_labels.admit(chunk, delay), report.add_predictions)
            if trial.evaluation.n_scored:
                report.add_history(chunk, trial.seconds)
            advance(len(chunk.y))
        trial.run(late_labels.drain())
    trial.check_end_of_stream()
    return report.result()
