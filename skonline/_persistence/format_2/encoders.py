"""From format 2: the encoders, and the schema of a table, which boosting shares."""

from collections.abc import Callable
from typing import Any

import numpy as np


def migrate_schema(schema: dict[str, Any]) -> None:
    """Keep the reading that the model was trained with: no column that has a kind gains a view."""
    nothing = (None,) * len(schema["names"])
    del schema["unchecked"]
    schema.update(names=tuple(schema["names"]), kinds=tuple(schema["kinds"]), lenient=True)
    schema.update(evidence=nothing, zones=nothing, sentences=(), came_as_text=(), long_codes=())


def _table_encoder(state: dict[str, Any]) -> None:
    state["text"] = None
    if (old := state.get("_vocabulary")) is None:
        return
    migrate_schema(old["schema"])
    n_columns = len(old["schema"]["names"])
    place_of: list[dict[str, int]] = [{} for _ in range(n_columns)]
    for place, (column, key) in enumerate(zip(old["columns"].tolist(), old["keys"], strict=True)):
        place_of[column][key] = place
    spellings = enumerate(zip(old["keys"], old["spellings"], strict=True))
    quotas = {
        "n_taken": np.array(list(map(len, place_of)), np.int64),
        "n_repeated": np.zeros(n_columns, np.int64),
    }
    state["_vocabulary"] = {
        "settings": {**old["settings"], "text": None},
        "n_rows": old["n_rows"],
        "is_compact": False,
        "columns": {"schema": old["schema"], "ranges": _ranges(old, n_columns), "quotas": quotas},
        "place_of": place_of,
        "spellings": {place: shown for place, (key, shown) in spellings if shown != key},
        "repeated_bits": np.empty(0, np.uint8),
        "dropped": [],
    }


def _ranges(old: dict[str, Any], n_columns: int) -> dict[str, np.ndarray]:
    """Return the fills and the dates' origins, in ranges from which no value is far."""
    origins = np.full(n_columns, np.nan)
    origins[old["origin_columns"]] = old["origins"]
    return {
        "counts": (~np.isnan(old["samples"])).sum(axis=1).astype(np.float64),
        "origins": origins,
        "samples": np.sort(old["samples"], axis=1),
        "centres": np.zeros(n_columns),
        "spreads": np.full(n_columns, np.inf),
        "fills": old["fills"],
        "lows": np.full(n_columns, np.inf),
        "highs": np.full(n_columns, -np.inf),
        "outliers": np.full((n_columns, 15), np.nan),
        "outliers_since": np.zeros(n_columns),
    }


def _text_encoder(state: dict[str, Any]) -> None:
    if (old := state.get("_vocabulary")) is not None:
        kept = {name: old.pop(name) for name in ("settings", "n_rows")}
        state["_vocabulary"] = {**kept, "is_compact": False, "keeps_marks": False, "used": old}


# By the name of a class: the function that changes its state in place.
MIGRATIONS: dict[str, Callable[[dict[str, Any]], None]] = {
    "TableEncoder": _table_encoder,
    "TextEncoder": _text_encoder,
}
