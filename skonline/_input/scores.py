"""Checks of what a metric is given: labels, scores and weights."""

import math
import reprlib
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse

from skonline._input.cells import as_floats, describe, is_number
from skonline._input.frames import as_array

Label = int | str

# Leaves room for the sum of any number of weights.
_MAX_WEIGHT = 1e100
# A confusion matrix of this many classes takes 200 MB.
_MAX_CLASSES = 5_000


class Labels(NamedTuple):
    """A column of labels: row i holds ``distinct[codes[i]]``."""

    distinct: list[Label]
    codes: NDArray[np.intp]

    def equal_to(self, label: Label) -> NDArray[np.bool_]:
        """Tell which rows hold `label`."""
        return self.codes == (self.distinct.index(label) if label in self.distinct else -1)

    def positions_in(self, labels: Sequence[Label]) -> NDArray[np.intp]:
        """Give each row's place in `labels`, which must hold them all."""
        place = {label: index for index, label in enumerate(labels)}
        return np.array([place[label] for label in self.distinct], dtype=np.intp)[self.codes]

    def select(self, rows: NDArray[np.bool_]) -> "Labels":
        """Keep the marked rows, and only the labels that they hold."""
        if rows.all():
            return self
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Labels([self.distinct[code] for code in used], codes)


def check_label(value: object, name: str) -> Label:
    """Return one label as a Python string, boolean or integer."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = float(value) if value.dtype.kind == "f" else value.item()
    if isinstance(value, str | int):
        return value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, float) and math.isfinite(value):
        raise ValueError(f"{name} holds the continuous value {value!r}, where a class is needed.")
    if isinstance(value, bytes):
        raise ValueError(f"{name} holds the bytes {bytes(value)!r}: decode them to text.")
    raise ValueError(
        f"{name} holds {value!r}, which is missing or no label: use text, integers or booleans."
    )


def check_labels(y: ArrayLike, name: str) -> Labels:
    """Encode a column of labels; refuse missing, continuous and mixed ones."""
    column = _column(y, name)
    if column.dtype.kind in "biufU":
        found, codes = np.unique(column, return_inverse=True)
        values = found.tolist()
    else:
        seen: dict[Any, int] = {}
        try:
            codes = np.array([seen.setdefault(value, len(seen)) for value in column], np.intp)
        except TypeError as error:
            raise ValueError(f"{name} must hold one label per row.") from error
        values = list(seen)
    distinct: list[Label] = []
    try:
        distinct.extend(check_label(value, name) for value in values)
    except ValueError as error:
        raise ValueError(f"{error} See row {(codes == len(distinct)).argmax()}.") from None
    _check_one_kind(distinct, name)
    return Labels(distinct, codes)


def class_list(classes: ArrayLike, name: str) -> list[Label]:
    """Return checked labels in the order in which they are given."""
    distinct, codes = check_labels(classes, name)
    return [distinct[code] for code in codes]


def check_scores(y_score: ArrayLike, name: str) -> NDArray[np.float64]:
    """Return a column of numbers without NaN. Infinite scores have a rank, so they pass."""
    column = _column(y_score, name)
    scores = as_floats(column)
    missing = np.isnan(scores)
    if missing.any():
        row = missing.argmax()
        if is_number(column[row]):
            raise ValueError(f"{name} holds NaN in row {row}.")
        raise ValueError(f"{name} must hold numbers, but row {row} is {describe(column[row])}.")
    return scores


def check_weights(sample_weight: ArrayLike | None, n_rows: int) -> NDArray[np.float64]:
    """Return one finite, non-negative weight per row."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = check_scores(sample_weight, "sample_weight")
    check_length(len(weights), n_rows, "sample_weight")
    bad = (weights < 0) | (weights > _MAX_WEIGHT)
    if bad.any():
        row = bad.argmax()
        raise ValueError(
            f"sample_weight must be non-negative and at most {_MAX_WEIGHT:g}, "
            f"but row {row} is {weights[row]}."
        )
    return weights


def check_length(found: int, n_rows: int, name: str) -> None:
    """Refuse a column that is not as long as the true labels."""
    if found != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: y_true has {n_rows} and {name} has {found}."
        )


def negative_labels(seen: Iterable[Label], pos_label: Label) -> list[Label]:
    """Return the label in `seen` that is not positive, in a list, or no label at all."""
    labels = list(dict.fromkeys(seen))
    others = [label for label in labels if label != pos_label]
    if len(labels) > 2:
        raise ValueError(
            f"This metric is binary, with pos_label={pos_label!r}, but was given the labels "
            f"{_listed(labels)}. For one class against the rest, pass `y == label`."
        )
    if len(others) > 1 or any(isinstance(o, str) != isinstance(pos_label, str) for o in others):
        raise ValueError(
            f"pos_label={pos_label!r} does not fit the labels {_listed(labels)}. "
            "Set pos_label to the positive class."
        )
    return others


def sorted_classes(seen: Iterable[Label]) -> list[Label]:
    """Return the distinct labels in order; refuse a mix of kinds, and more than can be held."""
    labels = set(seen)
    _check_one_kind(labels, "The stream")
    if len(labels) > _MAX_CLASSES:
        raise ValueError(
            f"Found {len(labels)} distinct labels, but a metric holds at most {_MAX_CLASSES} "
            "classes. Check that these are classes, or join the rarest ones."
        )
    return sorted(labels)


def check_known(seen: Iterable[Label], known: Sequence[Label], source: str) -> None:
    """Refuse a label that is not among the `known` ones, which come from `source`."""
    unknown = set(seen).difference(known)
    if unknown:
        raise ValueError(
            f"Found labels {_listed(unknown)} that are not in {source}: {_listed(known)}."
        )


def check_dense(values: Any, name: str) -> NDArray[Any]:
    """Return an array of any shape and type, in which what is missing still shows."""
    if type(values) is np.ndarray:
        return values
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values, which count as missing.")
    if issparse(values):
        raise ValueError(f"{name} must be dense, with one value per row; got a sparse matrix.")
    return as_array(values)


def _column(values: ArrayLike, name: str) -> NDArray[Any]:
    column = check_dense(values, name)
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        raise ValueError(f"{name} must be 1-D, with one value per row; got shape {column.shape}.")
    return column


def _check_one_kind(labels: Collection[Label], name: str) -> None:
    if len({isinstance(label, str) for label in labels}) > 1:
        raise ValueError(f"{name} has labels of mixed types, text and numbers: {_listed(labels)}.")


def _listed(labels: Iterable[Label]) -> str:
    brief = reprlib.Repr()
    brief.maxlist, brief.maxstring = 20, 80
    return brief.repr(sorted(labels, key=lambda label: (isinstance(label, str), label)))
