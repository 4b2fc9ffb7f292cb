"""Test-then-train curves."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skonline.plot._common import axes_or_new, literal, title_of, with_defaults

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class PrequentialDisplay:
    """A metric along a stream, with one curve for each model.

    Usually made by `from_results`.

    Parameters
    ----------
    curves : dict
        For each model's name, a pair of arrays: the rows seen, and the metric's value then.
    metric : str
        The metric's name.
    windowed : bool, default=False
        Whether the values cover the latest rows only.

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
    ) -> None:
        self.curves = curves
        self.metric = metric
        self.windowed = windowed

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
        from matplotlib.ticker import EngFormatter

        self.lines_ = [
            ax.plot(rows, values, **with_defaults(line_kw, label=literal(name)))[0]
            for name, (rows, values) in self.curves.items()
        ]
        span = "sliding window" if self.windowed else "cumulative"
        ax.set(xlabel="Rows seen", ylabel=f"{title_of(self.metric)} ({span})")
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))
        ax.legend()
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
        curves = {}
        for name, result in results.items():
            scores, history = result["scores"], result["history"]
            if metric not in scores:
                raise ValueError(f"{name!r} was scored by {list(scores)}, and not by {metric!r}.")
            if column not in history:
                raise ValueError(
                    f"{name!r} has no windowed values: pass `window` to prequential_validate."
                )
            curves[name] = (np.asarray(history["n_samples"]), np.asarray(history[column]))
        return cls(curves=curves, metric=metric, windowed=windowed).plot(ax, **line_kw)


def _is_result(value: object) -> bool:
    return isinstance(value, Mapping) and {"scores", "history", "estimator"} <= value.keys()
