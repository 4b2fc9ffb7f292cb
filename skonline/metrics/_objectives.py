"""Objectives that take a number. They hold no logic: the solver reads the number."""

import math
from dataclasses import dataclass
from numbers import Real

from skonline._persistence import stored_as


def positive_number(value: object, name: str, *, at_most: float = math.inf) -> float:
    """Return `value` as a finite float in (0, at_most], or refuse it by name."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, got {value!r}.")
    number = float(value)
    if not (0 < number <= at_most and math.isfinite(number)):
        limit = "finite" if math.isinf(at_most) else f"at most {at_most:g}"
        raise ValueError(f"{name} must be above 0 and {limit}, got {value!r}.")
    return number


@stored_as("skonline.metrics")
@dataclass(frozen=True)
class FBeta:
    """The objective of a high F-beta score.

    Parameters
    ----------
    beta : float
        How many times as much recall matters as precision. Positive.

    See Also
    --------
    StreamingFScore : Measures this score on a stream.

    Examples
    --------
    >>> from skonline.metrics import FBeta
    >>> FBeta(2)
    FBeta(beta=2.0)
    """

    beta: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "beta", positive_number(self.beta, "beta"))


@stored_as("skonline.metrics")
@dataclass(frozen=True)
class RecallAtPrecision:
    """The objective of the highest recall at a precision of at least `p`.

    For two classes only.

    Parameters
    ----------
    p : float
        The floor on precision, above 0 and at most 1.

    Examples
    --------
    >>> from skonline.metrics import RecallAtPrecision
    >>> RecallAtPrecision(0.8)
    RecallAtPrecision(p=0.8)
    """

    p: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "p", positive_number(self.p, "p", at_most=1))
