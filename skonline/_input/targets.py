"""Checks of an estimator's labels and sample weights."""

from collections.abc import Iterator, Set
from typing import Any

import numpy as np
from sklearn.utils import column_or_1d

from skonline._input.cells import NUMERIC, is_number
from skonline._input.frames import as_array
from skonline._input.scores import Label, check_dense, check_known, check_labels, check_weights

# COPA's tuning takes the square of this in time, and the tuner 64 kB for each class.
MAX_CLASSES = 2_000
# Up to this many labels, looking each one up beats NumPy's fixed costs.
_FEW = 32
_ALL_ONES = np.empty(0)


class Classes:
    """The sorted classes of a stream, in the type in which they were given."""

    def __init__(self, array: np.ndarray, counts: list[int] | None = None) -> None:
        self.array = array
        self.counts = counts  # the rows of each class, if they were found among the rows of `fit`
        self.totals: np.ndarray | None = None  # the weight of each class, which `fit` adds
        self.position: dict[Label, int] = {label: k for k, label in enumerate(array.tolist())}
        in_order = all(label == k for label, k in self.position.items())
        self._are_positions = in_order and array.dtype.kind in "biu"

    @classmethod
    def among(cls, values: Any, name: str, rows: np.ndarray | None = None) -> "Classes":
        """Find the classes in these rows of `values`, or in all of them.

        If the rows hold one class, the others count too: a bootstrap may miss every rare row.
        """
        if isinstance(values, Set | range | Iterator):
            values = list(values)
        labels = check_labels(values, name)
        codes = labels.codes if rows is None else labels.codes[rows]
        counts = {labels.distinct[k]: n for k, n in enumerate(np.bincount(codes).tolist()) if n}
        if len(counts) == 1:
            counts = dict.fromkeys(labels.distinct, 0) | counts
        found = sorted(counts)
        if len(found) < 2:
            raise ValueError(
                f"A classifier needs at least 2 classes, but {name} has {len(found)} class"
                f"{'' if found else 'es'}: {found}."
            )
        if len(found) > MAX_CLASSES:
            raise ValueError(
                f"{name} has {len(found):,} classes, but the limit is {MAX_CLASSES:,}. Check that "
                "these are classes, or join the rarest ones."
            )
        dtype = (np.asarray if isinstance(values, list | tuple) else as_array)(values).dtype
        kept = dtype.kind in NUMERIC or isinstance(found[0], str)
        array = np.array(found, dtype=dtype if kept else None)
        # NumPy rounds integers that share no type, and strips text of a trailing NUL.
        array = array if array.tolist() == found else np.array(found, dtype=object)
        return cls(array, None if rows is None else [counts[label] for label in found])

    def extended_to(self, declared: Any) -> "Classes":
        """Return the `classes` of a later call, which must hold these: this object, if no more."""
        listed = declared.tolist() if type(declared) is np.ndarray else declared
        if type(listed) is list and listed == list(self.position):
            return self
        classes = Classes.among(declared, "classes")
        if not self.position.keys() <= classes.position.keys():
            raise ValueError(
                f"`classes={declared!r}` is not the same as on last call to partial_fit, was: "
                f"{self.array!r}. Classes can be added, but to drop one, refit."
            )
        return self if len(classes.array) == len(self.array) else classes

    def position_of(self, label: Any, name: str) -> int:
        try:
            return self.position[label]
        except (KeyError, TypeError):
            raise ValueError(
                f"{name} is {label!r}, which is not one of the classes {list(self.position)}."
            ) from None

    def encode(self, y: Any, rows: np.ndarray) -> np.ndarray:
        """Return each label's position. Outside `rows`, a label need not be among the classes."""
        if type(y) is list or (type(y) is np.ndarray and y.dtype.kind in "biufUO"):
            if len(y) <= _FEW:
                try:
                    listed = y.tolist() if isinstance(y, np.ndarray) else y
                    return np.array([self.position[label] for label in listed], np.int64)
                except (KeyError, TypeError):
                    pass  # The general way says what is wrong.
            elif type(y) is np.ndarray and y.dtype == self.array.dtype != object:
                if self._are_positions and y.min() >= 0 and y.max() < len(self.array):
                    return y.astype(np.int64)
                positions = self.array[:-1].searchsorted(y)
                if (self.array[positions] == y).all():
                    return positions.astype(np.int64, copy=False)
        labels = check_labels(y, "y")
        used = np.flatnonzero(np.bincount(labels.codes[rows]))
        try:
            check_known(
                (labels.distinct[code] for code in used), list(self.position), "the classes"
            )
        except ValueError as error:
            raise ValueError(
                f"{error} To add a class, give partial_fit `classes` that hold the known ones and "
                "the new one."
            ) from None
        positions = np.array([self.position.get(label, 0) for label in labels.distinct], np.int64)
        return positions[labels.codes]


def check_column(y: Any, n_rows: int, owner: object) -> Any:
    """Return y as something one-dimensional with a label for each row."""
    if y is None:
        raise ValueError(
            f"This {type(owner).__name__} estimator requires y to be passed, but the target y is "
            "None."
        )
    if type(y) is list and not (y and isinstance(y[0], list | tuple | np.ndarray)):
        shape: tuple[int, ...] = (len(y),)
    else:
        y = check_dense(y, "y")
        shape = y.shape
    if len(shape) == 2 and shape[1] == 1:
        column_or_1d(np.empty(shape), warn=True)  # For its warning: it would refuse a NaN vaguely.
        y, shape = y[:, 0], shape[:1]
    if len(shape) != 1:
        raise ValueError(f"y should be a 1d array, with one label per row; got shape {shape}.")
    if shape[0] != n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: [{n_rows}, {shape[0]}]"
        )
    return y


def weighted_rows(sample_weight: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a weight for each row (or none, if all are 1), and the rows of positive weight."""
    if sample_weight is None:
        return _ALL_ONES, np.arange(n_rows)
    sample_weight = check_dense(sample_weight, "sample_weight")
    if not sample_weight.ndim and is_number(sample_weight[()]):
        sample_weight = np.full(n_rows, sample_weight)
    if sample_weight.shape != (n_rows,):
        raise ValueError(f"sample_weight.shape == {sample_weight.shape}, expected ({n_rows},).")
    weights = np.array(check_weights(sample_weight, n_rows))  # Writable and contiguous.
    return weights, np.flatnonzero(weights)
