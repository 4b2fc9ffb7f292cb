"""The progress bar behind every ``verbose`` argument."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(
    verbose: int, description: str, total: int | None, unit: str = "rows"
) -> Iterator[Callable[[int], object]]:
    """Yield a function to call with each amount of work done."""
    if not verbose:
        yield lambda done: None
        return
    from tqdm.auto import tqdm  # Slow to import, and most calls are silent.

    with tqdm(desc=description, total=total, unit=f" {unit}", unit_scale=unit == "rows") as bar:
        yield bar.update
