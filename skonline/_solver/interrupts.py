"""Changing a model out of the reach of signals.

Python may run a signal's handler between any two instructions of the main thread, and a handler
may raise (Ctrl-C, or ``sys.exit`` on SIGTERM) or read the model (to write a checkpoint). It runs
none in any other thread. So the main thread hands each change to a helper thread, and waits.

This costs some tens of microseconds a call, but the cheaper ways are wrong. `signal.signal`
removes the handlers that libraries such as polars install in C. `signal.pthread_sigmask` only
passes the signal to another thread, such as one of NumPy's, and the handler runs all the same.
"""

import os
import sys
from collections.abc import Callable
from contextvars import copy_context
from functools import cache
from queue import SimpleQueue
from threading import Lock, Thread, get_ident, main_thread
from typing import Any, TypeVar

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
