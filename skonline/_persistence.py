"""What lets a pickle outlive the release that wrote it: a format number and public paths."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

FORMAT = 1
_FORMAT_KEY = "skonline_format"

_Class = TypeVar("_Class", bound=type)


def stored_as(module: str) -> Callable[[_Class], _Class]:
    """Make pickles name a class by its public module, so that private files may move."""

    def rename(cls: _Class) -> _Class:
        cls.__module__ = module
        return cls

    return rename


def stamp(state: dict[str, Any]) -> dict[str, Any]:
    """Return `state` with the format number added, for ``__getstate__``."""
    return {**state, _FORMAT_KEY: FORMAT}


def _in_memory(value: Any) -> Any:
    """Copy the arrays that joblib has mapped from a file: the next checkpoint may replace it."""
    if type(value) is dict:
        return {key: _in_memory(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_in_memory, value))
    return np.array(value) if isinstance(value, np.memmap) else value


def unstamp(state: dict[str, Any], owner: object) -> dict[str, Any]:
    """Return a stored state in today's format, for ``__setstate__``. Migrations belong here."""
    state = _in_memory(state)
    found = state.pop(_FORMAT_KEY)
    if found > FORMAT:
        raise ValueError(
            f"This {type(owner).__name__} was stored in format {found}, but this version of "
            f"skonline reads formats up to {FORMAT}. Upgrade skonline to load it."
        )
    return state
