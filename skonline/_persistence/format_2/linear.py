"""From format 2: the linear classifiers and their compact form."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skonline._persistence.format_2 import tuning


def _classifier(state: dict[str, Any]) -> None:
    if "model" not in state:
        return
    learner = state["model"]["learner"]
    if "sample" in learner:  # The warm-up, around a model or a copy of one.
        _settings(learner["settings"])
        for model in filter(None, (learner["model"], learner["copy"])):
            _learner(model)
    else:
        _learner(learner)


def _settings(settings: dict[str, Any]) -> None:
    if settings.get("tuning"):
        tuning.migrate_settings(settings["tuning"])


def _learner(learner: dict[str, Any]) -> None:
    settings, arrays = learner["settings"], learner.pop("arrays")
    _settings(settings)
    if settings.get("tuning"):
        tuning.migrate_arrays(arrays, settings["tuning"]["scored_class"])
    arrays["forgotten_class_counts"] = np.zeros_like(arrays["class_counts"])
    # Both kinds of array were in one dict, and each is looked up by its name.
    learner["state"] = {"arrays": arrays, "slot_arrays": arrays}


# By the name of a class: the function that changes its state in place.
MIGRATIONS: dict[str, Callable[[dict[str, Any]], None]] = dict.fromkeys(
    ("AdaptiveCostClassifier", "COPAClassifier", "SparseCWClassifier"), _classifier
)
