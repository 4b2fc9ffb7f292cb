"""Test-then-train curves."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skonline.metrics._base import sign_of
from skonline.plot._common import axes_or_new, title_of
from skonline.plot._legends import add_legend, legend_handles, plot_named

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class PrequentialDisplay:
    """A metric along a stream, with one curve for each model.

    Usually made by `from_results`.

    Parameters
    ----------
    curves : dict
        For each model's name, two arrays: the rows seen or the time, and the metric's value then.
    metric : str
        The metric's name.
    windowed : bool, default=False
        Whether the values cover the latest rows only.
    timed : bool, default=False
        Whether the curves run along times, and not rows.

    Attributes
    ----------
    lines_ : list of matplotlib Line2D
        One line for each model.
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skonline.plot import PrequentialDisplay
    >>> from skonline.stream import prequential_validate
    >>> X, y = make_classification(1000, random_state=0)
    >>> result = prequential_validate(GaussianNB(), X, y, scoring=["f1"], chunk_size=100)
    >>> display = PrequentialDisplay.from_results({"naive Bayes": result})
    >>> display.metric
    'f1'
    """

    def __init__(
        self,
        *,
        curves: Mapping[str, tuple[ArrayLike, ArrayLike]],
        metric: str,
        windowed: bool = False,
        timed: bool = False,
    ) -> None:
        self.curves = curves
        self.metric = metric
        self.windowed = windowed
        self.timed = timed

    def plot(self, ax: "Axes | None" = None, **line_kw: Any) -> Self:
        """Draw the curves.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default, in a new figure.
        **line_kw
            Passed to matplotlib's ``plot`` for each curve.

        Returns
        -------
        self
            The display.
        """
        ax = axes_or_new(ax)
        from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
        from matplotlib.ticker import EngFormatter

        self.lines_ = [
            plot_named(ax, rows, values, name, line_kw)
            for name, (rows, values) in self.curves.items()
        ]
        span = "sliding window" if self.windowed else "cumulative"
        ax.set(
            xlabel="Time" if self.timed else "Rows seen", ylabel=f"{title_of(self.metric)} ({span})"
        )
        if not self.timed:
            ax.xaxis.set_major_formatter(EngFormatter(sep=""))
        elif isinstance(locator := ax.xaxis.get_major_locator(), AutoDateLocator):
            ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        add_legend(ax, legend_handles(ax))
        self.ax_, self.figure_ = ax, ax.figure
        return self

    @classmethod
    def from_results(
        cls,
        results: Mapping[str, Any],
        *,
        metric: str | None = None,
        windowed: bool = False,
        ax: "Axes | None" = None,
        **line_kw: Any,
    ) -> Self:
        """Draw what `skonline.stream.prequential_validate` returned.

        The curves run along time if every result has it. The log loss and the confusion norm are
        drawn as they are, and not negated as their scorers give them: lower is better.

        Parameters
        ----------
        results : Bunch or dict of Bunch
            One result, or several by the names to show.
        metric : str, default=None
            A name from `scoring`; by default the first.
        windowed : bool, default=False
            Draw the values over the sliding `window` and not the cumulative ones.
        ax : matplotlib Axes, default=None
            Where to draw; by default, in a new figure.
        **line_kw
            Passed to matplotlib's ``plot`` for each curve.

        Returns
        -------
        PrequentialDisplay
            The display, drawn.
        """
        if _is_result(results):
            results = {type(results["estimator"]).__name__: results}
        if not (
            isinstance(results, Mapping) and results and all(map(_is_result, results.values()))
        ):
            raise TypeError(
                "results must be a result of prequential_validate, or a dict of them by name."
            )
        if metric is None:
            metric = next(iter(next(iter(results.values()))["scores"]))
        column = f"{metric}_window" if windowed else metric
        timed = all("time" in r["history"] and "time" not in r["scores"] for r in results.values())
        curves = {}
        for name, result in results.items():
            scores, history = result["scores"], result["history"]
            if metric not in scores:
                raise ValueError(f"{name!r} was scored by {list(scores)}, and not by {metric!r}.")
            if column not in history:
                raise ValueError(
                    f"{name!r} has no windowed values: pass `window` to prequential_validate."
                )
            values = np.asarray(history[column])
            if "metrics" in result and sign_of(result["metrics"][metric]) < 0:
                values = abs(values)
            curves[name] = (np.asarray(history["time" if timed else "n_samples"]), values)
        return cls(curves=curves, metric=metric, windowed=windowed, timed=timed).plot(ax, **line_kw)


def _is_result(value: object) -> bool:
    return isinstance(value, Mapping) and {"scores", "history", "estimator"} <= value.keys()
