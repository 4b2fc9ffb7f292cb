"""From format 2: the boosted classifier and its compact form."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skonline._input.table.digests import digest_of
from skonline._persistence.format_2 import tuning
from skonline._persistence.format_2.encoders import migrate_schema
from skonline._solver.boosting.keys import make_keys, source_of

Stored = dict[str, Any]
# In format 2, slot 0 stood for a missing category, and slot 1 for an unknown one.
_FIRST_SLOT = 2


def _layout(schema: Stored, rated: np.ndarray) -> Stored:
    def columns_of(*kinds: str) -> tuple[int, ...]:
        return tuple(column for column, kind in enumerate(schema["kinds"]) if kind in kinds)

    return {
        "rated": tuple(rated.tolist()),
        "values": columns_of("number", "date"),
        "dates": columns_of("date"),
        "categories": columns_of("category"),
        "texts": (),
        "pairs": (),
        "usuals": (),
        "codes": (),
    }


class _Vocabulary:
    """The categories' text, and for each of their slots a digest, a source and a key."""

    def __init__(self, columns: list[Stored]) -> None:
        n_slots = _FIRST_SLOT + sum(len(part["keys"]) for part in columns)
        self.digests, self.keys = np.zeros((2, n_slots), np.uint64)
        self.sources, self.spellings = np.zeros(n_slots), {}
        for part in columns:
            digest_by_key = {key: digest_of(key) for key in part["keys"]}
            digests, source = (
                np.fromiter(digest_by_key.values(), np.uint64),
                source_of(part["column"]),
            )
            self.spellings[part["column"]] = digest_by_key
            self.digests[part["slots"]], self.sources[part["slots"]] = digests, source
            self.keys[part["slots"]] = make_keys(digests[None], np.array([[source, 0, -1]]))[0]


def _table(keys: np.ndarray, values: np.ndarray) -> Stored:
    return {"entries": {"keys": keys, "values": values}}


def _maker(layout: Stored, keys: np.ndarray, counts: np.ndarray, frozen: np.ndarray) -> Stored:
    """`counts` and `frozen` have a row for each of `keys`, but `counts` may stop after two."""
    rated, first = np.array(layout["rated"], np.int64), np.arange(len(keys)) < _FIRST_SLOT
    frozen = np.where(first[:, None], np.nan, frozen)

    def rates(n_counted: int, is_frozen: np.ndarray) -> Stored:
        table = _table(keys[:n_counted], counts[:n_counted])
        return {**table, "rated": rated, "frozen": _table(keys[is_frozen], frozen[is_frozen])}

    return {
        "n_classes": counts.shape[1] - 3,
        "layout": layout,
        "categories": rates(len(counts), first | ~np.isnan(frozen[:, 0])),
        "pairs": rates(_FIRST_SLOT, first),
        "usuals": _table(keys[:_FIRST_SLOT], np.zeros((_FIRST_SLOT, 5))),
        "words": {},
    }


def _migrate_model(model: Stored, tasks: np.ndarray, generation_size: int) -> None:
    """Drop the twin trees, which were every second output."""
    forest, corrections = model["forest"], model["corrections"]
    forest["values"], model["intercept"] = forest["values"][::2], model["intercept"][::2]
    n_trees, n_leaves = corrections.pop("n_trees"), forest["values"].shape[2]
    model["sizes"] = [generation_size] * (len(forest["features"]) // generation_size)
    model["hessians"] = np.zeros((len(tasks), n_trees, n_leaves))
    # The intercept is no longer corrected. Its correction so far goes to the first tree's leaves.
    mean, variance = corrections["mean"].copy(), corrections["variance"].copy()
    mean[1 + len(tasks) :][:n_leaves] += mean[0]
    mean[0] = variance[0] = 0.0
    shape = {"tasks": tasks, "n_trees": n_trees, "n_leaves": n_leaves}
    model["corrections"] = {**shape, "belief": {"mean": mean, "variance": variance}}


def _migrate_tables(learner: Stored, tasks: np.ndarray, unit: float) -> None:
    """Name categories by their digests, in the tables and in the rows."""
    old = learner.pop("categories")
    vocabulary = _Vocabulary(old["vocabulary"])
    n_rows = np.ceil(old["counts"].sum(axis=1) / unit)
    counts = np.column_stack([n_rows, old["arrivals"], vocabulary.sources, old["counts"]])
    counts[0, 3:] = old["totals"]
    layout = _layout(learner["schema"], tasks)
    learner["maker"] = _maker(layout, vocabulary.keys, counts, old["pins"])
    learner["spellings"] = vocabulary.spellings
    waiting, sampled = learner["round"], learner["sample"]["rows"]
    for rows in filter(None, (waiting, sampled)):
        rows["digests"] = vocabulary.digests[rows.pop("slots")]
    if waiting:
        waiting["scores"] = waiting["scores"][:, :-1]  # The last were the twins'.
    if sampled:
        sampled["residuals"] = np.zeros((len(tasks), len(sampled["labels"])), np.float32)
    learner["round"], learner["sample"]["rows"] = {"arrays": waiting}, {"arrays": sampled}


def _classifier(state: Stored) -> None:
    state["text"] = None
    if "model" not in state:
        return
    learner = state["model"]["learner"]
    settings, arrays = learner["settings"], learner.pop("arrays")
    if "alert_levels" in arrays:  # The uncorrected trees predicted, and they are the first lane.
        learner["model"]["lane_losses"] = np.zeros_like(learner["model"]["lane_losses"])
    tuning.migrate_settings(settings["tuning"])
    tuning.migrate_arrays(arrays, scored_class := settings["tuning"]["scored_class"])
    settings["text"], learner["state"] = [], {"arrays": arrays}
    learner["n_columns"] = state["model"]["n_features_in"]
    migrate_schema(learner["schema"])
    is_binary = settings["n_classes"] == 2
    tasks = np.array([scored_class] if is_binary else range(settings["n_classes"]), np.int64)
    _migrate_model(learner["model"], tasks, settings["n_trees"] * (1 if is_binary else 3))
    unit = arrays["class_totals"].sum() / max(arrays["class_rows"].sum(), 1.0)
    _migrate_tables(learner, tasks, unit or 1.0)


def _compact(state: Stored) -> None:
    """It keeps its categories' text, so that it can still be exported."""
    if not state:
        return
    old, classes = state["model"], state["classes"].tolist()
    migrate_schema(old["schema"])
    layout, vocabulary = (
        _layout(old["schema"], old["rated_classes"]),
        _Vocabulary(old["vocabulary"]),
    )
    counts = np.zeros((_FIRST_SLOT, 3 + len(classes)))
    state["schema"] = old["schema"]
    state["pos_label"] = classes[layout["rated"][0]] if len(classes) == 2 else None
    state["model"] = {
        "predictor": {"layout": layout, "forest": old["forest"], "intercept": old["intercept"]},
        "maker": _maker(layout, vocabulary.keys, counts, old["statistics"].T),
        "spellings": vocabulary.spellings,
    }


# By the name of a class: the function that changes its state in place.
MIGRATIONS: dict[str, Callable[[dict[str, Any]], None]] = {
    "StreamBoostClassifier": _classifier,
    "CompactBoostClassifier": _compact,
}
