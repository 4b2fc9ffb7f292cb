"""Changing a model out of the reach of signals.

Python may run a signal's handler between any two instructions of the main thread, and a handler
may raise (Ctrl-C, or ``sys.exit`` on SIGTERM) or read the model (to write a checkpoint). It runs
none in any other thread. So the main thread hands each change to a helper thread, and waits.

This costs some tens of microseconds a call, but the cheaper ways are wrong. `signal.signal`
removes the handlers that libraries such as polars install in C. `signal.pthread_sigmask` only
passes the signal to another thread, such as one of NumPy's, and the handler runs all the same.
"""

import _signal as signal
import ctypes
import os
import sys
from collections.abc import Callable
from contextvars import copy_context
from functools import cache
from itertools import compress
from queue import SimpleQueue
from threading import Lock, Thread, get_ident, main_thread
from types import FrameType
from typing import Any, Self, TypeVar

_Result = TypeVar("_Result")


def uninterrupted(
    function: Callable[[], _Result], on_interrupt: Callable[[], object] | None = None
) -> _Result:
    """Return ``function()``. What a signal's handler raises meanwhile is raised after it ends.

    Parameters
    ----------
    function : callable
        It may run in another thread. So it must take a model's `state` lock itself, and the
        caller must not hold that. Warnings belong outside it, where the user's line can be found.
    on_interrupt : callable, default=None
        Called when a handler has raised, to ask a long function to end early.
    """
    if get_ident() != main_thread().ident:
        return function()
    job = _Job(function)
    try:
        job.run_in_helper()
    except BaseException:
        if on_interrupt:
            on_interrupt()
        # The job may be unsent, running or done. Jobs run in order, so wait for a later one.
        _Job(lambda: None).run_in_helper()
        raise
    return job.result()


class _Job:
    """A call and its outcome. A `concurrent.futures.Future` would take longer than a row does."""

    def __init__(self, function: Callable[[], Any]) -> None:
        self._function, self._context = function, copy_context()
        self._value: Any = None
        self._errors: list[BaseException] = []
        self._running = Lock()

    def run_in_helper(self) -> None:
        self._running.acquire()
        _helper_queue().put(self)
        # On Windows a signal does not end a wait, and elsewhere another thread may receive it.
        while not self._running.acquire(timeout=0.05):
            pass

    def run(self) -> None:
        try:
            self._value = self._context.run(self._function)
        except BaseException as error:
            self._errors.append(error)
        finally:
            self._running.release()

    def result(self) -> Any:
        if self._errors:
            raise self._errors.pop()
        return self._value


@cache
def _helper_queue() -> SimpleQueue[_Job]:
    """Start the helper thread, and return the queue that it serves."""
    jobs: SimpleQueue[_Job] = SimpleQueue()

    def serve() -> None:
        while True:
            jobs.get().run()

    Thread(target=serve, name="skonline", daemon=True).start()
    return jobs


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_helper_queue.cache_clear)


_SIGNALS = tuple(sorted(signal.valid_signals()))

# `signal.signal` also replaces the handler that the system knows, which may be a library's own:
# polars has one for Ctrl-C. `sigaction` saves that and puts it back. Windows has none.
_sigaction: Callable[..., int] = lambda number, new, old: 0  # noqa: E731
if sys.platform != "win32":
    _sigaction = ctypes.PyDLL(None).sigaction
# Room for a `struct sigaction` on any system.
_Action = ctypes.c_char * 256


class HeldSignals:
    """A context in which the handlers of signals run only at `deliver`, and on leaving."""

    def __init__(self) -> None:
        self._held: dict[int, tuple[Any, Any]] = {}
        self._pending: list[tuple[int, FrameType | None]] = []
        self._holding = True

    def __enter__(self) -> Self:
        if get_ident() == main_thread().ident:  # Handlers run in no other thread.
            try:
                for number in compress(_SIGNALS, map(callable, map(signal.getsignal, _SIGNALS))):
                    action = _Action()
                    _sigaction(number, None, action)
                    self._held[number] = signal.getsignal(number), action
                    signal.signal(number, self._note)
            except BaseException:  # From a signal that was not yet held.
                self.__exit__()
                raise
        return self

    def _note(self, number: int, frame: FrameType | None) -> None:
        if self._holding:
            self._pending.append((number, frame))
        else:  # Another signal cut `__exit__` short, before this one had its handler back.
            self._held[number][0](number, frame)

    def __exit__(self, *exception: object) -> None:
        try:
            for number, (handler, action) in self._held.items():
                if signal.getsignal(number) == self._note:  # Or a handler has set another.
                    try:
                        signal.signal(number, handler)
                    finally:
                        _sigaction(number, action, None)
        finally:
            self._holding = False
            self.deliver()

    def deliver(self) -> None:
        """Run the handlers of the signals that have come. They may raise."""
        if self._pending:
            number, frame = self._pending.pop(0)
            try:
                self._held[number][0](number, frame)
            finally:
                self.deliver()
