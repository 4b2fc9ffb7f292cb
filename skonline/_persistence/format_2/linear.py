"""From format 2: the linear classifiers and their compact form."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from skonline._persistence.format_2 import tuning

_MOST_DRIFT_ROUNDS, _FIRST_WATCH_ROUND = 1024, 2048


def _classifier(state: dict[str, Any]) -> None:
    if "model" not in state:
        return
    learner = state["model"]["learner"]
    if "sample" not in learner:
        _learner(learner, learner["settings"]["covariance"])
        return
    # A warm-up, which stayed around its model once that had started.
    covariance = learner["settings"]["covariance"]
    if started := learner.pop("model"):
        _learner(started, covariance)
        state["model"]["learner"] = started
        return
    _settings(learner["settings"], covariance)
    learner["fitted"] = learner.pop("copy")
    if learner["fitted"]:
        _learner(learner["fitted"], covariance)


def _settings(settings: dict[str, Any], covariance: str) -> None:
    """`covariance` is the one that was asked for. A warm-up could replace it under a budget."""
    chosen = settings["covariance"]
    settings["covariance"] = covariance
    settings["budget_covariance"] = None if chosen == covariance else chosen
    if settings.get("tuning"):
        tuning.migrate_settings(settings["tuning"])


def _learner(learner: dict[str, Any], covariance: str) -> None:
    settings, arrays = learner["settings"], learner.pop("arrays")
    _settings(settings, covariance)
    if settings.get("tuning"):
        tuning.migrate_arrays(arrays, settings["tuning"]["scored_class"])
        _start_watch(arrays, settings["n_costs"] // 4, learner["clock"]["rows"])
    if "evidence" in arrays:
        lanes = arrays["evidence"].shape[2:]
        arrays["sieve"] = -np.ones((1, len(arrays["slot_at"]) // math.prod(lanes), *lanes))
    if learner["scaler"]:
        learner["scaler"] = _scaler(learner["scaler"], arrays)
    arrays["forgotten_class_counts"] = np.zeros_like(arrays["class_counts"])
    # Both kinds of array were in one dict, and each is looked up by its name.
    learner["state"] = {"arrays": arrays, "slot_arrays": arrays}
    learner["folding"] = None
    learner["reader"] = {"waiting": learner.pop("waiting")}


def _start_watch(arrays: dict[str, np.ndarray], member: int, n_rows: int) -> None:
    """Add the arrays that watch for a sudden change, from the present row on."""
    arrays["drift_history"] = np.zeros((4, _MOST_DRIFT_ROUNDS))
    arrays["drift_rounds"] = np.zeros(1, np.int64)
    arrays["watched_histograms"] = arrays["histograms"][:, :, member]
    arrays["watched_rows"] = arrays["tallies"][..., 0]
    arrays["watch_marks"] = np.array([n_rows, n_rows + _FIRST_WATCH_ROUND, 0])


def _scaler(old: dict[str, Any], arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    arrays["is_doubtful"] = np.zeros(len(arrays["gains"]), np.bool_)
    arrays["jump"] = np.zeros(2)
    typical, trust, factor = old["tail"]
    return {
        "head": {"columns": old["head_columns"], "centres": old["centres"]},
        "tail": {"typical": typical, "like_text": trust > 1, "factor": factor},
        "last_review": old["reviews"][0],
        "next_review": old["reviews"][1],
        "sample": old["sample"],
    }


# By the name of a class: the function that changes its state in place.
MIGRATIONS: dict[str, Callable[[dict[str, Any]], None]] = dict.fromkeys(
    ("AdaptiveCostClassifier", "COPAClassifier", "SparseCWClassifier"), _classifier
)
