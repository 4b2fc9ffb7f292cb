"""ROC and precision-recall curves, with the point at which a model operates."""

import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skonline._input.scores import Label, check_labels, check_weights
from skonline.metrics._areas import StreamingArea, curve_of
from skonline.metrics._choice import metric_by_name
from skonline.metrics._curves import Curve, area, roc_heights, step_heights
from skonline.metrics._responses import pos_label_of, response_for
from skonline.plot._common import axes_or_new, final_step, with_defaults
from skonline.plot._legends import add_note, arrange, legend_handles, plot_named

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

Point = tuple[float, float]


class CurveDisplay(ABC):
    """A curve over all cuts of the scores."""

    name: str | None
    operating_point: Point | None
    point_: "Line2D | None"

    @abstractmethod
    def plot(self, ax: "Axes | None" = None, **line_kw: Any) -> Self:
        """Draw the curve."""

    @classmethod
    @abstractmethod
    def _from_curve(cls, curve: Curve, flagged: Point | None, name: str | None) -> Self:
        """Make the display; `flagged` is the true and false positives at the operating point."""

    @classmethod
    def from_metric(
        cls,
        metric: StreamingArea,
        *,
        threshold: float | None = 0.0,
        name: str | None = None,
        ax: "Axes | None" = None,
        **line_kw: Any,
    ) -> Self:
        """Draw the curve of the rows that a streaming metric has seen.

        Parameters
        ----------
        metric : StreamingROCAUC or StreamingPRAUC
            Either kind serves for either curve.
        threshold : float or None, default=0.0
            Mark the point at which scores above this count as positive: 0 suits
            ``decision_function``, and 0.5 probabilities. A bin that straddles it counts as
            negative. None marks nothing.
        name : str, default=None
            The curve's name in the legend.
        ax : matplotlib Axes, default=None
            Where to draw; by default, in a new figure.
        **line_kw
            Passed to `plot`: matplotlib's style for the line, and `log_fpr` for a ROC curve.

        Returns
        -------
        display
            The display, drawn.
        """
        curve, flagged = curve_of(metric), None
        if threshold is not None:
            if math.isnan(threshold):
                raise ValueError("threshold must be a number or None, got NaN.")
            n_bins = np.count_nonzero(curve.cuts[1:] > threshold)
            flagged = curve.true_positives[n_bins], curve.false_positives[n_bins]
        return cls._from_curve(curve, flagged, name).plot(ax, **line_kw)

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        pos_label: Label | None = None,
        name: str | None = None,
        ax: "Axes | None" = None,
        **line_kw: Any,
    ) -> Self:
        """Draw a classifier's curve on some rows, and mark where its ``predict`` operates.

        Parameters
        ----------
        estimator : classifier
            A fitted binary classifier that gives scores or probabilities.
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows to score.
        y : array-like of shape (n_samples,)
            Their true labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights.
        pos_label : int, bool or str, default=None
            The positive class; by default the classifier's ``pos_label_``, or else
            ``classes_[1]``.
        name : str, default=None
            The curve's name in the legend; by default the classifier's.
        ax : matplotlib Axes, default=None
            Where to draw; by default, in a new figure.
        **line_kw
            Passed to `plot`: matplotlib's style for the line, and `log_fpr` for a ROC curve.

        Returns
        -------
        display
            The display, drawn.
        """
        model = final_step(estimator)
        pos_label = pos_label_of(estimator) if pos_label is None else pos_label
        metric, _ = metric_by_name("roc_auc", pos_label, estimator.classes_)
        if not isinstance(metric, StreamingArea):
            raise ValueError(f"{cls.__name__} needs two classes, got {len(estimator.classes_)}.")
        curve = curve_of(metric.update(y, response_for(metric, estimator, X), sample_weight))
        positive = check_labels(y, "y").equal_to(metric.pos_label)
        flagged = check_labels(estimator.predict(X), "y_pred").equal_to(metric.pos_label)
        weights = check_weights(sample_weight, len(positive))
        counts = weights[flagged & positive].sum(), weights[flagged & ~positive].sum()
        name = type(model).__name__ if name is None else name
        return cls._from_curve(curve, counts, name).plot(ax, **line_kw)

    def _draw(
        self, ax: "Axes", x: ArrayLike, y: ArrayLike, summary: str, line_kw: dict[str, Any]
    ) -> None:
        label = summary if self.name is None else f"{self.name} ({summary})"
        self.line_ = plot_named(ax, x, y, label, line_kw)
        ax.set(ylim=(-0.01, 1.01), box_aspect=1)
        self.ax_, self.figure_ = ax, ax.figure
        self.point_ = None

    def _mark(self, ax: "Axes", point: Point, values: str) -> None:
        """Draw the operating point, with its values."""
        colour = self.line_.get_color()
        (self.point_,) = ax.plot(
            *point, "o", color=colour, markeredgecolor="black", zorder=3, clip_on=False
        )
        add_note(ax, values, point, colour)

    def _legend(self, ax: "Axes") -> None:
        """Explain the marks once, after the curves, in a place where that hides none of them."""
        from matplotlib.lines import Line2D

        handles = legend_handles(ax)
        if self.point_ is not None:
            style: dict[str, Any] = {"linestyle": "", "color": "white", "markeredgecolor": "black"}
            handles.append(Line2D([], [], marker="o", label="Operating point", **style))
        arrange(ax, handles)


