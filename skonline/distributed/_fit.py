"""`fit_dask`: its refusals, and the estimator's life cycle around the rounds."""

from typing import Any, TypeVar

from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import check_random_state

from skonline._estimators.base import Warned
from skonline._estimators.linear import LinearClassifier
from skonline._estimators.stream_boost import StreamBoostClassifier
from skonline._input.parameters import check_size
from skonline._input.targets import Classes
from skonline._solver.driver import Learner
from skonline._solver.label_runs import LabelRuns
from skonline._solver.progress import progress

_Estimator = TypeVar("_Estimator", bound=LinearClassifier | StreamBoostClassifier)


def _check_client(client: Any) -> Any:
    try:
        import dask.array  # noqa: F401
        from distributed import Client, get_client
    except ImportError as error:
        raise ImportError(
            "fit_dask needs Dask. Install skonline with its `dask` extra, or run "
            '`pip install "dask[array,dataframe,distributed]"`.'
        ) from error
    if client is None:
        try:
            client = get_client()
        except ValueError:
            raise ValueError(
                "fit_dask needs a cluster, and no client is open. Pass one as `client`: "
                "dask.distributed.Client() starts a cluster on this machine."
            ) from None
    if not isinstance(client, Client) or client.asynchronous:
        raise TypeError(f"client must be a synchronous dask.distributed.Client, got {client!r}.")
    return client


def _check_mergeable(settings: Any) -> None:
    if settings.half_life is not None:
        option, why = "half_life", "shards that run at once have no order in which to forget"
    elif getattr(settings, "covariance", None) == "identity":
        option, why = "covariance='identity'", "a merge weighs the shards by their covariances"
    elif getattr(settings, "solver", None) == "batch":
        option, why = "solver='batch'", "the merge holds for steps taken row by row"
    elif getattr(settings, "average", False):
        option, why = "average=True", "there is no single sequence of weights to average"
    else:
        return
    raise ValueError(
        f"fit_dask cannot merge models with {option}: {why}. Leave it at its default, or pass the "
        "partitions to partial_fit in turn."
    )


def fit_dask(
    estimator: _Estimator,
    X: Any,
    y: Any,
    *,
    classes: ArrayLike,
    client: Any = None,
    n_rounds: int = 8,
) -> _Estimator:
    """Fit a classifier on a Dask array or frame, learning from its partitions in parallel.

    In each round, a share of the partitions start from the same model and learn on the workers,
    and their changes are merged into it. The data need not fit in the cluster's memory.

    Parameters
    ----------
    estimator : classifier
        An AdaptiveCostClassifier, SparseCWClassifier, COPAClassifier or StreamBoostClassifier.
        It is cloned, and the clone learns from scratch. `shuffle` shuffles the partitions and the
        rows within each; `max_iter`, `random_state` and `verbose` act as in `fit`. Class weights
        come from running counts, as in `partial_fit`. `half_life`, ``covariance="identity"``,
        ``solver="batch"`` and ``average=True`` cannot be merged, and are refused.
    X : Dask array or frame of shape (n_samples, n_features)
        The rows. For a linear model, an array's blocks may be dense or sparse. For boosting, a
        frame may hold text, dates and missing cells.
    y : Dask array or series of shape (n_samples,)
        Their labels, partitioned like X. If X is an array with known chunks, y may be an array
        with any chunks, or in memory. If either is an array and their numbers of partitions
        differ, those of unknown length are read once more, to count their rows.
    classes : array-like of shape (n_classes,)
        Every label that y may hold.
    client : dask.distributed.Client, default=None
        The cluster, which must have skonline installed. None is the current client.
    n_rounds : int, default=8
        The number of merges in a pass. More come closer to sequential learning, and cost more
        waiting and traffic.

    Returns
    -------
    estimator
        The fitted clone. It does not need Dask, and can go on with `partial_fit`.

    Examples
    --------
    >>> import dask.array as da
    >>> from dask.distributed import Client
    >>> from sklearn.datasets import load_breast_cancer
    >>> from skonline import AdaptiveCostClassifier
    >>> from skonline.distributed import fit_dask
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = AdaptiveCostClassifier(random_state=0)
    >>> with Client(processes=False, host="tcp://127.0.0.1", dashboard_address=None):
    ...     model = fit_dask(model, da.from_array(X, chunks=(150, -1)), y, classes=[0, 1])
    >>> model.n_samples_seen_
    569
    >>> bool(model.score(X, y) > 0.9)
    True
    """
    if not isinstance(estimator, LinearClassifier | StreamBoostClassifier):
        raise TypeError(
            "fit_dask takes an AdaptiveCostClassifier, a SparseCWClassifier, a COPAClassifier or "
            f"a StreamBoostClassifier, got {type(estimator).__name__}. Apply any transformers to "
            "the partitions first."
        )
    client = _check_client(client)
    # These import Dask, which is optional.
    from skonline.distributed._boosting import BoostMerger
    from skonline.distributed._driver import Driver, plan
    from skonline.distributed._linear import LinearMerger
    from skonline.distributed._partitions import split

    model, n_rounds = clone(estimator), check_size(n_rounds, "n_rounds")
    data, known = split(X, y, client), Classes.among(classes, "classes")

    def run_rounds(learner: Any, warned: Warned) -> Learner:
        _check_mergeable(learner.settings)
        merger = (
            BoostMerger(learner, model, data)
            if isinstance(model, StreamBoostClassifier)
            else LinearMerger(learner, data.n_features)
        )
        random = check_random_state(model.random_state) if model.shuffle else None
        n_threads = sum(client.nthreads().values())
        stages = list(plan(len(data.X), n_rounds, n_threads, model._n_passes(), random))
        n_shards = sum(len(stage.numbers) * stage.n_parts for stage in stages)
        with progress(model.verbose, type(model).__name__, n_shards, "shards") as advance:
            driver = Driver(client, data, known.array, advance)
            for stage in stages:
                driver.run(stage, merger)
        if not merger.learner.n_rows:
            raise ValueError("There is nothing to learn from: X has 0 samples.")
        merger.finish()
        return merger.learner

    runs = LabelRuns.start(len(known.array))
    return model._fit_with(run_rounds, data.n_features, known, data.names, runs)
