"""Holding Ctrl-C back until the model is whole."""

# `signal` wraps these functions in conversions to enums, which take longer than learning a row.
import _signal as signal
import threading
from types import FrameType
from typing import Any


class HeldInterrupt:
    """A context that notes SIGINT in `pending`, and hands it to its usual handler on leaving."""

    def __enter__(self) -> "HeldInterrupt":
        self.pending = False
        self._handler: Any = None
        # Only the main thread is ever interrupted, and only by a handler that is Python's.
        if threading.current_thread() is threading.main_thread():
            handler = signal.getsignal(signal.SIGINT)
            if callable(handler):
                self._handler = handler
                signal.signal(signal.SIGINT, self._note)
        return self

    def _note(self, number: int, frame: FrameType | None) -> None:
        self.pending, self._frame = True, frame

    def __exit__(self, *exception: object) -> None:
        if self._handler is not None:
            signal.signal(signal.SIGINT, self._handler)
            self.deliver()

    def deliver(self) -> None:
        """Run the usual handler now, if an interrupt has come. That normally raises."""
        if self.pending:
            self.pending = False
            self._handler(signal.SIGINT, self._frame)
