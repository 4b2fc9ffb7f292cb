"""The locks that let threads, and processes forked from them, share a model.

They are taken in ``with`` statements of their own, which no signal can split, and are re-entrant,
so that a signal's handler may read the model.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import wraps
from threading import RLock
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

from numba.core.compiler_lock import global_compiler_lock

_Method = TypeVar("_Method", bound=Callable[..., Any])


class Locks:
    """To read a model or to change it, enter ``with locks.queue, locks.state``.

    The model must be whole whenever `state` is free, as a reader or a fork may then see it.
    """

    def __init__(self) -> None:
        # Held for the whole of a call that learns, so that two threads' chunks do not mix.
        self.learning = RLock()
        # Held while the model is read, and for each step that changes it.
        self.state = RLock()
        # Python's locks are not fair: a learner would take `state` again before a waiting reader
        # woke. So a reader holds `queue` as it waits, and a learner passes through it.
        self.queue = RLock()


# Kept apart from their owners, which stay as they are when read, copied or pickled.
_LOCKS: WeakKeyDictionary[object, Locks] = WeakKeyDictionary()
# Held to add to `_LOCKS`, so that no model can start to learn unnoticed during a fork.
_REGISTERING = RLock()


def locks_of(owner: object) -> Locks:
    """Return a model's locks. Ask in each call, as a forked process has new ones."""
    if locks := _LOCKS.get(owner):
        return locks
    with _REGISTERING:
        return _LOCKS.setdefault(owner, Locks())


def excludes_learning(method: _Method) -> _Method:
    """Run a method between two steps of any thread that is learning."""

    @wraps(method)
    def locked(owner: object, *arguments: Any, **keywords: Any) -> Any:
        locks = locks_of(owner)
        with locks.queue, locks.state:
            return method(owner, *arguments, **keywords)

    return cast(_Method, locked)


# A forked process has only the thread that forked. A step that another thread was taking would
# stay half done there, and its locks held for ever. So a fork waits as a reader of every model.

_held_for_fork = ExitStack()


def _pause_all_models() -> None:
    """Take every model's locks, and then Numba's, which the child may need in order to predict.

    A pipeline's locks are taken before those of its steps, and nothing here knows which is which.
    So if a lock does not come in time, its holder may be waiting for one that we have. Then we
    release them all, and start again with that one.
    """
    first: list[RLock] = []
    timeout = 0.1
    while True:
        with ExitStack() as held:
            for group in _lock_groups(first):
                if not all(_take(lock, timeout, held) for lock in group):
                    first, timeout = group, 1.5 * timeout
                    break
            else:
                held.enter_context(global_compiler_lock)
                _held_for_fork.push(held.pop_all())
                return


def _lock_groups(first: list[RLock]) -> Iterator[list[RLock]]:
    yield first
    yield [_REGISTERING]
    for locks in list(_LOCKS.values()):
        yield [locks.queue, locks.state]


def _take(lock: RLock, timeout: float, held: ExitStack) -> bool:
    if is_taken := lock.acquire(timeout=timeout):
        held.push(lock)
    return is_taken


def _resume_all_models() -> None:
    _held_for_fork.pop_all().close()


def _resume_in_child() -> None:
    _resume_all_models()
    _LOCKS.clear()  # A thread that does not exist here may still hold `learning`.


if sys.platform != "win32":
    os.register_at_fork(
        before=_pause_all_models,
        after_in_parent=_resume_all_models,
        after_in_child=_resume_in_child,
    )
