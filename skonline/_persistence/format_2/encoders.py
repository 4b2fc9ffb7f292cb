"""From format 2: the encoders, and the schema of a table, which boosting shares."""

from collections.abc import Callable
from typing import Any


def migrate_schema(schema: dict[str, Any]) -> None:
    """Keep the reading that the model was trained with: no column that has a kind gains a view."""
    nothing = (None,) * len(schema["names"])
    del schema["unchecked"]
    schema.update(names=tuple(schema["names"]), kinds=tuple(schema["kinds"]), lenient=True)
    schema.update(evidence=nothing, zones=nothing, sentences=(), came_as_text=(), long_codes=())


def _table_encoder(state: dict[str, Any]) -> None:
    if "_vocabulary" in state:
        migrate_schema(state["_vocabulary"]["schema"])


# By the name of a class: the function that changes its state in place.
MIGRATIONS: dict[str, Callable[[dict[str, Any]], None]] = {"TableEncoder": _table_encoder}
