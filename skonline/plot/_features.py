"""Bars for the features that a linear model or a model of trees relies on."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skonline._input.options import check_count
from skonline._input.scores import Label
from skonline.metrics._responses import classes_of, position_of
from skonline.plot._common import axes_or_new, final_step, literal
from skonline.plot._legends import add_legend
from skonline.plot._weights import UsedFeatures, feature_names_of, largest, largest_by_class

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_INCHES_PER_BAR = 0.22
_N_COLOURS = 10  # in matplotlib's cycle


class SelectedFeaturesDisplay:
    """A bar for each selected feature, with the most important at the top.

    Usually made by `from_estimator`.

    Parameters
    ----------
    feature_names : sequence of str
        The features to show, from the top down.
    importances : ndarray of shape (n_shown,)
        The bars' lengths.
    favours : ndarray of shape (n_shown,), default=None
        The class that a higher value of each feature speaks for. It gives the bar its colour.
    classes : ndarray of shape (n_classes,), default=None
        All classes, sorted, so that each keeps its colour whichever features are shown.
    n_selected : int, default=None
        How many features the model uses, shown or not.
    importance_name : str, default="Importance"
        What the lengths measure.
    grouped : bool, default=False
        Whether the bars come in a group for each class of `favours`, which is named beside it.

    Attributes
    ----------
    bars_ : matplotlib BarContainer
        The bars, from the top down.
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from skonline import SparseCWClassifier
    >>> from skonline.plot import SelectedFeaturesDisplay
    >>> data = load_breast_cancer()
    >>> model = SparseCWClassifier(max_features=5).fit(data.data, data.target)
    >>> display = SelectedFeaturesDisplay.from_estimator(model, feature_names=data.feature_names)
    >>> len(display.feature_names)
    5
    """

    def __init__(
        self,
        *,
        feature_names: Sequence[str],
        importances: ArrayLike,
        favours: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        n_selected: int | None = None,
        importance_name: str = "Importance",
        grouped: bool = False,
    ) -> None:
        self.feature_names = feature_names
        self.importances = importances
        self.favours = favours
        self.classes = classes
        self.n_selected = n_selected
        self.importance_name = importance_name
        self.grouped = grouped

    def plot(self, ax: "Axes | None" = None, **bar_kw: Any) -> Self:
        """Draw the bars.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default, in a new figure that is tall enough.
        **bar_kw
            Passed to matplotlib's ``barh``.

        Returns
        -------
        self
            The display.
        """
        n_shown = len(self.feature_names)
        ax = axes_or_new(ax, height=1.5 + _INCHES_PER_BAR * n_shown)
        is_coloured = self.favours is not None and not {"color", "facecolor", "fc"} & bar_kw.keys()
        self.bars_ = ax.barh(range(n_shown), self.importances, **bar_kw)
        if self.grouped:
            self._mark_groups(ax, is_coloured)
        elif is_coloured:
            self._colour_by_class(ax)
        ax.set_yticks(range(n_shown), map(literal, self.feature_names))
        ax.set(xlabel=literal(self.importance_name), ylim=(n_shown - 0.4, -0.6))
        n_named = len(set(self.feature_names)) if self.grouped else n_shown
        if self.n_selected is not None and self.n_selected > n_named:
            ax.set_title(f"Top {n_named} of {self.n_selected:,} features")
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _colour_by_class(self, ax: "Axes") -> None:
        favours = np.asarray(self.favours)
        classes, first, codes = np.unique(favours, return_index=True, return_inverse=True)
        if self.classes is not None and np.size(self.classes) <= _N_COLOURS:
            codes = np.searchsorted(self.classes, classes)[codes]
        for bar, code in zip(self.bars_, codes, strict=True):
            bar.set_facecolor(f"C{code}")
        handles = [self.bars_[index] for index in first]
        add_legend(ax, handles, map(literal, classes), title="Speaks for", loc="lower right")

    def _mark_groups(self, ax: "Axes", is_coloured: bool) -> None:
        """Name the classes in the margin, since they may outnumber the colours."""
        favours = np.asarray(self.favours)
        starts = np.append(0, np.flatnonzero(favours[1:] != favours[:-1]) + 1)
        stops = np.append(starts[1:], len(favours))
        for start in starts[1:]:
            ax.axhline(start - 0.5, color="0.8", linewidth=0.8)
        if is_coloured:
            for group, (start, stop) in enumerate(zip(starts, stops, strict=True)):
                for bar in self.bars_[start:stop]:
                    bar.set_facecolor(f"C{group}")
        margin = ax.secondary_yaxis("right")
        margin.set_yticks((starts + stops - 1) / 2, map(literal, favours[starts]))
        margin.tick_params(length=0)
        margin.set_ylabel("Speaks for")

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        feature_names: Sequence[str] | None = None,
        top: int | None = 20,
        class_label: Label | None = None,
        ax: "Axes | None" = None,
        **bar_kw: Any,
    ) -> Self:
        """Draw the features of a fitted linear classifier.

        The features that it uses are ranked by ``feature_importances_``. A model
        without these, such as ``SGDClassifier``, is shown by the size of its weights. With more
        than two classes, each class gets a group of the features that speak for it.

        Parameters
        ----------
        estimator : classifier
            A model with ``coef_``, or a pipeline or a fitted search that ends in one.
        feature_names : sequence of str, default=None
            A name for each column that the model takes. By default these come from the
            pipeline's earlier steps or the model's ``feature_names_in_``, or are "x0", "x1", ...
        top : int or None, default=20
            The most bars to show, which many classes share evenly. None shows all.
        class_label : int, bool or str, default=None
            Of more than two classes, show only this one, with the features for and against it.
        ax : matplotlib Axes, default=None
            Where to draw; by default, in a new figure that is tall enough.
        **bar_kw
            Passed to matplotlib's ``barh``.

        Returns
        -------
        SelectedFeaturesDisplay
            The display, drawn.
        """
        if top is not None:
            check_count(top, "top", at_least=1)
        model = final_step(estimator)
        used, classes = UsedFeatures.of(model, top), np.asarray(model.classes_)
        is_binary = len(used.weights) == 1
        if class_label is not None:
            position = position_of(class_label, classes_of(model), "class_label")
        if is_binary:
            shown = largest(used.importances, top)
            lengths, favours = used.importances[shown], classes.take(used.weights[0, shown] > 0)
        elif class_label is None:
            owners, shown = largest_by_class(used, top)
            lengths, favours = used.class_importances[owners, shown], classes[owners]
        else:
            shown = largest(used.class_importances[position], top)
            shown = shown[used.weights[position, shown] != 0]
            lengths = used.class_importances[position, shown]
            sides = np.array([f"not {class_label}", str(class_label)])
            classes, favours = np.sort(sides), sides.take(used.weights[position, shown] > 0)
        if not len(shown):
            raise ValueError("No feature speaks for a class yet.")
        return cls(
            feature_names=feature_names_of(
                estimator, used.columns[shown], used.n_features, feature_names
            ),
            importances=lengths,
            favours=favours,
            classes=classes,
            n_selected=len(used.columns),
            importance_name=used.importance_name,
            grouped=not is_binary and class_label is None,
        ).plot(ax, **bar_kw)


class FeatureImportanceDisplay(SelectedFeaturesDisplay):
    """A bar for each input column's ``feature_importances_``, with the largest at the top.

    Usually made by `from_estimator`. It has the parameters and attributes of
    :class:`SelectedFeaturesDisplay`, which shows linear models.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skonline import StreamBoostClassifier
    >>> from skonline.plot import FeatureImportanceDisplay
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = StreamBoostClassifier(random_state=0).fit(X, y == 0)
    >>> FeatureImportanceDisplay.from_estimator(model, top=5).feature_names[0]
    'proline'
    """

    @classmethod
    def from_estimator(  # type: ignore[override]
        cls,
        estimator: Any,
        *,
        feature_names: Sequence[str] | None = None,
        top: int | None = 20,
        ax: "Axes | None" = None,
        **bar_kw: Any,
    ) -> Self:
        """Draw the importances of a fitted model. Columns that it does not use are left out.

        Parameters
        ----------
        estimator : classifier
            A model with ``feature_importances_``, such as `StreamBoostClassifier` or its compact
            copy, or a pipeline or a fitted search that ends in one.
        feature_names : sequence of str, default=None
            A name for each column that the model takes. By default these come from the
            pipeline's earlier steps or the model's ``feature_names_in_``, or are "x0", "x1", ...
        top : int or None, default=20
            The most columns to show. None shows all.
        ax : matplotlib Axes, default=None
            Where to draw; by default, in a new figure that is tall enough.
        **bar_kw
            Passed to matplotlib's ``barh``.

        Returns
        -------
        FeatureImportanceDisplay
            The display, drawn.
        """
        if top is not None:
            check_count(top, "top", at_least=1)
        model = final_step(estimator)
        if (importances := getattr(model, "feature_importances_", None)) is None:
            raise TypeError(f"{type(model).__name__} has no feature_importances_.")
        if not (n_used := int(np.count_nonzero(importances))):
            raise ValueError("The model uses no features yet.")
        shown = largest(importances, n_used)[:top]
        return cls(
            feature_names=feature_names_of(estimator, shown, len(importances), feature_names),
            importances=importances[shown],
            n_selected=n_used,
        ).plot(ax, **bar_kw)