class StreamingROCDisplay(CurveDisplay):
    """A ROC curve with its operating point.

    Usually made by `from_metric` or `from_estimator`.

    Parameters
    ----------
    fpr, tpr : ndarray of shape (n_cuts,)
        The false and true positive rates, from the highest cut down.
    roc_auc : float
        The area under the curve.
    operating_point : tuple of float, default=None
        The false and true positive rate to mark.
    name : str, default=None
        The curve's name in the legend.

    Attributes
    ----------
    line_, point_ : matplotlib Line2D
        The curve, and the mark or None.
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.

    Examples
    --------
    >>> from skonline.metrics import StreamingROCAUC
    >>> from skonline.plot import StreamingROCDisplay
    >>> auc = StreamingROCAUC().update([0, 1, 0, 1], [-2.0, 0.5, 0.7, 3.0])
    >>> StreamingROCDisplay.from_metric(auc).operating_point
    (0.5, 1.0)
    """

    def __init__(
        self,
        *,
        fpr: ArrayLike,
        tpr: ArrayLike,
        roc_auc: float,
        operating_point: Point | None = None,
        name: str | None = None,
    ) -> None:
        self.fpr = fpr
        self.tpr = tpr
        self.roc_auc = roc_auc
        self.operating_point = operating_point
        self.name = name

    def plot(self, ax: "Axes | None" = None, *, log_fpr: bool = False, **line_kw: Any) -> Self:
        """Draw the curve.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default, in a new figure.
        log_fpr : bool, default=False
            Draw the false positive rate on a log scale, which shows the small rates at which a
            rare class is sought. `from_metric` and `from_estimator` take it too.
        **line_kw
            Passed to matplotlib's ``plot``.

        Returns
        -------
        self
            The display.
        """
        ax = axes_or_new(ax)
        self._draw(ax, self.fpr, self.tpr, f"AUC = {self.roc_auc:.3f}", line_kw)
        ax.set(xlabel="False positive rate", ylabel="True positive rate")
        if log_fpr or ax.get_xscale() == "log":
            rates = np.concatenate([line.get_xdata() for line in ax.lines])
            # A rate of 0 lies off the scale, and is drawn at its left end.
            ax.set(xscale="log", xlim=(min(rates[rates > 0].min(), 0.1) / 2, 1.05))
        else:
            ax.set_xlim(-0.01, 1.01)
        if self.operating_point is not None:
            fpr, tpr = self.operating_point
            point = max(fpr, ax.get_xlim()[0]), tpr
            self._mark(ax, point, f"TPR {tpr:.3g}\nFPR {fpr:.3g}")
        self._legend(ax)
        return self

    @classmethod
    def _from_curve(cls, curve: Curve, flagged: Point | None, name: str | None) -> Self:
        point = None
        if flagged is not None:
            tp, fp = flagged
            point = float(fp / curve.false_positives[-1]), float(tp / curve.true_positives[-1])
        return cls(
            fpr=curve.false_positive_rate,
            tpr=curve.recall,
            roc_auc=area(curve, roc_heights(curve)),
            operating_point=point,
            name=name,
        )


class StreamingPRDisplay(CurveDisplay):
    """A precision-recall curve with its operating point.

    It is drawn in steps, whose area is the average precision. Usually made by `from_metric` or
    `from_estimator`.

    Parameters
    ----------
    recall, precision : ndarray of shape (n_cuts,)
        The curve, from the highest cut down.
    average_precision : float
        The area under the steps.
    operating_point : tuple of float, default=None
        The recall and precision to mark. None when no row is predicted positive, as there is no
        precision then.
    name : str, default=None
        The curve's name in the legend.

    Attributes
    ----------
    line_, point_ : matplotlib Line2D
        The curve, and the mark or None.
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.

    Examples
    --------
    >>> from skonline.metrics import StreamingPRAUC
    >>> from skonline.plot import StreamingPRDisplay
    >>> ap = StreamingPRAUC().update([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9])
    >>> StreamingPRDisplay.from_metric(ap, threshold=0.5).operating_point
    (0.5, 0.5)
    """

    def __init__(
        self,
        *,
        recall: ArrayLike,
        precision: ArrayLike,
        average_precision: float,
        operating_point: Point | None = None,
        name: str | None = None,
    ) -> None:
        self.recall = recall
        self.precision = precision
        self.average_precision = average_precision
        self.operating_point = operating_point
        self.name = name

    def plot(self, ax: "Axes | None" = None, **line_kw: Any) -> Self:
        """Draw the curve.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default, in a new figure.
        **line_kw
            Passed to matplotlib's ``plot``.

        Returns
        -------
        self
            The display.
        """
        ax = axes_or_new(ax)
        line_kw = with_defaults(line_kw, drawstyle="steps-pre")
        self._draw(ax, self.recall, self.precision, f"AP = {self.average_precision:.3f}", line_kw)
        ax.set(xlabel="Recall", ylabel="Precision", xlim=(-0.01, 1.01))
        if self.operating_point is not None:
            recall, precision = self.operating_point
            values = f"precision {precision:.3g}\nrecall {recall:.3g}"
            self._mark(ax, self.operating_point, values)
        self._legend(ax)
        return self

    @classmethod
    def _from_curve(cls, curve: Curve, flagged: Point | None, name: str | None) -> Self:
        point = None
        if flagged is not None and sum(flagged) > 0:
            tp, fp = flagged
            point = float(tp / curve.true_positives[-1]), float(tp / (tp + fp))
        return cls(
            recall=curve.recall,
            precision=curve.precision,
            average_precision=area(curve, step_heights(curve)),
            operating_point=point,
            name=name,
        )
