"""The arrays that a learner's kernels write to, gathered so that they can be treated alike.

A part declares each array in its class, and says how it merges and where its classes lie::

    class Counter:
        counts = Array("counts", Merge.SUM, class_axis=0)

        def __init__(self, state, n_classes):
            state.add(self, "counts", (n_classes,))
"""

import math
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

_CACHE_LINE = 64


class Merge(Enum):
    """What becomes of an array when shards learn side by side."""

    KEEP = auto()  # It stays with the model, and shards start without it.
    COPY = auto()  # Shards read it.
    SUM = auto()  # Shards start from 0, and theirs are added to it.
    COUNT = auto()  # Shards read it, and what they add to it is summed.
    BELIEF = auto()  # Part of a Gaussian: precisions add, and weigh the means.
    LATEST = auto()  # A store of rows, of which the latest stay.


@dataclass(frozen=True)
class Array:
    """The declaration of an array. An instance of its part holds the array under the same name."""

    stored_name: str  # Pickles hold it, so to change it is to change the format.
    merge: Merge = Merge.KEEP
    class_axis: int | None = None  # the axis that runs over classes, their tasks or their packs
    per_slot: bool = False  # It then has a first axis over the slots, and is replaced as it grows.
    dtype: Any = np.float64

    if TYPE_CHECKING:

        def __get__(self, part: object, cls: object = None) -> np.ndarray: ...


class Entry(NamedTuple):
    part: object
    attribute: str
    declared: Array
    fill: Any


def aligned(shape: tuple[int, ...], fill: Any = 0, dtype: Any = np.float64) -> np.ndarray:
    """Return a new array that starts on a cache line, so that no pack straddles two."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(n_bytes + _CACHE_LINE, np.uint8)
    start = -raw.__array_interface__["data"][0] % _CACHE_LINE
    array = raw[start : start + n_bytes].view(dtype).reshape(shape)
    if isinstance(fill, np.ndarray) or fill:
        array[...] = fill
    return array


class State(Mapping[str, np.ndarray]):
    """The arrays of all parts of a learner, by their stored names."""

    stored: ClassVar[tuple[str, ...]] = ("arrays",)

    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}

    def add(
        self, part: object, attribute: str, shape: tuple[int, ...], fill: Any = 0, dtype: Any = None
    ) -> None:
        """Allocate the array that the class of `part` declares as `attribute`."""
        declared = getattr(type(part), attribute)
        # Parts refer to the state too, and a cycle would keep a dropped model's arrays in memory.
        self.entries[declared.stored_name] = Entry(weakref.proxy(part), attribute, declared, fill)
        setattr(
            part, attribute, aligned(self._shape(declared, shape), fill, dtype or declared.dtype)
        )

    def _shape(self, declared: Array, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape

    def __getitem__(self, name: str) -> np.ndarray:
        entry = self.entries[name]
        return getattr(entry.part, entry.attribute)

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def names(self, *rules: Merge, per_slot: bool = False) -> list[str]:
        """Return the names of the arrays that merge by one of these rules, or of all."""
        return [
            name
            for name, (_, _, declared, _) in self.entries.items()
            if declared.per_slot == per_slot and (declared.merge in rules or not rules)
        ]

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """The arrays to store. They are set in place, as kernels need them aligned."""
        return {name: self[name] for name in self.names()}

    @arrays.setter
    def arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        for name in self.names():
            check_shape(name, arrays[name], self[name].shape)
            self[name][...] = arrays[name]


def check_shape(name: str, stored: np.ndarray, shape: tuple[int, ...]) -> None:
    if stored.shape != shape:
        raise ValueError(f"The stored array {name!r} has shape {stored.shape}, and not {shape}.")
