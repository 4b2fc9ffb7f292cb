"""The estimator that turns a log of events with late labels into alerts."""

import copy
import os
import uuid
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any, Self

import joblib
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skonline._detector import report
from skonline._detector.events import (
    Events,
    as_events,
    read_keys,
    read_label_times,
)
from skonline._detector.labels import BOOLEANS, check_two, positive_class, read_labels
from skonline._detector.model import Model, steps_of
from skonline._detector.run import Answers, Run
from skonline._detector.settings import check_settings
from skonline._detector.waiting import ALERT, FLAGGED, LOG_ODDS
from skonline._estimators.stream_boost import StreamBoostClassifier
from skonline._input import frames
from skonline._input.caller import warn_caller
from skonline._input.options import check_flag
from skonline._input.parameters import check_unchanged
from skonline._input.targets import Classes, check_column
from skonline._persistence import loading, stamp, stored_as, unstamp
from skonline._solver.interrupts import uninterrupted
from skonline._solver.locks import excludes_learning, locks_of
from skonline._solver.progress import Advance, progress
from skonline._solver.storage import export, restore

Span = Any  # text such as "7D", a timedelta, or a number

_TRANSIENT = ("_run", "_is_configured")


@stored_as("skonline")
class Detector(ClassifierMixin, BaseEstimator):
    """Score events as they come, learn from their late labels, and raise alerts.

    Each event is described by what its entities, such as a card and a terminal, did before it, and
    is scored. It then waits for its label. At the age of `label_delay` it settles, as a negative if
    nothing else has been said, and is learnt. So every event is learnt at the same age, with just
    the features that it was scored on.

    `fit` replays a past log through the same code that `observe` runs, so a backtest gives the
    risks that a service would have given, however the events are cut into batches.

    Events are a pandas, polars or Arrow frame, a list of dicts, or one dict. Columns are found by
    name. All but `time` and `id` are features, and are read as by :class:`StreamBoostClassifier`.

    Parameters
    ----------
    estimator : classifier, default=None
        Anything with ``partial_fit`` and ``predict_proba``; by default a
        :class:`StreamBoostClassifier`. It is cloned, and skonline's own are given
        ``calibrate=True`` and the positive class. One that cannot read a raw table gets a
        :class:`~skonline.preprocessing.TableEncoder` in front.
    time : str
        The column of the events' times: dates, ISO text or numbers.
    label_delay : str, timedelta or float
        How long an event waits for its label, such as "7D" or "12h". It is a number if times are.
    id : str, default=None
        The column that names each event, for `label`. An event whose ID is still waiting is a
        repeat: it gets its first answer again, and is not counted twice.
    entities : list of str or dict, default=()
        The columns whose history is kept, up to 16. Each follows up to three columns that look like
        amounts. A dict such as ``{"card": ["amount"], "terminal": []}`` chooses them, up to 8 each.
    pos_label : int, bool or str, default=None
        The class to detect. None means the rare one of the first replay, or else ``classes_[1]``.
        With no replay, labels are booleans.
    max_alerts : int, default=None
        The most alerts in a period, which are spent on the highest risks. With None, the
        estimator's threshold decides. It may change in mid-stream.
    period : str, timedelta or float, default="1D"
        The span that `max_alerts` is about, on the calendar of the times' zone. Weeks ("1W") start
        on Monday. It is a number if times are.
    verbose : int, default=0
        If positive, a replay shows a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The labels.

    Notes
    -----
    Beyond 1,000,000 entities, the quarter that was seen longest ago is forgotten. Up to 5,000,000
    events may wait, with 250,000,000 cells in all; more are refused. A pickle holds them.

    Examples
    --------
    >>> from skonline import Detector
    >>> log = [{"hour": k, "id": k, "card": k % 20, "amount": k * 37 % 100} for k in range(3000)]
    >>> fraud = [event["amount"] > 95 for event in log]
    >>> detector = Detector(time="hour", label_delay=48, id="id", entities=["card"]).fit(log, fraud)
    >>> result = detector.observe({"hour": 3000, "id": 3000, "card": 7, "amount": 99})
    >>> result["alert"], result["reasons"][0][0][:2]
    (array([ True]), ('amount', 99))
    >>> detector.label([3000], [True])
    1
    """

    _run: Run

    def __init__(
        self,
        estimator: Any = None,
        *,
        time: str,
        label_delay: Span,
        id: str | None = None,
        entities: Iterable[str] | Mapping[str, Iterable[str]] = (),
        pos_label: int | str | None = None,
        max_alerts: int | None = None,
        period: Span = "1D",
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.time = time
        self.label_delay = label_delay
        self.id = id
        self.entities = entities
        self.pos_label = pos_label
        self.max_alerts = max_alerts
        self.period = period
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.dict = True
        tags.input_tags.two_d_array = tags.classifier_tags.multi_class = False
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_run" in self.__dict__

    def __setattr__(self, name: str, value: Any) -> None:
        # Checking the parameters takes longer than an event does, so it waits for a change.
        super().__setattr__(name, value)
        if name == "_run" or name in _PARAMETERS:
            self.__dict__.pop("_is_configured", None)

    def set_params(self, **params: Any) -> Self:
        """Set parameters, as for any scikit-learn estimator.

        In mid-stream, `max_alerts` may change, and so may what the estimator allows to. Other
        changes are refused by the next call that takes events, unless that is `fit`.

        Parameters
        ----------
        **params : dict
            The parameters. Those of the default estimator, such as ``estimator__n_trees``, may be
            set too.

        Returns
        -------
        self
            The detector.
        """
        is_nested = any(name.startswith("estimator__") for name in params)
        if is_nested and params.get("estimator", self.estimator) is None:
            params["estimator"] = StreamBoostClassifier()
        super().set_params(**params)
        self.__dict__.pop("_is_configured", None)
        return self

    # Replaying a log.

    def fit(self, X: Any, y: ArrayLike, label_time: ArrayLike | str | None = None) -> Self:
        """Replay a past log from scratch, in order of time. If this fails, nothing changes.

        The end of the log is left waiting, with its labels, so `observe` can go on from it.

        Parameters
        ----------
        X : frame or list of dicts
            The events.
        y : array-like of shape (n_events,)
            Their labels, of two classes.
        label_time : array-like of shape (n_events,) or str, default=None
            When each label became known, or the column of X that says so. A positive counts in its
            entities' history from then on, and is dropped if that is after `label_delay`. Where it
            is missing, a label counts when its event settles.

        Returns
        -------
        self
            The detector.
        """
        X = as_events(X)
        y = check_column(y, len(X), self)
        if not len(X):
            raise ValueError("There is nothing to learn from: X has 0 samples.")
        # Another detector does the replay, so that this one goes on serving until it has ended.
        other = clone(self)
        run = other._new_run(Classes.among(y, "y"), y)
        with progress(self.verbose, type(self).__name__, len(X)) as advance:
            other._admit(run, _read_log(run, X, y, label_time), learn=True, advance=advance)
        if other.n_waiting_ == run.n_events:
            raise ValueError(
                f"The log is shorter than label_delay={self.label_delay!r}, so none of its events "
                "has settled, and there is nothing to learn from. Give a longer log or a shorter "
                "delay, or start with partial_fit."
            )
        if not run.model.can_score:
            warn_caller(
                "The events that have been learnt do not hold both classes, so risks are NaN until "
                "they do. The last label_delay of a log is left waiting."
            )
        with locks_of(self).learning:
            self._commit(run)
        return self

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        label_time: ArrayLike | str | None = None,
    ) -> Self:
        """Replay more of a log, in the order of its times.

        Parameters
        ----------
        X : frame or list of dicts
            The events.
        y : array-like of shape (n_events,)
            Their labels.
        classes : array-like of shape (2,), default=None
            The two labels. Needed in the first call only.
        label_time : array-like of shape (n_events,) or str, default=None
            As for `fit`.

        Returns
        -------
        self
            The detector.
        """
        X = as_events(X)
        y = check_column(y, len(X), self)
        if len(X):
            with progress(self.verbose, type(self).__name__, len(X)) as advance:
                self._replay(X, y, classes, label_time, advance)
        else:
            with locks_of(self).learning:
                self._commit(self._run_for(y, classes))
        return self

    def _replay(
        self, X: Any, y: Any, classes: ArrayLike | None, label_time: Any, advance: Advance | None
    ) -> tuple[Events, Answers]:
        """Do as `partial_fit`, and return the events as they were sorted, with their answers."""
        with locks_of(self).learning:
            run = self._run_for(y, classes)
            events = _read_log(run, as_events(X), y, label_time)
            return events, self._admit(run, events, learn=True, advance=advance)

    def _run_for(self, y: Any, classes: ArrayLike | None) -> Run:
        """Return the run that a replay goes on with, or else a new one."""
        if self.__sklearn_is_fitted__():
            if classes is not None:
                check_two(Classes(self.classes_).extended_to(classes))
            return self._configured_run()
        if classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        return self._new_run(Classes.among(classes, "classes"), y, is_whole=False)

    # Serving.

    def observe(self, events: Any, learn: bool = True) -> dict[str, Any]:
        """Score events in the order given, add them to the history, and let them wait for labels.

        Events that are refused change nothing.

        Parameters
        ----------
        events : frame, list of dicts or dict
            The events.
        learn : bool, default=True
            Whether to learn what falls due on the way, which now and then takes a second. With
            False, call `learn`, from any thread. Risks then depend on when that runs.

        Returns
        -------
        dict
            An entry for each event under each key, ready for ``pandas.DataFrame``:

            - "id": its ID as it was given, or None if there are no IDs.
            - "risk": the probability of the positive class. It is NaN until both classes have been
              learnt.
            - "alert": whether to review it.
            - "reasons": for an alert, the three largest ``(name, value, contribution)`` towards the
              positive class. It is empty for other events, and if the estimator has no
              ``contributions``.
        """
        X, learn = as_events(events), check_flag(learn, "learn")
        with locks_of(self).learning:
            run = self._configured_run() if "_run" in self.__dict__ else self._new_run(BOOLEANS)
            answers = self._admit(run, run.read(X), learn) if len(X) else Answers.empty(0)
        name = run.settings.id
        if name is None or not len(X):
            ids = [None] * len(X)
        else:
            ids = [event[name] for event in X] if type(X) is list else frames.Column(X[name]).cells
        return {
            "id": ids,
            "risk": expit(answers.values[:, LOG_ODDS]),
            "alert": answers.values[:, ALERT] > 0,
            "reasons": [answers.reasons.get(position, []) for position in range(len(X))],
        }

    def label(self, ids: Any, y: Any) -> int:
        """Give labels to events that still wait. A later label replaces an earlier one.

        A positive counts in its entities' history at once. A label for an event that has settled,
        or is unknown, is dropped and counted in `n_labels_dropped_`.

        Parameters
        ----------
        ids : array-like of shape (n_labels,), or one ID
            The events' IDs. 7, 7.0 and "7" are the same.
        y : array-like of shape (n_labels,), or one label for all
            The labels.

        Returns
        -------
        int
            How many of the labels found their event.
        """
        if self.id is None:
            raise ValueError("label needs IDs: set the parameter id to the name of their column.")
        if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
            ids = [ids]
        keys = read_keys(ids if hasattr(ids, "shape") else list(ids), "ids")
        if isinstance(y, str) or not isinstance(y, Iterable):
            y = [y] * len(keys)
        y = check_column(y, len(keys), self)
        if (run := self.__dict__.get("_run")) is None:
            read_labels(y, BOOLEANS.array)
            return 0
        is_positive = read_labels(y, run.model.classes) == run.model.positive
        return uninterrupted(partial(self._locked, run.label, keys, is_positive))

    def learn(self) -> int:
        """Learn the events that are due, while other threads go on observing.

        Only needed after ``observe(..., learn=False)``.

        Returns
        -------
        int
            The number of events learnt.
        """
        return self._learn(self._run) if self.__sklearn_is_fitted__() else 0

    @excludes_learning
    def health(self) -> list[dict[str, Any]]:
        """Report what is wrong with the events, the labels or the model.

        Each alarm is also logged once, as a warning of the logger "skonline", when it starts. It
        clears when its cause has gone.

        Returns
        -------
        list of dict
            One for each alarm, with a "message", a "column" (None but for "input") and a "kind":

            - "input": a column's recent values, missing share or new categories are far from the
              usual ones; a new column has come, which is ignored; or different events share an ID.
            - "labels": far fewer positives settle than the risks foretold, or many labels come too
              late or for unknown IDs.
            - "skill": the estimator has found that it has lost its skill.
        """
        alarms = self._run.health.active.values() if self.__sklearn_is_fitted__() else ()
        return [{"kind": a.kind, "column": a.column, "message": a.message} for a in alarms]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a checkpoint that ``joblib.load`` reads, with the history and the waiting events.

        The file is replaced atomically, so a crash leaves the old one or the new one. After a
        crash, load it, and deliver the events and labels since it again, in their order.

        Parameters
        ----------
        path : str or path-like
            The file.
        """
        path = Path(path)
        # The name keeps its ending, from which joblib chooses a compression.
        partial_path = path.with_name(f".{uuid.uuid4().hex}.{path.name}")
        try:
            joblib.dump(self, partial_path)
            with partial_path.open("rb+") as file:
                os.fsync(file.fileno())
            partial_path.replace(path)
        finally:
            partial_path.unlink(missing_ok=True)

    # Scoring without a trace.

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Score events as if they came next, in the order of their times. Nothing changes.

        Time and activity advance through X, and the labels already held fall due. X's own events
        never settle, and nothing is learnt.

        Parameters
        ----------
        X : frame or list of dicts
            The events.

        Returns
        -------
        ndarray of shape (n_events,)
            The log-odds of ``classes_[1]``, or NaN until both classes have been learnt.
        """
        values, model = self._preview(X)
        return values[:, LOG_ODDS] * (1 if model.positive else -1)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Estimate each class's probability, as `decision_function` scores.

        Parameters
        ----------
        X : frame or list of dicts
            The events.

        Returns
        -------
        ndarray of shape (n_events, 2)
            Probabilities, in the order of ``classes_``.
        """
        return expit(self.decision_function(X)[:, None] * [-1, 1])

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict classes by the estimator's threshold, whatever `max_alerts` is. Nothing changes.

        Parameters
        ----------
        X : frame or list of dicts
            The events.

        Returns
        -------
        ndarray of shape (n_events,)
            Labels from ``classes_``.
        """
        values, model = self._preview(X)
        return model.labels_of(values[:, FLAGGED] > 0)

    def _preview(self, X: Any) -> tuple[NDArray[np.float64], Model]:
        run = self._fitted_run()
        if not len(X := as_events(X)):
            return Answers.empty(0).values, run.model
        events = run.read(X, sort=True, only_scored=True)
        values = self._locked(run.preview, events)
        return values if events.order is None else values[np.argsort(events.order)], run.model

    # What has been learnt.

    @property
    def classes_(self) -> NDArray[Any]:
        return self._fitted_run().model.classes

    @property
    def pos_label_(self) -> Any:
        """The class that is detected."""
        model = self._fitted_run().model
        return model.classes.tolist()[model.positive]

    @property
    def estimator_(self) -> Any:
        """The estimator that learns. Its columns are the events' own and the history's."""
        return self._fitted_run().model.estimator

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The columns that are read: the time, the ID, the entities and then the others."""
        run = self._fitted_run()
        names = [
            run.settings.time,
            run.settings.id,
            *run.settings.entities,
            *run.format.schema.names,
        ]
        return np.array([name for name in names if name is not None], object)

    @property
    def n_features_in_(self) -> int:
        """The number of columns that are read."""
        return len(self.feature_names_in_)

    @property
    def n_samples_seen_(self) -> int:
        """The number of events observed or replayed, without repeats."""
        return self._fitted_run().n_events

    @property
    @excludes_learning
    def n_waiting_(self) -> int:
        """The number of events that can still be given a label."""
        waiting = self._fitted_run().waiting
        return len(waiting.queue) + len(waiting.ahead)

    @property
    def n_labels_dropped_(self) -> int:
        """The number of labels that came after their event had settled, or for an unknown ID."""
        return self._fitted_run().health.n_dropped

    @property
    @excludes_learning
    def periods_(self) -> dict[str, NDArray[Any]]:
        """The last 1,000 periods, ready for ``pandas.DataFrame``.

        Each has its "start" and "stop" on its zone's clock, "max_alerts" (or NaN) and "n_alerts",
        and the alerts that have settled, as "n_settled" and among these "n_positive".
        """
        return report.periods(self._fitted_run())

    @property
    @excludes_learning
    def alarms_(self) -> list[dict[str, Any]]:
        """The last 1,000 alarms, as `health` gives them, with a "start" and a "stop" or None."""
        return report.alarms(self._fitted_run())

    # The run.

    def _fitted_run(self) -> Run:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._run

    def _estimator(self) -> Any:
        return StreamBoostClassifier() if self.estimator is None else self.estimator

    def _new_run(self, classes: Classes, y: Any = None, is_whole: bool = True) -> Run:
        """Check the parameters, and return a run that has seen nothing."""
        settings, estimator = check_settings(self), self._estimator()
        named = self.pos_label
        if named is None:
            named = getattr(steps_of(estimator)[-1], "pos_label", None)
        positive = positive_class(classes, named, y, is_whole)
        return Run(settings, Model.start(estimator, classes.array, positive))

    def _configured_run(self) -> Run:
        """Return the run, once it has taken up any parameters that may change in mid-stream."""
        run = self._run
        if "_is_configured" not in self.__dict__:
            settings = check_settings(self)
            check_unchanged(run.settings, settings)
            with locks_of(run.model).learning:
                uninterrupted(partial(self._locked, run.reconfigure, settings, self._estimator()))
            self.__dict__["_is_configured"] = True
        return run

    @excludes_learning
    def _commit(self, run: Run) -> None:
        self._run = run

    @excludes_learning
    def _locked(self, function: Any, *arguments: Any) -> Any:
        return function(*arguments)

    def _admit(
        self, run: Run, events: Events, learn: bool, advance: Advance | None = None
    ) -> Answers:
        """Admit events to a run, which becomes the detector's if it has none."""
        n_events, start = len(events.times), 0
        if len(run.waiting) + n_events > run.most_waiting(events):
            self._locked(run.check_room, events, learn)
        if not self.__sklearn_is_fitted__():
            self._commit(run)
        answers = Answers.empty(n_events)
        while True:
            if run.is_at_end:
                uninterrupted(partial(self._locked, run.close))
            if learn and run.due:
                self._learn(run)
            if start == n_events:
                return answers
            admit = partial(self._locked, run.admit, events, start, answers)
            # Keeping signals away would cost a lone event half as much again. An interrupt leaves
            # the state sound all the same, but that event may count without having been answered.
            is_lone = n_events == 1 and run.inputs is not None and not run.waiting.ahead
            stop = admit() if is_lone else uninterrupted(admit)
            if advance is not None:
                advance(stop - start)
            start = stop

    def _learn(self, run: Run) -> int:
        """Learn a run's due rows. Events wait only for an estimator that cannot score meanwhile."""
        model, n_learnt = run.model, 0
        with locks_of(model).learning:
            while run.due:
                inputs, table, is_positive = self._locked(run.next_batch)
                with nullcontext() if model.is_thread_safe else locks_of(self).state:
                    model.learn(table, is_positive)
                n_learnt += uninterrupted(partial(self._locked, run.end_batch, inputs))
        return n_learnt

    # Storing.

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name not in _TRANSIENT}
        if (run := self.__dict__.get("_run")) is not None:
            with locks_of(run.model).learning:
                state["run"] = self._locked(export, run)
                # The estimator may learn again before pickle reaches it.
                state["run"]["model"] = copy.deepcopy(state["run"]["model"])
        return stamp(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = unstamp(state, self)
        stored = state.pop("run", None)
        self.__dict__.update(state)
        if stored is not None:
            with loading(self):
                self._run = restore(Run, stored)


_PARAMETERS = frozenset(signature(Detector).parameters)


def _read_log(run: Run, X: Any, y: Any, label_time: Any) -> Events:
    """Read events with their labels, in the order of their times."""
    is_positive, hidden = read_labels(y, run.model.classes) == run.model.positive, None
    if isinstance(name := label_time, str):
        if name in run.format.schema.name_set:
            raise ValueError(
                f"label_time names {name!r}, which earlier events had as a feature. Refit."
            )
        label_time, hidden = frames.column_of(X, name, "label_time"), name
    events = run.read(X, sort=True, hidden=hidden)
    return events._replace(
        is_positive=is_positive if events.order is None else is_positive[events.order],
        known_at=read_label_times(label_time, events, run.settings),
    )
