"""From format 2: pipelines, searches, metrics and scorers."""

from collections.abc import Callable
from typing import Any


def _binary_metric(state: dict[str, Any]) -> None:
    # The default of `pos_label` was 1.
    state["_names_class"] = state["pos_label"] != 1


# By the name of a class: the function that changes its state in place.
MIGRATIONS: dict[str, Callable[[dict[str, Any]], None]] = {"BinaryMetric": _binary_metric}
