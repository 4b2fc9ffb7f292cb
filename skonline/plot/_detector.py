"""The run of a detector: its alerts, their precision, and its alarms."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skonline._detector.detector import Detector
from skonline.plot._common import axes_or_new, literal, unwrapped, with_defaults

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS = 8  # of alarms
_LONGEST_NAME = 24


class DetectorDisplay:
    """A detector over time: alerts against the cap, their precision as labels settle, and alarms.

    Usually made by `from_estimator`.

    Parameters
    ----------
    periods : dict of array-like
        As ``Detector.periods_``.
    alarms : list of dict
        As ``Detector.alarms_``.

    Attributes
    ----------
    axes_ : ndarray of shape (3,) of matplotlib Axes
        Those of the alerts, the precision and the alarms.
    ax_ : matplotlib Axes
        The first of these.
    figure_ : matplotlib Figure
        Their figure.

    Examples
    --------
    >>> from skonline import Detector
    >>> from skonline.plot import DetectorDisplay
    >>> log = [{"hour": k / 10, "amount": k * 37 % 100} for k in range(2400)]
    >>> detector = Detector(time="hour", label_delay=48, max_alerts=5, period=24)
    >>> detector = detector.fit(log, [event["amount"] > 95 for event in log])
    >>> display = DetectorDisplay.from_estimator(detector)
    >>> int(display.periods["n_alerts"].max())
    5
    """

    def __init__(
        self, *, periods: Mapping[str, ArrayLike], alarms: Sequence[Mapping[str, Any]]
    ) -> None:
        self.periods = periods
        self.alarms = alarms

    def plot(self, ax: "Axes | Sequence[Axes] | None" = None, **line_kw: Any) -> Self:
        """Draw the three panels.

        Parameters
        ----------
        ax : matplotlib Axes or three of them, default=None
            Where to draw; by default, in a new figure. One is replaced by three in its place.
        **line_kw
            Passed to matplotlib's ``plot`` for the precision.

        Returns
        -------
        self
            The display.
        """
        top, middle, bottom = axes = _three_axes(ax)
        from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
        from matplotlib.ticker import MaxNLocator, PercentFormatter

        periods = {name: np.asarray(column) for name, column in self.periods.items()}
        starts, stops = periods["start"], periods["stop"]
        widths, n_settled = stops - starts, periods["n_settled"]
        bars: dict[str, tuple[Any, Any, str]] = {
            "Positive": (periods["n_positive"], 0, "C0"),
            "Negative": (n_settled - periods["n_positive"], periods["n_positive"], "C1"),
            "Waiting": (periods["n_alerts"] - n_settled, n_settled, "0.75"),
        }
        for name, (heights, bottoms, color) in bars.items():
            top.bar(starts, heights, widths, bottoms, align="edge", color=color, label=name)
        if not np.isnan(periods["max_alerts"]).all():
            top.hlines(periods["max_alerts"], starts, stops, color="k", label="Cap")
        top.legend(ncols=4, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
        top.set_ylabel("Alerts")
        top.set_ylim(0, 1.08 * np.nanmax([1, *periods["n_alerts"], *periods["max_alerts"]]))
        top.yaxis.set_major_locator(MaxNLocator(4, integer=True))

        precision = periods["n_positive"] / np.where(n_settled > 0, n_settled, np.nan)
        middle.plot(starts + widths / 2, precision, **with_defaults(line_kw, marker="."))
        middle.set(ylabel="Precision of\nsettled alerts", ylim=(-0.05, 1.05))
        middle.yaxis.set_major_formatter(PercentFormatter(1))

        self._draw_alarms(bottom, stops[-1] if len(stops) else None)
        bottom.set_xlabel("Time")
        if isinstance(locator := bottom.xaxis.get_major_locator(), AutoDateLocator):
            bottom.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        self.axes_, self.ax_, self.figure_ = np.array(axes), top, top.figure
        return self

    def _draw_alarms(self, ax: "Axes", end: Any) -> None:
        """Draw a row for each column or kind, with a bar for each of its alarms."""
        names = [alarm["column"] or alarm["kind"].capitalize() for alarm in self.alarms]
        rows = list(dict.fromkeys(names))
        if len(rows) > _MOST_ROWS:
            rows[_MOST_ROWS - 1 :] = [f"{len(rows) - _MOST_ROWS + 1} others"]
        for name, alarm in zip(names, self.alarms, strict=True):
            row = rows.index(name) if name in rows else len(rows) - 1
            span = [alarm["start"], end if alarm["stop"] is None else alarm["stop"]]
            ax.plot(span, [row, row], color="C3", linewidth=6, solid_capstyle="butt", marker="|")
        shown = [row if len(row) <= _LONGEST_NAME else f"{row[:_LONGEST_NAME]}…" for row in rows]
        ax.set_yticks(range(len(rows)), list(map(literal, shown)))
        ax.set(ylabel="Alarms", ylim=(max(len(rows), 1) - 0.5, -0.5))
        if not rows:
            ax.text(0.5, 0.5, "None", ha="center", va="center", transform=ax.transAxes)

    @classmethod
    def from_estimator(
        cls, detector: Any, *, ax: "Axes | Sequence[Axes] | None" = None, **line_kw: Any
    ) -> Self:
        """Draw the last 1,000 periods of a detector, whether it replayed them or served them.

        Parameters
        ----------
        detector : Detector
            A fitted detector, or a search that has found one. After a backtest, it is the
            result's ``estimator``.
        ax : matplotlib Axes or three of them, default=None
            Where to draw; by default, in a new figure.
        **line_kw
            Passed to matplotlib's ``plot`` for the precision.

        Returns
        -------
        DetectorDisplay
            The display, drawn.
        """
        if not isinstance(detector := unwrapped(detector), Detector):
            raise TypeError(f"detector must be a Detector, got {type(detector).__name__}.")
        return cls(periods=detector.periods_, alarms=detector.alarms_).plot(ax, **line_kw)


def _three_axes(ax: Any) -> list["Axes"]:
    """Return three axes with a shared time: those given, or new ones in the place of one."""
    if np.ndim(ax):
        if len(axes := list(np.ravel(ax))) != 3:
            raise ValueError(f"ax must be one Axes or three, got {len(axes)}.")
        for other in axes[1:]:
            if not other.get_shared_x_axes().joined(other, axes[0]):
                other.sharex(axes[0])
        return axes
    whole = axes_or_new(ax, height=5.5)
    if (place := whole.get_subplotspec()) is None:
        raise ValueError("ax must be a subplot, or three Axes.")
    grid = place.subgridspec(3, 1, height_ratios=[3, 2, 1.6])
    whole.remove()
    return list(np.array(grid.subplots(sharex=True)))
