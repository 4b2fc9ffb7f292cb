"""The objective across the members of the cost ensemble."""

from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skonline._estimators.self_tuning import Objective
from skonline._solver.linear.cw.members import new_members_array
from skonline.metrics import FBeta, RecallAtAlertRate, RecallAtFPR, RecallAtPrecision
from skonline.plot._common import axes_or_new, final_step, literal, title_of, with_defaults
from skonline.plot._legends import add_legend, legend_handles

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class CostDisplay:
    """Each member's out-of-sample objective against its costs, with the chosen member marked.

    Mixed members all have the same costs, and are drawn side by side, by name.
    Usually made by `from_estimator`.

    Parameters
    ----------
    costs : ndarray of shape (n_costs, 2)
        Each member's cost of a positive and of a negative row.
    scores : ndarray of shape (n_costs,)
        Each member's objective.
    best_index : int
        The member that predicts.
    objective : str or objective
        What the scores measure.
    member_names : sequence of str, default=None
        Draw the members by these names, and not against their costs.

    Attributes
    ----------
    line_, point_ : matplotlib Line2D
        The members, and the mark on the chosen one.
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from skonline import AdaptiveCostClassifier
    >>> from skonline.plot import CostDisplay
    >>> X, y = make_classification(1000, weights=[0.9], random_state=0)
    >>> display = CostDisplay.from_estimator(AdaptiveCostClassifier().fit(X, y))
    >>> display.scores.shape
    (8,)
    """

    def __init__(
        self,
        *,
        costs: ArrayLike,
        scores: ArrayLike,
        best_index: int,
        objective: Objective,
        member_names: Sequence[str] | None = None,
    ) -> None:
        self.costs = costs
        self.scores = scores
        self.best_index = best_index
        self.objective = objective
        self.member_names = member_names

    def plot(self, ax: "Axes | None" = None, **line_kw: Any) -> Self:
        """Draw the members.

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
        positive, negative = np.asarray(self.costs).T
        scores = np.asarray(self.scores)
        if self.member_names is None:
            places, line_kw = positive / negative, with_defaults(line_kw, marker="o")
        else:
            places, line_kw = (
                np.arange(len(scores)),
                with_defaults(line_kw, marker="o", linestyle=""),
            )
        (self.line_,) = ax.plot(places, scores, **line_kw)
        (self.point_,) = ax.plot(
            places[self.best_index],
            scores[self.best_index],
            "o",
            markersize=14,
            markerfacecolor="none",
            color=self.line_.get_color(),
            label=f"Chosen member ({scores[self.best_index]:.3f})",
        )
        if self.member_names is None:
            _cost_axis(ax)
        else:
            names = map(literal, self.member_names)
            ax.set_xticks(places, names, rotation=30, ha="right", rotation_mode="anchor")
            ax.set_xlabel("Member: loss and prior variance")
        ax.set_ylabel(f"{_objective_title(self.objective)} (out of sample)")
        ax.margins(0.08)  # Room for the ring.
        # At full size, the legend's ring would look like another member.
        add_legend(ax, legend_handles(ax), markerscale=0.6)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: "Axes | None" = None, **line_kw: Any) -> Self:
        """Draw the members of a fitted ensemble.

        Parameters
        ----------
        estimator : estimator
            An ``AdaptiveCostClassifier``, or a pipeline or a fitted search that ends in one.
        ax : matplotlib Axes, default=None
            Where to draw; by default, in a new figure.
        **line_kw
            Passed to matplotlib's ``plot``.

        Returns
        -------
        CostDisplay
            The display, drawn.
        """
        model = final_step(estimator)
        if not hasattr(model, "member_scores_"):
            raise TypeError(
                f"CostDisplay needs an AdaptiveCostClassifier, got {type(model).__name__}."
            )
        scores = np.array(model.member_scores_)
        if np.isnan(scores).all():
            raise ValueError("The members have no scores yet: learn from more rows of each class.")
        costs = np.array(model.costs_)
        is_mixed = len(costs) > 1 and (costs == costs[0]).all()
        return cls(
            costs=costs,
            scores=scores,
            best_index=int(model.best_index_),
            objective=model.objective,
            member_names=_mixed_names() if is_mixed else None,
        ).plot(ax, **line_kw)


def _cost_axis(ax: "Axes") -> None:
    from matplotlib.ticker import LogLocator, NullFormatter

    ax.set(xscale="log", xlabel="Cost of a positive row / cost of a negative row")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())


def _mixed_names() -> list[str]:
    return [
        f"{'drifting' if drift else 'logistic' if is_logistic else 'hinge'} {Fraction(variance)}"
        for is_logistic, variance, _, drift in new_members_array()[:, 0].T
    ]


def _objective_title(objective: Objective) -> str:
    if isinstance(objective, FBeta):
        return f"F{objective.beta:g}"
    if isinstance(objective, RecallAtPrecision):
        return f"Recall at precision {objective.p:g}"
    if isinstance(objective, RecallAtAlertRate):
        return f"Recall at alert rate {objective.rate:g}"
    if isinstance(objective, RecallAtFPR):
        return f"Recall at false positive rate {objective.rate:g}"
    return title_of(objective)
