"""From format 2: the boosted classifier and its compact form."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skonline._persistence.format_2 import tuning
from skonline._persistence.format_2.encoders import migrate_schema


def _classifier(state: dict[str, Any]) -> None:
    if "model" not in state:
        return
    learner = state["model"]["learner"]
    settings, arrays = learner["settings"]["tuning"], learner.pop("arrays")
    if "alert_levels" in arrays:  # The uncorrected trees predicted, and they are the first lane.
        learner["model"]["lane_losses"] = np.zeros_like(learner["model"]["lane_losses"])
    tuning.migrate_settings(settings)
    tuning.migrate_arrays(arrays, settings["scored_class"])
    learner["state"] = {"arrays": arrays}
    migrate_schema(learner["schema"])


def _compact(state: dict[str, Any]) -> None:
    if state:
        migrate_schema(state["model"]["schema"])


# By the name of a class: the function that changes its state in place.
MIGRATIONS: dict[str, Callable[[dict[str, Any]], None]] = {
    "StreamBoostClassifier": _classifier,
    "CompactBoostClassifier": _compact,
}
