"""The migration from format 1, which version 0.1 wrote.

That format left some shapes and modes to the constants of its day, which are frozen here. It has
no checksum, so every index is checked before a kernel can follow it.
"""

from typing import Any

import numpy as np

_LANES = 8
# Up to this many weights in all, column j had slot j + 1.
_DIRECT_WEIGHTS = 1 << 21
_LINEAR_KEYS = ("n_features", "n_classes", "covariance", "fit_intercept", "batch_size", "half_life")
_RENAMED_ARRAYS = {
    "column_of": "later_columns",
    "slots": "changed_slots",
    "cuts": "thresholds",
    "faded_until": "decayed_until",
}
# By class: the attributes that format 2 added, with the values that keep the old behaviour.
_ADDED: dict[str, dict[str, Any]] = {
    "AdaptiveCostClassifier": {"prior": "unit", "members": "costs"},
    "COPAClassifier": {"prior": "unit"},
    "SparseCWClassifier": {"prior": "unit"},
    "PrequentialSearchCV": {
        "warm_start": False,
        "_hidden": (),
        "_time_kind": None,
        "_latest_time": None,
    },
    "_MacroAverage": {"pos_label": None},
}


def migrate(state: dict[str, Any], cls: type) -> None:
    """Bring the state of one of our classes, or of a user's subclass, to format 2 in place."""
    names = {base.__name__ for base in cls.__mro__}
    for name in names & _ADDED.keys():
        state.update(_ADDED[name])
    if names & {"AdaptiveCostClassifier", "COPAClassifier", "SparseCWClassifier"}:
        if "_classes" in state:
            state["classes"] = state.pop("_classes")
        if "classes_" in state:
            state["model"] = _model(state)
    elif "CompactClassifier" in names and "classes_" in state:
        _compact(state)
    elif "StreamingFScore" in names:
        _f_score(state)
    elif "PrequentialSearchCV" in names and "_waiting" in state:
        state["_waiting"] = [(*chunk, None, None) for chunk in state["_waiting"]]  # No times.


def _f_score(state: dict[str, Any]) -> None:
    """Format 1 holds only the two sides of the ratio, so all its errors count as false alarms."""
    above, below = state.pop("_hits"), state.pop("_total")
    hits = above / (1 + state["beta"] ** 2)
    state["_counts"] = np.array([[0, max(below - above, 0)], [0, hits]])


def _require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"{what} is out of range")


def _within(indices: Any, stop: Any, what: str, start: int = 0) -> None:
    _require(np.all((start <= np.asarray(indices)) & (np.asarray(indices) < stop)), what)


def _compact(state: dict[str, Any]) -> None:
    for key in ("weights", "sigmoids", "names_digest"):
        state[key] = state.pop(f"_{key}")
    _within(state["columns_"], state["n_features_in_"], "a column")
    n_outputs = 1 if len(state["classes_"]) == 2 else len(state["classes_"])
    _require(state["weights"].shape == (len(state["columns_"]) + 1, n_outputs), "a shape")


def _model(state: dict[str, Any]) -> dict[str, Any]:
    old, n_features = state.pop("_learner"), state.pop("n_features_in_")
    del state["classes_"]
    _require(old["settings"]["n_features"] == n_features, "the width")
    _require(old["settings"]["n_classes"] == len(state["classes"]), "the number of classes")
    settings = _settings(old["settings"], old["arrays"])
    _check_indices(old, settings["slot_order"])
    if settings.get("tuning"):
        _tuner(old["arrays"], settings["tuning"])
    warned = dict.fromkeys(state.pop("_warned"), 1) | {"scale": state.pop("_tolerance")}
    if "precision" in warned:  # Format 2 notes the floor that it has warned of.
        warned["precision"] = settings["tuning"]["limit"]
    waiting = old["waiting"]
    waiting["new_weights"] = waiting.pop("votes")
    waiting["splits"] = waiting["stops"]
    return {
        "n_features_in": n_features,
        "feature_names_in": state.pop("feature_names_in_", None),
        "n_iter": state.pop("n_iter_"),
        "warned": warned,
        "learner": {
            "settings": settings,
            "clock": {key: old["clock"][key] for key in ("rows", "round_start", "round_end")},
            "arrays": {_RENAMED_ARRAYS.get(key, key): a for key, a in old["arrays"].items()},
            "waiting": waiting,
            "scaler": None,
        },
    }


