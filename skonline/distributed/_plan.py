"""Which partitions each round of a fit takes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np


class Stage(NamedTuple):
    """Partitions that learn side by side, an equal part of each in each of some rounds."""

    numbers: list[int]
    seeds: list[int | None]
    n_parts: int
    first_pass: bool


def plan(
    n_partitions: int,
    n_rounds: int,
    n_threads: int,
    n_passes: int,
    random: np.random.RandomState | None,
) -> Iterator[Stage]:
    """Give each round whole partitions, unless there are too few of them to keep threads busy."""
    n_stages = min(max(n_partitions // max(n_threads, 1), 1), n_rounds)
    for n_done in range(n_passes):
        order = random.permutation(n_partitions) if random else np.arange(n_partitions)
        for k, numbers in enumerate(np.array_split(order, n_stages)):
            seeds = [int(random.randint(2**31 - 1)) if random else None for _ in numbers]
            yield Stage(numbers.tolist(), seeds, len(range(k, n_rounds, n_stages)), n_done == 0)
