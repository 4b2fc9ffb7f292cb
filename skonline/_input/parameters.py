"""Checks of an estimator's parameters, which become its solver's settings."""

import math
from collections.abc import Collection, Mapping
from dataclasses import fields, is_dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from skonline._input.cells import as_float
from skonline._input.options import check_count, check_flag, check_option, check_positive
from skonline._input.targets import Classes
from skonline._solver.linear.learner import LinearLearner
from skonline._solver.linear.settings import LinearSettings

# A row costs the square of the width under the full covariance.
_WIDEST_FULL = 256
_LARGEST = 1e100
# Counts reach kernels as 64-bit integers.
_LARGEST_COUNT = 1 << 53
_PARAMETER_BEHIND = {"parameter": "objective"}
_FOLLOWS = {"tune_offsets": " (on 'auto' it follows class_weight)"}

MAX_FEATURES = 1 << 28
MAX_STARTING_BYTES = 4 << 30

_WAYS_OUT = {
    "covariance": "Use covariance='diagonal', or set a smaller max_features where there is one.",
    "columns": "Without feature_groups, only the features that occur take memory.",
    "places": "Lower max_features or n_costs.",
    "tuning": "Lower n_costs, or join the rarest classes.",
}


def check_size(value: object, name: str) -> int:
    """Return a positive integer. Any that no stream or table could reach count as the same."""
    return min(check_count(value, name, at_least=1), _LARGEST_COUNT)


def check_C(C: object) -> float:
    return check_positive(C, "C", at_most=_LARGEST)


def check_threshold(threshold: object) -> float | None:
    """Return the fixed threshold, or None to tune it."""
    if isinstance(threshold, str) and threshold == "tune":
        return None
    if isinstance(threshold, bool) or not isinstance(threshold, Real):
        error = ValueError if isinstance(threshold, str) else TypeError
        raise error(f"threshold must be 'tune' or a number, got {threshold!r}.")
    if not math.isfinite(as_float(threshold)):
        raise ValueError(f"threshold must be finite, got {threshold!r}.")
    return float(threshold)


def _check_seed(seed: object) -> None:
    if seed is None or isinstance(seed, np.random.RandomState):
        return
    if not isinstance(seed, Integral):
        raise TypeError(f"random_state must be an integer, a RandomState or None, got {seed!r}.")
    if check_count(seed, "random_state", at_least=0) >= 2**32:
        raise ValueError(f"random_state must be below 2**32, got {seed!r}.")


def check_run(estimator: Any) -> None:
    """Check the parameters that the life cycle reads."""
    check_flag(estimator.shuffle, "shuffle")
    if not isinstance(estimator.verbose, bool | np.bool_):
        check_count(estimator.verbose, "verbose", at_least=0)
    _check_seed(estimator.random_state)


def check_half_life(half_life: object) -> float | None:
    return None if half_life is None else check_positive(half_life, "half_life", at_most=_LARGEST)


def linear_settings(
    estimator: Any, n_features: int, classes: Classes, covariances: Collection[str]
) -> dict[str, Any]:
    """Check the parameters of any linear estimator, and return the fields of `LinearSettings`."""
    check_size(estimator.max_iter, "max_iter")
    check_run(estimator)
    covariance = check_option(estimator.covariance, "covariance", ["auto", *covariances])
    prior = check_option(estimator.prior, "prior", ["auto", "unit"])
    if covariance == "auto":
        under_unit_prior = "full" if n_features <= _WIDEST_FULL else "diagonal"
        covariance = "block" if prior == "auto" else under_unit_prior
    return {
        "n_features": n_features,
        "n_classes": len(classes.array),
        "prior": prior,
        "covariance": covariance,
        "fit_intercept": check_flag(estimator.fit_intercept, "fit_intercept"),
        "batch_size": check_size(estimator.batch_size, "batch_size"),
        "half_life": check_half_life(estimator.half_life),
    }


def check_limits(settings: LinearSettings, kind: type[LinearLearner]) -> None:
    """Refuse a linear model whose state could not fit, before any of it is allocated."""
    if settings.n_features > MAX_FEATURES:
        raise ValueError(
            f"X has {settings.n_features:,} features, but the limit is 2**28 = {MAX_FEATURES:,}: "
            f"their index alone would take {4 * settings.n_features / 2**30:,.1f} GiB. Hash them "
            "into fewer columns."
        )
    parts = kind.starting_bytes(settings)
    if (total := sum(parts.values())) > MAX_STARTING_BYTES:
        raise ValueError(
            f"With covariance={settings.covariance!r}, {settings.n_features:,} features and "
            f"{settings.n_classes:,} classes, the model would start at {total / 2**30:,.1f} GiB, "
            f"but the limit is {MAX_STARTING_BYTES >> 30} GiB. "
            + _WAYS_OUT[max(parts, key=parts.__getitem__)]
        )


def check_groups(groups: Any, n_features: int, max_features: int | None) -> np.ndarray | None:
    """Number the groups from 0, in the order of their first columns."""
    if groups is None:
        return None
    if max_features is None:
        raise ValueError("feature_groups needs max_features: without a budget nothing is selected.")
    labels = np.asarray(groups, dtype=None if isinstance(groups, np.ndarray) else object)
    if labels.shape != (n_features,):
        raise ValueError(
            f"feature_groups must give one label for each of the {n_features} columns, but has "
            f"shape {labels.shape}."
        )
    listed = labels.tolist()
    for label in listed:
        if not isinstance(label, str | int | Real | np.bool_) or label != label:
            raise ValueError(f"feature_groups holds {label!r}: a label must be text or a number.")
    seen: dict[Any, int] = {}
    numbers = np.array([seen.setdefault(label, len(seen)) for label in listed])
    if (smallest := np.bincount(numbers).min()) > max_features:
        raise ValueError(
            f"No group of feature_groups fits max_features={max_features}, which counts columns: "
            f"the smallest group has {smallest}."
        )
    return numbers


def check_class_weight(
    class_weight: object, classes: Classes, schemes: Collection[str]
) -> np.ndarray | str:
    """Return a weight for each class, or the name of a scheme that works from class counts."""
    if isinstance(class_weight, str):
        return check_option(class_weight, "class_weight", schemes)
    weights = np.ones(len(classes.array))
    if class_weight is None:
        return weights
    if not isinstance(class_weight, Mapping):
        raise TypeError(
            f"class_weight must be a dict, None or one of {list(schemes)}, got {class_weight!r}."
        )
    for label, weight in class_weight.items():
        position = classes.position_of(label, "A key of class_weight")
        if not 0 <= as_float(weight) <= _LARGEST:
            raise ValueError(
                f"class_weight[{label!r}] must be a number from 0 to {_LARGEST:g}, got {weight!r}."
            )
        weights[position] = weight
    return weights


def check_unchanged(old: Any, new: Any) -> None:
    """Refuse, in mid-stream, other settings than those that shaped the state."""
    for field in fields(old):
        before, now = getattr(old, field.name), getattr(new, field.name)
        if is_dataclass(before):
            check_unchanged(before, now)
        elif field.compare and not np.array_equal(before, now):
            name = _PARAMETER_BEHIND.get(field.name, field.name)
            raise ValueError(
                f"{name} has changed since learning began{_FOLLOWS.get(name, '')}, and it shapes "
                "the model's state. Set it back to go on, or refit: call fit, or partial_fit on a "
                "clone."
            )
