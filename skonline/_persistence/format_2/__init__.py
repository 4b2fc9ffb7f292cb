"""The migration from format 2, which version 0.2 wrote: a module for each family of classes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skonline._persistence.format_2 import boosting, encoders, linear, stream


def _add_label_runs(state: dict[str, Any]) -> None:
    """The order of the labels was not followed, so start as a new stream does."""
    if "model" in state:
        counts = np.zeros(len(state["classes"]))
        state["model"]["label_runs"] = {"counts": counts, "current": np.zeros(4)}


_MIGRATIONS: dict[str, Callable[[dict[str, Any]], None]] = {
    "StreamClassifier": _add_label_runs,
    **boosting.MIGRATIONS,
    **encoders.MIGRATIONS,
    **linear.MIGRATIONS,
    **stream.MIGRATIONS,
}


def migrate(state: dict[str, Any], cls: type) -> None:
    """Bring the state of one of our classes, or of a user's subclass, to format 3 in place."""
    for base in cls.__mro__:
        if base.__module__.startswith("skonline.") and base.__name__ in _MIGRATIONS:
            _MIGRATIONS[base.__name__](state)
