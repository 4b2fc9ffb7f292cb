"""The one way to store anything: `export` turns it into plain data, and `restore` turns it back.

Plain data is numbers, text, arrays, lists and dicts, so a pickle names no private class. A
dataclass or a named tuple stores its fields. Any other *part* lists the attributes to store::

    class Counter:
        stored = ("n_classes", "counts")

        def __init__(self, n_classes: int) -> None:
            self.n_classes, self.counts = n_classes, np.zeros(n_classes)

`restore` calls the constructor with the stored values that it takes, and then assigns the others
in order. A part that the constructor has built is filled where it is. Any other nested part is
built from its annotation. A property with a setter can store a shorter form of an attribute, or
rebuild an index of it.

The names are the keys in pickles, so to change one needs a migration in `_persistence`.
"""

from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

_SCALARS = frozenset({NoneType, bool, int, float, str, bytes})


def export(value: Any) -> Any:
    """Return a copy of `value` as plain data. Objects that are not parts are left as they are."""
    kind: Any = type(value)
    if (names := _stored_names(kind)) is not None:
        return {name: export(getattr(value, name)) for name in names}
    if kind is dict:
        return dict(zip(value, export(list(value.values())), strict=True))
    if kind in (list, tuple):
        # Checking the types first is many times quicker on a long vocabulary.
        return kind(value if _SCALARS.issuperset(map(type, value)) else map(export, value))
    return value.copy() if isinstance(value, np.ndarray) else value


def restore(kind: Any, exported: Any) -> Any:
    """Return the value that `export` was given. `kind` is its class, or an annotation of it."""
    origin, inner = get_origin(kind), get_args(kind)
    if exported is None:
        return None
    if origin in (Union, UnionType):
        return restore(next(filter(_holds_parts, inner), Any), exported)
    if not _holds_parts(kind):
        return export(exported)
    if origin is dict:
        return {key: restore(inner[1], item) for key, item in exported.items()}
    if origin in (list, tuple):
        return origin(restore(inner[0], item) for item in exported)
    taken = _constructor_types(kind).keys() & (_stored_names(kind) or ())
    part = kind(**{name: restore(_constructor_types(kind)[name], exported[name]) for name in taken})
    _fill(part, exported, skipped=taken)
    return part


def fill(part: Any, exported: dict[str, Any]) -> None:
    """Give an existing part the exported state of another of its class."""
    _fill(part, exported, skipped=set())


def _fill(part: Any, exported: dict[str, Any], skipped: set[str]) -> None:
    kind: Any = type(part)
    for name in _stored_names(kind) or ():
        if name in skipped:
            continue
        built = vars(part).get(name)
        if exported[name] is not None and hasattr(type(built), "stored"):
            fill(built, exported[name])
        else:
            setattr(part, name, restore(_attribute_types(kind).get(name), exported[name]))


@cache
def _stored_names(kind: Any) -> tuple[str, ...] | None:
    """Return the attributes that a class stores, or None if it is no part."""
    if not getattr(kind, "__module__", "").startswith("skonline."):
        return None  # A search holds its user's objects, which pickle stores in their own way.
    if is_dataclass(kind):
        return tuple(each.name for each in fields(kind))
    return getattr(kind, "_fields", None) or getattr(kind, "stored", None)


@cache
def _holds_parts(kind: Any) -> bool:
    if get_origin(kind) is not None:
        return any(map(_holds_parts, get_args(kind)))
    return _stored_names(kind) is not None


@cache
def _attribute_types(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind)


@cache
def _constructor_types(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind if issubclass(kind, tuple) else kind.__init__)
