"""What lets a pickle outlive the release that wrote it: a format number, a checksum, migrations."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from skonline._persistence import format_1, format_2
from skonline._persistence.checksum import checksum
from skonline._persistence.names import find_stored_name as find_stored_name
from skonline._persistence.names import stored_as as stored_as

FORMAT = 3
_FORMAT_KEY, _CHECKSUM_KEY = "skonline_format", "skonline_checksum"


def stamp(state: dict[str, Any]) -> dict[str, Any]:
    """Return `state` with the format number and its checksum added, for ``__getstate__``."""
    state = {**state, _FORMAT_KEY: FORMAT}
    return {**state, _CHECKSUM_KEY: checksum(state)}


def _in_memory(value: Any) -> Any:
    """Copy the arrays that joblib has mapped from a file: the next checkpoint may replace it."""
    if type(value) is dict:
        return {key: _in_memory(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_in_memory, value))
    return np.array(value) if isinstance(value, np.memmap) else value


@contextmanager
def loading(owner: object) -> Iterator[None]:
    """Report any failure to make sense of a stored state as damage."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        raise ValueError(
            f"This stored {type(owner).__name__} is damaged ({error}). Load another copy."
        ) from error


def unstamp(state: dict[str, Any], owner: object) -> dict[str, Any]:
    """Return a stored state in today's format, for ``__setstate__``."""
    with loading(owner):
        state = _in_memory(state)
        found = state[_FORMAT_KEY]
        is_newer = found > FORMAT
    if is_newer:
        raise ValueError(
            f"This {type(owner).__name__} was stored in format {found}, but this version of "
            f"skonline reads formats up to {FORMAT}. Upgrade skonline to load it."
        )
    with loading(owner):
        has_checksum = found != 1 or _CHECKSUM_KEY in state
        if has_checksum and state.pop(_CHECKSUM_KEY) != checksum(state):
            raise ValueError("its checksum does not match")
        del state[_FORMAT_KEY]
        if found == 1:
            format_1.migrate(state, type(owner))
        if found <= 2:
            format_2.migrate(state, type(owner))
    return state
