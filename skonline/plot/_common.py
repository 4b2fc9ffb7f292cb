"""What the displays share. Only drawing imports matplotlib."""

from typing import TYPE_CHECKING, Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TITLES = {
    "f1": "F1",
    "roc_auc": "Area under the ROC curve",
    "average_precision": "Average precision",
    "pr_auc_trapezoid": "Area under the precision-recall curve",
    "balanced_accuracy": "Balanced accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "alert_rate": "Alert rate",
    # These are drawn without the scorer's sign.
    "neg_log_loss": "Log loss",
    "neg_confusion_norm": "Confusion norm",
}


def axes_or_new(ax: "Axes | None", *, height: float | None = None) -> "Axes":
    """Return `ax`, or the axes of a new figure, `height` inches tall if that is given."""
    if ax is not None:
        return ax
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            "skonline.plot needs matplotlib to draw. Install it with `pip install matplotlib`."
        ) from error
    figure, new = plt.subplots(layout="constrained")
    if height is not None:
        figure.set_figheight(height)
    return new


def with_defaults(style: dict[str, Any], **defaults: Any) -> dict[str, Any]:
    """Complete the caller's style for a line, which may use short names such as ``ls``."""
    from matplotlib.cbook import normalize_kwargs
    from matplotlib.lines import Line2D

    return defaults | normalize_kwargs(style, Line2D)


def title_of(metric: str) -> str:
    """Return the axis title for a metric's name."""
    return _TITLES.get(metric) or literal(metric)


def literal(name: object) -> str:
    """Return a name from the data as text that matplotlib will not read as a formula."""
    from matplotlib import rcParams

    return str(name).replace("$", r"\$") if rcParams["text.parse_math"] else str(name)


def unwrapped(estimator: Any) -> Any:
    """Return the winner of a fitted search or the model that was frozen; else `estimator`."""
    if isinstance(estimator, FrozenEstimator):
        return unwrapped(estimator.estimator)
    if hasattr(estimator, "best_estimator_"):
        return unwrapped(estimator.best_estimator_)
    return estimator


def final_step(estimator: Any) -> Any:
    """Return the fitted model that predicts, through pipelines, searches and freezing."""
    while isinstance(estimator := unwrapped(estimator), Pipeline):
        estimator = estimator[-1]
    check_is_fitted(estimator)
    return estimator
