"""The names by which pickles know our classes.

Pickle would name a class by the private file that defines it, which may move. Changing the
class's ``__module__`` would hide its source from `inspect` and from IPython's ``??``. So a pickle
names a constructor in the public module instead. The module does not hold these: its
``__getattr__`` looks them up here.
"""

from collections.abc import Callable
from typing import Any, SupportsIndex, TypeVar

_Class = TypeVar("_Class", bound=type)

# Every format from 2 on uses this prefix, so an older release finds the class, and then refuses a
# newer pickle by its format number.
_PREFIX = "_since_format_2_"

# What each (public module, name) in a pickle stands for.
_STORED_NAMES: dict[tuple[str, str], Any] = {}


class _Constructor:
    """Makes an empty instance of a class, for ``__setstate__`` to fill."""

    def __init__(self, cls: type, module: str) -> None:
        self.cls, self.__module__ = cls, module

    def __call__(self) -> Any:
        return object.__new__(self.cls)

    def __reduce__(self) -> str:
        """Return the name under which `pickle` finds this in its ``__module__``."""
        return _PREFIX + self.cls.__name__


def stored_as(module: str) -> Callable[[_Class], _Class]:
    """Make pickles name a class by a public module, which must import it."""

    def decorate(cls: _Class) -> _Class:
        constructor = _Constructor(cls, module)
        _STORED_NAMES[module, constructor.__reduce__()] = constructor
        _STORED_NAMES[module, cls.__name__] = cls  # Format 1 names private classes in this way.

        def reduce(instance: Any, protocol: SupportsIndex) -> Any:
            usual = object.__reduce_ex__(instance, protocol)
            return (constructor, (), *usual[2:]) if type(instance) is cls else usual

        cls.__reduce_ex__ = reduce  # type: ignore[method-assign, assignment]
        return cls

    return decorate


def find_stored_name(module: str, name: str) -> Any:
    """Return what a pickle means by a name, for the ``__getattr__`` of a public module."""
    if (module, name) not in _STORED_NAMES:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    return _STORED_NAMES[module, name]