def _tuner(arrays: dict[str, np.ndarray], tuning: dict[str, Any]) -> None:
    n_tasks, n_members = len(arrays["cuts"]), len(arrays["member_scores"])
    arrays["member_weights"] = np.zeros((n_tasks, n_members))
    arrays["member_weights"][:, arrays.pop("best_member")] = 1.0
    arrays["scales"] = np.ones(n_tasks)
    arrays["target"] = np.array([tuning["limit"], tuning["threshold"]], np.float64)


def _budget(old: dict[str, Any]) -> int | None:
    most = old["max_features"]
    return most if most is not None and most < old["n_features"] else None


def _settings(old: dict[str, Any], arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    def padded(n_learners: int) -> int:
        return 1 if n_learners == 1 else -(-n_learners // _LANES) * _LANES

    settings, n_classes = {key: old[key] for key in _LINEAR_KEYS}, old["n_classes"]
    settings |= {"prior": "unit", "block": None, "like_text": None, "dtype": "float64"}
    if old["margin"] is not None:
        settings |= {key: old[key] for key in ("margin", "average", "tune_offsets")}
        settings["store_depth"] = arrays["stored_times"].shape[1] if old["tune_offsets"] else None
        n_learners = padded(n_classes) * (2 if old["average"] else 1)
    else:
        own = ("solver", "max_features", "feature_groups", "n_blocks", "n_costs")
        settings |= {key: old[key] for key in own} | {"members": "costs", "tuning": None}
        if old["objective"] is not None:
            tuning = {key: old[key] for key in ("threshold", "calibrate", "pos_label")}
            name, number = old["objective"]
            beta, floor = (number, 0.0) if name == "f_beta" else (0.0, number)
            tuning |= {"objective": name, "parameter": beta, "limit": floor}
            tuning |= {"is_minority": False, "rule": "ascw", "score_unit": 1.0}
            settings["tuning"] = tuning | {"only_hinge": False, "n_drifting": 0}
        n_learners = padded(old["n_costs"]) * (1 if n_classes == 2 else n_classes)

    by_place = old["covariance"] == "full" and not _budget(old)
    if _budget(old) and old["feature_groups"] is not None:
        return settings | {"slot_order": "grouped"}
    is_direct = by_place or old["n_features"] * n_learners <= _DIRECT_WEIGHTS
    return settings | {"slot_order": "direct" if is_direct else "first_seen"}


def _check_indices(old: dict[str, Any], slot_order: str) -> None:
    settings, arrays, clock = old["settings"], old["arrays"], old["clock"]
    columns, n_slots = arrays["column_of"], int(arrays["n_slots"][0])
    _within(columns, settings["n_features"], "a column")
    n_columns = len(np.unique(columns)) if slot_order == "first_seen" else settings["n_features"]
    _require(n_slots == n_columns + 1 >= len(columns) + 1, "the number of slots")
    _within(arrays["slots"], n_slots, "a slot")
    _within(settings["pos_label"], 2, "the positive class")
    _require(0 <= clock["round_start"] <= clock["rows"], "the number of rows")
    _within(arrays.get("best_member", 0), settings["n_costs"], "the best member")
    _within(arrays.get("stored_counts", 0), clock["rows"] + 1, "a count")
    if settings["margin"] is None or settings["half_life"] is not None:
        _require(clock["rows"] < clock["round_end"], "the end of the round")
    elif settings["tune_offsets"]:
        _require(clock["rows"] < arrays["next_tuning"][0], "the next tuning")
    if budget := _budget(settings):
        slots = arrays["slots"].astype(np.int64)
        _within(arrays["place_of"], budget + 1, "a place")
        _within(arrays["slot_at"], n_slots, "an active slot")
        _within(arrays["touched"], n_slots, "a touched slot")
        _within(arrays["n_touched"], n_slots + 1, "the number of touched slots")
        _within(arrays["group_offset"], slots + 1, "a group's start")
        _within(arrays["group_size"], n_slots - slots + arrays["group_offset"] + 1, "a group", 1)

    waiting = old["waiting"]
    _require(clock["n_waiting"] == len(waiting["labels"]), "the number of waiting rows")
    _within(waiting["labels"], settings["n_classes"], "a waiting label")
    _within(waiting["slots"], n_slots, "a waiting slot")
    _within(waiting["stops"], len(waiting["values"]) + 1, "a waiting row")
    _within(waiting["starts"], waiting["stops"] + 1, "a waiting row")
