"""From format 2: the boosted classifier and its compact form."""

from collections.abc import Callable
from typing import Any

# By the name of a class: the function that changes its state in place.
MIGRATIONS: dict[str, Callable[[dict[str, Any]], None]] = {}
