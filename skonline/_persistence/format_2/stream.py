"""From format 2: pipelines, searches, metrics and scorers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skonline._input.frames import copy_rows

_ROW_FIELDS = ("X", "y", "weights", "start", "time", "label_time")
_EVALUATION_FIELDS = ("classes", "metrics", "signs", "window", "recent", "n_scored")


def _binary_metric(state: dict[str, Any]) -> None:
    # The default of `pos_label` was 1.
    state["_names_class"] = state["pos_label"] != 1


def _search(state: dict[str, Any]) -> None:
    if "_trials" not in state:
        return
    waiting = [dict(zip(_ROW_FIELDS, rows, strict=True)) for rows in state.pop("_waiting")]
    n_rows = state.pop("_n_rows")
    if waiting and waiting[0]["label_time"] is not None:
        waiting = _in_order_of_events(waiting, n_rows)
    state["_candidates"] = {
        "trials": [_trial(trial) for trial in state.pop("_trials")],
        "late_labels": {"n_rows": n_rows, "schedule": None, "waiting": waiting, "stragglers": []},
        "time_kind": state.pop("_time_kind"),
        "latest_time": state.pop("_latest_time"),
    }


def _trial(old: dict[str, Any]) -> dict[str, Any]:
    """The metrics keep the positive class that they have had."""
    evaluation = {name: old.pop(name) for name in _EVALUATION_FIELDS}
    return old | {"evaluation": evaluation | {"following": [], "score_total": 0.0}}


def _in_order_of_events(blocks: list[dict[str, Any]], n_rows: int) -> list[dict[str, Any]]:
    """Sort waiting rows by time, and number them as the last ones of the stream.

    They were stored in the order of their labels, in one block for each layout of X.
    """
    owners = np.concatenate([np.full(len(block["y"]), k) for k, block in enumerate(blocks)])
    places = np.concatenate([np.arange(len(block["y"])) for block in blocks])
    order = np.argsort(np.concatenate([block["time"] for block in blocks]), kind="stable")
    pieces, start = [], n_rows - len(order)
    for run in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1):
        block, rows = blocks[owners[run[0]]], places[run]
        piece = {"X": copy_rows(block["X"], rows), "start": start}
        for name in ("y", "weights", "time", "label_time"):
            piece[name] = None if block[name] is None else block[name][rows]
        pieces.append(piece)
        start += len(rows)
    return pieces


# By the name of a class: the function that changes its state in place.
MIGRATIONS: dict[str, Callable[[dict[str, Any]], None]] = {
    "BinaryMetric": _binary_metric,
    "PrequentialSearchCV": _search,
}
