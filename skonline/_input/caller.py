"""Warnings that point at the user's own line, however many layers lie between."""

import sys
import warnings

_LIBRARIES = ("skonline", "sklearn", "joblib")


def warn_caller(message: str) -> None:
    """Give a ``UserWarning`` from the first caller outside this library and scikit-learn."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)
